"""A fit's draws in the user's units, and the conditional GPs that predict from them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import softmax

from gpwidget._types import Bools, Floats, Ints
from gpwidget.inference.diagnostics import Diagnostics
from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.inference.result import FitResult
from gpwidget.model import geometry
from gpwidget.model.additive_effects import compute_log_size_prior, get_additive_effects
from gpwidget.model.features import Columns
from gpwidget.model.kernels import ROUGH, STATIONARY
from gpwidget.model.log_priors import LogPrior
from gpwidget.model.noise import AdditiveNoise
from gpwidget.model.products import Product
from gpwidget.model.structure import LogVarianceBasis
from gpwidget.model.transforms import PowerTransform
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.mixture import Mixture, select_representatives
from gpwidget.posterior.named import NamedDraws
from gpwidget.runtime.workers import Workers
from gpwidget.solvers import SOLVERS
from gpwidget.solvers.latent.expectation_propagation import ExpectationPropagation
from gpwidget.solvers.latent.held_sites import HeldSites
from gpwidget.solvers.plans import ALWAYS_DENSE_ROWS

# The representative draws are selected from a thinned pool of at most this many draws.
_MAX_POOL_SIZE = 1000


class Posterior:
    """An immutable view of a `FitResult`, whose expensive properties are computed lazily."""

    def __init__(self, result: FitResult, n_jobs: int | None = None) -> None:
        self.result, self.n_jobs = result, n_jobs
        self.table, self.structure = result.problem.table, result.structure
        self.arrays = NamedDraws(result)

    @property
    def diagnostics(self) -> Diagnostics:
        return self.result.diagnostics

    @cached_property
    def inclusion(self) -> Floats:
        included = self.arrays["included"]
        return included[0, 0].astype(float) if included.strides[1] == 0 else included.mean((0, 1))

    @cached_property
    def prior_inclusion(self) -> float:
        """The mean prior inclusion probability of the inputs that the draws may exclude."""
        draws, log_weights = self._weighted_prior
        included = np.isfinite(draws[:, -len(self.structure.components[0].starts) :])
        if get_additive_effects(self.structure) is None:
            return float(softmax(log_weights) @ included.mean(axis=1))
        if not self.structure.components[0].selects:
            return 0.5  # formats 1 and 2: uniform on the number of additive effects
        size_prior = self._size_prior
        fractions = size_prior @ np.linspace(0, 1, size_prior.shape[1]) / size_prior.sum(axis=1)
        return float(softmax(log_weights) @ fractions[included.sum(axis=1)])

    @cached_property
    def joint_inclusion(self) -> Floats:
        """For each input, the fraction of draws in which the joint GP includes it."""
        first, where = self.structure.components[0], self.structure.layout.bandwidths[0]
        included = first.mask_used_inputs(self.result.draws.points[..., where])
        result = np.zeros(len(self.table.varying))
        result[first.features.used_inputs] = included.mean(axis=(0, 1))
        return result

    @cached_property
    def joint_inputs(self) -> Bools:
        """A (candidate, input) mask of the inputs that the joint GP may include or, with additive
        effects, includes in most draws. Formats 1 and 2 use the reference point."""
        first, where = self.structure.components[0], self.structure.layout.bandwidths[0]
        if first.selects and get_additive_effects(self.structure):
            return self.joint_inclusion[None] > 0.5
        reference_points = np.array(
            [candidate.reference_point[where] for candidate in self.result.candidates]
        )
        result = np.zeros((len(reference_points), len(self.table.varying)), bool)
        chosen = True if first.selects else first.mask_used_inputs(reference_points)
        result[:, first.features.used_inputs] = chosen
        return result

    @property
    def has_joint_gp(self) -> bool:
        return bool(self.joint_inputs.any(axis=1).all())

    @cached_property
    def time_terms(self) -> list[Product]:
        """The time terms whose inclusion probability exceeds 0.5."""
        if (effects := get_additive_effects(self.structure)) is None:
            return []
        points, terms = self.result.draws.points, effects.features.time_terms
        inclusion = effects.is_included(points[..., self.structure.layout.bandwidths[-1]])
        probabilities = inclusion[..., len(effects.features.used_inputs) :].mean(axis=(0, 1))
        return list(compress(terms, probabilities > 0.5))

    @cached_property
    def intrinsic_dimension(self) -> float:
        observations = self.result.problem.observations.sample_rows(20_000)
        features = self.structure.components[0].features
        unwarped = features.with_shapes(np.zeros_like(features.shapes))
        return geometry.estimate_intrinsic_dimension(unwarped(observations.values))

    @cached_property
    def transforms(self) -> dict[PowerTransform | None, float]:
        """Each transform's fraction of the draws, largest first."""
        fractions: Counter[PowerTransform | None] = Counter()
        for index, count in enumerate(np.bincount(self.result.draws.candidates.ravel()).tolist()):
            fractions[self.result.candidates[index].structure.transform] += count
        return {key: count / fractions.total() for key, count in fractions.most_common() if count}

    @cached_property
    def choices(self) -> dict[str, str]:
        """A description of each resolved setting that applies to the model."""
        structure, names = self.structure, self.table.schema.names
        kernel = self._describe_kernel()
        noise = (
            "constant" if structure.layout.noise.stop > structure.layout.noise.start else "fixed"
        )
        if structure.log_variance_basis:
            noise = "varies with " + ", ".join(
                _list_noise_covariates(structure.log_variance_basis, names)
            )
        effects = get_additive_effects(structure)
        trend = any(
            c.kernel == "linear" and isinstance(c.features, Columns) for c in structure.components
        )
        choices = {
            "kernel": kernel,
            "warp": ", ".join(names[j] for j in self._warped_inputs),
            "solver": self._solver_label,
            "mean": "linear" if trend else "constant" if structure.offset else "fixed",
            "noise": noise if self.table.noise_sd is None else "known per row",
            **dict(structure.choices),
        }
        if effects or not kernel:
            choices |= {"prior": "", "scaling": ""}
        if effects:
            basis, joint = effects.features, np.flatnonzero(self.joint_inputs.any(axis=0))
            choices["additive effects"] = (
                "linear and smooth" if len(basis.unit.low) or basis.unit.spheres else "of levels"
            )
            if self.time_terms:
                labels = dict.fromkeys(term.label for term in self.time_terms)
                choices["mean"] = " + ".join(labels)
            choices["joint GP"] = ", ".join(names[j] for j in joint) or "none"
        if any(self.transforms):
            named = {t.label if t else "none": fraction for t, fraction in self.transforms.items()}
            choices["transform"] = _format_fractions(named)
        if not self.result.problem.has_noise:
            del choices["noise"]
        return {name: choice for name, choice in choices.items() if choice}

    def compute_prior_t_masses(self, log_t_edges: Floats) -> Floats:
        """Return the prior probability of each bin of log t between `log_t_edges`. Without a joint
        GP, t is that of the additive effects, given which of them each draw includes."""
        effects = get_additive_effects(self.structure)
        if effects is None or self.has_joint_gp:
            return _compute_bin_masses(*self._prior_draws, log_t_edges)
        coordinates = self.result.draws.points[..., self.structure.layout.bandwidths[-1]]
        log_t = np.sort(effects.draw_prior_log_t(np.concatenate(coordinates)))
        return _compute_bin_masses(log_t, np.full(len(log_t), 1 / len(log_t)), log_t_edges)

    def compute_prior_noise_masses(self, log_sd_edges: Floats) -> Floats | None:
        """Return the prior mass of each bin of the log noise sd; None if it is not learned."""
        structures = {c.structure.transform: c.structure for c in self.result.candidates}
        mass = np.zeros(len(log_sd_edges) - 1)
        for transform, fraction in self.transforms.items():
            structure = structures[transform]
            if not isinstance(structure.noise, LogPrior):
                return None
            grid, log_mass = structure.noise.compute_grid(4096)
            log_sd = grid / 2 + np.log(
                structure.scale * self.result.problem.compute_response_unit(structure)
            )
            mass += fraction * _compute_bin_masses(log_sd, softmax(log_mass), log_sd_edges)
        return mass

    def build_gp(self, chain: int, draw: int) -> ConditionalGP:
        draws = self.result.draws
        likelihood = self.likelihoods[draws.candidates[chain, draw]]
        return ConditionalGP(self.result.problem, likelihood, draws.points[chain, draw])

    @cached_property
    def likelihoods(self) -> list[LogLikelihood]:
        return self.result.build_likelihoods()

    @cached_property
    def representatives(self) -> Ints:
        """Flat indices of the draws used for prediction. Their count falls as rows increase."""
        if self.result.representatives is not None:
            return self.result.representatives
        draws, rows = self.result.draws, len(self.result.problem.observations)
        count = 2 * int(np.clip(round(2000 / max(rows, 20)), 2, 100))
        count = max(count, 8 if rows < 800 else 6 if rows < 1500 else 4)
        # Factorisation cost grows with the row count, while the posterior concentrates.
        count = 4 if rows > 600 and self.result.problem.has_noise else count
        count = count if rows <= 3000 else 2 if rows <= ALWAYS_DENSE_ROWS else 1
        stride = 1 + (draws.candidates.size - 1) // _MAX_POOL_SIZE
        points = draws.points.reshape(-1, draws.points.shape[2])[::stride]
        included = np.isfinite(points)
        median_indices = len(points) - 1 - included.sum(axis=0, keepdims=True) // 2
        medians = np.take_along_axis(np.sort(points, axis=0), median_indices, axis=0)
        centre = np.where(np.isfinite(medians), medians, 0)
        # An input with a² near 0 is nearly equivalent to an excluded one.
        optional = self.structure.layout.selectable | ~included.all(axis=0)
        softened = np.where(optional, np.logaddexp(points, centre - 2), points)
        softened[:, included.mean(axis=0) < 0.5 / count] = 0
        kinds = draws.candidates.reshape(-1, 1)[::stride] == np.arange(len(self.result.candidates))
        return stride * select_representatives(np.hstack([softened, kinds]), count)

    @cached_property
    def mixture(self) -> Mixture:
        draws, chosen, cost = self.result.draws, self.representatives, self.likelihoods[0].cost
        with Workers(self.n_jobs).open_pool() as workers:
            gps = workers.map(lambda i: self.build_gp(*divmod(i, len(draws))), chosen, cost)
        fractions = {gp.family: self.transforms[gp.structure.transform] for gp in gps}
        return Mixture(gps, self.n_jobs, fractions)

    def _describe_kernel(self) -> str:
        """Return a description of the joint GP's kernel, or "" if there is no joint GP."""
        structure, draws = self.structure, self.result.draws
        has_joint = self.joint_inputs.sum(axis=1)[draws.candidates] > 0
        if structure.components[0].roughness and has_joint.any():
            roughness = np.median(structure.compute_roughness(draws.points))
            smooth = STATIONARY[structure.components[0].kernel]
            return f"{smooth.label} + {ROUGH.label} (roughness {roughness:.2f})"
        kernels, counts = np.unique(self.arrays["kernel"][has_joint], return_counts=True)
        labels = [STATIONARY[kernel].label for kernel in kernels]
        return _format_fractions(dict(zip(labels, counts / counts.sum(), strict=True)))

    @property
    def _solver_label(self) -> str:
        name = self.result.candidates[0].solver
        if not self.result.problem.has_sites:
            return str(SOLVERS[name].label)
        return ExpectationPropagation.label if name == "exact" else HeldSites.label

    @property
    def _warped_inputs(self) -> Ints:
        joint = self.structure.components[0].features
        warped = np.zeros(len(self.table.varying), bool)
        warped[joint.inputs[np.flatnonzero(joint.shapes)]] = True
        warped &= self.joint_inputs.any(axis=0)
        if effects := get_additive_effects(self.structure):
            unit = effects.features.unit
            warped[unit.inputs[np.flatnonzero(unit.shapes)]] = True
        return np.flatnonzero(warped)

    @cached_property
    def _weighted_prior(self) -> tuple[Floats, Floats]:
        """Prior samples of the joint GP's bandwidths, and their log importance weights."""
        first = self.structure.components[0]
        draws, log_weights = first.bandwidths.draw_weighted_samples(len(first.starts), 2048)
        pairs = self.result.problem.observations.get_pairs(first)
        log_weights += first.bandwidths.compute_log_affinity_factors(
            first.affinity_kernel, pairs, draws
        )
        if first.selects and get_additive_effects(self.structure):
            sizes = np.isfinite(draws[:, -len(first.starts) :]).sum(axis=1)
            log_weights += np.log(self._size_prior.sum(axis=1))[sizes]
        return draws, log_weights

    @cached_property
    def _size_prior(self) -> Floats:
        """The unnormalised prior of (joint GP's input count, additive effect count), without the
        affinity factor. An input with a candidate effect enters the joint GP only with it."""
        effects = get_additive_effects(self.structure)
        joint_count = len(self.structure.components[0].starts)
        assert effects
        effect_counts = np.arange(len(effects.features.used_inputs) + 1)
        available_counts = effect_counts + joint_count - effect_counts[-1]
        weights = np.exp(compute_log_size_prior(effect_counts[-1])) / (available_counts + 1)
        return (np.arange(joint_count + 1)[:, None] <= available_counts) * weights + 1e-300

    @cached_property
    def _prior_draws(self) -> tuple[Floats, Floats]:
        draws, log_weights = self._weighted_prior
        log_t = np.log(self.structure.components[0].bandwidths.compute_overall_t(draws))
        order = np.argsort(log_t)[: np.isfinite(log_t).sum()]
        return log_t[order], softmax(log_weights[order])


def _list_noise_covariates(noise_basis: LogVarianceBasis, names: Sequence[str]) -> list[str]:
    """Return the names of the noise covariates, omitting inputs used only to estimate f's mean."""
    if not isinstance(noise_basis, AdditiveNoise):
        return [names[j] for j in noise_basis.inputs]
    has_mean = len(noise_basis.knots) > 0
    basis = noise_basis.basis.select_columns(
        np.abs(noise_basis.weights[:, int(has_mean) :]).sum(1) > 0
    )
    return [names[j] for j in basis.used_inputs] + ["the mean"] * has_mean


def _format_fractions(fractions: dict[str, float]) -> str:
    """Format `fractions` in descending order, as percentages rounded to sum to 100."""
    ranked = sorted(fractions, key=lambda label: -fractions[label])
    percents = np.diff(np.rint(100 * np.cumsum([fractions[label] for label in ranked])), prepend=0)
    labels = map("{} ({:.0f}%)".format, ranked, percents) if len(ranked) > 1 else ranked
    return ", ".join(labels)


def _compute_bin_masses(ascending: Floats, weights: Floats, edges: Floats) -> Floats:
    return np.diff(np.interp(edges, ascending, np.cumsum(weights) - weights / 2, left=0))
