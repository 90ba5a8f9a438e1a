/* Reads torch.save files. The pickle describes tensors as views of storages, which lie beside it in
 * a zip archive or, in the legacy format, after it. */
#include "io/weights/torch.h"

#include "base/map.h"
#include "io/archive/zip.h"
#include "io/bytes.h"
#include "io/weights/pickle.h"
#include "io/weights/torch_storage.h"

#include <string.h>

#define SAVE_A_STATE_DICT "save the weights alone, with torch.save(model.state_dict(), path)"

enum { LONGEST_KEY = 100, LEGACY_COUNT_SIZE = 8 };

/* The items of a persistent id, and the arguments of _rebuild_tensor. */
enum { ID_CLASS = 1, ID_KEY = 2, ID_COUNT = 4, ID_VIEW = 5 };
enum { STORAGE_AT, OFFSET_AT, SIZES_AT, STRIDES_AT, DTYPE_AT = 6 };

typedef struct {
    const char *key;
    const ElementEncoding *encoding;
    int64_t bytes;
    int64_t unit;    /* the bytes that one of the file's counts stands for */
    Tensor elements; /* rank 0 until it is loaded */
} Storage;

/* A tensor that waits for its storage to be loaded. */
typedef struct {
    Tensor *tensor;
    const Storage *storage;
    int64_t offset;
} View;

typedef struct {
    Arena *arena, *scratch;
    Map storages_by_key;
    LIST(Storage *) storages;
    LIST(View) views;
    bool big_endian;
    Error *error;
} Loader;

static void *damaged(Loader *loader)
{
    fail(loader->error, "a tensor's description is damaged; copy or save the file again");
    return NULL;
}

static bool in_range(const Document *number)
{
    return number && number->integer >= 0 && number->integer <= MAX_ELEMENTS;
}

/* `dtype` is NULL unless the storage is untyped, and so counts bytes. */
static const Storage *storage_of(Loader *loader, const Document *id, const Document *dtype)
{
    const Document *type = dtype ? dtype : document_at(id, ID_CLASS, DOCUMENT_STRING);
    const Document *key = document_at(id, ID_KEY, DOCUMENT_STRING);
    const Document *count = document_at(id, ID_COUNT, DOCUMENT_INT);
    if (!type || !key || strnlen(key->string, LONGEST_KEY) == LONGEST_KEY || !in_range(count) ||
        document_at(id, ID_VIEW, DOCUMENT_TUPLE))
        return damaged(loader);
    const ElementEncoding *encoding = element_type_find(torch_storages, type->string);
    if (!encoding) {
        fail(loader->error, "tensors of %.100s are not supported; convert them with .float()",
             type->string);
        return NULL;
    }
    Storage *storage = map_get(&loader->storages_by_key, key->string);
    if (storage)
        return storage->encoding == encoding ? storage : damaged(loader);

    int64_t unit = dtype ? 1 : dtype_size(encoding->dtype);
    storage = NEW(loader->scratch, Storage);
    *storage = (Storage){key->string, encoding, count->integer * unit, unit};
    map_put(&loader->storages_by_key, key->string, storage);
    LIST_PUSH(loader->scratch, &loader->storages, storage);
    return storage;
}

static bool read_layout(Loader *loader, const Document *arguments, Tensor *tensor)
{
    const Document *sizes = document_at(arguments, SIZES_AT, DOCUMENT_TUPLE);
    const Document *strides = document_at(arguments, STRIDES_AT, DOCUMENT_TUPLE);
    if (!sizes || !strides || sizes->items.count != strides->items.count)
        return damaged(loader);
    tensor->rank = sizes->items.count;
    for (int axis = 0; axis < tensor->rank && axis < MAX_RANK; axis++) {
        const Document *size = document_at(sizes, axis, DOCUMENT_INT);
        const Document *stride = document_at(strides, axis, DOCUMENT_INT);
        if (!size || !in_range(stride))
            return damaged(loader);
        tensor->sizes[axis] = size->integer;
        tensor->strides[axis] = stride->integer;
    }
    return tensor_check_sizes(tensor->rank, tensor->sizes, loader->error);
}

static Document *rebuild_tensor(Loader *loader, const Document *arguments)
{
    /* x.conj().imag is kept as x.imag with a flag, in a dict that comes last. */
    const Document *flags = document_at(arguments, document_length(arguments) - 1, DOCUMENT_DICT);
    if (flags && flags->entries.count && document_length(arguments) > DTYPE_AT) {
        fail(loader->error, "a tensor is a negated or conjugated view; call .resolve_neg() and "
                            ".resolve_conj() before saving it");
        return NULL;
    }
    const Storage *storage = storage_of(loader, document_at(arguments, STORAGE_AT, DOCUMENT_TUPLE),
                                        document_at(arguments, DTYPE_AT, DOCUMENT_STRING));
    const Document *offset = document_at(arguments, OFFSET_AT, DOCUMENT_INT);
    Tensor *tensor = NEW(loader->arena, Tensor);
    if (!storage || !in_range(offset) || !read_layout(loader, arguments, tensor))
        return damaged(loader);
    LIST_PUSH(loader->scratch, &loader->views, (View){tensor, storage, offset->integer});
    Document *document = document_new(loader->arena, DOCUMENT_TENSOR);
    document->tensor = tensor;
    return document;
}

/* _rebuild_from_type_v2(function, type, arguments, attributes), for a tensor with attributes. */
static Document *rebuild_from_type(Loader *loader, const Document *arguments)
{
    return rebuild_tensor(loader, document_at(arguments, 2, DOCUMENT_TUPLE));
}

static Document *first_argument(Loader *loader, const Document *arguments)
{
    return document_length(arguments) ? arguments->items.items[0] : damaged(loader);
}

static Document *rebuild_device(Loader *loader, const Document *arguments)
{
    const Document *type = document_at(arguments, 0, DOCUMENT_STRING);
    const Document *index = document_at(arguments, 1, DOCUMENT_INT);
    if (!type || !index)
        return first_argument(loader, arguments);
    return document_string(
        loader->arena, text_format(loader->scratch, "%.20s:%d", type->string, (int)index->integer));
}

static const struct {
    const char *name;
    Document *(*rebuild)(Loader *loader, const Document *arguments);
} rebuilders[] = {
    {"torch._utils._rebuild_tensor_v2", rebuild_tensor},
    {"torch._utils._rebuild_tensor_v3", rebuild_tensor},
    {"torch._utils._rebuild_tensor", rebuild_tensor},
    {"torch._tensor._rebuild_from_type_v2", rebuild_from_type},
    {"torch._utils._rebuild_parameter", first_argument},
    {"torch._utils._rebuild_parameter_with_state", first_argument},
    {"torch.Size", first_argument},
    {"torch.device", rebuild_device},
};

static Document *call(void *context, const char *function, const Document *arguments)
{
    Loader *loader = context;
    for (int i = 0; i < COUNT_OF(rebuilders); i++)
        if (text_equal(function, rebuilders[i].name))
            return rebuilders[i].rebuild(loader, arguments);
    if (text_starts_with(function, "torch._utils._rebuild_") ||
        text_equal(function, "torch.serialization._get_layout"))
        fail(loader->error,
             "sparse, quantised and meta tensors are not supported; save dense ones");
    else
        fail(loader->error, "it needs Python code (%.200s), which is never run; " SAVE_A_STATE_DICT,
             function);
    return NULL;
}

static Document *read_pickle(Loader *loader, File *rest)
{
    return pickle_read(loader->arena, rest, call, loader, loader->error);
}

static bool load_storage(Loader *loader, Storage *storage, const File *contents)
{
    Elements elements = {*storage->encoding, .data = contents->data, .available = contents->size};
    elements.encoding.big_endian = loader->big_endian;
    elements_add_size(&elements, storage->bytes / dtype_size(elements.encoding.dtype));
    return elements_read(loader->arena, &elements, ARRAY_ALIGNED, &storage->elements,
                         loader->error) ||
           error_prefix(loader->error, "storage %s", storage->key);
}

static bool view_fits(const View *view)
{
    const Tensor *tensor = view->tensor;
    int64_t last = view->offset, count = view->storage->elements.sizes[0];
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t span;
        if (__builtin_mul_overflow(tensor->sizes[axis] - 1, tensor->strides[axis], &span) ||
            span >= count)
            return false;
        last += span;
    }
    return last < count;
}

static bool bind_views(Loader *loader)
{
    LIST_EACH (view, &loader->views) {
        const Tensor *elements = &view->storage->elements;
        if (elements->rank == 0)
            return fail(loader->error, "storage %s is missing", view->storage->key);
        bool empty = tensor_count(view->tensor) == 0;
        if (!empty && !view_fits(view))
            return fail(loader->error, "a tensor reaches past the end of storage %s",
                        view->storage->key);
        view->tensor->dtype = elements->dtype;
        view->tensor->data = tensor_at(elements, empty ? 0 : view->offset);
    }
    return true;
}

typedef struct {
    ZipReader *zip;
    const char *folder; /* all the entries lie in the folder of the first */
} Archive;

static int64_t find_entry(Loader *loader, const Archive *archive, const char *name)
{
    return zip_reader_find(archive->zip,
                           text_format(loader->scratch, "%s/%s", archive->folder, name));
}

static bool read_entry(Loader *loader, const Archive *archive, const char *name,
                       Checksums checksums, File *contents)
{
    int64_t index = find_entry(loader, archive, name);
    if (index < 0)
        return fail(loader->error, "the entry %s is missing; write the file with torch.save", name);
    ZipEntry entry;
    if (!zip_reader_get(loader->arena, archive->zip, index, &entry, loader->error))
        return false;
    *contents = entry.contents;
    return checksums == CHECKSUMS_SKIP || zip_entry_verify(&entry, loader->error);
}

static bool open_archive(Loader *loader, const File *file, Archive *archive)
{
    archive->zip = zip_reader_open(loader->scratch, file, loader->error);
    if (!archive->zip)
        return false;
    const char *first = zip_reader_name(archive->zip, 0);
    archive->folder = text_slice(loader->scratch, first, strcspn(first, "/"));
    if (find_entry(loader, archive, "constants.pkl") >= 0)
        return fail(loader->error, "this is TorchScript, which holds code; " SAVE_A_STATE_DICT);
    if (find_entry(loader, archive, "byteorder") < 0)
        return true;
    File order = {0};
    if (!read_entry(loader, archive, "byteorder", CHECKSUMS_VERIFY, &order))
        return false;
    loader->big_endian = order.size == 3 && memcmp(order.data, "big", 3) == 0;
    return true;
}

static const Document *read_zip(Loader *loader, const File *file, Checksums checksums)
{
    Archive archive;
    File contents = {0};
    if (!open_archive(loader, file, &archive) ||
        !read_entry(loader, &archive, "data.pkl", CHECKSUMS_VERIFY, &contents))
        return NULL;
    const Document *document = read_pickle(loader, &contents);
    for (int i = 0; document && i < loader->storages.count; i++) {
        Storage *storage = loader->storages.items[i];
        const char *name = text_format(loader->scratch, "data/%s", storage->key);
        if (!read_entry(loader, &archive, name, checksums, &contents) ||
            !load_storage(loader, storage, &contents))
            return NULL;
    }
    return document;
}

/* A count, and then the elements. */
static bool read_legacy_storage(Loader *loader, const Document *key, File *rest)
{
    Storage *storage = key ? map_get(&loader->storages_by_key, key->string) : NULL;
    if (!storage || storage->elements.rank)
        return damaged(loader);
    size_t size = LEGACY_COUNT_SIZE + (size_t)storage->bytes;
    if (size > rest->size)
        return fail(loader->error, "the file is cut short; copy or save it again");
    if (load_little(rest->data, LEGACY_COUNT_SIZE) != (uint64_t)(storage->bytes / storage->unit))
        return damaged(loader);
    File contents = {.data = rest->data + LEGACY_COUNT_SIZE, .size = (size_t)storage->bytes};
    *rest = file_from(rest, size);
    return load_storage(loader, storage, &contents);
}

static const Document *read_legacy(Loader *loader, File rest)
{
    enum { MAGIC, VERSION, SYSTEM, VALUE, KEYS, PICKLE_COUNT };
    const Document *pickles[PICKLE_COUNT];
    for (int i = 0; i < PICKLE_COUNT; i++) {
        pickles[i] = read_pickle(loader, &rest);
        if (!pickles[i])
            return NULL;
    }
    for (int i = 0; i < document_length(pickles[KEYS]); i++)
        if (!read_legacy_storage(loader, document_at(pickles[KEYS], i, DOCUMENT_STRING), &rest))
            return NULL;
    return pickles[VALUE];
}

const Document *torch_read(Arena *arena, const File *file, Checksums checksums, Error *error)
{
    Arena *scratch = arena_new();
    Loader loader = {arena, scratch, .storages_by_key = {scratch}, .error = error};
    const Document *document = NULL;
    if (is_zip(file))
        document = read_zip(&loader, file, checksums);
    else if (is_legacy_torch(file))
        document = read_legacy(&loader, *file);
    else
        fail(error, "this was not written by torch.save");
    bool done = (document && bind_views(&loader)) || error_prefix(error, "%s", file->name);
    arena_free(scratch);
    return done ? document : NULL;
}

bool is_legacy_torch(const File *file)
{
    /* The first pickle holds a magic number; from protocol 4 on, it comes in a frame. */
    static const char magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    enum { FIRST_PICKLE_SIZE = 24 };
    return file->size >= FIRST_PICKLE_SIZE && file->data[0] == PICKLE_PROTO &&
           memmem(file->data, FIRST_PICKLE_SIZE, magic, strlen(magic));
}
