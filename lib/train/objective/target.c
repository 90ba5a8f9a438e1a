/* Fits a dataset's target to a model's output. */
#include "train/objective/target.h"

#include "graph/ops.h"
#include "nn/nn.h"

/* All that decides what the target is. */
typedef struct {
    const Loss *loss;
    const Schema *schema;
    const Dataset *dataset;
    const Column *column;
    Shape output, shape; /* the second is the target's */
} Fit;

static bool wants_labels(const Loss *loss)
{
    LossKind kind = loss_kind(loss->callee);
    return kind == LOSS_CLASS_LOGITS || kind == LOSS_LOG_PROBABILITIES;
}

static bool wants_flags(const Loss *loss)
{
    LossKind kind = loss_kind(loss->callee);
    return kind == LOSS_BINARY_LOGITS || kind == LOSS_PROBABILITIES;
}

static bool wants_values(const Loss *loss)
{
    return loss_kind(loss->callee) == LOSS_VALUES || wants_flags(loss);
}

static bool is_default(const Loss *loss)
{
    return loss->callee.kind == OBJECT_NONE;
}

/* Whether tch knows what the loss takes. */
static bool is_known(const Loss *loss)
{
    return wants_labels(loss) || wants_values(loss) || is_default(loss);
}

static bool holds_floats(const Fit *fit)
{
    return dtype_is_inexact(fit->column->samples.dtype);
}

static bool has_only_labels(const Fit *fit, int64_t classes, int64_t ignored)
{
    return dataset_check_labels(fit->dataset, classes, ignored, &(Error){0});
}

/* Whether the shapes agree, past the batch, once `axis` is taken out of the output's. */
static bool agree_without(const Fit *fit, int axis)
{
    if (fit->shape.rank != fit->output.rank - (axis < fit->output.rank))
        return false;
    for (int i = 1; i < fit->shape.rank; i++)
        if (!dim_equal(fit->shape.dims[i], fit->output.dims[i + (i >= axis)]))
            return false;
    return true;
}

static bool agree(const Fit *fit)
{
    return agree_without(fit, fit->output.rank);
}

/* torch.nn's losses have the classes on axis 1; sequence models have them last. */
static int usual_class_axis(const Fit *fit)
{
    TaskKind task = fit->schema->task;
    bool is_second = task == TASK_SEGMENT || (task != TASK_GENERATE && wants_labels(fit->loss));
    return is_second ? 1 : fit->output.rank - 1;
}

/* The output's axis of classes, or 0 if the target cannot be its labels. */
static int find_class_axis(const Fit *fit)
{
    int axes[] = {usual_class_axis(fit), 1};
    for (int i = 0; fit->output.rank > 1 && i < COUNT_OF(axes); i++) {
        Dim classes = fit->output.dims[axes[i]];
        if (agree_without(fit, axes[i]) && dim_is_known(classes) &&
            (classes.constant > 1 || wants_labels(fit->loss)))
            return axes[i];
    }
    return 0;
}

/* One number a sample is [batch] or [batch, 1], whichever the output calls for. */
static Shape choose_shape(const Fit *fit, const Shape *input)
{
    Dim batch = input->dims[0];
    if (fit->column->starts) /* it is as long as the input */
        return *input;
    const Shape *output = &fit->output;
    Shape shape = tensor_type(&fit->column->samples).shape;
    shape.dims[0] = batch;
    if (column_width(fit->column) != 1 || shape.rank > 2 || output->rank > 2)
        return shape;
    if (output->rank == 2 && dim_is(output->dims[1], 1) && !wants_labels(fit->loss))
        return SHAPE(batch, dim_of(1));
    bool is_label = !fit->loss->is_body && !holds_floats(fit);
    return output->rank == 1 || is_label ? SHAPE(batch) : shape;
}

/* Whether it is masks of two classes, for an output of one channel. */
static bool is_outline(const Fit *fit)
{
    return fit->schema->task == TASK_SEGMENT && !wants_labels(fit->loss) && fit->output.rank > 2 &&
           dim_is(fit->output.dims[1], 1) && agree_without(fit, 1);
}

static bool holds_masks(const Fit *fit)
{
    return is_outline(fit) || !fit->column->samples.data;
}

/* Of a target that has the output's shape. */
static bool holds_flags(const Fit *fit)
{
    const Schema *schema = fit->schema;
    bool is_lone = fit->output.rank == 1 || dim_is(fit->output.dims[1], 1);
    if (loss_kind(fit->loss->callee) == LOSS_VALUES)
        return false;
    if (schema->task != TASK_UNKNOWN)
        return schema->task == TASK_MULTILABEL || (schema->task != TASK_REGRESS && is_lone);
    if (fit->output.rank > 2 && (!is_lone || holds_floats(fit)))
        return false;
    if (wants_flags(fit->loss) || (is_lone && schema->classes.count && schema->classes.count <= 2))
        return true;
    return is_default(fit->loss) && !holds_floats(fit) && has_only_labels(fit, 2, 0);
}

static Target classify_target(const Fit *fit)
{
    const Loss *loss = fit->loss;
    TaskKind task = fit->schema->task;
    bool has_classes = task != TASK_REGRESS && task != TASK_MULTILABEL && !wants_values(loss);
    int axis = has_classes && !holds_floats(fit) ? find_class_axis(fit) : 0;
    if (axis)
        return (Target){TARGET_LABELS, .class_axis = axis};
    if (!is_outline(fit) && (!agree(fit) || fit->output.rank == 0))
        return (Target){TARGET_OPAQUE};
    if (!wants_labels(loss) && holds_flags(fit))
        return (Target){TARGET_FLAGS};
    if (has_classes && (wants_labels(loss) || task != TASK_UNKNOWN))
        return holds_floats(fit) && fit->output.rank > 1
                   ? (Target){TARGET_SHARES, .class_axis = usual_class_axis(fit)}
                   : (Target){TARGET_OPAQUE};
    return (Target){wants_labels(loss) ? TARGET_OPAQUE : TARGET_VALUES};
}

static bool refuse_fit(Graph *g, const Fit *fit)
{
    const char *cure = "they must have one shape";
    TaskKind task = fit->schema->task;
    bool could_be_labels = find_class_axis(fit) && !wants_values(fit->loss);
    if ((could_be_labels || wants_labels(fit->loss)) &&
        (task == TASK_REGRESS || task == TASK_MULTILABEL))
        cure = text_format(g->arena,
                           "the task is to %s, so if the target holds labels, write "
                           "task = classify in [data]",
                           task == TASK_REGRESS ? "regress" : "set several flags");
    else if (could_be_labels && holds_floats(fit))
        cure = "if it holds labels, save it as integers";
    else if (wants_labels(fit->loss) || agree(fit))
        cure = "this loss takes scores [batch, classes, ...] and labels [batch, ...]";
    Type type = {fit->column->samples.dtype, fit->shape};
    graph_fail(g, "the model gives %s but the target in %s is %s; %s",
               shape_text(g->arena, &fit->output), fit->column->file, type_text(g->arena, &type),
               cure);
    return false;
}

/* A body gets integers as integers. */
static DType choose_dtype(const Fit *fit, TargetKind kind, DType real)
{
    DType dtype = fit->column->samples.dtype;
    if (kind == TARGET_LABELS || (kind == TARGET_FLAGS && holds_masks(fit)))
        return DTYPE_INT64;
    if (holds_floats(fit) || is_known(fit->loss))
        return real;
    return dtype == DTYPE_BOOL ? DTYPE_BOOL : DTYPE_INT64;
}

static int64_t ignore_index(const Loss *loss)
{
    Object index = wants_labels(loss) ? module_get(loss->callee.module, "ignore_index") : NONE;
    return index.kind == OBJECT_NONE ? USUAL_IGNORE_INDEX
                                     : object_as_int(loss->in, index, "ignore_index");
}

/* Has 255 ignored. Masks in files get the loss's own ignore_index as they are decoded. */
static void ignore_unlabelled(Graph *g, const Fit *fit, Target *target)
{
    Feed *feed = &target->feed;
    bool is_decoded = !fit->column->samples.data;
    if (target->kind == TARGET_FLAGS) {
        feed->ignored = target->ignored = MASK_IGNORED;
    } else if (!is_known(fit->loss)) {
        if (is_decoded || !has_only_labels(fit, feed->classes, feed->ignored))
            feed->ignored = target->ignored = MASK_IGNORED;
    } else if (!has_only_labels(fit, feed->classes, feed->ignored)) {
        feed->ignored = MASK_IGNORED;
        Value *is_void =
            graph_binary(g, SCALAR_EQUAL, target->input, graph_integer(g, MASK_IGNORED));
        target->value = graph_where(g, is_void, graph_integer(g, target->ignored), target->input);
    }
}

static void settle_labels(Graph *g, const Fit *fit, DType real, Target *target)
{
    Feed *feed = &target->feed;
    feed->classes = target->class_axis ? fit->output.dims[target->class_axis].constant : 2;
    feed->ignored = target->ignored = ignore_index(fit->loss);
    if (target->kind == TARGET_FLAGS) /* a binary loss ignores nothing */
        feed->ignored = 0;
    if (is_outline(fit))
        target->value = graph_unsqueeze(g, target->value, 1);
    if (target->kind == TARGET_FLAGS && holds_masks(fit))
        target->value = graph_cast(g, target->value, real);
    TaskKind task = fit->schema->task == TASK_UNKNOWN ? target_task(target) : fit->schema->task;
    if (task == TASK_SEGMENT && feed->classes <= MASK_IGNORED)
        ignore_unlabelled(g, fit, target);
}

/* Labels that are to be mixed reach the loss as probabilities. */
static bool spread_labels(Graph *g, const Fit *fit, const Transform *mixer, Target *target)
{
    if (fit->shape.rank != 1 || loss_kind(fit->loss->callee) == LOSS_LOG_PROBABILITIES)
        return fail_at(g->error, mixer->place,
                       "%s needs one label a sample, and a loss that takes probabilities, as "
                       "CrossEntropyLoss does",
                       mixer->name);
    int64_t sizes[] = {fit->column->samples.sizes[0], fit->output.dims[1].constant};
    target->kind = TARGET_SHARES;
    target->feed = (Feed){fit->column, tensor_wrap(DTYPE_FLOAT32, 2, sizes, NULL), sizes[1],
                          ignore_index(fit->loss), .is_one_hot = true};
    target->value = target->input =
        graph_input(g, TARGET, (Type){DTYPE_FLOAT32, SHAPE(fit->shape.dims[0], dim_of(sizes[1]))});
    return !failed(g->error);
}

bool target_add(Graph *g, const Loss *loss, const Schema *schema, const Dataset *dataset,
                const Bindings *bindings, Target *target)
{
    const Column *column = dataset_column(dataset, TARGET);
    if (!column)
        return fail_at(g->error, loss->place,
                       "the loss needs a target, and %s has none; add one, "
                       "or write a loss(output, ...) body that takes the inputs",
                       dataset->name);
    const Type *first = &g->outputs.items[0].value->type;
    Fit fit = {loss, schema, dataset, column, shape_substitute(&first->shape, bindings)};
    fit.shape = choose_shape(&fit, &g->inputs.items[0]->type.shape);
    /* No metric knows complex numbers, so only the loss reads them. */
    bool is_complex = dtype_is_complex(first->dtype) || dtype_is_complex(column->samples.dtype);
    *target = is_complex ? (Target){TARGET_OPAQUE} : classify_target(&fit);
    if (target->kind == TARGET_OPAQUE && is_known(loss) && !(is_complex && agree(&fit)))
        return refuse_fit(g, &fit);
    const Transform *mixer = transforms_mixer(&dataset->transforms);
    if (mixer && target->kind == TARGET_LABELS)
        return spread_labels(g, &fit, mixer, target);

    DType real = dtype_is_inexact(first->dtype) ? dtype_real(first->dtype) : DTYPE_FLOAT32;
    Type type = {choose_dtype(&fit, target->kind, real), fit.shape};
    if (dtype_is_complex(column->samples.dtype))
        type.dtype = dtype_complex(real);
    int64_t sizes[MAX_RANK] = {column->samples.sizes[0]};
    bool varies = column->starts && !dim_is_known(type.shape.dims[1]);
    for (int i = 1; i < type.shape.rank; i++)
        sizes[i] = varies ? column_width(column) : type.shape.dims[i].constant;
    target->feed =
        (Feed){column, tensor_wrap(type.dtype, type.shape.rank, sizes, NULL), .varies = varies};
    target->value = target->input = graph_input(g, TARGET, type);
    if (target->kind == TARGET_LABELS || target->kind == TARGET_FLAGS)
        settle_labels(g, &fit, real, target);
    return !failed(g->error);
}

/* The cross-entropy that reads the target as it is, if there is one. */
static const CrossEntropyAttributes *find_cross_entropy(const Graph *g, const Value *target)
{
    LIST_EACH (node, &g->nodes) {
        if ((*node)->op != &op_cross_entropy)
            continue;
        const Value *labels = (*node)->inputs[1];
        while (labels->kind == VALUE_RESULT && labels->node->op->is_view)
            labels = labels->node->inputs[0];
        if (labels == target)
            return (*node)->attributes;
    }
    return NULL;
}

bool target_check_labels(const Graph *g, const Loss *loss, const Dataset *dataset, Target *target)
{
    Feed *feed = &target->feed;
    if (!feed->classes || dtype_is_float(feed->column->samples.dtype))
        return true;
    const CrossEntropyAttributes *entropy = find_cross_entropy(g, target->input);
    if (entropy)
        feed->ignored = target->ignored = entropy->ignore_index;
    Error fault = {0};
    if (dataset_check_labels(dataset, feed->classes, feed->ignored, &fault))
        return true;
    if (!entropy && !is_known(loss)) {
        target->kind = TARGET_OPAQUE;
        return true;
    }
    return fail(g->error, "%s%s", fault.message,
                target->kind == TARGET_FLAGS ? " (a logit serves as two outputs)" : "");
}

TaskKind target_task(const Target *target)
{
    const Value *value = target->value;
    int rank = value_rank(value) + (target->kind == TARGET_LABELS); /* the output's */
    if (target->kind == TARGET_OPAQUE || target->kind == TARGET_VALUES)
        return TASK_REGRESS;
    if (rank > 2)
        return target->class_axis > 1 ? TASK_GENERATE : TASK_SEGMENT;
    bool has_several = target->kind == TARGET_FLAGS && rank == 2 && !dim_is(value_dim(value, 1), 1);
    return has_several ? TASK_MULTILABEL : TASK_CLASSIFY;
}
