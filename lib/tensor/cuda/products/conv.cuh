/* A convolution and its weight gradient as products of matrices, with operands as tile.cuh wants
 * them. An operand's `load` reads one element, or a pack of neighbours in memory. */
#pragma once

#include "tensor/cuda/products/conv.h"
#include "tensor/cuda/products/tile.cuh"

/* ---- Operands ---- */

/* Where a patch starts, or where in a patch an element lies. The sum of two is in an image. */
struct Point {
    int32_t at[AXES];
    uint32_t pixel; /* wraps around outside the image */
    uint32_t channel;
};

/* Takes the innermost digit off a number. */
DEVICE uint32_t peel(uint32_t &number, Extent base)
{
    uint32_t rest = extent_divide(number, base), digit = number - rest * base.length;
    number = rest;
    return digit;
}

DEVICE Point with_pixel(const ConvParameters &p, Point point, uint32_t image)
{
    point.pixel = image;
#pragma unroll
    for (int i = 0; i < AXES; i++)
        point.pixel = point.pixel * p.axes[i].size + point.at[i];
    return point;
}

DEVICE Point locate_patch(const ConvParameters &p, uint32_t patch)
{
    Point point = {};
#pragma unroll
    for (int i = AXES - 1; i >= 0; i--)
        point.at[i] = p.axes[i].origin + peel(patch, p.axes[i].positions) * p.axes[i].stride;
    return with_pixel(p, point, patch);
}

DEVICE Point locate_element(const ConvParameters &p, uint32_t group, uint32_t element)
{
    Point point;
    point.channel = group * p.group_channels.length + peel(element, p.group_channels);
#pragma unroll
    for (int i = AXES - 1; i >= 0; i--)
        point.at[i] = (i ? peel(element, p.axes[i].taps) : element) * p.axes[i].dilation;
    return with_pixel(p, point, 0);
}

/* Its lines are patches if they run along the depth, and else their elements. */
template <typename T, bool ALONG_DEPTH> struct Patches {
    static constexpr bool along_depth = ALONG_DEPTH;
    const ConvParameters &p;
    uint32_t group;

    __device__ Point line(uint32_t index) const
    {
        return along_depth ? locate_patch(p, index) : locate_element(p, group, index);
    }

    __device__ Point step(uint32_t index) const
    {
        return along_depth ? locate_element(p, group, index) : locate_patch(p, index);
    }

    template <typename Element> __device__ Element load(Point a, Point b) const
    {
        bool is_inside = true;
#pragma unroll
        for (int i = 0; i < AXES; i++)
            is_inside &= (uint32_t)(a.at[i] + b.at[i]) < (uint32_t)p.axes[i].size;
        uint64_t offset = (uint64_t)(a.pixel + b.pixel) * p.channels + (a.channel + b.channel);
        return is_inside ? *(const Element *)((const T *)p.images + offset) : Element{};
    }

    __device__ Wide<T> at(Point a, Point b) const
    {
        return widen(load<T>(a, b));
    }
};

/* Its lines are a group's filters: rows of the weight, or columns of dy. */
template <typename T, bool ALONG_DEPTH> struct Filters {
    static constexpr bool along_depth = ALONG_DEPTH;
    const ConvParameters &p;
    uint32_t group;

    __device__ uint32_t line(uint32_t index) const
    {
        return group * p.filters + index;
    }

    __device__ uint32_t step(uint32_t index) const
    {
        return index;
    }

    template <typename Element> __device__ Element load(uint32_t filter, uint32_t depth) const
    {
        uint64_t offset = along_depth ? (uint64_t)filter * p.patch_size + depth
                                      : (uint64_t)depth * (p.groups * p.filters) + filter;
        return *(const Element *)((const T *)p.matrix + offset);
    }

    __device__ Wide<T> at(uint32_t filter, uint32_t depth) const
    {
        return widen(load<T>(filter, depth));
    }
};

/* ---- Products. Each has a column for each filter of a group. ---- */

/* A row for each patch. */
template <typename T> struct Convolution {
    using Number = Wide<T>;
    using Left = Patches<T, true>;
    using Right = Filters<T, true>;

    DEVICE Tile whole(const ConvParameters &p, uint32_t)
    {
        return {0, 0, p.patch_count, p.filters, 0, p.patch_size};
    }

    template <int COUNT>
    DEVICE void give(const ConvParameters &p, uint32_t, uint32_t patch, uint32_t filter,
                     Pack<Number, COUNT> sums)
    {
        uint32_t pixel = 0;
#pragma unroll
        for (int i = AXES - 1; i >= 0; i--)
            pixel += peel(patch, p.axes[i].positions) * p.axes[i].result_stride;
        pixel += patch * p.result_image_stride;
        Pack<T, COUNT> results;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            results.at[i] = narrow<T>(p.bias ? sums.at[i] + widen(((const T *)p.bias)[filter + i])
                                             : sums.at[i]);
        *(Pack<T, COUNT> *)((T *)p.result + (uint64_t)pixel * (p.groups * p.filters) + filter) =
            results;
    }
};

/* A row for each element of a patch. */
template <typename T> struct WeightGradient {
    using Number = Wide<T>;
    using Left = Patches<T, false>;
    using Right = Filters<T, false>;

    DEVICE Tile whole(const ConvParameters &p, uint32_t part)
    {
        uint32_t start = part * p.patches_per_part;
        return {0,         0,     p.patch_size,
                p.filters, start, min_i64(start + p.patches_per_part, p.patch_count)};
    }

    template <int COUNT>
    DEVICE void give(const ConvParameters &p, uint32_t part, uint32_t element, uint32_t filter,
                     Pack<Number, COUNT> sums)
    {
        uint64_t row = (uint64_t)part * p.patch_size + element;
        *(Pack<Number, COUNT> *)((Number *)p.result + row * (p.groups * p.filters) + filter) = sums;
    }
};

/* What one block makes. Blocks that run together read the same patches. */
struct Share {
    uint32_t part, group;
    Tile tile;
};

template <typename Product>
DEVICE Share find_share(const ConvParameters &p, uint32_t tile_rows, uint32_t tile_columns)
{
    uint32_t across = (p.filters + tile_columns - 1) / tile_columns;
    uint32_t down = ((uint32_t)Product::whole(p, 0).rows + tile_rows - 1) / tile_rows;
    uint32_t band = blockIdx.x / across, product = band / down, part = product / p.groups;
    Share share = {part, product % p.groups, Product::whole(p, part)};
    share.tile.row = band % down * tile_rows;
    share.tile.column = blockIdx.x % across * tile_columns;
    return share;
}
