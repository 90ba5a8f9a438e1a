/* A test of shapes that several layers make. */
#pragma once

#include "nn/family.h"

/* Whether they are provably unequal. */
