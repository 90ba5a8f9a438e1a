/* A decoder gives the scores that the whole model does, with a cache or without; and a sampler
 * draws from them as asked. */
#include "generate/decoder.h"

#include "generate/sampler.h"
#include "model/model.h"
#include "support/trial_devices.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

enum { LENGTH = 21, CLASSES = 37 };

static const char *notice;

static void tell(MessageKind kind, const char *message)
{
    notice = text_copy(arena, message);
}

/* `body` takes x [batch, time, 24] to the same. */
static const Graph *model_around(Job *job, const char *length, const char *layers, const char *body)
{
    const char *text =
        text_format(arena,
                    "[inputs]\ntokens = int64[batch, %s]\n[model]\nembed = Embedding(37, 24)\n"
                    "place = Embedding(32, 24)\nqkv = Linear(24, 72)\nhead = Linear(24, 37)\n%s\n"
                    "split(x) = qkv(x).unflatten(-1, (3, 4, 6)).permute(2, 0, 3, 1, 4).unbind(0)\n"
                    "join(y) = y.transpose(1, 2).flatten(2)\n"
                    "block(x, t) =\n    %s\n"
                    "forward(tokens) =\n    t = tokens.shape[1]\n"
                    "    head(block(block(embed(tokens) + place(torch.arange(t)), t), t))\n",
                    length, layers, body);
    File file = {.name = "net.ini", .data = (const uint8_t *)text, .size = strlen(text)};
    Model *model = model_of_file(job, &file, NULL, &(Overrides){0});
    Bundle bundle = {0};
    assert_no_error();
    model_bundle(model, &(Words){0}, &bundle);
    assert_no_error();
    return bundle.graph;
}

static void assert_scores(Job *job, const Graph *g, const int32_t *tokens, int64_t count,
                          const Tensor *scores)
{
    assert_no_error();
    float got[CLASSES];
    memcpy(got, scores->data, sizeof got);
    int64_t wide[LENGTH] = {0},
            length = dim_is_known(value_dim(g->inputs.items[0], 1)) ? LENGTH : count;
    dtype_convert(wide, DTYPE_INT64, 1, tokens, DTYPE_INT32, 1, count);
    Tensor input = tensor_wrap(DTYPE_INT64, 2, (int64_t[]){1, length}, wide), all;
    assert_true(graph_run(arena, job->context, g, &input, &all, error));
    for (int i = 0; i < CLASSES; i++)
        if (!(fabs(got[i] - tensor_get(&all, (count - 1) * CLASSES + i)) < 2e-5))
            unit_fail("after %d tokens, score %d is %g", (int)count, i, got[i]);
}

/* `refusal` is words of the notice that there is no cache; or NULL. */
static void check(const char *length, const char *layers, const char *body, const char *refusal)
{
    static const int64_t stops[] = {0, 9, 10, 11, 18, 19, LENGTH, 0, 1, 2};
    for (int device = 0; trial_devices()[device]; device++) {
        Job job = {arena, error, trial_context(device, 1), .tell = tell};
        const Graph *g = model_around(&job, length, layers, body);
        notice = "";
        Decoder *decoder = decoder_new(&job, g, "net.ini", LENGTH);
        assert_no_error();
        if (refusal ? !strstr(notice, refusal) : *notice)
            unit_fail("the notice is '%s'", notice);
        int32_t tokens[LENGTH];
        for (int i = 1; i < COUNT_OF(stops); i++) {
            for (int64_t at = stops[i - 1]; at < stops[i]; at++)
                tokens[at] = (int32_t)((at * 7 + i) % CLASSES);
            if (stops[i])
                assert_scores(&job, g, tokens, stops[i],
                              decoder_score(decoder, tokens, stops[i - 1], stops[i]));
        }
    }
}

#define CAUSAL "x + join(F.scaled_dot_product_attention(*split(x), is_causal=True))"

static void causal_attention_is_cached_at_a_free_or_a_fixed_length(void **state)
{
    check("time", "", CAUSAL, NULL);
    check("21", "", CAUSAL, NULL);
}

static void rotary_positions_and_shared_heads_are_cached(void **state)
{
    check("time",
          "turn(x, t) =\n    angles = torch.arange(t)[:, None] * torch.tensor([1, .1, .01] * 2)\n"
          "    x * angles.cos() + torch.cat([-x[..., 3:], x[..., :3]], -1) * angles.sin()",
          "q, k, v = split(F.rms_norm(x, [24]))\n    x + join(F.scaled_dot_product_attention("
          "turn(q, t), turn(k[:, :2], t), v[:, :2], is_causal=True, enable_gqa=True))",
          NULL);
}

static void attention_that_is_spelt_out_is_cached(void **state)
{
    check("time", "seen = Buffer(torch.ones(32, 32).tril().view(1, 1, 32, 32))",
          "q, k, v = split(x)\n    scores = (q @ k.transpose(-2, -1)) / 6\n"
          "    x + join(scores.masked_fill(seen[:, :, :t, :t] == 0, -math.inf).softmax(-1) @ v)",
          NULL);
}

static void a_mask_with_a_window_is_cached(void **state)
{
    check("time", "layer = TransformerEncoderLayer(24, 4, 16, batch_first=True)",
          "age = torch.arange(t)[:, None] - torch.arange(t)\n    layer(x, (age < 0) | (age > 5))",
          NULL);
}

static void recurrent_layers_keep_their_state(void **state)
{
    check("time", "lstm = LSTM(24, 24, 2, batch_first=True)\ngru = GRU(24, 24, batch_first=True)",
          "gru(lstm(x)[0])[0]", NULL);
}

static void other_models_run_whole(void **state)
{
    check("time", "", "x + join(F.scaled_dot_product_attention(*split(x)))", "see later ones");
    check("time", "", "x + x.cumsum(1) / 20", "net.ini:12:");
    check("21", "", "x + x.cumsum(1) / 20", "mixes");
    check("time", "", "x / t", "uses its length");
}

static void a_length_that_is_counted_leaves_no_cache(void **state)
{
    check("time", "", "x / torch.ones(t).sum()", "length matters");
    check("time", "", "x + torch.arange(t).max() / 20", "length matters");
    check("time", "", "x + (x[..., :1] * torch.arange(t)).sum(-1, keepdim=True) / 400",
          "length matters");
    check("time", "", "x + torch.ones(t, 1).cumsum(0) / 20", NULL);
}

/* Of 4,000 draws from these probabilities, each token's share is near its own in `expected`. */
static void assert_shares(Sampling sampling, const double expected[5])
{
    const float scores[] = {logf(0.1f), logf(0.4f), logf(0.2f), -INFINITY, logf(0.3f)};
    Sampler *sampler = sampler_new(arena, sampling, COUNT_OF(scores));
    double shares[COUNT_OF(scores)] = {0};
    for (int turn = 0; turn < 4000; turn++)
        shares[sampler_pick(sampler, scores, turn)] += 1.0 / 4000;
    for (int i = 0; i < COUNT_OF(scores); i++)
        if (fabs(shares[i] - expected[i]) > (expected[i] == 0 ? 0 : 0.03))
            unit_fail("token %d has the share %g, not %g", i, shares[i], expected[i]);
}

static void draws_follow_the_temperature_and_the_filters(void **state)
{
    assert_shares((Sampling){0, 0, 1}, (double[]){0, 1, 0, 0, 0});
    assert_shares((Sampling){1, 0, 1}, (double[]){0.1, 0.4, 0.2, 0, 0.3});
    assert_shares((Sampling){0.5, 9, 1}, (double[]){1 / 30., 16 / 30., 4 / 30., 0, 9 / 30.});
    assert_shares((Sampling){1, 3, 1}, (double[]){0, 4 / 9., 2 / 9., 0, 3 / 9.});
    assert_shares((Sampling){1, 0, 0.75}, (double[]){0, 4 / 9., 2 / 9., 0, 3 / 9.});
    assert_shares((Sampling){1, 3, 0.75}, (double[]){0, 4 / 7., 0, 0, 3 / 7.});
    assert_int_equal(sampler_pick(sampler_new(arena, (Sampling){0}, 2), (float[]){1, NAN}, 0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(causal_attention_is_cached_at_a_free_or_a_fixed_length),
        UNIT_TEST(rotary_positions_and_shared_heads_are_cached),
        UNIT_TEST(attention_that_is_spelt_out_is_cached),
        UNIT_TEST(a_mask_with_a_window_is_cached),
        UNIT_TEST(recurrent_layers_keep_their_state),
        UNIT_TEST(other_models_run_whole),
        UNIT_TEST(a_length_that_is_counted_leaves_no_cache),
        UNIT_TEST(draws_follow_the_temperature_and_the_filters),
    };
    return cmocka_run_group_tests(tests, NULL, trial_finish);
}
