/* Reads and writes .npz files: zip archives with an entry NAME.npy for each array. */
#include "io/npz.h"

#include "base/map.h"
#include "base/text.h"
#include "io/zip.h"

#include <string.h>

#define SUFFIX ".npy"

static bool points_into(const Tensor *tensor, const File *file)
{
    return (uintptr_t)tensor->data - (uintptr_t)file->data <= file->size;
}

static bool read_array(Arena *arena, ZipReader *reader, int64_t index, ArrayAlignment alignment,
                       Tensor *tensor, Error *error)
{
    Arena *inflated = arena_adopt(arena, arena_new());
    ZipEntry entry;
    if (!zip_reader_get(inflated, reader, index, &entry, error) ||
        !npy_read_as(arena, &entry.contents, alignment, tensor, error))
        return false;
    if (points_into(tensor, &entry.contents))
        return true;
    bool sound = zip_entry_verify(&entry, error);
    arena_clear(inflated);
    return sound;
}

static bool read_arrays(Arena *arena, ZipReader *reader, ArrayAlignment alignment,
                        NamedTensors *tensors, Error *error)
{
    Map seen = {.arena = arena};
    for (int64_t i = 0; i < zip_reader_count(reader); i++) {
        const char *entry = zip_reader_name(reader, i);
        if (!text_ends_with(entry, SUFFIX))
            return fail(error, "the entry %.200s is not an array; write the file with numpy.savez",
                        entry);
        char *name = text_slice(arena, entry, strlen(entry) - strlen(SUFFIX));
        if (map_get(&seen, name))
            return fail(error, "two arrays are named '%.200s'; keep one", name);
        map_put(&seen, name, name);
        Tensor tensor;
        if (!read_array(arena, reader, i, alignment, &tensor, error))
            return false;
        LIST_PUSH(arena, tensors, (NamedTensor){name, tensor});
    }
    return true;
}

bool npz_read(Arena *arena, const File *file, ArrayAlignment alignment, NamedTensors *tensors,
              Error *error)
{
    *tensors = (NamedTensors){0};
    Arena *scratch = arena_new();
    ZipReader *reader = zip_reader_open(scratch, file, error);
    bool done = reader && read_arrays(arena, reader, alignment, tensors, error);
    arena_free(scratch);
    return done || error_prefix(error, "%s", file->name);
}

bool npz_write(const char *path, const NamedTensors *tensors, Error *error)
{
    Arena *arena = arena_new();
    ZipPart *parts = NEW_ARRAY(arena, ZipPart, tensors->count);
    for (int i = 0; i < tensors->count; i++) {
        const Tensor *tensor = &tensors->items[i].tensor;
        parts[i] = (ZipPart){text_format(arena, "%s" SUFFIX, tensors->items[i].name),
                             npy_header(arena, tensor), tensor, npy_dtype(tensor->dtype)};
    }
    bool done = zip_write(path, parts, tensors->count, error);
    arena_free(arena);
    return done;
}
