"""The Metropolis-within-Gibbs transition, as a pure function of one chain's state."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpwidget._ext.likelihood import CallbackLikelihood, DenseLikelihood, Likelihood
from gpwidget._ext.metropolis import Metropolis
from gpwidget._types import Floats
from gpwidget.inference.additive import (
    BlockRegression,
    build_regression,
    find_additive_blocks,
    insert_coordinates,
    remove_effects,
)
from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.inference.mcmc.draws import Draws
from gpwidget.inference.mcmc.proposals import Proposals
from gpwidget.model.additive_effects import get_additive_effects
from gpwidget.model.covariance import JITTER
from gpwidget.model.kernels import KERNELS
from gpwidget.model.structure import Structure
from gpwidget.solvers.dense import MAX_UNTILED_ROWS
from gpwidget.solvers.exact import Exact
from gpwidget.solvers.latent.expectation_propagation import ExpectationPropagation, Sites

# Exact Metropolis steps per included coordinate in one draw, to limit autocorrelation.
EXACT_STEPS_PER_COORDINATE = 3
# A Gibbs sweep costs this many nominal seconds times the squared column count.
COLUMN_COST = 1e-8
# Gibbs sweeps per exact Gram matrix, to amortise the cost of computing that matrix.
GIBBS_SWEEP_COUNT = 3


@dataclass(frozen=True)
class Chain:
    state: Floats  # the point without additive effects, then its log gamma variables
    additive_state: Floats  # see `_ext/gibbs.pyx`; empty without additive effects
    generator: dict[str, Any]


@dataclass(frozen=True)
class Advance:
    """The advanced `chain`, its new `draws`, and the count of exact likelihood `evaluations`."""

    chain: Chain
    draws: Draws
    evaluations: int


@dataclass(frozen=True)
class Transition:
    """A Markov kernel. It and its chains are immutable and picklable.

    With the `method` "verified" or "unverified", it targets an approximation of the likelihood:
    that of `proposals` for the covariance parameters, and that of `regression` for the additive
    effects and for the common scale of all variances. With "corrected" or "plain", it targets the
    exact likelihood.
    """

    method: str
    structure: Structure  # without additive effects
    proposals: Proposals
    regression: BlockRegression | None = None
    sites: Sites | None = None

    @property
    def is_exact(self) -> bool:
        return self.method in ("corrected", "plain")

    def estimate_cost(self, likelihood: LogLikelihood) -> float:
        """Return the nominal seconds per draw."""
        column_count = len(self.regression.gram) if self.regression else 0
        cost = self.proposals.move_cost * self.proposals.step_count + COLUMN_COST * column_count**2
        return cost + self.is_exact * self._count_exact_steps(likelihood) * likelihood.cost

    def advance_chain(self, likelihood: LogLikelihood, chain: Chain, count: int) -> Advance:
        """Advance `chain` by `count` draws. The result depends only on the arguments."""
        generator = np.random.default_rng(0)
        generator.bit_generator.state = chain.generator
        sampler = self.proposals.build_sampler(self.structure, likelihood.observations, generator)
        if self.is_exact:
            results = self._draw_exact_states(sampler, likelihood, chain, count, generator)
        else:
            self._attach_gibbs(
                sampler, likelihood, self.regression, chain.additive_state, generator
            )
            results = sampler.draw_states(chain.state, count, self.proposals.step_count)
        states, additive_states, log_posteriors = results
        points, monitored = states[:, : self.structure.layout.size], None
        if self.regression:
            points = (
                points if self.is_exact else self._rescale_points(points, additive_states[:, 0])
            )
            points = insert_coordinates(self.structure, points, additive_states[:, 1:])
            # Add each input's inclusion indicator to the convergence diagnostics.
            included = likelihood.structure.is_included(
                points, likelihood.observations.values.shape[1]
            )
            monitored = np.c_[included, included.sum(axis=1)].astype(np.int16)[None]
        draws = Draws(np.zeros((1, count), np.intp), points[None], log_posteriors[None], monitored)
        chain = Chain(states[-1], additive_states[-1], dict(generator.bit_generator.state))
        return Advance(chain, draws, sampler.evaluation_count)

    def approximate_likelihood(
        self, likelihood: LogLikelihood, points: Floats
    ) -> tuple[Floats, Floats]:
        """Return the approximate log likelihood at `points`, up to a constant, and their deviations
        in the `Approximation`. `points` have the layout of `likelihood`."""
        approximation, regression = self.proposals.approximation, self.regression
        if regression is None:
            return approximation.evaluate_points(points)
        where = likelihood.layout.bandwidths[-1]
        base_points = np.delete(points, where, axis=1)
        values, deviations = approximation.evaluate_points(base_points)
        scales = self._measure_scales(base_points)
        states = np.ascontiguousarray(np.c_[scales, points[:, where]])
        values += regression.build_sampler(np.random.default_rng(0)).compute_log_likelihoods(states)
        scaled = regression.point + scales[:, None] * regression.scale_direction
        return values - approximation.evaluate_points(scaled)[0], deviations

    def _measure_scales(self, points: Floats) -> Floats:
        """Return the common log scale, relative to `regression.point`, that is closest to each of
        `points` in the metric of the approximation's curvature."""
        assert self.regression
        origin, direction = self.regression.point, self.regression.scale_direction
        if not direction.any():
            return np.zeros(len(points))
        approximation = self.proposals.approximation
        ends = origin + np.outer([0, 1 / self.regression.row_count**0.5], direction)
        deviations = approximation.evaluate_points(np.vstack([ends, points]))[1]
        deviations = deviations[1:] - deviations[0]
        projections = deviations @ (approximation.curvature @ deviations[0])
        return projections[1:] / (projections[0] * self.regression.row_count**0.5 + 1e-300)

    def _rescale_points(self, points: Floats, scales: Floats) -> Floats:
        """Return `points` with their common log scales replaced by the Gibbs sweep's `scales`."""
        assert self.regression
        shifts = scales - self._measure_scales(points)
        points = points + shifts[:, None] * self.regression.scale_direction
        return self.structure.layout.clip_points(points)

    def _attach_gibbs(
        self,
        sampler: Metropolis,
        likelihood: LogLikelihood,
        regression: BlockRegression | None,
        additive_state: Floats,
        generator: np.random.Generator,
    ) -> None:
        if regression and (effects := get_additive_effects(likelihood.structure)):
            blocks = find_additive_blocks(self.structure, effects)
            sampler.attach_gibbs(regression.build_sampler(generator), blocks, additive_state)

    def _count_exact_steps(self, likelihood: LogLikelihood) -> int:
        point = remove_effects(likelihood.candidate).reference_point
        return EXACT_STEPS_PER_COORDINATE * (1 + int(np.isfinite(point).sum()))

    def _draw_exact_states(
        self,
        sampler: Metropolis,
        likelihood: LogLikelihood,
        chain: Chain,
        count: int,
        generator: np.random.Generator,
    ) -> tuple[Floats, Floats, Floats]:
        """Return `count` Metropolis states, Gibbs states and exact log posteriors."""
        state, additive_state, size = chain.state, chain.additive_state, self.structure.layout.size
        step_counts = self._count_exact_steps(likelihood), self.proposals.step_count
        base = remove_effects(likelihood.candidate)
        effects = get_additive_effects(likelihood.structure)

        def insert_additive(point: Floats) -> Floats:
            return insert_coordinates(self.structure, point, additive_state[1:])

        exact_likelihood: Likelihood = CallbackLikelihood(
            lambda x: likelihood.compute_value(insert_additive(x)), size
        )
        if is_compiled(likelihood):
            codes = [KERNELS[component.kernel].code for component in self.structure.components]
            exact_likelihood = DenseLikelihood(
                LogLikelihood(base, likelihood.observations), codes, JITTER
            )
        if not (effects and self.regression):
            states, log_posteriors = sampler.draw_exact_states(
                state, exact_likelihood, count, *step_counts
            )
            return states, np.empty((count, 0)), log_posteriors
        draws = []
        for _ in range(count):
            sites, point = self.sites, state[:size]
            if isinstance(likelihood.solver, ExpectationPropagation):
                sites = likelihood.solver.compute_sites(
                    likelihood.build_covariance(insert_additive(point))
                )
            regression = build_regression(base, effects, likelihood.observations, sites, point)
            regression = replace(regression, log_bayes_factors=self.regression.log_bayes_factors)
            self._attach_gibbs(
                sampler, likelihood, regression, np.append(0, additive_state[1:]), generator
            )
            additive_state = sampler.draw_states(state, GIBBS_SWEEP_COUNT, 0)[1][-1]
            state = np.append(point + additive_state[0] * regression.scale_direction, state[size:])
            if isinstance(exact_likelihood, DenseLikelihood):
                exact_likelihood.set_basis(
                    likelihood.features[-1] * effects.compute_variances(additive_state[1:]) ** 0.5
                )
            (state,), (log_posterior,) = sampler.draw_exact_states(
                state, exact_likelihood, 1, *step_counts
            )
            draws.append((state, additive_state, log_posterior))
        states, additive_states, log_posteriors = map(np.array, zip(*draws, strict=True))
        return states, additive_states, log_posteriors


def is_compiled(likelihood: LogLikelihood) -> bool:
    """Return True if exact steps run in C. Above MAX_UNTILED_ROWS they must be interruptible."""
    return isinstance(likelihood.solver, Exact) and len(likelihood.observations) <= MAX_UNTILED_ROWS
