"""Snapshots agree with the model and stay within their size limit."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpwidget as gw
from gpwidget.notebook.encoding import to_json
from gpwidget.notebook.export import read_bundle
from gpwidget.notebook.panels.parameters import ParameterPanel
from gpwidget.notebook.snapshot import build_static_snapshot
from gpwidget.posterior.loo import compute_loo
from tests.notebook.examples import make_garden, unpack_array, with_markup

QUICK = {"prior": "knn", "kernel": "matern52", "draws": 20, "random_state": 0}


def build_checked_snapshot(model):
    snapshot = build_static_snapshot(model)
    assert "No summary" not in snapshot["header"]["message"]
    return snapshot


@pytest.fixture(scope="module")
def model():
    return gw.GPRegressor(formula="growth ~ .", draws=100, random_state=0).fit(make_garden(100))


@pytest.fixture(scope="module")
def snapshot(model):
    return build_checked_snapshot(model)


@given(st.floats(-1e13, 1e13), st.integers(-60, 60))
def test_array_encoding_keeps_precision_at_any_scale(shift, power):
    values = (shift + np.array([0, 100, np.nan, 12_345.678])) * 10.0**power
    received = unpack_array(json.loads(to_json({"values": values}))["values"])
    np.testing.assert_allclose(received, values, rtol=0, atol=0.01 * 10.0**power)


def test_histogram_matches_draws(model, snapshot):
    for parameter in snapshot["parameters"]:
        draws, histogram = model.posterior_[parameter["key"]], parameter["histogram"]
        edges = np.geomspace(*histogram["domain"], len(histogram["mass"]) + 1)
        np.testing.assert_allclose(histogram["mass"], np.histogram(draws, edges)[0] / draws.size)
        assert histogram["mass"].sum() > 0.99
        assert parameter["interval"][1] == pytest.approx(np.median(draws))
        np.testing.assert_array_equal(parameter["traces"], draws)


@pytest.mark.parametrize("prior", ["auto", "knn"])
def test_t_has_prior_with_and_without_joint_gp(prior):
    model = gw.gp("growth ~ light", make_garden(30), prior=prior, draws=10, random_state=0)
    t, noise = (
        part["histogram"]["prior"] for part in ParameterPanel().describe_parameters(model._fitted)
    )
    assert (model._fitted.choices.get("joint GP") == "none") == (prior == "auto")
    assert t.max() > 0
    assert noise.max() > 0


def test_histogram_range_is_stable_after_extend():
    data = gw.datasets.swiss_roll(40, 0)
    model = gw.GPRegressor(**{**QUICK, "draws": 200}).fit(data.X, data.y)
    parameters = ParameterPanel()
    before, after = (
        [part["histogram"]["domain"] for part in parameters.describe_parameters(posterior)]
        for posterior in (model._posterior, model.extend(20)._posterior)
    )
    assert before == after


def test_curves_inputs_and_check_match_reports(model, snapshot):
    listed = snapshot["inputs"]["listed"]
    assert [input["name"] for input in listed] == ["water", "light", "soil", "lot"]
    for input in listed:
        assert input["inclusion"] == model.inclusion_[input["name"]]

    curve = snapshot["curves"][snapshot["defaultAxis"]]
    effect = model.effect("water", grid=curve["grid"])
    width = (effect.upper - effect.lower).to_numpy()
    for shown, reported in (
        (curve["mean"], effect.fit),
        (curve["bands"][1]["upper"], effect.upper),
    ):
        assert np.abs((shown - reported) / width).max() < 0.1

    loo = model.loo()
    assert snapshot["rows"]["labels"] == list(loo.index)
    # Only `loo` refits the rows whose importance ratios are unreliable.
    is_reliable = ~np.isin(np.arange(len(loo)), compute_loo(model._fitted).unreliable)
    shown = np.array(snapshot["check"]["residual"])
    np.testing.assert_allclose(shown[is_reliable], (loo.residual / loo.sd)[is_reliable])
    np.testing.assert_allclose(shown, loo.residual / loo.sd, rtol=0.1)


def test_single_input_bands_equal_intervals_and_empty_ranges_are_marked():
    generator = np.random.default_rng(0)
    x = np.r_[np.linspace(1, 4, 90), np.linspace(7, 10, 90)]
    y = np.sin(x) + generator.normal(0, 0.03 * x)
    model = gw.GPRegressor(draws=30, random_state=0).fit(x[:, None], y)
    snapshot = build_checked_snapshot(model)
    curve = snapshot["curves"]["0"]
    for band in curve["bands"]:
        interval = model.predict_interval(curve["grid"][:, None], kind=band["key"])
        np.testing.assert_allclose([band["lower"], band["upper"]], [interval.lower, interval.upper])
    expected_ranges = [(0.55, 1), (4, 7), (10, 10.45)]
    np.testing.assert_allclose(snapshot["axes"][0]["empty_ranges"], expected_ranges, atol=0.1)


def make_many_rows():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(np.repeat(generator.random((50, 14)), 200, axis=0))
    X.index = [f"{row} with a long label" * 3 for row in X.index]
    return X, X[0] + generator.normal(size=len(X))


def make_many_levels():
    generator = np.random.default_rng(0)
    codes = generator.integers(40, size=(80, 12))
    X = pd.DataFrame(codes).map(lambda code: f"level {code} " + "名" * 40)
    return X, codes[:, 0] + generator.normal(size=80)


def make_many_inputs():
    images = gw.datasets.rotating_image(20, 0, size=128)
    return images.X, images.y


@pytest.mark.parametrize("make", [make_many_rows, make_many_levels, make_many_inputs])
def test_snapshot_is_under_200_kb(make):
    snapshot = build_checked_snapshot(gw.GPRegressor(**QUICK).fit(*make()))
    assert snapshot["defaultAxis"] in snapshot["curves"]
    assert len(to_json(snapshot).encode()) < 200_000


def test_bundle_is_under_150_kb_and_safe_in_script_element():
    assert len(read_bundle().encode()) < 150_000
    assert "</script" not in read_bundle()
    assert "<!--" not in read_bundle()


X = np.linspace(0, 1, 12)[:, None]
WAVE = np.sin(5 * X[:, 0])
DATES = pd.DataFrame({"day": pd.date_range("2020", periods=12, freq="D", tz="Asia/Tokyo")})
EDGE_CASES = {
    "constant y": ({}, X, np.full(12, 3.0)),
    "two rows": ({}, X[:2], WAVE[:2]),
    "constant column": ({}, np.c_[np.ones(12), X, X**2], WAVE),
    "timestamps": ({}, 1e13 + 1100 * X, 1e-9 * WAVE),
    "dates": ({}, DATES, WAVE),
    "one factor": ({}, pd.DataFrame({"group": list("abc") * 4}), WAVE),
    "no noise": ({"noise_sd": 0}, X, WAVE),
    "one draw": ({"draws": 1, "chains": 1}, X, WAVE),
    "known noise": ({}, X, WAVE, np.linspace(0.1, 0.2, 12)),
    "markup": (
        {},
        with_markup(make_garden(20)).iloc[:, :-1],
        with_markup(make_garden(20)).iloc[:, -1],
    ),
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_edge_cases_have_finite_curves_and_figure(name):
    settings, *arguments = EDGE_CASES[name]
    model = gw.GPRegressor(**{**QUICK, **settings}).fit(*arguments)
    for curve in build_checked_snapshot(model)["curves"].values():
        outer, inner = curve["bands"]
        nested = [outer["lower"], inner["lower"], inner["upper"], outer["upper"]]
        assert np.isfinite(nested).all()
        assert np.diff(nested, axis=0).min() >= -1e-9 * np.ptp(nested)
    assert model.plot()._repr_png_().startswith(b"\x89PNG")


def test_figure_draws_curve_of_most_relevant_input(model, snapshot):
    axes = next(a for a in model.plot().axes if a.get_title("left") == "Prediction")
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("water", "growth")
    np.testing.assert_allclose(axes.lines[0].get_ydata(), snapshot["curves"]["2"]["mean"])
