/* Finds what a node calls. */
#include "onnx/import/reader.h"

#include "nn/nn.h"
#include "operator_list.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES_NAMED = 3 };

#define X(name) extern const Native name##_natives[];
OPERATOR_NATIVES(X)
#undef X

/* One definition of an operator. `Softmax_13` holds from opset 13 on, and `Softmax` before it. */
typedef struct Version {
    int64_t since;
    const Entry *entry;
    const struct Version *next;
} Version;

static bool is_standard(const char *domain)
{
    return !*domain || text_equal(domain, "ai.onnx");
}

const char *node_name(const Onnx__NodeProto *node)
{
    return *or_empty(node->name) || !node->n_output ? or_empty(node->name) : node->output[0];
}

static void index_operator(OnnxReader *reader, const Entry *entry)
{
    const char *mark = strrchr(entry->key, '_');
    bool has_version = mark && isdigit((unsigned char)mark[1]);
    const char *name = has_version
                           ? text_slice(reader->arena, entry->key, (size_t)(mark - entry->key))
                           : entry->key;
    Version version = {has_version ? strtol(mark + 1, NULL, 10) : 0, entry,
                       map_get(&reader->operators, name)};
    map_put(&reader->operators, name, arena_copy(reader->arena, &version, sizeof version));
}

static const char *function_key(Arena *arena, const char *domain, const char *name,
                                const char *overload)
{
    return text_format(arena, "%s\n%s\n%s", is_standard(or_empty(domain)) ? "" : domain,
                       or_empty(name), or_empty(overload));
}

Config *onnx_operators(Arena *arena, Error *error)
{
    static const unsigned char text[] = {OPERATOR_TEXT 0};
    return config_parse(arena, OPERATORS_NAME, (const char *)text, error);
}

void operators_load(OnnxReader *reader, Store *store, Error *error)
{
    Arena *arena = reader->arena;
    Config *config = onnx_operators(arena, error);
    if (!config)
        return;
    reader->in = interpreter_new(arena, config, store, error);
    nn_register(reader->in);
#define X(name) interpreter_register(reader->in, "builtins", name##_natives, reader);
    OPERATOR_NATIVES(X)
#undef X
    LIST_EACH (entry, &config_section(config, "args")->entries)
        index_operator(reader, *entry);
    for (size_t i = 0; i < reader->message->n_functions; i++) {
        Onnx__FunctionProto *function = reader->message->functions[i];
        map_put(&reader->functions,
                function_key(arena, function->domain, function->name, function->overload),
                function);
    }
}

int64_t opsets_version(Opsets opsets, const char *domain)
{
    for (size_t i = 0; i < opsets.count; i++) {
        const char *listed = or_empty(opsets.items[i]->domain);
        if (is_standard(domain) ? is_standard(listed) : text_equal(listed, domain))
            return opsets.items[i]->version;
    }
    return 0;
}

const Onnx__FunctionProto *function_find(const OnnxReader *reader, const Onnx__NodeProto *node)
{
    if (reader->functions.count == 0)
        return NULL;
    return map_get(&reader->functions,
                   function_key(reader->arena, node->domain, node->op_type, node->overload));
}

/* Binarizer of ai.onnx.ml is ai_onnx_ml_Binarizer. The helpers' names are in lower case, so no file
 * can call one. */
const Entry *operator_find(const OnnxReader *reader, const Onnx__NodeProto *node, Opsets opsets)
{
    const char *domain = or_empty(node->domain), *name = or_empty(node->op_type);
    if (!isupper((unsigned char)*name))
        return NULL;
    if (!is_standard(domain)) {
        char *joined = text_format(reader->arena, "%s_%s", domain, name);
        for (char *dot = joined; (dot = strchr(dot, '.'));)
            *dot = '_';
        name = joined;
    }
    int64_t opset = opsets_version(opsets, domain);
    const Version *best = NULL;
    for (const Version *each = map_get(&reader->operators, name); each; each = each->next)
        if (each->since <= opset && (!best || each->since > best->since))
            best = each;
    return best ? best->entry : NULL;
}

/* ---- Listing what is lacking ---- */

typedef struct {
    const char *name;
    int64_t count;
    Text nodes;
} Lack;

typedef struct {
    const OnnxReader *reader;
    Map lacks, seen_functions;
    LIST(Lack *) in_order;
    LIST(const Onnx__FunctionProto *) called;
} Census;

static void note_lack(Census *census, const Onnx__NodeProto *node)
{
    Arena *arena = census->reader->arena;
    const char *domain = or_empty(node->domain);
    const char *name =
        text_format(arena, "%s%s%s", domain, *domain ? "." : "", or_empty(node->op_type));
    Lack *lack = map_get(&census->lacks, name);
    if (!lack) {
        lack = arena_copy(arena, &(Lack){name, .nodes = {.arena = arena}}, sizeof *lack);
        map_put(&census->lacks, name, lack);
        LIST_PUSH(arena, &census->in_order, lack);
    }
    if (lack->count++ < MOST_NODES_NAMED)
        text_append(&lack->nodes, "%s'%.60s'", lack->nodes.length ? ", " : "", node_name(node));
}

static void survey(Census *census, size_t count, Onnx__NodeProto *const *nodes, Opsets opsets)
{
    for (size_t i = 0; i < count; i++) {
        const Onnx__NodeProto *node = nodes[i];
        const Onnx__FunctionProto *function = function_find(census->reader, node);
        if (!function && !operator_find(census->reader, node, opsets))
            note_lack(census, node);
        if (function && !map_get_bytes(&census->seen_functions, &function, sizeof function)) {
            map_put_bytes(&census->seen_functions, &function, sizeof function, census);
            LIST_PUSH(census->reader->arena, &census->called, function);
        }
        for (size_t j = 0; j < node->n_attribute; j++)
            if (node->attribute[j]->g)
                survey(census, node->attribute[j]->g->n_node, node->attribute[j]->g->node, opsets);
    }
}

bool operators_check(const OnnxReader *reader, const Onnx__GraphProto *graph, Error *error)
{
    const Onnx__ModelProto *model = reader->message;
    Opsets opsets = {model->n_opset_import, model->opset_import};
    int64_t opset = opsets_version(opsets, "");
    if (opset && (opset < ONNX_OLDEST_READ_OPSET || opset > ONNX_NEWEST_READ_OPSET))
        return fail(error,
                    "it is of opset %" PRId64 ", and tch reads %d to %d; export it with one of "
                    "those, or use onnx.version_converter",
                    opset, ONNX_OLDEST_READ_OPSET, ONNX_NEWEST_READ_OPSET);
    Census census = {reader, {.arena = reader->arena}, {.arena = reader->arena}};
    survey(&census, graph->n_node, graph->node, opsets);
    for (int i = 0; i < census.called.count; i++) {
        const Onnx__FunctionProto *function = census.called.items[i];
        survey(&census, function->n_node, function->node,
               (Opsets){function->n_opset_import, function->opset_import});
    }
    Text list = {.arena = reader->arena};
    LIST_EACH (lack, &census.in_order) {
        text_append(&list, "%s%s (in %s", list.length ? ", " : "", (*lack)->name,
                    text_string(&(*lack)->nodes));
        if ((*lack)->count > MOST_NODES_NAMED)
            text_append(&list, " and %" PRId64 " more", (*lack)->count - MOST_NODES_NAMED);
        text_append(&list, ")");
    }
    return list.length == 0 ||
           fail(error, "tch lacks %d of its operators, so export it without them: %s",
                census.in_order.count, text_string(&list));
}
