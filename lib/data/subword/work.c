/* Stretches of text, growing buffers, and the settings of a stage. */
#include "data/subword/work.h"

#include "base/encoding.h"

#include <inttypes.h>
#include <string.h>

/* NFKC makes at most 11 bytes of one, and the alphabet of bytes makes two. */
enum { MOST_GROWTH = 32, SPARE_BYTES = 4096 };

Work work_new(size_t size, Error *error)
{
    return (Work){arena_new(), error, size * MOST_GROWTH + SPARE_BYTES};
}

void *growing_extend(Work *work, Growing *growing, size_t size)
{
    if (!growing->data || size > growing->capacity - growing->size) {
        size_t capacity = 2 * growing->capacity + size + 256;
        char *data = failed(work->error) ? NULL : arena_buffer(work->arena, capacity, work->error);
        if (!data)
            return NULL;
        growing->data = growing->data ? memcpy(data, growing->data, growing->size) : data;
        growing->capacity = capacity;
    }
    growing->size += size;
    return growing->data + growing->size - size;
}

void growing_write(Work *work, Growing *growing, Span text)
{
    if (growing->size + text.size > work->longest) {
        fail(work->error, "the tokenizer makes the text over %d times as long; check its stages",
             MOST_GROWTH);
        return;
    }
    void *place = growing_extend(work, growing, text.size);
    if (place)
        memcpy(place, text.data, text.size);
}

void growing_write_character(Work *work, Growing *growing, uint32_t character)
{
    char bytes[4];
    growing_write(work, growing, (Span){bytes, (size_t)utf8_put(character, bytes)});
}

Span span_of(const char *text)
{
    return (Span){text, strlen(text)};
}

bool span_starts_with(Span text, Span start)
{
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

uint32_t span_next(Span text, size_t *at)
{
    return utf8_next((const uint8_t *)text.data, text.size, at);
}

uint32_t span_previous(Span text, size_t *at)
{
    do
        --*at;
    while (*at && (text.data[*at] & 0xC0) == 0x80);
    return span_next(text, &(size_t){*at});
}

const char *setting_text(const json_t *settings, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(settings, key));
    return text ? text : fallback;
}

bool setting_flag(const json_t *settings, const char *key, bool fallback)
{
    const json_t *flag = json_object_get(settings, key);
    return json_is_boolean(flag) ? json_is_true(flag) : fallback;
}

int32_t setting_id(const json_t *number, int64_t count, Error *error)
{
    json_int_t id = json_is_integer(number) ? json_integer_value(number) : -1;
    if (id >= 0 && id < count)
        return (int32_t)id;
    return fail(error, "an id is missing, or is not from 0 to %" PRId64, count - 1);
}
