/* The batch files of CIFAR-10, in its binary version and its pickled one. */
#pragma once

#include "base/file.h"

enum { CIFAR_CLASSES = 10, CIFAR_SIDE = 32, CIFAR_IMAGE_SIZE = 3 * CIFAR_SIDE * CIFAR_SIDE };

typedef struct {
    int64_t count;
    uint8_t *labels;       /* each is below CIFAR_CLASSES */
    const uint8_t *pixels; /* in the file: [3, side, side] for each image */
    size_t stride;         /* from one image to the next */
} CifarBatch;

bool cifar_read(Arena *arena, const File *file, CifarBatch *batch, Error *error);
