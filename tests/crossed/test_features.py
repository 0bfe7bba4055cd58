"""The public calls hold where features meet."""

import numpy as np
import pytest
from scipy.stats import norm

import gpwidget as gw
from tests.crossed.calls import CALLS
from tests.crossed.limits import ROW_LIMITS, reduce_limits
from tests.crossed.tables import Case

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning",
    "ignore::gpwidget.data.messages.DataWarning",
)

CASES = [
    "number: gaps, skewed, outliers, level, ordered",
    "number: bars, offset, cyclic, copies, twin input",
    "number: log, heavy, student, sphere, linear, constant input",
    "number: many, gaps, zeros, varying, factor",
    "number: many, slope, outliers, negative, date",
    "number: tiny, wide, noise-free, named prior",
    "number: tiny, factors alone, two values, linear mean",
    "number: tiny, constant y, far row, joint only",
    "count: gaps, offset, level, replicates",
    "trials: many, cyclic, undispersed",
    "labels: gaps, tiny, periodic",
    "number: many, times, weights, gaps, level",
    "number: censored, bars, offset, copies",
    "ordered labels: many, weights, replicates, level",
    "count: extra zeros, weights, offset, gaps",
]


@pytest.mark.parametrize("name", CASES)
def test_public_methods_are_consistent_for_feature_combinations(name, monkeypatch):
    response, features = name.split(": ")
    case = Case(response, tuple(features.split(", ")), seed=1)
    reduce_limits(ROW_LIMITS if "many" in case else {}, monkeypatch)
    model = case.fit()
    # To be quick, the cases take turns at the calls after the first.
    for call in [CALLS[0], *CALLS[1 + CASES.index(name) % 2 :: 2]]:
        call(case, model)


@pytest.mark.parametrize("known", ["offset", "bars"])
def test_rounded_duplicates_are_pooled_with_per_row_columns(known):
    case = Case("number", ("copies", known))
    rows = len(case.table) // 2
    twice, once = case.fit(), case.fit(case.table[:rows])
    np.testing.assert_allclose(twice.loo().sd[:rows], once.loo().sd, 0.2)


def test_sampled_counts_match_prediction_for_uncertain_rate():
    x = np.linspace(0, 1, 40)[:, None]
    counts = np.random.default_rng(0).poisson(6 * (x[:, 0] > 0.5))
    model = gw.GPPoissonRegressor(chains=1, draws=8, random_state=0).fit(x, counts)
    beyond = np.array([[-0.4], [0.1], [1.3]])
    mean, sd = model.predict(beyond, return_std=True)
    assert np.all(np.abs(model.sample_y(beyond, 10_000, 0).mean(axis=1) - mean) < 4 * sd / 100)


def test_noise_given_to_prediction_does_not_scale_outliers():
    case = Case("number", ("outliers", "gaps"))
    model = case.fit()
    band = model.predict_interval(case.new, level=0.99, noise_sd=20)
    assert model.loo().outlying.any()
    np.testing.assert_allclose(band.upper - band.fit, 20 * norm.ppf(0.995), 0.01)
