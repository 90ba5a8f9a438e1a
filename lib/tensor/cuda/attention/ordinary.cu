/* Attention on ordinary arithmetic, for any dtype, head size and alignment.
 *
 * Each product brings two square tiles to shared memory, and while a block waits for them its
 * neighbours compute. A head that is wider than a tile is compared a slice at a time, and each
 * slice of its result has a block of its own. */
#include "tensor/cuda/attention/attention.cuh"

template <typename T> struct Ordinary {
    using Element = T;
    using Real = Wide<T>;
    static constexpr int SIDE = ATTENTION_SIDE_BYTES / sizeof(Real), LENGTH = RUN<Real>;
    static constexpr int OWNED = SIDE, STEP = SIDE, WIDTH = SIDE, BLOCKS = 3;
    static constexpr int LANES = 8, GROUPS = ATTENTION_THREADS / LANES;
    static constexpr int ROWS = SIDE / GROUPS, COLUMNS = SIDE / LANES, OUTPUTS = COLUMNS;

    /* The padding puts the rows that a warp touches at once in different banks. */
    struct alignas(ATTENTION_ALIGNMENT) Tiles {
        Real left[SIDE][SIDE + LANES], right[SIDE][SIDE + LENGTH];
    };

    Tiles &tiles;
    Operands<T> operands;
    int first;
    int fetched; /* which of the step's tiles `right` holds */

    METHOD Ordinary(Tiles &shared, Operands<T> given) : tiles(shared), operands(given)
    {
    }

    /* Four neighbouring threads make a square of two rows and two columns, since a 16-byte load
     * from shared memory is served twice as fast when such neighbours read the same address. So
     * bits 0, 2 and 3 of a thread's index choose its columns, and the others its rows. */
    DEVICE int lane()
    {
        return (threadIdx.x & 1) | (threadIdx.x >> 1 & 6);
    }

    DEVICE int row(int i)
    {
        return i * GROUPS + (int)((threadIdx.x >> 1 & 1) | threadIdx.x >> 4 << 1);
    }

    DEVICE int column(int j)
    {
        return j * LANES + lane();
    }

    /* A result's columns come in runs. `j` starts one. */
    DEVICE int output_column(int j)
    {
        return j * LANES + lane() * LENGTH;
    }

    template <typename Combine> DEVICE Real over_row(Real x, Combine combine)
    {
        x = combine(x, __shfl_xor_sync(~0u, x, 1));
        x = combine(x, __shfl_xor_sync(~0u, x, 4));
        return combine(x, __shfl_xor_sync(~0u, x, 8));
    }

    METHOD void advance(int row)
    {
        first = row;
        fetched = -1;
        __syncthreads();
    }

    /* Fills `right`, and waits until both tiles are whole. */
    METHOD void fetch_visited(Side side, int column)
    {
        if (fetched != column + side)
            fetch_square<SIDE>(tiles.right, operands.visited[side].from(first, column),
                               operands.aligned);
        fetched = column + side;
        finish_copies();
        __syncthreads();
    }

    /* Calls add(a, depth) with this thread's runs of `left` at each depth, and frees the tiles. */
    template <typename Add> METHOD void each_depth(int count, Add add)
    {
#pragma unroll 1
        for (int depth = 0; depth < min(count, SIDE); depth += LENGTH) {
            Run<Real> a[ROWS];
            UNROLL
            for (int i = 0; i < ROWS; i++)
                a[i] = *(Run<Real> *)&tiles.left[row(i)][depth];
            add(a, depth);
        }
        __syncthreads();
    }

    METHOD void compare(Side side, Real (&scores)[ROWS][COLUMNS])
    {
        auto add = [&](const Run<Real> *a, int depth) {
            UNROLL
            for (int j = 0; j < COLUMNS; j++) {
                Run<Real> b = *(Run<Real> *)&tiles.right[column(j)][depth];
                UNROLL
                for (int d = 0; d < LENGTH; d++) {
                    UNROLL
                    for (int i = 0; i < ROWS; i++)
                        scores[i][j] = fma(a[i].at[d], b.at[d], scores[i][j]);
                }
            }
        };
        Matrix<T> owned = operands.owned[side];
#pragma unroll 1
        for (int slice = 0; slice < owned.columns; slice += SIDE) {
            fetch_square<SIDE>(tiles.left, owned.from(0, slice), operands.aligned);
            fetch_visited(side, slice);
            each_depth(owned.columns - slice, add);
        }
    }

    METHOD void weigh(Side side, Real (&sums)[ROWS][OUTPUTS], const Real (&weights)[ROWS][COLUMNS])
    {
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            UNROLL
            for (int j = 0; j < COLUMNS; j++)
                tiles.left[row(i)][column(j)] = weights[i][j];
        }
        fetch_visited(side, operands.column);
        each_depth(operands.end - first, [&](const Run<Real> *a, int depth) {
            UNROLL
            for (int d = 0; d < LENGTH; d++) {
                Run<Real> b[OUTPUTS / LENGTH];
                UNROLL
                for (int j = 0; j < OUTPUTS; j += LENGTH)
                    b[j / LENGTH] = *(Run<Real> *)&tiles.right[depth + d][output_column(j)];
                UNROLL
                for (int i = 0; i < ROWS; i++) {
                    UNROLL
                    for (int j = 0; j < OUTPUTS; j++)
                        sums[i][j] = fma(a[i].at[d], b[j / LENGTH].at[j % LENGTH], sums[i][j]);
                }
            }
        });
    }

    METHOD void store(Matrix<T> target, const Real (&sums)[ROWS][OUTPUTS])
    {
        UNROLL
        for (int i = 0; i < ROWS; i++) {
            UNROLL
            for (int j = 0; j < OUTPUTS; j++)
                tiles.left[row(i)][output_column(j - j % LENGTH) + j % LENGTH] = sums[i][j];
        }
        __syncthreads();
        store_square<SIDE>(target, tiles.left, operands.aligned);
        __syncthreads();
    }
};

#define X(dtype, T)                                                           \
    ATTENTION_KERNEL(attention, dtype, attend, Ordinary<T>)                   \
    ATTENTION_KERNEL(attention_dq, dtype, differentiate_queries, Ordinary<T>) \
    ATTENTION_KERNEL(attention_dkv, dtype, differentiate_keys, Ordinary<T>)
FLOAT_TYPES(X)
