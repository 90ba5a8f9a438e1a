/* The random functions have their distributions in a trace, where PyTorch's numbers are not ours.
 */
#include "support/unit.h"
#include "support/vocabulary.h"

#include <math.h>

static void each_has_its_mean_and_deviation(void **state)
{
    static const struct {
        const char *source;
        double mean, deviation;
    } cases[] = {
        {"torch.randint(3, 8, (40000,))", 5, 1.4142},
        {"torch.randint(3 * 2**50, (40000,)) / 2**50", 1.5, 0.8660},
        {"torch.randint(s.shape[1], (40000,))", 1, 0.8165},
        {"torch.empty(40000, dtype=torch.uint8).random_()", 127.5, 73.90},
        {"torch.empty(40000, dtype=torch.uint8).random_(250, None)", 252.5, 1.7078},
        {"(torch.randperm(40000) - torch.arange(40000)) / 40000", 0, 0.4082},
        {"torch.rand(40000, dtype=torch.bfloat16) < 1", 1, 0},
        {"torch.normal(torch.ones(40000), 3)", 1, 3},
        {"torch.empty(40000).exponential_(4)", 0.25, 0.25},
        {"torch.empty(40000).cauchy_(1, 2) < 3", 0.75, 0.4330},
        {"torch.empty(40000).log_normal_(1, 0.5).log()", 1, 0.5},
        {"torch.empty(40000).geometric_(0.25)", 4, 3.4641},
        {"torch.multinomial(torch.tensor([1.0, 0, 3]), 40000, True)", 1.5, 0.8660},
        {"torch.tensor([1.0, 0, 3]).expand(40000, 3).multinomial(2)[:, 1]", 0.5, 0.8660},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Workbench bench = workbench_new();
        const char *source = text_format(arena, "[(y.mean(), y.std()) for y in [(%s).double()]][0]",
                                         cases[i].source);
        const Tensor *y = run_case(&bench, trace_case(&bench, source));
        assert_no_error();
        double mean = tensor_get(&y[0], 0), deviation = tensor_get(&y[1], 0);
        double slack = 0.025 * cases[i].deviation; /* five standard errors of the mean */
        if (!(fabs(mean - cases[i].mean) <= slack && fabs(deviation - cases[i].deviation) <= slack))
            unit_fail("%s has mean %g and deviation %g", cases[i].source, mean, deviation);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {UNIT_TEST(each_has_its_mean_and_deviation)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
