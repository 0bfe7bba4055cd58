"""Dense algebra without the GIL. Matrices are column-major; only lower triangles are read."""

import numpy as np

from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dgemm, dsymm, dsyrk, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dlauum, dpotrf, dtrtri

from .kernels cimport get_routines, workspace_size

# Tiled routines pack a copy of the factor, which pays off only above these sizes.
cdef enum:
    MIN_TILED_COLUMNS = 16
    MIN_TILED_ROWS = 12


cdef bint is_tiled(int n) noexcept nogil:
    return 0 < n <= get_routines().max_tiled_rows


cdef double[::1] allocate_workspace(int n, int copies=1):
    return np.empty(copies * workspace_size(n if is_tiled(n) else 0))


cdef bint factorise(double *lower, int n, int stride, double *work) noexcept nogil:
    """`work` holds `workspace_size(n)` numbers."""
    return eliminate(lower, n, n, stride, work)


cdef bint eliminate(double *lower, int n, int steps, int stride, double *work) noexcept nogil:
    """Factorise the first `steps` columns, leaving the Schur complement in the others."""
    cdef int info = 0, trailing = n - steps
    cdef double one = 1, minus = -1
    cdef double *below = lower + steps
    cdef double *corner = below + steps * stride
    if n < MIN_TILED_ROWS:
        return eliminate_unblocked(lower, n, steps, stride)
    if is_tiled(n):
        return get_routines().cholesky(lower, n, steps, stride, work)
    dpotrf("L", &steps, lower, &stride, &info)
    if trailing and not info:
        dtrsm("R", "L", "T", "N", &trailing, &steps, &one, lower, &stride, below, &stride)
        dsyrk("L", "N", &trailing, &steps, &minus, below, &stride, &one, corner, &stride)
    return info == 0


cdef bint eliminate_unblocked(double *lower, int n, int steps, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef double pivot
    for j in range(steps):
        if not lower[j * stride + j] > 0:
            return False
        pivot = 1 / sqrt(lower[j * stride + j])
        for i in range(j, n):
            lower[j * stride + i] *= pivot
        for k in range(j + 1, n):
            pivot = lower[j * stride + k]
            for i in range(k, n):
                lower[k * stride + i] -= pivot * lower[j * stride + i]
    return True


cdef int check_square(const double[::1, :] square, Py_ssize_t rows) except -1:
    if square.shape[0] != rows or square.shape[1] != rows:
        raise ValueError(
            f"Expected a {rows} x {rows} matrix, not {square.shape[0]} x {square.shape[1]}."
        )
    return rows


def cholesky(double[::1, :] matrix, int steps=-1):
    """Factorise `steps` columns in place, by default all. Return False at a pivot <= 0."""
    cdef int n = check_square(matrix, matrix.shape[0])
    cdef double[::1] work = allocate_workspace(n)
    cdef bint is_positive_definite
    with nogil:
        is_positive_definite = eliminate(
            &matrix[0, 0], n, steps if 0 <= steps < n else n, n, &work[0]
        )
    return is_positive_definite


def cholesky_tile(double[::1, :] matrix, int top, int left, int size):
    """Compute one tile of a factor, given the tiles to its left and the diagonal tile above."""
    cdef int n = check_square(matrix, matrix.shape[0]), info = 0
    if not (0 <= left <= top < n and size > 0):
        raise ValueError("The tile lies outside the lower triangle.")
    cdef int rows = min(size, n - top), columns = min(size, n - left)
    cdef double one = 1, minus = -1
    cdef double *tile = &matrix[top, left]
    cdef double *left_panel = &matrix[top, 0]
    with nogil:
        if top == left:
            dsyrk("L", "N", &rows, &left, &minus, left_panel, &n, &one, tile, &n)
            dpotrf("L", &rows, tile, &n, &info)
        else:
            dgemm(
                "N", "T", &rows, &columns, &left, &minus, left_panel, &n, &matrix[left, 0], &n,
                &one, tile, &n,
            )
            dtrsm("R", "L", "T", "N", &rows, &columns, &one, &matrix[left, left], &n, tile, &n)
    return info == 0


def solve_trailing(const double[::1, :] factor, double[::1, :] right):
    """`solve` for columns that are 0 except in their last rows, which `right` holds."""
    cdef int n = check_square(factor, factor.shape[0])
    cdef int rows = right.shape[0], columns = right.shape[1]
    if not (0 < rows <= n and columns):
        raise ValueError(f"right must have 1 to {n} rows and at least one column.")
    cdef double one = 1
    cdef double *corner = <double *> &factor[n - rows, n - rows]
    with nogil:
        dtrsm("L", "L", "N", "N", &rows, &columns, &one, corner, &n, &right[0, 0], &rows)


def solve(const double[::1, :] factor, double[::1, :] right, bint transposed=False):
    """Overwrite `right` with L^-1 right, or with L^-T right."""
    cdef int n = check_square(factor, right.shape[0]), columns = right.shape[1], step = 1
    if n == 0:  # BLAS rejects a leading dimension of 0
        return
    cdef double one = 1
    cdef double *lower = <double *> &factor[0, 0]
    cdef char mode = b"T" if transposed else b"N"
    cdef bint tiled = is_tiled(n) and columns >= MIN_TILED_COLUMNS and not transposed
    cdef double[::1] work = allocate_workspace(n) if tiled else None
    with nogil:
        if tiled:
            get_routines().solve(lower, n, &right[0, 0], columns, &work[0])
        elif columns == 1:
            dtrsv("L", &mode, "N", &n, lower, &n, &right[0, 0], &step)
        elif columns:
            dtrsm("L", "L", &mode, "N", &n, &columns, &one, lower, &n, &right[0, 0], &n)


def invert_factor(double[::1, :] factor):
    """Overwrite L with L^-1."""
    cdef int n = check_square(factor, factor.shape[0]), info = 0
    with nogil:
        dtrtri("L", "N", &n, &factor[0, 0], &n, &info)


def invert(double[::1, :] factor):
    """Overwrite L with the lower triangle of (L L^T)^-1."""
    cdef int n = check_square(factor, factor.shape[0]), info = 0
    cdef double[::1] work = allocate_workspace(n, 2)
    with nogil:
        if is_tiled(n):
            get_routines().invert(&factor[0, 0], n, &work[0])
        else:
            dtrtri("L", "N", &n, &factor[0, 0], &n, &info)
            dlauum("L", &n, &factor[0, 0], &n, &info)


def symmetric_product(
    const double[::1, :] symmetric, const double[::1, :] right, double[::1, :] out
):
    """Write `symmetric @ right` to `out`."""
    cdef int n = check_square(symmetric, right.shape[0]), columns = right.shape[1]
    cdef double one = 1, zero = 0
    if out.shape[0] != n or out.shape[1] != columns:
        raise ValueError(f"out must have the shape ({n}, {columns}).")
    with nogil:
        dsymm(
            "L", "L", &n, &columns, &one, <double *> &symmetric[0, 0], &n,
            <double *> &right[0, 0], &n, &zero, &out[0, 0], &n,
        )


def multiply_lower(double[::1, :] target, const double[::1, :] other):
    """Multiply the lower triangle of `target` by that of `other`, entry by entry."""
    cdef Py_ssize_t n = check_square(other, check_square(target, target.shape[0])), i, j
    with nogil:
        for j in range(n):
            for i in range(j, n):
                target[i, j] *= other[i, j]


def add_product(
    const double[::1, :] left, const double[::1, :] right, double[::1, :] out, double scale,
    bint lower,
):
    """Add `scale * left @ right.T` to `out`. With `lower`, `right` is taken to be `left`."""
    cdef int rows = left.shape[0], columns = right.shape[0], inner = left.shape[1]
    cdef double one = 1
    if out.shape[0] != rows or out.shape[1] != columns or right.shape[1] != inner:
        raise ValueError(f"out must have the shape ({rows}, {columns}), and right {inner} columns.")
    if lower:
        check_square(out, rows)
    if not (rows and columns and inner):
        return
    with nogil:
        if lower:
            dsyrk(
                "L", "N", &rows, &inner, &scale, <double *> &left[0, 0], &rows, &one, &out[0, 0],
                &rows,
            )
        else:
            dgemm(
                "N", "T", &rows, &columns, &inner, &scale, <double *> &left[0, 0], &rows,
                <double *> &right[0, 0], &columns, &one, &out[0, 0], &rows,
            )
