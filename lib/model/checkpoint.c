/* Writes a model into a checkpoint's dict, and finds it there again. */
#include "model/checkpoint.h"

#include "io/weights/torch.h"
#include "io/weights/weights.h"
#include "model/state.h"

#include <inttypes.h>

Document *checkpoint_describe_properties(Arena *arena, const Properties *properties)
{
    Document *dict = document_new(arena, DOCUMENT_DICT);
    LIST_EACH (property, properties)
        document_put(arena, dict, property->key, document_string(arena, property->value));
    return dict;
}

Properties checkpoint_read_properties(Arena *arena, const Document *dict)
{
    Properties properties = {0};
    LIST_EACH (entry, &dict->entries)
        if (entry->key->kind == DOCUMENT_STRING && entry->value->kind == DOCUMENT_STRING)
            LIST_PUSH(arena, &properties, (Property){entry->key->string, entry->value->string});
    return properties;
}

Document *checkpoint_new(Arena *arena, const char *config, const Bundle *bundle, int64_t step)
{
    Document *checkpoint = document_new(arena, DOCUMENT_DICT);
    Document *properties = checkpoint_describe_properties(arena, &bundle->properties);
    NamedTensors weights = state_tensors(arena, &bundle->state);
    document_put(arena, checkpoint, "tch_format", document_int(arena, CHECKPOINT_FORMAT));
    document_put(arena, checkpoint, "config", document_string(arena, config));
    document_put(arena, checkpoint, "properties", properties);
    document_put(arena, checkpoint, "model", document_of_tensors(arena, &weights));
    document_put(arena, checkpoint, "step", document_int(arena, step));
    return checkpoint;
}

bool is_checkpoint(const Document *document)
{
    return document_get(document, "tch_format", DOCUMENT_INT) != NULL;
}

bool checkpoint_of_document(Arena *arena, const Document *document, const char *name,
                            Checkpoint *checkpoint, Error *error)
{
    *checkpoint = (Checkpoint){0};
    const Document *format = document_get(document, "tch_format", DOCUMENT_INT);
    const Document *config = document_get(document, "config", DOCUMENT_STRING);
    const Document *properties = document_get(document, "properties", DOCUMENT_DICT);
    const Document *step = document_get(document, "step", DOCUMENT_INT);
    if (!format)
        return fail(error, "%s holds weights but no model; give its model file, and this with -w",
                    name);
    if (format->integer > CHECKPOINT_FORMAT)
        return fail(error,
                    "%s is a checkpoint of format %" PRId64 ", and this tch reads up to %d; "
                    "upgrade tch",
                    name, format->integer, CHECKPOINT_FORMAT);
    if (!config || !properties || !step)
        return fail(error, "%s is damaged: it lacks its config, properties or step", name);

    checkpoint->step = step->integer;
    checkpoint->loaded = document_get(document, "loaded", DOCUMENT_LIST);
    checkpoint->properties = checkpoint_read_properties(arena, properties);
    checkpoint->config = config_parse(arena, name, config->string, error);
    const Document *average = document_get(document, "ema", DOCUMENT_DICT);
    return checkpoint->config && weights_of_document(arena, average ? average : document, name,
                                                     &checkpoint->weights, error);
}

bool checkpoint_read(Arena *arena, const File *file, Checkpoint *checkpoint, Error *error)
{
    const Document *document = torch_read(arena, file, CHECKSUMS_VERIFY, error);
    return document && checkpoint_of_document(arena, document, file->name, checkpoint, error);
}
