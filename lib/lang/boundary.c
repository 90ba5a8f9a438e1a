/* What goes into a model and what comes out: the [inputs] section, and results as named tensors. */
#include "lang/machine.h"

/* ---- Inputs ---- */

static DType input_dtype(Interpreter *in, const Syntax *name)
{
    set_place(in, name->place);
    Object found;
    if (space_get(in, "torch", name->name, &found) && found.kind == OBJECT_DTYPE)
        return found.dtype;
    return (DType)object_as_choice(in, object_string(name->name), "the dtype", dtype_names);
}

static Dim input_dimension(Interpreter *in, const Syntax *syntax)
{
    if (syntax->kind == SYNTAX_NAME && !is_global(in, syntax->name))
        return dim_symbol(syntax->name);
    Object size = evaluate_syntax(in, NULL, syntax);
    set_place(in, syntax->place);
    int64_t number = object_as_int(in, size, "a dimension");
    if (number < 1)
        interpreter_fail(in, "a dimension must be at least 1");
    offer_cure(in, "; give it a name alone, such as batch, to leave it free");
    return dim_of(number);
}

static Type input_type(Interpreter *in, const Entry *entry, bool with_shape)
{
    Type type = {0};
    const Syntax *tree = tree_of(in, &entry->value, parse_value);
    set_place(in, entry->value.place);
    if (!tree || tree->kind != SYNTAX_INDEX || tree->items[0]->kind != SYNTAX_NAME ||
        entry->parameters.text) {
        interpreter_fail(in, "an input is a dtype and a shape, such as float32[batch, 3, 32, 32]");
        return type;
    }
    bool is_many = tree->items[1]->kind == SYNTAX_TUPLE;
    Syntax *const *dimensions = is_many ? tree->items[1]->items : &tree->items[1];
    int rank = is_many ? tree->items[1]->count : 1;
    if (rank > MAX_RANK)
        interpreter_fail(in, "a tensor has at most %d dimensions", MAX_RANK);
    type.dtype = input_dtype(in, tree->items[0]);
    for (int axis = 0; with_shape && axis < rank && !failed(in->error); axis++)
        type.shape.dims[type.shape.rank++] = input_dimension(in, dimensions[axis]);
    return type;
}

static bool read_inputs(Interpreter *in, Inputs *inputs, bool with_shapes)
{
    *inputs = (Inputs){0};
    const Section *section = config_section(in->config, "inputs");
    if (!section || !section->entries.count)
        return fail_at(in->error, (Place){in->config ? in->config->name : NULL},
                       "the model declares no inputs; add [inputs] with a line such as x = "
                       "float32[batch, 10]");
    LIST_EACH (entry, &section->entries) {
        Input input = {(*entry)->key, input_type(in, *entry, with_shapes)};
        LIST_PUSH(in->arena, inputs, input);
    }
    return !failed(in->error);
}

bool interpreter_inputs(Interpreter *in, Inputs *inputs)
{
    return read_inputs(in, inputs, true);
}

bool interpreter_input_outlines(Interpreter *in, Inputs *inputs)
{
    Place place = in->stage.g->place;
    bool done = read_inputs(in, inputs, false);
    set_place(in, place);
    return done;
}

/* ---- Results ---- */

static void flatten(Interpreter *in, Object result, const char *name, NamedValues *values)
{
    if (result.kind == OBJECT_NONE || !descend(in))
        return;
    if (object_is_sequence(result)) {
        for (int i = 0; i < result.sequence->count && spend(in, STEPS_PER_NODE); i++)
            flatten(in, result.sequence->items[i], text_format(in->arena, "%.200s_%d", name, i),
                    values);
    } else if (result.kind == OBJECT_DICT) {
        for (int i = 0; i < result.dict->keys.count; i++)
            flatten(in, result.dict->values.items[i],
                    object_as_string(in, result.dict->keys.items[i], "the name of an output"),
                    values);
    } else {
        NamedValue value = {name, object_as_tensor(in, result, "an output")};
        LIST_PUSH(in->arena, values, value);
    }
    ascend(in);
}

NamedValues interpreter_flatten(Interpreter *in, Object result, const char *name)
{
    NamedValues values = {0};
    flatten(in, result, name, &values);
    return values;
}

void interpreter_output(Interpreter *in, Object result)
{
    NamedValues values = interpreter_flatten(in, result, "output");
    if (!values.count)
        interpreter_fail(in, "the model gives no tensor; end forward() with its result");
    Map names = {.arena = in->arena};
    LIST_EACH (output, &values) {
        if (map_get(&names, output->name))
            interpreter_fail(in, "two outputs are called '%s'; rename one", output->name);
        map_put(&names, output->name, output);
        graph_output(in->stage.g, output->name, output->value);
    }
}
