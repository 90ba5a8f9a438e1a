/* A plugin with one op, the Snake activation: y = x + sin²(αx) / (α + eps), with an α a feature.
 *
 *     cc -O2 -shared -fPIC $(pkg-config --cflags tch) snake.c -o snake.so -lm
 *     tch train snake.ini --plugin snake.so */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tch.h>

static int is_float32(const TchType *type)
{
    return memcmp(&type->dtype, &(TchDataType)TCH_FLOAT32, sizeof type->dtype) == 0;
}

/* A free size is negative. It may yet turn out right, and the rule is asked again when it is known.
 */
static int may_equal(int64_t a, int64_t b)
{
    return a == b || a < 0 || b < 0;
}

static TchStatus shape(const TchShapeCall *call, TchError *error)
{
    const TchType *x = &call->inputs[0], *alpha = &call->inputs[1];
    if (!is_float32(x) || !is_float32(alpha) || x->ndim != 2 || alpha->ndim != 1 ||
        !may_equal(x->shape[1], alpha->shape[0])) {
        snprintf(error->message, sizeof error->message, "needs float32[n, c] and float32[c]");
        return TCH_INVALID;
    }
    call->outputs[0] = *x;
    return TCH_OK;
}

static void compute_rows(const TchKernelCall *call, void *data, int64_t first, int64_t end)
{
    const float *x = call->inputs[0].data, *alpha = call->inputs[1].data;
    float *y = call->outputs[0].data, eps = (float)call->numbers[0].real;
    int64_t features = call->inputs[0].shape[1];
    for (int64_t i = first * features; i < end * features; i++) {
        float a = alpha[i % features], sine = sinf(a * x[i]);
        y[i] = x[i] + sine * sine / (a + eps);
    }
}

static TchStatus kernel(const TchKernelCall *call, TchError *error)
{
    const int64_t *sizes = call->inputs[0].shape;
    call->share(call, sizes[0], sizes[1], compute_rows, NULL);
    return TCH_OK;
}

/* A task has whole columns, so that the sums for α come out the same for any number of workers. */
static void differentiate_columns(const TchKernelCall *call, void *data, int64_t first, int64_t end)
{
    const float *x = call->inputs[0].data, *alpha = call->inputs[1].data;
    const float *dy = call->output_gradients[0].data, eps = (float)call->numbers[0].real;
    float *dx = call->input_gradients[0].data, *dalpha = call->input_gradients[1].data;
    int64_t rows = call->inputs[0].shape[0], features = call->inputs[0].shape[1];
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t c = first; c < end; c++) {
            int64_t i = row * features + c;
            float a = alpha[c], scale = 1 / (a + eps);
            float sine = sinf(a * x[i]), slope = sinf(2 * a * x[i]);
            dx[i] = dy[i] * (1 + a * slope * scale);
            dalpha[c] += dy[i] * (x[i] * slope - sine * sine * scale) * scale;
        }
    }
}

static TchStatus gradient(const TchKernelCall *call, TchError *error)
{
    const int64_t *sizes = call->inputs[0].shape;
    call->share(call, sizes[1], sizes[0], differentiate_columns, NULL);
    return TCH_OK;
}

const TchOp *const *tch_plugin_ops(void)
{
    static const TchOp snake = {
        .size = sizeof snake,
        .schema = "demo::snake(Tensor x, Tensor alpha, float eps=1e-9) -> Tensor",
        .version = 1,
        .shape = shape,
        .kernel = kernel,
        .gradient = gradient,
    };
    static const TchOp *const ops[] = {&snake, NULL};
    return ops;
}
