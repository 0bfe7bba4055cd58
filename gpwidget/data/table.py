"""The validated and encoded training data."""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpwidget._types import Bools, Floats, Ints
from gpwidget.data import checks
from gpwidget.data.censoring import read_censoring
from gpwidget.data.columns import to_native_dtype
from gpwidget.data.formulas import grouping
from gpwidget.data.messages import format_count, format_list, warn_about_data
from gpwidget.data.missing.copula import Copula
from gpwidget.data.missing.values import MissingValues
from gpwidget.data.replicates import find_rounded_duplicates, group_rows
from gpwidget.data.row_labels import RowLabels
from gpwidget.data.schema import Schema

_MAX_REPEATED_ROWS = 10_000_000


@dataclass(frozen=True)
class Term:
    """One additive component of a formula."""

    kind: str  # the term's key in `model.terms.TERMS`
    inputs: tuple[int, ...]
    period: float | None = None  # in the input's units (days for a datetime); None to learn it
    label: str = ""
    constants: dict[str, Any] = field(default_factory=dict)  # the non-input arguments, by name


@dataclass(frozen=True)
class Table:
    """Training rows: finite, unscaled, and copied from the caller's data."""

    schema: Schema
    values: Floats
    y: Floats  # zeros if there is no response
    noise_sd: Floats | None
    terms: tuple[Term, ...]  # () means one GP over all inputs
    notes: tuple[str, ...]  # sentences for the summary
    rows_given: int
    labels: RowLabels
    offset: Floats | None = None  # a known additive term of f, per row
    trials: Floats | None = None  # trials per row; `y` is then the proportion of successes
    # The distinct original values of the columns that `values` holds encoded or transformed.
    originals: dict[str, RowLabels] = field(default_factory=dict)
    missing_values: MissingValues | None = None  # the missing cells, which are imputed in `values`
    weights: Floats | None = None  # the positive factor on each row's log likelihood
    censoring: Floats | None = None  # per row: -1 for at most `y`, 0 for exactly, 1 for at least
    failed: Floats | None = None  # the inputs of the rows that lack a numeric response

    @property
    def index(self) -> pd.Index:
        """The index labels of the rows that are fitted."""
        return self.labels.index

    @cached_property
    def varying(self) -> Bools:
        """Mask of the non-constant inputs. Always False for a group id."""
        return self.population.min(axis=0) < self.population.max(axis=0)

    @cached_property
    def population(self) -> Floats:
        """`values` with every group id replaced by `grouping.POPULATION`."""
        if not self.schema.ids:
            return self.values
        values = self.values.copy()
        values[:, self.schema.ids] = grouping.POPULATION
        return values

    @property
    def has_components(self) -> bool:
        """Whether the formula names additive components other than group effects."""
        return any(term.label and term.kind != grouping.KIND for term in self.terms)

    @property
    def is_categorical(self) -> Bools:
        """Mask of the inputs that are unordered factors or have at most two values."""
        values = self.values
        result = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
        result[list(self.schema.levels.keys() - self.schema.ordered)] = True
        return result

    @property
    def is_contingency_table(self) -> bool:
        """Whether each row holds the trials of a different cell of categorical inputs."""
        if self.trials is None or not self.is_categorical.all():
            return False
        return len(np.unique(self.population, axis=0)) == len(self.y)

    @property
    def given(self) -> Floats:
        """`values` with NaN in place of each imputed value."""
        return self.missing_values.restore_nans(self.values) if self.missing_values else self.values

    @property
    def keys(self) -> Floats:
        """`values` with infinity where missing, so that rows can be compared for equality."""
        return (
            np.where(self.missing_values.mask, np.inf, self.values)
            if self.missing_values
            else self.values
        )

    def mask_observed(self, input: int) -> Bools:
        """Return a mask of the rows in which `input` is not missing."""
        return (
            ~self.missing_values.mask[:, input]
            if self.missing_values
            else np.ones(len(self.y), bool)
        )

    @cached_property
    def copula(self) -> Copula:
        return (
            self.missing_values.copula
            if self.missing_values
            else Copula.from_values(self.values, self.schema)
        )

    def sample_completed_rows(self, rows: Ints) -> Floats:
        """Return `population[rows]` with one random imputation per missing cell.

        Unlike the central imputations in `values`, these preserve the inputs' variance.
        """
        values = self.population[rows]
        if self.missing_values:
            draw_normal = np.random.default_rng(0).standard_normal
            missing = self.missing_values.mask[rows]
            observed = np.where(missing, np.nan, self.values[rows])
            draws = self.copula.draw_imputations(observed, lambda *shape: draw_normal((*shape, 1)))
            values[missing] = draws[0]
        return values

    def select_rows(self, indices: Ints) -> "Table":
        columns = {each.name: getattr(self, each.name) for each in fields(self)}
        del columns["failed"]
        return replace(
            self,
            labels=RowLabels.from_index(self.index[indices]),
            missing_values=self.missing_values and self.missing_values.select_rows(indices),
            **{name: c[indices] for name, c in columns.items() if isinstance(c, np.ndarray)},  # type: ignore[arg-type]
        )

    def repeat_density_rows(self) -> "Table":
        """Return a density's table with each row repeated by its weight; otherwise `self`."""
        if (weights := self.weights) is None or self.schema.target.kind != "none":
            return self
        if (weights % 1).any() or weights.sum() > max(_MAX_REPEATED_ROWS, len(weights)):
            raise ValueError(
                "A density takes whole numbers as sample_weight, with a sum of at most "
                f"{_MAX_REPEATED_ROWS:,}. For other weights, resample the rows by them."
            )
        indices = np.arange(len(weights)).repeat(weights.astype(np.intp))
        rows_given = self.rows_given + len(indices) - len(weights)
        return replace(self.select_rows(indices), weights=None, rows_given=rows_given)

    def merge_rounded_duplicates(self) -> "Table":
        """Return a copy in which rows equal to an earlier row up to rounding are exactly equal."""
        auxiliary = [column for column in (self.offset, self.noise_sd) if column is not None]
        columns = [self.y, *self.values.T, *auxiliary]
        source_rows = (
            find_rounded_duplicates(columns) if self.schema.target.kind == "number" else None
        )
        if source_rows is None:
            return self
        names = "values", "y", "offset", "noise_sd"
        arrays = {name: getattr(self, name) for name in names}
        return replace(
            self, **{name: v[source_rows] for name, v in arrays.items() if v is not None}
        )

    def to_one_vs_rest(self, code: int | None) -> "Table":
        """Return the one-vs-rest table for class `code`; unchanged if there are two classes."""
        target = self.schema.target
        if code is None or len(target.classes) == 2:
            return self
        schema = replace(self.schema, target=replace(target, against_rest=code))
        return replace(self, schema=schema, y=1.0 * (self.y == code % len(target.classes)))

    def append_rows(
        self,
        X: Any,
        y: Any = None,
        noise_sd: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
        censoring: Any = None,
    ) -> "Table":
        """Return a copy with the rows of `X` appended, adding any new levels."""
        inputs = self.schema.select_inputs(X)
        if self.schema.recipe:
            inputs = grouping.fill_missing_ids(inputs, self.schema.recipe.ids, self.rows_given)
        schema = self.schema.extend_levels(inputs)
        no_response = schema.target.kind == "none"
        is_number = schema.target.kind == "number"
        response = np.zeros(len(inputs)) if no_response else schema.encode_response(X, y, is_number)
        if noise_sd is None and schema.recipe:
            noise_sd = schema.recipe.get_noise_column(X)
        if (noise_sd is None) != (self.noise_sd is None):
            raise ValueError("Give noise_sd for the new rows if, and only if, the fit had it.")
        values = schema.encode_inputs(inputs)
        offset, trials = schema.encode_offset(X, len(values), exposure), schema.encode_trials(X)
        if (offset is None) != (self.offset is None):
            raise ValueError("Give exposure for the new rows if, and only if, the fit had it.")
        checks.check_lengths(len(values), len(response), "y")
        response, censoring = read_censoring(schema.recipe, X, response, censoring)
        if (censoring is None) != (self.censoring is None):
            raise ValueError("Give censoring for the new rows if, and only if, the fit had it.")
        weights, old_weights = schema.encode_weights(X, len(values), sample_weight), self.weights
        if weights is not None or old_weights is not None:
            weights = np.ones(len(values)) if weights is None else weights
            old_weights = np.ones(len(self.y)) if old_weights is None else old_weights
        keep, noise, notes = select_usable_rows(
            schema, X, values, response, noise_sd, offset, weights, is_first=False
        )

        def concatenate_rows(old: Floats | None, new: Floats | None) -> Floats | None:
            return None if old is None or new is None else np.concatenate([old, new[keep]])

        schema.wrap_cyclic_inputs(values, self.values)
        failed = collect_failed_runs(schema, values[np.isnan(response)], self.failed)
        values = np.vstack([self.given, values[keep]])
        missing_values = MissingValues.impute_in_place(values, schema)
        index = pd.RangeIndex(len(keep)) + self.rows_given
        if isinstance(X, pd.DataFrame):
            index = X.index
        table = replace(
            self,
            schema=schema,
            values=values,
            missing_values=missing_values,
            y=np.concatenate([self.y, response[keep]]),
            noise_sd=concatenate_rows(self.noise_sd, noise),
            offset=concatenate_rows(self.offset, offset),
            trials=concatenate_rows(self.trials, trials),
            weights=concatenate_rows(old_weights, weights),
            censoring=concatenate_rows(self.censoring, censoring),
            failed=failed,
            notes=self.notes + notes,
            rows_given=self.rows_given + len(keep),
            labels=RowLabels.from_index(self.index.append(index[keep])),
            originals=collect_original_values(schema, X, inputs, keep, self.originals),
        ).merge_rounded_duplicates()
        if keep.any():
            table._warn_about_duplicates(len(self.y))
        return table.repeat_density_rows()

    def _warn_about_duplicates(self, old_count: int) -> None:
        rows = np.column_stack(
            [self.keys, *(v for v in (self.y, self.offset, self.trials) if v is not None)]
        )
        group = group_rows(rows, self.y, drop_copies=False).group
        duplicate_count = int(np.isin(group[old_count:], group[:old_count]).sum())
        # Estimate the expected duplicate count from the existing rows' duplicate rate.
        baseline_fraction = 1 - len(np.unique(group[:old_count])) / old_count
        new_count = len(group) - old_count
        if duplicate_count == new_count or duplicate_count > 2 * baseline_fraction * new_count:
            warn_about_data(
                f"{duplicate_count:,} of the {format_count(new_count, 'new row')} are already in "
                "the model. add_data takes only the rows to add."
            )


def collect_failed_runs(
    schema: Schema, values: Floats, previous: Floats | None = None
) -> Floats | None:
    """Return `previous` and the rows of `values` whose inputs are all known, or None if none."""
    is_known = np.isfinite(values).all(axis=1)
    for index, levels in schema.levels.items():
        is_known &= values[:, index] < len(levels)
    if schema.target.kind != "number" or not is_known.any():
        return previous
    return values[is_known] if previous is None else np.vstack([previous, values[is_known]])


def collect_original_values(
    schema: Schema,
    X: Any,
    inputs: Floats | pd.DataFrame,
    keep: Bools,
    previous: dict[str, RowLabels] | None = None,
) -> dict[str, RowLabels]:
    """Return the distinct values of factors and of columns used only in computed terms."""
    columns = {}
    if isinstance(inputs, pd.DataFrame):
        computed = schema.recipe.computed if schema.recipe else {}
        factors = {schema.names[index]: index for index in schema.levels}
        columns = {name: inputs.iloc[:, j] for name, j in factors.items() if name not in computed}
    if schema.recipe and schema.recipe.computed:
        sources = schema.recipe.select_source_columns(X)
        columns |= {name: sources[name] for name in sources if name not in schema.positions}
    originals = dict(previous or {})
    for name in columns if previous is None else [name for name in previous if name in columns]:
        with suppress(TypeError):  # a term may read cells that cannot be compared, such as lists
            distinct = pd.Index(to_native_dtype(columns[name][keep]).dropna().unique())
            previous_values = [originals[name].index] if previous else []
            originals[name] = RowLabels.from_index(distinct.append(previous_values).unique())
    return originals


def select_usable_rows(
    schema: Schema,
    X: Any,
    values: Floats,
    y: Floats,
    noise_sd: Any,
    offset: Floats | None,
    weights: Floats | None,
    is_first: bool = True,
) -> tuple[Bools, Floats | None, tuple[str, ...]]:
    """Return the mask of rows to fit, `noise_sd` for all rows, and notes on the dropped rows."""
    allow_missing = schema.recipe is not None
    row_count = len(values)
    keep = schema.find_usable_rows(values, X)
    missing_per_input = np.isnan(values[~keep]).sum(axis=0)
    keep &= ~np.isnan(y)
    noise = None
    if noise_sd is not None:
        noise = checks.read_noise_sd(noise_sd, row_count, allow_missing=allow_missing)
        keep &= ~np.isnan(noise)
    if offset is not None:
        keep &= ~np.isnan(offset)
    if is_first and keep.any() and not checks.is_all_usable(values):
        # An entirely missing column cannot be imputed.
        empty = np.isnan(values[keep]).all(axis=0)
        missing_per_input[empty] = np.isnan(values[:, empty]).sum(axis=0)
        keep &= not empty.any()
    is_weighted = np.ones(row_count, bool) if weights is None else weights > 0
    if keep.all():
        return is_weighted, noise, ()

    missing_counts = dict(zip(schema.names, missing_per_input, strict=True))
    missing_counts[schema.response] = np.isnan(y).sum()
    if noise is not None:
        missing_counts["noise_sd"] = np.isnan(noise).sum()
    if offset is not None:
        missing_counts["the offset"] = np.isnan(offset).sum()
    names_by_count = sorted(
        (name for name in missing_counts if missing_counts[name]),
        key=lambda name: -missing_counts[name],
    )
    cause = (
        f"{row_count - keep.sum():,} of {format_count(row_count, 'row')} for missing values in "
        f"{format_list(names_by_count)}"
    )
    adds_failed_runs = not is_first and schema.target.kind == "number" and np.isnan(y).any()
    has_rows = (keep & is_weighted).any() or adds_failed_runs
    if not has_rows or (is_first and keep.mean() < 0.5):
        advice = "Fill those values, or leave such columns out, as in 'y ~ . - name'."
        if missing_counts[names_by_count[0]] == row_count:
            advice += (
                f" {names_by_count[0]!r} is empty: if each line of the file ends in a separator, "
                "read it with index_col=False."
            )
        raise ValueError(f"The fit would lose {cause}. {advice}")
    warn_about_data(note := f"Left out {cause}.")
    return keep & is_weighted, noise, (note,)
