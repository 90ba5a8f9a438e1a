/* Cuts texts into lines, and tokenises those for a model. */
#include "model/predict/predictor.h"

#include "base/encoding.h"
#include "data/media/text.h"
#include "data/token_inputs.h"
#include "io/bytes.h"
#include "io/format.h"
#include "io/json/json_lines.h"
#include "model/predict/token_batches.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_LINES = 4096, LONGEST_LINE = 64 << 20 };

typedef struct {
    Intake intake;
    Predictor *predictor;
    const TextState *state;
    int64_t context, capacity;
    bool continues; /* the model goes on from a line's end, so that is the part to keep */
    bool may_pair;  /* it scores texts, and was not trained here to say whether in pairs */
    bool has_told_of_length, has_told_of_bytes, has_told_of_pairs;
} Texts;

/* One text on its way through the model. */
typedef struct {
    Samples samples;
    Texts *texts;
    int64_t line; /* the number of the last that was taken */
    enum { FORM_UNKNOWN, FORM_PLAIN, FORM_JSON } form;
    Framed *waiting;
    int64_t count; /* of those */
    Arena *kept;   /* holds their tokens */
    Arena *scratch, *results;
} Pass;

static bool run_lines(Samples *samples, int64_t first, int64_t count, Error *fault)
{
    const Pass *pass = (Pass *)samples;
    const Texts *texts = pass->texts;
    arena_clear(pass->results);
    TokenLines lines = {pass->waiting + first, count, texts->state->tokenizer, texts->continues};
    return token_batches_run(texts->predictor, pass->results, lines, fault);
}

static bool run_waiting(void *context)
{
    Pass *pass = context;
    bool done =
        !pass->count || predictor_run(pass->texts->predictor, &pass->samples, 0, pass->count);
    pass->count = 0;
    arena_clear(pass->kept);
    return done;
}

static const char *place_of_line(const Pass *pass)
{
    return text_format(pass->scratch, "%s:%" PRId64, pass->samples.file, pass->line);
}

static bool reject(Pass *pass, const char *message)
{
    return run_waiting(pass) && predictor_reject(pass->texts->predictor, NULL, message);
}

static bool reject_for(Pass *pass, const char *cause)
{
    return reject(pass, text_format(pass->scratch, "%s: %s", place_of_line(pass), cause));
}

static void tell_once(const Pass *pass, bool *has_told, const char *notice)
{
    if (!*has_told)
        job_tell(pass->texts->predictor->model->job, MESSAGE_NOTICE, "%s: %s", place_of_line(pass),
                 notice);
    *has_told = true;
}

/* Keeps the last tokens of a line that is still too long. */
static bool add_framed(Pass *pass, Framed framed)
{
    Texts *texts = pass->texts;
    int64_t length = min_i64(framed.tokens.count, texts->context);
    int64_t skipped = framed.tokens.count - length;
    if (framed.dropped || skipped)
        tell_once(pass, &texts->has_told_of_length,
                  text_format(pass->scratch,
                              "the line has %" PRId64
                              " tokens, so it and any like it are cut to the %s %" PRId64,
                              framed.tokens.count + framed.dropped, skipped ? "last" : "first",
                              length));
    size_t size = (size_t)length * sizeof *framed.types;
    pass->waiting[pass->count++] =
        (Framed){{arena_copy(pass->kept, framed.tokens.items + skipped, size), length},
                 arena_copy(pass->kept, framed.types + skipped, size)};
    return pass->count < texts->capacity || run_waiting(pass);
}

static bool convert_stray_bytes(Pass *pass, Passage *passage, Error *error)
{
    const uint8_t *bytes = (const uint8_t *)passage->text;
    if (utf8_span(bytes, passage->size) == passage->size)
        return true;
    tell_once(
        pass, &pass->texts->has_told_of_bytes,
        "the line is not UTF-8, so its stray bytes, and any later ones, are read as Windows-1252");
    char *converted = arena_buffer(pass->scratch, ENCODING_GROWTH * passage->size, error);
    if (!converted)
        return false;
    passage->text = converted;
    passage->size = encoding_convert(ENCODING_BYTES, bytes, passage->size, true, converted).written;
    return true;
}

static bool part_at_tab(Passage *passage, Error *error)
{
    const char *tab = memchr(passage->text, '\t', passage->size);
    if (!tab)
        return fail(error, "the model takes a pair of texts; put a tab between them");
    passage->pair = tab + 1;
    passage->pair_size = passage->size - (size_t)(passage->pair - passage->text);
    passage->size = (size_t)(tab - passage->text);
    return true;
}

static bool is_pair(const Pass *pass, const Passage *passage)
{
    Texts *texts = pass->texts;
    if (!texts->may_pair || !memchr(passage->text, '\t', passage->size))
        return texts->state->keys.pair != NULL;
    tell_once(pass, &texts->has_told_of_pairs,
              "the line has a tab, so it and any like it are read as a pair of texts");
    return true;
}

static TextKeys keys_of(const Texts *texts)
{
    return texts->state->keys.text ? texts->state->keys : (TextKeys){USUAL_TEXT_KEY};
}

/* By its name, or the first line that is not blank. A model that was not trained on objects may be
 * meant to read them whole. */
static void judge_form(Pass *pass, File line)
{
    while (line.size && isspace(*line.data))
        line = file_from(&line, 1);
    if (!line.size)
        return;
    const Texts *texts = pass->texts;
    bool has_keys = texts->state->keys.text;
    bool is_json =
        is_named_json_lines(line.name) || json_line_has(&line, has_keys ? NULL : USUAL_TEXT_KEY);
    pass->form = is_json && (has_keys || !texts->continues) ? FORM_JSON : FORM_PLAIN;
    if (text_ends_with(line.name, ".csv"))
        job_tell(texts->predictor->model->job, MESSAGE_NOTICE,
                 "%s: each whole line is read as a text, the header too; give only the texts",
                 line.name);
}

typedef struct {
    const Pass *pass;
    Passage *passage;
    Error *error;
} Unwrapping;

static bool unwrap(void *context, json_t *object, const char *place)
{
    const Unwrapping *u = context;
    Passage *passage = u->passage;
    TextKeys keys = keys_of(u->pass->texts);
    if (!text_keys_find(&keys, object, place, "give one plain text a line", passage, u->error))
        return false;
    passage->text = text_slice(u->pass->scratch, passage->text, passage->size);
    if (passage->pair)
        passage->pair = text_slice(u->pass->scratch, passage->pair, passage->pair_size);
    return true;
}

static bool add_line(Pass *pass, const char *line, size_t length)
{
    const Texts *texts = pass->texts;
    Passage passage = {line, length, .limit = texts->continues ? 0 : texts->context};
    Framed framed = {0};
    Error fault = {0};
    pass->line++;
    arena_clear(pass->scratch);
    bool has_text = length && convert_stray_bytes(pass, &passage, &fault);
    File whole = {pass->samples.file, (const uint8_t *)passage.text, passage.size};
    if (pass->form == FORM_UNKNOWN)
        judge_form(pass, whole);
    bool is_json = pass->form == FORM_JSON;
    if (has_text && is_json &&
        !json_line_read(&whole, place_of_line(pass), unwrap, &(Unwrapping){pass, &passage, &fault},
                        &fault))
        return reject(pass, fault.message);
    if (has_text && (is_json || !is_pair(pass, &passage) || part_at_tab(&passage, &fault)))
        tokenizer_frame(pass->scratch, texts->state->tokenizer, passage, &framed, &fault);
    if (fault.kind == ERROR_MEMORY) {
        *texts->predictor->model->job->error = fault;
        return false;
    }
    if (failed(&fault))
        return reject_for(pass, fault.message);
    return framed.tokens.count ? add_framed(pass, framed)
                               : reject_for(pass, "the line is empty, where a text was expected");
}

/* A carriage return by itself ends a line too. */
static bool take_line(void *pass, char *line, size_t length)
{
    char *end = line + length;
    for (char *stop; (stop = memchr(line, '\r', (size_t)(end - line))); line = stop + 1)
        if (!add_line(pass, line, (size_t)(stop - line)))
            return false;
    return add_line(pass, line, (size_t)(end - line));
}

static bool add_stream(Intake *intake, const Stream *stream)
{
    Texts *texts = (Texts *)intake;
    Arena *arena = arena_new();
    Pass pass = {{NULL, NULL, stream->arrived.name, -1, true, run_lines},
                 texts,
                 .waiting = NEW_ARRAY(arena, Framed, texts->capacity),
                 .kept = arena_new_scratch(arena),
                 .scratch = arena_new_scratch(arena),
                 .results = arena_new_scratch(arena)};
    LineTaker taker = {take_line,
                       run_waiting,
                       &pass,
                       LONGEST_LINE,
                       "to hold in memory; give one text a line",
                       .keeps_bytes = true};
    bool done =
        lines_read(stream, &taker, texts->predictor->model->job->error) && run_waiting(&pass);
    arena_free(arena);
    return done;
}

static bool add_file(Intake *intake, const char *path, Arena *arena, const File *file)
{
    Stream stream = {*file, -1};
    bool done = stream_is_binary(&stream) ? fail(((Texts *)intake)->predictor->model->job->error,
                                                 "%s is %s, but the model takes lines of text",
                                                 file->name, format_title(format_of(file)))
                                          : add_stream(intake, &stream);
    arena_free(arena);
    return done;
}

static bool takes_lines(const Inputs *inputs)
{
    bool takes = token_inputs_suit(inputs);
    LIST_EACH (input, inputs)
        takes &= input->type.shape.rank == 2 && !dim_is(input->type.shape.dims[1], 0);
    return takes;
}

Intake *intake_of_texts(Predictor *predictor)
{
    static const char *const extensions[] = {"txt", "jsonl", NULL};
    static const Medium files = {.plural = ".txt or .jsonl files", .extensions = extensions};
    const Model *model = predictor->model;
    const TextState *state = model->data.schema.state;
    if (model->data.schema.medium != &text_medium || !state || !takes_lines(&model->inputs))
        return NULL;
    Dim length = model->inputs.items[0].type.shape.dims[1];
    TaskKind task = model->data.schema.task;
    bool continues = task == TASK_GENERATE;
    bool scores = task == TASK_CLASSIFY || task == TASK_MULTILABEL || task == TASK_REGRESS;
    int64_t capacity = predictor_batch_size(predictor, continues ? state->tokenizer->vocab : 1);
    Texts *texts = NEW(model->job->arena, Texts);
    *texts = (Texts){{&files, add_file, add_stream},
                     predictor,
                     state,
                     dim_is_known(length) ? length.constant : state->context,
                     min_i64(capacity, MAX_LINES),
                     continues,
                     scores && !state->keys.text};
    return &texts->intake;
}
