/* The tokenizer of a tokenizer.json, which takes a text through these stages:
 *
 *     added tokens, normalizer, added tokens again, pre-tokenizer, model */
#include "base/encoding.h"
#include "data/subword/added.h"
#include "data/subword/vocabulary.h"
#include "data/tokenizer_kind.h"
#include "io/json/json_file.h"

#include <string.h>

typedef struct {
    Tokenizer base;
    json_t *saved; /* that the stages point into */
    AddedTokens added;
    Steps normalizer, pre_tokenizer, decoder;
    WordModel model;
    Template templates[2];
} Subword;

typedef struct {
    const Subword *self;
    Speller speller;
    Splitter splitter;
    Growing normalized[2];
} Encoder;

static void spell_word(void *speller, Span word)
{
    ((Speller *)speller)->model->spell(speller, word);
}

/* Adds the added tokens of a trie, and gives `between` the rest. */
static void take_added(Encoder *encoder, const Trie *trie, Piece piece,
                       void (*between)(Encoder *encoder, Piece piece))
{
    for (size_t at = 0; at < piece.text.size; piece.is_first = false) {
        Taken taken = added_tokens_take(trie, piece.text, &at);
        between(encoder, (Piece){taken.before, piece.is_first});
        if (taken.token >= 0)
            speller_add(&encoder->speller, taken.token);
    }
}

static void encode_normalized(Encoder *encoder, Piece piece)
{
    steps_split(&encoder->splitter, piece);
}

static void encode_raw(Encoder *encoder, Piece piece)
{
    const Subword *self = encoder->self;
    piece.text =
        steps_rewrite(encoder->speller.work, &self->normalizer, piece, encoder->normalized);
    take_added(encoder, &self->added.normalized, piece, encode_normalized);
}

static bool encode(Arena *arena, const Tokenizer *tokenizer, const char *text, size_t size,
                   Tokens *tokens, Error *error)
{
    size_t sound = utf8_span((const uint8_t *)text, size);
    if (sound < size)
        return fail(error, "the text is not UTF-8 at byte %zu; convert it with iconv", sound + 1);
    const Subword *self = (const Subword *)tokenizer;
    Work work = work_new(size, error);
    Encoder encoder = {
        self, {&work, &self->model}, {&work, &self->pre_tokenizer, spell_word, &encoder.speller}};
    take_added(&encoder, &self->added.raw, (Piece){{text, size}, true}, encode_raw);
    Span made = span_of_growing(&encoder.speller.tokens);
    int32_t *items = failed(error) ? NULL : arena_buffer(arena, made.size, error);
    if (items)
        *tokens =
            (Tokens){memcpy(items, made.data, made.size), (int64_t)(made.size / sizeof *items)};
    arena_free(work.arena);
    return items;
}

static void decode(const Tokenizer *tokenizer, int32_t token, Text *text)
{
    const Subword *self = (const Subword *)tokenizer;
    const Vocabulary *vocabulary = &self->model.vocabulary;
    const AddedToken *added = map_get_bytes(&self->added.by_token, &token, sizeof token);
    Span spelling = added                       ? added->spelling
                    : token < vocabulary->count ? vocabulary->spellings[token]
                                                : span_of("");
    Error error = {0};
    Work work = work_new(spelling.size, &error);
    Span decoded = steps_rewrite(&work, &self->decoder, (Piece){spelling}, (Growing[2]){0});
    if (failed(&error))
        decoded = spelling;
    text_append_bytes(text, decoded.data, decoded.size);
    arena_free(work.arena);
}

static int32_t find(const Subword *self, const char *spelling)
{
    const AddedToken *added = map_get(&self->added.by_spelling, spelling);
    return added ? added->token : vocabulary_find(&self->model.vocabulary, span_of(spelling));
}

static Template template(const Tokenizer *tokenizer, bool is_for_pair)
{
    return ((const Subword *)tokenizer)->templates[is_for_pair];
}

static void copy_members(const json_t *source, json_t *target)
{
    static const char *const members[] = {
        "added_tokens", "normalizer", "pre_tokenizer", "model",     "post_processor",
        "decoder",      "pad_token",  "eos_token",     "spellings", "merges"};
    for (int i = 0; i < COUNT_OF(members); i++) {
        const json_t *member = json_object_get(source, members[i]);
        if (member)
            json_object_set_new(target, members[i], json_deep_copy(member));
    }
}

static void save(const Tokenizer *tokenizer, json_t *saved)
{
    copy_members(((const Subword *)tokenizer)->saved, saved);
}

/* The token that a member names; or else the first added token among the usual spellings. */
static int32_t named_token(const Subword *self, const char *key, const char *const *usual)
{
    const char *spelling = setting_text(self->saved, key, NULL);
    for (; !spelling && *usual; usual++)
        spelling = map_get(&self->added.by_spelling, *usual) ? *usual : NULL;
    return spelling ? find(self, spelling) : -1;
}

static const Tokenizer *load(Arena *arena, const json_t *given, Error *error)
{
    Subword *self = NEW(arena, Subword);
    json_t *saved = self->saved = json_adopt(arena, json_object());
    copy_members(given, saved);
    self->normalizer = normalizer_read(arena, json_object_get(saved, "normalizer"), error);
    self->pre_tokenizer = pre_tokenizer_read(arena, json_object_get(saved, "pre_tokenizer"), error);
    self->decoder = decoder_read(arena, json_object_get(saved, "decoder"), error);
    if (failed(error) || !unicode_open(error) ||
        !word_model_read(arena, json_object_get(saved, "model"),
                         json_object_get(saved, "spellings"), json_object_get(saved, "merges"),
                         &self->model, error) ||
        !added_tokens_read(arena, json_object_get(saved, "added_tokens"), &self->normalizer,
                           &self->added, error))
        return NULL;
    self->base = (Tokenizer){
        &subword_kind, max_i64(self->model.vocabulary.count, self->added.end), self->model.unknown,
        named_token(self, "pad_token", (const char *const[]){"[PAD]", "<pad>", NULL}),
        named_token(self, "eos_token", (const char *const[]){"<|endoftext|>", "</s>", NULL})};
    return templates_read(arena, json_object_get(saved, "post_processor"), self->base.vocab,
                          self->templates, error)
               ? &self->base
               : NULL;
}

const TokenizerKind subword_kind = {"tokenizer.json", encode, decode, load, save, template};
