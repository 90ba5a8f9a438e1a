/* The kernels of the ops in tensor/linalg.h. */
#pragma once

#include "tensor/device.h"

extern const Kernel linalg_kernels[];
