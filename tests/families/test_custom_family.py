"""A family that is defined here, outside the package, with one class and one table row."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import log_ndtr, ndtr, ndtri
from sklearn.base import clone

import gpwidget as gw
from gpwidget.families import FAMILIES
from gpwidget.families.distributions import Distribution, Normal
from gpwidget.families.family import LatentFamily, Tilted
from gpwidget.families.transformed import Transformed


class ProbitLink:
    __call__, apply_inverse = staticmethod(ndtri), staticmethod(ndtr)


@dataclass(frozen=True)
class Bernoulli(Distribution):
    is_discrete = True
    probability: np.ndarray
    mean = property(lambda self: self.probability)
    variance = property(lambda self: self.probability * (1 - self.probability))

    def compute_cdf(self, y):
        return stats.bernoulli.cdf(y, self.probability)

    def compute_log_density(self, y):
        return stats.bernoulli.logpmf(y, self.probability)


class Probit(LatentFamily):
    """For rows that are all distinct."""

    response, title, link = "binary", "Probit classification", "probit"

    def predict_response(self, f, noise, trials=1.0):
        return Bernoulli(ndtr(f.mean / np.sqrt(1 + f.variance)))

    def predict_expectation(self, f, noise):
        return Transformed(f, ProbitLink(), 40)

    def average_over_offsets(self, f, noise, offsets):
        variance_ratio = 1 + offsets.var(axis=1, keepdims=True)
        return Normal(f.mean / np.sqrt(variance_ratio), f.variance / variance_ratio)

    def estimate_latent(self, y, size):
        return ndtri((y + 0.5) / (size + 1))

    def compute_tilted(self, y, size, mean, variance, noise=0.0):
        sign, sd = 2 * y - 1, np.sqrt(1 + variance)
        z = sign * mean / sd
        hazard = np.exp(stats.norm.logpdf(z) - log_ndtr(z))
        slope, curvature = sign * hazard / sd, hazard * (z + hazard) / sd**2
        shrinkage = 1 - variance * curvature
        moments = mean + variance * slope, variance * shrinkage
        return Tilted(log_ndtr(z), *moments, slope, curvature / shrinkage, 0 * z, 0 * z)


def test_custom_family_fits_predicts_reports_and_saves(monkeypatch):
    monkeypatch.setitem(FAMILIES, "probit", Probit())
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-1, 1, (150, 2)), columns=["a", "b"])
    truth = ndtr(1.5 * np.sin(3 * data.a))
    data["y"] = np.where(rng.random(150) < truth, "yes", "no")
    settings = {"prior": "adaptive", "kernel": "se", "warp": False, "random_state": 0}
    model = gw.gp("y ~ a + b", data, family="probit", **settings)

    probabilities = model.predict_proba(data)[:, 1]
    assert np.abs(probabilities - truth).mean() < 0.07
    np.testing.assert_allclose(model.predict_interval(data).fit, probabilities, atol=1e-3)
    assert model.inclusion_["a"] > 0.9 > 0.5 > model.inclusion_["b"]
    assert np.corrcoef(model.loo().fit, truth)[0, 1] > 0.9
    low, high = model.effect("a", grid=[-0.5, 0.5]).fit
    assert low < 0.2 < 0.8 < high
    assert str(model.summary()).startswith("Probit classification")
    assert model.plot().axes
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(data)[:, 1], probabilities
    )
    assert clone(model)._family == "probit"
