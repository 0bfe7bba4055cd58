"""Subscription to a model's fits; there may be one fit per label or per response."""

from collections.abc import Callable
from typing import Any

from gpwidget.notebook.encoding import Payload, truncate_distinct


class FitSubscription:
    """Calls `listener` whenever one of the fits of `model` changes."""

    def __init__(self, model: Any, listener: Callable[[], None]) -> None:
        self.model, self.label = model, -1
        self._listener = listener
        self._subscribed_fits: list[Any] = []

    @property
    def fits(self) -> list[Any]:
        """The fits in the order of the labels or responses; `model` itself is the last."""
        return list(getattr(self.model, "_models", [self.model]))

    @property
    def selected_fit(self) -> Any:
        fits = self.fits
        return fits[self.label if self.label < len(fits) else -1]

    @property
    def labels(self) -> Payload | None:
        """The label selector's options, each with its fit's status unless it converged."""
        fits = self.fits
        if len(fits) == 1 or len(fits) != len(names := self.model._member_names):
            return None
        names = truncate_distinct(names, 30)
        options = [
            name + _format_status(fit._progress) for name, fit in zip(names, fits, strict=True)
        ]
        return {"options": options, "chosen": fits.index(self.selected_fit)}

    def update_listeners(self) -> None:
        """Subscribe to the current fits, which a refit replaces."""
        fits = self.fits
        if fits != self._subscribed_fits:
            self.stop()
            self._subscribed_fits = fits
            for fit in fits:
                fit._listeners.append(self._listener)

    def stop(self) -> None:
        for fit in self._subscribed_fits:
            fit._listeners.remove(self._listener)
        self._subscribed_fits = []


def _format_status(progress: Any) -> str:
    if progress.status == "done":
        return " (not converged)" if progress.message else ""
    return f" ({progress.status})"
