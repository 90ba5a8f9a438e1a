/* The vocabulary gives PyTorch's values and gradients, and all of it is tested. */
#include "autograd/autograd.h"
#include "base/file.h"
#include "nn/family.h"
#include "support/trial_devices.h"
#include "support/unit.h"
#include "support/vocabulary.h"

#include <ctype.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CASES "tests/data/nn/*.tsv"

/* All the files that match, one after another. */
static char *read_text(const char *pattern)
{
    glob_t paths;
    Text text = {.arena = arena};
    assert_int_equal(glob(pattern, 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        File file;
        if (file_read(arena, paths.gl_pathv[i], &file, error))
            text_append_bytes(&text, file.data, file.size);
    }
    globfree(&paths);
    assert_no_error();
    return text.data;
}

/* Holds a tensor to a text such as "float32[2] 0.5 3". */
static void compare_tensor(const Tensor *tensor, const char *expected)
{
    Type type = tensor_type(tensor);
    const char *header = type_text(arena, &type);
    expected += strspn(expected, " ");
    if (!text_starts_with(expected, header)) {
        fail(error, "got a %s for %s", header, expected);
        return;
    }
    char *next = strchr(expected, ']') + 1;
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        double want = strtod(next, &next), got = tensor_get(tensor, i);
        if (!(got == want || (isnan(got) && isnan(want)) ||
              (isfinite(want) && fabs(got - want) <= 1e-5 * fmax(fabs(want), 1))))
            fail(error, "got %.7g for element %d of %s", got, (int)i, expected);
    }
}

/* Adds an output: the gradient of the sum of the outputs' elements times 1, 2, 3, ... */
static void add_gradient(Graph *g)
{
    Value *total = graph_full(g, (Shape){0}, DTYPE_FLOAT32, 0), *gradient = NULL;
    LIST_EACH (output, &g->outputs) {
        Value *y = graph_flatten(g, output->value, 0, -1);
        Value *weights = graph_add(g, graph_arange(g, value_dim(y, 0)), graph_integer(g, 1));
        if (dtype_is_float(y->type.dtype))
            total = graph_add(g, total, graph_sum(g, graph_mul(g, y, weights), INTS(0), DROP_DIMS));
    }
    autograd_gradients(g, total, 1, g->inputs.items, &gradient);
    graph_output(g, "gradient", gradient ? gradient : graph_full_like(g, g->inputs.items[0], 0));
}

static void check_case(char *line)
{
    const char *source = strsep(&line, "\t");
    char *results = strsep(&line, "\t");
    const char *gradient = line;
    Workbench bench = workbench_new();
    Graph *g = trace_case(&bench, source);
    int count = g->outputs.count;
    if (gradient && !failed(error))
        add_gradient(g);
    const Tensor *outputs = run_case(&bench, g);
    for (int i = 0; i < count && !failed(error); i++)
        compare_tensor(&outputs[i], results ? strsep(&results, "|") : "nothing");
    if (results)
        fail(error, "got only %d tensors", count);
    if (gradient && !failed(error))
        compare_tensor(&outputs[count], gradient);
}

static void every_case_agrees_with_pytorch(void **state)
{
    char *rest = read_text(CASES);
    int checked = 0, wrong = 0;
    while (rest) {
        char *line = strsep(&rest, "\n");
        if (!line[0] || line[0] == '#')
            continue;
        check_case(line);
        checked++;
        if (trial_is_on_gpu() && failed(error) &&
            strstr(error->message, "'eig' runs only on the CPU"))
            *error = (Error){0};
        if (failed(error)) {
            print_error("%s\n    %s\n", line, error->message);
            *error = (Error){0};
            wrong++;
        }
    }
    assert_true(checked > 100);
    assert_int_equal(wrong, 0);
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool holds_word(const char *text, const char *word)
{
    for (const char *at = strstr(text, word); at; at = strstr(at + 1, word))
        if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[strlen(word)]))
            return true;
    return false;
}

static void assert_names_all_rows(const char *text)
{
    Text missing = {.arena = arena};
    for (int i = 0; families[i]; i++)
        for (const Table *table = families[i]; table->rows; table++)
            for (const Native *row = table->rows; row->signature; row++) {
                char *name = text_slice(arena, row->signature, strcspn(row->signature, "( "));
                if (!text_starts_with(name, "__") && !holds_word(text, name))
                    text_append(&missing, " %s", name);
            }
    assert_string_equal(text_string(&missing), "");
}

static void every_row_has_a_test(void **state)
{
    assert_names_all_rows(
        text_format(arena, "%s%s", read_text(CASES), read_text("tests/unit/nn_*.c")));
}

static const Tensor *evaluate(const char *source)
{
    Workbench bench = workbench_new();
    const Tensor *outputs = run_case(&bench, trace_case(&bench, source));
    assert_no_error();
    return outputs;
}

static void dropout_drops_its_share_and_keeps_the_mean(void **state)
{
    const Tensor *y = evaluate("[((y == 0).float().mean(), y.mean(), y.max()) "
                               "for y in [F.dropout(torch.ones(100, 400), 0.2)]][0]");
    assert_float_equal(tensor_get(&y[0], 0), 0.2, 0.01);
    assert_float_equal(tensor_get(&y[1], 0), 1, 0.015);
    assert_float_equal(tensor_get(&y[2], 0), 1.25, 1e-6);
}

static void channel_dropout_drops_whole_channels(void **state)
{
    const Tensor *y = evaluate("[(y.std((2, 3)).max(), y.std(1).min()) "
                               "for y in [F.dropout2d(torch.ones(3, 50, 2, 2))]][0]");
    assert_float_equal(tensor_get(&y[0], 0), 0, 0);
    assert_true(tensor_get(&y[1], 0) > 0.5);
}

static void random_numbers_in_a_trace_have_their_distributions(void **state)
{
    const Tensor *y =
        evaluate("[(n.mean(), n.std(), u.min(), u.max(), b.mean()) for n, u, b in ["
                 "(torch.empty(40000).normal_(3, 2), torch.empty(9000).uniform_(4, 6), "
                 "torch.empty(40000).bernoulli_(0.3))]][0]");
    const double expected[] = {3, 2, 4, 6, 0.3};
    for (int i = 0; i < COUNT_OF(expected); i++)
        assert_float_equal(tensor_get(&y[i], 0), expected[i], 0.04);
}

static void a_batch_of_ignored_targets_has_no_loss(void **state)
{
    const Tensor *y = evaluate("F.cross_entropy(x, torch.tensor([-100, -100]))");
    assert_true(tensor_get(y, 0) == 0);
}

static void moving_to_a_device_changes_nothing(void **state)
{
    compare_tensor(evaluate("x[0].cuda().to('cuda:1')"), "float32[3] -2 -0.5 0");
    assert_no_error();
}

static void losses_tell_what_they_compare(void **state)
{
    static const struct {
        const char *source;
        LossKind kind;
    } losses[] = {
        {"CrossEntropyLoss()", LOSS_CLASS_LOGITS},
        {"NLLLoss()", LOSS_LOG_PROBABILITIES},
        {"BCEWithLogitsLoss()", LOSS_BINARY_LOGITS},
        {"BCELoss()", LOSS_PROBABILITIES},
        {"MultiMarginLoss()", LOSS_CLASS_LOGITS},
        {"nn.L1Loss()", LOSS_VALUES},
        {"ReLU()", LOSS_UNKNOWN},
        {"F.mse_loss", LOSS_UNKNOWN},
    };
    Interpreter *in = workbench_new().in;
    for (int i = 0; i < COUNT_OF(losses); i++)
        assert_int_equal(loss_kind(interpreter_evaluate_text(in, "loss", losses[i].source)),
                         losses[i].kind);
    assert_no_error();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_case_agrees_with_pytorch),
        UNIT_TEST(every_row_has_a_test),
        UNIT_TEST(dropout_drops_its_share_and_keeps_the_mean),
        UNIT_TEST(channel_dropout_drops_whole_channels),
        UNIT_TEST(random_numbers_in_a_trace_have_their_distributions),
        UNIT_TEST(a_batch_of_ignored_targets_has_no_loss),
        UNIT_TEST(moving_to_a_device_changes_nothing),
        UNIT_TEST(losses_tell_what_they_compare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
