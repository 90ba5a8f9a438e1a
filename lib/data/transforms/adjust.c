/* Adjusts colours, through a table of levels wherever one will do. The arithmetic rounds where
 * Pillow's does, since a later adjustment may magnify the smallest difference. */
#include "data/transforms/adjust.h"

#include <string.h>

enum { LEVELS = 256, WHITE = 255, COLOURS = 3 };
/* Compilers vectorise a loop more readily when they know its length. */
enum { RUN = 48 };

bool sample_is_adjustable(Sample *sample, const Transform *wanted_by)
{
    if (sample->normalized_by.count)
        fail_at(sample->error, wanted_by->place, "%s works on colours; put it before Normalize",
                wanted_by->name);
    return sample_image(sample, wanted_by) != NULL;
}

/* The channels less alpha. */
static int colours_of(const Image *image)
{
    return image->channels < COLOURS ? 1 : COLOURS;
}

static uint8_t grey_of(const uint8_t *pixel, int channels)
{
    return channels < COLOURS ? pixel[0] : pixel_luma(pixel);
}

static uint8_t clip(int level)
{
    return (uint8_t)(level < 0 ? 0 : level > WHITE ? WHITE : level);
}

/* ---- Tables ---- */

static void map_channel(Image *image, int channel, const uint8_t *table)
{
    int64_t step = image->channels, size = image_area(image) * step;
    uint8_t *pixels = image->pixels;
    for (int64_t i = channel; i < size; i += step)
        pixels[i] = table[pixels[i]];
}

static void map_colours(Image *image, const uint8_t *table)
{
    for (int channel = 0; channel < colours_of(image); channel++)
        map_channel(image, channel, table);
}

void adjust_posterize(Sample *sample, double bits)
{
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++)
        table[level] = (uint8_t)(level & (0xFF00 >> (int)bits));
    map_colours(&sample->image, table);
}

void adjust_solarize(Sample *sample, double threshold)
{
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++)
        table[level] = (uint8_t)(level < threshold ? level : WHITE - level);
    map_colours(&sample->image, table);
}

typedef struct {
    int64_t counts[LEVELS], total;
    int lowest, highest; /* of the levels that occur */
} Histogram;

/* Fills a table, or gives false to leave the channel as it is. */
typedef bool Spread(const Histogram *histogram, uint8_t *table);

static void spread_channels(Image *image, Spread *spread)
{
    int64_t step = image->channels, size = image_area(image) * step;
    for (int channel = 0; channel < colours_of(image); channel++) {
        Histogram histogram = {.total = image_area(image), .highest = WHITE};
        for (int64_t i = channel; i < size; i += step)
            histogram.counts[image->pixels[i]]++;
        while (!histogram.counts[histogram.lowest])
            histogram.lowest++;
        while (!histogram.counts[histogram.highest])
            histogram.highest--;
        uint8_t table[LEVELS];
        if (spread(&histogram, table))
            map_channel(image, channel, table);
    }
}

static bool stretch(const Histogram *histogram, uint8_t *table)
{
    if (histogram->lowest == histogram->highest)
        return false;
    double scale = (double)WHITE / (histogram->highest - histogram->lowest);
    for (int level = 0; level < LEVELS; level++)
        table[level] = clip((int)(level * scale - histogram->lowest * scale));
    return true;
}

static bool flatten(const Histogram *histogram, uint8_t *table)
{
    int64_t step = (histogram->total - histogram->counts[histogram->highest]) / WHITE;
    int64_t below = step / 2;
    for (int level = 0; step && level < LEVELS; below += histogram->counts[level++])
        table[level] = (uint8_t)min_i64(below / step, WHITE);
    return step > 0;
}

void adjust_autocontrast(Sample *sample, double amount)
{
    spread_channels(&sample->image, stretch);
}

void adjust_equalize(Sample *sample, double amount)
{
    spread_channels(&sample->image, flatten);
}

/* ---- Blends: base + factor * (level - base) ---- */

static uint8_t blend(int base, int level, float factor)
{
    return clip((int)((float)base + factor * (float)(level - base)));
}

/* Any more would give the same levels, and might overflow. */
static float factor_of(double amount)
{
    return (float)(amount < LEVELS ? amount : LEVELS);
}

static void blend_with_level(Image *image, int base, double factor)
{
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++)
        table[level] = blend(base, level, factor_of(factor));
    map_colours(image, table);
}

static void blend_with_levels(uint8_t *restrict levels, const uint8_t *restrict bases,
                              int64_t count, float factor)
{
    for (; count >= RUN; count -= RUN, levels += RUN, bases += RUN)
        for (int i = 0; i < RUN; i++)
            levels[i] = blend(bases[i], levels[i], factor);
    for (int i = 0; i < count; i++)
        levels[i] = blend(bases[i], levels[i], factor);
}

/* Room for a base to blend with. It begins as a copy, so what is not written will not change. */
static uint8_t *copy_pixels(Sample *sample)
{
    size_t size = (size_t)(image_area(&sample->image) * sample->image.channels);
    uint8_t *copy = arena_buffer(sample->arena, size, sample->error);
    return copy ? memcpy(copy, sample->image.pixels, size) : NULL;
}

void adjust_brightness(Sample *sample, double factor)
{
    blend_with_level(&sample->image, 0, factor);
}

void adjust_contrast(Sample *sample, double factor)
{
    Image *image = &sample->image;
    int64_t sum = 0, area = image_area(image);
    for (int64_t i = 0; i < area; i++)
        sum += grey_of(image->pixels + i * image->channels, image->channels);
    blend_with_level(image, (int)((sum + area / 2) / area), factor);
}

void adjust_saturation(Sample *sample, double factor)
{
    Image *image = &sample->image;
    int64_t step = image->channels, size = image_area(image) * step;
    uint8_t *greys = step < COLOURS ? NULL : copy_pixels(sample);
    if (!greys)
        return;
    for (uint8_t *pixel = greys; pixel < greys + size; pixel += step)
        pixel[0] = pixel[1] = pixel[2] = pixel_luma(pixel);
    blend_with_levels(image->pixels, greys, size, factor_of(factor));
}

/* The mean of a level, counted five times, and its eight neighbours. */
static inline uint8_t smooth_at(const uint8_t *at, int64_t across, int64_t down)
{
    const uint8_t *above = at - down, *below = at + down;
    uint16_t sum = (uint16_t)(above[-across] + above[0] + above[across] + at[-across] + 5 * at[0] +
                              at[across] + below[-across] + below[0] + below[across] + 6);
    return (uint8_t)(sum / 13);
}

static void smooth_row(uint8_t *restrict smooth, const uint8_t *restrict levels, int64_t across,
                       int64_t down)
{
    int64_t at = across, end = down - across;
    for (; at + RUN <= end; at += RUN)
        for (int i = 0; i < RUN; i++)
            smooth[at + i] = smooth_at(levels + at + i, across, down);
    for (; at < end; at++)
        smooth[at] = smooth_at(levels + at, across, down);
}

void adjust_sharpness(Sample *sample, double factor)
{
    Image *image = &sample->image;
    int64_t across = image->channels, down = across * image->width, size = down * image->height;
    uint8_t *smooth = copy_pixels(sample);
    if (!smooth)
        return;
    for (int64_t y = 1; y < image->height - 1; y++)
        smooth_row(smooth + y * down, image->pixels + y * down, across, down);
    for (int64_t alpha = COLOURS; across > COLOURS && alpha < size; alpha += across)
        smooth[alpha] = image->pixels[alpha];
    blend_with_levels(image->pixels, smooth, size, factor_of(factor));
}

/* ---- Hues and greys ---- */

/* From 0 to 255, for a pixel whose highest level is `value`, and `range` above its lowest. */
static int hue_of(const uint8_t *pixel, int value, int range)
{
    int top = pixel[0] == value ? 0 : pixel[1] == value ? 1 : 2;
    float before = (float)(value - pixel[(top + 2) % COLOURS]) / (float)range;
    float after = (float)(value - pixel[(top + 1) % COLOURS]) / (float)range;
    double turn = (float)(2.0 * top + before - after) / 6.0 + 1;
    return (int)((float)(turn < 1 ? turn : turn - 1) * 255.0);
}

/* How far each channel lies below the highest at this hue, from 0 to 1. */
static void find_depths(int hue, float *depths)
{
    int sixth = hue * 6 / WHITE, top = (sixth + 1) / 2;
    float part = (float)(hue * 6 % WHITE) / WHITE;
    depths[top % COLOURS] = 0;
    depths[(top + 1) % COLOURS] = sixth % 2 ? 1 : 1 - part;
    depths[(top + 2) % COLOURS] = sixth % 2 ? part : 1;
}

void adjust_hue(Sample *sample, double turn)
{
    Image *image = &sample->image;
    int64_t step = image->channels;
    if (step < COLOURS)
        return;
    float depths[LEVELS][COLOURS];
    for (int hue = 0; hue < LEVELS; hue++)
        find_depths((uint8_t)(hue + (int)(turn * WHITE)), depths[hue]);
    uint8_t *end = image->pixels + image_area(image) * step;
    for (uint8_t *pixel = image->pixels; pixel < end; pixel += step) {
        int value = (int)max_i64(max_i64(pixel[0], pixel[1]), pixel[2]);
        int range = value - (int)min_i64(min_i64(pixel[0], pixel[1]), pixel[2]);
        if (!range)
            continue;
        int saturation = (int)((float)range / (float)value * 255.0);
        const float *depth = depths[hue_of(pixel, value, range)];
        double span = value * saturation * (1.0 / WHITE), rounding = value + 0.5;
        for (int channel = 0; channel < COLOURS; channel++)
            pixel[channel] = (uint8_t)(rounding - span * depth[channel]);
    }
}

void adjust_to_grey(Sample *sample, int channels)
{
    const Image from = sample->image;
    int64_t area = image_area(&from);
    uint8_t *pixels = channels <= from.channels
                          ? from.pixels
                          : arena_buffer(sample->arena, (size_t)(area * channels), sample->error);
    if (!pixels)
        return;
    for (int64_t i = 0; i < area; i++) {
        uint8_t *pixel = pixels + i * channels;
        pixel[0] = grey_of(from.pixels + i * from.channels, from.channels);
        if (channels >= COLOURS)
            pixel[1] = pixel[2] = pixel[0];
    }
    sample->image.channels = channels;
    sample->image.pixels = pixels;
}
