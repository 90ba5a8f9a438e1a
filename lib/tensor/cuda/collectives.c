/* Collectives between GPUs, by NCCL. All go in order on one stream of their own, since two
 * communicators at work together may deadlock. */
#include "tensor/ops/collectives.h"

#include "tensor/cuda/parts.h"

#include <nccl.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(ncclGetUniqueId) X(ncclCommInitRank) X(ncclCommDestroy) X(ncclGetErrorString) \
    X(ncclGetVersion) X(ncclGroupStart) X(ncclGroupEnd) \
    X(ncclAllReduce) X(ncclReduceScatter) X(ncclAllGather) X(ncclReduce) X(ncclBroadcast)
/* clang-format on */
LIBRARY(nccl, FUNCTIONS, "NCCL", "libnccl.so.2");

/* Calls a function of NCCL, unless there has been an error, and checks its status. */
#define NCCL(error, function, ...) \
    (!failed(error) && check(nccl.function(__VA_ARGS__), #function, error))

typedef struct {
    const void *target; /* NULL once it has been awaited */
    CUevent done;
} Flight;

typedef struct {
    ncclComm_t communicator; /* NULL until the first collective */
    CUstream stream;
    CUevent ready;
    LIST(Flight) flights;
} Link;

static bool check(ncclResult_t result, const char *function, Error *error)
{
    return result == ncclSuccess || fail(error, "%s failed: %s; set NCCL_DEBUG=WARN to learn more",
                                         function, nccl.ncclGetErrorString(result));
}

static int version(void)
{
    int number = 0;
    (void)nccl.ncclGetVersion(&number);
    return number;
}

static void *start(Gpu *gpu, Error *error)
{
    Link *link = NEW(gpu->arena, Link);
    link->stream = gpu_new_stream(gpu->arena, error);
    link->ready = gpu_new_event(gpu->arena, error);
    return failed(error) ? NULL : link;
}

/* The oldest is the first that sums bfloat16. */
const GpuLibrary nccl_gpu_library = {"nccl", &nccl_library, NULL, version, 21000, start};

static void release(void *resource)
{
    Link *link = resource;
    DRIVER_RELEASE(cuStreamSynchronize, link->stream);
    nccl.ncclCommDestroy(link->communicator);
}

/* The ranks come to their first collective together. NULL on error. */
static Link *find_link(const Call *call)
{
    Gpu *gpu = gpu_of(call->device);
    Team *team = call->team;
    Error *error = call->error;
    Link *link = gpu_needed_library(gpu, &nccl_gpu_library, error);
    if (!link || link->communicator)
        return link;
    ncclComm_t communicator;
    ncclUniqueId id = {0};
    if ((team->rank == 0 && !NCCL(error, ncclGetUniqueId, &id)) ||
        !team_broadcast(team, &id, sizeof id, error))
        return NULL;
    if (!NCCL(error, ncclCommInitRank, &communicator, team->size, id, team->rank)) {
        error_prefix(error, "cannot link the GPUs, of which each rank needs its own");
        return NULL;
    }
    link->communicator = communicator;
    arena_defer(gpu->arena, release, link);
    return link;
}

/* Only floats are summed, so anything else goes as bytes. */
static ncclDataType_t type_of(DType dtype, size_t *units)
{
    static const ncclDataType_t types[DTYPE_COUNT] = {[DTYPE_FLOAT16] = ncclFloat16,
                                                      [DTYPE_BFLOAT16] = ncclBfloat16,
                                                      [DTYPE_FLOAT32] = ncclFloat32,
                                                      [DTYPE_FLOAT64] = ncclFloat64};
    *units = dtype_is_float(dtype) ? 1 : (size_t)dtype_size(dtype);
    return dtype_is_float(dtype) ? types[dtype] : ncclUint8;
}

/* NCCL's own calls need equal shares. Others take a call for each rank, which it fuses. */
static void queue_shares(const Link *link, const Team *team, const Collective *c, Error *error)
{
    size_t units;
    ncclDataType_t type = type_of(c->dtype, &units);
    if (failed(error) || !check(nccl.ncclGroupStart(), "ncclGroupStart", error))
        return;
    for (int rank = 0; rank < team->size && !failed(error); rank++) {
        Share share = share_of_rank(rank, team->size, c->count);
        int64_t offset = share.first * dtype_size(c->dtype);
        size_t count = (size_t)share.count * units;
        check(c->kind == COLLECTIVE_GATHER
                  ? nccl.ncclBroadcast(c->source, (char *)c->target + offset, count, type, rank,
                                       link->communicator, link->stream)
                  : nccl.ncclReduce((const char *)c->source + offset, c->target, count, type,
                                    ncclSum, rank, link->communicator, link->stream),
              "a collective", error);
    }
    check(nccl.ncclGroupEnd(), "ncclGroupEnd", error);
}

static bool queue(const Link *link, const Team *team, const Collective *c, Error *error)
{
    size_t units;
    ncclDataType_t type = type_of(c->dtype, &units);
    size_t count = (size_t)c->count * units, share = count / (size_t)team->size;
    ncclComm_t all = link->communicator;
    if (c->kind == COLLECTIVE_SUM)
        return NCCL(error, ncclAllReduce, c->source, c->target, count, type, ncclSum, all,
                    link->stream);
    if (c->kind == COLLECTIVE_BROADCAST)
        return NCCL(error, ncclBroadcast, c->source, c->target, count, type, 0, all, link->stream);
    if (c->count % team->size) {
        queue_shares(link, team, c, error);
        return !failed(error);
    }
    if (c->kind == COLLECTIVE_GATHER)
        return NCCL(error, ncclAllGather, c->source, c->target, share, type, all, link->stream);
    return NCCL(error, ncclReduceScatter, c->source, c->target, share, type, ncclSum, all,
                link->stream);
}

/* For NULL, one that is vacant. */
static Flight *find_flight(const Call *call, Link *link, const void *target)
{
    LIST_EACH (flight, &link->flights)
        if (flight->target == target)
            return flight;
    Arena *arena = gpu_of(call->device)->arena;
    LIST_PUSH(arena, &link->flights, (Flight){NULL, gpu_new_event(arena, call->error)});
    return &link->flights.items[link->flights.count - 1];
}

static void run_await(const Call *call)
{
    Link *link = find_link(call);
    if (!link)
        return;
    Flight *flight = find_flight(call, link, call->outputs->data);
    DRIVER(call->error, cuStreamWaitEvent, gpu_of(call->device)->stream, flight->done, 0);
    flight->target = NULL;
}

static void run_collective(const Call *call)
{
    Link *link = find_link(call);
    if (!link)
        return;
    Collective collective = collective_of(call);
    Flight *flight = find_flight(call, link, NULL);
    flight->target = collective.target;
    DRIVER(call->error, cuEventRecord, link->ready, gpu_of(call->device)->stream);
    DRIVER(call->error, cuStreamWaitEvent, link->stream, link->ready, 0);
    queue(link, call->team, &collective, call->error);
    DRIVER(call->error, cuEventRecord, flight->done, link->stream);
    if (((const CollectiveAttributes *)call->attributes)->moment != MOMENT_BACKGROUND)
        run_await(call);
}

const GpuKernel collective_gpu_kernels[] = {
    {GPU_ANY, {&op_collective, run_collective, NULL, {LAYOUT_CONTIGUOUS}, {LAYOUT_CONTIGUOUS}}},
    {GPU_ANY, {&op_await, run_await, NULL, {LAYOUT_CONTIGUOUS, LAYOUT_CONTIGUOUS}}},
    {0},
};
