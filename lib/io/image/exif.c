/* Finds the orientation in EXIF and XMP metadata. */
#include "io/image/exif.h"

#include "io/bytes.h"

#define EXIF_PREFIX "Exif\0\0"
#define XMP_PROPERTY "tiff:Orientation"

enum { DIRECTORY_OFFSET_AT = 4, ORIENTATION_TAG = 0x112, TYPE_LONG = 4 };
/* A directory is a count of entries, and then for each a tag, a type, a count and a value. */
enum { ENTRY_SIZE = 12, TYPE_AT = 2, VALUE_AT = 8 };

/* 0 beyond the end. */
static uint64_t load(const File *tiff, uint64_t offset, int size)
{
    if (offset + (uint64_t)size > tiff->size)
        return 0;
    return (tiff->data[0] == 'M' ? load_big : load_little)(tiff->data + offset, size);
}

static int if_valid(uint64_t orientation)
{
    return orientation <= 8 ? (int)orientation : 0;
}

int exif_orientation(File block)
{
    if (STARTS_WITH(&block, EXIF_PREFIX))
        block = file_from(&block, sizeof EXIF_PREFIX - 1);
    if (!STARTS_WITH(&block, "II*\0") && !STARTS_WITH(&block, "MM\0*"))
        return 0;
    uint64_t directory = load(&block, DIRECTORY_OFFSET_AT, 4), count = load(&block, directory, 2);
    for (uint64_t i = 0, entry = directory + 2; i < count; i++, entry += ENTRY_SIZE) {
        if (load(&block, entry, 2) == ORIENTATION_TAG) {
            int size = load(&block, entry + TYPE_AT, 2) == TYPE_LONG ? 4 : 2;
            return if_valid(load(&block, entry + VALUE_AT, size));
        }
    }
    return 0;
}

int xmp_orientation(File packet)
{
    const uint8_t *found = memmem(packet.data, packet.size, XMP_PROPERTY, strlen(XMP_PROPERTY));
    if (!found)
        return 0;
    File rest = file_from(&packet, (size_t)(found - packet.data) + strlen(XMP_PROPERTY));
    /* It is an attribute or an element. */
    size_t digit_at = STARTS_WITH(&rest, "=\"") ? 2 : STARTS_WITH(&rest, ">") ? 1 : rest.size;
    return digit_at < rest.size ? if_valid((uint64_t)rest.data[digit_at] - '0') : 0;
}
