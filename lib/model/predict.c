/* Finds the samples that operands stand for. */
#include "model/predict.h"

#include "base/path.h"
#include "io/format.h"
#include "io/npz.h"
#include "model/lines.h"

#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <string.h>

typedef struct {
    Predictor predictor;
    ImageQueue *images; /* NULL for a model that takes none */
    const Inputs *inputs;
    Job *job;
} Reader;

static const char *describe_inputs(const Reader *reader)
{
    Text text = {.arena = reader->job->arena};
    LIST_EACH (input, reader->inputs)
        text_append(&text, "%s%s = %s", text.length ? ", " : "", input->name,
                    type_text(text.arena, &input->type));
    return text_string(&text);
}

static bool refuse_as_input(const Reader *reader, const char *name, const char *kind)
{
    return fail(reader->job->error,
                "%s is %s, but the model takes %s; give it an .npy or .npz file", name, kind,
                describe_inputs(reader));
}

/* ---- Arrays ---- */

static bool run_columns(Reader *reader, Arena *arena, const Column *columns)
{
    return (!reader->images || images_flush(reader->images)) &&
           predict_arrays(&reader->predictor, arena, columns);
}

static bool read_npy(Reader *reader, Arena *arena, const File *file)
{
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

/* The length of NAME in NAME=FILE; 0 for any other operand. */
static size_t name_length(const char *operand)
{
    size_t length = 0;
    while (isalnum((unsigned char)operand[length]) || operand[length] == '_')
        length++;
    return operand[length] == '=' && !path_exists(operand) ? length : 0;
}

static bool read_named(Reader *reader, const char *operand, Column *columns)
{
    Job *job = reader->job;
    size_t length = name_length(operand);
    if (length == 0)
        return fail_usage(job->error, "%s has no name, as the other inputs do; write NAME=%s",
                          operand, operand);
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
        if (!read_named(reader, *operand, columns))
            return false;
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
    if (format == FORMAT_NPY)
        read_npy(reader, arena, file);
    else if (format == FORMAT_NPZ || format == FORMAT_ZIP)
        read_npz(reader, arena, file);
    else if (reader->images)
        return images_add(reader->images, path, arena, file);
    else
        refuse_as_input(reader, file->name, format_title(format));
    arena_free(arena);
    return !failed(reader->job->error);
}

static bool read_file(Reader *reader, const char *path)
{
    Arena *arena = arena_new();
    File file;
    /* An image that cannot be read is one bad sample, as the queue will find. */
    if (file_read(arena, path, &file, reader->images ? &(Error){0} : reader->job->error))
        return read_contents(reader, path, arena, &file);
    if (reader->images)
        return images_add(reader->images, path, arena, NULL);
    arena_free(arena);
    return false;
}

static bool has_any_extension(const char *path, const char *const *extensions)
{
    while (*extensions && !path_has_extension(path, *extensions))
        extensions++;
    return *extensions;
}

static bool is_unreadable_image(const char *path)
{
    static const char *const extensions[] = {"bmp", "webp", "gif",  "tif",  "tiff",
                                             "ppm", "pgm",  "heic", "avif", NULL};
    return has_any_extension(path, extensions);
}

/* By its name, so that a damaged one is reported; or else by its content. */
static bool is_image(const char *path)
{
    static const char *const extensions[] = {"png", "jpg", "jpeg", NULL};
    if (has_any_extension(path, extensions))
        return true;
    Arena *arena = arena_new();
    File file;
    FileFormat format =
        file_read(arena, path, &file, &(Error){0}) ? format_of(&file) : FORMAT_UNKNOWN;
    arena_free(arena);
    return format == FORMAT_PNG || format == FORMAT_JPEG;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool read_folder(Reader *reader, const char *folder)
{
    Error *error = reader->job->error;
    if (!reader->images)
        return refuse_as_input(reader, folder, "a folder");
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return fail_errno(error, "cannot read %s", folder);
    bool found = false;
    int skipped = 0;
    for (FTSENT *entry; !failed(error) && (entry = fts_read(walk));) {
        bool is_file = entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE;
        if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.') {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_errno && !is_file) {
            job_tell(reader->job, MESSAGE_PROBLEM, "cannot read %s: %s", entry->fts_path,
                     strerror(entry->fts_errno));
        } else if (is_file && is_image(entry->fts_path)) {
            found = true;
            images_add(reader->images, entry->fts_path, arena_new(), NULL);
        } else if (is_file) {
            skipped += is_unreadable_image(entry->fts_path);
        }
    }
    fts_close(walk);
    if (skipped)
        job_tell(reader->job, MESSAGE_NOTICE,
                 "skipped %d image%s under %s; tch reads only PNG and JPEG", skipped,
                 skipped == 1 ? "" : "s", folder);
    return found ? !failed(error) : fail(error, "%s holds no PNG or JPEG images", folder);
}

/* Space around a path is dropped, unless a file really has that name. */
static const char *trim(char *line)
{
    char *start = line + strspn(line, " \t"), *end = start + strlen(start);
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if ((start > line || *end) && path_exists(line))
        return line;
    *end = '\0';
    return start;
}

static bool read_paths(Reader *reader, Lines *lines)
{
    for (;;) {
        for (char *line; (line = lines_take(lines));) {
            if (strchr(line, '\r') && !path_exists(line))
                return images_flush(reader->images) &&
                       fail(reader->job->error, "standard input parts its paths with carriage "
                                                "returns; pipe it through tr '\\r' '\\n'");
            if (!images_add(reader->images, trim(line), arena_new(), NULL))
                return false;
        }
        if (lines->ended)
            return true;
        /* The caller may be waiting for the answers to what it has sent. */
        if ((lines_would_wait() && !images_flush(reader->images)) ||
            !lines_fill(lines, reader->job->error))
            return false;
    }
}

static bool read_standard_input(Reader *reader)
{
    Job *job = reader->job;
    Lines *lines = NEW(job->arena, Lines);
    if (!lines_fill(lines, job->error))
        return false;
    if (!lines_are_binary(lines))
        return reader->images
                   ? read_paths(reader, lines)
                   : refuse_as_input(reader, "standard input", lines->ended ? "empty" : "text");
    Arena *arena = arena_new();
    File file;
    if (lines_as_file(lines, arena, &file, job->error))
        return read_contents(reader, "-", arena, &file);
    arena_free(arena);
    return false;
}

static bool read_operands(Reader *reader, const Words *operands)
{
    LIST_EACH (operand, operands)
        if (name_length(*operand))
            return read_all_named(reader, operands);
    reader->predictor.one_input = operands->count <= 1;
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

bool predict(const Model *model, const Graph *graph, const Words *operands, int64_t batch_size,
             Sink *sink)
{
    Job *job = model->job;
    Program *program = program_compile(job->arena, job->context, graph, WEIGHTS_STEADY, job->error);
    if (!program)
        return false;
    Reader reader = {{model, graph, program, sink, batch_size}, NULL, &model->inputs, job};
    reader.predictor.outputs = NEW_ARRAY(job->arena, Tensor, graph->outputs.count);
    reader.images = images_new(&reader.predictor);
    return read_operands(&reader, operands) && (!reader.images || images_flush(reader.images)) &&
           sink->finish(sink);
}
