/* Tensors as PyTorch prints them with its default options. */
#pragma once

#include "tensor/tensor.h"

/* For a host tensor. */
const char *tensor_text(Arena *arena, const Tensor *tensor);
