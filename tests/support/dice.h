/* Seeded random numbers for tests, the same on every machine. */
#pragma once

#include "base/common.h"

/* Start it as {seed}. */
typedef struct {
    uint64_t state;
} Dice;

/* In [0, 1). */
static inline double dice_fraction(Dice *dice)
{
    dice->state = dice->state * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = (dice->state ^ dice->state >> 32) * 0xd6e8feb86659fd93U;
    return (double)(bits >> 11) * 0x1p-53;
}

static inline double dice_between(Dice *dice, double low, double high)
{
    return low + (high - low) * dice_fraction(dice);
}

/* From `low` to `high`, both included. */
static inline int dice_roll(Dice *dice, int low, int high)
{
    return low + (int)(dice_fraction(dice) * (high - low + 1));
}

#define DICE_PICK(dice, array) ((array)[dice_roll(dice, 0, COUNT_OF(array) - 1)])
