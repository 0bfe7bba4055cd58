"""Pooling of replicates, and distinguishing duplicates from random ties."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gpwidget.data.replicates import group_rows

small_grids = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.sampled_from([-1.0, -0.0, 0.0, 2.5]),
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(small_grids, st.integers(0, 99))
def test_group_rows_matches_reference_in_any_row_order(values, seed):
    rng = np.random.default_rng(seed)
    y, sd = rng.normal(size=len(values)), rng.uniform(0.5, 2, len(values))
    groups = group_rows(values, y, sd)
    np.testing.assert_array_equal(values[groups.first], np.unique(values + 0.0, axis=0))
    for group, first in enumerate(groups.first):
        rows = (values == values[first]).all(axis=1)
        mean = np.average(y[rows], weights=sd[rows] ** -2)
        np.testing.assert_array_equal(groups.group == group, rows)
        assert groups.mean[group] == pytest.approx(mean)
        assert groups.scatter[group] == pytest.approx(np.sum(((y[rows] - mean) / sd[rows]) ** 2))
    order = rng.permutation(len(y))
    shuffled = group_rows(values[order], y[order], sd[order])
    np.testing.assert_array_equal(shuffled.mean, groups.mean)
    np.testing.assert_array_equal(shuffled.scatter, groups.scatter)


def make_replicated_inputs(replicate_count, seed=0):
    return np.repeat(np.arange(101.0), replicate_count), np.random.default_rng(seed)


@pytest.mark.parametrize("replicate_count", [2, 5, 500])
@pytest.mark.parametrize("noise", [0.25, 1, 10])
def test_rounded_replicates_are_not_duplicates(replicate_count, noise):
    x, rng = make_replicated_inputs(replicate_count)
    y = np.round(10 * np.sin(x / 9) + rng.normal(0, noise, len(x)))
    assert group_rows(x[:, None], y).counted.all()


def test_log_counts_and_exact_zeros_are_not_duplicates():
    x, rng = make_replicated_inputs(6)
    assert group_rows(x[:, None], np.log1p(rng.poisson(np.exp(x / 18)))).counted.all()
    rain = np.maximum(rng.normal(x / 50 - 1, 1), 0)
    assert group_rows(x[:, None], rain).counted.all()


def test_repeated_table_counts_once_despite_random_ties():
    x, rng = make_replicated_inputs(5)
    y = np.round(rng.normal(x, 1))
    once, twice = group_rows(x[:, None], y), group_rows(np.tile(x, 2)[:, None], np.tile(y, 2))
    np.testing.assert_array_equal(twice.count, once.count)
    np.testing.assert_allclose(twice.scatter, once.scatter)


def test_duplicates_of_integer_scores_count_once():
    rng = np.random.default_rng(0)
    X, y = rng.random((400, 3)), rng.integers(3, 9, 400).astype(float)
    rows = np.r_[np.arange(400), rng.integers(0, 400, 80)]
    assert group_rows(X[rows], y[rows]).count.sum() == 400
    assert group_rows(X[rows], y[rows], drop_copies=False).count.sum() == 480


def test_duplicates_among_replicates_count_once():
    x, rng = make_replicated_inputs(2)
    y = rng.normal(x, 1)
    rows = np.r_[np.arange(202), rng.integers(0, 202, 150)]
    assert group_rows(x[rows, None], y[rows]).count.sum() == 202


def test_zero_known_noise_gives_finite_weights():
    groups = group_rows(np.zeros((2, 1)), np.array([1.0, 3.0]), np.array([0.0, 1.0]))
    assert np.isfinite(groups.weight).all()
    assert groups.mean[0] == pytest.approx(1)
