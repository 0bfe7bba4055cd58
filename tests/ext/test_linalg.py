"""Dense algebra against NumPy, on every code path. Upper triangles hold NaN: none may be read."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpwidget._ext import linalg


@pytest.fixture(params=[1, 2, 12, 24, 37, 49, 130])
def matrix(request, instruction_set):
    root = np.random.default_rng(0).normal(size=(request.param, request.param + 3))
    return root @ root.T / request.param + np.eye(request.param)


def copy_lower_triangle(matrix):
    return np.asfortranarray(np.where(np.tri(len(matrix)), matrix, np.nan))


def generate_columns(rows, count):
    return np.asfortranarray(np.random.default_rng(1).normal(size=(rows, count)))


def test_factor_and_inverses_match_numpy(matrix):
    factor, expected = copy_lower_triangle(matrix), np.linalg.cholesky(matrix)
    assert linalg.cholesky(factor)
    assert_allclose(factor, copy_lower_triangle(expected), atol=1e-13)
    linalg.invert_factor(inverse := factor.copy("F"))
    assert_allclose(inverse, copy_lower_triangle(np.linalg.inv(expected)), atol=1e-13)
    linalg.invert(factor)
    assert_allclose(factor, copy_lower_triangle(np.linalg.inv(matrix)), atol=1e-13)


def test_some_steps_leave_schur_complement(matrix):
    whole = np.linalg.cholesky(matrix)
    for steps in range(len(matrix)):
        expected, rest = whole.copy(), whole[steps:, steps:]
        expected[steps:, steps:] = rest @ rest.T
        factor = copy_lower_triangle(matrix)
        assert linalg.cholesky(factor, steps)
        assert_allclose(factor, copy_lower_triangle(expected), atol=1e-13)


def test_tiles_make_same_factor(matrix):
    factor = copy_lower_triangle(matrix)
    for left in range(0, len(matrix), 16):
        for top in range(left, len(matrix), 16):
            assert linalg.cholesky_tile(factor, top, left, 16)
    assert_allclose(factor, copy_lower_triangle(np.linalg.cholesky(matrix)), atol=1e-13)


def test_indefinite_matrix_is_reported(matrix):
    matrix[-1, -1] = -1
    assert not linalg.cholesky(copy_lower_triangle(matrix))
    assert not linalg.cholesky_tile(copy_lower_triangle(matrix), 0, 0, len(matrix))


@pytest.mark.parametrize("count", [1, 5, 24, 53])
def test_solves_and_products_match_numpy(matrix, count):
    factor, right = np.linalg.cholesky(matrix), generate_columns(len(matrix), count)
    for transposed in (False, True):
        linalg.solve(copy_lower_triangle(factor), actual := right.copy("F"), transposed)
        assert_allclose((factor.T if transposed else factor) @ actual, right, atol=1e-12)
    top = len(matrix) // 2
    linalg.solve_trailing(copy_lower_triangle(factor), actual := right[top:].copy("F"))
    assert_allclose(factor[top:, top:] @ actual, right[top:], atol=1e-12)
    linalg.symmetric_product(
        copy_lower_triangle(matrix), right, actual := np.full_like(right, np.nan)
    )
    assert_allclose(actual, matrix @ right, atol=1e-12)
    linalg.multiply_lower(actual := matrix.copy("F"), copy_lower_triangle(factor))
    assert_allclose(actual, np.where(np.tri(len(matrix)), matrix * factor, matrix))


@pytest.mark.parametrize(
    "call",
    [
        lambda square: linalg.cholesky(generate_columns(3, 4)),
        lambda square: linalg.cholesky_tile(square, 3, 0, 2),
        lambda square: linalg.solve(square, generate_columns(4, 2)),
        lambda square: linalg.solve_trailing(square, generate_columns(4, 2)),
        lambda square: linalg.symmetric_product(
            square, generate_columns(3, 2), generate_columns(3, 3)
        ),
        lambda square: linalg.multiply_lower(square, generate_columns(4, 4)),
    ],
)
def test_mismatched_shapes_are_rejected(call):
    with pytest.raises(ValueError, match=r"must have|Expected a|outside"):
        call(np.eye(3, order="F"))


def test_solve_accepts_empty_factor(capfd):
    linalg.solve(np.empty((0, 0), order="F"), np.empty((0, 1), order="F"))
    assert capfd.readouterr() == ("", "")
