/* tch.h: the C interface of libtch, which runs and trains neural networks. See also libtch(3).
 *
 *     TchError error;
 *     TchModel *model = tch_model_open("model.bin", NULL, &error);
 *     TchRunner *runner = model ? tch_runner_open(model, NULL, &error) : NULL;
 *     TchTensor input = {pixels, TCH_HOST, 4, TCH_FLOAT32, shape};
 *     if (runner && tch_run(runner, &input, 1, &error) == TCH_OK)
 *         scores = tch_runner_output(runner, 0)->data;
 *
 * Errors. The library never prints, and sets no signal handler. A call that can fail gives NULL or
 * a status, and takes a TchError last, which may be NULL. A handle stays usable after a failure.
 * The lack of a large buffer is an error; with no memory left even for bookkeeping, it aborts.
 *
 * Threads. Any number of threads may use one model at once. A runner or a trainer serves one thread
 * at a time, which need not be the same one each time.
 *
 * Options. Pass NULL for the defaults; or else zero the struct, set `size` to its sizeof, and fill
 * in what you need. Later versions add members at the end. The library keeps no pointer to the
 * struct or to its strings.
 *
 * What a handle gives back belongs to it, and lasts until it is closed, unless a comment says
 * otherwise. A TchPort and a TchProgress may grow at the end too, so only the library makes them.
 * The structs without a `size` that a caller makes never change. */
#ifndef TCH_H
#define TCH_H

#include <stddef.h>
#include <stdint.h>

#define TCH_VERSION "0.1.0"
/* The same, as 1000000 * major + 1000 * minor + patch. */
#define TCH_VERSION_NUMBER 1000

#ifdef __GNUC__
#define TCH_API __attribute__((visibility("default")))
#else
#define TCH_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Those of the library that is running. */
TCH_API const char *tch_version(void);
TCH_API int tch_version_number(void);

/* ---- Errors and notices ---- */

/* Later versions may add values. Take one that is not listed here for TCH_FAILED. */
typedef int32_t TchStatus;
enum {
    TCH_OK = 0,
    TCH_FAILED = 1,        /* the work could not be done: a damaged file, an index out of range */
    TCH_OUT_OF_MEMORY = 2, /* the same, for want of memory */
    TCH_INVALID = 3        /* an argument, a model file or a config is wrong */
};

/* The caller owns it, and need not clear it: every call that takes one sets both members. */
typedef struct {
    TchStatus code;
    char message[2048]; /* one line that names the place, the cause and the cure; or "" */
} TchError;

/* Hears what is worth knowing and is no error, on the thread that called the library. */
typedef struct {
    void (*hear)(void *context, const char *notice); /* NULL hears nothing */
    void *context;
} TchListener;

/* ---- Tensors ----
 *
 * These are laid out as DLPack's DLDevice, DLDataType and DLTensor, so a pointer to a DLTensor may
 * be cast to one to a TchTensor and back. dlpack.h is not needed, and may be included too. */

typedef struct {
    int32_t device_type, device_id;
} TchDevice;

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} TchDataType;

/* Initialisers for those two. */
/* clang-format off */
#define TCH_HOST     {1, 0}
#define TCH_BOOL     {6, 8, 1}
#define TCH_UINT8    {1, 8, 1}
#define TCH_INT8     {0, 8, 1}
#define TCH_INT16    {0, 16, 1}
#define TCH_INT32    {0, 32, 1}
#define TCH_INT64    {0, 64, 1}
#define TCH_FLOAT16  {2, 16, 1}
#define TCH_BFLOAT16 {4, 16, 1}
#define TCH_FLOAT32  {2, 32, 1}
#define TCH_FLOAT64  {2, 64, 1}
#define TCH_COMPLEX64  {5, 64, 1}
#define TCH_COMPLEX128 {5, 128, 1}
/* clang-format on */

enum { TCH_MAX_DIMS = 8 };

/* A view of the host's memory. Those that the library gives are contiguous and row-major, with
 * `strides` set and a `byte_offset` of 0. */
typedef struct {
    void *data;
    TchDevice device;
    int32_t ndim;
    TchDataType dtype;
    int64_t *shape;
    int64_t *strides;     /* in elements, of any sign; NULL for contiguous and row-major */
    uint64_t byte_offset; /* of the first element from `data` */
} TchTensor;

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* Copies a tensor for a consumer of DLPack 1, which frees the copy by its deleter. */
TCH_API struct DLManagedTensorVersioned *tch_tensor_export(const TchTensor *tensor,
                                                           TchError *error);
/* The same for one that knows only the older struct. */
TCH_API struct DLManagedTensor *tch_tensor_export_legacy(const TchTensor *tensor, TchError *error);

/* An input or an output. */
typedef struct {
    const char *name;
    TchDataType dtype;
    int32_t ndim;
    const int64_t *shape; /* -1 where a dimension is free */
    /* There its name, or its formula in others: "batch", "length // 2". Elsewhere NULL. */
    const char *const *dim_names;
} TchPort;

/* ---- Models ---- */

typedef struct TchModel TchModel;

enum {
    TCH_TRUST = 1 /* the model may name files outside its own folder, as with --trust */
};

typedef struct {
    size_t size;
    const char *weights;          /* a file of weights, as with -w */
    const char *const *overrides; /* "section.key=value", ended by NULL */
    const char *const *outputs;   /* outputs or layers to pick, as with --output; ended by NULL */
    uint32_t flags;
    int32_t threads;      /* that may help to open it; 0 for one a processor */
    TchListener listener; /* for the model and its runners */
    /* If this is set, libtch-mobile takes all that the model needs from here, and nothing from the
     * system. It must last until the model and its runners are closed. libtch refuses it. */
    void *memory;
    size_t memory_size;
} TchModelOptions;

/* Opens bytecode, ONNX, a checkpoint, a run folder, a hub folder or a model file, recognised by its
 * content. libtch-mobile opens only bytecode. A file is mapped, so replace it by renaming, not by
 * writing. */
TCH_API TchModel *tch_model_open(const char *path, const TchModelOptions *options, TchError *error);
/* The same for a file's bytes. Weights are used where they lie, so the bytes must stay as they are
 * until the model and its runners are closed. They are copied unless aligned as malloc aligns. */
TCH_API TchModel *tch_model_open_memory(const void *data, size_t size,
                                        const TchModelOptions *options, TchError *error);
/* Its runners keep it alive until they are closed too. NULL is allowed, as in every close. */
TCH_API void tch_model_close(TchModel *model);

/* An index out of range gives NULL. */
TCH_API int tch_model_input_count(const TchModel *model);
TCH_API const TchPort *tch_model_input(const TchModel *model, int index);
TCH_API int tch_model_output_count(const TchModel *model);
TCH_API const TchPort *tch_model_output(const TchModel *model, int index);
/* The names of the classes that the first output scores, in UTF-8. There may be none. */
TCH_API int tch_model_class_count(const TchModel *model);
TCH_API const char *tch_model_class(const TchModel *model, int index);
/* One of the properties of tch-bytecode(5), such as "task" or "transform"; NULL if it is absent. */
TCH_API const char *tch_model_property(const TchModel *model, const char *key);
/* The `memory_size` that was enough to open it; 0 if it was given no memory. */
TCH_API size_t tch_model_memory_needed(const TchModel *model);

/* ---- Runners ----
 *
 * A runner has the workers, the memory and the plans that a run needs: make one for each thread
 * that predicts. All share the model's weights, and on the CPU their packed forms too. If a run
 * changes the model's buffers or draws random numbers, each runner has its own. */

typedef struct TchRunner TchRunner;

typedef struct {
    size_t size;
    const char *device; /* "cpu", the default; "cuda", "cuda:N" or "auto" */
    int32_t threads;    /* workers, the caller's thread included; 0 for one a processor */
    int64_t seed;       /* for a model that draws random numbers */
    /* As a model's. With it, 0 threads are 1, since the system allocates a thread's stack. A run
     * that does not fit gives TCH_OUT_OF_MEMORY, and so may every later one. */
    void *memory;
    size_t memory_size;
} TchRunnerOptions;

TCH_API TchRunner *tch_runner_open(TchModel *model, const TchRunnerOptions *options,
                                   TchError *error);
TCH_API void tch_runner_close(TchRunner *runner);

/* Runs the model on a tensor for each of its inputs, in their order and of their dtypes. These are
 * the graph's inputs: decoding and resizing come before, and normalisation is a part of it. They
 * are only read, and not kept. The outputs of the run before may be among them. */
TCH_API TchStatus tch_run(TchRunner *runner, const TchTensor *inputs, int count, TchError *error);
/* An output of the latest run, valid until the next. NULL if that failed, or there was none. */
TCH_API const TchTensor *tch_runner_output(const TchRunner *runner, int index);
/* The `memory_size` that was enough for all its runs so far; 0 if it was given no memory. */
TCH_API size_t tch_runner_memory_needed(const TchRunner *runner);

/* ---- Trainers ----
 *
 * A trainer takes the steps of a config's [train] on samples that the caller supplies. It does not
 * validate, and writes only the files that it is asked for. libtch-mobile has none. */

typedef struct TchTrainer TchTrainer;

typedef struct {
    size_t size;
    const char *const *overrides; /* as a model's */
    uint32_t flags;
    int32_t threads; /* as a runner's */
    const char *device;
    TchListener listener;
    const char *checkpoint;  /* to go on from: one that a trainer of this config has saved */
    int64_t steps_per_epoch; /* for a config that counts epochs; 0 makes the whole run one epoch */
} TchTrainerOptions;

typedef struct {
    int64_t step, total_steps; /* those taken so far, and those that the config asks for */
    double loss;               /* of the latest step; with phases, the sum of theirs */
    double learning_rate;      /* of the latest step, in its first phase and group */
} TchProgress;

/* `example` is a batch as tch_trainer_step takes it. It shows what the target is, and fixes the
 * dtypes and all sizes but the first. It is not trained on, and not kept. */
TCH_API TchTrainer *tch_trainer_open(const char *path, const TchTensor *example, int count,
                                     const TchTrainerOptions *options, TchError *error);
/* The same for a config's text, which is copied. Its paths start from the working directory. */
TCH_API TchTrainer *tch_trainer_open_memory(const void *data, size_t size, const TchTensor *example,
                                            int count, const TchTrainerOptions *options,
                                            TchError *error);
TCH_API void tch_trainer_close(TchTrainer *trainer);

/* Makes one update from a batch: a tensor for each of the model's inputs, as in tch_run, and then
 * the target if the loss takes one. With train.accumulate = N, it is worked through in N parts.
 * A phase that fails moves no parameter. Its step counts only if the failure is a loss that is not
 * finite. */
TCH_API TchStatus tch_trainer_step(TchTrainer *trainer, const TchTensor *batch, int count,
                                   TchError *error);
/* It changes with each step. */
TCH_API const TchProgress *tch_trainer_progress(const TchTrainer *trainer);

/* A copy of the model as it is now, with train.ema's average if there is one. Close it yourself. */
TCH_API TchModel *tch_trainer_copy_model(TchTrainer *trainer, TchError *error);
/* Writes the same as bytecode. */
TCH_API TchStatus tch_trainer_save_model(TchTrainer *trainer, const char *path, TchError *error);
/* Writes the weights, the optimiser and the config, after at least one step. */
TCH_API TchStatus tch_trainer_save_checkpoint(TchTrainer *trainer, const char *path,
                                              TchError *error);

/* ---- Custom ops ----
 *
 * An op is a schema and three callbacks. It runs on the CPU, and model files call it as
 * torch.ops.NAMESPACE.NAME(...). Its results must follow from its arguments alone, since calls may
 * be merged, dropped, repeated, or made on several threads at once.
 *
 * A callback that fails writes the cause in `error->message`, in words that can follow the op's
 * name, and gives a status other than TCH_OK. It needs nothing from libtch but this header.
 *
 * The two structs of a call may grow at the end. Their `size` is their sizeof in the library that
 * is running, by which a callback can tell whether a later member is there. */

/* An `int` or a `bool` of the schema is an integer, and a `float` is a real. */
typedef union {
    int64_t integer;
    double real;
} TchNumber;

/* A size below 0 stands for a free dimension, such as `batch`. Copy it, or give it to `combine`. */
typedef struct {
    TchDataType dtype;
    int32_t ndim;
    int64_t shape[TCH_MAX_DIMS];
} TchType;

typedef struct TchShapeCall TchShapeCall;
struct TchShapeCall {
    size_t size;
    void *context;
    const TchType *inputs;    /* the schema's tensors, in its order */
    const TchNumber *numbers; /* its other parameters, in its order */
    TchType *outputs;         /* for the rule to fill in */
    /* a + b, a - b, a * b, or a / b rounded down, for an operation of '+', '-', '*' or '/'. */
    int64_t (*combine)(const TchShapeCall *call, int64_t a, char operation, int64_t b);
};

typedef struct TchKernelCall TchKernelCall;
typedef void TchTask(const TchKernelCall *call, void *data, int64_t first, int64_t end);

/* All its tensors are contiguous and row-major, and none that is written overlaps another. */
struct TchKernelCall {
    size_t size;
    void *context;
    const TchTensor *inputs;
    const TchNumber *numbers;
    const TchTensor *outputs; /* the kernel writes every element; the gradient reads them */
    /* For the gradient alone: one for each output, to read; one for each input, zeroed, to fill. */
    const TchTensor *output_gradients, *input_gradients;
    /* Shares items 0 to count - 1 among the workers in ranges, and returns when all are done.
     * `cost` is roughly the elements that one item touches. A task may not call it. */
    void (*share)(const TchKernelCall *call, int64_t count, int64_t cost, TchTask *task,
                  void *data);
};

typedef struct {
    size_t size;
    /* As in torch.library: "demo::snake(Tensor x, Tensor alpha, float eps=1e-9) -> Tensor". It has
     * one to four tensors, any ints, floats and bools, and gives Tensor or (Tensor, Tensor). */
    const char *schema;
    int32_t version; /* from 1. Bytecode records it, so raise it when the op's meaning changes. */
    void *context;   /* is passed to the callbacks */
    /* Refuses all that the kernel cannot take, and gives the outputs' types. It is called with free
     * dimensions as the model is built, and again with their sizes before the kernel is. */
    TchStatus (*shape)(const TchShapeCall *call, TchError *error);
    TchStatus (*kernel)(const TchKernelCall *call, TchError *error);
    TchStatus (*gradient)(const TchKernelCall *call, TchError *error); /* may be NULL */
} TchOp;

/* Adds a copy of the op, for the life of the process and for the models that are opened from now
 * on. To register the same again does nothing. libtch-mobile lacks this function and the next. */
TCH_API TchStatus tch_op_register(const TchOp *op, TchError *error);
/* Opens a plugin, as --plugin does, and registers its ops. */
TCH_API TchStatus tch_plugin_load(const char *path, TchError *error);
/* A plugin is a shared library that defines this function. Its list is ended by NULL. */
TCH_API const TchOp *const *tch_plugin_ops(void);

#ifdef __cplusplus
}
#endif

#endif
