/* Builds documents, and looks things up in them. */
#include "io/weights/document.h"

#include "base/map.h"
#include "base/text.h"

static Document *keep(Arena *arena, Document document)
{
    return arena_copy(arena, &document, sizeof document);
}

Document *document_new(Arena *arena, DocumentKind kind)
{
    Document *document = NEW(arena, Document);
    document->kind = kind;
    return document;
}

Document *document_bool(Arena *arena, bool value)
{
    return keep(arena, (Document){DOCUMENT_BOOL, .integer = value});
}

Document *document_int(Arena *arena, int64_t value)
{
    return keep(arena, (Document){DOCUMENT_INT, .integer = value});
}

Document *document_float(Arena *arena, double value)
{
    return keep(arena, (Document){DOCUMENT_FLOAT, .real = value});
}

Document *document_string(Arena *arena, const char *value)
{
    return keep(arena, (Document){DOCUMENT_STRING, .string = text_copy(arena, value)});
}

Document *document_tensor(Arena *arena, const Tensor *tensor)
{
    const Tensor *view = arena_copy(arena, tensor, sizeof *tensor);
    return keep(arena, (Document){DOCUMENT_TENSOR, .tensor = view});
}

Document *document_of_tensors(Arena *arena, const NamedTensors *tensors)
{
    Document *dict = document_new(arena, DOCUMENT_DICT);
    LIST_EACH (named, tensors)
        document_put(arena, dict, named->name, document_tensor(arena, &named->tensor));
    return dict;
}

void document_append(Arena *arena, Document *sequence, Document *item)
{
    LIST_PUSH(arena, &sequence->items, item);
}

void document_put(Arena *arena, Document *dict, const char *key, Document *value)
{
    document_put_entry(arena, dict, document_string(arena, key), value);
}

void document_put_entry(Arena *arena, Document *dict, Document *key, Document *value)
{
    LIST_PUSH(arena, &dict->entries, (DocumentEntry){key, value});
}

static const Document *if_kind(const Document *document, DocumentKind kind)
{
    return document->kind == kind ? document : NULL;
}

const Document *document_get(const Document *dict, const char *key, DocumentKind kind)
{
    if (!dict || dict->kind != DOCUMENT_DICT)
        return NULL;
    for (int i = dict->entries.count - 1; i >= 0; i--) {
        const DocumentEntry *entry = &dict->entries.items[i];
        if (entry->key->kind == DOCUMENT_STRING && text_equal(entry->key->string, key))
            return if_kind(entry->value, kind);
    }
    return NULL;
}

int document_length(const Document *sequence)
{
    bool has_items =
        sequence && (sequence->kind == DOCUMENT_TUPLE || sequence->kind == DOCUMENT_LIST);
    return has_items ? sequence->items.count : 0;
}

const Document *document_at(const Document *sequence, int index, DocumentKind kind)
{
    bool present = index >= 0 && index < document_length(sequence);
    return present ? if_kind(sequence->items.items[index], kind) : NULL;
}

/* `copies` has the tensors so far by their old address. */
static Document *copy_tensor(Map *copies, const Tensor *tensor, Error *error)
{
    Document *copy = map_get_bytes(copies, &tensor->data, sizeof tensor->data);
    if (copy && tensor_count(tensor))
        return copy;
    Tensor clone = *tensor;
    tensor_clone(copies->arena, tensor, tensor->dtype, &clone, error);
    copy = document_tensor(copies->arena, &clone);
    map_put_bytes(copies, &tensor->data, sizeof tensor->data, copy);
    return copy;
}

static Document *copy_tree(Map *copies, const Document *document, Error *error)
{
    Arena *arena = copies->arena;
    if (document->kind == DOCUMENT_TENSOR)
        return copy_tensor(copies, document->tensor, error);
    if (document->kind == DOCUMENT_STRING)
        return document_string(arena, document->string);
    Document *copy = document_new(arena, document->kind);
    if (document->kind == DOCUMENT_DICT) {
        LIST_EACH (entry, &document->entries)
            document_put_entry(arena, copy, copy_tree(copies, entry->key, error),
                               copy_tree(copies, entry->value, error));
    } else if (document->kind == DOCUMENT_LIST || document->kind == DOCUMENT_TUPLE) {
        LIST_EACH (item, &document->items)
            document_append(arena, copy, copy_tree(copies, *item, error));
    } else {
        *copy = *document;
    }
    return copy;
}

Document *document_copy(Arena *arena, const Document *document, Error *error)
{
    Document *copy = copy_tree(&(Map){.arena = arena}, document, error);
    return failed(error) ? NULL : copy;
}
