/* A wrong use of the vocabulary gets one clear error. */
#include "nn/family.h"
#include "support/dice.h"
#include "support/unit.h"
#include "support/vocabulary.h"

#include <string.h>

typedef struct {
    const char *source, *words;
} Mistake;

static void assert_refused(const Mistake *mistakes, int count)
{
    int wrong = 0;
    for (int i = 0; i < count; i++) {
        Workbench bench = workbench_new();
        Graph *g = trace_case(&bench, mistakes[i].source);
        if (!failed(error))
            run_case(&bench, g);
        if (!strstr(error->message, mistakes[i].words)) {
            print_error("%s\n    gave: %s\n", mistakes[i].source, error->message);
            wrong++;
        }
        *error = (Error){0};
    }
    assert_int_equal(wrong, 0);
}

static void what_is_written_in_the_language_checks_its_arguments(void **state)
{
    static const Mistake mistakes[] = {
        {"torch._checked(x, x < 3, 'x must be small')",
         "x must be small, but is not at index [1, 2]"},
        {"torch._bessel_i(-1, x)", "at least 0"},
        {"torch.poisson(x)", "a rate of poisson must be at least 0, but is not at index [0, 0]"},
        {"torch.special.legendre_polynomial_p(x, i + 200)", "must be at most 128"},
        {"torch.special.erfcx(torch.complex(x, x))", "takes no complex numbers"},
        {"Bernoulli().sample()", "Bernoulli takes either probs or logits"},
    };
    assert_refused(mistakes, COUNT_OF(mistakes));
}

static void a_layer_of_the_wrong_size_names_the_right_one(void **state)
{
    static const Mistake mistakes[] = {
        {"m = Linear(512, 10); m(s.reshape(-1, 1).expand(-1, 2048)[:1])",
         "m:1:1: Linear expects 512 input features but gets [1, 2048]; write Linear(2048, 10)"},
        {"m = Linear(3, 10); m(x[:, :, None, None])", "[2, 3, 1, 1]; put Flatten() before it"},
        {"m = Conv1d(3, 8, 1); m(x[None])",
         "Conv1d expects 3 input channels but gets [1, 2, 3]; write Conv1d(2, 8, ...)"},
        {"m = Conv2d(2, 8, 1); m(x)", "expects [batch, channels, height, width] but gets [2, 3]"},
        {"m = BatchNorm1d(4); m(x)", "expects 4 channels but gets [2, 3]; write BatchNorm1d(3)"},
        {"m = BatchNorm2d(3); m(x)", "use BatchNorm1d"},
        {"m = BatchNorm1d(3); m(x[:1])", "more than one value a channel"},
        {"m = LayerNorm(4); m(x)", "write LayerNorm(3)"},
        {"m = LayerNorm((3, 3)); m(x)", "ends in [3, 3]"},
        {"m = GroupNorm(1, 4); m(x)", "write GroupNorm(1, 3)"},
        {"m = LSTM(4, 5); m(x)", "write LSTM(3, 5, ...)"},
        {"m = LSTM(3, 5); m(x, (x, x))", "expects states of shape [1, 5]"},
        {"m = LSTM(3, 2, proj_size=1); m(x[:0])", "not empty"},
        {"m = GRUCell(3, 5); m(x, x)", "expects states of shape [2, 5]"},
        {"m = MultiheadAttention(4, 2); m(x, x, x)", "expects 4 features in its query"},
        {"m = MultiheadAttention(3, 1); m(x, x, x, attn_mask=x)", "its attn_mask to be [2, 2]"},
        {"m = PReLU(2); m(x)", "write PReLU(3)"},
        {"m = Linear(3, 1); m(i)", "convert it with .float()"},
        {"m = Embedding(3, 1); m(x)", "convert it with .long()"},
    };
    assert_refused(mistakes, COUNT_OF(mistakes));
}

static void wrong_options_are_named(void **state)
{
    static const Mistake mistakes[] = {
        {"Linear(-1, 2)", "'in_features' of Linear must be at least 1"},
        {"Linear(2, 2, True, torch.float64)", "a device such as 'cpu'"},
        {"torch.zeros(2, device=torch.float64)", "a device such as 'cpu'"},
        {"torch.device(torch.float64)", "'type' of device"},
        {"Conv2d(4, 6, 3, groups=4)", "groups=4 must divide"},
        {"Conv2d(1, 1, 0)", "kernel_size must be from 1"},
        {"Conv2d(1, 1, 3, stride=2, padding='same')", "needs a stride of 1"},
        {"GroupNorm(3, 4)", "num_groups=3 must divide num_channels=4"},
        {"LSTM(1, 2, proj_size=2)", "proj_size must be less than hidden_size"},
        {"RNN(1, 2, nonlinearity='gelu')", "'nonlinearity' of RNN"},
        {"MultiheadAttention(5, 2)", "num_heads=2 must divide embed_dim=5"},
        {"m = MultiheadAttention(3, 1); m(x, x, x, is_causal=True)", "only describes a mask"},
        {"m = Transformer(2, 1, 1, 1, 2, activation=GELU()); x", "runs relu in place of"},
        {"F.max_pool1d(x, 2, padding=2)", "at most half"},
        {"F.dropout(x, 1.5)", "p must be from 0 to 1"},
        {"MSELoss(True)", "write reduction="},
        {"F.pad(x, (3, 0), 'reflect')", "too short for this padding"},
        {"F.pad(x, (1, 0), 'reflect', 2)", "only the mode 'constant' takes a value"},
        {"F.pad(x, (-4, 0))", "too short for this negative padding"},
        {"F.conv_transpose1d(x, x[:, None], output_padding=1)", "less than its stride"},
        {"m = ConvTranspose1d(2, 1, 2, 2); m(x, [8])", "ask for one from 6 to 7"},
        {"F.interpolate(x[None], 2, 2)", "either a size or a scale_factor"},
        {"F.interpolate(x[None], 2, mode='bilinear')", "use 'linear'"},
        {"F.interpolate(x[None], 2, align_corners=True)", "align_corners means nothing"},
        {"F.max_unpool1d(x, i, 2, output_size=[9])", "within a stride of 6"},
        {"F.fractional_max_pool2d(x[None], 2, 2)", "cannot fit 2 windows of 2"},
        {"F.fold(x, 3, (1, 2))", "expects [batch, channels * 2, 6]"},
        {"F.pixel_shuffle(x[None], 2)", "a multiple of 4"},
        {"F.grid_sample(x[None, None], x)", "a grid of float32[1, height, width, 2]"},
        {"F.one_hot(i, 0)", "num_classes must be at least 1"},
        {"MSELoss(reduction='batchmean')", "'reduction' of MSELoss"},
        {"F.multi_margin_loss(x, i[:, 0], 3)", "p must be 1 or 2"},
        {"F.ctc_loss(x, i[0], 2, 2, blank=3)", "blank=3 is not among the classes"},
        {"F.embedding_bag(i, x.T, per_sample_weights=x)", "needs mode='sum'"},
        {"m = LazyLinear(2); m(s)", "where it is free; fix it in [inputs]"},
        {"m = LazyLinear(2).weight; m", "write Linear with its in_features"},
        {"m = LazyLinear(2).double(); m", "has no weights until it is called"},
        {"LazyLinear(2)(x)", "makes new weights at every call"},
        {"m = nn.utils.weight_norm(ReLU()); m", "finds no parameter 'weight' in this ReLU"},
        {"m = Linear(3, 1); nn.utils.spectral_norm(m)", "use it where the module is made"},
        {"nn.init.dirac_(x)", "expects 3 to 5 fixed dimensions"},
        {"nn.init.xavier_uniform_(x[0])", "at least two fixed dimensions"},
        {"Adam(lr=-1)", "lr must be a finite number of at least 0"},
        {"AdamW(betas=(0.9, 1))", "betas must be at least 0 and less than 1"},
        {"SGD(nesterov=True)", "nesterov needs a momentum"},
        {"OneCycleLR(0.1)", "add total_steps=total_steps"},
        {"StepLR(0)", "must be at least 1"},
    };
    assert_refused(mistakes, COUNT_OF(mistakes));
}

static void wrong_tensors_are_described(void **state)
{
    static const Mistake mistakes[] = {
        {"x[2]", "index 2 is out of range for a dimension of size 2"},
        {"x[0, 0, 0]", "3 indices are too many for [2, 3]"},
        {"x[::-1]", "reverse with flip()"},
        {"x & x", "a bitwise operator takes integers"},
        {"x[x[0] > 0]", "the mask [3] does not match [2, 3]"},
        {"x.scatter(1, i, x[:1])", "must have the rank of [1, 3], and be no larger"},
        {"x.index_add(1, i[0], x[0])", "expects a source of shape [2, 3] but gets [3]"},
        {"x.diagonal(0, 1, 1)", "two different dimensions"},
        {"x.hsplit(2)", "into equal parts"},
        {"x.gcd(i)", "gcd expects integers"},
        {"-(x > 0)", "bools cannot be subtracted or negated"},
        {"i ** -1", "integers have no negative powers"},
        {"(x * 1j).relu()", "relu does not take complex numbers"},
        {"x * 1j < 0", "does not take complex numbers"},
        {"x @ (x * 1j).T", "cannot mix complex64 with float32"},
        {"x.add_(1j)", "add_ does not take complex numbers"},
        {"torch.view_as_complex(x)", "a last dimension of 2"},
        {"torch.func.jacrev(torch.exp)(x * 1j)", "needs real numbers"},
        {"x.imag", "a real tensor has no imag"},
        {"x.numpy()", "it has no numpy()"},
        {"torch.finfo(torch.int32)", "use torch.iinfo"},
        {"torch.randint(300, (2,), dtype=torch.uint8)", "use a wider dtype"},
        {"x.abs().multinomial(4)", "cannot take 4 samples from 3 categories"},
        {"x.multinomial(1)", "weights must be finite, at least 0 and not all 0, but is not"},
        {"x.sum().item()", "not known while the graph is built"},
        {"x.tolist()", "not known while the graph is built"},
        {"s.unbind(1)", "along the free dimension time"},
        {"x.split([1, 1], 1)", "add up to 2"},
        {"torch.tensor([[1], [2, 3]])", "same length"},
        {"torch.zeros(-1)", "cannot make a tensor of size [-1]"},
        {"x.mm(x[0])", "2 and 2 dimensions"},
        {"F.cross_entropy(x, i)", "expects a target of shape [2] but gets [2, 3]"},
        {"F.binary_cross_entropy_with_logits(x, x[0])", "expects a target of shape [2, 3]"},
        {"F.scaled_dot_product_attention(x, x.T, x)", "expects query [..., L, E]"},
    };
    assert_refused(mistakes, COUNT_OF(mistakes));
}

static void wrong_sorts_and_contractions_are_explained(void **state)
{
    static const Mistake mistakes[] = {
        {"x.topk(4)", "k must be from 0 to 3, not 4"},
        {"x.kthvalue(0)", "k must be from 1 to 3, not 0"},
        {"x.cumsum(None)", "dim must be an int"},
        {"x[:, :0].median(1)", "finds nothing in the empty [2, 0]"},
        {"x.quantile(1.5)", "q must be from 0 to 1"},
        {"x.quantile(x[0, 1])", "out of range"},
        {"x.log().histc()", "out of range"},
        {"x.histogram(3, range=(1, 0))", "a finite, ascending range"},
        {"(i[0] - 1).bincount()", "out of range"},
        {"torch.searchsorted(x, x.T)", "only their last dimensions may differ"},
        {"torch.searchsorted(x, x, side='left', right=True)", "contradicts right=True"},
        {"torch.gradient(x, edge_order=2)", "more than 2 samples along dimension 0"},
        {"torch.trapezoid(x, x[:, 0])", "a vector of 3 coordinates"},
        {"torch.einsum('ij,jk', x, x)", "expects size 3 in dimension 0 of [2, 3]"},
        {"torch.einsum('ij,jk', x)", "does not describe the 1 operands"},
        {"torch.einsum('i', x)", "do not fit operand 0"},
        {"torch.einsum('ij->ik', x)", "must list subscripts of its inputs"},
        {"torch.einsum('i1', x)", "cannot read '1'"},
        {"torch.tensordot(x, x, ([0, 0], [0, 1]))", "dimension 0 of [2, 3] twice"},
        {"x[None].bmm(x.T.expand(2, 3, 2))", "batches of one size"},
        {"x[:, :2].cross(x[:, :2])", "vectors of size 3"},
        {"x.matrix_exp()", "expects square matrices"},
        {"i[:, 1:].matrix_power(-1)", "convert it with .float()"},
    };
    assert_refused(mistakes, COUNT_OF(mistakes));
}

static void an_index_beyond_its_own_axis_stops_the_run(void **state)
{
    static const Mistake mistakes[] = {
        {"x.gather(1, i[:1] + 1)", "index 3 is out of range"},
        {"x[[0], [3]]", "index 3 is out of range"},
        {"F.one_hot(i, 2)", "index 2 is out of range"},
        {"F.ctc_loss(x, i[1], 3, 1)", "each of input_lengths must be from 0 to 2, but is not"},
        {"x.repeat_interleave(i[0] - 1, 1)", "each count of repeat_interleave must be at least 0"},
        {"torch.repeat_interleave(-i[0])", "must be at least 0, but is not at index [0]"},
        {"x.repeat_interleave(i[0], 1, output_size=2)", "must be the sum of its counts"},
        {"torch.repeat_interleave(i[0], output_size=4)", "must be the sum of its counts"},
        {"s[:, 7]", "is out of range"},
    };
    assert_refused(mistakes, COUNT_OF(mistakes));
}

static const char *const odd_tensors[] = {
    "x",
    "s",
    "i",
    "x[0, 0]",
    "(x > 0)",
    "x[None]",
    "s[None, None]",
    "x[:0]",
    "x.view(1, 1, 1, 1, 1, 1, 2, 3)",
};
static const char *const odd_values[] = {
    "None", "0",    "1",      "2",  "3",      "-1",         "2 ** 62",
    "0.5",  "True", "'same'", "()", "(1, 2)", "torch.int8",
};
static const char *const odd_traced_values[] = {"[x, i]", "s.shape[1]", "s.shape"};

static Dice dice = {1};

static const char *odd_arguments(const Native *row, bool in_trace)
{
    int most = 1;
    for (const char *c = row->signature; *c; c++)
        most += *c == ',' && most < 5;
    Text text = {.arena = arena};
    for (int i = 0, count = dice_roll(&dice, 0, most); i < count; i++) {
        int kind = in_trace ? dice_roll(&dice, 0, i == 0 ? 3 : 7) : 3;
        text_append(&text, "%s, ",
                    kind < 3   ? DICE_PICK(&dice, odd_tensors)
                    : kind < 7 ? DICE_PICK(&dice, odd_values)
                               : DICE_PICK(&dice, odd_traced_values));
    }
    return text_string(&text);
}

/* Such a call either succeeds or is refused as a mistake. */
static void call_oddly(const Table *table, const Native *row)
{
    const char *name = text_slice(arena, row->signature, strcspn(row->signature, "( "));
    const char *space = text_slice(arena, table->spaces, strcspn(table->spaces, " "));
    bool is_layer = text_equal(space, IN_NN);
    const char *owner = text_equal(space, IN_TENSOR) ? DICE_PICK(&dice, odd_tensors) : space;
    const char *source =
        text_format(arena, "%s.%s(%s)", owner, name, odd_arguments(row, !is_layer));
    if (is_layer)
        source = text_format(arena, "m = %s; m(%s)", source, DICE_PICK(&dice, odd_tensors));
    Workbench bench = workbench_new();
    trace_case(&bench, source);
    if (failed(error) && error->kind != ERROR_USAGE)
        unit_fail("%s gave no usage error but: %s", source, error->message);
    *error = (Error){0};
}

static void no_arguments_crash_a_row(void **state)
{
    for (int i = 0; families[i]; i++)
        for (const Table *table = families[i]; table->rows; table++)
            for (const Native *row = table->rows; row->signature; row++)
                for (int trial = 0; trial < 20; trial++) {
                    call_oddly(table, row);
                    unit_tear_down(state);
                    unit_set_up(state);
                }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(what_is_written_in_the_language_checks_its_arguments),
        UNIT_TEST(a_layer_of_the_wrong_size_names_the_right_one),
        UNIT_TEST(wrong_options_are_named),
        UNIT_TEST(wrong_tensors_are_described),
        UNIT_TEST(wrong_sorts_and_contractions_are_explained),
        UNIT_TEST(an_index_beyond_its_own_axis_stops_the_run),
        UNIT_TEST(no_arguments_crash_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
