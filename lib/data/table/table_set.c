/* The passes over a table: to survey it, to check its rows, to fit its encoding, and to encode it.
 */
#include "data/table/table_set.h"

#include "base/spool.h"
#include "data/loader/order.h"
#include "data/table/encoder.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    TableSource *source;
    Arena *arena;
    Csv *csv;
    int passed; /* of the source's skipped rows */
} Pass;

/* The caller frees its arena. */
static bool pass_start(Pass *pass, TableSource *source)
{
    const Opening *opening = source->opening;
    const char *const *known = opening->learns ? NULL : table_column_names(opening->schema);
    *pass = (Pass){source, arena_new()};
    pass->csv = csv_open(pass->arena, &source->file, known, opening->error);
    if (pass->csv)
        csv_assume_decimal(pass->csv, source->request->decimal, true);
    return pass->csv;
}

/* The next row that is not known to be bad. */
static bool pass_next(Pass *pass, CsvRow *row)
{
    const TableSource *source = pass->source;
    while (!failed(source->opening->error) && csv_next(pass->csv, row, source->opening->error)) {
        if (!source->is_checked || pass->passed == source->skipped.count ||
            source->skipped.items[pass->passed] != row->number)
            return true;
        pass->passed++;
    }
    return false;
}

/* ---- Encoding ---- */

/* A column on its way to a spool; or to nowhere, if it has none. */
typedef struct {
    Column column;
    Spool *spool;
    size_t row_size;
} Stream;

typedef struct {
    LIST(Stream) streams;
    LIST(void *) places;
} Streams;

static void add_stream(Pass *pass, Streams *streams, const char *name, Tensor form, Arena *home)
{
    const char *file = pass->source->file.name;
    size_t size = (size_t)((form.rank > 1 ? form.sizes[1] : 1) * dtype_size(form.dtype));
    LIST_PUSH(pass->arena, &streams->streams,
              (Stream){{name, file, form}, home ? spool_new(home, file) : NULL, size});
    LIST_PUSH(pass->arena, &streams->places, arena_alloc(pass->arena, size));
}

static int64_t write_rows(Pass *pass, Encoder *encoder, const Streams *streams)
{
    TableSource *source = pass->source;
    const Opening *opening = source->opening;
    const char *first_fault = NULL;
    int64_t count = 0;
    Error fault = {0};
    for (CsvRow row; pass_next(pass, &row); fault.kind = ERROR_NONE)
        if (encoder_write(encoder, &row, streams->places.items, &fault)) {
            count++;
            for (int i = 0; i < streams->streams.count; i++)
                if (streams->streams.items[i].spool)
                    spool_append(streams->streams.items[i].spool, streams->places.items[i],
                                 streams->streams.items[i].row_size, opening->error);
        } else if (source->request->skips_bad && !source->is_checked) {
            LIST_PUSH(opening->arena, &source->skipped, row.number);
            first_fault = first_fault ? first_fault : text_copy(pass->arena, fault.message);
        } else {
            fail(opening->error, "%s", fault.message);
        }
    if (count == 0 && first_fault)
        fail(opening->error, "every row is bad; the first is %s", first_fault);
    else if (count == 0)
        fail(opening->error, "%s has a header but no rows", source->file.name);
    else if (first_fault && opening->listener)
        opening->listener(text_format(pass->arena, "skipped %d bad row%s; the first is %s",
                                      source->skipped.count, source->skipped.count == 1 ? "" : "s",
                                      first_fault));
    source->is_checked = true;
    return count;
}

/* The dataset lives in `home`. Without `keeps_inputs` it has only the target. */
static Dataset *encode(Pass *pass, Arena *home, bool keeps_inputs)
{
    const Opening *opening = pass->source->opening;
    const Inputs *inputs = opening->inputs;
    Error *error = opening->error;
    Encoder *encoder = encoder_new(pass->arena, opening->schema, inputs, pass->csv, error);
    if (!encoder)
        return NULL;
    Streams streams = {0};
    for (int i = 0; i < inputs->count; i++) {
        int64_t sizes[] = {0, encoder_width(encoder, i)};
        add_stream(pass, &streams, inputs->items[i].name,
                   tensor_wrap(inputs->items[i].type.dtype, 2, sizes, NULL),
                   keeps_inputs ? home : NULL);
    }
    Tensor targets = encoder_add_targets(encoder, error);
    if (targets.rank)
        add_stream(pass, &streams, TARGET, targets, home);
    Dataset *dataset = NEW(home, Dataset);
    *dataset = (Dataset){pass->source->file.name, write_rows(pass, encoder, &streams)};
    LIST_EACH (stream, &streams.streams) {
        File rows;
        Tensor *samples = &stream->column.samples;
        if (failed(error) || !stream->spool || !spool_finish(stream->spool, &rows, error))
            continue;
        *samples = tensor_wrap(samples->dtype, samples->rank,
                               (int64_t[]){dataset->count, samples->sizes[1]}, (void *)rows.data);
        dataset_add(home, dataset, stream->column, error);
    }
    if (keeps_inputs && !failed(error))
        encoder_report(encoder, opening->listener);
    return failed(error) ? NULL : dataset;
}

Dataset *table_dataset(TableSource *source)
{
    Pass pass;
    Dataset *dataset =
        pass_start(&pass, source) ? encode(&pass, source->opening->arena, true) : NULL;
    arena_free(pass.arena);
    if (dataset)
        dataset->held_out = source->held_out;
    return dataset;
}

/* ---- Fitting ---- */

typedef struct {
    Coding *coding;
    int column;
    double count, squares; /* Welford's, with the coding's mean */
    Tallies tallies;
    bool has_gaps;
} Fit;

static void fit_observe(Fit *fit, Csv *csv, const CsvRow *row)
{
    Coding *coding = fit->coding;
    double number;
    char spelling[SPELLING_SIZE];
    if (coding->kind != CODING_NUMBER) {
        const char *word = table_word(csv, row, fit->column, spelling);
        fit->has_gaps = fit->has_gaps || !word;
        if (word)
            tallies_count(&fit->tallies, word);
    } else if (coding_read(coding, csv, fit->column, &number) == CELL_NUMBER) {
        double step = number - coding->mean;
        coding->mean += step / ++fit->count;
        fit->squares += step * (number - coding->mean);
    }
}

static int commonest_first(const void *left, const void *right)
{
    const Tally *a = *(Tally *const *)left, *b = *(Tally *const *)right;
    return a->count == b->count ? strcmp(a->word, b->word) : a->count > b->count ? -1 : 1;
}

static void fit_finish(Fit *fit, const TableSource *source)
{
    const Opening *opening = source->opening;
    Coding *coding = fit->coding;
    if (coding->kind == CODING_NUMBER) {
        coding->deviation = fit->squares > 0 ? sqrt(fit->squares / fit->count) : 1;
        return;
    }
    /* To fill the gaps between ticks with the tick would erase them, so they get a word. */
    if (fit->tallies.list.count < 1 + fit->has_gaps)
        tallies_count(&fit->tallies, "")->count = INT64_MAX;
    tallies_report(&fit->tallies, source->file.name, coding->name, opening->listener);
    Tally **tallies = fit->tallies.list.items;
    int count = fit->tallies.list.count;
    int kept = coding->kind == CODING_ONE_HOT ? (int)min_i64(count, MAX_ONE_HOT) : count;
    qsort(tallies, (size_t)count, sizeof(Tally *), commonest_first);
    for (int i = 0; i < kept; i++)
        LIST_PUSH(opening->arena, &coding->words, text_copy(opening->arena, tallies[i]->word));
    table_sort_words(&coding->words);
    while (!text_equal(coding->words.items[coding->commonest], tallies[0]->word))
        coding->commonest++;
    if (kept < count && opening->listener)
        opening->listener(text_format(opening->arena,
                                      "%s: the column '%s' keeps the %d commonest of its %d words; "
                                      "an input of integers would keep them all",
                                      source->file.name, coding->name, kept, count));
}

static void fit_table(Pass *pass, Table *table)
{
    const TableSource *source = pass->source;
    Error *error = source->opening->error;
    LIST(Fit) fits = {0};
    for (int i = 0; i < table->features.count + table->targets.count; i++) {
        Coding *coding = i < table->features.count
                             ? &table->features.items[i]
                             : &table->targets.items[i - table->features.count];
        if (coding->input || coding->kind == CODING_NUMBER)
            LIST_PUSH(pass->arena, &fits,
                      (Fit){coding, csv_require(pass->csv, coding->name, error),
                            .tallies.spellings.arena = pass->arena});
    }
    CsvRow row;
    for (int64_t i = 0; i < source->count && pass_next(pass, &row); i++)
        if (!source->held_out || !source->held_out[i])
            LIST_EACH (fit, &fits)
                fit_observe(fit, pass->csv, &row);
    LIST_EACH (fit, &fits)
        fit_finish(fit, source);
}

/* ---- Learning ---- */

static Table *plan(Pass *pass)
{
    const TableSource *source = pass->source;
    Error *error = source->opening->error;
    int target = plan_first_target(source->request, pass->csv, error);
    Survey survey;
    return !failed(error) && survey_table(pass->arena, pass->csv, target, &survey, error)
               ? plan_table(source->request, &survey, source->opening)
               : NULL;
}

/* Encoding with a table that is not yet fitted finds the bad rows, and the labels to split by. */
static bool check_and_split(Pass *pass)
{
    TableSource *source = pass->source;
    const Opening *opening = source->opening;
    const Dataset *labels = encode(pass, pass->arena, false);
    source->count = labels ? labels->count : 0;
    if (labels && opening->valid_fraction > 0)
        source->held_out = order_hold_out(opening->arena, labels, opening->valid_fraction,
                                          opening->seed, opening->error);
    return !failed(opening->error);
}

bool table_learn(TableSource *source)
{
    const Opening *opening = source->opening;
    Pass pass;
    Table *table = pass_start(&pass, source) ? plan(&pass) : NULL;
    arena_free(pass.arena);
    if (!table)
        return false;
    table_install(opening->arena, table, opening->schema);
    bool is_sound = pass_start(&pass, source) && check_and_split(&pass);
    arena_free(pass.arena);
    if (!is_sound)
        return false;
    if (pass_start(&pass, source))
        fit_table(&pass, table);
    arena_free(pass.arena);
    table_install(opening->arena, table, opening->schema);
    return !failed(opening->error);
}
