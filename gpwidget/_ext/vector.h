/* The loops that need wide vectors, compiled once per instruction set and chosen at run time.
   Matrices are column-major; features are stored one feature after another. */
#ifndef GPWIDGET_VECTOR_H
#define GPWIDGET_VECTOR_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(index, count) _Pragma("GCC unroll 16") for (int index = 0; index < count; index++)
#else
#define INLINE static __forceinline
#define UNROLLED(index, count) for (int index = 0; index < count; index++)
#endif

enum { SQUARED_EXPONENTIAL, MATERN52, MATERN32, MATERN12 };
enum { LANES = 8, STRIP = 16, TILE = 32, PANEL = 256 };

typedef struct {
    const double *values;
    ptrdiff_t rows, stride;
} Points;

/* `roughness` is the weight of MATERN12 in a convex combination with `kernel`. */
typedef struct {
    int kernel, slope, lower, accumulate;
    double variance, offset, roughness;
} Fill;

/* One derivative of the covariance: dK[i, j] is base[i, j] times the sum over `columns` of
   (left[i] - left[j]) (right[i] - right[j]), or base[i, j] alone if there are none. */
typedef struct {
    const double *base, *left, *right;
    ptrdiff_t columns;
} Derivative;

typedef struct {
    void (*correlate)(int, int, double *, ptrdiff_t);
    void (*fill)(Fill, Points, Points, ptrdiff_t, double *, ptrdiff_t);
    double (*affinity)(int, Points, const double *, ptrdiff_t, const double *);
    double (*apply)(Derivative, const double *, const double *, ptrdiff_t, ptrdiff_t, double *);
    /* Those of tiles.h. Larger matrices are left to LAPACK. */
    ptrdiff_t max_tiled_rows;
    int (*cholesky)(double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *);
    void (*solve)(const double *, ptrdiff_t, double *, ptrdiff_t, double *);
    void (*invert)(double *, ptrdiff_t, double *);
} Routines;

/* The doubles of work space that tiles.h needs to factorise or solve; twice as many to invert. */
static inline ptrdiff_t workspace_size(ptrdiff_t n) { return (n + 64) * (n + 64) / 2; }

/* Plain C, which is all that MSVC compiles. */
#define WIDTH 1
#define TARGET
#define NAMED(name) name##_portable
#include "instruction_set.h"

#if defined(__GNUC__)
/* Every 64-bit Arm has NEON, and every x86-64 has SSE2. */
#define WIDTH 2
#define TARGET
#define NAMED(name) name##_neon_or_sse2
#if defined(__aarch64__)
/* Only NEON has the registers for a tile. Its strips are thin, so the factor must stay in cache,
   and on large matrices Apple's LAPACK has a faster matrix unit. */
#define TILE_COLUMNS 6
#define MAX_TILED_ROWS 256
#endif
#include "instruction_set.h"
#endif

/* Each strip reads the whole factor, so LAPACK is faster once that exceeds the cache. */
#if defined(__GNUC__) && defined(__x86_64__)
#define WIDTH 4
#define TARGET __attribute__((target("avx2,fma")))
#define NAMED(name) name##_avx2
#define TILE_COLUMNS 4
#define MAX_TILED_ROWS 1280
#include "instruction_set.h"

#define WIDTH 8
#define TARGET __attribute__((target("avx512f,avx512dq,avx512vl,fma")))
#define NAMED(name) name##_avx512
#define TILE_COLUMNS 8
#define MAX_TILED_ROWS 1280
#include "instruction_set.h"
#endif

/* The routines with `width` doubles to a vector, or NULL if this processor cannot run them. */
static inline const Routines *get_routines_for_width(int width) {
#if defined(__GNUC__) && defined(__x86_64__)
    if (width == 8 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        return &routines_avx512;
    if (width == 4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &routines_avx2;
#endif
#if defined(__GNUC__)
    if (width == 2) return &routines_neon_or_sse2;
#endif
    return width == 1 ? &routines_portable : NULL;
}

#endif
