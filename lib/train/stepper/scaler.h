/* Loss scaling for float16, whose small gradients would otherwise round to zero. It follows
 * torch.amp.GradScaler's defaults, but decides inside the graphs. */
#pragma once

#include "io/weights/document.h"
#include "train/recipe/parameters.h"

typedef struct {
    Slot *scale;
    Slot *good_steps; /* since the scale last changed */
} Scaler;

/* NULL on error. */
Scaler *scaler_new(Store *store, Error *error);
/* Gives it its first state again. */
bool scaler_restart(Scaler *scaler, Error *error);

/* The loss goes up, and its gradients come back down. Without a scaler they stay as they are. */
Value *scaler_raise(const Scaler *scaler, Graph *g, Value *loss);
Value *scaler_lower(const Scaler *scaler, Graph *g, Value *gradient);

/* Whether a step that `is_sound` in other ways has finite gradients too. If it is sound, the scale
 * then shrinks or, now and then, grows. */
Value *scaler_judge(const Scaler *scaler, Graph *g, const Trainables *parameters, Value *is_sound);

/* GradScaler's state_dict. */
Document *scaler_save(Arena *arena, const Scaler *scaler);
bool scaler_load(Scaler *scaler, const Document *state, Error *error);
