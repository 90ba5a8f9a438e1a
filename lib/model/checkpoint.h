/* The part of a checkpoint that makes it a model. Training adds the rest; see tch-train(5). */
#pragma once

#include "io/weights/document.h"
#include "model/model.h"

/* Grows when a reader of the old format would misread the new one. */
enum { CHECKPOINT_FORMAT = 1 };

typedef struct {
    Config *config;
    NamedTensors weights; /* their moving average, if it has one */
    int64_t step;
    Properties properties;
    const Document *loaded; /* what load_describe gave */
} Checkpoint;

/* A dict of the format, the config's text, the bundle's properties, views of its weights, and the
 * step. */
Document *checkpoint_new(Arena *arena, const char *config, const Bundle *bundle, int64_t step);

/* Whether what torch_read gave is a checkpoint of ours, in any version of the format. */
bool is_checkpoint(const Document *document);
/* `name` is the file's. The results may point into the document. */
bool checkpoint_of_document(Arena *arena, const Document *document, const char *name,
                            Checkpoint *checkpoint, Error *error);
bool checkpoint_read(Arena *arena, const File *file, Checkpoint *checkpoint, Error *error);

/* Properties as a dict of strings, and back. */
Document *checkpoint_describe_properties(Arena *arena, const Properties *properties);
Properties checkpoint_read_properties(Arena *arena, const Document *dict);
