/* The C face of pocketfft, which is a C++ header. The build defines VARIANT, REAL and LANES. */
extern "C" {
#include "base/pocketfft/engine.h"
}

#define JOIN(a, b) a##_##b
#define NAMED(name, variant) JOIN(name, variant)

/* So that the linker cannot take one instruction set's code for another's. */
#define pocketfft NAMED(pocketfft, VARIANT)
#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_CACHE_SIZE 0
#if __has_include(<pocketfft_hdronly.h>)
#include <pocketfft_hdronly.h>
#else
#include <gemmi/third_party/pocketfft_hdronly.h> /* the only copy in Debian 12 */
#endif

using namespace pocketfft::detail;

namespace
{

#if LANES > 1
typedef REAL Cell __attribute__((vector_size(LANES * sizeof(REAL))));
#else
typedef REAL Cell;
#endif

/* It has one or the other. */
struct Plan {
    std::unique_ptr<pocketfft_r<REAL>> real;
    std::unique_ptr<pocketfft_c<REAL>> complex;
};

void *plan(size_t length, bool is_real)
{
    try {
        return is_real ? new Plan{std::make_unique<pocketfft_r<REAL>>(length), nullptr}
                       : new Plan{nullptr, std::make_unique<pocketfft_c<REAL>>(length)};
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void forget(void *plan)
{
    delete static_cast<Plan *>(plan);
}

bool run(const void *opaque, void *cells, bool is_forward, double scale)
{
    const Plan *plan = static_cast<const Plan *>(opaque);
    try {
        if (plan->real)
            plan->real->exec(static_cast<Cell *>(cells), REAL(scale), is_forward);
        else
            plan->complex->exec(static_cast<cmplx<Cell> *>(cells), REAL(scale), is_forward);
        return true;
    } catch (const std::bad_alloc &) {
        return false;
    }
}

} // namespace

const FftEngine *NAMED(tch_fft, VARIANT)(void)
{
    static const FftEngine engine = {LANES, sizeof(Cell), plan, forget, run};
    return &engine;
}
