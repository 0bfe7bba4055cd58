"""The thread settings under which every suite is timed, regardless of the shell's."""

import os
import platform
from argparse import ArgumentParser
from collections.abc import Mapping

# joblib reads LOKY_MAX_CPU_COUNT, and gpwidget takes its core count from joblib.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def create_thread_parser() -> ArgumentParser:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--threads", type=int, default=1, help="for every method (default: 1)")
    return parser


def build_environment(shell: Mapping[str, str], thread_count: int) -> dict[str, str]:
    """Return `shell` without its OPENBLAS_ variables, and with `thread_count` threads set.

    OPENBLAS_CORETYPE would slow the peers more than gpwidget, which has its own vector code.
    """
    kept = {name: value for name, value in shell.items() if not name.startswith("OPENBLAS_")}
    return kept | dict.fromkeys(THREAD_VARIABLES, str(thread_count))


def configure_threads() -> None:
    """Apply `--threads` to `os.environ`. Call it before importing NumPy, which reads it once."""
    thread_count = create_thread_parser().parse_known_args()[0].threads
    environment = build_environment(os.environ, thread_count)
    os.environ.clear()
    os.environ.update(environment)


def describe_machine() -> str:
    """Return the platform, the Python version and the loaded BLAS libraries."""
    from threadpoolctl import threadpool_info

    blas = {
        f"{library['internal_api']} for {library.get('architecture')}, "
        f"threads: {library['num_threads']}"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return ", ".join([system, f"Python {platform.python_version()}", *sorted(blas)])
