/* JSON that holds tensors' elements under the key "data". Jansson would spend forty bytes and an
 * allocation on each, so those arrays are kept from it and read straight into their tensors. */
#pragma once

#include "base/file.h"
#include "tensor/tensor.h"

#include <jansson.h>

typedef struct {
    json_t *root; /* an object, with a stand-in for each of those arrays */
    LIST(File) arrays;
} JsonData;

/* The result lasts as long as the arena and the text. */
bool json_data_parse(Arena *arena, const File *text, JsonData *parsed, Error *error);

/* Gives a tensor that has only its dtype and sizes the elements that `stand_in` stands for. They
 * are in row-major order, flat or nested. */
bool json_data_read(Arena *arena, const JsonData *parsed, const json_t *stand_in, Tensor *tensor,
                    Error *error);
