/* Reads and writes .npz files: zip archives with an entry NAME.npy for each array. */
#include "io/array/npz.h"

#include "base/map.h"
#include "base/text.h"
#include "io/archive/zip.h"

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
        !zip_entry_verify(&entry, error) ||
        !npy_read_as(arena, &entry.contents, alignment, tensor, error))
        return false;
    if (!points_into(tensor, &entry.contents))
        arena_clear(inflated);
    return true;
}

static bool read_arrays(Arena *arena, ZipReader *reader, ArrayAlignment alignment,
                        const char *const *keys, NpzContents *contents, Error *error)
{
    Map seen = {.arena = arena};
    Text listing = {.arena = arena};
    for (int64_t i = 0; i < zip_reader_count(reader); i++) {
        const char *entry = zip_reader_name(reader, i);
        bool is_array = text_ends_with(entry, SUFFIX);
        if (!is_array && !keys)
            return fail(error, "the entry %.200s is not an array; write the file with numpy.savez",
                        entry);
        if (!is_array)
            continue;
        char *name = text_slice(arena, entry, strlen(entry) - strlen(SUFFIX));
        text_append(&listing, "%s%s", listing.length ? ", " : "", name);
        if (keys && text_position(name, keys) < 0)
            continue;
        if (map_get(&seen, name))
            return fail(error, "two arrays are named '%.200s'; keep one", name);
        map_put(&seen, name, name);
        Tensor tensor;
        if (!read_array(arena, reader, i, alignment, &tensor, error))
            return false;
        LIST_PUSH(arena, &contents->arrays, (NamedTensor){name, tensor});
    }
    contents->listing = listing.length ? listing.data : "no arrays";
    return true;
}

bool npz_read_keys(Arena *arena, const File *file, ArrayAlignment alignment,
                   const char *const *keys, NpzContents *contents, Error *error)
{
    *contents = (NpzContents){0};
    Arena *scratch = arena_new();
    ZipReader *reader = zip_reader_open(scratch, file, error);
    bool done = reader && read_arrays(arena, reader, alignment, keys, contents, error);
    arena_free(scratch);
    return done || error_prefix(error, "%s", file->name);
}

bool npz_read(Arena *arena, const File *file, ArrayAlignment alignment, NamedTensors *tensors,
              Error *error)
{
    NpzContents contents;
    bool done = npz_read_keys(arena, file, alignment, NULL, &contents, error);
    *tensors = contents.arrays;
    return done;
}

bool npz_write_as(const char *path, const NamedTensors *tensors, const ElementEncoding *encodings,
                  Error *error)
{
    Arena *arena = arena_new();
    ZipPart *parts = NEW_ARRAY(arena, ZipPart, tensors->count);
    for (int i = 0; i < tensors->count; i++) {
        const Tensor *tensor = &tensors->items[i].tensor;
        ElementEncoding encoding = encodings ? encodings[i] : (ElementEncoding){tensor->dtype};
        parts[i] =
            (ZipPart){text_format(arena, "%s" SUFFIX, tensors->items[i].name),
                      npy_header(arena, tensor, encoding), tensor, npy_dtype(encoding.dtype)};
    }
    bool done = zip_write(path, parts, tensors->count, error);
    arena_free(arena);
    return done;
}

bool npz_write(const char *path, const NamedTensors *tensors, Error *error)
{
    return npz_write_as(path, tensors, NULL, error);
}
