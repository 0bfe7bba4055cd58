cdef extern from "vector.h" nogil:
    enum:
        STRIP

    ctypedef struct Points:
        const double *values
        Py_ssize_t rows
        Py_ssize_t stride

    ctypedef struct Fill:
        int kernel
        int slope
        int lower
        int accumulate
        double variance
        double offset
        double roughness

    ctypedef struct Derivative:
        const double *base
        const double *left
        const double *right
        Py_ssize_t columns

    ctypedef struct Routines:
        double (*apply)(
            Derivative, const double *, const double *, Py_ssize_t, Py_ssize_t, double *
        ) noexcept nogil
        void (*correlate)(int, int, double *, Py_ssize_t) noexcept nogil
        void (*fill)(Fill, Points, Points, Py_ssize_t, double *, Py_ssize_t) noexcept nogil
        double (*affinity)(int, Points, const double *, Py_ssize_t, const double *) noexcept nogil
        Py_ssize_t max_tiled_rows
        int (*cholesky)(double *, Py_ssize_t, Py_ssize_t, Py_ssize_t, double *) noexcept nogil
        void (*solve)(const double *, Py_ssize_t, double *, Py_ssize_t, double *) noexcept nogil
        void (*invert)(double *, Py_ssize_t, double *) noexcept nogil

    Py_ssize_t workspace_size(Py_ssize_t n)
    const Routines *get_routines_for_width(int width)


cdef enum:
    LINEAR = -1
    GROUPED = -2


cdef const Routines *get_routines() noexcept nogil
cdef void add_grouped(
    Fill options, Points left, Points right, Py_ssize_t features, double *out, Py_ssize_t stride
) noexcept nogil
