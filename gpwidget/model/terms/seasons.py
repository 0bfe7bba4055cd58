"""Detects seasonality as periodogram peaks that exceed the local background.

A frequency is a number of cycles in the range of the times.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import next_fast_len, rfft
from scipy.optimize import minimize_scalar

from gpwidget._types import Bools, Floats
from gpwidget.model.products import Harmonics

_OVERSAMPLING = 8
_MAX_CYCLES = 20_000
# The background is estimated from this many frequencies on either side, one cycle apart.
_BACKGROUND_WINDOW = 15
_HARMONICS = 12
# A period that the calendar does not give needs this many cycles; a smooth curve explains fewer.
_MIN_CYCLES = 3.5
# The steps per cycle of quarterly, daily, monthly and hourly series, whose times may be numbers.
_CALENDAR_STEPS = (4, 7, 12, 24)
# In nats: the cost of estimating a period, when it is compared with those of the calendar.
_ESTIMATED_PERIOD_PENALTY = 3.0


def build_polynomial_basis(times: Floats, degree: int) -> Floats:
    """Return the Legendre polynomials of `times` up to `degree` as columns, the constant first."""
    return np.asarray(
        np.polynomial.legendre.legvander(2 * _normalise_times(times) - 1, degree), float
    )


def compute_residuals(basis: Floats, y: Floats) -> Floats:
    """Return the residuals of the least-squares regression of `y` on `basis`."""
    return y - basis @ np.linalg.lstsq(basis, y, rcond=1e-9)[0]


def find_periods(
    times: Floats, residuals: Floats, known: Sequence[float], has_calendar: bool
) -> list[float]:
    """Return up to two periods besides the `known` ones: significant peaks of the periodogram or,
    if `has_calendar`, multiples of the step between `times` that lower the BIC."""
    span, step = np.ptp(times), np.median(np.diff(np.unique(times)))
    calendar = [k * step for k in _CALENDAR_STEPS if has_calendar and 2 * k * step <= span + step]
    deviations = residuals - np.median(residuals)
    # Clip at about 3 sds, so that an outlier does not hide a season.
    residuals = deviations.clip(*np.array([-4.5, 4.5]) * np.median(np.abs(deviations)))
    periods: list[float] = []

    def fit_harmonics(period: float) -> Floats:
        basis = Harmonics(period, _count_harmonics(period, step))(times - times.min())
        return compute_residuals(np.c_[np.ones(len(times)), basis], residuals)

    def compute_bic(period: float) -> float:
        """Return half the BIC of the harmonics of `period`, minus that of a constant."""
        ratio = (fit_harmonics(period).var() + 1e-20) / (residuals.var() + 1e-20)
        penalty = _count_harmonics(period, step) * np.log(len(times))
        return float(len(times) / 2 * np.log(ratio) + penalty)

    for _ in range(2):
        scores = {p: bic for p in calendar if p not in periods and (bic := compute_bic(p)) < 0}
        periodogram = Periodogram.from_series(times, residuals)
        if peak := periodogram.find_season(_MIN_CYCLES, [span / p for p in (*known, *periods)]):
            bounds = peak - 0.25, peak + 0.25
            best = minimize_scalar(lambda count: fit_harmonics(span / count).var(), bounds=bounds)
            scores[span / best.x] = compute_bic(span / best.x) + _ESTIMATED_PERIOD_PENALTY
        if not scores:
            break
        periods.append(float(min(scores, key=lambda period: scores[period])))
        residuals = fit_harmonics(periods[-1])
    return periods


def _count_harmonics(period: float, step: float) -> int:
    return int(np.clip(period / step / 2 + 0.25, 1, _HARMONICS))


@dataclass(frozen=True)
class Periodogram:
    cycles: Floats
    power: Floats
    contrast: Floats  # power over the background; about Exponential(1) with no season

    @classmethod
    def from_series(cls, times: Floats, y: Floats, degree: int = 2) -> "Periodogram":
        """Return the periodogram of `y` minus a polynomial; `times` may be uneven or unsorted."""
        unit = _normalise_times(times)
        steps = np.diff(np.unique(unit))
        max_cycles = min(0.5 / np.median(steps), 2 * len(steps), _MAX_CYCLES)
        # The taper reduces spectral leakage from low frequencies.
        taper = np.sin(np.pi / 2 * np.minimum(4 * np.minimum(unit, 1 - unit), 1)) ** 2
        tapered = taper * compute_residuals(build_polynomial_basis(times, degree), y)
        cells = next_fast_len(int(8 * max_cycles) + 8)
        gridded = np.bincount(np.rint(unit * cells).astype(np.intp), tapered)
        power = (
            np.abs(rfft(gridded, _OVERSAMPLING * cells)[: int(_OVERSAMPLING * max_cycles) + 2]) ** 2
        )
        cycles = np.arange(len(power)) / _OVERSAMPLING
        padded = np.pad(power[::_OVERSAMPLING], _BACKGROUND_WINDOW, "reflect")
        medians = np.median(sliding_window_view(padded, _BACKGROUND_WINDOW), axis=1)
        # Use the larger of the left and right medians, so that a spectrum's cutoff is not a peak.
        coarse = np.maximum(
            medians[: -_BACKGROUND_WINDOW - 1], medians[_BACKGROUND_WINDOW + 1 :]
        ) / np.log(2)
        background = np.interp(cycles, cycles[::_OVERSAMPLING], coarse)
        return cls(cycles, power, power / (background + 1e-6 * power.max() + 1e-300))

    def find_season(self, min_cycles: float, known: Sequence[float] = ()) -> float | None:
        """Return the fundamental of the strongest significant peak, except `known` harmonics."""
        is_significant = self._find_peaks(min_cycles, known) & (
            self.contrast > 4 + 1.5 * np.log1p(self.cycles[-1])
        )
        if not is_significant.any():
            return None
        strongest = float(self.cycles[np.argmax(self.power * is_significant)])
        for divisor in (3, 2):
            if (np.abs(self.cycles[is_significant] - strongest / divisor) < 0.25).any():
                return strongest / divisor
        return strongest

    def estimate_cycles(self, known: Sequence[float] = ()) -> float:
        """Return the most probable frequency, even if no peak is significant."""
        highest = self.cycles[np.argmax(self.power * self._find_peaks(1, known))]
        return self.find_season(1, known) or max(float(highest), 1.0)

    def _find_peaks(self, min_cycles: float, known: Sequence[float]) -> Bools:
        padded = np.pad(self.power, 1)
        peaks = (
            (self.power > padded[:-2]) & (self.power >= padded[2:]) & (self.cycles >= min_cycles)
        )
        for cycles in known:
            harmonic = np.clip(np.rint(self.cycles / cycles), 1, _HARMONICS)
            peaks &= np.abs(self.cycles - harmonic * cycles) > min(4, cycles / 3)
        return peaks


def _normalise_times(times: Floats) -> Floats:
    return (times - times.min()) / np.ptp(times)
