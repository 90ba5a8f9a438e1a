/* NumPy's .npz files: zip archives of named arrays. */
#pragma once

#include "io/npy.h"

/* Fills `tensors` in the archive's order, as npy_read would. A stored array that needs no copy is
 * not even read, so its checksum goes unchecked. numpy.savez aligns nothing: to open a large file
 * for free, ask for ARRAY_ANY_ADDRESS. */
bool npz_read(Arena *arena, const File *file, ArrayAlignment alignment, NamedTensors *tensors,
              Error *error);

/* Writes host tensors of any strides in order, uncompressed and aligned. */
bool npz_write(const char *path, const NamedTensors *tensors, Error *error);
