/* Models: a model file, a checkpoint, a run folder, bytecode or ONNX, opened as a graph, its
 * weights, its preprocessing and its class names. All of it lasts as long as the job's arena. */
#pragma once

#include "data/settings.h"
#include "io/bytecode/bytecode.h"
#include "io/weights/document.h"
#include "model/language.h"
#include "onnx/import.h"
#include "passes/adapters.h"

typedef struct Part Part;

typedef struct {
    Job *job;
    const char *name; /* of the file, for messages */
    Fence *fence;     /* around the files that it names; may be NULL */
    Store *store;
    Inputs inputs;
    StateDict state;

    bool has_transforms; /* in its graph */

    bool has_weights;         /* from a file, not from its initialisers */
    int64_t step;             /* of a checkpoint; else 0 */
    const char *trained_with; /* the transform of a checkpoint that gave only its weights */

    Interpreter *in;
    DataSettings data;    /* with its schema: the task, the class names, and how to read a sample */
    const Config *config; /* NULL for bytecode; for ONNX it holds only the overrides */
    /* It has one of these three. */
    Module *root;
    const Graph *graph; /* of bytecode */
    const OnnxModel *onnx;

    /* For imported.h. */
    const char *unsettled; /* why its graph was not built; knowing the arrays may yet help */
    const Tensor *arrays;  /* that it is settled on; or NULL */
    bool turns_images;     /* from its input's channels-first to the file's channels-last */
    bool frees_batch;      /* which the file fixes at 1 */
    Map frozen;            /* its parameters that a host does not train, by the slot's address */

    /* For adapters.h. */
    Adapters adapters;
    int adapter_entries; /* how many of the last in `state` are theirs */

    /* For load.h. */
    LIST(Part *) parts;
    const Document *copies; /* of the parts, in the checkpoint that it came from; or NULL */
    int depth;              /* how many models it is inside */
    Interpreter *payer;     /* that loads it, and whose bounds it shares; or NULL */
    ModuleHook *hook;       /* see model_watch */
    void *hook_context;
} Model;

/* Recognises `path` by its content. `weights` may be NULL. */
Model *model_open(Job *job, const char *path, const char *weights, Overrides *overrides);
/* The same for a file that has been read. */
Model *model_of_file(Job *job, const File *file, const char *weights, Overrides *overrides);
/* The model of a config, with no weights yet. */
Model *model_of_config(Job *job, const Config *config);

/* The steps of those. A blank model shares the store of `host`, which may be NULL; one of the other
 * two then fills it. */
Model *model_new(Job *job, const Model *host);
bool model_read(Model *model, const File *file, const char *weights, Overrides *overrides);
bool model_build(Model *model, const Config *config);
/* The first step of filling one: its interpreter and its [data]. `config` may be NULL. */
void model_start(Model *model, const char *name, const Config *config);

/* Gives notice of weights that would run without error and give nonsense: the initial ones, or
 * those that were trained behind a transform which the model lacks. */
void model_mention_weights(const Model *model);

typedef struct {
    Mode mode;
    const Bindings *bindings; /* free dimensions that may be taken as fixed; may be NULL */
    ModuleHook *hook;         /* may be NULL; bytecode has no modules to call it for */
    void *context;
    Object *result;      /* if not NULL, it gets what forward gave; bytecode leaves it alone */
    const Graph **graph; /* if not NULL, it is set in time for the hook to look at */
    int64_t first_site;  /* the number of the first random op */
    bool shows_casts;    /* as a Graph's */
    bool is_bare; /* a network's output stays as it learnt it; see units.h. Bytecode's cannot. */
    /* For ONNX. The tap is called with `context`. */
    OnnxEnds ends;
    OnnxTap *tap;
    Slot *presence; /* as a Graph's */
} Tracing;

/* Has `hook` told of the modules that run in the models which this one loads. They have
 * interpreters of their own, so interpreter_watch misses them. */
void model_watch(Model *model, ModuleHook *hook, void *context);

/* A new graph from the raw inputs to at least one output; or NULL. */
Graph *model_trace(Model *model, Tracing tracing);

/* The model in evaluation mode, ready to run or export. `picks` names the outputs, or the modules
 * or ONNX values that take their place; when it is empty the model keeps its own. */
bool model_bundle(Model *model, const Words *picks, Bundle *bundle);
