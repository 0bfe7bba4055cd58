"""Default gpwidget against default CatBoost, and the published scores, on TabArena's tables.

--data holds scores.csv and a NAME.csv.gz for each of its rows. In a table, the first column is
`fold` and the last is the response. Split K tests on fold K and trains on the others. scores.csv
has the columns name, task, rows and metric, and then each published method's error on split 0.

Develop on folds 1 and 2 of the development tables: the first, third, ... rows of scores.csv. Run
fold 0 only to report. CPU seconds cover the fit and the predicted means or probabilities.
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness.comparison import add_method_arguments, add_timeout_argument, record_methods
from benchmarks.harness.data import Split, locate_data_file, split_frame
from benchmarks.harness.measurement import Row, measure_in_subprocess
from benchmarks.harness.methods import run_catboost, run_gpwidget
from benchmarks.harness.report import Report, compute_geometric_mean, format_ratio

METHODS = {"gpwidget": partial(run_gpwidget, output="mean"), "catboost": run_catboost}
SUBSETS = ("development", "held-out")
# The key in a measured row, by the metric's name in scores.csv.
METRIC_KEYS = {"rmse": "error", "1-roc_auc": "auc_error", "log_loss": "log_loss"}
METADATA_COLUMNS = ["task", "rows", "metric", "subset"]
PUBLISHED_FOLD = 0


def add_arguments(parser: ArgumentParser) -> None:
    add_method_arguments(parser, METHODS)
    add_timeout_argument(parser, 600)
    parser.add_argument(
        "--folds", type=int, nargs="+", choices=[0, 1, 2], default=[1, 2], help="default: 1 2"
    )
    parser.add_argument(
        "--subset", choices=[*SUBSETS, "all"], default="development", help="default: development"
    )
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="overrides --subset")


def run_suite(args: Namespace, report: Report) -> None:
    published = read_published_scores(args.data)
    names = args.tables or [
        name for name, subset in published["subset"].items() if args.subset in (subset, "all")
    ]
    if unknown := [name for name in names if name not in published.index]:
        raise SystemExit(f"--tables names {unknown}, but scores.csv has {list(published.index)}.")
    for name, fold in product(names, args.folds):
        task, metric = published.loc[name, ["task", "metric"]]
        split = read_split(args.data, name, task, fold)
        labels = {"table": name, "fold": fold}
        record_methods(args, report, labels, measure_split, split, metric, args.timeout)
        report.save_rows()

    rows = report.rows
    scores, ratios = compare_errors(rows, published)
    report.add_table("Errors and CPU seconds", scores)
    if len(ratios.columns):
        report.add_table("Ratios of gpwidget's figures to the peers'", ratios.map(format_ratio))
        report.add_table("Geometric means of those ratios", summarise_ratios(ratios, published))
    if "failure" in rows:
        failures = rows.dropna(subset="failure").set_index("table")
        report.add_table("Failed fits", failures[["fold", "method", "failure"]])


def read_published_scores(directory: Path | None) -> pd.DataFrame:
    """Return scores.csv, indexed by table, with each table's `subset` added."""
    published = pd.read_csv(locate_data_file(directory, "scores.csv"), index_col="name")
    return published.assign(subset=np.resize(SUBSETS, len(published)))


def read_split(directory: Path | None, name: str, task: str, fold: int) -> Split:
    rows = pd.read_csv(locate_data_file(directory, f"{name}.csv.gz"))
    is_test = rows.pop("fold").to_numpy() == fold
    family = "regression" if task == "regression" else "labels"
    return split_frame(rows, rows.columns[-1], family, ~is_test, is_test)


def measure_split(method: str, split: Split, metric: str, timeout: int) -> Row:
    """Return the measured row, with TabArena's `metric` as its `error`."""
    row = measure_in_subprocess(METHODS[method], split, timeout)
    return row | {"error": row.get(METRIC_KEYS[metric], np.nan)}


def compare_errors(
    rows: pd.DataFrame, published: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the methods' scores and gpwidget's ratios, each indexed by table and fold.

    Ratios to published errors are given only for `PUBLISHED_FOLD`.
    """
    figures = rows.set_index(["table", "fold", "method"]).filter(
        ["error", "cpu_seconds", "converged"]
    )
    wide = figures.unstack().reindex(figures.index.droplevel("method").unique())
    scores = wide.set_axis([f"{method} {score}" for score, method in wide.columns], axis="columns")
    ratios = pd.DataFrame(index=wide.index)
    if "gpwidget" in wide["error"]:
        error, seconds = wide["error"], wide["cpu_seconds"]
        if "catboost" in error:
            ratios["catboost error"] = error["gpwidget"] / error["catboost"]
            ratios["catboost CPU time"] = seconds["gpwidget"] / seconds["catboost"]
        tables, folds = (wide.index.get_level_values(level) for level in ("table", "fold"))
        if PUBLISHED_FOLD in folds:
            comparable = error["gpwidget"].where(folds == PUBLISHED_FOLD)
            for peer, errors in published.drop(columns=METADATA_COLUMNS).items():
                ratios[f"published {peer}"] = comparable / errors[tables].to_numpy()
    return scores.drop(columns="catboost converged", errors="ignore"), ratios


def summarise_ratios(ratios: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Return each ratio's geometric mean, maximum and count, by subset and overall."""
    subsets = published["subset"][ratios.index.get_level_values("table")].to_numpy()
    groups = {name: ratios[subsets == name] for name in SUBSETS if name in subsets}
    if len(groups) > 1:
        groups["all"] = ratios
    lines = {
        (name, column): {
            "geometric mean": format_ratio(compute_geometric_mean(values)),
            "maximum": format_ratio(values.max()),
            "splits scored": f"{values.count()} of {len(values)}",
        }
        for name, group in groups.items()
        for column, values in group.items()
    }
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis(["tables", "ratio to"])
