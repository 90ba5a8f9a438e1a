/* Diagrams: how data flows through a model, from box to box. */
#pragma once

#include "model/summary/summary.h"

typedef enum {
    BOX_PORT,  /* an input or an output */
    BOX_LAYER, /* a call of a module that calls no other */
    BOX_OP,    /* an op outside any such call */
} BoxKind;

typedef struct {
    BoxKind kind;
    const char *title;  /* the class or the op; "input" or "output" */
    const char *name;   /* an op has that of its first weight, or "" */
    const Type *output; /* may be NULL */
    int64_t parameters;
    LIST(int) sources; /* the earlier boxes that it reads, each once */
} DiagramBox;

/* The boxes, from `first` and before `end`, of a module that calls others. */
typedef struct {
    const LayerSummary *layer;
    int first, end;
} DiagramGroup;

typedef struct {
    LIST(DiagramBox) boxes;    /* in the order in which they run */
    LIST(DiagramGroup) groups; /* each before those inside it */
} Diagram;

/* The summary must have a graph. Whatever no output needs is left out, and so are views, work on
 * one weight alone, and layers that do nothing in evaluation mode. */
Diagram diagram_of(Arena *arena, const Summary *summary);

/* For Graphviz. */
const char *diagram_dot(Arena *arena, const Diagram *diagram);
/* Appends an <svg> element, for a page of html.h. */
void diagram_svg(Text *page, const Diagram *diagram);
