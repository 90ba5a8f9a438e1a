/* Cuts the arrays of data out of a JSON text, and reads their elements. */
#include "serve/json_data.h"

#include "data/feed.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_OUTLINE = 1 << 20, LONGEST_ELEMENT = 127 };

typedef struct {
    const char *at, *end;
} Cursor;

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

/* Moves past any space, and says whether this character is next. */
static bool sees(Cursor *cursor, char c)
{
    while (cursor->at < cursor->end && is_space(*cursor->at))
        cursor->at++;
    return cursor->at < cursor->end && *cursor->at == c;
}

static bool takes(Cursor *cursor, char c)
{
    bool is_next = sees(cursor, c);
    cursor->at += is_next;
    return is_next;
}

/* ---- Cutting ---- */

/* Moves past one character, or a whole string. */
static void skip_token(Cursor *cursor)
{
    bool is_string = *cursor->at++ == '"';
    while (is_string && cursor->at < cursor->end) {
        char c = *cursor->at++;
        is_string = c != '"';
        cursor->at += c == '\\' && cursor->at < cursor->end;
    }
}

/* Moves to the bracket that opens the next array of data, or to the end. */
static void find_array(Cursor *cursor)
{
    static const char key[] = "\"data\"";
    while (cursor->at < cursor->end) {
        const char *token = cursor->at;
        skip_token(cursor);
        if (cursor->at - token == sizeof key - 1 && memcmp(token, key, sizeof key - 1) == 0 &&
            takes(cursor, ':') && sees(cursor, '['))
            return;
    }
}

static void skip_array(Cursor *cursor)
{
    int64_t depth = 0;
    do {
        depth += (*cursor->at == '[') - (*cursor->at == ']');
        skip_token(cursor);
    } while (depth && cursor->at < cursor->end);
}

static void release(void *root)
{
    json_decref(root);
}

bool json_data_parse(Arena *arena, const File *text, JsonData *parsed, Error *error)
{
    *parsed = (JsonData){0};
    Text outline = {.arena = arena};
    Cursor cursor = {(const char *)text->data, (const char *)text->data + text->size};
    while (cursor.at < cursor.end) {
        const char *start = cursor.at;
        find_array(&cursor);
        if (outline.length + (size_t)(cursor.at - start) > LONGEST_OUTLINE)
            return fail(error, "%s has over %d bytes that are no tensor's data; send less",
                        text->name, LONGEST_OUTLINE);
        text_append_bytes(&outline, start, (size_t)(cursor.at - start));
        if (cursor.at == cursor.end)
            break;
        start = cursor.at;
        skip_array(&cursor);
        text_append(&outline, "{\"array\": %d}", parsed->arrays.count);
        LIST_PUSH(arena, &parsed->arrays,
                  (File){text->name, (const uint8_t *)start, (size_t)(cursor.at - start)});
    }
    json_error_t fault;
    parsed->root =
        json_loadb(text_string(&outline), outline.length, JSON_REJECT_DUPLICATES, &fault);
    if (!parsed->root)
        return fail(error, "%s is not JSON: %s", text->name, fault.text);
    arena_defer(arena, release, parsed->root);
    return json_is_object(parsed->root) || fail(error, "%s must be a JSON object", text->name);
}

/* ---- Reading ---- */

typedef struct {
    Cursor cursor;
    const Tensor *tensor;
    bool is_nested;
    int64_t done;
    Error *error;
} Reader;

/* JSON has no NaN or infinity, so this takes null for one, and Python's spellings of both. */
static bool store_real(const Reader *reader, const char *word)
{
    char *end;
    double real = strtod(word, &end);
    bool is_null = text_equal(word, "null");
    tensor_set(reader->tensor, reader->done, is_null ? NAN : real);
    return is_null || !*end;
}

static bool store_integer(const Reader *reader, const char *word)
{
    DType dtype = reader->tensor->dtype;
    if (dtype == DTYPE_BOOL)
        word = text_equal(word, "true") ? "1" : text_equal(word, "false") ? "0" : word;
    char *end;
    errno = 0;
    int64_t integer = strtoll(word, &end, 10);
    bool is_sound = !*end && !errno && dtype_holds_integer(dtype, integer);
    dtype_convert(tensor_at(reader->tensor, reader->done), dtype, 1, &integer, DTYPE_INT64, 1, 1);
    return is_sound;
}

static bool refuse_layout(const Reader *reader)
{
    return fail(reader->error,
                "the data does not fit the shape; give %" PRId64
                " elements, flat or nested as the shape is",
                tensor_count(reader->tensor));
}

static bool ends_element(char c)
{
    return (unsigned char)c <= ' ' || c == ',' || c == ']';
}

static bool read_element(Reader *reader)
{
    Cursor *cursor = &reader->cursor;
    if (sees(cursor, '[') || sees(cursor, ']'))
        return refuse_layout(reader);
    char word[LONGEST_ELEMENT + 1];
    int length = 0;
    while (length < LONGEST_ELEMENT && cursor->at < cursor->end && !ends_element(*cursor->at))
        word[length++] = *cursor->at++;
    word[length] = '\0';
    DType dtype = reader->tensor->dtype;
    if (!length || !(dtype_is_float(dtype) ? store_real : store_integer)(reader, word))
        return fail(reader->error, "element %" PRId64 " is '%s', which is no %s", reader->done,
                    word, dtype_names[dtype]);
    reader->done++;
    return true;
}

static bool read_array(Reader *reader, int axis)
{
    const Tensor *tensor = reader->tensor;
    int64_t length = reader->is_nested ? tensor->sizes[axis] : tensor_count(tensor);
    bool is_innermost = !reader->is_nested || axis == tensor->rank - 1;
    if (!takes(&reader->cursor, '['))
        return refuse_layout(reader);
    for (int64_t i = 0; i < length; i++) {
        if (i && !takes(&reader->cursor, ','))
            return refuse_layout(reader);
        if (!(is_innermost ? read_element(reader) : read_array(reader, axis + 1)))
            return false;
    }
    return takes(&reader->cursor, ']') || refuse_layout(reader);
}

bool json_data_read(Arena *arena, const JsonData *parsed, const json_t *stand_in, Tensor *tensor,
                    Error *error)
{
    const json_t *place = json_object_get(stand_in, "array");
    json_int_t index = json_is_integer(place) ? json_integer_value(place) : -1;
    if (index < 0 || index >= parsed->arrays.count)
        return fail(error, "\"data\" must be an array");
    const File *array = &parsed->arrays.items[index];
    const char *start = (const char *)array->data, *end = start + array->size;
    bool is_nested = tensor->rank > 1 && sees(&(Cursor){start + 1, end}, '[');
    Reader reader = {{start, end}, tensor, is_nested, .error = error};
    if (tensor_count(tensor) > end - start) /* so that a shape alone takes no memory */
        return refuse_layout(&reader);
    tensor->data = arena_buffer(arena, tensor_bytes(tensor), error);
    return tensor->data && read_array(&reader, 0);
}
