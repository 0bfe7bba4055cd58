"""The joint prior of a point. A coordinate of -inf is an excluded input.

Each row holds the fields of `gpwidget.model.log_priors.LogPrior`, which defines the family.
"""

import numpy as np

from libc.math cimport INFINITY, exp, log, log1p


cdef enum:
    CONSTANT, SHAPE, RATE, INVERSE_RATE, TAIL, PRECISION, CENTRE, POWER, LOWER, UPPER, RESCALING

cdef enum:
    BY_SIZE = 1, BY_WEIGHT = 2


cdef double compute_log_density(const double *row, double x, double rescaling) noexcept nogil:
    if not row[LOWER] <= x <= row[UPPER]:
        return -INFINITY
    cdef double z = row[POWER] * rescaling * (x - row[CENTRE])
    cdef double total = row[CONSTANT] + (row[SHAPE] - 0.5 * row[PRECISION] * z) * z
    if rescaling != 1:
        total += log(rescaling)
    if row[RATE]:
        total -= row[RATE] * exp(z)
    if row[INVERSE_RATE]:
        total -= row[INVERSE_RATE] * exp(-z)
    if row[TAIL]:
        total -= row[TAIL] * (z if z > 36 else log1p(exp(z)))
    return total


def compute_log_densities(const double[::1] row, const double[::1] x):
    """The log density of each x under one row."""
    if row.shape[0] != RESCALING + 1:
        raise ValueError(f"row must have length {RESCALING + 1}, not {row.shape[0]}.")
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        out[i] = compute_log_density(&row[0], x[i], 1)
    return result


cdef class Prior:
    """Independent coordinates, coupled by the subset's size and by Dirichlet weights.

    A coordinate with a concentration carries a gamma variable, stored as its log; those of
    the included inputs, divided by their sum, are the Dirichlet weights.
    """

    def __init__(self, rows, selectable, concentration):
        self.rows = rows
        self.selectable = selectable.view(np.uint8)
        self.concentration = concentration
        self.size = len(rows)
        self.is_separable = not np.any(rows[:, RESCALING])

    def __call__(self, const double[::1] point, const double[::1] weights):
        """The log density given the subset. `weights` are the logs of the gamma variables."""
        self.check_lengths(point, weights)
        return self.sum_terms(&point[0], &weights[0], NULL)

    def compute_terms(self, const double[::1] point, const double[::1] weights):
        """Each coordinate's log density given the subset and the weights; 0 if it is excluded."""
        self.check_lengths(point, weights)
        result = np.zeros(self.size)
        cdef double[::1] out = result
        self.sum_terms(&point[0], &weights[0], &out[0])
        return result

    cdef int check_lengths(self, const double[::1] point, const double[::1] weights) except -1:
        if not self.size == point.shape[0] == weights.shape[0]:
            raise ValueError(f"point and weights must both have length {self.size}.")
        return 0

    cdef bint is_pinned(self, Py_ssize_t j) noexcept nogil:
        return self.rows[j, LOWER] == self.rows[j, UPPER]

    cdef double compute_term(self, Py_ssize_t j, double x) noexcept nogil:
        """The log density of coordinate j of a separable prior."""
        return compute_log_density(&self.rows[j, 0], x, 1) if x != -INFINITY else 0

    cdef double sum_terms(
        self, const double *point, const double *weights, double *terms
    ) noexcept nogil:
        cdef Py_ssize_t j, included_count = 0
        cdef double total = 0, weight_sum = 0, rescaling, term
        for j in range(self.size):
            if point[j] != -INFINITY:
                included_count += self.selectable[j]
                if self.rows[j, RESCALING] == BY_WEIGHT:
                    weight_sum += exp(weights[j])
        for j in range(self.size):
            if self.concentration[j]:
                total += self.concentration[j] * weights[j] - exp(weights[j])
            if point[j] == -INFINITY:
                continue
            rescaling = 1
            if self.rows[j, RESCALING] == BY_SIZE:
                rescaling = max(included_count, 1)
            elif self.rows[j, RESCALING] == BY_WEIGHT:
                rescaling = weight_sum * exp(-weights[j])
            term = compute_log_density(&self.rows[j, 0], point[j], rescaling)
            total += term
            if terms:
                terms[j] = term
        return total
