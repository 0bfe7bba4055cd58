"""Moments of a Gaussian times the likelihood of one count, by the trapezoidal rule.

The product is log-concave and analytic in a strip, so equal steps outward from its mode
converge geometrically, however wide the Gaussian is and however sharp the likelihood.
"""

from libc.math cimport INFINITY, exp, expm1, fabs, fmax, fmin, log, log1p, pi, sqrt
from scipy.linalg.cython_blas cimport ddot

cdef enum:
    LOGIT = 0
    MAX_STEPS = 20000


cdef struct Count:
    int link
    double y
    double size


cdef inline double compute_rate(Count count, double f) noexcept nogil:
    """The expected count per unit of size."""
    return 1 / (1 + exp(-f)) if count.link == LOGIT else exp(fmin(f, 300))


cdef inline double compute_curvature(Count count, double rate) noexcept nogil:
    return count.size * rate * (1 - rate if count.link == LOGIT else 1)


cdef double compute_log_likelihood(Count count, double f) noexcept nogil:
    """For a Poisson count, relative to its maximum: this avoids cancellation at large counts."""
    if count.link == LOGIT:
        return count.y * f - count.size * (fmax(f, 0) + log1p(exp(-fabs(f))))
    if count.y == 0:
        return -count.size * compute_rate(count, f)
    f -= log(count.y / count.size)
    return count.y * (f - expm1(f))


cdef double find_mode_shift(Count count, double mean, double variance) noexcept nogil:
    """Newton's method, with a growing limit on its steps and kept inside a bracket."""
    cdef double shift = 0, low = -INFINITY, high = INFINITY, max_step = 2
    cdef double rate, slope, curvature, step
    if count.link != LOGIT:
        # From far above, Newton's method would descend by only 1 a step.
        shift = fmin(log((count.y + 1 + fabs(mean) / variance) / count.size) - mean, 0)
    for _ in range(200):
        rate = compute_rate(count, mean + shift)
        slope = count.y - count.size * rate - shift / variance
        curvature = compute_curvature(count, rate) + 1 / variance
        step = slope / curvature
        if step * slope < 1e-4:
            break
        if slope > 0:
            low = shift
        else:
            high = shift
        if fabs(step) > max_step:
            step = max_step if step > 0 else -max_step
            max_step *= 2
        shift = shift + step if low < shift + step < high else (low + high) / 2
    return shift


cdef void integrate_moments(
    Count count, double mean, double variance, double *out
) noexcept nogil:
    cdef double shift = find_mode_shift(count, mean, variance), sign = 1
    if count.link == LOGIT and mean + shift > 0:
        # Swap the two outcomes, since small probabilities have higher relative precision.
        count.y, mean, shift, sign = count.size - count.y, -mean, -shift, -1
    cdef double rate = compute_rate(count, mean + shift), precision = 1 / variance
    cdef double spacing = 0.75 / sqrt(compute_curvature(count, rate) + precision + 1.5)
    cdef double total = 0, first = 0, second = 0, third = 0, fourth = 0
    cdef double rate_change = 0, squared_change = 0, curvature = 0
    cdef double step, growth, d, total_growth, ratio, weight, exponent, change
    cdef int side, _node
    for side in range(2):
        step = -spacing if side else spacing
        growth = expm1(step)
        d, total_growth = side * step, side * growth
        for _node in range(MAX_STEPS):
            exponent = d * (count.y - (shift + d / 2) * precision)
            change = rate * total_growth
            if count.link != LOGIT:
                weight = exp(exponent - count.size * change)
            else:
                ratio = 1 / (1 + change)
                if count.size == 1:
                    weight = exp(exponent) * ratio
                else:
                    weight = exp(exponent - count.size * log1p(change))
                change *= (1 - rate) * ratio
            if not weight > 1e-8:
                break
            total += weight
            first += weight * d
            second += weight * d * d
            third += weight * d * d * d
            fourth += weight * d * d * d * d
            rate_change += weight * change
            squared_change += weight * change * change
            curvature += weight * compute_curvature(count, rate + change)
            d += step
            total_growth += growth * (1 + total_growth)

    first, second, third, fourth = first / total, second / total, third / total, fourth / total
    cdef double tilted_variance = second - first * first
    out[0] = compute_log_likelihood(count, mean + shift) - shift * shift * precision / 2
    out[0] += log(total * spacing * sqrt(precision / (2 * pi)))
    out[1] = sign * (mean + shift + first)
    out[2] = tilted_variance
    # Each branch avoids the cancellation that the other form would suffer there.
    if tilted_variance < variance / 2:
        out[3] = sign * (shift + first) * precision
        out[4] = 1 / tilted_variance - precision
    else:
        rate_change, squared_change = rate_change / total, squared_change / total
        out[3] = sign * (count.y - count.size * (rate + rate_change))
        out[4] = curvature / total - count.size * count.size * (
            squared_change - rate_change * rate_change
        )
        out[4] *= variance / tilted_variance
    out[5] = sign * (third - first * (3 * tilted_variance + first * first))
    out[5] /= tilted_variance * sqrt(tilted_variance)
    fourth -= first * (4 * third - first * (6 * tilted_variance + 3 * first * first))
    out[6] = fourth / (tilted_variance * tilted_variance) - 3


def tilt(
    int link,
    const double[::1] y,
    const double[::1] size,
    const double[::1] mean,
    const double[::1] variance,
    double[:, ::1] out,
):
    """Write a row of `out` per count, in the order of `families.family.Tilted`.

    Link 0 is `y` successes in `size` trials, and link 1 a Poisson count with exposure `size`.
    """
    cdef Py_ssize_t n = y.shape[0], i
    if not (n == size.shape[0] == mean.shape[0] == variance.shape[0] == out.shape[0]):
        raise ValueError(f"size, mean, variance and out must have the length of y, {n}.")
    if out.shape[1] != 7:
        raise ValueError(f"out must have 7 columns, not {out.shape[1]}.")
    with nogil:
        for i in range(n):
            integrate_moments(
                Count(link, y[i], size[i]), mean[i], fmax(variance[i], 1e-30), &out[i, 0]
            )


def column_squares(const double[::1, :] lower, double[::1] out):
    """The sum of squares of each column of a lower triangle."""
    cdef Py_ssize_t n = out.shape[0], j
    cdef int length, one = 1
    cdef double *column
    if lower.shape[0] != n or lower.shape[1] != n:
        raise ValueError(f"lower must have the shape ({n}, {n}), to match out.")
    with nogil:
        for j in range(n):
            length, column = n - j, <double *> &lower[j, j]
            out[j] = ddot(&length, column, &one, column, &one)
