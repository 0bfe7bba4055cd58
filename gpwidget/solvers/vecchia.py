"""The block Vecchia likelihood: each compact block of rows, given its nearest earlier rows."""

import hashlib
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from gpwidget._ext.blocks import NOISE, Sweep
from gpwidget._types import Floats
from gpwidget.model.covariance import JITTER, Covariance, Directions
from gpwidget.model.observations import Observations
from gpwidget.runtime.tasks import split_range
from gpwidget.solvers.fitc import sum_batches
from gpwidget.solvers.interface import Conditional, Derivatives
from gpwidget.solvers.neighbours import Blocks, find_blocks
from gpwidget.solvers.plans import build_local_experts
from gpwidget.solvers.space import Space

# The target and neighbour counts of a block. Above MAX_LARGE_BLOCK_ROWS rows the parameters are
# precise enough with the small blocks, which cost less than half as much per row.
LARGE_BLOCK, SMALL_BLOCK, MAX_LARGE_BLOCK_ROWS = (64, 128), (32, 64), 10_000
# The nominal duration of one task.
_TASK_SECONDS = 0.004


class Vecchia:
    """A proper density of the observations, which is exact if the neighbours cover all rows.

    Solvers with equal reference features share their blocks, so their likelihoods are comparable.
    """

    label = "block Vecchia (each block of rows given its nearest neighbours)"

    def __init__(
        self,
        observations: Observations,
        reference: Covariance,
        sizes: tuple[int, int] | None = None,
    ) -> None:
        self.y, self._shared = observations.y, observations.shared
        self._sizes = sizes or (LARGE_BLOCK if len(self.y) <= MAX_LARGE_BLOCK_ROWS else SMALL_BLOCK)
        # Computed lazily on the first likelihood; prediction does not need blocks.
        self._blocks: Blocks | Covariance = reference

    @staticmethod
    def estimate_seconds(row_count: int, feature_count: int) -> float:
        return 2e-4 + row_count * (1.4e-6 + 2.5e-8 * feature_count)

    @staticmethod
    def estimate_memory(row_count: int, feature_count: int) -> float:
        return 8.0 * row_count * (20 + 12 * feature_count)

    @property
    def blocks(self) -> Blocks:
        with self._shared.setdefault("lock", threading.RLock()):
            if isinstance(self._blocks, Covariance):
                points = Space(self._blocks)(self._blocks.features)
                key = hashlib.sha256(points.data).digest(), self._sizes
                if key not in self._shared:
                    self._shared[key] = find_blocks(points, *self._sizes)
                self._blocks = self._shared[key]
            assert isinstance(self._blocks, Blocks)
            return self._blocks

    def compute_log_likelihood(self, covariance: Covariance) -> float:
        try:
            return self._run_sweep(covariance, lambda sweep: [sweep.value])[0]
        except np.linalg.LinAlgError:
            return -np.inf

    def compute_derivatives(
        self, covariance: Covariance, directions: Directions
    ) -> Derivatives | None:
        residuals = np.empty((2, len(self.y)))
        try:
            value, gradient, fit, information = self._run_sweep(
                covariance, lambda sweep: [sweep.value, *sweep.derivatives], directions, residuals
            )
        except np.linalg.LinAlgError:
            return None
        return Derivatives(value, gradient, fit, information, *residuals)

    def condition_on_data(self, covariance: Covariance) -> Conditional:
        return build_local_experts(covariance, self.y)

    def compute_gram(self, covariance: Covariance, columns: Floats) -> tuple[Floats, float]:
        gram, half_log_determinant = self._run_sweep(
            covariance,
            lambda sweep: [sweep.gram, sweep.half_log_determinant],
            regressors=np.ascontiguousarray(columns),
        )
        return gram, half_log_determinant

    def _run_sweep(
        self,
        covariance: Covariance,
        read_terms: Callable[[Sweep], list[Any]],
        directions: Directions | None = None,
        residuals: Floats | None = None,
        regressors: Floats | None = None,
    ) -> list[Any]:
        """Return each of the `read_terms` summed over all blocks, or raise `LinAlgError`."""
        blocks, columns = self.blocks, _Columns(self.y, covariance, directions)
        variances = np.array([part.variance for part in covariance.parts])
        roughness = np.array([part.kernel.roughness for part in covariance.parts])
        model = columns.parts, variances, roughness, covariance.offset, JITTER, columns.directions
        regressors = np.empty((len(self.y), 0)) if regressors is None else regressors

        def run_batch(batch: slice) -> list[Any]:
            edges = blocks.edges[batch.start : batch.stop + 1]
            sweep = Sweep(columns.arrays, *model, residuals, regressors, np.diff(edges).max())
            is_factorised = sweep.add(blocks.rows, edges, blocks.target_counts[batch])
            if not (is_factorised and np.isfinite(sweep.value)):
                raise np.linalg.LinAlgError("A block's covariance is not positive definite.")
            return read_terms(sweep)

        block_count = len(blocks.target_counts)
        seconds = self.estimate_seconds(len(self.y), sum(columns.parts[:, 2])) / block_count
        # Long sweeps use up to 11 * _TASK_SECONDS per task, below the cancellation latency limit.
        batch_size = int(_TASK_SECONDS * (1 + min(block_count / 200, 10)) / seconds) + 1
        return sum_batches(run_batch, split_range(block_count, batch_size))


class _Columns:
    """A covariance and its directions as the tables of `Sweep`. No column is copied."""

    def __init__(self, y: Floats, covariance: Covariance, directions: Directions | None) -> None:
        self.arrays = [y[:, None], covariance.noise[:, None]]
        parts, direction_table = [], []
        for part in covariance.parts:
            parts.append(
                (part.kernel.code, self._append_array(part.features), part.features.shape[1])
            )
        if directions:
            for index, distances in enumerate(directions.distances):
                left = self._append_array(distances.left)
                right = (
                    left
                    if distances.right is distances.left
                    else self._append_array(distances.right)
                )
                for start, width in zip(distances.starts, distances.widths, strict=True):
                    direction_table.append((index, left + start, right + start, width))
                direction_table.append((index, 0, 0, 0))
            first = self._append_array(directions.noise)
            direction_table += [(NOISE, first + k, 0, 0) for k in range(directions.noise.shape[1])]
        self.parts = np.array(parts, np.intp)
        self.directions = np.array(direction_table, np.intp).reshape(-1, 4)

    def _append_array(self, array: Floats) -> int:
        self.arrays.append(array)
        return sum(earlier.shape[1] for earlier in self.arrays[:-1])
