/* Reads the samples' notation. */
#include "support/sample.h"

#include "graph/catalog.h"
#include "graph/ops.h"
#include "support/reference.h"
#include "support/unit.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Sample *sample;
    const char *next;
    DType floats;
    int leaves;
    Value *named['Z' - 'A' + 1];
} Reader;

/* ---- Words and numbers ---- */

static bool accept(Reader *r, char mark)
{
    r->next += strspn(r->next, " ");
    return *r->next == mark && r->next++;
}

static const char *read_word(Reader *r)
{
    const char *start = r->next += strspn(r->next, " ");
    while (isalnum(*r->next) || (*r->next && strchr("_.-", *r->next)))
        r->next++;
    return text_slice(arena, start, (size_t)(r->next - start));
}

static int64_t read_integer(Reader *r)
{
    return strtoll(read_word(r), NULL, 10);
}

/* "[2,3]", or one bare number. */
static Ints read_ints(Reader *r)
{
    if (!accept(r, '['))
        return (Ints){1, {read_integer(r)}};
    Ints ints = {0};
    for (; !accept(r, ']'); accept(r, ','))
        ints.items[ints.count++] = read_integer(r);
    return ints;
}

static int find_word(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (text_equal(words[i], word))
            return i;
    return -1;
}

/* ---- Tensors ---- */

static double draw(Dice *dice, char letter)
{
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 1, -1, 0.5, -2.5, 2, 3};
    if (letter == 's')
        return DICE_PICK(dice, extremes);
    if (letter == 'n' && !dice_roll(dice, 0, 39))
        return extremes[dice_roll(dice, 0, 2)];
    if (letter == 'm' && !dice_roll(dice, 0, 2))
        return -INFINITY;
    if (letter == 'k' || letter == 'b')
        return letter == 'k' ? dice_roll(dice, -9, 9) : dice_roll(dice, 0, 1);
    return letter == 'i' ? dice_fraction(dice) : dice_between(dice, letter == 'p' ? 0.25 : -2, 2);
}

static Tensor scaled_tensor(Dice *dice, char letter, double scale, DType grain, Tensor like)
{
    Tensor tensor;
    grain = dtype_is_float(like.dtype) ? grain : DTYPE_FLOAT32;
    assert_true(tensor_new(arena, like.dtype, like.rank, like.sizes, &tensor, &(Error){0}));
    for (int64_t i = 0, count = tensor_count(&tensor); i < count; i++)
        tensor_set(&tensor, i, reference_round(draw(dice, letter) * scale, grain));
    return tensor;
}

Tensor sample_tensor(Dice *dice, char letter, DType dtype, int rank, const int64_t *sizes)
{
    return scaled_tensor(dice, letter, 1, DTYPE_FLOAT32, tensor_wrap(dtype, rank, sizes, NULL));
}

Tensor sample_noise(Sample *sample, DType dtype, int rank, const int64_t *sizes)
{
    return scaled_tensor(&sample->dice, 'x', 1, sample->grain,
                         tensor_wrap(dtype, rank, sizes, NULL));
}

static Value *add_input(Reader *r, Tensor tensor)
{
    Type type = tensor_type(&tensor);
    for (int i = 0; i < tensor.rank && r->sample->arrangement == ARRANGED_FREELY; i++)
        if (tensor.sizes[i] > 1)
            type.shape.dims[i] = dim_symbol(text_format(arena, "size%" PRId64, tensor.sizes[i]));
    LIST_PUSH(arena, &r->sample->inputs, tensor);
    return graph_input(r->sample->g, "x", type);
}

static Value *add_slot(Reader *r, Tensor tensor)
{
    Slot *slot =
        store_add(r->sample->store, "w", SLOT_PARAMETER, tensor.dtype, tensor.rank, tensor.sizes);
    slot_fill(slot, &tensor, error);
    return graph_slot(r->sample->g, slot);
}

/* `word` is the letter and what follows it. */
static Value *add_leaf(Reader *r, const char *word, Ints sizes)
{
    Sample *sample = r->sample;
    char letter = (char)tolower(word[0]);
    DType floats = letter != word[0] && r->floats != DTYPE_FLOAT64 ? DTYPE_FLOAT32 : r->floats;
    DType dtype = letter == 'b' ? DTYPE_BOOL : strchr("ik", letter) ? DTYPE_INT64 : floats;
    double scale = letter == 'i' ? strtod(word + 1, NULL) - 1e-3 : 1;
    for (int i = 1; i < sizes.count && letter == 'w'; i++)
        scale /= sqrt(fmax(1, (double)sizes.items[i]));
    Tensor tensor = scaled_tensor(&sample->dice, letter, scale, sample->grain,
                                  tensor_wrap(dtype, sizes.count, sizes.items, NULL));
    Value *value = letter == 'w' ? add_slot(r, tensor) : add_input(r, tensor);
    if (strchr("xwp", letter))
        LIST_PUSH(arena, &sample->variables, (Leaf){value, tensor});
    sample->has_extremes |= strchr("sn", letter) != NULL;
    return value;
}

static Value *read_tensor(Reader *r, const char *word)
{
    Graph *g = r->sample->g;
    Ints sizes = read_ints(r), stored = sizes, reversed = sizes;
    int rank = sizes.count, turn = r->leaves++;
    if (!rank || r->sample->arrangement <= ARRANGED_FREELY)
        return add_leaf(r, word, sizes);
    if (r->sample->arrangement == ARRANGED_TRANSPOSED) {
        for (int i = 0; i < rank; i++) {
            reversed.items[i] = rank - 1 - i;
            stored.items[i] = sizes.items[rank - 1 - i];
        }
        return graph_permute(g, add_leaf(r, word, stored), reversed);
    }
    if (r->sample->arrangement == ARRANGED_BROADCAST) {
        stored.items[turn % rank] = 1;
        return graph_expand(g, add_leaf(r, word, stored), shape_of(rank, sizes.items));
    }
    int64_t length = sizes.items[rank - 1], step = dice_roll(&r->sample->dice, 1, 2);
    stored.items[rank - 1] = length * step + 3;
    Value *cut = graph_slice(g, add_leaf(r, word, stored),
                             (SliceAttributes){-1, dim_of(1), dim_of(length), step});
    int flipped = dice_roll(&r->sample->dice, 0, rank);
    return flipped < rank ? graph_flip(g, cut, flipped) : cut;
}

/* ---- Calls ---- */

static void read_field(Reader *r, const Field *field, void *member)
{
    if (field->kind == FIELD_REAL) {
        *(double *)member = strtod(read_word(r), NULL);
        return;
    }
    if (field->kind == FIELD_TEXT) {
        *(const char **)member = read_word(r);
        return;
    }
    if (field->kind == FIELD_ENUM) {
        *(int *)member = find_word(field->choices, read_word(r));
        assert_true(*(int *)member >= 0);
        return;
    }
    Ints ints = read_ints(r);
    if (field->kind == FIELD_BOOL)
        *(bool *)member = ints.items[0];
    else if (field->kind == FIELD_INT)
        *(int64_t *)member = ints.items[0];
    else if (field->kind == FIELD_DIM)
        *(Dim *)member = dim_of(ints.items[0]);
    else if (field->kind == FIELD_SHAPE)
        *(Shape *)member = shape_of(ints.count, ints.items);
    else
        *(Ints *)member = ints;
}

static void read_attribute(Reader *r, const Op *op, const char *name, char *attributes)
{
    const char *start = r->next;
    for (const Field *field = op->fields; field && field->name; field++) {
        if (text_equal(field->name, name) ||
            (text_equal(name, "pad") && text_starts_with(field->name, "pad_"))) {
            r->next = start;
            read_field(r, field, attributes + field->offset);
        }
    }
    if (r->next == start)
        unit_fail("%s has no attribute '%s'", op->name, name);
}

static void complete_window(Window *window, const Value *x)
{
    Ints *lists[] = {&window->pad_before, &window->pad_after, &window->size, &window->stride,
                     &window->dilation};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        int64_t number = lists[i]->count ? lists[i]->items[0] : i >= 2;
        if (lists[i]->count <= 1)
            *lists[i] = (Ints){(int)max_i64(value_rank(x) - 2, 0), {number, number, number}};
    }
}

static Value *apply(Graph *g, const Op *op, void *attributes, int count, Value *const *inputs)
{
    if (op == &op_conv || strstr(op->name, "_pool"))
        complete_window(attributes, inputs[0]);
    if (op == &op_conv) {
        const ConvAttributes *conv = attributes;
        return graph_conv(g, inputs[0], inputs[1], inputs[2], conv->window,
                          max_i64(conv->groups, 1));
    }
    return op == &op_matmul ? graph_matmul(g, inputs[0], inputs[1])
                            : graph_apply(g, op, attributes, count, inputs);
}

static Value *read_value(Reader *r, const char *word);

static Value *read_call(Reader *r, const char *name)
{
    int function = find_word(scalar_names, name), count = 0;
    const Op *op = function < 0 ? op_find(name) : &op_elementwise;
    if (!op)
        unit_fail("there is no op '%s'", name);
    char *attributes = arena_alloc(arena, op->attributes_size);
    Value *inputs[16] = {0};
    for (; !accept(r, ')'); accept(r, ',')) {
        const char *word = read_word(r);
        assert_true(count < COUNT_OF(inputs));
        if (accept(r, '='))
            read_attribute(r, op, word, attributes);
        else
            inputs[count++] = text_equal(word, "_") ? NULL : read_value(r, word);
    }
    return function < 0 ? apply(r->sample->g, op, attributes, count, inputs)
                        : graph_map(r->sample->g, function, count, inputs);
}

static Value *read_value(Reader *r, const char *word)
{
    if (!*word)
        unit_fail("the sample lacks a value before \"%s\"", r->next);
    if (*r->next == '[')
        return read_tensor(r, word);
    if (accept(r, '('))
        return read_call(r, word);
    if (isupper(*word))
        return r->named[*word - 'A'];
    return strchr(word, '.') ? graph_scalar(r->sample->g, strtod(word, NULL))
                             : graph_integer(r->sample->g, strtoll(word, NULL, 10));
}

static void read_statement(Reader *r)
{
    const char *word = read_word(r);
    if (accept(r, '=')) {
        r->named[*word - 'A'] = read_value(r, read_word(r));
        return;
    }
    Value *value = read_value(r, word);
    for (int i = 0; i < (value->node ? value->node->output_count : 1); i++)
        graph_output(r->sample->g, "y", i ? value->node->outputs[i] : value);
}

Sample *sample_rounded(const char *text, DType floats, DType grain, Arrangement arrangement)
{
    Sample *sample = NEW(arena, Sample);
    *sample = (Sample){graph_new(arena, error), store_new(arena), .grain = grain,
                       .arrangement = arrangement, .dice = {arrangement}};
    for (const char *c = text; *c; c++)
        sample->dice.state = sample->dice.state * 131 + (uint64_t)*c;
    Reader r = {sample, text, floats};
    do
        read_statement(&r);
    while (accept(&r, ';'));
    assert_string_equal(r.next, "");
    return sample;
}

Sample *sample_new(const char *text, DType floats, Arrangement arrangement)
{
    return sample_rounded(text, floats, DTYPE_FLOAT32, arrangement);
}

Sample *sample_of(const char *text)
{
    Sample *sample = sample_new(text, DTYPE_FLOAT32, ARRANGED_DENSELY);
    assert_no_error();
    return sample;
}
