/* gzip files. */
#pragma once

#include "base/file.h"

/* Inflates all the members of `file` into one aligned buffer, and checks their checksums. */
bool gzip_read(Arena *arena, const File *file, File *plain, Error *error);
