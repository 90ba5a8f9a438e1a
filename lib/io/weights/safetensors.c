/* Reads and writes safetensors files: a length, a JSON header, and the tensors end to end. */
#include "io/weights/safetensors.h"

#include "base/map.h"
#include "base/path.h"
#include "base/text.h"
#include "io/array/elements.h"
#include "io/bytes.h"
#include "io/json/json_file.h"

#include <jansson.h>
#include <stdlib.h>

#define METADATA "__metadata__"

enum { LENGTH_SIZE = 8, MAX_HEADER_SIZE = 100000000, WIDEST = 8, INDEX_HEAD_SIZE = 64 << 10 };

static const ElementType types[] = {
    {"BOOL", {DTYPE_BOOL}},
    {"U8", {DTYPE_UINT8}},
    {"I8", {DTYPE_INT8}},
    {"I16", {DTYPE_INT16}},
    {"I32", {DTYPE_INT32}},
    {"I64", {DTYPE_INT64}},
    {"U16", {DTYPE_INT16, .as_unsigned = true}},
    {"U32", {DTYPE_INT32, .as_unsigned = true}},
    {"U64", {DTYPE_INT64, .as_unsigned = true}},
    {"F16", {DTYPE_FLOAT16}},
    {"BF16", {DTYPE_BFLOAT16}},
    {"F32", {DTYPE_FLOAT32}},
    {"F64", {DTYPE_FLOAT64}},
    {"C64", {DTYPE_COMPLEX64}},
    {0},
};

typedef struct {
    const char *name;
    Elements elements;
} Entry;

typedef LIST(Entry) Entries;

static json_t *parse_json(Arena *arena, const File *text, json_error_t *cause)
{
    return json_adopt(
        arena, json_loadb((const char *)text->data, text->size, JSON_REJECT_DUPLICATES, cause));
}

bool is_safetensors(const File *file)
{
    return file->size > LENGTH_SIZE && file->data[LENGTH_SIZE] == '{' &&
           load_little(file->data, LENGTH_SIZE) <= MAX_HEADER_SIZE;
}

static bool parse_entry(json_t *json, const File *data, Elements *elements, Error *error)
{
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(json, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        !json_is_array(shape) || begin < 0 || end < begin)
        return fail(error, "its description is damaged");
    const ElementEncoding *encoding = element_type_find(types, dtype);
    if (!encoding)
        return fail(error, "the dtype %.20s is not supported; convert it with .float()", dtype);
    if ((uint64_t)end > data->size)
        return fail(error, "the file is cut short; copy or fetch it again");
    *elements =
        (Elements){*encoding, .data = data->data + begin, .available = (size_t)(end - begin)};
    for (size_t i = 0; i < json_array_size(shape); i++) {
        json_t *size = json_array_get(shape, i);
        elements_add_size(elements, json_is_integer(size) ? json_integer_value(size) : -1);
    }
    return true;
}

static int compare_places(const void *a, const void *b)
{
    const Elements *x = &((const Entry *)a)->elements, *y = &((const Entry *)b)->elements;
    if (x->data != y->data)
        return x->data < y->data ? -1 : 1;
    return (x->available > y->available) - (x->available < y->available);
}

/* The format allows no gap and no overlap. */
static bool check_tiling(Arena *arena, const Entries *entries, const File *data, Error *error)
{
    size_t count = (size_t)entries->count;
    Entry *sorted = arena_copy(arena, entries->items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_places);
    const uint8_t *next = data->data;
    for (size_t i = 0; i < count; next += sorted[i++].elements.available)
        if (sorted[i].elements.data != next)
            return fail(error, "%.200s overlaps another tensor or leaves a gap", sorted[i].name);
    return next == data->data + data->size || fail(error, "there are bytes after the last tensor");
}

static bool parse_header(Arena *arena, const File *file, Entries *entries, Error *error)
{
    if (!is_safetensors(file))
        return fail(error, "this is not a safetensors file");
    File text = {.data = file->data + LENGTH_SIZE, .size = load_little(file->data, LENGTH_SIZE)};
    if (text.size > file->size - LENGTH_SIZE)
        return fail(error, "the file is cut short; copy or fetch it again");
    File data = file_from(file, LENGTH_SIZE + text.size);
    json_error_t cause;
    json_t *header = parse_json(arena, &text, &cause), *value;
    if (!header)
        return fail(error, "the header is damaged: %s; copy or fetch the file again", cause.text);

    const char *name;
    json_object_foreach(header, name, value)
    {
        if (text_equal(name, METADATA))
            continue;
        Entry entry = {name};
        if (!parse_entry(value, &data, &entry.elements, error))
            return error_prefix(error, "%.200s", name);
        LIST_PUSH(arena, entries, entry);
    }
    return check_tiling(arena, entries, &data, error);
}

static bool read_entry(Arena *arena, const Entry *entry, NamedTensors *tensors, Error *error)
{
    const Elements *elements = &entry->elements;
    Tensor tensor;
    if (!elements_read(arena, elements, ARRAY_ALIGNED, &tensor, error))
        return error_prefix(error, "%.200s", entry->name);
    if (tensor_count(&tensor) * dtype_size(elements->encoding.dtype) !=
        (int64_t)elements->available)
        return fail(error, "%.200s has more data than its shape needs", entry->name);
    LIST_PUSH(arena, tensors, (NamedTensor){text_copy(arena, entry->name), tensor});
    return true;
}

bool safetensors_read(Arena *arena, const File *file, NamedTensors *tensors, Error *error)
{
    *tensors = (NamedTensors){0};
    Arena *scratch = arena_new();
    Entries entries = {0};
    bool sound = parse_header(scratch, file, &entries, error);
    for (int i = 0; sound && i < entries.count; i++)
        sound = read_entry(arena, &entries.items[i], tensors, error);
    arena_free(scratch);
    return sound || error_prefix(error, "%s", file->name);
}

bool is_safetensors_index(const File *file)
{
    static const char key[] = "\"weight_map\"";
    File text = file_without_mark(file);
    size_t size = (size_t)min_i64((int64_t)text.size, INDEX_HEAD_SIZE), start = 0;
    while (start < size && strchr(" \t\r\n", text.data[start]))
        start++;
    return start < size && text.data[start] == '{' && memmem(text.data, size, key, strlen(key));
}

/* The tensors of a shard by name, which is read when it is first asked for. */
static const Map *open_shard(Arena *arena, Map *shards, const File *index, const char *name,
                             Error *error)
{
    Map *shard = map_get(shards, name);
    if (shard)
        return shard;
    if (strchr(name, '/') || !text_ends_with(name, ".safetensors")) {
        fail(error, "the shard '%.200s' is not a .safetensors file in the same folder", name);
        return NULL;
    }
    File file;
    NamedTensors tensors;
    const char *path = path_join(arena, path_home(arena, index->name), name);
    if (!path_confine(index->name, path, error) || !file_read(arena, path, &file, error) ||
        !safetensors_read(arena, &file, &tensors, error))
        return NULL;
    shard = NEW(shards->arena, Map);
    shard->arena = shards->arena;
    LIST_EACH (named, &tensors)
        map_put(shard, named->name, named);
    map_put(shards, name, shard);
    return shard;
}

static bool read_shards(Arena *arena, Arena *scratch, const File *index, NamedTensors *tensors,
                        Error *error)
{
    File text = file_without_mark(index);
    json_error_t cause;
    json_t *json = parse_json(scratch, &text, &cause), *value;
    if (!json)
        return fail(error, "line %d is not JSON: %s", cause.line, cause.text);
    json_t *weight_map = json_object_get(json, "weight_map");
    if (!json_is_object(weight_map))
        return fail(error, "there is no \"weight_map\" from tensors to shards");

    Map shards = {.arena = scratch};
    const char *name;
    json_object_foreach(weight_map, name, value)
    {
        const char *shard_name = json_string_value(value);
        if (!shard_name)
            return fail(error, "%.200s is not mapped to a file name", name);
        const Map *shard = open_shard(arena, &shards, index, shard_name, error);
        const NamedTensor *named = shard ? map_get(shard, name) : NULL;
        if (!named)
            return fail(error, "%.200s is not in its shard, %.200s", name, shard_name);
        LIST_PUSH(arena, tensors, *named);
    }
    return true;
}

bool safetensors_read_index(Arena *arena, const File *index, NamedTensors *tensors, Error *error)
{
    *tensors = (NamedTensors){0};
    Arena *scratch = arena_new();
    bool done = read_shards(arena, scratch, index, tensors, error);
    arena_free(scratch);
    return done || error_prefix(error, "%s", index->name);
}

static json_t *describe(const Tensor *tensor, json_int_t begin)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->sizes[axis]));
    return json_pack("{s:s, s:o, s:[II]}", "dtype", element_type_name(types, tensor->dtype),
                     "shape", shape, "data_offsets", begin,
                     begin + (json_int_t)tensor_bytes(tensor));
}

/* The header keeps the tensors' order, but the data has the widest elements first, which aligns
 * them all. */
static const char *make_header(Arena *arena, const NamedTensors *tensors, Error *error)
{
    json_int_t next[WIDEST + 1] = {0}; /* by the size of an element */
    LIST_EACH (named, tensors) {
        if (!element_type_name(types, named->tensor.dtype)) {
            fail(error, "safetensors cannot hold '%.200s', which is %s; write a .pt or an .npz",
                 named->name, dtype_names[named->tensor.dtype]);
            return NULL;
        }
        for (int size = 1; size < dtype_size(named->tensor.dtype); size++)
            next[size] += (json_int_t)tensor_bytes(&named->tensor);
    }

    json_t *header = json_adopt(arena, json_pack("{s:{s:s}}", METADATA, "format", "pt"));
    LIST_EACH (named, tensors) {
        json_int_t *begin = &next[dtype_size(named->tensor.dtype)];
        if (json_object_get(header, named->name) ||
            json_object_set_new(header, named->name, describe(&named->tensor, *begin)) != 0) {
            fail(error, "the name '%.200s' is taken, or is not UTF-8", named->name);
            return NULL;
        }
        *begin += (json_int_t)tensor_bytes(&named->tensor);
    }
    size_t size = json_dumpb(header, NULL, 0, JSON_COMPACT);
    size_t padded = size + -(LENGTH_SIZE + size) % BUFFER_ALIGNMENT;
    char *text = memset(arena_alloc(arena, padded + 1), ' ', padded);
    json_dumpb(header, text, size, JSON_COMPACT);
    return text;
}

static bool write_file(Arena *arena, const char *path, const NamedTensors *tensors, Error *error)
{
    const char *header = make_header(arena, tensors, error);
    if (!header)
        return error_prefix(error, "cannot write %s", path);
    Output *output = output_open(arena, path, error);
    if (!output)
        return false;
    uint8_t length[LENGTH_SIZE];
    store_little(length, LENGTH_SIZE, strlen(header));
    fwrite(length, 1, LENGTH_SIZE, output->stream);
    fputs(header, output->stream);
    for (int size = WIDEST; size >= 1; size /= 2)
        LIST_EACH (named, tensors)
            if (dtype_size(named->tensor.dtype) == size &&
                !elements_write(output, &named->tensor, named->tensor.dtype, error))
                return false;
    return output_commit(output, error);
}

bool safetensors_write(const char *path, const NamedTensors *tensors, Error *error)
{
    Arena *arena = arena_new();
    bool done = write_file(arena, path, tensors, error);
    arena_free(arena);
    return done;
}
