/* The Text dataset: windows on a stream of tokens, each with the next tokens as its target.
 *
 * The tokens are stored once. Both columns are that stream, cut into rows of `context`, and the
 * target's begins a token later:
 *
 *     training part, padding | held-out tail, padding
 *
 * A row whose window would reach the padding is no sample, so none crosses the cut. */
#include "base/spool.h"
#include "data/sets/text_spec.h"

#include <ctype.h>
#include <inttypes.h>

enum { USUAL_CONTEXT = 128, PIECE = 1 << 16 };

typedef struct {
    TextState state;
    Spool *spool;
    DType dtype;
    int64_t rows;    /* so far */
    int64_t unknown; /* tokens so far */
} Stream;

/* The start of the character that holds this byte. */
static size_t character_start(const File *text, size_t at)
{
    while (at > 0 && at < text->size && (text->data[at] & 0xC0) == 0x80)
        at--;
    return at;
}

/* A piece ends before a lone space between words if it can, since no token reaches over that. */
static size_t piece_end(const File *text, size_t start)
{
    if (text->size - start <= PIECE)
        return text->size;
    for (size_t at = start + PIECE; at > start + PIECE / 2; at--)
        if (text->data[at - 1] == ' ' && isalpha(text->data[at]) && isalpha(text->data[at - 2]))
            return at - 1;
    return character_start(text, start + PIECE);
}

static File part_of(const File *text, size_t start, size_t end)
{
    return (File){text->name, text->data + start, end - start};
}

static void append_tokens(Stream *stream, Arena *scratch, Tokens tokens, Error *error)
{
    size_t size = (size_t)(tokens.count * dtype_size(stream->dtype));
    void *stored = arena_buffer(scratch, size, error);
    if (failed(error))
        return;
    dtype_convert(stored, stream->dtype, 1, tokens.items, DTYPE_INT32, 1, tokens.count);
    spool_append(stream->spool, stored, size, error);
}

/* Adds a part, and pads it to the end of a row. It gives the number of its tokens. */
static int64_t append_part(Stream *stream, const File *part, Error *error)
{
    const Tokenizer *tokenizer = stream->state.tokenizer;
    Arena *scratch = arena_new();
    int64_t count = 0, context = stream->state.context;
    for (size_t at = 0, end; at < part->size && !failed(error); at = end) {
        end = piece_end(part, at);
        Tokens tokens;
        tokenizer_encode(scratch, tokenizer, (const char *)part->data + at, end - at, &tokens,
                         error);
        append_tokens(stream, scratch, tokens, error);
        for (int64_t i = 0; i < tokens.count; i++)
            stream->unknown += tokens.items[i] == tokenizer->unknown;
        count += tokens.count;
        arena_clear(scratch);
    }
    int64_t padding = context - count % context;
    int32_t *zeros = arena_buffer(scratch, (size_t)padding * sizeof *zeros, error);
    append_tokens(stream, scratch, (Tokens){zeros, padding}, error);
    stream->rows += (count + padding) / context;
    arena_free(scratch);
    return count;
}

/* The windows that lie wholly within a part, targets and all. There must be one. */
static int64_t count_windows(const Stream *stream, int64_t tokens, const char *title,
                             const char *cure, Error *error)
{
    int64_t context = stream->state.context;
    if (tokens <= context)
        fail_usage(error,
                   "%s has %" PRId64 " tokens, and a context of %" PRId64 " needs %" PRId64 "; %s",
                   title, tokens, context, context + 1, cure);
    return failed(error) ? 0 : (tokens - 1) / context;
}

static void add_columns(const Opening *opening, Stream *stream, Dataset *dataset)
{
    /* The target's last row ends a token later. */
    File stored;
    int64_t size = dtype_size(stream->dtype), sizes[] = {stream->rows, stream->state.context};
    if (!spool_append(stream->spool, &(int32_t){0}, (size_t)size, opening->error) ||
        !spool_finish(stream->spool, &stored, opening->error))
        return;
    const char *names[] = {opening->inputs->items[0].name, TARGET};
    for (int i = 0; i < COUNT_OF(names); i++) {
        Tensor samples = tensor_wrap(stream->dtype, 2, sizes, (void *)(stored.data + i * size));
        dataset_add(opening->arena, dataset, (Column){names[i], dataset->name, samples},
                    opening->error);
    }
}

/* Lists the first `kept` rows, and then `held` from the tail's first. */
static void choose_rows(const Opening *opening, int64_t kept, int64_t tail_row, int64_t held,
                        Dataset *dataset)
{
    dataset->count = kept + held;
    if (!held)
        return;
    int64_t *rows =
        arena_buffer(opening->arena, (size_t)dataset->count * sizeof *rows, opening->error);
    bool *held_out = arena_buffer(opening->arena, (size_t)(tail_row + held), opening->error);
    if (failed(opening->error))
        return;
    for (int64_t i = 0; i < dataset->count; i++)
        rows[i] = i < kept ? i : tail_row + i - kept;
    for (int64_t row = kept; row < tail_row + held; row++)
        held_out[row] = true;
    dataset->rows = rows;
    dataset->held_out = held_out;
}

/* A model that is only being run can take a text that is shorter than its context, as one window.
 */
static bool takes_short_text(const Opening *opening)
{
    const Shape *shape = &opening->inputs->items[0].type.shape;
    return !opening->learns && opening->valid_fraction == 0 && shape->rank == 2 &&
           !dim_is_known(shape->dims[1]);
}

static Dataset *cut_into_windows(const TextSpec *spec, const Opening *opening, const File *text)
{
    Arena *arena = opening->arena;
    Error *error = opening->error;
    bool splits = opening->valid_fraction > 0;
    size_t cut =
        character_start(text, text->size - (size_t)(opening->valid_fraction * (double)text->size));
    File head = part_of(text, 0, cut), tail = part_of(text, cut, text->size);
    Dataset *dataset = NEW(arena, Dataset);
    dataset->name = text_copy(arena, text->name);
    Stream stream = {text_spec_begin(spec, opening, USUAL_CONTEXT),
                     spool_new(arena, dataset->name)};
    if (!text_spec_finish(spec, opening, &head, &stream.state))
        return NULL;
    stream.dtype = tokenizer_dtype(stream.state.tokenizer);

    int64_t tokens = append_part(&stream, &head, error), tail_row = stream.rows, held = 0;
    if (tokens > 1 && tokens <= stream.state.context && takes_short_text(opening))
        return cut_into_windows(&(TextSpec){spec->base, tokens - 1, spec->tokenizer}, opening,
                                text);
    const char *title =
        text_format(arena, "%s%s", splits ? "the training part of " : "", head.name);
    int64_t kept = count_windows(&stream, tokens, title, "lower context, or add text", error);
    if (splits)
        held = count_windows(&stream, append_part(&stream, &tail, error),
                             text_format(arena, "the held-out tail of %s", tail.name),
                             "lower context, or raise valid", error);
    if (failed(error))
        return NULL;
    add_columns(opening, &stream, dataset);
    choose_rows(opening, kept, tail_row, held, dataset);
    dataset->last_start = tokens - 1 - stream.state.context;
    if (stream.unknown && opening->listener)
        opening->listener(text_format(arena,
                                      "%s: characters that the vocabulary lacks are read as "
                                      "the unknown token: %" PRId64 " in all",
                                      text->name, stream.unknown));
    return failed(error) ? NULL : dataset;
}

static Dataset *open_text(const DatasetSpec *spec, const Opening *opening)
{
    const Inputs *inputs = opening->inputs;
    if (inputs->count != 1 || dtype_is_float(inputs->items[0].type.dtype)) {
        fail_usage(opening->error, "Text feeds one input of integers; write tokens = "
                                   "int64[batch, time] in [inputs]");
        return NULL;
    }
    Arena *scratch = arena_new();
    File file, text;
    Dataset *dataset = file_read(scratch, spec->path, &file, opening->error) &&
                               text_file_read(scratch, &file, &text, opening->error)
                           ? cut_into_windows((const TextSpec *)spec, opening, &text)
                           : NULL;
    arena_free(scratch);
    return dataset;
}

static Object text(Arguments *a)
{
    TextSpec spec = {{open_text, &text_medium, arg_path(a, "path"), sizeof spec, .teaches = true}};
    text_spec_read(a, "context", &spec);
    return dataset_object(a, &spec.base);
}

const Native text_datasets[] = {
    {"Text(path, context=None, tokenizer=None)", text},
    {0},
};
