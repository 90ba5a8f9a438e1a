/* L-BFGS, with the stopping rules of torch.optim.LBFGS. It computes in doubles, but rounds what it
 * keeps to the parameters' dtype, so that a checkpoint loses nothing. */
#include "nn/optim/lbfgs.h"

#include "nn/family.h"
#include "nn/optim/line_search.h"

#include <math.h>
#include <string.h>

enum { LANES = 8, LONGEST_HISTORY = 1 << 16 };

static const double LEAST_CURVATURE = 1e-10;

/* What one move taught. */
typedef struct {
    double *move, *change; /* of the parameters, and of the gradient */
    double inverse;        /* of their dot product */
    double share;          /* of `change` that the first loop of find_direction took out */
} Lesson;

struct Lbfgs {
    Arena *arena;
    const Options *options;
    const Trainable *members;
    int member_count;
    int64_t size; /* of a vector, which is padded with zeros to whole LANES */
    DType dtype;

    int64_t iterations, evaluations;
    double step, scale, last_loss;
    double *direction, *last_gradient;
    Lesson *lessons; /* the oldest first, and one to spare */
    int64_t lesson_count;

    /* Within one step. */
    double *origin, *scratch, *gradients[PROBE_BUFFERS];
    Closure closure;
    Error *error;
};

/* ---- Vectors ---- */

static double *new_vector(const Lbfgs *l, Error *error)
{
    size_t bytes = (size_t)round_up(l->size, LANES) * sizeof(double);
    double *vector = arena_buffer(l->arena, bytes, error);
    return vector ? memset(vector, 0, bytes) : NULL;
}

static double dot(const Lbfgs *l, const double *a, const double *b)
{
    double sums[LANES] = {0}, total = 0;
    for (int64_t i = 0; i < l->size; i += LANES)
        for (int j = 0; j < LANES; j++)
            sums[j] += a[i + j] * b[i + j];
    for (int j = 0; j < LANES; j++)
        total += sums[j];
    return total;
}

/* y = keep * y + factor * x */
static void blend(const Lbfgs *l, double keep, double *restrict y, double factor,
                  const double *restrict x)
{
    for (int64_t i = 0; i < l->size; i += LANES)
        for (int j = 0; j < LANES; j++)
            y[i + j] = keep * y[i + j] + factor * x[i + j];
}

static double *copy(const Lbfgs *l, double *y, const double *x)
{
    return memcpy(y, x, (size_t)l->size * sizeof *x);
}

/* NaN if any is. */
static double largest(const Lbfgs *l, const double *x)
{
    double most = 0;
    for (int64_t i = 0; i < l->size; i++)
        most = isnan(x[i]) || fabs(x[i]) > most ? fabs(x[i]) : most;
    return most;
}

static void round_to_dtype(const Lbfgs *l, double *x)
{
    for (int64_t i = 0; l->dtype == DTYPE_FLOAT32 && i < l->size; i++)
        x[i] = (float)x[i];
}

/* ---- The model ---- */

/* A complex number is two. */
static Tensor reals_of(const Slot *slot)
{
    const Tensor *tensor = &slot->tensor;
    int64_t count = tensor_count(tensor) * (dtype_is_complex(tensor->dtype) ? 2 : 1);
    return tensor_wrap(dtype_real(tensor->dtype), 1, &count, tensor->data);
}

/* A parameter that has no gradient has a place, as in PyTorch, but it stays at zero. */
static bool gather(const Lbfgs *l, double *vector, bool of_gradients)
{
    for (const Trainable *m = l->members; m < l->members + l->member_count; m++) {
        Slot *slot = of_gradients ? m->gradient : m->parameter;
        Tensor form = reals_of(m->parameter);
        if (m->gradient && slot_fetch(slot, l->error))
            dtype_convert(vector, DTYPE_FLOAT64, 1, slot->tensor.data, form.dtype, 1,
                          form.sizes[0]);
        vector += form.sizes[0];
    }
    return !failed(l->error);
}

/* Puts the parameters this far along the direction from the origin. */
static bool move(const Lbfgs *l, double step)
{
    const double *vector = copy(l, l->scratch, l->origin);
    blend(l, 1, l->scratch, step, l->direction);
    for (const Trainable *m = l->members; m < l->members + l->member_count; m++) {
        Tensor form = reals_of(m->parameter);
        if (m->gradient && slot_prepare_write(m->parameter, l->error))
            dtype_convert(m->parameter->tensor.data, form.dtype, 1, vector, DTYPE_FLOAT64, 1,
                          form.sizes[0]);
        vector += form.sizes[0];
    }
    return !failed(l->error);
}

static bool measure(void *context, Probe *probe)
{
    Lbfgs *l = context;
    double *gradient = l->gradients[probe->buffer];
    l->evaluations++;
    if (!move(l, probe->step) || !l->closure.evaluate(l->closure.context, &probe->loss) ||
        !gather(l, gradient, true))
        return false;
    probe->slope = dot(l, gradient, l->direction);
    return true;
}

/* ---- A step ---- */

/* NULL on error. */
static Lesson *spare_lesson(Lbfgs *l, Error *error)
{
    Lesson *lesson = &l->lessons[l->lesson_count];
    if (!lesson->change)
        *lesson = (Lesson){new_vector(l, error), new_vector(l, error)};
    return lesson->move && lesson->change ? lesson : NULL;
}

static bool learn(Lbfgs *l, const double *gradient)
{
    Lesson *lesson = spare_lesson(l, l->error);
    if (!lesson)
        return false;
    blend(l, 1, copy(l, lesson->change, gradient), -1, l->last_gradient);
    blend(l, l->step, copy(l, lesson->move, l->direction), 0, l->direction);
    round_to_dtype(l, lesson->change);
    round_to_dtype(l, lesson->move);
    double curvature = dot(l, lesson->change, lesson->move);
    if (!(curvature > LEAST_CURVATURE))
        return true;
    lesson->inverse = 1 / curvature;
    l->scale = curvature / dot(l, lesson->change, lesson->change);
    if (++l->lesson_count > l->options->history_size) {
        Lesson oldest = l->lessons[0];
        memmove(l->lessons, l->lessons + 1, (size_t)--l->lesson_count * sizeof oldest);
        l->lessons[l->lesson_count] = oldest;
    }
    return true;
}

/* Minus the gradient, times the inverse of the Hessian that the lessons imply. */
static void find_direction(Lbfgs *l, const double *gradient)
{
    double *d = copy(l, l->direction, gradient);
    for (Lesson *lesson = l->lessons + l->lesson_count; lesson > l->lessons;) {
        lesson--;
        lesson->share = dot(l, lesson->move, d) * lesson->inverse;
        blend(l, 1, d, -lesson->share, lesson->change);
    }
    blend(l, -l->scale, d, 0, gradient);
    for (const Lesson *lesson = l->lessons; lesson < l->lessons + l->lesson_count; lesson++)
        blend(l, 1, d, -lesson->share - dot(l, lesson->change, d) * lesson->inverse, lesson->move);
    round_to_dtype(l, d);
}

/* Chooses a direction and a first step from the point, and gives it its slope that way. */
static bool aim(Lbfgs *l, double lr, Probe *point)
{
    const double *gradient = l->gradients[point->buffer];
    if (l->iterations++ && !learn(l, gradient))
        return false;
    find_direction(l, gradient);
    copy(l, l->last_gradient, gradient);
    l->last_loss = point->loss;
    double total = 0;
    for (int64_t i = 0; l->iterations == 1 && i < l->size; i++)
        total += fabs(gradient[i]);
    l->step = lr / fmax(total, 1);
    point->step = 0;
    point->slope = dot(l, gradient, l->direction);
    return gather(l, l->origin, false);
}

/* Moves the parameters and the point. With no search, the last move of a step is not measured. */
static bool advance(Lbfgs *l, Probe *point, int64_t tries, bool is_last)
{
    Line line = {measure, l, *point, largest(l, l->direction), tries};
    point->step = l->step;
    if (!l->options->line_search_fn)
        return is_last ? move(l, l->step) : measure(l, point);
    if (!line_search(&line, point))
        return false;
    l->step = point->step;
    return move(l, l->step);
}

bool lbfgs_step(Lbfgs *l, double lr, double loss, Closure closure, Error *error)
{
    const Options *options = l->options;
    l->closure = closure;
    l->error = error;
    int64_t allowance = l->evaluations++ + options->max_eval;
    Probe point = {.loss = loss};
    gather(l, l->gradients[point.buffer], true);
    for (int64_t turn = 1; turn <= options->max_iter && !failed(error); turn++) {
        if (largest(l, l->gradients[point.buffer]) <= options->tolerance_grad ||
            !aim(l, lr, &point) || point.slope > -options->tolerance_change ||
            !advance(l, &point, allowance - l->evaluations, turn == options->max_iter) ||
            l->evaluations >= allowance ||
            largest(l, l->direction) * l->step <= options->tolerance_change ||
            fabs(point.loss - l->last_loss) < options->tolerance_change)
            break;
    }
    return !failed(error);
}

Lbfgs *lbfgs_new(Arena *arena, const Options *options, int count, const Trainable *members,
                 Error *error)
{
    Lbfgs *l = NEW(arena, Lbfgs);
    *l = (Lbfgs){arena,
                 options,
                 members,
                 count,
                 .dtype = DTYPE_FLOAT32,
                 .scale = 1,
                 .lessons = NEW_ARRAY(arena, Lesson, options->history_size + 1)};
    for (int i = 0; i < count; i++) {
        Tensor form = reals_of(members[i].parameter);
        l->size += form.sizes[0];
        l->dtype = form.dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : l->dtype;
    }
    double **vectors[] = {&l->direction, &l->last_gradient, &l->origin, &l->scratch};
    for (int i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = new_vector(l, error);
    for (int i = 0; i < PROBE_BUFFERS; i++)
        l->gradients[i] = new_vector(l, error);
    return failed(error) ? NULL : l;
}

/* ---- The state_dict ---- */

static Document *save_vector(Arena *arena, const Lbfgs *l, const double *vector)
{
    Tensor tensor =
        tensor_wrap(l->dtype, 1, &l->size, NEW_ARRAY(arena, char, l->size *dtype_size(l->dtype)));
    dtype_convert(tensor.data, l->dtype, 1, vector, DTYPE_FLOAT64, 1, l->size);
    return document_tensor(arena, &tensor);
}

Document *lbfgs_save(Arena *arena, const Lbfgs *l)
{
    Document *state = document_new(arena, DOCUMENT_DICT),
             *changes = document_new(arena, DOCUMENT_LIST);
    Document *moves = document_new(arena, DOCUMENT_LIST),
             *inverses = document_new(arena, DOCUMENT_LIST);
    for (const Lesson *lesson = l->lessons; lesson < l->lessons + l->lesson_count; lesson++) {
        document_append(arena, changes, save_vector(arena, l, lesson->change));
        document_append(arena, moves, save_vector(arena, l, lesson->move));
        document_append(arena, inverses, document_float(arena, lesson->inverse));
    }
    document_put(arena, state, "func_evals", document_int(arena, l->evaluations));
    document_put(arena, state, "n_iter", document_int(arena, l->iterations));
    document_put(arena, state, "d", save_vector(arena, l, l->direction));
    document_put(arena, state, "t", document_float(arena, l->step));
    document_put(arena, state, "old_dirs", changes);
    document_put(arena, state, "old_stps", moves);
    document_put(arena, state, "ro", inverses);
    document_put(arena, state, "H_diag", document_float(arena, l->scale));
    document_put(arena, state, "prev_flat_grad", save_vector(arena, l, l->last_gradient));
    document_put(arena, state, "prev_loss", document_float(arena, l->last_loss));
    return state;
}

static bool load_vector(const Lbfgs *l, const Document *saved, double *vector)
{
    if (!saved || saved->kind != DOCUMENT_TENSOR || saved->tensor->rank != 1 ||
        saved->tensor->sizes[0] != l->size)
        return false;
    Tensor target = tensor_wrap(DTYPE_FLOAT64, 1, &l->size, vector);
    tensor_copy(&target, saved->tensor);
    return true;
}

static bool load_lessons(Lbfgs *l, const Document *saved, Error *error)
{
    const Document *changes = document_get(saved, "old_dirs", DOCUMENT_LIST);
    const Document *moves = document_get(saved, "old_stps", DOCUMENT_LIST);
    if (!changes || !moves || changes->items.count != moves->items.count)
        return false;
    for (int64_t i = max_i64(moves->items.count - l->options->history_size, 0);
         i < moves->items.count; i++) {
        Lesson *lesson = spare_lesson(l, error);
        if (!lesson || !load_vector(l, changes->items.items[i], lesson->change) ||
            !load_vector(l, moves->items.items[i], lesson->move))
            return false;
        lesson->inverse = 1 / dot(l, lesson->change, lesson->move);
        l->lesson_count++;
    }
    return true;
}

bool lbfgs_load(Lbfgs *l, const Document *saved, Error *error)
{
    l->iterations = l->evaluations = l->lesson_count = 0;
    l->scale = 1;
    if (!saved)
        return true;
    const Document *evaluations = document_get(saved, "func_evals", DOCUMENT_INT);
    const Document *iterations = document_get(saved, "n_iter", DOCUMENT_INT);
    const Document *step = document_get(saved, "t", DOCUMENT_FLOAT);
    const Document *scale = document_get(saved, "H_diag", DOCUMENT_FLOAT);
    const Document *loss = document_get(saved, "prev_loss", DOCUMENT_FLOAT);
    if (!evaluations || !iterations || !step || !scale || !loss ||
        (uint64_t)(evaluations->integer | iterations->integer) >> 62 ||
        !load_vector(l, document_get(saved, "d", DOCUMENT_TENSOR), l->direction) ||
        !load_vector(l, document_get(saved, "prev_flat_grad", DOCUMENT_TENSOR), l->last_gradient) ||
        !load_lessons(l, saved, error))
        return fail(error, "the optimizer's state does not fit LBFGS; it was saved for another "
                           "optimizer or model");
    l->evaluations = evaluations->integer;
    l->iterations = iterations->integer;
    l->step = step->real;
    l->scale = scale->real;
    l->last_loss = loss->real;
    return true;
}

/* ---- The class ---- */

static void find_rates(const Options *options, int64_t step, double *rates)
{
    rates[0] = options->lr;
}

static const OptimizerClass lbfgs_class = {
    .needs_whole_tensors = true, .rate_count = 1, .find_rates = find_rates};

static Object new_lbfgs(Arguments *a)
{
    OptimizerSpec *spec = spec_new(a, &lbfgs_class);
    Options *options = &spec->options;
    if (options->max_iter > INT32_MAX || options->max_eval > INT32_MAX)
        return refuse(a, "max_iter and max_eval must be at most %d", INT32_MAX);
    if (!arg_given(a, "max_eval"))
        options->max_eval = options->max_iter * 5 / 4;
    if (options->history_size < 1 || options->history_size > LONGEST_HISTORY)
        refuse(a, "history_size must be from 1 to %d", LONGEST_HISTORY);
    if (options->line_search_fn && !text_equal(options->line_search_fn, "strong_wolfe"))
        refuse(a, "line_search_fn must be None or 'strong_wolfe', not '%s'",
               options->line_search_fn);
    return spec_object(spec);
}

static const Native optimizers[] = {
    {"LBFGS(lr=1, max_iter=20, max_eval=None, tolerance_grad=1e-7, tolerance_change=1e-9, "
     "history_size=100, line_search_fn=None)",
     new_lbfgs},
    {0},
};

const Table lbfgs_tables[] = {{IN_OPTIM, optimizers}, {0}};
