"""The reports that every estimator of a response provides."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpwidget._types import Floats
from gpwidget.data.messages import format_list, format_quoted, warn_about_data
from gpwidget.data.schema import Schema
from gpwidget.data.table import Table
from gpwidget.estimators import arguments
from gpwidget.model.settings import check_choice, is_number
from gpwidget.posterior.addends import Addend, list_addends
from gpwidget.posterior.estimands.coefficients import estimate_coefficients
from gpwidget.posterior.estimands.contrasts import SCALES, Contrast, estimate_contrast
from gpwidget.posterior.estimands.surfaces import build_surface_rows
from gpwidget.posterior.groups.left_out import predict_left_out_groups
from gpwidget.posterior.influence.effects import (
    SLICE,
    compute_effect_curve,
    compute_pointwise_level,
)
from gpwidget.posterior.influence.importance import compute_sobol_indices
from gpwidget.posterior.influence.shapley import compute_shapley_values
from gpwidget.posterior.loo import LeaveOneOut, compute_loo, refit_unreliable_rows
from gpwidget.posterior.mixture import Mixture
from gpwidget.posterior.posterior import Posterior
from gpwidget.posterior.row_samples import get_row_weights
from gpwidget.posterior.units import get_mixture_in_units
from gpwidget.reports.datatree import to_datatree
from gpwidget.reports.rendering import Summary
from gpwidget.reports.summary import build_summary

_BAND_COLUMNS = ("fit", "lower", "upper")
_LOO_CACHE: WeakKeyDictionary[Posterior, LeaveOneOut] = WeakKeyDictionary()


def check_level(level: Any) -> None:
    if not (is_number(level) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")


class Reports:
    if TYPE_CHECKING:

        @property
        def _fitted(self) -> Posterior: ...

        @property
        def _call(self) -> str: ...

    def summary(self) -> Summary:
        """Summarise the fit on one screen.

        Returns
        -------
        Summary
            It prints as text, and displays as HTML in a notebook.
        """
        return build_summary(self._fitted, self._call)

    def effect(
        self,
        name: str | int | Sequence[str | int],
        at: Mapping[Any, Any] | None = None,
        grid: Any = None,
        level: float = 0.95,
        units: str = "formula",
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Compute the curve of the mean response along one input, or its surface over two.

        By default the curve is the accumulated local effect: the change along the input among
        rows that have such values.

        Parameters
        ----------
        name : str, int, or a list of two
            The input's name or position. Two inputs give a slice over all pairs of their values.
        at : dict, optional
            Values of other inputs. The curve is then a slice, with unnamed inputs at their median
            or most frequent level.
        grid : int or array-like, optional
            The input's values, or their count. For two inputs, a count or a list of two grids.
        level : float, default 0.95
            The probability of the band, which excludes the noise.
        units : {"formula", "response"}, default "formula"
            "response" inverts a log or sqrt on the formula's left side.
        simultaneous : bool, default False
            Whether `level` applies to the whole curve of one input, or to each point.

        Returns
        -------
        DataFrame of shape (n_grid_values, n_columns)
            The inputs' values, `fit`, `lower` and `upper`. If the model has several additive
            components, each that uses the input adds three columns.
        """
        posterior = self._fitted
        schema = posterior.table.schema
        check_level(level)
        mixture = get_mixture_in_units(posterior, units)
        fixed = None if at is None else arguments.encode_at(schema, at)
        if not isinstance(simultaneous, bool | np.bool_):
            raise TypeError(f"simultaneous must be True or False; got {simultaneous!r}.")
        if not isinstance(name, str | int) and np.ndim(name):
            if simultaneous:
                raise ValueError("simultaneous=True takes one input. Fix the other with at.")
            return _compute_surface(posterior, mixture, list(name), fixed or {}, grid, level)
        input = schema.find_input(name)  # type: ignore[arg-type]
        curve = compute_effect_curve(
            posterior, input, fixed, arguments.encode_grid(posterior, input, grid), mixture
        )

        def compute_level(component: Addend | None) -> float:
            if not simultaneous:
                return level
            return compute_pointwise_level(posterior, input, fixed, curve.grid, level, component)

        columns = {
            _get_column_name(schema, input): schema.decode_input(input, curve.grid),
            **dict(zip(_BAND_COLUMNS, curve.f.compute_band(compute_level(None)), strict=True)),
        }
        parts = list_addends(posterior)
        for part in parts if len(parts) > 1 and mixture is posterior.mixture else ():
            if input in part.inputs:
                component_curve = compute_effect_curve(
                    posterior, input, fixed, curve.grid, None, part
                )
                names = part.label, f"{part.label} lower", f"{part.label} upper"
                columns |= zip(
                    names,
                    component_curve.f.compute_band(compute_level(part)),
                    strict=True,
                )
        frame = pd.DataFrame(columns)
        frame.attrs["estimand"] = curve.estimand
        return frame

    def contrast(
        self,
        name: str | int,
        first: Any,
        second: Any,
        at: Mapping[Any, Any] | None = None,
        level: float = 0.95,
        scale: str = "difference",
        by: Any = None,
        over: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """Compare the mean response at one value of an input with that at another.

        The input, its interactions with the inputs in `at` and `by`, and its confounders get a
        wide prior, so that shrinkage does not bias the result.

        Parameters
        ----------
        name : str or int
            The input's name or position.
        first, second : scalar
            The two values of that input to compare.
        at : dict, optional
            Values to which other inputs are set in every row.
        level : float, default 0.95
            The probability of the interval.
        scale : {"difference", "ratio", "odds"}, default "difference"
            How the two means are compared. "odds" is for labels.
        by : str, int or dict, optional
            An input, for a contrast among the rows of each of its values. ``{input: (a, b)}``
            gives those of two values and then their "difference", which is a quotient on the
            scales "ratio" and "odds".
        over : table of shape (n_rows, n_inputs), optional
            The rows to average over, with equal weights. By default they are the training rows,
            weighted by their trials.

        Returns
        -------
        Series, or with `by` a DataFrame of shape (n_subgroups, 4)
            `fit`, `lower`, `upper` and `p_positive`, the probability that the first mean is the
            higher.
        """
        posterior = self._fitted
        schema = posterior.table.schema
        check_level(level)
        check_choice("scale", scale, tuple(SCALES))
        if scale == "odds" and schema.target.kind != "binary":
            raise ValueError('scale="odds" is for labels. Use "difference" or "ratio".')
        input = arguments.find_independent_input(schema, name)
        fixed = {} if at is None else arguments.encode_at(schema, at)
        if input in fixed:
            raise ValueError(
                f"at cannot fix {format_quoted(schema.names[input])}, which is contrasted."
            )
        values = np.array(
            [arguments.encode_known_value(schema, input, value) for value in (first, second)]
        )
        if values[0] == values[1]:
            raise ValueError(f"A contrast needs two different values, but both are {first!r}.")
        rows = None if over is None else arguments.encode_over(schema, over)
        contrast = Contrast(input, values, SCALES[scale], fixed, rows)
        if by is not None:
            contrast = arguments.add_subgroups(posterior, contrast, by)
        result = estimate_contrast(posterior, contrast)
        frame = pd.DataFrame(
            contrast.scale.inverse(np.transpose(result.compute_band(level))), None, _BAND_COLUMNS
        )
        frame["p_positive"] = 1 - result.compute_cdf(np.zeros(len(frame)))
        if contrast.by is None:
            return frame.iloc[0].rename(schema.names[input])
        labels = schema.decode_input(contrast.by, contrast.subgroups)
        if contrast.has_difference:
            labels = [*next(iter(by.values())), "difference"]
        elif contrast.by in schema.levels:
            labels = arguments.restore_labels(posterior.table, contrast.by, labels)
        return frame.set_axis(pd.Index(labels, name=schema.names[contrast.by]))

    def explain(self, rows: Any, level: float = 0.95) -> pd.DataFrame:
        """Attribute each row's prediction to its inputs, by Shapley values.

        A row's contributions add up to its prediction minus ``.attrs["baseline"]``, the mean
        prediction over the training rows. They are in y's units for `GPRegressor`, and otherwise
        on the link scale. A formula's offset is listed as the input "(offset)".

        Parameters
        ----------
        rows : table of shape (n_rows, n_inputs)
            The rows to explain, as for `predict`.
        level : float, default 0.95
            The probability of the intervals, which include the Monte Carlo error.

        Returns
        -------
        DataFrame of shape (n_rows * n_inputs, 4)
            `value`, `contribution`, `lower` and `upper`, indexed by (row, input).
        """
        posterior = self._fitted
        table, schema = posterior.table, posterior.table.schema
        check_level(level)
        encoded = schema.encode_rows(rows)
        result = compute_shapley_values(posterior, encoded.values, level)
        bands = encoded.expand_results(result.bands)
        baseline = result.baseline
        names = [*schema.names]
        values = pd.DataFrame(schema.select_inputs(rows)).to_numpy(object)
        if (offsets := schema.encode_offset(rows, len(values))) is not None:
            assert table.offset is not None
            mean_offset = float(np.average(table.offset, weights=get_row_weights(posterior)))
            baseline += mean_offset - posterior.result.problem.typical_offset
            bands = np.hstack([bands, np.tile((offsets - mean_offset)[:, None, None], 3)])
            values, names = np.c_[values, offsets], [*names, "(offset)"]
        labels = pd.RangeIndex(len(values)) if encoded.index is None else encoded.index
        index = pd.MultiIndex.from_product([labels.to_flat_index(), names], names=["row", "input"])
        frame = pd.DataFrame(bands.reshape(-1, 3), index, ["contribution", "lower", "upper"])
        frame.insert(0, "value", pd.Series(values.ravel(), index).infer_objects())
        frame.attrs["baseline"] = baseline
        return frame

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Estimate the slopes of the formula's `linear()` terms.

        The slopes and their confounders get a wide prior, as in `contrast`.

        Parameters
        ----------
        level : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        DataFrame of shape (n_coefficients, 3)
            `fit`, `lower` and `upper`, per unit of a number or from a factor's first level. They
            are in log odds for labels, and in the log of the mean for counts.
        """
        check_level(level)
        result = estimate_coefficients(self._fitted)
        if result is None:
            raise ValueError(
                "The model has no linear() term. Write one, as in y ~ linear(x) + z, or ask for "
                "a contrast."
            )
        names, slopes = result
        return pd.DataFrame(
            np.transpose(slopes.compute_band(level)), pd.Index(names, name="term"), _BAND_COLUMNS
        )

    def importance(self) -> pd.DataFrame:
        """Estimate each input's fraction of the variance of f over the training rows.

        For independent inputs these are Sobol's indices. For dependent ones the main effect is the
        accumulated local effect, and the `main` fractions add up to at most 1.

        Returns
        -------
        DataFrame of shape (n_inputs, 6)
            `main`, the first-order index, and `total`, which adds the input's interactions. Each
            has a 95% interval, in the columns that end in `_lower` and `_upper`.
        """
        posterior = self._fitted
        indices = compute_sobol_indices(posterior)
        columns: dict[str, Floats] = {}
        for name, (lower, estimate, upper) in (("main", indices.main), ("total", indices.total)):
            columns |= {name: estimate, f"{name}_lower": lower, f"{name}_upper": upper}
        schema = posterior.table.schema
        frame = pd.DataFrame(columns, pd.Index(schema.names, name="input"))
        return frame.drop(frame.index[schema.ids])

    def loo(self, groups: Any = None) -> pd.DataFrame:
        """Predict each training row from the others.

        This measures interpolation among rows like these, not forecasts beyond them. The draws are
        reweighted by Pareto smoothed importance sampling. Where that is unreliable, the model is
        fitted again without the row, for up to five rows; a `DataWarning` names any others.

        Parameters
        ----------
        groups : str or array-like of shape (n_rows,), optional
            An input's name, or a label for each row. Each group is predicted from the others.

        Returns
        -------
        DataFrame of shape (n_rows, 5 or 6)
            `observed`, `fit`, `sd`, `residual` and `log_density`. The column `outlying` marks the
            rows that were set aside. `GPRegressor` always has it, and counts have it if any were.
        """
        posterior = self._fitted
        result = (
            self._compute_loo()
            if groups is None
            else compute_left_out_predictions(posterior, groups)
        )
        names = "observed", "fit", "sd", "residual", "log_density"
        frame = pd.DataFrame({name: getattr(result, name) for name in names}, posterior.table.index)
        problem = posterior.result.problem
        has_column = problem.has_noise or problem.outlying.any()
        return frame.assign(outlying=problem.outlying) if has_column else frame

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """Convert the draws for ArviZ.

        Parameters
        ----------
        log_likelihood : bool, default True
            Whether to add the group that `az.loo` needs: each row's log density given the other
            rows. It costs a factorisation per draw.

        Returns
        -------
        xarray.DataTree
            Its `posterior` group has the dimensions (chain, draw) or (chain, draw, input).
        """
        return to_datatree(self._fitted, log_likelihood)

    def _compute_loo(self) -> LeaveOneOut:
        """Return the leave-one-out predictions, with refits where importance sampling fails."""
        posterior = self._fitted

        def fit_table(table: Table) -> Posterior:
            model = clone(self).set_params(progress=False)
            if not isinstance(model.random_state, int):
                model.set_params(random_state=posterior.result.problem.sampling.seed)
            with warnings.catch_warnings(action="ignore"):
                return model._start_fit(table, background=False)._fitted

        if posterior not in _LOO_CACHE:
            _LOO_CACHE[posterior] = refit_unreliable_rows(posterior, fit_table)
        result = _LOO_CACHE[posterior]
        if result.unreliable:
            warn_about_data(
                "Leave-one-out may be optimistic for the rows "
                f"{format_list(posterior.table.index[list(result.unreliable)])}, whose importance "
                "weights are unreliable. Use cross-validation to score them."
            )
        return result


def compute_left_out_predictions(posterior: Posterior, groups: Any) -> LeaveOneOut:
    table = posterior.table
    if groups is None:
        return compute_loo(posterior)
    if not np.ndim(groups):
        try:
            groups = table.values[:, table.schema.find_input(groups)]
        except ValueError as error:
            raise ValueError(
                f"{error} For groups outside the model, give a label per row."
            ) from None
    elif len(groups) != len(table.y):
        if not (isinstance(groups, pd.Series) and groups.index.is_unique):
            raise ValueError(
                f"groups has {len(groups):,} labels, but the fit used {len(table.y):,} rows."
            )
        groups = groups.reindex(table.index)
    labels = pd.Series(np.asarray(groups)).factorize()[0]
    if labels.min() < 0 or labels.max() == 0:
        raise ValueError(
            "groups must give every row a label, and hold at least two different ones."
        )
    return predict_left_out_groups(posterior, labels)


def _get_column_name(schema: Schema, input: int) -> str:
    return schema.names[input] + "_" * (schema.names[input] in _BAND_COLUMNS)


def _compute_surface(
    posterior: Posterior,
    mixture: Mixture,
    names: list[Any],
    at: dict[int, float],
    grid: Any,
    level: float,
) -> pd.DataFrame:
    schema = posterior.table.schema
    inputs = [schema.find_input(name) for name in names]
    if len(inputs) != 2 or inputs[0] == inputs[1]:
        raise ValueError(f"effect takes one input, or a list of two different ones; got {names!r}.")
    if not isinstance(grid, list | tuple | np.ndarray):
        grid = [None if input in schema.levels else grid for input in inputs]
    if len(grid) != 2:
        raise ValueError("For two inputs, grid must be a number, or a list with a grid for each.")
    grids = [
        arguments.encode_grid(posterior, input, axis_grid)
        for input, axis_grid in zip(inputs, grid, strict=True)
    ]
    rows = build_surface_rows(posterior, inputs, grids, at)
    columns = {
        _get_column_name(schema, input): schema.decode_input(input, rows[:, input])
        for input in inputs
    }
    band = mixture.predict_distribution(rows, "confidence").compute_band(level)
    frame = pd.DataFrame(columns | dict(zip(_BAND_COLUMNS, band, strict=True)))
    frame.attrs["estimand"] = SLICE
    return frame
