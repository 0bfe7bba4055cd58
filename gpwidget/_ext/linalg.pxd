cdef bint factorise(double *lower, int n, int stride, double *work) noexcept nogil
cdef bint eliminate(double *lower, int n, int steps, int stride, double *work) noexcept nogil
