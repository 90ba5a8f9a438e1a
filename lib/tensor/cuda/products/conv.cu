/* Convolutions of any shape and dtype, for where cuDNN does not serve. */
#include "tensor/cuda/products/conv.cuh"

template <typename Product> DEVICE void by_tiles(const ConvParameters &p)
{
    using Number = typename Product::Number;
    Share share = find_share<Product>(p, TILE, TILE);
    multiply_tile<Number>(share.tile, typename Product::Left{p, share.group},
                          typename Product::Right{p, share.group},
                          [&](uint32_t row, uint32_t column, Number sum) {
                              Product::give(p, share.part, row, share.group * p.filters + column,
                                            Pack<Number, 1>{sum});
                          });
}

/* A thread for each result, where groups have too few filters to fill a tile. */
template <typename Product> DEVICE void directly(const ConvParameters &p)
{
    uint32_t rows = Product::whole(p, 0).rows, width = p.groups * p.filters;
    EACH_ITEM (item, (int64_t)p.parts * rows * width) {
        uint32_t band = item / width, filter = item % width, part = band / rows, row = band % rows;
        typename Product::Left left{p, filter / p.filters};
        typename Product::Right right{p, 0};
        Point line = left.line(row);
        Tile tile = Product::whole(p, part);
        Pack<typename Product::Number, 1> sum = {};
        for (uint32_t depth = tile.start; depth < tile.end; depth++)
            sum.at[0] = fma(left.at(line, left.step(depth)), right.at(filter, depth), sum.at[0]);
        Product::give(p, part, row, filter, sum);
    }
}

/* Adds up the parts of a weight gradient, which are the `matrix`. */
template <typename T> DEVICE void gather_parts(const ConvParameters &p)
{
    uint32_t width = p.groups * p.filters;
    int64_t count = (int64_t)p.patch_size * width;
    EACH_ITEM (item, count) {
        Wide<T> sum = 0;
#pragma unroll 16
        for (uint32_t part = 0; part < p.parts; part++)
            sum += ((const Wide<T> *)p.matrix)[part * count + item];
        ((T *)p.result)[item % width * p.patch_size + item / width] = narrow<T>(sum);
    }
}

template <typename T, int COUNT> DEVICE void add_bias(const BiasParameters &p)
{
    uint32_t column = (blockIdx.x * blockDim.x + threadIdx.x) % p.row_packs;
    uint32_t advance = gridDim.x * blockDim.x % p.row_packs;
    EACH_ITEM (item, p.packs) {
        Pack<T, COUNT> y = ((Pack<T, COUNT> *)p.y)[item];
        Pack<T, COUNT> bias = ((const Pack<T, COUNT> *)p.bias)[column];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            y.at[i] = narrow<T>(widen(y.at[i]) + widen(bias.at[i]));
        ((Pack<T, COUNT> *)p.y)[item] = y;
        column += advance;
        column -= column < p.row_packs ? 0 : p.row_packs;
    }
}

#define X(name, T)                                                        \
    KERNEL(conv_tiles_##name, ConvParameters, TILE_THREADS)               \
    {                                                                     \
        by_tiles<Convolution<T>>(p);                                      \
    }                                                                     \
    KERNEL(conv_direct_##name, ConvParameters, 256)                       \
    {                                                                     \
        directly<Convolution<T>>(p);                                      \
    }                                                                     \
    KERNEL(conv_weight_tiles_##name, ConvParameters, TILE_THREADS)        \
    {                                                                     \
        by_tiles<WeightGradient<T>>(p);                                   \
    }                                                                     \
    KERNEL(conv_weight_direct_##name, ConvParameters, 256)                \
    {                                                                     \
        directly<WeightGradient<T>>(p);                                   \
    }                                                                     \
    KERNEL(conv_weight_gather_##name, ConvParameters, 256)                \
    {                                                                     \
        gather_parts<T>(p);                                               \
    }                                                                     \
    KERNEL(conv_bias_##name, BiasParameters, 256)                         \
    {                                                                     \
        p.is_packed ? add_bias<T, 16 / sizeof(T)>(p) : add_bias<T, 1>(p); \
    }
FLOAT_TYPES(X)
