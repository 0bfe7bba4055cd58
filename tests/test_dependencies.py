"""The declared dependencies match the package's imports."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
DISTRIBUTION_NAMES = {"IPython": "ipython", "PIL": "pillow", "sklearn": "scikit-learn"}
# anywidget's widgets subclass those of ipywidgets, whose minimum version is set here.
INDIRECT_DEPENDENCIES = {"ipywidgets"}


def find_imported_distributions():
    modules = set()
    for path in (ROOT / "gpwidget").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.split(".")[0])
    modules -= {"gpwidget", *sys.stdlib_module_names}
    return {DISTRIBUTION_NAMES.get(module, module) for module in modules}


def test_declared_dependencies_equal_imported_distributions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["arviz"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    assert declared == find_imported_distributions() | INDIRECT_DEPENDENCIES
