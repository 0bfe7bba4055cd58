"""How many runs `suggest(goal="explore")` needs to match the emulator of a Sobol' design.

Both designs share their first runs, and both are fitted by the default model. RMSE is against the
function at 2,048 further points, and is averaged over the seeds geometrically, so that no single
seed decides the count. Runs are added in batches, so the count is rounded up to a batch.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness.comparison import add_subset_argument
from benchmarks.harness.measurement import Row, compute_rmse
from benchmarks.harness.methods import create_gpwidget
from benchmarks.harness.objectives import EMULATION_OBJECTIVES, Objective
from benchmarks.harness.report import Report


def add_arguments(parser: ArgumentParser) -> None:
    add_subset_argument(parser, "--problems", EMULATION_OBJECTIVES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--runs", type=int, default=64, help="of the Sobol' design")
    parser.add_argument("--batch", type=int, default=4)


def compare_designs(objective: Objective, seed: int, runs: int, batch: int) -> Iterator[Row]:
    X, X_test = objective.sample_sobol(runs, seed), objective.sample_sobol(2048, seed + 1000)
    f, model = objective.f, create_gpwidget(random_state=seed)
    sobol_rmse = compute_rmse(model.fit(X, f(X)).predict(X_test), f(X_test))
    X_initial, bounds = X[: objective.initial_run_count], [(0, 1)] * objective.input_count
    model.fit(X_initial, f(X_initial))
    for count in range(len(X_initial) + batch, runs + 1, batch):
        X_new = model.suggest(batch, bounds=bounds, random_state=[seed, count])
        error = compute_rmse(model.add_data(X_new, f(X_new)).predict(X_test), f(X_test))
        yield {"runs": count, "rmse": error, "sobol_rmse": sobol_rmse}


def run_suite(args: Namespace, report: Report) -> None:
    for seed, name in product(range(args.seeds), args.problems):
        for row in compare_designs(EMULATION_OBJECTIVES[name], seed, args.runs, args.batch):
            report.record_row(problem=name, seed=seed, **row)
    rows = report.rows
    logs = np.log(rows["rmse"] / rows["sobol_rmse"]).groupby([rows["runs"], rows["problem"]]).mean()
    ratios = np.exp(logs).unstack()
    needed = (ratios <= 1).idxmax().where((ratios <= 1).any())
    table = {"runs": needed, "saved": 1 - needed / args.runs, "RMSE at the end": ratios.iloc[-1]}
    report.add_table(f"Against {args.runs} Sobol' runs, {args.seeds} seeds", pd.DataFrame(table))
