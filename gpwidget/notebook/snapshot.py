"""Snapshots: the front end's whole state, built from a model's progress and posterior."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from gpwidget._types import Floats
from gpwidget.data.table import Table
from gpwidget.estimators.progress import Progress
from gpwidget.inference.diagnostics import Diagnostics
from gpwidget.notebook.encoding import Payload, to_json
from gpwidget.notebook.live import RateLimiter, RunningMixture
from gpwidget.notebook.panels.axes import DisplayData, RedactedData
from gpwidget.notebook.panels.charts import ChartBuilder
from gpwidget.notebook.panels.check import describe_label_scope
from gpwidget.notebook.panels.distributions import build_distributions
from gpwidget.notebook.panels.estimates import format_values, list_discrete_values
from gpwidget.notebook.panels.families import CHART_BUILDERS
from gpwidget.notebook.panels.header import build_header
from gpwidget.notebook.panels.inputs import InputTable
from gpwidget.notebook.panels.parameters import ParameterPanel
from gpwidget.posterior.influence.importance import compute_sobol_indices
from gpwidget.posterior.posterior import Posterior

MAX_BYTES = 190_000
PANELS = ("posterior", "prediction", "inputs", "check")
_LAYERS = ("mean", "sd")
# Seconds of sampling before live diagnostics start, since they would dominate a short fit's time.
_DIAGNOSTICS_DELAY = 1.0

log = logging.getLogger(__name__)
_serial = count(1)


def get_fit_state(model: Any) -> tuple[Progress, Posterior | None]:
    """Return a consistent progress and posterior, although a running fit may replace both."""
    progress, posterior = model._progress, model._posterior
    if progress.result is None:
        return progress, None
    if posterior is None or posterior.result is not progress.result:
        posterior = Posterior(progress.result, model.n_jobs)
    return progress, posterior


def get_label_posteriors(model: Any) -> list[Posterior]:
    """Return each label's posterior if `model` has several and all have stopped sampling."""
    fits = getattr(model, "_models", [])
    if len(fits) < 2 or not is_classifier(model) or any(fit._progress.running for fit in fits):
        return []
    try:
        return list(model._posteriors)
    except NotFittedError:
        return []


class SnapshotBuilder:
    """Builds successive snapshots of one model, and caches their expensive fields."""

    def __init__(self, data_type: type[DisplayData] = DisplayData) -> None:
        self._data_type = data_type
        self._reset_state(None)

    def _reset_state(self, table: Table | None) -> None:
        self._table, self._run_id = table, next(_serial)
        self._fields: Payload = {"revision": 0}
        self.charts: ChartBuilder | None = None
        self._summarised_run: object = None
        self._suggested: Floats | None = None
        self._diagnostics: Diagnostics | None = None
        self._diagnose_from = 0.0
        self._notes: list[str] = []
        self._parameters, self._running = ParameterPanel(), RunningMixture()
        self._preview_limiter, self._diagnostics_limiter = RateLimiter(0.06), RateLimiter(0.01)
        if table:
            self._builder_type = CHART_BUILDERS[table.schema.target.kind]
            self._data = data = self._data_type(table)
            first = data.get_axis(str(table.varying.argmax()))
            self._fields |= {"rows": data.payload, "response": data.response}
            self._fields |= {"axes": [first.payload], "defaultAxis": first.id}

    def build_live(self, progress: Progress, posterior: Posterior | None) -> Payload:
        """Return a snapshot of a running fit, cheap enough to build several times a second."""
        self._reset_on_new_table(progress)
        if posterior:
            self._fields["parameters"] = self._parameters.describe_parameters(posterior)
            if posterior.result.provisional:
                self._diagnose_from = time.monotonic() + _DIAGNOSTICS_DELAY
            elif progress.status != "sampling" or time.monotonic() >= self._diagnose_from:
                self._diagnostics_limiter.run_if_due(lambda: self._update_diagnostics(posterior))
            # During `extend`, keep the previous summaries until the new ones are computed.
            if not self._summarised_run and progress.status == "sampling":
                self._preview_limiter.run_if_due(lambda: self._update_preview(posterior))
        header = build_header(progress, self._table, posterior, self._diagnostics)
        header["notes"] = self._notes
        if progress.status != "sampling":
            header |= {"tone": "busy", "verdict": "Summarising", "message": ""}
        is_controllable = progress.background and progress.status == "sampling"
        capabilities = ["stop", *["answer"] * bool(self.charts)] if is_controllable else []
        return self._assemble_snapshot("sampling", header, capabilities, "Looking for a first fit…")

    def build_final(
        self,
        progress: Progress,
        posterior: Posterior | None,
        suggested: Floats | None = None,
        labels: Sequence[Posterior] = (),
    ) -> Payload:
        """Return a snapshot of an idle model, with the default curve and any map.

        `labels` holds a multiclass model's posteriors, for its overall scores and convergence.
        """
        self._reset_on_new_table(progress)
        candidates = [each.diagnostics for each in (posterior, *labels) if each]
        worst = min(candidates, key=lambda each: (each.converged, each.ess), default=None)
        header = build_header(progress, self._table, posterior, worst)
        if posterior is None:
            placeholder = "Waiting for a fit" if progress.status == "idle" else "No draws"
            return self._assemble_snapshot(progress.status, header, [], placeholder)
        try:
            if self._summarised_run is not posterior.result or self._suggested is not suggested:
                self._suggested = suggested
                self._update_summaries(posterior)
        except Exception as error:
            if not self._data.has_rows:
                raise  # the error message or a partial snapshot might disclose rows
            log.exception("The dashboard could not summarise the fit.")
            header.update(tone="bad", message=f"{header['message']}\nNo summary: {error}".strip())
        header["notes"] = self._notes
        snapshot = self._assemble_snapshot(
            progress.status, header, ["answer", "extend"], "Not available"
        )
        if suggested is not None and self.charts:
            snapshot["suggested"] = self.charts.get_suggested_positions()
        if snapshot.get("check") and posterior.table.schema.target.against_rest is not None:
            snapshot["check"] = snapshot["check"] | describe_label_scope(list(labels))
        return snapshot

    def add_static_charts(self, final: Payload, is_stale: Callable[[], bool] = bool) -> Payload:
        """Return `final` with further curves and heat maps, up to MAX_BYTES."""
        charts = self.charts
        if charts is None or not self._summarised_run:
            return final
        curves = self._fields["curves"]
        free_bytes = MAX_BYTES - len(to_json(final))
        inputs = [charts.get_axis(id) for id in charts.axis_ids[:2] if id.isdecimal()]
        inputs = [axis for axis in inputs if axis.typical is not None]
        for layer in _LAYERS[len(self._fields["surfaces"]) :] if len(inputs) == 2 else ():
            surface = charts.build_surface(inputs[0], inputs[1], layer, {})
            if is_stale() or (size := len(to_json(surface))) > free_bytes:
                break
            self._fields["surfaces"] = [*self._fields["surfaces"], surface]
            free_bytes -= size
        for id in charts.axis_ids:
            if id not in curves and not is_stale():
                curve = charts.build_curve(id)
                if (free_bytes := free_bytes - len(to_json({id: curve}))) < 0:
                    break
                self._fields["curves"] = curves = {**curves, id: curve}
        return {**final, "curves": curves, "surfaces": self._fields["surfaces"]}

    def _reset_on_new_table(self, progress: Progress) -> None:
        if progress.table is not self._table:
            self._reset_state(progress.table)

    def _update_diagnostics(self, posterior: Posterior) -> None:
        self._diagnostics = posterior.diagnostics

    def _update_preview(self, posterior: Posterior) -> None:
        # Reuse the first posterior, which has cached the typical row.
        first = self.charts.posterior if self.charts else posterior
        inputs = InputTable(self._data, posterior)
        mixture = self._running.add_recent_draw(posterior)
        charts = self._builder_type(self._data, first, mixture, inputs)
        current_id = self._fields["defaultAxis"] if self.charts else None
        self._set_charts(charts, charts.select_default_axis(current_id))

    def _update_summaries(self, posterior: Posterior) -> None:
        self._fields["parameters"] = self._parameters.describe_parameters(posterior)
        # Leave-one-out comes first: it factorises every local expert, and caches their weights.
        worst_rows = self._builder_type.find_worst_rows(posterior)
        shares = compute_sobol_indices(posterior) if self._builder_type.has_shares else None
        data = self._data_type(posterior.table, worst_rows, self._suggested)
        inputs = InputTable(data, posterior, shares, is_final=True)
        charts = self._builder_type(data, posterior, posterior.mixture, inputs, is_final=True)
        if charts.axis_ids:
            self._set_charts(charts, charts.select_default_axis())
        else:
            self._fields |= {"axes": None, "response": None, "inputs": inputs.to_payload()}
        self._fields |= {"surfaces": [], "secondAxis": None}
        if charts.map_ids:
            x_axis, y_axis = map(charts.get_axis, charts.map_ids)
            surface = charts.build_surface(x_axis, y_axis, "mean", {})
            self._fields |= {"surfaces": [surface], "secondAxis": y_axis.id}
        self._fields["discreteValues"] = {
            id: format_values(charts, id, values)
            for id, values in list_discrete_values(charts).items()
        }
        self._fields["distributions"] = build_distributions(charts)
        self._fields["check"], self._notes = charts.build_check(), charts.list_notes()
        self._summarised_run, self._running = posterior.result, RunningMixture()

    def _set_charts(self, charts: ChartBuilder, default_id: str) -> None:
        axes, free_bytes = [], MAX_BYTES // 2
        for id in charts.axis_ids:
            axis = charts.get_axis(id).payload
            # Limit the bytes used by factors with many long levels.
            if (free_bytes := free_bytes - len(to_json(axis))) > 0 or id == default_id:
                axes.append(axis)
        self._fields |= {
            "rows": charts.data.payload,
            "response": charts.data.response,
            "axes": axes,
            "defaultAxis": default_id,
            "curves": {default_id: charts.build_curve(default_id)},
            "inputs": charts.inputs.to_payload(),
            "revision": next(_serial),
        }
        self.charts = charts

    def _assemble_snapshot(
        self, status: str, header: Payload, capabilities: list[str], placeholder: str
    ) -> Payload:
        pending = dict.fromkeys(PANELS, placeholder)
        if status == "sampling":
            pending["check"] = "Each row is predicted from the others when sampling ends."
        snapshot = {"status": status, "run": self._run_id, "header": header, "pending": pending}
        return {**snapshot, "capabilities": capabilities, **self._fields}


def build_static_snapshot(model: Any, data: bool = True) -> Payload:
    """Return a snapshot for a page without a kernel; `data=False` omits all rows."""
    progress, posterior = get_fit_state(model)
    if progress.status == "sampling":
        progress = replace(progress, status="stopped")
    if progress.status == "failed" and not data:
        progress = replace(progress, message="The last fit failed.")  # errors may contain data
    snapshots = SnapshotBuilder(DisplayData if data else RedactedData)
    # A suggested run may equal a training row or a candidate row.
    suggested = model._suggested if data else None
    final = snapshots.build_final(progress, posterior, suggested, get_label_posteriors(model))
    return {**snapshots.add_static_charts(final), "capabilities": []}
