"""The Gaussian process at one draw, conditioned on the data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data.formulas.grouping import POPULATION
from gpwidget.families.distributions import Normal
from gpwidget.families.family import Family
from gpwidget.families.gaussian import Gaussian
from gpwidget.inference.latent_problems import compute_row_cavities
from gpwidget.inference.log_likelihood import LogLikelihood
from gpwidget.inference.problem import Problem
from gpwidget.model.log_priors import LogPrior
from gpwidget.model.structure import scale_features
from gpwidget.model.terms.groups import get_group_designs
from gpwidget.runtime.tasks import parallel_map
from gpwidget.solvers.dense import Conditioned
from gpwidget.solvers.latent.expectation_propagation import ExpectationPropagation, Sites
from gpwidget.solvers.latent.held_sites import HeldSites


class ConditionalGP:
    """`values` are rows as `Schema.encode` gives them; `features`, if given, are the structure's
    features of those rows, which draws can share. A `component` is one additive term of f,
    without the constant. f is in y's units, or in those of the structure's transform of y.
    """

    def __init__(self, problem: Problem, likelihood: LogLikelihood, point: Floats) -> None:
        self.problem, self.point, self.structure = problem, point, likelihood.structure
        self.likelihood, self.covariance = likelihood, likelihood.build_covariance(point)
        self.conditional = likelihood.solver.condition_on_data(self.covariance)
        self.scales = self.structure.compute_scales(point, likelihood.features)
        self._jitter = self.structure.compute_jitter(point)
        self._rows_per_group = max(float(likelihood.observations.count.mean()), 1)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.problem, self.likelihood, self.point)

    @property
    def family(self) -> Family:
        family, transform = self.problem.family, self.structure.transform
        return replace(family, transform=transform) if isinstance(family, Gaussian) else family

    @property
    def used_inputs(self) -> Bools:
        """A mask of the inputs of f and, under a transform, of the noise variance."""
        used = self.structure.is_included(self.point, len(self.problem.table.varying))
        if self.structure.transform and self.structure.log_variance_basis:
            used[self.structure.log_variance_basis.inputs] = True
        return used

    @property
    def variance_inflation(self) -> float:
        """The factor on every variance that the conditional's leave-one-out check estimates."""
        noise, variance = self.structure.noise, self.structure.components[0].variance
        learned = isinstance(noise, LogPrior) and isinstance(variance, LogPrior)
        if self.problem.has_sites or not learned:
            return 1.0
        # The check uses only group means, so exclude the replicates' degrees of freedom.
        return 1 + (self.conditional.variance_inflation - 1) / self._rows_per_group

    @property
    def variance_unit(self) -> float:
        """The factor that converts a variance from the solver's units to the user's."""
        return self.structure.scale**2 * self.variance_inflation

    def sort_by_partition(self, values: Floats) -> Ints:
        """Return an order of the rows in which those of one partition are adjacent."""
        indices = np.arange(len(values))
        partitions = self.conditional.split_queries(
            self.scale_queries(self.structure.compute_features(values))
        )
        return np.concatenate([indices[rows] for rows, _ in partitions])

    def predict_mean(
        self, values: Floats, component: int | None = None, features: list[Floats] | None = None
    ) -> Floats:
        mean = np.empty(len(values))

        def fill_rows(rows: Ints | slice, dense: Conditioned, queries: list[Floats]) -> None:
            mean[rows] = dense.predict_mean(queries, component)

        self.map_partitions(fill_rows, values, features)
        return self._rescale_mean(mean, component)

    def predict_moments(
        self, values: Floats, component: int | None = None, features: list[Floats] | None = None
    ) -> tuple[Floats, Floats]:
        """Return the mean and variance of f, or of its `component`, at `values`."""
        mean, variance = np.empty((2, len(values)))

        def fill_rows(rows: Ints | slice, dense: Conditioned, queries: list[Floats]) -> None:
            mean[rows], variance[rows] = dense.predict_moments(queries, component)

        self.map_partitions(fill_rows, values, features)
        variance += self._compute_detail_variance(values, component)
        return self._rescale_mean(mean, component), variance * self.variance_unit

    def predict_joint(
        self, values: Floats, component: int | None = None, rough: bool = False
    ) -> tuple[Floats, Floats]:
        """Return f's mean and covariance. On large data, `rough` skips the local corrections."""
        queries = self.scale_joint_queries(self.compute_joint_features(values))
        mean, covariance = self.conditional.get_joint_conditional(queries).predict_joint(
            queries, component
        )
        if not rough:
            np.einsum("ii->i", covariance)[:] += self._compute_detail_variance(values, component)
        if self.conditional.is_local and not rough:
            # Take correlations from the shared conditional, and moments from each row's partition.
            mean, variance = self.predict_moments(values, component)
            sd_ratios = np.sqrt(
                variance / np.maximum(covariance.diagonal(), 1e-14 * variance + 1e-300)
            )
            return mean, covariance * sd_ratios * sd_ratios[:, None]
        return self._rescale_mean(mean, component), covariance * self.variance_unit

    def compute_sum_variances(
        self,
        values: Floats,
        weights: Floats,
        component: int | None,
        features: list[Floats] | None = None,
    ) -> Floats:
        """Return the variance of `weights @ f`. `features` are from `compute_joint_features`."""
        queries = self.scale_joint_queries(features or self.compute_joint_features(values))
        dense = self.conditional.get_joint_conditional(queries)
        return dense.compute_sum_variances(queries, weights, component) * self.variance_unit

    def compute_noise_variance(self, values: Floats, basis: Floats | None = None) -> Floats:
        """Return the noise variance, which is 1 if the noise is known per row. `basis`, if given,
        is the structure's noise basis at `values`."""
        basis = self.structure.compute_noise_basis(values) if basis is None else basis
        variance = self.structure.compute_noise_variance(self.point, basis)
        return (variance * (1 - self.structure.detail) + self._jitter) * self.variance_unit

    def compute_group_variances(self, values: Floats) -> Floats:
        """Return f's between-group variance, shaped (2, row): at population rows, and at rows of a
        new group. It is 0 at other rows."""
        total, levels = np.zeros((2, len(values))), self.problem.table.schema.levels
        for index, design in get_group_designs(self.structure).items():
            squares, id = (design.build_columns(values) ** 2).sum(axis=1), design.inputs[0]
            masks = values[:, id] == POPULATION, values[:, id] >= len(levels[id])
            total += self.covariance.parts[index].variance * squares * masks
        return total * self.variance_unit

    def compute_sites(self) -> Sites:
        solver = self.likelihood.solver
        assert isinstance(solver, ExpectationPropagation | HeldSites)
        return solver.compute_sites(self.covariance)

    def compute_loo_moments(
        self, rows: Ints | slice = slice(None)
    ) -> tuple[Floats, Floats, Floats]:
        """Return f's mean and variance at the table's `rows`, each conditioned on the data without
        that row and its duplicates, and the rows' noise variance."""
        problem = self.problem.apply_transform(self.structure.transform)
        mean, variance = self.conditional.compute_loo_moments()
        if problem.has_sites:
            level = float(self.structure.compute_noise_variance(self.point))
            f = compute_row_cavities(
                problem, Normal(mean, variance), self.compute_sites, level, rows
            )
            noise = self.structure.compute_noise_variance(self.point, self.likelihood.basis)
            noise = (noise * problem.observations.inflation)[problem.groups.group[rows]]
            mean, unit = (
                self._rescale_mean(f.mean, None) + problem.offsets[rows],
                self.variance_unit,
            )
            return mean, f.variance * unit, noise * unit * problem.known_noise_sd[rows] ** 2
        mean = mean + problem.observations.bias
        unit, noise = self.variance_unit, self.covariance.noise * problem.groups.weight
        return problem.compute_loo_moments(
            self._rescale_mean(mean, None), variance * unit, noise * unit, rows
        )

    def _compute_detail_variance(self, values: Floats, component: int | None) -> Floats | float:
        """Return the variance of f that the likelihood counts as noise; 0 for any `component`."""
        structure = self.structure
        if component is not None or not structure.detail:
            return 0.0
        return structure.detail * structure.compute_noise_variance(
            self.point, structure.compute_noise_basis(values)
        )

    def _rescale_mean(self, mean: Floats, component: int | None) -> Floats:
        return mean * self.structure.scale + (self.structure.centre if component is None else 0)

    def scale_queries(self, features: list[Floats]) -> list[Floats]:
        return list(map(scale_features, features, self.scales))

    def compute_joint_features(self, values: Floats) -> list[Floats]:
        """Return features with a separate column per unseen level, so that those are distinct."""
        return [part.features.transform_jointly(values) for part in self.structure.components]

    def scale_joint_queries(self, features: list[Floats]) -> list[Floats]:
        return [
            scale_features(columns, scales.take(np.arange(columns.shape[1]), mode="clip"))
            for columns, scales in zip(features, self.scales, strict=True)
        ]

    def map_partitions(
        self,
        task: Callable[[Ints | slice, Conditioned, list[Floats]], None],
        values: Floats,
        features: list[Floats] | None,
    ) -> None:
        queries = self.scale_queries(features or self.structure.compute_features(values))

        def run_task(partition: tuple[Ints | slice, Conditioned]) -> None:
            task(*partition, [np.asfortranarray(query[partition[0]]) for query in queries])

        parallel_map(run_task, self.conditional.split_queries(queries))
