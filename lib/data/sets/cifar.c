/* CIFAR10: the folder that either of its archives unpacks to. */
#include "io/array/cifar.h"
#include "base/path.h"
#include "data/labels.h"

#include <inttypes.h>

enum { TRAINING_BATCHES = 5 };

static const char *const class_names[CIFAR_CLASSES] = {
    "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"};

/* Where the batches may lie, and how their names end. */
static const struct {
    const char *folder, *extension;
} layouts[] = {
    {".", ".bin"},
    {".", ""},
    {"cifar-10-batches-bin", ".bin"},
    {"cifar-10-batches-py", ""},
};

typedef struct {
    DatasetSpec base;
    bool train;
} CifarSpec;

typedef struct {
    Decoder base;
    const char *paths[TRAINING_BATCHES];
    CifarBatch batches[TRAINING_BATCHES];
} Cifar;

static void read_row(const Decoder *decoder, int64_t row, Sample *sample)
{
    enum { AREA = CIFAR_SIDE * CIFAR_SIDE };
    const Cifar *set = (const Cifar *)decoder;
    const CifarBatch *batch = set->batches;
    for (; row >= batch->count; batch++)
        row -= batch->count;
    sample->name =
        text_format(sample->arena, "%s: row %" PRId64, set->paths[batch - set->batches], row + 1);
    const uint8_t *planes = batch->pixels + (size_t)row * batch->stride;
    uint8_t *pixels = arena_alloc(sample->arena, CIFAR_IMAGE_SIZE);
    for (int i = 0; i < AREA; i++)
        for (int channel = 0; channel < 3; channel++)
            pixels[3 * i + channel] = planes[channel * AREA + i];
    sample->image = (Image){CIFAR_SIDE, CIFAR_SIDE, 3, pixels};
    image_convert(sample->arena, &sample->image, sample_channels(sample), sample->error);
}

static const char *find_batch(Arena *arena, const char *root, const char *stem, Error *error)
{
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        const char *name = text_format(arena, "%s%s", stem, layouts[i].extension);
        const char *path = path_join(arena, root, path_join(arena, layouts[i].folder, name));
        if (path_exists(path))
            return path;
    }
    fail(error,
         "%s has no %s.bin; give the folder that cifar-10-binary.tar.gz or cifar-10-python.tar.gz "
         "unpacks to",
         root, stem);
    return NULL;
}

/* A model that knows all ten names may have them in any order; others go by number. */
static bool goes_by_name(const Words *classes)
{
    int known = 0;
    LIST_EACH (class, classes)
        for (int label = 0; label < CIFAR_CLASSES; label++)
            known += text_equal(*class, class_names[label]);
    return known == CIFAR_CLASSES || (classes->count && classes->count != CIFAR_CLASSES);
}

static Dataset *open_cifar(const DatasetSpec *spec, const Opening *opening)
{
    Arena *arena = opening->arena;
    Words *classes = &opening->schema->classes;
    bool train = ((const CifarSpec *)spec)->train, unnamed = opening->learns && !classes->count;
    for (int label = 0; unnamed && label < CIFAR_CLASSES; label++)
        LIST_PUSH(arena, classes, class_names[label]);
    bool by_name = goes_by_name(classes);

    Cifar *set = arena_copy(arena, &(Cifar){{read_row}}, sizeof *set);
    Labels labels = labels_new(opening);
    for (int i = 0; i < (train ? TRAINING_BATCHES : 1); i++) {
        const char *stem = train ? text_format(arena, "data_batch_%d", i + 1) : "test_batch";
        const char *path = set->paths[i] = find_batch(arena, spec->path, stem, opening->error);
        const CifarBatch *batch = &set->batches[i];
        File file;
        if (!path || !file_read(arena, path, &file, opening->error) ||
            !cifar_read(arena, &file, &set->batches[i], opening->error))
            return NULL;
        for (const uint8_t *label = batch->labels; label < batch->labels + batch->count; label++)
            labels_add(&labels, by_name ? class_names[*label] : (char[]){(char)('0' + *label), 0},
                       path);
    }
    Dataset *dataset = NEW(arena, Dataset);
    *dataset = (Dataset){spec->path, labels.count, .decoder = &set->base};
    return labels_finish(&labels, dataset) ? dataset : NULL;
}

static Object cifar10(Arguments *a)
{
    CifarSpec spec = {
        {open_cifar, medium_named("image"), arg_path(a, "dir"), sizeof spec, .teaches = true},
        arg_bool(a, "train")};
    return dataset_object(a, &spec.base);
}

const Native cifar_datasets[] = {
    {"CIFAR10(dir, train=True)", cifar10},
    {0},
};
