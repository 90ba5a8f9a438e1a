/* NumPy's .npz files: zip archives of named arrays. */
#pragma once

#include "io/array/npy.h"

/* Fills `tensors` in the archive's order, as npy_read would, and verifies their checksums.
 * numpy.savez aligns nothing: to open a large file with no copy, ask for ARRAY_ANY_ADDRESS. */
bool npz_read(Arena *arena, const File *file, ArrayAlignment alignment, NamedTensors *tensors,
              Error *error);

typedef struct {
    NamedTensors arrays;
    const char *listing; /* "x, target, names": every key of the file, for messages */
} NpzContents;

/* The same for those of `keys`, a list ended by NULL, that the file has; it looks at no others.
 * NULL stands for all. */
bool npz_read_keys(Arena *arena, const File *file, ArrayAlignment alignment,
                   const char *const *keys, NpzContents *contents, Error *error);

/* Writes host tensors of any strides in order, uncompressed and aligned. */
bool npz_write(const char *path, const NamedTensors *tensors, Error *error);
/* The same with an encoding for each, as npy_write_as has. */
bool npz_write_as(const char *path, const NamedTensors *tensors, const ElementEncoding *encodings,
                  Error *error);
