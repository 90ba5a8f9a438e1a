/* For library.bats: trains CONFIG, with one OVERRIDE, on eight rows, and writes MODEL. */
#include <stdio.h>
#include <tch.h>

int main(int argc, char **argv)
{
    float x[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    int64_t labels[] = {0, 1, 2, 0, 1, 2, 0, 1}, shape[] = {8, 2};
    TchTensor batch[] = {{x, TCH_HOST, 2, TCH_FLOAT32, shape, NULL, 0},
                         {labels, TCH_HOST, 1, TCH_INT64, shape, NULL, 0}};
    TchTrainerOptions options = {
        .size = sizeof options, .overrides = (const char *[]){argv[2], NULL}, .steps_per_epoch = 1};
    TchError error;
    TchTrainer *trainer = tch_trainer_open(argv[1], batch, 2, &options, &error);
    const TchProgress *progress = tch_trainer_progress(trainer);
    /* Saving in between must leave the run as it is. */
    while (!error.code && progress->step < progress->total_steps)
        if (!tch_trainer_step(trainer, batch, 2, &error))
            tch_trainer_save_model(trainer, argv[3], &error);
    tch_trainer_close(trainer);
    fputs(error.message, stderr);
    return (int)error.code;
}
