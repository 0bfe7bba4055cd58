"""Take the README's picture in real JupyterLab: `python -m docs.make_dashboard_picture`."""

import tempfile
from pathlib import Path

from tests.browser.lab import Notebook, open_chromium, start_jupyterlab, wait_for_dashboard

PICTURE = Path(__file__).with_name("dashboard.png")
CELL = """
import numpy as np, pandas as pd, gpwidget as gw

# A simulated kiln, in which the shelf and the humidity have no effect.
rng, n = np.random.default_rng(3), 260
kiln = pd.DataFrame({
    "temperature": rng.uniform(900, 1300, n),
    "hours": rng.uniform(2, 12, n),
    "clay": rng.choice(["earthenware", "stoneware", "porcelain"], n),
    "thickness": rng.uniform(3, 12, n),
    "cooling_rate": rng.uniform(20, 150, n),
    "humidity": rng.uniform(30, 70, n),
    "shelf": rng.integers(1, 6, n),
})
heat = kiln.temperature
kiln["strength"] = (
    30 * np.exp(-(((heat - 1170) / 75) ** 2)) + 11 * np.exp(-(((heat - 990) / 45) ** 2))
    + 9 * np.log(kiln.hours) - 0.9 * kiln.thickness - 0.03 * kiln.cooling_rate
    + kiln.clay.map({"earthenware": 18, "stoneware": 23, "porcelain": 27})
    + rng.normal(0, 2.5, n)
)
gw.gp("strength ~ .", kiln, random_state=0).extend().widget()
"""


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as directory,
        start_jupyterlab(Path(directory)) as server,
        open_chromium() as browser,
    ):
        notebook = Notebook(browser, server, scale=2)
        notebook.page.set_viewport_size({"width": 1280, "height": 1600})
        view = wait_for_dashboard(notebook.run_cell(CELL), "done")
        view.locator("[data-chart=effect]").first.wait_for()
        view.screenshot(path=PICTURE)
        notebook.close()


if __name__ == "__main__":
    main()
