"""Results in y's original units, against transformed draws."""

import numpy as np
import pandas as pd
import pytest

import gpwidget as gw

FAST_SETTINGS = {"kernel": "se", "draws": 40, "random_state": 0, "progress": False}
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": np.linspace(0, 2, 30)}).assign(
    y=lambda data: np.exp(2 * data.x - 2 + RNG.normal(0, 0.3, 30))
)
NEW = pd.DataFrame({"x": [0.0, 1.0, 2.1]})
DRAWS = 40_000


@pytest.mark.parametrize(
    ("left", "inverse"),
    [
        ("log(y)", np.exp),
        ("np.log10(y)", lambda z: 10**z),
        ("log1p(y)", np.expm1),
        ("sqrt(y)", lambda z: np.maximum(z, 0) ** 2),
    ],
)
def test_response_units_match_transformed_samples(left, inverse):
    model = gw.gp(f"{left} ~ x", DATA, **FAST_SETTINGS)
    draws = inverse(model.sample_y(NEW, DRAWS, random_state=0))
    mean, sd = model.predict(NEW, return_std=True, units="response")
    assert (np.abs(mean - draws.mean(axis=1)) < 4 * sd / np.sqrt(DRAWS)).all()
    squares = (draws - mean[:, None]) ** 2
    assert (np.abs(sd**2 - squares.mean(axis=1)) < 4 * squares.std(axis=1) / np.sqrt(DRAWS)).all()

    interval = model.predict_interval(NEW, units="response")
    bounds = inverse(model.predict_interval(NEW)[["lower", "upper"]])
    np.testing.assert_allclose(interval, np.c_[mean, bounds], atol=1e-9)

    band = model.predict_interval(NEW, kind="confidence", units="response")
    assert ((interval.lower <= band.lower) & (band.lower < mean) & (mean < band.upper)).all()
    band_sd = model.predict(NEW, return_std=True, kind="confidence", units="response")[1]
    np.testing.assert_allclose(band_sd, (band.upper - band.lower) / 3.92, rtol=0.15)
    effect = model.effect("x", grid=NEW.x, units="response")
    np.testing.assert_allclose(effect[list(band)], band, rtol=1e-5)


def test_response_units_need_invertible_left_side():
    plain = gw.gp("y ~ x", DATA, **FAST_SETTINGS)
    np.testing.assert_array_equal(plain.predict(NEW, units="response"), plain.predict(NEW))
    with pytest.raises(ValueError, match="but not 1 / y"):
        gw.gp("1 / y ~ x", DATA, **FAST_SETTINGS).predict(NEW, units="response")
