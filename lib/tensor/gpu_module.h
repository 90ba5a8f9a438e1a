/* The boundary of libtch-cuda.so. The module has its own copy of the two lowest floors, so it needs
 * nothing from the program that opens it, but the two must be built from the same headers. */
#pragma once

#include "tensor/device.h"

/* A GPU, the driver or one of NVIDIA's libraries. */
typedef struct {
    const char *name;
    const char *detail;  /* a version, or a GPU's model and memory; NULL when it is absent */
    const char *problem; /* with its cure; NULL when it can be used */
} GpuPart;

typedef struct {
    LIST(GpuPart) gpus, software;
    const char *problem; /* why no GPU can be used at all; or NULL */
} GpuSurvey;

/* Looks at what this machine has. */
GpuSurvey gpu_survey(Arena *arena);

/* Makes an open GPU the calling thread's, for a program that has several of either. */
bool gpu_enter(const Device *device, Error *error);

/* GPU number `index`, or else the one that comes `turn` after it, going round. */
typedef struct {
    int index, turn;
} GpuChoice;

/* A checksum of the headers that the module was built from. */
uint32_t tch_cuda_interface(void);
/* `is_present` says whether a GPU seems to be there, even though it could not be opened. */
const Device *tch_cuda_open(Arena *arena, GpuChoice choice, Listener *listener, bool *is_present,
                            Error *error);
bool tch_cuda_enter(const Device *device, Error *error);
void tch_cuda_survey(Arena *arena, GpuSurvey *survey);
