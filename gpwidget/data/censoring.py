"""Each row's censoring: -1 if the response is at most y, 0 if it is y, and 1 if at least y."""

from typing import Any

import numpy as np

from gpwidget._types import Floats
from gpwidget.data import checks
from gpwidget.data.formulas.expressions import Expression
from gpwidget.data.formulas.recipe import Recipe
from gpwidget.data.messages import format_quoted
from gpwidget.data.schema import read_numbers

# A response within this relative distance of its limit is at the limit, as after float32 storage.
_LIMIT_TOLERANCE = 1e-7


def read_censoring(
    recipe: Recipe | None, X: Any, y: Floats, censoring: Any
) -> tuple[Floats, Floats | None]:
    """Return `y` and its censoring, from the formula's left side or from the codes `censoring`.

    The returned `y` is clipped to its limits, and is NaN where the event is missing.
    """
    if recipe and (recipe.event or recipe.limits) and censoring is not None:
        raise ValueError("censoring is given twice: in the formula, and as an argument. Drop one.")
    if recipe and recipe.event:
        label = recipe.event.label
        events = read_numbers(recipe.evaluate_term(recipe.event, X), label)
        if len(invalid := events[np.nan_to_num(events) * (events != 1) != 0]):
            raise ValueError(
                f"The event {format_quoted(label)} must be true or 1 where the time was observed, "
                f"and otherwise false or 0, but holds {invalid[0]:g}. Write a comparison, as in "
                "Surv(time, status == 2)."
            )
        return np.where(np.isnan(events), np.nan, y), 1.0 * (events == 0)
    if recipe and recipe.limits:
        lower, upper = (_evaluate_limit(recipe, X, limit, len(y)) for limit in recipe.limits)
        if (is_crossed := lower >= upper).any():
            row = int(is_crossed.argmax())
            raise ValueError(
                f"censored() needs lower < upper, but row {row + 1:,} has lower={lower[row]:g} "
                f"and upper={upper[row]:g}."
            )
        tolerance = _LIMIT_TOLERANCE * np.abs(y)
        codes = 1.0 * (y + tolerance >= upper) - (y - tolerance <= lower)
        return np.select([codes < 0, codes > 0], [lower, upper], y), codes
    if censoring is None:
        return y, None
    codes = read_numbers(np.ravel(censoring), "censoring")
    checks.check_lengths(len(y), len(codes), "censoring")
    if len(invalid := codes[~np.isin(codes, (-1, 0, 1))]):
        raise ValueError(
            "censoring must be -1 (at most y), 0 (exactly y) or 1 (at least y) in each row; got "
            f"{invalid[0]:g}."
        )
    return y, codes


def _evaluate_limit(recipe: Recipe, X: Any, limit: Expression | float, row_count: int) -> Floats:
    """Return the limit of each row, which is NaN if it has none."""
    if isinstance(limit, Expression):
        return read_numbers(recipe.evaluate_term(limit, X), limit.label)
    return np.full(row_count, limit)
