/* Images as 8-bit pixels, from PNG, JPEG and WebP files. */
#pragma once

#include "base/file.h"
#include "io/image/region.h"

/* Larger images are refused, as they are by Pillow. */
enum { MAX_IMAGE_PIXELS = 178956970 };

typedef struct {
    int height, width;
    int channels;    /* 1 is grey, 3 is RGB and 4 is RGBA */
    uint8_t *pixels; /* [height, width, channels] */
} Image;

static inline int64_t image_area(const Image *image)
{
    return (int64_t)image->height * image->width;
}

/* ITU-R 601 luma, in Pillow's fixed point. */
static inline uint8_t pixel_luma(const uint8_t *rgb)
{
    return (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16);
}

bool is_png(const File *file);
bool is_jpeg(const File *file);
bool is_webp(const File *file);
bool is_known_image(const File *file);

/* Decodes to 1, 3 or 4 channels; or, for 0, to the fewest of these that hold the file's colours.
 * The pixels are those of Pillow's exif_transpose and then convert("L"), "RGB" or "RGBA", except
 * that 16-bit grey is scaled, as 16-bit colour is, where Pillow clips it to white.
 *
 * Any thread may call it, with an arena of its own. */
bool image_read(Arena *arena, const File *file, int channels, Image *image, Error *error);
/* The same, but it may leave black what is of no interest. */
bool image_read_part(Arena *arena, const File *file, int channels, Interest interest, Image *image,
                     Error *error);
/* Decodes a PNG to one channel of the numbers that it stores, upright: a palette's indices or the
 * grey values, unscaled. One in colour, or with a number above 255, is refused. */
bool image_read_mask(Arena *arena, const File *file, Image *mask, Error *error);
/* Gives it 1, 3 or 4 channels, as image_read would have. */
bool image_convert(Arena *arena, Image *image, int channels, Error *error);
