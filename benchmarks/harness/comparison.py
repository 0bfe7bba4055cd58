"""The options and the loop by which a suite runs several methods on one case."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from benchmarks.harness.report import Report


def add_subset_argument(parser: ArgumentParser, option: str, names: Iterable[str]) -> None:
    """Add an option that selects some of `names`, by default all."""
    choices = list(names)
    help_text = f"default: {', '.join(choices)}"
    parser.add_argument(
        option, nargs="+", choices=choices, default=choices, metavar="NAME", help=help_text
    )


def add_method_arguments(parser: ArgumentParser, methods: Iterable[str]) -> None:
    """Add `--methods` and `--reuse`, so that a slow peer need not run again."""
    add_subset_argument(parser, "--methods", methods)
    parser.add_argument(
        "--reuse",
        type=pd.read_csv,
        metavar="CSV",
        help="take the methods that are not run from the raw rows of an earlier run",
    )


def add_timeout_argument(parser: ArgumentParser, default: int) -> None:
    help_text = "CPU seconds after which a measurement is killed (default: %(default)s)"
    parser.add_argument("--timeout", type=int, default=default, help=help_text)


def record_methods(
    args: Namespace,
    report: Report,
    labels: dict[str, Any],
    measure: Callable[..., dict[str, Any]],
    *arguments: Any,
) -> None:
    """Record `measure(method, *arguments)` for each of `args.methods`, and for other methods the
    rows of `args.reuse` that match `labels`."""
    for method in args.methods:
        report.record_row(**labels, method=method, **measure(method, *arguments))
    for row in [] if args.reuse is None else args.reuse.to_dict("records"):
        if row["method"] not in args.methods and labels.items() <= row.items():
            report.record_row(**row)
