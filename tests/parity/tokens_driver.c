/* For tokens.py: saves and loads a tokenizer, and then frames and decodes passages with it.
 *
 * Each line of input is [text, pair or null, limit], and each of output [ids, types, bytes]. */
#include "data/tokenizer.h"

static json_t *numbers(const int32_t *items, int64_t count)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(items[i]));
    return list;
}

static void answer(Arena *arena, const Tokenizer *tokenizer, const json_t *request, Error *error)
{
    const json_t *text = json_array_get(request, 0), *pair = json_array_get(request, 1);
    Passage passage = {json_string_value(text), json_string_length(text), json_string_value(pair),
                       json_string_length(pair), json_integer_value(json_array_get(request, 2))};
    Framed framed;
    if (!tokenizer_frame(arena, tokenizer, passage, &framed, error))
        return;
    Text decoded = {arena}, hexadecimal = {arena};
    for (int64_t i = 0; i < framed.tokens.count; i++)
        tokenizer_decode(tokenizer, framed.tokens.items[i], &decoded);
    for (size_t i = 0; i < decoded.length; i++)
        text_append(&hexadecimal, "%02x", (uint8_t)decoded.data[i]);
    json_t *reply =
        json_pack("[oos]", numbers(framed.tokens.items, framed.tokens.count),
                  numbers(framed.types, framed.tokens.count), text_string(&hexadecimal));
    json_dumpf(reply, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(reply);
}

int main(int count, char **arguments)
{
    Arena *arena = arena_new(), *scratch = arena_new();
    Error error = {0};
    const Tokenizer *tokenizer = tokenizer_open(arena, arguments[1], &error);
    if (tokenizer)
        tokenizer = tokenizer_load(arena, tokenizer_save(tokenizer), &error);
    for (json_t *request;
         !failed(&error) &&
         (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL));
         json_decref(request)) {
        answer(scratch, tokenizer, request, &error);
        arena_clear(scratch);
    }
    fputs(error.message, stderr);
    return failed(&error);
}
