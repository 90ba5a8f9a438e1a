/* Opens the module of Fourier transforms, and unpacks the spectra of real signals. */
#include "base/fft.h"

#include "base/library.h"
#include "base/text.h"

#include <string.h>

LIBRARY(module, FFT_ENGINES, "tch's module libtch-fft.so", MODULE_FILES("libtch-fft.so"));

static const FftEngine *engine_of(const char *variant)
{
#define X(name)                                          \
    if (text_equal(&#name[strlen("tch_fft_")], variant)) \
        return module.name();
    FFT_ENGINES(X)
#undef X
    return module.tch_fft_plain();
}

static bool is_real(FftKind kind)
{
    return kind == FFT_FROM_REAL || kind == FFT_TO_REAL;
}

/* A real signal lies one cell in, where the library's spectrum is ours but for the first cells. */
const Fft *fft_new(Arena *arena, const char *variant, FftKind kind, int64_t length, Error *error)
{
    if (!library_open(&module_library, error))
        return NULL;
    const FftEngine *engine = engine_of(variant);
    void *plan = engine->plan((size_t)length, is_real(kind));
    if (!plan) {
        fail_memory(error, (size_t)length * engine->cell_size);
        return NULL;
    }
    arena_defer(arena, engine->forget, plan);
    Fft fft = {engine, plan, kind, length};
    fft.size = (size_t)(is_real(kind) ? length + 2 : 2 * length) * engine->cell_size;
    fft.input_at = kind == FFT_FROM_REAL ? engine->cell_size : 0;
    fft.output_at = kind == FFT_TO_REAL ? engine->cell_size : 0;
    return arena_copy(arena, &fft, sizeof fft);
}

bool fft_run(const Fft *fft, void *cells, double scale)
{
    size_t cell = fft->engine->cell_size;
    char *second = (char *)cells + cell;
    if (fft->kind == FFT_TO_REAL)
        memcpy(second, cells, cell);
    bool is_forward = fft->kind == FFT_FORWARD || fft->kind == FFT_FROM_REAL;
    if (!fft->engine->run(fft->plan, is_real(fft->kind) ? second : cells, is_forward, scale))
        return false;
    if (fft->kind == FFT_FROM_REAL) {
        memcpy(cells, second, cell);
        memset(second, 0, cell);
        memset(second + (size_t)fft->length * cell, 0, cell);
    }
    return true;
}
