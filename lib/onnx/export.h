/* Writes graphs as ONNX models. */
#pragma once

#include "io/bytecode.h"

enum { ONNX_OPSET = 17 };

/* Writes an inference graph, whose slots must be filled. Free dimensions stay free, initialisers
 * carry their state_dict names, and the properties become metadata_props. A graph that updates its
 * slots or draws random numbers is refused, as is a model past 2 GB. `path` may be "-". */
bool onnx_export(const char *path, const Bundle *bundle, Error *error);
