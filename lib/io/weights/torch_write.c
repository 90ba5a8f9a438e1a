/* Writes torch.save files: a zip archive of a pickle and the storages that it refers to. */
#include "io/weights/torch.h"

#include "base/map.h"
#include "io/archive/zip.h"
#include "io/weights/pickle.h"
#include "io/weights/torch_storage.h"

#include <string.h>

/* There is no .format_version entry: given one, PyTorch would work offsets out for its own layout
 * rather than read them. */
#define FOLDER "archive/"

typedef struct {
    Arena *arena;
    Map keys; /* of the storages, by view */
    LIST(ZipPart) parts;
} Archive;

/* The key of the storage for this view, which holds its elements in row-major order. */
static const char *storage_key(Archive *archive, const Tensor *tensor)
{
    int64_t view[2 + 2 * MAX_RANK] = {(intptr_t)tensor->data, tensor->dtype};
    for (int axis = 0; axis < tensor->rank; axis++) {
        view[2 + 2 * axis] = tensor->sizes[axis];
        view[3 + 2 * axis] = tensor->strides[axis];
    }
    size_t size = (2 + 2 * (size_t)tensor->rank) * sizeof view[0];
    char *key = map_get_bytes(&archive->keys, view, size);
    if (!key) {
        key = text_format(archive->arena, "%zu", archive->keys.count);
        map_put_bytes(&archive->keys, view, size, key);
        const char *name = text_format(archive->arena, FOLDER "data/%s", key);
        LIST_PUSH(archive->arena, &archive->parts,
                  (ZipPart){name, .tensor = tensor, .dtype = tensor->dtype});
    }
    return key;
}

static void put_storage(Pickler *pickler, const Tensor *tensor)
{
    pickle_put(pickler, PICKLE_MARK);
    pickle_put_string(pickler, "storage");
    pickle_put_global(pickler, element_type_name(torch_storages, tensor->dtype));
    pickle_put_string(pickler, storage_key(pickler->context, tensor));
    pickle_put_string(pickler, "cpu");
    pickle_put_int(pickler, tensor_count(tensor));
    pickle_put(pickler, PICKLE_TUPLE);
    pickle_put(pickler, PICKLE_BINPERSID);
}

static void put_ints(Pickler *pickler, const int64_t *values, int count)
{
    pickle_put(pickler, PICKLE_MARK);
    for (int i = 0; i < count; i++)
        pickle_put_int(pickler, values[i]);
    pickle_put(pickler, PICKLE_TUPLE);
}

/* _rebuild_tensor_v2(storage, offset, sizes, strides, requires_grad, backward_hooks) */
static void put_tensor(Pickler *pickler, const Tensor *tensor)
{
    Tensor stored = tensor_wrap(tensor->dtype, tensor->rank, tensor->sizes, NULL);
    pickle_put_global(pickler, "torch._utils._rebuild_tensor_v2");
    pickle_put(pickler, PICKLE_MARK);
    put_storage(pickler, tensor);
    pickle_put_int(pickler, 0);
    put_ints(pickler, stored.sizes, stored.rank);
    put_ints(pickler, stored.strides, stored.rank);
    pickle_put(pickler, PICKLE_NEWFALSE);
    pickle_put_global(pickler, "collections.OrderedDict");
    pickle_put(pickler, PICKLE_EMPTY_TUPLE);
    pickle_put(pickler, PICKLE_REDUCE);
    pickle_put(pickler, PICKLE_TUPLE);
    pickle_put(pickler, PICKLE_REDUCE);
}

static void add_text(Archive *archive, const char *name, const char *text)
{
    File contents = {.data = (const uint8_t *)text, .size = strlen(text)};
    LIST_PUSH(archive->arena, &archive->parts, (ZipPart){name, contents});
}

bool torch_write_jointly(Team *team, const char *path, const Document *document, Error *error)
{
    Arena *arena = arena_new();
    Archive archive = {arena, .keys = {arena}};
    add_text(&archive, FOLDER "data.pkl", "");
    add_text(&archive, FOLDER "byteorder", "little");
    Pickler pickler = {{arena}, put_tensor, &archive};
    bool done =
        pickle_write(&pickler, document, error) || error_prefix(error, "cannot write %s", path);
    archive.parts.items[0].head =
        (File){.data = (const uint8_t *)pickler.bytes.data, .size = pickler.bytes.length};
    add_text(&archive, FOLDER "version", "3\n");
    done = done &&
           (team ? zip_write_jointly(team, path, archive.parts.items, archive.parts.count, error)
                 : zip_write(path, archive.parts.items, archive.parts.count, error));
    arena_free(arena);
    return done;
}

bool torch_write(const char *path, const Document *document, Error *error)
{
    return torch_write_jointly(NULL, path, document, error);
}
