/* Sorts lines by length, so that little is spent on padding, and puts their results back in order.
 */
#include "model/predict/token_batches.h"

#include "data/token_inputs.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_TOKENS = 1024,    /* in a batch: enough to keep the kernels busy */
    MOST_SCORES = 1 << 22, /* likewise, where each token becomes a score for every other */
    TOKENS_FOR_A_RUN = 16, /* what one more run costs, for reading the weights again */
};

typedef struct {
    int64_t length, line;
} Rank;

typedef struct {
    Predictor *predictor;
    TokenLines lines;
    Arena *arena, *scratch;
    Error *error;
    Dim length; /* of the inputs */
    bool has_mask;
    Tensor *results; /* for each output; made by the first batch */
} Sorting;

static int by_length(const void *a, const void *b)
{
    const Rank *x = a, *y = b;
    int64_t difference = x->length != y->length ? x->length - y->length : x->line - y->line;
    return (difference > 0) - (difference < 0);
}

static int64_t width_for(const Sorting *sorting, Rank longest)
{
    return dim_is_known(sorting->length) ? sorting->length.constant : longest.length;
}

/* How many of the lines that are left should make the next batch. */
static int64_t count_batch(const Sorting *sorting, const Rank *ranks, int64_t left)
{
    int64_t most = MOST_TOKENS, rows = 1;
    if (sorting->lines.takes_last)
        most = min_i64(most, MOST_SCORES / max_i64(sorting->lines.tokenizer->vocab, 1));
    for (; rows < left; rows++) {
        int64_t width = width_for(sorting, ranks[rows]);
        int64_t padding = rows * (width - width_for(sorting, ranks[rows - 1]));
        if ((rows + 1) * width > most || padding > (sorting->has_mask ? TOKENS_FOR_A_RUN : 0))
            break;
    }
    return rows;
}

static const Tensor *load_batch(const Sorting *sorting, const Rank *ranks, int64_t rows)
{
    const Inputs *inputs = &sorting->predictor->model->inputs;
    Tensor *batch = NEW_ARRAY(sorting->scratch, Tensor, inputs->count);
    int64_t width = width_for(sorting, ranks[rows - 1]);
    for (int i = 0; i < inputs->count; i++) {
        DType dtype = inputs->items[i].type.dtype;
        TokenRole role = token_role(inputs->items[i].name);
        if (!tensor_new(sorting->scratch, dtype, 2, (int64_t[]){rows, width}, &batch[i],
                        sorting->error))
            return NULL;
        int32_t padding = token_padding(sorting->lines.tokenizer, role);
        dtype_convert(batch[i].data, dtype, 1, &padding, DTYPE_INT32, 0, rows * width);
        for (int64_t row = 0; row < rows; row++)
            token_row_write(&sorting->lines.items[ranks[row].line], role, dtype,
                            tensor_at(&batch[i], row * width));
    }
    return batch;
}

/* Whether an output has a place for each token. */
static bool follows_tokens(const Value *output, Dim length)
{
    return value_rank(output) >= (dim_is_known(length) ? 3 : 2) &&
           dim_equal(value_dim(output, 1), length);
}

static bool keep_output(const Sorting *sorting, int index, const Rank *ranks, int64_t rows)
{
    const NamedValue *output = &sorting->predictor->graph->outputs.items[index];
    const Tensor *all = &sorting->predictor->outputs[index];
    int dropped = follows_tokens(output->value, sorting->length);
    Tensor form = *all, *result = &sorting->results[index];
    form.sizes[dropped] = sorting->lines.count;
    int rank = all->rank - dropped;
    if (!result->rank &&
        !tensor_new(sorting->arena, all->dtype, rank, form.sizes + dropped, result, sorting->error))
        return false;
    if (memcmp(result->sizes, form.sizes + dropped, (size_t)rank * sizeof *form.sizes) != 0)
        return fail(sorting->error, "the size of '%s' depends on the line", output->name);
    for (int64_t row = 0; row < rows; row++) {
        int64_t place = dropped && sorting->lines.takes_last ? ranks[row].length - 1 : 0;
        memcpy(tensor_at(result, ranks[row].line * result->strides[0]),
               tensor_at(all, row * all->strides[0] + place * all->strides[1]),
               tensor_bytes(result) / (size_t)sorting->lines.count);
    }
    return true;
}

static bool run_batch(const Sorting *sorting, const Rank *ranks, int64_t rows)
{
    arena_clear(sorting->scratch);
    const Tensor *batch = load_batch(sorting, ranks, rows);
    bool done = batch && predictor_run_graph(sorting->predictor, batch, sorting->error);
    for (int i = 0; done && i < sorting->predictor->graph->outputs.count; i++)
        done = keep_output(sorting, i, ranks, rows);
    return done;
}

bool token_batches_run(Predictor *predictor, Arena *arena, TokenLines lines, Error *error)
{
    const Inputs *inputs = &predictor->model->inputs;
    int outputs = predictor->graph->outputs.count;
    Sorting sorting = {predictor,
                       lines,
                       arena,
                       arena_new_scratch(arena),
                       error,
                       inputs->items[0].type.shape.dims[1],
                       .results = NEW_ARRAY(arena, Tensor, outputs)};
    LIST_EACH (input, inputs)
        sorting.has_mask |= token_role(input->name) == ROLE_MASK;
    Rank *ranks = NEW_ARRAY(arena, Rank, lines.count);
    for (int64_t line = 0; line < lines.count; line++)
        ranks[line] = (Rank){lines.items[line].tokens.count, line};
    qsort(ranks, (size_t)lines.count, sizeof *ranks, by_length);
    for (int64_t first = 0, rows; first < lines.count; first += rows) {
        rows = count_batch(&sorting, ranks + first, lines.count - first);
        if (!run_batch(&sorting, ranks + first, rows))
            return false;
    }
    memcpy(predictor->outputs, sorting.results, (size_t)outputs * sizeof *sorting.results);
    return true;
}
