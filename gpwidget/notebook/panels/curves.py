"""Curve payloads: bands, additive components and adjusted responses."""

from collections.abc import Iterator

import numpy as np

from gpwidget._types import Floats
from gpwidget.families.distributions import Distribution
from gpwidget.notebook.encoding import Payload, truncate_text
from gpwidget.notebook.panels.axes import Axis, Window
from gpwidget.notebook.panels.grids import Grid, get_last_cycles, make_uniform_grid
from gpwidget.notebook.panels.scales import format_duration
from gpwidget.posterior.addends import list_addends
from gpwidget.posterior.influence.effects import compute_effect_curve
from gpwidget.posterior.posterior import Posterior

_COMPONENT_POINTS = 61
BANDS = {
    "prediction": (
        "95% for a new row",
        "Where a new observation should fall: the uncertainty of the function, plus the noise.",
    ),
    "confidence": ("95% for the function", "Where the function itself lies, without the noise."),
}


def describe_curve(
    label: str,
    grid: Grid,
    f: Distribution,
    observation: Distribution | None = None,
) -> Payload:
    bands = [
        {
            "key": key,
            "label": BANDS[key][0],
            "help": BANDS[key][1],
            "lower": predictive.compute_quantile(0.025),
            "upper": predictive.compute_quantile(0.975),
        }
        for key, predictive in (("prediction", observation), ("confidence", f))
        if predictive is not None
    ]
    return {"label": label, **grid.payload, "mean": f.mean, "bands": bands}


def describe_periods(posterior: Posterior) -> Iterator[str]:
    """Yield the input and the period of each seasonal component."""
    schema = posterior.table.schema
    for addend in list_addends(posterior):
        if np.isfinite(period := addend.period):
            input = addend.inputs[0]
            is_time = input in schema.datetimes | schema.durations
            text = format_duration(period) if is_time else f"{period:.5g}"
            yield f"season of {truncate_text(schema.names[input], 30)} with period {text}"


def build_component_curves(
    posterior: Posterior, axis: Axis, window: Window
) -> list[Payload] | None:
    """Return the curves of the components that use `axis`, if the model has several."""
    input, parts, curves = int(axis.id), list_addends(posterior), []
    for addend in parts if len(parts) > 1 else []:
        if input not in addend.inputs:
            continue
        period = addend.period if input == addend.inputs[0] else np.inf
        visible = window if np.isinf(period) else (window[0], min(window[1], axis.span[1]))
        grid = make_uniform_grid(axis, get_last_cycles(visible, period), _COMPONENT_POINTS)
        # For a component of one input, a slice equals the average and is cheaper.
        at: dict[int, float] | None = {} if len(addend.inputs) == 1 else None
        values = axis.scale.to_values(grid.positions)
        effect = compute_effect_curve(posterior, input, at, values, component=addend)
        curves.append(describe_curve(truncate_text(addend.label), grid, effect.f))
    # Drop components that no draw includes, whose amplitude is rounding error.
    amplitudes = [np.ptp(curve["mean"]) for curve in curves]
    return [
        c for c, h in zip(curves, amplitudes, strict=True) if h > 1e-9 * max(amplitudes)
    ] or None


def adjust_responses(posterior: Posterior, y: Floats, fitted: Floats, curve: Floats) -> Floats:
    """Return `curve` plus the residuals `y - fitted`, added on the transformed scale."""
    transform = next(iter(posterior.transforms))
    if transform is None:
        return curve + y - fitted
    curve, y, fitted = (transform(np.maximum(v, 0)) for v in (curve, y, fitted))
    return transform.apply_inverse(curve + y - fitted)
