/* One instruction set's vector type, and its routines. vector.h includes this once for each, with
     WIDTH            the doubles in a vector
     TARGET           the attribute that lets a function use them
     NAMED(name)      `name` with this instruction set's suffix
     TILE_COLUMNS and MAX_TILED_ROWS, if it is to have tiles. */
#define Vector NAMED(Vector)
#define Bits NAMED(Bits)

#if WIDTH == 1
typedef double Vector;
typedef uint64_t Bits;
#define AT(address) (*(address))
#define WHERE(condition, yes, no) ((condition) ? (yes) : (no))
#define LANE(vector, index) (vector)
#else
typedef double Vector __attribute__((vector_size(8 * WIDTH), may_alias));
typedef uint64_t Bits __attribute__((vector_size(8 * WIDTH)));
typedef double NAMED(Unaligned) __attribute__((vector_size(8 * WIDTH), may_alias, aligned(8)));
#define AT(address) (*(NAMED(Unaligned) *)(address))
#define WHERE(condition, yes, no) \
    ((Vector)(((Bits)(condition) & (Bits)(yes)) | (~(Bits)(condition) & (Bits)(no))))
#define LANE(vector, index) (vector)[index]
#endif

/* A number in every lane. Subtracting 0 is free, whereas adding it would have to change -0. */
#define ALL(number) ((double)(number) - (Vector){0})

#include "loops.h"
#ifdef TILE_COLUMNS
#include "tiles.h"
#endif

static const Routines NAMED(routines) = {
    NAMED(correlate), NAMED(fill), NAMED(affinity), NAMED(apply),
#ifdef TILE_COLUMNS
    MAX_TILED_ROWS, NAMED(cholesky), NAMED(solve), NAMED(invert),
#endif
};

#undef ALL
#undef LANE
#undef WHERE
#undef AT
#undef Bits
#undef Vector
#undef MAX_TILED_ROWS
#undef TILE_COLUMNS
#undef NAMED
#undef TARGET
#undef WIDTH
