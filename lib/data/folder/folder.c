/* Walks folders, and tells their samples from their litter. */
#include "data/folder/folder.h"

#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { SHARE_SAMPLE = 4096, MOST_PARTS = 4 };

bool name_is_among(const char *name, const char *const *names)
{
    while (*names && strcasecmp(name, *names) != 0)
        names++;
    return *names;
}

static bool name_is_litter(const char *name)
{
    static const char *const litter[] = {"__MACOSX",   "Thumbs.db",   "desktop.ini",  "@eaDir",
                                         "lost+found", "__pycache__", "$RECYCLE.BIN", NULL};
    return name[0] == '.' || name_is_among(name, litter);
}

bool path_is_litter(const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '/')) {
        char name[NAME_MAX + 1];
        length = strcspn(path, "/");
        snprintf(name, sizeof name, "%.*s", (int)length, path);
        if (strspn(name, ".") < length && name_is_litter(name))
            return true;
    }
    return false;
}

bool name_has_extension(const char *name, const char *const *extensions)
{
    const char *dot = strrchr(name, '.');
    return dot && extensions && name_is_among(dot + 1, extensions);
}

/* ---- One folder ---- */

typedef struct {
    const char *name;
    bool is_folder;
} Child;

typedef LIST(Child) Children;

/* DT_DIR, DT_REG or another. It asks only when it must, which is slow on a network's disk. A broken
 * link passes for a file, so that it is reported. */
static int type_of(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    return fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 ? (int)IFTODT(status.st_mode)
                                                                  : DT_REG;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const Child *)a)->name, ((const Child *)b)->name);
}

static bool list_children(Arena *arena, const char *path, Children *children, Error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(error, "cannot read the folder %s", path);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        int type = name_is_litter(entry->d_name) ? DT_UNKNOWN : type_of(folder, entry);
        if (type == DT_DIR || type == DT_REG)
            LIST_PUSH(arena, children, (Child){text_copy(arena, entry->d_name), type == DT_DIR});
    }
    bool done = errno == 0 || fail_errno(error, "cannot read the folder %s", path);
    closedir(folder);
    if (children->count)
        qsort(children->items, (size_t)children->count, sizeof(Child), by_name);
    return done;
}

bool folder_subfolders(Arena *arena, const char *folder, Words *names, Error *error)
{
    Arena *scratch = arena_new();
    Children children = {0};
    bool done = list_children(scratch, folder, &children, error);
    *names = (Words){0};
    LIST_EACH (child, &children)
        if (child->is_folder && !path_same(folder, path_join(scratch, folder, child->name)))
            LIST_PUSH(arena, names, text_copy(arena, child->name));
    arena_free(scratch);
    return done;
}

/* As in "seg_train" or "Training Set", if it may have other words. */
static bool names_part(const char *name, const char *const *words, bool has_others)
{
    for (size_t length; *name; name += length + (name[length] != 0)) {
        char word[NAME_MAX + 1];
        length = strcspn(name, has_others ? "_- " : "");
        snprintf(word, sizeof word, "%.*s", (int)length, name);
        if (name_is_among(word, words))
            return true;
    }
    return false;
}

static Splits find_parts(const Words *names, bool has_others)
{
    static const char *const train[] = {"train", "training", "train_set", "training_set", NULL};
    static const char *const valid[] = {"val", "valid", "validation", "val_set", "dev", NULL};
    static const char *const test[] = {"test", "testing", "test_set", NULL};
    Splits splits = {0};
    LIST_EACH (name, names) {
        if (names_part(*name, train, has_others))
            splits.train = *name;
        else if (names_part(*name, valid, has_others))
            splits.valid = *name;
        else if (names_part(*name, test, has_others))
            splits.test = *name;
    }
    return splits;
}

static bool holds_folders(Arena *arena, const char *folder, const char *name)
{
    Words inner;
    return folder_subfolders(arena, path_join(arena, folder, name), &inner, &(Error){0}) &&
           inner.count;
}

Splits folder_splits(Arena *arena, const char *folder)
{
    Words names;
    folder_subfolders(arena, folder, &names, &(Error){0});
    Splits splits = find_parts(&names, false), loose = find_parts(&names, true);
    /* Classes may be "bullet_train" and "test_tube", but those hold files, or are among many. */
    if (!splits.train && loose.train && names.count <= MOST_PARTS &&
        holds_folders(arena, folder, loose.train))
        splits = loose;
    /* Alone among other names, "train" is a vehicle. */
    return splits.valid || splits.test || names.count == 1 ? splits : (Splits){0};
}

/* ---- The walk ---- */

/* The folders that lead to an entry, innermost first. */
typedef struct Trail {
    const struct Trail *outer;
    struct stat status;
} Trail;

static bool is_loop(const Trail *trail)
{
    for (const Trail *outer = trail->outer; outer; outer = outer->outer)
        if (outer->status.st_dev == trail->status.st_dev &&
            outer->status.st_ino == trail->status.st_ino)
            return true;
    return false;
}

static bool walk_file(Walk *walk, Arena *arena, const char *path)
{
    const Medium *medium = walk->medium;
    File file;
    if (!name_has_extension(path, medium->extensions) &&
        !(medium->recognizes && file_read(arena, path, &file, &(Error){0}) &&
          medium->recognizes(&file))) {
        walk->others++;
        walk->foreign += name_has_extension(path, medium->foreign);
        return true;
    }
    bool goes_on = walk->visit(walk, path);
    walk->found++;
    return goes_on;
}

static bool walk_folder(Walk *walk, const char *path, const Trail *outer)
{
    Trail trail = {outer};
    if (stat(path, &trail.status) == 0 && is_loop(&trail))
        return true;
    Arena *arena = arena_new(), *scratch = arena_adopt(arena, arena_new());
    Children children = {0};
    Error *missed = outer && walk->miss ? NEW(arena, Error) : walk->error;
    if (!list_children(arena, path, &children, missed) && missed != walk->error)
        walk->miss(walk, missed->message);
    bool goes_on = !failed(walk->error);
    for (int i = 0; i < children.count && goes_on; i++) {
        const char *inner = path_join(scratch, path, children.items[i].name);
        goes_on = children.items[i].is_folder ? walk_folder(walk, inner, &trail)
                                              : walk_file(walk, scratch, inner);
        goes_on &= !walk->limit || walk->found + walk->others < walk->limit;
        arena_clear(scratch);
    }
    arena_free(arena);
    return goes_on;
}

bool folder_walk(Walk *walk)
{
    walk_folder(walk, walk->folder, NULL);
    return !failed(walk->error);
}

const char *walk_relative(const Walk *walk, const char *path)
{
    const char *rest = text_equal(walk->folder, ".") ? path : path + strlen(walk->folder);
    return rest + (*rest == '/');
}

const char *walk_notice(Arena *arena, const Walk *walk)
{
    return walk->foreign
               ? text_format(arena, "skipped %" PRId64 " file%s under %s; tch reads only %s",
                             walk->foreign, walk->foreign == 1 ? "" : "s", walk->folder,
                             walk->medium->plural)
               : NULL;
}

bool walk_fail_empty(const Walk *walk)
{
    return fail(walk->error, "%s holds no %s%s", walk->folder, walk->medium->plural,
                walk->foreign ? ", only files of other formats; convert them" : "");
}

static bool go_on(const Walk *walk, const char *path)
{
    return true;
}

static void pass_over(const Walk *walk, const char *message)
{
}

double folder_share(const char *folder, const Medium *medium)
{
    Walk walk = {folder, medium, &(Error){0}, go_on, pass_over, .limit = SHARE_SAMPLE};
    folder_walk(&walk);
    /* Foreign files count, so that their owner is told to convert them. */
    return (double)(walk.found + walk.foreign) / (double)max_i64(walk.found + walk.others, 1);
}
