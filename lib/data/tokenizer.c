/* The tokenizers of bytes and of characters, and what every kind shares. */
#include "data/tokenizer.h"

#include "base/encoding.h"
#include "data/tokenizer_kind.h"

enum { CODE_POINTS = 0x110000, REPLACEMENT = 0xFFFD };

static void append_character(Text *text, uint32_t character)
{
    char bytes[4];
    text_append_bytes(text, bytes, (size_t)utf8_put(character, bytes));
}

/* ---- Bytes ---- */

static bool encode_bytes(Arena *arena, const Tokenizer *tokenizer, const char *text, size_t size,
                         Tokens *tokens, Error *error)
{
    tokens->items = arena_buffer(arena, (size + 1) * sizeof(int32_t), error);
    for (size_t i = 0; tokens->items && i < size; i++)
        tokens->items[tokens->count++] = (uint8_t)text[i];
    return tokens->items;
}

static void decode_byte(const Tokenizer *tokenizer, int32_t token, Text *text)
{
    text_append_bytes(text, &(uint8_t){(uint8_t)token}, 1);
}

static const Tokenizer *load_bytes(Arena *arena, const json_t *saved, Error *error)
{
    return tokenizer_of_bytes();
}

static const TokenizerKind bytes_kind = {"bytes", encode_bytes, decode_byte, load_bytes};

const Tokenizer *tokenizer_of_bytes(void)
{
    static const Tokenizer bytes = {&bytes_kind, 256, -1, -1, -1};
    return &bytes;
}

/* ---- Characters ---- */

typedef struct {
    Tokenizer base;
    LIST(uint32_t) characters; /* by token */
    int32_t *tokens;           /* by code point, below `limit` */
    uint32_t limit;
} Chars;

static bool encode_chars(Arena *arena, const Tokenizer *tokenizer, const char *text, size_t size,
                         Tokens *tokens, Error *error)
{
    const Chars *self = (const Chars *)tokenizer;
    tokens->items = arena_buffer(arena, (size + 1) * sizeof(int32_t), error);
    for (size_t at = 0; tokens->items && at < size;) {
        uint32_t character = utf8_next((const uint8_t *)text, size, &at);
        tokens->items[tokens->count++] =
            character < self->limit ? self->tokens[character] : tokenizer->unknown;
    }
    return tokens->items;
}

static void decode_char(const Tokenizer *tokenizer, int32_t token, Text *text)
{
    append_character(text, ((const Chars *)tokenizer)->characters.items[token]);
}

/* The characters from token 1 on, as one string. */
static void save_chars(const Tokenizer *tokenizer, json_t *saved)
{
    Text text = {.arena = arena_new()};
    for (int32_t token = 1; token < tokenizer->vocab; token++)
        decode_char(tokenizer, token, &text);
    json_object_set_new(saved, "characters", json_stringn(text_string(&text), text.length));
    arena_free(text.arena);
}

static const Tokenizer *load_chars(Arena *arena, const json_t *saved, Error *error)
{
    const json_t *characters = json_object_get(saved, "characters");
    if (json_string_length(characters)) {
        const Tokenizer *tokenizer = tokenizer_of_chars(arena, json_string_value(characters),
                                                        json_string_length(characters));
        /* Any other order, or a repeat, would have meant other tokens. */
        json_t *again = tokenizer_save(tokenizer);
        bool is_same = json_equal(json_object_get(again, "characters"), characters);
        json_decref(again);
        if (is_same)
            return tokenizer;
    }
    fail(error, "its tokenizer's characters are missing or out of order");
    return NULL;
}

static const TokenizerKind chars_kind = {"chars", encode_chars, decode_char, load_chars,
                                         save_chars};

const Tokenizer *tokenizer_of_chars(Arena *arena, const char *text, size_t size)
{
    Chars *self = NEW(arena, Chars);
    Arena *scratch = arena_new();
    bool *is_seen = NEW_ARRAY(scratch, bool, CODE_POINTS);
    for (size_t at = 0; at < size;) {
        uint32_t character = utf8_next((const uint8_t *)text, size, &at);
        is_seen[character] = true;
        self->limit = character < self->limit ? self->limit : character + 1;
    }
    self->tokens = NEW_ARRAY(arena, int32_t, self->limit);
    LIST_PUSH(arena, &self->characters, REPLACEMENT);
    for (uint32_t character = 0; character < self->limit; character++) {
        if (is_seen[character]) {
            self->tokens[character] = self->characters.count;
            LIST_PUSH(arena, &self->characters, character);
        }
    }
    arena_free(scratch);
    self->base = (Tokenizer){&chars_kind, self->characters.count, 0, -1, -1};
    return &self->base;
}

/* ---- Any kind ---- */

bool tokenizer_encode(Arena *arena, const Tokenizer *tokenizer, const char *text, size_t size,
                      Tokens *tokens, Error *error)
{
    *tokens = (Tokens){0};
    return tokenizer->kind->encode(arena, tokenizer, text, size, tokens, error);
}

bool tokenizer_frame(Arena *arena, const Tokenizer *tokenizer, Passage passage, Framed *framed,
                     Error *error)
{
    const TokenizerKind *kind = tokenizer->kind;
    Template template = kind->template ? kind->template(tokenizer, passage.pair) : (Template){0};
    Arena *scratch = arena_new();
    Tokens texts[2] = {0};
    *framed = (Framed){0};
    bool done =
        tokenizer_encode(scratch, tokenizer, passage.text, passage.size, &texts[0], error) &&
        (!passage.pair ||
         tokenizer_encode(scratch, tokenizer, passage.pair, passage.pair_size, &texts[1], error)) &&
        template_fill(arena, template, texts, passage.limit, framed, error);
    arena_free(scratch);
    return done;
}

void tokenizer_decode(const Tokenizer *tokenizer, int64_t token, Text *text)
{
    if (token >= 0 && token < tokenizer->vocab)
        tokenizer->kind->decode(tokenizer, (int32_t)token, text);
    else
        append_character(text, REPLACEMENT);
}

const char *tokenizer_name(const Tokenizer *tokenizer)
{
    return tokenizer->kind->name;
}

json_t *tokenizer_save(const Tokenizer *tokenizer)
{
    json_t *saved = json_pack("{ss}", "kind", tokenizer->kind->name);
    if (tokenizer->kind->save)
        tokenizer->kind->save(tokenizer, saved);
    return saved;
}

const Tokenizer *tokenizer_load(Arena *arena, const json_t *saved, Error *error)
{
    static const TokenizerKind *const kinds[] = {&bytes_kind, &chars_kind, &subword_kind};
    const char *name = json_string_value(json_object_get(saved, "kind"));
    for (int i = 0; name && i < COUNT_OF(kinds); i++)
        if (text_equal(kinds[i]->name, name))
            return kinds[i]->load(arena, saved, error);
    fail(error, "its tokenizer is of no known kind; a newer tch may read it");
    return NULL;
}
