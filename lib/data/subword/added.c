/* Reads added tokens, and finds them in a text. */
#include "data/subword/added.h"

#include "data/subword/vocabulary.h"

/* It bounds the work at each byte of a text. */
enum { LONGEST_ADDED = 1024 };

struct Twig {
    Twig *child, *sibling;
    const AddedToken *added; /* that ends here, or NULL */
    char byte;
};

static void insert(Arena *arena, Trie *trie, Span spelling, const AddedToken *added)
{
    Twig **place = &trie->roots[(uint8_t)spelling.data[0]];
    for (size_t i = 0; i < spelling.size; i++, place = &(*place)->child) {
        while (*place && (*place)->byte != spelling.data[i])
            place = &(*place)->sibling;
        if (!*place)
            *place = arena_copy(arena, &(Twig){.byte = spelling.data[i]}, sizeof(Twig));
        if (i + 1 == spelling.size && !(*place)->added)
            (*place)->added = added;
    }
}

bool added_tokens_read(Arena *arena, const json_t *list, const Steps *normalizer,
                       AddedTokens *added, Error *error)
{
    *added = (AddedTokens){.by_token = {arena}, .by_spelling = {arena}};
    Work work = work_new(LONGEST_ADDED, error);
    Growing buffers[2] = {0};
    for (size_t i = 0; i < json_array_size(list) && !failed(error); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *content = setting_text(entry, "content", "");
        AddedToken *one = NEW(arena, AddedToken);
        *one = (AddedToken){setting_id(json_object_get(entry, "id"), MOST_TOKENS, error),
                            span_of(content), setting_flag(entry, "single_word", false),
                            setting_flag(entry, "lstrip", false),
                            setting_flag(entry, "rstrip", false)};
        bool is_normal = setting_flag(entry, "normalized", !setting_flag(entry, "special", false));
        Span sought = is_normal ? steps_rewrite(&work, normalizer, (Piece){one->spelling}, buffers)
                                : one->spelling;
        one->spelling = (Span){arena_copy(arena, sought.data, sought.size), sought.size};
        if (!*content || sought.size > LONGEST_ADDED)
            fail(error, "added token %zu must have from 1 to %d bytes", i + 1, LONGEST_ADDED);
        else if (sought.size)
            insert(arena, is_normal ? &added->normalized : &added->raw, sought, one);
        map_put_bytes(&added->by_token, &one->token, sizeof one->token, one);
        map_put(&added->by_spelling, content, one);
        added->end = max_i64(added->end, one->token + 1);
    }
    arena_free(work.arena);
    return !failed(error);
}

static const AddedToken *longest_at(const Trie *trie, Span text, size_t start, size_t *end)
{
    const AddedToken *longest = NULL;
    const Twig *twig = trie->roots[(uint8_t)text.data[start]];
    for (size_t at = start; twig && at < text.size;) {
        if (twig->byte != text.data[at]) {
            twig = twig->sibling;
            continue;
        }
        at++;
        if (twig->added) {
            longest = twig->added;
            *end = at;
        }
        twig = twig->child;
    }
    return longest;
}

static bool touches_word(Span text, size_t start, size_t end)
{
    return (start && unicode_is_of_word(span_previous(text, &start))) ||
           (end < text.size && unicode_is_of_word(span_next(text, &end)));
}

Taken added_tokens_take(const Trie *trie, Span text, size_t *at)
{
    size_t from = *at;
    for (size_t start = from, end; start < text.size; start = end) {
        end = start + 1;
        const AddedToken *added = longest_at(trie, text, start, &end);
        if (!added || (added->is_single_word && touches_word(text, start, end)))
            continue;
        for (size_t next = start;
             added->strips_left && next > from && unicode_is_space(span_previous(text, &next));)
            start = next;
        for (size_t next = end;
             added->strips_right && next < text.size && unicode_is_space(span_next(text, &next));)
            end = next;
        *at = end;
        return (Taken){span_between(text, from, start), added->token};
    }
    *at = text.size;
    return (Taken){span_between(text, from, text.size), -1};
}
