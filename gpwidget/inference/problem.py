"""The data and the settings that define one fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data.formulas import grouping
from gpwidget.data.replicates import Groups, apply_noise_floor, group_rows, has_excess_weighted_ties
from gpwidget.data.table import Table
from gpwidget.families.family import Family
from gpwidget.families.gaussian import Gaussian
from gpwidget.families.student import PseudoData, Tails
from gpwidget.model.assembly import assemble_structures, build_noise_prior, compute_standardisation
from gpwidget.model.observations import Observations
from gpwidget.model.settings import ModelSettings, check_choice, is_number
from gpwidget.model.structure import Structure
from gpwidget.model.terms.groups import count_effects_by_id
from gpwidget.model.transforms import PowerTransform
from gpwidget.runtime.memory import check_available_memory
from gpwidget.solvers import SOLVERS, select_default_solver
from gpwidget.solvers.groups.solver import MAX_OTHER_EFFECTS
from gpwidget.solvers.plans import ALWAYS_DENSE_ROWS, estimate_conditioning_memory

MAX_CHAINS = 64
MAX_DRAWS = 1_000_000
# Evaluations above this many bytes run sequentially, each on all threads.
_MAX_EXTRA_THREAD_BYTES = 9e8


@dataclass(frozen=True)
class SamplerSettings:
    """The sampler's parameters, as documented in `GPRegressor`. `seed` determines all draws."""

    solver: str = "auto"
    sampler: str = "auto"
    draws: str | int = "auto"
    chains: int = 4
    warmup: str | int = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", *SOLVERS))
        check_choice("sampler", self.sampler, ("auto", "plain"))
        check_count("chains", self.chains, 1, MAX_CHAINS)
        for name, value, minimum in (("draws", self.draws, 1), ("warmup", self.warmup, 0)):
            if not (isinstance(value, str) and value == "auto"):
                check_count(name, value, minimum, MAX_DRAWS, ' or "auto"')


def check_count(name: str, value: Any, minimum: int, maximum: int, other: str = "") -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not minimum <= int(value) <= maximum
    ):
        raise ValueError(
            f"{name} must be a whole number from {minimum} to {maximum:,}{other}; got {value!r}."
        )


@dataclass(frozen=True)
class Problem:
    """A fit problem for a Gaussian response; `latent_problems` has the other families."""

    has_noise: ClassVar[bool] = True
    has_sites: ClassVar[bool] = False  # whether expectation propagation approximates the likelihood
    may_add_terms: ClassVar[bool] = True  # whether trend and season terms may be added

    table: Table
    model: ModelSettings
    sampling: SamplerSettings
    pseudo: PseudoData | None = field(default=None, kw_only=True)

    @property
    def family(self) -> Family:
        return Gaussian(tails=self.tails)

    @property
    def tails(self) -> Tails | None:
        return self.pseudo.tails if self.pseudo else None

    @property
    def y(self) -> Floats:
        """The responses to fit: `pseudo.y` if there are pseudo-data, otherwise `table.y`."""
        return self.pseudo.y if self.pseudo else self.table.y

    @property
    def outlying(self) -> Bools:
        return self.pseudo.outlying if self.pseudo else np.zeros(len(self.table.y), bool)

    @property
    def extra_variance(self) -> float:
        return self.pseudo.extra_variance if self.pseudo else 0.0

    @property
    def known_noise_sd(self) -> Floats:
        """Each row's known noise sd, with any extra noise; 1 if it is not known."""
        if self.table.noise_sd is None:
            return np.ones(len(self.y))
        return apply_noise_floor(np.hypot(self.table.noise_sd, self.extra_variance**0.5), self.y)

    @cached_property
    def typical_offset(self) -> float:
        """The typical offset, which is included in each structure's `centre`."""
        return (
            0.0
            if self.table.offset is None
            else self.family.compute_typical_offset(self.table.offset)
        )

    @cached_property
    def offsets(self) -> Floats:
        """Each row's offset minus the typical offset."""
        offset = self.table.offset
        return np.zeros(len(self.table.y)) if offset is None else offset - self.typical_offset

    @property
    def censoring(self) -> Floats | None:
        return self.table.censoring

    @property
    def is_exact(self) -> Bools:
        """A mask of the rows whose response is f plus noise, and not a count or a limit."""
        censoring = self.censoring
        return np.full(len(self.y), self.has_noise) if censoring is None else censoring == 0

    @cached_property
    def weights(self) -> Floats:
        """The factor on each row's log likelihood.

        Equal repeats of a continuous response imply a noise variance of 0 if f can interpolate
        them, so such weights are rescaled to a mean of 1.
        """
        table, weights, rows = self.table, self.table.weights, self.is_exact
        if weights is None:
            return np.ones(len(table.y))
        is_parametric = {term.kind for term in table.terms} - {grouping.KIND} == {"linear"}
        is_known = table.noise_sd is not None or is_number(self.model.noise_sd)
        if is_parametric or is_known or weights[rows].sum() <= (1 + 1e-6) * rows.sum():
            return weights
        is_degenerate = has_excess_weighted_ties(table.keys[rows], table.y[rows], weights[rows])
        return weights / weights[rows].mean() if is_degenerate else weights

    @cached_property
    def left_out_weights(self) -> Floats:
        """The weight that leave-one-out removes: 1 if all `weights` are whole numbers, else all."""
        return self.weights if (self.weights % 1).any() else np.ones(len(self.weights))

    @cached_property
    def groups(self) -> Groups:
        noise_sd = None if self.table.noise_sd is None else self.known_noise_sd
        pseudo_data = self.y - self.offsets, self.outlying
        y = self.table.y - self.offsets
        return group_rows(self.table.keys, y, noise_sd, True, pseudo_data, self.weights)

    @cached_property
    def standardisation(self) -> tuple[float, float]:
        y = self.y - self.offsets - self.typical_offset
        rows = self.groups.counted
        centre, scale = compute_standardisation(y[rows], self.model, self.weights[rows])
        return centre + self.typical_offset, scale * self.scale_factor

    @property
    def scale_factor(self) -> float:
        """The ratio of the sd of f plus noise to the sd of the recorded responses."""
        return 1.0

    @cached_property
    def observations(self) -> Observations:
        rows = Observations.from_groups(self.table.values, self.groups, *self.standardisation)
        return rows.with_missing_values(self.table.missing_values, self.groups)

    def build_observations(self, structure: Structure) -> Observations:
        """Return the observations under the transform, centre and scale of `structure`."""
        problem = self.apply_transform(structure.transform)
        rows, (centre, scale) = problem.observations, problem.standardisation
        if (centre, scale) == (structure.centre, structure.scale) or not self.has_noise:
            return rows
        ratio = scale / structure.scale
        y = rows.y * ratio + (centre - structure.centre) / structure.scale
        return rows.with_response(y=y, scatter=rows.scatter * ratio**2)

    def standardise_structure(self, structure: Structure) -> Structure:
        """Return `structure` with the centre and scale of this response, and matching priors."""
        centre, scale = self.apply_transform(structure.transform).standardisation
        if not self.has_noise:
            return replace(structure, centre=centre)
        resolution = self.resolution / self.compute_response_unit(structure)
        noise = build_noise_prior(self.model, self.table, scale, resolution)
        if not isinstance(self.model.amplitude, str):
            structure = structure.with_joint(variance=(self.model.amplitude / scale) ** 2)
        return replace(structure, centre=centre, scale=scale, noise=noise)

    @cached_property
    def resolution(self) -> float:
        """The smallest difference between two responses, if most responses tie; otherwise 0."""
        distinct = np.unique(self.table.y[self.groups.counted])
        is_rounded = 1 < len(distinct) <= np.maximum(self.weights, 1) @ self.groups.counted / 2
        return float(np.diff(distinct).min()) if is_rounded else 0.0

    def select_rows(self, indices: Ints) -> "Problem":
        """Return the problem for the table's rows at `indices`, without pseudo-data."""
        return replace(self, table=self.table.select_rows(indices), pseudo=None)

    def compute_loo_moments(
        self, mean: Floats, variance: Floats, noise: Floats, rows: Ints | slice = slice(None)
    ) -> tuple[Floats, Floats, Floats]:
        """Return the leave-one-out mean and variance of f and the noise variance at `rows`.

        The arguments hold the leave-one-group-out values for each group of replicates.
        """
        groups, offsets, noise_sd = self.groups, self.offsets[rows], self.known_noise_sd[rows]
        group, y = groups.group[rows], self.y[rows] - offsets
        fitted = ~self.outlying[rows] * self.left_out_weights[rows]
        mean = mean[group]
        variance = variance[group]
        noise = noise[group]
        weight = fitted / noise_sd**2
        # Condition on the row's other replicates.
        replicate_weight = np.maximum(groups.weight[group] - weight, 0) * (
            groups.count[group] > fitted
        )
        weighted_residual = replicate_weight * (groups.mean[group] - mean) + weight * (
            groups.mean[group] - y
        )
        variance = variance * (noise / (noise + variance * replicate_weight))
        return (
            offsets + mean + variance / noise * weighted_residual * (replicate_weight > 0),
            variance,
            noise * noise_sd**2,
        )

    def apply_transform(self, transform: PowerTransform | None) -> "Problem":
        """Return the problem with `transform` applied to y, cached per transform."""
        if transform is None:
            return self
        if self.table.offset is not None:
            raise ValueError("An offset is in y's units, so y cannot be transformed.")
        if transform not in self._transformed_problems:
            table = replace(self.table, y=transform(self.table.y))
            pseudo = self.pseudo and replace(self.pseudo, y=transform(self.y))
            self._transformed_problems[transform] = replace(self, table=table, pseudo=pseudo)
        return self._transformed_problems[transform]

    def compute_response_unit(self, structure: Structure) -> float:
        """Return the derivative of y with respect to its transform, at the mean response."""
        if structure.transform is None:
            return 1.0
        return float(np.exp(-structure.transform.compute_log_jacobian(np.array(self.y.mean()))))

    def compute_slope_unit(self, structure: Structure, point: Floats) -> float:
        """Return the factor that converts a slope of f to the units of the coefficients."""
        return self.compute_response_unit(structure)

    @cached_property
    def _transformed_problems(self) -> dict[PowerTransform, "Problem"]:
        return {}

    @property
    def is_additive(self) -> bool:
        """Whether additive effects are used, which requires default settings for f."""
        model = self.model
        unspecified = all(each == "auto" for each in (model.additive, model.prior, model.amplitude))
        return unspecified and not self.table.has_components and model.mean != "linear"

    @property
    def may_transform(self) -> bool:
        """Whether y may be transformed, which requires that no setting is in y's units."""
        model, table = self.model, self.table
        unspecified = model.transform == "auto" and model.prior == "auto" and self.has_noise
        learned = all(isinstance(v, str) for v in (model.noise_sd, model.amplitude, model.mean))
        given = table.noise_sd is not None or table.offset is not None
        # An outlier must have a positive density under the transform.
        given = given or bool((table.y[self.outlying] <= 0).any())
        return unspecified and learned and not (given or table.schema.target.transform)

    @property
    def may_tune_power(self) -> bool:
        return True

    @property
    def initial_transform(self) -> PowerTransform | None:
        """The transform of y at which the search starts."""
        y = self.table.y
        is_usable = self.may_transform and y.min() >= 0 < np.ptp(y)
        return PowerTransform.from_responses(y, 1.0) if is_usable else None

    @property
    def is_robust(self) -> bool:
        """Whether outliers, heavy tails or noise beyond the known sds are allowed."""
        model = self.model
        unspecified = model.prior == "auto" and isinstance(model.noise_sd, str)
        is_supported = self.has_noise and self.table.censoring is None
        return is_supported and (unspecified if model.robust == "auto" else bool(model.robust))

    @property
    def initial_lengthscales(self) -> Floats | None:
        """An initial estimate of each input's lengthscale in sds, or None."""
        return None

    def build_structures(self) -> list[Structure]:
        table = replace(self.table, y=self.y)
        return assemble_structures(
            table, self.observations.values, self.model, *self.standardisation
        )

    def limit_amplitudes(self, structure: Structure) -> Structure:
        """Return `structure` with the family's upper bounds on its variances."""
        return structure

    def select_solver(self, row_count: int | None = None) -> str:
        """Return the solver's name for `row_count` distinct rows, by default all of them."""
        name = self.sampling.solver
        if row_count or name == "auto":
            name = select_default_solver(row_count or len(self.observations))
        return self._adapt_solver_to_groups(
            "lowrank" if self.has_sites and name != "exact" else name
        )

    def check_memory(self, threads: int) -> int:
        """Return how many of `threads` can evaluate concurrently in the available memory."""
        rows, inputs = self.observations.values.shape
        schema = self.table.schema
        features = inputs + sum(
            len(levels) for j, levels in schema.levels.items() if j not in schema.ids
        )
        name = self.select_solver()
        evaluation_bytes = SOLVERS[name].estimate_memory(rows, features)
        available_bytes = check_available_memory(
            evaluation_bytes + estimate_conditioning_memory(rows),
            f'The "{name}" solver, on {rows:,} distinct rows of {features:,} columns,',
            'solver="auto"'
            if self.sampling.solver not in ("auto", select_default_solver(rows))
            else "fewer rows or columns",
        )
        return min(
            threads, 1 + int(min(available_bytes / 2, _MAX_EXTRA_THREAD_BYTES) / evaluation_bytes)
        )

    def _adapt_solver_to_groups(self, solver: str) -> str:
        """Return `solver`, or the closest one that supports the table's group effects."""
        if solver == "exact" or not self.table.schema.ids:
            return solver
        if self.sampling.solver == "vecchia":
            raise ValueError('Group effects take solver="auto", "exact" or "lowrank".')
        others = sum(count_effects_by_id(self.table)[1:])
        if others <= MAX_OTHER_EFFECTS:
            return "lowrank"
        if len(self.observations) > ALWAYS_DENSE_ROWS or self.sampling.solver == "lowrank":
            raise ValueError(
                f"Beyond {ALWAYS_DENSE_ROWS:,} distinct rows, or with the low-rank solver, one id "
                f"may have any number of groups, but the others at most {MAX_OTHER_EFFECTS} "
                f"effects between them; they have {others:,}. Leave such a term out, or use fewer "
                "rows."
            )
        return "exact"

    def check_draws(self, draws: int, structures: list[Structure]) -> None:
        """Raise MemoryError unless memory holds the 3 copies of the draws that diagnostics use."""
        chains, size = self.sampling.chains, max(s.layout.size for s in structures)
        description = f"Keeping {chains} chains of {draws:,} draws"
        check_available_memory(
            3 * 8.0 * chains * draws * (size + 2), description, "fewer draws or chains"
        )
