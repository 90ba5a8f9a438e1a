/* JSON Lines: a JSON object on each line of a text. */
#pragma once

#include "base/file.h"

#include <jansson.h>

/* Whether the line is an object with that key, or with any if it is NULL. */
bool json_line_has(const File *line, const char *key);
bool is_named_json_lines(const char *name);
/* Whether it is named so, or its first line is an object. */
bool is_json_lines(const File *file);

/* `place` is FILE:LINE. Both last only as long as the call. */
typedef bool JsonLineTaker(void *context, json_t *object, const char *place);

/* Hands over a line that is not empty. One that is no object is an error. */
bool json_line_read(const File *line, const char *place, JsonLineTaker *take, void *context,
                    Error *error);
/* Hands over each line that is not blank, until `take` gives false. The file may be gzipped, and in
 * any encoding that encoding_read takes. One without an object is an error. */
bool json_lines_read(const File *file, JsonLineTaker *take, void *context, Error *error);

/* The member of a line's object. NULL, with an error that lists the keys and ends in `cure`, if it
 * is absent or null. */
json_t *json_line_member(json_t *object, const char *key, const char *place, const char *cure,
                         Error *error);
/* For messages: "a string", "a list". */
const char *json_kind_title(const json_t *value);
