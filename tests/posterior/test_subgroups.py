"""Subgroup contrasts, confounded slopes and weighted averages, against least squares and counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpwidget as gw
from gpwidget.data.messages import DataWarning

COLUMNS = ["fit", "lower", "upper", "p_positive"]


def fit_model(formula, data, **settings):
    return gw.gp(formula, data, random_state=0, progress=False, **settings)


def assert_least_squares(result, y, *columns):
    """Compare `result` with the coefficient of the last of `columns`."""
    X = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    estimates, squares = np.linalg.lstsq(X, y)[:2]
    error = np.sqrt(squares[0] / (len(X) - X.shape[1]) * np.linalg.inv(X.T @ X)[-1, -1])
    assert abs(result.fit - estimates[-1]) < 0.35 * error
    assert (result.upper - result.lower) / (2 * 1.96 * error) == pytest.approx(1, abs=0.15)


@pytest.fixture(scope="module")
def data():
    """The treatment has a weak effect, in one sex."""
    rng = np.random.default_rng(0)
    age, female = rng.normal(size=160), rng.random(160) < 0.5
    treat = 1 * (rng.normal(0.4 * age) > 0)
    y = rng.normal(0.7 * age + 0.5 * treat * female)
    return pd.DataFrame({"treat": treat, "female": female, "age": age, "y": y})


@pytest.fixture(scope="module")
def model(data):
    return fit_model("y ~ treat + female + age", data)


def test_subgroup_effects_match_least_squares(model, data):
    result = model.contrast("treat", 1, 0, by="female")
    assert list(result) == COLUMNS
    assert (result.index.name, list(result.index)) == ("female", [False, True])
    for level in (False, True):
        inside = data.female == level
        columns = data.age, inside, data.treat * ~inside, data.treat * inside
        assert_least_squares(result.loc[level], data.y, *columns)
        assert_least_squares(model.contrast("treat", 1, 0, {"female": level}), data.y, *columns)


def test_difference_in_differences_matches_least_squares(model, data):
    result = model.contrast("treat", 1, 0, by={"female": (True, False)})
    assert list(result.index) == [True, False, "difference"]
    assert result.fit.iloc[2] == pytest.approx(result.fit.iloc[0] - result.fit.iloc[1])
    columns = data.age, data.female, data.treat, data.treat * data.female
    assert_least_squares(result.loc["difference"], data.y, *columns)


def test_over_averages_the_given_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"dose": rng.random(80), "size": rng.random(80)})
    data["y"] = rng.normal(4 * data.dose * data["size"], 0.02)
    model, large = fit_model("y ~ dose + size", data), data[data["size"] > 0.6]
    result = model.contrast("dose", 0.75, 0.25, over=large)
    assert result.fit == pytest.approx(2 * large["size"].mean(), abs=result.upper - result.lower)
    assert_allclose(model.contrast("dose", 1, 0, over=data), model.contrast("dose", 1, 0), 1e-5)
    assert np.isfinite(model.contrast("dose", 1, 0, over=large.assign(size=np.nan))).all()


@pytest.mark.parametrize("seed", range(3))
def test_confounded_slope_matches_least_squares(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=80)
    data = pd.DataFrame({"z": z, "x": rng.normal(0.8 * z, 0.6), "y": rng.normal(0.4 * z)})
    result = fit_model("y ~ linear(x) + z", data).coefficients()
    assert_least_squares(result.loc["x"], data.y, data.z, data.x)


def test_nested_factor_is_not_held_fixed():
    rng = np.random.default_rng(0)
    city = np.arange(120) % 8
    data = pd.DataFrame({"region": np.where(city < 4, "north", "south"), "city": city.astype(str)})
    data["y"] = rng.normal(10 * (city < 4) + rng.normal(size=8)[city], 0.5)
    model, means = fit_model("y ~ region + city", data), data.groupby("city").y.mean()
    with pytest.warns(DataWarning, match="'city' is nested in 'region'"):
        result = model.contrast("region", "north", "south")
    assert result.fit == pytest.approx(means[:4].mean() - means[4:].mean(), abs=0.5)
    assert 3 < result.lower < 10 < result.upper < 17
    result = model.contrast("city", "0", "7")
    assert_least_squares(result, data.y, *(city == code for code in (1, 2, 3, 4, 5, 6, 0)))


def test_averages_count_trials():
    """The arm helps in one large stratum, and harms in two small ones."""
    data = pd.DataFrame({"arm": [0, 1] * 3, "stratum": np.repeat(["a", "b", "c"], 2)})
    trials = np.repeat([40_000, 500, 500], 2)
    rates = np.array([0.1, 0.2, 0.6, 0.3, 0.7, 0.4])
    data["yes"], data["no"] = np.rint([trials * rates, trials * (1 - rates)])
    model = fit_model("cbind(yes, no) ~ arm + stratum", data, family="binomial", dispersion=False)
    expected = np.average(rates.reshape(3, 2), axis=0, weights=trials[::2])
    assert model.contrast("arm", 1, 0).fit == pytest.approx(np.diff(expected)[0], abs=0.002)
    assert_allclose(model.effect("arm").fit, expected, atol=0.015)
    log_odds = np.log(rates / (1 - rates))
    main = np.average(log_odds.reshape(3, 2), axis=0, weights=trials[::2]).var()
    total = np.cov(log_odds, fweights=trials)
    assert model.importance().main["arm"] == pytest.approx(main / total, abs=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "treat"}, "cannot split"),
        ({"by": "female", "at": {"female": True}}, "cannot split"),
        ({"by": "age"}, "1 to 50 values"),
        ({"by": "Female"}, "Did you mean"),
        ({"by": ["female", "age"]}, "must name one input"),
        ({"by": {"female": True}}, "two values"),
        ({"by": {"female": (True, True)}}, "two different values"),
        ({"by": {"age": (0, 1)}}, "finds no rows"),
        ({"over": "female"}, "table of rows"),
        ({"over": np.ones(160, bool)}, "table of rows"),
        ({"over": pd.DataFrame({"treat": [1], "female": [True]})}, "age"),
    ],
)
def test_contrast_rejects_bad_arguments(model, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.contrast("treat", 1, 0, **options)
