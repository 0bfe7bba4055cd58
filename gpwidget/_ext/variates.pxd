from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport log, sqrt
from numpy.random cimport bitgen_t


cdef inline bitgen_t *get_bit_generator(generator) except NULL:
    """Valid for as long as the generator lives."""
    return <bitgen_t *> PyCapsule_GetPointer(generator.bit_generator.capsule, "BitGenerator")


cdef inline double draw_uniform(bitgen_t *random) noexcept nogil:
    return random.next_double(random.state)


cdef inline Py_ssize_t draw_index(bitgen_t *random, Py_ssize_t count) noexcept nogil:
    return <Py_ssize_t> (draw_uniform(random) * count)


cdef inline double draw_normal(bitgen_t *random) noexcept nogil:
    cdef double a, b, square = 0
    while not 0 < square < 1:
        a, b = 2 * draw_uniform(random) - 1, 2 * draw_uniform(random) - 1
        square = a * a + b * b
    return a * sqrt(-2 * log(square) / square)


cdef inline double draw_logistic(bitgen_t *random) noexcept nogil:
    cdef double p = draw_uniform(random) + 1e-300
    return log(p / (1 - p))
