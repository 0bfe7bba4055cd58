"""Fit problems for labels, counts and densities."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from gpwidget._types import Floats, Ints
from gpwidget.data.messages import format_count, format_list
from gpwidget.data.replicates import Groups, group_rows, sort_rows
from gpwidget.data.rounding import resolve_ties
from gpwidget.families import FAMILIES
from gpwidget.families.cells import MAX_CELLS, Cells
from gpwidget.families.distributions import Normal
from gpwidget.families.family import Counts, LatentFamily, LatentObservations
from gpwidget.families.reference import Adjustments
from gpwidget.families.zero_inflated import ZeroInflatedPoisson
from gpwidget.inference.problem import Problem
from gpwidget.model.assembly import assemble_structures
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.log_priors import LogPrior, make_beta_prime
from gpwidget.model.structure import Component, Structure
from gpwidget.model.terms import scalings
from gpwidget.solvers.latent.expectation_propagation import Sites

# The likelihood does not bound the amplitude for separable labels or all-zero counts.
_MAX_AMPLITUDE = 50.0
# The dispersion's prior is flat in the sd near 0, so a dispersion of 0 keeps a positive density.
_DISPERSION_PRIOR = make_beta_prime(0.5, 1.0, log(0.5)).with_bounds(log(1e-14), log(100))


@dataclass(frozen=True)
class LatentProblem(Problem):
    """A problem for counts whose rate is a function of f. f is unscaled, in the link's units."""

    has_noise: ClassVar[bool] = False
    has_sites: ClassVar[bool] = True

    family_name: str
    dispersion: bool  # whether overdispersion is allowed
    may_inflate_zeros: bool = field(default=False, kw_only=True)
    zero_inflation: float = field(default=0.0, kw_only=True)  # the probability of an extra zero

    @cached_property
    def family(self) -> LatentFamily:
        if self.zero_inflation:
            return ZeroInflatedPoisson(True, self.zero_inflation, float(self.weights.sum()))
        family = FAMILIES[self.family_name]
        assert isinstance(family, LatentFamily)
        return replace(family, dispersed=self.dispersion and family.can_disperse(self.table))

    @cached_property
    def events(self) -> tuple[Floats, Floats]:
        """Each row's count to fit, and its trials or exposure."""
        y, trials = self.y, self.table.trials
        if trials is not None:
            return np.round(y * trials), trials
        return y, np.exp(self.offsets * self.family.offset_is_size)

    @property
    def is_robust(self) -> bool:
        is_count = self.table.schema.target.kind == "count"
        return is_count and self.model.prior == "auto" and bool(self.model.robust)

    @property
    def sums_rows(self) -> bool:
        """Whether a group's counts are summed. Otherwise its rows are identical repeats."""
        return self.family.pools_dispersed_rows or not self.family.dispersed

    @cached_property
    def groups(self) -> Groups:
        """The groups of rows that can be pooled without loss of information."""
        family, table, keys = self.family, self.table, []
        if table.offset is not None and (family.dispersed or not family.offset_is_size):
            keys.append(table.offset)
        if not self.sums_rows:
            keys += self.events
        values = np.column_stack([table.keys, *keys]) if keys else table.keys
        return group_rows(values, table.y, drop_copies=False, row_weights=self.weights)

    @cached_property
    def observations(self) -> Counts:
        family, group, first = self.family, self.groups.group, self.groups.first
        y, size = (
            np.bincount(group, column * self.weights).astype(float) for column in self.events
        )
        counts = Counts.from_pooled(self.table.values[first], y, size, family)
        offset = self.offsets[first] * (not family.offset_is_size)
        if self.sums_rows:
            counts = replace(counts, weight=self.groups.count, offset=offset)
        else:
            y, size = (column[first] for column in self.events)
            counts = replace(counts, y=y, size=size, offset=offset, repeats=self.groups.count)
        counts = counts.with_missing_values(self.table.missing_values, self.groups)
        if not (family.dispersed and family.pools_dispersed_rows):
            return counts
        # Encode (count, inflation) as a complex number, so that np.unique sorts a 1-D array.
        pairs = self.events[0] + 1j * counts.inflation[group]
        kinds, kind_indices = np.unique(pairs, return_inverse=True)
        tally = csr_array((self.weights, (group, kind_indices)))
        return replace(counts, responses=np.array([kinds.real, kinds.imag]), frequency_matrix=tally)

    @cached_property
    def standardisation(self) -> tuple[float, float]:
        return self.observations.centre, 1.0

    def build_structures(self) -> list[Structure]:
        self.family.validate_table(self.table)
        values = self.observations.values
        order, starts = sort_rows(values)
        structures = assemble_structures(
            self.table, values[np.sort(order[starts])], self.model, *self.standardisation
        )
        return [self._adapt_structure(structure) for structure in structures]

    def limit_amplitudes(self, structure: Structure) -> Structure:
        max_log_variance = 2 * log(_MAX_AMPLITUDE)

        def limit_prior(prior: Any) -> Any:
            is_learned = isinstance(prior, LogPrior)
            return replace(prior, upper=max_log_variance) if is_learned else prior

        components = (
            replace(c, variance=limit_prior(c.variance), roughness=limit_prior(c.roughness))
            for c in structure.components
        )
        return replace(structure, components=tuple(components))

    def _adapt_structure(self, structure: Structure) -> Structure:
        if self.model.amplitude == "auto":
            prior = make_beta_prime(1.0, 1.0, log(self.family.typical_variance))
            structure = structure.with_joint(variance=prior)
        noise = _DISPERSION_PRIOR if self.family.dispersed else structure.noise
        return self.limit_amplitudes(
            replace(structure, noise=noise, offset=self.family.level_variance)
        )


def compute_row_cavities(
    problem: Problem,
    cavity: Normal,
    get_sites: Callable[[], Sites],
    noise: float,
    rows: Ints | slice,
) -> Normal:
    """Return f at the table's `rows`, each left out, from the `cavity` of each pooled row."""
    pooled, group = problem.observations, problem.groups.group[rows]
    mean, variance, weights = (
        cavity.mean[group],
        cavity.variance[group],
        problem.left_out_weights[rows],
    )
    if isinstance(problem, LatentProblem) and problem.sums_rows:
        y, size = (column[rows] for column in problem.events)
        cavity = Normal(mean, variance)
        return problem.observations.compute_row_cavities(group, y, size, cavity, noise, weights)
    assert isinstance(pooled, LatentObservations)
    if (fraction := np.maximum(1 - weights / pooled.repeats[group], 0)).any():
        sites = get_sites()
        sites = Sites(sites.precision[group], sites.y[group])
        mean, variance = sites.update_cavities(mean, variance, fraction)
    return Normal(mean, variance)


@dataclass(frozen=True)
class DensityProblem(LatentProblem):
    """A density estimation problem, whose observations are the row counts of `cells`."""

    may_add_terms: ClassVar[bool] = False

    bounds: Floats  # the lower and the upper bounds, as two rows

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        """The dequantised rows, and each input's rounding step."""
        self._validate_table()
        return resolve_ties(self.table.values, *self.bounds)

    @cached_property
    def cells(self) -> Cells:
        values, steps = self.points
        # Sorted, so that the pilot's sample does not depend on the order of the rows.
        return Cells.from_points(values[np.argsort(values[:, 0])], steps, *self.bounds)

    @property
    def is_additive(self) -> bool:
        """False, since g0 already models each column's marginal."""
        return False

    @property
    def initial_lengthscales(self) -> Floats:
        """Four times the kernel density estimate's bandwidths, capped at 3 sds."""
        return np.minimum(4 * self.cells.lengths, 3)

    @cached_property
    def observations(self) -> Counts:
        cells = self.cells
        expected = cells.masses * len(self.table.y)
        return Counts.from_pooled(cells.centres, cells.counts, expected, self.family)

    def _adapt_structure(self, structure: Structure) -> Structure:
        structure, reference = super()._adapt_structure(structure), self.cells.reference
        if structure.components[0].roughness:
            # Matérn 1/2 would put a cusp on the centre of every cell.
            structure = structure.with_joint(kernel="matern52", roughness=None)
        if not any(margin.fitted for margin in reference.margins):
            return structure
        features = Adjustments(np.arange(len(reference.margins)), np.zeros(0), reference)
        # The prior variance is 4 times each coefficient's sampling variance, 1 / row count.
        variance = min(4 / len(self.table.y), 0.3)
        adjustment = Component(features, "linear", Bandwidths(), variance)
        choices = (*structure.choices, ("mean", "constant"))
        return replace(structure, components=(*structure.components, adjustment), choices=choices)

    def _validate_table(self) -> None:
        values, schema = self.table.values, self.table.schema
        names = np.array(schema.names)
        if len(values) < 2:
            raise ValueError("A density needs at least 2 rows; got 1 sample.")
        if len(names) > max(MAX_CELLS):
            raise ValueError(
                f"A density takes at most {max(MAX_CELLS)} columns, not {len(names):,}. "
                "Choose some, or reduce them first, as with PCA."
            )
        if schema.levels:
            raise ValueError(
                f"A density needs numbers, but {format_list(names[list(schema.levels)])} holds "
                "labels. Leave it out, or fit one density per label."
            )
        constant = np.delete(names, scalings.find_varying_inputs(values, range(len(names))))
        if len(constant):
            raise ValueError(
                f"{format_list(constant)} is constant, so it has no density. Leave it out."
            )
        standard = (values - values.mean(axis=0)) / values.std(axis=0)
        _, sizes, axes = np.linalg.svd(standard, full_matrices=False)
        if len(values) > 2 * len(names) and sizes[-1] < 1e-9 * sizes[0]:
            raise ValueError(
                f"{format_list(names[np.abs(axes[-1]) > 1e-6])} are linear functions of each "
                "other, so they have no joint density. Leave one out."
            )
        low, high = self.bounds
        outside = (values < low) | (values > high)
        if outside.any():
            row, j = np.argwhere(outside)[0]
            raise ValueError(
                f"{format_list(names[[j]])} holds {values[row, j]:g}, outside its bounds "
                f"({low[j]:g}, {high[j]:g}); {format_count(outside.any(axis=1).sum(), 'row')} in "
                "all."
            )
