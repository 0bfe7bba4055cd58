"""Kernel matrices: distance and kernel in one pass, on the widest vectors the CPU has."""

_WIDTHS = {"portable": 1, "neon_or_sse2": 2, "avx2": 4, "avx512": 8}

cdef const Routines *active_routines = NULL


cdef const Routines *get_routines() noexcept nogil:
    return active_routines


def instruction_sets():
    """The names of the code paths that this CPU can run, narrowest first."""
    return [name for name, width in _WIDTHS.items() if get_routines_for_width(width) != NULL]


def use_instruction_set(name):
    """Select the instruction set `name`, so that tests can compare them."""
    global active_routines
    if name not in instruction_sets():
        raise ValueError(f"This CPU cannot run {name!r}.")
    active_routines = get_routines_for_width(_WIDTHS[name])


use_instruction_set(instruction_sets().pop())


cdef Points to_points(const double[::1, :] features) noexcept:
    if features.shape[1] == 0:
        return Points(NULL, features.shape[0], 0)
    return Points(&features[0, 0], features.shape[0], features.strides[1] // sizeof(double))


cdef void add_grouped(
    Fill options, Points left, Points right, Py_ssize_t features, double *out, Py_ssize_t stride
) noexcept nogil:
    """Adds the products of the features, where rows agree in the last one."""
    cdef const double *groups = left.values + (features - 1) * left.stride
    cdef const double *column
    cdef double group, weight
    cdef Py_ssize_t i, j, f
    for j in range(right.rows):
        group = right.values[(features - 1) * right.stride + j]
        for f in range(features - 1):
            weight = options.variance * right.values[f * right.stride + j]
            column = left.values + f * left.stride
            if weight:
                for i in range(j if options.lower else 0, left.rows):
                    if groups[i] == group:
                        out[j * stride + i] += weight * column[i]


def correlate(int kernel, double[::1] squared_distances, bint slope=False):
    """Turn squared distances into correlations, or into their slopes, in place."""
    if squared_distances.shape[0]:
        with nogil:
            active_routines.correlate(
                kernel, slope, &squared_distances[0], squared_distances.shape[0]
            )


def fill(
    int kernel,
    const double[::1, :] left,
    const double[::1, :] right,
    double[::1, :] out,
    double variance,
    double offset=0.0,
    bint lower=False,
    bint accumulate=False,
    bint slope=False,
    double roughness=0.0,
):
    """Write `offset + variance * k(left, right)` to `out`, or add the kernel part to it."""
    cdef Py_ssize_t features = left.shape[1]
    if (
        out.shape[0] != left.shape[0]
        or out.shape[1] != right.shape[0]
        or right.shape[1] != features
        or (lower and out.shape[0] != out.shape[1])
    ):
        raise ValueError("out must be shaped (left rows, right rows), with equal feature counts.")
    if out.shape[0] == 0 or out.shape[1] == 0:
        return
    cdef Fill options = Fill(kernel, slope, lower, accumulate, variance, offset, roughness)
    cdef Points rows = to_points(left), columns = to_points(right)
    if kernel == GROUPED and not (accumulate and features):
        raise ValueError("The grouped kernel requires a group column and accumulate=True.")
    with nogil:
        if kernel == GROUPED:
            add_grouped(options, rows, columns, features, &out[0, 0], out.shape[0])
        else:
            active_routines.fill(options, rows, columns, features, &out[0, 0], out.shape[0])
