"""Small problems for the solvers, and their answers by textbook formulas."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.gaussian_process.kernels import Matern

from gpwidget.model.covariance import Covariance, Directions, DistanceDerivatives, Part
from gpwidget.model.kernels import KERNELS
from gpwidget.model.observations import Observations

SMOOTHNESS = {"se": np.inf, "matern52": 2.5, "matern32": 1.5, "matern12": 0.5}


def build_observations(X, y):
    ones = np.ones(len(y))
    return Observations(X, y, ones, ones, 0 * ones)


def build_plain_covariance(X, kernel, noise, variance=1.0):
    part = Part(KERNELS[kernel], variance, np.asfortranarray(X))
    return Covariance((part,), 1.0, np.full(len(X), noise))


def compute_dense_moments(X, y, new, kernel, noise):
    """Mean and variance of f under `build_plain_covariance`."""
    correlation = Matern(nu=SMOOTHNESS[kernel])
    cross = 1 + correlation(X, new)
    solved = np.linalg.solve(1 + correlation(X) + noise * np.eye(len(X)), cross)
    return y @ solved, 2 - (cross * solved).sum(axis=0)


@dataclass(frozen=True)
class Additive:
    """Three parts and uneven noise, as a function of parameters in the order of `directions`.

    They are a bandwidth for input 0, one for inputs 1 and 2, a shape that bends input 0, the first
    variance; the linear part's variance; a bandwidth and a variance; and two noise levels.
    """

    X: np.ndarray
    y: np.ndarray
    kernel: str
    start = np.array([1.5, 0.7, 0.0, 1.3, 0.4, 0.8, 0.3, 0.05, 0.02])

    @classmethod
    def from_seed(cls, rows, kernel, seed=0):
        generator = np.random.default_rng(seed)
        X = generator.random((rows, 3))
        return cls(X, np.sin(2 * X.sum(axis=1)) + 0.25 * generator.standard_normal(rows), kernel)

    @property
    def observations(self):
        return build_observations(self.X, self.y)

    def build_covariance(self, p=start):
        X = self.X
        first = np.c_[X[:, 0] + p[2] * X[:, 0] ** 2, X[:, 1:]] * np.sqrt([p[0], p[1], p[1]])
        parts = [(self.kernel, p[3], first), ("linear", p[4], X[:, :2])]
        parts.append(("se", p[6], X[:, 2:] * p[5] ** 0.5))
        parts = (Part(KERNELS[k], variance, np.asfortranarray(x)) for k, variance, x in parts)
        return Covariance(tuple(parts), 1.0, p[7] + p[8] * X[:, 1])

    @property
    def directions(self):
        X, last, none = self.X, self.X[:, 2:], self.X[:, :0]
        left, right = np.c_[X, 2 * self.start[0] * X[:, 0]], np.c_[X, X[:, 0] ** 2]
        stretches = (
            DistanceDerivatives(left, right, np.array([0, 1, 3])),
            DistanceDerivatives(none, none, np.empty(0, np.intp)),
            DistanceDerivatives(last, last, np.array([0])),
        )
        return Directions(stretches, np.c_[np.ones(len(X)), X[:, 1]])

    def compute_numerical_gradient(self, solver, step=1e-5):
        def compute_value(change):
            return solver.compute_log_likelihood(self.build_covariance(self.start + change))

        return np.array([compute_value(h) - compute_value(-h) for h in step * np.eye(9)]) / (
            2 * step
        )


def with_noise(covariance, noise):
    return replace(covariance, noise=np.full(len(covariance.noise), float(noise)))
