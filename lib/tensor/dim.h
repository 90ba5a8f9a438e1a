/* Symbolic dimensions: integer expressions over free sizes such as `batch`.
 *
 * A Dim is a small value that needs no owner. It is kept in a canonical form, so expressions that
 * polynomial algebra can match compare equal. Every free size is at least 1. Arithmetic that
 * overflows or grows absurdly long gives an invalid Dim, which stays invalid. */
#pragma once

#include "base/text.h"

typedef struct DimTerms DimTerms;

typedef struct {
    int64_t constant;
    const DimTerms *terms; /* interned for the life of the process; NULL for a plain number */
} Dim;

static inline Dim dim_of(int64_t number)
{
    return (Dim){number, NULL};
}

/* Whether it is a plain number, which `constant` then holds. */
static inline bool dim_is_known(Dim dim)
{
    return !dim.terms;
}

/* Whether it is this number at every size. */
static inline bool dim_is(Dim dim, int64_t number)
{
    return !dim.terms && dim.constant == number;
}

/* These two hold only for what can be proved at every size. */
static inline bool dim_equal(Dim a, Dim b)
{
    return a.constant == b.constant && a.terms == b.terms;
}
bool dim_at_most(Dim a, Dim b);

bool dim_is_valid(Dim dim);

Dim dim_symbol(const char *name);
/* A symbol, named `stem`#N, that this process has not seen before. */
Dim dim_fresh_symbol(const char *stem);
Dim dim_add(Dim a, Dim b);
Dim dim_sub(Dim a, Dim b);
Dim dim_mul(Dim a, Dim b);
Dim dim_floor_div(Dim a, Dim b);
Dim dim_min(Dim a, Dim b);
Dim dim_max(Dim a, Dim b);

typedef enum { DIM_NUMBER, DIM_SYMBOL, DIM_ADD, DIM_MUL, DIM_FLOOR_DIV, DIM_MIN, DIM_MAX } DimKind;

/* The top of a valid Dim's expression tree, for those who write it out. */
typedef struct {
    DimKind kind;
    const char *name; /* of a DIM_SYMBOL */
    Dim left, right;  /* of the operators */
} DimParts;

DimParts dim_split(Dim dim);
/* The inverse of dim_split, for the operators. */
Dim dim_combine(DimKind kind, Dim left, Dim right);
/* Appends it as Python would read it: "(size + 1) // 2". */
void dim_print(Text *text, Dim dim);

enum { MAX_SYMBOLS = 64 };

/* The sizes that the free dimensions have in one run. */
typedef struct {
    int count;
    Dim symbols[MAX_SYMBOLS];
    int64_t sizes[MAX_SYMBOLS];
} Bindings;

/* Replaces the bound symbols by their sizes. `bindings` may be NULL. */
Dim dim_substitute(Dim dim, const Bindings *bindings);
