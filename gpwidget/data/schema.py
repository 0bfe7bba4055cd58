"""Input metadata, and the encoding of new rows consistently with the training rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Bools, Floats
from gpwidget.data import checks, misread
from gpwidget.data.columns import (
    MISSING_LEVEL,
    read_column,
    read_factor,
    to_datetimes,
    to_native_dtype,
)
from gpwidget.data.formulas.expressions import Expression
from gpwidget.data.formulas.grouping import encode_ids, read_ids
from gpwidget.data.formulas.recipe import Recipe
from gpwidget.data.frames import as_frame, is_frame, to_matrix
from gpwidget.data.messages import format_list, format_quoted, format_suggestion, warn_about_data
from gpwidget.data.response import Response, as_response_series


@dataclass(frozen=True)
class Rows:
    """Encoded prediction rows."""

    # Shape (complete rows, inputs). An unseen level is len(levels); a missing value is NaN.
    values: Floats
    complete: Bools  # one per input row; False if the row cannot be predicted
    index: Any  # the given frame's index, or None

    def expand_results(self, results: Floats) -> Floats:
        """Expand `results` for the complete rows to all rows, filling the others with NaN."""
        if len(results) == len(self.complete):
            return results
        full = np.full((len(self.complete), *results.shape[1:]), np.nan)
        full[self.complete] = results
        return full


@dataclass(frozen=True)
class Schema:
    """The names and types of the inputs and of the response."""

    names: tuple[str, ...]
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    ordered: tuple[int, ...] = ()  # factors whose codes are ranks
    datetimes: dict[int, str] = field(default_factory=dict)  # input -> time zone, or ""
    target: Response = field(default_factory=Response)
    named: bool = False  # True if `names` came from the data, False if they were generated
    recipe: Recipe | None = None  # how a formula computes the inputs from a table
    durations: dict[int, str] = field(default_factory=dict)  # input -> `Column.duration`
    periods: dict[int, float] = field(default_factory=dict)  # cyclic() input -> its period
    # (longitude, latitude) input indices of each sphere()
    spheres: tuple[tuple[int, int], ...] = ()
    keeps_missing: bool = False  # whether rows with a missing input are fitted and predicted
    integral_floats: tuple[int, ...] = ()  # inputs of a float dtype that held only whole numbers

    @property
    def response(self) -> str:
        """The response's label: a formula's left side, or else the name of y."""
        return self.target.label

    @property
    def formula(self) -> str | None:
        return self.recipe.formula if self.recipe else None

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def ids(self) -> list[int]:
        """Indices of the grouping inputs of terms such as (1 | g). Their levels are the groups."""
        return [self.positions[name] for name in self.recipe.ids] if self.recipe else []

    @cached_property
    def wrapping(self) -> frozenset[int]:
        """Indices of the inputs of cyclic() and sphere()."""
        return frozenset(self.periods).union(*self.spheres)

    def find_input(self, name: str | int) -> int:
        """Return the index of the input with this name, index or unique source column."""
        if str(name) in self.positions:
            return self.positions[str(name)]
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return int(name)
        dependent_inputs = self.recipe.find_dependent_inputs(str(name)) if self.recipe else []
        if len(dependent_inputs) == 1:
            return self.positions[dependent_inputs[0]]
        raise ValueError(
            f"The model has no input {format_quoted(name)}. {format_suggestion(name, self.names)}"
        )

    def encode_rows(self, X: Any) -> Rows:
        """Encode the rows of `X`, warning about unseen levels."""
        if (
            self.recipe is None
            and not (self.levels or self.datetimes)
            and self._is_finite_matrix(X)
        ):
            return Rows(np.ascontiguousarray(X), np.ones(len(X), dtype=bool), None)
        inputs = self.select_inputs(X)
        values = self.encode_inputs(inputs)
        complete = self.find_usable_rows(values, X)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return Rows(values if complete.all() else values[complete], complete, index)

    def find_usable_rows(self, values: Floats, X: Any) -> Bools:
        """Return a mask of the rows of `X`, encoded as `values`, that the model accepts."""
        allow_missing = self.keeps_missing or self.recipe is not None
        complete = checks.find_complete_rows(values, self.names, allow_missing=allow_missing)
        if complete.all() or not self.keeps_missing:
            return complete
        is_usable = np.ones(len(values), bool)
        # NaN from a domain error, such as log(-1), must not be imputed as a missing value.
        for name, term in self.recipe.computed.items() if self.recipe else ():
            assert self.recipe
            is_source_missing = term.has_missing_source(self.recipe.select_source_columns(X))
            is_usable &= is_source_missing | ~np.isnan(values[:, self.positions[name]])
        return is_usable

    def encode_response(self, X: Any, y: Any = None, allow_missing: bool = False) -> Floats:
        """Encode `y`, or if it is None, the formula's left side evaluated on `X`."""
        if y is None and self.recipe and self.recipe.response:
            y = self.recipe.evaluate_response(X)
        trials = self.encode_trials(X)
        if trials is None:
            return self.target.encode_values(y, allow_missing=allow_missing or bool(self.recipe))
        successes = checks.read_trials(read_numbers(y, self.response), len(trials), self.response)
        if (successes > trials).any():
            raise ValueError(f"{format_quoted(self.response)} holds more successes than trials.")
        return successes / trials

    @property
    def has_trials(self) -> bool:
        """Whether the response is the proportion of successes in cbind(successes, failures)."""
        return bool(self.recipe and self.recipe.failures)

    def encode_trials(self, X: Any) -> Floats | None:
        """Return the trials per row, with NaN for 0 so that the row is treated as missing."""
        if not (self.recipe and self.recipe.response and self.recipe.failures):
            return None
        sides = self.recipe.response, self.recipe.failures
        counts = [read_numbers(self.recipe.evaluate_term(side, X), side.label) for side in sides]
        if (negative := counts[1] < 0).any():
            raise ValueError(
                f"Row {negative.argmax() + 1:,} has more successes than trials: "
                f"{sides[1].label} is {counts[1][negative][0]:g}."
            )
        successes, failures = (
            checks.read_trials(count, len(count), side.label)
            for count, side in zip(counts, sides, strict=True)
        )
        return np.where(successes + failures > 0, successes + failures, np.nan)

    def encode_offset(self, X: Any, rows: int, exposure: Any = None) -> Floats | None:
        """Return the sum of the formula's offsets, or else log(`exposure`), or else None."""
        if self.recipe and self.recipe.offsets:
            if exposure is not None:
                raise ValueError("The formula has an offset, so exposure would count twice.")
            terms = self.recipe.offsets
            return np.sum(
                [read_numbers(self.recipe.evaluate_term(t, X), t.label) for t in terms], axis=0
            )
        if exposure is None:
            return None
        values = checks.read_nonnegative_values(
            "exposure", exposure, rows, allow_missing=bool(self.recipe)
        )
        if (values == 0).any():
            raise ValueError(
                f"exposure is 0 in row {(values == 0).argmax() + 1:,}, where nothing could be "
                "counted. Leave such rows out."
            )
        return np.log(values)

    def encode_weights(self, X: Any, row_count: int, sample_weight: Any) -> Floats | None:
        """Return `sample_weight`, or else the formula's weights column, or else None."""
        if self.recipe and (sample_weight is None or isinstance(sample_weight, str)):
            name = self.recipe.weights_column if sample_weight is None else sample_weight
            sample_weight = name and self.recipe.evaluate_term(Expression(name, (name,)), X)
        return None if sample_weight is None else checks.read_weights(sample_weight, row_count)

    def encode_input(self, input: int, values: Any) -> Floats:
        """Encode `values` of the input at index `input` as floats."""
        series = pd.Series(values if np.ndim(values) else [values], name=self.names[input])
        return self._encode_column(input, series)

    def decode_input(self, input: int, values: Floats) -> Any:
        """Convert encoded `values` of one input back to labels, datetimes or numbers."""
        if input in self.levels:
            labels = np.array([*self.levels[input], "(new)"], dtype=object)
            return labels[np.minimum(np.round(values).astype(np.intp), len(labels) - 1)]
        if input in self.datetimes:
            return to_datetimes(values, self.datetimes[input])
        return np.asarray(values)

    def select_inputs(self, X: Any) -> Floats | pd.DataFrame:
        """Return one column per input, in schema order and in the original dtypes."""
        if self.recipe:
            return self.recipe.evaluate_inputs(X)
        inputs = as_frame(X) if is_frame(X) else to_matrix(X)
        if self.named and checks.has_names(X):
            checks.check_same_names(inputs.columns.tolist(), self.names)  # type: ignore[union-attr]
        if inputs.shape[1] != len(self.names):
            raise ValueError(
                f"X has {inputs.shape[1]} features, but gpwidget is expecting "
                f"{len(self.names)} features as input."
            )
        return inputs

    def encode_inputs(self, inputs: Floats | pd.DataFrame) -> Floats:
        """Encode the result of `select_inputs` as a new float matrix, NaN where missing."""
        if not (self.levels or self.datetimes or self.spheres):
            numbers = inputs if isinstance(inputs, np.ndarray) else inputs.to_numpy()
            if numbers.dtype.kind in "fiub":
                return np.array(numbers, dtype=float, order="C")
        values = np.empty(inputs.shape)
        for index, (_, series) in enumerate(pd.DataFrame(inputs).items()):
            values[:, index] = self._encode_column(index, series)
        return values

    def wrap_cyclic_inputs(self, values: Floats, reference: Floats) -> None:
        """Reduce each cyclic input, in place, to the period starting at its `reference` minimum.

        Reports then show all rows within a single period.
        """
        for index, period in self.periods.items():
            column, start = values[:, index], np.nanmin(reference[:, index])
            column -= period * np.floor((column - start) / period)

    def extend_levels(self, inputs: Floats | pd.DataFrame) -> "Schema":
        """Return a copy with the new levels of `inputs` appended, preserving existing codes."""
        levels = dict(self.levels)
        for index in levels.keys() - self.ordered:
            read_levels = read_ids if index in self.ids else read_factor
            column = read_levels(pd.DataFrame(inputs).iloc[:, index])
            levels[index] += tuple(column.map_to_levels(levels[index])[1])
            if index not in self.ids:
                checks.check_level_count(self.names[index], len(levels[index]))
        return replace(self, levels=levels)

    def _is_finite_matrix(self, X: Any) -> bool:
        return bool(
            type(X) is np.ndarray
            and X.dtype == np.float64
            and X.shape[1:] == (len(self.names),)
            and len(X)
            and checks.is_all_usable(X)
        )

    def _encode_column(self, index: int, series: pd.Series) -> Floats:
        if index in self.ids:
            return encode_ids(series, self.levels[index])
        if index in self.levels:
            return self._encode_factor(index, series)
        column = replace(read_column(series), name=self.names[index])
        expects_datetimes = index in self.datetimes
        if np.isnan(column.values).all():
            return column.values
        if expects_datetimes != (column.kind == "datetime"):
            expected = "datetimes" if expects_datetimes else "numbers"
            raise ValueError(
                f"Column {format_quoted(column.name)} held {expected} "
                f"in training, but now holds {format_quoted(series.dropna().iloc[0])}."
            )
        if expects_datetimes and bool(column.zone) != bool(self.datetimes[index]):
            raise ValueError(
                f"Column {format_quoted(column.name)} has a time zone in only one of the training "
                "and the new rows. Give both a time zone, or neither."
            )
        if column.has_levels:
            if set(column.labels) <= {"False", "True"}:
                return series.to_numpy(dtype=float, na_value=np.nan)
            raise misread.make_non_numeric_error(column)
        if any(index == latitude for _, latitude in self.spheres):
            checks.check_degrees(column.values, column.name, 90)
        return column.values

    def _encode_factor(self, index: int, series: pd.Series) -> Floats:
        name, levels = self.names[index], self.levels[index]
        if set(levels) <= {"False", "True", MISSING_LEVEL}:
            series = to_native_dtype(series)
            if series.dtype.kind in "iuf":
                series = series.astype(object).replace({0: False, 1: True})
        codes, unseen = read_factor(series).map_to_levels(levels)
        if unseen and index in self.ordered:
            if unseen != [MISSING_LEVEL]:
                raise ValueError(
                    f"The ordered factor {format_quoted(name)} has no rank for "
                    f"{format_list(unseen)}. Its levels are {format_list(levels, 12)}."
                )
            codes[codes == len(levels)] = np.nan
        elif unseen:
            warn_about_data(
                f"Column {format_quoted(name)} holds {format_list(unseen)}, which training lacked. "
                "Such rows are predicted as a new level, with wider intervals."
            )
        return codes


def read_numbers(values: Any, label: str) -> Floats:
    series = as_response_series(values).rename(label)
    column = misread.check_series(series)
    if column.kind != "number" and not set(column.labels) & {"False", "True"}:
        raise ValueError(
            f"{format_quoted(label)} must hold numbers, but holds {format_list(series[:3])}."
        )
    return Response(label).encode_values(series, allow_missing=True)
