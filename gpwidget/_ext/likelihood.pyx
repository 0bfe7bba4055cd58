"""The exact log likelihood, as the sampler's loop needs it."""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, log, pi, sqrt
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dsyrk

from .kernels cimport GROUPED, LINEAR, Fill, Points, add_grouped, get_routines, workspace_size
from .linalg cimport factorise


cdef class Likelihood:
    """A function of points of `size` coordinates. Threads must not share one."""

    def __call__(self, const double[::1] point):
        if point.shape[0] != self.size:
            raise ValueError(f"point must have length {self.size}, not {point.shape[0]}.")
        return self.compute_value(&point[0])

    cdef double compute_value(self, const double *point) except? -1 nogil:
        with gil:
            raise NotImplementedError


cdef class CallbackLikelihood(Likelihood):
    """Evaluates a Python function, such as any solver's likelihood, with the GIL."""

    cdef object function

    def __init__(self, function, Py_ssize_t size):
        self.function, self.size = function, size

    cdef double compute_value(self, const double *point) except? -1 nogil:
        with gil:
            return self.function(np.array(<const double[:self.size]> point))


cdef class Term:
    """A `gpwidget.model.structure.Component`. An index of -1 stands for no such coordinate."""

    cdef const double[::1, :] features
    cdef double[::1, :] scaled
    cdef const Py_ssize_t[::1] edges
    cdef Py_ssize_t shared_index, block_index, variance_index, roughness_index
    cdef double fixed_variance, excluded_precision
    cdef int kernel
    cdef Term next

    def __init__(self, structure, index, features, kernel_code, Term next):
        component, layout = structure.components[index], structure.layout
        bandwidths, start = component.bandwidths, layout.bandwidths[index].start
        self.kernel, self.next = kernel_code, next
        self.features = np.asfortranarray(features)
        self.scaled = np.empty((len(features), features.shape[1] + 1), order="F")
        self.edges = np.append(component.starts, features.shape[1])
        self.shared_index = start if bandwidths.shared else -1
        self.block_index = start + bool(bandwidths.shared) if bandwidths.per_block else -1
        self.excluded_precision = bandwidths.excluded_scale**2
        self.variance_index = get_first_index(layout.variances[index])
        self.roughness_index = layout.roughness.start if component.roughness else -1
        self.fixed_variance = 1 if self.variance_index >= 0 else component.variance

    cdef int scale_features(self, const double *point) noexcept nogil:
        """Write the included inputs' features over their bandwidths, and return their number."""
        cdef Py_ssize_t block, feature, i
        cdef int count = 0
        cdef double x, scale
        for block in range(self.edges.shape[0] - 1):
            x = point[self.block_index + block] if self.block_index >= 0 else 0
            x += point[self.shared_index] if self.shared_index >= 0 else 0
            scale = sqrt(self.excluded_precision if x == -INFINITY else exp(x))
            for feature in range(self.edges[block], self.edges[block + 1] if scale else 0):
                for i in range(self.features.shape[0]):
                    self.scaled[i, count] = scale * self.features[i, feature]
                count += 1
        return count

    cdef void add_covariance(self, const double *point, double *matrix) noexcept nogil:
        """Add this term's covariance and the later terms'. `matrix` has an extra row and column."""
        cdef int rows = self.features.shape[0], order = rows + 1
        cdef int columns = self.scale_features(point)
        cdef double one = 1, rough = 0, smooth = 1
        cdef double *features = &self.scaled[0, 0]
        if self.variance_index >= 0:
            smooth = exp(point[self.variance_index])
        if self.roughness_index >= 0:
            rough = exp(point[self.roughness_index])
        cdef double variance = smooth + rough if self.variance_index >= 0 else self.fixed_variance
        cdef Points points = Points(features, rows, rows)
        cdef Fill options = Fill(
            self.kernel, False, True, True, variance, 0, rough / (smooth + rough)
        )
        if self.kernel == GROUPED:
            add_grouped(options, points, points, columns, matrix, order)
        elif self.kernel == LINEAR:
            dsyrk("L", "N", &rows, &columns, &variance, features, &rows, &one, matrix, &order)
        else:
            get_routines().fill(options, points, points, columns, matrix, order)
        if self.next is not None:
            self.next.add_covariance(point, matrix)


cdef class DenseLikelihood(Likelihood):
    """`LogLikelihood` under the exact solver, without the GIL: on few rows, Python would take most
    of the time. The target has no additive effects; `set_basis` adds those."""

    cdef Term first
    cdef const double[::1] y, weight, degrees_of_freedom, scatter
    cdef const double[::1, :] noise_basis
    cdef double[::1, :] constant, matrix
    cdef double[::1] workspace
    cdef double offset, jitter, fixed_noise
    cdef Py_ssize_t noise_index, noise_weight_index
    cdef bint is_replicated

    def __init__(self, target, kernel_codes, double jitter):
        structure, layout, rows = target.structure, target.layout, target.observations
        for index in reversed(range(len(kernel_codes))):
            self.first = Term(
                structure, index, target.features[index], kernel_codes[index], self.first
            )
        self.y, self.weight = np.array(rows.y, float), np.array(rows.weight, float)
        self.degrees_of_freedom, self.scatter = rows.count - 1.0, np.array(rows.scatter, float)
        self.is_replicated, self.noise_basis = target.replicated, np.asfortranarray(target.basis)
        self.offset, self.jitter, self.size = structure.offset, jitter, layout.size
        self.noise_index = get_first_index(layout.noise)
        self.noise_weight_index = layout.noise_weights.start
        self.fixed_noise = 1 if self.noise_index >= 0 else structure.noise
        self.matrix = np.empty((len(rows) + 1, len(rows) + 1), order="F")
        self.workspace = np.empty(workspace_size(len(rows) + 1))
        self.set_basis(np.empty((len(rows), 0)))

    def set_basis(self, basis):
        """Add `basis @ basis.T` to the covariance at every point."""
        n = self.y.shape[0]
        # As a last row of the matrix, y is whitened by the factorisation.
        constant = np.full((n + 1, n + 1), 1e200, order="F")
        constant[:n, :n], constant[n, :n] = self.offset + basis @ basis.T, self.y
        self.constant = constant

    cdef double compute_value(self, const double *point) except? -1 nogil:
        cdef Py_ssize_t i, k, n = self.y.shape[0], order = n + 1
        cdef double *matrix = &self.matrix[0, 0]
        cdef double level = exp(point[self.noise_index]) if self.noise_index >= 0 else 1
        cdef double deviance = n * log(2 * pi), product = 1, noise, log_factor
        memcpy(matrix, &self.constant[0, 0], order * order * sizeof(double))
        self.first.add_covariance(point, matrix)
        for i in range(n):
            log_factor = 0
            for k in range(self.noise_basis.shape[1]):
                log_factor += self.noise_basis[i, k] * point[self.noise_weight_index + k]
            noise = self.fixed_noise * level * (exp(log_factor) if log_factor else 1)
            if self.is_replicated:
                deviance += self.degrees_of_freedom[i] * log(noise) + self.scatter[i] / noise
            matrix[i * order + i] *= 1 + self.jitter
            matrix[i * order + i] += noise / self.weight[i]
        if not factorise(matrix, order, order, &self.workspace[0]):
            return -INFINITY
        for i in range(n):
            deviance += matrix[i * order + n] ** 2
            product *= matrix[i * order + i]
            if not 1e-100 < product < 1e100:
                deviance, product = deviance + 2 * log(product), 1
        deviance += 2 * log(product)
        return -0.5 * deviance if fabs(deviance) < 1e100 else -INFINITY


cdef Py_ssize_t get_first_index(slice indices):
    return indices.start if indices.stop > indices.start else -1
