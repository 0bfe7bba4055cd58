"""Time, error and peak memory as generated data grow; needs no files.

Each case runs in its own process, for a separate peak memory. "friedman" is smooth and noisy, with
5 of 8 inputs relevant; "rough" has kinks in all 8 inputs and little noise. Errors and coverage
are of the noiseless f at 2,000 other rows.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import product

import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks.harness.comparison import add_subset_argument
from benchmarks.harness.data import Floats
from benchmarks.harness.measurement import (
    Row,
    compute_rmse,
    get_solver_name,
    iterate_in_subprocess,
    measure_call,
)
from benchmarks.harness.methods import create_gpwidget
from benchmarks.harness.report import Report

TEST_ROWS = 2000
# The inputs, the noiseless f and the noise sd.
Sample = tuple[Floats, Floats, float]


def sample_friedman(row_count: int, rng: np.random.Generator) -> Sample:
    return *make_friedman1(row_count, 8, random_state=rng.integers(2**31)), 1.0


def sample_rough(row_count: int, rng: np.random.Generator) -> Sample:
    X = rng.random((row_count, 8))
    return X, np.abs(np.sin(4 * (X + np.roll(X, 1, axis=1)))) @ 0.6 ** np.arange(8), 0.01


SAMPLERS = {"friedman": sample_friedman, "rough": sample_rough}


def add_arguments(parser: ArgumentParser) -> None:
    add_subset_argument(parser, "--functions", SAMPLERS)
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])


def run_suite(args: Namespace, report: Report) -> None:
    for name, row_count in product(args.functions, args.rows):
        [row] = iterate_in_subprocess(measure_case, name, row_count)
        report.record_row(function=name, n=row_count, **row)
    report.add_table("Fit and 2,000 predictions with sd", report.rows.set_index(["function", "n"]))


def measure_case(name: str, row_count: int) -> Iterator[Row]:
    rng, model = np.random.default_rng(0), create_gpwidget()
    X_test, f_test, _ = SAMPLERS[name](TEST_ROWS, rng)
    X, f, noise_sd = SAMPLERS[name](row_count, rng)
    y = f + noise_sd * rng.standard_normal(row_count)
    (mean, sd), times = measure_call(
        lambda: model.fit(X, y).predict(X_test, return_std=True, kind="confidence")
    )
    yield times | {
        "peak_gb": get_peak_gigabytes(),
        "rmse": compute_rmse(mean, f_test),
        "coverage": float(np.mean(np.abs(mean - f_test) <= 1.96 * sd)),
        "converged": model.diagnostics_.converged,
        "solver": get_solver_name(model),
    }


def get_peak_gigabytes() -> float:
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
