/* Hugging Face's safetensors files. */
#pragma once

#include "base/file.h"
#include "tensor/tensor.h"

bool is_safetensors(const File *file);
bool is_safetensors_index(const File *file);

/* Fills `tensors` in the header's order. They are row-major and read-only, and point into `file`
 * where they are aligned. Unsigned tensors widen as in npy.h. */
bool safetensors_read(Arena *arena, const File *file, NamedTensors *tensors, Error *error);

/* Reads every shard that a model.safetensors.index.json names. `index->name` is its path, and the
 * shards must lie in its folder. */
bool safetensors_read_index(Arena *arena, const File *index, NamedTensors *tensors, Error *error);

/* Writes host tensors of any strides. The format cannot tie, so each name gets its own copy. */
bool safetensors_write(const char *path, const NamedTensors *tensors, Error *error);
