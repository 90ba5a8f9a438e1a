/* Text as a medium: how its files are read, and what a model keeps of it. */
#include "data/media/text.h"

#include "base/encoding.h"
#include "base/spool.h"
#include "io/format.h"
#include "io/json/json_lines.h"

#include <string.h>

static bool find_text(json_t *object, const char *key, const char *place, const char *cure,
                      const char **text, size_t *size, Error *error)
{
    json_t *member = json_line_member(object, key, place, cure, error);
    *text = json_string_value(member);
    *size = json_string_length(member);
    return member &&
           (*text || fail(error, "%s: '%s' holds %s, not a text; put it in double quotes, or %s",
                          place, key, json_kind_title(member), cure));
}

bool text_keys_find(const TextKeys *keys, json_t *object, const char *place, const char *cure,
                    Passage *passage, Error *error)
{
    return find_text(object, keys->text, place, cure, &passage->text, &passage->size, error) &&
           (!keys->pair ||
            find_text(object, keys->pair, place, cure, &passage->pair, &passage->pair_size, error));
}

void text_state_set(Arena *arena, TextState state, Schema *schema)
{
    if (!state.stops.count && state.tokenizer->end >= 0)
        state.stops = (Tokens){arena_copy(arena, &state.tokenizer->end, sizeof(int32_t)), 1};
    schema->medium = &text_medium;
    schema->state = arena_copy(arena, &state, sizeof state);
    schema->vocab = state.tokenizer->vocab;
}

const TextState *text_state_of(const Schema *schema)
{
    return schema && schema->medium == &text_medium ? schema->state : NULL;
}

bool text_state_retokenize(TextState *state, const Tokenizer *tokenizer)
{
    if (tokenizer && tokenizer->vocab != state->tokenizer->vocab)
        state->stops = (Tokens){0};
    state->tokenizer = tokenizer;
    return tokenizer != NULL;
}

/* An empty one stands for the start of a text, which follows the end of another or of a line. */
bool text_state_prompt(Arena *arena, const TextState *state, const char *text, size_t size,
                       Tokens *tokens, Error *error)
{
    Framed framed;
    if (!tokenizer_frame(arena, state->tokenizer, (Passage){text, size}, &framed, error))
        return false;
    *tokens = framed.tokens;
    if (!tokens->count && state->stops.count)
        *tokens = (Tokens){state->stops.items, 1};
    return tokens->count || tokenizer_encode(arena, state->tokenizer, "\n", 1, tokens, error);
}

/* "\r\n" and a lone "\r" both become "\n", as when Python opens a file. */
static bool unify_line_ends(Arena *arena, File *text, Error *error)
{
    const uint8_t *at = text->data, *end = at + text->size;
    Spool *spool = spool_new(arena, text->name);
    for (const uint8_t *stop; !failed(error) && (stop = memchr(at, '\r', (size_t)(end - at)));) {
        spool_append(spool, at, (size_t)(stop - at), error);
        at = stop + 1;
        if (at == end || *at != '\n')
            spool_append(spool, "\n", 1, error);
    }
    return !failed(error) && spool_append(spool, at, (size_t)(end - at), error) &&
           spool_finish(spool, text, error);
}

bool text_file_read(Arena *arena, const File *file, File *text, Error *error)
{
    if (!file->size)
        return fail(error, "%s is empty", file->name);
    if (!encoding_read(arena, file, text, error))
        return false;
    if (memchr(text->data, 0, text->size)) {
        FileFormat format = format_of(file);
        bool has_title = format != FORMAT_UNKNOWN && format != FORMAT_TEXT;
        return fail(error, "%s is %s; give a plain text, in UTF-8 or UTF-16", file->name,
                    has_title ? format_title(format) : "not text, since it holds a zero byte");
    }
    return !memchr(text->data, '\r', text->size) || unify_line_ends(arena, text, error);
}

static json_t *save_keys(const TextKeys *keys)
{
    return keys->text ? json_pack("{ssss*ss*}", "text", keys->text, "pair", keys->pair, "target",
                                  keys->target)
                      : NULL;
}

static const char *load_key(Arena *arena, const json_t *saved, const char *part)
{
    const char *key = json_string_value(json_object_get(json_object_get(saved, "keys"), part));
    return key ? text_copy(arena, key) : NULL;
}

static json_t *save_stops(Tokens stops)
{
    json_t *saved = stops.count ? json_array() : NULL;
    for (int64_t i = 0; i < stops.count; i++)
        json_array_append_new(saved, json_integer(stops.items[i]));
    return saved;
}

static bool load_stops(Arena *arena, const json_t *saved, TextState *state, Error *error)
{
    Tokens stops = {NEW_ARRAY(arena, int32_t, json_array_size(saved))};
    for (; (size_t)stops.count < json_array_size(saved); stops.count++) {
        const json_t *item = json_array_get(saved, (size_t)stops.count);
        json_int_t token = json_integer_value(item);
        if (!json_is_integer(item) || token < 0 || token >= state->tokenizer->vocab)
            return fail(error, "its stops are not tokens");
        stops.items[stops.count] = (int32_t)token;
    }
    state->stops = stops;
    return true;
}

static json_t *save(const Schema *schema)
{
    const TextState *state = schema->state;
    return state ? json_pack("{sosIso*so*}", "tokenizer", tokenizer_save(state->tokenizer),
                             "context", (json_int_t)state->context, "keys", save_keys(&state->keys),
                             "stops", save_stops(state->stops))
                 : NULL;
}

static bool load(Arena *arena, const json_t *saved, Schema *schema, Error *error)
{
    TextState state = {tokenizer_load(arena, json_object_get(saved, "tokenizer"), error),
                       json_integer_value(json_object_get(saved, "context"))};
    if (!state.tokenizer || !load_stops(arena, json_object_get(saved, "stops"), &state, error))
        return false;
    if (state.context < 1 || state.context > LONGEST_CONTEXT)
        return fail(error, "its context is not a count of tokens");
    state.keys = (TextKeys){load_key(arena, saved, "text"), load_key(arena, saved, "pair"),
                            load_key(arena, saved, "target")};
    text_state_set(arena, state, schema);
    return true;
}

const Medium text_medium = {.name = "text", .save = save, .load = load};
