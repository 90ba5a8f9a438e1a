/* What the image decoders share with image.c, which finishes their work. */
#pragma once

#include "io/image/image.h"

typedef struct {
    Image image;       /* as stored: not yet turned upright */
    int orientation;   /* as EXIF numbers them; 0 when the file does not say */
    Interest interest; /* given to the decoder, which may leave the rest black */
} Decoded;

/* Each gives the fewest of 1, 3 or 4 channels that hold the colours. Errors do not name the file.
 */
bool png_decode(Arena *arena, const File *file, Decoded *decoded, Error *error);
bool jpeg_decode(Arena *arena, const File *file, Decoded *decoded, Error *error);
bool webp_decode(Arena *arena, const File *file, Decoded *decoded, Error *error);
/* As image_read_mask has it. */
bool png_decode_mask(Arena *arena, const File *file, Decoded *decoded, Error *error);

/* Checks a size from a file, and allocates black pixels. */
bool image_new(Arena *arena, int64_t height, int64_t width, int channels, Image *image,
               Error *error);

static inline uint8_t *image_row(const Image *image, int y)
{
    return image->pixels + (size_t)y * (size_t)image->width * (size_t)image->channels;
}
