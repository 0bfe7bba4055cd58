"""The manual's Python blocks and the example notebooks run, and its links and paths exist."""

import os
import re
from pathlib import Path
from textwrap import dedent

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)")
CITED_PATH = re.compile(r"`([\w.]+/[\w./]*)`")
# Created by a benchmark run, or supplied by the user.
UNTRACKED_PATHS = ("benchmarks/output/", "DIRECTORY/")


def extract_python_blocks(page):
    return [dedent(code) for _, code in PYTHON_BLOCK.findall(page.read_text("utf-8"))]


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


NOTEBOOKS = sorted(ROOT.glob("examples/*.ipynb"))
PAGES = sorted([*ROOT.glob("docs/*.md"), ROOT / "README.md", ROOT / "CONTRIBUTING.md"])
PAGES_WITH_CODE = [page for page in PAGES if extract_python_blocks(page)]


@pytest.fixture(scope="module", autouse=True)
def set_kernel_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        yield


@pytest.fixture(scope="module")
def kernel():
    """One kernel for all pages, because its imports take longer than most pages."""
    manager, client = start_new_kernel()
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=lambda page: page.name)
def test_page_blocks_run_in_order(page, kernel, tmp_path):
    reset_code = f"%cd -q {tmp_path}\n%reset -f"
    for code in [reset_code, *extract_python_blocks(page)]:
        reply = kernel.execute_interactive(code, timeout=300, output_hook=lambda output: None)
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebook_has_no_outputs_and_runs_without_warnings(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, store_widget_state=False).execute(cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert outputs
    assert [output.text for output in outputs if "Warning" in output.get("text", "")] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_page_links_resolve(page):
    for path, anchor in LINK.findall(page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_cites_existing_paths(page):
    missing_paths = [
        path
        for path in CITED_PATH.findall(page.read_text("utf-8"))
        if not path.startswith(UNTRACKED_PATHS)
        and not any((directory / path).exists() for directory in (ROOT, ROOT / "gpwidget"))
    ]
    assert missing_paths == []
