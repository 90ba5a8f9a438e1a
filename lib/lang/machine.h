/* The inside of the interpreter, shared by the files under this folder alone. */
#pragma once

#include "lang/interpreter.h"
#include "lang/syntax.h"

/* Evaluation is bounded. A step is a piece of syntax, an item made or visited, or 16 bytes of text;
 * what takes more memory costs more. Construction and each trace get MAX_STEPS. */
enum {
    MAX_STEPS = 10 * 1000 * 1000,
    MAX_DEPTH = 1000,
    MAX_ITEMS = 1000 * 1000,
    STEPS_PER_CALL = 8,
    STEPS_PER_NODE = 16,
    STEPS_PER_MODULE = 64,
    STEPS_PER_POLYNOMIAL = 64, /* a size that depends on free dimensions */
    BYTES_PER_STEP = 16,
};

/* The number of no trace: what is made while constructing outlasts every trace. */
enum { CONSTRUCTING = 0 };

/* What a trace sets, and what is put aside while an arg is evaluated in the middle of one. */
typedef struct {
    Graph *g;
    int trace;
    Mode mode;
    ModuleHook *hook;
    void *hook_context;
} Stage;

/* An attribute that was set during the current trace. */
typedef struct {
    Module *module;
    const char *name;
    Object old; /* None if it is new */
} Change;

/* A tensor that the last trace left in a new attribute. */
typedef struct {
    Module *module;
    const char *name;
    Value *value;
} Remain;

typedef struct {
    const char *space;
    const Native *rows;
    void *context;
} Table;

typedef struct Scope {
    struct Scope *parent;
    Module *module; /* whose attributes are names here, and hide the variables */
    LIST(Keyword) variables;
    const char *library; /* in the outermost scope of a library, its namespace */
} Scope;

typedef struct {
    const LibraryText *text;
    Config *config; /* NULL until it is used */
    Scope *scope;
} Library;

/* The file of every place in a library. */
extern const char library_file[];

typedef struct {
    int64_t steps_left;
    int depth;
} Bounds;

struct Interpreter {
    Arena *arena;
    Error *error;
    const Config *config;
    Store *store;
    Stage stage;
    Graph *construction;
    Error *construction_error;
    Value *generator;
    int trace_count;
    int seal, seal_count;       /* the number of the innermost sealed call, or 0 */
    Bounds own_bounds, *bounds; /* which are another's in a loaded model */
    int module_depth;
    const char *running; /* the path of the innermost module that is being called; may be NULL */
    LIST(Table) tables;
    LIST(Library) libraries;
    Map natives;    /* Function, by "space.name" */
    Map globals;    /* Global: the classes and args, by name */
    Scope defined;  /* by interpreter_define */
    Map trees;      /* Syntax, by the address of its Source */
    Map signatures; /* Signature, by the address of its row */
    LIST(Box *) slot_boxes;
    LIST(Change) changes;
    LIST(Remain) remains;
};

/* What a native's result has to do with the memory of its first argument. */
typedef enum { SHARES_NOTHING, SHARES_AS_VIEW, SHARES_PERHAPS, SHARES_BY_INDEX } Sharing;

typedef struct {
    int count;
    const char **names;
    const Object **defaults; /* NULL for a parameter that has none */
    int positional;          /* how many may be given by position */
    int rest, keyword_rest;  /* the positions of `*args` and `**kwargs`, or -1 */
    Sharing sharing;
} Signature;

typedef enum { FUNCTION_NATIVE, FUNCTION_BODY, FUNCTION_CLASS } FunctionKind;

typedef struct Function {
    FunctionKind kind;
    const char *name;
    const Signature *signature; /* for natives, see native_signature */
    const Native *row;
    void *context;
    Object receiver; /* of a native method: a module becomes `self`, others the first argument */
    bool writes_receiver; /* it is `name_`, derived from the row `name` */
    const Syntax *body;
    Scope *scope;
    const Section *section;
} Function;

/* What a call passes. */
typedef struct {
    int count;
    const Object *items;
    int keyword_count;
    const Keyword *keywords;
} Passed;

/* ---- interpreter.c ---- */

static inline bool is_tracing(const Interpreter *in)
{
    return in->stage.trace != CONSTRUCTING;
}

static inline void set_place(Interpreter *in, Place place)
{
    if (place.file != library_file)
        in->stage.g->place = place;
}

/* Adds a cure to the error, unless it has one. */
void offer_cure(Interpreter *in, const char *cure);
/* These two are false once there has been an error. After a true `descend`, call `ascend`. */
bool spend(Interpreter *in, int64_t steps);
bool descend(Interpreter *in);
void ascend(Interpreter *in);
/* Goes back to constructing, and returns the stage for the caller to restore. */
Stage suspend_trace(Interpreter *in);

typedef const Syntax *Grammar(Arena *arena, Source source, Error *error);
/* Parses a part of the config once; NULL on error. */
const Syntax *tree_of(Interpreter *in, const Source *source, Grammar *grammar);

/* ---- object.c ---- */

Object object_function(Interpreter *in, Function function);
Object object_text(Interpreter *in, const Text *text, const char *folder);
/* A tuple or a list of the items. */
Object object_sequence(Interpreter *in, ObjectKind kind, int count, const Object *items);
void sequence_push(Interpreter *in, Sequence *sequence, Object item);
/* Refuses to change, in a trace, a list or dict that outlasts it. */
bool sequence_may_change(Interpreter *in, const Sequence *sequence);

/* ---- describe.c ---- */

/* Whether it is a section's class, or a native whose name starts with a capital. */
bool is_class(Object object);
/* Python's str. */
Object string_of(Interpreter *in, Object object);

/* ---- evaluation/scope.c ---- */

void globals_declare(Interpreter *in);
void globals_evaluate(Interpreter *in);
/* Whether it is an arg, a class, or was defined from C. */
bool is_global(const Interpreter *in, const char *name);
/* "; CURE" for a name of Python or a path in PyTorch that the language lacks; else NULL. */
const char *absence_hint(const char *name);
Object class_of_section(Interpreter *in, Scope *scope, const Section *section);
/* NULL when this very scope lacks it. */
Object *scope_variable(const Scope *scope, const char *name);
Scope *scope_new(Interpreter *in, Scope *parent);
void scope_set(Interpreter *in, Scope *scope, const char *name, Object value);
/* A NULL scope holds only the global names. */
Object scope_get(Interpreter *in, Scope *scope, const char *name);

/* ---- registry.c. A space of NULL stands for the bare names. ---- */

const Function *native_find(Interpreter *in, const char *space, const char *name);
/* Looks in one table only. */
const Function *native_in_table(Interpreter *in, const Native *rows, const char *name);
const Signature *native_signature(Interpreter *in, const Native *row);
/* A method bound to its receiver, a function, or the value of a property. */
Object native_bind(Interpreter *in, const Function *native, Object receiver);
/* A row or a namespace. */
bool space_get(Interpreter *in, const char *space, const char *name, Object *found);
void space_offer(Interpreter *in, const char *space, Suggestion *nearest);
void table_offer(Interpreter *in, const Native *rows, Suggestion *nearest);

/* ---- library.c ---- */

bool library_get(Interpreter *in, const char *space, const char *name, Object *found);
void library_offer(Interpreter *in, const char *space, Suggestion *nearest);
Object instance_new(Interpreter *in, const Function *class, Passed passed);
/* NULL for an object that no library's class made. */
const char *instance_class_name(Object object);
bool instance_is_a(Interpreter *in, Object object, const Function *class);
/* A field, a property's value or a method; or for `_name`, the name of the class. */
bool instance_find(Interpreter *in, Object object, const char *name, Object *found);

/* ---- evaluation/expression.c, statement.c ---- */

/* NULL, which is what a failed parse gives, evaluates to None. */
Object evaluate_syntax(Interpreter *in, Scope *scope, const Syntax *syntax);
void assign(Interpreter *in, Scope *scope, const Syntax *target, Object value);
/* Gives what the statement returns. */
Object run_body(Interpreter *in, Scope *scope, const Syntax *body);

/* ---- evaluation/signature.c, call.c ---- */

/* Evaluates the defaults. NULL stands for no parameters. */
Signature *signature_new(Interpreter *in, Scope *scope, const Syntax *parameters);
/* -1 when no parameter can be given by that name. */
int signature_position(const Signature *signature, const char *name);
/* One value for each parameter; NULL on error. */
Object *signature_bind(Interpreter *in, const Signature *signature, const char *name,
                       Passed passed);
/* A new scope that holds the parameters; NULL on error. */
Scope *scope_for_call(Interpreter *in, const Function *function, Passed passed);
/* `name(parameters) = body` */
Object function_of_entry(Interpreter *in, Scope *scope, const Entry *entry);
Object call_object(Interpreter *in, Object callee, Passed passed);
/* Runs a native's callback again, in the current graph. */
Object call_again(Interpreter *in, Arguments *a);
/* Calls a registered row, whatever the config has defined under its name. */
Object call_row(Interpreter *in, const char *space, const char *name, int count,
                const Object *arguments);

/* ---- evaluation/operator.c, compare.c ---- */

/* These two refuse what is too large. */
Object checked_int(Interpreter *in, Dim dim);
Object int_of_real(Interpreter *in, double whole);
Object apply_unary(Interpreter *in, Operator operation, Object operand);
Object apply_binary(Interpreter *in, Operator operation, Object left, Object right);
/* `left += right` and its kin. */
Object apply_augmented(Interpreter *in, Operator operation, Object left, Object right);
/* Whether it is a free dimension, or a float computed from one. */
bool is_symbolic(Interpreter *in, Object object);
/* A float or a bool computed from free dimensions: a tensor that promotes as a number does. */
Object symbolic_apply(Interpreter *in, Scalar function, int count, const Object *operands);
Object apply_comparison(Interpreter *in, Operator operation, Object left, Object right);
/* `a is b or a == b`, as a condition. */
bool objects_equal(Interpreter *in, Object a, Object b);
/* Python's truth, as a condition needs it. */
bool is_true(Interpreter *in, Object object);

/* ---- evaluation/attribute.c, item.c ---- */

/* Gives false, and no error, when there is no such attribute. */
bool attribute_find(Interpreter *in, Object owner, const char *name, Object *found);
Object attribute_get(Interpreter *in, Object owner, const char *name);
void attribute_set(Interpreter *in, Object owner, const char *name, Object value);
Object item_get(Interpreter *in, Object container, Object index);
void item_set(Interpreter *in, Object container, Object index, Object value);
/* Whether the container is a tensor, and the index is or holds a bool tensor. */
bool item_is_masked(Interpreter *in, Object container, Object index);
/* `tensor[index] += right` and its kin, for such an index. */
void item_update_masked(Interpreter *in, Object tensor, Object index, Operator operation,
                        Object right);
/* A list's own items, which may grow as a loop runs; for anything else, a snapshot. */
const Sequence *items_of(Interpreter *in, Object iterable);
Object length_of(Interpreter *in, Object object);

/* ---- modules/ ---- */

Module *module_blank(Interpreter *in, const char *class_name);
/* An attribute or a native constructor's argument; NULL when there is none. */
const Object *module_own(const Module *module, const char *name);
/* Those, a method, or `training`. */
bool module_find(Interpreter *in, Module *module, const char *name, Object *found);
void module_offer(Interpreter *in, const Module *module, Suggestion *nearest);
bool module_is_training(const Interpreter *in, const Module *module);
/* Writes the buffers that the trace reassigned to their slots, and forgets its other attributes. */
void modules_end_trace(Interpreter *in);
/* Whether `seen` lacks the address, which it then has. */
bool is_new(Map *seen, void *address);
/* The tensors of one kind under a module, by name, each once. */
Object module_tensors(Interpreter *in, Module *module, SlotKind kind, bool recurse);
/* Calls the modules among its attributes, each on the last one's result. */
Object module_run_in_order(Interpreter *in, const Module *module, Object input);
Object module_construct(Interpreter *in, const Function *class, Passed passed);
Object module_call(Interpreter *in, Module *module, Passed passed);
/* Makes a lazy layer real, for the input that it is passed. */
void module_complete(Interpreter *in, Module *module, Passed passed);
/* Completes the lazy layers under the model, if there are any, by a trace that is thrown away. */
void model_complete(Interpreter *in, Module *model);
void refuse_lazy(Interpreter *in, const Module *module);

/* ---- builtins/ ---- */

#define TENSOR_SPACE "torch.Tensor"
#define MODULE_SPACE "torch.nn.Module"

typedef enum { DICT_KEYS, DICT_VALUES, DICT_ITEMS } DictPart;

/* The key, the value, or a tuple of both. */
Object pair_part(Interpreter *in, Object key, Object value, DictPart part);
/* A list of that for each of its pairs. */
Object dict_part(Interpreter *in, const Dict *dict, DictPart part);

/* `pattern % values` */
Object format_with_percent(Interpreter *in, Object pattern, Object values);
/* str.format(self, *args, **kwargs) */
Object format_with_braces(Arguments *a);

void register_builtins(Interpreter *in);
void register_functional(Interpreter *in);
void register_math(Interpreter *in);
void register_methods(Interpreter *in);
void register_module_methods(Interpreter *in);
void register_containers(Interpreter *in);
void register_tensor_basics(Interpreter *in);
