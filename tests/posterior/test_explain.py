"""Shapley values against enumeration of all subsets of the inputs."""

from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpwidget as gw

SETTINGS = {"random_state": 0, "progress": False}


def enumerate_shapley_values(predict, row, background):
    count = len(row)
    subsets = np.array(list(product([False, True], repeat=count)))
    means = np.array([predict(np.where(subset, row, background)).mean() for subset in subsets])
    values = np.zeros(count)
    for input in range(count):
        without = np.flatnonzero(~subsets[:, input])
        weights = [1 / (count * comb(count - 1, size)) for size in subsets[without].sum(axis=1)]
        values[input] = (means[without + 2 ** (count - 1 - input)] - means[without]) @ weights
    return values


@pytest.mark.parametrize("transform", [np.positive, np.exp], ids=["plain", "skewed"])
def test_explain_matches_enumeration(transform):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (70, 5))
    y = transform(rng.normal(2 * X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] / 2, 0.1))
    model, row = gw.GPRegressor(**SETTINGS).fit(X, y), np.array([0.8, 0.7, -0.4, 0.6, 0.1])
    result = model.explain(row[None])
    assert list(result) == ["value", "contribution", "lower", "upper"]
    assert_allclose(result.value, row)
    # A path's change varies less than y, and there are about 2,700 paths.
    error = y.std() / np.sqrt(2700)
    expected = enumerate_shapley_values(model.predict, row, X)
    assert_allclose(result.contribution, expected, atol=3 * error)
    assert result.attrs["baseline"] == pytest.approx(model.predict(X).mean())
    total = result.contribution.sum() + result.attrs["baseline"]
    assert total == pytest.approx(model.predict(row[None])[0])


def test_explain_interval_is_that_of_a_linear_term():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    data["y"] = rng.normal(data.a - data.b)
    model = gw.gp("y ~ linear(a, b)", data, **SETTINGS)
    result = model.explain(data[:1].assign(a=data.a.mean() + 2)).loc[0, "a"]
    assert_allclose(result.iloc[1:], 2 * model.coefficients().loc["a"], rtol=0.05)


def test_explain_adds_up_on_the_link_scale_with_groups_offsets_and_missing_values():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": rng.random(60), "g": np.arange(60) % 6, "days": rng.uniform(50, 99, 60)}
    )
    data["y"] = rng.poisson(data.days * np.exp(data.x + data.g / 4))
    model = gw.gp("y ~ x + (1 | g) + offset(log(days))", data, family="poisson", **SETTINGS)
    rows = data[:2].set_axis(["first", "second"])
    result = model.explain(rows)
    assert list(result.loc["first"].index) == ["x", "g", "(offset)"]
    totals = result.contribution.groupby("row").sum() + result.attrs["baseline"]
    assert_allclose(totals, np.log(model.predict(rows)), atol=0.01)
    assert result.contribution["first", "g"] == pytest.approx(-2.5 / 4, abs=0.1)
    assert abs(model.explain(rows.assign(x=np.nan)).contribution["first", "x"]) < 0.15
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.explain(rows, level=95)
