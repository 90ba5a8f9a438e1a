/* The state of L-BFGS, which works on the host, on all the parameters as one vector. */
#pragma once

#include "nn/optim/class.h"

typedef struct Lbfgs Lbfgs;

/* The members must outlive it. NULL on error. */
Lbfgs *lbfgs_new(Arena *arena, const Options *options, int count, const Trainable *members,
                 Error *error);
/* As optimizer_search. */
bool lbfgs_step(Lbfgs *lbfgs, double lr, double loss, Closure closure, Error *error);

/* The state of the first parameter in PyTorch's state_dict. Loading NULL starts it afresh. */
Document *lbfgs_save(Arena *arena, const Lbfgs *lbfgs);
bool lbfgs_load(Lbfgs *lbfgs, const Document *saved, Error *error);
