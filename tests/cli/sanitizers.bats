#!/usr/bin/env bats
# A model's whole life under the sanitizers, and the memory of a long run.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_photo_classifier
    make_classifier
}

# checked STATUS ARGUMENT...: a sanitizer that finds something gives a status that tch never does.
checked() {
    ASAN_OPTIONS=detect_leaks=1:exitcode=66 TSAN_OPTIONS=halt_on_error=1:exitcode=66 \
        run "${PROGRAM[@]}" "${@:2}" --threads 4
    ((status == $1)) || complain "tch ${*:2} exited $status, not $1"
}

live() {
    local photos=(train photos.ini args.width=512 -o run --resume)
    checked 75 "${photos[@]}" train.time_limit=0.000001
    checked 0 "${photos[@]}"
    checked 0 train stripes.ini -o short train.epochs=30
    checked 1 train stripes.ini -o wild 'train.optimizer=SGD(lr=1e30)'
    checked 0 eval run
    checked 0 infer run photos
    for format in onnx bytecode torch safetensors; do
        checked 0 export "--$format" run -o "model.$format"
    done
    checked 0 infer model.bytecode photos -o scores.npz
}

@test "threads that share a model through tch.h have no race" {
    choose_racer library
    TSAN_OPTIONS=halt_on_error=1 "${PROGRAM[@]}"
}

@test "training, resuming, predicting and exporting have no race" {
    choose_racer tch
    live
}

@test "nor do they leak, or touch memory that is not theirs" {
    PROGRAM=("${TCH%/*}/sanitized/tch")
    live
}

# peak CONFIG STEPS: the most kilobytes that a run holds. Its arenas would hide growth from the
# search for leaks, since they are freed in the end.
peak() {
    /usr/bin/time -f %M -o peak "$TCH" train "$1" -o "long-$1-$2" --quiet --threads 2 \
        "train.steps=$2" train.log_every=1 train.valid_every=10 train.checkpoint_every=10 >/dev/null &&
        cat peak
}

@test "memory is flat over 100,000 steps" {
    true_that "$(peak stripes.ini 100000) < $(peak stripes.ini 1000) + 1500"
}

@test "memory is flat where samples are decoded" {
    true_that "$(peak photos.ini 10000) < $(peak photos.ini 500) + 3000"
}
