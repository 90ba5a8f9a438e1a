/* The loop from a prompt to its continuation. */
#include "generate/generate.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "data/media/text.h"
#include "generate/decoder.h"
#include "model/report.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_CHARACTER = 4, REPLACEMENT = 0xfffd };

typedef struct {
    Model *model;
    const Prompting *prompting;
    Generation *generation;
    TextState state;
    Text bytes;              /* that the new tokens stand for */
    size_t checked, written; /* of those, and of the text */
} Generator;

/* ---- The prompt ---- */

static bool read_state(Generator *generator, const Graph *g)
{
    const Model *model = generator->model;
    const Schema *schema = &model->data.schema;
    if (schema->medium != &text_medium || !schema->state)
        return fail(model->job->error,
                    "%s has no tokenizer; give a run that was trained on Text, its "
                    "model.bin, or a language model's folder",
                    model->name);
    generator->state = *(const TextState *)schema->state;
    if (schema->task != TASK_GENERATE)
        return fail(model->job->error, "%s is not a language model; run it with tch infer",
                    model->name);
    if (g->inputs.count && value_rank(g->inputs.items[0]) == 2 &&
        dim_is_known(value_dim(g->inputs.items[0], 1)))
        generator->state.context = value_dim(g->inputs.items[0], 1).constant;
    return true;
}

static bool read_prompt(Generator *generator)
{
    Job *job = generator->model->job;
    const TextState *state = &generator->state;
    File prompt = generator->prompting->prompt;
    size_t sound = utf8_span(prompt.data, prompt.size);
    if (sound < prompt.size)
        return fail(job->error, "%s is not UTF-8 at byte %zu; convert it with iconv", prompt.name,
                    sound + 1);
    Tokens tokens;
    if (!text_state_prompt(job->arena, state, (const char *)prompt.data, prompt.size, &tokens,
                           job->error))
        return false;
    if (tokens.count > state->context)
        return fail(job->error,
                    "%s has %" PRId64 " tokens, but %s sees at most %" PRId64 "; shorten it",
                    prompt.name, tokens.count, generator->model->name, state->context);
    for (int64_t i = 0; i < tokens.count; i++)
        LIST_PUSH(job->arena, &generator->generation->tokens, tokens.items[i]);
    generator->generation->prompt_count = tokens.count;
    return true;
}

/* ---- The text ---- */

/* A character may be split between tokens, so its first bytes wait for the rest. */
static void take_characters(Generator *generator, bool is_last)
{
    Text *text = &generator->generation->text;
    while (generator->checked < generator->bytes.length) {
        const char *rest = generator->bytes.data + generator->checked;
        size_t left = generator->bytes.length - generator->checked;
        size_t sound = utf8_span((const uint8_t *)rest, left);
        char replacement[LONGEST_CHARACTER];
        if (sound)
            text_append_bytes(text, rest, sound);
        else if (is_last || left >= LONGEST_CHARACTER)
            text_append_bytes(text, replacement, (size_t)utf8_put(REPLACEMENT, replacement));
        else
            return;
        generator->checked += sound ? sound : 1;
    }
}

/* Where the first stop begins, or else what may yet become one. */
static size_t find_stop(const Generator *generator, bool is_last, bool *is_whole)
{
    const Text *text = &generator->generation->text;
    size_t partial = text->length;
    for (size_t at = generator->written; at < text->length; at++)
        LIST_EACH (stop, &generator->prompting->stops) {
            size_t length = strlen(*stop), left = text->length - at;
            if (memcmp(text->data + at, *stop, length < left ? length : left) != 0)
                continue;
            if ((*is_whole = length <= left))
                return at;
            partial = is_last || partial < at ? partial : at;
        }
    return partial;
}

/* Writes what is certain. Gives false if that is all, or on error. */
static bool flush(Generator *generator, bool is_last)
{
    Generation *generation = generator->generation;
    take_characters(generator, is_last);
    bool stops = false;
    size_t first = generator->written, end = find_stop(generator, is_last, &stops);
    generator->written = end;
    if (stops) {
        generation->ending = ENDED_BY_TEXT;
        generation->text.length = end;
    }
    const Prompting *prompting = generator->prompting;
    return (end == first || !prompting->write ||
            prompting->write(generation->text.data + first, end - first,
                             generator->model->job->error)) &&
           !stops;
}

/* Gives false if it ends the text, or on error. */
static bool take_token(Generator *generator, int32_t token)
{
    Generation *generation = generator->generation;
    LIST_PUSH(generator->model->job->arena, &generation->tokens, token);
    for (int64_t i = 0; i < generator->state.stops.count; i++)
        if (token == generator->state.stops.items[i])
            generation->ending = ENDED_BY_TOKEN;
    if (generation->ending != ENDED_BY_TOKEN)
        tokenizer_decode(generator->state.tokenizer, token, &generator->bytes);
    bool is_last =
        generation->ending == ENDED_BY_TOKEN ||
        generation->tokens.count - generation->prompt_count == generator->prompting->max_tokens;
    return flush(generator, is_last) && !is_last;
}

/* ---- The loop ---- */

static bool continue_text(Generator *generator, Decoder *decoder, Sampler *sampler)
{
    Job *job = generator->model->job;
    Generation *generation = generator->generation;
    int64_t context = generator->state.context, forgotten = 0, known = 0;
    double start = clock_seconds();
    for (int64_t turn = 0;; turn++) {
        /* Every position changes when the window moves, so it moves seldom and far. */
        if (generation->tokens.count - forgotten > context) {
            forgotten = generation->tokens.count - ceil_div(context, 2);
            known = 0;
        }
        int64_t count = generation->tokens.count - forgotten;
        const Tensor *scores =
            decoder_score(decoder, generation->tokens.items + forgotten, known, count);
        if (!scores)
            return false;
        known = count;
        int32_t token = sampler_pick(sampler, scores->data, turn);
        if (token < 0)
            return fail(job->error,
                        "%s gives scores that are not finite; look for NaNs in its weights",
                        generator->model->name);
        if (turn == 0)
            generation->first_seconds = clock_seconds() - start;
        generation->later_seconds = turn ? clock_seconds() - start - generation->first_seconds : 0;
        if (!take_token(generator, token))
            return !failed(job->error);
    }
}

bool generate(Model *model, const Prompting *prompting, Generation *generation)
{
    Job *job = model->job;
    *generation = (Generation){{.arena = job->arena}};
    Generator generator = {model, prompting, generation, .bytes = {.arena = job->arena}};
    Bundle bundle;
    if (!model_bundle(model, &(Words){0}, &bundle) || !read_state(&generator, bundle.graph) ||
        !read_prompt(&generator))
        return false;
    model_mention_weights(model);
    int64_t longest = generation->prompt_count + prompting->max_tokens;
    Decoder *decoder =
        decoder_new(job, bundle.graph, model->name, min_i64(longest, generator.state.context));
    /* A model may have more classes than its tokenizer has tokens, to make a round number. */
    int64_t classes = min_i64(value_dim(bundle.graph->outputs.items[0].value, -1).constant,
                              generator.state.tokenizer->vocab);
    return decoder && continue_text(&generator, decoder,
                                    sampler_new(job->arena, prompting->sampling, classes));
}

const char *generation_json(Arena *arena, const Generation *generation)
{
    static const char *const endings[] = {"length", "token", "text"};
    json_t *tokens[] = {json_array(), json_array()};
    for (int i = 0; i < generation->tokens.count; i++)
        json_array_append_new(tokens[i >= generation->prompt_count],
                              json_integer(generation->tokens.items[i]));
    return report_finish(
        arena, json_pack("{ss% so so ss sf sf}", "text", text_string(&generation->text),
                         generation->text.length, "prompt_tokens", tokens[0], "tokens", tokens[1],
                         "ended_by", endings[generation->ending], "first_seconds",
                         generation->first_seconds, "later_seconds", generation->later_seconds));
}
