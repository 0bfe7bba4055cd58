"""Fits with cyclic() and sphere(): continuity, gradients, reports and pickling."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import euclidean_distances, haversine_distances

import gpwidget as gw
from gpwidget.data.read import read_table
from gpwidget.model.additive_effects import Basis, get_additive_effects
from gpwidget.model.terms import scalings

QUICK = {"kernel": "matern52", "draws": 20, "chains": 2, "random_state": 0, "progress": False}
NUMBERS = ["lon", "lat", "hour", "load"]
FORMULA = "y ~ sphere(lon, lat) + g + cyclic(hour, 24) + load"


def make_sites(row_count, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        rng.uniform([-180, -80, 0, 0], [180, 80, 24, 1], (row_count, 4)), None, NUMBERS
    )
    data["g"] = rng.choice(["u", "v"], row_count)
    lon, lat, hour = np.radians([data.lon, data.lat, 15 * data.hour])
    data["spatial"], data["daily"] = 2 * np.cos(lon - 2.5) * np.cos(lat), np.exp(np.cos(hour - 0.5))
    data["f"] = data.spatial + data.daily + data.load
    return data.assign(y=data.f + rng.normal(0, 0.1, row_count))


@pytest.fixture(scope="module", name="model", params=["auto", "adaptive", "knn", "unified"])
def fit_model(request):
    return gw.gp(FORMULA, make_sites(120), prior=request.param, **QUICK)


def test_sphere_distance_is_proportional_to_chord_length():
    for data in (
        make_sites(20),
        make_sites(20).eval("lon = 179.99 + lon / 1e4").eval("lat = lat / 1e4"),
    ):
        table = read_table(data, formula="y ~ sphere(lon, lat)")
        features = scalings.build_columns(table.values, table.schema, np.arange(2))(table.values)
        chords = np.sin(haversine_distances(np.radians(data[["lat", "lon"]])) / 2)
        distances = euclidean_distances(features)
        assert 0.5 < distances.max() < 1.1
        assert_allclose(distances / distances.max(), chords / chords.max(), atol=1e-6)


def test_cyclic_additive_basis_is_fourier_series():
    table = read_table(make_sites(40), formula="y ~ cyclic(hour, 24)")
    unit = scalings.build_columns(table.values, table.schema, np.arange(1))
    columns = Basis.from_values(unit, table.values, np.ones(40))(np.arange(48.0)[:, None] / 2)
    power = np.abs(np.fft.rfft(columns, axis=0)[1:]) ** 2
    assert_allclose(power.max(axis=0), power.sum(axis=0))
    assert power.argmax(axis=0).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]


def test_predictions_are_continuous_at_midnight_date_line_and_pole(model):
    rows = make_sites(10, 1)
    for one, other in [
        ({"hour": 24 - 1e-7}, {"hour": 1e-7}),
        ({"hour": 3}, {"hour": -45}),
        ({"lon": 180 - 1e-7}, {"lon": 1e-7 - 180}),
        ({"lat": 90, "lon": 0}, {"lat": 90, "lon": 120}),
    ]:
        intervals = (model.predict_interval(rows.assign(**side)) for side in (one, other))
        assert_allclose(*intervals, atol=1e-5)


def test_predictions_are_accurate_and_unchanged_by_pickling(model):
    new = make_sites(300, 1)
    assert np.std(model.predict(new) - new.f) < 0.3 * new.f.std()
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(new), model.predict(new))


def test_gradient_matches_finite_differences(model):
    rows, step = make_sites(6, 1), 1e-4
    slopes = pd.DataFrame(np.asarray(model.gradient(rows)), columns=model.feature_names_in_)
    for name in NUMBERS:
        up, down = (model.predict(rows.assign(**{name: rows[name] + h})) for h in (step, -step))
        assert_allclose(slopes[name], (up - down) / (2 * step), rtol=1e-3, atol=1e-5)


def test_sphere_coordinates_share_inclusion_and_lengthscale(model):
    assert model.inclusion_["lon"] == model.inclusion_["lat"] == 1
    east, north = model.posterior_["lengthscale"][..., :2].T
    assert_allclose(east * np.cos(np.radians(make_sites(120).lat.median())), north)
    assert "lat" in str(model.summary())


def test_cyclic_effect_is_recovered_and_periodic():
    data = make_sites(80).eval("y = y - spatial")
    model = gw.gp("y ~ cyclic(hour, 24) + load + lat + g + lon", data, **QUICK)
    assert get_additive_effects(model._fitted.structure)
    hours = np.arange(25.0)
    curve = model.effect("hour", grid=hours)["fit"].to_numpy()
    assert_allclose(*model.effect("hour", at={"load": 0.5}, grid=[0, 24])["fit"])
    assert np.std(curve - np.exp(np.cos(np.radians(15 * hours) - 0.5))) < 0.06
    rows, step = data[:5], 1e-4
    up, down = (model.predict(rows.assign(hour=rows.hour + h)) for h in (step, -step))
    assert_allclose(np.asarray(model.gradient(rows))[:, 0], (up - down) / (2 * step), atol=1e-4)
