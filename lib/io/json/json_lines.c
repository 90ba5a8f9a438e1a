/* Cuts a text into lines, and parses each as a JSON object. */
#include "io/json/json_lines.h"

#include "base/encoding.h"
#include "base/text.h"
#include "io/archive/gzip.h"
#include "io/bytes.h"
#include "io/format.h"

#include <ctype.h>
#include <inttypes.h>

enum { LISTED_KEYS = 8 };

static File first_line(const File *text)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != '\n' && text->data[size] != '\r')
        size++;
    return (File){text->name, text->data, size};
}

static bool is_blank(const File *line)
{
    for (size_t i = 0; i < line->size; i++)
        if (!isspace(line->data[i]))
            return false;
    return true;
}

static json_t *parse(const File *line, json_error_t *fault)
{
    return json_loadb((const char *)line->data, line->size, JSON_DECODE_ANY | JSON_ALLOW_NUL,
                      fault);
}

bool json_line_has(const File *line, const char *key)
{
    json_t *object = STARTS_WITH(line, "{") ? parse(line, NULL) : NULL;
    bool has = object && (!key || json_object_get(object, key));
    json_decref(object);
    return has;
}

bool is_named_json_lines(const char *name)
{
    static const char *const endings[] = {".jsonl", ".ndjson", ".jsonl.gz", ".json"};
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return true;
    return false;
}

bool is_json_lines(const File *file)
{
    File text = file_without_mark(file), line = first_line(&text);
    return is_named_json_lines(file->name) || json_line_has(&line, NULL);
}

static const char *find_cure(const File *line, const json_error_t *fault)
{
    if (line->data[0] == '[')
        return "write one object a line, as `jq -c '.[]'` makes of a list";
    if (json_error_code(fault) == json_error_premature_end_of_input)
        return "keep each object whole on one line, with \\n for a line break in a string";
    return "write one JSON object a line, as in {\"text\": \"...\"}";
}

bool json_line_read(const File *line, const char *place, JsonLineTaker *take, void *context,
                    Error *error)
{
    json_error_t fault = {0};
    json_t *value = parse(line, &fault);
    bool goes_on = json_is_object(value) && take(context, value, place);
    if (!value)
        fail(error, "%s:%d: %s; %s", place, fault.column, fault.text, find_cure(line, &fault));
    else if (!json_is_object(value))
        fail(error, "%s: the line holds %s; %s", place, json_kind_title(value),
             find_cure(line, &fault));
    json_decref(value);
    return goes_on;
}

static bool read_text(Arena *arena, const File *file, File *text, Error *error)
{
    File plain = *file;
    if (is_gzip(file) && !gzip_read(arena, file, &plain, error))
        return false;
    FileFormat format = format_of(&plain);
    if (format != FORMAT_TEXT && format != FORMAT_UNKNOWN)
        return fail(error, "%s is %s; give a text with one JSON object a line", file->name,
                    format_title(format));
    return encoding_read(arena, &plain, text, error);
}

bool json_lines_read(const File *file, JsonLineTaker *take, void *context, Error *error)
{
    Arena *arena = arena_new();
    Text place = {.arena = arena};
    File rest = {0};
    bool goes_on = read_text(arena, file, &rest, error);
    for (int64_t number = 1; goes_on && rest.size; number++) {
        File line = first_line(&rest);
        rest = file_from(&rest, line.size);
        rest = file_from(&rest, STARTS_WITH(&rest, "\r\n") ? 2 : rest.size > 0);
        line = file_without_mark(&line); /* where files were joined */
        if (is_blank(&line))
            continue;
        place.length = 0;
        text_append(&place, "%s:%" PRId64, file->name, number);
        goes_on = json_line_read(&line, place.data, take, context, error);
    }
    if (goes_on && !place.length)
        fail(error, "%s is empty; write one JSON object a line", file->name);
    arena_free(arena);
    return !failed(error);
}

json_t *json_line_member(json_t *object, const char *key, const char *place, const char *cure,
                         Error *error)
{
    json_t *member = json_object_get(object, key);
    if (member && !json_is_null(member))
        return member;
    Text keys = {.arena = arena_new()};
    void *at = json_object_iter(object);
    for (int i = 0; at && i <= LISTED_KEYS; i++, at = json_object_iter_next(object, at))
        text_append(&keys, "%s%s", i ? ", " : "",
                    i < LISTED_KEYS ? json_object_iter_key(at) : "...");
    if (member)
        fail(error, "%s: '%s' is null; give it a value, or remove the line", place, key);
    else
        fail(error, "%s: there is no key '%s' (the line has %s); add it, or %s", place, key,
             keys.length ? keys.data : "none", cure);
    arena_free(keys.arena);
    return NULL;
}

const char *json_kind_title(const json_t *value)
{
    static const char *const titles[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    return titles[json_typeof(value)];
}
