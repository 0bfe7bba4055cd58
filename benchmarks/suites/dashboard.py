"""The dashboard's latency, update rate, cost to the fit and size, in real JupyterLab.

Needs the test extra and Chromium. The data are Friedman's function with 8 inputs.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness.report import Report

SETUP = """
import time, warnings, gpwidget as gw
from sklearn.datasets import make_friedman1
warnings.simplefilter("ignore")
X, y = make_friedman1({rows}, 8, noise=1, random_state=0)
new = lambda **settings: gw.GPRegressor(random_state=0, progress=False, **settings)
new().fit(X, y)
"""
FIT = """
start, used = time.time(), time.process_time()
model.fit(X, y)
end, used = time.time(), time.process_time() - used
"""
# Records the time and the content of each change to the dashboard.
RECORD_FRAMES = """root => {
    window.frames_ = [];
    new MutationObserver(() => frames_.push({
        time: Date.now() / 1000,
        status: root.dataset.status,
        bars: root.querySelector("[data-chart=histogram-t] .gp-bars")?.getAttribute("d"),
    })).observe(root, {subtree: true, childList: true, attributes: true});
}"""
# Milliseconds from a slider's event until the frame with the new curve has been painted.
MOVE_SLIDER = """(root, notch) => new Promise(resolve => {
    const slider = root.querySelector("input[type=range]"), start = performance.now();
    const curve = () => root.querySelector(".gp-mean").getAttribute("d"), before = curve();
    const observer = new MutationObserver(() => {
        if (curve() === before) return;
        observer.disconnect();
        setTimeout(() => resolve(performance.now() - start));
    });
    observer.observe(root, {subtree: true, childList: true});
    slider.value = notch;
    slider.dispatchEvent(new Event("input"));
})"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=7)


def run_suite(args: argparse.Namespace, report: Report) -> None:
    from gpwidget.notebook.export import read_bundle
    from tests.browser.lab import Notebook, open_chromium, start_jupyterlab

    with (
        tempfile.TemporaryDirectory() as directory,
        start_jupyterlab(Path(directory)) as server,
        open_chromium() as browser,
    ):
        notebook = Notebook(browser, server)
        notebook.run_cell(SETUP.format(rows=args.rows))
        for _ in range(args.repeats):
            notebook.clear_cells()
            notebook.run_cell("model = new()")
            notebook.run_cell(FIT)
            baseline_seconds, used = notebook.evaluate_expression("[end - start, used]")
            view, figures = _measure_live_fit(notebook)
            figures["fit without the dashboard (s)"] = baseline_seconds
            figures["fit, with / without"] = (
                figures["fit with the dashboard (s)"] / baseline_seconds
            )
            figures["kernel CPU time, with / without"] = notebook.evaluate_expression("used") / used
            figures["slider (ms)"] = _measure_slider_latency(view)
            figures["updates a second"] = _measure_update_rate(notebook)
            report.record_row(**figures, **{"bundle (kB)": len(read_bundle().encode()) / 1000})
        notebook.close()
    summary = report.rows.agg(["median", "min", "max"]).T.rename_axis("figure")
    report.add_table(f"The dashboard at n = {args.rows:,}", summary)


def _show_dashboard(notebook: Any, model: str) -> Any:
    from tests.browser.lab import wait_for_dashboard

    notebook.clear_cells()
    view = wait_for_dashboard(
        notebook.run_cell(f"model = {model}\nboard = model.widget()\nboard"), "idle"
    )
    view.evaluate(RECORD_FRAMES)
    return view


def _measure_live_fit(notebook: Any) -> tuple[Any, dict[str, float]]:
    view = _show_dashboard(notebook, "new()")
    notebook.run_cell(FIT)
    start, end, now = notebook.evaluate_expression("[start, end, time.time()]")
    notebook.evaluate_expression("board._publisher.flush()")
    view.locator("[data-chart=agreement] .gp-inside").wait_for()
    frames = pd.DataFrame(notebook.page.evaluate("frames_"))
    changes = frames.time[frames.bars.notna() & (frames.bars != frames.bars.shift())]
    return view, {
        "first frame (s)": frames.time[frames.status != "idle"].min() - start,
        "first histogram of t (s)": changes.min() - start,
        "longest pause of t (s)": np.diff([*changes[changes < end], end]).max(initial=0),
        "fit with the dashboard (s)": end - start,
        "summaries after the fit (s)": frames.time[frames.status == "done"].min() - end,
        "cell's end after the fit (s)": now - end,
        "snapshot (kB)": notebook.evaluate_expression("len(board.snapshot.encode())") / 1000,
    }


def _measure_slider_latency(view: Any) -> float:
    view.get_by_role("button", name="sliders").click()
    view.get_by_text("held at typical values").wait_for()
    return float(np.median([view.evaluate(MOVE_SLIDER, notch) for notch in range(10, 200, 20)]))


def _measure_update_rate(notebook: Any, seconds: float = 3) -> float:
    """Return the histogram updates per second, in a fit with enough draws to count them."""
    view = _show_dashboard(notebook, "new(draws=100_000)")
    notebook.start_cell(FIT)
    view.locator(".gp-verdict", has_text="Sampling").wait_for()
    notebook.page.evaluate("frames_.length = 0")
    notebook.page.wait_for_timeout(1000 * seconds)
    frames = pd.DataFrame(notebook.page.evaluate("frames_"))
    notebook.interrupt_kernel()
    notebook.wait_for_cell()
    changes = frames.time[frames.bars != frames.bars.shift()]
    return (len(changes) - 1) / (changes.max() - changes.min())
