/* What the families of the vocabulary share. A family is one file that ends with its tables, as
 * `const Table NAME_tables[]`; the build finds them by that line.
 *
 * One callback usually serves a function and its layer, since a layer's forward finds its
 * parameters and its constructor's arguments under the names that the function gives them:
 *
 *     {"elu(input, alpha=1.0, inplace=False)", elu},
 *     {"ELU(alpha=1.0, inplace=False)", new_layer, .data = FORWARD(elu)},
 */
#pragma once

#include "graph/ops.h"
#include "lang/module.h"

#include <inttypes.h>

/* A list of them is ended by {0}. */
typedef struct {
    const char *spaces;
    const Native *rows;
} Table;

#define IN_TORCH "torch"
#define IN_TENSOR "torch.Tensor"
#define IN_NN "torch.nn"
#define IN_F "torch.nn.functional"
#define IN_LINALG "torch.linalg"
#define IN_OPTIM "torch.optim"
#define IN_VISION "torchvision"
/* Both torch.name(x) and x.name(). */
#define IN_TORCH_AND_TENSOR IN_TORCH " " IN_TENSOR

/* Each family's tables, ended by NULL. */
extern const Table *const families[];

/* ---- Layers ---- */

/* The methods of a layer with one input. It takes a row's callback, and optionally its tag. */
#define FORWARD(...) ((const Native[]){{"forward(input)", __VA_ARGS__}, {0}})

/* Constructs a layer that has no parameters. The row's data are its methods. */
Object new_layer(Arguments *a);

/* A new parameter, of the constructor's "dtype". */
Object constant_parameter(Arguments *a, Shape shape, double number);
Object uniform_parameter(Arguments *a, Shape shape, double bound);
/* Sets "weight", and "bias" if that argument is true, as Linear and the convolutions do. */
void set_weight_and_bias(Arguments *a, Module *module, Shape shape);
/* The same, for a weight whose first dimension is not the outputs. */
void set_weight_and_sized_bias(Arguments *a, Module *module, Shape shape, Dim outputs);

/* ---- Arguments ---- */

/* A size that a constructor is given. */
Dim arg_size(Arguments *a, const char *name);
/* A window's size, stride or the like: `rank` ints of at least `least`, or one for all. */
Ints arg_extents(Arguments *a, const char *name, int rank, int64_t least);
/* A finite number in the closed range. */
double arg_real_in(Arguments *a, const char *name, double least, double most);
double arg_positive(Arguments *a, const char *name);
/* An axis of `x`, counted from 0. */
int arg_axis(Arguments *a, const char *name, const Value *x);
/* A tensor that must hold floats, or integers. */
Value *arg_floats(Arguments *a, const char *name);
Value *arg_indices(Arguments *a, const char *name);
/* A tensor of floats or of complex numbers. */
Value *arg_inexact(Arguments *a, const char *name);
/* A tensor that must hold bools. */
Value *arg_mask(Arguments *a, const char *name);
/* A number, or a tensor of no dimensions. */
Value *arg_one_number(Arguments *a, const char *name);
/* The "input", converted if the call has a "dtype". */
Value *arg_input_as_dtype(Arguments *a);
/* The "input" of a layer over `spatial_rank` dimensions, with a batch axis added if it has none.
 * give_unbatched takes that axis away again. */
Value *arg_batched_input(Arguments *a, int spatial_rank);
/* Refuses a PyTorch option that tch lacks, unless it is None, False or 0. */
void arg_unsupported(Arguments *a, const char *name);

/* ---- Results ---- */

/* Assigns to the "input" if "inplace" is true, or the function's name ends in "_". */
Object give_in_place(Arguments *a, Value *result);
Object give_unbatched(Arguments *a, Value *result);

/* Whether they are provably unequal. */
bool dims_differ(Dim a, Dim b);
bool shapes_differ(const Shape *a, const Shape *b);
const char *dim_text(Arguments *a, Dim dim);
/* "Linear expects 512 input features but gets [batch, 2048]; write Linear(2048, 10)". The cure,
 * given as the constructor's arguments, is left out for a function. */
Object refuse_size(Arguments *a, Dim expected, const char *noun, const char *format, ...)
    PRINTF_LIKE(4);
