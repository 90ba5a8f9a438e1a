/* The tensors that a trace left in new attributes of modules, such as a forward's `self.kl`. */
#pragma once

#include "lang/interpreter.h"

/* Sets them again in the current trace, which must continue the graph of the one before it. */
void remains_restore(Interpreter *in);
