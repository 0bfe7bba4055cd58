"""Effect curves against known functions and against the model's own joint posterior."""

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw
from gpwidget.posterior.influence.effects import compute_effect_curve
from gpwidget.posterior.mixture import Mixture

FAST_SETTINGS = {"kernel": "se", "draws": 40, "random_state": 0, "progress": False}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    a, g = rng.uniform(0, 3, 150), rng.choice(["u", "v", "w"], 150)
    frame = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.3, 150), "g": g, "same": 1.0})
    shift = frame.g.map({"u": 0, "v": 1, "w": -2})
    return frame.assign(y=np.sin(2 * a) + 2 * frame.b + shift + rng.normal(0, 0.05, 150))


@pytest.fixture(scope="module")
def model(data):
    return gw.gp("y ~ .", data, **FAST_SETTINGS)


def test_effect_recovers_curve_of_dependent_input(model, data):
    curve = model.effect("a")
    expected_curve = np.sin(2 * curve.a) - np.sin(2 * data.a).mean() + data.y.mean()
    assert list(curve) == ["a", "fit", "lower", "upper"]
    assert np.abs(curve.fit - expected_curve).max() < 0.15
    assert expected_curve.between(curve.lower, curve.upper).mean() > 0.8
    assert (curve.upper - curve.lower).max() < 0.5


def test_effect_recovers_level_differences(model):
    curve = model.effect("g").set_index("g")
    np.testing.assert_allclose(curve.fit - curve.fit["u"], [0, 1, -2], atol=0.05)
    pd.testing.assert_frame_equal(model.effect("g", grid=["w"]).set_index("g"), curve.loc[["w"]])


def test_effect_of_constant_input_is_constant(model, data):
    curve = model.effect("same", grid=[0, 1, 5])
    np.testing.assert_allclose(curve.fit, data.y.mean(), atol=0.01)


def test_effect_slice_matches_prediction(model, data):
    curve = model.effect("a", at={"g": "w"}, grid=7, level=0.8)
    rows = curve[["a"]].assign(b=data.b.median(), g="w", same=1)
    expected = model.predict_interval(rows, kind="confidence", level=0.8)
    pd.testing.assert_frame_equal(curve.drop(columns="a"), expected, atol=1e-5)


def test_effect_is_grid_invariant_and_widens_beyond_data(model):
    long = model.effect("a", grid=np.linspace(-1, 4, 201))
    short = model.effect("a", grid=long.a[[150, 60]])
    np.testing.assert_allclose(short, long.loc[[150, 60]], atol=1e-5)
    width = long.upper - long.lower
    assert min(width[0], width[200]) > 3 * width[100]


def test_effect_band_matches_sampled_functions():
    """With a two-valued input, the effect's one step is a plain average over all rows."""
    rng = np.random.default_rng(1)
    X = np.c_[np.arange(40) % 2, rng.random(40)]
    y = X[:, 0] * np.sin(5 * X[:, 1]) + rng.normal(0, 0.2, 40)
    posterior = gw.GPRegressor(**FAST_SETTINGS).fit(X, y)._fitted
    gp = posterior.mixture.gps[0]
    curve = compute_effect_curve(posterior, 0, grid=[0, 1], mixture=Mixture([gp]))

    mean, covariance = gp.predict_joint(np.vstack([X * [0, 1], X * [0, 1] + [1, 0]]))
    off, on = np.split(rng.multivariate_normal(mean, covariance, 4000, check_valid="ignore"), 2, 1)
    at_rows, step = np.where(X[:, 0], on, off).mean(axis=1), (on - off).mean(axis=1)
    draws = at_rows[:, None] + step[:, None] * [-0.5, 0.5]
    np.testing.assert_allclose(curve.mean, draws.mean(0), atol=4 * draws.std(0).max() / 4000**0.5)
    np.testing.assert_allclose(curve.f.sd, draws.std(0), rtol=4 / 8000**0.5)
    assert (curve.observation.sd > 2 * curve.f.sd).all()


def test_effect_splits_datetime_into_components():
    days = np.arange(0, 60, 0.5)
    y = 0.1 * days + np.sin(2 * np.pi * days / 7) + np.random.default_rng(0).normal(0, 0.05, 120)
    data = {"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), "y": y}
    model = gw.gp("y ~ linear(day) + periodic(day, '7D')", data, **FAST_SETTINGS)
    curve = model.effect("day", grid=data["day"])
    weekly, trend = curve["periodic(day, '7D')"], curve["linear(day)"]
    assert (curve.day == data["day"]).all()
    np.testing.assert_allclose(curve.fit, weekly + trend + y.mean(), atol=0.01)
    np.testing.assert_allclose(trend, 0.1 * (days - days.mean()), atol=0.2)
    assert "7.00" in str(model.summary())


def test_effect_includes_unsampled_rare_level():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(0, 5, 2000), "g": ["a", "b"] * 999 + ["c", "d"]})
    data["y"] = data.x + data.g.map({"a": 0, "b": 1, "c": 2, "d": 3}) + rng.normal(0, 0.01, 2000)
    curve = gw.gp("y ~ .", data, **FAST_SETTINGS).effect("g")
    np.testing.assert_allclose(curve.fit - curve.fit[0], [0, 1, 2, 3], atol=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "A"}, "Did you mean 'a'"),
        ({"name": "a", "at": {"z": 1}}, "no input 'z'"),
        ({"name": "a", "at": {"b": [1, 2]}}, "one value"),
        ({"name": "a", "at": {"b": np.nan}}, "finite"),
        ({"name": "a", "grid": []}, "1 to 10,000"),
        ({"name": "a", "grid": 10**9}, "1 to 10,000"),
        ({"name": "a", "simultaneous": "yes"}, "True or False"),
        ({"name": ["a", "b"], "simultaneous": True}, "one input"),
        ({"name": "a", "level": 95}, "between 0 and 1"),
    ],
)
def test_effect_rejects_invalid_arguments(model, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.effect(**options)


def test_simultaneous_band_covers_sampled_curves(model, data):
    at = {"b": 1.5, "g": "u", "same": 1}
    band = model.effect("a", at, grid=150, level=0.9, simultaneous=True)
    curves = model.sample_y(band[["a"]].assign(**at), 2000, 0, "confidence").T
    is_inside = (band.lower.to_numpy() <= curves) & (curves <= band.upper.to_numpy())
    assert is_inside.all(axis=1).mean() == pytest.approx(0.9, abs=4 * 0.3 / 2000**0.5)
    pointwise, simultaneous = (model.effect("a", simultaneous=value) for value in (False, True))
    assert (simultaneous.upper > pointwise.upper).all()
    np.testing.assert_array_equal(simultaneous.fit, pointwise.fit)


def test_longitude_curve_spans_the_arc_across_the_antimeridian():
    rng = np.random.default_rng(0)
    east = rng.uniform(165, 190, 80)
    data = pd.DataFrame({"long": (east + 180) % 360 - 180, "lat": rng.uniform(-30, -10, 80)})
    data["y"] = rng.normal(np.sin(east / 5) + data.lat / 10, 0.03)
    model = gw.gp("y ~ sphere(long, lat)", data, **FAST_SETTINGS)
    curve = model.effect("long")
    np.testing.assert_allclose(curve.long % 360, np.linspace(east.min(), east.max(), 101))
    expected = np.sin(curve.long % 360 / 5) + data.lat.mean() / 10
    np.testing.assert_allclose(curve.fit, expected, atol=0.1)
    assert np.ptp(model.effect("long", grid=[-180, 180]).fit) < 1e-9
