/* Fits columns to inputs, and converts their rows. */
#include "data/feed.h"

#include <inttypes.h>
#include <string.h>

enum { CHUNK = 512 }; /* the elements that are converted at a time, on the stack */

/* A table is faster than dividing, and multiplying by 1 / 255 would not give PyTorch's bits. */
#define LEVELS_4(n) (n) / 255.0F, ((n) + 1) / 255.0F, ((n) + 2) / 255.0F, ((n) + 3) / 255.0F
#define LEVELS_16(n) LEVELS_4(n), LEVELS_4((n) + 4), LEVELS_4((n) + 8), LEVELS_4((n) + 12)
#define LEVELS_64(n) LEVELS_16(n), LEVELS_16((n) + 16), LEVELS_16((n) + 32), LEVELS_16((n) + 48)
static const float levels[256] = {LEVELS_64(0), LEVELS_64(64), LEVELS_64(128), LEVELS_64(192)};

void pixels_convert(void *target, DType dtype, const uint8_t *pixels, int64_t step, int64_t count)
{
    if (!dtype_is_float(dtype)) {
        dtype_convert(target, dtype, 1, pixels, DTYPE_UINT8, step, count);
        return;
    }
    float chunk[CHUNK];
    for (int64_t start = 0; start < count; start += CHUNK) {
        int64_t length = min_i64(CHUNK, count - start);
        void *place = (char *)target + start * dtype_size(dtype);
        float *numbers = dtype == DTYPE_FLOAT32 ? place : chunk;
        for (int64_t i = 0; i < length; i++)
            numbers[i] = levels[pixels[(start + i) * step]];
        if (numbers == chunk)
            dtype_convert(place, dtype, 1, chunk, DTYPE_FLOAT32, 1, length);
    }
}

/* Like dtype_convert, from any address. */
static void convert_unaligned(char *target, DType dtype, const char *source, DType source_dtype,
                              int64_t count)
{
    if (dtype == source_dtype) {
        memcpy(target, source, (size_t)(count * dtype_size(dtype)));
        return;
    }
    int64_t chunk[CHUNK], size = dtype_size(source_dtype);
    for (int64_t start = 0; start < count; start += CHUNK) {
        int64_t length = min_i64(CHUNK, count - start);
        memcpy(chunk, source + start * size, (size_t)(length * size));
        dtype_convert(target + start * dtype_size(dtype), dtype, 1, chunk, source_dtype, 1, length);
    }
}

static bool holds_pixels(const Column *column)
{
    return !column->name && column->samples.dtype == DTYPE_UINT8;
}

/* The elements in a row; a tensor of no dimensions is one row. */
static int64_t row_width(const Tensor *tensor)
{
    int64_t width = 1;
    for (int axis = 1; axis < tensor->rank; axis++)
        width *= tensor->sizes[axis];
    return width;
}

void *feed_view(const Feed *feed, int64_t row)
{
    const Tensor *samples = &feed->column->samples;
    int64_t width = row_width(samples);
    bool usable = samples->data && !feed->column->starts && samples->dtype == feed->form.dtype &&
                  width == row_width(&feed->form) &&
                  (uintptr_t)samples->data % (uintptr_t)dtype_size(samples->dtype) == 0;
    return usable ? tensor_at(samples, row * width) : NULL;
}

static void convert(const Feed *feed, int64_t start, int64_t count, void *target)
{
    const Tensor *samples = &feed->column->samples;
    if (holds_pixels(feed->column))
        pixels_convert(target, feed->form.dtype, tensor_at(samples, start), 1, count);
    else
        convert_unaligned(target, feed->form.dtype, tensor_at(samples, start), samples->dtype,
                          count);
}

/* An ignored label gives no class any weight. */
static void read_one_hot(const Feed *feed, int64_t row, int64_t count, float *target)
{
    memset(target, 0, (size_t)(count * feed->classes) * sizeof *target);
    for (int64_t i = 0; i < count; i++) {
        int64_t label = column_integer(feed->column, row + i);
        if (label != feed->ignored && label >= 0 && label < feed->classes)
            target[i * feed->classes + label] = 1;
    }
}

static void read_padded(const Feed *feed, int64_t row, int64_t count, char *target)
{
    const Column *column = feed->column;
    int64_t width = feed->form.sizes[1], size = dtype_size(feed->form.dtype);
    for (int64_t end = row + count; row < end; row++, target += width * size) {
        int64_t length = column_length(column, row);
        convert(feed, column->starts[row], length, target);
        dtype_convert(target + length * size, feed->form.dtype, 1, &column->padding, DTYPE_INT64, 0,
                      width - length);
    }
}

void feed_read(const Feed *feed, int64_t row, int64_t count, void *target)
{
    if (feed->column->starts) {
        read_padded(feed, row, count, target);
        return;
    }
    if (feed->is_one_hot) {
        read_one_hot(feed, row, count, target);
        return;
    }
    int64_t width = row_width(&feed->column->samples), wanted = row_width(&feed->form);
    if (width == wanted) {
        convert(feed, row * width, count * width, target);
        return;
    }
    /* A grey image fills each of the input's channels. */
    int64_t channels = wanted / width, plane = width * dtype_size(feed->form.dtype);
    for (int64_t i = 0; i < count * channels; i++)
        convert(feed, (row + i / channels) * width, width, (char *)target + i * plane);
}

const Feed *feeds_mask(const Dataset *dataset, const Feed *feeds, int count)
{
    for (int i = 0; dataset->decoder && dataset->decoder->has_masks && i < count; i++)
        if (feeds[i].column != dataset->decoded && !feeds[i].column->samples.data)
            return &feeds[i];
    return NULL;
}

void feed_check_mask(const Feed *feed, Sample *sample)
{
    const Image *mask = &sample->mask;
    uint8_t ignored =
        feed->ignored >= 0 && feed->ignored < MASK_IGNORED ? (uint8_t)feed->ignored : MASK_IGNORED;
    uint8_t highest = 0;
    for (int64_t i = 0, count = image_area(mask); i < count; i++) {
        uint8_t index =
            mask->pixels[i] == MASK_IGNORED || mask->pixels[i] == ignored ? 0 : mask->pixels[i];
        highest = index > highest ? index : highest;
    }
    if (feed->classes && highest >= feed->classes)
        sample_fail(sample,
                    "its mask has the index %d, but the model has %" PRId64 " classes, so indices "
                    "must run from 0 to %" PRId64 ", or be %d to be ignored",
                    highest, feed->classes, feed->classes - 1, MASK_IGNORED);
}

void feed_write_mask(const Feed *feed, const Sample *sample, void *target)
{
    const Image *mask = &sample->mask;
    int64_t count = image_area(mask), *labels = target;
    if (!feed->classes)
        dtype_convert(target, feed->form.dtype, 1, mask->pixels, DTYPE_UINT8, 1, count);
    for (int64_t i = 0; feed->classes && i < count; i++)
        labels[i] = mask->pixels[i] == MASK_IGNORED ? feed->ignored : mask->pixels[i];
}

bool dtype_holds_integer(DType dtype, int64_t value)
{
    int64_t narrow, back;
    dtype_convert(&narrow, dtype, 1, &value, DTYPE_INT64, 1, 1);
    dtype_convert(&back, DTYPE_INT64, 1, &narrow, dtype, 1, 1);
    return back == value;
}

static bool check_range(const Column *column, const Input *input, Error *error)
{
    DType dtype = input->type.dtype;
    for (int64_t i = 0, count = tensor_count(&column->samples); i < count; i++) {
        int64_t value = column_integer(column, i);
        if (!dtype_holds_integer(dtype, value))
            return fail(
                error,
                "%s: the value %" PRId64
                " does not fit the input '%s', which is %s; give that a wider dtype in [inputs]",
                column->file, value, input->name, dtype_names[dtype]);
    }
    return true;
}

static bool check_dtype(const Column *column, const Input *input, Error *error)
{
    DType from = column->samples.dtype, to = input->type.dtype;
    if (dtype_is_complex(to) || (dtype_is_float(to) && !dtype_is_complex(from)) ||
        dtype_promote(from, to) == to)
        return true;
    if (!dtype_is_inexact(from))
        return check_range(column, input, error);
    return fail(error, "%s: the input '%s' is %s but gets %s; save the array as %s", column->file,
                input->name, dtype_names[to], dtype_names[from], dtype_names[to]);
}

/* Gives images [n, h, w] the shape that the input asks for, where that means the same pixels. */
static void shape_images(Tensor *form, const Shape *shape)
{
    int64_t sizes[MAX_RANK] = {form->sizes[0]};
    if (form->rank == 3 && shape->rank == 4) {
        sizes[1] = dim_is(shape->dims[1], 3) ? 3 : 1;
        sizes[2] = form->sizes[1];
        sizes[3] = form->sizes[2];
        *form = tensor_wrap(form->dtype, 4, sizes, NULL);
    } else if (shape->rank == 2 && form->rank > 2) {
        sizes[1] = row_width(form);
        *form = tensor_wrap(form->dtype, 2, sizes, NULL);
    }
}

bool feed_bind_sizes(const Tensor *form, const Shape *shape, int first, Bindings *bindings)
{
    if (form->rank != shape->rank)
        return false;
    for (int axis = first; axis < form->rank; axis++) {
        Dim dim = dim_substitute(shape->dims[axis], bindings);
        if (dim_is_known(dim)) {
            if (dim.constant != form->sizes[axis])
                return false;
        } else if (form->sizes[axis] == 0 || bindings->count == MAX_SYMBOLS) {
            return false;
        } else {
            bindings->symbols[bindings->count] = dim;
            bindings->sizes[bindings->count++] = form->sizes[axis];
        }
    }
    return true;
}

static bool fit_sequences(const Input *input, Feed *feed, Error *error)
{
    const Column *column = feed->column;
    Dim length = input->type.shape.dims[1];
    feed->varies = !dim_is_known(length);
    if (feed->varies)
        return true;
    if (length.constant < column_width(column))
        return fail_usage(error,
                          "%s: the input '%s' takes %" PRId64 " tokens but gets up to %" PRId64
                          "; give the dataset max_length=%" PRId64,
                          column->file, input->name, length.constant, column_width(column),
                          length.constant);
    feed->form =
        tensor_wrap(feed->form.dtype, 2, (int64_t[]){feed->form.sizes[0], length.constant}, NULL);
    return true;
}

bool feed_fit(Arena *arena, const Column *column, const Input *input, int first, Bindings *bindings,
              Feed *feed, Error *error)
{
    const Tensor *samples = &column->samples;
    const Shape *shape = &input->type.shape;
    *feed = (Feed){column, tensor_wrap(input->type.dtype, samples->rank, samples->sizes, NULL)};
    if (column->starts && shape->rank == 2)
        return fit_sequences(input, feed, error) && check_dtype(column, input, error);
    if (!column->name && samples->data)
        shape_images(&feed->form, shape);
    Shape expected = shape_substitute(shape, bindings);
    if (feed_bind_sizes(&feed->form, shape, first, bindings))
        return check_dtype(column, input, error);

    Shape got = shape_of(samples->rank, samples->sizes);
    bool lacks_rows = got.rank + 1 == shape->rank;
    return fail(error, "%s: the input '%s' has the shape %s but gets %s%s", column->file,
                input->name, shape_text(arena, &expected), shape_text(arena, &got),
                lacks_rows ? "; add the missing dimension to the array"
                           : "; reshape the data, or change the input");
}

static const Column *find_column(Arena *arena, const Dataset *dataset, const Inputs *inputs,
                                 const char *name, Error *error)
{
    const Column *named = dataset_column(dataset, name), *first = &dataset->columns.items[0];
    if (named)
        return named;
    if (!first->name && inputs->count == 1)
        return first;
    Text names = {.arena = arena};
    LIST_EACH (column, &dataset->columns)
        text_append(&names, "%s%s", names.length ? ", " : "",
                    column->name ? column->name : "images");
    fail(error, "%s has nothing for the model's input '%s'; it holds %s", dataset->name, name,
         text_string(&names));
    return NULL;
}

bool feed_inputs(Arena *arena, const Dataset *dataset, const Inputs *inputs, Bindings *bindings,
                 Feed *feeds, Error *error)
{
    for (int i = 0; i < inputs->count; i++) {
        const Input *input = &inputs->items[i];
        const Column *column = find_column(arena, dataset, inputs, input->name, error);
        if (!column || !feed_fit(arena, column, input, 1, bindings, &feeds[i], error))
            return false;
    }
    return true;
}
