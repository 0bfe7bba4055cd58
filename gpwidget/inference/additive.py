"""The Gram matrix regression from which the Gibbs sweep samples the additive effects."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
from scipy.special import logit

from gpwidget._ext.gibbs import Gibbs
from gpwidget._ext.prior import Prior
from gpwidget._types import Bools, Floats, Ints
from gpwidget.families.family import LatentObservations
from gpwidget.inference.log_likelihood import Candidate, LogLikelihood
from gpwidget.model.additive_effects import (
    AdditiveEffects,
    compute_log_size_prior,
    get_additive_effects,
)
from gpwidget.model.covariance import JITTER
from gpwidget.model.log_priors import LogPrior
from gpwidget.model.observations import Observations
from gpwidget.model.structure import Component, Structure
from gpwidget.solvers.interface import GaussianSolver, stack_regressors
from gpwidget.solvers.latent.expectation_propagation import Sites


@dataclass(frozen=True)
class BlockRegression:
    """y = Φ w + an error with the covariance exp(scale) C. `gram` is [Φ y]' C^-1 [Φ y].

    Φ's columns up to `edges[1]` are always included, with weights of unit variance. The others
    belong to the selectable blocks in turn, by ascending frequency within each. With a `row_count`
    of 0 the scale is fixed at 0. Otherwise its prior is that of `point` + scale * `scale_direction`
    under `structure`, or flat without one. `log_bayes_factors` are estimates that tune the moves.
    `deletion_costs` lower the log likelihood for each block that is excluded.
    """

    gram: Floats
    edges: Ints
    frequencies: Floats
    hyperprior: Floats
    log_size_prior: Floats  # of each number of included blocks, from 0
    row_count: float
    structure: Structure | None = None
    point: Floats = field(default_factory=lambda: np.empty(0))
    scale_direction: Floats = field(default_factory=lambda: np.empty(0))
    log_bayes_factors: Floats | float = 0.0
    deletion_costs: Floats | float = 0.0

    @property
    def prior(self) -> Prior | None:
        return self.structure.prior if self.structure else None

    def build_sampler(self, generator: np.random.Generator) -> Gibbs:
        return Gibbs(self, generator)

    def compute_log_bayes_factors(self, states: Floats, blocks: Ints) -> Floats:
        """Return the log Bayes factor of each of `blocks` against its deletion, over `states`."""
        sampler = self.build_sampler(np.random.default_rng(0))
        deleted = np.repeat(states[None], len(blocks), axis=0)
        deleted[np.arange(len(blocks)), :, 3 + 2 * blocks] = -np.inf
        values = sampler.compute_log_likelihoods(np.vstack([states, *deleted]))
        means = values.reshape(-1, len(states)).mean(axis=1)
        return means[0] - means[1:]

    def tune_proposals(self, states: Floats) -> "BlockRegression":
        """Return a copy with log Bayes factors estimated from the inclusions in `states`."""
        counts = AdditiveEffects.is_included(states[:, 1:]).sum(axis=0)
        rate = (counts.sum() / len(states) + 1) / (len(counts) + 2)
        log_odds = logit((counts + 0.5) / (len(states) + 1))
        return replace(self, log_bayes_factors=log_odds - logit(rate))


def sort_columns(effects: AdditiveEffects, columns: Floats) -> tuple[Ints, Ints, Floats]:
    """Return the order of `columns` in a `BlockRegression`, the block widths, and the sorted
    frequencies. An all-zero column gets the frequency 1e9, so that its prior variance is 0."""
    frequencies = np.where(columns.any(axis=0), effects.frequencies, 1e9)
    order = np.lexsort((frequencies, effects.column_effects))
    return order, np.bincount(effects.column_effects), frequencies[order]


def build_regression(
    base: Candidate,
    effects: AdditiveEffects,
    rows: Observations,
    sites: Sites | None,
    point: Floats,
) -> BlockRegression:
    """Return the regression for `effects` at `point` of `base`. Labels and counts need `sites`.

    Raises `LinAlgError` if the covariance cannot be factorised.
    """
    structure, layout = base.structure, base.structure.layout
    basis = rows.get_features(effects.features)
    if sites:
        noise = structure.compute_noise_variance(point, structure.compute_noise_basis(rows.values))
        if base.solver == "exact":  # otherwise the sites define the likelihood
            sites = sites.with_precision_floor(cast(LatentObservations, rows), noise / rows.weight)
        weight, ones = sites.precision * noise, np.ones(len(rows))
        rows = Observations(rows.values, sites.y, weight, ones, 0 * ones).with_caches(rows)
    likelihood = LogLikelihood(base, rows)
    covariance = likelihood.build_covariance(point)
    # A part with a fixed variance is linear. The scale does not apply to it, so it is part of Φ.
    fixed = [
        p for p, v in zip(covariance.parts, layout.variances, strict=True) if v.start == v.stop
    ]
    parts = tuple(part for part in covariance.parts if not any(part is other for other in fixed))
    covariance = replace(covariance, parts=parts, offset=0.0, noise=covariance.noise + JITTER)
    constant = np.full(len(rows), structure.offset**0.5)
    fixed_columns = np.column_stack(
        [constant, *(part.features * part.variance**0.5 for part in fixed)]
    )
    order, widths, frequencies = sort_columns(effects, basis)
    columns = stack_regressors(fixed_columns, basis, rows.y[:, None])
    gram = cast(GaussianSolver, likelihood.solver).compute_gram(covariance, columns)[0]
    indices = np.r_[: fixed_columns.shape[1], fixed_columns.shape[1] + order, -1]
    gram = np.ascontiguousarray(gram[np.ix_(indices, indices)])
    if likelihood.replicated:
        gram[-1, -1] += (
            rows.scatter / structure.compute_noise_variance(point, likelihood.basis)
        ).sum()
    scale_direction = np.zeros(layout.size)
    if isinstance(structure.noise, LogPrior) and not sites:
        scale_direction[np.r_[*layout.variances, layout.roughness, layout.noise]] = 1
    return BlockRegression(
        gram,
        np.cumsum([0, fixed_columns.shape[1], *widths]),
        np.append(np.zeros(fixed_columns.shape[1]), frequencies),
        effects.hyperprior,
        compute_log_size_prior(len(widths)),
        float(rows.count.sum()) * scale_direction.any(),
        structure,
        point,
        scale_direction,
    )


def find_additive_blocks(base: Structure, effects: AdditiveEffects) -> Ints:
    """Return the additive block that each coordinate of `base` requires if included, or -1."""
    blocks = np.full(base.layout.size, -1)
    block_of_input = {input: block for block, input in enumerate(effects.features.used_inputs)}
    inputs = base.components[0].features.block_inputs
    if base.layout.selectable.any():
        blocks[base.layout.selectable] = [block_of_input.get(input, -1) for input in inputs]
    return blocks


def add_required_blocks(state: Floats, is_required: Bools) -> Floats:
    """Return `state` with each excluded block in `is_required` set to the centres `state[1:3]`."""
    blocks = state[3:].reshape(-1, 2)
    is_added = is_required & np.isinf(blocks[:, 0])
    return np.append(state[:3], np.where(is_added[:, None], state[1:3], blocks))


def remove_effects(candidate: Candidate) -> Candidate:
    structure = candidate.structure
    if get_additive_effects(structure) is None:
        return candidate
    reference_point = np.delete(candidate.reference_point, structure.layout.bandwidths[-1])
    base = replace(structure, components=structure.components[:-1])
    return replace(candidate, structure=base, reference_point=reference_point)


def append_component(base: Structure, component: Component) -> Structure:
    return replace(base, components=(*base.components, component))


def insert_coordinates(base: Structure, points: Floats, coordinates: Floats) -> Floats:
    """Return `points` of `base` with the `coordinates` of one appended component inserted."""
    index = base.layout.noise.start
    return np.concatenate([points[..., :index], coordinates, points[..., index:]], axis=-1)
