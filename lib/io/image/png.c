/* Decodes PNG images with libpng. */
#include "base/library.h"
#include "base/text.h"
#include "io/bytes.h"
#include "io/image/decoder.h"
#include "io/image/exif.h"

#include <png.h>
#include <setjmp.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(png_create_info_struct) X(png_create_read_struct) X(png_destroy_read_struct) \
    X(png_get_channels) X(png_get_color_type) X(png_get_eXIf_1) X(png_get_error_ptr) \
    X(png_get_image_height) X(png_get_image_width) X(png_get_text) X(png_get_valid) \
    X(png_read_end) X(png_read_info) X(png_read_row) X(png_read_update_info) X(png_set_expand) \
    X(png_set_gray_to_rgb) X(png_set_interlace_handling) X(png_set_read_fn) X(png_set_strip_16) \
    X(png_get_bit_depth) X(png_set_packing) X(png_set_strip_alpha) \
    X(png_set_chunk_cache_max)
/* clang-format on */
LIBRARY(libpng, FUNCTIONS, "libpng", "libpng16.so.16");

/* Of text and the like, each of which may inflate to 8 MB. Later ones are passed over. */
enum { MAX_KEPT_CHUNKS = 64 };

/* libpng reports errors by a jump, so all that must survive one is kept here. */
typedef struct {
    png_structp png;
    png_infop info;
    File rest;
    bool is_mask, has_pixels;
    int value_size; /* in bytes */
    jmp_buf escape;
    Error cause;
} Codec;

bool is_png(const File *file)
{
    return STARTS_WITH(file, "\x89PNG\r\n\x1a\n");
}

static void on_error(png_structp png, const char *message)
{
    Codec *codec = libpng.png_get_error_ptr(png);
    fail(&codec->cause, "%s", message);
    longjmp(codec->escape, 1);
}

static void on_warning(png_structp png, const char *message)
{
}

static void on_read(png_structp png, png_bytep data, size_t size)
{
    Codec *codec = libpng.png_get_error_ptr(png);
    if (size > codec->rest.size)
        on_error(png, "it is cut short");
    memcpy(data, codec->rest.data, size);
    codec->rest = file_from(&codec->rest, size);
}

static void ask_for_colours(png_structp png, png_infop info)
{
    libpng.png_set_expand(png);
    libpng.png_set_strip_16(png);
    if (libpng.png_get_color_type(png, info) != PNG_COLOR_TYPE_GRAY ||
        libpng.png_get_valid(png, info, PNG_INFO_tRNS))
        libpng.png_set_gray_to_rgb(png);
}

static void ask_for_values(png_structp png, png_infop info)
{
    libpng.png_set_packing(png);
    libpng.png_set_strip_alpha(png);
}

static void read_pixels(Arena *arena, Codec *codec, Image *image, Error *error)
{
    png_structp png = codec->png;
    png_infop info = codec->info;
    libpng.png_set_read_fn(png, NULL, on_read);
    libpng.png_set_chunk_cache_max(png, MAX_KEPT_CHUNKS);
    libpng.png_read_info(png, info);
    (codec->is_mask ? ask_for_values : ask_for_colours)(png, info);
    int passes = libpng.png_set_interlace_handling(png);
    libpng.png_read_update_info(png, info);
    codec->value_size = libpng.png_get_bit_depth(png, info) / 8;
    if (!image_new(arena, libpng.png_get_image_height(png, info),
                   libpng.png_get_image_width(png, info),
                   libpng.png_get_channels(png, info) * codec->value_size, image, error))
        return;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->height; y++)
            libpng.png_read_row(png, image_row(image, y), NULL);
    codec->has_pixels = true;
    libpng.png_read_end(png, info); /* metadata may follow the pixels */
}

/* As in Pillow, damage after the last pixel does not count. */
static bool try_to_read(Arena *arena, Codec *codec, Image *image, Error *error)
{
    if (setjmp(codec->escape) == 0)
        read_pixels(arena, codec, image, error);
    return codec->has_pixels || fail(error, "the PNG image is damaged: %s", codec->cause.message);
}

static int orientation_of(const Codec *codec)
{
    png_uint_32 size;
    png_bytep exif;
    int orientation = 0, count = 0;
    if (libpng.png_get_eXIf_1(codec->png, codec->info, &size, &exif) && exif)
        orientation = exif_orientation((File){.data = exif, .size = size});
    png_textp texts;
    libpng.png_get_text(codec->png, codec->info, &texts, &count);
    for (int i = 0; i < count && !orientation; i++)
        if (text_equal(texts[i].key, "XML:com.adobe.xmp"))
            orientation = xmp_orientation(
                (File){.data = (const uint8_t *)texts[i].text, .size = strlen(texts[i].text)});
    return orientation;
}

/* Leaves one byte a pixel. Drawing programs save greys as colours, which is no fault. */
static bool narrow_to_indices(Image *image, int value_size, Error *error)
{
    size_t area = (size_t)image->height * (size_t)image->width;
    for (size_t i = 0; i < area && image->channels > 1; i++) {
        const uint8_t *pixel = image->pixels + i * (size_t)image->channels;
        uint64_t index = load_big(pixel, value_size);
        for (int at = value_size; at < image->channels; at += value_size)
            if (load_big(pixel + at, value_size) != index)
                return fail(error,
                            "this mask holds colours, not class indices; save it as a grey PNG of "
                            "the indices, or with a palette in the order of the classes");
        if (index > UINT8_MAX)
            return fail(error,
                        "this mask holds the value %d, but class indices run from 0 to 254; save "
                        "it with 8 bits, and 255 where there is no class",
                        (int)index);
        image->pixels[i] = (uint8_t)index;
    }
    image->channels = 1;
    return true;
}

static bool decode(Arena *arena, const File *file, bool is_mask, Decoded *decoded, Error *error)
{
    if (!library_open(&libpng_library, error))
        return false;
    Codec codec = {.rest = *file, .is_mask = is_mask};
    codec.png = libpng.png_create_read_struct(PNG_LIBPNG_VER_STRING, &codec, on_error, on_warning);
    codec.info = libpng.png_create_info_struct(codec.png);
    bool done = codec.info ? try_to_read(arena, &codec, &decoded->image, error)
                           : fail(error, "libpng cannot start");
    if (done)
        decoded->orientation = orientation_of(&codec);
    libpng.png_destroy_read_struct(&codec.png, &codec.info, NULL);
    return done && (!is_mask || narrow_to_indices(&decoded->image, codec.value_size, error));
}

bool png_decode(Arena *arena, const File *file, Decoded *decoded, Error *error)
{
    return decode(arena, file, false, decoded, error);
}

bool png_decode_mask(Arena *arena, const File *file, Decoded *decoded, Error *error)
{
    return decode(arena, file, true, decoded, error);
}
