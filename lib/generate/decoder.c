/* Runs a model with a cache if it can have one, and else on the whole sequence each time. */
#include "generate/decoder.h"

#include "graph/control.h"
#include "graph/ops.h"
#include "passes/cache.h"
#include "passes/patterns.h"
#include "tensor/quantized.h"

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
        if (!text_equal(input, "attention_mask") && !text_equal(input, "token_type_ids"))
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
            graph_full(g, type.shape, input->type.dtype, text_equal(input->name, "attention_mask"));
    }
    graph_output(g, "scores", graph_inline(g, model, inputs).items[0]);
    g->updates.count = 0;
    return g;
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

/* What rounding alone may do to the scores. */
static double allowed_error(const Graph *g)
{
    bool is_coarse = graph_applies(g, &op_dequantize);
    LIST_EACH (node, &g->nodes)
        is_coarse |= (*node)->op == &op_matmul && dtype_is_half((*node)->outputs[0]->type.dtype);
    return is_coarse ? 2e-2 : 1e-4;
}

/* If a mask lets a token see a later one, it matters whether the two came together. */
static bool passes_trial(Decoder *decoder, const Graph *g, int64_t capacity)
{
    int64_t classes = value_dim(g->outputs.items[0].value, 0).constant;
    int64_t count = min_i64(capacity, TRIAL_LENGTH);
    int32_t tokens[TRIAL_LENGTH];
    for (int i = 0; i < count; i++)
        tokens[i] = (int32_t)(classes * (i + 1) / (TRIAL_LENGTH + 1));
    Job *job = decoder->job;
    Tensor apart;
    if (!decoder_score(decoder, tokens, 0, count / 2) ||
        !decoder_score(decoder, tokens, count / 2, count) ||
        !tensor_clone(job->arena, &decoder->scores, DTYPE_FLOAT32, &apart, job->error) ||
        !decoder_score(decoder, tokens, 0, count))
        return false;
    double error = 0, size = 0;
    for (int64_t i = 0; i < classes; i++) {
        double together = tensor_get(&decoder->scores, i);
        error += isinf(together) ? 0 : pow(tensor_get(&apart, i) - together, 2);
        size += isinf(together) ? 0 : pow(together, 2);
    }
    return !(sqrt(error) > allowed_error(g) * sqrt(size));
}

Decoder *decoder_new(Job *job, const Graph *model, const char *name, int64_t capacity)
{
    if (!check_ends(model, name, job->error))
        return NULL;
    Graph *g = of_one_sequence(job, model);
    const Value *tokens = g->inputs.items[0];
    int64_t fixed_length = dim_is_known(value_dim(tokens, 1)) ? value_dim(tokens, 1).constant : 0;
    capacity = fixed_length ? fixed_length : max_i64(capacity, 2);
    Decoder *decoder = NEW(job->arena, Decoder);
    *decoder = (Decoder){job, .has_cache = true};
    if (failed(job->error) ||
        !tensor_new(job->arena, tokens->type.dtype, 1, &capacity, &decoder->tokens, job->error))
        return NULL;
    Cached cached = capacity > 1
                        ? pass_cache(job->arena, g, capacity, store_new(job->arena), job->error)
                        : (Cached){0};
    if (cached.graph && compile(decoder, cached.graph, NULL) &&
        (cached.is_proved || passes_trial(decoder, cached.graph, capacity)))
        return decoder;
    if (failed(job->error))
        return NULL;
    Error reason = {0};
    fail(&reason, "%s, so there is no cache and each token costs a whole run",
         cached.graph ? "its tokens see later ones"
                      : "this mixes a sequence's positions, or uses its length");
    error_place(&reason, cached.obstacle.file && !cached.graph ? cached.obstacle : (Place){name});
    job_tell(job, MESSAGE_NOTICE, "%s", reason.message);
    *decoder = (Decoder){job, .fixed_length = fixed_length, .tokens = decoder->tokens};
    return compile(decoder, g, graph_input(g, "past", (Type){DTYPE_INT64})) ? decoder : NULL;
}
