/* Packs spellings and merges into two strings, which are quick to load, and indexes them. */
#include "data/subword/vocabulary.h"

#include "base/xxh64.h"

#include <string.h>

/* A token's number is written in base 64, with the 64 characters from '0' on but for '\'. */
enum { DIGIT_BITS = 6, DIGITS = 1 << DIGIT_BITS };

static Index index_new(Arena *arena, size_t count, Error *error)
{
    size_t size = 2;
    while (size < 2 * count)
        size *= 2;
    return (Index){arena_buffer(arena, size * sizeof(int32_t), error), size - 1};
}

static int32_t *spelling_slot(const Vocabulary *vocabulary, Span spelling)
{
    for (uint64_t at = xxh64(spelling.data, spelling.size);; at++) {
        int32_t *slot = &vocabulary->by_spelling.slots[at & vocabulary->by_spelling.mask];
        if (!*slot || (vocabulary->spellings[*slot - 1].size == spelling.size &&
                       span_starts_with(vocabulary->spellings[*slot - 1], spelling)))
            return slot;
    }
}

static int32_t *pair_slot(const Vocabulary *vocabulary, int32_t left, int32_t right)
{
    uint64_t pair = (uint64_t)left * MOST_TOKENS + (uint64_t)right;
    for (uint64_t at = pair * 0x9E3779B97F4A7C15U >> 36;; at++) {
        int32_t *slot = &vocabulary->by_pair.slots[at & vocabulary->by_pair.mask];
        if (!*slot || (vocabulary->merges[*slot - 1].left == left &&
                       vocabulary->merges[*slot - 1].right == right))
            return slot;
    }
}

int32_t vocabulary_find(const Vocabulary *vocabulary, Span spelling)
{
    return spelling.size > vocabulary->longest ? -1 : *spelling_slot(vocabulary, spelling) - 1;
}

int32_t vocabulary_rank(const Vocabulary *vocabulary, int32_t left, int32_t right)
{
    return *pair_slot(vocabulary, left, right) - 1;
}

static json_t *finish(Text *packed, Error *error)
{
    json_t *string = failed(error) ? NULL : json_stringn(text_string(packed), packed->length);
    if (!string)
        fail_memory(error, packed->length);
    arena_free(packed->arena);
    return string;
}

/* ---- Spellings ---- */

static void pack_spelling(Text *packed, const char *spelling)
{
    for (size_t length; spelling && *spelling; spelling += length) {
        length = 1 + strcspn(spelling + 1, " \\");
        if (*spelling == ' ' || *spelling == '\\')
            text_append_bytes(packed, "\\", 1);
        text_append_bytes(packed, spelling, length);
    }
    text_append_bytes(packed, " ", 1);
}

json_t *spellings_pack(json_t *vocab, Error *error)
{
    Text packed = {.arena = arena_new()};
    int64_t count = 0;
    const char *spelling;
    json_t *id;
    json_object_foreach(vocab, spelling, id) count =
        max_i64(count, setting_id(id, MOST_TOKENS, error) + 1);
    if (!count)
        fail(error, "its model has no vocab");
    const char **spellings = arena_buffer(packed.arena, (size_t)count * sizeof *spellings, error);
    if (failed(error))
        return finish(&packed, error);
    json_object_foreach(vocab, spelling, id)
    {
        const char **place = &spellings[json_integer_value(id)];
        if (*place)
            fail(error, "'%.80s' and '%.80s' have one id", *place, spelling);
        *place = spelling;
    }
    for (int64_t token = 0; token < count; token++)
        pack_spelling(&packed, spellings[token]);
    return finish(&packed, error);
}

bool spellings_unpack(Arena *arena, const json_t *packed, Vocabulary *vocabulary, Error *error)
{
    const char *text = json_string_value(packed);
    size_t size = json_string_length(packed), most = 0;
    for (size_t i = 0; i < size; i++)
        most += text[i] == ' ';
    if (!most || most > MOST_TOKENS)
        return fail(error, "its spellings are missing, or too many");
    *vocabulary = (Vocabulary){arena_buffer(arena, most * sizeof(Span), error),
                               .by_spelling = index_new(arena, most, error)};
    char *start = arena_buffer(arena, size, error), *end = start;
    for (size_t i = 0; i < size && !failed(error); i++) {
        if (text[i] != ' ') {
            i += text[i] == '\\';
            *end++ = text[i];
            continue;
        }
        Span spelling = vocabulary->spellings[vocabulary->count++] =
            (Span){start, (size_t)(end - start)};
        if (spelling.size)
            *spelling_slot(vocabulary, spelling) = vocabulary->count;
        if (spelling.size > vocabulary->longest)
            vocabulary->longest = spelling.size;
        start = end;
    }
    return !failed(error) && (start == end || fail(error, "its spellings are cut short"));
}

/* ---- Merges ---- */

static int digits_of(const Vocabulary *vocabulary)
{
    int digits = 1;
    while (vocabulary->count > 1 << digits * DIGIT_BITS)
        digits++;
    return digits;
}

static void pack_token(const Vocabulary *vocabulary, Span spelling, Text *packed, Error *error)
{
    int32_t token = vocabulary_find(vocabulary, spelling);
    if (token < 0)
        fail(error, "a merge has '%.*s', which is not in the vocab",
             (int)min_i64((int64_t)spelling.size, 80), spelling.data);
    for (int place = digits_of(vocabulary) - 1; place >= 0 && token >= 0; place--) {
        int digit = '0' + (token >> place * DIGIT_BITS) % DIGITS;
        text_append_bytes(packed, &(char){(char)(digit + (digit >= '\\'))}, 1);
    }
}

/* -1 if it is no token. */
static int32_t unpack_token(const Vocabulary *vocabulary, const char *text, int digits)
{
    int32_t token = 0;
    for (int i = 0; i < digits; i++) {
        int digit = (uint8_t)text[i] - '0' - (text[i] > '\\');
        if (digit < 0 || digit >= DIGITS || text[i] == '\\')
            return -1;
        token = token * DIGITS + digit;
    }
    return token < vocabulary->count ? token : -1;
}

/* A merge is "left right" or ["left", "right"]. */
json_t *merges_pack(const Vocabulary *vocabulary, const json_t *merges, Error *error)
{
    Text packed = {.arena = arena_new()};
    for (size_t i = 0; i < json_array_size(merges) && !failed(error); i++) {
        const json_t *merge = json_array_get(merges, i);
        const char *both = json_string_value(merge), *space = both ? strchr(both, ' ') : NULL;
        const char *left = space ? both : json_string_value(json_array_get(merge, 0)),
                   *right = space ? space + 1 : json_string_value(json_array_get(merge, 1));
        if (!left || !right) {
            fail(error, "merge %zu is not a pair of tokens", i + 1);
            break;
        }
        pack_token(vocabulary, space ? (Span){left, (size_t)(space - left)} : span_of(left),
                   &packed, error);
        pack_token(vocabulary, span_of(right), &packed, error);
    }
    return finish(&packed, error);
}

/* `room` holds two of the longest spelling. */
static int32_t find_merged(const Vocabulary *vocabulary, Merge merge, Span prefix, char *room)
{
    if (merge.left < 0 || merge.right < 0)
        return -1;
    Span left = vocabulary->spellings[merge.left], right = vocabulary->spellings[merge.right];
    if (span_starts_with(right, prefix))
        right = span_between(right, prefix.size, right.size);
    memcpy(mempcpy(room, left.data, left.size), right.data, right.size);
    return vocabulary_find(vocabulary, (Span){room, left.size + right.size});
}

bool merges_unpack(Arena *arena, const json_t *packed, Span prefix, Vocabulary *vocabulary,
                   Error *error)
{
    const char *text = json_string_value(packed);
    int digits = digits_of(vocabulary);
    size_t width = 2 * (size_t)digits, count = json_string_length(packed) / width;
    if (!text || json_string_length(packed) % width || count > MOST_TOKENS)
        return fail(error, "its merges are missing, cut short or too many");
    vocabulary->merges = arena_buffer(arena, count * sizeof(Merge), error);
    vocabulary->by_pair = index_new(arena, count, error);
    char *room = arena_buffer(arena, 2 * vocabulary->longest, error);
    for (size_t rank = 0; rank < count && !failed(error); rank++, text += width) {
        Merge merge = {unpack_token(vocabulary, text, digits),
                       unpack_token(vocabulary, text + digits, digits)};
        merge.merged = find_merged(vocabulary, merge, prefix, room);
        if (merge.merged < 0)
            return fail(error, "merge %zu makes no token of the vocab", rank + 1);
        vocabulary->merges[rank] = merge;
        *pair_slot(vocabulary, merge.left, merge.right) = (int32_t)rank + 1;
    }
    return !failed(error);
}
