"""Evaluation of a fitted formula's inputs and response on new rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpwidget.data.formulas.captured import Captured
from gpwidget.data.formulas.expressions import Expression, require_columns
from gpwidget.data.frames import as_frame, is_frame


@dataclass(frozen=True)
class Recipe:
    """A formula bound to its training table: it computes the same terms from new rows."""

    formula: str
    inputs: tuple[str, ...]
    computed: dict[str, Expression]  # the inputs that are not plain columns
    response: Expression | None
    noise_column: str | None
    captured: Captured
    offsets: tuple[Expression, ...] = ()
    failures: Expression | None = None  # cbind()'s second argument; `response` is its first
    ids: tuple[str, ...] = ()  # the grouping inputs, which new rows may omit
    weights_column: str | None = None
    event: Expression | None = None  # Surv()'s second argument; `response` is its first
    limits: tuple[Expression | float, ...] = ()  # censored()'s lower and upper; NaN if absent
    interactions: tuple[tuple[str, str], ...] = ()  # the pairs of inputs written as a * b or a:b

    @cached_property
    def columns(self) -> dict[str, None]:
        """The source columns of all inputs, in order."""
        return dict.fromkeys(
            column for name in self.inputs for column in self._get_source_columns(name)
        )

    def find_dependent_inputs(self, column: str) -> list[str]:
        return [name for name in self.inputs if column in self._get_source_columns(name)]

    def select_source_columns(self, data: Any) -> pd.DataFrame:
        return _to_frame_with_columns(data, self.columns, self._optional_columns)[
            list(self.columns)
        ]

    def find_overlapping_inputs(self, name: str) -> list[str]:
        """Return the other inputs that share a source column with input `name`."""
        sources = set(self._get_source_columns(name))
        return [
            other
            for other in self.inputs
            if other != name and sources & {*self._get_source_columns(other)}
        ]

    def evaluate_inputs(self, data: Any) -> pd.DataFrame:
        frame = _to_frame_with_columns(data, self.columns, self._optional_columns)
        if not self.computed:
            return frame[list(self.inputs)]
        variables = self.captured.variables
        computed = {
            name: term.evaluate_rows(frame, variables) for name, term in self.computed.items()
        }
        plain = frame[[name for name in self.inputs if name not in computed]]
        return pd.concat([plain, *computed.values()], axis=1)[list(self.inputs)]

    def evaluate_response(self, data: Any) -> pd.Series:
        assert self.response is not None
        return self.evaluate_term(self.response, data)

    def evaluate_term(self, term: Expression, data: Any) -> pd.Series:
        return term.evaluate_rows(
            _to_frame_with_columns(data, term.columns), self.captured.variables
        )

    def get_noise_column(self, data: Any) -> pd.Series | None:
        """Return the `noise_column` of `data`, or None if the fit used none."""
        if self.noise_column is None:
            return None
        return _to_frame_with_columns(data, [self.noise_column])[self.noise_column]

    @cached_property
    def _optional_columns(self) -> list[str]:
        """The source columns that are used only by group ids."""
        sources = dict.fromkeys(
            column for name in self.ids for column in self._get_source_columns(name)
        )
        return [
            column for column in sources if {*self.find_dependent_inputs(column)} <= {*self.ids}
        ]

    def _get_source_columns(self, name: str) -> tuple[str, ...]:
        return self.computed[name].columns if name in self.computed else (name,)


def _to_frame_with_columns(
    data: Any, columns: Collection[str], optional: Collection[str] = ()
) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        data = data.to_dict()
    elif isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name, np.nan) for row in data] for name in names}
    if not is_frame(data):
        raise TypeError(
            "A formula finds its columns by name: give a data frame or a dict of columns, "
            f"not {type(data).__name__}."
        )
    frame = as_frame(data, columns)
    if absent := [name for name in optional if name not in frame.columns]:
        frame = frame.reindex(columns=[*frame.columns, *absent])
    if not set(frame.columns.tolist()).issuperset(columns):
        require_columns(as_frame(data), [name for name in columns if name not in optional])
    return frame
