/* Encodes the rows of a table. */
#include "data/table/encoder.h"

#include "base/map.h"
#include "data/feed.h"
#include "data/table/table.h"
#include "io/table/folding.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_FOLDED = 128, COLUMNS_NAMED = 5 };

/* A coding, bound to a column of this table. */
typedef struct {
    const Coding *coding;
    int column;
    double *values;    /* its part of a row */
    Map exact, folded; /* from a word to its place in the list */
    const Words *words;
    double sum; /* of its numbers so far */
    int64_t gaps, novelties;
} Binding;

/* A row of one input, or of the targets. */
typedef struct {
    DType dtype;
    int64_t width;
    double *values;
} Outlet;

struct Encoder {
    Arena *arena;
    const Schema *schema;
    Csv *csv;
    LIST(Binding) bindings;
    LIST(Outlet) outlets;
    int numbers, sums; /* in this row: those that are not 0, and those that equal their `sum` */
};

static const char *fold(const char *word, char folded[MAX_FOLDED])
{
    if (strlen(word) >= MAX_FOLDED)
        return word;
    fold_text(word, folded);
    return folded;
}

static void bind_coding(Encoder *encoder, const Coding *coding, int column, double *values)
{
    Binding binding = {
        coding,           column,
        values,           {encoder->arena},
        {encoder->arena}, coding->input ? &coding->words : &encoder->schema->classes};
    char folded[MAX_FOLDED];
    LIST_EACH (word, binding.words) {
        map_put(&binding.exact, *word, (void *)word);
        map_put(&binding.folded, fold(*word, folded), (void *)word);
    }
    LIST_PUSH(encoder->arena, &encoder->bindings, binding);
}

static double *add_outlet(Encoder *encoder, DType dtype, int64_t width)
{
    double *values = NEW_ARRAY(encoder->arena, double, width);
    LIST_PUSH(encoder->arena, &encoder->outlets, (Outlet){dtype, width, values});
    return values;
}

static void bind_input(Encoder *encoder, const Input *input, Error *error)
{
    const Table *table = encoder->schema->state;
    DType dtype = input->type.dtype;
    int64_t width = 0;
    LIST_EACH (coding, &table->features)
        width += text_equal(coding->input, input->name) ? coding_width(coding) : 0;
    double *values = add_outlet(encoder, dtype, width);
    int before = encoder->bindings.count;
    LIST_EACH (coding, &table->features) {
        if (!text_equal(coding->input, input->name))
            continue;
        if (coding->kind == CODING_INDEX ? !dtype_holds_integer(dtype, coding->words.count)
                                         : !dtype_is_float(dtype))
            fail_usage(error, "the input '%s' is %s, which cannot hold the column '%s'; make it %s",
                       input->name, dtype_names[dtype], coding->name,
                       coding->kind == CODING_INDEX ? "int64" : "float32");
        bind_coding(encoder, coding, csv_require(encoder->csv, coding->name, error), values);
        values += coding_width(coding);
    }
    if (encoder->bindings.count == before)
        fail_usage(error,
                   "no column of the table feeds the model's input '%s'; keep the names that "
                   "[inputs] had in training",
                   input->name);
}

Encoder *encoder_new(Arena *arena, const Schema *schema, const Inputs *inputs, Csv *csv,
                     Error *error)
{
    Encoder *encoder = arena_copy(arena, &(Encoder){arena, schema, csv}, sizeof *encoder);
    const Table *table = schema->state;
    csv_assume_decimal(csv, table->decimal, false);
    csv_assume_decimal(csv, table->decimal_option, true);
    LIST_EACH (input, inputs)
        bind_input(encoder, input, error);
    return failed(error) ? NULL : encoder;
}

Tensor encoder_add_targets(Encoder *encoder, Error *error)
{
    const Codings *targets = &((const Table *)encoder->schema->state)->targets;
    bool has_any = false;
    LIST_EACH (target, targets)
        has_any = has_any || csv_find(encoder->csv, target->name, error) >= 0;
    if (!has_any)
        return (Tensor){0};
    DType dtype = targets->items[0].kind == CODING_INDEX ? DTYPE_INT64 : DTYPE_FLOAT32;
    double *values = add_outlet(encoder, dtype, targets->count);
    LIST_EACH (target, targets)
        bind_coding(encoder, target, csv_require(encoder->csv, target->name, error), values++);
    bool is_flat = targets->count == 1 && targets->items[0].kind != CODING_ONE_HOT;
    return tensor_wrap(dtype, is_flat ? 1 : 2, (int64_t[]){0, targets->count}, NULL);
}

int64_t encoder_width(const Encoder *encoder, int input)
{
    return encoder->outlets.items[input].width;
}

/* ---- Cells ---- */

/* For messages, which have one line. */
static int shown_length(const char *text)
{
    size_t length = strcspn(text, "\n"), most = 60;
    while (most < length && (text[most] & 0xC0) == 0x80)
        most++;
    return (int)(length < most ? length : most);
}

static bool refuse_cell(Encoder *encoder, const Binding *binding, const CsvRow *row,
                        const char *fault, Error *error)
{
    const char *text = row->cells[binding->column].text;
    return csv_fail(encoder->csv, binding->column, error, "'%.*s' %s", shown_length(text), text,
                    fault);
}

static bool refuse_gap(Encoder *encoder, const Binding *binding, Error *error)
{
    return csv_fail(encoder->csv, binding->column, error, "the target is missing; fill it in");
}

static bool write_number(Encoder *encoder, Binding *binding, const CsvRow *row, Error *error)
{
    const Coding *coding = binding->coding;
    double number;
    CellContent kind = coding_read(coding, encoder->csv, binding->column, &number);
    if (coding->is_date && (kind == CELL_WORD || kind == CELL_AMBIGUOUS))
        return refuse_cell(encoder, binding, row,
                           kind == CELL_WORD ? "is not a date, as the rest of the column is; write "
                                               "it as in 2024-01-31, or leave the cell empty"
                                             : "is ambiguous, for the day or the month may come "
                                               "first; write it as in 2024-01-31",
                           error);
    if (kind == CELL_WORD && row->number == 1)
        return refuse_cell(encoder, binding, row,
                           "is not a number, as the rest of the column is; correct it, or remove "
                           "any second line of names or units",
                           error);
    if (kind == CELL_WORD)
        return refuse_cell(encoder, binding, row,
                           "is not a number, as the rest of the column is; correct it or leave "
                           "the cell empty",
                           error);
    if (kind == CELL_AMBIGUOUS)
        return refuse_cell(encoder, binding, row,
                           "is ambiguous, for its mark may set off decimals or thousands; name "
                           "the decimal mark with decimal='.' or ',' in CSV(), or with --decimal",
                           error);
    if (kind == CELL_GAP) {
        binding->gaps++;
        *binding->values = 0;
        return coding->input || refuse_gap(encoder, binding, error);
    }
    *binding->values = coding->input ? (number - coding->mean) / coding->deviation : number;
    encoder->numbers += number != 0;
    encoder->sums += number != 0 && fabs(number - binding->sum) <= 1e-5 * fabs(number);
    binding->sum += number;
    return fabs(*binding->values) <= FLT_MAX ||
           refuse_cell(encoder, binding, row, "is too large for float32", error);
}

/* -1 for a new word. One that is not known as it is written may be known once folded. */
static int position_of(const Binding *binding, const char *word)
{
    char folded[MAX_FOLDED];
    const char **found = map_get(&binding->exact, word);
    found = found ? found : map_get(&binding->folded, fold(word, folded));
    return found ? (int)(found - binding->words->items) : -1;
}

static void write_word(Binding *binding, const char *word)
{
    const Coding *coding = binding->coding;
    int position = word ? position_of(binding, word) : coding->commonest;
    bool gaps_are_a_word = coding->words.count && !*coding->words.items[0];
    binding->gaps += !word && !gaps_are_a_word;
    binding->novelties += position < 0;
    if (coding->kind == CODING_INDEX)
        *binding->values = position + 1;
    else
        for (int i = 0; i < coding->words.count; i++)
            binding->values[i] = i == position;
}

/* A label is a class's name; or its position, where no name could be taken for one. */
static bool write_class(Encoder *encoder, Binding *binding, const CsvRow *row, const char *word,
                        Error *error)
{
    double position = position_of(binding, word);
    if (position < 0 && csv_read_cell(encoder->csv, binding->column, &position) == CELL_NUMBER)
        LIST_EACH (name, binding->words)
            position = (*name)[strspn(*name, "0123456789.+-")] ? position : -1;
    *binding->values = position;
    if (position >= 0 && position < binding->words->count && position == floor(position))
        return true;
    Arena *scratch = arena_new();
    Text fault = {.arena = scratch};
    text_append(&fault, "is none of the %d classes:", binding->words->count);
    for (int i = 0; i < min_i64(binding->words->count, COLUMNS_NAMED); i++)
        text_append(&fault, "%s %s", i ? "," : "", binding->words->items[i]);
    text_append(&fault, "%s", binding->words->count > COLUMNS_NAMED ? ", ..." : "");
    refuse_cell(encoder, binding, row, text_string(&fault), error);
    arena_free(scratch);
    return false;
}

static bool write_cell(Encoder *encoder, Binding *binding, const CsvRow *row, Error *error)
{
    const Coding *coding = binding->coding;
    if (coding->kind == CODING_NUMBER)
        return write_number(encoder, binding, row, error);
    char spelling[SPELLING_SIZE];
    const char *word = table_word(encoder->csv, row, binding->column, spelling);
    if (coding->input) {
        write_word(binding, word);
        return true;
    }
    if (!word)
        return refuse_gap(encoder, binding, error);
    if (coding->kind == CODING_INDEX)
        return write_class(encoder, binding, row, word, error);
    *binding->values = word_truth(word);
    return *binding->values >= 0 ||
           refuse_cell(encoder, binding, row, "is not 0 or 1, as each label must be", error);
}

/* By its label and a sum; or, with no label, by more sums than chance would give. */
static bool is_totals(const Encoder *encoder, const CsvRow *row)
{
    enum { MANY_SUMS = 3, MANY_ROWS = 20 };
    return encoder->sums > 0 &&
           ((row->number > 2 && csv_says_total(encoder->csv)) ||
            (encoder->sums == encoder->numbers && encoder->sums >= MANY_SUMS &&
             row->number > MANY_ROWS && 2 * encoder->sums > encoder->bindings.count));
}

/* Whether words or dashes stand over the numbers, and no cell holds a value of its column. */
static bool is_units(const Encoder *encoder, const CsvRow *row)
{
    bool has_unit = false;
    LIST_EACH (binding, &encoder->bindings) {
        Cell cell = row->cells[binding->column];
        double number;
        CellContent content = coding_read(binding->coding, encoder->csv, binding->column, &number);
        if (content == CELL_NUMBER || content == CELL_AMBIGUOUS)
            return false;
        if (binding->coding->kind == CODING_NUMBER)
            has_unit = has_unit || !cell_is_gap(cell);
        else if (content == CELL_WORD &&
                 (binding->words->count == 0 || position_of(binding, cell.text) >= 0))
            return false;
    }
    return has_unit;
}

static const char *fault_of(const Encoder *encoder, const CsvRow *row)
{
    return !row->fault && row->number == 1 && is_units(encoder, row)
               ? "it holds no values, so it seems to be a second line of names or units; remove it"
               : row->fault;
}

bool encoder_write(Encoder *encoder, const CsvRow *row, void *const *places, Error *error)
{
    const char *fault = fault_of(encoder, row);
    bool sound = !fault || csv_fail(encoder->csv, -1, error, "%s", fault);
    encoder->numbers = encoder->sums = 0;
    LIST_EACH (binding, &encoder->bindings)
        sound = sound && write_cell(encoder, binding, row, error);
    if (!sound && csv_says_total(encoder->csv))
        error_append(error, "; or, if this is a row of totals, remove it");
    if (sound && is_totals(encoder, row))
        sound =
            csv_fail(encoder->csv, -1, error, "it holds the totals of the rows above; remove it");
    for (int i = 0; sound && i < encoder->outlets.count; i++) {
        const Outlet *outlet = &encoder->outlets.items[i];
        dtype_convert(places[i], outlet->dtype, 1, outlet->values, DTYPE_FLOAT64, 1, outlet->width);
    }
    return sound;
}

/* ---- Notices ---- */

static void report(const Encoder *encoder, bool of_gaps, Listener *listener)
{
    Text columns = {.arena = encoder->arena};
    int64_t total = 0, named = 0;
    LIST_EACH (binding, &encoder->bindings) {
        int64_t count = !binding->coding->input ? 0 : of_gaps ? binding->gaps : binding->novelties;
        total += count;
        if (count && named++ < COLUMNS_NAMED)
            text_append(&columns, "%s%" PRId64 " in '%s'", named > 1 ? ", " : "", count,
                        binding->coding->name);
    }
    if (total)
        listener(text_format(encoder->arena, "%s: %s %" PRId64 " %s%s %s (%s%s)",
                             csv_header(encoder->csv)->file, of_gaps ? "filled" : "met", total,
                             of_gaps ? "gap" : "word", total == 1 ? "" : "s",
                             of_gaps ? "from the training data" : "that the model does not know",
                             text_string(&columns), named > COLUMNS_NAMED ? ", ..." : ""));
}

void encoder_report(const Encoder *encoder, Listener *listener)
{
    if (listener) {
        report(encoder, true, listener);
        report(encoder, false, listener);
    }
}
