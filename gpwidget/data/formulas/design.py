"""R-style formulas: which columns are inputs, and how they form additive components."""

import ast
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpwidget.data import misread
from gpwidget.data.formulas import grouping, wrapping
from gpwidget.data.formulas.calls import Syntax
from gpwidget.data.formulas.captured import Captured
from gpwidget.data.formulas.expressions import (
    Expression,
    compile_expression,
    parse_python,
    require_columns,
)
from gpwidget.data.formulas.left_side import (
    INVERTIBLE,
    detect_response_transform,
    evaluate_response,
    parse_cbind_arguments,
    parse_censoring_arguments,
)
from gpwidget.data.formulas.recipe import Recipe
from gpwidget.data.formulas.syntax import (
    DOT,
    iter_signed_terms,
    select_terms,
    split_group_term,
    split_sides,
)
from gpwidget.data.formulas.term_checks import (
    check_domain,
    check_row_independence,
    describe_rounded_ids,
    describe_source_sentinels,
)
from gpwidget.data.formulas.vocabulary import BUILTIN_NAMES
from gpwidget.data.frames import as_frame, is_frame
from gpwidget.data.messages import format_quoted, get_caller_variables
from gpwidget.data.response import Response, as_response_series
from gpwidget.data.table import Term

MAX_COMPONENTS = 12
_MAX_PAIRS = 300  # per product term; the joint GP models the remaining interactions
_SPLINE_FUNCTIONS = ("s", "te", "ti", "poly", "bs", "ns", "cr", "cc", "cs")
_PRODUCT_HINT = (
    "Components only add up. For inputs that interact, put them in one GP, as in gp(a, b) "
    "or, for one that repeats, gp(cyclic(a, period), b)."
)


@dataclass(frozen=True)
class Design:
    """A formula applied to its training table."""

    recipe: Recipe
    inputs: pd.DataFrame
    y: Any
    noise_sd: Any
    target: Response
    terms: tuple[Term, ...]
    notes: tuple[str, ...]
    periods: dict[int, float]
    spheres: tuple[tuple[int, int], ...]


class _LeftSide(NamedTuple):
    response: Expression
    target: Response
    event: Expression | None = None
    limits: tuple[Expression | float, ...] = ()


def read_formula(
    formula: str,
    data: Any,
    y: Any,
    noise_sd: Any,
    context: Mapping[str, Any] | None,
    target: Response,
    kinds: Mapping[str, Syntax],
    response_index: int | None = None,
    weights_column: str | None = None,
) -> Design:
    """Apply a formula to a table. `y` is needed only if the formula has no left side.

    `response_index` selects one of several responses in cbind().
    """
    left, right = split_sides(formula)
    if not is_frame(data):
        raise TypeError(
            f"A formula needs a data frame or a dict of columns, not {type(data).__name__}."
            + (" Read the file first, as with pandas.read_csv." if isinstance(data, str) else "")
        )
    frame = as_frame(data)
    misread.check_layout(frame)
    collector = _TermCollector(frame, get_caller_variables() if context is None else context, kinds)

    response = failures = None
    if left and target.kind == "none":
        raise ValueError(f"This model has no response. Write '~ {right}'.")
    left_tree = parse_python(left, frame.columns) if left else None
    arguments = parse_cbind_arguments(left_tree) if left_tree else []
    left_trees = arguments or ([left_tree] if left_tree else [])
    if target.kind != "number" and any(map(parse_censoring_arguments, left_trees)):
        raise ValueError('Surv() and censored() need family="gaussian", or GPRegressor.')
    left_sides = [collector.compile_response(tree, target) for tree in left_trees]
    event: Expression | None = None
    limits: tuple[Expression | float, ...] = ()
    if arguments and response_index is None:
        if target.kind != "binary" or len(arguments) != 2:
            raise ValueError(
                'cbind(successes, failures) takes two counts, and needs family="binomial". '
                'Several responses need family="gaussian".'
            )
        response, failures = (side.response for side in left_sides)
        target = replace(target, label=response.label, classes=(0, 1))
    elif left_tree:
        response, target, event, limits = left_sides[response_index or 0]
    elif target.kind != "none":
        if y is None:
            raise ValueError(f"The formula has no response. Write it as 'y ~ {right}'.")
        target = replace(target, label=str(as_response_series(y).name))
    noise_column = noise_sd if isinstance(noise_sd, str) else None
    require_columns(frame, [name for name in (noise_column, weights_column) if name is not None])

    left_terms = (term for side in left_sides for term in (side.response, side.event, *side.limits))
    reserved_columns = {
        n for term in left_terms if isinstance(term, Expression) for n in term.columns
    }
    collector.read_right_side(right, {*reserved_columns, noise_column, weights_column})
    if collector.offsets and target.kind == "none":
        raise ValueError("A density has no offset.")
    if collector.ids and target.kind == "none":
        raise ValueError("A density has no group effects.")
    names = collector.get_input_names()
    if response and response.label in names:
        raise ValueError(f"{format_quoted(response.label)} is on both sides of the formula.")
    computed = {name: collector.computed[name] for name in names if name in collector.computed}
    captured = Captured.from_variables(collector.variables)
    recipe = Recipe(
        formula.strip(),
        names,
        computed,
        response,
        noise_column,
        captured,
        tuple(collector.offsets),
        failures,
        tuple(collector.ids),
        weights_column,
        event,
        limits,
        interactions=tuple(collector.interactions),
    )
    inputs = recipe.evaluate_inputs(frame)
    for name, expression in computed.items():
        check_domain(expression, frame, inputs[name])
        check_row_independence(expression, frame, inputs[name], captured.variables)
    for expression in (*collector.offsets, *filter(None, [failures])):
        values = recipe.evaluate_term(expression, frame)
        check_domain(expression, frame, values)
        check_row_independence(expression, frame, values, captured.variables)
    if response:
        y = evaluate_response(recipe, response, frame, y)
    collector.notes += describe_source_sentinels(recipe, frame)
    collector.notes += describe_rounded_ids(recipe, frame, inputs)
    noise = recipe.get_noise_column(frame) if noise_column else noise_sd
    terms, notes = collector.build_terms(inputs), tuple(collector.notes)
    if collector.wraps and target.kind == "none":
        raise ValueError(
            f"A density takes no {next(iter(collector.wraps))}. Name the columns alone."
        )
    periods, spheres = wrapping.resolve_wrapped_inputs(
        collector.wraps.values(), collector.unwrapped_inputs, inputs
    )
    inputs = grouping.fill_missing_ids(inputs, recipe.ids, 0)
    return Design(recipe, inputs, y, noise, target, terms, notes, periods, spheres)


class _TermCollector:
    """Collects the inputs and components of a formula's right side, term by term."""

    def __init__(
        self, frame: pd.DataFrame, context: Mapping[str, Any], kinds: Mapping[str, Syntax]
    ) -> None:
        self.frame, self.context, self.kinds = frame, context, kinds
        self.variables: dict[str, Any] = {}
        self.computed: dict[str, Expression] = {}
        self.bare_inputs: dict[str, None] = {}
        # Keyed by label: the component's kind, input names and constants.
        self.components: dict[str, tuple[str, list[str], dict[str, Any]]] = {}
        self.offsets: list[Expression] = []
        self.wraps: dict[str, wrapping.WrappedInput] = {}
        self.unwrapped_inputs: set[str] = set()  # the inputs named outside cyclic() and sphere()
        self.ids: dict[str, Expression] = {}  # the grouping inputs of terms such as (1 | g)
        self.interactions: dict[tuple[str, str], None] = {}
        self.notes: list[str] = []

    def compile_term(self, tree: ast.expr) -> Expression:
        match tree:
            case ast.Call(ast.Name(name)) if name in _SPLINE_FUNCTIONS and name not in self.context:
                raise ValueError(
                    f"{ast.unparse(tree)} is not needed: a GP finds the shape of a curve itself. "
                    "Write the column's name alone, or gp(x) for an additive component."
                )
            case ast.Call(ast.Name(name)) if name in self.kinds:
                raise ValueError(f"{ast.unparse(tree)} must be a term of its own. {_PRODUCT_HINT}")
            case ast.Call(ast.Name("offset")):
                raise ValueError(
                    f"{ast.unparse(tree)} must be a term of its own, added on the right."
                )
        for node in ast.walk(tree):
            match node:
                case ast.Call(ast.Name(name)) if self._is_wrapping_function(name):
                    raise ValueError(f"{name}() can only be added, alone or inside gp().")
        return compile_expression(tree, self.frame, self.context, self.variables)

    def compile_response(self, tree: ast.expr, target: Response) -> _LeftSide:
        arguments = parse_censoring_arguments(tree)
        tree = arguments.get("time") or arguments.get("y") or tree
        response = self.compile_term(deepcopy(tree))
        transform = detect_response_transform(tree, self.variables)
        target = replace(target, label=response.label)
        if "event" not in arguments:
            names = ("lower", "upper") if arguments else ()
            limits = tuple(self._compile_limit(name, arguments.get(name)) for name in names)
            return _LeftSide(response, replace(target, **transform), None, limits)
        if transform.get("transform") in INVERTIBLE:
            raise ValueError(f"Surv() transforms the time itself: write {transform['original']}.")
        return _LeftSide(
            response, replace(target, is_time=True), self.compile_term(arguments["event"])
        )

    def read_right_side(self, right: str, reserved_columns: set[str | None]) -> None:
        named: set[str] = set()
        labels: dict[str, list[str]] = {}  # source -> the labels of the terms that it denotes
        term_inputs: dict[str, tuple[str, ...]] = {}  # label -> input names
        for adds, multiplied, source in iter_signed_terms(right, self.frame.columns):
            if source is DOT:
                labels[DOT] = [
                    name for name in self.frame.columns.tolist() if name not in reserved_columns
                ]
                term_inputs |= {name: (name,) for name in labels[DOT]}
                continue
            if source.replace(" ", "") in (f"{kind}(.)" for kind in self.kinds):
                raise ValueError(
                    "A component must name its inputs. Write '.' outside it for one GP over all "
                    'columns, and pass mean="linear" for a trend in each.'
                )
            if sides := split_group_term(source):
                if multiplied or not adds:
                    raise ValueError(f"{source} can only be added, as in 'y ~ x + {source}'.")
                self._add_groups(grouping.GroupTerm.from_source(*sides, self.frame.columns))
                continue
            tree = parse_python(source, self.frame.columns)
            match tree:
                case ast.Call(ast.Name(kind)) if kind in self.kinds:
                    if not adds:
                        raise ValueError(f"{source} cannot be subtracted. Leave it out instead.")
                    if multiplied:
                        raise ValueError(f"{source} cannot be multiplied. {_PRODUCT_HINT}")
                    self._add_component(kind, tree)
                case ast.Call(ast.Name("offset"), [argument], []) if adds and not multiplied:
                    offset = self.compile_term(argument)
                    if all(offset.label != other.label for other in self.offsets):
                        self.offsets.append(offset)
                case _ if adds:
                    label = tree.id if isinstance(tree, ast.Name) else ast.unparse(tree)
                    labels[source] = [label]
                    term_inputs[label] = self._add_inputs(tree, may_wrap=True)
                    named.update(term_inputs[label])
                case _:
                    labels[source] = [self.compile_term(tree).label]
        selected, products = select_terms(right, self.frame.columns, labels)
        for label, names in term_inputs.items():
            if label in selected:
                self.bare_inputs |= dict.fromkeys(names)
        if DOT in labels:
            # Exclude the source columns of offsets and group ids from `.`, unless named.
            auxiliary_terms = *self.offsets, *self.ids.values()
            for name in {name for term in auxiliary_terms for name in term.columns} - named:
                self.bare_inputs.pop(name, None)
            self._prune_dot_columns(named)
        for operands in products:
            first, second = (
                [name for name in self.bare_inputs if name in names]
                for names in (
                    {n for label in side for n in term_inputs.get(label, ())} for side in operands
                )
            )
            for a, b in islice(((a, b) for a in first for b in second if a != b), _MAX_PAIRS):
                self.interactions[min(a, b), max(a, b)] = None

    def get_input_names(self) -> tuple[str, ...]:
        component_inputs = [name for _, names, _ in self.components.values() for name in names]
        if not (component_inputs or self.bare_inputs):
            raise ValueError(
                " ".join(["The formula leaves no inputs.", *self.notes])
                + " Name some, as in 'y ~ a + b', or write 'y ~ .' for all other columns."
            )
        if conflicts := sorted(
            self.ids.keys() & self.unwrapped_inputs.union(*(w.inputs for w in self.wraps.values()))
        ):
            raise ValueError(
                f"{format_quoted(conflicts[0])} names groups, so it cannot be an input as well. To "
                f"use its value too, write I({conflicts[0]})."
            )
        names = dict.fromkeys([*component_inputs, *self.bare_inputs])
        return (*(name for name in names if name not in self.ids), *self.ids)

    def build_terms(self, inputs: pd.DataFrame) -> tuple[Term, ...]:
        components = dict(self.components)
        if components and self.bare_inputs:
            names = list(self.bare_inputs)
            displayed = names if len(names) <= 4 else [*names[:3], "..."]
            # If all components are group effects, bare inputs use the unlabelled default model.
            has_components = any(kind != grouping.KIND for kind, _, _ in components.values())
            label = f"gp({', '.join(displayed)})" if has_components else ""
            components[label] = "gp", names, {}
        if len(components) > MAX_COMPONENTS:
            raise ValueError(
                f"The formula has {len(components)} additive components; the limit is "
                f"{MAX_COMPONENTS}. One component can hold several inputs, as in gp(a, b)."
            )
        return tuple(
            self.kinds[kind].validate_term(
                Term(kind, tuple(map(inputs.columns.get_loc, names)), label=label),
                inputs[names],
                constants,
            )
            for label, (kind, names, constants) in components.items()
        )

    def _is_wrapping_function(self, function: str) -> bool:
        return function in wrapping.USAGE and not callable(self.context.get(function))

    def _add_inputs(self, tree: ast.expr, may_wrap: bool) -> tuple[str, ...]:
        match tree:
            case ast.Call(ast.Name(kind)) if may_wrap and self._is_wrapping_function(kind):
                label, (first, second) = ast.unparse(tree), wrapping.parse_arguments(kind, tree)
                if kind == "cyclic":
                    names: tuple[str, ...] = (self._add_input(first),)
                    period = self._evaluate_constant("period", second)
                else:
                    names, period = (self._add_input(first), self._add_input(second)), None
                self.wraps[label] = wrapping.WrappedInput(label, names, period)
                return names
        self.unwrapped_inputs.add(name := self._add_input(tree))
        return (name,)

    def _add_input(self, tree: ast.expr) -> str:
        expression = self.compile_term(tree)
        if expression.code:
            self.computed[expression.label] = expression
        return expression.label

    def _add_component(self, kind: str, call: ast.Call) -> None:
        label, syntax = ast.unparse(call), self.kinds[kind]
        trees, constant_trees = syntax.parse_arguments(call)
        constants = {
            name: self._evaluate_constant(name, tree) for name, tree in constant_trees.items()
        }
        names = [name for tree in trees for name in self._add_inputs(tree, syntax.wraps)]
        self.components[label] = kind, list(dict.fromkeys(names)), constants

    def _add_groups(self, group_term: grouping.GroupTerm) -> None:
        slopes = [
            name for tree in group_term.slopes for name in self._add_inputs(tree, may_wrap=False)
        ]
        constants = {"intercept": group_term.intercept, "correlated": group_term.correlated}
        for trees in group_term.groupings:
            group_id = grouping.compile_group_id(trees, self.compile_term)
            self.ids[group_id.label] = group_id
            if group_id.code:
                self.computed[group_id.label] = group_id
            inputs = [group_id.label, *dict.fromkeys(slopes)]
            label = f"({group_term.effects} {group_id.label})"
            self.components[label] = grouping.KIND, inputs, constants

    def _compile_limit(self, name: str, tree: ast.expr | None) -> Expression | float:
        if tree and any(getattr(node, "id", None) in self.frame.columns for node in ast.walk(tree)):
            return self.compile_term(tree)
        value = self._evaluate_constant(f"limit {name} =", tree) if tree else None
        if not isinstance(value, Real | None):
            raise ValueError(f"{name} must be a number or a column; got {format_quoted(value)}.")
        return np.nan if value is None else float(value)

    def _evaluate_constant(self, name: str, tree: ast.expr) -> Any:
        source = ast.unparse(tree)
        try:
            return eval(source, {**BUILTIN_NAMES, **self.context})
        except Exception as error:
            raise ValueError(f"The {name} {source} must be a constant: {error}") from None

    def _prune_dot_columns(self, named: set[str]) -> None:
        """Remove row numbers, identifiers and empty columns from the expansion of `.`."""
        # Keep an empty last column so that it is rejected later: it indicates shifted columns.
        empty = set(self.frame.columns[:-1][self.frame.isna().all().to_numpy()[:-1]])
        for name, dtype in zip(self.frame.columns.tolist(), self.frame.dtypes, strict=True):
            if name in self.bare_inputs and name not in named:
                reason = "it has no values" if name in empty else ""
                if reason := reason or misread.get_exclusion_reason(self.frame, name, dtype):
                    del self.bare_inputs[name]
                    self.notes.append(f"Left out the column {format_quoted(name)}: {reason}.")
