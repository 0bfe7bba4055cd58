"""The sampler: random-scan Metropolis-Hastings for the covariance parameters, which alternates with
the Gibbs sweep over the additive effects.

Every move targets the prior times a `gpwidget.inference.approximation.Approximation` of the
likelihood. Given the exact likelihood too, a run of such moves is the proposal of a
delayed-acceptance step (Christen and Fox, 2005).
"""

import numpy as np

from libc.math cimport INFINITY, exp, log, sqrt, tanh
from libc.string cimport memcmp, memcpy
from numpy.random cimport bitgen_t

from .gibbs cimport Gibbs
from .kernels cimport Points, get_routines
from .likelihood cimport Likelihood
from .prior cimport Prior, compute_log_logistic
from .variates cimport draw_index, draw_logistic, draw_normal, draw_uniform, get_bit_generator

# The probabilities of the moves; the remainder are random walks of one coordinate.
cdef double LINE_PROBABILITY = 0.25, FLIP_PROBABILITY = 0.35, SWAP_PROBABILITY = 0.1
# The logistic scale of the proposal for an input that is added.
cdef double BIRTH_SCALE = 1.2
# The level that stands for a joint GP without inputs, if its variance is fixed.
cdef double MIN_LEVEL = 1e-3
# A variance's exponent in the level changes by up to this fraction: it rises for longer bandwidths.
cdef double RIDGE_BEND = 0.3


cdef class Surface:
    """Evaluates an `Approximation`, which defines the fields."""

    cdef const double[::1] floors, centres, slopes, tail_weights, level_weights, exponents
    cdef const double[:, ::1] curvature
    cdef const unsigned char[::1] is_included
    cdef Py_ssize_t size
    cdef bint has_variance
    # The coordinates whose deviation may differ from 0, and those deviations. The level is last.
    cdef Py_ssize_t[::1] support
    cdef Py_ssize_t support_size
    cdef double[::1] deviations

    def __init__(self, approximation):
        self.floors, self.centres = approximation.floors, approximation.centres
        self.slopes, self.curvature = approximation.slopes, approximation.curvature
        self.tail_weights, self.exponents = approximation.tail_weights, approximation.exponents
        self.has_variance = np.any(approximation.exponents > 0)
        self.level_weights = approximation.level_weights
        self.is_included, self.size = approximation.is_included.view(np.uint8), len(self.floors)
        self.support, self.deviations = np.zeros(self.size + 1, np.intp), np.zeros(self.size + 1)

    def __call__(self, const double[:, ::1] points):
        """The approximate log likelihood of each point, and its deviations."""
        if points.shape[1] != self.size:
            raise ValueError(f"points must have {self.size} columns, not {points.shape[1]}.")
        results = np.empty(points.shape[0]), np.zeros((points.shape[0], self.size + 1))
        cdef double[::1] values = results[0]
        cdef double[:, ::1] deviations = results[1]
        cdef Py_ssize_t row, i
        for row in range(points.shape[0]):
            self.find_support(&points[row, 0])
            values[row] = self.compute_value(&points[row, 0])
            for i in range(self.support_size + 1):
                deviations[row, self.support[i]] = self.deviations[i]
        return results

    cdef void find_support(self, const double *point) noexcept nogil:
        cdef Py_ssize_t j
        self.support_size = 0
        for j in range(self.size):
            if self.is_included[j] or point[j] > -INFINITY:
                self.support[self.support_size] = j
                self.support_size += 1

    cdef double compute_value(self, const double *point) noexcept nogil:
        """At a point whose included coordinates are all in the `support`."""
        cdef Py_ssize_t i, j, k, count = self.support_size
        cdef Py_ssize_t *support = &self.support[0]
        cdef double *deviations = &self.deviations[0]
        cdef const double *row
        cdef double level = 0, total = 0, bent_level, x, slope
        for i in range(count):
            if self.level_weights[support[i]]:
                level += self.level_weights[support[i]] * exp(point[support[i]])
        level = log(level if level or self.has_variance else MIN_LEVEL)
        bent_level = level * (1 - RIDGE_BEND * tanh(level / 2))
        for i in range(count):
            j = support[i]
            x = point[j]
            if self.exponents[j]:
                x += self.exponents[j] * (bent_level if self.exponents[j] > 0 else level)
            x = (log(exp(x) + self.floors[j]) if self.floors[j] else x) - self.centres[j]
            # A joint GP without inputs is the same as one without variance and with any inputs.
            if level == -INFINITY and self.level_weights[j]:
                x = 0
            deviations[i] = x / sqrt(1 + x / 3) if x > 0 and self.floors[j] else x
            if x < 0 and self.tail_weights[j]:
                total -= self.tail_weights[j] * (exp(-x) - 1 + x * (1 - x / 2))
        support[count], deviations[count] = self.size, level if level > -INFINITY else 0
        for i in range(count + 1):
            row = &self.curvature[support[i], 0]
            slope = self.slopes[support[i]] - 0.5 * row[support[i]] * deviations[i]
            for k in range(i):
                slope -= row[support[k]] * deviations[k]
            total += slope * deviations[i]
        return total


cdef class Metropolis:
    """One chain with the settings of a `gpwidget.inference.mcmc.proposals.Proposals`.

    Its state is a point, and then the logs of the prior's gamma variables.
    """

    cdef Surface surface
    cdef Prior prior
    cdef Gibbs gibbs
    cdef object generator
    cdef bitgen_t *random
    cdef const double[::1] step_sizes, birth_locations, pair_weights
    cdef const double[:, ::1] directions, pair_distances
    cdef const Py_ssize_t[::1] additive_blocks
    cdef Py_ssize_t size, selectable_count, shared_index, block_index, bandwidth_stop
    cdef double affinity_weight, excluded_precision
    cdef int affinity_kernel
    cdef double[::1] state
    cdef double log_likelihood, log_prior, log_affinity
    cdef Py_ssize_t included_count
    # The trial equals the state, except at the first `change_count` of `changed`.
    cdef double[::1] trial, precisions
    cdef Py_ssize_t[::1] changed
    cdef Py_ssize_t change_count
    cdef readonly Py_ssize_t evaluation_count

    def __init__(self, proposals, structure, pairs, generator):
        self.surface, self.prior = Surface(proposals.approximation), structure.prior
        self.step_sizes, self.directions = proposals.step_sizes, proposals.directions
        self.birth_locations = proposals.birth_locations
        self.size = self.prior.size
        self.selectable_count = structure.layout.selectable.sum()
        if not self.size == self.surface.size == self.directions.shape[1]:
            raise ValueError(f"proposals must be for {self.size} coordinates.")
        joint, bandwidths = structure.components[0], structure.layout.bandwidths[0]
        self.shared_index = bandwidths.start if joint.bandwidths.shared else -1
        self.block_index = bandwidths.start + (self.shared_index >= 0)
        self.bandwidth_stop = bandwidths.stop
        self.excluded_precision = joint.bandwidths.excluded_scale**2
        self.affinity_weight = joint.bandwidths.affinity
        if self.affinity_weight:
            self.affinity_kernel = joint.affinity_kernel.code
            self.pair_distances = np.ascontiguousarray(pairs.squared_distances)
            self.pair_weights = pairs.weights
        self.generator, self.random = generator, get_bit_generator(generator)
        self.state, self.trial = np.zeros((2, 2 * self.size))
        self.precisions, self.changed = np.zeros(self.size), np.zeros(self.size, np.intp)

    def attach_gibbs(self, Gibbs gibbs not None, const Py_ssize_t[::1] additive_blocks, state):
        """`additive_blocks` holds, for each coordinate, the block that it requires, or -1."""
        if additive_blocks.shape[0] != self.size or np.max(additive_blocks) >= gibbs.block_count:
            raise ValueError("additive_blocks does not match the coordinates or the blocks.")
        self.gibbs, self.additive_blocks = gibbs, additive_blocks
        gibbs.set_state(state)
        gibbs.blockless_count = self.selectable_count - np.sum(np.asarray(additive_blocks) >= 0)

    def draw_states(self, const double[::1] state, Py_ssize_t count, Py_ssize_t step_count):
        """After each of `count` sweeps on the approximation, of `step_count` moves each: the
        state, the Gibbs sampler's state, and the log posterior."""
        cdef Py_ssize_t draw, _, additive_size = 0 if self.gibbs is None else self.gibbs.size
        results = np.empty((count, 2 * self.size)), np.empty((count, additive_size))
        results += (np.empty(count),)
        cdef double[:, ::1] states = results[0], additive_states = results[1]
        cdef double[::1] log_posteriors = results[2]
        self.set_state(state)
        with nogil:
            for draw in range(count):
                for _ in range(step_count):
                    self.run_move(1)
                memcpy(&states[draw, 0], &self.state[0], 2 * self.size * sizeof(double))
                log_posteriors[draw] = self.log_likelihood + self.log_prior + self.log_affinity
                if self.gibbs is not None:
                    self.update_additive_effects()
                    log_posteriors[draw] += self.gibbs.compute_log_posterior()
                    memcpy(
                        &additive_states[draw, 0], &self.gibbs.state[0],
                        additive_size * sizeof(double),
                    )
        return results

    def draw_exact_states(
        self, const double[::1] state, Likelihood likelihood not None, Py_ssize_t count,
        Py_ssize_t exact_step_count, Py_ssize_t step_count,
    ):
        """The state and the log posterior after each of `count` runs of exact steps.

        Half of the steps propose up to `step_count` moves on the approximation. The others propose
        one move on the prior, and so reach regions that the approximation wrongly excludes.
        """
        if likelihood.size != self.size:
            raise ValueError(f"likelihood must be for {self.size} coordinates.")
        results = np.empty((count, 2 * self.size)), np.empty(count)
        cdef double[:, ::1] states = results[0]
        cdef double[::1] log_posteriors = results[1], previous = np.empty(2 * self.size)
        cdef Py_ssize_t draw, _
        self.set_state(state)
        cdef double exact = likelihood.compute_value(&state[0])
        with nogil:
            for draw in range(count):
                for _ in range(exact_step_count):
                    exact = self.run_exact_step(likelihood, exact, step_count, &previous[0])
                memcpy(&states[draw, 0], &self.state[0], 2 * self.size * sizeof(double))
                log_posteriors[draw] = exact + self.log_prior + self.log_affinity
        return results

    cdef double run_exact_step(
        self, Likelihood likelihood, double exact, Py_ssize_t step_count, double *previous
    ) except? -1 nogil:
        """`exact` is the log likelihood at the state. Returns that at the new state."""
        cdef double weight = draw_uniform(self.random) < 0.5, proposed = exact
        cdef double log_likelihood = self.log_likelihood, log_prior = self.log_prior
        cdef double log_affinity = self.log_affinity, log_ratio
        cdef Py_ssize_t _, included_count = self.included_count, size = self.size * sizeof(double)
        memcpy(previous, &self.state[0], 2 * size)
        for _ in range(<Py_ssize_t> (step_count + 1.0) ** (weight * draw_uniform(self.random))):
            self.run_move(weight)
        if memcmp(previous, &self.state[0], size):
            proposed = likelihood.compute_value(&self.state[0])
            self.evaluation_count += 1
        log_ratio = proposed - exact - weight * (self.log_likelihood - log_likelihood)
        if log(draw_uniform(self.random)) < log_ratio:
            return proposed
        memcpy(&self.state[0], previous, 2 * size)
        memcpy(&self.trial[0], previous, 2 * size)
        self.surface.find_support(previous)
        self.log_likelihood, self.log_prior = log_likelihood, log_prior
        self.log_affinity, self.included_count = log_affinity, included_count
        return exact

    cdef int set_state(self, const double[::1] state) except -1:
        cdef Py_ssize_t j
        if state.shape[0] != 2 * self.size:
            raise ValueError(f"state must have length {2 * self.size}, not {state.shape[0]}.")
        self.state[:], self.trial[:], self.included_count = state, state, 0
        for j in range(self.size):
            self.included_count += self.prior.selectable[j] and state[j] > -INFINITY
        self.surface.find_support(&state[0])
        self.log_likelihood = self.surface.compute_value(&state[0])
        self.log_prior = self.prior.sum_terms(&state[0], &state[self.size], NULL)
        self.log_affinity = self.compute_log_affinity()
        return 0

    cdef void update_additive_effects(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size):
            if self.additive_blocks[j] >= 0:
                self.gibbs.required[self.additive_blocks[j]] = self.state[j] > -INFINITY
        self.gibbs.joint_count = self.included_count if self.selectable_count else -1
        self.gibbs.run_sweep()

    cdef bint is_available(self, Py_ssize_t j) noexcept nogil:
        """Effect heredity: an input may interact only while it has an additive effect."""
        if self.gibbs is None or self.additive_blocks[j] < 0:
            return True
        return self.gibbs.is_included(self.additive_blocks[j])

    cdef void set_trial(self, Py_ssize_t j, double value) noexcept nogil:
        self.trial[j], self.changed[self.change_count] = value, j
        self.change_count += 1

    cdef void run_move(self, double likelihood_weight) noexcept nogil:
        cdef Py_ssize_t i, j = draw_index(self.random, self.size)
        cdef double step_size, log_ratio = 0, choice = draw_uniform(self.random) - LINE_PROBABILITY
        self.change_count = 0
        if choice < 0:
            j = draw_index(self.random, self.directions.shape[0])
            self.propose_along_line(&self.directions[j, 0])
        elif self.prior.selectable[j] and choice < FLIP_PROBABILITY:
            log_ratio = self.propose_flip(j)
        elif self.prior.selectable[j] and choice < FLIP_PROBABILITY + SWAP_PROBABILITY:
            self.propose_swap(j, draw_index(self.random, self.size))
        elif self.prior.concentration[j] and draw_uniform(self.random) < 0.5:
            self.set_trial(j, self.state[j])
            self.trial[self.size + j] += self.draw_step()
        elif self.state[j] > -INFINITY and not self.prior.is_pinned(j):
            step_size = self.step_sizes[j] if draw_uniform(self.random) < 0.6 else 1
            self.set_trial(j, self.state[j] + step_size * self.draw_step())
        if self.change_count:
            self.accept_trial(log_ratio, likelihood_weight)
        for i in range(self.change_count):
            j = self.changed[i]
            self.trial[j], self.trial[self.size + j] = self.state[j], self.state[self.size + j]

    cdef double draw_step(self) noexcept nogil:
        """In posterior sds. The scale is log-uniform, since those sds are only estimates."""
        return exp(2 * draw_uniform(self.random) - 0.3) * draw_normal(self.random)

    cdef void propose_along_line(self, const double *direction) noexcept nogil:
        cdef Py_ssize_t j
        cdef double step = self.draw_step()
        for j in range(self.size):
            if direction[j] and self.state[j] > -INFINITY:
                self.set_trial(j, self.state[j] + step * direction[j])

    cdef double propose_flip(self, Py_ssize_t j) noexcept nogil:
        """A reversible jump (Green, 1995) that adds or deletes input j. Returns its log ratio."""
        cdef bint is_added = self.state[j] == -INFINITY
        cdef double log_density = 0, value = self.state[j]
        cdef Py_ssize_t other_count = self.included_count - (not is_added)
        cdef Py_ssize_t available_count = self.selectable_count
        if not self.is_available(j):
            return 0
        if self.gibbs is not None:
            available_count = self.gibbs.included_count + self.gibbs.blockless_count
        if self.prior.is_pinned(j):
            value = 0
        else:
            if is_added:
                value = self.birth_locations[j] + BIRTH_SCALE * draw_logistic(self.random)
            log_density = compute_log_logistic((value - self.birth_locations[j]) / BIRTH_SCALE)
            log_density -= log(BIRTH_SCALE)
        self.set_trial(j, value if is_added else -INFINITY)
        # The subset's size is uniform a priori.
        log_density += log((available_count - other_count) / (other_count + 1.0))
        return -log_density if is_added else log_density

    cdef void propose_swap(self, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
        if self.prior.selectable[k] and self.state[j] != self.state[k]:
            if self.is_available(j) and self.is_available(k):
                self.set_trial(j, self.state[k])
                self.set_trial(k, self.state[j])

    cdef void accept_trial(self, double log_ratio, double likelihood_weight) noexcept nogil:
        """The affinity factor costs most, so it is tested in a second stage."""
        cdef Py_ssize_t i, j, size = self.size, support_size = self.surface.support_size
        cdef double log_prior = self.log_prior, log_affinity = self.log_affinity, log_likelihood
        cdef bint moves_bandwidth = False, changes_subset = False
        for i in range(self.change_count):
            j = self.changed[i]
            moves_bandwidth |= j < self.bandwidth_stop
            changes_subset |= (self.trial[j] > -INFINITY) != (self.state[j] > -INFINITY)
            if self.state[j] == -INFINITY < self.trial[j] and not self.surface.is_included[j]:
                self.surface.support[support_size] = j
                self.surface.support_size += 1
            if self.prior.is_separable:
                log_prior += self.prior.compute_term(j, self.trial[j])
                log_prior -= self.prior.compute_term(j, self.state[j])
        if not self.prior.is_separable:
            log_prior = self.prior.sum_terms(&self.trial[0], &self.trial[size], NULL)
        log_likelihood = self.surface.compute_value(&self.trial[0])
        self.surface.support_size = support_size
        log_ratio += likelihood_weight * (log_likelihood - self.log_likelihood)
        if not log(draw_uniform(self.random)) < log_ratio + log_prior - self.log_prior:
            return
        if moves_bandwidth and self.affinity_weight:
            log_affinity = self.compute_log_affinity()
            if not log(draw_uniform(self.random)) < log_affinity - self.log_affinity:
                return
        self.log_likelihood, self.log_prior = log_likelihood, log_prior
        self.log_affinity = log_affinity
        for i in range(self.change_count):
            j = self.changed[i]
            self.included_count += (self.trial[j] > -INFINITY) - (self.state[j] > -INFINITY)
            self.state[j], self.state[size + j] = self.trial[j], self.trial[size + j]
        if changes_subset:
            self.surface.find_support(&self.state[0])

    cdef double compute_log_affinity(self) noexcept nogil:
        """-b0 / v at the trial, where v is the mean correlation of the pairs of rows."""
        if not self.affinity_weight:
            return 0
        cdef Py_ssize_t block, block_count = self.pair_distances.shape[0]
        cdef Py_ssize_t pair_count = self.pair_distances.shape[1]
        cdef double x, affinity
        for block in range(block_count):
            x = self.trial[self.shared_index] if self.shared_index >= 0 else 0
            if self.block_index < self.bandwidth_stop:
                x += self.trial[self.block_index + block]
            self.precisions[block] = exp(x) if x > -INFINITY else self.excluded_precision
        affinity = get_routines().affinity(
            self.affinity_kernel, Points(&self.pair_distances[0, 0], pair_count, pair_count),
            &self.precisions[0], block_count, &self.pair_weights[0],
        )
        return -self.affinity_weight / max(affinity, 1e-120)
