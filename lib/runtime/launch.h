/* The insides of a plan, which plan.c makes and launch.c runs. */
#pragma once

#include "runtime/plan.h"
#include "runtime/planner.h"
#include "runtime/profile.h"

/* Where a tensor's data comes from at each run. */
typedef struct {
    const Value *base; /* NULL for an absent input */
    int block;         /* in the planned memory; or -1 */
    int input;         /* the position of a base that is an input */
    Slot *slot;
    ptrdiff_t offset; /* in bytes */
} Address;

typedef struct {
    const Step *step;
    Call call;
    Tensor *tensors; /* the inputs, then the outputs */
    Address *addresses;
    int workspace; /* a block, or -1 */
    /* The calls of this launch and of those after it that it runs in their stead; or none. */
    LIST(const Call *) gang;
} Launch;

/* The launches that it runs, itself included. */
static inline int launch_size(const Launch *launch)
{
    return launch->gang.count ? launch->gang.count : 1;
}

/* What a device with a queue has recorded of a plan. */
typedef struct {
    Arena *arena;     /* the recording's */
    void **addresses; /* at the last run: by value id, of the slots and inputs; then the memory */
    const Recording *recording;
} Tape;

struct Plan {
    const Schedule *schedule;
    const Device *device;
    Bindings bindings;
    LIST(Launch) launches;
    Block *blocks;
    int block_count;
    int *blocks_by_value;
    Tensor *outputs;
    Address *output_addresses;
    size_t size;
    Tape tape;
    /* A team's ranks need not record at the same run, and linear algebra waits for the device. */
    bool is_never_recorded;
    bool lets_go; /* of each slot that it has read */
};

/* Joins neighbouring launches that their kernel can run together. The memory must be planned. */
void plan_form_gangs(Arena *arena, Plan *plan);

/* The first of the plan's probes, which follow one another as its launches do. */
int profile_enter(Profile *profile, const Plan *plan);
void profile_add(Profile *profile, Timing timing);
