"""The compiled kernels, on every instruction set that this CPU has."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process.kernels import RBF, Matern

from gpwidget._ext import kernels

REFERENCES = [RBF(), Matern(nu=2.5), Matern(nu=1.5), Matern(nu=0.5)]
CODES = range(len(REFERENCES))
# Either side of the sizes of a tile and of a panel.
SIZES = st.sampled_from([1, 2, 7, 31, 32, 33, 65, 255, 256, 257, 290])

pytestmark = pytest.mark.usefixtures("instruction_set")


def generate_points(rows, features, seed=0):
    return np.asfortranarray(np.random.default_rng(seed).normal(size=(rows, features)))


def fill_matrix(code, left, right, variance=1.0, **options):
    out = np.full((len(left), len(right)), -7.0, order="F")
    kernels.fill(code, left, right, out, variance, **options)
    return out


def compute_correlations(code, squares, slope=False):
    values = np.array(squares, dtype=float)
    kernels.correlate(code, values, slope)
    return values


@settings(max_examples=30)
@given(st.sampled_from(CODES), SIZES, SIZES, st.integers(1, 9), st.booleans())
def test_matrices_match_scikit_learn(code, rows, columns, features, accumulate):
    left, right = generate_points(rows, features), generate_points(columns, features, 1)
    actual = fill_matrix(code, left, right, 2.5, offset=0.5, accumulate=accumulate)
    expected = (-7 if accumulate else 0.5) + 2.5 * REFERENCES[code](left, right)
    np.testing.assert_allclose(actual, expected, rtol=1e-14)


@settings(max_examples=15)
@given(st.sampled_from(CODES), SIZES)
def test_lower_fill_leaves_upper_triangle_unchanged(code, rows):
    X = generate_points(rows, 3)
    expected = np.where(np.tri(rows), REFERENCES[code](X), -7)
    np.testing.assert_allclose(fill_matrix(code, X, X, lower=True), expected, rtol=0, atol=1e-15)


def test_exp_is_within_two_ulp():
    x = np.r_[0, np.geomspace(1e-300, 1, 1000), np.random.default_rng(0).uniform(0, 45, 100_000)]
    expected = np.exp(-x.astype(np.longdouble))
    assert (np.abs(compute_correlations(0, 2 * x) - expected) <= 2 * np.spacing(np.exp(-x))).all()


@pytest.mark.parametrize("slope", [False, True])
@pytest.mark.parametrize("code", CODES)
def test_far_points_give_zero_and_never_subnormal(code, slope):
    values = np.abs(compute_correlations(code, np.r_[np.geomspace(1, 1e300, 5000), np.inf], slope))
    assert (values[-4000:] == 0).all()
    assert values[values > 0].min() > 1e-25


@pytest.mark.parametrize("code", CODES)
def test_slopes_match_finite_differences(code):
    squares = np.geomspace(1e-3, 30, 50)
    above, below = (
        REFERENCES[code](np.sqrt(squares * factor)[:, None], [[0]])[:, 0]
        for factor in (1 + 1e-5, 1 - 1e-5)
    )
    expected = (above - below) / (2e-5 * squares)
    np.testing.assert_allclose(compute_correlations(code, squares, slope=True), expected, rtol=1e-6)
    assert np.isfinite(compute_correlations(code, [0], slope=True)).all()


@pytest.mark.parametrize("slope", [False, True])
@pytest.mark.parametrize("code", CODES)
def test_instruction_sets_agree(code, slope, instruction_set):
    left, right = generate_points(301, 5), generate_points(45, 5, 1)
    actual = fill_matrix(code, left, right, slope=slope)
    kernels.use_instruction_set("portable")
    expected = fill_matrix(code, left, right, slope=slope)
    kernels.use_instruction_set(instruction_set)
    np.testing.assert_allclose(actual, expected, rtol=5e-14)


def test_distances_survive_large_offset():
    X = np.asfortranarray(np.arange(40.0)[:, None] / 8)
    np.testing.assert_array_equal(fill_matrix(1, X + 1e13, X + 1e13), fill_matrix(1, X, X))


def test_fill_accepts_no_features_and_no_rows():
    np.testing.assert_array_equal(
        fill_matrix(2, generate_points(40, 0), generate_points(3, 0), 2.0), 2
    )
    assert fill_matrix(2, generate_points(0, 1), generate_points(3, 1)).shape == (0, 3)
    assert compute_correlations(0, []).size == 0


@pytest.mark.parametrize(
    ("right", "out", "lower"),
    [
        ((4, 3), (5, 4), False),
        ((4, 2), (4, 4), False),
        ((4, 2), (5, 5), False),
        ((4, 2), (5, 4), True),
    ],
)
def test_mismatched_shapes_are_rejected(right, out, lower):
    with pytest.raises(ValueError, match="out must be shaped"):
        kernels.fill(
            0,
            generate_points(5, 2),
            generate_points(*right),
            generate_points(*out),
            1.0,
            lower=lower,
        )


@settings(max_examples=30)
@given(st.sampled_from(CODES), SIZES, SIZES, st.sampled_from([1e-9, 0.3, 1.0]), st.booleans())
def test_blended_kernel_matches_convex_combination(code, rows, columns, roughness, accumulate):
    left, right = generate_points(rows, 3), generate_points(columns, 3, 1)
    result = fill_matrix(
        code, left, right, 2.5, offset=0.5, accumulate=accumulate, roughness=roughness
    )
    blend = (1 - roughness) * REFERENCES[code](left, right) + roughness * REFERENCES[-1](
        left, right
    )
    np.testing.assert_allclose(result, (-7 if accumulate else 0.5) + 2.5 * blend, rtol=1e-14)


@pytest.mark.parametrize("code", CODES)
def test_blended_kernel_slopes_match_finite_differences(code):
    distances, origin = np.asfortranarray(np.geomspace(0.03, 5, 50)[:, None]), np.zeros((1, 1))
    above, below = (
        0.7 * REFERENCES[code](scaled, origin) + 0.3 * REFERENCES[-1](scaled, origin)
        for scaled in (distances * (1 + 1e-5) ** 0.5, distances * (1 - 1e-5) ** 0.5)
    )
    slopes = fill_matrix(code, distances, origin, slope=True, roughness=0.3)
    np.testing.assert_allclose(slopes, (above - below) / (2e-5 * distances**2), rtol=1e-6)
    assert np.isfinite(fill_matrix(code, origin, origin, slope=True, roughness=0.3)).all()
