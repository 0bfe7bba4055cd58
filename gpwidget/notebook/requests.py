"""Handlers for front-end requests. Every field is validated, and none is evaluated."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gpwidget.notebook.encoding import Payload
from gpwidget.notebook.panels.axes import Axis, Window
from gpwidget.notebook.panels.charts import ChartBuilder
from gpwidget.notebook.panels.estimates import compare_values, explain_row, list_discrete_values

log = logging.getLogger(__name__)


class InvalidRequest(ValueError):
    """A request with a missing or invalid field."""


def handle_request(charts: ChartBuilder | None, message: Payload) -> Payload:
    """Return the reply to `message`, whose type is in REQUEST_HANDLERS, or {"error": text}."""
    if charts is None:
        return {"error": "No posterior is available yet."}
    try:
        return REQUEST_HANDLERS[message["type"]](charts, message)
    except InvalidRequest as error:
        return {"error": str(error)}
    except Exception as error:
        log.exception("The dashboard could not handle a request.")
        return {"error": f"This could not be drawn: {error}"}


def _handle_chart(charts: ChartBuilder, message: Payload) -> Payload:
    id = _validate_axis_id(charts, message.get("axis"))
    at = None if message.get("at") is None else _parse_fixed_inputs(charts, message["at"])
    if message.get("second") is None:
        axis = charts.get_axis(id)
        window = None if message.get("window") is None else _parse_window(axis, message["window"])
        return {"axes": [axis.payload], "curve": charts.build_curve(id, at, window)}
    x_axis, y_axis = _get_input_axis(charts, id), _get_input_axis(charts, message["second"])
    layer = message.get("layer")
    if layer not in ("mean", "sd") or x_axis.id == y_axis.id:
        raise InvalidRequest("axis and second must differ, and layer must be mean or sd.")
    return {
        "axes": [x_axis.payload, y_axis.payload],
        "surface": charts.build_surface(x_axis, y_axis, layer, at or {}),
    }


def _handle_search(charts: ChartBuilder, message: Payload) -> Payload:
    text = message.get("text")
    if not isinstance(text, str):
        raise InvalidRequest("text must be a string.")
    return {"inputs": charts.inputs.to_payload(text)}


def _handle_explain(charts: ChartBuilder, message: Payload) -> Payload:
    index = _parse_index(message, "row", len(charts.data.row_indices))
    if not (charts.is_final and charts.has_shares):
        raise InvalidRequest("Only a finished fit of a response can explain a row.")
    with _reject_value_errors():
        return explain_row(charts, index)


def _handle_contrast(charts: ChartBuilder, message: Payload) -> Payload:
    values, id, by = list_discrete_values(charts), message.get("axis"), message.get("by")
    if id not in list(values) or by not in [None, *values] or by == id:
        raise InvalidRequest("axis and by must be the ids of two different discrete inputs.")
    indices = [_parse_index(message, key, len(values[str(id)])) for key in ("first", "second")]
    if indices[0] == indices[1]:
        raise InvalidRequest("Choose two different values.")
    with _reject_value_errors():
        return compare_values(charts, str(id), values[str(id)][indices], by)


@contextmanager
def _reject_value_errors() -> Iterator[None]:
    """Show a ValueError, by which a report refuses a model or an input, without logging it."""
    try:
        yield
    except ValueError as error:
        raise InvalidRequest(str(error)) from error


def _parse_index(message: Payload, key: str, count: int) -> int:
    if type(index := message.get(key)) is not int or not 0 <= index < count:
        raise InvalidRequest(f"{key} must be an integer from 0 to {count - 1}.")
    return index


def _validate_axis_id(charts: ChartBuilder, id: Any) -> str:
    if not (isinstance(id, str) and charts.has_axis(id)):
        raise InvalidRequest("axis must be the id of one of the model's axes.")
    return id


def _get_input_axis(charts: ChartBuilder, id: Any) -> Axis:
    if not _validate_axis_id(charts, id).isdecimal():
        raise InvalidRequest("Only an input axis can be fixed.")
    return charts.get_axis(id)


def _parse_fixed_inputs(charts: ChartBuilder, at: Any) -> dict[int, float]:
    """Return the slider positions in `at` by input index, clipped to the data's range."""
    if not isinstance(at, dict):
        raise InvalidRequest("at must map axis ids to positions.")
    settings = {}
    for id, value in at.items():
        axis = _get_input_axis(charts, id)
        settings[int(id)] = axis.round_position(_parse_position(axis, value))
    return settings


def _parse_window(axis: Axis, window: Any) -> Window:
    if not (isinstance(window, list) and len(window) == 2) or axis.levels:
        raise InvalidRequest("window must be two positions on a numeric or time axis.")
    low, high = (_parse_position(axis, end) for end in window)
    if high - low < max(2 * axis.scale.quantum, 1e-9 * (axis.domain[1] - axis.domain[0])):
        raise InvalidRequest("The zoomed range is below the axis resolution. Zoom out.")
    return low, high


def _parse_position(axis: Axis, value: Any) -> float:
    if not (type(value) is int or (type(value) is float and math.isfinite(value))):
        raise InvalidRequest(f"The value of {axis.name} must be a finite number.")
    return float(min(max(value, axis.domain[0]), axis.domain[1]))


REQUEST_HANDLERS: dict[str, Callable[[ChartBuilder, Payload], Payload]] = {
    "chart": _handle_chart,
    "search": _handle_search,
    "explain": _handle_explain,
    "contrast": _handle_contrast,
}
