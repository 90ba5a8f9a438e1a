/* Runs a plan: kernel by kernel, or by replaying what a device has recorded of it. */
#include "runtime/launch.h"

#include "base/clock.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

typedef struct {
    Plan *plan;
    char *memory;
    const Tensor *inputs;
    Error *error;
} Run;

/* Under AddressSanitizer a kernel that runs at once may touch only the blocks that it was given. */
static void guard(const Run *run, size_t offset, size_t size, bool open)
{
#ifdef __SANITIZE_ADDRESS__
    (open ? __asan_unpoison_memory_region : __asan_poison_memory_region)(run->memory + offset,
                                                                         size);
#endif
}

static void *open_block(const Run *run, int index)
{
    const Block *block = &run->plan->blocks[index];
    guard(run, block->offset, block->size, true);
    return run->memory + block->offset;
}

static void *resolve(const Run *run, const Address *address)
{
    if (!address->base)
        return NULL;
    char *start = address->block >= 0       ? open_block(run, address->block)
                  : address->slot           ? slot_address(address->slot, run->plan->device)
                  : address->base->constant ? address->base->constant->data
                                            : run->inputs[address->input].data;
    return address->offset ? start + address->offset : start;
}

static void aim(const Run *run, Launch *launch)
{
    Call *call = &launch->call;
    for (int i = 0; i < call->input_count + call->output_count; i++)
        launch->tensors[i].data = resolve(run, &launch->addresses[i]);
    call->workspace = launch->workspace < 0 ? NULL : open_block(run, launch->workspace);
    call->error = run->error;
}

static bool launch_one(const Run *run, Launch *launch)
{
    /* A kernel that waits for its device lets the earlier ones run too. */
    guard(run, 0, run->plan->size, run->plan->device->queue && run->plan->is_never_recorded);
    for (int i = 0; i < launch_size(launch); i++)
        aim(run, launch + i);
    if (launch->gang.count)
        launch->step->kernel->run_together(launch->gang.items, launch->gang.count);
    else
        launch->step->kernel->run(&launch->call);
    guard(run, 0, run->plan->size, true);
    for (int i = 0; run->plan->lets_go && i < launch->call.input_count; i++)
        if (launch->addresses[i].slot)
            slot_let_go(launch->addresses[i].slot);
    return !failed(run->error) || error_place(run->error, launch->call.place);
}

static bool launch_all(const Run *run)
{
    Launch *launches = run->plan->launches.items;
    for (int i = 0; i < run->plan->launches.count; i += launch_size(&launches[i]))
        if (!launch_one(run, &launches[i]))
            return false;
    return true;
}

static bool note_address(void **noted, void *address)
{
    bool is_same = *noted == address;
    *noted = address;
    return is_same;
}

/* Whether everything lies where it did at the last run. The constants never move. */
static bool note_addresses(const Run *run)
{
    const Plan *plan = run->plan;
    const Graph *g = plan->schedule->graph;
    void **noted = plan->tape.addresses;
    bool are_same = note_address(&noted[g->values.count], run->memory);
    for (int i = 0; i < g->inputs.count; i++)
        are_same &= note_address(&noted[g->inputs.items[i]->id], run->inputs[i].data);
    LIST_EACH (value, &g->values)
        if ((*value)->slot)
            are_same &=
                note_address(&noted[(*value)->id], slot_address((*value)->slot, plan->device));
    return are_same;
}

/* A run is recorded only when it repeats the one before. So what runs once pays nothing for it, and
 * the kernels and libraries have loaded all that they need by then. */
static bool launch_or_replay(const Run *run)
{
    const Device *device = run->plan->device;
    Tape *tape = &run->plan->tape;
    if (!note_addresses(run)) {
        arena_clear(tape->arena);
        tape->recording = NULL;
        return launch_all(run);
    }
    if (!tape->recording && device->queue->begin_recording(device, run->error)) {
        launch_all(run);
        tape->recording = device->queue->end_recording(device, tape->arena, run->error);
    }
    if (!tape->recording)
        return !failed(run->error) && launch_all(run);
    device->queue->replay(tape->recording, run->error);
    return !failed(run->error);
}

bool device_wait(const Device *device, Error *error)
{
    return !device->queue || device->queue->download(device, NULL, NULL, 0, error);
}

static bool find_outputs(const Run *run, Tensor *outputs)
{
    const Plan *plan = run->plan;
    for (int i = 0; i < plan->schedule->graph->outputs.count; i++) {
        outputs[i] = plan->outputs[i];
        outputs[i].data = resolve(run, &plan->output_addresses[i]);
    }
    return true;
}

bool plan_run(Plan *plan, void *memory, const Tensor *inputs, Tensor *outputs, Error *error)
{
    Run run = {plan, memory, inputs, error};
    return (plan->device->queue && plan->launches.count > 1 && !plan->is_never_recorded
                ? launch_or_replay
                : launch_all)(&run) &&
           find_outputs(&run, outputs);
}

bool plan_profile(Plan *plan, Profile *profile, void *memory, const Tensor *inputs, Tensor *outputs,
                  Error *error)
{
    Run run = {plan, memory, inputs, error};
    Launch *launches = plan->launches.items;
    int probe = profile_enter(profile, plan);
    if (!device_wait(plan->device, error))
        return false;
    for (int i = 0; i < plan->launches.count; i += launch_size(&launches[i])) {
        double start = clock_seconds();
        if (!launch_one(&run, &launches[i]) || !device_wait(plan->device, error))
            return false;
        profile_add(profile, (Timing){probe++, start, clock_seconds() - start});
    }
    return find_outputs(&run, outputs);
}
