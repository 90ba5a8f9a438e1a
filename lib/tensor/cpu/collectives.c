/* Collectives on the host's memory, which are the team's own. */
#include "tensor/ops/collectives.h"

#include "tensor/cpu/cpu.h"

static void run_collective(const Call *call)
{
    Collective collective = collective_of(call);
    if (((const CollectiveAttributes *)call->attributes)->moment == MOMENT_BACKGROUND)
        call->team->start(call->team, &collective);
    else
        call->team->run(call->team, &collective, call->error);
}

static void run_await(const Call *call)
{
    call->team->await(call->team, call->inputs->data, call->error);
}

const Kernel collective_kernels[] = {
    {&op_collective, run_collective, NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}},
    {&op_await, run_await, NULL, {LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS}},
    {0},
};
