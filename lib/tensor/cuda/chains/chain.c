/* Runs chains of elementwise ops: each by a kernel that is generated for it, and the flat ones that
 * have a kernel in common by one launch. That is what makes an optimiser's step one launch. */
#include "tensor/cuda/chains/chain.h"

#include "tensor/cuda/chains/compiler.h"
#include "tensor/cuda/chains/generate.h"

#include <string.h>

_Static_assert(MAX_OUTPUTS + MAX_CHAIN_INPUTS <= MAX_WALKED, "a walk must hold every tensor");

/* What one launch can take of a chain. Only a huge chain has more than one. */
typedef struct {
    Tiling tiling;
    CUmodule module;
    CUfunction alone, gang;
    Nesting nesting; /* without addresses; of a flat chain, the patches are its elements */
    int64_t offsets[MAX_CHAINED];
} Piece;

typedef LIST(Piece) Pieces;

static int count_tensors(const Call *call)
{
    return call->output_count + call->input_count;
}

void chain_in_parts(const Call *call, WalkVisitor *visit, void *context)
{
    const Tensor *tensors[MAX_WALKED] = {0};
    int count = count_tensors(call);
    for (int t = 0; t < count; t++)
        tensors[t] = chain_tensor(call, t);
    Walk walk;
    walk_start(&walk, count, tensors);
    walk_in_parts(&walk, MAX_SPAN, visit, context);
}

/* ---- Preparing ---- */

typedef struct {
    const Call *call;
    Arena *arena, *scratch;
    Compiler *compiler;
    Pieces pieces;
    bool is_refused;
} Preparation;

static Nesting nest(const Walk *walk, Tiling tiling)
{
    Nesting nesting = {0};
    Walk patches = *walk;
    if (tiling.rank) {
        nesting.rows = (int32_t)walk->sizes[tiling.rank - 1];
        nesting.leap = (int32_t)ceil_div(nesting.rows, tiling.depth);
        patches.sizes[0] /= tiling.width;
        patches.sizes[tiling.rank - 1] = nesting.leap;
    }
    nesting.patches = loops_of(&patches);
    for (int t = 0; t < walk->count; t++)
        nesting.tensors[t] = strided_of(walk, t, NULL);
    return nesting;
}

static void prepare_piece(const Walk *walk, const int64_t *offsets, void *context)
{
    Preparation *preparation = context;
    Error *error = preparation->call->error;
    Text source = {.arena = preparation->scratch};
    Piece piece = {generate_chain(&source, preparation->call, walk, offsets)};
    piece.module = compiler_load(preparation->compiler, source.data, error);
    if (!piece.module) {
        preparation->is_refused = true;
        return;
    }
    DRIVER(error, cuModuleGetFunction, &piece.alone, piece.module, "chain_alone");
    if (piece.tiling.capacity)
        DRIVER(error, cuModuleGetFunction, &piece.gang, piece.module, "chain_gang");
    piece.nesting = nest(walk, piece.tiling);
    memcpy(piece.offsets, offsets, (size_t)walk->count * sizeof *offsets);
    LIST_PUSH(preparation->arena, &preparation->pieces, piece);
}

/* Gives the pieces, or NULL for a chain that must be interpreted. */
static void *prepare_chain(const Call *call, Arena *arena)
{
    Compiler *compiler = compiler_of(gpu_of(call->device));
    if (!compiler)
        return NULL;
    Preparation preparation = {call, arena, arena_new(), compiler};
    chain_in_parts(call, prepare_piece, &preparation);
    arena_free(preparation.scratch);
    return preparation.is_refused ? NULL : arena_copy(arena, &preparation.pieces, sizeof(Pieces));
}

/* ---- Launching ---- */

static void *address_of(const Call *call, const Piece *piece, int tensor)
{
    return tensor_at(chain_tensor(call, tensor), piece->offsets[tensor]);
}

/* The parameters of a flat kernel, as they are filled. */
typedef struct {
    int count;
    int64_t blocks;
    uint8_t members[MAX_PARAMETER_BYTES];
} Roster;

static void enlist(Roster *roster, const Call *call, const Piece *piece)
{
    struct {
        Share share;
        void *addresses[MAX_CHAINED];
    } member = {{(uint32_t)roster->blocks, piece->nesting.patches.count}};
    for (int t = 0; t < count_tensors(call); t++)
        member.addresses[t] = address_of(call, piece, t);
    size_t size = member_size(count_tensors(call));
    memcpy(roster->members + (size_t)roster->count++ * size, &member, size);
    int64_t per_block = (int64_t)CHAIN_THREADS * piece->tiling.width * piece->tiling.depth;
    roster->blocks +=
        member.share.count / per_block + ceil_div(member.share.count % per_block, CHAIN_THREADS);
}

/* Launches the members, which have this piece's kernels, and empties the roster. */
static void launch_roster(Roster *roster, const Call *call, const Piece *piece)
{
    size_t size = member_size(count_tensors(call)), filled = (size_t)roster->count * size;
    size_t total = roster->count > 1 ? (size_t)piece->tiling.capacity * size : size;
    memset(roster->members + filled, 0xff, total - filled);
    gpu_launch(call, roster->count > 1 ? piece->gang : piece->alone,
               (Grid){roster->blocks, CHAIN_THREADS}, roster->members, total);
    roster->count = 0;
    roster->blocks = 0;
}

static void launch_piece(const Call *call, const Piece *piece)
{
    if (piece->gang) {
        Roster roster = {0};
        enlist(&roster, call, piece);
        launch_roster(&roster, call, piece);
        return;
    }
    Nesting p = piece->nesting;
    for (int t = 0; t < count_tensors(call); t++)
        p.tensors[t].data = address_of(call, piece, t);
    Grid grid = {ceil_div(p.patches.count, CHAIN_THREADS), CHAIN_THREADS};
    gpu_launch(call, piece->alone, grid, &p, sizeof p);
}

static void run_chain(const Call *call)
{
    const Pieces *pieces = call->prepared;
    if (!pieces) {
        chain_interpret(call);
        return;
    }
    LIST_EACH (piece, pieces)
        launch_piece(call, piece);
}

/* The chain's only piece, if that can join a gang; or NULL. */
static const Piece *recruit_of(const Call *call)
{
    const Pieces *pieces = call->prepared;
    return pieces && pieces->count == 1 && pieces->items->gang ? pieces->items : NULL;
}

/* The position of the first call from `start` on that can join this piece's gang; or `count`. */
static int find_recruit(const Call *const *calls, int start, int count, const Piece *leader)
{
    while (start < count &&
           !(recruit_of(calls[start]) && recruit_of(calls[start])->module == leader->module))
        start++;
    return start;
}

static void run_gang(const Call *const *calls, int count)
{
    const Piece *leader = recruit_of(calls[0]);
    Roster roster = {0};
    for (int i = 0; i < count; i = find_recruit(calls, i + 1, count, leader)) {
        if (roster.count == leader->tiling.capacity)
            launch_roster(&roster, calls[0], leader);
        enlist(&roster, calls[i], recruit_of(calls[i]));
    }
    launch_roster(&roster, calls[0], leader);
}

static void run_chains(const Call *const *calls, int count)
{
    for (int i = 0; i < count; i++) {
        const Piece *piece = recruit_of(calls[i]);
        if (!piece)
            run_chain(calls[i]);
        else if (find_recruit(calls, 0, count, piece) == i)
            run_gang(calls + i, count - i);
    }
}

const GpuKernel chain_gpu_kernels[] = {
    {GPU_ANY,
     {&op_chain, run_chain, .in_place = true, .prepare = prepare_chain,
      .run_together = run_chains}},
    {0},
};
