/* Classifies one sample, whose numbers come on standard input.
 *
 *     cc predict.c -o predict $(pkg-config --cflags --libs tch)
 *     ./predict model.bin <numbers.txt */
#include <stdio.h>
#include <stdlib.h>
#include <tch.h>

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "predict: %s\n", message);
    exit(EXIT_FAILURE);
}

static float *read_numbers(int64_t count)
{
    float *numbers = calloc((size_t)count + 1, sizeof *numbers);
    for (int64_t i = 0; i < count; i++)
        if (!numbers || scanf("%f", &numbers[i]) != 1)
            die("cannot read enough numbers");
    return numbers;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("give a model");
    TchError error;
    TchModel *model = tch_model_open(argv[1], NULL, &error);
    TchRunner *runner = model ? tch_runner_open(model, NULL, &error) : NULL;
    if (!runner)
        die(error.message);

    /* Each free dimension, such as the batch, becomes 1. */
    const TchPort *port = tch_model_input(model, 0);
    int64_t shape[TCH_MAX_DIMS], count = 1;
    for (int axis = 0; axis < port->ndim; axis++)
        count *= shape[axis] = port->shape[axis] < 0 ? 1 : port->shape[axis];
    TchTensor input = {read_numbers(count), TCH_HOST, port->ndim, TCH_FLOAT32, shape, NULL, 0};
    if (tch_run(runner, &input, 1, &error) != TCH_OK)
        die(error.message);

    const float *scores = tch_runner_output(runner, 0)->data;
    int best = 0;
    for (int i = 1; i < tch_model_class_count(model); i++)
        best = scores[i] > scores[best] ? i : best;
    if (!tch_model_class(model, best))
        die("the model names no classes");
    puts(tch_model_class(model, best));

    free(input.data);
    tch_runner_close(runner);
    tch_model_close(model);
    return EXIT_SUCCESS;
}
