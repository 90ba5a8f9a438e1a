/* The insides of a TchModel. It and its runners need only a bundle and the runtime; what reads more
 * than bytecode, or knows more than the CPU, is behind the names at the end. */
#pragma once

#include "api/door.h"
#include "base/heap.h"
#include "io/bytecode/bytecode.h"
#include "io/json/json_strings.h"
#include "runtime/runtime.h"

#include <stdatomic.h>

struct TchModel {
    Arena *arena;
    Heap *heap;         /* that it lies in; NULL for the system's memory */
    atomic_int holders; /* the caller, and each runner */
    TchListener listener;
    Bundle bundle;
    Words classes;
    TchPort *inputs, *outputs;

    /* All else is fixed once it is open. These, and the arena, are for the holder of the lock. */
    pthread_mutex_t lock;
    Program *program; /* NULL until a runner shares it */
    Error error;      /* the program's graphs point at it */
};

/* A heap in the memory that some options give; NULL if they give none, or on an error. */
Heap *take_memory(void *memory, size_t size, const char *name, Error *error);

/* Whether a run on the CPU leaves every slot as it was. */
bool model_is_steady(const TchModel *model);
/* Compiles a steady model for the CPU, once, into a program that any number of contexts may run at
 * the same time. */
Program *model_share_program(TchModel *model, Context *context, Error *error);

/* ---- What differs between libtch and libtch-mobile ---- */

/* Whether all that it allocates comes from arenas, so that it can work in the caller's memory. */
extern const bool library_takes_memory;

/* Fills the bundle and the classes, in the model's arena. `file` has only a name if it is yet to be
 * read from that path. */
bool library_read_model(TchModel *model, File file, const TchModelOptions *options, Error *error);
/* As device_open, with notices to the visit. */
const Device *library_open_device(Arena *arena, const char *name, Error *error);
/* Lets the calling thread use the device. */
bool library_enter_device(const Device *device, Error *error);
