from libc.math cimport exp, fabs, lgamma, log1p


cdef class Prior:
    cdef const double[:, ::1] rows
    cdef const unsigned char[::1] selectable
    cdef const double[::1] concentration
    cdef readonly Py_ssize_t size
    cdef bint is_separable

    cdef int check_lengths(self, const double[::1] point, const double[::1] weights) except -1
    cdef bint is_pinned(self, Py_ssize_t j) noexcept nogil
    cdef double compute_term(self, Py_ssize_t j, double x) noexcept nogil
    cdef double sum_terms(
        self, const double *point, const double *weights, double *terms
    ) noexcept nogil


cdef inline double compute_log_subset_prior(Py_ssize_t size, Py_ssize_t total) noexcept nogil:
    """The log prior of one subset of `size` among `total` items, if sizes are equally likely."""
    return lgamma(size + 1) + lgamma(total - size + 1) - lgamma(total + 2)


cdef inline double compute_log_logistic(double z) noexcept nogil:
    """The log density of the standard logistic distribution."""
    return -fabs(z) - 2 * log1p(exp(-fabs(z)))
