/* Tests in-place changes, views and free dimensions. Each expected value is PyTorch's for
 * x = [[1, 2, 3], [4, 5, 6]], whose first dimension is free. */
#include "support/traced.h"
#include "support/unit.h"

#include "autograd/autograd.h"
#include "graph/control.h"

typedef const char *const Case[2];

/* The body is on line 5. */
static Built model_with(const char *body)
{
    return build_model(text_format(arena,
                                   "[model]\nw = Parameter(torch.ones(3))\ntable = "
                                   "torch.arange(6.).view(2, 3)\nforward(x) =\n %s",
                                   body));
}

static void check_results(int count, Case *cases)
{
    for (int i = 0; i < count; i++) {
        Built built = model_with(cases[i][0]);
        const char *result = run_model(built, trace_model(built, MODE_EVALUATION));
        if (failed(error) || !text_equal(result, cases[i][1]))
            unit_fail("%s gives %s%s, not %s", cases[i][0], result, error->message, cases[i][1]);
    }
}

static void check_errors(int count, Case *cases)
{
    for (int i = 0; i < count; i++) {
        trace_model(model_with(cases[i][0]), MODE_EVALUATION);
        assert_error(cases[i][1]);
    }
}

static void a_change_in_place_is_seen_under_every_name(void **state)
{
    static Case cases[] = {
        {"y = x; z = x + 0; c = x.clone(); y += 1; x[0], z[0], c[0]", "2 3 4 | 1 2 3 | 1 2 3"},
        {"y = x; y = y + 1; x[0]", "1 2 3"},
        {"x.sub_(3).relu_().mul_(w + 1); x", "0 0 0 2 4 6"},
        {"y = x - 3; F.relu(y, inplace=True); Identity()(y).add_(1); y", "1 1 1 2 3 4"},
        {"n = x.long(); n //= 2; n", "0 1 1 2 2 3"},
    };
    check_results(COUNT_OF(cases), cases);
}

static void a_change_to_a_view_reaches_its_base_and_its_siblings(void **state)
{
    static Case cases[] = {
        {"x[:, 1] = 0; x", "1 0 3 4 0 6"},
        {"x[-1] = w; x[0, 1:] *= 10; x", "1 20 30 1 1 1"},
        {"x[:, ::2] = x[:, 1:2].clone(); x", "2 2 2 5 5 5"},
        {"x.view(-1)[1:4:2] = 0; x", "1 0 3 0 5 6"},
        {"x[None].permute(2, 0, 1)[2].neg_(); x", "1 2 -3 4 5 -6"},
        {"a, b, c = x.unbind(1); t = x.t(); b += c; t, b", "1 4 5 11 3 6 | 5 11"},
        {"row = x[1]; cell = row[2]; x *= 2; cell", "12"},
        {"x[x > 4] = 0; x[x[:, 0] < 2] = 9; x", "9 9 9 4 0 0"},
        {"x[0] = torch.zeros(1, 1, 3); x", "0 0 0 4 5 6"},
        {"y = x[:, [0, 1]]; y += 1; x[0]", "1 2 3"},
        {"table[1] += x[0]; table", "0 1 2 4 6 8"},
        {"w.flatten().data.view(3, 1)[1] = 7; w", "1 7 1"},
    };
    check_results(COUNT_OF(cases), cases);
}

static void tensors_and_lists_index_an_assignment(void **state)
{
    static Case cases[] = {
        {"x[:, [0, -1]] = 0; x", "0 2 0 0 5 0"},
        {"x[[0, 1, 1], [2, 0, 0]] += 10; x", "1 2 13 14 5 6"},
        {"x.t()[1:, [1]] = w[:2, None]; x", "1 2 3 4 1 1"},
        {"x[x > 3] = w * 7; x", "1 2 3 7 7 7"},
        {"x[x % 2 == 0] *= x[1]; x", "1 8 3 20 5 36"},
        {"n = w.long().sum() - 2; row = x[n]; n -= 1; row[n + 2] = 0; x", "1 2 3 4 5 0"},
        {"row = x[0]; x.t_(); x[2] = 0; row += 1; x", "2 4 3 5 1 0"},
    };
    check_results(COUNT_OF(cases), cases);
}

static void a_number_goes_through_a_mask_without_measuring_it(void **state)
{
    Built built =
        model_with("x[x > 5] = 0; x[x < 2] += 7; x[:, x[0] == 3] *= 2; x[x[:, 0] == 4] -= 1; x");
    Graph *g = trace_model(built, MODE_EVALUATION);
    assert_no_error();
    LIST_EACH (node, &g->nodes)
        assert_false(op_is_control((*node)->op));
    assert_string_equal(run_model(built, g), "8 2 6 3 4 13");
}

static void what_may_be_a_copy_can_change_while_the_other_is_unused(void **state)
{
    static Case results[] = {
        {"y = x.t().reshape(-1); y += 1; y", "2 5 3 6 4 7"},
        {"y = x.detach(); y *= 2; y[0]", "2 4 6"},
    };
    check_results(COUNT_OF(results), results);
    static Case errors[] = {
        {"y = x.t().reshape(-1); y += 1\n x * 1",
         "a.ini:6:4: this tensor may share memory with one that line 5 changes"},
        {"y = x.flatten(); x[0] = 0; y", "may share memory"},
        {"y = x.t().contiguous(); y.zero_(); x", "may share memory"},
        {"table.t().flatten().zero_()", "may share memory with the module's state"},
    };
    check_errors(COUNT_OF(errors), errors);
}

static void impossible_changes_are_refused(void **state)
{
    static Case cases[] = {
        {"y = x[:, :1].expand(-1, 4); y += 1", "an expanded tensor cannot change in place"},
        {"y = x[:, :1]; y += x",
         "the result, float32[batch, 3], does not fit in place of float32[batch, 1]"},
        {"y = x.long(); y /= 2", "does not fit in place of int64[batch, 3]"},
        {"x[:, [0, 1]] = w", "cannot turn"},
        {"x[:, w[:2] > 0] = 0", "the mask [2] does not match"},
        {"w.unsqueeze_(0)", "the shape of a module's tensor cannot change in place"},
        {"x.view_(-1)", "has no 'view_'"},
    };
    check_errors(COUNT_OF(cases), cases);
}

static void gradients_flow_through_changes_in_place(void **state)
{
    Built built = model_with("w.data.mul_(2); y = x * w; y[0, ::2] = 0; y[1] *= w; y");
    Graph *g = trace_model(built, MODE_TRAINING);
    assert_no_error();
    Value *w = graph_slot_before(g, module_parameters(built.in, built.model).items[0].slot);
    autograd_gradients(g, g->outputs.items[0].value, 1, &w, &g->outputs.items[0].value);
    assert_string_equal(run_model(built, g), "16 22 24");
}

static void free_dimensions_are_numbers_in_arithmetic(void **state)
{
    static Case cases[] = {
        {"n, c = x.shape; x.view(n * c)[n + 1:]", "4 5 6"},
        {"n = len(x); x[0] * ((3 * n + 1) // 2 % 2 + n ** 2 - min(n, 1) + abs(-n))", "6 12 18"},
        {"n = x.size(0); s = t = 1 / n; s += 1; x[0] * s, x[0] * t", "1.5 3 4.5 | 0.5 1 1.5"},
        {"x[0] * math.sqrt(8 * len(x)) * len(x) ** -1", "2 4 6"},
        {"x[0] if x.shape == (x + 1).shape and len(x) > 0 and len(x) != len(x) + 1 else w",
         "1 2 3"},
        {"sum(column for column in x.t())", "6 15"},
    };
    check_results(COUNT_OF(cases), cases);
}

static void conditions_cannot_depend_on_what_is_known_only_later(void **state)
{
    static Case cases[] = {
        {"x if len(x) > 1 else w", "a.ini:5:4: a condition is decided while the graph is built, so "
                                   "it cannot depend on a free dimension"},
        {"x if x.shape == (2, 3) else w", "cannot depend on a free dimension"},
        {"if x.sum() > 0: x", "cannot depend on a tensor's values; use torch.where"},
        {"[x for i in range(len(x))]", "must be a fixed number, not the free dimension batch"},
        {"[row for row in x]", "must be a fixed number, not the free dimension batch"},
        {"x * int(len(x) / 2)", "depends on a free dimension"},
    };
    check_errors(COUNT_OF(cases), cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(a_change_in_place_is_seen_under_every_name),
        UNIT_TEST(a_change_to_a_view_reaches_its_base_and_its_siblings),
        UNIT_TEST(tensors_and_lists_index_an_assignment),
        UNIT_TEST(a_number_goes_through_a_mask_without_measuring_it),
        UNIT_TEST(what_may_be_a_copy_can_change_while_the_other_is_unused),
        UNIT_TEST(impossible_changes_are_refused),
        UNIT_TEST(gradients_flow_through_changes_in_place),
        UNIT_TEST(free_dimensions_are_numbers_in_arithmetic),
        UNIT_TEST(conditions_cannot_depend_on_what_is_known_only_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
