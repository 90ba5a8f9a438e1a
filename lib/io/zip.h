/* Zip archives, through libzip: the container of .npz and torch.save files. */
#pragma once

#include "base/file.h"
#include "tensor/tensor.h"

/* The names that libzip has had, for LIBRARY. */
#define LIBZIP_FILES "libzip.so.5", "libzip.so.4"

bool is_zip(const File *file);

typedef struct ZipReader ZipReader;

/* The reader lives in `arena`. Its errors do not name the file. */
ZipReader *zip_reader_open(Arena *arena, const File *file, Error *error);
int64_t zip_reader_count(const ZipReader *reader);
const char *zip_reader_name(const ZipReader *reader, int64_t index);
/* The index of the entry with this name; -1 when there is none. */
int64_t zip_reader_find(const ZipReader *reader, const char *name);

typedef struct {
    File contents;     /* named as in the archive */
    uint32_t checksum; /* 0 when there is nothing left to check */
} ZipEntry;

/* A stored entry points into the archive, and is not read. A deflated one is inflated into an
 * aligned buffer in `arena`, and checked. */
bool zip_reader_get(Arena *arena, ZipReader *reader, int64_t index, ZipEntry *entry, Error *error);
bool zip_entry_verify(const ZipEntry *entry, Error *error);

/* An entry to write: the bytes of `head`, then the elements of `tensor`, if any, as `dtype`. */
typedef struct {
    const char *name;
    File head;
    const Tensor *tensor;
    DType dtype;
} ZipPart;

/* Stores each entry at a multiple of BUFFER_ALIGNMENT. Equal parts give equal bytes. */
bool zip_write(const char *path, const ZipPart *parts, int count, Error *error);
