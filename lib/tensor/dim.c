/* Dimensions as polynomials with integer coefficients. Their variables, the atoms, are symbols and
 * whatever a polynomial cannot express: quotients, minima and maxima. */
#include "tensor/dim.h"

#include "base/heap.h"
#include "base/map.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MAX_DEGREE = 8, MAX_TERMS = 16, MAX_WEIGHT = 256, PROOF_DEPTH = 6 };

/* Atoms and terms are interned by their bytes, so they have no padding. */
typedef struct {
    int64_t kind;
    const char *name;
    Dim left, right;
    int64_t weight; /* the size of its expression tree */
} Atom;

typedef struct {
    int64_t coefficient, degree;
    const Atom *atoms[MAX_DEGREE]; /* ascending */
} Term;

/* Descending by degree, then by atoms. Only while it is worked on does it hold the constant, or
 * have room for more than `count` terms. */
struct DimTerms {
    int64_t count, weight;
    Term terms[MAX_TERMS];
};

static const DimTerms broken = {.weight = MAX_WEIGHT + 1};
static const Dim INVALID = {0, &broken};

/* `is_new` may be NULL. */
static const void *intern(const void *bytes, size_t size, bool *is_new)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Map table;
    /* Enough for thousands, so that a model in a heap needs none of the system's memory. */
    static max_align_t room[(1 << 20) / sizeof(max_align_t)];
    pthread_mutex_lock(&lock);
    if (!table.arena)
        table.arena = arena_new_lasting(room, sizeof room);
    void *copy = map_get_bytes(&table, bytes, size);
    if (is_new)
        *is_new = !copy;
    if (!copy) {
        copy = arena_copy(table.arena, bytes, size);
        map_put_bytes(&table, bytes, size, copy);
    }
    pthread_mutex_unlock(&lock);
    return copy;
}

bool dim_is_valid(Dim dim)
{
    return dim.terms != &broken;
}

static int64_t count_terms(Dim dim)
{
    return dim.terms ? dim.terms->count : 0;
}

static int64_t weigh(Dim dim)
{
    return dim.terms ? dim.terms->weight : 1;
}

/* ---- An order that depends on structure alone, not on what was interned first ---- */

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_dims(Dim a, Dim b);

static int compare_atoms(const Atom *a, const Atom *b)
{
    if (a == b || a->kind != b->kind)
        return compare_numbers(a->kind, b->kind);
    if (a->kind == DIM_SYMBOL)
        return strcmp(a->name, b->name);
    int order = compare_dims(a->left, b->left);
    return order ? order : compare_dims(a->right, b->right);
}

static int compare_monomials(const Term *a, const Term *b)
{
    int order = compare_numbers(b->degree, a->degree);
    for (int i = 0; !order && i < a->degree; i++)
        order = compare_atoms(a->atoms[i], b->atoms[i]);
    return order;
}

static int compare_dims(Dim a, Dim b)
{
    int order = compare_numbers(count_terms(b), count_terms(a));
    for (int i = 0; !order && i < count_terms(a); i++) {
        const Term *x = &a.terms->terms[i], *y = &b.terms->terms[i];
        order = compare_monomials(x, y);
        order = order ? order : compare_numbers(x->coefficient, y->coefficient);
    }
    return order ? order : compare_numbers(a.constant, b.constant);
}

/* ---- Polynomials ---- */

static void add_term(DimTerms *sum, const Term *term)
{
    int at = 0, order = 1;
    while (at < sum->count && (order = compare_monomials(&sum->terms[at], term)) < 0)
        at++;
    Term *place = &sum->terms[at];
    size_t tail = (size_t)(sum->count - at) * sizeof *place;
    if (order == 0) {
        if (__builtin_add_overflow(place->coefficient, term->coefficient, &place->coefficient))
            *sum = broken;
        else if (place->coefficient == 0)
            memmove(place, place + 1, tail - sizeof *place), sum->count--;
    } else if (sum->count == MAX_TERMS) {
        *sum = broken;
    } else if (term->coefficient) {
        memmove(place + 1, place, tail);
        *place = *term;
        sum->count++;
    }
}

static DimTerms unpack(Dim dim)
{
    DimTerms sum = {.count = count_terms(dim), .weight = dim_is_valid(dim) ? 0 : broken.weight};
    for (int i = 0; i < sum.count; i++)
        sum.terms[i] = dim.terms->terms[i];
    add_term(&sum, &(Term){.coefficient = dim.constant});
    return sum;
}

static Dim pack(DimTerms sum)
{
    Dim dim = {0};
    if (sum.count && sum.terms[sum.count - 1].degree == 0)
        dim.constant = sum.terms[--sum.count].coefficient;
    for (int i = 0; i < sum.count; i++)
        for (int j = 0; j < sum.terms[i].degree; j++)
            sum.weight += sum.terms[i].atoms[j]->weight;
    if (sum.weight > MAX_WEIGHT)
        return INVALID;
    if (sum.count)
        dim.terms = intern(&sum, (size_t)((char *)(sum.terms + sum.count) - (char *)&sum), NULL);
    return dim;
}

static Dim dim_of_term(Term term)
{
    DimTerms sum = {0};
    add_term(&sum, &term);
    return pack(sum);
}

static Dim dim_of_atom(const Atom *atom)
{
    return dim_of_term((Term){1, 1, {atom}});
}

static Dim new_atom(DimKind kind, const char *name, Dim left, Dim right)
{
    Atom atom = {kind, name, left, right, name ? 1 : 1 + weigh(left) + weigh(right)};
    return dim_of_atom(intern(&atom, sizeof atom, NULL));
}

/* The atom that is the whole of `dim`, but for its constant; or NULL. */
static const Atom *lone_atom(Dim dim)
{
    const Term *term = count_terms(dim) == 1 ? &dim.terms->terms[0] : NULL;
    return term && term->coefficient == 1 && term->degree == 1 ? term->atoms[0] : NULL;
}

Dim dim_symbol(const char *name)
{
    return new_atom(DIM_SYMBOL, intern(name, strlen(name) + 1, NULL), dim_of(0), dim_of(0));
}

Dim dim_fresh_symbol(const char *stem)
{
    static atomic_uint serial;
    char name[64];
    for (bool is_new = false; !is_new; intern(name, strlen(name) + 1, &is_new))
        snprintf(name, sizeof name, "%.40s#%u", stem, ++serial);
    return dim_symbol(name);
}

Dim dim_add(Dim a, Dim b)
{
    if (!dim_is_valid(a) || !dim_is_valid(b))
        return INVALID;
    if (!a.terms || !b.terms) {
        Dim sum = {0, a.terms ? a.terms : b.terms};
        return __builtin_add_overflow(a.constant, b.constant, &sum.constant) ? INVALID : sum;
    }
    DimTerms sum = unpack(a), other = unpack(b);
    for (int i = 0; i < other.count; i++)
        add_term(&sum, &other.terms[i]);
    return pack(sum);
}

static bool multiply_terms(const Term *a, const Term *b, Term *product)
{
    *product = (Term){.degree = a->degree + b->degree};
    if (product->degree > MAX_DEGREE)
        return false;
    for (int i = 0, j = 0; i + j < product->degree;) {
        bool first =
            j == b->degree || (i < a->degree && compare_atoms(a->atoms[i], b->atoms[j]) < 0);
        product->atoms[i + j] = first ? a->atoms[i] : b->atoms[j];
        first ? i++ : j++;
    }
    return !__builtin_mul_overflow(a->coefficient, b->coefficient, &product->coefficient);
}

Dim dim_mul(Dim a, Dim b)
{
    int64_t number;
    if (!a.terms && !b.terms)
        return __builtin_mul_overflow(a.constant, b.constant, &number) ? INVALID : dim_of(number);
    if (dim_is(a, 1) || dim_is(b, 1))
        return dim_is(a, 1) ? b : a;
    DimTerms left = unpack(a), right = unpack(b), sum = {.weight = left.weight + right.weight};
    for (int i = 0; i < left.count; i++) {
        for (int j = 0; j < right.count; j++) {
            Term product;
            if (!multiply_terms(&left.terms[i], &right.terms[j], &product))
                return INVALID;
            add_term(&sum, &product);
        }
    }
    return pack(sum);
}

Dim dim_sub(Dim a, Dim b)
{
    return dim_add(a, dim_mul(dim_of(-1), b));
}

/* ---- Division ---- */

static bool divide_terms(const Term *a, const Term *b, Term *quotient)
{
    if (b->coefficient == 0 || a->coefficient == INT64_MIN || a->coefficient % b->coefficient)
        return false;
    *quotient = (Term){.coefficient = a->coefficient / b->coefficient};
    int cancelled = 0;
    for (int i = 0; i < a->degree; i++) {
        if (cancelled < b->degree && a->atoms[i] == b->atoms[cancelled])
            cancelled++;
        else
            quotient->atoms[quotient->degree++] = a->atoms[i];
    }
    return cancelled == b->degree;
}

/* Long division, which succeeds only if nothing remains. */
static bool divide_exactly(Dim a, Dim b, Dim *quotient)
{
    Term divisor = unpack(b).terms[0], term;
    *quotient = dim_of(0);
    for (int i = 0; i < MAX_TERMS && dim_is_valid(a) && !dim_is(a, 0); i++) {
        DimTerms rest = unpack(a);
        if (!divide_terms(&rest.terms[0], &divisor, &term))
            return false;
        *quotient = dim_add(*quotient, dim_of_term(term));
        a = dim_sub(a, dim_mul(dim_of_term(term), b));
    }
    return dim_is(a, 0);
}

static int64_t common_factor(int64_t positive, int64_t other)
{
    int64_t rest = other % positive;
    return rest ? common_factor(rest < 0 ? -rest : rest, positive) : positive;
}

/* For a divisor above 1. Whole multiples come out, common factors cancel and nested quotients
 * merge, so that sizes that went through different strided layers still compare equal. */
static Dim divide_by_number(Dim a, int64_t divisor)
{
    Dim whole = dim_of(floor_div(a.constant, divisor));
    DimTerms rest = {0};
    int64_t factor = divisor;
    for (int i = 0; i < count_terms(a); i++) {
        Term term = a.terms->terms[i];
        if (term.coefficient % divisor) {
            factor = common_factor(factor, term.coefficient);
            add_term(&rest, &term);
        } else {
            term.coefficient /= divisor;
            whole = dim_add(whole, dim_of_term(term));
        }
    }
    if (!rest.count)
        return whole;
    for (int i = 0; i < rest.count; i++)
        rest.terms[i].coefficient /= factor;
    int64_t remainder = a.constant % divisor;
    Dim top =
        dim_add(pack(rest), dim_of((remainder < 0 ? remainder + divisor : remainder) / factor));
    Dim bottom = dim_of(divisor / factor);
    const Atom *inner = lone_atom(top);
    if (!inner || inner->kind != DIM_FLOOR_DIV || !dim_is_known(inner->right))
        return dim_add(whole, new_atom(DIM_FLOOR_DIV, NULL, top, bottom));
    top = dim_add(inner->left, dim_mul(dim_of(top.constant), inner->right));
    return dim_add(whole, dim_floor_div(top, dim_mul(inner->right, bottom)));
}

Dim dim_floor_div(Dim a, Dim b)
{
    if (!dim_is_valid(a) || !dim_is_valid(b) || dim_is(b, 0))
        return INVALID;
    Dim quotient;
    if (!dim_is_known(b))
        return divide_exactly(a, b, &quotient) ? quotient : new_atom(DIM_FLOOR_DIV, NULL, a, b);
    if (b.constant < 0)
        return dim_floor_div(dim_sub(dim_of(0), a), dim_sub(dim_of(0), b));
    return b.constant == 1 ? a : divide_by_number(a, b.constant);
}

/* ---- Inequalities ---- */

static bool prove_not_negative(Dim dim, int depth);

/* Puts bounds in the place of an atom that stands alone in a term: rest + coefficient * atom. */
static bool prove_without_atom(Dim rest, int64_t coefficient, const Atom *atom, int depth)
{
    Dim factor = dim_of(coefficient);
    if (atom->kind == DIM_FLOOR_DIV) {
        /* left - right < right * atom <= left */
        Dim bound = atom->left;
        if (coefficient > 0)
            bound = dim_add(dim_sub(bound, atom->right), dim_of(1));
        Dim scaled = dim_add(dim_mul(rest, atom->right), dim_mul(factor, bound));
        /* A whole number above -1 is not negative. */
        return dim_is_known(atom->right) &&
               prove_not_negative(dim_add(scaled, dim_of(atom->right.constant - 1)), depth);
    }
    bool left = prove_not_negative(dim_add(rest, dim_mul(factor, atom->left)), depth);
    bool needs_both = (atom->kind == DIM_MIN) == (coefficient > 0);
    if (left != needs_both)
        return left;
    return prove_not_negative(dim_add(rest, dim_mul(factor, atom->right)), depth);
}

static bool prove_not_negative(Dim dim, int depth)
{
    if (!dim_is_valid(dim) || !depth)
        return false;
    for (int i = 0; i < count_terms(dim); i++) {
        const Term *term = &dim.terms->terms[i];
        if (term->degree == 1 && term->atoms[0]->kind != DIM_SYMBOL)
            return prove_without_atom(dim_sub(dim, dim_of_term(*term)), term->coefficient,
                                      term->atoms[0], depth - 1);
    }
    Dim least = dim_of(dim.constant);
    for (int i = 0; i < count_terms(dim); i++) {
        const Term *term = &dim.terms->terms[i];
        bool at_least_one = true;
        for (int j = 0; j < term->degree; j++) {
            if (term->atoms[j]->kind == DIM_SYMBOL)
                continue;
            if (!prove_not_negative(dim_of_atom(term->atoms[j]), depth - 1))
                return false;
            at_least_one = false;
        }
        if (term->coefficient < 0)
            return false;
        least = dim_add(least, dim_of(at_least_one ? term->coefficient : 0));
    }
    return dim_is_known(least) && least.constant >= 0;
}

bool dim_at_most(Dim a, Dim b)
{
    if (!a.terms && !b.terms)
        return a.constant <= b.constant;
    return prove_not_negative(dim_sub(b, a), PROOF_DEPTH);
}

static Dim extreme(DimKind kind, Dim a, Dim b)
{
    if (!dim_is_valid(a) || !dim_is_valid(b))
        return INVALID;
    if (dim_at_most(a, b))
        return kind == DIM_MIN ? a : b;
    if (dim_at_most(b, a))
        return kind == DIM_MIN ? b : a;
    return compare_dims(a, b) < 0 ? new_atom(kind, NULL, a, b) : new_atom(kind, NULL, b, a);
}

Dim dim_min(Dim a, Dim b)
{
    return extreme(DIM_MIN, a, b);
}

Dim dim_max(Dim a, Dim b)
{
    return extreme(DIM_MAX, a, b);
}

/* ---- Expression trees ---- */

Dim dim_combine(DimKind kind, Dim left, Dim right)
{
    static Dim (*const operators[])(Dim, Dim) = {
        [DIM_ADD] = dim_add, [DIM_MUL] = dim_mul, [DIM_FLOOR_DIV] = dim_floor_div,
        [DIM_MIN] = dim_min, [DIM_MAX] = dim_max,
    };
    return kind >= DIM_ADD && kind <= DIM_MAX ? operators[kind](left, right) : INVALID;
}

DimParts dim_split(Dim dim)
{
    if (!count_terms(dim))
        return (DimParts){.kind = DIM_NUMBER};
    if (dim.constant)
        return (DimParts){DIM_ADD, NULL, {0, dim.terms}, dim_of(dim.constant)};
    DimTerms sum = unpack(dim);
    Term last = sum.terms[--sum.count];
    if (sum.count)
        return (DimParts){DIM_ADD, NULL, pack(sum), dim_of_term(last)};
    if (last.coefficient != 1) {
        Dim coefficient = dim_of(last.coefficient);
        last.coefficient = 1;
        return (DimParts){DIM_MUL, NULL, coefficient, dim_of_term(last)};
    }
    const Atom *atom = last.atoms[--last.degree];
    last.atoms[last.degree] = NULL;
    if (last.degree)
        return (DimParts){DIM_MUL, NULL, dim_of_term(last), dim_of_atom(atom)};
    return (DimParts){(DimKind)atom->kind, atom->name, atom->left, atom->right};
}

static void print_operand(Text *text, Dim dim, bool tightly)
{
    DimKind kind = dim_split(dim).kind;
    bool enclosed = kind == DIM_ADD || (tightly && (kind == DIM_MUL || kind == DIM_FLOOR_DIV));
    text_append(text, "%s", enclosed ? "(" : "");
    dim_print(text, dim);
    text_append(text, "%s", enclosed ? ")" : "");
}

void dim_print(Text *text, Dim dim)
{
    DimParts parts = dim_split(dim);
    if (!dim_is_valid(dim)) {
        text_append(text, "?");
    } else if (parts.kind == DIM_NUMBER) {
        text_append(text, "%" PRId64, dim.constant);
    } else if (parts.kind == DIM_SYMBOL) {
        text_append(text, "%s", parts.name);
    } else if (parts.kind == DIM_ADD) {
        bool negative = unpack(parts.right).terms[0].coefficient < 0;
        dim_print(text, parts.left);
        text_append(text, " %c ", negative ? '-' : '+');
        dim_print(text, negative ? dim_sub(dim_of(0), parts.right) : parts.right);
    } else if (parts.kind == DIM_MIN || parts.kind == DIM_MAX) {
        text_append(text, "%s(", parts.kind == DIM_MIN ? "min" : "max");
        dim_print(text, parts.left);
        text_append(text, ", ");
        dim_print(text, parts.right);
        text_append(text, ")");
    } else {
        bool product = parts.kind == DIM_MUL;
        print_operand(text, parts.left, false);
        text_append(text, " %s ", product ? "*" : "//");
        print_operand(text, parts.right, !product || dim_split(parts.right).kind != DIM_MUL);
    }
}

static Dim substitute_atom(const Atom *atom, const Bindings *bindings)
{
    if (atom->kind != DIM_SYMBOL)
        return dim_combine((DimKind)atom->kind, dim_substitute(atom->left, bindings),
                           dim_substitute(atom->right, bindings));
    for (int i = 0; i < bindings->count; i++)
        if (lone_atom(bindings->symbols[i]) == atom)
            return dim_of(bindings->sizes[i]);
    return dim_of_atom(atom);
}

Dim dim_substitute(Dim dim, const Bindings *bindings)
{
    if (!count_terms(dim) || !bindings)
        return dim;
    Dim sum = dim_of(dim.constant);
    for (int i = 0; i < dim.terms->count; i++) {
        const Term *term = &dim.terms->terms[i];
        Dim product = dim_of(term->coefficient);
        for (int j = 0; j < term->degree; j++)
            product = dim_mul(product, substitute_atom(term->atoms[j], bindings));
        sum = dim_add(sum, product);
    }
    return sum;
}
