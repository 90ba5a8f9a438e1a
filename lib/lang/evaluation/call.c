/* Calls functions of every kind, from the language and from C. */
#include "lang/compound.h"
#include "lang/tensors/box.h"

Object function_of_entry(Interpreter *in, Scope *scope, const Entry *entry)
{
    const Syntax *tree = tree_of(in, &entry->parameters, parse_signature);
    const Syntax *body = tree_of(in, &entry->value, parse_body);
    if (!tree || !body)
        return NONE;
    /* `self` is a name in every module's scope, so as a parameter it is optional. */
    Syntax parameters = *tree;
    if (tree->count && tree->items[0]->name && text_equal(tree->items[0]->name, "self")) {
        parameters.items++;
        parameters.count--;
    }
    return object_function(in, (Function){FUNCTION_BODY, entry->key,
                                          signature_new(in, scope, &parameters), .body = body,
                                          .scope = scope});
}

Scope *scope_for_call(Interpreter *in, const Function *function, Passed passed)
{
    const Signature *signature = function->signature;
    const Object *values = signature_bind(in, signature, function->name, passed);
    if (!values)
        return NULL;
    Scope *scope = scope_new(in, function->scope);
    for (int i = 0; i < signature->count; i++)
        LIST_PUSH(in->arena, &scope->variables, (Keyword){signature->names[i], values[i]});
    return scope;
}

static Object call_body(Interpreter *in, const Function *function, Passed passed)
{
    Scope *scope = scope_for_call(in, function, passed);
    return scope ? run_body(in, scope, function->body) : NONE;
}

/* The command line chooses the device, so no row reads a `device`, and it is checked here. */
static void check_device(Arguments *a)
{
    for (int i = 0; i < a->count; i++) {
        ObjectKind kind = a->values[i].kind;
        if (kind != OBJECT_NONE && kind != OBJECT_STRING && kind != OBJECT_INT &&
            text_equal(a->names[i], "device"))
            object_refuse(a->in, a->values[i], "'device'", "a device such as 'cpu'");
    }
}

const OpaqueClass sparse_class = {"a sparse matrix"}, nested_class = {"a nested tensor"};

static Object run_row(Arguments *a)
{
    for (int i = 0; i < a->count; i++)
        if (compound_of(a->values[i]))
            return compound_of(a->values[i])->stand_in(a);
    return a->row->run(a);
}

Object call_again(Interpreter *in, Arguments *a)
{
    a->g = in->stage.g;
    a->generator = is_tracing(in) ? NULL : &in->generator;
    int first_node = a->g->nodes.count;
    int64_t steps_left = in->bounds->steps_left;
    check_device(a);
    Object result = failed(in->error) ? NONE : run_row(a);
    /* The calls that it made in turn have paid for their nodes. */
    int64_t cost = (int64_t)(a->g->nodes.count - first_node) * STEPS_PER_NODE;
    return spend(in, max_i64(cost - (steps_left - in->bounds->steps_left), 0)) ? result : NONE;
}

static Passed prepend(Interpreter *in, Object first, Passed passed)
{
    Object *items = NEW_ARRAY(in->arena, Object, passed.count + 1);
    items[0] = first;
    for (int i = 0; i < passed.count; i++)
        items[i + 1] = passed.items[i];
    return (Passed){passed.count + 1, items, passed.keyword_count, passed.keywords};
}

/* PyTorch's functions also take NumPy's names for these parameters. */
static Passed rename_keywords(Interpreter *in, const Signature *signature, Passed passed)
{
    static const char *const names[][2] = {{"axis", "dim"}, {"keepdims", "keepdim"}};
    if (!passed.keyword_count || signature->keyword_rest >= 0)
        return passed;
    Keyword *keywords =
        arena_copy(in->arena, passed.keywords, sizeof(Keyword) * (size_t)passed.keyword_count);
    for (int i = 0; i < passed.keyword_count; i++)
        for (int j = 0; j < COUNT_OF(names); j++)
            if (text_equal(keywords[i].name, names[j][0]) &&
                signature_position(signature, names[j][0]) < 0 &&
                signature_position(signature, names[j][1]) >= 0)
                keywords[i].name = names[j][1];
    passed.keywords = keywords;
    return passed;
}

static Object call_native(Interpreter *in, const Function *function, Passed passed)
{
    Object receiver = function->receiver;
    Module *self = receiver.kind == OBJECT_MODULE ? receiver.module : NULL;
    if (receiver.kind != OBJECT_NONE && !self)
        passed = prepend(in, receiver, passed);
    bool speaks_for_class =
        self && (text_equal(function->name, "forward") || function->name[0] == '_');
    const char *name = speaks_for_class ? self->class_name : function->name;
    const Signature *signature = native_signature(in, function->row);
    Object *values =
        signature ? signature_bind(in, signature, name, rename_keywords(in, signature, passed))
                  : NULL;
    if (!values)
        return NONE;

    Arguments a = {.in = in,
                   .arena = in->arena,
                   .store = in->store,
                   .row = function->row,
                   .context = function->context,
                   .name = name,
                   .self = self,
                   .count = signature->count,
                   .names = signature->names,
                   .values = values};
    /* A stale view is remade now, so that its nodes are not taken for the call's own. */
    if (signature->sharing && values[0].kind == OBJECT_TENSOR)
        box_read(in, values[0].box);
    int first_node = in->stage.g->nodes.count;
    if (is_tracing(in))
        in->stage.g->place.callee =
            arena_copy(in->arena, &(Callee){name, in->running}, sizeof(Callee));
    Object result = call_again(in, &a);
    if (signature->sharing && !compound_of(values[0]))
        views_adopt(in, &a, signature->sharing, first_node, result);
    if (!function->writes_receiver)
        return result;
    return (signature->sharing ? box_become_view : box_overwrite)(in, receiver, result);
}

Object call_object(Interpreter *in, Object callee, Passed passed)
{
    static Object (*const callers[])(Interpreter *, const Function *,
                                     Passed) = {[FUNCTION_NATIVE] = call_native,
                                                [FUNCTION_BODY] = call_body,
                                                [FUNCTION_CLASS] = module_construct};
    if (!descend(in))
        return NONE;
    Place place = in->stage.g->place;
    Object result;
    if (callee.kind == OBJECT_FUNCTION)
        result = callers[callee.function->kind](in, callee.function, passed);
    else if (callee.kind == OBJECT_MODULE)
        result = module_call(in, callee.module, passed);
    else if (instance_class_name(callee) && instance_find(in, callee, "_call", &result))
        result = call_object(in, result, passed);
    else if (callee.kind == OBJECT_NAMESPACE && text_equal(callee.space, TENSOR_SPACE) &&
             native_find(in, "torch", "FloatTensor")) /* torch.Tensor is a class too */
        result = call_native(in, native_find(in, "torch", "FloatTensor"), passed);
    else
        result = interpreter_fail(in, "only a function or a module can be called, not %s",
                                  object_describe(in, callee));
    set_place(in, place);
    ascend(in);
    return failed(in->error) ? NONE : result;
}

Object call_row(Interpreter *in, const char *space, const char *name, int count,
                const Object *arguments)
{
    const Function *row = native_find(in, space, name);
    if (!row)
        return interpreter_fail(in, "%s has no '%s'", space, name);
    return interpreter_call(in, (Object){OBJECT_FUNCTION, .function = row}, count, arguments);
}

/* ---- From C ---- */

Object interpreter_call(Interpreter *in, Object callee, int count, const Object *arguments)
{
    return interpreter_call_with(in, callee, count, arguments, 0, NULL);
}

Object interpreter_call_with(Interpreter *in, Object callee, int count, const Object *arguments,
                             int keyword_count, const Keyword *keywords)
{
    /* What the caller then does with the result is best blamed on the module. */
    if (!in->stage.g->place.file && callee.kind == OBJECT_MODULE)
        set_place(in, callee.module->place);
    return call_object(in, callee, (Passed){count, arguments, keyword_count, keywords});
}

static const Signature *signature_of(Interpreter *in, Object object)
{
    if (object.kind != OBJECT_FUNCTION)
        return NULL;
    const Function *function = object.function;
    return function->row ? native_signature(in, function->row) : function->signature;
}

bool function_takes(Interpreter *in, Object function, const char *name)
{
    const Signature *signature = signature_of(in, function);
    return signature && signature_position(signature, name) >= 0;
}

static void refuse_parameter(Interpreter *in, const Function *function, const char *name, int count,
                             const Keyword *offers)
{
    Suggestion nearest = {.word = name};
    Text all = {.arena = in->arena};
    for (int i = 0; i < count; i++) {
        suggestion_offer(&nearest, offers[i].name);
        text_append(&all, "%s%s", i ? ", " : "; choose from ", offers[i].name);
    }
    interpreter_fail(in, "%s cannot take '%s'%s", function->name, name,
                     nearest.best ? suggestion_hint(&nearest) : text_string(&all));
}

Object interpreter_call_sealed(Interpreter *in, Object callee, int count, const Object *arguments)
{
    int outer = in->seal;
    in->seal = ++in->seal_count;
    Object result = interpreter_call(in, callee, count, arguments);
    in->seal = outer;
    return result;
}

Object interpreter_call_by_name(Interpreter *in, Object function, int count, const Keyword *offers)
{
    const Signature *signature = signature_of(in, function);
    if (!signature) {
        object_refuse(in, function, "this", "a function");
        return NONE;
    }
    if (function.function->body)
        set_place(in, function.function->body->place);
    LIST(Keyword) taken = {0};
    for (int i = 0; i < signature->count; i++) {
        int offer = 0;
        while (offer < count && !text_equal(offers[offer].name, signature->names[i]))
            offer++;
        if (offer < count)
            LIST_PUSH(in->arena, &taken, offers[offer]);
        else if (!signature->defaults[i] && i != signature->rest && i != signature->keyword_rest)
            refuse_parameter(in, function.function, signature->names[i], count, offers);
    }
    return call_object(in, function,
                       (Passed){.keyword_count = taken.count, .keywords = taken.items});
}
