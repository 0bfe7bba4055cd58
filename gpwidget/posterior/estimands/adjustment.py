"""A linear component under a wide prior, so that shrinkage does not bias a requested effect.

It holds the requested columns and their propensity scores, which are their predictions from the
other inputs. The scores prevent regularisation-induced confounding (Hahn, Murray and Carvalho,
2020).
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.data.messages import format_list, format_quoted, warn_about_data
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.covariance import Part
from gpwidget.model.features import Features
from gpwidget.model.kernels import KERNELS
from gpwidget.model.products import multiply_columns
from gpwidget.model.structure import Component
from gpwidget.model.terms import scalings
from gpwidget.model.terms.interactions import WIDE_VARIANCE
from gpwidget.posterior.conditional_gp import ConditionalGP
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import is_unordered, sample_row_indices

# Maps rows of raw values to columns of a design matrix.
Basis = Callable[[Floats], Floats]

_MAX_PROPENSITY_ROWS = 2000
_PENALTIES_PER_ROW = np.geomspace(1e-4, 1e2, 13)


@dataclass(frozen=True)
class Adjustment(Features):
    """The features of the added component. Gradients are not supported."""

    basis: Basis

    def __call__(self, values: Floats) -> Floats:
        return np.asfortranarray(self.basis(values))

    @property
    def starts(self) -> Ints:
        return np.zeros(1, np.intp)

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        raise NotImplementedError

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        raise NotImplementedError


def build_indicator_basis(posterior: Posterior, input: int, values: Floats) -> Basis:
    """Return a centred indicator for each of the `values` of `input`.

    A difference of two levels has the prior variance that it has for a standardised binary input.
    """
    means = np.mean(posterior.table.values[:, [input]] == values, axis=0)
    return lambda rows: np.sqrt(2) * ((rows[:, [input]] == values) - means)


def build_input_basis(posterior: Posterior, input: int, values: Floats) -> Basis:
    """Return indicators of `values` if `input` is an unordered factor, else its standard score."""
    if is_unordered(posterior, input):
        return build_indicator_basis(posterior, input, values)
    table = posterior.table
    columns = scalings.build_columns(table.values, table.schema, np.array([input]))
    features = columns(table.values)
    means, sd = features.mean(axis=0), np.sqrt(features.var(axis=0).sum())
    return lambda rows: (columns(rows) - means) / sd


def find_nested_factors(posterior: Posterior, input: int) -> list[int]:
    """Return the unordered factors whose level determines `input` in the training rows."""
    table = posterior.table
    return [
        factor
        for factor in table.schema.levels
        if factor != input
        and table.varying[factor]
        and is_unordered(posterior, factor)
        and is_function_of(table.values[:, input], table.values[:, factor])
    ]


def is_function_of(column: Floats, codes: Floats) -> bool:
    """Return True if `column` is constant within each level of `codes`."""
    indices = codes.astype(np.intp)
    by_level = np.empty(indices.max() + 1)
    by_level[indices] = column
    return np.array_equal(by_level[indices], column)


def warn_of_nesting(posterior: Posterior, input: int, factors: Sequence[int]) -> None:
    names = posterior.table.schema.names
    warn_about_data(
        f"{format_list(names[factor] for factor in factors)} is nested in "
        f"{format_quoted(names[input])}, so the data cannot separate their effects. The contrast "
        "is for a new level of the nested factor. To model its levels as a sample, write (1 | "
        f"{names[factors[0]]})."
    )


def build_adjustment(
    posterior: Posterior, blocks: Sequence[Sequence[Basis]], excluded: Collection[int]
) -> Adjustment:
    """Return the requested columns with their propensity scores.

    The columns are all products that take the constant or one column from each of the `blocks`.
    All inputs but the `excluded` count as confounders.
    """
    from sklearn.linear_model import RidgeCV

    def compute_products(rows: Floats) -> Floats:
        products = ones = np.ones((len(rows), 1))
        for block in blocks:
            columns = np.hstack([ones, *(basis(rows) for basis in block)])
            products = multiply_columns(products, columns)
        return products

    table = posterior.table
    # Cross-validation needs distinct rows, so a row's trials enter as its weight.
    indices, counts = np.unique(
        sample_row_indices(posterior)[:_MAX_PROPENSITY_ROWS], return_counts=True
    )
    rows, inputs = table.population[indices], np.arange(len(table.varying))
    confounders = np.setdiff1d(scalings.find_varying_inputs(rows, inputs), list(excluded))
    if not len(confounders):
        return Adjustment(inputs, np.zeros(0), compute_products)
    columns = scalings.build_columns(rows, table.schema, confounders)
    features = columns(rows)
    sds = np.where(np.ptp(features, axis=0), features.std(axis=0), np.inf)
    ridge = RidgeCV(len(rows) * _PENALTIES_PER_ROW, alpha_per_target=True)
    ridge.fit(features / sds, compute_products(rows)[:, 1:], counts / counts.mean())
    means, slopes = features.mean(axis=0), np.atleast_2d(ridge.coef_).T / sds[:, None]

    def compute_features(rows: Floats) -> Floats:
        return np.hstack([compute_products(rows), (columns(rows) - means) @ slopes])

    return Adjustment(inputs, np.zeros(0), compute_features)


def adjust_gp(
    gp: ConditionalGP, adjustment: Adjustment, replaced: Collection[int] = ()
) -> ConditionalGP:
    """Return `gp` conditioned again, with `adjustment` as its last component.

    The components whose indices are in `replaced` get a variance of 0.
    """
    features = gp.likelihood.observations.compute_expected_features(adjustment)
    component = Component(adjustment, "linear", Bandwidths(), WIDE_VARIANCE)
    parts = [
        replace(part, variance=0.0) if index in replaced else part
        for index, part in enumerate(gp.covariance.parts)
    ]
    parts.append(Part(KERNELS["linear"], WIDE_VARIANCE, features))
    # copy.copy would call __reduce__, which conditions on the data again.
    adjusted = object.__new__(type(gp))
    vars(adjusted).update(vars(gp))
    adjusted.structure = replace(gp.structure, components=(*gp.structure.components, component))
    adjusted.scales = [*gp.scales, np.ones(features.shape[1])]
    adjusted.covariance = replace(gp.covariance, parts=tuple(parts))
    adjusted.conditional = gp.likelihood.solver.condition_on_data(adjusted.covariance)
    return adjusted
