"""The protocols that solvers implement for the sampler and the posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.model.covariance import Covariance, Directions
from gpwidget.model.observations import Observations
from gpwidget.solvers.dense import Conditioned

# Maps (noise, y) to log N(y; 0, C), C^-1 y and diag(C^-1), where C = K + diag(noise). May raise
# `LinAlgError`.
Inversion = Callable[[Floats, Floats], tuple[float, Floats, Floats]]


@dataclass(frozen=True)
class Derivatives:
    """The log likelihood and its derivatives, in the order of `Directions`.

    With K the covariance, dK a direction and a = K^-1 y: `fit` is a' dK a / 2, the gradient is
    `fit` - tr(K^-1 dK) / 2, and `information` is the average information, a' dK K^-1 dK a / 2.
    """

    value: float
    gradient: Floats
    fit: Floats
    information: Floats
    # Per row: y minus its prediction from other rows, and the variance of that residual.
    residuals: Floats
    residual_variances: Floats


class Conditional(Protocol):
    """The posterior of f for fixed parameters. Queries are scaled features, one array per part."""

    @property
    def is_local(self) -> bool:
        """Whether `get_joint_conditional` may use fewer rows than `split_queries`."""

    @property
    def variance_inflation(self) -> float:
        """A factor of at least 1 on all variances, which calibrates an approximate likelihood."""

    @property
    def label(self) -> str:
        """A description of the conditioning set; empty after an exact fit."""

    def split_queries(self, queries: list[Floats]) -> Sequence[tuple[Ints | slice, Conditioned]]:
        """Return batches of query rows, of bounded size, each with its conditioned GP."""

    def get_joint_conditional(self, queries: list[Floats]) -> Conditioned:
        """Return one conditioned GP that predicts all `queries` jointly."""

    def compute_loo_moments(self) -> tuple[Floats, Floats]:
        """Return the mean and variance of f at each training row, given the other rows."""


class Solver(Protocol):
    """The marginal likelihood of fixed observations, and the posterior of f given them."""

    @property
    def label(self) -> str: ...

    def estimate_seconds(self, row_count: int, feature_count: int) -> float:
        """Return nominal seconds per likelihood, from which evaluation budgets are set."""

    def compute_log_likelihood(self, covariance: Covariance) -> float:
        """Return the log marginal likelihood, or -inf if `covariance` cannot be factorised."""

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions
    ) -> Derivatives | None: ...

    def condition_on_data(self, covariance: Covariance) -> Conditional: ...


class GaussianSolver(Solver, Protocol):
    """A solver for f plus normal noise."""

    def __init__(self, observations: Observations, reference: Covariance) -> None:
        """Build the solver; an approximation selects its rows under the `reference` covariance."""

    @staticmethod
    def estimate_memory(row_count: int, feature_count: int) -> float:
        """Return the peak bytes for one thread."""

    def compute_gram(self, covariance: Covariance, columns: Floats) -> tuple[Floats, float]:
        """Return `columns`' C^-1 `columns` and half the log determinant of C, the solver's
        covariance of y. May raise `LinAlgError`."""


def stack_regressors(*matrices: Floats) -> Floats:
    """Return the `columns` of `compute_gram`, in row-major order so that it need not copy them."""
    stacked = np.empty((len(matrices[0]), sum(matrix.shape[1] for matrix in matrices)))
    return np.concatenate(matrices, axis=1, out=stacked)
