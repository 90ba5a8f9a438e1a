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
    same "$(field loss <<<"$output")" "$(field valid_loss trained.json)"
    same "$(field accuracy <<<"$output")" "$(field valid_accuracy trained.json)"
    expect 0 eval run
    equal "$(sed '/^$/Q' <<<"$output" | cut -f1 | paste -sd ' ')|${lines[2]}" "loss accuracy samples|samples${TAB}15"
}

@test "bytecode, and a model file with weights, are measured on a config's data" {
    local wanted
    wanted=$(tch eval run)
    same "$(tch eval run/model.bin stripes.ini)" "$wanted"
    same "$(tch eval stripes.ini -w run)" "$wanted"
    same "$(tch eval net.ini -w run stripes.ini 2>&1)" "$wanted"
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

@test "values get a loss and an RMSE, and no accuracy" {
    expect 0 eval line.ini line.npz -q
    equal "$output" "loss${TAB}30"$'\n'"rmse${TAB}5.47723"$'\n'"samples${TAB}4"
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

@test "a weighted, masked or summed loss is that of the whole set, whatever the batch size" {
    local loss weight='weight=torch.tensor([9.0, 1.0, 0.0])'
    for loss in "=CrossEntropyLoss($weight)" "=NLLLoss($weight, ignore_index=1)" \
        '=CrossEntropyLoss(reduction="sum")' \
        "(output, target)=2 * F.cross_entropy(output, target, $weight)" \
        '(output, target)=(output[:, 0] * target).sum() / target.sum().float()'; do
        close "$(tch eval run --json "train.loss$loss" data.batch_size=2 | field loss)" \
            "$(tch eval run --json "train.loss$loss" data.batch_size=15 | field loss)"
    done
}

@test "a loss that is not finite is printed, explained, and fails" {
    expect 1 eval line.ini line.npz -q 'model.forward(x)=(w - x).sqrt()'
    holds "$output|$stderr" "'loss' is not finite; look for NaNs in line.npz"
}

@test "training data that will not load is an error when a fraction of it is wanted" {
    refused 1 "cannot open nope.npz" eval run 'data.train=Tensors("nope.npz")' data.valid=0.2
}

@test "other keys of an .npz are ignored, whatever their length" {
    npy names.npy 2 1 2
    npz more.npz 'x = float32[batch, 1]' 'target = float32[batch]' 'names = int64[kinds]'
    same "$(tch eval -q line.ini more.npz)" "$(tch eval -q line.ini line.npz)"
}

@test "a loss body gets the output as forward gave it" {
    expect 0 eval -q line.ini line.npz 'model.forward(x)={"output_a": [None, (w, 2 * x)], "b": {"c": x}}' \
        'train.loss(output)=(output["output_a"][1][1] + output["b"]["c"]).mean()'
    equal "${lines[0]}" "loss${TAB}7.5"
}

@test "one logit is a classifier of two classes" {
    npy target.npy 4 0 1 1 1
    npz sides.npz 'x = float32[batch, 1]' 'target = int64[batch]'
    local body
    for body in 'x - 2.5 + w' '(x - 2.5 + w).squeeze(1)'; do
        expect 0 train -q line.ini -o sides --force "model.forward(x)=$body" \
            'data.train=Tensors("sides.npz")' 'data.valid=Tensors("sides.npz")' \
            'train.loss=BCEWithLogitsLoss()' 'train.optimizer=SGD(lr=0)' 'data.classes=["no", "yes"]'
        equal "$(field valid_accuracy <<<"$output")" 0.75
        equal "$(tch infer sides/model.bin x.npy | cut -f2,3 | paste -sd ' ' | tr '\t' ' ')" \
            "no 0.817574 no 0.622459 yes 0.622459 yes 0.817574"
    done
    equal "$(tch infer sides x.npy 'data.classes=["ill"]' | cut -f2 | uniq | paste -sd ,)" "not ill,ill"
}
