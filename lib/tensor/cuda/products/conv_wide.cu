/* Convolutions in float32 whose channels come in aligned runs of four. A thread makes 8 x 8 results
 * here, which is what it takes to keep the multipliers busier than shared memory. */
#include "tensor/cuda/products/conv.cuh"

using Run = Pack<float, RUN>;

/* A thread's results are HALVES x HALVES squares of RUN x RUN, half a tile apart. */
enum { HALVES = 2, THREADS_ACROSS = WIDE_COLUMNS / (HALVES * RUN) };

/* A stretch of an operand in shared memory, by depth. The padding spreads depths over the banks. */
template <int LINES> struct WideSlab {
    Run at[WIDE_DEPTH][LINES / RUN + 1];
};

/* Carries a thread's share of each slab: runs of several lines, all of which start at one depth. */
template <typename Operand, int LINES> struct RunCarrier {
    static constexpr int DEPTHS_IN_RUN = Operand::along_depth ? RUN : 1,
                         LINES_IN_RUN = RUN / DEPTHS_IN_RUN, STARTS = WIDE_DEPTH / DEPTHS_IN_RUN,
                         ABREAST = WIDE_THREADS / STARTS, SPACING = ABREAST * LINES_IN_RUN,
                         COUNT = LINES / SPACING;
    const Operand operand;
    int depth, place;
    decltype(operand.line(0)) lines[COUNT];
    Run held[COUNT];

    __device__ __forceinline__ RunCarrier(Operand source, uint32_t first, uint32_t count)
        : operand(source)
    {
        int thread = threadIdx.x;
        depth = Operand::along_depth ? thread % STARTS * RUN : thread / ABREAST;
        place = Operand::along_depth ? thread / STARTS : thread % ABREAST * RUN;
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            /* Past the edge the first line is repeated, and its results are dropped. */
            uint32_t index = first + place + i * SPACING;
            lines[i] = operand.line(index < count ? index : 0);
        }
    }

    __device__ __forceinline__ void fetch(uint32_t start, uint32_t end)
    {
        auto step = operand.step(start + depth);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            held[i] = start + depth < end ? operand.template load<Run>(lines[i], step) : Run{};
    }

    __device__ __forceinline__ void deliver(WideSlab<LINES> &slab) const
    {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            int column = place / RUN + i * (SPACING / RUN);
            if (Operand::along_depth) {
#pragma unroll
                for (int j = 0; j < RUN; j++)
                    slab.at[depth + j][column].at[place % RUN] = held[i].at[j];
            } else {
                slab.at[depth][column] = held[i];
            }
        }
    }
};

/* Which run of a tile's lines is one half of a thread's. */
DEVICE int run_down(int half)
{
    return threadIdx.x / THREADS_ACROSS + half * (WIDE_ROWS / RUN / HALVES);
}

DEVICE int run_across(int half)
{
    return threadIdx.x % THREADS_ACROSS + half * THREADS_ACROSS;
}

DEVICE void multiply_wide_slabs(const WideSlab<WIDE_ROWS> &a, const WideSlab<WIDE_COLUMNS> &b,
                                Run (&sums)[HALVES * RUN][HALVES])
{
#pragma unroll
    for (int depth = 0; depth < WIDE_DEPTH; depth++) {
        Run left[HALVES] = {a.at[depth][run_down(0)], a.at[depth][run_down(1)]};
        Run right[HALVES] = {b.at[depth][run_across(0)], b.at[depth][run_across(1)]};
#pragma unroll
        for (int i = 0; i < HALVES * RUN; i++) {
#pragma unroll
            for (int j = 0; j < HALVES * RUN; j++) {
                float &sum = sums[i][j / RUN].at[j % RUN];
                sum = fma(left[i / RUN].at[i % RUN], right[j / RUN].at[j % RUN], sum);
            }
        }
    }
}

template <typename Product> DEVICE void by_wide_tiles(const ConvParameters &p)
{
    /* With two of each, one is filled while the other is still being read. */
    __shared__ WideSlab<WIDE_ROWS> lefts[2];
    __shared__ WideSlab<WIDE_COLUMNS> rights[2];
    Share share = find_share<Product>(p, WIDE_ROWS, WIDE_COLUMNS);
    const Tile &tile = share.tile;
    RunCarrier<typename Product::Left, WIDE_ROWS> left({p, share.group}, tile.row, tile.rows);
    RunCarrier<typename Product::Right, WIDE_COLUMNS> right({p, share.group}, tile.column,
                                                            tile.columns);
    Run sums[HALVES * RUN][HALVES] = {};
    uint32_t end = tile.end;
    left.fetch(tile.start, end);
    right.fetch(tile.start, end);
    for (uint32_t depth = tile.start, turn = 0; depth < end; depth += WIDE_DEPTH, turn ^= 1) {
        left.deliver(lefts[turn]);
        right.deliver(rights[turn]);
        __syncthreads();
        left.fetch(depth + WIDE_DEPTH, end);
        right.fetch(depth + WIDE_DEPTH, end);
        multiply_wide_slabs(lefts[turn], rights[turn], sums);
    }
#pragma unroll
    for (int i = 0; i < HALVES * RUN; i++) {
#pragma unroll
        for (int half = 0; half < HALVES; half++) {
            uint32_t row = tile.row + run_down(i / RUN) * RUN + i % RUN;
            uint32_t column = tile.column + run_across(half) * RUN;
            if (row < tile.rows && column < tile.columns)
                Product::give(p, share.part, row, share.group * p.filters + column, sums[i][half]);
        }
    }
}

KERNEL(conv_wide_float32, ConvParameters, WIDE_THREADS)
{
    by_wide_tiles<Convolution<float>>(p);
}

KERNEL(conv_weight_wide_float32, ConvParameters, WIDE_THREADS)
{
    by_wide_tiles<WeightGradient<float>>(p);
}
