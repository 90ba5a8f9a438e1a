/* The models that cut a word into tokens: byte-pair encoding and WordPiece. */
#include "data/subword/steps.h"
#include "data/subword/vocabulary.h"

#include <stdio.h>

void speller_add(Speller *speller, int32_t token)
{
    int32_t *place = growing_extend(speller->work, &speller->tokens, sizeof token);
    if (place)
        *place = token;
}

/* The token for a part of a word, with the marks that its place calls for; or -1. */
static int32_t find_part(Speller *speller, Span word, size_t start, size_t end)
{
    const WordModel *model = speller->model;
    Span none = {""}, prefix = start ? model->prefix : none, part = span_between(word, start, end),
         suffix = end == word.size ? model->suffix : none;
    if (!prefix.size && !suffix.size)
        return vocabulary_find(&model->vocabulary, part);
    speller->spelling.size = 0;
    growing_write(speller->work, &speller->spelling, prefix);
    growing_write(speller->work, &speller->spelling, part);
    growing_write(speller->work, &speller->spelling, suffix);
    return vocabulary_find(&model->vocabulary, span_of_growing(&speller->spelling));
}

/* ---- WordPiece: the longest token that fits, again and again ---- */

static bool spell_greedily(Speller *speller, Span word)
{
    size_t longest = speller->model->vocabulary.longest;
    for (size_t start = 0, end; start < word.size; start = end) {
        for (end = start; end < word.size && end - start < longest;)
            span_next(word, &end);
        int32_t token = -1;
        while (end > start && (token = find_part(speller, word, start, end)) < 0)
            span_previous(word, &end);
        if (token < 0)
            return false;
        speller_add(speller, token);
    }
    return true;
}

static void word_piece(Speller *speller, Span word)
{
    int64_t characters = 0;
    for (size_t at = 0; at < word.size; characters++)
        span_next(word, &at);
    size_t before = speller->tokens.size;
    if (characters > speller->model->longest_word || !spell_greedily(speller, word)) {
        speller->tokens.size = before;
        speller_add(speller, speller->model->unknown);
    }
}

/* ---- BPE: of the neighbours that can merge, those of the lowest rank, leftmost first ---- */

typedef struct {
    int32_t previous, next; /* -1 at the ends */
} Link;

/* A word's tokens as a linked list, in which those that were merged away are -1. */
typedef struct {
    const Vocabulary *vocabulary;
    int32_t *tokens;
    Link *links;
    uint64_t *queue; /* a binary heap of rank << 32 | place, some of them out of date */
    size_t queued;
} Chain;

static int32_t rank_at(const Chain *chain, int32_t place)
{
    if (place < 0 || chain->tokens[place] < 0 || chain->links[place].next < 0)
        return -1;
    return vocabulary_rank(chain->vocabulary, chain->tokens[place],
                           chain->tokens[chain->links[place].next]);
}

static void offer(Chain *chain, int32_t place)
{
    int32_t rank = rank_at(chain, place);
    if (rank < 0)
        return;
    uint64_t entry = (uint64_t)rank << 32 | (uint32_t)place;
    size_t at = chain->queued++;
    for (; at && chain->queue[(at - 1) / 2] > entry; at = (at - 1) / 2)
        chain->queue[at] = chain->queue[(at - 1) / 2];
    chain->queue[at] = entry;
}

static uint64_t take_least(Chain *chain)
{
    uint64_t *queue = chain->queue, least = queue[0], last = queue[--chain->queued];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < chain->queued; at = child) {
        child += child + 1 < chain->queued && queue[child + 1] < queue[child];
        if (last <= queue[child])
            break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    return least;
}

/* It gives the number of tokens that are left. */
static size_t merge_all(Chain *chain, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        chain->links[i] = (Link){i - 1, i + 1 < count ? i + 1 : -1};
        offer(chain, i);
    }
    while (chain->queued) {
        uint64_t entry = take_least(chain);
        int32_t rank = (int32_t)(entry >> 32), place = (int32_t)(entry & UINT32_MAX);
        if (rank_at(chain, place) != rank)
            continue;
        Link *link = &chain->links[place];
        chain->tokens[place] = chain->vocabulary->merges[rank].merged;
        chain->tokens[link->next] = -1;
        link->next = chain->links[link->next].next;
        if (link->next >= 0)
            chain->links[link->next].previous = place;
        offer(chain, link->previous);
        offer(chain, place);
    }
    size_t left = 0;
    for (int32_t i = 0; i < count; i++)
        if (chain->tokens[i] >= 0)
            chain->tokens[left++] = chain->tokens[i];
    return left;
}

static bool spell_bytes(Speller *speller, Span character)
{
    int32_t tokens[4];
    for (size_t i = 0; i < character.size; i++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", (uint8_t)character.data[i]);
        tokens[i] = vocabulary_find(&speller->model->vocabulary, span_of(name));
        if (tokens[i] < 0)
            return false;
    }
    for (size_t i = 0; i < character.size; i++)
        speller_add(speller, tokens[i]);
    return true;
}

static void spell_characters(Speller *speller, Span word)
{
    const WordModel *model = speller->model;
    bool was_unknown = false;
    for (size_t start = 0, end = 0; start < word.size; start = end) {
        span_next(word, &end);
        int32_t token = find_part(speller, word, start, end);
        bool is_unknown = token < 0 && !(model->falls_back_on_bytes &&
                                         spell_bytes(speller, span_between(word, start, end)));
        if (is_unknown && !(was_unknown && model->fuses_unknown))
            token = model->unknown;
        if (token >= 0)
            speller_add(speller, token);
        was_unknown = is_unknown;
    }
}

static void byte_pairs(Speller *speller, Span word)
{
    const Vocabulary *vocabulary = &speller->model->vocabulary;
    int32_t whole = speller->model->ignores_merges ? vocabulary_find(vocabulary, word) : -1;
    if (whole >= 0) {
        speller_add(speller, whole);
        return;
    }
    size_t before = speller->tokens.size;
    spell_characters(speller, word);
    size_t count = (speller->tokens.size - before) / sizeof(int32_t);
    if (count > INT32_MAX)
        fail(speller->work->error, "the text has a word of over 2 GB; break it up");
    if (count < 2)
        return;
    /* A merge takes one entry from the queue and adds at most two. */
    speller->links.size = speller->queue.size = 0;
    Chain chain = {vocabulary, (int32_t *)(speller->tokens.data + before),
                   growing_extend(speller->work, &speller->links, count * sizeof(Link)),
                   growing_extend(speller->work, &speller->queue, 2 * count * sizeof(uint64_t))};
    if (!failed(speller->work->error))
        speller->tokens.size = before + merge_all(&chain, (int32_t)count) * sizeof(int32_t);
}

/* ---- Reading ---- */

typedef struct {
    const char *name;
    void (*spell)(Speller *speller, Span word);
    const char *prefix, *unknown; /* where the settings name none */
} ModelType;

static const ModelType models[] = {
    {"BPE", byte_pairs, ""},
    {"WordPiece", word_piece, "##", "[UNK]"},
};

static const ModelType *type_of(const json_t *settings, Error *error)
{
    const char *guess = json_object_get(settings, "merges")                     ? "BPE"
                        : json_object_get(settings, "max_input_chars_per_word") ? "WordPiece"
                        : json_is_array(json_object_get(settings, "vocab"))     ? "Unigram"
                                                                                : "WordLevel";
    return STAGE_TYPE(models, "model", setting_text(settings, "type", guess), error);
}

const char *word_model_type(const json_t *settings, Error *error)
{
    const ModelType *type = type_of(settings, error);
    return type ? type->name : NULL;
}

bool word_model_read(Arena *arena, const json_t *settings, const json_t *spellings,
                     const json_t *merges, WordModel *model, Error *error)
{
    const ModelType *type = type_of(settings, error);
    if (!type)
        return false;
    if (json_number_value(json_object_get(settings, "dropout")) != 0)
        return fail(error, "its model's dropout is not supported; set it to null");
    const json_t *longest = json_object_get(settings, "max_input_chars_per_word");
    *model = (WordModel){
        type->spell,
        .prefix = span_of(setting_text(settings, "continuing_subword_prefix", type->prefix)),
        .suffix = span_of(setting_text(settings, "end_of_word_suffix", "")),
        .longest_word = longest ? json_integer_value(longest) : 100,
        .fuses_unknown = setting_flag(settings, "fuse_unk", false),
        .falls_back_on_bytes = setting_flag(settings, "byte_fallback", false),
        .ignores_merges = setting_flag(settings, "ignore_merges", false),
    };
    if (!spellings_unpack(arena, spellings, &model->vocabulary, error) ||
        !merges_unpack(arena, merges, model->prefix, &model->vocabulary, error))
        return false;
    const char *unknown = setting_text(settings, "unk_token", type->unknown);
    model->unknown = unknown ? vocabulary_find(&model->vocabulary, span_of(unknown)) : -1;
    return !unknown || model->unknown >= 0 ||
           fail(error, "its unk_token '%.80s' is not in the vocab", unknown);
}
