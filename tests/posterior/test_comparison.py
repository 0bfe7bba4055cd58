"""`compare`, and the leave-one-out log density in summaries."""

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"a": rng.random(60), "b": rng.random(60)})
DATA["y"] = np.exp(2 * DATA.a + DATA.b + 0.3 * rng.normal(size=60))
DATA["events"] = rng.poisson(DATA.y / 3)
DATA["label"] = np.where(DATA.y > 4, "high", "low")


def fit(formula, data=DATA, **settings):
    return gw.gp(formula, data, prior="adaptive", random_state=0, progress=False, **settings)


@pytest.fixture(scope="module")
def raw():
    return fit("y ~ a + b", noise_sd="constant")


def test_compare_ranks_on_original_response_scale(raw):
    logged, short = fit("log(y) ~ a + b"), fit("log10(y) ~ b")
    actual = gw.compare(short=short, raw=raw, logged=logged)
    assert list(actual.index) == ["logged", "raw", "short"]
    best = logged.loo().log_density - np.log(DATA.y)
    worst = short.loo().log_density - np.log(DATA.y * np.log(10))
    assert actual.log_density.tolist() == pytest.approx(
        [best.sum(), raw.loo().log_density.sum(), worst.sum()]
    )
    assert actual.loc["logged", ["difference", "se"]].tolist() == [0, 0]
    assert actual.difference["short"] == pytest.approx((worst - best).sum())
    assert actual.se["short"] == pytest.approx(np.std(worst - best) * 60**0.5)


def test_labels_are_compared_whichever_one_counts_as_success():
    reverse = DATA.assign(label=pd.Categorical(DATA.label, ["low", "high"]))
    models = {"b": fit("label ~ b", family="binomial", draws=20)}
    models["a"] = fit("label ~ a", reverse, family="binomial", draws=20)
    assert list(gw.compare(**models).index) == ["a", "b"]


@pytest.mark.parametrize(
    ("formula", "data", "settings", "message"),
    [
        ("y ~ a", DATA[:50], {}, "different rows, 60 and 50"),
        ("y ~ a", DATA[::-1], {}, "different rows"),
        ("events ~ a", DATA, {"family": "poisson", "draws": 20}, "not a density"),
        ("sqrt(events) ~ a", DATA, {}, "no density at 0"),
        ("I(1 / y) ~ a", DATA, {}, "undoes log"),
    ],
)
def test_compare_rejects_different_rows_or_responses(raw, formula, data, settings, message):
    with pytest.raises(ValueError, match=message):
        gw.compare(first=raw, second=fit(formula, data, **settings))


def test_compare_requires_two_fitted_models(raw):
    with pytest.raises(ValueError, match="two or more"):
        gw.compare(only=raw)
    with pytest.raises(TypeError, match="is a str"):
        gw.compare(first=raw, second="y ~ a")
    with pytest.raises(ValueError, match="not fitted"):
        gw.compare(first=raw, second=gw.GPRegressor())


def test_summaries_give_the_log_density(raw):
    for model in (raw, fit("events ~ a", family="poisson", draws=20)):
        text = " ".join(str(model.summary()).split())
        assert f"log density {model.loo().log_density.mean():.3f}" in text
