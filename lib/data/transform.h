/* Transforms: what happens to a sample between its file and the model's first layer. Normalize is
 * part of the graph; the others come before it, and travel with the model as text.
 *
 * The build finds each `const Native NAME_transforms[]` under lib/data/transforms/. */
#pragma once

#include "io/image/region.h"
#include "lang/interpreter.h"

typedef struct Sample Sample;
typedef struct Transform Transform;

/* It begins the struct that holds a transform's own settings. */
struct Transform {
    /* Any thread may call it, and it keeps nothing. May be NULL. */
    void (*apply)(const Transform *transform, Sample *sample);
    /* Only for what is part of the graph. */
    Value *(*build)(const Transform *transform, Graph *g, Value *x);
    const char *name;
    const char *text; /* a call that makes it again, with no name but those of transforms */
    Place place;
    /* The only part of an image of this size that `apply` will read; it draws from the dice as that
     * will, and never fails. NULL stands for all of the image. */
    Region (*reads)(const Transform *transform, Sample *sample, int height, int width);
    /* It mixes the samples of a training batch, so `apply` gets a Sample that has only its `batch`
     * and its dice. One that holds others mixes if they do. */
    bool mixes;
    bool takes_waveform; /* so that a model that has it takes sounds */
    int paths;           /* the ways that chance may go through those that it holds; 0 for none */
};

typedef LIST(const Transform *) Transforms;

/* For a row's callback: `size` zeroed bytes that begin with a Transform. */
void *transform_new(Arguments *a, size_t size, void (*apply)(const Transform *, Sample *));
Object transform_object(void *transform);

/* Adds their classes to the language. */
void transforms_register(Interpreter *in);
/* Whether one of them has this name. */
bool transform_exists(const char *name);
/* A list of transforms, or one alone; None gives none. */
Transforms object_as_transforms(Interpreter *in, Arena *arena, Object object, const char *what);

/* A list of those that are part of the graph; "[]" when there are none. */
const char *transforms_graph_text(Arena *arena, const Transforms *transforms);
bool transforms_touch_graph(const Transforms *transforms);
/* The first that mixes, or NULL. */
const Transform *transforms_mixer(const Transforms *transforms);
/* Samples whose `path` runs from 1 to this meet every transform that chance could lead to. */
int transforms_paths(const Transforms *transforms);

/* The inputs as the model sees them: the first that holds floats is transformed. */
Value **transforms_apply(const Transforms *transforms, Graph *g, Values raw);
/* What a result of transforms_apply was made from. Any other value is given back. */
Value *transforms_undo(const Transforms *transforms, Value *value);
