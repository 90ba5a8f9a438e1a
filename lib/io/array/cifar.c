/* Finds the labels and the pixels in a batch of CIFAR-10. */
#include "io/array/cifar.h"

#include "io/bytes.h"
#include "io/weights/pickle.h"

#include <inttypes.h>

static bool fail_damaged(const File *file, Error *error)
{
    return fail(error, "%s is cut short or is no batch of CIFAR-10; unpack the archive again",
                file->name);
}

static bool set_label(const File *file, CifarBatch *batch, int64_t row, int64_t label, Error *error)
{
    batch->labels[row] = (uint8_t)label;
    return (label >= 0 && label < CIFAR_CLASSES) ||
           fail(error,
                "%s: row %" PRId64 " has the label %" PRId64 ", but CIFAR-10's run from 0 to 9",
                file->name, row + 1, label);
}

/* Each record is a label's byte and an image. */
static bool read_binary(Arena *arena, const File *file, CifarBatch *batch, Error *error)
{
    size_t stride = 1 + CIFAR_IMAGE_SIZE, count = file->size / stride;
    if (count == 0 || file->size % stride)
        return fail_damaged(file, error);
    *batch =
        (CifarBatch){(int64_t)count, arena_buffer(arena, count, error), file->data + 1, stride};
    for (size_t row = 0; row < count && !failed(error); row++)
        set_label(file, batch, (int64_t)row, file->data[row * stride], error);
    return !failed(error);
}

static Document *pass_over(void *arena, const char *function, const Document *arguments)
{
    return document_new(arena, DOCUMENT_NONE);
}

/* A pickled NumPy array ends in False, for row-major order, and then a string of its bytes. */
static const uint8_t *find_array(const File *file, size_t size)
{
    static const uint8_t spellings[] = {PICKLE_BINSTRING, PICKLE_BINBYTES};
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        uint8_t opening[6] = {PICKLE_NEWFALSE, spellings[i]};
        store_little(opening + 2, 4, size);
        const uint8_t *found = memmem(file->data, file->size, opening, sizeof opening);
        if (found && (size_t)(file->data + file->size - found) >= sizeof opening + size)
            return found + sizeof opening;
    }
    return NULL;
}

static bool read_pickled(Arena *arena, const File *file, CifarBatch *batch, Error *error)
{
    Arena *scratch = arena_new();
    File rest = *file;
    const Document *dict = pickle_read(scratch, &rest, pass_over, scratch, &(Error){0});
    const Document *labels = document_get(dict, "labels", DOCUMENT_LIST);
    int count = document_length(labels);
    *batch = (CifarBatch){count, arena_buffer(arena, (size_t)count, error),
                          find_array(file, (size_t)count * CIFAR_IMAGE_SIZE), CIFAR_IMAGE_SIZE};
    if (count == 0 || !batch->pixels)
        fail_damaged(file, error);
    for (int row = 0; row < count && !failed(error); row++) {
        const Document *label = document_at(labels, row, DOCUMENT_INT);
        set_label(file, batch, row, label ? label->integer : -1, error);
    }
    arena_free(scratch);
    return !failed(error);
}

bool cifar_read(Arena *arena, const File *file, CifarBatch *batch, Error *error)
{
    bool is_pickled = file->size && file->data[0] == PICKLE_PROTO;
    return (is_pickled ? read_pickled : read_binary)(arena, file, batch, error);
}
