/* WAV and FLAC, the state of the audio medium, and the Fourier transform. */
#include "base/fft.h"
#include "data/media/audio.h"
#include "io/format.h"
#include "io/sound.h"

#include "support/formats.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

/* Each has 64 frames at 8000 Hz: the left channel rises from -1/2, and the right falls from 1/4. */
static const char *const ramps[] = {"ramp16.wav",      "ramp24.wav",     "ramp64.wav",
                                    "ramp_big.wav",    "ramp_piped.wav", "ramp.flac",
                                    "ramp_piped.flac", "ramp8.wav"};

static File sound_file(const char *name)
{
    return read_back(text_format(arena, "tests/data/sounds/%s", name));
}

static void assert_ramp(File file, double tolerance)
{
    const Sound *sound = sound_open(arena, &file, error);
    assert_no_error();
    assert_true(sound->channels == 2 && sound->sample_rate == 8000 && sound->frames == 64);
    const float *frame = sound_read(arena, sound, sound->frames, error);
    assert_no_error();
    for (int i = 0; i < 64; i++, frame += 2)
        assert_true(fabs(frame[0] - (i - 32) / 64.0) <= tolerance &&
                    fabs(frame[1] - (32 - i) / 128.0) <= tolerance);
}

static void every_sample_format_gives_the_same_numbers(void **state)
{
    for (int i = 0; i < COUNT_OF(ramps); i++) {
        File file = sound_file(ramps[i]);
        assert_int_equal(format_of(&file), strstr(ramps[i], "flac") ? FORMAT_FLAC : FORMAT_WAV);
        assert_ramp(file, 0);
    }
    assert_ramp(sound_file("ramp_mu.wav"), 1 / 32.0); /* its step at half of full scale */
}

static void a_tag_may_precede_flac(void **state)
{
    File plain = sound_file("ramp.flac");
    Text tagged = {.arena = arena};
    text_append_bytes(&tagged, "ID3\4\0\0\0\0\0\3abc", 13);
    text_append_bytes(&tagged, plain.data, plain.size);
    assert_ramp(file_of(tagged.data, tagged.length), 0);
}

static bool read_start(Arena *scratch, const File *file, Error *cause)
{
    const Sound *sound = sound_open(scratch, file, cause);
    return sound && sound_read(scratch, sound, min_i64(sound->frames, 50), cause);
}

static void a_cut_is_noticed_even_beyond_what_is_read(void **state)
{
    static const char *const names[] = {"ramp16.wav", "ramp_big.wav", "ramp.flac", "long.flac"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        File whole = sound_file(names[i]);
        assert_true(read_start(arena, &whole, error));
        for (size_t size = 0; size < whole.size; size += 7) {
            File cut = file_of(whole.data, size);
            assert_false(read_start(arena, &cut, &(Error){0}));
        }
    }
}

static void a_nan_is_refused(void **state)
{
    File file = PATCHED(sound_file("ramp64.wav"), "\0\0\xe0\xbf", "\0\0\xf8\x7f");
    assert_false(read_start(arena, &file, error));
    assert_error("holds a NaN");
}

static void a_damaged_state_is_refused(void **state)
{
    static const char *const texts[] = {"[]", "{\"sample_rate\": 0, \"frames\": 1}",
                                        "{\"sample_rate\": 4294975296, \"frames\": 1}",
                                        "{\"sample_rate\": 8000, \"frames\": 99999999999}",
                                        "{\"sample_rate\": 8000, \"frames\": \"1\"}"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        json_t *saved = json_loads(texts[i], 0, NULL);
        assert_false(audio_medium.load(arena, saved, &(Schema){0}, &(Error){0}));
        json_decref(saved);
    }
}

static void every_length_of_transform_matches_the_definition(void **state)
{
    for (int length = 1; length <= 80; length++) {
        float *signal = NEW_ARRAY(arena, float, length);
        for (int i = 0; i < length; i++)
            signal[i] = (float)cos(i * i + length);
        const Fft *fft = fft_new(arena, "plain", FFT_FROM_REAL, length, error);
        assert_no_error();
        float(*spectrum)[2] = arena_alloc(arena, fft->size);
        memcpy((char *)spectrum + fft->input_at, signal, (size_t)length * sizeof(float));
        assert_true(fft_run(fft, spectrum, 1));
        for (int k = 0; k <= length / 2; k++) {
            double real = 0, imaginary = 0;
            for (int i = 0; i < length; i++) {
                real += signal[i] * cos(2 * M_PI * i * k / length);
                imaginary -= signal[i] * sin(2 * M_PI * i * k / length);
            }
            assert_true(hypot(spectrum[k][0] - real, spectrum[k][1] - imaginary) < 2e-5);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_sample_format_gives_the_same_numbers),
        UNIT_TEST(a_tag_may_precede_flac),
        UNIT_TEST(a_cut_is_noticed_even_beyond_what_is_read),
        UNIT_TEST(a_nan_is_refused),
        UNIT_TEST(a_damaged_state_is_refused),
        UNIT_TEST(every_length_of_transform_matches_the_definition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
