cdef class Likelihood:
    cdef readonly Py_ssize_t size

    cdef double compute_value(self, const double *point) except? -1 nogil
