"""The solver for many labels or counts, against expectation propagation on the whole matrix."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import gpwidget as gw
from gpwidget.data.read import read_table
from gpwidget.families import FAMILIES
from gpwidget.inference.derivatives import Objective
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood

QUICK = {"kernel": "se", "warp": False, "draws": 20, "random_state": 0}
both = pytest.mark.parametrize("estimator", [gw.GPClassifier, gw.GPPoissonRegressor])


def generate_rows(estimator, count):
    rng = np.random.default_rng(0)
    X = rng.random((count, 2))
    f = 1.5 * np.sin(5 * X[:, 0]) + X[:, 1]
    labels = estimator is gw.GPClassifier
    truth = stats.bernoulli(expit(f)) if labels else stats.nbinom(3, 3 / (3 + np.exp(f)))
    y = truth.rvs(random_state=rng)
    return X, y, truth.logpmf(y)


@both
def test_value_and_slope_are_those_of_full_propagation(estimator):
    model, (X, y, _) = estimator(**QUICK), generate_rows(estimator, 500)
    problem = model._build_problem(read_table(X, y, response=FAMILIES[model._family].response))
    structure = problem.build_structures()[0]
    reference = np.array([2.0, -1.0, 1.0, -1.0])[: structure.layout.size]
    full, held = (
        LogLikelihood(Candidate(structure, name, reference), problem.observations)
        for name in ("exact", "lowrank")
    )
    assert held.compute_value(reference) == pytest.approx(full.compute_value(reference), abs=0.1)
    actual, expected = (
        Objective(target).compute_derivatives(reference).gradient * np.exp(reference)
        for target in (held, full)
    )
    np.testing.assert_allclose(actual, expected, atol=0.15)
    for step in 0.4 * np.eye(len(reference)):
        assert held.compute_value(reference + step) == pytest.approx(
            full.compute_value(reference + step), abs=0.25
        )


@both
def test_many_rows_are_fitted_reported_and_saved(estimator):
    X, y, best = generate_rows(estimator, 7000)
    model = estimator(**QUICK).fit(X[:5000], y[:5000])
    actual = model.log_density(X[5000:], y[5000:])
    assert actual.mean() > best[5000:].mean() - 0.01
    assert model.loo().log_density.mean() == pytest.approx(best[:5000].mean(), abs=0.01)
    assert "near the mode" in " ".join(str(model.summary()).split())
    assert model.effect(1).fit.is_monotonic_increasing
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(loaded.log_density(X[5000:], y[5000:]), actual)
