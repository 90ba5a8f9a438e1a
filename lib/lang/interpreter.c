/* Starts the interpreter, bounds its work, and moves it between constructing and tracing. */
#include "lang/machine.h"

#include "graph/ops.h"

#include <string.h>

Interpreter *interpreter_new(Arena *arena, const Config *config, Store *store, Error *error)
{
    Interpreter *in = NEW(arena, Interpreter);
    *in = (Interpreter){arena, error, config, store, .construction_error = error};
    in->own_bounds.steps_left = MAX_STEPS;
    in->bounds = &in->own_bounds;
    in->natives = in->globals = in->trees = in->signatures = (Map){.arena = arena};
    in->construction = graph_new(arena, error);
    suspend_trace(in);
    register_builtins(in);
    register_functional(in);
    register_math(in);
    register_methods(in);
    register_module_methods(in);
    register_containers(in);
    register_tensor_basics(in);
    globals_declare(in);
    interpreter_seed(in, 0);
    return in;
}

void interpreter_seed(Interpreter *in, uint64_t seed)
{
    in->generator = graph_generator(in->construction, seed);
}

Object interpreter_fail(Interpreter *in, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_with(in->error, ERROR_USAGE, in->stage.g->place, format, arguments);
    va_end(arguments);
    return NONE;
}

void offer_cure(Interpreter *in, const char *cure)
{
    if (in->error->kind == ERROR_USAGE && !strstr(in->error->message, "; "))
        error_append(in->error, cure);
}

/* ---- Bounds ---- */

bool spend(Interpreter *in, int64_t steps)
{
    if (steps > in->bounds->steps_left)
        interpreter_fail(
            in, "evaluation takes too many steps; shorten the loops, or use tensor operations");
    else
        in->bounds->steps_left -= steps;
    return !failed(in->error);
}

bool interpreter_spend(Interpreter *in, int64_t steps)
{
    return spend(in, steps);
}

bool interpreter_spend_on_graph(Interpreter *in)
{
    return spend(in, (int64_t)in->stage.g->values.count * (int)sizeof(Value *) / BYTES_PER_STEP);
}

void interpreter_share_bounds(Interpreter *in, Interpreter *host)
{
    in->bounds = host->bounds;
}

bool descend(Interpreter *in)
{
    if (in->bounds->depth == MAX_DEPTH)
        interpreter_fail(in, "evaluation nests too deeply; does something call or contain itself?");
    if (!spend(in, 1))
        return false;
    in->bounds->depth++;
    return true;
}

void ascend(Interpreter *in)
{
    in->bounds->depth--;
}

/* ---- Evaluating ---- */

const Syntax *tree_of(Interpreter *in, const Source *source, Grammar *grammar)
{
    uintptr_t key = (uintptr_t)source;
    const Syntax *tree = map_get_bytes(&in->trees, &key, sizeof key);
    if (!tree) {
        tree = grammar(in->arena, *source, in->error);
        map_put_bytes(&in->trees, &key, sizeof key, (void *)tree);
    }
    return tree;
}

Object interpreter_evaluate(Interpreter *in, const Entry *entry)
{
    Object value = entry->parameters.text
                       ? function_of_entry(in, NULL, entry)
                       : evaluate_syntax(in, NULL, tree_of(in, &entry->value, parse_value));
    set_place(in, entry->value.place);
    return value;
}

Object interpreter_evaluate_text(Interpreter *in, const char *name, const char *text)
{
    Source source = {text, {text_copy(in->arena, name), 1, 1}};
    Object value = evaluate_syntax(in, NULL, parse_value(in->arena, source, in->error));
    set_place(in, source.place);
    return value;
}

Object interpreter_find(Interpreter *in, const char *name)
{
    return evaluate_syntax(in, NULL,
                           parse_value(in->arena, (Source){name, in->stage.g->place}, in->error));
}

Module *interpreter_build(Interpreter *in)
{
    const Section *section = config_section(in->config, "model");
    if (!section) {
        fail_at(in->error, (Place){in->config ? in->config->name : NULL},
                "there is no [model] section; write one, or include a model file");
        return NULL;
    }
    Stage stage = suspend_trace(in);
    globals_evaluate(in);
    set_place(in, section->place);
    Function class = {FUNCTION_CLASS, section->name, signature_new(in, NULL, NULL),
                      .section = section};
    Module *model = object_as_module(in, module_construct(in, &class, (Passed){0}), "the model");
    if (model) {
        model_complete(in, model);
        module_name(in, model, "");
    }
    in->stage = stage;
    return failed(in->error) ? NULL : model;
}

/* ---- Tracing ---- */

Stage suspend_trace(Interpreter *in)
{
    Stage stage = in->stage;
    in->stage = (Stage){in->construction, CONSTRUCTING, MODE_TRAINING};
    in->construction->error = in->error;
    return stage;
}

void interpreter_begin_trace(Interpreter *in, Graph *g, Mode mode)
{
    if (failed(in->error) && !failed(g->error))
        *g->error = *in->error;
    in->stage = (Stage){g, ++in->trace_count, mode};
    in->error = g->error;
    in->own_bounds.steps_left = MAX_STEPS;
}

bool interpreter_end_trace(Interpreter *in)
{
    modules_end_trace(in);
    bool succeeded = !failed(in->error);
    in->error = in->construction_error;
    suspend_trace(in);
    return succeeded;
}

void interpreter_watch(Interpreter *in, ModuleHook *hook, void *context)
{
    in->stage.hook = hook;
    in->stage.hook_context = context;
}
