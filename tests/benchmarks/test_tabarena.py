"""The tabarena suite, on generated files in its layout."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.__main__ import run_command
from benchmarks.suites import tabarena

SCORES = """name,task,rows,metric,tabpfn
line,regression,36,rmse,0.5
sign,binary,36,1-roc_auc,0.25
"""


@pytest.fixture(name="directory")
def create_data_directory(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"fold": np.arange(36) % 3, "x": rng.normal(size=36)})
    rows.assign(y=rng.normal(rows.x, 0.1)).to_csv(tmp_path / "line.csv.gz", index=False)
    labels = np.where(rows.x > 0, "yes", "no")
    rows.assign(y=labels).to_csv(tmp_path / "sign.csv.gz", index=False)
    (tmp_path / "scores.csv").write_text(SCORES)
    return tmp_path


def run_gpwidget_only(directory, *options):
    paths = ["--data", str(directory), "--output", str(directory)]
    run_command(["tabarena", *paths, "--methods", "gpwidget", *options])
    return pd.read_csv(directory / "tabarena.csv")


def test_split_tests_on_one_fold_and_drops_the_fold_column(directory):
    split = tabarena.read_split(directory, "sign", "binary", fold=1)
    assert list(split.X) == ["x"]
    assert set(split.X_test.index % 3) == {1}
    assert set(split.X.index % 3) == {0, 2}
    np.testing.assert_array_equal(split.y_test, split.X_test.x > 0)


def test_default_run_omits_fold_0_and_held_out_tables(directory, capsys):
    rows = run_gpwidget_only(directory)
    assert list(zip(rows.table, rows.fold, strict=True)) == [("line", 1), ("line", 2)]
    assert rows.error.max() < 0.3
    assert "published" not in capsys.readouterr().out


def test_binary_table_is_scored_by_auc(directory, capsys):
    rows = run_gpwidget_only(directory, "--subset", "held-out", "--folds", "0")
    assert rows.error.tolist() == [0]
    assert "published tabpfn" in capsys.readouterr().out


def test_ratios_use_published_errors_only_on_fold_0_and_count_failures(directory):
    rows = pd.DataFrame(
        [
            ("line", 0, "gpwidget", 1.0, 6.0),
            ("line", 0, "catboost", 4.0, 3.0),
            ("line", 1, "gpwidget", 2.0, 8.0),
            ("line", 1, "catboost", 2.0, 1.0),
            ("sign", 0, "gpwidget", np.nan, 600.0),
            ("sign", 0, "catboost", 0.1, 6.0),
        ],
        columns=["table", "fold", "method", "error", "cpu_seconds"],
    )
    published = tabarena.read_published_scores(directory)
    ratios = tabarena.compare_errors(rows, published)[1]
    np.testing.assert_allclose(ratios, [[0.25, 2, 2], [1, 8, np.nan], [np.nan, 100, np.nan]])
    summary = tabarena.summarise_ratios(ratios, published)
    assert summary.loc[("all", "catboost error"), :].tolist() == ["0.500", "1.000", "2 of 3"]
    assert summary.loc[("development", "catboost CPU time"), :].tolist() == [
        "4.000",
        "8.000",
        "2 of 2",
    ]


def test_missing_data_file_is_named(tmp_path):
    with pytest.raises(SystemExit, match=r"scores\.csv.*--data"):
        run_command(["tabarena", "--output", str(tmp_path)])
