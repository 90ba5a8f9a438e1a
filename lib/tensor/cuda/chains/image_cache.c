/* The cache of machine code: a file for each key, with the code and then a seal. */
#include "tensor/cuda/chains/image_cache.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/xxh64.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* NULL when the user has no place for caches. */
static const char *entry_path(Arena *arena, uint64_t key)
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!caches || caches[0] != '/')
        caches = home && home[0] ? path_join(arena, home, ".cache") : NULL;
    return caches ? text_format(arena, "%s/tch/cuda/%016" PRIx64, caches, key) : NULL;
}

/* The driver trusts an image, so it must be neither damaged nor another key's. */
static uint64_t seal_of(uint64_t key, Image image)
{
    return key ^ xxh64(image.data, image.size);
}

Image image_cache_read(Arena *arena, uint64_t key)
{
    const char *path = entry_path(arena, key);
    File file;
    uint64_t seal;
    if (!path || !file_read(arena, path, &file, &(Error){0}) || file.size <= sizeof seal)
        return (Image){0};
    Image image = {file.data, file.size - sizeof seal};
    memcpy(&seal, file.data + image.size, sizeof seal);
    return seal == seal_of(key, image) ? image : (Image){0};
}

void image_cache_write(uint64_t key, Image image)
{
    Text entry = {.arena = arena_new()};
    const char *path = entry_path(entry.arena, key);
    uint64_t seal = seal_of(key, image);
    text_append_bytes(&entry, image.data, image.size);
    text_append_bytes(&entry, &seal, sizeof seal);
    Error ignored = {0};
    if (path && path_make_folders(path_folder(entry.arena, path), &ignored))
        file_write(path, entry.data, entry.length, &ignored);
    arena_free(entry.arena);
}
