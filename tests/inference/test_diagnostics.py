import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from gpwidget.inference.diagnostics import compute_ess_and_rhat
from gpwidget.inference.mcmc.chains import Draws


@pytest.mark.parametrize("length", [60, 101])
def test_diagnostics_match_arviz_bulk_ess_and_rank_rhat(length):
    rng = np.random.default_rng(length)
    points = rng.normal(size=(4, length, 3)).cumsum(axis=1) / 5 + rng.normal(size=(4, length, 3))
    points[..., 0] = points[..., 0].round()
    points[0, :, 1] *= 4
    draws = Draws(np.zeros((4, length), int), points, points[..., 2])
    series = np.moveaxis(points, 2, 0)
    expected = array_stats.ess(series, method="bulk").min(), array_stats.rhat(series).max()
    assert compute_ess_and_rhat(draws, np.zeros(3, bool)) == pytest.approx(expected)


@pytest.mark.parametrize("length", [8, 9, 11, 14, 75, 400])
@pytest.mark.parametrize("memory", [-0.8, 0, 0.7, 0.99])
def test_each_kind_of_series_agrees_with_arviz(length, memory):
    rng = np.random.default_rng(length)
    smooth = lfilter([1], [1, -memory], rng.normal(size=(3, length)))
    cut = np.quantile(smooth, 0.6)
    background = np.zeros((3, length), int), smooth[..., None] * 0, np.zeros((3, length))
    for series in (smooth, smooth.round(), 1.0 * (smooth > cut)):
        actual = compute_ess_and_rhat(
            Draws(*background, monitored=series[..., None]), np.ones(1, bool)
        )
        assert actual == pytest.approx(compute_arviz_diagnostics([series]))
    point = np.where(smooth > cut, rng.normal(size=smooth.shape), -np.inf)
    actual = compute_ess_and_rhat(
        Draws(background[0], point[..., None], background[2]), np.ones(1, bool)
    )
    assert actual == pytest.approx(
        compute_arviz_diagnostics([np.maximum(point, -1e6), smooth > cut])
    )


def test_one_slow_series_among_hundreds_is_found():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4, 100, 300))
    points[..., 277] = points[..., 277].cumsum(axis=1)
    draws = Draws(np.zeros((4, 100), int), points, points[..., 0])
    assert compute_ess_and_rhat(draws, np.zeros(300, bool)) == pytest.approx(
        compute_arviz_diagnostics([points[..., 277]])
    )


@np.errstate(all="ignore")
def compute_arviz_diagnostics(series):
    series = np.array(series, float)
    return array_stats.ess(series, method="bulk").min(), array_stats.rhat(series).max()
