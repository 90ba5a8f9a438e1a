/* Runs of elements as files hold them: what all the array formats have in common. */
#pragma once

#include "base/file.h"
#include "tensor/tensor.h"

typedef enum {
    /* Elements are aligned, as in any tensor; an array that lies unaligned is copied. */
    ARRAY_ALIGNED,
    /* No copy is made for alignment's sake, so the caller may touch the data only with memcpy. */
    ARRAY_ANY_ADDRESS,
} ArrayAlignment;

typedef struct {
    DType dtype;
    bool as_unsigned; /* of an int16, int32 or int64, which is then read as the next wider dtype */
    bool big_endian;
} ElementEncoding;

/* A row of a format's table of element types. A table ends with a row of zeros. */
typedef struct {
    const char *name;
    ElementEncoding encoding;
} ElementType;

/* NULL when the table lacks the name. */
const ElementEncoding *element_type_find(const ElementType *table, const char *name);
/* NULL when the format cannot hold the dtype. */
const char *element_type_name(const ElementType *table, DType dtype);

/* A row-major array in a file, with nothing checked yet. */
typedef struct {
    ElementEncoding encoding;
    int64_t rank;
    int64_t sizes[MAX_RANK];
    const uint8_t *data;
    size_t available; /* the bytes at `data`; more than the array needs is no error */
} Elements;

/* Adds a dimension. Too many are counted, so that elements_read can refuse them. */
void elements_add_size(Elements *elements, int64_t size);

/* Checks the sizes and gives a read-only tensor, which points at the same data where it can. */
bool elements_read(Arena *arena, const Elements *elements, ArrayAlignment alignment, Tensor *tensor,
                   Error *error);

/* The row-major bytes of a host tensor as `dtype`: its own if possible, else a copy in `arena`. */
bool elements_pack(Arena *arena, const Tensor *tensor, DType dtype, File *bytes, Error *error);
/* Writes those bytes. */
bool elements_write(Output *output, const Tensor *tensor, DType dtype, Error *error);
