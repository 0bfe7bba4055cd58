"""The survey's splits, summaries and resumption, on generated tables."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.__main__ import run_command
from benchmarks.harness.measurement import measure_in_subprocess
from benchmarks.suites.survey import METHODS
from benchmarks.suites.survey.summary import COLUMNS, build_tables
from benchmarks.suites.survey.tables import SETS, build_splits, split_indices


@pytest.fixture(name="generated_tables")
def replace_tables(monkeypatch):
    """Every table reads as 41 rows of a line with a shift by group, one with a missing value."""

    def generate_table(package, name):
        table = next(table for table in SETS["tuning"] if table.name == name)
        rng = np.random.default_rng(0)
        x, group = rng.random(41), rng.random(41) < 0.5
        y = 5 * x + 3 * group + 0.1 * rng.standard_normal(41)
        x[0] = np.nan
        dropped = dict.fromkeys(table.dropped.split(), 0)
        return pd.DataFrame({"x": x, "group": group, table.response: y, **dropped})

    monkeypatch.setattr("benchmarks.suites.survey.tables.read_rdataset", generate_table)


def build_rows(*fits):
    """Raw rows from (table, method, split, error, cpu_seconds); each table has two splits."""
    rows = pd.DataFrame(fits, columns=["table", "method", "split", "error", "cpu_seconds"])
    return rows.assign(
        run="first",
        family="regression",
        splits=2,
        n=np.where(rows["table"] == "large", 800, 50),
        converged=rows["error"].notna() * 1.0,
        failure=rows["error"].isna().map({True: "too slow", False: None}),
    ).reindex(columns=COLUMNS)


def build_both_splits(table, method, error, seconds):
    return [(table, method, split, error, seconds) for split in range(2)]


FITS = [
    ("small", "gpwidget", 0, 1.0, 1.0),
    ("small", "gpwidget", 1, 7.0, 3.0),
    *build_both_splits("small", "catboost", 20.0, 1.0),
    *build_both_splits("small", "linear", 80.0, 0.1),
    *build_both_splits("large", "gpwidget", 2.0, 24.0),
    *build_both_splits("large", "catboost", 4.0, 3.0),
    *build_both_splits("large", "linear", 2.0, 0.1),
]


def test_table_names_are_unique():
    names = [table.name for tables in SETS.values() for table in tables]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("row_count", "sizes"), [(100, [(80, 20)] * 5), (1200, [(800, 240)] * 2), (5000, [(800, 2000)])]
)
def test_split_indices_are_disjoint(row_count, sizes):
    splits = split_indices(row_count)
    assert [(len(train), len(test)) for train, test in splits] == sizes
    assert not any(set(train) & set(test) for train, test in splits)
    assert pd.Index(np.concatenate([test for _, test in splits])).is_unique


def test_ratios_pool_squared_errors_and_use_best_peer_per_table():
    tables = dict(build_tables(build_rows(*FITS)))
    figures = tables["gpwidget overall"]["value"]
    assert figures["error over the best peer's"] == "0.500"
    assert figures["worst table"] == "1.000 (large)"
    assert figures["CPU time over catboost's"] == "4.000"
    assert figures["CPU time over catboost's, from 300 rows up"] == "8.000"
    assert figures["slowest fit over catboost's mean"] == "12"
    assert tables["gpwidget over each peer"].loc["linear", "error"] == "0.250"
    assert list(tables["from best to worst"]["best peer"]) == ["catboost", "linear"]


def test_summary_lists_failed_and_unfinished_tables():
    rows = build_rows(
        *FITS,
        ("hard", "gpwidget", 0, 0.1, 1.0),
        ("hard", "gpwidget", 1, np.nan, 100.0),
        *build_both_splits("hard", "catboost", 1.0, 1.0),
        *build_both_splits("hard", "linear", 1.0, 1.0),
        *build_both_splits("stopped", "gpwidget", 1.0, 1.0),
        *build_both_splits("stopped", "linear", 9.0, 1.0),
        ("stopped", "catboost", 0, 9.0, 1.0),
    )
    tables = dict(build_tables(rows))
    figures = tables["gpwidget overall"]["value"]
    assert figures["tables scored"] == "2 of 3"
    assert figures["worst table"] == "failed (hard)"
    assert figures["fits that converged"] == "5 of 6"
    assert figures["slowest fit, CPU seconds"] == "100 (hard)"
    assert list(tables["left out as unfinished"].index) == ["stopped"]
    assert list(tables["failed fits"].index) == ["hard"]


def test_gpwidget_row_includes_diagnostics(generated_tables):
    row = measure_in_subprocess(
        METHODS["gpwidget"], build_splits(SETS["tuning"][0])[0], timeout=100, loo=True
    )
    assert row["converged"] == 1
    assert max(row["error"], row["loo_rmse"], row["interval_score"]) < 0.3


def test_resume_refits_only_unfinished_tables(generated_tables, tmp_path, capsys):
    command = ["survey", "--methods", "linear", "--jobs", "2", "--output", str(tmp_path)]
    path = tmp_path / "survey.csv"
    run_command([*command, "--tables", "Credit", "cpus"])
    first = pd.read_csv(path).assign(run="first")
    assert list(first["n"]) == [32] * 10
    first.query("table == 'Credit' or split < 2").to_csv(path, index=False)
    run_command([*command, "--tables", "Credit", "cpus", "--resume"])
    rows = pd.read_csv(path)
    assert len(rows) == 10
    assert list(rows["run"] == "first") == list(rows["table"] == "Credit")
    printed = capsys.readouterr().out
    run_command([*command, "--report"])
    assert printed.endswith(capsys.readouterr().out)
    pd.testing.assert_frame_equal(pd.read_csv(path), rows)
