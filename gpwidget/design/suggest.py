"""Selects a batch of runs sequentially, treating earlier selections as pending."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Bools, Floats
from gpwidget.data.frames import as_frame, is_frame
from gpwidget.data.messages import format_count, format_list
from gpwidget.data.schema import Schema
from gpwidget.design.criterion import MAX_INCUMBENTS, Criterion, Incumbents
from gpwidget.design.linear import LinearConstraints
from gpwidget.design.moments import LatentMoments
from gpwidget.design.request import Request
from gpwidget.design.search import Search, evaluate_acquisition
from gpwidget.design.space import Space, list_columns, mask_matching_rows
from gpwidget.posterior.posterior import Posterior

MAX_RUNS = 100
MAX_PENDING = 1_000
_MAX_ENUMERATED_POINTS = 2_048  # a space up to this size is scored exhaustively
_SOBOL_POINTS = 512
_REFERENCE_COUNT = 256
# As a fraction of each input's range: rows closer than this count as the same run.
_CONTINUOUS_TOLERANCE = 1e-4
# Tolerances of the linear constraints for given rows, whose values may have been rounded.
_CANDIDATE_TOLERANCE, _INCUMBENT_TOLERANCE = 1e-6, 1e-3
# A run is repeated only if the 5% quantile of the noise sd exceeds this fraction of y's sd.
_MIN_NOISE_FRACTION = 0.01


class Planner:
    """Selects runs for `request`. Public methods return them in the user's format and encoded."""

    def __init__(
        self,
        posteriors: Sequence[Posterior],
        request: Request,
        pending: Any,
        generator: np.random.Generator,
    ) -> None:
        self._table, self._generator = posteriors[next(iter(request.signs))].table, generator
        if self._table.offset is not None:
            raise ValueError(
                "suggest takes no offset(). Subtract it on the formula's left side, or make it a "
                "term, as in linear(x)."
            )
        self.schema = self._table.schema  # of the encoded runs
        self._columns = list_columns(self.schema)
        self._linear = LinearConstraints.from_sources(request.linear_sources, self._columns)
        self._pending = _encode_complete_rows(self._table.schema, pending)[0]
        if len(self._pending) > MAX_PENDING:
            raise ValueError(f"At most {MAX_PENDING:,} runs can be pending.")
        self._criterion = Criterion(posteriors, request, generator)

    def select_candidates(self, candidates: Any, count: int) -> tuple[Any, Floats]:
        schema = self._table.schema
        values, rows = _encode_complete_rows(schema, candidates)
        if is_frame(candidates):
            frame = as_frame(candidates)
        else:
            frame = pd.DataFrame(candidates)
            if len(frame) and not schema.recipe:
                frame = frame.set_axis(list(schema.names), axis=1)
        if len(rows) and len(self._linear.columns):
            columns = frame[self._columns] if schema.recipe else frame
            is_feasible = self._mask_candidates(columns.iloc[rows, self._linear.columns])
            values, rows = values[is_feasible], rows[is_feasible]
        incumbents = self._select_incumbents(np.ones(len(self._table.y), bool), values)
        chosen = self._select_from_list(values, count, incumbents, "candidates")
        return self._to_input_format(frame.iloc[rows[chosen]]), values[chosen]

    def search_bounds(self, bounds: Any, count: int) -> tuple[Any, Floats]:
        space = Space(self._table, bounds, self._linear)
        is_enumerable = space.size <= _MAX_ENUMERATED_POINTS
        points = (
            space.enumerate_points()
            if is_enumerable
            else space.draw_sobol(_SOBOL_POINTS, self._generator)
        )
        values = space.to_values(points)
        defined = np.isfinite(values).all(axis=1)
        if not defined.any() and self._linear.sources:
            raise ValueError(
                f"The constraints {format_list(self._linear.sources)} cannot be met within the "
                "bounds. A column without bounds keeps the range that it has shown."
            )
        if not defined.any():
            raise ValueError("The formula's terms are undefined within these bounds.")
        points, values = points[defined], values[defined]
        incumbents = self._select_incumbents(space.locate_rows(self._table.values)[1], values)
        if is_enumerable:
            points = points[
                self._select_from_list(values, count, incumbents, "runs within the bounds")
            ]
        else:
            points = self._select_by_search(space, count, incumbents, points)
        return self._to_input_format(space.to_frame(points)), space.to_values(points)

    def _mask_candidates(self, columns: pd.DataFrame) -> Bools:
        """Return a mask of the candidates whose `columns` satisfy the linear constraints."""
        sources, columns = format_list(self._linear.sources), columns.infer_objects()
        if not all(dtype.kind in "fiub" for dtype in columns.dtypes):
            raise ValueError(f"The constraints {sources} must name columns of numbers.")
        numbers = columns.to_numpy(float)
        mask = self._linear.mask_satisfied(numbers, np.ptp(numbers, axis=0), _CANDIDATE_TOLERANCE)
        if not mask.any():
            raise ValueError(f"The constraints {sources} cannot be met by any of the candidates.")
        return mask

    def _select_incumbents(self, is_inside: Bools, allowed: Floats) -> Incumbents:
        """Select among the runs `is_inside` the bounds and the linear constraints, since the values
        of other runs may be unattainable. Without such runs, select among the rows `allowed`."""
        table = self._table
        numbers = np.full((len(table.y), len(self._linear.columns)), np.nan)
        for position, index in enumerate(self._linear.columns):
            if (input := table.schema.positions.get(self._columns[index])) is not None:
                numbers[:, position] = table.values[:, input]
        spans = np.ptp(np.nan_to_num(numbers), axis=0)
        is_inside = is_inside & self._linear.mask_satisfied(numbers, spans, _INCUMBENT_TOLERANCE)
        order = np.argsort(-self._criterion.goals[0].sign * table.y[is_inside], kind="stable")
        rows = table.values[is_inside][order] if len(order) else allowed[:MAX_INCUMBENTS]
        return self._criterion.select_incumbents(rows)

    def _select_from_list(
        self, values: Floats, count: int, incumbents: Incumbents, description: str
    ) -> list[int]:
        is_available = np.zeros(len(values), bool)
        is_available[np.unique(values, axis=0, return_index=True)[1]] = True
        excluded = np.vstack([self._pending, self._criterion.failed])
        is_available &= ~mask_matching_rows(values, excluded)
        untried = is_available & ~mask_matching_rows(values, self._table.given)
        if untried.sum() < count and not (
            self._is_noisy(incumbents.centres) and is_available.sum() >= count
        ):
            raise ValueError(
                f"Asked for {format_count(count, 'run')}, but only {untried.sum():,} of the "
                f"{len(values):,} {description} are distinct, untried and not pending. "
                "Ask for fewer, or allow more."
                + " A row with a missing response counts as a failed run."
                * bool(len(self._criterion.failed))
            )
        reference = values[self._generator.permutation(len(values))[:_REFERENCE_COUNT]]
        chosen: list[int] = []
        for _ in range(count):
            indices = np.flatnonzero(untried if untried.any() else is_available)
            pending = np.vstack([self._pending, values[chosen]])
            acquisition = self._criterion.build_acquisition(pending, incumbents, reference)
            chosen.append(indices[np.argmax(evaluate_acquisition(acquisition, values[indices]))])
            is_available[chosen] = untried[chosen] = False
        self._criterion.check_feasibility(np.vstack([self._pending, values[chosen]]), incumbents)
        return chosen

    def _select_by_search(
        self, space: Space, count: int, incumbents: Incumbents, global_points: Floats
    ) -> Floats:
        search = Search(
            space,
            space.compute_relevance(self._criterion.compute_inclusion()),
            global_points,
            space.locate_rows(incumbents.centres)[0],
            self._generator,
        )
        reference = space.to_values(global_points[:_REFERENCE_COUNT])
        points, pending = [], self._pending
        for _ in range(count):
            acquisition = self._criterion.build_acquisition(pending, incumbents, reference)
            evaluated, results = search(acquisition)
            values = space.to_values(evaluated)
            usable = np.flatnonzero(np.isfinite(results))
            existing = np.vstack([self._table.values, self._criterion.failed, pending])
            usable = usable[~mask_matching_rows(values[usable], existing, _CONTINUOUS_TOLERANCE)]
            if not len(usable):
                raise ValueError("No untried run was found within the bounds. Allow more.")
            best = usable[np.argmax(results[usable])]
            points.append(evaluated[best])
            pending = np.vstack([pending, values[best]])
        self._criterion.check_feasibility(pending, incumbents)
        return np.array(points)

    def _is_noisy(self, rows: Floats) -> bool:
        mixture = self._criterion.goals[0].mixture
        moments = LatentMoments(mixture, rows[:0])
        slopes = moments.to_response_scale(moments(rows)[0])[1]
        sds = np.median(slopes * np.sqrt(moments.compute_noise(rows)), axis=1)
        return bool(
            np.quantile(sds, 0.05) > _MIN_NOISE_FRACTION * mixture.gps[0].problem.y.std() > 0
        )

    def _to_input_format(self, frame: pd.DataFrame) -> Any:
        if self._table.schema.named:
            return frame
        numeric = all(dtype.kind in "fiu" for dtype in frame.dtypes)
        return frame.to_numpy(float if numeric else object, copy=True)


def _encode_complete_rows(schema: Schema, X: Any) -> tuple[Floats, Any]:
    """Return the encoded inputs and the indices of the rows of `X` without missing values."""
    if X is None or (hasattr(X, "__len__") and not len(X)):
        return np.empty((0, len(schema.names))), np.arange(0)
    rows = schema.encode_rows(X)
    is_complete = ~np.isnan(rows.values).any(axis=1)
    return rows.values[is_complete], np.flatnonzero(rows.complete)[is_complete]
