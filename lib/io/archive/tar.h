/* The files in a tar archive, which may be compressed, read in order. */
#pragma once

#include "base/file.h"

typedef struct Tar Tar;

typedef struct {
    const char *name; /* it lasts until the next member */
    size_t size;
    int64_t offset; /* of its bytes, if they can be read from the archive as they lie; else -1 */
} TarMember;

/* The archive is closed with the arena. NULL on error. */
Tar *tar_open(Arena *arena, const char *path, Error *error);
/* Moves to the next regular file. False at the end, and on error. */
bool tar_next(Tar *tar, TarMember *member);
/* The bytes of the member that tar_next has just given. */
bool tar_read(Tar *tar, Arena *arena, const TarMember *member, File *file);
/* The same for a member with an offset, at any later time. Any thread may call it, and it keeps no
 * descriptor open. */
bool tar_read_at(Arena *arena, const char *path, const TarMember *member, File *file, Error *error);
