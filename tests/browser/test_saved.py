"""Static copies of the dashboard, without a kernel."""

import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect

import gpwidget as gw
from tests.browser.lab import KERNEL, Notebook, collect_errors, wait_for_dashboard
from tests.notebook.examples import MARKUP, make_garden, with_markup

FIT = """import gpwidget as gw
from tests.notebook.examples import make_garden
model = gw.GPRegressor(formula="growth ~ .", draws=50, random_state=0)
display(model.widget())
model.fit(make_garden(60));"""

RUN_ALL_AND_SAVE = """async source => {
    jupyterapp.shell.currentWidget.content.model.sharedModel.cells[0].setSource(source);
    await jupyterapp.commands.execute("notebook:run-all-cells");
    await jupyterapp.commands.execute("docmanager:save");
}"""
GONE = "The kernel is gone"


@pytest.fixture
def offline(browser):
    """Yield an offline page, its request URLs and its errors."""
    page = browser.new_page(offline=True, color_scheme="dark")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    yield page, requests, collect_errors(page)
    page.context.close()


def check_static_copy(scope):
    """Assert that inputs can be selected and that controls needing a kernel are hidden."""
    view = wait_for_dashboard(scope, "done")
    view.get_by_role("button", name="soil", exact=True).click()
    expect(view.locator("[data-chart=prediction] .gp-prediction")).to_be_visible()
    expect(view.locator("[data-chart=prediction]")).to_contain_text("sand")
    for name in ("More draws", "sliders"):
        expect(view.get_by_role("button", name=name)).to_be_hidden()
    return view


def test_notebook_saved_right_after_run_all_shows_dashboard_or_if_untrusted_image(browser, server):
    first = Notebook(browser, server)
    first.page.evaluate(RUN_ALL_AND_SAVE, FIT)
    outputs = nbformat.read(first.path, 4).cells[0].outputs
    assert any("image/png" in output.get("data", {}) for output in outputs)
    wait_for_dashboard(first.page, "done")
    first.page.evaluate(f"{KERNEL}.restart()")
    expect(check_static_copy(first.page)).to_contain_text(GONE)
    assert first.errors == []
    first.close()

    reopened = Notebook(browser, server, first.path.name)
    expect(check_static_copy(reopened.page)).to_contain_text(GONE)
    expect(reopened.page.get_by_text("model not found")).to_be_hidden()
    # JupyterLab itself reports the widget that it cannot find.
    assert [error for error in reopened.errors if "model not found" not in error] == []
    reopened.close()

    # Any change breaks the signature by which the server trusts a notebook.
    content = nbformat.read(first.path, 4)
    content.metadata["title"] = "from a colleague"
    nbformat.write(content, server.directory / "untrusted.ipynb")
    untrusted = Notebook(browser, server, "untrusted.ipynb")
    picture = untrusted.page.get_by_role("img", name="growth ~ .")
    expect(picture).to_be_visible()
    assert picture.evaluate("image => image.naturalWidth") > 1000
    expect(untrusted.page.locator(".gpwidget")).to_have_count(0)
    assert untrusted.errors == []
    untrusted.close()


def test_kernel_shutdown_marks_fit_unfinished(browser, server):
    notebook = Notebook(browser, server)
    endless = FIT.replace("draws=50", "draws=1_000_000, n_jobs=1").replace("fit(", "start(")
    view = wait_for_dashboard(notebook.run_cell(endless), "sampling")
    expect(view.get_by_role("button", name="Stop")).to_be_visible()
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    expect(view.locator(".gp-verdict")).to_have_text("Unfinished")
    expect(view).to_contain_text(GONE)
    expect(view.get_by_role("button", name="Stop")).to_be_hidden()
    notebook.page.context.close()


def test_nbconvert_output_works_offline_and_as_notebook(browser, server, offline):
    source = server.directory / "executed.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(FIT)]), source)
    for step in ("nbconvert --execute --inplace", "nbconvert --to html", "nbformat.sign"):
        command = [sys.executable, "-m", *step.split(), source]
        subprocess.run(command, cwd=server.directory, env=server.environment, check=True)
    page, _, _ = offline
    page.goto(source.with_suffix(".html").as_uri())
    check_static_copy(page)
    notebook = Notebook(browser, server, source.name)
    # JupyterLab may replace the static copy by the restored widget at any time.
    view = notebook.page.locator(".gpwidget:visible")
    expect(view).to_contain_text(GONE)
    expect(view.locator("[data-chart=prediction] .gp-prediction")).to_be_visible()
    expect(view.get_by_role("button", name="More draws")).to_be_hidden()
    notebook.close()


@pytest.mark.parametrize("data", [True, False])
def test_export_makes_no_request_and_renders_markup_as_text(offline, tmp_path, data):
    odd = with_markup(make_garden(60))
    model = gw.GPRegressor(draws=50, random_state=0).fit(odd.iloc[:, :-1], odd.iloc[:, -1])
    model.to_html(path := tmp_path / "model.html", data=data)
    page, requests, errors = offline
    page.goto(path.as_uri())
    view = wait_for_dashboard(page, "done")
    view.get_by_label("Second input").select_option(index=1)
    expect(view.locator(".gp-heat")).to_be_visible()
    check_static_copy(page)
    expect(view.locator("tbody th").first).to_have_text(MARKUP)
    expect(view.locator(".gp-dots[d^=M]:not(.gp-share)").first).to_have_count(int(data))
    expect(view.locator("[data-chart=agreement] .gp-dots").first).to_be_visible()
    expect(view).not_to_contain_text(GONE)
    expect(view).to_contain_text("RMSE")
    assert page.title().startswith("</title><i>growth ~")
    assert (requests, errors) == ([path.as_uri()], [])
