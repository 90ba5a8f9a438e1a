/* Reads the hub's lists of files, and picks those that are worth fetching. */
#include "pull/listing.h"

#include <ctype.h>
#include <fnmatch.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>

bool is_inner_path(const char *path)
{
    for (const char *c = path; *c; c++)
        if (iscntrl((unsigned char)*c) || *c == '\\' || c - path >= PATH_MAX)
            return false;
    for (const char *part = path;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length)
            return false;
        part += length;
        if (!*part)
            return true;
    }
}

bool is_hash(const char *text, size_t digits)
{
    return text && strspn(text, "0123456789abcdef") == digits && !text[digits];
}

/* ---- Reading ---- */

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool fail_answer(const File *answer, const char *fault, Error *error)
{
    return fail(error, "%s: the answer %s; check that HF_ENDPOINT names a hub", answer->name,
                fault);
}

const char *listing_read_commit(Arena *arena, const File *answer, Error *error)
{
    json_t *model = json_loadb((const char *)answer->data, answer->size, 0, NULL);
    const char *commit = text_at(model, "sha");
    commit = is_hash(commit, SHA1_DIGITS) ? text_copy(arena, commit) : NULL;
    json_decref(model);
    if (!commit)
        fail_answer(answer, "names no commit", error);
    return commit;
}

/* The hub stars out the hashes of a gated model's large files, for those who may not read them. */
static bool read_file(Arena *arena, const File *answer, const json_t *item, Listing *listing,
                      Error *error)
{
    const char *path = text_at(item, "path");
    const json_t *large = json_object_get(item, "lfs"), *size = json_object_get(item, "size");
    const char *hash = text_at(json_is_object(large) ? large : item, "oid");
    if (!path || !is_inner_path(path))
        return fail_answer(answer, "names a file that would not lie in the model's folder", error);
    bool is_hidden = hash && hash[0] == '*';
    if (!json_is_integer(size) || json_integer_value(size) < 0 ||
        !(is_hidden || is_hash(hash, json_is_object(large) ? SHA256_DIGITS : SHA1_DIGITS)))
        return fail_answer(answer, text_format(arena, "has no size or hash for %s", path), error);
    LIST_PUSH(arena, listing,
              (HubFile){text_copy(arena, path), is_hidden ? NULL : text_copy(arena, hash),
                        json_integer_value(size)});
    return true;
}

bool listing_read_page(Arena *arena, const File *answer, Listing *listing, Error *error)
{
    json_t *items = json_loadb((const char *)answer->data, answer->size, 0, NULL);
    if (!json_is_array(items))
        fail_answer(answer, "is no list of files", error);
    for (size_t i = 0; i < json_array_size(items) && !failed(error); i++) {
        const json_t *item = json_array_get(items, i);
        const char *type = text_at(item, "type");
        if (!type || !text_equal(type, "directory"))
            read_file(arena, answer, item, listing, error);
    }
    json_decref(items);
    return !failed(error);
}

/* ---- Choosing ---- */

/* One way to store a thing: a file, and the pattern of any that go with it. */
typedef struct {
    const char *file, *companions;
} Form;

/* Of each of these two tables, only the first form that is there is fetched. */
static const Form weights[] = {
    {"model.safetensors"},
    {"model.safetensors.index.json", "model*-of-*.safetensors"},
    {"pytorch_model.bin"},
    {"model.bin"},
    {"model.onnx", "model.onnx?data*"},
    {"onnx/model.onnx", "onnx/model.onnx?data*"},
    {0},
};

static const Form vocabularies[] = {
    {"tokenizer.json"},
    {"vocab.txt"},
    {"vocab.json", "merges.txt"},
    {0},
};

/* The numbered folders are the modules of sentence-transformers. */
static const char *const settings[] = {
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "[0-9]_*/config.json",
    "[0-9]_*/model.safetensors",
};

static bool mark(const Listing *all, const char *glob, bool *is_chosen)
{
    bool matches = false;
    for (int i = 0; i < all->count; i++)
        if (fnmatch(glob, all->items[i].path, 0) == 0)
            matches = is_chosen[i] = true;
    return matches;
}

static bool mark_first(const Listing *all, const Form *form, bool *is_chosen)
{
    while (form->file && !mark(all, form->file, is_chosen))
        form++;
    if (form->companions)
        mark(all, form->companions, is_chosen);
    return form->file;
}

static void mark_needed(const Listing *all, const char *name, bool *is_chosen, Error *error)
{
    if (!mark_first(all, weights, is_chosen))
        fail(error, "%s has no weights under a usual name; name its files with --file", name);
    mark_first(all, vocabularies, is_chosen);
    for (int i = 0; i < COUNT_OF(settings); i++)
        mark(all, settings[i], is_chosen);
}

static void fail_unmatched(const Listing *all, const char *glob, const char *name, Error *error)
{
    Suggestion suggestion = {.word = glob};
    LIST_EACH (file, all)
        suggestion_offer(&suggestion, file->path);
    fail(error, "%s has no file '%s'%s", name, glob, suggestion_hint(&suggestion));
}

Listing listing_choose(Arena *arena, const Listing *all, const Words *globs, const char *name,
                       Error *error)
{
    bool *is_chosen = NEW_ARRAY(arena, bool, all->count);
    if (globs->count == 0)
        mark_needed(all, name, is_chosen, error);
    LIST_EACH (glob, globs)
        if (!mark(all, *glob, is_chosen))
            fail_unmatched(all, *glob, name, error);
    Listing chosen = {0};
    for (int i = 0; i < all->count; i++)
        if (is_chosen[i])
            LIST_PUSH(arena, &chosen, all->items[i]);
    return chosen;
}
