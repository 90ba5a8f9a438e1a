/* Parses a file of JSON into an arena. */
#include "io/json/json_file.h"

#include "io/bytes.h"

static void release(void *json)
{
    json_decref(json);
}

json_t *json_adopt(Arena *arena, json_t *json)
{
    arena_defer(arena, release, json);
    return json;
}

json_t *json_file_parse(Arena *arena, const File *file, Error *error)
{
    File text = file_without_mark(file);
    json_error_t fault;
    json_t *json = json_loadb((const char *)text.data, text.size, 0, &fault);
    /* transformers writes "no limit" as an integer of 31 digits. */
    if (!json && json_error_code(&fault) == json_error_numeric_overflow)
        json = json_loadb((const char *)text.data, text.size, JSON_DECODE_INT_AS_REAL, &fault);
    if (!json)
        fail(error, "%s:%d: this is not JSON (%s); download it again", file->name, fault.line,
             fault.text);
    return json_adopt(arena, json);
}
