/* IDX files, the format of MNIST. */
#pragma once

#include "base/file.h"
#include "tensor/tensor.h"

/* Whether the file begins as a plain IDX file does. */
bool is_idx(const File *file);

/* Reads a plain or gzipped file as a row-major, read-only tensor, which may point into `file`. Any
 * thread may call it, with an arena of its own. */
bool idx_read(Arena *arena, const File *file, Tensor *tensor, Error *error);
