"""One bandwidth with everything learned, against scikit-learn's point fit, on the Swiss roll.

Both use the squared exponential with one bandwidth on the unscaled inputs, and learn the amplitude,
the mean and the noise. Seconds are for the fit and a prediction with sd at 2,000 rows; `error` is
the RMSE against the noiseless function.
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from benchmarks.harness.comparison import add_method_arguments, record_methods
from benchmarks.harness.data import Split, simulate_dataset
from benchmarks.harness.measurement import Row, measure_method, warm_up
from benchmarks.harness.methods import run_gpwidget, run_sklearn_isotropic_gp
from benchmarks.harness.report import Report

METHODS = {
    "gpwidget": partial(run_gpwidget, output="sd", prior="knn", kernel="se", scaling=False),
    "scikit-learn": run_sklearn_isotropic_gp,
}


def add_arguments(parser: ArgumentParser) -> None:
    add_method_arguments(parser, METHODS)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 1000, 2000, 4000])


def measure_split(method: str, split: Split) -> Row:
    return measure_method(METHODS[method], split)[1]


def run_suite(args: Namespace, report: Report) -> None:
    for method in args.methods:
        warm_up(METHODS[method])
    for row_count in args.sizes:
        split = simulate_dataset("swiss_roll", row_count, seed=0)
        record_methods(args, report, {"n": row_count}, measure_split, split)
    table = report.rows.set_index(["n", "method"]).filter(["cpu_seconds", "error", "converged"])
    report.add_table("One bandwidth on the Swiss roll", table)
