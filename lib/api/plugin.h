/* Plugins: shared libraries of custom ops. */
#pragma once

#include "base/error.h"

/* Runs the library's code, and registers its ops for the life of the process. `path` is a file's,
 * and is not searched for. Only the user may name it, never a model. */
bool plugin_load(const char *path, Error *error);
