"""Variable selection on Friedman's function among 10, 50 and 200 inputs.

Five inputs are relevant. A run is correct if those have inclusion above 0.9 and every other input
is below 0.5. RMSE is against test rows with unit noise.
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import product

import numpy as np

from benchmarks.harness.data import generate_friedman
from benchmarks.harness.measurement import measure_method, warm_up
from benchmarks.harness.methods import run_gpwidget
from benchmarks.harness.report import Report

RELEVANT_COUNT = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--inputs", type=int, nargs="+", default=[10, 50, 200])
    parser.add_argument("--runs", type=int, default=10)


def run_suite(args: Namespace, report: Report) -> None:
    warm_up(run_gpwidget)
    for seed, input_count in product(range(args.runs), args.inputs):
        split = generate_friedman(args.rows, input_count, seed)
        prediction, row = measure_method(partial(run_gpwidget, output="sd"), split)
        relevant, irrelevant = np.split(prediction.model.inclusion_.to_numpy(), [RELEVANT_COUNT])
        is_correct = relevant.min() > 0.9 and irrelevant.max() < 0.5
        report.record_row(inputs=input_count, run=seed, correct=int(is_correct), **row)
    means = report.rows.groupby("inputs")[["correct", "error", "cpu_seconds"]].mean()
    report.add_table(f"Means over {args.runs} runs of {args.rows} rows", means)
