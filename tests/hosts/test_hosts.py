"""The dashboard beyond JupyterLab in Chromium. CONTRIBUTING.md says how to run these."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path

import nbformat
import pytest
from marionette_driver import Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

from tests.browser.lab import (
    FIND_OVERLAPS,
    KERNEL,
    ROOT,
    TIMEOUT_MS,
    open_chromium,
    start_jupyterlab,
    wait_for_dashboard,
)

FIT = """import gpwidget as gw
from tests.notebook.examples import make_garden
model = gw.GPRegressor(formula="growth ~ .", draws=50, random_state=0).fit(make_garden(60))
model.widget()"""
SPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
IS_IDLE = f"!!window.jupyterapp && {KERNEL}?.status === 'idle'"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


@pytest.fixture
def page():
    with open_chromium() as browser:
        page = browser.new_page(viewport={"width": 1300, "height": 1200})
        page.set_default_timeout(TIMEOUT_MS)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        yield page


@pytest.fixture
def source(tmp_path):
    cells = [nbformat.v4.new_code_cell(FIT)]
    path = tmp_path / "fit.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": SPEC}), path)
    return path


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def start_server(directory, *arguments):
    """Run a module that serves on the `--port` that it is given, and yield its address."""
    port = find_free_port()
    log, deadline = directory / "server.log", time.monotonic() + TIMEOUT_MS / 1000
    command = [sys.executable, "-m", *arguments, f"--port={port}"]
    environment = ENVIRONMENT | {"HOME": str(directory), "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=output, stderr=output
        )
    try:
        while not is_listening(port):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def check_live(scope):
    """Assert that one dashboard renders, and that its sliders and buttons reach Python."""
    view = wait_for_dashboard(scope, "done")
    expect(view.locator("[data-chart=prediction] .gp-prediction")).to_be_visible()
    view.get_by_role("button", name="sliders").click()
    view.get_by_role("slider", name="light").press("End")
    expect(view).to_contain_text("held at the values below")
    view.get_by_role("button", name="More draws").click()
    expect(view.locator(".gp-statistic", has_text="Draws")).not_to_have_text("Draws 200")
    expect(wait_for_dashboard(scope, "done").locator(".gp-notice")).to_be_hidden()


def test_jupyterlab_in_firefox(source):
    """Playwright drives only its own build of Firefox, so this uses Mozilla's driver."""
    binary, log = (
        shutil.which("firefox-esr") or shutil.which("firefox"),
        source.parent / "gecko.log",
    )
    with start_jupyterlab(source.parent) as server, ExitStack() as stack:
        firefox = Marionette(bin=binary, port=find_free_port(), headless=True, gecko_log=str(log))
        stack.callback(firefox.cleanup)
        firefox.start_session()
        firefox.set_window_rect(width=1400, height=1200)
        firefox.timeout.implicit = TIMEOUT_MS / 1000

        def run_script(script):
            return firefox.execute_script(f"return {script}", sandbox=None)

        def find_element(path):
            return firefox.find_element("xpath", f"//*[@data-status='done']{path}")

        firefox.navigate(f"{server.url}lab/tree/{source.name}?token={server.token}")
        Wait(firefox, TIMEOUT_MS / 1000).until(lambda _: run_script(IS_IDLE))
        run_script("void jupyterapp.commands.execute('notebook:run-all-cells')")
        band = find_element("//*[@data-chart='prediction']//*[contains(@class, 'gp-prediction')]")
        assert band.rect["width"] > 300
        find_element("//button[.='sliders']").click()
        find_element("//input[@aria-label='light']").send_keys(Keys.END)
        assert find_element("//*[contains(text(), 'held at the values below')]").is_displayed()
        assert run_script(f"({FIND_OVERLAPS})(document.querySelector('.gpwidget'))") == []


def test_notebook_7(page, source):
    with start_jupyterlab(source.parent, "notebook") as server:
        page.goto(f"{server.url}notebooks/{source.name}?token={server.token}")
        page.wait_for_function(IS_IDLE)
        page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
        check_live(page)


def test_voila(page, source):
    with start_server(
        source.parent, "voila", source.name, "--no-browser", "--Voila.ip=127.0.0.1"
    ) as url:
        page.goto(url)
        check_live(page)


def test_marimo(page, tmp_path):
    cell = "".join(f"    {line}\n" for line in FIT.splitlines())
    (tmp_path / "fit.py").write_text(
        f"import marimo\napp = marimo.App()\n@app.cell\ndef _():\n{cell}"
    )
    with start_server(tmp_path, "marimo", "run", "fit.py", "--headless", "--host=127.0.0.1") as url:
        page.goto(url)
        check_live(page)


def read_package_file(package, path):
    """Return the file at `path` in the `npm pack` tarball of `package` in this directory."""
    (archive,) = Path(__file__).parent.glob(f"{package}-*.tgz")
    with tarfile.open(archive) as content:
        return content.extractfile(f"package/{path}").read()


def test_nbconvert_page_with_widget_manager(page, source):
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to", "html", source]
    subprocess.run(command, cwd=source.parent, env=ENVIRONMENT, check=True)
    stand_ins = {
        "require.min.js": read_package_file("requirejs", "require.js"),
        "embed-amd.js": read_package_file("jupyter-widgets-html-manager", "dist/embed-amd.js"),
        "anywidget.*index.js": (files("anywidget") / "nbextension" / "index.js").read_bytes(),
    }
    for address, script in stand_ins.items():
        reply = {"body": script, "content_type": "text/javascript"}
        page.route(re.compile(address), lambda route, _, reply=reply: route.fulfill(**reply))
    page.goto(source.with_suffix(".html").as_uri())
    expect(page.locator(".gpwidget-static")).to_be_hidden()
    view = wait_for_dashboard(page, "done")
    expect(view).to_contain_text("The kernel is gone")
    expect(view.get_by_role("button", name="More draws")).to_be_hidden()
    view.get_by_role("button", name="soil", exact=True).click()
    expect(view.locator("[data-chart=prediction]")).to_contain_text("sand")
