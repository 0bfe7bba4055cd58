"""Set up .venv beside this file, then open the tour, run the tests or run the linters.

python run.py tour | test | lint

Further arguments go to JupyterLab or pytest. Only Python and a C compiler are needed.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if sys.platform == "win32" else "bin")
BUILD_INPUTS = ("pyproject.toml", "setup.py", "gpwidget/_ext/*.p[yx][xd]", "gpwidget/_ext/*.h")

# Each task's extra from pyproject.toml, and its commands.
TASKS = {
    "tour": ("lab", ["jupyter-lab examples/tour.ipynb"]),
    "test": ("dev", ["pytest --numprocesses auto --dist worksteal"]),
    "lint": (
        "dev",
        [
            "ruff check",
            "ruff format --check",
            "mypy",
            "cython-lint gpwidget",
            "lint-imports --no-logo",
        ],
    ),
}


def call(program: str, *arguments: str) -> int:
    """Run a program of the environment as if that were activated."""
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    return subprocess.call(
        [SCRIPTS / program, *arguments], cwd=ROOT, env=os.environ | {"PATH": path}
    )


def install(extra: str) -> None:
    """Install the checkout in place, unless it is there and nothing compiled has changed."""
    files = sorted(path for pattern in BUILD_INPUTS for path in ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    stamp = VENV / f"installed-{extra}"
    if stamp.exists() and stamp.read_text() == digest:
        return
    if not any(SCRIPTS.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=sys.platform != "win32")
    if call("python", "-m", "pip", "install", "--editable", f".[{extra}]"):
        sys.exit("The install failed. It needs Python 3.11 or later, its headers and a C compiler.")
    # Another extra's stamp would vouch for a build that this one has replaced.
    for other in VENV.glob("installed-*"):
        if other.read_text() != digest:
            other.unlink()
    stamp.write_text(digest)


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] not in TASKS:
        sys.exit(__doc__)
    extra, commands = TASKS[arguments[0]]
    install(extra)
    failed = [command for command in commands if call(*command.split(), *arguments[1:])]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
