/* Seeded random cases, for the shapes and graphs that nobody thought to put in the table of ops.c.
 * A failure prints a row for that table. TCH_SWEEPS=N makes the sweeps N times as long. */
#include "support/trial.h"
#include "support/unit.h"

#include <inttypes.h>
#include <stdlib.h>

#define TEXT(...) text_format(arena, __VA_ARGS__)

static Dice dice;

static int roll(int low, int high)
{
    return dice_roll(&dice, low, high);
}

/* Small, or near a multiple of a vector's width. */
static int awkward_size(int most)
{
    int size = roll(0, 2) ? roll(1, 9) : (8 << roll(0, 4)) + roll(-1, 1);
    return size > most ? roll(1, most) : size;
}

static Ints roll_each(int count, int low, int high)
{
    Ints ints = {count};
    for (int i = 0; i < count; i++)
        ints.items[i] = roll(low, high);
    return ints;
}

/* "2,3" */
static const char *listed(Ints ints)
{
    Text text = {.arena = arena};
    for (int i = 0; i < ints.count; i++)
        text_append(&text, "%s%" PRId64, i ? "," : "", ints.items[i]);
    return text_string(&text);
}

static void sweep(int count, Case (*invent)(void))
{
    const char *times = getenv("TCH_SWEEPS");
    int failures = 0;
    dice = (Dice){1};
    for (long i = count * (times ? strtol(times, NULL, 10) : 1); i > 0 && failures < 5; i--) {
        Case c = invent();
        failures += !trial_passes(&c);
    }
    assert_int_equal(failures, 0);
}

/* ---- Products and pools ---- */

/* Follows a product with some of the ops that it can absorb. */
static const char *finished(const char *product, const char *sizes)
{
    product = roll(0, 2) ? product : TEXT("add(%s, x[%s])", product, sizes);
    product = roll(0, 2) ? product : TEXT("relu(%s)", product);
    return roll(0, 4) ? product : TEXT("relu_gradient(%s, x[%s])", product, sizes);
}

static Case invent_matmul(void)
{
    int m = awkward_size(70), n = awkward_size(130), k = awkward_size(70);
    const char *batch = roll(0, 1) ? "" : TEXT("%s,", listed(roll_each(roll(1, 2), 1, 2)));
    const char *b = roll(0, 2) ? TEXT("w[%d,%d]", k, n) : TEXT("x[%s%d,%d]", batch, k, n);
    const char *product = TEXT("matmul(x[%s%d,%d], %s)", batch, m, k, b);
    product = roll(0, 1) ? product : TEXT("add(%s, w[%d])", product, n);
    return (Case){finished(product, TEXT("%s%d,%d", batch, m, n))};
}

/* Sizes over which the window has a few positions, whose numbers go to `positions`. */
static Ints room_for(const Window *w, Ints *positions)
{
    Ints sizes = *positions = w->size;
    for (int i = 0; i < sizes.count; i++) {
        int64_t least = w->dilation.items[i] * (w->size.items[i] - 1) + 1 - w->pad_before.items[i] -
                        w->pad_after.items[i];
        sizes.items[i] = max_i64(least, 1) + roll(0, 12 / sizes.count);
        positions->items[i] = (sizes.items[i] - least) / w->stride.items[i] + 1;
    }
    return sizes;
}

static Window invent_window(void)
{
    int rank = roll(1, 3);
    Window w = {roll_each(rank, 1, 5 - rank)};
    w.stride = roll_each(rank, 1, roll(1, 4));
    w.dilation = roll_each(rank, 1, roll(1, 3));
    w.pad_before = roll_each(rank, 0, roll(0, 3));
    w.pad_after = roll(0, 2) ? w.pad_before : roll_each(rank, 0, 2);
    return w;
}

static const char *window_text(const Window *w)
{
    return TEXT("stride=[%s], dilation=[%s], pad_before=[%s], pad_after=[%s]", listed(w->stride),
                listed(w->dilation), listed(w->pad_before), listed(w->pad_after));
}

static Case invent_conv(void)
{
    Window w = invent_window();
    Ints positions, sizes = room_for(&w, &positions);
    int n = roll(1, 3), groups = roll(0, 1) ? 1 : roll(2, 4);
    int c = awkward_size(18 / groups), o = groups * awkward_size(36 / groups);
    const char *x =
        TEXT(roll(0, 2) ? "x[%d,%d,%s]" : "relu(x[%d,%d,%s])", n, c * groups, listed(sizes));
    const char *product = TEXT("conv(%s, w[%d,%d,%s], %s, groups=%d, %s)", x, o, c, listed(w.size),
                               roll(0, 1) ? TEXT("w[%d]", o) : "_", groups, window_text(&w));
    return (Case){finished(product, TEXT("%d,%d,%s", n, o, listed(positions)))};
}

static Case invent_pool(void)
{
    Window w = invent_window();
    bool averages = roll(0, 1), ceil_mode = roll(0, 1), counts_padding = roll(0, 1);
    for (int i = 0; i < w.size.count; i++) {
        w.pad_after.items[i] = w.pad_before.items[i] = roll(0, (int)w.size.items[i] / 2);
        /* PyTorch dilates no average, and a window wholly in the padding has no gradient. */
        if (averages || w.pad_before.items[i])
            w.dilation.items[i] = 1;
    }
    Ints positions, sizes = room_for(&w, &positions);
    int n = roll(1, 2), c = awkward_size(70);
    return (Case){TEXT("%s_pool(x[%d,%d,%s], size=[%s], %s, ceil_mode=%d%s)",
                       averages ? "avg" : "max", n, c, listed(sizes), listed(w.size),
                       window_text(&w), ceil_mode,
                       averages && counts_padding ? ", count_include_pad=1" : "")};
}

/* ---- Graphs of views, reductions and scalar functions ---- */

typedef struct {
    const char *text;
    Ints sizes;
} Term;

static int64_t count_of(Ints sizes)
{
    int64_t count = 1;
    for (int i = 0; i < sizes.count; i++)
        count *= sizes.items[i];
    return count;
}

static Term invent_tensor(int64_t most)
{
    Ints sizes = {0};
    for (int rank = roll(1, 4); sizes.count < rank;) {
        int size = awkward_size((int)(most / count_of(sizes)));
        sizes.items[sizes.count++] = size;
    }
    return (Term){TEXT("%c[%s]", roll(0, 3) ? 'x' : 'w', listed(sizes)), sizes};
}

static Term permuted(Term x)
{
    Ints order = {x.sizes.count}, sizes = order;
    for (int i = 0; i < order.count; i++) {
        int j = roll(0, i);
        order.items[i] = order.items[j];
        order.items[j] = i;
    }
    for (int i = 0; i < order.count; i++)
        sizes.items[i] = x.sizes.items[order.items[i]];
    return (Term){TEXT("permute(%s, order=[%s])", x.text, listed(order)), sizes};
}

static Term sliced(Term x)
{
    int axis = roll(0, x.sizes.count - 1), size = (int)x.sizes.items[axis];
    int step = roll(0, 1) ? 1 : roll(1, 3), start = roll(0, size / 3);
    int most = (size - 1 - start) / step + 1, length = roll((most + 1) / 2, most);
    bool backwards = !roll(0, 3);
    x.sizes.items[axis] = length;
    return (Term){TEXT("slice(%s, axis=%d, start=%d, length=%d, step=%d)", x.text, axis,
                       backwards ? size - 1 - start : start, length, backwards ? -step : step),
                  x.sizes};
}

static Term reshaped(Term x)
{
    Ints sizes = {roll(1, 4)};
    int64_t rest = count_of(x.sizes);
    for (int i = 0; i < sizes.count; rest /= sizes.items[i++]) {
        sizes.items[i] = i == sizes.count - 1 ? rest : roll(1, 12);
        while (rest % sizes.items[i])
            sizes.items[i]--;
    }
    return (Term){TEXT("reshape(%s, shape=[%s])", x.text, listed(sizes)), sizes};
}

static Term expanded(Term x)
{
    for (int i = 0; i < x.sizes.count; i++)
        if (x.sizes.items[i] == 1 && count_of(x.sizes) < 500)
            x.sizes.items[i] = roll(1, 3);
    return (Term){TEXT("expand(%s, shape=[%s])", x.text, listed(x.sizes)), x.sizes};
}

static Term joined(Term x)
{
    int axis = roll(0, x.sizes.count - 1);
    Ints other = x.sizes;
    x.sizes.items[axis] += other.items[axis] = roll(0, 2);
    return (Term){TEXT("concat(x[%s], %s, axis=%d)", listed(other), x.text, axis), x.sizes};
}

static Term reduced(Term x)
{
    static const char *const functions[] = {"add", "add", "maximum", "minimum"};
    Ints axes = {0};
    for (int i = 0; i < x.sizes.count; i++) {
        if (roll(0, 1) || (!axes.count && i == x.sizes.count - 1)) {
            axes.items[axes.count++] = i;
            x.sizes.items[i] = 1;
        }
    }
    return (Term){TEXT("reduce(%s, function=%s, axes=[%s])", x.text, DICE_PICK(&dice, functions),
                       listed(axes)),
                  x.sizes};
}

static Term mapped(Term x)
{
    static const char *const functions[] = {"neg", "sin", "tanh", "sigmoid", "gelu", "erf"};
    return (Term){TEXT("%s(%s)", DICE_PICK(&dice, functions), x.text), x.sizes};
}

static Case invent_reduction(void)
{
    return (Case){reduced(permuted(invent_tensor(3000))).text};
}

static Case invent_views(void)
{
    static Term (*const moves[])(Term) = {permuted, permuted, sliced, sliced, reshaped,
                                          reshaped, expanded, joined, mapped};
    Term x = invent_tensor(1000);
    for (int i = roll(2, 7); i > 0; i--)
        x = DICE_PICK(&dice, moves)(x);
    return (Case){x.text};
}

/* An earlier statement's value, or a new tensor that broadcasts to `sizes`. */
static const char *invent_operand(int statements, Ints sizes)
{
    if (roll(0, 3))
        return TEXT("%c", 'A' + (roll(0, 1) ? statements - 1 : roll(0, statements - 1)));
    for (int i = 0; i < sizes.count; i++)
        sizes.items[i] = roll(0, 2) ? sizes.items[i] : 1;
    return TEXT("%c[%s]", roll(0, 1) ? 'x' : 'w', listed(sizes));
}

/* Long enough to overfill a fused op, with results that are shared, reduced and given out. */
static Case invent_graph(void)
{
    static const char *const functions[] = {"add", "sub", "mul", "add", "mul"};
    Term first = invent_tensor(400);
    Text text = {.arena = arena};
    text_append(&text, "A = %s", first.text);
    int count = roll(2, 25);
    for (int i = 1; i <= count; i++) {
        const char *a = invent_operand(i, first.sizes), *b = invent_operand(i, first.sizes);
        Term term = mapped((Term){TEXT("%s(%s, %s)", DICE_PICK(&dice, functions), a, b)});
        if (!roll(0, 5))
            term.text = TEXT("sigmoid(reduce(%s, function=add, axes=%d))", term.text,
                             roll(0, first.sizes.count - 1));
        text_append(&text, "; %c = %s", 'A' + i, term.text);
        if (i == count || !roll(0, 3))
            text_append(&text, "; %c", 'A' + i);
    }
    return (Case){text.data};
}

static void matmuls_pass(void **state)
{
    sweep(60, invent_matmul);
}

static void convolutions_pass(void **state)
{
    sweep(80, invent_conv);
}

static void pools_pass(void **state)
{
    sweep(80, invent_pool);
}

static void reductions_pass(void **state)
{
    sweep(80, invent_reduction);
}

static void chains_of_views_pass(void **state)
{
    sweep(120, invent_views);
}

static void graphs_of_scalar_functions_pass(void **state)
{
    sweep(20, invent_graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(matmuls_pass),         UNIT_TEST(convolutions_pass),
        UNIT_TEST(pools_pass),           UNIT_TEST(reductions_pass),
        UNIT_TEST(chains_of_views_pass), UNIT_TEST(graphs_of_scalar_functions_pass),
    };
    return cmocka_run_group_tests(tests, NULL, trial_finish);
}
