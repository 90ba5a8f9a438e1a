/* Traces an expression into a graph, runs it once, and puts the tensors back into its result. */
#include "model/calc/calc.h"

#include "base/path.h"
#include "io/array/npz.h"
#include "io/format.h"
#include "lang/complex.h"
#include "lang/compound.h"
#include "model/calc/tensor_text.h"
#include "model/language.h"
#include "nn/sparse/sparse.h"

#include <ctype.h>

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (text[length] == '_' || (length ? isalnum : isalpha)((unsigned char)text[length]))
        length++;
    return length;
}

static bool add_array(Job *job, Calculation *calculation, const char *name, Tensor tensor)
{
    if (tensors_find(&calculation->arrays, name))
        return fail_usage(job->error, "two arrays are called '%s'", name);
    LIST_PUSH(job->arena, &calculation->arrays, (NamedTensor){name, tensor});
    return true;
}

bool calc_add_file(Job *job, Calculation *calculation, const char *operand)
{
    size_t length = name_length(operand);
    bool named = length && operand[length] == '=';
    File file;
    if (!file_read(job->arena, named ? operand + length + 1 : operand, &file, job->error))
        return false;
    FileFormat format = format_of(&file);
    if (named && format == FORMAT_NPZ) {
        NamedMatrix sparse = {text_slice(job->arena, operand, length)};
        if (scipy_read(job->arena, &file, &sparse.matrix, job->error))
            LIST_PUSH(job->arena, &calculation->matrices, sparse);
        return !failed(job->error) ||
               error_prefix(job->error, "only a sparse matrix's .npz takes a name");
    }
    if (format != (named ? FORMAT_NPY : FORMAT_NPZ))
        return fail_usage(job->error, "%s is %s; give NAME=FILE.npy, or FILE.npz with no name",
                          file.name, format_title(format));
    Tensor tensor;
    if (named)
        return npy_read(job->arena, &file, &tensor, job->error) &&
               add_array(job, calculation, text_slice(job->arena, operand, length), tensor);
    NamedTensors arrays = {0};
    npz_read(job->arena, &file, ARRAY_ALIGNED, &arrays, job->error);
    LIST_EACH (array, &arrays)
        add_array(job, calculation, array->name, array->tensor);
    return !failed(job->error);
}

typedef struct {
    Job *job;
    Interpreter *in;
    Graph *g;
    Object result;
    Tensor *tensors; /* one for each of the result's tensors and numbers, in order */
} Outcome;

static Sequence parts_of(Object object)
{
    return object.kind == OBJECT_DICT   ? object.dict->values
           : object_is_sequence(object) ? *object.sequence
                                        : (Sequence){0};
}

static bool is_leaf(Object object)
{
    return object.kind == OBJECT_TENSOR || object_is_number(object) || object_is_complex(object);
}

enum { MAX_NESTING = 32 };

static void add_outputs(Outcome *outcome, Object object, const char *name, int depth)
{
    Graph *g = outcome->g;
    if (depth > MAX_NESTING)
        graph_fail(g, "the result is nested more than %d deep", MAX_NESTING);
    if (compound_of(object))
        graph_fail(g, "%s cannot be a result; ask for its .values(), or make it dense",
                   object_describe(outcome->in, object));
    if (is_leaf(object))
        graph_output(g, name ? name : text_format(g->arena, "arr_%d", g->outputs.count),
                     object_as_operand(outcome->in, object, "a result"));
    Sequence parts = parts_of(object);
    for (int i = 0; i < parts.count && !failed(g->error); i++) {
        const Object *key = object.kind == OBJECT_DICT ? &object.dict->keys.items[i] : NULL;
        const char *own = key && key->kind == OBJECT_STRING ? key->string
                          : parts.fields                    ? parts.fields[i]
                                                            : NULL;
        add_outputs(outcome, parts.items[i], depth == 0 ? own : NULL, depth + 1);
    }
}

static bool calculate(Job *job, const Calculation *calculation, Outcome *outcome)
{
    Store *store = store_new(job->arena);
    Interpreter *in = language_new(job, NULL, store);
    Graph *g = graph_new(job->arena, job->error);
    Tensor *inputs = NEW_ARRAY(job->arena, Tensor, calculation->arrays.count);
    store_set_random_key(store, calculation->seed, 0, 0);
    interpreter_begin_trace(in, g, MODE_EVALUATION);
    LIST_EACH (array, &calculation->arrays) {
        inputs[g->inputs.count] = array->tensor;
        interpreter_define(
            in, array->name,
            object_tensor(in, graph_input(g, array->name, tensor_type(&array->tensor))));
    }
    sparse_register_reader(in, NULL);
    LIST_EACH (sparse, &calculation->matrices)
        interpreter_define(in, sparse->name, object_sparse(in, g, &sparse->matrix));
    *outcome =
        (Outcome){job, in, g, interpreter_evaluate_text(in, "expression", calculation->expression)};
    add_outputs(outcome, outcome->result, NULL, 0);
    outcome->tensors = NEW_ARRAY(job->arena, Tensor, g->outputs.count);
    return interpreter_end_trace(in) && language_initialize(job, in) &&
           graph_run(job->arena, job->context, g, inputs, outcome->tensors, job->error);
}

static const char *number_text(Outcome *outcome, const Tensor *number)
{
    if (number->dtype == DTYPE_COMPLEX128)
        return complex_repr(outcome->in, *(const ComplexNumber *)number->data);
    Object object = number->dtype == DTYPE_BOOL    ? object_bool(tensor_get(number, 0) != 0)
                    : number->dtype == DTYPE_INT64 ? object_int(*(const int64_t *)number->data)
                                                   : object_float(tensor_get(number, 0));
    return object_repr(outcome->in, object);
}

static void print_object(Outcome *outcome, Object object, int *leaves, Text *text)
{
    bool is_dict = object.kind == OBJECT_DICT;
    if (is_leaf(object) && outcome->g->outputs.items[*leaves].value->weak) {
        text_append(text, "%s", number_text(outcome, &outcome->tensors[(*leaves)++]));
    } else if (is_leaf(object)) {
        const Tensor *tensor = &outcome->tensors[(*leaves)++];
        text_append(text, "%s",
                    object.kind == OBJECT_TENSOR ? tensor_text(text->arena, tensor)
                                                 : number_text(outcome, tensor));
    } else if (!is_dict && !object_is_sequence(object)) {
        text_append(text, "%s",
                    object.kind == OBJECT_STRING && !text->length
                        ? object.string
                        : object_repr(outcome->in, object));
    } else {
        const char *brackets = is_dict ? "{}" : object.kind == OBJECT_LIST ? "[]" : "()";
        Sequence parts = parts_of(object);
        text_append(text, "%c", brackets[0]);
        for (int i = 0; i < parts.count; i++) {
            text_append(text, "%s", i ? ", " : "");
            if (is_dict)
                text_append(text, "%s: ", object_repr(outcome->in, object.dict->keys.items[i]));
            else if (parts.fields)
                text_append(text, "%s=", parts.fields[i]);
            print_object(outcome, parts.items[i], leaves, text);
        }
        text_append(text, "%s%c", object.kind == OBJECT_TUPLE && parts.count == 1 ? "," : "",
                    brackets[1]);
    }
}

const char *calc_text(Job *job, const Calculation *calculation)
{
    Outcome outcome;
    Text text = {.arena = job->arena};
    if (calculate(job, calculation, &outcome))
        print_object(&outcome, outcome.result, &(int){0}, &text);
    return failed(job->error) ? NULL : text_string(&text);
}

bool calc_write(Job *job, const Calculation *calculation, const char *path)
{
    bool is_archive = path_has_extension(path, "npz");
    if (!is_archive && !text_equal(path, "-") && !path_has_extension(path, "npy"))
        return fail_usage(job->error, "-o %s: the name must end in .npy or .npz", path);
    Outcome outcome;
    if (!calculate(job, calculation, &outcome))
        return false;
    int count = outcome.g->outputs.count;
    if (!is_archive && count != 1)
        return fail_usage(job->error,
                          "%s can hold one tensor, but the result has %d; use an .npz file", path,
                          count);
    NamedTensors arrays = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(job->arena, &arrays,
                  (NamedTensor){outcome.g->outputs.items[i].name, outcome.tensors[i]});
    return is_archive ? npz_write(path, &arrays, job->error)
                      : npy_write(path, outcome.tensors, job->error);
}
