/* The gradients that finite differences cannot judge: at corners and ties, and where none flows. */
#include "autograd/autograd.h"

#include "graph/ops.h"
#include "support/trial.h"
#include "support/unit.h"
#include "tensor/ops/lowered.h"

#include <string.h>

/* The gradient of the first output's sum with respect to the first variable; or NULL. */
static Value *gradient_in(const Sample *sample)
{
    Value *dx;
    autograd_gradients(sample->g, sample->g->outputs.items[0].value, 1,
                       &sample->variables.items[0].value, &dx);
    return dx;
}

static void corners_and_ties_follow_pytorch(void **state)
{
    static const struct {
        const char *text;
        float x[4], dx[4];
    } rows[] = {
        {"relu(x[4])", {-1, 0, 1, 2}, {0, 0, 1, 1}},
        {"abs(x[4])", {-1, 0, 1, 2}, {-1, 0, 1, 1}},
        {"maximum(x[4], 1)", {-1, 0, 1, 2}, {0, 0, 0.5F, 1}},
        {"minimum(1, x[4])", {-1, 0, 1, 2}, {1, 1, 0.5F, 0}},
        {"pow(x[4], 0)", {-1, 0, 1, 2}, {0, 0, 0, 0}},
        {"pow(x[4], 2)", {-1, 0, 1, 2}, {-2, 0, 2, 4}},
        {"pow(0, x[4])", {0, 1, 2, 3}, {0, 0, 0, 0}},
        {"reduce(x[4], function=maximum, axes=0)", {2, 0, 1, 2}, {0.5F, 0, 0, 0.5F}},
        {"reduce(x[4], function=mul, axes=0)", {2, 0, 3, 4}, {0, 24, 0, 0}},
        {"reduce(x[4], function=mul, axes=0)", {2, 0, 3, 0}, {0, 0, 0, 0}},
        {"max_pool(x[1,1,2,2], size=2)", {0, 1, 1, 1}, {0, 1, 0, 0}},
        {"max_pool(x[1,1,4], size=2)", {1, 1, 1, 1}, {1, 1, 1, 0}},
        {"A = x[4]; mul(A, detach(A))", {-1, 0, 1, 2}, {-1, 0, 1, 2}},
        {"mul(cast(x[4], dtype=float64), 3)", {-1, 0, 1, 2}, {3, 3, 3, 3}},
    };
    for (const Device *const *device = trial_devices(); *device; device++) {
        Context *context = context_new(arena, *device, 1, error);
        for (int i = 0; i < COUNT_OF(rows); i++) {
            Sample *sample = sample_of(rows[i].text);
            graph_output(sample->g, "dx", gradient_in(sample));
            memcpy(sample->inputs.items[0].data, rows[i].x, sizeof rows[i].x);
            Tensor outputs[2];
            assert_true(graph_run(arena, context, sample->g, sample->inputs.items, outputs, error));
            assert_int_equal(outputs[1].dtype, DTYPE_FLOAT32);
            for (int j = 0; j < 4; j++)
                if (tensor_get(&outputs[1], j) != rows[i].dx[j])
                    unit_fail("%s: element %d is %g", rows[i].text, j, tensor_get(&outputs[1], j));
        }
    }
}

static void a_source_that_is_not_reached_has_no_gradient(void **state)
{
    assert_null(gradient_in(sample_of("A = x[3]; exp(x[3])")));
    assert_null(gradient_in(sample_of("exp(detach(x[3]))")));
    assert_null(gradient_in(sample_of("exp(cast(x[3], dtype=int64))")));
    assert_null(gradient_in(sample_of("where(less(x[3], 0), 1.0, 2.0)")));
    assert_no_error();
}

static void an_op_with_no_derivative_is_named(void **state)
{
    Sample *sample = sample_of("exp(x[1,1,4])");
    Value **output = &sample->g->outputs.items[0].value;
    *output = graph_apply(sample->g, &op_pack, NULL, 1, output);
    gradient_in(sample);
    assert_error("pack has no derivative");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(corners_and_ties_follow_pytorch),
        UNIT_TEST(a_source_that_is_not_reached_has_no_gradient),
        UNIT_TEST(an_op_with_no_derivative_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
