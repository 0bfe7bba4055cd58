"""Regression of several responses, by one independent model for each."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Any, Self, TypeVar, cast

import numpy as np
import pandas as pd

from gpwidget.data.formulas.left_side import count_responses
from gpwidget.data.messages import format_list, format_quoted
from gpwidget.data.response import split_columns
from gpwidget.estimators.base import GPModel, make_generator
from gpwidget.estimators.model_group import ModelGroup
from gpwidget.estimators.reports import Reports
from gpwidget.posterior.loo import LeaveOneOut
from gpwidget.reports.rendering import Summaries, Summary

Method = TypeVar("Method", bound=Callable[..., Any])

MAX_RESPONSES = 100
# The arguments that may have one column per response. Others are shared by all responses.
_PER_RESPONSE_ARGUMENTS = ("y", "noise_sd", "censoring")
_RESPONSE_DOCUMENTATION = """response : str or int, optional
    The response's name or position. A model of several responses requires it."""


def stack_responses(axis: int = -1) -> Callable[[Method], Method]:
    """Decorate a method of one response, so that several responses are stacked along `axis`."""

    def decorate_method(method: Method) -> Method:
        @wraps(method)
        def call_method(self: "MultiOutput", *args: Any, **kwargs: Any) -> Any:
            if not self._others:
                return method(self, *args, **kwargs)
            _, *arguments = signature(method).bind(self, *args, **kwargs).arguments.items()
            shared = dict(arguments)
            if "random_state" in shared:  # one stream, so that the responses are independent
                shared["random_state"] = make_generator(shared["random_state"])
            names = self._member_names
            calls = zip(self.estimators_, _split_arguments(shared, names), strict=True)
            return _stack_results([method(model, **each) for model, each in calls], names, axis)

        return cast(Method, call_method)

    return decorate_method


def _add_response_parameter(method: Callable[..., Any]) -> Any:
    """Return `method` with the keyword `response`, which selects one of `estimators_`."""

    @wraps(method)
    def call_method(self: "MultiOutput", *args: Any, response: Any = None, **kwargs: Any) -> Any:
        return method(self._select_response(response), *args, **kwargs)

    original, documentation = signature(method), cleandoc(method.__doc__ or "")
    keyword = Parameter("response", Parameter.KEYWORD_ONLY, default=None)
    cast(Any, call_method).__signature__ = original.replace(
        parameters=[*original.parameters.values(), keyword]
    )
    heading = "" if len(original.parameters) > 1 else "\nParameters\n----------\n"
    call_method.__doc__ = re.sub(
        r"(?=\n\nReturns\n)|\Z", f"\n{heading}{_RESPONSE_DOCUMENTATION}", documentation, count=1
    )
    return call_method


class MultiOutput(Reports, ModelGroup):
    """A model of one or several numeric responses."""

    _member_noun = "response"

    effect = _add_response_parameter(Reports.effect)
    contrast = _add_response_parameter(Reports.contrast)
    explain = _add_response_parameter(Reports.explain)
    coefficients = _add_response_parameter(Reports.coefficients)
    importance = _add_response_parameter(Reports.importance)
    loo = _add_response_parameter(Reports.loo)
    to_arviz = _add_response_parameter(Reports.to_arviz)
    plot = _add_response_parameter(GPModel.plot)
    to_html = _add_response_parameter(GPModel.to_html)

    @property
    def estimators_(self) -> list[Self]:
        """With several responses, the model of each. It shares its fit with this model."""
        if len(self._posteriors) == 1:
            raise AttributeError("Only a model of several responses has estimators_.")
        views = [object.__new__(type(self)) for _ in self._models]
        for view, model in zip(views, self._models, strict=True):
            view.__dict__.update(vars(self), _live=model._live, _others=())
        return views

    @property
    def posterior_(self) -> Any:
        """The draws, shaped (chain, draw) or (chain, draw, input), in the user's units."""
        if self._others:
            raise AttributeError("Each response has its own draws: read estimators_[i].posterior_.")
        return super().posterior_

    def summary(self, *, response: str | int | None = None) -> Summary | Summaries:  # type: ignore[override]
        """Summarise the fit on one screen per response.

        Parameters
        ----------
        response : str or int, optional
            The name or position of one of several responses.

        Returns
        -------
        Summary
            It prints as text, and displays as HTML in a notebook.
        """
        if not self._others:
            return Reports.summary(self._select_response(response))
        models = self.estimators_ if response is None else [self._select_response(response)]
        parts = []
        for model in models:
            part, name = Reports.summary(model), model._fitted.table.schema.response
            parts.append(replace(part, setup=(("Response", name), *part.setup)))
        return Summaries(tuple(parts))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def _member_names(self) -> list[str]:
        tables = (model._progress.table for model in self._models)
        return [table.schema.response for table in tables if table]

    def _fit_responses(self, X: Any, background: bool, **arguments: Any) -> Self:
        """Fit each response. `arguments` are `y` and the options of `read_table`."""
        columns = split_columns(arguments["y"])
        count = count_responses(self.formula) or len(columns)
        if count < 2:
            return self._start_fits([self._read_table(X, **arguments)], background)
        if count > MAX_RESPONSES:
            raise ValueError(
                f"There are {count:,} responses; the limit is {MAX_RESPONSES}. Is y transposed?"
            )
        tables = [
            self._read_table(X, response_index=index, **each)
            for index, each in enumerate(_split_arguments(arguments, range(count)))
        ]
        names = [table.schema.response for table in tables]
        if len(set(names)) < count:
            raise ValueError(f"The responses must differ, but they are {format_list(names)}.")
        return self._start_fits(tables, background)

    def _add_responses(self, X: Any, **arguments: Any) -> Self:
        """Add rows to each response. `arguments` are those of `Table.append_rows`."""
        if not self._others:
            return self._add_rows(X, **arguments)
        calls = dict(
            zip(self._models, _split_arguments(arguments, self._member_names), strict=True)
        )
        # Validate the rows for every response first, so that an error changes no fit.
        with warnings.catch_warnings(action="ignore"):
            for model, each in calls.items():
                if problem := model._progress.problem:
                    problem.table.append_rows(X, **each)
        return self._start_jobs(lambda model: model._add_rows(X, background=True, **calls[model]))

    def _select_response(self, response: Any) -> Self:
        if response is None and not self._others:
            return self  # which need not be fitted yet
        return (self.estimators_ if self._others else [self])[self._find_response(response)]

    def _find_response(self, response: Any) -> int:
        """Return the index of the response with this name or position."""
        names = [posterior.table.schema.response for posterior in self._posteriors]
        if response is None and len(names) == 1:
            return 0
        if response is not None and str(response) in names:
            return names.index(str(response))
        if isinstance(response, int | np.integer) and 0 <= response < len(names):
            return int(response)
        raise ValueError(
            f"response must name one of the model's responses, {format_list(names, 12)}; got "
            f"{format_quoted(response)}."
        )

    def _compute_loo(self) -> LeaveOneOut:
        if self._others:
            raise ValueError("compare takes models of one response. Give one of estimators_.")
        return super()._compute_loo()


def _split_arguments(arguments: dict[str, Any], names: Sequence[Any]) -> list[dict[str, Any]]:
    """Return `arguments` for each response. Columns are matched to `names`, or else by position."""
    results = [dict(arguments) for _ in names]
    for key in arguments.keys() & _PER_RESPONSE_ARGUMENTS:
        value = arguments[key]
        columns = split_columns(value)
        if not columns and (key != "y" or value is None or np.isscalar(value)):
            continue
        if columns.keys() >= set(names):
            columns = {name: columns[name] for name in names}
        is_misplaced = any(
            name in names and name != expected
            for name, expected in zip(columns, names, strict=False)
        )
        if len(columns) != len(names) or is_misplaced:
            raise ValueError(
                f"{key} must have one column for each of the {len(names)} responses; got "
                f"{format_list(list(columns)) or 'a vector'}."
            )
        for result, column in zip(results, columns.values(), strict=True):
            result[key] = column
    return results


def _stack_results(results: list[Any], names: list[str], axis: int) -> Any:
    match results[0]:
        case tuple():
            return tuple(np.stack(parts, axis) for parts in zip(*results, strict=True))
        case pd.DataFrame():
            return pd.concat(results, axis=1, keys=names, names=["response", None])
        case float():
            return float(np.mean(results))
    return np.stack(results, axis)
