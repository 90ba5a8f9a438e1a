/* Magic strings, and unsigned integers of 0 to 8 bytes at any address. */
#pragma once

#include "base/file.h"

#include <string.h>

#define STARTS_WITH(file, literal) file_starts_with(file, "" literal, sizeof(literal) - 1)

static inline bool file_starts_with(const File *file, const char *bytes, size_t size)
{
    return file->size >= size && memcmp(file->data, bytes, size) == 0;
}

/* What is left of a file after `offset` bytes, which it must have. */
static inline File file_from(const File *file, size_t offset)
{
    return (File){file->name, file->data + offset, file->size - offset};
}

/* Less the byte order mark that Windows puts before UTF-8. */
static inline File file_without_mark(const File *file)
{
    return STARTS_WITH(file, "\uFEFF") ? file_from(file, strlen("\uFEFF")) : *file;
}

static inline uint64_t load_little(const uint8_t *bytes, int size)
{
    uint64_t value = 0;
    for (int i = size - 1; i >= 0; i--)
        value = value << 8 | bytes[i];
    return value;
}

static inline uint64_t load_big(const uint8_t *bytes, int size)
{
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static inline void store_little(uint8_t *bytes, int size, uint64_t value)
{
    for (int i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}
