/* Kernels and their sums, on the vectors of instruction_set.h. Only the simplest loops are left
   for the compiler to vectorise, since gcc and clang each fail on different ones. */

/* exp(-x), for x from 0 to 700. */
TARGET INLINE Vector NAMED(exp_negative)(Vector x) {
    const double rounder = 6755399441055744.0; /* adding 1.5 * 2^52 rounds to an integer */
    const Vector shifted = rounder - x * 1.4426950408889634;
    const Vector n = shifted - rounder;
    const Vector r = (-x - n * 6.93147180369123816490e-01) - n * 1.90821492927058770002e-10;
    Vector p = ALL(1.0 / 6227020800.0), power;
    p = p * r + 1.0 / 479001600.0;
    p = p * r + 1.0 / 39916800.0;
    p = p * r + 1.0 / 3628800.0;
    p = p * r + 1.0 / 362880.0;
    p = p * r + 1.0 / 40320.0;
    p = p * r + 1.0 / 5040.0;
    p = p * r + 1.0 / 720.0;
    p = p * r + 1.0 / 120.0;
    p = p * r + 1.0 / 24.0;
    p = p * r + 1.0 / 6.0;
    p = p * r + 0.5;
    p = p * r + 1.0;
    p = p * r + 1.0;
    Bits bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    memcpy(&power, &bits, sizeof power);
    return p * power;
}

TARGET INLINE Vector NAMED(root)(Vector x) {
    UNROLLED(i, WIDTH) LANE(x, i) = sqrt(LANE(x, i));
    return x;
}

#define DECAY NAMED(exp_negative)(s)
#define ROOT(scale) NAMED(root)(scale * AT(values + i))
/* Where exp(-s) is below 3e-20 the result becomes 0, since subnormals slow LAPACK. */
#define EACH(distance, result)                            \
    for (ptrdiff_t i = 0; i < count; i += WIDTH) {        \
        const Vector s = (distance);                      \
        AT(values + i) = WHERE(s < 45.0, result, ALL(0)); \
    }                                                     \
    break

/* `correlate` for values padded to a multiple of WIDTH. */
TARGET INLINE void NAMED(correlate_padded)(int kernel, int slope, double *values, ptrdiff_t count) {
    switch (2 * kernel + (slope != 0)) {
    case 2 * SQUARED_EXPONENTIAL: EACH(0.5 * AT(values + i), DECAY);
    case 2 * SQUARED_EXPONENTIAL + 1: EACH(0.5 * AT(values + i), -0.5 * DECAY);
    case 2 * MATERN52: EACH(ROOT(5), (1 + s + s * s * (1.0 / 3)) * DECAY);
    case 2 * MATERN52 + 1: EACH(ROOT(5), -5.0 / 6 * (1 + s) * DECAY);
    case 2 * MATERN32: EACH(ROOT(3), (1 + s) * DECAY);
    case 2 * MATERN32 + 1: EACH(ROOT(3), -1.5 * DECAY);
    case 2 * MATERN12: EACH(ROOT(1), DECAY);
    /* The cusp at 0 has no slope; 0 is the symmetric choice. */
    case 2 * MATERN12 + 1: EACH(ROOT(1), WHERE(s > 1e-9, -0.5 * DECAY / s, ALL(0)));
    }
}

#undef EACH
#undef ROOT
#undef DECAY

/* Squared distances become correlations, or their derivatives in the squared distance. */
TARGET static void NAMED(correlate)(int kernel, int slope, double *values, ptrdiff_t count) {
    const ptrdiff_t tail = count % WIDTH, whole = count - tail;
    double last[WIDTH] = {0};
    memcpy(last, values + whole, tail * sizeof(double));
    NAMED(correlate_padded)(kernel, slope, values, whole);
    NAMED(correlate_padded)(kernel, slope, last, tail);
    memcpy(values + whole, last, tail * sizeof(double));
}

/* Squared distances from the first of `right`, in tiles of `vectors` that stay in registers. The
   last tile overlaps its neighbour, so `left` must have the rows for one. */
TARGET INLINE void NAMED(tiled_distances)(Points left, Points right, ptrdiff_t features,
                                          int vectors, double *__restrict out) {
    const ptrdiff_t last = left.rows - vectors * WIDTH;
    for (ptrdiff_t next = 0; next < left.rows; next += vectors * WIDTH) {
        const ptrdiff_t start = next < last ? next : last;
        Vector sums[TILE / WIDTH];
        UNROLLED(v, TILE / WIDTH) sums[v] = ALL(0);
        for (ptrdiff_t f = 0; f < features; f++) {
            const double *column = left.values + f * left.stride + start;
            UNROLLED(v, TILE / WIDTH) if (v < vectors) {
                const Vector difference = AT(column + v * WIDTH) - right.values[f * right.stride];
                sums[v] += difference * difference;
            }
        }
        UNROLLED(v, TILE / WIDTH) if (v < vectors) AT(out + start + v * WIDTH) = sums[v];
    }
}

TARGET INLINE void NAMED(squared_distances)(Points left, Points right, ptrdiff_t features,
                                            double *__restrict out) {
    if (left.rows >= TILE)
        NAMED(tiled_distances)(left, right, features, TILE / WIDTH, out);
    else if (left.rows >= LANES)
        NAMED(tiled_distances)(left, right, features, LANES / WIDTH, out);
    else {
        for (ptrdiff_t i = 0; i < left.rows; i++) out[i] = 0;
        for (ptrdiff_t f = 0; f < features; f++)
            for (ptrdiff_t i = 0; i < left.rows; i++) {
                const double difference =
                    left.values[f * left.stride + i] - right.values[f * right.stride];
                out[i] += difference * difference;
            }
    }
}

/* out[i, j] = (accumulate ? out[i, j] : offset) + variance * k(left[i], right[j]). */
TARGET static void NAMED(fill)(Fill options, Points left, Points right, ptrdiff_t features,
                               double *__restrict out, ptrdiff_t stride) {
    double buffer[PANEL] = {0}, rough[PANEL] = {0};
    for (ptrdiff_t top = 0; top < left.rows; top += PANEL) {
        const ptrdiff_t bottom = top + PANEL < left.rows ? top + PANEL : left.rows;
        for (ptrdiff_t j = 0; j < (options.lower ? bottom : right.rows); j++) {
            const ptrdiff_t first = options.lower && j > top ? j : top, count = bottom - first;
            const Points rows = {left.values + first, count, left.stride};
            const Points point = {right.values + j, 1, right.stride};
            double *column = out + j * stride + first;
            NAMED(squared_distances)(rows, point, features, buffer);
            if (options.roughness) {
                for (ptrdiff_t i = 0; i < count; i += WIDTH) AT(rough + i) = AT(buffer + i);
                NAMED(correlate_padded)(MATERN12, options.slope, rough, count);
            }
            NAMED(correlate_padded)(options.kernel, options.slope, buffer, count);
            if (options.roughness)
                for (ptrdiff_t i = 0; i < count; i += WIDTH)
                    AT(buffer + i) = (1 - options.roughness) * AT(buffer + i) +
                                     options.roughness * AT(rough + i);
            if (options.accumulate)
                for (ptrdiff_t i = 0; i < count; i++) column[i] += options.variance * buffer[i];
            else
                for (ptrdiff_t i = 0; i < count; i++)
                    column[i] = options.offset + options.variance * buffer[i];
        }
    }
}

/* The weighted sum of the correlations of pairs, whose squared distances `precisions` scale. */
TARGET static double NAMED(affinity)(int kernel, Points distances, const double *precisions,
                                     ptrdiff_t blocks, const double *weights) {
    double buffer[PANEL], sums[PANEL] = {0}, total = 0;
    for (ptrdiff_t top = 0; top < distances.rows; top += PANEL) {
        const ptrdiff_t count = distances.rows - top < PANEL ? distances.rows - top : PANEL;
        const ptrdiff_t tiled = count - count % TILE;
        const double *squares = distances.values + top;
        for (ptrdiff_t i = 0; i < tiled; i += TILE) {
            Vector tile[TILE / WIDTH];
            UNROLLED(v, TILE / WIDTH) tile[v] = ALL(0);
            for (ptrdiff_t b = 0; b < blocks; b++)
                if (precisions[b] != 0)
                    UNROLLED(v, TILE / WIDTH)
                        tile[v] +=
                            precisions[b] * AT(squares + b * distances.stride + i + v * WIDTH);
            UNROLLED(v, TILE / WIDTH) AT(buffer + i + v * WIDTH) = tile[v];
        }
        if (tiled < count) memset(buffer + tiled, 0, TILE * sizeof(double));
        for (ptrdiff_t b = 0; b < blocks; b++)
            if (precisions[b] != 0)
                for (ptrdiff_t i = tiled; i < count; i++)
                    buffer[i] += precisions[b] * squares[b * distances.stride + i];
        NAMED(correlate_padded)(kernel, 0, buffer, count);
        for (ptrdiff_t i = 0; i < count; i++) sums[i] += weights[top + i] * buffer[i];
    }
    for (ptrdiff_t i = 0; i < PANEL; i++) total += sums[i];
    return total;
}

/* Multiplies two adjacent vectors by dK, and returns the trace of dK times `precision`.
   Both triangles are read, and `stride` is a multiple of STRIP. */
TARGET static double NAMED(apply)(Derivative derivative, const double *precision,
                                  const double *vectors, ptrdiff_t size, ptrdiff_t stride,
                                  double *__restrict products) {
    /* As much of a strip as the registers hold. */
    enum { VECTORS = STRIP / WIDTH < 4 ? STRIP / WIDTH : 4 };
    double trace = 0;
    for (ptrdiff_t top = 0; top < size; top += VECTORS * WIDTH) {
        Vector first[VECTORS], second[VECTORS], traces[VECTORS], sums[VECTORS];
        double diagonal[VECTORS * WIDTH];
        UNROLLED(v, VECTORS) first[v] = second[v] = traces[v] = ALL(0);
        for (ptrdiff_t j = 0; j < size; j++) {
            UNROLLED(v, VECTORS) sums[v] = ALL(derivative.columns == 0);
            for (ptrdiff_t c = 0; c < derivative.columns; c++) {
                const double *left = derivative.left + c * stride;
                const double *right = derivative.right + c * stride;
                UNROLLED(v, VECTORS) {
                    const ptrdiff_t i = top + v * WIDTH;
                    sums[v] += (AT(left + i) - left[j]) * (AT(right + i) - right[j]);
                }
            }
            UNROLLED(v, VECTORS) {
                const ptrdiff_t index = j * stride + top + v * WIDTH;
                const Vector entry = sums[v] * AT(derivative.base + index);
                first[v] += entry * vectors[j];
                second[v] += entry * vectors[stride + j];
                traces[v] += entry * AT(precision + index);
            }
        }
        UNROLLED(v, VECTORS) {
            AT(products + top + v * WIDTH) = first[v];
            AT(products + stride + top + v * WIDTH) = second[v];
            AT(diagonal + v * WIDTH) = traces[v];
        }
        for (int i = 0; i < VECTORS * WIDTH && top + i < size; i++) trace += diagonal[i];
    }
    return trace;
}
