"""The CPU time of the public calls by rows and inputs, beside the nearest peer.

Each call is timed once, after a warm-up on a small problem, and each report on a model with empty
caches. Predictions are for 1,000 rows, joint ones for 200.

The regressor's peer is scikit-learn up to 1,000 rows and GPBoost's Vecchia approximation beyond.
The density's peer is a cross-validated kernel estimate.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import product

from benchmarks.harness.comparison import add_subset_argument, add_timeout_argument
from benchmarks.harness.data import Split
from benchmarks.harness.measurement import Row, iterate_in_subprocess, limit_cpu_time, measure_call
from benchmarks.harness.report import Report, format_cell
from benchmarks.suites.calls.workloads import WORKLOADS, generate_split, load_computers

KEYS = ["workload", "n", "inputs", "call"]


def add_arguments(parser: ArgumentParser) -> None:
    add_subset_argument(parser, "--workloads", WORKLOADS)
    add_subset_argument(parser, "--methods", ["gpwidget", "peer"])
    add_timeout_argument(parser, 120)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 300, 3000, 30000])
    parser.add_argument("--inputs", type=int, nargs="+", default=[1, 10, 100])


def run_suite(args: Namespace, report: Report) -> None:
    for name, row_count, input_count in product(args.workloads, args.sizes, args.inputs):
        # The real table has a fixed number of inputs, and 5,000 rows to train on.
        if name == "real" and (input_count != args.inputs[0] or row_count > 5000):
            continue
        if name == "density" and input_count > 2:
            continue
        split = (
            load_computers(row_count) if name == "real" else generate_split(row_count, input_count)
        )
        for method in args.methods:
            labels = {"workload": name, "n": row_count, "inputs": input_count, "method": method}
            for row in measure_workload(name, method, split, args.timeout):
                report.record_row(**labels, **row)
    rows = report.rows
    prefixes = rows["timed_out"].map({True: "> ", False: ""})
    rows["text"] = prefixes + rows["cpu_seconds"].map(format_cell)
    report.add_table("CPU seconds", rows.pivot_table("text", KEYS, "method", "first", sort=False))


def measure_workload(name: str, method: str, split: Split, timeout: int) -> Iterator[Row]:
    """Yield a row per call. A call that exceeds `timeout` is the last, with `timed_out` True."""
    call_name = "warm-up"
    try:
        for item in iterate_in_subprocess(_measure_calls, name, method, split, timeout):
            if isinstance(item, str):
                call_name = item
            else:
                yield {"call": call_name, **item, "timed_out": False}
    except ChildProcessError:
        yield {"call": call_name, "cpu_seconds": timeout, "timed_out": True}


def _measure_calls(name: str, method: str, split: Split, timeout: int) -> Iterator[str | Row]:
    """Yield each call's name before it runs, and its times after."""
    workload = WORKLOADS[name][method]
    for _, call in workload(generate_split(20, 1)):
        call()
    for call_name, call in workload(split):
        yield call_name
        with limit_cpu_time(timeout):
            times = measure_call(call)[1]
        yield times
