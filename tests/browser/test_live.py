"""The dashboard follows fits in real JupyterLab."""

import json
import subprocess
import sys

import numpy as np
from playwright.sync_api import expect

from tests.browser.lab import wait_for_dashboard

BARS = "[data-chart=histogram-t] .gp-bars"
BAND = "[data-chart=prediction] .gp-prediction"
# Records every distinct SVG path of the histogram and the band during sampling.
RECORD = """([root, selectors]) => {
    window.seen = selectors.map(() => new Set());
    new MutationObserver(() => selectors.forEach((selector, i) => {
        const outline = root.querySelector(selector)?.getAttribute("d");
        if (outline && root.dataset.status === "sampling") seen[i].add(outline);
    })).observe(root, {subtree: true, childList: true});
}"""


def read_draw_count(view):
    return int(
        view.locator(".gp-statistic", has_text="Draws").locator("b").inner_text().replace(",", "")
    )


def record_outlines(page, view):
    page.evaluate(RECORD, [view.element_handle(), [BARS, BAND]])


def wait_for_changes(page):
    page.wait_for_function("seen[0].size >= 4 && seen[1].size >= 3")


def test_interrupted_blocking_fit_predicts_equally_after_reload(notebook):
    view = wait_for_dashboard(notebook.run_cell("model = slow()\nmodel.widget()"), "idle")
    expect(view).to_contain_text("Waiting for a fit")
    record_outlines(notebook.page, view)
    cell = notebook.start_cell("model.fit(roll.X, roll.y)")
    wait_for_changes(notebook.page)
    expect(view.locator(".gp-verdict")).to_have_text("Sampling")
    # A busy kernel processes no comm messages.
    expect(view.get_by_role("button", name="Stop")).to_be_hidden()
    expect(view.get_by_role("button", name="sliders")).to_be_hidden()
    notebook.interrupt_kernel()
    expect(view).to_have_attribute("data-status", "stopped")
    expect(cell).to_contain_text("KeyboardInterrupt")
    assert read_draw_count(view) == notebook.evaluate_expression("model.posterior_['t'].size")
    expect(view.locator("[data-chart=agreement] .gp-inside")).to_be_visible()

    notebook.run_cell("model.save('roll.pkl')")
    script = (
        "import gpwidget as gw\n"
        "print(gw.load('roll.pkl').predict(gw.datasets.swiss_roll(9, 1).X).tolist())"
    )
    server = notebook.server
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=server.directory, env=server.environment
    )
    here = notebook.evaluate_expression("model.predict(gw.datasets.swiss_roll(9, 1).X).tolist()")
    np.testing.assert_allclose(json.loads(printed), here, rtol=1e-9)


def test_live_band_of_skewed_response_is_on_response_scale(notebook):
    cell = notebook.run_cell(
        "skewed = data.assign(growth=np.exp(data.growth / 2))\n"
        "model = gw.GPRegressor(formula=FORMULA, draws=1_000_000, n_jobs=1, random_state=0)\n"
        "model.start(skewed).widget()"
    )
    view = wait_for_dashboard(cell, "sampling")
    expect(view.locator(".gp-verdict")).to_have_text("Sampling")
    expect(view.locator(".gp-facts")).to_contain_text("transform: logarithm")
    lengthscales = view.locator("tbody td:nth-child(2)")
    first = lengthscales.all_inner_texts()
    record_outlines(notebook.page, view)
    wait_for_changes(notebook.page)
    expect(lengthscales).not_to_have_text(first)
    view.locator("[data-chart=prediction]").press("PageUp")
    expect(view.get_by_role("tooltip")).to_contain_text("95% for a new row")
    expect(view.get_by_role("tooltip")).not_to_contain_text("−")


def test_background_fit_stops_and_extends_after_page_reload(notebook):
    cell = notebook.run_cell("model = slow().start(roll.X, roll.y)\nmodel.widget()")
    wait_for_dashboard(cell, "sampling")
    notebook.run_command("docmanager:save")
    notebook.reload_page()
    view = wait_for_dashboard(notebook.page, "sampling")
    record_outlines(notebook.page, view)
    wait_for_changes(notebook.page)

    view.get_by_role("button", name="sliders").click()
    view.get_by_role("slider").first.press("End")
    expect(view).to_contain_text("held at the values below")
    before = read_draw_count(view)
    view.get_by_role("button", name="Stop").click()
    wait_for_dashboard(notebook.page, "stopped")
    kept = read_draw_count(view)
    assert before <= kept == notebook.evaluate_expression("model.posterior_['t'].size")
    expect(view).to_contain_text("Saving the notebook would not keep this fit")

    view.get_by_role("button", name="More draws").dblclick()
    wait_for_dashboard(notebook.page, "done")
    assert read_draw_count(view) >= 2 * kept


def test_stop_on_busy_kernel_advises_interrupt(notebook):
    cell = notebook.start_cell(
        "model = slow().start(roll.X, roll.y)\ndisplay(model.widget())\nmodel.wait()"
    )
    view = wait_for_dashboard(cell, "sampling")
    view.get_by_role("button", name="Stop").click()
    expect(view).to_contain_text("interrupt the kernel")
    notebook.interrupt_kernel()
    expect(wait_for_dashboard(cell, "stopped").locator(".gp-notice")).to_be_hidden()


def test_first_render_without_snapshot_waits(notebook):
    cell = notebook.run_cell(
        "from unittest import mock\n"
        "board = fitted.widget()\n"
        "text, board.snapshot = board.snapshot, ''\n"
        "with mock.patch.object(board._publisher, 'schedule_run'):\n"
        "    display(board)"
    )
    expect(wait_for_dashboard(cell, "idle").locator(".gp-verdict")).to_have_text("Loading")
    expect(cell).not_to_contain_text("The kernel is gone")
    notebook.run_cell("board.snapshot = text")
    expect(wait_for_dashboard(cell, "done").locator(".gp-mean").first).to_be_visible()


def test_failed_fit_shows_error_message(notebook):
    cell = notebook.run_cell(
        "from unittest import mock\n"
        "model = slow()\n"
        "error = MemoryError('<b>Out of memory')\n"
        "with mock.patch('gpwidget.estimators.base.fit_model', side_effect=error):\n"
        "    model.start(roll.X, roll.y)\n"
        "model.widget()"
    )
    expect(wait_for_dashboard(cell, "failed").get_by_role("alert")).to_have_text("<b>Out of memory")


def test_views_of_one_model_keep_separate_selections(notebook):
    cell = notebook.run_cell(
        "model = gw.GPRegressor(formula=FORMULA, draws=50)\nboard = model.widget()\nboard"
    )
    others = notebook.run_cell("board"), notebook.run_cell("model.widget()")
    notebook.run_cell("model.fit(data)")
    first, *rest = (wait_for_dashboard(scope, "done") for scope in (cell, *others))
    first.get_by_role("button", name="soil", exact=True).click()
    expect(first.locator("[data-chart=prediction]")).to_contain_text("loam")
    for view in rest:
        expect(view.locator("[data-chart=prediction]")).to_contain_text("water")

    notebook.run_cell("board.close()")
    expect(notebook.page.locator(".gpwidget")).to_have_count(1)


def test_loaded_model_has_working_dashboard(notebook):
    cell = notebook.run_cell(
        "fitted.save('garden.pkl')\nmodel = gw.load('garden.pkl')\nmodel.widget()"
    )
    view = wait_for_dashboard(cell, "done")
    view.get_by_role("button", name="sliders").click()
    expect(view).to_contain_text("held at typical values")


def test_clearing_output_releases_model(notebook):
    cell = notebook.run_cell(
        "import copy\n"
        "spare = copy.deepcopy(fitted)\n"
        "alive = weakref.ref(spare)\n"
        "display(spare.widget())\n"
        "del spare"
    )
    wait_for_dashboard(cell, "done")
    assert notebook.evaluate_expression("[gc.collect(), alive() is not None][1]")
    notebook.clear_cells()
    expect(notebook.page.locator(".gpwidget")).to_have_count(0)
    notebook.run_cell("pass")
    assert notebook.evaluate_expression("[gc.collect(), alive() is None][1]")
