"""The coverage of intervals for effects, and their width relative to the classical interval.

The classical interval is that of the correctly specified least-squares model. For correlated errors
it knows their covariance. Each fit has 2 chains of 60 draws.
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, stats

from benchmarks.harness.comparison import add_subset_argument
from benchmarks.harness.measurement import Row
from benchmarks.harness.methods import create_gpwidget
from benchmarks.harness.report import Report


def add_arguments(parser: ArgumentParser) -> None:
    add_subset_argument(parser, "--cases", CASES)
    parser.add_argument("--runs", type=int, default=200, help="per case")


def run_suite(args: Namespace, report: Report) -> None:
    for case in args.cases:
        for run in range(args.runs):
            rng = np.random.default_rng([list(CASES).index(case), run])
            report.record_row(case=case, **CASES[case](rng))
    report.add_table("95% intervals", report.rows.groupby("case", sort=False).mean())


def fit_formula(formula: str, **columns: np.ndarray) -> Any:
    return create_gpwidget(formula=formula, draws=60, chains=2).fit(pd.DataFrame(columns))


def compute_classical_width(y: np.ndarray, *columns: np.ndarray) -> float:
    """Return the width of the least-squares interval for the last of `columns`."""
    design = np.column_stack([np.ones(len(y)), *columns])
    degrees = len(y) - design.shape[1]
    variance = np.linalg.lstsq(design, y)[1][0] / degrees * np.linalg.inv(design.T @ design)[-1, -1]
    return 2 * stats.t.ppf(0.975, degrees) * variance**0.5


def score_interval(interval: pd.Series, expected: float, classical_width: float) -> Row:
    lower, upper = interval["lower"], interval["upper"]
    return {
        "coverage": float(lower <= expected <= upper),
        "width": (upper - lower) / classical_width,
    }


def measure_correlated_slope(rng: np.random.Generator) -> Row:
    time, correlation = np.arange(100.0), 0.7
    y = 0.03 * time + signal.lfilter([1], [1, -correlation], rng.normal(size=150))[50:]
    covariance = correlation ** np.abs(time[:, None] - time) / (1 - correlation**2)
    design = np.c_[np.ones(100), time]
    variance = np.linalg.inv(design.T @ np.linalg.solve(covariance, design))[1, 1]
    slope = fit_formula("y ~ linear(t)", t=time, y=y).coefficients().iloc[0]
    return score_interval(slope, 0.03, 3.92 * variance**0.5)


def measure_subgroup(effect: float, rng: np.random.Generator) -> Row:
    (treated, sex), x = rng.integers(2, size=(2, 200)), rng.normal(size=200)
    y = 0.5 * x + 0.3 * sex + effect * treated * sex + rng.normal(size=200)
    model = fit_formula("y ~ t + s + x", t=treated, s=sex, x=x, y=y)
    width = compute_classical_width(y, x, sex, treated * (1 - sex), treated * sex)
    return score_interval(model.contrast("t", 1, 0, at={"s": 1}), effect, width)


def measure_difference_in_differences(rng: np.random.Generator) -> Row:
    after, exposed = rng.integers(2, size=(2, 200))
    y = 0.4 * after + 0.5 * exposed + 0.3 * after * exposed + rng.normal(size=200)
    contrasts = fit_formula("y ~ t * s", t=after, s=exposed, y=y).contrast(
        "t", 1, 0, by={"s": (1, 0)}
    )
    width = compute_classical_width(y, after, exposed, after * exposed)
    return score_interval(contrasts.loc["difference"], 0.3, width)


def measure_confounded_slope(rng: np.random.Generator) -> Row:
    z = rng.normal(size=80)
    x, y = 0.8 * z + 0.6 * rng.normal(size=80), 0.5 * z + rng.normal(size=80)
    slope = fit_formula("y ~ linear(x) + z", x=x, z=z, y=y).coefficients().iloc[0]
    return score_interval(slope, 0, compute_classical_width(y, z, x))


def measure_simultaneous_band(rng: np.random.Generator) -> Row:
    x = rng.random(100)
    model = fit_formula("y ~ x", x=x, y=np.sin(6 * x) + 0.3 * rng.normal(size=100))
    band = model.effect("x", simultaneous=True, grid=41)
    return {"coverage": float(np.sin(6 * band["x"]).between(band["lower"], band["upper"]).all())}


CASES = {
    "correlated": measure_correlated_slope,
    "null": partial(measure_subgroup, 0.0),
    "weak": partial(measure_subgroup, 0.3),
    "strong": partial(measure_subgroup, 1.0),
    "difference": measure_difference_in_differences,
    "confounded": measure_confounded_slope,
    "band": measure_simultaneous_band,
}
