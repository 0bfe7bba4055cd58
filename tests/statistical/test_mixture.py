"""Predictions from the few representative draws against those from many."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from gpwidget import GPRegressor
from gpwidget.posterior.mixture import Mixture


def measure_mixture_errors(rows, seed, draws=200):
    """Root mean squares over new rows: the mean's error in sds of f, and each sd's relative one."""
    X, y = make_friedman1(rows + 100, 7, noise=1, random_state=seed)
    model = GPRegressor("adaptive", random_state=seed, progress=False).fit(X[:rows], y[:rows])
    posterior, new = model._fitted, X[rows:]
    chains, length = model.posterior_["t"].shape
    every = np.unique(np.linspace(0, chains * length - 1, draws).astype(int))
    moments = []
    for index in every:
        one = Mixture([posterior.build_gp(*divmod(index, length))])
        f, observed = (one.predict_distribution(new, kind) for kind in ("confidence", "prediction"))
        moments.append([f.mean, f.sd**2, observed.sd**2])
    means, *variances = np.swapaxes(moments, 0, 1)
    f_sd, sd = np.sqrt(np.mean(variances, axis=1) + means.var(axis=0))
    mean, found_f_sd = model.predict(new, return_std=True, kind="confidence")
    found_sd = model.predict(new, return_std=True)[1]
    differences = [(mean - means.mean(axis=0)) / f_sd, found_f_sd / f_sd - 1, found_sd / sd - 1]
    return np.sqrt(np.mean(np.square(differences), axis=1))


@pytest.mark.parametrize("rows", [30, 300])
def test_mixture_error_is_small_relative_to_posterior_sd(rows, seed):
    # No more than the Monte Carlo error that a converged fit is allowed, 1 / sqrt(200), twice over.
    assert (measure_mixture_errors(rows, seed) < [0.15, 0.1, 0.1]).all()
