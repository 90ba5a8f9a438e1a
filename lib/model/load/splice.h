/* Joins a loaded model to the graph of its host. Errors go to the graph. */
#pragma once

#include "model/model.h"

/* The inputs after the model's transforms. One that comes straight from the host's transforms is
 * taken from before them if the model has its own, so that nothing is normalised twice. */
Values splice_inputs(Graph *g, const Model *host, const Model *model, Values given);

/* Whether the model takes them. Only bytecode is strict about their sizes. */
bool splice_check_inputs(Graph *g, const Model *model, Values inputs);

/* Builds the graph of bytecode in `g`, with random ops of its own, and gives its outputs. */
NamedValues splice_bytecode(Graph *g, const Model *model, Values inputs);
/* The same for ONNX, at the sizes of the inputs. One that is fixed at a batch of 1 takes any. */
NamedValues splice_onnx(Graph *g, const Model *model, Values inputs, OnnxBuild how);

/* Looks for the value at which a model is to end. Start it as {.nearest = {.word = name}}. */
typedef struct {
    Suggestion nearest;
    Value *value;
    LIST(Update) updates; /* the graph's, when the value was made */
} Cut;

/* Of two values with the name, the later wins. */
void cut_offer(Cut *cut, const Graph *g, const char *name, Value *value);
/* Gives the value, and takes back the updates made since, so that the later layers are dead. */
Value *cut_make(Cut *cut, Graph *g, const Model *model);
