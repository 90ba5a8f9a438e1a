/* What check.c and check.cu share. */
#pragma once

#include "tensor/cuda/fault.h"

#include <stdbool.h>

typedef struct {
    const bool *holds;
    bool *y;
    int64_t count;
    FaultSite site;
} Check;
