"""Builds the feature maps that the `scaling` and `warp` settings allow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpwidget._types import Floats, Ints
from gpwidget.data.schema import Schema
from gpwidget.model.features import Columns, Rotated, apply_warp
from gpwidget.model.geometry import Sphere

# Candidate strengths, in ascending magnitude. `fit_warps` takes the first whose loss is within
# _UNIFORMITY_TOLERANCE of the minimum.
_WARP_STRENGTHS = np.append(1e-9, np.outer(np.geomspace(1.5, 30, 20), [1, -1]))
_UNIFORMITY_TOLERANCE = 0.01
# Added to the loss of a warp about the median. It is about the loss of a normal input, which
# therefore gets no such warp.
_INTERIOR_WARP_PENALTY = 0.02
# Rows are extreme if their distance from the others exceeds this multiple of the others' range.
_MIN_SEPARATION_RATIO = 30
_MAX_EXTREME_ROWS = 1000
_WHITENINGS = (1e-1, 1e-2, 1e-3, 1e-4)


def find_varying_inputs(values: Floats, inputs: Sequence[int] | Ints) -> Ints:
    """Return the `inputs` whose range in `values` exceeds floating-point rounding error."""
    low, high = values.min(axis=0), values.max(axis=0)
    changes = high - low > 2 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
    return np.array([j for j in inputs if changes[j]], dtype=np.intp)


def build_columns(
    values: Floats, schema: Schema, inputs: Ints, scaling: str | bool = "each"
) -> Columns:
    wrapped: list[tuple[tuple[int, ...], float]] = [
        (location, 360.0) for location in schema.spheres
    ]
    wrapped += [((j,), period) for j, period in schema.periods.items()]
    spheres = [
        Sphere.from_values(values, *each) for each in wrapped if np.isin(each[0], inputs).any()
    ]
    on_spheres = [s.inputs[:1] for s in spheres] + [s.inputs[1:] for s in spheres]
    inputs = inputs[~np.isin(inputs, list(schema.wrapping))]
    is_factor = np.array([j in schema.levels and j not in schema.ordered for j in inputs], bool)
    numbers, factors = inputs[~is_factor], inputs[is_factor]
    low = values.min(axis=0)[numbers]
    span = values.max(axis=0)[numbers] - low
    if scaling == "common":
        span = np.full_like(span, np.linalg.norm(span))
    elif scaling is False:
        span = np.ones_like(span)
    return Columns(
        inputs=np.concatenate([numbers, factors, *on_spheres]),
        shapes=np.zeros(len(inputs) + sum(map(len, on_spheres))),
        low=low,
        span=span,
        levels=np.array([len(schema.levels[j]) for j in factors], dtype=np.intp),
        spheres=tuple(spheres),
    )


def fit_warps(unit: Columns, values: Floats) -> Columns:
    """Return `unit` with ranges that exclude extreme rows, and with the warp strengths that
    minimise each input's deviation from uniformity."""
    ranges = np.array(
        [_compute_trimmed_range(values[:, j]) for j in unit.inputs[: len(unit.low)]]
    ).reshape(-1, 2)
    unit = replace(unit, low=ranges[:, 0], span=ranges[:, 1] - ranges[:, 0])
    sample = np.sort(np.clip(unit.scale_numbers(values[:: 1 + len(values) // 500]), 0, 1), axis=0)
    shapes, centres = np.zeros((2, len(unit.shapes)))
    threshold = _UNIFORMITY_TOLERANCE * min(1 + 70 / len(sample), 2)  # allows for sampling error
    strengths = np.append(_WARP_STRENGTHS, _WARP_STRENGTHS[1::2])
    is_interior = np.arange(len(strengths)) >= len(_WARP_STRENGTHS)
    for block, column in enumerate(sample.T):
        # Square-root weights keep a heavily tied value from dominating the ranks.
        distinct, counts = np.unique(column, return_counts=True)
        if len(distinct) > 3:
            weights = np.sqrt(counts) / np.sqrt(counts).sum()
            ranks = np.cumsum(weights) - weights / 2
            candidates = np.interp(0.5, ranks, distinct) * is_interior
            warped = apply_warp(distinct, strengths[:, None], candidates[:, None])[0]
            losses = (warped - ranks) ** 2 @ weights + _INTERIOR_WARP_PENALTY * is_interior
            if losses[0] > losses.min() + threshold:
                best = np.argmax(losses < losses.min() + _UNIFORMITY_TOLERANCE)
                shapes[block], centres[block] = strengths[best], candidates[best]
    return replace(unit, shapes=shapes.round(3), warp_centres=centres)


def _compute_trimmed_range(column: Floats) -> tuple[float, float]:
    """Return the range of `column` without its extreme values (see _MIN_SEPARATION_RATIO)."""
    tail_count = min(len(column) // 20, _MAX_EXTREME_ROWS) + (len(column) > 7)
    ends = np.partition(column, [tail_count, len(column) - 1 - tail_count])
    lows = np.sort(ends[: tail_count + 1])[::-1]
    highs = np.sort(ends[len(column) - 1 - tail_count :])

    def find_endpoint(outward: Floats, other_end: float) -> float:
        is_separated = np.abs(np.diff(outward)) > _MIN_SEPARATION_RATIO * np.abs(
            outward[:-1] - other_end
        )
        return float(outward[np.append(is_separated & (outward[:-1] != other_end), True).argmax()])

    return find_endpoint(lows, highs[0]), find_endpoint(highs, lows[0])


def build_rotations(
    values: Floats, columns: Columns, whiten: bool, keep_scale: bool
) -> list[Rotated]:
    """Return the principal components of `columns`, then increasingly whitened versions."""
    centre = values.mean(axis=0)[columns.inputs]
    centred = (values[:, columns.inputs] - centre) / columns.span
    is_wide = centred.shape[1] > len(centred)
    squares, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    kept = np.flatnonzero(squares > 1e-13 * squares[-1])[::-1]
    singular_values, axes = np.sqrt(squares[kept]), vectors[:, kept]
    if is_wide:
        axes = np.linalg.qr(centred.T @ axes)[0]
    rotated = Rotated(
        columns.inputs, np.zeros(1), centre, columns.span, axes, np.ones(len(kept) + 1)
    )
    if keep_scale:
        return [rotated]
    scores = centred @ axes
    results = []
    for strength in (None, *(_WHITENINGS if whiten else ())):
        gains = rotated.gains
        if strength is not None:
            gains = 1 / np.hypot(np.append(singular_values, 0), strength * singular_values[0])
        diameter = 2 * np.linalg.norm(scores * gains[:-1], axis=1).max()
        results.append(replace(rotated, gains=gains / diameter))
    return results
