"""Rerun the first paper's experiments, and test both papers' rates.

Draws a figure for each experiment. With --data the images are the cat in coil_cat.npz; without it
nothing is read, and they are `rotating_image`. Errors are against the noiseless function.
"""

import os
from argparse import ArgumentParser, Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.harness.comparison import add_subset_argument
from benchmarks.harness.report import Report, format_cell
from benchmarks.suites.papers import figures, manifolds, theory
from benchmarks.suites.papers.experiment import Experiment, run_replicate

NAMES = (
    "roll",
    "roll-and-curve",
    "images",
    "ambient",
    "wrong-dimension",
    "anisotropy",
    "irrelevant",
)


def add_arguments(parser: ArgumentParser) -> None:
    add_subset_argument(parser, "--experiments", NAMES)
    parser.add_argument("--replicates", type=int, help="at most this many for each curve")
    parser.add_argument("--quick", action="store_true", help="two replicates at two small sizes")
    parser.add_argument("--max-rows", type=int, default=1600, help="leave out larger sizes")
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count(), help="processes (default: one per core)"
    )


def run_suite(args: Namespace, report: Report) -> None:
    experiments = manifolds.build_experiments(args.data) | theory.build_experiments()
    for name in args.experiments:
        experiment = experiments[name]
        for row in Parallel(args.jobs, return_as="generator")(list_tasks(experiment, args)):
            report.record_row(experiment=name, **row)
        rows = report.rows[report.rows["experiment"] == name]
        report.add_table(f"{experiment.title}: test RMSE", build_error_table(experiment, rows))
        figures.draw_experiment(experiment, rows, report.output_directory / f"{name}.png")


def list_tasks(experiment: Experiment, args: Namespace) -> list:
    sizes = [n for n in experiment.sizes if n <= args.max_rows]
    max_replicates = args.replicates or (2 if args.quick else None)
    return [
        delayed(run_replicate)(curve, n, seed)
        for n in (sizes[:2] if args.quick else sizes)
        for curve in experiment.curves
        for seed in range(curve.replicates)[:max_replicates]
    ]


def format_mean_and_error(values: pd.Series) -> str:
    return f"{format_cell(values.mean())} ± {values.sem():.2g}"


def fit_slopes(rows: pd.DataFrame) -> pd.Series:
    """Return the least-squares slope of log test error on log n, per replicate of one curve."""
    errors = rows.pivot(index="n", columns="replicate", values="test")
    return pd.Series(np.polyfit(np.log(errors.index), np.log(errors), 1)[0])


def build_error_table(experiment: Experiment, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row per curve: the error at each size, and the slope if theory predicts one."""
    table = {}
    for curve in experiment.curves:
        curve_rows = rows[rows["curve"] == curve.label]
        line = {"replicates": curve_rows["replicate"].nunique()}
        line |= {
            f"n = {n:,}": format_mean_and_error(errors)
            for n, errors in curve_rows.groupby("n")["test"]
        }
        if curve.rate is not None and curve_rows["n"].nunique() > 1:
            line |= {
                "slope": format_mean_and_error(fit_slopes(curve_rows)),
                "predicted": curve.rate,
            }
        table[curve.label] = line | {"unconverged fits": curve_rows["unconverged"].sum()}
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("curve")
