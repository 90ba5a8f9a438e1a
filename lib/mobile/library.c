/* What libtch-mobile has in place of api/full.c: bytecode alone, on the CPU alone. */
#include "api/model.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

const bool library_takes_memory = true;

/* Copies a file into the arena, since a mapping would be memory outside the caller's. */
static bool read_unmapped(Arena *arena, File *file, Error *error)
{
    struct stat status;
    if (stat(file->name, &status) != 0)
        return fail_errno(error, "cannot open %s", file->name);
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file; give the path of a model.bin", file->name);
    size_t size = (size_t)status.st_size;
    uint8_t *data = arena_buffer(arena, size, error);
    int descriptor = data ? open(file->name, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return fail_errno(error, "cannot open %s", file->name);
    file->data = data;
    for (ssize_t got = 1; got && file->size < size && !failed(error);) {
        got = read(descriptor, data + file->size, size - file->size);
        if (got < 0 && errno != EINTR)
            fail_errno(error, "cannot read %s", file->name);
        file->size += (size_t)max_i64(got, 0);
    }
    close(descriptor);
    return !failed(error);
}

static bool read_bundle(TchModel *model, File *file, Pool *pool, Error *error)
{
    Arena *arena = model->arena;
    if (!file->data && !(model->heap ? read_unmapped(arena, file, error)
                                     : file_read(arena, file->name, file, error)))
        return false;
    if (!is_bytecode(file))
        return fail(error,
                    "%s: libtch-mobile opens only bytecode; convert it with tch export "
                    "--bytecode",
                    file->name);
    if (!bytecode_read(arena, file, store_new(arena), VERIFY_WEIGHTS, pool, &model->bundle,
                       &model->error)) {
        *error = model->error;
        return false;
    }
    const char *classes = bundle_property(&model->bundle, "classes");
    return !classes || json_strings_read(arena, classes, &model->classes) ||
           fail(error, "%s: its class names are damaged; export it again", file->name);
}

static bool is_given(const char *const *list)
{
    return list && *list;
}

bool library_read_model(TchModel *model, File file, const TchModelOptions *options, Error *error)
{
    if (options->weights || is_given(options->overrides) || is_given(options->outputs))
        return fail_usage(error, "libtch-mobile takes no weights, overrides or outputs; give them "
                                 "to tch export --bytecode");
    const Device *device = device_open_cpu(error);
    Arena *workers = arena_new(); /* they are not needed once it is open */
    int threads = model->heap ? 1 : options->threads;
    Context *context = device ? context_new(workers, device, threads, error) : NULL;
    /* It is compiled now, so that no runner writes to the model's memory. */
    bool is_ready = context && read_bundle(model, &file, context_pool(context), error) &&
                    (!model_is_steady(model) || model_share_program(model, context, error));
    arena_free(workers);
    return is_ready;
}

const Device *library_open_device(Arena *arena, const char *name, Error *error)
{
    if (text_equal(name, "cpu") || text_equal(name, "auto"))
        return device_open_cpu(error);
    fail_usage(error, "libtch-mobile has no device '%s'; use cpu", name);
    return NULL;
}

bool library_enter_device(const Device *device, Error *error)
{
    return true;
}
