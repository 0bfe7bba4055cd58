"""The command line: `python -m benchmarks SUITE [options]`."""

import argparse
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks import suites
from benchmarks.harness.environment import configure_threads, create_thread_parser, describe_machine


def run_command(argv: list[str] | None = None) -> None:
    """Run one suite, print its tables, and write them and the raw rows to `--output`."""
    from benchmarks.harness.report import Report  # imports NumPy, so after `configure_threads`

    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    commands = parser.add_subparsers(dest="suite", required=True, metavar="SUITE")
    for module in pkgutil.iter_modules(suites.__path__):
        suite = import_module(f"{suites.__name__}.{module.name}")
        description = suite.__doc__ or ""
        command = commands.add_parser(
            module.name,
            parents=[create_thread_parser()],
            help=description.splitlines()[0].replace("%", "%%"),
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_argument("--data", type=Path, metavar="DIRECTORY", help="the data directory")
        command.add_argument(
            "--output",
            type=Path,
            default=Path("benchmarks/output"),
            metavar="DIRECTORY",
            help="the directory for SUITE.csv, SUITE.md and figures (default: %(default)s)",
        )
        suite.add_arguments(command)
        command.set_defaults(run_suite=suite.run_suite)
    args = parser.parse_args(argv)
    print(describe_machine(), file=sys.stderr)
    args.run_suite(args, Report(args.output, args.suite))


if __name__ == "__main__":
    configure_threads()
    run_command()
