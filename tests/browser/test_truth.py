"""Every displayed number equals the public API's result at the displayed input values."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import gpwidget as gw
from tests.browser.lab import wait_for_dashboard

INPUTS = ["price", "staff", "town", "day", "hour", "wait", "clock"]
FITS = {
    "numbers": "gw.GPRegressor(**quick).fit(X, table.sales)",
    "transformed": "gw.GPRegressor(draws=4, random_state=0).fit(X, np.exp(table.sales / 20))",
    "labels": "gw.GPClassifier(**quick).fit(X, table.busy)",
    "counts": "gw.GPPoissonRegressor(**quick).fit(X, table.visits)",
    "density": "gw.GPDensity(**quick).fit(X[['price', 'day', 'wait']])",
}
SETUP = f"""
from tests.notebook.examples import make_shop
table = make_shop(70)
X = table[{INPUTS}]
quick = dict(prior="knn", kernel="matern52", draws=4, chains=2, random_state=0)
"""
# Returns the tooltip after each key press, and the sliders' values.
READ = """async (panel, keys) => {
    const frame = () => new Promise(requestAnimationFrame);
    do await frame(); while (panel.ariaBusy === "true");
    const chart = panel.querySelector("[data-chart=prediction]");
    const tips = keys.map(key => {
        chart.dispatchEvent(new KeyboardEvent("keydown", {key}));
        const tip = panel.closest(".gpwidget").querySelector(".gp-tooltip");
        const facts = [...tip.querySelectorAll(".gp-fact")];
        const texts = fact => [...fact.childNodes].map(node => node.textContent);
        return [tip.firstChild.textContent, facts.map(texts)];
    });
    return [tips, [...panel.querySelectorAll("input")].map(i => [i.ariaLabel, i.ariaValueText])];
}"""
KEYS = ["PageDown"] * 70 + ["ArrowRight", "ArrowRight", "PageUp", "PageUp", "PageUp"]


def parse_number(text):
    return float(text.replace("−", "-").replace(",", ""))


def parse_readout(label, text):
    """Parse the displayed `label` and `text` into a column name and a value."""
    column, _, zone = label.rstrip(")").partition(" (")
    read = {
        "town": str,
        "day": pd.Timestamp,
        "hour": lambda text: pd.Timestamp(text, tz=zone),
        "wait": pd.Timedelta,
        "clock": lambda text: pd.Timestamp(text).time(),
    }
    return column, read.get(column, parse_number)(
        text.replace(" d", " D") if column == "wait" else text
    )


def assert_reads(text, expected):
    """Assert that `text` equals `expected` to its digits, of which there are at most six."""
    assert len(re.sub(r"e.*|\D", "", text).lstrip("0")) <= 6, text
    value = parse_number(text)
    decimals = len(re.sub("e.*", "", text).partition(".")[2])
    assert value == pytest.approx(expected, abs=0.51 * 10.0**-decimals, rel=0.006), text
    assert value == pytest.approx(expected, abs=0.01, rel=0.05), text


def predict_band(model, row, kind):
    row = pd.DataFrame([row])[model.feature_names_in_]
    if isinstance(model, gw.GPDensity):
        return model.density_interval(row).iloc[0]
    if isinstance(model, gw.GPClassifier):
        return model.predict_interval(row).iloc[0]
    return model.predict_interval(row, kind=kind).iloc[0]


def check_curve(panel, expected):
    """`expected(column, value, fixed_inputs, kind)` returns the reference band."""
    tips, sliders = panel.evaluate(READ, KEYS)
    held = dict(parse_readout(*slider) for slider in sliders)
    for title, ((_, mean), *bands) in tips[-4:]:
        column, value = parse_readout(*title.split(" = "))
        for label, ends in bands:
            band = expected(
                column, value, held, "prediction" if "new row" in label else "confidence"
            )
            if band is not None:
                shown = [mean, *ends.split(" to ")]
                for text, reference in zip(shown, band[["fit", "lower", "upper"]], strict=True):
                    assert_reads(text, reference)


@pytest.mark.parametrize("family", FITS)
def test_tooltips_sliders_zooms_and_heat_maps_agree_with_the_model(notebook, family):
    cell = notebook.run_cell(
        f"{SETUP}model = {FITS[family]}\nmodel.save('shop.pkl')\nmodel.widget()"
    )
    model = gw.load(notebook.server.directory / "shop.pkl")
    panel = wait_for_dashboard(cell, "done").locator("[data-panel=prediction]")
    first, second = (panel.get_by_label(name) for name in ("horizontal axis", "Second input"))
    ids = [str(input) for input in range(model.n_features_in_)]

    def get_effect(column, value, _, kind):
        return model.effect(column, grid=[value]).iloc[0] if kind == "confidence" else None

    def get_slice(column, value, held, kind):
        return predict_band(model, {**held, column: value}, kind)

    for id in ids if family != "density" else []:
        first.select_option(id)
        check_curve(panel, get_effect)

    panel.get_by_role("button", name="sliders").click()
    for index, id in enumerate(ids):
        first.select_option(id)
        expect(panel.get_by_role("slider")).to_have_count(len(ids) - 1)
        check_curve(panel, get_slice)
        panel.get_by_role("slider").nth(index % (len(ids) - 1)).press("PageUp")
        panel.locator("[data-chart=prediction]").press("+")
        check_curve(panel, get_slice)

    for across, up in zip(ids[::2], np.roll(ids, -1)[::2], strict=True):
        first.select_option(across)
        second.select_option(up)
        for layer in ("mean", "sd") if isinstance(model, gw.GPRegressor) else ("mean",):
            panel.get_by_role("button", name=layer, exact=True).click()
            tips, sliders = panel.evaluate(READ, KEYS)
            for title, facts in tips[-2:]:
                row = dict(parse_readout(*pair) for pair in (*sliders, *facts))
                reference = predict_band(model, row, "confidence").fit
                if layer == "sd":
                    frame = pd.DataFrame([row])[INPUTS]
                    reference = model.predict(frame, return_std=True, kind="confidence")[1][0]
                assert_reads(title.split()[-1], reference)
