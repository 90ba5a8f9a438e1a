/* Moves a sample's layers together, and reads the arguments that geometric transforms share. */
#include "data/transforms/layer.h"

#include "data/dataset.h"
#include "data/transforms/normalize.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { RGBA = 4 };

bool sample_extent(Sample *sample, const Transform *wanted_by, Extent *extent)
{
    const Tensor *numbers = &sample->numbers;
    int rank = numbers->rank;
    if (sample->image.pixels)
        *extent = (Extent){sample->image.height, sample->image.width};
    else if (rank >= 2 && tensor_count(numbers) > 0 && tensor_count(numbers) <= MAX_IMAGE_PIXELS)
        *extent = (Extent){(int)numbers->sizes[rank - 2], (int)numbers->sizes[rank - 1]};
    else {
        sample_fail(sample, "%s needs an image, or numbers with a height and a width",
                    wanted_by->name);
        return false;
    }
    return !failed(sample->error);
}

double sample_within(Sample *sample, const double bounds[2])
{
    return bounds[0] + (bounds[1] - bounds[0]) * sample_uniform(sample);
}

static double fill_of(const Fill *fill, int64_t channel)
{
    return fill->numbers[fill->count > 1 ? channel : 0];
}

/* Pillow blends colours in proportion to their alpha. */
static void weigh_by_alpha(const Image *image, bool undo)
{
    uint8_t *pixel = image->pixels;
    for (int64_t i = 0; i < image_area(image); i++, pixel += RGBA) {
        for (int c = 0, alpha = pixel[3]; c < 3; c++) {
            int product = pixel[c] * alpha + 128;
            if (!undo)
                pixel[c] = (uint8_t)((product + (product >> 8)) >> 8);
            else if (alpha)
                pixel[c] = (uint8_t)min_i64(UINT8_MAX, UINT8_MAX * pixel[c] / alpha);
        }
    }
}

static void move_pixels(Sample *sample, Image *image, const Motion *motion)
{
    Layer from = {image->height, image->width,  image->channels,
                  false,         image->pixels, motion->interpolation};
    for (int c = 0; c < image->channels; c++)
        from.fill[c] = (uint8_t)fmin(fmax(fill_of(&motion->fill, c), 0), UINT8_MAX);
    Layer to = {(int)motion->height, (int)motion->width, image->channels};
    to.data =
        arena_buffer(sample->arena, (size_t)to.height * to.width * to.pixel_size, sample->error);
    if (!to.data)
        return;
    bool blends_alpha = image->channels == RGBA && from.interpolation != INTERPOLATION_NEAREST;
    if (blends_alpha)
        weigh_by_alpha(image, false);
    motion->move(motion->plan, &from, &to, sample);
    *image = (Image){to.height, to.width, image->channels, to.data};
    if (blends_alpha)
        weigh_by_alpha(image, true);
}

static void move_numbers(Sample *sample, Extent extent, int64_t channels, const Motion *motion)
{
    Tensor old = sample->numbers, form = old;
    form.sizes[old.rank - 2] = motion->height;
    form.sizes[old.rank - 1] = motion->width;
    if (!tensor_new(sample->arena, old.dtype, old.rank, form.sizes, &sample->numbers,
                    sample->error))
        return;
    Layer from = {extent.height, extent.width, sizeof(float),
                  true,          old.data,     motion->interpolation};
    Layer to = {(int)motion->height, (int)motion->width, sizeof(float), true, sample->numbers.data};
    for (int64_t plane = 0; plane < tensor_count(&old) / extent.height / extent.width; plane++) {
        int channel = (int)(plane % channels);
        float fill = (float)normalize_undo(sample, channel, fill_of(&motion->fill, channel));
        memcpy(from.fill, &fill, sizeof fill);
        motion->move(motion->plan, &from, &to, sample);
        from.data = layer_at(&from, from.height, 0);
        to.data = layer_at(&to, to.height, 0);
    }
}

static int64_t channels_of(const Sample *sample)
{
    const Tensor *numbers = &sample->numbers;
    if (sample->image.pixels)
        return sample->image.channels;
    return numbers->rank > 2 ? numbers->sizes[numbers->rank - 3] : 1;
}

void sample_move(Sample *sample, const Transform *by, Motion motion)
{
    Extent extent;
    if (!sample_extent(sample, by, &extent))
        return;
    int64_t channels = channels_of(sample);
    if (motion.height < 1 || motion.width < 1 || motion.height > MAX_IMAGE_PIXELS / motion.width)
        sample_fail(sample,
                    "it is %d pixels high and %d wide, and %s would make it %" PRId64 " by %" PRId64
                    "; change the transform, or leave the sample out",
                    extent.height, extent.width, by->name, motion.height, motion.width);
    if (motion.fill.count > 1 && motion.fill.count != channels)
        fail_at(sample->error, by->place,
                "%s's fill has %d numbers for %d channels; give one, or one a channel", by->name,
                motion.fill.count, (int)channels);
    if (motion.fill.count && sample->normalized_by.count)
        sample_numbers(sample);
    if (failed(sample->error))
        return;

    if (sample->image.pixels)
        move_pixels(sample, &sample->image, &motion);
    else
        move_numbers(sample, extent, channels, &motion);
    motion.interpolation = INTERPOLATION_NEAREST;
    motion.fill = (Fill){1, {MASK_IGNORED}};
    if (sample->mask.pixels)
        move_pixels(sample, &sample->mask, &motion);
}

/* Inlined for each size, so that a pixel is copied without a call. */
static inline __attribute__((always_inline)) void pick_pixels(uint8_t *to, const uint8_t *row,
                                                              const uint8_t *fill,
                                                              const int *columns, int count,
                                                              size_t size)
{
    for (int x = 0; x < count; x++)
        memcpy(to + x * size, row && columns[x] >= 0 ? row + columns[x] * size : fill, size);
}

void layer_pick(const Layer *from, const Layer *to, const int *rows, const int *columns)
{
    bool is_run = columns[0] >= 0;
    for (int x = 1; x < to->width; x++)
        is_run = is_run && columns[x] == columns[0] + x;
    for (int y = 0; y < to->height; y++) {
        const uint8_t *row = rows[y] < 0 ? NULL : layer_at(from, rows[y], 0);
        uint8_t *target = layer_at(to, y, 0);
        if (row && is_run)
            memcpy(target, layer_at(from, rows[y], columns[0]), (size_t)to->width * to->pixel_size);
        else if (to->pixel_size == 1)
            pick_pixels(target, row, from->fill, columns, to->width, 1);
        else if (to->pixel_size == 3)
            pick_pixels(target, row, from->fill, columns, to->width, 3);
        else
            pick_pixels(target, row, from->fill, columns, to->width, 4);
    }
}

/* ---- Arguments ---- */

static const char *const interpolations[] = {"nearest", "lanczos", "bilinear",      "bicubic",
                                             "box",     "hamming", "nearest-exact", NULL};
enum { NEAREST_EXACT = INTERPOLATION_HAMMING + 1 }; /* which is what Pillow means by the nearest */

static Object mode_name(Arguments *a)
{
    return object_string(interpolations[a->row->tag]);
}

const Native interpolation_modes[] = {
    {"NEAREST", mode_name, INTERPOLATION_NEAREST},   {"NEAREST_EXACT", mode_name, NEAREST_EXACT},
    {"BILINEAR", mode_name, INTERPOLATION_BILINEAR}, {"BICUBIC", mode_name, INTERPOLATION_BICUBIC},
    {"BOX", mode_name, INTERPOLATION_BOX},           {"HAMMING", mode_name, INTERPOLATION_HAMMING},
    {"LANCZOS", mode_name, INTERPOLATION_LANCZOS},   {0},
};

Interpolation arg_interpolation(Arguments *a)
{
    int64_t number = arg(a, "interpolation").kind == OBJECT_INT ? arg_int(a, "interpolation") : -1;
    if (number < 0 || number > INTERPOLATION_HAMMING)
        number = arg_choice(a, "interpolation", interpolations);
    return number < 0 || number == NEAREST_EXACT ? INTERPOLATION_NEAREST : (Interpolation)number;
}

Fill arg_fill(Arguments *a)
{
    Object given = arg(a, "fill");
    Fill fill = {object_is_sequence(given) ? given.sequence->count : 1};
    if (fill.count < 1 || fill.count > MOST_CHANNELS)
        refuse(a, "%s's fill must be one number, or one for each of up to %d channels", a->name,
               MOST_CHANNELS);
    else if (given.kind != OBJECT_NONE)
        arg_finite(a, "fill", fill.count, fill.numbers);
    return fill;
}

Extent arg_extent(Arguments *a)
{
    Ints size = arg_ints(a, "size", 2);
    for (int i = 0; i < 2; i++)
        if (size.items[i] < 1 || size.items[i] > LONGEST_SIDE)
            refuse(a, "%s's size must be from 1 to %d, not %" PRId64, a->name, LONGEST_SIDE,
                   size.items[i]);
    return (Extent){(int)size.items[0], (int)size.items[1]};
}
