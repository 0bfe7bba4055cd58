"""The progress bar, which is shown when no dashboard is attached."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gpwidget.estimators.progress import Progress
from gpwidget.inference.diagnostics import MIN_ESS
from gpwidget.inference.result import FitResult

_SECONDS_BEFORE_BAR = 3
_STAGES = {
    "search": "Step 1 of 3, choosing a model",
    "warmup": "Step 2 of 3, warming up",
    "sampling": "Step 3 of 3, sampling",
}
# Diagnostics are recomputed when the draw count changes by this factor, to bound their cost.
_DIAGNOSIS_GROWTH_FACTOR = 1.25


class _ProgressBar(tqdm):
    monitor_interval = 0  # disables tqdm's monitor thread


class RemainingWorkEstimator:
    def __init__(self) -> None:
        self._diagnosed_count, self._ess = 1, 0.0

    def __call__(self, progress: Progress) -> tuple[str, float | None]:
        """Return the description, and the completed fraction or None if it is unknown."""
        stage, result = _STAGES[progress.phase], progress.result
        if progress.phase != "sampling" or result is None:
            return stage, None
        if requested := progress.requested_draws:
            draw_count = len(result.draws)
            return (
                f"{stage}: {draw_count:,} of {requested:,} draws per chain",
                draw_count / requested,
            )
        ess = self._get_recent_ess(result)
        if ess < MIN_ESS:
            return f"{stage}: effective sample size {int(ess)} of {MIN_ESS}", ess / MIN_ESS
        return f"{stage} until the chains agree: effective sample size {int(ess):,}", None

    def _get_recent_ess(self, result: FitResult) -> float:
        if abs(math.log(len(result.draws) / self._diagnosed_count)) > math.log(
            _DIAGNOSIS_GROWTH_FACTOR
        ):
            self._diagnosed_count, self._ess = len(result.draws), result.diagnostics.ess
        return self._ess


@contextmanager
def show_progress_bar(
    get_progress: Callable[[], Progress], is_shown: bool
) -> Iterator[Callable[[], None]]:
    """Yield a function that updates the bar from `get_progress()`."""
    estimate_remaining = RemainingWorkEstimator()
    options = {"total": 1, "miniters": 0, "leave": False, "bar_format": "{desc}"}
    with _ProgressBar(delay=_SECONDS_BEFORE_BAR, disable=not is_shown, **options) as bar:

        def update_bar() -> None:
            if is_shown and bar.format_dict["elapsed"] >= _SECONDS_BEFORE_BAR:
                bar.desc, fraction = estimate_remaining(get_progress())
                gauge = "" if fraction is None else " |{bar:20}|"
                bar.bar_format, bar.n = "{desc}" + gauge + " [{elapsed}]", fraction or 0
                bar.update(0)

        yield update_bar
