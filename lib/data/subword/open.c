/* Reads a tokenizer.json, by turning it into the form that a model keeps. */
#include "base/path.h"
#include "data/subword/vocab_txt.h"
#include "data/subword/vocabulary.h"
#include "data/tokenizer_kind.h"
#include "io/json/json_file.h"

/* Moves the vocab and the merges out of the model, and packs them. */
static bool pack(json_t *root, Error *error)
{
    json_t *model = json_object_get(root, "model");
    if (!json_is_object(model))
        return fail(error, "it has no model; give the tokenizer.json of a Hugging Face model");
    const char *type = word_model_type(model, error);
    json_t *spellings = type ? spellings_pack(json_object_get(model, "vocab"), error) : NULL;
    Arena *scratch = arena_new();
    Vocabulary vocabulary;
    if (spellings && spellings_unpack(scratch, spellings, &vocabulary, error))
        json_object_set_new(root, "merges",
                            merges_pack(&vocabulary, json_object_get(model, "merges"), error));
    arena_free(scratch);
    json_object_set_new(root, "spellings", spellings);
    json_object_set_new(model, "type", json_string(type));
    json_object_del(model, "vocab");
    json_object_del(model, "merges");
    return !failed(error);
}

/* It is a spelling, or an added token in full. */
static void adopt_name(json_t *root, const json_t *source, const char *key)
{
    const char *spelling =
        setting_text(source, key, setting_text(json_object_get(source, key), "content", NULL));
    if (spelling)
        json_object_set_new(root, key, json_string(spelling));
}

const Tokenizer *tokenizer_parse(Arena *arena, const File *file, const File *config, Error *error)
{
    Arena *scratch = arena_new();
    json_t *settings = config ? json_file_parse(scratch, config, error) : NULL;
    json_t *root = path_has_extension(file->name, "txt")
                       ? json_adopt(scratch, vocab_txt_read(file, settings, error))
                       : json_file_parse(scratch, file, error);
    const Tokenizer *tokenizer = NULL;
    if (!failed(error)) {
        adopt_name(root, json_object_get(root, "padding"), "pad_token");
        adopt_name(root, settings, "pad_token");
        adopt_name(root, settings, "eos_token");
        tokenizer = pack(root, error) ? subword_kind.load(arena, root, error) : NULL;
        error_prefix(error, "%s", file->name);
    }
    arena_free(scratch);
    return tokenizer;
}

const char *tokenizer_file_in(const char *folder)
{
    static const char *const names[] = {"tokenizer.json", "vocab.txt", NULL};
    Arena *scratch = arena_new();
    const char *const *name = names;
    while (*name && !path_exists(path_join(scratch, folder, *name)))
        name++;
    arena_free(scratch);
    return *name;
}

const Tokenizer *tokenizer_open(Arena *arena, const char *path, Error *error)
{
    bool is_folder = path_is_folder(path);
    const char *name = is_folder ? tokenizer_file_in(path) : NULL;
    if (is_folder && !name) {
        fail(error,
             "%s has no tokenizer.json or vocab.txt; give the folder of a model that has one",
             path);
        return NULL;
    }
    Arena *scratch = arena_new();
    path = name ? path_join(scratch, path, name) : path;
    const char *beside = path_join(scratch, path_folder(scratch, path), "tokenizer_config.json");
    bool has_config = path_is_file(beside);
    File file, config;
    const Tokenizer *tokenizer =
        file_read(scratch, path, &file, error) &&
                (!has_config || file_read(scratch, beside, &config, error))
            ? tokenizer_parse(arena, &file, has_config ? &config : NULL, error)
            : NULL;
    arena_free(scratch);
    return tokenizer;
}
