/* Finds the model file for a hub folder, and fills its args from the folder's JSON. */
#include "model/hub/folder.h"

#include "base/path.h"
#include "lang/config/edit.h"
#include "model/digits.h"

#include <string.h>

#define OWN_MODEL "model.ini"
#define INCLUDE "\ninclude = "

static const struct {
    const char *path;
    const unsigned char *text;
} shipped[] = {
#include "architecture_list.h"
};

/* Each of these files, whole, fills an arg. */
static const struct {
    const char *arg, *file;
} companions[] = {
    {"preprocessor_config", "preprocessor_config.json"},
    {"sentence_modules", "modules.json"},
    {"sentence_pooling", "1_Pooling/config.json"},
};

static const char *shipped_text(const char *path)
{
    for (int i = 0; i < COUNT_OF(shipped); i++)
        if (text_equal(shipped[i].path, path))
            return (const char *)shipped[i].text;
    return NULL;
}

static Config *overlay(Config *base, const Config *later, Error *error)
{
    if (!base || !later)
        return NULL;
    LIST_EACH (each, &later->sections) {
        Section *section = config_open_section(base, (*each)->name, (*each)->place, error);
        if (!section)
            return NULL;
        if ((*each)->parameters.text)
            section->parameters = (*each)->parameters;
        LIST_EACH (entry, &(*each)->entries)
            config_put(base, section, *entry, error);
    }
    return failed(error) ? NULL : base;
}

/* A shipped file includes at most one other. */
static Config *read_shipped(Arena *arena, const char *path, Error *error)
{
    char *text = text_copy(arena, shipped_text(path));
    char *line = strstr(text, INCLUDE);
    if (!line)
        return config_parse(arena, path, text, error);
    const char *name = line + strlen(INCLUDE);
    const char *included =
        path_join(arena, path_folder(arena, path), text_slice(arena, name, strcspn(name, "\n")));
    line[1] = '#';
    Config *base = read_shipped(arena, included, error);
    return overlay(base, config_parse(arena, path, text, error), error);
}

static bool is_architecture(const char *path)
{
    const char *text = shipped_text(path);
    return text && (!text_starts_with(path, "models/hub/") || strstr(text, "\narchitectures "));
}

static Config *refuse_architecture(const HubFolder *folder, const char *name, const char *shelf)
{
    Arena *arena = folder->job->arena;
    Text known = {.arena = arena};
    for (int i = 0; i < COUNT_OF(shipped); i++)
        if (text_equal(path_folder(arena, shipped[i].path), shelf) &&
            is_architecture(shipped[i].path))
            text_append(&known, "%s%s", known.length ? ", " : "",
                        path_stem(arena, shipped[i].path));
    fail(folder->job->error,
         "%s: the architecture '%.100s' is not among %s; write it as " OWN_MODEL
         " in that folder, as tch-hub(7) explains",
         folder->config_path, name, text_string(&known));
    return NULL;
}

static Config *choose(const HubFolder *folder, Fence *fence)
{
    Arena *arena = folder->job->arena;
    Error *error = folder->job->error;
    File own;
    if (hub_folder_read(folder, OWN_MODEL, &own))
        return config_of_model(arena, &own, fence, error);
    const char *timm = json_string_value(json_object_get(folder->config, "architecture"));
    const char *name =
        timm ? timm : json_string_value(json_object_get(folder->config, "model_type"));
    if (!name)
        fail(error, "%s has no model_type; give a folder that transformers or timm has saved",
             folder->config_path);
    if (!name || failed(error))
        return NULL;
    const char *shelf = timm ? "models" : "models/hub";
    const char *path = text_format(arena, "%s/%s.ini", shelf, name);
    if (strchr(name, '/') || !is_architecture(path))
        return refuse_architecture(folder, name, shelf);
    Config *config = read_shipped(arena, path, error);
    return timm ? overlay(config, read_shipped(arena, "models/hub/timm.ini", error), error)
                : config;
}

static void spell_real(double number, Text *text)
{
    char digits[DIGITS_SIZE + 1] = {0};
    digits[digits_of_double(number, digits)] = '\0';
    text_append(text, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

/* As a literal of the model language. */
static void spell(json_t *value, Text *text)
{
    if (json_is_object(value)) {
        text_append(text, "{");
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            text_append(text, "%s: ", text_quote(text->arena, json_object_iter_key(at)));
            spell(json_object_iter_value(at), text);
            text_append(text, "%s", json_object_iter_next(value, at) ? ", " : "");
        }
        text_append(text, "}");
    } else if (json_is_array(value)) {
        text_append(text, "[");
        for (size_t i = 0; i < json_array_size(value); i++) {
            text_append(text, "%s", i ? ", " : "");
            spell(json_array_get(value, i), text);
        }
        text_append(text, "]");
    } else if (json_is_string(value)) {
        text_append(text, "%s", text_quote(text->arena, json_string_value(value)));
    } else if (json_is_integer(value)) {
        text_append(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        spell_real(json_real_value(value), text);
    } else {
        text_append(text, json_is_null(value) ? "None" : json_is_true(value) ? "True" : "False");
    }
}

static json_t *value_of_arg(const HubFolder *folder, const char *arg)
{
    for (int i = 0; i < COUNT_OF(companions); i++)
        if (text_equal(companions[i].arg, arg))
            return hub_folder_json(folder, companions[i].file);
    return json_object_get(folder->config, arg);
}

/* Not by overrides, whose strings would pass the fence as paths. */
static void fill_args(const HubFolder *folder, const Section *args)
{
    for (int i = 0; args && i < args->entries.count; i++) {
        Entry *entry = args->entries.items[i];
        json_t *value = entry->parameters.text ? NULL : value_of_arg(folder, entry->key);
        if (!value)
            continue;
        Text text = {.arena = folder->job->arena};
        spell(value, &text);
        entry->value.text = text_string(&text);
    }
}

Config *hub_architecture(const HubFolder *folder, Fence *fence)
{
    Config *config = choose(folder, fence);
    if (!config)
        return NULL;
    config->name = path_folder(config->arena, folder->config_path);
    config->fence = fence;
    fill_args(folder, config_section(config, "args"));
    return failed(folder->job->error) ? NULL : config;
}
