/* Which graphs are proved to treat each row of a batch alone. */
#include "graph/rows.h"

#include "base/text.h"
#include "support/traced.h"
#include "support/unit.h"

/* x is float32[batch, 3]. */
static void expect(const char *layer, const char *body, bool keeps)
{
    Built built =
        build_model(text_format(arena, "[model]\nf = %s\nforward(x) = %s\n", layer, body));
    const Graph *g = trace_model(built, MODE_EVALUATION);
    assert_no_error();
    if (graph_keeps_rows_apart(g) != keeps)
        unit_fail("%s with f = %s is %s", body, layer, keeps ? "not proved" : "wrongly proved");
}

static void layers_keep_rows_apart(void **state)
{
    static const char *const cases[][2] = {
        {"Sequential(Linear(3, 4), BatchNorm1d(4), GELU(), Dropout(), LayerNorm(4))", "f(x)"},
        {"Sequential(Conv1d(1, 2, 2), MaxPool1d(2), Flatten())", "f(x[:, None])"},
        {"Embedding(5, 2)", "f(x.long()).mean(1)"},
        {"LSTM(1, 2, batch_first=True)", "f(x[:, :, None])[0][:, -1]"},
        {"MultiheadAttention(4, 2, batch_first=True)",
         "f(*[x[:, :, None].repeat(1, 1, 4)] * 3)[0]"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        expect(cases[i][0], cases[i][1], true);
}

static void rows_are_followed_through_views(void **state)
{
    static const char *const bodies[] = {
        "x.t().softmax(0).t()",
        "x.flatten().exp().reshape(-1, 3)",
        "x.t().flatten().exp().reshape(3, -1).t()",
        "torch.cat([x, torch.ones(x.shape[0], 1)], 1).cumsum(1)",
        "(x[:, None] @ x[:, :, None], x.sum(1))",
    };
    for (int i = 0; i < COUNT_OF(bodies); i++)
        expect("Identity()", bodies[i], true);
}

static void whatever_lets_one_row_see_another_is_found(void **state)
{
    static const char *const bodies[] = {
        "x - x.mean(0)",
        "x.softmax(0)",
        "x.cumsum(0)",
        "x.flip(0)",
        "x.roll(1, 0)",
        "x.sort(0).values",
        "x @ x.t() @ x",
        "x @ (x.t() @ x)",
        "x.t().reshape(-1, 3)",
        "x + x.reshape(3, -1).t()",
        "x[x[:, 0].long()]",
        "x + x[:1]",
        "x + x[-1]",
        "(x[:, 0] + x[:, :1]).sum(1)",
        "F.scaled_dot_product_attention(*[x[None, None]] * 3)[0, 0]",
        "F.batch_norm(x, None, None, training=True)",
        "F.avg_pool1d(x.t()[None], 3, 1, 1)[0].t()",
        "f(x)[0]",
    };
    for (int i = 0; i < COUNT_OF(bodies); i++)
        expect("GRU(3, 2)", bodies[i], false);
}

static void so_is_a_use_of_their_number_their_place_or_chance(void **state)
{
    static const char *const bodies[] = {
        "x / x.shape[0]",
        "x + torch.arange(x.shape[0])[:, None]",
        "x + torch.arange(99)[:x.shape[0], None]",
        "x + torch.ones(x.shape[0]).sum()",
        "x + torch.rand_like(x)",
        "(x, torch.ones(3))",
        "x.t()",
        "x.flatten()",
    };
    for (int i = 0; i < COUNT_OF(bodies); i++)
        expect("Identity()", bodies[i], false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(layers_keep_rows_apart),
        UNIT_TEST(rows_are_followed_through_views),
        UNIT_TEST(whatever_lets_one_row_see_another_is_found),
        UNIT_TEST(so_is_a_use_of_their_number_their_place_or_chance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
