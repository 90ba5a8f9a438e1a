/* Symbolic dimensions: their algebra, printing and proofs. */
#include "tensor/dim.h"

#include "support/dice.h"
#include "support/unit.h"

static const char *printed(Dim dim)
{
    Text text = {.arena = arena};
    dim_print(&text, dim);
    return text_string(&text);
}

static Dim plus(Dim dim, int64_t number)
{
    return dim_add(dim, dim_of(number));
}

static Dim times(int64_t number, Dim dim)
{
    return dim_mul(dim_of(number), dim);
}

static Dim over(Dim dim, int64_t number)
{
    return dim_floor_div(dim, dim_of(number));
}

static void equal_polynomials_compare_equal(void **state)
{
    Dim n = dim_symbol("n"), m = dim_symbol("m");
    assert_true(dim_equal(n, dim_symbol("n")) && !dim_equal(n, m));
    assert_true(
        dim_equal(dim_mul(dim_add(n, m), dim_sub(n, m)), dim_sub(dim_mul(n, n), dim_mul(m, m))));
    assert_true(dim_is(dim_sub(plus(n, 3), n), 3));
    assert_true(dim_is(times(0, n), 0));
    assert_true(dim_equal(over(plus(times(6, n), 4), 3), plus(times(2, n), 1)));
    assert_true(dim_equal(dim_floor_div(times(12, dim_mul(n, m)), times(4, m)), times(3, n)));
    assert_true(dim_equal(dim_min(n, plus(n, 1)), n));
    assert_true(dim_equal(dim_max(n, dim_of(1)), n));
    assert_true(dim_equal(dim_min(n, m), dim_min(m, n)));
}

static void dims_print_as_python_reads_them(void **state)
{
    Dim n = dim_symbol("n"), m = dim_symbol("m");
    assert_string_equal(printed(dim_of(-3)), "-3");
    assert_string_equal(printed(plus(times(2, n), -1)), "2 * n - 1");
    assert_string_equal(printed(over(plus(n, 1), 2)), "(n + 1) // 2");
    assert_string_equal(printed(times(3, over(n, 2))), "3 * (n // 2)");
    assert_string_equal(printed(dim_floor_div(n, times(2, m))), "n // (2 * m)");
    assert_true(text_starts_with(printed(dim_min(n, dim_of(5))), "min("));
}

static void what_holds_at_every_size_is_proved(void **state)
{
    Dim n = dim_symbol("n"), m = dim_symbol("m");
    assert_true(dim_at_most(dim_of(1), n) && !dim_at_most(dim_of(2), n));
    assert_true(dim_at_most(n, times(2, n)) && dim_at_most(n, dim_add(n, m)));
    assert_true(dim_at_most(dim_of(1), over(plus(n, 1), 2)));
    assert_true(dim_at_most(dim_min(n, dim_of(5)), dim_of(5)));
    assert_true(dim_at_most(dim_min(n, m), n) && dim_at_most(m, dim_max(n, m)));
    assert_true(!dim_at_most(n, m) && !dim_at_most(m, n));
}

static void overflow_and_division_by_zero_stay_invalid(void **state)
{
    Dim n = dim_symbol("n"), huge = dim_of(INT64_MAX), power = plus(n, 1);
    for (int i = 0; i < 12; i++)
        power = dim_mul(power, power);
    Dim invalid[] = {plus(huge, 1), times(3, dim_mul(huge, n)), over(n, 0), power};
    for (int i = 0; i < COUNT_OF(invalid); i++) {
        assert_false(dim_is_valid(invalid[i]));
        assert_false(dim_is_valid(dim_min(dim_sub(invalid[i], invalid[i]), n)));
        assert_false(dim_at_most(invalid[i], n) || dim_at_most(n, invalid[i]));
    }
}

static void substitution_leaves_unbound_symbols(void **state)
{
    Dim n = dim_symbol("n"), m = dim_symbol("m");
    assert_true(
        dim_equal(dim_substitute(dim_mul(plus(n, 1), m), &(Bindings){1, {n}, {4}}), times(5, m)));
    assert_true(dim_equal(dim_substitute(n, NULL), n));
}

/* ---- Against brute force ---- */

static const int64_t sizes[] = {1, 2, 3, 4, 5, 7, 12, 31};
enum { SIZES = COUNT_OF(sizes), POINTS = SIZES * SIZES };

/* A Dim, and what plain arithmetic makes of it at each pair of sizes. */
typedef struct {
    Dim dim;
    int64_t at[POINTS];
} Expression;

static int64_t calculate(DimKind kind, int64_t a, int64_t b)
{
    return kind == DIM_ADD                ? a + b
           : kind == DIM_MUL              ? a * b
           : kind == DIM_FLOOR_DIV        ? (a - (a % b + b) % b) / b
           : (kind == DIM_MIN) == (a < b) ? a
                                          : b;
}

static Expression invent_leaf(Dice *dice)
{
    int choice = dice_roll(dice, 0, 3), number = dice_roll(dice, -4, 6);
    Expression leaf = {choice < 2 ? dim_symbol(choice ? "m" : "n") : dim_of(number)};
    for (int i = 0; i < POINTS; i++)
        leaf.at[i] = choice < 2 ? sizes[choice ? i % SIZES : i / SIZES] : number;
    return leaf;
}

static Expression invent(Dice *dice, int depth)
{
    if (!depth || !dice_roll(dice, 0, 4))
        return invent_leaf(dice);
    DimKind kind = dice_roll(dice, DIM_ADD, DIM_MAX);
    Expression a = invent(dice, depth - 1), b = invent(dice, depth - 1);
    for (int i = 0; i < POINTS; i++)
        kind = kind == DIM_FLOOR_DIV && !b.at[i] ? DIM_ADD : kind;
    for (int i = 0; i < POINTS; i++)
        a.at[i] = calculate(kind, a.at[i], b.at[i]);
    a.dim = dim_combine(kind, a.dim, b.dim);
    return a;
}

static int64_t evaluate_by_splitting(Dim dim, const Bindings *bindings)
{
    DimParts parts = dim_split(dim);
    if (parts.kind <= DIM_SYMBOL)
        return parts.kind == DIM_NUMBER ? dim.constant
                                        : bindings->sizes[text_equal(parts.name, "m")];
    return calculate(parts.kind, evaluate_by_splitting(parts.left, bindings),
                     evaluate_by_splitting(parts.right, bindings));
}

static void simplifying_and_splitting_keep_every_value(void **state)
{
    Dice dice = {1};
    for (int round = 0; round < 1200; round++) {
        Expression e = invent(&dice, 3);
        for (int i = 0; i < POINTS; i++) {
            Bindings bindings = {
                2, {dim_symbol("n"), dim_symbol("m")}, {sizes[i / SIZES], sizes[i % SIZES]}};
            if (!dim_is(dim_substitute(e.dim, &bindings), e.at[i]) ||
                evaluate_by_splitting(e.dim, &bindings) != e.at[i])
                unit_fail("round %d: %s is wrong at point %d", round, printed(e.dim), i);
        }
    }
}

static void no_proof_has_a_counterexample(void **state)
{
    Dice dice = {2};
    int proofs = 0;
    for (int round = 0; round < 12000; round++) {
        Expression a = invent(&dice, 3), b = invent(&dice, round % 3);
        bool below = dim_at_most(a.dim, b.dim), above = dim_at_most(b.dim, a.dim);
        proofs += below || above;
        for (int i = 0; i < POINTS; i++)
            if ((below && a.at[i] > b.at[i]) || (above && a.at[i] < b.at[i]))
                unit_fail("%s and %s are not so ordered", printed(a.dim), printed(b.dim));
    }
    assert_true(proofs > 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(equal_polynomials_compare_equal),
        UNIT_TEST(dims_print_as_python_reads_them),
        UNIT_TEST(what_holds_at_every_size_is_proved),
        UNIT_TEST(overflow_and_division_by_zero_stay_invalid),
        UNIT_TEST(substitution_leaves_unbound_symbols),
        UNIT_TEST(simplifying_and_splitting_keep_every_value),
        UNIT_TEST(no_proof_has_a_counterexample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
