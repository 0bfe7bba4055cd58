"""a * b: the main effects and the product of two inputs, under a wide prior."""

from dataclasses import dataclass

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.data.table import Table
from gpwidget.model.bandwidths import Bandwidths
from gpwidget.model.features import Features
from gpwidget.model.log_priors import EXTRA_AMPLITUDE_PRIOR
from gpwidget.model.products import Indicators, InputBasis, Product, StandardScore
from gpwidget.model.structure import Component

# The prior sd of a coefficient is twice that of a slope which would explain all of y.
WIDE_VARIANCE = 4.0
# With fewer rows per coefficient a wide prior would overfit, so their variance is learned.
_MIN_ROWS_PER_COEFFICIENT = 5
# Further interactions are left to the joint GP.
_MAX_COLUMNS = 300


@dataclass(frozen=True)
class Interactions(Features):
    terms: tuple[Product, ...]

    def __call__(self, values: Floats) -> Floats:
        return np.asfortranarray(np.hstack([term(values) for term in self.terms]))

    @property
    def starts(self) -> Ints:
        return np.zeros(1, np.intp)

    def compute_input_slopes(self, values: Floats, slopes: Floats) -> Floats:
        return slopes @ self._compute_jacobian(values)

    def compute_metric(self, values: Floats, precisions: Floats) -> Floats:
        return precisions @ self._compute_jacobian(values) ** 2

    def _compute_jacobian(self, values: Floats) -> Floats:
        """Return the features' slopes, shaped (row, feature, input); `shapes` are inputs' sds."""
        slopes = (
            np.hstack([term.compute_slopes(values, input, sd) for term in self.terms])
            for input, sd in zip(self.inputs, self.shapes, strict=True)
        )
        return np.stack(list(slopes), axis=2)


def build_interactions(table: Table) -> list[Component]:
    """Return one component for the interactions that the formula writes, or an empty list."""
    schema, values = table.schema, table.values
    terms: dict[tuple[int, ...], Product] = {}
    for names in schema.recipe.interactions if schema.recipe else ():
        pair = tuple(schema.positions[name] for name in names)
        if table.varying[list(pair)].all() and schema.wrapping.isdisjoint(pair):
            bases = {j: _build_basis(table, j) for j in pair}
            extended = terms | {
                inputs: Product(inputs, tuple(bases[j] for j in inputs))
                for inputs in (pair[:1], pair[1:], pair)
            }
            if sum(len(term.frequencies) for term in extended.values()) <= _MAX_COLUMNS:
                terms = extended
    if not terms:
        return []
    inputs = np.unique(np.concatenate(list(terms)))
    features = Interactions(inputs, values[:, inputs].std(axis=0), tuple(terms.values()))
    rank = np.linalg.matrix_rank(features(values[:: 1 + len(values) // 2000]))
    row_count = len(values) if table.trials is None else table.trials.sum()
    is_identified = _MIN_ROWS_PER_COEFFICIENT * rank <= row_count
    variance = WIDE_VARIANCE if is_identified else EXTRA_AMPLITUDE_PRIOR
    return [Component(features, "linear", Bandwidths(), variance, "interactions")]


def _build_basis(table: Table, input: int) -> InputBasis:
    schema, column = table.schema, table.values[:, input]
    if input in schema.levels and input not in schema.ordered:
        counts = np.bincount(column.astype(np.intp), minlength=len(schema.levels[input]) + 1)
        return Indicators(counts / len(column))
    sd = float(column.std())
    return StandardScore(float(column.mean()), sd, 2 * float(np.ptp(column)) / sd)
