/* JSON values that an arena owns, and the files of settings that Python writes. */
#pragma once

#include "base/file.h"

#include <jansson.h>

/* Takes over a reference, which may be NULL, until the arena is freed. */
json_t *json_adopt(Arena *arena, json_t *json);

/* An object or a list; NULL on error. If an integer overflows, they all become reals. */
json_t *json_file_parse(Arena *arena, const File *file, Error *error);
