/* The layers whose results cannot be recorded from torch.nn: the random ones, and torchvision's. */
#include "support/unit.h"
#include "support/vocabulary.h"

/* Holds the first element of each of a case's tensors to a number. */
static void assert_near(const char *source, double tolerance, int count, const double *expected)
{
    Workbench bench = workbench_new();
    const Graph *g = trace_case(&bench, source);
    const Tensor *outputs = run_case(&bench, g);
    assert_no_error();
    assert_int_equal(g->outputs.count, count);
    for (int i = 0; i < count; i++)
        assert_float_equal(tensor_get(&outputs[i], 0), expected[i], tolerance);
}

#define NUMBERS(...) COUNT_OF(((double[]){__VA_ARGS__})), ((double[]){__VA_ARGS__})

static void alpha_dropout_keeps_mean_and_variance(void **state)
{
    assert_near("m = AlphaDropout(0.3); [(y.mean(), y.std()) "
                "for y in [m(torch.randn(40000))]][0]",
                0.02, NUMBERS(0, 1));
}

static void feature_alpha_dropout_drops_whole_channels(void **state)
{
    assert_near("m = FeatureAlphaDropout(0.3); [(y.std(2).max(), (y < 0).float().mean()) "
                "for y in [m(torch.ones(100, 200, 2))]][0]",
                0.02, NUMBERS(0, 0.3));
}

static void stochastic_depth_drops_samples_or_the_batch(void **state)
{
    assert_near(
        "m = StochasticDepth(0.2, 'row'); [(y.std(1).max(), (y == 0).float().mean(), y.max()) "
        "for y in [m(torch.ones(20000, 2))]][0]",
        0.02, NUMBERS(0, 0.2, 1.25));
    assert_near("torchvision.ops.stochastic_depth(torch.ones(99), 0.5, 'batch').std()", 0,
                NUMBERS(0));
}

static void random_slopes_fill_their_range(void **state)
{
    assert_near("m = RReLU(0.2, 0.6); [(y.min(), y.max()) for y in [m(-torch.ones(9000))]][0]",
                0.01, NUMBERS(-0.6, -0.2));
}

static void gumbel_softmax_samples_the_classes(void **state)
{
    assert_near("F.gumbel_softmax(torch.tensor([0.1, 0.3, 0.6]).log().expand(30000, 3), "
                "hard=True).mean(0).unbind()",
                0.015, NUMBERS(0.1, 0.3, 0.6));
}

static void a_channel_norm_is_a_permuted_layer_norm(void **state)
{
    assert_near(
        "m = (LayerNorm2d(2), Sequential(Permute([1, 2, 0]), LayerNorm(2), Permute([2, 0, 1]))); "
        "[(m[0](y) - m[1](y)).abs().max() for y in [x[:, None] / 999]]",
        1e-6, NUMBERS(0));
}

static void an_ordered_dict_gives_names_and_order(void **state)
{
    assert_near("m = Sequential(OrderedDict([('b', ReLU())], a=Threshold(0, 7))); (m(x), m.b(x))",
                0, NUMBERS(7, 0));
    assert_near("m = ParameterDict(OrderedDict(b=torch.ones(1), a=torch.zeros(1))); m.values()", 0,
                NUMBERS(1, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(alpha_dropout_keeps_mean_and_variance),
        UNIT_TEST(feature_alpha_dropout_drops_whole_channels),
        UNIT_TEST(stochastic_depth_drops_samples_or_the_batch),
        UNIT_TEST(random_slopes_fill_their_range),
        UNIT_TEST(gumbel_softmax_samples_the_classes),
        UNIT_TEST(a_channel_norm_is_a_permuted_layer_norm),
        UNIT_TEST(an_ordered_dict_gives_names_and_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
