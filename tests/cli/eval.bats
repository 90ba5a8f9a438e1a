#!/usr/bin/env bats
# tch eval

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_regression
    tch train -q stripes.ini -o run train.steps=2 >trained.json
}

@test "a run is measured on its own validation set, as in training" {
    expect 0 eval run --json
    equal "$(field loss <<<"$output")" "$(field valid_loss trained.json)"
    equal "$(field accuracy <<<"$output")" "$(field valid_accuracy trained.json)"
    expect 0 eval run
    equal "$(cut -f1 <<<"$output" | paste -sd ' ')|${lines[2]}" "loss accuracy samples|samples${TAB}15"
}

@test "bytecode, and a model file with weights, are measured on a config's data" {
    local wanted
    wanted=$(tch eval run)
    equal "$(tch eval run/model.bin stripes.ini)" "$wanted"
    equal "$(tch eval stripes.ini -w run)" "$wanted"
    equal "$(tch eval net.ini -w run stripes.ini 2>&1)" "$wanted"
    refused 2 "run/model.bin names no validation set" eval run/model.bin
}

@test "the metrics are means over samples, whatever the batch size" {
    npy x.npy '3, 2' 1 3 1 3 3 1
    npy target.npy 3 1 0 0
    npz three.npz 'x = float32[batch, 2]' 'target = int32[batch]'
    model scores.ini 'float32[batch, 2]' 'x.log()'
    local size
    for size in 1 2 3; do
        expect 0 eval scores.ini three.npz --json data.batch_size=$size
        close "$(field loss <<<"$output")" "-(2 * log(0.75) + log(0.25)) / 3"
        close "$(field accuracy <<<"$output")" "2 / 3"
    done
}

@test "ignored labels count for nothing, even a whole batch of them" {
    npy x.npy '4, 2' 1 3 1 3 3 1 3 1
    DESCR='|i1' npy target.npy 4 156 156 0 156
    npz sparse.npz 'x = float32[batch, 2]' 'target = int64[batch]'
    model scores.ini 'float32[batch, 2]' 'x.log()'
    expect 0 eval scores.ini sparse.npz --json data.batch_size=2
    close "$(field loss <<<"$output")" "-log(0.75)"
    close "$(field accuracy <<<"$output")" 1
}

@test "values get a loss and no accuracy" {
    expect 0 eval line.ini line.npz -q
    equal "$output" "loss${TAB}30"$'\n'"samples${TAB}4"
}

@test "an override reaches the config that can take it" {
    expect 0 eval run/model.bin stripes.ini 'data.valid=IDX("train.images", "train.labels")'
    equal "${lines[2]}" "samples${TAB}48"
    refused 2 "args.absent" eval run stripes.ini args.absent=1
    refused 2 "bytecode has no lines to override" eval run/model.bin line.npz data.batch_size=2
}

@test "data of another kind is refused" {
    refused 1 "x.npy is a NumPy array; give a config" eval run x.npy
    refused 1 "run is a folder; give a config" eval run run
    refused 1 "has nothing for the model's input 'image'" eval run line.npz
}
