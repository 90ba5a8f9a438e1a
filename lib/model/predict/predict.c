/* Finds the samples that operands stand for. */
#include "model/predict/predict.h"

#include "base/path.h"
#include "data/folder/folder.h"
#include "data/media/text.h"
#include "data/table/encoder.h"
#include "io/array/npz.h"
#include "io/format.h"
#include "model/imported.h"
#include "model/predict/predictor.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    Predictor predictor;
    Intake *intake; /* NULL for a model that takes only arrays */
    const Inputs *inputs;
    Job *job;
    Request *request;
    const char *refusal; /* if not NULL, the arrays are kept in the request, and not run */
} Reader;

static const char *describe_inputs(const Reader *reader)
{
    Text text = {.arena = reader->job->arena};
    LIST_EACH (input, reader->inputs)
        text_append(&text, "%s%s = %s", text.length ? ", " : "", input->name,
                    type_text(text.arena, &input->type));
    return text.length ? text_string(&text) : "no input";
}

static bool refuse_as_input(const Reader *reader, const char *name, const char *kind)
{
    const Model *model = reader->predictor.model;
    if (reader->refusal)
        return fail(reader->job->error, "%s", reader->refusal);
    return fail(reader->job->error, "%s is %s, but the model takes %s; %s%s", name, kind,
                describe_inputs(reader),
                reader->inputs->count ? "give it an .npy or .npz file" : "leave it out",
                imported_has_channels_last(model) ? ", or add --transform for images" : "");
}

static bool flush(Reader *reader)
{
    Intake *intake = reader->intake;
    return !intake || !intake->flush || intake->flush(intake);
}

/* ---- Arrays ---- */

static bool keep_columns(Reader *reader, const Column *columns, Error *error)
{
    Job *job = reader->job;
    Column *kept = NEW_ARRAY(job->arena, Column, reader->inputs->count);
    for (int i = 0; i < reader->inputs->count; i++) {
        const Input *input = &reader->inputs->items[i];
        Input any_shape = {input->name, tensor_type(&columns[i].samples)};
        any_shape.type.dtype = input->type.dtype;
        Feed feed;
        kept[i] = (Column){input->name, text_copy(job->arena, columns[i].file)};
        Tensor *array = &kept[i].samples;
        if (!feed_fit(job->arena, &columns[i], &any_shape, false, &(Bindings){0}, &feed, error) ||
            !tensor_new(job->arena, feed.form.dtype, feed.form.rank, feed.form.sizes, array, error))
            return false;
        feed_read(&feed, 0, array->rank ? array->sizes[0] : 1, array->data);
    }
    reader->request->arrays = kept;
    return true;
}

static bool may_settle_on(const Reader *reader, const Column *columns)
{
    const Predictor *predictor = &reader->predictor;
    bool may = predictor->model->onnx && reader->inputs->count && predictor->one_input &&
               predictor->samples_done == 0 && !reader->request->batch_size &&
               !reader->request->arrays && reader->job->error->kind == ERROR_FAILED;
    for (int i = 0; may && i < reader->inputs->count; i++) {
        const Shape *shape = &reader->inputs->items[i].type.shape;
        const Tensor *array = &columns[i].samples;
        may = array->rank == shape->rank;
        for (int axis = 0; may && axis < shape->rank; axis++)
            may = !dim_is_known(shape->dims[axis]) || dim_is(shape->dims[axis], array->sizes[axis]);
    }
    return may;
}

static bool run_columns(Reader *reader, Arena *arena, const Column *columns)
{
    Predictor *predictor = &reader->predictor;
    if (reader->refusal && reader->request->arrays)
        return fail(reader->job->error, "%s", reader->refusal);
    if (reader->refusal)
        return keep_columns(reader, columns, reader->job->error);
    if (reader->request->keep.count)
        return fail_usage(reader->job->error, "--keep names columns, and %s is not a table",
                          columns->file);
    if (flush(reader) && predict_arrays(predictor, arena, columns))
        return true;
    if (may_settle_on(reader, columns))
        keep_columns(reader, columns, &(Error){0});
    return false;
}

static bool read_npy(Reader *reader, Arena *arena, const File *file)
{
    if (reader->inputs->count == 0)
        return refuse_as_input(reader, file->name, "an array");
    Column column = {reader->inputs->items[0].name, file->name};
    if (reader->inputs->count > 1)
        return fail_usage(reader->job->error,
                          "%s is one array, but the model takes %s; write "
                          "NAME=FILE for each",
                          file->name, describe_inputs(reader));
    return npy_read_as(arena, file, ARRAY_ANY_ADDRESS, &column.samples, reader->job->error) &&
           run_columns(reader, arena, &column);
}

static bool read_npz(Reader *reader, Arena *arena, const File *file)
{
    const char **keys = NEW_ARRAY(arena, const char *, reader->inputs->count + 1);
    for (int i = 0; i < reader->inputs->count; i++)
        keys[i] = reader->inputs->items[i].name;
    NpzContents contents;
    if (!npz_read_keys(arena, file, ARRAY_ANY_ADDRESS, keys, &contents, reader->job->error))
        return false;
    Column *columns = NEW_ARRAY(arena, Column, reader->inputs->count);
    for (int i = 0; i < reader->inputs->count; i++) {
        const char *name = reader->inputs->items[i].name;
        const Tensor *array = tensors_find(&contents.arrays, name);
        if (!array)
            return fail(reader->job->error, "%s has no array named '%s'; the model takes %s",
                        file->name, name, describe_inputs(reader));
        columns[i] = (Column){name, file->name, *array};
    }
    return run_columns(reader, arena, columns);
}

/* The length of NAME in NAME=FILE; 0 for any other operand. NAME is an input's, which in ONNX may
 * be any text, or else a word that may be a slip for one. */
static size_t name_length(const Reader *reader, const char *operand)
{
    size_t length = 0;
    while (isalnum((unsigned char)operand[length]) ||
           (operand[length] && strchr("_.:", operand[length])))
        length++;
    LIST_EACH (input, reader->inputs)
        if (text_starts_with(operand, input->name) && operand[strlen(input->name)] == '=')
            length = strlen(input->name);
    return operand[length] == '=' && !path_exists(operand) ? length : 0;
}

static bool read_named(Reader *reader, const char *operand, Column *columns)
{
    Job *job = reader->job;
    size_t length = name_length(reader, operand);
    Suggestion suggestion = {.word = text_slice(job->arena, operand, length)};
    for (int i = 0; i < reader->inputs->count; i++) {
        const char *name = reader->inputs->items[i].name;
        suggestion_offer(&suggestion, name);
        if (!text_equal(name, suggestion.word))
            continue;
        File file;
        if (columns[i].name)
            return fail_usage(job->error, "the input '%s' is given twice", name);
        if (!file_read(job->arena, operand + length + 1, &file, job->error))
            return false;
        columns[i] = (Column){name, file.name};
        return npy_read_as(job->arena, &file, ARRAY_ANY_ADDRESS, &columns[i].samples, job->error);
    }
    return fail_usage(job->error, "the model has no input '%s'; it takes %s%s", suggestion.word,
                      describe_inputs(reader), suggestion_hint(&suggestion));
}

static bool read_all_named(Reader *reader, const Words *operands)
{
    Job *job = reader->job;
    Column *columns = NEW_ARRAY(job->arena, Column, reader->inputs->count);
    LIST_EACH (operand, operands)
        if (name_length(reader, *operand) && !read_named(reader, *operand, columns))
            return false;
    LIST_EACH (operand, operands)
        if (!name_length(reader, *operand))
            return fail_usage(job->error, "%s has no name, as the other inputs do; write NAME=%s",
                              *operand, *operand);
    for (int i = 0; i < reader->inputs->count; i++) {
        const char *name = reader->inputs->items[i].name;
        if (!columns[i].name)
            return fail_usage(job->error, "the input '%s' is missing; add %s=FILE.npy", name, name);
    }
    reader->predictor.one_input = true;
    return run_columns(reader, job->arena, columns);
}

/* ---- Files, folders and standard input ---- */

/* Takes `arena`, which holds the file, over. */
static bool read_contents(Reader *reader, const char *path, Arena *arena, const File *file)
{
    FileFormat format = format_of(file);
    Predictor *predictor = &reader->predictor;
    predictor->one_batch = predictor->one_input && reader->intake && reader->intake->medium->decode;
    if (format == FORMAT_NPY)
        read_npy(reader, arena, file);
    else if (format == FORMAT_NPZ || (format == FORMAT_ZIP && !reader->intake))
        read_npz(reader, arena, file);
    else if (reader->intake)
        return reader->intake->add_file(reader->intake, path, arena, file);
    else
        refuse_as_input(reader, file->name, format_title(format));
    arena_free(arena);
    return !failed(reader->job->error);
}

static bool read_file(Reader *reader, const char *path)
{
    Arena *arena = arena_new();
    File file;
    /* A file that is one sample and cannot be read is a bad sample, as the intake will find. */
    bool is_sample = reader->intake && reader->intake->medium->decode;
    if (file_read(arena, path, &file, is_sample ? &(Error){0} : reader->job->error))
        return read_contents(reader, path, arena, &file);
    if (is_sample)
        return reader->intake->add_file(reader->intake, path, arena, NULL);
    if (reader->intake && text_state_of(&reader->predictor.model->data.schema) &&
        !path_exists(path))
        error_append(reader->job->error, "; if that is the text itself, give it on standard input");
    arena_free(arena);
    return false;
}

static bool visit(const Walk *walk, const char *path)
{
    Reader *reader = walk->context;
    /* Samples are left for the workers to read. */
    return walk->medium->decode ? reader->intake->add_file(reader->intake, path, arena_new(), NULL)
                                : read_file(reader, path);
}

static void miss(const Walk *walk, const char *message)
{
    job_tell(((Reader *)walk->context)->job, MESSAGE_PROBLEM, "%s", message);
}

static bool read_folder(Reader *reader, const char *folder)
{
    Job *job = reader->job;
    if (!reader->intake)
        return refuse_as_input(reader, folder, "a folder");
    reader->predictor.one_input = false;
    Walk walk = {folder, reader->intake->medium, job->error, visit, miss, reader};
    if (!folder_walk(&walk))
        return false;
    if (!walk.found)
        return flush(reader) && walk_fail_empty(&walk);
    const char *notice = walk_notice(job->arena, &walk);
    if (notice)
        job_tell(job, MESSAGE_NOTICE, "%s", notice);
    return true;
}

/* As from find -print0, which would otherwise pass for a damaged file. */
static bool starts_with_path(const File *arrived)
{
    return memchr(arrived->data, 0, arrived->size) && path_exists((const char *)arrived->data);
}

static bool read_standard_input(Reader *reader)
{
    Job *job = reader->job;
    Stream stream;
    if (!flush(reader) || !stream_open_standard(job->arena, &stream, job->error))
        return false;
    if (!stream_is_binary(&stream) || starts_with_path(&stream.arrived))
        return reader->intake ? reader->intake->add_stream(reader->intake, &stream)
                              : refuse_as_input(reader, stream.arrived.name,
                                                stream.arrived.size ? "text" : "empty");
    Arena *arena = arena_new();
    File file;
    if (stream_as_file(arena, &stream, &file, job->error))
        return read_contents(reader, "-", arena, &file);
    arena_free(arena);
    return false;
}

static bool read_given_contents(Reader *reader, const File *contents)
{
    Stream stream = {*contents, -1};
    Intake *intake = reader->intake;
    if (intake && !intake->medium->decode && !stream_is_binary(&stream))
        return intake->add_stream(intake, &stream);
    if (contents->size == 0)
        return fail(reader->job->error, "%s is empty, but the model takes %s", contents->name,
                    intake ? intake->medium->plural : describe_inputs(reader));
    return read_contents(reader, "-", arena_new(), contents);
}

static bool read_operands(Reader *reader, const Words *operands)
{
    const Column *arrays = reader->request->arrays;
    reader->predictor.one_input = operands->count <= 1 || arrays;
    if (reader->inputs->count == 0 && operands->count == 0) /* an ONNX model need not have any */
        arrays = NEW(reader->job->arena, Column);
    if (arrays)
        return run_columns(reader, reader->job->arena, arrays);
    if (reader->request->contents)
        return read_given_contents(reader, reader->request->contents);
    LIST_EACH (operand, operands)
        if (name_length(reader, *operand))
            return read_all_named(reader, operands);
    if (operands->count == 0)
        return read_standard_input(reader);
    LIST_EACH (operand, operands) {
        bool done = text_equal(*operand, "-")  ? read_standard_input(reader)
                    : path_is_folder(*operand) ? read_folder(reader, *operand)
                                               : read_file(reader, *operand);
        if (!done)
            return false;
    }
    return true;
}

static bool choose_intake(Reader *reader)
{
    static Intake *(*const kinds[])(Predictor *) = {intake_of_files, intake_of_tables,
                                                    intake_of_texts};
    Predictor *predictor = &reader->predictor;
    for (int i = 0; i < COUNT_OF(kinds) && !reader->intake; i++)
        reader->intake = predictor_takes_samples(predictor) ? kinds[i](predictor) : NULL;
    if (predictor->request->keep.count && predictor->model->data.schema.medium != &table_medium)
        return fail_usage(reader->job->error, "--keep names columns, and %s does not read tables",
                          predictor->model->name);
    return !failed(reader->job->error);
}

bool predict_keep_columns(Arena *arena, Request *request, const char *list, Error *error)
{
    for (char *rest = text_copy(arena, list), *name; (name = strsep(&rest, ","));) {
        LIST_EACH (earlier, &request->keep)
            if (text_equal(*earlier, name))
                return fail_usage(error, "--keep has the column '%s' twice", name);
        LIST_PUSH(arena, &request->keep, name);
    }
    return true;
}

bool predict_read_arrays(const Model *model, Request *request, const char *refusal)
{
    Job *job = model->job;
    Reader reader = {{model, .request = request}, NULL, &model->inputs, job, request, refusal};
    if (model->inputs.count && !request->arrays)
        read_operands(&reader, &request->operands);
    return !failed(job->error) && (!model->inputs.count || request->arrays);
}

bool predict_settle(Model *model, Request *request)
{
    if (!predict_read_arrays(model, request,
                             model->unsettled ? model->unsettled : "give one set of arrays"))
        return false;
    Tensor *arrays = NEW_ARRAY(model->job->arena, Tensor, model->inputs.count + 1);
    for (int i = 0; i < model->inputs.count; i++)
        arrays[i] = request->arrays[i].samples;
    imported_settle(model, arrays);
    return true;
}

bool predict(const Model *model, const Graph *graph, Request *request, Sink *sink)
{
    Job *job = model->job;
    Reader reader = {{model, graph, sink, request}, NULL, &model->inputs, job, request};
    reader.predictor.outputs = NEW_ARRAY(job->arena, Tensor, graph->outputs.count);
    Relay *relay = reader.predictor.relay =
        relay_new(job, (RelaySettings){graph->outputs.count, request->keep.count,
                                       predictor_hand_over, &reader.predictor});
    bool is_read =
        choose_intake(&reader) && read_operands(&reader, &request->operands) && flush(&reader);
    if (relay && !is_read)
        relay_salvage(relay);
    return is_read && (!relay || relay_finish(relay)) && (!sink || sink->finish(sink));
}
