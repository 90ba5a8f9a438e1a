/* Encodes palette images with libpng. */
#include "io/image/png_write.h"

#include "base/library.h"

#include <png.h>

#define FUNCTIONS(X) X(png_image_write_to_stdio)
LIBRARY(libpng, FUNCTIONS, "libpng", "libpng16.so.16");

enum { COLOURS = 256 };

/* The bits of an index are dealt out to red, green and blue, from their highest down. */
static void fill_palette(uint8_t palette[COLOURS][3])
{
    for (int index = 0; index < COLOURS; index++)
        for (int bit = 0; bit < 8; bit++)
            palette[index][bit % 3] |= (uint8_t)((index >> bit & 1) << (7 - bit / 3));
}

bool png_write_indices(const char *path, const Image *indices, Error *error)
{
    uint8_t palette[COLOURS][3] = {{0}};
    fill_palette(palette);
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)indices->width,
                     .height = (png_uint_32)indices->height,
                     .format = PNG_FORMAT_RGB_COLORMAP,
                     .flags = PNG_IMAGE_FLAG_FAST,
                     .colormap_entries = COLOURS};
    Arena *arena = arena_new();
    Output *output = library_open(&libpng_library, error) ? output_open(arena, path, error) : NULL;
    bool done =
        output &&
        (libpng.png_image_write_to_stdio(&png, output->stream, 0, indices->pixels, 0, palette) ||
         fail(error, "cannot write %s: %s", path, png.message)) &&
        output_commit(output, error);
    arena_free(arena);
    return done;
}
