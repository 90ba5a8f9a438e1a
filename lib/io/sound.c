/* Decodes WAV and FLAC from memory, through libsndfile. */
#include "io/sound.h"

#include "base/library.h"
#include "io/archive/inflation.h"
#include "io/bytes.h"
#include "io/format.h"

#include <math.h>
#include <pthread.h>
#include <sndfile.h>

#define FUNCTIONS(X) \
    X(sf_open_virtual) X(sf_close) X(sf_readf_float) X(sf_seek) X(sf_error) X(sf_strerror)
LIBRARY(sndfile, FUNCTIONS, "libsndfile", "libsndfile.so.1");

enum {
    CHUNK_HEADER_SIZE = 8,
    RIFF_HEADER_SIZE = 12,
    RF64_DATA_SIZE_AT = 28,
    ID3_HEADER_SIZE = 10,
    COUNTING_BLOCK = 4096,
    /* A program that writes to a pipe cannot know the size, and puts one at least this large. */
    UNKNOWN_SIZE = 0x7fff0000,
};

typedef struct {
    Sound base;
    File file;
    sf_count_t position;
    SNDFILE *handle;
} OpenSound;

bool is_wav(const File *file)
{
    return (STARTS_WITH(file, "RIFF") || STARTS_WITH(file, "RIFX") || STARTS_WITH(file, "RF64")) &&
           file->size >= RIFF_HEADER_SIZE && memcmp(file->data + 8, "WAVE", 4) == 0;
}

/* Some music programs put an ID3 tag first. Its size has seven bits a byte. */
static File without_tag(const File *file)
{
    if (!STARTS_WITH(file, "ID3") || file->size < ID3_HEADER_SIZE)
        return *file;
    int64_t size = 0;
    for (int i = ID3_HEADER_SIZE - 4; i < ID3_HEADER_SIZE; i++)
        size = size << 7 | (file->data[i] & 0x7f);
    return file_from(file, (size_t)min_i64(ID3_HEADER_SIZE + size, (int64_t)file->size));
}

bool is_flac(const File *file)
{
    File stream = without_tag(file);
    return STARTS_WITH(&stream, "fLaC");
}

/* libsndfile would read what is left without a word. */
static bool is_short_wav(const File *file)
{
    uint64_t (*load)(const uint8_t *, int) = STARTS_WITH(file, "RIFX") ? load_big : load_little;
    for (uint64_t at = RIFF_HEADER_SIZE; at + CHUNK_HEADER_SIZE <= file->size;) {
        bool is_data = memcmp(file->data + at, "data", 4) == 0;
        uint64_t size = load(file->data + at + 4, 4);
        at += CHUNK_HEADER_SIZE;
        if (is_data && STARTS_WITH(file, "RF64") && at >= RF64_DATA_SIZE_AT + 8)
            return load(file->data + RF64_DATA_SIZE_AT, 8) > file->size - at;
        if (is_data)
            return size < UNKNOWN_SIZE && size > file->size - at;
        at += size + size % 2;
    }
    return false;
}

static sf_count_t memory_length(void *sound)
{
    return (sf_count_t)((OpenSound *)sound)->file.size;
}

static sf_count_t memory_tell(void *sound)
{
    return ((OpenSound *)sound)->position;
}

static sf_count_t memory_seek(sf_count_t offset, int whence, void *sound)
{
    sf_count_t origin = whence == SEEK_SET   ? 0
                        : whence == SEEK_CUR ? memory_tell(sound)
                                             : memory_length(sound);
    if (offset < -origin || offset > SF_COUNT_MAX - origin)
        return -1;
    return ((OpenSound *)sound)->position = origin + offset;
}

static sf_count_t memory_read(void *target, sf_count_t count, void *context)
{
    OpenSound *sound = context;
    count = min_i64(count, memory_length(sound) - sound->position);
    if (count <= 0)
        return 0;
    memcpy(target, sound->file.data + sound->position, (size_t)count);
    sound->position += count;
    return count;
}

static void close_handle(void *handle)
{
    sndfile.sf_close(handle);
}

static bool open_handle(Arena *arena, OpenSound *sound, Error *error)
{
    /* The library keeps the cause of a failed opening in a global. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    SF_VIRTUAL_IO memory = {memory_length, memory_seek, memory_read, NULL, memory_tell};
    SF_INFO info = {0};
    sound->position = 0;
    pthread_mutex_lock(&lock);
    sound->handle = sndfile.sf_open_virtual(&memory, SFM_READ, &info, sound);
    if (!sound->handle)
        fail(error, "%s: the sound is damaged (%s); replace or remove it", sound->file.name,
             sndfile.sf_strerror(NULL));
    pthread_mutex_unlock(&lock);
    if (sound->handle)
        arena_defer(arena, close_handle, sound->handle);
    sound->base = (Sound){info.channels, info.samplerate, info.frames};
    return sound->handle || error_blame_memory(error);
}

static bool fail_short(const OpenSound *sound, Error *error)
{
    fail(error, "%s: the sound is cut short or damaged; replace or remove it", sound->file.name);
    return error_blame_memory(error);
}

/* Silence packs to almost nothing. */
static bool check_length(const OpenSound *sound, int64_t frames, Error *error)
{
    uint64_t size = (uint64_t)frames * (uint64_t)sound->base.channels * sizeof(int16_t);
    return inflation_check(INFLATION_STREAM, sound->file.size, size, error) ||
           error_prefix(error, "%s", sound->file.name);
}

/* For a FLAC file that was written to a pipe, whose header has no length. */
static bool count_frames(Arena *arena, OpenSound *sound, Error *error)
{
    float *block = NEW_ARRAY(arena, float, COUNTING_BLOCK * sound->base.channels);
    int64_t frames = 0;
    for (int64_t count = COUNTING_BLOCK; count == COUNTING_BLOCK; frames += count) {
        count = sndfile.sf_readf_float(sound->handle, block, COUNTING_BLOCK);
        if (sndfile.sf_error(sound->handle))
            return fail_short(sound, error);
        if (!check_length(sound, frames, error))
            return false;
    }
    bool reopened = open_handle(arena, sound, error);
    sound->base.frames = frames;
    return reopened;
}

const Sound *sound_open(Arena *arena, const File *file, Error *error)
{
    OpenSound *sound = NEW(arena, OpenSound);
    sound->file = without_tag(file);
    if (!is_wav(file) && !is_flac(file))
        fail(error, "%s: this is %s, not a WAV or FLAC sound; convert it to one", file->name,
             file->size ? format_title(format_of(file)) : "an empty file");
    else if (is_wav(file) && is_short_wav(file))
        fail_short(sound, error);
    if (failed(error) || !library_open(&sndfile_library, error) ||
        !open_handle(arena, sound, error) ||
        (sound->base.frames == SF_COUNT_MAX && !count_frames(arena, sound, error)))
        return NULL;
    if (sound->base.frames < 1)
        fail(error, "%s: it holds no sound; replace or remove it", file->name);
    else if (sound->base.sample_rate < 1 || sound->base.sample_rate > HIGHEST_SAMPLE_RATE)
        fail(error, "%s: it claims a sample rate of %d Hz; resample it to at most %d", file->name,
             sound->base.sample_rate, HIGHEST_SAMPLE_RATE);
    else
        check_length(sound, sound->base.frames, error);
    return failed(error) ? NULL : &sound->base;
}

static bool read_exactly(const OpenSound *sound, float *target, int64_t frames)
{
    return sndfile.sf_readf_float(sound->handle, target, frames) == frames &&
           !sndfile.sf_error(sound->handle);
}

static bool has_last_frame(Arena *arena, const OpenSound *sound)
{
    return sndfile.sf_seek(sound->handle, sound->base.frames - 1, SEEK_SET) >= 0 &&
           read_exactly(sound, NEW_ARRAY(arena, float, sound->base.channels), 1);
}

float *sound_read(Arena *arena, const Sound *sound, int64_t frames, Error *error)
{
    const OpenSound *open = (const OpenSound *)sound;
    int64_t count = frames * sound->channels;
    float *numbers = arena_buffer(arena, (size_t)count * sizeof(float), error);
    if (!numbers) {
        error_prefix(error, "%s", open->file.name);
        return NULL;
    }
    if (!read_exactly(open, numbers, frames) ||
        (frames < sound->frames && is_flac(&open->file) && !has_last_frame(arena, open))) {
        fail_short(open, error);
        return NULL;
    }
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(numbers[i])) {
            fail(error, "%s: it holds a NaN or an infinity; replace or remove it", open->file.name);
            return NULL;
        }
    }
    return numbers;
}
