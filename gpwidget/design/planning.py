"""The posteriors that `suggest` uses to select runs.

On few rows the default priors favour additive effects and noise, and treat extreme responses as
outliers. Optimisation targets those extremes and needs uncertainty about interactions, so small
tables are refitted, by the same pipeline, with the joint GP alone.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpwidget._types import Floats
from gpwidget.data.formulas.grouping import POPULATION
from gpwidget.data.response import Response
from gpwidget.data.row_labels import RowLabels
from gpwidget.data.schema import Schema
from gpwidget.data.table import Table
from gpwidget.design.space import mask_matching_rows
from gpwidget.fitting.fit import fit_model
from gpwidget.fitting.spec import ModelSpec
from gpwidget.inference.problem import Problem, SamplerSettings
from gpwidget.model import log_priors
from gpwidget.model.additive_effects import get_additive_effects
from gpwidget.model.assembly import MAX_BANDWIDTH_COUNT
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.settings import ModelSettings
from gpwidget.model.structure import Structure
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior
from gpwidget.runtime.workers import Workers

_DRAW_COUNT = 16
# Above this many distinct rows there is no refit: it is slow, and the priors have little effect.
_MAX_REFIT_ROW_COUNT = 150
# An included input has a lengthscale of 0.15 to 2.5 times its range.
_BANDWIDTHS = Bandwidths(per_block=log_priors.make_normal(1.0, 1.5), selects=True)
_AMPLITUDE_PRIOR = replace(
    log_priors.make_beta_prime(1.0, 1.0), rate=log_priors.AMPLITUDE_PRIOR.rate
)
# The median of the noise sd is about 1% of the response's sd.
_NOISE_PRIOR = log_priors.make_beta_prime(0.15, 1.0, -3.0)


@dataclass(frozen=True)
class PlanningModel:
    """Draws of f, an increasing function of one response."""

    mixture: Mixture
    sign: int  # 1 to maximise, -1 to minimise, and otherwise 0
    latent_limits: Floats  # the lower and upper limit on f, shaped (2, draw)
    query_schema: Schema  # the encoding of the rows that are scored

    def encode_queries(self, values: Floats) -> Floats:
        return recode_levels(values, self.query_schema, self.mixture.gps[0].problem.table.schema)

    def predict_gains(self, values: Floats) -> Floats:
        """Return `sign` times the posterior mean of f."""
        draws = self.mixture.predict_latent(self.encode_queries(values)).mean
        return self.sign * self.mixture.weights @ draws


@dataclass(frozen=True)
class _PlanningProblem(Problem):
    def standardise_structure(self, structure: Structure) -> Structure:
        structure = super().standardise_structure(structure)
        if isinstance(structure.noise, float) or not isinstance(self.model.noise_sd, str):
            return structure
        return replace(structure, noise=_NOISE_PRIOR.with_bounds(structure.noise.lower))


def build_planning_model(
    posterior: Posterior,
    sign: int,
    generator: np.random.Generator,
    limits: tuple[float, float],
    query_schema: Schema,
) -> PlanningModel:
    """Return the model of one response. `limits` are in the response's units."""
    # A value at a limit meets it, even where a transform maps every lower f to that value.
    bounds = np.array([np.nextafter(limits[0], -np.inf), limits[1]])
    if not _needs_refit(posterior):
        mixture = posterior.mixture.thin_draws(_DRAW_COUNT)
        transforms = (gp.structure.transform or np.array for gp in mixture.gps)
        latent_limits = np.transpose([transform(bounds) for transform in transforms])
        return PlanningModel(mixture, sign, latent_limits, query_schema)
    problem = posterior.result.problem
    table, model = problem.table, problem.model
    if table.noise_sd is not None:
        table = replace(table, noise_sd=problem.known_noise_sd)
    noise_sd = "constant" if isinstance(model.noise_sd, str) else model.noise_sd
    settings = replace(model, noise_sd=noise_sd)
    mixture = _fit_mixture(table, settings, generator, posterior.n_jobs)
    # A bounded increasing function of y, so that a very poor run cannot dominate, may fit better.
    best = np.max(sign * table.y)
    knee = 2 * np.median(losses := best - sign * table.y)
    if knee > 0 and replace(problem, pseudo=None).may_transform:
        table = replace(table, y=-sign * _compress_losses(losses, knee))
        compressed = _fit_mixture(table, settings, generator, posterior.n_jobs)
        log_jacobian = np.log(knee) - 2 * np.log(losses + knee)
        if _compute_log_likelihood(compressed, log_jacobian) > _compute_log_likelihood(mixture, 0):
            mixture, bounds = compressed, -sign * _compress_losses(best - sign * bounds, knee)
    return PlanningModel(mixture, sign, bounds[:, None], query_schema)


def build_success_model(
    posterior: Posterior, failed: Floats, generator: np.random.Generator
) -> PlanningModel:
    """Return an interpolant of -1 at the `failed` runs and 1 at the others, limited to f > 0.

    Unlike a classifier's, its probability of success is 0 at a failed run. The Matérn 1/2 kernel
    allows a sharp boundary together with a long lengthscale.
    """
    table, failed = posterior.table, failed.copy()
    failed[:, table.schema.ids] = POPULATION
    succeeded = table.population[~mask_matching_rows(table.population, failed)]
    succeeded = generator.permutation(succeeded)[:_MAX_REFIT_ROW_COUNT]
    values = np.vstack([succeeded, failed[-_MAX_REFIT_ROW_COUNT:]])
    y = np.where(np.arange(len(values)) < len(succeeded), 1.0, -1.0)
    schema = replace(table.schema, target=Response())
    labels = RowLabels.from_index(pd.RangeIndex(len(y)))
    outcomes = Table(schema, values, y, None, (), (), len(y), labels)
    settings = ModelSettings(kernel="matern12", noise_sd=0.0)
    mixture = _fit_mixture(outcomes, settings, generator, posterior.n_jobs)
    return PlanningModel(mixture, 0, np.array([[0.0], [np.inf]]), table.schema)


def recode_levels(values: Floats, source: Schema, target: Schema) -> Floats:
    """Convert factor codes between two responses, whose missing rows may change the levels."""
    values = values.copy()
    for index, levels in source.levels.items():
        if levels != target.levels[index]:
            codes = pd.Index(target.levels[index]).get_indexer([*levels, None])
            codes[codes < 0] = len(target.levels[index])
            values[:, index] = codes[np.minimum(values[:, index], len(levels)).astype(np.intp)]
    return values


def _needs_refit(posterior: Posterior) -> bool:
    """Return True for a default model with at most _MAX_REFIT_ROW_COUNT distinct rows."""
    problem = posterior.result.problem
    return (
        get_additive_effects(posterior.structure) is not None
        and problem.model.scaling == "auto"
        and problem.model.robust is not True
        and not (problem.table.schema.ids or problem.has_sites)
        and len(problem.observations) <= _MAX_REFIT_ROW_COUNT
    )


def _fit_mixture(
    table: Table, settings: ModelSettings, generator: np.random.Generator, n_jobs: int | None
) -> Mixture:
    """Fit the joint GP alone. The kernel "auto" is Matérn 5/2 or "se", by the evidence."""
    kernels = ["matern52", "se"] if settings.kernel == "auto" else [settings.kernel]
    prior = "adaptive" if table.varying.sum() <= MAX_BANDWIDTH_COUNT else "knn"
    # Runs cluster at the optimum, so their distribution is no guide to a warp.
    settings = replace(settings, prior=prior, kernel=kernels[0], warp=False, robust=False)
    # The approximate likelihood can keep irrelevant inputs throughout such short chains.
    seed = int(generator.integers(2**62))
    sampling = SamplerSettings(sampler="plain", draws=_DRAW_COUNT, chains=2, seed=seed)
    problem = _PlanningProblem(table, settings, sampling)
    structure = problem.build_structures()[0]
    if structure.selects:
        structure = structure.with_joint(bandwidths=_BANDWIDTHS, variance=_AMPLITUDE_PRIOR)
    specs = [ModelSpec(structure.with_joint(kernel=kernel), None) for kernel in kernels]
    with Workers(n_jobs).open_pool() as workers:
        result = fit_model(problem, specs, workers, lambda phase, result: None)
    draw_indices = np.linspace(0, result.draws.candidates.size - 1, _DRAW_COUNT).astype(np.intp)
    return Posterior(replace(result, representatives=draw_indices), n_jobs).mixture


def _compute_log_likelihood(mixture: Mixture, log_jacobian: Floats | float) -> float:
    """Return the posterior mean of the log likelihood, on the scale of the original response."""
    problem = mixture.gps[0].problem
    weights = 1.0 if problem.table.weights is None else problem.table.weights
    corrections = (
        weights * problem.groups.counted * (log_jacobian - np.log(mixture.structure.scale))
    )
    values = [gp.likelihood.compute_value(gp.point) for gp in mixture.gps]
    return float(np.mean(values) + corrections.sum())


def _compress_losses(losses: Floats, knee: float) -> Floats:
    """Return an increasing function that is below 1 for finite `losses`, and linear below 0."""
    return losses / (np.nan_to_num(losses, posinf=0).clip(0) + knee)
