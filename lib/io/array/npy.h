/* NumPy's .npy files: one array each.
 *
 * Reading widens uint16 to int32, and uint32 and uint64 to int64. Writing widens bfloat16, which
 * NumPy lacks, to float32. */
#pragma once

#include "io/array/elements.h"

bool is_npy(const File *file);

/* Gives a row-major, read-only tensor, which points into `file` where it can. */
bool npy_read(Arena *arena, const File *file, Tensor *tensor, Error *error);

/* Writes a host tensor of any strides. */
bool npy_write(const char *path, const Tensor *tensor, Error *error);
/* The same, converted to a little-endian encoding: the way back to uint16, uint32 and uint64. */
bool npy_write_as(const char *path, const Tensor *tensor, ElementEncoding encoding, Error *error);

/* A file that is written some rows at a time, in constant memory. */
typedef struct NpyStream NpyStream;

/* `sizes` are those of the whole array. A stream that is not committed leaves no file. */
NpyStream *npy_stream_open(Arena *arena, const char *path, ElementEncoding encoding, int rank,
                           const int64_t *sizes, Error *error);
/* `rows` has the array's sizes in all dimensions but the first. */
bool npy_stream_append(NpyStream *stream, const Tensor *rows, Error *error);
/* Fails unless every row has come. */
bool npy_stream_commit(NpyStream *stream, Error *error);

/* For archives of arrays: npy_read with a choice of alignment, and the bytes that go before the
 * elements of a tensor, which are then to be written as `npy_dtype` says of the encoding. */
bool npy_read_as(Arena *arena, const File *file, ArrayAlignment alignment, Tensor *tensor,
                 Error *error);
File npy_header(Arena *arena, const Tensor *tensor, ElementEncoding encoding);
DType npy_dtype(DType dtype);
