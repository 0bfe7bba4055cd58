"""The splits, scores, subprocesses and reports that all suites share."""

import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.__main__ import run_command
from benchmarks.harness.data import Split
from benchmarks.harness.environment import build_environment
from benchmarks.harness.measurement import measure_in_subprocess, score_prediction
from benchmarks.harness.methods import INTERVAL_LEVELS, Prediction, run_linear
from benchmarks.harness.report import format_markdown

ROOT = Path(__file__).parents[2]


def test_interval_score_equals_pinball_loss_of_bounds():
    y = np.array([-3.0, 0.1, 1.0, 1.5])
    lower, upper = stats.norm.interval(INTERVAL_LEVELS, np.zeros(4))
    errors = y - np.r_[lower, upper]
    probabilities = np.r_[1 - INTERVAL_LEVELS, 1 + INTERVAL_LEVELS] / 2
    pinball = np.maximum(probabilities * errors, (probabilities - 1) * errors)
    scores = score_prediction(Prediction(np.zeros(4), (lower, upper)), Split(None, y, None, y))
    expected = {"error": np.sqrt(np.mean(y**2)), "interval_score": 2 * pinball.mean()}
    assert scores == pytest.approx(expected | {"coverage": 0.75})


def test_labels_are_scored_by_log_loss_and_auc():
    y, probabilities = np.array([1, 0]), np.array([[0.5, 0.5], [0.25, 0.75]])
    scores = score_prediction(Prediction(probabilities), Split(None, y, None, y, "labels"))
    expected = {"error": np.log(8) / 2, "log_loss": np.log(8) / 2, "auc_error": 1}
    assert scores == pytest.approx(expected)


def test_failed_fit_is_charged_the_timeout():
    X, y = pd.DataFrame({"x": [1.0, 2.0]}), np.array([1.0, np.nan])
    row = measure_in_subprocess(run_linear, Split(X, y, X, y), timeout=30)
    assert row["cpu_seconds"] == 30
    assert "NaN" in row["failure"]


def test_endless_fit_is_killed_at_the_timeout():
    # The method `sum` never ends on this argument, and needs no import in the subprocess.
    row = measure_in_subprocess(sum, itertools.repeat(1), timeout=1)
    assert row["cpu_seconds"] == 1
    assert "timeout" in row["failure"]


def test_markdown_rounds_floats_and_leaves_missing_values_empty():
    frame = pd.DataFrame({"n": [1600], "seconds": [0.012345], "ess": [2345.6], "peer": [np.nan]})
    assert format_markdown(frame).splitlines()[2] == "| 1600 | 0.0123 | 2,346 |  |"


def test_reuse_copies_rows_of_methods_that_are_not_run(tmp_path):
    command, path = (
        ["bandwidth", "--sizes", "30", "--output", str(tmp_path)],
        tmp_path / "bandwidth.csv",
    )
    run_command([*command, "--methods", "scikit-learn"])
    expected = pd.read_csv(path)["error"][0]
    run_command([*command, "--methods", "gpwidget", "--reuse", str(path)])
    errors = pd.read_csv(path, index_col="method")["error"]
    assert errors["scikit-learn"] == pytest.approx(expected)
    assert np.isfinite(errors["gpwidget"])


def test_environment_overrides_shell_thread_settings():
    shell = {"OPENBLAS_CORETYPE": "Haswell", "OMP_NUM_THREADS": "8", "PATH": "/bin"}
    variables = build_environment(shell, thread_count=1)
    assert variables.pop("PATH") == "/bin"
    assert set(variables.values()) == {"1"}


def test_suites_equal_the_commands_in_the_docs():
    text = " ".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    suites = {path.stem for path in (ROOT / "benchmarks" / "suites").glob("[a-z]*")}
    assert set(re.findall(r"python -m benchmarks (\w+)", text)) == suites
