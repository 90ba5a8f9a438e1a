/* Models as tch.h has them: opened once, described, and shared by runners. */
#include "api/model.h"

#include "api/dlpack.h"

#include <string.h>

static void describe_ports(TchModel *model)
{
    Arena *arena = model->arena;
    const Graph *g = model->bundle.graph;
    model->inputs = NEW_ARRAY(arena, TchPort, g->inputs.count);
    model->outputs = NEW_ARRAY(arena, TchPort, g->outputs.count);
    for (int i = 0; i < g->inputs.count; i++)
        model->inputs[i] = port_of(arena, g->inputs.items[i]->name, &g->inputs.items[i]->type);
    for (int i = 0; i < g->outputs.count; i++)
        model->outputs[i] =
            port_of(arena, g->outputs.items[i].name, &g->outputs.items[i].value->type);
}

static bool align_file(Arena *arena, File *file, Error *error)
{
    if ((uintptr_t)file->data % _Alignof(max_align_t) == 0)
        return true;
    void *copy = arena_buffer(arena, file->size, error);
    if (copy)
        file->data = memcpy(copy, file->data, file->size);
    return copy;
}

Heap *take_memory(void *memory, size_t size, const char *name, Error *error)
{
    if (memory && !library_takes_memory)
        fail_usage(error, "only libtch-mobile works in the caller's memory; leave it NULL");
    if (size && !memory)
        fail_usage(error, "%s is NULL, but its size is %zu; set both or neither", name, size);
    return memory && !failed(error) ? heap_new(memory, size, name, error) : NULL;
}

typedef struct {
    File file;
    TchModelOptions options;
    Error *error;
    TchModel *model; /* NULL unless it was opened */
} Opening;

static void build_model(void *argument)
{
    Opening *opening = argument;
    Arena *arena = arena_new();
    TchModel *model = NEW(arena, TchModel);
    *model = (TchModel){arena, heap_current(), 1, opening->options.listener,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    File file = opening->file;
    file.name = text_copy(arena, file.name);
    if (!align_file(arena, &file, opening->error) ||
        !library_read_model(model, file, &opening->options, opening->error)) {
        arena_free(arena);
        return;
    }
    describe_ports(model);
    opening->model = model;
}

static TchModel *open_model(Visit *visit, File file, const TchModelOptions *given)
{
    Error *error = &visit->error;
    Opening opening = {file, .error = error};
    TchModelOptions *options = &opening.options;
    if (!TAKE_SIZED(TchModelOptions, options, given, error) ||
        !check_threads(options->threads, error))
        return NULL;
    check_flags(options->flags, error);
    visit->listener = options->listener;
    Heap *heap = take_memory(options->memory, options->memory_size, "the model's memory", error);
    if (!failed(error))
        heap_run(heap, build_model, &opening, error);
    return opening.model;
}

TchModel *tch_model_open(const char *path, const TchModelOptions *options, TchError *error)
{
    Visit visit;
    visit_begin(&visit);
    TchModel *model =
        visit_require(&visit, path, "the path") ? open_model(&visit, (File){path}, options) : NULL;
    visit_end(&visit, error);
    return model;
}

TchModel *tch_model_open_memory(const void *data, size_t size, const TchModelOptions *options,
                                TchError *error)
{
    Visit visit;
    visit_begin(&visit);
    TchModel *model = visit_require(&visit, data, "the model's data")
                          ? open_model(&visit, (File){"<memory>", data, size}, options)
                          : NULL;
    visit_end(&visit, error);
    return model;
}

void tch_model_close(TchModel *model)
{
    if (!model || --model->holders > 0)
        return;
    pthread_mutex_destroy(&model->lock);
    arena_free(model->arena);
}

bool model_is_steady(const TchModel *model)
{
    const Graph *g = model->bundle.graph;
    LIST_EACH (value, &g->values)
        if ((*value)->slot && (*value)->slot == (*value)->slot->store->random_key)
            return false;
    return !g->updates.count;
}

Program *model_share_program(TchModel *model, Context *context, Error *error)
{
    pthread_mutex_lock(&model->lock);
    if (!model->program) {
        Arena *arena = arena_new();
        model->error = (Error){0};
        Program *program =
            program_compile(arena, context, model->bundle.graph, WEIGHTS_STEADY, &model->error);
        if (program && program_settle(program, context, &model->error)) {
            model->program = program;
            arena_adopt(model->arena, arena);
        } else {
            *error = model->error;
            arena_free(arena);
        }
    }
    Program *program = model->program;
    pthread_mutex_unlock(&model->lock);
    return program;
}

/* ---- Descriptions ---- */

int tch_model_input_count(const TchModel *model)
{
    return model ? model->bundle.graph->inputs.count : 0;
}

const TchPort *tch_model_input(const TchModel *model, int index)
{
    return index >= 0 && index < tch_model_input_count(model) ? &model->inputs[index] : NULL;
}

int tch_model_output_count(const TchModel *model)
{
    return model ? model->bundle.graph->outputs.count : 0;
}

const TchPort *tch_model_output(const TchModel *model, int index)
{
    return index >= 0 && index < tch_model_output_count(model) ? &model->outputs[index] : NULL;
}

int tch_model_class_count(const TchModel *model)
{
    return model ? model->classes.count : 0;
}

const char *tch_model_class(const TchModel *model, int index)
{
    return index >= 0 && index < tch_model_class_count(model) ? model->classes.items[index] : NULL;
}

const char *tch_model_property(const TchModel *model, const char *key)
{
    return model && key ? bundle_property(&model->bundle, key) : NULL;
}

size_t tch_model_memory_needed(const TchModel *model)
{
    return model ? heap_needed(model->heap) : 0;
}
