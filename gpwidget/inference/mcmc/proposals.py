"""The settings of the Metropolis-Hastings moves, from a Laplace fit."""

from dataclasses import dataclass

import numpy as np

from gpwidget._ext.metropolis import Metropolis
from gpwidget._types import Bools, Floats, Ints
from gpwidget.inference.approximation import Approximation
from gpwidget.inference.laplace import LaplaceFit
from gpwidget.model.observations import Observations
from gpwidget.model.structure import Structure

# Metropolis moves per coordinate in a sweep, chosen so that it costs about one Gibbs sweep.
MOVES_PER_COORDINATE = 6
# Nominal seconds: the base cost of one move, and the upper bound on the cost of one sweep.
MOVE_COST, MAX_SWEEP_COST = 5e-7, 4e-3
# The number of principal axes used as proposal directions, for correlated coordinates.
MAX_DIRECTION_COUNT = 4
# At long lengthscales, the variances rise this many times as steeply along their ridge.
STEEP_RIDGE_FACTOR = 5 / 3
# The maximum step size in a log parameter, which is about the scale of the priors.
MAX_STEP_SIZE = 1.5


@dataclass(frozen=True)
class Proposals:
    approximation: Approximation
    step_sizes: Floats  # conditional posterior sds
    directions: Floats  # (direction, coordinate), each one posterior sd long
    birth_locations: Floats  # the median proposal for an input that is added

    @classmethod
    def from_fit(
        cls, fit: LaplaceFit, structure: Structure, indices: Ints, is_required: Bools
    ) -> "Proposals":
        """Build proposals for `structure`, whose coordinates are `fit.point[indices]`."""
        layout, point, is_free = structure.layout, fit.point[indices], fit.is_free[indices]
        approximation = Approximation.from_evaluation(fit.evaluation, layout, indices, is_required)
        rows = (np.cumsum(fit.is_free) - 1)[indices[is_free]]
        precision = (
            fit.precision[rows[:, None], rows] + np.eye(len(rows)) / (2 * MAX_STEP_SIZE) ** 2
        )
        sds = precision.diagonal() ** -0.5
        step_sizes = np.full(layout.size, MAX_STEP_SIZE)
        step_sizes[is_free] = np.minimum(sds, MAX_STEP_SIZE)
        eigenvalues, axes = np.linalg.eigh(precision * sds * sds[:, None])
        directions = np.zeros((min(len(rows), MAX_DIRECTION_COUNT), layout.size))
        directions[:, is_free] = (axes * sds[:, None] / np.abs(eigenvalues) ** 0.5).T[
            : len(directions)
        ]
        exponents = approximation.exponents
        steep = np.where(exponents > 0, STEEP_RIDGE_FACTOR * exponents, exponents)
        directions = np.vstack([directions, exponents / 2, steep / 2])
        prior_centres = [density.centre for density in layout.priors]
        detectable = np.minimum(approximation.centres, prior_centres)
        return cls(approximation, step_sizes, directions, np.where(is_free, point, detectable))

    @property
    def step_count(self) -> int:
        """The number of Metropolis moves per sweep, limited by MAX_SWEEP_COST."""
        return min(
            MOVES_PER_COORDINATE * len(self.step_sizes), 1 + int(MAX_SWEEP_COST / self.move_cost)
        )

    @property
    def move_cost(self) -> float:
        """Nominal seconds per move, quadratic in the number of included coordinates."""
        return MOVE_COST * (1 + self.approximation.is_included.sum() ** 2 / 1000)

    def build_sampler(
        self, structure: Structure, rows: Observations, generator: np.random.Generator
    ) -> Metropolis:
        joint = structure.components[0]
        pairs = rows.get_pairs(joint) if joint.bandwidths.affinity else None
        return Metropolis(self, structure, pairs, generator)
