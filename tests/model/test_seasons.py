"""Seasons from the periodogram."""

import numpy as np
import pytest

from gpwidget.model.terms.seasons import Periodogram
from tests.fitting.helpers import draw_smooth_curve


def evaluate_sine(times, cycles):
    return np.sin(2 * np.pi * cycles * (times - times.min()) / np.ptp(times))


@pytest.mark.parametrize("cycles", [5.3, 17.6, 61.2])
@pytest.mark.parametrize("even", [True, False])
def test_season_is_found_under_steep_trend(cycles, even):
    rng = np.random.default_rng(0)
    times = np.linspace(0, 1, 300) if even else rng.random(300)
    y = 40 * times**2 + evaluate_sine(times, cycles) + 0.5 * rng.standard_normal(300)
    assert Periodogram.from_series(1e13 + 1e6 * times, y).find_season(3.5) == pytest.approx(
        cycles, abs=0.15
    )


def test_fundamental_is_preferred_and_known_harmonics_are_skipped():
    times = np.linspace(0, 1, 400)
    y = 0.6 * evaluate_sine(times, 20) + evaluate_sine(times, 40) + 0.4 * evaluate_sine(times, 93)
    periodogram = Periodogram.from_series(
        times, y + 0.1 * np.random.default_rng(0).standard_normal(400)
    )
    assert periodogram.find_season(3.5) == pytest.approx(20, abs=0.1)
    assert periodogram.find_season(3.5, known=[20]) == pytest.approx(93, abs=0.1)


@pytest.mark.parametrize("kind", ["white", "smooth"])
def test_series_without_season_seldom_show_one(kind):
    times, actual = np.linspace(0, 1, 300), 0
    for rng in map(np.random.default_rng, range(50)):
        y = 0.2 * rng.standard_normal(300) + (kind == "smooth") * draw_smooth_curve(
            times, 0.03, rng
        )
        actual += Periodogram.from_series(times, y).find_season(3.5) is not None
    assert actual <= 5


@pytest.mark.parametrize("rows", [2, 3, 30])
def test_declared_season_always_gets_start(rows):
    assert Periodogram.from_series(np.arange(float(rows)), np.zeros(rows)).estimate_cycles() >= 1
