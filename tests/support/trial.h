/* Puts a sample (see sample.h) through every way of running it. */
#pragma once

#include "support/sample.h"
#include "support/trial_devices.h"
#include "support/unit.h"

typedef struct {
    const char *text;
    const char *refusal; /* words from the error that building or running it must give */
    bool values_only;    /* finite differences would not find its gradient */
    bool large;          /* it is tried dense and transposed only */
    bool fourier;        /* it is skipped unless trial_has_fourier */
    bool huge;           /* the false GPU skips it */
    bool lapack;         /* it is skipped unless trial_has_lapack */
    bool cpu_only;       /* a GPU skips it */
    /* It is tried in float16 and bfloat16 too, though not broadcast. No rounding on the way may be
     * much amplified, or move a value across a jump, such as that of relu's gradient. */
    bool halves;
} Case;

/* For each arrangement, and in float32 on each of the devices as well as in float64:
 * - values agree with the reference, with steady weights and with changing ones;
 * - float64 gradients agree with finite differences, and float32 gradients with those;
 * - 1, 2 and 5 threads give the same bits, as does a GPU that replays a recording;
 * - the fused ops' decompositions agree too.
 * Prints what went wrong, if anything did. */
bool trial_passes(const Case *c);

/* Whether the devices do linear algebra, as libtch-mobile does not. */
bool trial_has_lapack(void);

/* Whether they do Fourier transforms, as libtch-mobile does not. */
bool trial_has_fourier(void);

/* A cmocka test of the case, named by its text. */
struct CMUnitTest trial_test(const Case *c);
/* The whole of a table's `main`. An argument picks the rows that match it, as in 'conv*'. */
int trial_main(const Case *cases, int case_count, int count, char **arguments);

/* Adds an input and an output for each differentiable output and each variable: the gradient that
 * flows in, and the one that comes out. */
void trial_add_gradients(Sample *sample);
