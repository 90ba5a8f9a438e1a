/* Makes the checksums of altered files right again, as a forger would. */
#include "fuzz/checksums.h"

#include "base/xxh64.h"
#include "io/archive/crc32.h"
#include "io/bytecode/bytecode_layout.h"
#include "io/bytes.h"
#include "io/image/image.h"

/* A stored entry whose checksum is 0 goes unchecked, as torch.save may leave it. */
void mend_zip(const File *file)
{
    enum { METHOD_AT = 10, CHECKSUM_AT = 16, RECORD_SIZE = 46 };
    uint8_t *data = (uint8_t *)file->data;
    for (size_t at = 0; at + RECORD_SIZE <= file->size; at++)
        if (data[at] == 'P' && memcmp(data + at, "PK\1\2", 4) == 0 &&
            load_little(data + at + METHOD_AT, 2) == 0)
            store_little(data + at + CHECKSUM_AT, 4, 0);
}

/* A chunk is a length, a tag, its bytes, and a checksum of the last two. */
void mend_png(const File *file)
{
    uint8_t *data = (uint8_t *)file->data;
    for (size_t at = 8, size; is_png(file) && at + 12 <= file->size; at += 12 + size) {
        size = load_big(data + at, 4);
        if (size <= file->size - at - 12)
            store_little(data + at + 8 + size, 4,
                         __builtin_bswap32(crc32_of(data + at + 4, 4 + size)));
    }
}

void mend_tar(const File *file)
{
    enum { BLOCK = 512, SUM_AT = 148, SUM_SIZE = 8, MAGIC_AT = 257 };
    for (size_t at = 0; at + BLOCK <= file->size; at += BLOCK) {
        uint8_t *header = (uint8_t *)file->data + at;
        if (memcmp(header + MAGIC_AT, "ustar", 5) != 0)
            continue;
        unsigned sum = 0;
        memset(header + SUM_AT, ' ', SUM_SIZE);
        for (int i = 0; i < BLOCK; i++)
            sum += header[i];
        snprintf((char *)header + SUM_AT, SUM_SIZE, "%06o", sum % 01000000);
    }
}

/* A tensor's record is a dtype, a rank, its sizes, an encoding, and its offset, size and sum. */
static void mend_weights(uint8_t *tables, size_t size, File weights)
{
    const uint8_t *tag = memmem(tables, size, "TENS", TAG_SIZE);
    size_t at = tag ? (size_t)(tag - tables) + 12 : size;
    for (uint64_t left = at < size ? load_little(tag + TAG_SIZE, 4) : 0; left && at + 8 <= size;
         left--) {
        at += 36 + 8 * load_little(tables + at + 4, 4);
        if (at > size)
            return;
        uint64_t offset = load_little(tables + at - 24, 8),
                 length = load_little(tables + at - 16, 8);
        if (offset <= weights.size && length <= weights.size - offset)
            store_little(tables + at - 8, 8, xxh64(weights.data + offset, length));
    }
}

void mend_bytecode(const File *file)
{
    uint8_t *data = (uint8_t *)file->data;
    Header *header = (void *)data;
    if (!is_bytecode(file) || file->size < sizeof *header ||
        header->weights_start < sizeof *header || header->weights_start > file->size)
        return;
    header->file_size = file->size;
    mend_weights(data, header->weights_start, file_from(file, header->weights_start));
    header->checksum = xxh64(data + CHECKSUM_START, header->weights_start - CHECKSUM_START);
}
