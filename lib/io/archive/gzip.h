/* gzip files. */
#pragma once

#include "base/file.h"

/* No deflated data grows more than this many times, so a larger size is a sign of damage. */
enum { MAX_INFLATION = 1032 };

bool is_gzip(const File *file);

/* Inflates all the members of `file` into one aligned buffer, and checks their checksums. */
bool gzip_read(Arena *arena, const File *file, File *plain, Error *error);
