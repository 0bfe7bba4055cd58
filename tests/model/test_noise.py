"""The basis of the log noise variance."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting.helpers import fit_regressor


def fit_varying_noise(scale=1.0, shift=0.0):
    """The noise sd grows tenfold with x, which is given in the units `scale` and `shift`."""
    rng = np.random.default_rng(0)
    x, lab = rng.random(200), rng.choice(list("pq"), 200)
    y = 0.1 * 10**x * np.where(lab == "p", 1, 3) * rng.standard_normal(200)
    X = pd.DataFrame({"x": scale * x + shift, "lab": lab})
    return fit_regressor(X, y)


@pytest.fixture(scope="module")
def model():
    return fit_varying_noise()


def evaluate_pattern(model, x, lab="p"):
    values = model._fitted.table.schema.encode_rows(pd.DataFrame({"x": x, "lab": lab})).values
    return model._fitted.structure.log_variance_basis(values)


def test_noise_variance_is_constant_far_beyond_data(model):
    expected = evaluate_pattern(model, [-0.5, 1.5])
    assert np.ptp(expected, axis=0).max() > 1
    np.testing.assert_allclose(evaluate_pattern(model, [-1e9, 1e9]), expected, atol=1e-6)


def test_noise_sd_is_invariant_to_input_units(model):
    X = pd.DataFrame({"x": np.linspace(0.1, 0.9, 5), "lab": "p"})
    rescaled = fit_varying_noise(1e9, -1e10).predict(X.assign(x=1e9 * X.x - 1e10), return_std=True)
    # Rounding changes the random path of the fit, so the results agree to Monte Carlo error.
    np.testing.assert_allclose(rescaled[1], model.predict(X, return_std=True)[1], rtol=0.1)


@pytest.mark.filterwarnings("ignore::gpwidget.data.messages.DataWarning")
def test_unseen_level_has_noise_between_seen_levels(model):
    coefficients = model._fitted.result.draws.points[
        ..., model._fitted.structure.layout.noise_weights
    ]
    basis = evaluate_pattern(model, 0.5, ["p", "new", "q"])
    quiet, unseen, noisy = basis @ coefficients.mean(axis=(0, 1))
    assert quiet < unseen < noisy
