/* Learns exclusive or from samples in memory, and writes the model as xor.bin.
 *
 *     cc train.c -o train $(pkg-config --cflags --libs tch) */
#include <stdio.h>
#include <stdlib.h>
#include <tch.h>

static const char config[] = "[inputs]\n"
                             "x = float32[batch, 2]\n"
                             "[model]\n"
                             "hidden = Linear(2, 8)\n"
                             "tanh = Tanh()\n"
                             "head = Linear(8, 2)\n"
                             "[data]\n"
                             "classes = ['same', 'different']\n"
                             "[train]\n"
                             "loss = CrossEntropyLoss()\n"
                             "optimizer = Adam(lr=0.05)\n"
                             "steps = 200\n";

int main(void)
{
    float x[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    int64_t labels[4] = {0, 1, 1, 0}, shape[] = {4, 2};
    TchTensor batch[] = {{x, TCH_HOST, 2, TCH_FLOAT32, shape, NULL, 0},
                         {labels, TCH_HOST, 1, TCH_INT64, shape, NULL, 0}};

    TchError error;
    TchTrainer *trainer =
        tch_trainer_open_memory(config, sizeof config - 1, batch, 2, NULL, &error);
    const TchProgress *progress = tch_trainer_progress(trainer);
    while (error.code == TCH_OK && progress->step < progress->total_steps)
        tch_trainer_step(trainer, batch, 2, &error);
    if (error.code == TCH_OK && tch_trainer_save_model(trainer, "xor.bin", &error) == TCH_OK)
        printf("%f\n", progress->loss);
    else
        fprintf(stderr, "train: %s\n", error.message);
    tch_trainer_close(trainer);
    return error.code == TCH_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
