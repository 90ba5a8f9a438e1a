/* Where the Hugging Face hub and its cache are, by the variables that huggingface_hub reads. */
#pragma once

#include "base/arena.h"

typedef struct {
    const char *endpoint;    /* a URL with no slash at its end */
    const char *cache;       /* an absolute path */
    const char *token;       /* may be NULL */
    const char *authorities; /* a file of certificates in place of the system's; may be NULL */
    long patience;           /* the seconds for which a transfer may stand still */
    bool is_offline;
} Hub;

bool hub_of_environment(Arena *arena, Hub *hub, Error *error);
