"""Feature maps: the distances that they give, and their slopes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from gpwidget.data.read import read_table
from gpwidget.model.features import Periodic
from gpwidget.model.terms import scalings

RNG = np.random.default_rng(0)
WIDE = RNG.normal(size=(12, 40)) * RNG.uniform(1, 3, 40) + 5
NUMBERS = RNG.random((30, 2)) * [1e-3, 50] + [7, -20]


def build_columns(X, **options):
    table = read_table(X, np.cos(np.arange(len(X))), formula=None)
    inputs = np.arange(table.values.shape[1])
    return scalings.build_columns(table.values, table.schema, inputs, **options)


def build_rotations(whiten):
    return scalings.build_rotations(
        WIDE, build_columns(WIDE, scaling="common"), whiten, keep_scale=not whiten
    )


def test_scalings_give_expected_ranges_and_distances():
    each, common, given = (
        build_columns(NUMBERS, scaling=s)(NUMBERS) for s in ("each", "common", False)
    )
    assert_allclose([each.min(axis=0), each.max(axis=0)], [[0, 0], [1, 1]], atol=1e-12)
    assert_allclose(pdist(given), pdist(NUMBERS))
    assert_allclose(pdist(common), pdist(NUMBERS) / np.linalg.norm(np.ptp(NUMBERS, axis=0)))


def test_levels_are_one_unit_apart_and_so_is_new_one():
    features = build_columns(pd.DataFrame({"level": list("abcabc"), "x": [0.5, 1, 2, 4, 8, 9]}))
    assert_allclose(pdist(features(np.c_[np.arange(4.0), np.ones(4)])), 1)


@given(st.floats(-10, 10))
def test_warp_keeps_ends_and_order_even_outside_data(strength):
    unit = np.linspace(0, 1, 30)[:, None]
    warped = build_columns(unit).with_shapes(np.array([strength]))
    assert_allclose(warped(unit[[0, -1]])[:, 0], [0, 1], atol=1e-9)
    assert (np.diff(warped(np.linspace(-50, 50, 1001)[:, None])[:, 0]) > 0).all()


def test_only_skewed_input_with_many_values_is_warped():
    skewed = np.exp(np.linspace(0, 8, 60))
    values = np.c_[10.0 ** (np.arange(60) % 3), np.linspace(0, 1, 60), skewed]
    assert np.flatnonzero(scalings.fit_warps(build_columns(values), values).shapes).tolist() == [2]


def test_input_with_two_heavy_tails_is_warped_about_its_median():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(size=400), rng.standard_t(2, size=400)]
    columns = scalings.fit_warps(build_columns(values), values)
    assert np.flatnonzero(columns.shapes).tolist() == [1]
    assert np.ptp(np.quantile(columns(values)[:, 1], [0.25, 0.75])) > 0.2
    differences = (columns(values + 1e-6) - columns(values - 1e-6)) / 2e-6
    assert_allclose(columns.compute_slopes(values), differences, rtol=1e-4)


def test_column_that_changes_by_rounding_error_is_constant():
    values = np.array([[0.3, 1e13, 0], [0.1 + 0.2, 1e13 + 1, 1e-200]])
    assert scalings.find_varying_inputs(values, range(3)).tolist() == [1, 2]


def test_rotation_keeps_every_distance():
    (rotated,), plain = build_rotations(whiten=False), build_columns(WIDE, scaling="common")
    new = np.random.default_rng(1).normal(size=(5, 40))
    assert rotated(WIDE).shape[1] <= len(WIDE)
    assert_allclose(cdist(rotated(new), rotated(WIDE)), cdist(plain(new), plain(WIDE)))
    assert_allclose(pdist(rotated.transform_jointly(new)), pdist(plain(new)))


def test_whitening_equalizes_component_variances():
    feature_sds = [features(WIDE)[:, :-1].std(axis=0) for features in build_rotations(whiten=True)]
    ratios = [sds.max() / sds.min() for sds in feature_sds]
    assert ratios == sorted(ratios, reverse=True)
    assert ratios[-1] == pytest.approx(1, abs=1e-6)


PERIODIC = Periodic(np.array([0]), np.array([4.0]), -3.0, 10.0, True)


def test_periodic_features_repeat_after_one_period():
    start, half, whole = PERIODIC(np.array([[0.3], [1.55], [2.8]]))[:, :2]
    assert_allclose(whole, start, atol=1e-14)
    assert np.linalg.norm(half - start) == pytest.approx(1)


@pytest.mark.parametrize(
    ("features", "inputs"),
    [
        (build_columns(WIDE[:, :3]).with_shapes(np.array([2.0, 0, -1.5])), 3),
        (build_rotations(whiten=True)[1], 40),
        (PERIODIC, 1),
    ],
    ids=["warped", "whitened", "periodic"],
)
def test_slopes_and_metric_match_finite_differences(features, inputs):
    values = 5 + 4 * np.random.default_rng(2).normal(size=(6, inputs))
    steps = 1e-6 * np.eye(inputs)
    jacobian = np.stack([features(values + s) - features(values - s) for s in steps], 2) / 2e-6
    width = jacobian.shape[1]
    identity = np.tile(np.eye(width), (len(values), 1, 1))
    assert_allclose(features.compute_input_slopes(values, identity), jacobian, atol=1e-7)
    moved = [
        [pdist(features.transform_jointly(np.array([v, v + s])))[0] for s in steps] for v in values
    ]
    assert_allclose(
        features.compute_metric(values, np.ones(width)), np.square(moved) * 1e12, rtol=1e-4
    )
