/* Opens weights in any format as a state_dict. */
#pragma once

#include "base/file.h"
#include "io/weights/document.h"

/* Reads a torch.save file, a checkpoint, safetensors (or their index) or an .npz. It sees through
 * a "model" or "state_dict" wrapper, and the prefixes that DataParallel and torch.compile add. The
 * tensors are read-only, may be strided, and may point into `file`. */
bool weights_read(Arena *arena, const File *file, NamedTensors *tensors, Error *error);

/* The same, from what torch_read gave. `name` is the file's, for messages. */
bool weights_of_document(Arena *arena, const Document *document, const char *name,
                         NamedTensors *tensors, Error *error);

/* Gives the prefix of DataParallel back, for a model whose `own` names all begin with it. */
NamedTensors weights_prefixed_like(Arena *arena, const NamedTensors *weights,
                                   const NamedTensors *own);
