/* Finds the state_dict in a file of weights. */
#include "io/weights/weights.h"

#include "base/map.h"
#include "base/text.h"
#include "io/array/npz.h"
#include "io/bytes.h"
#include "io/format.h"
#include "io/weights/safetensors.h"
#include "io/weights/torch.h"

#define PARALLEL_PREFIX "module."
#define COMPILED_PREFIX "_orig_mod."

enum { MAX_WRAPPERS = 4, LONGEST_NAME = 1024, KEYS_SHOWN = 8 };

static const char *const wrappers[] = {"model", "state_dict", "model_state_dict"};

/* torch.compile may have wrapped the model or any module in it. */
static const char *without_compiled(Arena *arena, const char *name)
{
    Text plain = {.arena = arena};
    while (*name) {
        size_t length = strcspn(name, ".");
        length += name[length] == '.';
        if (!text_starts_with(name, COMPILED_PREFIX))
            text_append_bytes(&plain, name, length);
        name += length;
    }
    return text_string(&plain);
}

/* The length of the "module." that all the names begin with, as often as they do. */
static size_t parallel_prefix_length(const NamedTensors *tensors)
{
    size_t shortest = tensors->count ? SIZE_MAX : 0;
    LIST_EACH (named, tensors) {
        size_t length = 0;
        while (length < shortest && text_starts_with(named->name + length, PARALLEL_PREFIX))
            length += strlen(PARALLEL_PREFIX);
        shortest = length;
    }
    return shortest;
}

NamedTensors weights_prefixed_like(Arena *arena, const NamedTensors *weights,
                                   const NamedTensors *own)
{
    int length = (int)parallel_prefix_length(own);
    if (!length || parallel_prefix_length(weights))
        return *weights;
    NamedTensors prefixed = {0};
    LIST_EACH (named, weights)
        LIST_PUSH(
            arena, &prefixed,
            (NamedTensor){text_format(arena, "%.*s%s", length, own->items[0].name, named->name),
                          named->tensor});
    return prefixed;
}

static bool strip_prefixes(Arena *arena, const char *file, NamedTensors *tensors, Error *error)
{
    LIST_EACH (named, tensors) {
        if (strnlen(named->name, LONGEST_NAME) == LONGEST_NAME)
            return fail(error, "%s: the name %.60s... is too long", file, named->name);
        named->name = without_compiled(arena, named->name);
    }
    size_t length = parallel_prefix_length(tensors);
    LIST_EACH (named, tensors)
        named->name += length;

    Map seen = {.arena = arena};
    LIST_EACH (named, tensors) {
        if (map_get(&seen, named->name))
            return fail(error, "%s: two tensors are named %s; keep one", file, named->name);
        map_put(&seen, named->name, named);
    }
    return true;
}

static bool is_named_tensor(const DocumentEntry *entry)
{
    return entry->key->kind == DOCUMENT_STRING && entry->value->kind == DOCUMENT_TENSOR;
}

/* Only the first entry is looked at, so a search of many dicts stays quick. */
static bool begins_as_state_dict(const Document *document)
{
    return document->kind == DOCUMENT_DICT && document->entries.count &&
           is_named_tensor(&document->entries.items[0]);
}

/* The dict under a usual key; failing that, the only one that looks like a state_dict. */
static const Document *unwrap(const Document *dict)
{
    for (int i = 0; i < COUNT_OF(wrappers); i++)
        if (document_get(dict, wrappers[i], DOCUMENT_DICT))
            return document_get(dict, wrappers[i], DOCUMENT_DICT);
    const Document *found = NULL;
    LIST_EACH (entry, &dict->entries) {
        bool is_extra_state = entry->key->kind == DOCUMENT_STRING &&
                              text_ends_with(entry->key->string, "_extra_state");
        if (!begins_as_state_dict(entry->value) || is_extra_state)
            continue;
        if (found)
            return NULL;
        found = entry->value;
    }
    return found;
}

static bool fail_to_choose(Arena *arena, const Document *dict, const char *name, Error *error)
{
    Text keys = {.arena = arena};
    for (int i = 0; i < dict->entries.count && i < KEYS_SHOWN; i++) {
        const Document *key = dict->entries.items[i].key;
        text_append(&keys, "%s%.60s", i ? ", " : "",
                    key->kind == DOCUMENT_STRING ? key->string : "?");
    }
    return fail(error,
                "%s: cannot tell which of its entries (%s%s) is the state_dict; save that alone, "
                "or under the key \"model\"",
                name, text_string(&keys), dict->entries.count > KEYS_SHOWN ? ", ..." : "");
}

bool weights_of_document(Arena *arena, const Document *document, const char *name,
                         NamedTensors *tensors, Error *error)
{
    *tensors = (NamedTensors){0};
    if (document->kind != DOCUMENT_DICT)
        return fail(error,
                    "%s: this holds no dict; write it with torch.save(model.state_dict(), "
                    "path)",
                    name);
    for (int depth = 0; depth < MAX_WRAPPERS; depth++) {
        const Document *inner = unwrap(document);
        if (!inner)
            break;
        document = inner;
    }
    LIST_EACH (entry, &document->entries)
        if (is_named_tensor(entry))
            LIST_PUSH(arena, tensors, (NamedTensor){entry->key->string, *entry->value->tensor});
    if (tensors->count == 0 && document->entries.count > 0)
        return fail_to_choose(arena, document, name, error);
    return strip_prefixes(arena, name, tensors, error);
}

static bool fail_not_weights(const File *file, FileFormat format, Error *error)
{
    if (STARTS_WITH(file, "version https://git-lfs"))
        return fail(error, "%s: this is a Git LFS pointer; fetch the weights with 'git lfs pull'",
                    file->name);
    if (format == FORMAT_BYTECODE)
        return fail(error,
                    "%s: this is bytecode; give its run's best.pt, or what `tch export "
                    "--safetensors` makes of it",
                    file->name);
    return fail(error, "%s: this is %s; weights come from torch.save, safetensors or numpy.savez",
                file->name, file->size ? format_title(format) : "an empty file");
}

bool weights_read(Arena *arena, const File *file, NamedTensors *tensors, Error *error)
{
    FileFormat format = format_of(file);
    if (format == FORMAT_TORCH || format == FORMAT_TORCHSCRIPT || format == FORMAT_ZIP) {
        const Document *document = torch_read(arena, file, CHECKSUMS_VERIFY, error);
        return document && weights_of_document(arena, document, file->name, tensors, error);
    }
    bool done;
    if (format == FORMAT_SAFETENSORS)
        done = safetensors_read(arena, file, tensors, error);
    else if (format == FORMAT_SAFETENSORS_INDEX)
        done = safetensors_read_index(arena, file, tensors, error);
    else if (format == FORMAT_NPZ)
        done = npz_read(arena, file, ARRAY_ALIGNED, tensors, error);
    else
        done = fail_not_weights(file, format, error);
    return done && strip_prefixes(arena, file->name, tensors, error);
}
