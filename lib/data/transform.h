/* Transforms: what happens to a sample between its dataset and the model's first layer. */
#pragma once

#include "lang/interpreter.h"

typedef struct Transform Transform;
typedef LIST(const Transform *) Transforms;

/* Adds their classes to the language. */
void transforms_register(Interpreter *in);
/* A list of transforms, or one alone; None gives none. */
Transforms object_as_transforms(Interpreter *in, Arena *arena, Object object, const char *what);

/* The inputs as the model sees them: the first that holds floats is transformed. */
Value **transforms_apply(const Transforms *transforms, Graph *g, Values raw);
/* What a result of transforms_apply was made from. Any other value is given back. */
Value *transforms_undo(const Transforms *transforms, Value *value);
