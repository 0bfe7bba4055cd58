"""Maximises an acquisition function over a search space."""

import numpy as np
from scipy.optimize import minimize

from gpwidget._types import Floats, Ints
from gpwidget.design.acquisition import Acquisition
from gpwidget.design.space import Space
from gpwidget.runtime.tasks import split_range

_NEARBY_POINTS = 256
_STARTS_PER_POOL = 2
_MAX_ITERATIONS = 20
_MAX_OPTIMISED_COLUMNS = 24  # columns of lower `relevance` keep their starting values
_DIFFERENCE_STEP = 1e-5
_BATCH_SIZE = 128


def evaluate_acquisition(acquisition: Acquisition, values: Floats) -> Floats:
    """Return the acquisition of each row, or -inf if its inputs are undefined."""
    result, usable = np.full(len(values), -np.inf), np.flatnonzero(np.isfinite(values).all(axis=1))
    for batch in split_range(len(usable), _BATCH_SIZE):
        result[usable[batch]] = acquisition(values[usable[batch]])
    return result


class Search:
    """Multistart search from `global_points` and from perturbations of `centres`, which are
    high-scoring points with NaN for unknown coordinates."""

    def __init__(
        self,
        space: Space,
        relevance: Floats,
        global_points: Floats,
        centres: Floats,
        generator: np.random.Generator,
    ) -> None:
        self._global_points = global_points
        self._space, self._centres, self._generator = space, centres, generator
        order = np.argsort(-relevance, kind="stable")
        optimised = order[space.sizes[order] > 1][:_MAX_OPTIMISED_COLUMNS]
        finite = np.isfinite(space.sizes[optimised])
        self._continuous, self._discrete = optimised[~finite], optimised[finite]

    def __call__(self, acquisition: Acquisition) -> tuple[Floats, Floats]:
        """Return all evaluated points and their scores, so the caller can skip duplicates."""

        def score_points(points: Floats) -> Floats:
            return evaluate_acquisition(acquisition, self._space.to_values(points))

        pools = [self._global_points, self._draw_local_points()]
        pool_scores = [score_points(pool) for pool in pools]
        starts = [
            pool[np.argsort(-s)[:_STARTS_PER_POOL]]
            for pool, s in zip(pools, pool_scores, strict=True)
        ]
        max_score = max(map(np.max, pool_scores))
        best = self._optimise_continuous(score_points, np.vstack(starts), max_score)
        if (
            len(self._discrete)
            and ((stepped := self._optimise_discrete(score_points, best)) != best).any()
        ):
            best = self._optimise_continuous(score_points, stepped, max_score)
        return np.vstack([best, *pools]), np.concatenate([score_points(best), *pool_scores])

    def _draw_local_points(self) -> Floats:
        """Return perturbed `centres`, since high-dimensional Sobol' points are far from them."""
        generator, shape = self._generator, (_NEARBY_POINTS, len(self._space.axes))
        points = self._centres[generator.integers(len(self._centres), size=shape[0])]
        points += generator.normal(size=shape) * 10 ** generator.uniform(-2.5, -0.5, (shape[0], 1))
        is_resampled = np.isnan(points) | (
            generator.random(shape) < generator.random((shape[0], 1)) ** 3
        )
        return np.where(is_resampled, generator.random(shape), np.clip(points, 0, 1))

    def _optimise_continuous(
        self, score_points: Acquisition, starts: Floats, baseline: float
    ) -> Floats:
        """Optimise all `starts` jointly, so that one call evaluates every finite difference."""
        free = self._continuous
        if not len(free) or not np.isfinite(baseline):
            return starts
        indices = np.arange(len(free))

        def build_points(flat: Floats) -> Floats:
            points = starts.copy()
            points[:, free] = flat.reshape(len(starts), -1)
            return points

        def compute_loss(flat: Floats) -> tuple[float, Floats]:
            probes = np.repeat(build_points(flat)[:, None], 1 + len(free), axis=1)
            steps = np.where(probes[:, 0, free] > 0.5, -_DIFFERENCE_STEP, _DIFFERENCE_STEP)
            probes[:, 1 + indices, free] += steps
            gains = (
                score_points(probes.reshape(-1, starts.shape[1])).reshape(len(starts), -1)
                - baseline
            )
            # arcsinh compresses low scores, which would dominate the shared line search.
            losses = -np.arcsinh(np.maximum(gains, -1e300))
            return losses[:, 0].sum(), ((losses[:, 1:] - losses[:, :1]) / steps).ravel()

        flat = starts[:, free].ravel()
        options = {"maxiter": _MAX_ITERATIONS, "maxfun": _MAX_ITERATIONS, "ftol": 1e-4}
        bounds = [(0, 1)] * len(flat)
        return build_points(
            minimize(compute_loss, flat, jac=True, bounds=bounds, options=options).x
        )

    def _optimise_discrete(self, score_points: Acquisition, points: Floats) -> Floats:
        """Run greedy coordinate search over the integer and categorical columns."""
        moves = [np.zeros(points.shape[1])]
        for column in self._discrete:
            size = self._space.sizes[column]
            moves.extend(
                np.outer(_build_strides(size) / size, np.arange(points.shape[1]) == column)
            )
        for _ in range(_MAX_ITERATIONS):
            neighbours = points[:, None] + moves
            neighbours -= np.floor(neighbours) * ((neighbours < 0) | (neighbours > 1))
            results = score_points(neighbours.reshape(-1, points.shape[1])).reshape(len(points), -1)
            chosen = results.argmax(axis=1)
            points = neighbours[np.arange(len(points)), chosen]
            if not chosen.any():
                break
        return points


def _build_strides(size: float) -> Ints:
    """Return all cyclic offsets if `size` is at most 32, and otherwise ± powers of two."""
    if size <= 32:
        return np.arange(1, int(size))
    powers = 2 ** np.arange(int(np.log2(size)))
    return np.concatenate([powers, -powers])
