"""The missing inputs of the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data.missing.copula import Copula
from gpwidget.data.schema import Schema

_BATCH_ENTRIES = 2_000_000


@dataclass(frozen=True)
class MissingValues:
    mask: Bools  # True where a value is missing, shaped (row, input)
    copula: Copula
    # Per row, the noise variance multiplier for its missing values; None until it is fitted.
    inflation: Floats | None = None
    # Per row, the mean of the standardised f over its imputations, minus f at its mean features.
    bias: Floats | None = None

    @classmethod
    def impute_in_place(cls, values: Floats, schema: Schema) -> "MissingValues | None":
        """Replace each NaN in `values`, in place, by the imputation closest to their mean.

        Imputations are observed values, so each column keeps its range and its distinct values.
        """
        missing = np.isnan(values)
        if not missing.any():
            return None
        copula = Copula.from_values(values, schema)
        for rows in np.array_split(values, min(1 + values.size // _BATCH_ENTRIES, len(values))):
            draws = copula.draw_imputations(rows)
            rows[np.isnan(rows)] = select_central_draws(draws)
        return cls(missing, copula)

    def select_rows(self, rows: Ints) -> "MissingValues":
        inflation = None if self.inflation is None else self.inflation[rows]
        bias = None if self.bias is None else self.bias[rows]
        return replace(self, mask=self.mask[rows], inflation=inflation, bias=bias)

    def restore_nans(self, values: Floats) -> Floats:
        return np.where(self.mask, np.nan, values)


def select_central_draws(draws: Floats) -> Floats:
    ascending = np.sort(draws, axis=0)
    nearest = np.abs(ascending - ascending.mean(axis=0)).argmin(axis=0)
    return ascending[nearest, np.arange(draws.shape[1])]
