/* The false NCCL. It checks its arguments, and has MPI carry the numbers when the false GPU comes
 * to the call. A sum is taken in the order of the ranks. */
#include "cuda/double.h"
#include "tensor/dtype.h"

#include <mpi.h>
#include <nccl.h>
#include <stdlib.h>
#include <string.h>

enum { EVERY_RANK = -1 };

static const char ID[] = "from rank 0";

struct ncclComm {
    MPI_Comm all;
    int rank, size;
};

typedef enum { SUM, SUM_SHARES, GATHER, BROADCAST } Kind;

typedef struct {
    Kind kind;
    const char *source;
    char *target;
    size_t count; /* of what one rank receives, or in a gathering sends */
    DType dtype;
    int root;
    struct ncclComm ranks;
} Transfer;

static int open_groups;

/* nccl.h leaves their parameters unsaid. NOLINTNEXTLINE(readability-redundant-declaration) */
ncclResult_t ncclGroupStart(void), ncclGroupEnd(void);

const char *ncclGetErrorString(ncclResult_t result)
{
    return "invalid usage";
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    memcpy(id->internal, ID, sizeof ID);
    return ncclSuccess;
}

/* The real one refuses two ranks on one GPU too. */
ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    const char *gpus = getenv("DOUBLE_GPUS");
    if (!double_enter("ncclCommInitRank") || size > (gpus ? strtol(gpus, NULL, 10) : 1))
        return ncclInvalidUsage;
    struct ncclComm *ranks = *comm = malloc(sizeof *ranks);
    MPI_Comm_dup(MPI_COMM_WORLD, &ranks->all);
    MPI_Comm_rank(ranks->all, &ranks->rank);
    MPI_Comm_size(ranks->all, &ranks->size);
    if (ranks->rank != rank || ranks->size != size || memcmp(id.internal, ID, sizeof ID) != 0)
        double_die("ncclCommInitRank has the wrong rank, size or id");
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    MPI_Comm_free(&comm->all);
    free(comm);
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
    open_groups++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (open_groups-- == 0)
        double_die("ncclGroupEnd has no group to end");
    return ncclSuccess;
}

static void add_up(const Transfer *t, const char *terms, size_t stride)
{
    size_t size = (size_t)dtype_size(t->dtype);
    for (size_t i = 0; i < t->count; i++) {
        double sum = 0, term;
        for (int rank = 0; rank < t->ranks.size; rank++) {
            dtype_convert(&term, DTYPE_FLOAT64, 1, terms + (size_t)rank * stride + i * size,
                          t->dtype, 1, 1);
            sum += term;
        }
        dtype_convert(t->target + i * size, t->dtype, 1, &sum, DTYPE_FLOAT64, 1, 1);
    }
}

/* Every rank gets all that was sent, and takes from that what is its own. */
static void carry(const void *job)
{
    const Transfer *t = job;
    size_t bytes = t->count * (size_t)dtype_size(t->dtype), ranks = (size_t)t->ranks.size;
    size_t sent = t->kind == SUM_SHARES ? bytes * ranks : bytes;
    char *all = calloc(ranks, sent);
    if (t->kind != BROADCAST || t->root == t->ranks.rank)
        memcpy(all + (size_t)t->ranks.rank * sent, t->source, sent);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)sent, MPI_BYTE, t->ranks.all);
    if (t->kind == GATHER)
        memcpy(t->target, all, ranks * sent);
    else if (t->kind == BROADCAST)
        memcpy(t->target, all + (size_t)t->root * sent, sent);
    else if (t->root == EVERY_RANK || t->root == t->ranks.rank)
        add_up(t, all + (t->kind == SUM_SHARES ? (size_t)t->ranks.rank * bytes : 0), sent);
    free(all);
}

static ncclResult_t enqueue(const char *function, Transfer t, ncclDataType_t type, ncclComm_t comm,
                            cudaStream_t stream)
{
    if (!double_enter(function))
        return ncclInvalidUsage;
    t.ranks = *comm;
    t.dtype = type == ncclFloat16    ? DTYPE_FLOAT16
              : type == ncclBfloat16 ? DTYPE_BFLOAT16
              : type == ncclFloat32  ? DTYPE_FLOAT32
              : type == ncclFloat64  ? DTYPE_FLOAT64
                                     : DTYPE_UINT8;
    if (t.dtype == DTYPE_UINT8 && (type != ncclUint8 || t.kind == SUM || t.kind == SUM_SHARES))
        double_die("%s has no double for this type", function);
    size_t bytes = t.count * (size_t)dtype_size(t.dtype), all = bytes * (size_t)comm->size;
    if (t.kind != BROADCAST || t.root == comm->rank)
        double_check_range(t.source, t.kind == SUM_SHARES ? all : bytes, function);
    if (t.kind != SUM || t.root == EVERY_RANK || t.root == comm->rank)
        double_check_range(t.target, t.kind == GATHER ? all : bytes, function);
    double_enqueue(stream, carry, &t, sizeof t);
    return ncclSuccess;
}

static Kind of_sum(Kind kind, ncclRedOp_t op)
{
    if (op != ncclSum)
        double_die("only sums have a double");
    return kind;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    Transfer t = {of_sum(SUM, op), sendbuff, recvbuff, count, .root = EVERY_RANK};
    return enqueue(__func__, t, datatype, comm, stream);
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    Transfer t = {of_sum(SUM, op), sendbuff, recvbuff, count, .root = root};
    return enqueue(__func__, t, datatype, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream)
{
    Transfer t = {of_sum(SUM_SHARES, op), sendbuff, recvbuff, recvcount, .root = EVERY_RANK};
    return enqueue(__func__, t, datatype, comm, stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    Transfer t = {GATHER, sendbuff, recvbuff, sendcount, .root = EVERY_RANK};
    return enqueue(__func__, t, datatype, comm, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    Transfer t = {BROADCAST, sendbuff, recvbuff, count, .root = root};
    return enqueue(__func__, t, datatype, comm, stream);
}
