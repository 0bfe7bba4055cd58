"""Default fits to raw real tables, beside five peers.

Needs the extra `survey`, and R with mgcv. Each fit runs in its own process, and is timed in CPU
seconds with its predictions. Each appends a row to survey.csv when it ends. A run replaces the rows
of the tables and methods that it fits, and keeps the others.
"""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from threading import Lock

import pandas as pd

from benchmarks.harness import methods
from benchmarks.harness.comparison import add_subset_argument, add_timeout_argument
from benchmarks.harness.data import FAMILIES
from benchmarks.harness.measurement import measure_in_subprocess
from benchmarks.harness.report import Report
from benchmarks.suites.survey.summary import COLUMNS, add_summary_tables, mark_finished
from benchmarks.suites.survey.tables import SETS, Table, build_splits

METHODS = {
    "gpwidget": methods.run_gpwidget,
    "linear": methods.run_linear,
    "mgcv": methods.run_mgcv,
    "catboost": methods.run_catboost,
    "forest": methods.run_forest,
    "scikit-learn": methods.run_sklearn_gp,
}


def add_arguments(parser: ArgumentParser) -> None:
    add_subset_argument(parser, "--sets", SETS)
    add_subset_argument(parser, "--families", FAMILIES)
    add_subset_argument(parser, "--tables", (t.name for tables in SETS.values() for t in tables))
    add_subset_argument(parser, "--methods", METHODS)
    add_timeout_argument(parser, 100)
    parser.add_argument("--jobs", type=int, default=1, help="concurrent fits (default: 1)")
    parser.add_argument("--resume", action="store_true", help="fit only what is not finished")
    parser.add_argument("--report", action="store_true", help="fit nothing; print the tables")
    parser.set_defaults(output=Path("benchmarks/results"))


def run_suite(args: Namespace, report: Report) -> None:
    previous = pd.read_csv(report.csv_path) if report.csv_path.exists() else pd.DataFrame()
    previous = previous.reindex(columns=COLUMNS)
    report.restore_rows(previous)
    finished_rows = previous[mark_finished(previous)]
    finished = set(zip(finished_rows["table"], finished_rows["method"], strict=True))
    jobs = [
        (set_name, table, method)
        for set_name in args.sets
        for table, method in product(SETS[set_name], args.methods)
        if table.family in args.families and table.name in args.tables
        if not (args.report or (args.resume and (table.name, method) in finished))
    ]
    start_time, report_lock = datetime.now(UTC).isoformat(timespec="seconds"), Lock()

    def fit_splits(set_name: str, table: Table, method: str) -> None:
        """Fit and record each split of `table`, up to the first failure."""
        splits = build_splits(table)
        labels = {"set": set_name, "family": table.family, "table": table.name, "method": method}
        for index, split in enumerate(splits):
            row = measure_in_subprocess(METHODS[method], split, args.timeout, loo=True)
            row |= {"run": start_time, **labels, "split": index, "splits": len(splits)}
            row["n"], row["inputs"] = split.X.shape
            with report_lock:
                if index == 0:
                    report.drop_rows(table=table.name, method=method)
                report.record_row(**{name: row.get(name) for name in COLUMNS})
                report.save_rows()
            if "failure" in row:
                return

    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda job: fit_splits(*job), jobs))
    if report.rows.empty:
        raise SystemExit(f"No fit was selected, and {report.csv_path} has no rows.")
    add_summary_tables(report.rows, report)
