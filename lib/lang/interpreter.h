/* Evaluates a config. Evaluation builds graphs, and computes a tensor only for item() and tolist().
 *
 * Outside a trace the interpreter is constructing. Tensors are then values of its own graph, which
 * gives slots their first contents. Inside a trace they are values of the caller's graph, and any
 * tensor made while constructing is read from a slot:
 *
 *     Module *model = interpreter_build(in);
 *     interpreter_begin_trace(in, g, MODE_EVALUATION);
 *     interpreter_output(in, interpreter_call(in, object_module(model), count, inputs));
 *     interpreter_end_trace(in);
 *     ... fill slots from a file, if there is one ...
 *     Graph *initializer = interpreter_initializer(in, arena);
 *
 * The first error stands, and every call after it does nothing and returns None, false or NULL. */
#pragma once

#include "lang/module.h"

/* `config` may be NULL. It and `store` must outlive the interpreter, which ends with `arena`. The
 * places in traced graphs point into the config. */
Interpreter *interpreter_new(Arena *arena, const Config *config, Store *store, Error *error);

/* torch.manual_seed; it starts at 0. */
void interpreter_seed(Interpreter *in, uint64_t seed);
/* Adds or replaces a bare name, such as total_steps. An arg of that name hides it. */
void interpreter_define(Interpreter *in, const char *name, Object value);

/* Functions in [args], and classes, for each namespace of a list that spaces separate. The text is
 * parsed when a name is first sought there. It sees its first namespace's names and the built-in
 * ones, but not the config's, and its errors and nodes have the place of its caller.
 *
 * Its classes make plain objects, not modules. The fields are the parameters and the variables of
 * `init()`; a key with no parentheses is a property; and `inherits = Name` adds that class's
 * properties and methods. */
typedef struct {
    const char *spaces, *text;
} LibraryText;

void interpreter_register_library(Interpreter *in, const LibraryText *text);

/* Records a usage error at the current place, and returns None. */
Object interpreter_fail(Interpreter *in, const char *format, ...) PRINTF_LIKE(2);

/* Counts work done in C against the bound on steps, which a negative count raises.
 * False once there has been an error. */
bool interpreter_spend(Interpreter *in, int64_t steps);
/* The same for work that keeps a table of all the values in the graph so far. */
bool interpreter_spend_on_graph(Interpreter *in);
/* From now on its steps and its depth count as the host's, so nesting cannot multiply them. */
void interpreter_share_bounds(Interpreter *in, Interpreter *host);

/* ---- Evaluating ---- */

/* An entry's value; a function, if its key has parameters. The current place is then the value's,
 * so that errors from object_as_int and its kin point at it. */
Object interpreter_evaluate(Interpreter *in, const Entry *entry);
/* One expression, such as an operand of the command line. `name` is the file's, in errors. */
Object interpreter_evaluate_text(Interpreter *in, const char *name, const char *text);

typedef struct {
    const char *name;
    Type type;
} Input;

typedef LIST(Input) Inputs;

/* The [inputs] section, which must have at least one. */
bool interpreter_inputs(Interpreter *in, Inputs *inputs);
/* The same with no dimensions, so that it evaluates nothing. */
bool interpreter_input_outlines(Interpreter *in, Inputs *inputs);
/* Evaluates every arg, and constructs and names [model]. */
Module *interpreter_build(Interpreter *in);

/* ---- Calling functions and modules ---- */

typedef struct {
    const char *name;
    Object value;
} Keyword;

Object interpreter_call(Interpreter *in, Object callee, int count, const Object *arguments);
Object interpreter_call_with(Interpreter *in, Object callee, int count, const Object *arguments,
                             int keyword_count, const Keyword *keywords);
/* The same, but it is an error if the call changes in place a tensor that exists already. */
Object interpreter_call_sealed(Interpreter *in, Object callee, int count, const Object *arguments);
/* Gives each of a function's parameters the offer of its name. It is an error if a parameter has
 * neither an offer nor a default. */
Object interpreter_call_by_name(Interpreter *in, Object function, int count, const Keyword *offers);
/* Whether a function has a parameter of this name. */
bool function_takes(Interpreter *in, Object function, const char *name);
/* What a dotted name such as "F.relu", or any expression of the global names, stands for. */
Object interpreter_find(Interpreter *in, const char *name);
/* copy.deepcopy, while constructing. A native module's copy shares its `state`. */
Object interpreter_deep_copy(Interpreter *in, Object object);

/* ---- Tracing ---- */

typedef enum { MODE_EVALUATION, MODE_TRAINING } Mode;

/* Until interpreter_end_trace, tensors are values of `g`, and errors go to its Error. The caller
 * may build in `g` meanwhile. Tensors made in one trace cannot be used in another. */
void interpreter_begin_trace(Interpreter *in, Graph *g, Mode mode);
/* Whether the trace went without error. */
bool interpreter_end_trace(Interpreter *in);
/* Sets again the tensors that the last trace left in new attributes, such as a forward's `self.kl`.
 * The current trace must continue that one's graph. */
void interpreter_restore_remains(Interpreter *in);

typedef LIST(NamedValue) NamedValues;

/* The tensors of a result, in order, less any Nones. A lone tensor is called `name`, a tuple's are
 * NAME_0, NAME_1, ..., and a dict's are called by their keys. Anything else is an error. */
NamedValues interpreter_flatten(Interpreter *in, Object result, const char *name);
/* Makes them the graph's outputs, with "output" for `name`. */
void interpreter_output(Interpreter *in, Object result);

typedef struct {
    Module *module;
    int depth;      /* 0 for a module that no other module called */
    int first_node; /* the call made the graph's nodes from this one on */
    Object result;  /* read it now: an in-place method may change it later */
} ModuleCall;

typedef void ModuleHook(Interpreter *in, const ModuleCall *call, void *context);

/* Has `hook` called as each module returns, until the current trace ends. */
void interpreter_watch(Interpreter *in, ModuleHook *hook, void *context);

/* A graph with no inputs or outputs that gives their first contents to the slots that nothing has
 * written yet; NULL when there are none. A trace can add constant slots, so ask after tracing, and
 * run it before the traced graph. */
Graph *interpreter_initializer(Interpreter *in, Arena *arena);
