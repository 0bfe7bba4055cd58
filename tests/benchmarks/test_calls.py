"""The calls suite runs on the current library."""

import pandas as pd

from benchmarks.__main__ import run_command


def test_regressor_workload_finishes_every_call(tmp_path):
    options = ["--workloads", "regressor", "--sizes", "20", "--inputs", "1"]
    run_command(["calls", *options, "--output", str(tmp_path)])
    rows = pd.read_csv(tmp_path / "calls.csv").set_index(["method", "call"])
    assert {("gpwidget", "summary"), ("gpwidget", "add_data"), ("peer", "fit")} <= set(rows.index)
    assert not rows["timed_out"].any()
