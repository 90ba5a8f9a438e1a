/* Turns decoded images upright and converts their colours, as Pillow does. */
#include "io/image/image.h"

#include "io/image/decoder.h"

#include <inttypes.h>

/* How to walk the stored image so as to meet its pixels in upright order. */
static const struct {
    bool transposed, from_right, from_bottom;
} orientations[9] = {
    [2] = {.from_right = true},
    [3] = {.from_right = true, .from_bottom = true},
    [4] = {.from_bottom = true},
    [5] = {.transposed = true},
    [6] = {.transposed = true, .from_bottom = true},
    [7] = {.transposed = true, .from_right = true, .from_bottom = true},
    [8] = {.transposed = true, .from_right = true},
};

bool image_new(Arena *arena, int64_t height, int64_t width, int channels, Image *image,
               Error *error)
{
    if (height * width > MAX_IMAGE_PIXELS)
        return fail(error, "%" PRId64 " x %" PRId64 " is over %d pixels; scale the image down",
                    width, height, MAX_IMAGE_PIXELS);
    *image = (Image){(int)height, (int)width, channels,
                     arena_buffer(arena, (size_t)(height * width * channels), error)};
    return image->pixels;
}

/* Fills a row of `target` from pixels that are `step` bytes apart. */
static void convert_row(const Image *target, int y, const uint8_t *source, int channels,
                        ptrdiff_t step)
{
    uint8_t *pixel = image_row(target, y);
    int width = target->width, wanted = target->channels;
    bool grey = channels == 1;
    for (int x = 0; x < width; x++, pixel += wanted) {
        const uint8_t *stored = source + x * step;
        if (wanted == 1) {
            pixel[0] = grey ? stored[0] : pixel_luma(stored);
            continue;
        }
        pixel[0] = stored[0];
        pixel[1] = stored[grey ? 0 : 1];
        pixel[2] = stored[grey ? 0 : 2];
        if (wanted == 4)
            pixel[3] = channels == 4 ? stored[3] : UINT8_MAX;
    }
}

static bool finish(Arena *arena, const Decoded *decoded, int channels, Image *image, Error *error)
{
    const Image *stored = &decoded->image;
    const uint8_t *corner = stored->pixels;
    ptrdiff_t across = stored->channels, down = across * stored->width;
    if (orientations[decoded->orientation].from_right) {
        corner += across * (stored->width - 1);
        across = -across;
    }
    if (orientations[decoded->orientation].from_bottom) {
        corner += down * (stored->height - 1);
        down = -down;
    }
    bool transposed = orientations[decoded->orientation].transposed;
    if (!image_new(arena, transposed ? stored->width : stored->height,
                   transposed ? stored->height : stored->width, channels, image, error))
        return false;
    for (int y = 0; y < image->height; y++)
        convert_row(image, y, corner + y * (transposed ? across : down), stored->channels,
                    transposed ? down : across);
    return true;
}

bool image_convert(Arena *arena, Image *image, int channels, Error *error)
{
    return channels == image->channels || finish(arena, &(Decoded){*image}, channels, image, error);
}

bool is_known_image(const File *file)
{
    return is_png(file) || is_jpeg(file) || is_webp(file);
}

typedef bool Decode(Arena *arena, const File *file, Decoded *decoded, Error *error);

static bool decode_any(Arena *arena, const File *file, Decoded *decoded, Error *error)
{
    if (is_png(file))
        return png_decode(arena, file, decoded, error);
    if (is_jpeg(file))
        return jpeg_decode(arena, file, decoded, error);
    if (is_webp(file))
        return webp_decode(arena, file, decoded, error);
    fail(error, file->size ? "this is not a PNG, JPEG or WebP image; convert it to one"
                           : "the file is empty");
    return false;
}

static bool decode_mask(Arena *arena, const File *file, Decoded *decoded, Error *error)
{
    if (is_png(file))
        return png_decode_mask(arena, file, decoded, error);
    fail(
        error,
        "this is not a PNG image, which a mask must be to keep its values exactly; save it as one");
    return false;
}

static bool read_upright(Arena *arena, const File *file, Decode *decode, int channels,
                         Interest interest, Image *image, Error *error)
{
    Arena *scratch = arena_new_beside(arena);
    Decoded decoded = {.interest = interest};
    bool done = decode(scratch, file, &decoded, error);
    if (!done)
        error_blame_memory(error);
    channels = channels ? channels : decoded.image.channels;
    if (done && channels == decoded.image.channels && decoded.orientation <= 1) {
        *image = decoded.image;
        arena_adopt(arena, scratch);
        return true;
    }
    done = done && finish(arena, &decoded, channels, image, error);
    arena_free(scratch);
    return done || error_prefix(error, "%s", file->name);
}

bool image_read(Arena *arena, const File *file, int channels, Image *image, Error *error)
{
    return image_read_part(arena, file, channels, (Interest){0}, image, error);
}

bool image_read_part(Arena *arena, const File *file, int channels, Interest interest, Image *image,
                     Error *error)
{
    return read_upright(arena, file, decode_any, channels, interest, image, error);
}

bool image_read_mask(Arena *arena, const File *file, Image *mask, Error *error)
{
    return read_upright(arena, file, decode_mask, 1, (Interest){0}, mask, error);
}
