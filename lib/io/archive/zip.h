/* Zip archives, through libzip: the container of .npz and torch.save files. */
#pragma once

#include "base/file.h"
#include "tensor/team.h"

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

enum {
    ZIP_PADDING_FIELD = 'F' | 'B' << 8, /* the one that PyTorch uses */
    /* Noon on 1 January 1980, which every time zone had. */
    ZIP_DOS_DATE = 1 << 5 | 1,
    ZIP_DOS_TIME = 12 << 11,
};

static inline uint64_t zip_part_size(const ZipPart *part)
{
    int64_t bytes = part->tensor ? tensor_count(part->tensor) * dtype_size(part->dtype) : 0;
    return part->head.size + (uint64_t)bytes;
}

/* Stores each entry at a multiple of BUFFER_ALIGNMENT. Equal parts give equal bytes. */
bool zip_write(const char *path, const ZipPart *parts, int count, Error *error);
/* The same by all the ranks at once, into one regular file. Of a contiguous tensor that the team
 * divides, each reads only its own share. */
bool zip_write_jointly(Team *team, const char *path, const ZipPart *parts, int count, Error *error);
