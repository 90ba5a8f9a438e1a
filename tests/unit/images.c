/* PNG, JPEG and WebP images. */
#include "io/image/exif.h"
#include "io/image/image.h"

#include "support/formats.h"
#include "support/unit.h"

#include <stdlib.h>

/* Upright, each is 16 x 8, with a red left half and a blue right half. */
static const char *const flags[] = {"palette.png", "turned.png",  "turned.jpg", "progressive.jpg",
                                    "cmyk.jpg",    "turned.webp", "clear.webp", "moving.webp"};

static Image decode(File file, int channels)
{
    Image image = {0};
    image_read(arena, &file, channels, &image, error);
    return image;
}

/* JPEG's rounding may move a value by 1. */
static void assert_halves(Image image, const uint8_t *left, const uint8_t *right)
{
    assert_no_error();
    assert_true(image.width == 16 && image.height == 8);
    for (int i = 0; i < image.width * image.height * image.channels; i++) {
        const uint8_t *expected = i / image.channels % image.width < 8 ? left : right;
        assert_in_range(abs(image.pixels[i] - expected[i % image.channels]), 0, 1);
    }
}

static void every_kind_comes_upright_in_colour_or_grey(void **state)
{
    for (int i = 0; i < COUNT_OF(flags); i++) {
        File file = fixture(flags[i]);
        assert_halves(decode(file, 3), (uint8_t[]){255, 0, 0}, (uint8_t[]){0, 0, 255});
        assert_halves(decode(file, 1), (uint8_t[]){76}, (uint8_t[]){29});
    }
}

static void the_fewest_channels_are_chosen(void **state)
{
    assert_int_equal(decode(fixture("grey16.png"), 0).channels, 1);
    assert_int_equal(decode(fixture("cmyk.jpg"), 0).channels, 3);
    assert_int_equal(decode(fixture("turned.webp"), 0).channels, 3);
    assert_halves(decode(fixture("clear.webp"), 0), (uint8_t[]){255, 0, 0, 200},
                  (uint8_t[]){0, 0, 255, 200});
    Image clear = decode(fixture("palette.png"), 0);
    assert_int_equal(clear.channels, 4);
    assert_halves(clear, (uint8_t[]){255, 0, 0, 0}, (uint8_t[]){0, 0, 255, 255});
}

static void sixteen_bit_grey_is_scaled(void **state)
{
    assert_memory_equal(decode(fixture("grey16.png"), 4).pixels,
                        "\0\0\0\xff\x80\x80\x80\xff\xff\xff\xff\xff", 12);
}

static void orientation_is_found_in_either_byte_order_or_in_xmp(void **state)
{
    assert_int_equal(exif_orientation(FILE_OF("II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\5\0")), 5);
    assert_int_equal(exif_orientation(FILE_OF("MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\7")), 7);
    assert_int_equal(exif_orientation(FILE_OF("MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\x09")), 0);
    assert_int_equal(exif_orientation(FILE_OF("MM\0*\xff\xff\xff\xff")), 0);
    assert_int_equal(xmp_orientation(FILE_OF("<x tiff:Orientation=\"8\"/>")), 8);
    assert_int_equal(xmp_orientation(FILE_OF("<tiff:Orientation>3")), 3);
    assert_int_equal(xmp_orientation(FILE_OF("<tiff:Orientation>")), 0);
}

static void faults_are_named(void **state)
{
    File png = fixture("palette.png"), jpeg = fixture("cmyk.jpg");
    decode(file_of(png.data, png.size - 30), 3);
    assert_error("PNG image is damaged: it is cut short");
    decode(file_of(jpeg.data, jpeg.size - 6), 3);
    assert_error("JPEG image is damaged: it is cut short");
    File webp = fixture("clear.webp");
    decode(file_of(webp.data, webp.size - 10), 3);
    assert_error("WebP image is damaged: it is cut short");
    decode(PATCHED(jpeg, "\x08\0\x08\0\x10", "\x08\xea\x60\xea\x60"), 3);
    assert_error("60000 x 60000 is over");
    decode(FILE_OF("GIF89a"), 3);
    assert_error("not a PNG, JPEG or WebP");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_kind_comes_upright_in_colour_or_grey),
        UNIT_TEST(the_fewest_channels_are_chosen),
        UNIT_TEST(sixteen_bit_grey_is_scaled),
        UNIT_TEST(orientation_is_found_in_either_byte_order_or_in_xmp),
        UNIT_TEST(faults_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
