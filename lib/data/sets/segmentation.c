/* Segmentation: images, and masks of class indices under the same stems. */
#include "base/map.h"
#include "base/path.h"
#include "data/folder/folder.h"
#include "data/names.h"

#include <inttypes.h>
#include <string.h>

enum { WHITE_MASKS_JUDGED = 256 };

typedef struct {
    FilesSpec base;
    const char *masks;
} SegmentationSpec;

typedef struct {
    Decoder base;
    const Medium *medium;
    const Schema *schema;
    Names images, masks;
    bool is_binary; /* the masks are black and white, and white is class 1 */
} Pairs;

/* ---- Black and white masks ---- */

static bool read_mask(Arena *arena, const char *path, Image *mask, Error *error)
{
    File file;
    return file_read(arena, path, &file, error) && image_read_mask(arena, &file, mask, error);
}

static bool is_black_and_white(const Image *mask)
{
    bool has_grey = false;
    for (int64_t i = 0; i < image_area(mask); i++)
        has_grey |= mask->pixels[i] != 0 && mask->pixels[i] != UINT8_MAX;
    return !has_grey;
}

/* Taken as indices, such masks would have one class and nothing to learn. */
static bool are_binary(const Names *masks)
{
    static const uint64_t scatter = 2654435761; /* a prime, so every mask has its turn */
    bool so_far = true;
    int white = 0;
    for (int64_t i = 0; i < masks->count && so_far && white < WHITE_MASKS_JUDGED; i++) {
        Arena *arena = arena_new();
        const char *path =
            names_at(masks, (int64_t)((uint64_t)i * scatter % (uint64_t)masks->count));
        Image mask;
        if (read_mask(arena, path, &mask, &(Error){0})) {
            so_far = is_black_and_white(&mask);
            white += memchr(mask.pixels, UINT8_MAX, (size_t)image_area(&mask)) != NULL;
        }
        arena_free(arena);
    }
    return so_far && white > 0;
}

static void read_row(const Decoder *decoder, int64_t row, Sample *sample)
{
    const Pairs *set = (const Pairs *)decoder;
    const char *path = names_at(&set->masks, row);
    const Image *image = &sample->image, *mask = &sample->mask;
    File file;
    sample->name = names_at(&set->images, row);
    if (!read_mask(sample->arena, path, &sample->mask, sample->error) ||
        !file_read(sample->arena, sample->name, &file, sample->error))
        return;
    set->medium->decode(set->schema, &file, sample);
    if (failed(sample->error))
        return;
    if (image->height != mask->height || image->width != mask->width)
        sample_fail(sample,
                    "upright it is %d pixels high and %d wide, but its mask %s is %d high and %d "
                    "wide; turn or resize the mask to match",
                    image->height, image->width, path, mask->height, mask->width);
    else if (set->is_binary && !is_black_and_white(mask))
        fail(sample->error,
             "%s has greys, but the other masks hold only 0 and 255; save it likewise", path);
    for (int64_t i = 0; set->is_binary && i < image_area(mask); i++)
        mask->pixels[i] = mask->pixels[i] != 0;
}

/* ---- Pairing ---- */

typedef struct {
    const char *image, *mask;
} Pair;

typedef struct {
    Arena *arena;
    Map by_stem;
    LIST(Pair *) pairs;
    bool at_masks;
} Pairing;

static bool visit(const Walk *walk, const char *path)
{
    Pairing *pairing = walk->context;
    Arena *arena = pairing->arena;
    const char *relative = walk_relative(walk, path);
    const char *stem = path_join(arena, path_folder(arena, relative), path_stem(arena, relative));
    Pair *pair = map_get(&pairing->by_stem, stem);
    if (!pair) {
        pair = NEW(arena, Pair);
        map_put(&pairing->by_stem, stem, pair);
        LIST_PUSH(arena, &pairing->pairs, pair);
    }
    const char **place = pairing->at_masks ? &pair->mask : &pair->image;
    if (*place)
        return fail(walk->error,
                    "%s and %s have one stem, by which images and masks are paired; rename or "
                    "move one",
                    *place, path);
    *place = text_copy(arena, path);
    return true;
}

static bool gather(const Opening *opening, const char *folder, const Medium *medium,
                   Pairing *pairing)
{
    Walk walk = {folder, medium, opening->error, visit, .context = pairing};
    if (!folder_walk(&walk) || !(walk.found || walk_fail_empty(&walk)))
        return false;
    if (walk.foreign && opening->listener)
        opening->listener(walk_notice(opening->arena, &walk));
    return true;
}

/* The files of one folder that have no partner. */
typedef struct {
    const char *kind, *wanted, *first;
    int64_t count;
} Singles;

static void describe(Text *text, const Singles *singles)
{
    if (singles->count)
        text_append(text, "%s%s has no %s", text->length ? ", and " : "", singles->first,
                    singles->wanted);
    if (singles->count > 1)
        text_append(text, " (%" PRId64 " %ss have none)", singles->count, singles->kind);
}

static bool keep_pairs(const Opening *opening, const Pairing *pairing, Pairs *set)
{
    Error *error = opening->error;
    Singles images = {"image", "mask"}, masks = {"mask", "image"};
    LIST_EACH (item, &pairing->pairs) {
        const Pair *pair = *item;
        Singles *singles = pair->image ? &images : &masks;
        if (pair->image && pair->mask) {
            names_add(&set->images, pair->image, error);
            names_add(&set->masks, pair->mask, error);
        } else if (singles->count++ == 0) {
            singles->first = pair->image ? pair->image : pair->mask;
        }
    }
    Text unpaired = {.arena = pairing->arena};
    describe(&unpaired, &images);
    describe(&unpaired, &masks);
    if (unpaired.length && (!set->base.skips_bad || set->images.count == 0))
        return fail(error, "%s; give each mask its image's name, but for the extension%s",
                    unpaired.data, set->images.count ? ", or give the dataset skip_bad=True" : "");
    if (unpaired.length && opening->listener)
        opening->listener(
            text_format(pairing->arena, "skipped what is unpaired: %s", unpaired.data));
    return names_finish(&set->images, error) && names_finish(&set->masks, error);
}

static bool find_pairs(const SegmentationSpec *spec, const Opening *opening, Pairs *set)
{
    Arena *scratch = arena_new();
    Pairing pairing = {scratch, {.arena = scratch}};
    bool done = gather(opening, spec->base.base.path, set->medium, &pairing);
    pairing.at_masks = true;
    done = done && gather(opening, spec->masks, set->medium, &pairing) &&
           keep_pairs(opening, &pairing, set);
    arena_free(scratch);
    return done;
}

static Dataset *open_pairs(const DatasetSpec *spec, const Opening *opening)
{
    const SegmentationSpec *own = (const SegmentationSpec *)spec;
    Arena *arena = opening->arena;
    Schema *schema = opening->schema;
    Pairs *set = NEW(arena, Pairs);
    *set = (Pairs){{read_row, .has_masks = true, .skips_bad = own->base.skips_bad},
                   spec->medium,
                   schema,
                   names_new(arena, spec->path),
                   names_new(arena, own->masks)};
    if (!find_pairs(own, opening, set))
        return NULL;
    set->is_binary = schema->classes.count <= 2 && are_binary(&set->masks);
    if (set->is_binary && opening->listener)
        opening->listener(text_format(
            arena, "the masks in %s hold only 0 and 255, so 255 is read as class 1, not ignored",
            own->masks));
    if (opening->learns && schema->task == TASK_UNKNOWN)
        schema->task = TASK_SEGMENT;
    Dataset *dataset = NEW(arena, Dataset);
    *dataset = (Dataset){spec->path, set->images.count, .decoder = &set->base};
    return dataset;
}

static Object segmentation(Arguments *a)
{
    SegmentationSpec spec = {
        {{open_pairs, medium_named("image"), arg_path(a, "images"), sizeof spec, .teaches = true},
         arg_bool(a, "skip_bad")},
        arg_path(a, "masks")};
    return dataset_object(a, &spec.base.base);
}

const Native segmentation_datasets[] = {
    {"Segmentation(images, masks, skip_bad=False)", segmentation},
    {0},
};
