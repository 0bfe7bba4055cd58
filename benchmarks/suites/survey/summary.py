"""The survey's tables for the docs, computed from its raw rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness.report import Report, compute_geometric_mean, format_cell, format_ratio

GPWIDGET = "gpwidget"
SCORES = ["error", "interval_score", "coverage", "cpu_seconds", "converged", "loo_rmse"]
COLUMNS = ["run", "set", "family", "table", "method", "split", "splits", "n", "inputs"]
COLUMNS += [*SCORES, "failure"]
# Below this many rows every method takes a fraction of a second.
MIN_LARGE_ROWS = 300


def add_summary_tables(rows: pd.DataFrame, report: Report) -> None:
    """Add separate tables for each set, and within it for regression and for other families."""
    rows = rows.reindex(columns=COLUMNS).astype(dict.fromkeys(SCORES, float))
    kind = np.where(rows["family"] == "regression", "regression", "labels and counts")
    order = rows.assign(kind=kind).sort_values(["set", "kind"], ascending=[True, False])
    for (name, kind), part in order.groupby(["set", "kind"], sort=False):
        for title, frame in build_tables(part):
            report.add_table(f"{name.capitalize()} tables, {kind}: {title}", frame)


def mark_finished(rows: pd.DataFrame) -> pd.Series:
    """Return, per row, whether its method ran all splits of the table or failed on one."""
    groups = rows.groupby(["table", "method"])
    ran_all = groups["split"].transform("size") == rows["splits"]
    return ran_all | (groups["failure"].transform("count") > 0)


def build_tables(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    # A table that some peers have not finished is excluded: its best peer could be too weak.
    methods = rows[mark_finished(rows)].groupby("table")["method"].nunique()
    is_complete = rows["table"].map(methods) == rows["method"].nunique()
    if not is_complete.all():
        unfinished = rows[~is_complete].groupby("table").agg(**{"fits made": ("split", "size")})
        yield "left out as unfinished", unfinished
    rows = rows[is_complete]
    if rows.empty:
        return
    means = average_splits(rows)
    if GPWIDGET in means["error"] and rows["method"].nunique() > 1:
        yield "gpwidget overall", summarise_overall(rows, means)
        yield "gpwidget over each peer", summarise_by_peer(means)
        yield "from best to worst", summarise_by_table(rows, means)
    else:
        yield "means over splits", means.stack(future_stack=True).dropna(axis="columns", how="all")
    failures = rows.dropna(subset="failure")
    if len(failures):
        yield "failed fits", failures.set_index("table")[["method", "failure"]]


def average_splits(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row per table and a column per score and method; NaN where a fit failed."""
    power = pd.DataFrame(1.0, rows.index, SCORES)
    power.loc[rows["family"] != "labels", ["error", "loo_rmse"]] = 2
    keys = [rows["table"], rows["method"]]
    means = (rows[SCORES] ** power).groupby(keys).agg(lambda values: values.mean(skipna=False))
    return (means ** (1 / power.groupby(keys).first())).unstack("method")


def compute_ratio_to_best(scores: pd.DataFrame) -> pd.Series:
    return scores[GPWIDGET] / scores.drop(columns=GPWIDGET).min(axis="columns")


def summarise_overall(rows: pd.DataFrame, means: pd.DataFrame) -> pd.DataFrame:
    gpwidget, seconds = means.xs(GPWIDGET, axis="columns", level="method"), means["cpu_seconds"]
    fits = rows[rows["method"] == GPWIDGET]
    error = compute_ratio_to_best(means["error"])
    worst = error.sort_values().tail(1)  # a failure sorts last
    figures = {
        "tables scored": f"{error.count()} of {len(error)}",
        "error over the best peer's": format_ratio(compute_geometric_mean(error)),
        "tables with less error than every peer": f"{(error < 1).sum()} of {len(error)}",
        "worst table": f"{format_ratio(worst.iloc[0]) or 'failed'} ({worst.index[0]})",
        "interval score over the best peer's": format_ratio(
            compute_geometric_mean(compute_ratio_to_best(means["interval_score"]))
        ),
        "95% intervals cover, mean": format_percent(gpwidget["coverage"].mean()),
        "95% intervals cover, least": format_percent(gpwidget["coverage"].min()),
        "leave-one-out RMSE over held-out RMSE": format_ratio(
            compute_geometric_mean(gpwidget["loo_rmse"] / gpwidget["error"])
        ),
        "fits that converged": f"{fits['converged'].sum():.0f} of {len(fits)}",
        "CPU seconds a fit": format_cell(compute_geometric_mean(seconds[GPWIDGET])),
    }
    is_large = fits.groupby("table")["n"].min() >= MIN_LARGE_ROWS
    for peer in seconds.columns.intersection(["catboost", "scikit-learn"]):
        time_ratio = seconds[GPWIDGET] / seconds[peer]
        figures[f"CPU time over {peer}'s"] = format_ratio(compute_geometric_mean(time_ratio))
        figures[f"CPU time over {peer}'s, from {MIN_LARGE_ROWS} rows up"] = format_ratio(
            compute_geometric_mean(time_ratio[is_large])
        )
    slowest = fits.loc[fits["cpu_seconds"].idxmax()]
    max_seconds = slowest["cpu_seconds"]
    figures["slowest fit, CPU seconds"] = f"{format_cell(max_seconds)} ({slowest['table']})"
    if "catboost" in seconds:
        catboost_seconds = seconds["catboost"].mean()
        figures["slowest fit over catboost's mean"] = format_cell(max_seconds / catboost_seconds)
    figures["runs that the rows come from"] = str(rows["run"].nunique())
    values = pd.Series(figures, name="value").rename_axis("figure")
    return values[values != ""].to_frame()


def summarise_by_peer(means: pd.DataFrame) -> pd.DataFrame:
    lines = {}
    for peer in means["error"].columns.drop(GPWIDGET):
        error, interval, time_ratio = (
            means[score][GPWIDGET] / means[score][peer]
            for score in ("error", "interval_score", "cpu_seconds")
        )
        lines[peer] = {
            "error": format_ratio(compute_geometric_mean(error)),
            "tables won": f"{(error < 1).sum()} of {means['error'][peer].count()}",
            "interval score": format_ratio(compute_geometric_mean(interval)),
            "CPU time": format_cell(compute_geometric_mean(time_ratio)),
            "the peer's 95% intervals cover": format_percent(means["coverage"][peer].mean()),
        }
    return pd.DataFrame(lines).T.rename_axis("peer")


def summarise_by_table(rows: pd.DataFrame, means: pd.DataFrame) -> pd.DataFrame:
    fits = rows[rows["method"] == GPWIDGET].groupby("table")
    error, peers = compute_ratio_to_best(means["error"]), means["error"].drop(columns=GPWIDGET)
    interval_score = compute_ratio_to_best(means["interval_score"])
    frame = pd.DataFrame(
        {
            "rows": fits["n"].min(),
            "inputs": fits["inputs"].first(),
            "error": means["error"][GPWIDGET].map(format_cell).replace("", "failed"),
            "best peer": peers.dropna(how="all").idxmin(axis="columns"),
            "error over its": error.map(format_ratio),
            "interval score over the best": interval_score.map(format_ratio),
            "95% cover": means["coverage"][GPWIDGET].map(format_percent),
            "CPU seconds": means["cpu_seconds"][GPWIDGET],
            "converged": fits["converged"].agg(lambda flags: f"{flags.sum():.0f} of {len(flags)}"),
        }
    )
    return frame.loc[error.sort_values().index]


def format_percent(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.1%}"
