"""One server, one browser and one kernel serve all the browser tests."""

import os

import pytest

from tests.browser.lab import CHROMIUM, Notebook, open_chromium, start_jupyterlab

SETUP = """
import gc, threading, weakref
import ipywidgets
import numpy as np, pandas as pd, gpwidget as gw
from tests.notebook.examples import make_garden

FORMULA = "growth ~ ."
data = make_garden(120)
fitted = gw.gp(FORMULA, data, random_state=0)
# A view that never closes spares each test the summaries.
finished = fitted.widget()
finished._register_view("open for good", True)

def slow():
    return gw.GPRegressor(
        prior="knn", kernel="matern52", noise_sd="constant", mean="constant", sampler="plain",
        draws=1_000_000, chains=2, n_jobs=1, random_state=0)

def close_dashboards():
    for widget in list(ipywidgets.widgets.widget._instances.values()):
        if isinstance(widget, type(finished)) and widget is not finished:
            widget.close()

roll = gw.datasets.swiss_roll(500, 0)
"""


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Chromium on the PATH.")
    with open_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with start_jupyterlab(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="package")
def shared_notebook(browser, server):
    notebook = Notebook(browser, server)
    notebook.run_cell(SETUP)
    yield notebook
    notebook.close()


@pytest.fixture
def notebook(shared_notebook):
    """Yield an empty notebook whose kernel has run SETUP, and assert that no error occurs."""
    shared_notebook.clear_cells()
    # A reload transfers the state of every open widget.
    shared_notebook.evaluate_expression("close_dashboards()")
    shared_notebook.errors.clear()
    yield shared_notebook
    shared_notebook.interrupt_kernel()
    shared_notebook.run_cell("if 'model' in dir(): model.stop()")
    assert shared_notebook.errors == []
    assert "The dashboard could not" not in shared_notebook.page.locator("body").inner_text()
