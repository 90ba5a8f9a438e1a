/* Attention's Multiplier on tensor cores, for aligned halves and heads of at most WIDTH.
 *
 * The owned operands stay in registers. So do the weights, because a product leaves its result
 * spread over the warp just as the next one wants its left operand. Only the visited operands pass
 * through shared memory, where the next step's arrive while this step's are used. */
#pragma once

#include "tensor/cuda/attention/attention.cuh"

template <typename T, int HEAD_WIDTH, int OWNED_ROWS, int STEP_ROWS> struct TensorCores {
    using Element = T;
    static constexpr int OWNED = OWNED_ROWS, STEP = STEP_ROWS, WIDTH = HEAD_WIDTH, BLOCKS = 2;
    static constexpr int LANES = 4, WARP_ROWS = OWNED / (ATTENTION_THREADS / WARP);
    static constexpr int ROWS = WARP_ROWS / 8, COLUMNS = STEP / LANES, OUTPUTS = WIDTH / LANES;
    /* The padding puts the eight rows of a matrix in different banks. */
    static constexpr int PITCH = WIDTH + RUN<T>;

    union alignas(ATTENTION_ALIGNMENT) Tiles {
        T visited[2][2][STEP][PITCH]; /* by turn and Side */
        T result[OWNED][PITCH];
    };

    /* This thread's part of a left operand, in squares of 16 rows and 16 columns. */
    using Squares = uint32_t[ROWS / 2][4];

    Tiles &tiles;
    Operands<T> operands;
    Squares owned[2][WIDTH / 16]; /* by Side; the compiler drops one that is never compared */
    int turn;

    DEVICE int lane()
    {
        return threadIdx.x % LANES;
    }

    DEVICE int row(int i)
    {
        return (int)(threadIdx.x / WARP * WARP_ROWS + threadIdx.x % WARP / LANES) + 8 * i;
    }

    DEVICE int column(int j)
    {
        return j / 2 * 8 + j % 2 + 2 * lane();
    }

    template <typename Combine> DEVICE float over_row(float x, Combine combine)
    {
        x = combine(x, __shfl_xor_sync(~0u, x, 1));
        return combine(x, __shfl_xor_sync(~0u, x, 2));
    }

    /* Gathers the 16 columns from `start` on, given pair(i, j) for columns j and j + 1. */
    template <typename Pair> DEVICE void gather(Squares &squares, int start, Pair pair)
    {
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            squares[i / 2][i % 2] = pair(i, start / LANES);
            squares[i / 2][i % 2 + 2] = pair(i, start / LANES + 2);
        }
    }

    METHOD TensorCores(Tiles &shared, Operands<T> given) : tiles(shared), operands(given)
    {
        fetch(operands.begin);
        UNROLL
        for (int side = KEY_SIDE; side <= VALUE_SIDE; side++) {
            Matrix<T> source = operands.owned[side];
            UNROLL
            for (int depth = 0; depth < WIDTH; depth += 16)
                gather(owned[side][depth / 16], depth, [&](int i, int j) {
                    return source.has(row(i), column(j)) ? *(uint32_t *)source.at(row(i), column(j))
                                                         : 0;
                });
        }
    }

    DEVICE int turn_at(int first)
    {
        return (unsigned)first / STEP % 2;
    }

    METHOD void fetch(int first)
    {
        if (first >= operands.end)
            return;
        UNROLL
        for (int side = KEY_SIDE; side <= VALUE_SIDE; side++)
            fetch_runs<STEP, WIDTH>(tiles.visited[turn_at(first)][side],
                                    operands.visited[side].from(first, 0));
    }

    METHOD void advance(int first)
    {
        finish_copies();
        __syncthreads();
        turn = turn_at(first);
        fetch(first + STEP);
    }

    /* Adds to the 16 columns from `start` on. `b` is the two right operands of 8 columns each. */
    template <int COUNT>
    DEVICE void multiply(float (&sums)[ROWS][COUNT], int start, const Squares &a, const uint32_t *b)
    {
        UNROLL
        for (int i = 0; i < ROWS; i += 2) {
            float *upper = &sums[i][start / LANES], *lower = &sums[i + 1][start / LANES];
            multiply_matrices(T(), upper, lower, a[i / 2], b);
            multiply_matrices(T(), upper + 2, lower + 2, a[i / 2], b + 2);
        }
    }

    METHOD void compare(Side side, float (&scores)[ROWS][COLUMNS])
    {
        int down = threadIdx.x % 8 + threadIdx.x / 16 % 2 * 8, across = threadIdx.x / 8 % 2 * 8;
        UNROLL
        for (int depth = 0; depth < WIDTH; depth += 16) {
            UNROLL
            for (int start = 0; start < STEP; start += 16) {
                uint32_t b[4];
                load_matrices(b, &tiles.visited[turn][side][start + down][depth + across]);
                multiply(scores, start, owned[side][depth / 16], b);
            }
        }
    }

    METHOD void weigh(Side side, float (&sums)[ROWS][OUTPUTS],
                      const float (&weights)[ROWS][COLUMNS])
    {
        int down = threadIdx.x % 16, across = threadIdx.x / 16 % 2 * 8;
        UNROLL
        for (int depth = 0; depth < STEP; depth += 16) {
            Squares a;
            gather(a, depth,
                   [&](int i, int j) { return round_pair(T(), weights[i][j], weights[i][j + 1]); });
            UNROLL
            for (int start = 0; start < WIDTH; start += 16) {
                uint32_t b[4];
                load_transposed_matrices(b,
                                         &tiles.visited[turn][side][depth + down][start + across]);
                multiply(sums, start, a, b);
            }
        }
    }

    METHOD void store(Matrix<T> target, const float (&sums)[ROWS][OUTPUTS])
    {
        __syncthreads();
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            UNROLL
            for (int j = 0; j < OUTPUTS; j += 2)
                *(uint32_t *)&tiles.result[row(i)][column(j)] =
                    round_pair(T(), sums[i][j], sums[i][j + 1]);
        }
        __syncthreads();
        store_runs<OWNED, WIDTH>(target, tiles.result);
    }
};
