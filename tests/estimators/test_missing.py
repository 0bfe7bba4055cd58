"""Rows with a missing input are fitted and predicted, with intervals that allow for it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import get_tags

import gpwidget as gw
from gpwidget.notebook.panels.axes import DisplayData

QUICK = {"kernel": "se", "draws": 40, "random_state": 0, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NOISE = 0.2


def generate_complete_rows(n, seed):
    """Given a, b has the mean 0.8 a and the sd 0.6."""
    rng = np.random.default_rng(seed)
    a, innovation, c = rng.normal(size=(3, n))
    data = pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * innovation, "c": c})
    return data.assign(y=data.a + 2 * data.b + data.c**2 + rng.normal(0, NOISE, n))


def mask_inputs(data, fraction=0.2):
    hidden = np.random.default_rng(len(data)).random(data.shape) < fraction
    return data.mask(hidden & (data.columns != "y"))


@pytest.fixture(scope="module")
def data():
    return mask_inputs(generate_complete_rows(250, 0))


@pytest.fixture(scope="module")
def model(data):
    return gw.gp("y ~ .", data, **QUICK)


def test_fit_recovers_noise_and_curves_of_complete_rows(model):
    assert len(model.loo()) == 250
    assert np.median(model.posterior_["noise_sd"]) == pytest.approx(NOISE, rel=0.25)
    curve = model.effect("c", grid=[-1.5, 0, 1.5]).fit.to_numpy()
    np.testing.assert_allclose(curve - curve[1], [2.25, 0, 2.25], atol=0.25)
    assert model.contrast("b", 1, 0).fit == pytest.approx(2, abs=0.2)
    complete = gw.gp("y ~ .", generate_complete_rows(250, 0), **QUICK)
    np.testing.assert_allclose(model.importance().main, complete.importance().main, atol=0.05)


def test_intervals_cover_complete_and_incomplete_rows(model, data):
    """One fit's coverage has a standard error of 0.02, so several are pooled."""
    new = mask_inputs(generate_complete_rows(400, 1))
    fits = [
        model,
        *(
            gw.gp("y ~ .", mask_inputs(generate_complete_rows(250, k)), **QUICK)
            for k in range(2, 7)
        ),
    ]
    bands = (fit.predict_interval(new) for fit in fits)
    inside = np.mean([new.y.between(band.lower, band.upper) for band in bands], axis=0)
    for rows in (new.isna().any(axis=1), new.notna().all(axis=1)):
        assert inside[rows].mean() == pytest.approx(0.95, abs=0.035)
    loo, incomplete = model.loo(), data.isna().any(axis=1)
    assert (loo.residual / loo.sd)[incomplete].std() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("trained_with_missing", [True, False])
def test_prediction_moments_integrate_over_missing_value(model, trained_with_missing):
    model = (
        model if trained_with_missing else gw.gp("y ~ .", generate_complete_rows(250, 0), **QUICK)
    )
    new = pd.DataFrame({"a": [1.0, 0.0], "b": [np.nan, 0.0], "c": [0.0, np.nan]})
    mean, sd = model.predict(new, return_std=True)
    # Four standard errors of a missingness indicator's effect, or three of the imputation's mean.
    tolerance = 4 * 1.2 / 33**0.5 if trained_with_missing else 0.4
    np.testing.assert_allclose(mean, [1 + 2 * 0.8, 1], atol=tolerance)
    np.testing.assert_allclose(
        sd, np.hypot([2 * 0.6, np.std(generate_complete_rows(250, 0).c ** 2)], NOISE), rtol=0.2
    )


def test_all_kinds_of_prediction_agree_and_ignore_other_rows(model, data):
    new = data[:12]
    mean, sd = model.predict(new, return_std=True, kind="confidence")
    np.testing.assert_allclose(model.predict(new), mean)
    np.testing.assert_allclose([model.predict(new[k : k + 1])[0] for k in range(12)], mean)
    middle, covariance = model.predict(new, return_cov=True, kind="confidence")
    np.testing.assert_allclose(middle, mean)
    assert np.linalg.eigvalsh(covariance).min() > -1e-9
    draws = model.sample_y(new, 4000, random_state=0, kind="confidence")
    np.testing.assert_allclose((draws.mean(axis=1) - mean) / sd, 0, atol=4 / 4000**0.5)
    np.testing.assert_allclose((np.cov(draws) - covariance) / np.outer(sd, sd), 0, atol=0.1)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_informative_missingness_gets_effect(family):
    rng = np.random.default_rng(0)
    a, income, refused = rng.normal(size=300), rng.normal(size=300), rng.random(300) < 0.3
    f = a + 0.5 * income + 2 * refused
    y = f + rng.normal(0, 0.3, 300) if family == "gaussian" else f + rng.logistic(size=300) > 0
    data = pd.DataFrame({"a": a, "income": np.where(refused, np.nan, income), "y": y})
    informative = gw.gp("y ~ .", data, family, **QUICK)
    fit = informative.predict_interval(pd.DataFrame({"a": 0.0, "income": [0, np.nan]})).fit
    expected, error = ([0, 2], 0.2) if family == "gaussian" else ([0.5, 0.87], 0.13)
    np.testing.assert_allclose(fit, expected, atol=error)
    assert "the imputation model" in dict(informative.summary().results)["Held fixed"]


def test_gradient_is_averaged_over_missing_value(model):
    slopes, sds = model.gradient(pd.DataFrame({"a": [0], "b": [0], "c": [np.nan]}), True)
    np.testing.assert_allclose(slopes[0], [1, 2, 0], atol=0.3)
    assert sds[0, 2] == pytest.approx(2, rel=0.25)


def test_arrays_and_order_of_rows_change_nothing(model, data):
    turned = data.to_numpy()[::-1]
    other = gw.GPRegressor(**QUICK).fit(turned[:, :3], turned[:, 3])
    np.testing.assert_allclose(other.predict(turned[:, :3])[::-1], model.predict(data), atol=1e-6)


def test_save_and_add_data_keep_missing_values(model, data):
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(data), model.predict(data))
    more = mask_inputs(generate_complete_rows(20, 2))
    copy.add_data(more)
    np.testing.assert_array_equal(copy._fitted.table.given, pd.concat([data, more]).iloc[:, :3])
    assert np.median(copy.posterior_["noise_sd"]) == pytest.approx(NOISE, rel=0.25)


def test_chart_axes_omit_imputed_values(model, data, tmp_path):
    np.testing.assert_array_equal(DisplayData(model._fitted.table).get_axis("1").values, data.b)
    assert f"Kept {data.isna().any(axis=1).sum()} rows" in str(model.summary())
    assert model.plot().axes
    model.to_html(tmp_path / "page.html", data=False)
    assert model.suggest(2, random_state=0).notna().all(axis=None)


def test_dates_and_ranks_keep_their_types():
    rng = np.random.default_rng(0)
    days, rank = rng.integers(0, 300, 90), rng.integers(0, 3, 90)
    grade = pd.Categorical.from_codes(rank, ["low", "mid", "high"], ordered=True)
    when = pd.Timestamp("2020-01-01", tz="Europe/Berlin") + pd.to_timedelta(days, "D")
    y = days / 100 + rank + rng.normal(0, 0.1, 90)
    data = mask_inputs(pd.DataFrame({"when": when, "grade": grade, "y": y}))
    model = gw.gp("y ~ .", data, **QUICK)
    assert model.effect("grade").grade.tolist() == ["low", "mid", "high"]
    sd = model.predict(data, return_std=True)[1]
    assert sd[data.isna().any(axis=1)].min() > 3 * np.median(sd[data.notna().all(axis=1)])
    assert model.plot().axes


@pytest.mark.parametrize("setting", [{"noise_sd": NOISE}, {"noise_sd": np.full(250, NOISE)}])
def test_incomplete_rows_get_variance_beyond_known_noise(data, setting):
    new = generate_complete_rows(200, 3)
    model = gw.gp("y ~ .", data, **setting, **QUICK)
    assert np.median(np.abs(model.predict(new) - new.y)) < NOISE


def test_missing_inputs_do_not_inflate_overdispersion():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-1, 1, (200, 2)), columns=["a", "b"])
    data = mask_inputs(data.assign(y=rng.poisson(np.exp(4 + data.a + data.b))))
    model = gw.gp("y ~ .", data, family="poisson", **QUICK)
    assert np.median(model.posterior_["overdispersion"]) < 0.015
    band = model.predict_interval(data)
    assert data.y.between(band.lower, band.upper).mean() > 0.92
    loo = model.loo()
    assert (loo.residual / loo.sd).std() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("edges", [[1], [-1, 3]])
def test_labels_are_less_sure_without_their_inputs(data, edges):
    model = gw.GPClassifier(**QUICK).fit(data.iloc[:120, :3], np.digitize(data.y[:120], edges))
    new = pd.DataFrame({"a": [2, np.nan], "b": [2, np.nan], "c": 0.0})
    known, unknown = model.predict_proba(new).max(axis=1)
    assert unknown < 0.75 < known


def test_drop_leaves_rows_out_or_refuses_them(data):
    model = gw.gp("y ~ .", data[:120], missing="drop", **QUICK)
    assert len(model.loo()) == len(data[:120].dropna())
    np.testing.assert_array_equal(np.isnan(model.predict(data)), data.isna().any(axis=1))
    with pytest.raises(ValueError, match="contains NaN"):
        gw.GPRegressor(missing="drop").fit(data.iloc[:, :3], data.y)
    with pytest.raises(ValueError, match="missing must be one of"):
        gw.GPRegressor(missing="impute").fit(data.iloc[:, :3], data.y)
    models = gw.GPRegressor(), gw.GPClassifier(), model, gw.GPDensity()
    assert [get_tags(each).input_tags.allow_nan for each in models] == [True, True, False, False]


def test_only_missing_values_are_imputed(data):
    some = data[:40].assign(y=lambda rows: rows.y.mask(rows.index < 3))
    model = gw.gp("y ~ log(a + 9) + b", some, **QUICK)
    assert len(model.loo()) == 37
    new = pd.DataFrame({"a": [-10, np.nan], "b": 0.0})
    assert np.isnan(model.predict(new)).tolist() == [True, False]
    with pytest.raises(ValueError, match="'c' is empty"):
        gw.gp("y ~ .", data[["y", "a", "c"]].assign(c=np.nan), **QUICK)


def test_missing_square_of_another_input_costs_no_accuracy():
    rng = np.random.default_rng(0)
    a = rng.uniform(-2, 2, 400)
    X, y = np.c_[a, a**2], a**2 + rng.normal(0, 0.12, 400)
    model = gw.GPRegressor(random_state=0, progress=False).fit(X[:200], y[:200])
    errors = model.predict(np.c_[a, np.nan * a][200:]) - y[200:]
    assert np.sqrt(np.mean(errors**2)) < 0.15
