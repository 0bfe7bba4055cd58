from numpy.random cimport bitgen_t

from .prior cimport Prior


cdef class Gibbs:
    cdef const double[:, ::1] gram, hyperprior
    cdef const double[::1] frequencies, point, scale_direction, log_bayes_factors
    cdef const double[::1] deletion_costs, log_size_prior
    cdef const Py_ssize_t[::1] edges
    cdef double row_count, saturation, log_likelihood, log_scale_prior
    cdef Prior prior
    cdef object generator
    cdef bitgen_t *random
    cdef Py_ssize_t block_count, column_count, size, included_count
    # The joint GP's subset: the blocks that it requires, its size, and its inputs without a block.
    cdef unsigned char[::1] required
    cdef Py_ssize_t joint_count, blockless_count
    cdef double[::1] state, trial, scaled_point, sds, factor, stack, workspace
    cdef Py_ssize_t[::1] columns
    cdef const double *schur  # of the block that is being updated
    cdef int schur_stride

    cdef int set_state(self, const double[::1] state) except -1
    cdef bint is_included(self, Py_ssize_t block) noexcept nogil
    cdef void run_sweep(self) noexcept nogil
    cdef double compute_log_posterior(self) noexcept nogil
    cdef Py_ssize_t write_block_sds(
        self, Py_ssize_t block, const double *coordinates, double log_scale, double *sds
    ) noexcept nogil
    cdef Py_ssize_t gather_columns(
        self, const double *state, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil
    cdef double integrate_weights(self, Py_ssize_t n, double log_scale) noexcept nogil
    cdef double compute_log_likelihood(self, const double *state) noexcept nogil
    cdef double compute_log_scale_prior(self, double log_scale) noexcept nogil
    cdef double compute_log_centre_prior(self, const double *state, Py_ssize_t kind) noexcept nogil
    cdef double compute_log_block_priors(self, const double *state, Py_ssize_t kind) noexcept nogil
    cdef double compute_log_size_factor(self, Py_ssize_t included_count) noexcept nogil
    cdef void update_shared_parameters(self) noexcept nogil
    cdef double draw_noise_decrease(self, double growth) noexcept nogil
    cdef double draw_step(self, double sd) noexcept nogil
    cdef void update_inclusion_rate(self) noexcept nogil
    cdef double draw_rate_log_odds(self) noexcept nogil
    cdef bint accept_trial(self, double log_ratio) noexcept nogil
    cdef void visit_blocks(
        self, Py_ssize_t low, Py_ssize_t high, const double *gram, int stride, double *stack
    ) noexcept nogil
    cdef double compute_log_bayes_factor(
        self, Py_ssize_t block, const double *coordinates
    ) noexcept nogil
    cdef void update_block(self, Py_ssize_t block, double *coordinates) noexcept nogil
