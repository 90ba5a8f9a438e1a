/* Sparse matrices as objects of the language, for those who read them from files. */
#pragma once

#include "io/array/scipy.h"
#include "lang/fence.h"
#include "lang/object.h"

/* `g` is the interpreter's current graph. The matrix's tensors must outlive both. */
Object object_sparse(Interpreter *in, Graph *g, const SparseMatrix *matrix);

/* Adds scipy.sparse.load_npz, which reads only what passes `*fence` at the time of a call. `fence`
 * may be NULL. */
void sparse_register_reader(Interpreter *in, Fence *const *fence);
