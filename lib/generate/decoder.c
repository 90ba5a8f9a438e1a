/* Runs a model with a cache if it can have one, and else on the whole sequence each time. */
#include "generate/decoder.h"

#include "data/token_inputs.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "passes/cache.h"
#include "passes/patterns.h"
#include "tensor/ops/quantized.h"

#include <math.h>

enum { LONGEST_RUN = 240, TRIAL_LENGTH = 4 };

struct Decoder {
    Job *job;
    Program *program;
    bool has_cache;
    int64_t fixed_length; /* to which the whole sequence is padded; or 0 */
    Tensor tokens, scores;
};

/* ---- Graphs ---- */

static bool check_ends(const Graph *model, const char *name, Error *error)
{
    const Value *tokens = model->inputs.count ? model->inputs.items[0] : NULL;
    const Value *scores = model->outputs.items[0].value;
    if (!tokens || value_rank(tokens) != 2 || dtype_is_float(tokens->type.dtype) ||
        (dim_is_known(value_dim(tokens, 0)) && !dim_is(value_dim(tokens, 0), 1)))
        return fail(error, "%s cannot generate: its first input must be tokens, int64[batch, time]",
                    name);
    bool gives_last = value_rank(scores) == 2 && !dim_is_known(value_dim(tokens, 1));
    if ((value_rank(scores) != 3 && !gives_last) || !dtype_is_float(scores->type.dtype) ||
        !dim_is_known(value_dim(scores, -1)) || dim_is(value_dim(scores, -1), 0))
        return fail(error, "%s cannot generate: it gives %s, not scores [batch, time, vocabulary]",
                    name, type_text(model->arena, &scores->type));
    for (int i = 1; i < model->inputs.count; i++) {
        const char *input = model->inputs.items[i]->name;
        if (token_role(input) == ROLE_TOKENS)
            return fail(error,
                        "%s cannot generate: nothing would fill its input '%s'; export it with "
                        "only tokens and an attention_mask",
                        name, input);
    }
    return true;
}

/* The model on one sequence, as a function of the tokens alone. */
static Graph *of_one_sequence(Job *job, const Graph *model)
{
    Graph *g = graph_new(job->arena, job->error);
    const Value *first = model->inputs.items[0];
    Type type = {first->type.dtype, SHAPE(dim_of(1), value_dim(first, 1))};
    Value **inputs = NEW_ARRAY(job->arena, Value *, model->inputs.count);
    inputs[0] = graph_input(g, "tokens", type);
    for (int i = 1; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        inputs[i] =
            graph_full(g, type.shape, input->type.dtype, token_role(input->name) == ROLE_MASK);
    }
    graph_output(g, "scores", graph_inline(g, model, inputs).items[0]);
    g->updates.count = 0;
    return g;
}

/* 0 if it is free. */
static int64_t fixed_length_of(const Graph *g)
{
    Dim length = value_dim(g->inputs.items[0], 1);
    return dim_is_known(length) ? length.constant : 0;
}

/* Leaves only the scores after the last token. `past` counts the tokens before that one if the
 * length is fixed. */
static bool compile(Decoder *decoder, Graph *g, Value *past)
{
    Job *job = decoder->job;
    Value **scores = &g->outputs.items[0].value;
    if (decoder->fixed_length)
        *scores = graph_index_select(g, *scores, 1, past);
    else if (value_rank(*scores) == 3)
        *scores = graph_select(g, *scores, 1, dim_sub(value_dim(*scores, 1), dim_of(1)));
    *scores = graph_cast(g, graph_flatten(g, *scores, 0, -1), DTYPE_FLOAT32);
    decoder->program = failed(job->error) ? NULL
                                          : program_compile(job->arena, job->context, g,
                                                            WEIGHTS_STREAMED, job->error);
    return decoder->program;
}

/* `g` is the model's own if there is no cache. NULL on error. */
static Decoder *decoder_of(Job *job, Graph *g, bool has_cache, int64_t capacity)
{
    const Value *tokens = g->inputs.items[0];
    Decoder *decoder = NEW(job->arena, Decoder);
    *decoder = (Decoder){job, .has_cache = has_cache, .fixed_length = fixed_length_of(g)};
    Value *past = has_cache ? NULL : graph_input(g, "past", (Type){DTYPE_INT64});
    return tensor_new(job->arena, tokens->type.dtype, 1, &capacity, &decoder->tokens, job->error) &&
                   compile(decoder, g, past)
               ? decoder
               : NULL;
}

/* ---- Running ---- */

static bool run(Decoder *decoder, const int32_t *tokens, int64_t count, int64_t past)
{
    DType dtype = decoder->tokens.dtype;
    int64_t sizes[] = {1, max_i64(count, decoder->fixed_length)};
    Tensor inputs[] = {tensor_wrap(dtype, 2, sizes, decoder->tokens.data),
                       tensor_wrap(DTYPE_INT64, 0, sizes, &past)};
    dtype_convert(inputs->data, dtype, 1, tokens, DTYPE_INT32, 1, count);
    Job *job = decoder->job;
    return program_run(decoder->program, job->context, inputs, &decoder->scores, job->error);
}

const Tensor *decoder_score(Decoder *decoder, const int32_t *tokens, int64_t known, int64_t count)
{
    if (!decoder->has_cache)
        return run(decoder, tokens, count, count - 1) ? &decoder->scores : NULL;
    for (int64_t past = known; past < count; past += LONGEST_RUN)
        if (!run(decoder, tokens + past, min_i64(count - past, LONGEST_RUN), past))
            return NULL;
    return &decoder->scores;
}

/* ---- Choosing ---- */

/* What rounding alone may do to the scores. */
static double allowed_error(const Graph *g)
{
    bool is_coarse = graph_applies(g, &op_dequantize);
    LIST_EACH (node, &g->nodes)
        is_coarse |= (*node)->op == &op_matmul && dtype_is_half((*node)->outputs[0]->type.dtype);
    return is_coarse ? 2e-2 : 1e-4;
}

static bool are_close(const Tensor *scores, const Tensor *expected, double allowed)
{
    double error = 0, size = 0;
    for (int64_t i = 0; i < tensor_count(expected); i++) {
        double score = tensor_get(expected, i);
        error += isinf(score) ? 0 : pow(tensor_get(scores, i) - score, 2);
        size += isinf(score) ? 0 : pow(score, 2);
    }
    return sqrt(error) <= allowed * sqrt(size);
}

/* Holds the cache against a whole run. The tokens come singly, in case one should see the next, and
 * stop short of the capacity, in case the length matters. */
static bool passes_trial(Decoder *decoder, const Graph *model, int64_t capacity)
{
    int64_t classes = value_dim(model->outputs.items[0].value, -1).constant;
    int64_t count = min_i64(capacity - 1, TRIAL_LENGTH);
    int32_t tokens[TRIAL_LENGTH];
    for (int i = 0; i < count; i++) {
        tokens[i] = (int32_t)(classes * (i + 1) / (TRIAL_LENGTH + 1));
        if (!decoder_score(decoder, tokens, i, i + 1))
            return false;
    }
    Job trial = *decoder->job;
    trial.arena = arena_new();
    Tensor scores;
    Decoder *whole =
        tensor_clone(trial.arena, &decoder->scores, DTYPE_FLOAT32, &scores, trial.error)
            ? decoder_of(&trial, of_one_sequence(&trial, model), false, capacity)
            : NULL;
    const Tensor *expected = whole ? decoder_score(whole, tokens, 0, count) : NULL;
    bool passes = expected && are_close(&scores, expected, allowed_error(model));
    arena_free(trial.arena);
    return passes;
}

static void tell_of_no_cache(Job *job, const Cached *cached, const char *name)
{
    Error reason = {0};
    fail(&reason, "%s, so there is no cache and each token costs a whole run",
         cached->graph ? "its tokens see later ones, or its length matters"
                       : "this mixes a sequence's positions, or uses its length");
    error_place(&reason,
                cached->obstacle.file && !cached->graph ? cached->obstacle : (Place){name});
    job_tell(job, MESSAGE_NOTICE, "%s", reason.message);
}

Decoder *decoder_new(Job *job, const Graph *model, const char *name, int64_t capacity)
{
    if (!check_ends(model, name, job->error))
        return NULL;
    Graph *g = of_one_sequence(job, model);
    if (failed(job->error))
        return NULL;
    capacity = fixed_length_of(g) ? fixed_length_of(g) : max_i64(capacity, 2);
    Cached cached = capacity > 1
                        ? pass_cache(job->arena, g, capacity, store_new(job->arena), job->error)
                        : (Cached){0};
    Decoder *decoder = cached.graph ? decoder_of(job, cached.graph, true, capacity) : NULL;
    if (decoder && (cached.is_proved || passes_trial(decoder, model, capacity)))
        return decoder;
    if (failed(job->error))
        return NULL;
    tell_of_no_cache(job, &cached, name);
    return decoder_of(job, g, false, capacity);
}
