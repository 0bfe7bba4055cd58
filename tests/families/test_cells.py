"""The reference density, the cells, and the undoing of rounding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from gpwidget.data.rounding import resolve_ties
from gpwidget.families.cells import MAX_CELLS, Cells
from gpwidget.families.reference import MARGIN_KINDS, Margin, find_gaps

INF = np.inf


def build_cells(values):
    inputs = values.shape[1]
    return Cells.from_points(values, np.zeros(inputs), np.full(inputs, -INF), np.full(inputs, INF))


@pytest.mark.parametrize(
    ("truth", "low", "high", "kind"),
    [
        (stats.norm(3, 2), -INF, INF, "normal"),
        (stats.uniform(2, 5), 2, 7, "uniform"),
        (stats.lognorm(1.5), -INF, INF, "Johnson SU"),
        (stats.cauchy(), -INF, INF, "Johnson SU"),
        (stats.truncnorm(0.5, INF), 0.5, INF, "normal"),
    ],
)
def test_margin_is_density_close_to_simple_truth(truth, low, high, kind):
    x = truth.rvs(2000, random_state=0)
    margin = Margin.fit_column(x, low, high)
    assert MARGIN_KINDS[margin.fitted] == kind
    assert np.mean(truth.logpdf(x) - margin.compute_log_density(x)) < 0.04
    grid = margin.from_scores(np.linspace(*np.clip(margin.limits, -7, 7), 20_001))
    assert integrate.trapezoid(np.exp(margin.compute_log_density(grid)), grid) == pytest.approx(
        1, abs=1e-4
    )


@settings(max_examples=10)
@given(st.integers(1, 5), st.integers(3, 150), st.integers(0, 99))
def test_cells_hold_every_point_and_all_mass(inputs, n, seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(3, (n, inputs)) @ rng.normal(size=(inputs, inputs))
    cells = build_cells(values)
    np.testing.assert_array_equal(
        np.bincount(cells.find_cells(values), minlength=len(cells.counts)), cells.counts
    )
    assert cells.masses.sum() == pytest.approx(1)
    points, owners, weights = cells.build_quadrature(500, grid=inputs <= 2)
    assert weights.sum() == pytest.approx(1)
    assert np.mean(cells.find_cells(points) == owners) > 0.99
    assert np.ptp(cells.centres, axis=0).all()


def test_reference_density_matches_correlated_normal():
    truth = stats.multivariate_normal([1, -2, 0], [[1, 1.98, 0], [1.98, 4, 0], [0, 0, 9]])
    values = truth.rvs(3000, random_state=0)
    reference = build_cells(values).reference
    assert reference.pairs == [(0, 1)]
    assert np.abs(reference.compute_log_density(values) - truth.logpdf(values)).mean() < 0.05


def test_cells_are_as_many_for_any_number_of_points_and_thin_across_ridges():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50_000, 3))
    values[:, 1] = rng.integers(5, size=len(values)) + values[:, 1] / 10
    for cells in map(build_cells, (values[:1000], values)):
        assert len(cells.counts) == MAX_CELLS[3]
        first, ridged, last = (len(np.unique(edges)) for edges in cells.low.T)
        assert ridged > 4 * max(first, last)


@pytest.mark.parametrize("rounded_share", [1, 0.5])
def test_rounded_values_are_dequantized(rounded_share):
    rng = np.random.default_rng(0)
    exact = rng.normal(0, 2, (20_000, 1))
    values = np.where(rng.random(exact.shape) < rounded_share, np.round(exact), exact)
    spread, steps = resolve_ties(values, np.array([-INF]), np.array([INF]))
    assert steps == [1]
    assert np.abs(spread - values).max() <= 0.5
    assert stats.kstest(spread[:, 0], stats.norm(0, 2).cdf).statistic < 0.015


def test_dequantization_keeps_bounds_and_distinct_values():
    rng = np.random.default_rng(0)
    values = np.c_[rng.poisson(1, 500), rng.random(500)]
    spread, steps = resolve_ties(values, np.array([0, -INF]), np.array([INF, INF]))
    assert spread.min() >= 0
    np.testing.assert_array_equal(spread[:, 1], values[:, 1])
    np.testing.assert_array_equal(steps, [1, 0])


def test_margin_with_empty_intervals_is_invertible_and_integrates_to_one():
    rng = np.random.default_rng(0)
    column = rng.normal(np.repeat([-300, 0, 500], [20, 100, 5]))
    margin = Margin.fit_compressed(column, -np.inf, np.inf)
    assert len(margin.gaps) == 2
    grid = np.linspace(-400, 600, 200_001)
    np.testing.assert_allclose(margin.from_scores(margin.to_scores(grid)), grid, atol=1e-5)
    assert np.trapezoid(np.exp(margin.compute_log_density(grid)), grid) == pytest.approx(
        1, abs=2e-3
    )


@pytest.mark.parametrize("row_count", [30, 3000])
def test_heavy_tails_have_no_empty_intervals(row_count):
    columns = np.random.default_rng(0).standard_cauchy((20, row_count))
    assert not any(map(find_gaps, columns))
