/* Writes graphs as ONNX models. */
#pragma once

#include "io/bytecode/bytecode.h"

enum { ONNX_OLDEST_OPSET = 13, ONNX_USUAL_OPSET = 17, ONNX_NEWEST_OPSET = 26 };

typedef struct {
    int opset;           /* within the bounds above; 0 for the usual one */
    size_t largest_file; /* 0 for the 2 GB that a protobuf can hold */
    bool wrote_data;     /* set by the export, if the weights went to onnx_data_path */
} OnnxExport;

/* Where the weights of a model that is too large for one file go: beside it. */
const char *onnx_data_path(Arena *arena, const char *path);

/* Writes an inference graph, whose slots must be filled. Free dimensions stay free, initialisers
 * carry their state_dict names, and the properties become metadata_props. All that the opset cannot
 * express is refused in one message. `path` may be "-", if the model fits in one file. */
bool onnx_export(const char *path, const Bundle *bundle, OnnxExport *options, Error *error);
