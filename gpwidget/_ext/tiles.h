/* Triangular algebra on tiles that stay in registers. A fit factorises thousands of matrices of a
   few hundred rows, on which LAPACK takes up to twice as long.

   Rows are taken in strips of three of instruction_set.h's vectors, each strip stored column after
   column so that it is read in order. A tile is TILE_COLUMNS of them, which must divide ROWS. The
   factor's strips follow one another; strip s ends with its diagonal, after (s + 1) ROWS columns. */
#define ROWS (3 * WIDTH)
#define EACH_VECTOR UNROLLED(c, TILE_COLUMNS) UNROLLED(v, 3)
#define CAPACITY_AT(column) ((n - 1 - (column)) * stride + n - top)

typedef struct {
    double *reciprocals; /* of the factor's diagonal */
    double *strips, *scratch;
    ptrdiff_t padded;
} NAMED(Packed);
#define Packed NAMED(Packed)

INLINE Packed NAMED(build_layout)(double *work, ptrdiff_t n) {
    const ptrdiff_t padded = (n + ROWS - 1) / ROWS * ROWS;
    double *const start = (double *)(((uintptr_t)work + 63) & ~(uintptr_t)63);
    return (Packed){start, start + padded, start + padded + padded * (padded + ROWS) / 2, padded};
}

INLINE double *NAMED(get_row)(Packed factor, ptrdiff_t row) {
    const ptrdiff_t top = row - row % ROWS;
    return factor.strips + top * (top + ROWS) / 2 + row % ROWS;
}

/* Copies entries `first` to `end` of a strip's column, and leaves the others. Without a branch for
   each, if the matrix has `capacity` for a whole column. */
TARGET INLINE void NAMED(blend)(double *to, const double *from, ptrdiff_t first, ptrdiff_t end,
                                ptrdiff_t capacity) {
    if (capacity < ROWS) {
        for (ptrdiff_t i = first > 0 ? first : 0; i < end; i++) to[i] = from[i];
        return;
    }
    UNROLLED(v, 3) {
        Vector row = {0};
        UNROLLED(lane, WIDTH) LANE(row, lane) = v * WIDTH + lane;
        const Bits inside = (Bits)(row >= ALL(first)) & (Bits)(row < ALL(end));
        AT(to + v * WIDTH) = WHERE(inside, AT(from + v * WIDTH), AT(to + v * WIDTH));
    }
}

/* Copies rows of a lower triangle to a strip. Beyond row n they are those of the identity. */
TARGET INLINE void NAMED(pack)(const double *lower, ptrdiff_t n, ptrdiff_t stride, ptrdiff_t top,
                               double *__restrict strip) {
    const ptrdiff_t rows = n - top < ROWS ? n - top : ROWS, whole = rows == ROWS ? top : 0;
    for (ptrdiff_t j = 0; j < whole; j++)
        memcpy(strip + j * ROWS, lower + j * stride + top, ROWS * sizeof(double));
    for (ptrdiff_t j = whole; j < top + ROWS; j++) {
        UNROLLED(v, 3) AT(strip + j * ROWS + v * WIDTH) = ALL(0);
        if (j >= n) strip[j * ROWS + j - top] = 1;
        else
            NAMED(blend)(strip + j * ROWS, lower + j * stride + top, j - top, rows, CAPACITY_AT(j));
    }
}

TARGET INLINE void NAMED(unpack)(const double *__restrict strip, ptrdiff_t n, ptrdiff_t stride,
                                 ptrdiff_t top, double *lower) {
    const ptrdiff_t rows = n - top < ROWS ? n - top : ROWS, whole = rows == ROWS ? top : 0;
    for (ptrdiff_t j = 0; j < whole; j++)
        memcpy(lower + j * stride + top, strip + j * ROWS, ROWS * sizeof(double));
    for (ptrdiff_t j = whole; j < top + rows; j++)
        NAMED(blend)(lower + j * stride + top, strip + j * ROWS, j - top, rows, CAPACITY_AT(j));
}

TARGET INLINE Packed NAMED(pack_factor)(const double *lower, ptrdiff_t n, double *work) {
    const Packed factor = NAMED(build_layout)(work, n);
    for (ptrdiff_t top = 0; top < n; top += ROWS)
        NAMED(pack)(lower, n, n, top, NAMED(get_row)(factor, top));
    for (ptrdiff_t j = 0; j < factor.padded; j++)
        factor.reciprocals[j] = j < n ? 1 / lower[j * n + j] : 1;
    return factor;
}

/* Multiplies a strip by L^-T, in columns `first` to `end`; those before them count as 0. From
   column `diagonal_start` on the strip is itself L's, so its pivots are computed here. Returns 0
   at a pivot <= 0. Columns from `steps` on are only reduced by those before that one. */
TARGET INLINE int NAMED(eliminate)(Packed factor, double *strip, ptrdiff_t first,
                                   ptrdiff_t diagonal_start, ptrdiff_t steps, ptrdiff_t end) {
    Vector *const columns = (Vector *)strip, tile[TILE_COLUMNS][3];
    for (ptrdiff_t left = first; left < end; left += TILE_COLUMNS) {
        const double *other = NAMED(get_row)(factor, left);
        EACH_VECTOR tile[c][v] = columns[3 * (left + c) + v];
        for (ptrdiff_t k = first; k < (left < steps ? left : steps); k++)
            EACH_VECTOR tile[c][v] -= columns[3 * k + v] * other[k * ROWS + c];
        UNROLLED(c, TILE_COLUMNS) {
            const ptrdiff_t j = left + c;
            if (left >= diagonal_start || j >= steps) {
                UNROLLED(v, 3) columns[3 * j + v] = tile[c][v];
                if (j >= steps) continue;
                if (!(other[j * ROWS + c] > 0)) return 0;
                factor.reciprocals[j] = 1 / sqrt(other[j * ROWS + c]);
            }
            UNROLLED(v, 3) columns[3 * j + v] = tile[c][v] *= factor.reciprocals[j];
            UNROLLED(later, TILE_COLUMNS) UNROLLED(v, 3)
                if (later > c) tile[later][v] -= tile[c][v] * other[j * ROWS + later];
        }
    }
    return 1;
}

/* Overwrites a lower triangle with `steps` columns of its Cholesky factor, or returns 0. */
TARGET static int NAMED(cholesky)(double *lower, ptrdiff_t n, ptrdiff_t steps, ptrdiff_t stride,
                                  double *work) {
    const Packed factor = NAMED(build_layout)(work, n);
    for (ptrdiff_t top = 0; top < n; top += ROWS) {
        double *const strip = NAMED(get_row)(factor, top);
        NAMED(pack)(lower, n, stride, top, strip);
        const ptrdiff_t end = n < top + ROWS ? n : top + ROWS;
        if (!NAMED(eliminate)(factor, strip, 0, top, steps, end)) return 0;
        NAMED(unpack)(strip, n, stride, top, lower);
    }
    return 1;
}

/* Overwrites the columns of `right` with L^-1 times them. */
TARGET static void NAMED(solve)(const double *lower, ptrdiff_t n, double *right, ptrdiff_t columns,
                                double *work) {
    const Packed factor = NAMED(pack_factor)(lower, n, work);
    for (; columns > 0; columns -= ROWS, right += ROWS * n) {
        const ptrdiff_t count = columns < ROWS ? columns : ROWS;
        memset(factor.scratch, 0, ROWS * factor.padded * sizeof(double));
        for (ptrdiff_t j = 0; j < n; j++)
            for (ptrdiff_t i = 0; i < count; i++) factor.scratch[j * ROWS + i] = right[i * n + j];
        NAMED(eliminate)(factor, factor.scratch, 0, n, PTRDIFF_MAX, n);
        for (ptrdiff_t j = 0; j < n; j++)
            for (ptrdiff_t i = 0; i < count; i++) right[i * n + j] = factor.scratch[j * ROWS + i];
    }
}

/* Overwrites L with the lower triangle of (L L')^-1 = U U', where U = L^-T. */
TARGET static void NAMED(invert)(double *lower, ptrdiff_t n, double *work) {
    const Packed factor = NAMED(pack_factor)(lower, n, work);
    const ptrdiff_t padded = factor.padded;
    Vector *const result = (Vector *)factor.scratch, tile[TILE_COLUMNS][3];
    /* U's strips start at their diagonals, so each can overlap the end of the one before. */
#define ROW_OF_U(top) (factor.scratch + ROWS * padded + (top) * (2 * padded - (top) - ROWS) / 2)
    for (ptrdiff_t top = 0; top < n; top += ROWS) {
        double *const strip = ROW_OF_U(top);
        memset(strip + ROWS * top, 0, ROWS * (padded - top) * sizeof(double));
        for (ptrdiff_t i = 0; i < ROWS; i++) strip[(top + i) * ROWS + i] = 1;
        NAMED(eliminate)(factor, strip, top, n, PTRDIFF_MAX, n);
        for (ptrdiff_t left = 0; left < top + ROWS; left += TILE_COLUMNS) {
            const double *other = ROW_OF_U(left - left % ROWS) + left % ROWS;
            EACH_VECTOR tile[c][v] = (Vector){0};
            for (ptrdiff_t k = top; k < n; k++)
                EACH_VECTOR tile[c][v] += ((Vector *)strip)[3 * k + v] * other[k * ROWS + c];
            EACH_VECTOR result[3 * (left + c) + v] = tile[c][v];
        }
        NAMED(unpack)(factor.scratch, n, n, top, lower);
    }
#undef ROW_OF_U
}

#undef Packed
#undef CAPACITY_AT
#undef EACH_VECTOR
#undef ROWS
