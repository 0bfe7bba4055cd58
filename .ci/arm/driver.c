/* Runs every routine of the widest instruction set on fixed inputs, and prints a line per call:
   its name, then its results. The sizes leave every remainder of a vector and of a tile. */
#include <stdio.h>
#include <stdlib.h>

#include "vector.h"

enum { FEATURES = 5, COLUMNS = 17 };

/* Uniform numbers that are the same on every processor. They are never freed. */
static double *uniform(ptrdiff_t count) {
    static uint64_t state = 1;
    double *values = malloc(count * sizeof(double));
    for (ptrdiff_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        values[i] = (state >> 11) * 0x1p-53;
    }
    return values;
}

static void print(const char *name, const double *values, ptrdiff_t count) {
    printf("%s", name);
    for (ptrdiff_t i = 0; i < count; i++) printf(" %a", values[i]);
    printf("\n");
}

static void kernels(const Routines *routines, int kernel, ptrdiff_t n) {
    const Points left = {uniform(n * FEATURES), n, n}, right = {uniform(3 * FEATURES), 3, 3};
    const double *precisions = uniform(FEATURES), *weights = uniform(n);
    for (int slope = 0; slope < 2; slope++) {
        double *squares = uniform(n), *matrix = uniform(3 * n);
        /* From 0 to beyond where every correlation is cut off. */
        for (ptrdiff_t i = 0; i < n; i++) squares[i] *= i * i * i;
        routines->correlate(kernel, slope, squares, n);
        print("correlate", squares, n);
        const Fill options = {kernel, slope, 0, slope, 1.5, 0.25, 0.3};
        routines->fill(options, left, right, FEATURES, matrix, n);
        print("fill", matrix, 3 * n);
    }
    const double total = routines->affinity(kernel, left, precisions, FEATURES, weights);
    print("affinity", &total, 1);
}

static void sums(const Routines *routines, ptrdiff_t n) {
    const ptrdiff_t stride = (n + STRIP - 1) / STRIP * STRIP;
    const double *base = uniform(n * stride), *precision = uniform(n * stride);
    const double *inputs = uniform(2 * stride), *vectors = uniform(2 * stride);
    double *products = uniform(2 * stride);
    for (int columns = 0; columns < 3; columns++) {
        const Change change = {base, inputs, inputs, columns};
        const double total = routines->apply(change, precision, vectors, n, stride, products);
        print("apply", &total, 1);
        print("apply", products, n);
        print("apply", products + stride, n);
    }
}

static void algebra(const Routines *routines, ptrdiff_t n) {
    const Points points = {uniform(n * FEATURES), n, n};
    double *matrix = calloc(n * n, sizeof(double)), *right = uniform(n * COLUMNS);
    routines->fill((Fill){MATERN52, 0, 1, 0, 1, 0}, points, points, FEATURES, matrix, n);
    for (ptrdiff_t i = 0; i < n; i++) matrix[i * n + i] += 1;
    double *part = memcpy(uniform(n * n), matrix, n * n * sizeof(double));
    if (!routines->cholesky(part, n, n / 2, n, uniform(tile_room(n)))) exit(1);
    print("cholesky", part, n * n);
    if (!routines->cholesky(matrix, n, n, n, uniform(tile_room(n)))) exit(1);
    print("cholesky", matrix, n * n);
    routines->solve(matrix, n, right, COLUMNS, uniform(tile_room(n)));
    print("solve", right, n * COLUMNS);
    routines->invert(matrix, n, uniform(2 * tile_room(n)));
    print("invert", matrix, n * n);
    matrix[n * n - 1] = -1;
    if (routines->cholesky(matrix, n, n, n, uniform(tile_room(n)))) exit(1);
}

int main(void) {
    /* Volatile, so that each routine stays a function of its own in the assembly. */
    const Routines *volatile routines = NULL;
    for (int width = 8; !routines; width /= 2) routines = routines_of_width(width);
    for (ptrdiff_t n = 1; n < 300; n += n < 50 ? 1 : 107) {
        for (int kernel = SQUARED_EXPONENTIAL; kernel <= MATERN12; kernel++)
            kernels(routines, kernel, n);
        sums(routines, n);
        algebra(routines, n);
    }
    return 0;
}
