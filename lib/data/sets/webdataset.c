/* WebDataset: tar shards in which the files of a sample share a name up to its first dot. The
 * shards are indexed once, so that any sample can be read at any time. */
#include "base/braces.h"
#include "base/map.h"
#include "base/path.h"
#include "data/folder/folder.h"
#include "data/labels.h"
#include "data/names.h"
#include "io/archive/tar.h"

#include <inttypes.h>
#include <string.h>

enum { SPOOLED = -1, LONGEST_LABEL = 1024 };

typedef struct {
    int64_t shard; /* SPOOLED for a member that cannot be read where it lies */
    int64_t offset;
    size_t size;
} Location;

typedef struct {
    Decoder base;
    const Medium *medium;
    const Schema *schema;
    Words shards;
    Names names;
    File locations, spooled;
} Shards;

/* The members that share a key. */
typedef struct {
    const char *key, *label;
    const char *image; /* the member's name */
    Location location;
} Group;

typedef struct {
    const Opening *opening;
    Shards *set;
    Spool *locations, *spooled;
    int64_t spooled_size;
    Labels labels;
    int64_t skipped;
    const char *first_unlabelled;

    /* Of the shard that is being read. */
    Arena *scratch;
    const char *path;
    Tar *tar;
    Map by_key;
    LIST(Group *) groups;
} Indexer;

static void read_row(const Decoder *decoder, int64_t row, Sample *sample)
{
    const Shards *set = (const Shards *)decoder;
    const Location *location = (const Location *)(const void *)set->locations.data + row;
    sample->name = names_at(&set->names, row);
    File file = {sample->name, .size = location->size};
    if (location->shard == SPOOLED)
        file.data = set->spooled.data + location->offset;
    else if (!tar_read_at(sample->arena, set->shards.items[location->shard],
                          &(TarMember){sample->name, location->size, location->offset}, &file,
                          sample->error))
        return;
    set->medium->decode(set->schema, &file, sample);
}

/* ---- Members ---- */

static Group *group_of(Indexer *indexer, const char *name)
{
    const char *key =
        text_slice(indexer->scratch, name, (size_t)(strchr(path_name(name), '.') - name));
    Group *group = map_get(&indexer->by_key, key);
    if (!group) {
        group = arena_copy(indexer->scratch, &(Group){key}, sizeof *group);
        map_put(&indexer->by_key, key, group);
        LIST_PUSH(indexer->scratch, &indexer->groups, group);
    }
    return group;
}

static bool fail_twice(const Indexer *indexer, const Group *group, const char *name)
{
    return fail(indexer->opening->error,
                "%s: %s is a second file of its kind for the sample '%s'; give each sample a name "
                "of its own, up to the first dot",
                indexer->path, name, group->key);
}

static bool take_label(Indexer *indexer, const TarMember *member)
{
    Group *group = group_of(indexer, member->name);
    File file = {.data = (const uint8_t *)""};
    if (group->label)
        return fail_twice(indexer, group, member->name);
    if (member->size <= LONGEST_LABEL && !tar_read(indexer->tar, indexer->scratch, member, &file))
        return false;
    group->label = label_of_file(indexer->scratch, &file);
    return group->label ||
           fail(indexer->opening->error, "%s: %s must hold one line, a class's number or name",
                indexer->path, member->name);
}

/* Like "7.jpg", and unlike "7.depth.png". */
static bool is_plain(const char *name)
{
    return strchr(path_name(name), '.') == strrchr(name, '.');
}

static bool take_image(Indexer *indexer, const TarMember *member)
{
    Group *group = group_of(indexer, member->name);
    if (group->image && is_plain(group->image) == is_plain(member->name))
        return fail_twice(indexer, group, member->name);
    if (group->image && is_plain(group->image))
        return true;
    group->image = text_copy(indexer->scratch, member->name);
    group->location = (Location){indexer->set->shards.count - 1, member->offset, member->size};
    if (member->offset >= 0)
        return true;
    group->location = (Location){SPOOLED, indexer->spooled_size, member->size};
    indexer->spooled_size += (int64_t)member->size;
    Arena *arena = arena_new();
    File file;
    bool done = tar_read(indexer->tar, arena, member, &file) &&
                spool_append(indexer->spooled, file.data, file.size, indexer->opening->error);
    arena_free(arena);
    return done;
}

static bool take_member(Indexer *indexer, const TarMember *member)
{
    const char *name = path_name(member->name);
    const Medium *medium = indexer->set->medium;
    if (path_is_litter(member->name))
        return true;
    if (path_has_extension(name, "cls"))
        return take_label(indexer, member);
    if (name_has_extension(name, medium->extensions))
        return take_image(indexer, member);
    if (name_has_extension(name, medium->foreign))
        group_of(indexer, member->name); /* so that it is missed */
    return true;
}

/* ---- Shards ---- */

static bool add_sample(Indexer *indexer, const Group *group)
{
    Shards *set = indexer->set;
    Error *error = indexer->opening->error;
    if (!group->image) {
        indexer->skipped++;
        return set->base.skips_bad ||
               fail(error,
                    "%s: the sample '%s' has no image, and tch reads %s; add one, or give the "
                    "dataset skip_bad=True",
                    indexer->path, group->key, set->medium->plural);
    }
    const char *name = text_format(indexer->scratch, "%s: %s", indexer->path, group->image);
    if (!group->label && !indexer->first_unlabelled)
        indexer->first_unlabelled = text_copy(indexer->opening->arena, name);
    return names_add(&set->names, name, error) &&
           spool_append(indexer->locations, &group->location, sizeof group->location, error) &&
           (!group->label || labels_add(&indexer->labels, group->label, name));
}

static bool index_shard(void *context, const char *path)
{
    Indexer *indexer = context;
    const Opening *opening = indexer->opening;
    arena_clear(indexer->scratch);
    indexer->by_key = (Map){.arena = indexer->scratch};
    memset(&indexer->groups, 0, sizeof indexer->groups);
    indexer->path = text_copy(opening->arena, path);
    LIST_PUSH(opening->arena, &indexer->set->shards, indexer->path);
    indexer->tar = tar_open(indexer->scratch, indexer->path, opening->error);
    for (TarMember member; !failed(opening->error) && tar_next(indexer->tar, &member);)
        take_member(indexer, &member);
    for (int i = 0; i < indexer->groups.count && !failed(opening->error); i++)
        add_sample(indexer, indexer->groups.items[i]);
    return !failed(opening->error);
}

static bool index_shards(Indexer *indexer, const char *pattern)
{
    const Opening *opening = indexer->opening;
    Shards *set = indexer->set;
    Error *error = opening->error;
    if (path_is_folder(pattern))
        return fail(error, "%s is a folder; name its shards, as in \"%s\"", pattern,
                    path_join(opening->arena, pattern, "shard-{000..099}.tar"));
    if (!(path_exists(pattern) ? index_shard(indexer, pattern)
                               : braces_expand(pattern, index_shard, indexer)))
        return false;
    if (set->names.count == 0)
        return fail(error, "%s holds no %s", pattern, set->medium->plural);
    if (indexer->first_unlabelled && indexer->labels.count)
        return fail(error, "%s has no .cls file, as other samples do; add one with its class",
                    indexer->first_unlabelled);
    if (indexer->skipped && opening->listener)
        opening->listener(text_format(opening->arena,
                                      "skipped %" PRId64 " sample%s of %s without an image",
                                      indexer->skipped, indexer->skipped == 1 ? "" : "s", pattern));
    return names_finish(&set->names, error) &&
           spool_finish(indexer->locations, &set->locations, error) &&
           spool_finish(indexer->spooled, &set->spooled, error);
}

static Dataset *open_shards(const DatasetSpec *spec, const Opening *opening)
{
    Arena *arena = opening->arena;
    Shards *set = NEW(arena, Shards);
    *set = (Shards){{read_row, .skips_bad = ((const FilesSpec *)spec)->skips_bad},
                    spec->medium,
                    opening->schema,
                    .names = names_new(arena, spec->path)};
    Indexer indexer = {opening,
                       set,
                       spool_new(arena, spec->path),
                       spool_new(arena, spec->path),
                       .labels = labels_new(opening),
                       .scratch = arena_new()};
    bool done = index_shards(&indexer, spec->path);
    arena_free(indexer.scratch);
    Dataset *dataset = NEW(arena, Dataset);
    *dataset = (Dataset){spec->path, set->names.count, .decoder = &set->base};
    return done && (!indexer.labels.count || labels_finish(&indexer.labels, dataset)) ? dataset
                                                                                      : NULL;
}

static Object web_dataset(Arguments *a)
{
    FilesSpec spec = {
        {open_shards, medium_named("image"), arg_path(a, "urls"), sizeof spec, .teaches = true},
        arg_bool(a, "skip_bad")};
    return dataset_object(a, &spec.base);
}

const Native webdataset_datasets[] = {
    {"WebDataset(urls, skip_bad=False)", web_dataset},
    {0},
};
