"""The loop over blocks of the Vecchia likelihood.

A block lists its neighbours and then its target rows, so the last columns of the factor L of their
joint covariance hold the conditional distribution of the targets. With z = L^-1 y and U the target
columns of L^-T, K^-1 y splits into a = `base_weights`, from the neighbours alone, and
b = `innovations` = U z. The derivative along dK is b' dK (a + b / 2) - tr(U U' dK) / 2.
"""

from libc.math cimport log, pi
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport ddot, dgemm, dsyrk, dtrsm, dtrsv

from gpwidget._ext.kernels cimport STRIP, Derivative, Fill, Points, get_routines, workspace_size
from gpwidget._ext.linalg cimport factorise

import numpy as np

# The value of PART for a direction of the noise variance.
NOISE = -1

cdef enum:
    Y, NOISE_VARIANCE  # the first two columns

cdef enum:
    KERNEL, FIRST, COUNT  # the fields of a part

cdef enum:
    PART, LEFT, RIGHT, WIDTH  # the fields of a direction

cdef double one = 1, zero = 0, half = 0.5
cdef int step = 1


cdef symmetrise_lower(matrix):
    return np.tril(matrix) + np.tril(matrix, -1).T


cdef class Sweep:
    """Sums the log likelihood and its derivatives over the blocks that `add` is given.

    The columns of `arrays` are numbered consecutively, and begin with y and the noise variance.
    Each row of `parts` is a kernel code and the first and the number of its feature columns. Each
    row of `directions` is a part, the first of its left and right columns and their number, which
    is 0 for the part's variance; or NOISE and the column of its changes. The directions of one
    part are adjacent. `residuals` receives each target row's residual and its variance. With C the
    approximate covariance, `gram` sums `regressors`' C^-1 `regressors`.
    """

    cdef list arrays
    cdef const double[::1] variances, roughness
    cdef const Py_ssize_t[:, ::1] parts, directions
    cdef Py_ssize_t[::1] addresses, strides
    cdef double[:, ::1] residuals
    cdef const double[:, ::1] regressors
    cdef double offset, jitter
    cdef int stride, size, target_count
    cdef double[::1, :] data, factor, slopes, precision, inverse, vectors, products, whitened
    cdef double[::1, :, :] correlations
    cdef double[::1] fit, traces, work
    cdef double[::1, :] information, block_regressors, whitened_regressors, lower_gram
    cdef readonly double value, half_log_determinant

    def __init__(
        self, list arrays, parts, variances, roughness, double offset, double jitter, directions,
        residuals, regressors, int max_block_size,
    ):
        self.arrays, self.parts, self.variances = arrays, parts, variances
        self.roughness, self.offset, self.jitter = roughness, offset, jitter
        self.directions, self.residuals, self.regressors = directions, residuals, regressors
        if any(array.dtype != float or len(array) != len(regressors) for array in arrays):
            raise ValueError("arrays must have dtype float64, and the length of regressors.")
        self.addresses = np.concatenate(
            [a.ctypes.data + a.strides[1] * np.arange(a.shape[1], dtype=np.intp) for a in arrays]
        )
        self.strides = np.repeat(
            np.array([a.strides[0] for a in arrays], np.intp), [a.shape[1] for a in arrays]
        )
        count = len(directions)
        # An odd number of strips keeps columns from sharing cache sets.
        self.stride = stride = STRIP * ((max_block_size + STRIP - 1) // STRIP | 1)
        self.data = np.zeros((stride, len(self.addresses) + 1), order="F")
        self.factor = np.zeros((stride, max_block_size), order="F")
        self.correlations = np.zeros((stride, max_block_size, len(parts)), order="F")
        self.vectors = np.zeros((stride, 2), order="F")
        self.work = np.empty(workspace_size(max_block_size))
        self.fit, self.traces = np.zeros((2, count))
        self.information = np.zeros((count, count), order="F")
        self.inverse = np.zeros((stride, max_block_size), order="F")
        width = regressors.shape[1]
        self.block_regressors = np.empty((width, max_block_size), order="F")
        self.whitened_regressors = np.empty((width, max_block_size), order="F")
        self.lower_gram = np.zeros((width, width), order="F")
        if count:
            self.slopes = np.zeros((stride, max_block_size), order="F")
            self.precision = np.zeros((stride, max_block_size), order="F")
            self.products = np.zeros((stride, 2 * count), order="F")
            self.whitened = np.zeros((stride, 2 * count), order="F")

    @property
    def derivatives(self):
        """The gradient, its quadratic part, and the average information."""
        fit = np.asarray(self.fit)
        return fit - 0.5 * np.asarray(self.traces), fit, symmetrise_lower(self.information)

    @property
    def gram(self):
        return symmetrise_lower(self.lower_gram)

    def add(
        self, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] edges,
        const Py_ssize_t[::1] target_counts,
    ):
        """Block b is `rows[edges[b]:edges[b + 1]]`. Returns False if a factorisation fails."""
        cdef Py_ssize_t b
        for b in range(target_counts.shape[0]):
            if not 0 < target_counts[b] <= edges[b + 1] - edges[b] <= self.factor.shape[1]:
                raise ValueError(f"Block {b} has no target rows, or exceeds max_block_size.")
        with nogil:
            for b in range(target_counts.shape[0]):
                self.size, self.target_count = edges[b + 1] - edges[b], target_counts[b]
                self.gather_rows(&rows[edges[b]])
                if not self.factorise_block():
                    with gil:
                        return False
                if self.directions.shape[0] or self.regressors.shape[1]:
                    self.invert_target_rows()
                if self.regressors.shape[1]:
                    self.add_gram(&rows[edges[b]])
                if self.directions.shape[0]:
                    self.split_weights(&rows[edges[b]])
                    self.add_derivatives()
        return True

    cdef void gather_rows(self, const Py_ssize_t *rows) noexcept nogil:
        cdef Py_ssize_t c, i, row_stride
        cdef const char *source
        cdef double *column
        for c in range(self.addresses.shape[0]):
            source, row_stride = <const char *> self.addresses[c], self.strides[c]
            column = &self.data[0, c]
            for i in range(self.size):
                column[i] = (<const double *> (source + rows[i] * row_stride))[0]

    cdef void fill_kernel(
        self, Py_ssize_t part, bint slope, double variance, double *out
    ) noexcept nogil:
        cdef double *features = &self.data[0, self.parts[part, FIRST]]
        cdef int count = self.parts[part, COUNT], kernel = self.parts[part, KERNEL]
        cdef int *stride = &self.stride
        cdef Points points = Points(features, self.size, self.stride)
        cdef Fill options = Fill(kernel, slope, True, False, variance, 0, self.roughness[part])
        if kernel < 0:
            dsyrk("L", "N", &self.size, &count, &one, features, stride, &zero, out, stride)
        else:
            get_routines().fill(options, points, points, count, out, self.stride)

    cdef bint factorise_block(self) noexcept nogil:
        cdef Py_ssize_t p, i, j, n = self.size
        cdef double variance, log_sd, offset = self.offset
        cdef double *column
        cdef const double *unit
        cdef double *z = &self.data[0, Y]
        for p in range(self.parts.shape[0]):
            self.fill_kernel(p, False, 1, &self.correlations[0, 0, p])
            variance = self.variances[p]
            for j in range(n):
                self.correlations[j, j, p] *= 1 + self.jitter
                column, unit = &self.factor[0, j], &self.correlations[0, j, p]
                for i in range(j, n):
                    column[i] = (column[i] if p else offset) + variance * unit[i]
        for j in range(n):
            self.factor[j, j] += offset * self.jitter + self.data[j, NOISE_VARIANCE]
        if not factorise(&self.factor[0, 0], self.size, self.stride, &self.work[0]):
            return False
        dtrsv("L", "N", "N", &self.size, &self.factor[0, 0], &self.stride, z, &step)
        for i in range(n - self.target_count, n):
            log_sd = log(self.factor[i, i])
            self.half_log_determinant += log_sd
            self.value -= log_sd + 0.5 * (z[i] * z[i] + log(2 * pi))
        return True

    cdef void invert_target_rows(self) noexcept nogil:
        """Sets `inverse` to U'."""
        cdef Py_ssize_t i, neighbour_count = self.size - self.target_count
        for i in range(self.size):
            memset(&self.inverse[0, i], 0, self.target_count * sizeof(double))
            if i >= neighbour_count:
                self.inverse[i - neighbour_count, i] = 1
        dtrsm(
            "R", "L", "N", "N", &self.target_count, &self.size, &one,
            &self.factor[0, 0], &self.stride, &self.inverse[0, 0], &self.stride,
        )

    cdef void add_gram(self, const Py_ssize_t *rows) noexcept nogil:
        cdef Py_ssize_t i
        cdef int width = self.regressors.shape[1]
        cdef double *whitened = &self.whitened_regressors[0, 0]
        for i in range(self.size):
            memcpy(
                &self.block_regressors[0, i], &self.regressors[rows[i], 0], width * sizeof(double)
            )
        dgemm(
            "N", "T", &width, &self.target_count, &self.size, &one, &self.block_regressors[0, 0],
            &width, &self.inverse[0, 0], &self.stride, &zero, whitened, &width,
        )
        dsyrk(
            "L", "N", &width, &self.target_count, &one, whitened, &width, &one,
            &self.lower_gram[0, 0], &width,
        )

    cdef void split_weights(self, const Py_ssize_t *rows) noexcept nogil:
        """Sets `precision` to U U', and `vectors` to a and b."""
        cdef Py_ssize_t i, neighbour_count = self.size - self.target_count
        cdef double *factor = &self.factor[0, 0]
        cdef double *inverse = &self.inverse[0, 0]
        cdef double *precision = &self.precision[0, 0]
        cdef int *stride = &self.stride
        cdef int *targets = &self.target_count
        for i in range(self.size):
            self.vectors[i, 0] = self.data[i, Y] if i < neighbour_count else 0
            self.vectors[i, 1] = self.data[i, Y] - self.vectors[i, 0]
        for i in range(2):
            dtrsv("L", "T", "N", &self.size, factor, stride, &self.vectors[0, i], &step)
        dsyrk("L", "T", &self.size, targets, &one, inverse, stride, &zero, precision, stride)
        self.mirror_lower(precision)
        for i in range(neighbour_count, self.size):
            self.residuals[0, rows[i]] = self.vectors[i, 1] / self.precision[i, i]
            self.residuals[1, rows[i]] = 1 / self.precision[i, i]

    cdef void mirror_lower(self, double *matrix) noexcept nogil:
        cdef Py_ssize_t i, j, stride = self.stride
        for j in range(self.size):
            for i in range(j):
                matrix[j * stride + i] = matrix[i * stride + j]

    cdef void add_derivatives(self) noexcept nogil:
        cdef Py_ssize_t k, i, part, slope_part = -1
        cdef int count = self.directions.shape[0], column_count = 2 * count
        cdef int pair_stride = 2 * self.stride
        cdef double *base_weights = &self.vectors[0, 0]
        cdef double *innovations = &self.vectors[0, 1]
        cdef double *out
        cdef Derivative derivative
        for k in range(count):
            part, out = self.directions[k, PART], &self.products[0, 2 * k]
            derivative.left = &self.data[0, self.directions[k, LEFT]]
            derivative.right = &self.data[0, self.directions[k, RIGHT]]
            derivative.columns = self.directions[k, WIDTH]
            if part < 0:
                for i in range(self.size):
                    out[i] = derivative.left[i] * base_weights[i]
                    out[self.stride + i] = derivative.left[i] * innovations[i]
                    self.traces[k] += derivative.left[i] * self.precision[i, i]
            else:
                derivative.base = &self.slopes[0, 0]
                if not derivative.columns:
                    derivative.base = &self.correlations[0, 0, part]
                    self.mirror_lower(<double *> derivative.base)
                elif part != slope_part:
                    self.fill_kernel(part, True, self.variances[part], <double *> derivative.base)
                    self.mirror_lower(<double *> derivative.base)
                    slope_part = part
                self.traces[k] += get_routines().apply(
                    derivative, &self.precision[0, 0], base_weights, self.size, self.stride, out
                )
            self.fit[k] += ddot(&self.size, innovations, &step, out, &step)
            self.fit[k] += 0.5 * ddot(&self.size, innovations, &step, out + self.stride, &step)
        # U' dK a is the derivative of the conditional mean, and U' dK b that of the variance.
        dgemm(
            "N", "N", &self.target_count, &column_count, &self.size, &one,
            &self.inverse[0, 0], &self.stride, &self.products[0, 0], &self.stride,
            &zero, &self.whitened[0, 0], &self.stride,
        )
        for i in range(2):
            dsyrk(
                "L", "T", &count, &self.target_count, &half if i else &one, &self.whitened[0, i],
                &pair_stride, &one, &self.information[0, 0], &count,
            )
