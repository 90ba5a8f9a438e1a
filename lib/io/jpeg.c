/* Decodes JPEG images with libjpeg-turbo, under the settings that Pillow uses. */
#include "base/library.h"
#include "io/bytes.h"
#include "io/decoder.h"
#include "io/exif.h"

#include <jpeglib.h>
#include <setjmp.h>

#include <jerror.h>

/* The library's structures differ between versions, so only the one compiled against will do. */
#if JPEG_LIB_VERSION == 62
#define LIBJPEG_FILE "libjpeg.so.62"
#elif JPEG_LIB_VERSION == 70
#define LIBJPEG_FILE "libjpeg.so.7"
#elif JPEG_LIB_VERSION == 80
#define LIBJPEG_FILE "libjpeg.so.8"
#else
#define LIBJPEG_FILE "libjpeg.so.9"
#endif

/* clang-format off */
#define FUNCTIONS(X) \
    X(jpeg_CreateDecompress) X(jpeg_destroy_decompress) X(jpeg_mem_src) X(jpeg_read_header) \
    X(jpeg_read_scanlines) X(jpeg_save_markers) X(jpeg_start_decompress) X(jpeg_std_error)
/* clang-format on */
LIBRARY(libjpeg, FUNCTIONS, "libjpeg-turbo", LIBJPEG_FILE);

enum { METADATA_MARKER = JPEG_APP0 + 1, LONGEST_MARKER = 0xffff, INKS = 4 };

/* libjpeg reports errors by a jump, so all that must survive one is kept here. */
typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr handlers;
    jmp_buf escape;
    Error *error;
} Decoder;

bool is_jpeg(const File *file)
{
    return STARTS_WITH(file, "\xff\xd8\xff");
}

static void on_error(j_common_ptr jpeg)
{
    Decoder *decoder = jpeg->client_data;
    char message[JMSG_LENGTH_MAX] = "it is cut short";
    if (jpeg->err->msg_code != JWRN_JPEG_EOF)
        jpeg->err->format_message(jpeg, message);
    fail(decoder->error, "the JPEG image is damaged: %s", message);
    longjmp(decoder->escape, 1);
}

/* libjpeg would finish a cut image in grey. Lesser flaws are common, and Pillow lets them pass. */
static void on_message(j_common_ptr jpeg, int level)
{
    if (jpeg->err->msg_code == JWRN_JPEG_EOF)
        on_error(jpeg);
}

static int orientation_of(const struct jpeg_decompress_struct *jpeg)
{
    int exif = 0, xmp = 0;
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        File block = {.data = marker->data, .size = marker->data_length};
        if (STARTS_WITH(&block, "http://ns.adobe.com/xap/1.0/"))
            xmp = xmp_orientation(block);
        else if (!exif)
            exif = exif_orientation(block);
    }
    return exif ? exif : xmp;
}

/* Adobe's programs, which make such files, store each ink inverted. */
static void inks_to_rgb(uint8_t *rgb, const uint8_t *inks, int width)
{
    for (int x = 0; x < width; x++, inks += INKS) {
        for (int c = 0; c < 3; c++) {
            int absorbed = (UINT8_MAX - inks[c]) * inks[3] + 128;
            *rgb++ = (uint8_t)(inks[3] - ((absorbed + (absorbed >> 8)) >> 8));
        }
    }
}

static bool read_image(Arena *arena, Decoder *decoder, const File *file, Decoded *decoded)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    libjpeg.jpeg_CreateDecompress(jpeg, JPEG_LIB_VERSION, sizeof *jpeg);
    libjpeg.jpeg_mem_src(jpeg, file->data, file->size);
    libjpeg.jpeg_save_markers(jpeg, METADATA_MARKER, LONGEST_MARKER);
    libjpeg.jpeg_read_header(jpeg, TRUE);
    decoded->orientation = orientation_of(jpeg);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return fail(decoder->error, "the JPEG image is not grey, RGB or CMYK; convert it");

    Image *image = &decoded->image;
    int channels = jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3;
    if (!image_new(arena, jpeg->image_height, jpeg->image_width, channels, image, decoder->error))
        return false;
    bool has_inks = jpeg->out_color_space == JCS_CMYK;
    uint8_t *inks = has_inks ? arena_alloc(arena, (size_t)image->width * INKS) : NULL;
    libjpeg.jpeg_start_decompress(jpeg);
    for (int y = 0; y < image->height; y++) {
        uint8_t *row = inks ? inks : image_row(image, y);
        libjpeg.jpeg_read_scanlines(jpeg, &row, 1);
        if (inks)
            inks_to_rgb(image_row(image, y), inks, image->width);
    }
    return true;
}

static bool try_to_read(Arena *arena, Decoder *decoder, const File *file, Decoded *decoded)
{
    if (setjmp(decoder->escape) != 0)
        return false;
    return read_image(arena, decoder, file, decoded);
}

bool jpeg_decode(Arena *arena, const File *file, Decoded *decoded, Error *error)
{
    if (!library_open(&libjpeg_library, error))
        return false;
    Decoder decoder = {.error = error};
    decoder.jpeg.client_data = &decoder;
    decoder.jpeg.err = libjpeg.jpeg_std_error(&decoder.handlers);
    decoder.handlers.error_exit = on_error;
    decoder.handlers.emit_message = on_message;
    bool done = try_to_read(arena, &decoder, file, decoded);
    libjpeg.jpeg_destroy_decompress(&decoder.jpeg);
    return done;
}
