/* What linalg.c and linalg.cu share. */
#pragma once

#include <stdint.h>

/* Dense matrices, one after another. */
typedef struct {
    void *data;
    int rows, columns, parts;
    bool is_double, by_columns;
} Stack;

/* The triangles include the diagonal, and what is not kept becomes 0. */
typedef enum { KEEP_ALL, KEEP_LOWER, KEEP_UPPER, MAKE_IDENTITY } Keep;

/* Copies the rows and columns that both stacks have. */
typedef struct {
    Stack target, source;
    int64_t items;
    Keep keep;
} Restacking;

/* A check sets the `info` of each matrix that fails it. */
typedef struct {
    Stack matrices;
    int64_t items;
    int *infos;
} Inspection;

typedef struct {
    Inspection of; /* the matrices whose rows the pivots name */
    const int *pivots;
    int count;       /* for each matrix */
    bool reverse;    /* for swapping */
    int64_t *paired; /* if set, the pivots may come in negative pairs, and are copied here */
} Pivoting;
