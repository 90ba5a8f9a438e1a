/* The Open Inference Protocol's model metadata and inference, with its extension for binary
 * tensors, whose bytes follow the JSON in the order in which it names them. */
#include "serve/routes.h"

#include "io/bytes.h"
#include "model/sinks/record.h"
#include "serve/json_data.h"

#include <inttypes.h>

static const char *const datatypes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "BOOL",    [DTYPE_UINT8] = "UINT8",   [DTYPE_INT8] = "INT8",
    [DTYPE_INT16] = "INT16",  [DTYPE_INT32] = "INT32",   [DTYPE_INT64] = "INT64",
    [DTYPE_FLOAT16] = "FP16", [DTYPE_BFLOAT16] = "BF16", [DTYPE_FLOAT32] = "FP32",
    [DTYPE_FLOAT64] = "FP64",
};

/* Leaves the object open. */
static void describe_tensor(Exchange *exchange, const char *name, const Type *type, bool is_first)
{
    FILE *stream = exchange->stream;
    fprintf(stream, "%s{\"name\": %s, \"datatype\": \"%s\", \"shape\": [", is_first ? "" : ", ",
            exchange_quote(exchange, name), datatypes[type->dtype]);
    for (int axis = 0; axis < type->shape.rank; axis++) {
        Dim size = type->shape.dims[axis];
        fprintf(stream, "%s%" PRId64, axis ? ", " : "", dim_is_known(size) ? size.constant : -1);
    }
    fputc(']', stream);
}

bool protocol_describe_model(Exchange *exchange)
{
    const Graph *graph = exchange->edition->bundle.graph;
    FILE *stream = exchange->stream;
    fprintf(stream, "{\"name\": %s, \"platform\": \"tch\", \"inputs\": [",
            exchange_quote(exchange, exchange->edition->source->name));
    LIST_EACH (input, &graph->inputs) {
        describe_tensor(exchange, (*input)->name, &(*input)->type, input == graph->inputs.items);
        fputc('}', stream);
    }
    fputs("], \"outputs\": [", stream);
    LIST_EACH (output, &graph->outputs) {
        describe_tensor(exchange, output->name, &output->value->type,
                        output == graph->outputs.items);
        fputc('}', stream);
    }
    fputs("]}\n", stream);
    return true;
}

/* ---- The request ---- */

typedef struct {
    int output;
    bool is_binary;
} Wish;

/* One request for inference. */
typedef struct {
    Exchange *exchange;
    Arena *arena;
    Error *error;
    const Graph *graph;
    JsonData json;
    File binary; /* what is left of the bytes after the JSON */
    Bindings bindings;
    Tensor *inputs, *outputs;
    LIST(Wish) wishes;
} Errand;

static const json_t *parameter_of(const json_t *object, const char *name)
{
    return json_object_get(json_object_get(object, "parameters"), name);
}

/* The place of an item's name among the model's, which are ended by NULL; -1 on error. */
static int find_name(Errand *errand, const json_t *item, const char *kind, const char *const *names)
{
    const char *name = json_string_value(json_object_get(item, "name"));
    int position = name ? text_position(name, names) : -1;
    if (!name)
        fail(errand->error, "an %s has no \"name\"", kind);
    else if (position < 0)
        fail(errand->error, "the model has no %s '%.200s'; GET /v2/models/%s lists them", kind,
             name, errand->exchange->edition->source->name);
    return position;
}

/* Gives the tensor its dtype and sizes. */
static bool read_form(Errand *errand, const json_t *item, const Type *type, Tensor *tensor)
{
    Error *error = errand->error;
    const char *datatype = json_string_value(json_object_get(item, "datatype"));
    if (!datatype || !text_equal(datatype, datatypes[type->dtype]))
        return fail(error, "\"datatype\" must be %s", datatypes[type->dtype]);
    const json_t *shape = json_object_get(item, "shape");
    int rank = (int)json_array_size(shape);
    bool is_sound = json_is_array(shape) && rank <= MAX_RANK;
    int64_t sizes[MAX_RANK];
    for (int axis = 0; is_sound && axis < rank; axis++) {
        const json_t *size = json_array_get(shape, (size_t)axis);
        sizes[axis] = json_integer_value(size);
        is_sound = json_is_integer(size);
    }
    if (!is_sound)
        return fail(error, "\"shape\" must be an array of up to %d whole numbers", MAX_RANK);
    if (!tensor_check_sizes(rank, sizes, error))
        return false;
    *tensor = tensor_wrap(type->dtype, rank, sizes, NULL);
    Shape wanted = shape_substitute(&type->shape, &errand->bindings), got = shape_of(rank, sizes);
    return feed_bind_sizes(tensor, &type->shape, 0, &errand->bindings) ||
           fail(error, "the shape is %s, but the model takes %s", shape_text(errand->arena, &got),
                shape_text(errand->arena, &wanted));
}

static bool read_binary(Errand *errand, const json_t *stated, Tensor *tensor)
{
    Error *error = errand->error;
    size_t size = tensor_bytes(tensor);
    if (!json_is_integer(stated) || json_integer_value(stated) != (json_int_t)size)
        return fail(error, "\"binary_data_size\" must be %zu for this shape", size);
    if (size > errand->binary.size)
        return fail(error, "it needs %zu bytes, but %zu are left after the JSON; check %s", size,
                    errand->binary.size, JSON_LENGTH_HEADER);
    uint8_t *bytes = tensor->data = arena_buffer(errand->arena, size, error);
    if (!bytes)
        return false;
    memcpy(bytes, errand->binary.data, size);
    errand->binary = file_from(&errand->binary, size);
    for (size_t i = 0; tensor->dtype == DTYPE_BOOL && i < size; i++)
        if (bytes[i] > 1)
            return fail(error, "element %zu is %d, which is no bool", i, bytes[i]);
    return true;
}

static bool read_input(Errand *errand, const json_t *item, const Type *type, Tensor *tensor)
{
    const json_t *data = json_object_get(item, "data");
    const json_t *size = parameter_of(item, "binary_data_size");
    if (tensor->data)
        return fail(errand->error, "it is given twice");
    if (!data == !size)
        return fail(errand->error, "give either \"data\" or the parameter \"binary_data_size\"");
    return read_form(errand, item, type, tensor) &&
           (size ? read_binary(errand, size, tensor)
                 : json_data_read(errand->arena, &errand->json, data, tensor, errand->error));
}

static bool read_inputs(Errand *errand)
{
    const Values *inputs = &errand->graph->inputs;
    const char **names = NEW_ARRAY(errand->arena, const char *, inputs->count + 1);
    for (int i = 0; i < inputs->count; i++)
        names[i] = inputs->items[i]->name;
    const json_t *items = json_object_get(errand->json.root, "inputs");
    if (!json_is_array(items))
        return fail(errand->error, "the request needs \"inputs\", an array");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        int input = find_name(errand, item, "input", names);
        if (input < 0)
            return false;
        if (!read_input(errand, item, &inputs->items[input]->type, &errand->inputs[input]))
            return error_prefix(errand->error, "input '%s'", names[input]);
    }
    for (int i = 0; i < inputs->count; i++)
        if (!errand->inputs[i].data)
            return fail(errand->error, "the input '%s' is missing", names[i]);
    return !errand->binary.size ||
           fail(errand->error, "the last %zu bytes of the request belong to no input; check %s",
                errand->binary.size, JSON_LENGTH_HEADER);
}

static bool read_wish(Errand *errand, const json_t *item, const char *const *names, bool is_binary)
{
    /* Extensions that change what an answer means, and so cannot be passed over. */
    static const char *const lacking[] = {"classification", "shared_memory_region"};
    int output = find_name(errand, item, "output", names);
    if (output < 0)
        return false;
    LIST_EACH (earlier, &errand->wishes)
        if (earlier->output == output)
            return fail(errand->error, "output '%s': it is asked for twice", names[output]);
    for (int i = 0; i < COUNT_OF(lacking); i++)
        if (parameter_of(item, lacking[i]))
            return fail(errand->error, "output '%s': tch lacks the extension for \"%s\"",
                        names[output], lacking[i]);
    const json_t *choice = parameter_of(item, "binary_data");
    LIST_PUSH(errand->arena, &errand->wishes,
              (Wish){output, choice ? json_is_true(choice) : is_binary});
    return true;
}

static bool read_wishes(Errand *errand)
{
    const Graph *graph = errand->graph;
    const json_t *items = json_object_get(errand->json.root, "outputs");
    bool is_binary = json_is_true(parameter_of(errand->json.root, "binary_data_output"));
    if (items && !json_is_null(items) && !json_is_array(items))
        return fail(errand->error, "\"outputs\" must be an array");
    const char **names = NEW_ARRAY(errand->arena, const char *, graph->outputs.count + 1);
    for (int i = 0; i < graph->outputs.count; i++) {
        names[i] = graph->outputs.items[i].name;
        if (json_array_size(items) == 0)
            LIST_PUSH(errand->arena, &errand->wishes, (Wish){i, is_binary});
    }
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!read_wish(errand, json_array_get(items, i), names, is_binary))
            return false;
    return true;
}

static bool read_request(Errand *errand)
{
    const File *body = &errand->exchange->body;
    const char *header = exchange_header(errand->exchange, JSON_LENGTH_HEADER);
    int64_t length = (int64_t)body->size;
    if (header && !text_to_integer(header, 0, (int64_t)body->size, &length))
        return fail(errand->error, "%s is '%.40s', but the body has %zu bytes", JSON_LENGTH_HEADER,
                    header, body->size);
    File text = {body->name, body->data, (size_t)length};
    errand->binary = file_from(body, text.size);
    if (!json_data_parse(errand->arena, &text, &errand->json, errand->error))
        return false;
    const json_t *id = json_object_get(errand->json.root, "id");
    if (id && !json_is_string(id) && !json_is_null(id))
        return fail(errand->error, "\"id\" must be a string");
    return read_inputs(errand) && read_wishes(errand);
}

/* ---- The answer ---- */

static void write_elements(FILE *stream, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    if (tensor->dtype != DTYPE_BOOL) {
        Tensor flat = tensor_wrap(tensor->dtype, 1, &count, tensor->data);
        record_write_array(stream, &flat);
        return;
    }
    fputc('[', stream);
    for (int64_t i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? ", " : "", tensor_get(tensor, i) != 0 ? "true" : "false");
    fputc(']', stream);
}

static void write_json(Errand *errand)
{
    Exchange *exchange = errand->exchange;
    FILE *stream = exchange->stream;
    const char *id = json_string_value(json_object_get(errand->json.root, "id"));
    fprintf(stream, "{\"model_name\": %s, \"id\": %s, \"outputs\": [",
            exchange_quote(exchange, exchange->edition->source->name),
            exchange_quote(exchange, id ? id : ""));
    LIST_EACH (wish, &errand->wishes) {
        const Tensor *tensor = &errand->outputs[wish->output];
        Type type = tensor_type(tensor);
        describe_tensor(exchange, errand->graph->outputs.items[wish->output].name, &type,
                        wish == errand->wishes.items);
        if (wish->is_binary) {
            fprintf(stream, ", \"parameters\": {\"binary_data_size\": %zu}", tensor_bytes(tensor));
        } else {
            fputs(", \"data\": ", stream);
            write_elements(stream, tensor);
        }
        fputc('}', stream);
    }
    fputs("]}\n", stream);
}

static void write_binary(Errand *errand)
{
    Exchange *exchange = errand->exchange;
    long json_length = ftell(exchange->stream);
    bool has_binary = false;
    LIST_EACH (wish, &errand->wishes) {
        const Tensor *tensor = &errand->outputs[wish->output];
        if (wish->is_binary)
            fwrite(tensor->data, 1, tensor_bytes(tensor), exchange->stream);
        has_binary |= wish->is_binary;
    }
    if (!has_binary)
        return;
    exchange->type = "application/octet-stream";
    exchange_add_header(exchange, JSON_LENGTH_HEADER,
                        text_format(errand->arena, "%ld", json_length));
}

bool protocol_infer(Exchange *exchange)
{
    Arena *arena = exchange->arena;
    const Graph *graph = exchange->edition->bundle.graph;
    Errand errand = {exchange,
                     arena,
                     &exchange->error,
                     graph,
                     .inputs = NEW_ARRAY(arena, Tensor, graph->inputs.count),
                     .outputs = NEW_ARRAY(arena, Tensor, graph->outputs.count)};
    Runner *runner = exchange->runner;
    if (!read_request(&errand) ||
        !runner->run(runner, errand.inputs, 0, errand.outputs, errand.error))
        return false;
    write_json(&errand);
    write_binary(&errand);
    return true;
}
