/* One expression of the model language, evaluated over arrays. */
#pragma once

#include "io/array/scipy.h"
#include "model/job.h"

typedef struct {
    const char *name;
    SparseMatrix matrix;
} NamedMatrix;

typedef struct {
    const char *expression;
    NamedTensors arrays;
    int64_t seed;
    LIST(NamedMatrix) matrices;
} Calculation;

/* `operand` is NAME=FILE for an .npy file or a sparse matrix, or the path of an .npz file. */
bool calc_add_file(Job *job, Calculation *calculation, const char *operand);

/* The result as Python would show it; or NULL. */
const char *calc_text(Job *job, const Calculation *calculation);
/* `path` ends in .npy or .npz, or is "-". */
bool calc_write(Job *job, const Calculation *calculation, const char *path);
