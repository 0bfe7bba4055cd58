"""Combines the goals, the limits on responses and the failed runs in one acquisition function."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpwidget._types import Floats
from gpwidget.data.messages import format_list
from gpwidget.design.acquisition import (
    Acquisition,
    ExpectedImprovement,
    Feasibility,
    HypervolumeImprovement,
    VarianceReduction,
)
from gpwidget.design.pareto import find_pareto_front
from gpwidget.design.planning import build_planning_model, build_success_model, recode_levels
from gpwidget.design.request import Request
from gpwidget.design.search import evaluate_acquisition
from gpwidget.posterior.posterior import Posterior

MAX_INCUMBENTS = 256
_MAX_FRONT_SIZE = 100  # with MAX_GOALS goals, its partition has about 20,000 boxes
_CENTRE_COUNT = 5
# The log probability of meeting the limits above which a run counts as feasible, and that below
# which the limits count as impossible.
_LOG_FEASIBLE, _LOG_IMPOSSIBLE = np.log(0.9), np.log(1e-9)


@dataclass(frozen=True)
class Incumbents:
    rows: Floats  # the best feasible runs; there may be none
    centres: Floats  # the runs around which the search is local


class Criterion:
    """The planning models of a request. Rows are encoded as in the first goal's table."""

    def __init__(
        self, posteriors: Sequence[Posterior], request: Request, generator: np.random.Generator
    ) -> None:
        first = posteriors[next(iter(request.signs))]
        schema = first.table.schema
        models = {
            index: build_planning_model(
                posteriors[index],
                request.signs.get(index, 0),
                generator,
                request.limits.get(index, (-np.inf, np.inf)),
                schema,
            )
            for index in request.signs | request.limits
        }
        self.goals = [models[index] for index in request.signs]
        self._limited = [models[index] for index in request.limits]
        self._limited_names = [posteriors[index].table.schema.response for index in request.limits]
        self._generator = generator
        tables = [posteriors[index].table for index in models]
        failed = [recode_levels(t.failed, t.schema, schema) for t in tables if t.failed is not None]
        self.failed = np.vstack([first.table.values[:0], *failed])
        self._constraints = list(self._limited)
        if len(self.failed):
            self._constraints.append(build_success_model(first, self.failed, generator))

    def select_incumbents(self, rows: Floats) -> Incumbents:
        """Return the best feasible `rows`, which are ordered by the first goal's observed value."""
        if self._limited:
            log_probabilities = evaluate_acquisition(Feasibility(self._limited, rows[:0]), rows)
            if not (is_feasible := log_probabilities > _LOG_FEASIBLE).any():
                return Incumbents(rows[:0], rows[np.argsort(-log_probabilities)[:_CENTRE_COUNT]])
            rows = rows[is_feasible]
        if len(self.goals) > 1:
            gains = np.transpose([goal.predict_gains(rows) for goal in self.goals])
            front = find_pareto_front(gains)
            rows = rows[front[:: 1 + len(front) // _MAX_FRONT_SIZE]]
            return Incumbents(rows, rows)
        rows, goal = rows[:MAX_INCUMBENTS], self.goals[0]
        ranked = rows[np.argsort(-goal.predict_gains(rows), kind="stable")]
        return Incumbents(rows, ranked[:_CENTRE_COUNT] if goal.sign else ranked)

    def build_acquisition(
        self, pending: Floats, incumbents: Incumbents, reference_rows: Floats
    ) -> Acquisition:
        """Return the goals' log acquisition plus the log probability of a feasible, successful run.

        Until a run is feasible, an optimisation maximises that probability alone.
        """
        goal, feasibility = self.goals[0], Feasibility(self._constraints, pending)
        is_feasible = evaluate_acquisition(feasibility, pending) > _LOG_FEASIBLE
        feasible_rows = np.vstack([incumbents.rows, pending[is_feasible]])
        objective: Acquisition
        if not goal.sign:
            objective = VarianceReduction(goal.mixture, reference_rows, pending)
        elif not len(feasible_rows):
            return feasibility
        elif len(self.goals) == 1:
            rows = incumbents.rows if len(incumbents.rows) else feasible_rows
            objective = ExpectedImprovement(
                goal.mixture, goal.sign, rows, pending, self._generator, is_feasible
            )
        else:
            objective = HypervolumeImprovement(self.goals, feasible_rows, pending)
        return lambda values: objective(values) + feasibility(values)

    def check_feasibility(self, selected: Floats, incumbents: Incumbents) -> None:
        """Raise ValueError if no run is feasible, and none of the `selected` runs can be."""
        feasibility = Feasibility(self._limited, selected[:0])
        if len(incumbents.rows) or feasibility(selected).max() > _LOG_IMPOSSIBLE:
            return
        raise ValueError(
            f"The constraints on {format_list(self._limited_names)} cannot be met: no run has met "
            f"them, and the probability that one will is below {np.exp(_LOG_IMPOSSIBLE):.0e}. "
            "Relax them, or widen the bounds."
        )

    def compute_inclusion(self) -> Floats:
        """Return each input's highest inclusion probability over the models."""
        mixtures = [model.mixture for model in (*self.goals, *self._constraints)]
        input_count = self.failed.shape[1]
        inclusions = [
            each.weights @ [gp.structure.is_included(gp.point, input_count) for gp in each.gps]
            for each in mixtures
        ]
        return np.max(inclusions, axis=0)
