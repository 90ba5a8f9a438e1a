/* Decodes JPEG images with libjpeg-turbo, under the settings that Pillow uses. */
#include "base/library.h"
#include "io/bytes.h"
#include "io/image/decoder.h"
#include "io/image/exif.h"

#include <jpeglib.h>
#include <setjmp.h>
#include <string.h>

#include <jerror.h>

/* The library's structures differ between versions, so only the one compiled against will do. */
#if JPEG_LIB_VERSION == 62
#define LIBJPEG_FILE "libjpeg.so.62"
#elif JPEG_LIB_VERSION == 70
#define LIBJPEG_FILE "libjpeg.so.7"
#else
#define LIBJPEG_FILE "libjpeg.so.8"
#endif

/* clang-format off */
#define FUNCTIONS(X) \
    X(jpeg_CreateDecompress) X(jpeg_crop_scanline) X(jpeg_destroy_decompress) X(jpeg_mem_src) \
    X(jpeg_read_header) X(jpeg_read_scanlines) X(jpeg_save_markers) X(jpeg_skip_scanlines) \
    X(jpeg_start_decompress) X(jpeg_std_error)
/* clang-format on */
LIBRARY(libjpeg, FUNCTIONS, "libjpeg-turbo", LIBJPEG_FILE);

enum { METADATA_MARKER = JPEG_APP0 + 1, LONGEST_MARKER = 0xffff, INKS = 4 };
/* Colour is smoothed across columns, so those at the edge of a part differ from the whole's. */
enum { PART_MARGIN = 8 };
/* A scan of a dozen bytes costs a pass over the whole image. Encoders write about ten. */
enum { MAX_SCANS = 100 };

/* libjpeg reports errors by a jump, so all that must survive one is kept here. */
typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr handlers;
    struct jpeg_progress_mgr progress;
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

static void on_progress(j_common_ptr jpeg)
{
    Decoder *decoder = jpeg->client_data;
    if (decoder->jpeg.input_scan_number <= MAX_SCANS)
        return;
    fail(decoder->error, "the JPEG image has over %d scans; save it again", MAX_SCANS);
    longjmp(decoder->escape, 1);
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

/* A file that lacks its closing marker is read to the end, so that it fails whatever the crop. */
static Region part_to_read(const struct jpeg_decompress_struct *jpeg, const File *file,
                           const Decoded *decoded)
{
    const Image *image = &decoded->image;
    const Interest *interest = &decoded->interest;
    bool is_closed = memcmp(file->data + file->size - 2, "\xff\xd9", 2) == 0;
    if (!interest->of || !is_closed || jpeg->progressive_mode || decoded->orientation > 1)
        return (Region){0, 0, image->height, image->width};
    Region part = interest->of(interest->context, image->height, image->width);
    int right = (int)min_i64(part.left + part.width + PART_MARGIN, image->width);
    part.left = (int)max_i64(part.left - PART_MARGIN, 0);
    part.width = right - part.left;
    return part;
}

static void read_rows(Arena *arena, struct jpeg_decompress_struct *jpeg, Region part,
                      const Image *image)
{
    bool has_inks = jpeg->out_color_space == JCS_CMYK;
    uint8_t *inks = has_inks ? arena_alloc(arena, (size_t)image->width * INKS) : NULL;
    JDIMENSION left = part.left, width = part.width;
    libjpeg.jpeg_start_decompress(jpeg);
    libjpeg.jpeg_crop_scanline(jpeg, &left, &width); /* which widens it to a block's edge */
    if (part.top)
        libjpeg.jpeg_skip_scanlines(jpeg, part.top);
    for (int y = part.top; y < part.top + part.height; y++) {
        uint8_t *target = image_row(image, y) + (size_t)left * image->channels;
        libjpeg.jpeg_read_scanlines(jpeg, inks ? &inks : &target, 1);
        if (inks)
            inks_to_rgb(target, inks, (int)width);
    }
}

static bool read_image(Arena *arena, Decoder *decoder, const File *file, Decoded *decoded)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    libjpeg.jpeg_CreateDecompress(jpeg, JPEG_LIB_VERSION, sizeof *jpeg);
    decoder->progress.progress_monitor = on_progress;
    jpeg->progress = &decoder->progress;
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
    read_rows(arena, jpeg, part_to_read(jpeg, file, decoded), image);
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
