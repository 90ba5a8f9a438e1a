/* Decodes WebP images with libwebp. Of an animation it gives the first frame, as Pillow does. */
#include "base/library.h"
#include "io/bytes.h"
#include "io/image/decoder.h"
#include "io/image/exif.h"

#include <webp/decode.h>

#define FUNCTIONS(X) X(WebPDecodeRGBAInto) X(WebPDecodeRGBInto) X(WebPGetFeaturesInternal)
LIBRARY(libwebp, FUNCTIONS, "libwebp", "libwebp.so.7");

/* After its header, a file is a run of chunks: a tag, a size, and that many bytes made even. */
enum { HEADER_SIZE = 12, TAG_SIZE = 4, CHUNK_HEADER_SIZE = 8 };
/* A frame begins with half its left and half its top. */
enum { FRAME_HEADER_SIZE = 16, OFFSET_SIZE = 3 };

bool is_webp(const File *file)
{
    return file->size >= HEADER_SIZE && STARTS_WITH(file, "RIFF") &&
           memcmp(file->data + HEADER_SIZE - TAG_SIZE, "WEBP", TAG_SIZE) == 0;
}

/* The first with that tag; an empty one if there is none. */
static File find_chunk(const File *file, const char *tag)
{
    for (size_t at = HEADER_SIZE; at + CHUNK_HEADER_SIZE <= file->size;) {
        size_t size = load_little(file->data + at + TAG_SIZE, 4), start = at + CHUNK_HEADER_SIZE;
        if (size <= file->size - start && memcmp(file->data + at, tag, TAG_SIZE) == 0)
            return (File){file->name, file->data + start, size};
        at = start + size + size % 2;
    }
    return (File){file->name, file->data, 0};
}

/* The library refuses pixels that would pass the end of the image. */
static bool paint(const Image *image, File pixels, int64_t left, int64_t top)
{
    if (left >= image->width || top >= image->height)
        return false;
    uint8_t *corner = image_row(image, (int)top) + left * image->channels;
    return (image->channels == 4 ? libwebp.WebPDecodeRGBAInto : libwebp.WebPDecodeRGBInto)(
        pixels.data, pixels.size, corner, (size_t)(image_row(image, image->height) - corner),
        image->width * image->channels);
}

static bool paint_first_frame(const Image *image, const File *file)
{
    File frame = find_chunk(file, "ANMF");
    return frame.size > FRAME_HEADER_SIZE &&
           paint(image, file_from(&frame, FRAME_HEADER_SIZE),
                 2 * (int64_t)load_little(frame.data, OFFSET_SIZE),
                 2 * (int64_t)load_little(frame.data + OFFSET_SIZE, OFFSET_SIZE));
}

static bool fail_damaged(const File *file, Error *error)
{
    bool is_cut = load_little(file->data + TAG_SIZE, 4) > file->size - CHUNK_HEADER_SIZE;
    return fail(error, "the WebP image is damaged%s", is_cut ? ": it is cut short" : "");
}

bool webp_decode(Arena *arena, const File *file, Decoded *decoded, Error *error)
{
    if (!library_open(&libwebp_library, error))
        return false;
    WebPBitstreamFeatures features;
    if (libwebp.WebPGetFeaturesInternal(file->data, file->size, &features,
                                        WEBP_DECODER_ABI_VERSION) != VP8_STATUS_OK)
        return fail_damaged(file, error);
    Image *image = &decoded->image;
    if (!image_new(arena, features.height, features.width, features.has_alpha ? 4 : 3, image,
                   error))
        return false;
    if (!(features.has_animation ? paint_first_frame(image, file) : paint(image, *file, 0, 0)))
        return fail_damaged(file, error);
    decoded->orientation = exif_orientation(find_chunk(file, "EXIF"));
    if (!decoded->orientation)
        decoded->orientation = xmp_orientation(find_chunk(file, "XMP "));
    return true;
}
