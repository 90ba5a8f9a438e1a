/* A part of an image, and a way to ask a decoder for no more than that. */
#pragma once

typedef struct {
    int top, left, height, width;
} Region;

typedef struct {
    /* The part that will be read of an image of this size. NULL stands for all of it. */
    Region (*of)(const void *context, int height, int width);
    const void *context;
} Interest;
