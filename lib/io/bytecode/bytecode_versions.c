/* Finds the versions of ops, and brings their nodes up to date. */
#include "io/bytecode/bytecode_versions.h"

#include "graph/catalog.h"

#include <string.h>

OpVersion op_version_find(const char *name, int64_t version)
{
    OpVersion found = {op_find(name), (int)version};
    if (found.op && found.op->version < version)
        found.op = NULL;
    for (const FormerOp *former = former_ops; former->op.name; former++)
        if (text_equal(former->op.name, name) && former->op.version >= version &&
            (!found.op || former->op.version < found.op->version))
            found = (OpVersion){&former->op, (int)version, former->upgrade};
    return version > 0 ? found : (OpVersion){0};
}

static const Field *field_of(const Op *op, const Addition *addition)
{
    for (const Field *field = op->fields; addition->field && field && field->name; field++)
        if (text_equal(field->name, addition->field))
            return field;
    return NULL;
}

static size_t size_of(const Field *field)
{
    static const size_t sizes[] = {
        [FIELD_BOOL] = sizeof(bool),     [FIELD_INT] = sizeof(int64_t),
        [FIELD_REAL] = sizeof(double),   [FIELD_ENUM] = sizeof(int),
        [FIELD_INTS] = sizeof(Ints),     [FIELD_DIM] = sizeof(Dim),
        [FIELD_SHAPE] = sizeof(Shape),   [FIELD_TEXT] = sizeof(char *),
        [FIELD_GRAPH] = sizeof(Graph *),
    };
    return sizes[field->kind];
}

/* By their text, since the unused end of a list may hold anything. */
static bool has_fallback(const Node *node, const Field *field, const Addition *addition)
{
    Arena *arena = arena_new();
    char *usual = arena_copy(arena, node->attributes, node->op->attributes_size);
    memcpy(usual + field->offset,
           addition->fallback ? addition->fallback : arena_alloc(arena, size_of(field)),
           size_of(field));
    Text own = {.arena = arena}, other = {.arena = arena};
    op_print_attributes(&own, node->op, node->attributes);
    op_print_attributes(&other, node->op, usual);
    bool is_same = text_equal(text_string(&own), text_string(&other));
    arena_free(arena);
    return is_same;
}

static bool needs(const Node *node, const Addition *addition)
{
    if (!addition->field)
        return addition->input < node->input_count && node->inputs[addition->input];
    const Field *field = field_of(node->op, addition);
    return field && !has_fallback(node, field, addition);
}

OpVersion op_version_for(const Node *node)
{
    const Op *op = node->op;
    /* It steps down for as long as a version brought only what the node does without. */
    for (int version = op->version;; version--) {
        bool is_added = false, is_needed = false;
        for (const Addition *addition = op_additions; addition->op; addition++) {
            bool came = addition->version == version && text_equal(addition->op, op->name);
            is_added |= came;
            is_needed |= came && needs(node, addition);
        }
        if (!is_added || is_needed || op_version_find(op->name, version - 1).upgrade)
            return (OpVersion){op, version};
    }
}

/* Whether the addition is to this very op, and later than the version. */
static bool lacks(OpVersion version, const Addition *addition)
{
    return text_equal(addition->op, version.op->name) && addition->version > version.version &&
           addition->version <= version.op->version;
}

bool op_version_has_field(OpVersion version, const Field *field)
{
    for (const Addition *addition = op_additions; addition->op; addition++)
        if (lacks(version, addition) && field_of(version.op, addition) == field)
            return false;
    return true;
}

int op_version_inputs(OpVersion version)
{
    int64_t inputs = version.op->inputs;
    for (const Addition *addition = op_additions; addition->op; addition++)
        if (lacks(version, addition) && !addition->field)
            inputs = min_i64(inputs, addition->input);
    return (int)inputs;
}

void *op_version_attributes(Arena *arena, OpVersion version)
{
    char *attributes = arena_alloc(arena, version.op->attributes_size);
    for (const Addition *addition = op_additions; addition->op; addition++) {
        const Field *field = field_of(version.op, addition);
        if (lacks(version, addition) && field && addition->fallback)
            memcpy(attributes + field->offset, addition->fallback, size_of(field));
    }
    return attributes;
}

static void upgrade(Graph *g, OpVersion version, const void *attributes, const Values *inputs,
                    Values *outputs)
{
    const Op *op = version.op;
    bool is_variadic = op->inputs == ANY_NUMBER;
    Node old = {op, attributes, is_variadic ? inputs->count : op->inputs, .place = g->place};
    old.inputs = NEW_ARRAY(g->arena, Value *, old.input_count);
    for (int i = 0; i < inputs->count; i++)
        old.inputs[i] = inputs->items[i];
    for (int i = 0; i < max_i64(op->required_inputs, is_variadic ? inputs->count : 0); i++)
        if (i >= inputs->count || !old.inputs[i])
            graph_fail(g, "%s lacks input %d", op->name, i + 1);
    if (!failed(g->error))
        version.upgrade(g, &old, outputs);
}

void op_version_build(Graph *g, OpVersion version, const void *attributes, const Values *inputs,
                      Values *outputs)
{
    if (version.upgrade) {
        upgrade(g, version, attributes, inputs, outputs);
        return;
    }
    const Node *node = graph_node(g, version.op, attributes, inputs->count, inputs->items);
    for (int i = 0; i < node->output_count; i++)
        LIST_PUSH(g->arena, outputs, node->outputs[i]);
}
