/* The JSONL dataset: a text, or a pair of them, on each line. The lines are tokenised once, and
 * their tokens spooled end to end for the loader to pad. */
#include "data/sets/json_targets.h"
#include "data/sets/text_spec.h"
#include "data/token_inputs.h"
#include "io/json/json_lines.h"

#include <inttypes.h>
#include <string.h>

enum { USUAL_MAX_LENGTH = 512, NEXT_TOKENS = ROLE_COUNT, SEQUENCES };

typedef struct {
    TextSpec base;
    TextKeys keys; /* NULL where they are not given */
} JsonlSpec;

/* A column with an element for each token. */
typedef struct {
    const char *name; /* NULL if nothing takes it */
    DType dtype;
    int64_t padding;
    Spool *spool;
} Series;

typedef struct {
    const Opening *opening;
    Arena *scratch;
    TextState state;
    Series series[SEQUENCES];
    Spool *starts;
    JsonTargets targets;
    int32_t end; /* the token that follows a whole line; or USUAL_IGNORE_INDEX */
    int64_t lines, tokens, longest, truncated;
} Reading;

static bool find_passage(const Reading *reading, json_t *object, const char *place,
                         Passage *passage)
{
    *passage = (Passage){.limit = reading->state.context};
    return text_keys_find(&reading->state.keys, object, place, "name another with text=", passage,
                          reading->opening->error);
}

/* ---- The tokenizer ---- */

typedef struct {
    const Reading *reading;
    Spool *spool;
} Gathering;

static bool gather_text(void *context, json_t *object, const char *place)
{
    const Gathering *gathering = context;
    Error *error = gathering->reading->opening->error;
    Passage passage;
    return find_passage(gathering->reading, object, place, &passage) &&
           spool_append(gathering->spool, passage.text, passage.size, error) &&
           (!passage.pair ||
            spool_append(gathering->spool, passage.pair, passage.pair_size, error));
}

/* Every line's texts, after the newline that ends each. */
static bool gather_texts(const Reading *reading, const File *file, File *all)
{
    Error *error = reading->opening->error;
    Gathering gathering = {reading, spool_new(reading->scratch, file->name)};
    return spool_append(gathering.spool, "\n", 1, error) &&
           json_lines_read(file, gather_text, &gathering, error) &&
           spool_finish(gathering.spool, all, error);
}

static TextKeys choose_keys(const JsonlSpec *spec, const Opening *opening, TextKeys usual)
{
    if (!opening->learns && !usual.text && opening->schema->task != TASK_GENERATE)
        usual.target = "label";
    TextKeys keys = spec->keys.text ? spec->keys : usual;
    keys.text = keys.text ? keys.text : USUAL_TEXT_KEY;
    keys.target = opening->wants_no_target ? NULL
                  : spec->keys.target      ? spec->keys.target
                                           : usual.target;
    return keys;
}

static bool choose_state(const JsonlSpec *spec, const File *file, Reading *reading)
{
    const Opening *opening = reading->opening;
    TextState *state = &reading->state;
    *state = text_spec_begin(&spec->base, opening, USUAL_MAX_LENGTH);
    state->keys = choose_keys(spec, opening, state->keys);
    File texts = {file->name};
    return (!text_spec_learns_chars(&spec->base, opening) || gather_texts(reading, file, &texts)) &&
           text_spec_finish(&spec->base, opening, &texts, state);
}

/* It is the token from which an empty prompt starts. */
static int32_t find_end(const Reading *reading)
{
    const Tokenizer *tokenizer = reading->state.tokenizer;
    Tokens newline = {0};
    if (tokenizer->end >= 0)
        return tokenizer->end;
    tokenizer_encode(reading->scratch, tokenizer, "\n", 1, &newline, reading->opening->error);
    return newline.count == 1 ? newline.items[0] : USUAL_IGNORE_INDEX;
}

/* ---- The lines ---- */

static void start_series(Reading *reading, const char *file)
{
    const Opening *opening = reading->opening;
    const Tokenizer *tokenizer = reading->state.tokenizer;
    LIST_EACH (input, opening->inputs) {
        TokenRole role = token_role(input->name);
        reading->series[role] =
            (Series){input->name, role == ROLE_TOKENS ? tokenizer_dtype(tokenizer) : DTYPE_UINT8,
                     token_padding(tokenizer, role), spool_new(opening->arena, file)};
    }
    if (!reading->state.keys.target)
        reading->series[NEXT_TOKENS] =
            (Series){TARGET, DTYPE_INT32, USUAL_IGNORE_INDEX, spool_new(opening->arena, file)};
    reading->targets = json_targets_new(opening, reading->state.keys.target);
    reading->end = find_end(reading);
    reading->starts = spool_new(opening->arena, file);
    spool_append(reading->starts, &reading->tokens, sizeof reading->tokens, opening->error);
}

static bool add_tokens(Reading *reading, const Framed *framed)
{
    Error *error = reading->opening->error;
    int64_t count = framed->tokens.count;
    int32_t *row = arena_buffer(reading->scratch, (size_t)count * sizeof *row, error);
    for (int i = 0; i < SEQUENCES && !failed(error); i++) {
        const Series *series = &reading->series[i];
        if (!series->name)
            continue;
        if (i == NEXT_TOKENS) {
            memcpy(row, framed->tokens.items + 1, (size_t)(count - 1) * sizeof *row);
            row[count - 1] = framed->dropped ? USUAL_IGNORE_INDEX : reading->end;
        } else {
            token_row_write(framed, (TokenRole)i, series->dtype, row);
        }
        spool_append(series->spool, row, (size_t)(count * dtype_size(series->dtype)), error);
    }
    reading->lines++;
    reading->tokens += count;
    reading->longest = max_i64(reading->longest, count);
    reading->truncated += framed->dropped > 0;
    return !failed(error) &&
           spool_append(reading->starts, &reading->tokens, sizeof reading->tokens, error);
}

static bool add_line(void *context, json_t *object, const char *place)
{
    Reading *reading = context;
    const TextKeys *keys = &reading->state.keys;
    Error *error = reading->opening->error;
    Passage passage;
    Framed framed;
    arena_clear(reading->scratch);
    if (!find_passage(reading, object, place, &passage))
        return false;
    if (!tokenizer_frame(reading->scratch, reading->state.tokenizer, passage, &framed, error))
        return error_prefix(error, "%s", place);
    if (framed.tokens.count == 0)
        return fail(error, "%s: '%s' is empty; give it a text, or remove the line", place,
                    keys->text);
    if (!keys->target)
        return add_tokens(reading, &framed);
    json_t *target =
        json_line_member(object, keys->target, place, "name another with target=", error);
    return target && json_targets_add(&reading->targets, target, place) &&
           add_tokens(reading, &framed);
}

static Dataset *make_dataset(Reading *reading, const char *name)
{
    Arena *arena = reading->opening->arena;
    Error *error = reading->opening->error;
    Dataset *dataset = NEW(arena, Dataset);
    dataset->name = name;
    File starts, stored;
    if (!spool_finish(reading->starts, &starts, error))
        return NULL;
    int64_t sizes[] = {reading->lines, reading->longest};
    for (const Series *series = reading->series; series < reading->series + SEQUENCES; series++)
        if (series->name && spool_finish(series->spool, &stored, error))
            dataset_add(arena, dataset,
                        (Column){series->name, name,
                                 tensor_wrap(series->dtype, 2, sizes, (void *)stored.data),
                                 (const void *)starts.data, series->padding},
                        error);
    if (reading->truncated)
        dataset->notice = text_format(
            arena, "%s: %" PRId64 " of %" PRId64 " lines are cut to max_length, %" PRId64 " tokens",
            name, reading->truncated, reading->lines, reading->state.context);
    if (reading->state.keys.target && !failed(error))
        json_targets_finish(&reading->targets, dataset);
    return failed(error) ? NULL : dataset;
}

static Dataset *open_jsonl(const DatasetSpec *spec, const Opening *opening)
{
    if (!token_inputs_suit(opening->inputs)) {
        fail_usage(opening->error,
                   "JSONL feeds one input of tokens, and attention_mask and token_type_ids if the "
                   "model has them; write input_ids = int64[batch, time] in [inputs]");
        return NULL;
    }
    Arena *arena = arena_new();
    Reading reading = {opening, arena_adopt(arena, arena_new())};
    Dataset *dataset = NULL;
    File file;
    if (file_read(arena, spec->path, &file, opening->error) &&
        choose_state((const JsonlSpec *)spec, &file, &reading)) {
        const char *name = text_copy(opening->arena, file.name);
        start_series(&reading, name);
        if (json_lines_read(&file, add_line, &reading, opening->error))
            dataset = make_dataset(&reading, name);
    }
    arena_free(arena);
    return dataset;
}

static void read_text_keys(Arguments *a, TextKeys *keys)
{
    Object text = arg(a, "text");
    Sequence items =
        object_is_sequence(text) ? object_as_items(a->in, text, "text") : (Sequence){&text, 1};
    if (items.count != 1 && items.count != 2) {
        object_refuse(a->in, text, "text", "a key, or a pair of keys");
        return;
    }
    keys->text = object_as_string(a->in, items.items[0], "text");
    keys->pair = items.count == 2 ? object_as_string(a->in, items.items[1], "text") : NULL;
}

static Object jsonl(Arguments *a)
{
    JsonlSpec spec = {
        {{open_jsonl, &text_medium, arg_path(a, "path"), sizeof spec, .teaches = true}}};
    if (arg_given(a, "text"))
        read_text_keys(a, &spec.keys);
    if (arg_given(a, "target"))
        spec.keys.target = arg_string(a, "target");
    text_spec_read(a, "max_length", &spec.base);
    return dataset_object(a, &spec.base.base);
}

const Native jsonl_datasets[] = {
    {"JSONL(path, text=None, target=None, tokenizer=None, max_length=None)", jsonl},
    {0},
};
