"""Collapsed Metropolis-within-Gibbs for a linear model whose columns come in selectable blocks.

The weights are integrated out (George and McCulloch, 1997), and the rows enter only through a Gram
matrix, so no step's cost depends on their number. With D the weights' prior variances over the
noise scale, the likelihood needs the Cholesky factor of I + √D G √D over the columns in use. A
sweep bisects the blocks recursively, integrating one half out while it visits the other, so that
updating each block given all others costs about as much as a few such factors in all.

A state is the log noise scale, and then the coordinates of a
`gpwidget.model.additive_effects.AdditiveEffects`.
"""

import numpy as np

from libc.math cimport INFINITY, exp, log, log1p, pi, sqrt
from libc.string cimport memcpy

from .kernels cimport workspace_size
from .linalg cimport eliminate
from .prior cimport compute_log_logistic, compute_log_subset_prior
from .variates cimport draw_logistic, draw_normal, draw_uniform, get_bit_generator

cdef enum:
    SCALE, CENTRES, BLOCKS = 3

cdef enum:
    VARIANCE, BANDWIDTH

cdef enum:
    FLIP, REDRAW, WALK

cdef enum:
    BLOCK_ROUNDS = 2
    CENTRE_ROUNDS = 6  # these need no likelihood

# Cosines with less than this fraction of the line's variance are left out of the model.
cdef double SPECTRUM_CUTOFF = 0.002


cdef inline double compute_spectral_weight(double frequency, double t) noexcept nogil:
    cdef double base = 1 + 0.5 * pi * pi * frequency * frequency * t
    return max(1 / (base * sqrt(base)) - SPECTRUM_CUTOFF, 0) if frequency else 1


def compute_spectrum(const double[::1] frequencies, const double[::1] t):
    """The variance of a cosine of `frequencies` half cycles over that of the line, for each squared
    bandwidth `t`. It is the spectral density of a Matérn process with one derivative."""
    result = np.empty(t.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    if frequencies.shape[0] != t.shape[0]:
        raise ValueError("frequencies and t must have the same length.")
    for i in range(t.shape[0]):
        out[i] = compute_spectral_weight(frequencies[i], t[i])
    return result


cdef class Gibbs:
    """One chain for a `gpwidget.inference.additive.BlockRegression`, which defines the fields."""

    def __init__(self, regression, generator):
        self.gram, self.edges = regression.gram, regression.edges
        self.frequencies, self.hyperprior = regression.frequencies, regression.hyperprior
        self.row_count, self.log_size_prior = regression.row_count, regression.log_size_prior
        self.prior, self.point = regression.prior, regression.point
        self.scale_direction = regression.scale_direction
        self.block_count, self.column_count = len(self.edges) - 2, len(self.frequencies)
        order = self.column_count + 1
        if regression.gram.shape != (order, order) or max(self.edges) != self.column_count:
            raise ValueError("gram and edges do not match the number of frequencies.")
        if len(self.log_size_prior) != self.block_count + 1:
            raise ValueError(f"log_size_prior must have {self.block_count + 1} entries.")
        self.log_bayes_factors = np.zeros(self.block_count) + regression.log_bayes_factors
        self.deletion_costs = np.zeros(self.block_count) + regression.deletion_costs
        # With few rows per block, the blocks can absorb any fraction of the noise.
        self.saturation = min(3 * self.block_count / self.row_count, 1) if self.row_count else 0
        self.generator, self.random = generator, get_bit_generator(generator)
        self.required, self.joint_count = np.zeros(self.block_count, np.uint8), -1
        self.size = BLOCKS + 2 * self.block_count
        self.state, self.trial = np.empty((2, self.size))
        self.scaled_point = np.zeros(2 * len(self.point) + 1)
        self.sds, self.columns = np.empty(order), np.empty(order, np.intp)
        self.factor = np.empty(order**2)
        self.stack = np.empty(order**2 * (len(self.edges).bit_length() + 1))
        self.workspace = np.empty(workspace_size(order))

    def draw_states(self, const double[::1] state, Py_ssize_t count, required=False):
        """The state after each of `count` sweeps, none of which deletes a `required` block."""
        result = np.empty((count, self.size))
        cdef double[:, ::1] states = result
        cdef Py_ssize_t draw
        self.required = np.full(self.block_count, required, np.uint8)
        self.set_state(state)
        with nogil:
            for draw in range(count):
                self.run_sweep()
                memcpy(&states[draw, 0], &self.state[0], self.size * sizeof(double))
        return result

    def compute_log_likelihoods(self, const double[:, ::1] states):
        """Return the log likelihood of each state, up to a constant."""
        result = np.empty(states.shape[0])
        for i in range(states.shape[0]):
            self.set_state(states[i])
            result[i] = self.compute_log_likelihood(&self.state[0])
        return result

    cdef int set_state(self, const double[::1] state) except -1:
        if state.shape[0] != self.size:
            raise ValueError(f"state must have length {self.size}, not {state.shape[0]}.")
        self.state[:] = state
        self.included_count = np.isfinite(state[BLOCKS::2]).sum()
        return 0

    cdef bint is_included(self, Py_ssize_t block) noexcept nogil:
        return self.state[BLOCKS + 2 * block] > -INFINITY

    cdef void run_sweep(self) noexcept nogil:
        self.visit_blocks(
            -1, self.block_count, &self.gram[0, 0], self.column_count + 1, &self.stack[0]
        )
        self.log_likelihood = self.compute_log_likelihood(&self.state[0])
        self.log_scale_prior = self.compute_log_scale_prior(self.state[SCALE])
        self.update_shared_parameters()

    cdef double compute_log_posterior(self) noexcept nogil:
        """Valid only directly after a sweep."""
        return (
            self.log_likelihood
            + self.compute_log_block_priors(&self.state[0], VARIANCE)
            + self.compute_log_block_priors(&self.state[0], BANDWIDTH)
            + compute_log_subset_prior(self.included_count, self.block_count)
        )

    cdef Py_ssize_t write_block_sds(
        self, Py_ssize_t block, const double *coordinates, double log_scale, double *sds
    ) noexcept nogil:
        """Write √D for a block, and return the number of its leading entries above 0.

        Block -1 holds the columns that are always included, at unit variance.
        """
        cdef Py_ssize_t c, start = self.edges[block + 1], width = self.edges[block + 2] - start
        cdef double variance = exp((coordinates[VARIANCE] if block >= 0 else 0) - log_scale)
        if not variance:
            return 0
        cdef double t = exp(min(-coordinates[BANDWIDTH], 300)) if block >= 0 else 0
        for c in range(width):
            sds[c] = sqrt(variance * compute_spectral_weight(self.frequencies[start + c], t))
            if not sds[c]:
                return c
        return width

    cdef Py_ssize_t gather_columns(
        self, const double *state, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil:
        """List the `columns` in use of blocks `low` to `high` and their `sds`; return the count."""
        cdef Py_ssize_t block, i, n = 0
        for block in range(low, high):
            for i in range(
                self.write_block_sds(block, state + BLOCKS + 2 * block, state[SCALE], &self.sds[n])
            ):
                self.columns[n] = self.edges[block + 1] + i
                n += 1
        return n

    cdef double integrate_weights(self, Py_ssize_t n, double log_scale) noexcept nogil:
        """`factor` holds I + √D G √D and, as a last row, √D b. Factorises it, and returns what
        those `n` columns add to the log likelihood."""
        cdef Py_ssize_t c, order = n + 1
        cdef double *matrix = &self.factor[0]
        cdef double product = 1, total = 0
        matrix[n * order + n] = 0
        if not eliminate(matrix, order, n, order, &self.workspace[0]):
            return -INFINITY
        for c in range(n):
            product *= matrix[c * order + c]
            if product > 1e100:
                total, product = total + log(product), 1
        return -0.5 * matrix[n * order + n] * exp(-log_scale) - total - log(product)

    cdef double compute_log_likelihood(self, const double *state) noexcept nogil:
        cdef Py_ssize_t i, j, n = self.gather_columns(state, -1, self.block_count)
        cdef const double *row
        cdef double cost = 0
        for j in range(self.block_count):
            cost += self.deletion_costs[j] * (state[BLOCKS + 2 * j] == -INFINITY)
        self.columns[n], self.sds[n] = self.column_count, 1
        for j in range(n):
            row = &self.gram[self.columns[j], 0]
            for i in range(j, n + 1):
                self.factor[j * (n + 1) + i] = self.sds[j] * self.sds[i] * row[self.columns[i]]
            self.factor[j * (n + 1) + j] += 1
        return self.integrate_weights(n, state[SCALE]) - cost - 0.5 * (
            self.row_count * state[SCALE]
            + exp(-state[SCALE]) * self.gram[self.column_count, self.column_count]
        )

    cdef double compute_log_scale_prior(self, double log_scale) noexcept nogil:
        cdef Py_ssize_t j, size = self.point.shape[0]
        for j in range(size):
            self.scaled_point[j] = self.point[j] + log_scale * self.scale_direction[j]
        if not size:
            return 0
        return self.prior.sum_terms(&self.scaled_point[0], &self.scaled_point[size], NULL)

    cdef double compute_log_centre_prior(self, const double *state, Py_ssize_t kind) noexcept nogil:
        cdef double deviation = state[CENTRES + kind] - self.hyperprior[kind, 0]
        return -0.5 * (deviation / self.hyperprior[kind, 1]) ** 2

    cdef double compute_log_block_priors(self, const double *state, Py_ssize_t kind) noexcept nogil:
        """Return the log prior of all variances or all bandwidths, and of their shared centre."""
        cdef Py_ssize_t block
        cdef double total = self.compute_log_centre_prior(state, kind), deviation, product = 1
        for block in range(self.block_count):
            if state[BLOCKS + 2 * block] > -INFINITY:
                deviation = abs(state[BLOCKS + 2 * block + kind] - state[CENTRES + kind])
                deviation /= self.hyperprior[kind, 2]
                total, product = total - deviation, product * (1 + exp(-deviation))
        return total - 2 * log(product)

    cdef double compute_log_size_factor(self, Py_ssize_t included_count) noexcept nogil:
        """Return the log prior of `included_count` blocks, and of the joint GP's subset among the
        inputs that are then available to it."""
        cdef double total = self.log_size_prior[included_count]
        if self.joint_count < 0:
            return total
        included_count += self.blockless_count
        return total + compute_log_subset_prior(self.joint_count, included_count)

    cdef void update_shared_parameters(self) noexcept nogil:
        """The inclusion rate, the noise scale and the two centres."""
        cdef Py_ssize_t _, iteration, kind, block
        cdef double *state = &self.state[0]
        cdef double *trial = &self.trial[0]
        cdef double step, before, after
        self.update_inclusion_rate()
        for _ in range(2 + <int> (2.5 * self.saturation) if self.row_count else 0):
            memcpy(trial, state, self.size * sizeof(double))
            trial[SCALE] += self.draw_step(
                sqrt(2 / self.row_count) * (1 + self.block_count / self.row_count)
            )
            self.accept_trial(0)
        # Moving a centre with its blocks, and then without them, mixes in either regime.
        for iteration in range(3):
            kind = BANDWIDTH if iteration else VARIANCE
            memcpy(trial, state, self.size * sizeof(double))
            step = self.draw_step((1.8 + 1.2 * kind) / sqrt(self.included_count + 4))
            trial[CENTRES + kind] += step
            if kind == VARIANCE:
                trial[SCALE] -= self.draw_noise_decrease(step)
            for block in range(self.block_count):
                trial[BLOCKS + 2 * block + kind] += step
            self.accept_trial(
                self.compute_log_centre_prior(trial, kind)
                - self.compute_log_centre_prior(state, kind)
            )
            before = self.compute_log_block_priors(state, kind)
            for _ in range(CENTRE_ROUNDS):
                step = self.draw_step(1.2 / sqrt(self.included_count + 2))
                state[CENTRES + kind] += step
                after = self.compute_log_block_priors(state, kind)
                if log(draw_uniform(self.random)) < after - before:
                    before = after
                else:
                    state[CENTRES + kind] -= step

    cdef double draw_noise_decrease(self, double growth) noexcept nogil:
        """A proposed fall of the log noise scale as the log variances rise by `growth`."""
        return 0.55 * self.saturation * draw_uniform(self.random) * growth

    cdef double draw_step(self, double sd) noexcept nogil:
        """A random walk's step for a posterior whose sd is `sd` or a few times more."""
        return sd * exp(0.6 + 1.2 * draw_uniform(self.random)) * draw_normal(self.random)

    cdef void update_inclusion_rate(self) noexcept nogil:
        """Propose a new inclusion rate, and add or delete all the blocks that cross it.

        One block at a time, the size of the subset would diffuse ever more slowly as more blocks
        are uncertain. Here each block keeps its quantile under an approximation with independent
        inclusions, which is a non-centred step (Papaspiliopoulos, Roberts and Sköld, 2007). More
        blocks go with smaller variances, so their centre moves too.
        """
        cdef Py_ssize_t block, kind, included_count = 0
        cdef double *state = &self.state[0]
        cdef double *trial = &self.trial[0]
        cdef double *coordinates
        cdef double step = 1.1 * draw_normal(self.random), rate = self.draw_rate_log_odds()
        cdef double log_ratio, log_odds, before, after, quantile
        cdef double scale = self.hyperprior[VARIANCE, 2]
        cdef bint was_included
        memcpy(trial, state, self.size * sizeof(double))
        trial[SCALE] -= self.draw_noise_decrease(step)
        trial[CENTRES] -= 0.5 * draw_uniform(self.random) * step
        log_ratio = step - (self.block_count + 2) * (log1p(exp(rate + step)) - log1p(exp(rate)))
        log_ratio += self.compute_log_centre_prior(trial, VARIANCE)
        log_ratio -= self.compute_log_centre_prior(state, VARIANCE)
        for block in range(self.block_count):
            coordinates, was_included = trial + BLOCKS + 2 * block, self.is_included(block)
            log_odds = INFINITY if self.required[block] else rate + self.log_bayes_factors[block]
            before, after = 1 / (1 + exp(-log_odds)), 1 / (1 + exp(-log_odds - step))
            quantile = draw_uniform(self.random)
            quantile = before * quantile if was_included else 1 - (1 - before) * quantile
            log_ratio += log(before) - rate if was_included else log1p(-before)
            if quantile >= after:
                coordinates[VARIANCE], coordinates[BANDWIDTH] = -INFINITY, -INFINITY
                log_ratio -= log1p(-after)
                continue
            included_count += 1
            log_ratio += rate + step - log(after)
            if was_included:
                log_ratio += compute_log_logistic((coordinates[VARIANCE] - trial[CENTRES]) / scale)
                log_ratio -= compute_log_logistic((coordinates[VARIANCE] - state[CENTRES]) / scale)
            for kind in range(0 if was_included else 2):
                coordinates[kind] = trial[CENTRES + kind]
                coordinates[kind] += self.hyperprior[kind, 2] * draw_logistic(self.random)
        log_ratio += self.compute_log_size_factor(included_count)
        if self.accept_trial(log_ratio - self.compute_log_size_factor(self.included_count)):
            self.included_count = included_count

    cdef double draw_rate_log_odds(self) noexcept nogil:
        """Draw the inclusion rate given the subset: a uniform prior gives a beta posterior."""
        cdef Py_ssize_t _
        cdef double included = 0, excluded = 0
        for _ in range(self.included_count + 1):
            included -= log1p(-draw_uniform(self.random))
        for _ in range(self.block_count - self.included_count + 1):
            excluded -= log1p(-draw_uniform(self.random))
        return log(included / excluded)

    cdef bint accept_trial(self, double log_ratio) noexcept nogil:
        """Metropolis-Hastings test; `log_ratio` excludes the likelihood and the scale prior."""
        cdef double log_likelihood = self.compute_log_likelihood(&self.trial[0])
        cdef double log_scale_prior = self.compute_log_scale_prior(self.trial[SCALE])
        log_ratio += log_likelihood - self.log_likelihood + log_scale_prior - self.log_scale_prior
        if not log(draw_uniform(self.random)) < log_ratio:
            return False
        memcpy(&self.state[0], &self.trial[0], self.size * sizeof(double))
        self.log_likelihood, self.log_scale_prior = log_likelihood, log_scale_prior
        return True

    cdef void visit_blocks(
        self, Py_ssize_t low, Py_ssize_t high, const double *gram, int stride, double *stack
    ) noexcept nogil:
        """Update blocks `low` to `high`. `gram` is that of their columns and the response, with
        all other blocks integrated out. Only its lower triangle is read."""
        cdef Py_ssize_t half, start, stop, c, i, n, column, middle = low + (high - low) // 2
        cdef Py_ssize_t first = self.edges[low + 1], last = self.edges[high + 1] - first
        cdef int order, width
        if high - low == 1:
            if low >= 0:
                self.schur, self.schur_stride = gram, stride
                self.update_block(low, &self.state[BLOCKS + 2 * low])
            return
        for half in range(2):
            n = self.gather_columns(
                &self.state[0], low if half else middle, middle if half else high
            )
            start = self.edges[(middle if half else low) + 1] - first
            stop = self.edges[(high if half else middle) + 1] - first
            width, order = stop - start, n + stop - start + 1
            for c in range(n):
                column = self.columns[c] - first
                for i in range(c, n):
                    stack[c * order + i] = (
                        self.sds[c] * self.sds[i] * gram[column * stride + self.columns[i] - first]
                    )
                stack[c * order + c] += 1
                for i in range(start, stop):
                    stack[c * order + n + i - start] = self.sds[c] * (
                        gram[column * stride + i] if half else gram[i * stride + column]
                    )
                stack[c * order + order - 1] = self.sds[c] * gram[column * stride + last]
            for c in range(width):
                memcpy(
                    stack + (n + c) * (order + 1), gram + (start + c) * (stride + 1),
                    (width - c) * sizeof(double),
                )
                stack[(n + c + 1) * order - 1] = gram[(start + c) * stride + last]
            stack[order * order - 1] = 0
            if eliminate(stack, order, n, order, &self.workspace[0]):
                self.visit_blocks(
                    middle if half else low, high if half else middle,
                    stack + n * (order + 1), order, stack + order * order,
                )

    cdef double compute_log_bayes_factor(
        self, Py_ssize_t block, const double *coordinates
    ) noexcept nogil:
        """Return the log Bayes factor of `block` at `coordinates`, against its deletion."""
        cdef Py_ssize_t i, j, width = self.edges[block + 2] - self.edges[block + 1]
        cdef double *sds = &self.sds[0]
        cdef Py_ssize_t n = self.write_block_sds(block, coordinates, self.state[SCALE], sds)
        cdef const double *column
        for j in range(n):
            column = self.schur + j * self.schur_stride
            for i in range(j, n):
                self.factor[j * (n + 1) + i] = sds[j] * sds[i] * column[i]
            self.factor[j * (n + 1) + j] += 1
            self.factor[j * (n + 1) + n] = sds[j] * column[width]
        return self.integrate_weights(n, self.state[SCALE]) if n else 0

    cdef void update_block(self, Py_ssize_t block, double *coordinates) noexcept nogil:
        """Add or delete the block; then alternate draws from the prior with random walks."""
        cdef Py_ssize_t iteration, move, kind, other_count
        cdef double trial[2]
        cdef double log_ratio, proposed, centre, scale, log_odds = 0
        cdef double current = self.compute_log_bayes_factor(block, coordinates)
        other_count = self.included_count - self.is_included(block)
        if not self.required[block]:
            log_odds = log((other_count + 1.0) / (self.block_count - other_count))
            log_odds += self.deletion_costs[block]
            log_odds += self.compute_log_size_factor(other_count + 1)
            log_odds -= self.compute_log_size_factor(other_count)
        for iteration in range(self.required[block], 1 + 2 * BLOCK_ROUNDS):
            move, log_ratio = REDRAW if iteration % 2 else WALK if iteration else FLIP, 0
            if move != FLIP and not self.is_included(block):
                break
            for kind in range(2):
                centre, scale = self.state[CENTRES + kind], self.hyperprior[kind, 2]
                if move == WALK:
                    trial[kind] = coordinates[kind] + 1.5 * draw_normal(self.random)
                    log_ratio += compute_log_logistic((trial[kind] - centre) / scale)
                    log_ratio -= compute_log_logistic((coordinates[kind] - centre) / scale)
                elif move == REDRAW or not self.is_included(block):
                    trial[kind] = centre + scale * draw_logistic(self.random)
                else:
                    trial[kind] = -INFINITY
            if move == FLIP:
                log_ratio = -log_odds if self.is_included(block) else log_odds
            proposed = self.compute_log_bayes_factor(block, trial)
            if log(draw_uniform(self.random)) < proposed - current + log_ratio:
                coordinates[VARIANCE], coordinates[BANDWIDTH] = trial[VARIANCE], trial[BANDWIDTH]
                current = proposed
        self.included_count = other_count + self.is_included(block)
