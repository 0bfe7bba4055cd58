"""Small data for tests of the estimators' mechanics."""

import numpy as np


def generate_wave(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 2))
    return X, np.sin(6 * X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=rows)


NEW = generate_wave(5, seed=99)[0]


def assert_same_draws(model, other, count=None):
    """`count` limits the comparison to each chain's first draws."""
    for name, draws in other.posterior_.items():
        np.testing.assert_array_equal(model.posterior_[name][:, :count], draws[:, :count], name)
