"""The anywidget that sends snapshots to the front end and handles its messages."""

import uuid
import weakref
from contextlib import suppress
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython
from IPython.display import display

from gpwidget.estimators.progress import Progress
from gpwidget.notebook.encoding import Payload, to_json
from gpwidget.notebook.export import build_static_output, compute_checksum, read_bundle
from gpwidget.notebook.publisher import Publisher
from gpwidget.notebook.requests import REQUEST_HANDLERS, handle_request
from gpwidget.notebook.snapshot import SnapshotBuilder, get_fit_state, get_label_posteriors
from gpwidget.notebook.subscription import FitSubscription
from gpwidget.posterior.posterior import Posterior

_INTERVAL, _SEARCH_INTERVAL = 0.14, 0.35  # seconds


class Dashboard(anywidget.AnyWidget):
    """A live view of a model's fits. `close()` removes it and releases the model.

    Displaying it creates two outputs: the widget, and a static copy that the widget hides. The copy
    is updated when a fit ends, and is shown when there is no kernel.
    """

    _esm = f"{read_bundle()}export default {{render: gpwidget.render}};"
    snapshot = traitlets.Unicode().tag(sync=True)
    _id = traitlets.Unicode().tag(sync=True)
    _static_checksum = traitlets.Unicode().tag(sync=True)  # detects a stale static copy

    def __init__(self, model: Any) -> None:
        self.is_awaited = False  # True while the kernel blocks on the fit
        self._model: Any = None
        self._model_reference = weakref.ref(model)
        id = uuid.uuid4().hex
        self._static_id = f"gpwidget-{id}"
        self._has_static_copy = False
        self._views: set[str] = set()
        self._awaiting_view = False
        super().__init__(model_id=id, _id=id)
        self.on_msg(self._handle_message)
        self._attach_model()

    def close(self) -> None:
        """Remove the dashboard from the page, and unsubscribe from the model."""
        self._release_model()
        if self.comm is not None:
            self.layout.close()
            if self._has_static_copy:
                display({"text/plain": ""}, raw=True, display_id=self._static_id, update=True)
        super().close()

    def __del__(self) -> None:
        """Do not close at kernel exit, as other widgets do: that would erase the static copy."""

    def _ipython_display_(self) -> None:
        if self.comm is None:
            return
        self._awaiting_view = True
        self._attach_model()
        widget, _ = self._repr_mimebundle_()  # type: ignore[misc]
        display({**widget, "text/plain": ""}, raw=True)
        unfinished = "This notebook was saved without the dashboard's finished fit."
        output = {"text/html": f'<p class="{self._static_id}">{unfinished}</p>', "text/plain": ""}
        display(output, raw=True, display_id=self._static_id)
        self._has_static_copy = True
        if self._model is None:
            self._update_static_copy()
        else:
            self._publisher.schedule_run()

    def _attach_model(self) -> None:
        """Take a strong reference to the model and subscribe to it."""
        if self._model is not None or (model := self._model_reference()) is None:
            return
        self._model = model
        self._snapshots = SnapshotBuilder()
        self._publisher = Publisher(self._publish_snapshot, self._get_interval)
        self._subscription: Any = FitSubscription(model, self._publisher.schedule_run)
        progress, posterior = get_fit_state(model)
        build = self._snapshots.build_live if progress.running else self._build_final
        self._send_snapshot(build(progress, posterior))
        self._subscription.update_listeners()
        if model._progress is not progress:
            self._publisher.schedule_run()
        if shell := get_ipython():
            shell.events.register("post_run_cell", self._finish_cell)

    def _release_model(self) -> None:
        """Unsubscribe, and drop all strong references to the model and its draws."""
        if self._model is None:
            return
        self._publisher.close()
        self._subscription.stop()
        if shell := get_ipython():
            shell.events.unregister("post_run_cell", self._finish_cell)
        self._snapshots = SnapshotBuilder()
        self._send_snapshot({**self._last_snapshot, "capabilities": []})
        self._model = self._subscription = None

    def _get_interval(self) -> float:
        """Return the update interval, which is longer during the search to save CPU time."""
        progress = self._subscription.selected_fit._progress
        return _SEARCH_INTERVAL if progress.running and progress.phase == "search" else _INTERVAL

    def _build_final(self, progress: Progress, posterior: Posterior | None) -> Payload:
        suggested = self._subscription.selected_fit._suggested
        labels = get_label_posteriors(self._model)
        return self._snapshots.build_final(progress, posterior, suggested, labels)

    def _publish_snapshot(self) -> None:
        snapshots, subscription = self._snapshots, self._subscription
        subscription.update_listeners()
        progress, posterior = get_fit_state(subscription.selected_fit)

        def is_stale() -> bool:
            return self._publisher.closed or subscription.selected_fit._progress is not progress

        # Send the last draws before computing the slower summaries.
        if "sampling" in (progress.status, self._last_snapshot["status"]):
            self._send_snapshot(snapshots.build_live(progress, posterior))
        if progress.status == "sampling":
            # One evaluation on many rows takes seconds, so add draws to the curve between reports.
            self._publisher.schedule_run()
        if progress.status == "sampling" or is_stale():
            return
        self._send_snapshot(self._build_final(progress, posterior))
        if not is_stale():
            self._send_snapshot(snapshots.add_static_charts(self._last_snapshot, is_stale))
        if self._has_static_copy and progress.status != "idle" and not is_stale():
            self._update_static_copy()

    def _send_snapshot(self, snapshot: Payload) -> None:
        if self.is_awaited and snapshot["status"] == "sampling":
            snapshot = {**snapshot, "capabilities": []}
        self._last_snapshot = {**snapshot, "labels": self._subscription.labels}
        self.snapshot = to_json(self._last_snapshot)

    def _update_static_copy(self) -> None:
        output = build_static_output({**self._last_snapshot, "capabilities": []}, self._static_id)
        display(output, raw=True, display_id=self._static_id, update=True)
        self._static_checksum = compute_checksum(self._last_snapshot)

    def _finish_cell(self, _result: Any) -> None:
        """Block until the static copy is stored, so that an immediate save includes it."""
        if self._model is None or self._model._progress.running:
            return
        with suppress(KeyboardInterrupt):
            self._publisher.flush()

    def _handle_message(self, _widget: Any, message: Any, _buffers: Any) -> None:
        if not isinstance(message, dict):
            return
        kind, view = message.get("type"), message.get("view")
        if not (isinstance(kind, str) and isinstance(view, str)):
            return
        if kind in ("open", "close"):
            self._register_view(view, kind == "open")
        elif kind in REQUEST_HANDLERS:
            reply = to_json(handle_request(self._snapshots.charts, message))
            self.send({"view": view, "topic": kind, "answer": reply})
        elif kind in ("stop", "extend", "label"):
            self.send({"view": view, "topic": kind, "answer": "{}"})
            if kind in self._last_snapshot["capabilities"]:
                self._run_command(kind)
            elif kind == "label" and self._model is not None:
                self._show_label(message.get("code"))

    def _show_label(self, code: Any) -> None:
        if type(code) is int and 0 <= code < len(self._subscription.fits):
            self._subscription.label = code
            self._publisher.schedule_run()

    def _run_command(self, kind: str) -> None:
        if kind == "stop":
            self._model.stop()
        # Ignore a second click that arrives before the front end is updated.
        elif not any(fit._progress.running for fit in self._subscription.fits):
            self._model.extend(background=True)

    def _register_view(self, view: str, opened: bool) -> None:
        """Track open views, and release the model when the last one closes."""
        if opened:
            self._views.add(view)
            self._awaiting_view = False
            self._attach_model()
            return
        self._views.discard(view)
        if self._has_static_copy and not (self._views or self._awaiting_view):
            self._release_model()
