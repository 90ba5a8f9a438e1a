/* Registers custom ops, one by one or from a plugin. */
#include "api/plugin.h"

#include "api/callbacks.h"
#include "api/door.h"
#include "api/schema.h"

#include <dlfcn.h>
#include <string.h>

static bool check_members(const TchOp *op, Error *error)
{
    if (!op->schema)
        return fail_usage(error, "a TchOp has no schema; give one such as "
                                 "\"demo::twice(Tensor x) -> Tensor\"");
    if (op->version < 1)
        return fail_usage(error, "'%.200s' has the version %d; start at 1", op->schema,
                          op->version);
    return (op->shape && op->kernel) ||
           fail_usage(error, "'%.200s' lacks its %s; only the gradient may be NULL", op->schema,
                      op->shape ? "kernel" : "shape rule");
}

static bool is_same(const TchOp *a, const TchOp *b)
{
    return text_equal(a->schema, b->schema) && a->version == b->version &&
           a->context == b->context && a->shape == b->shape && a->kernel == b->kernel &&
           a->gradient == b->gradient;
}

static Adapter *adapt(Arena *arena, const TchOp *given, Error *error)
{
    Adapter *adapter = NEW(arena, Adapter);
    TchOp *op = &adapter->given;
    if (!TAKE_SIZED(TchOp, op, given, error) || !check_members(op, error))
        return NULL;
    op->schema = text_copy(arena, op->schema);
    adapter->output_count = schema_read(arena, op->schema, &adapter->custom, error);
    callbacks_attach(arena, adapter);
    return failed(error) ? NULL : adapter;
}

static bool register_op(const TchOp *given, Error *error)
{
    Arena *arena = arena_new();
    Adapter *adapter = adapt(arena, given, error);
    const Adapter *holder = NULL;
    if (adapter) {
        adapter->arena = arena;
        holder = (const Adapter *)custom_add(&adapter->custom);
    }
    if (holder && !is_same(&holder->given, &adapter->given))
        fail_usage(error, "there is an op '%s' already; give this one another name or namespace",
                   holder->custom.op.name);
    if (!adapter || holder)
        arena_free(arena);
    return !failed(error);
}

/* A library with an op in the list must stay, so none that is a plugin is ever closed. */
bool plugin_load(const char *path, Error *error)
{
    Arena *arena = arena_new();
    void *library = dlopen(text_format(arena, "%s%s", strchr(path, '/') ? "" : "./", path),
                           RTLD_NOW | RTLD_LOCAL);
    arena_free(arena);
    if (!library)
        return fail(error, "cannot open the plugin %s", dlerror()) || error_blame_memory(error);
    void *symbol = dlsym(library, "tch_plugin_ops");
    if (!symbol) {
        dlclose(library);
        return fail(
            error, "%s is no plugin, as it lacks the function tch_plugin_ops; see libtch(3)", path);
    }
    __typeof__(tch_plugin_ops) *list_ops;
    memcpy(&list_ops, &symbol, sizeof symbol);
    for (const TchOp *const *op = list_ops(); op && *op; op++)
        if (!register_op(*op, error))
            return error_prefix(error, "%s", path);
    return true;
}

TchStatus tch_op_register(const TchOp *op, TchError *error)
{
    Visit visit;
    visit_begin(&visit);
    if (visit_require(&visit, op, "the op"))
        register_op(op, &visit.error);
    return visit_end(&visit, error);
}

TchStatus tch_plugin_load(const char *path, TchError *error)
{
    Visit visit;
    visit_begin(&visit);
    if (visit_require(&visit, path, "the path"))
        plugin_load(path, &visit.error);
    return visit_end(&visit, error);
}
