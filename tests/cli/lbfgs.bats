#!/usr/bin/env bats
# Training by L-BFGS, on the physics-informed network.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    tch calc '{"points": torch.rand(200, 2)}' -o points.npz
    printf '%s\n' "include = $ROOT/configs/heat.ini" '[args]' "data = '$PWD/points.npz'" >heat.ini
    tch train heat.ini -o run train.steps=8
}

@test "it solves the heat equation" {
    tch calc 'torch.rand(50, 2).flip(0)' -o p.npy
    tch infer run p.npy -o u.npy
    expect 0 calc '(u[:, 0] - (math.pi * p[:, 0]).sin() * (-0.1 * math.pi ** 2 * p[:, 1]).exp()).abs().max()' \
        u=u.npy p=p.npy
    is_below 0.005
}

@test "a resumed run ends with the same bits" {
    tch train heat.ini -o parts train.steps=3
    tch train heat.ini -o parts train.steps=8 --resume
    same_weights run parts
}

@test "a step may be several batches, and logs the loss that it began with" {
    expect 0 train heat.ini -o split train.steps=1 data.batch_size=50 train.accumulate=4
    close "$(field loss <<<"$output")" "$(head -1 run/metrics.jsonl | field loss)"
    expect 0 train heat.ini -o split train.steps=2 data.batch_size=50 train.accumulate=4 --resume
    true_that "$(field loss <<<"$output") < $(head -1 run/metrics.jsonl | field loss) / 20"
}

@test "what cannot go with it is refused" {
    refused 2 "LBFGS cannot go with clip_grad_norm" train heat.ini train.clip_grad_norm=1
    refused 2 "LBFGS cannot go with groups" train heat.ini 'train.groups={"first.*": {"lr": 0.1}}'
    refused 2 "'strong_wolfe', not 'wolf'" train heat.ini 'train.optimizer=LBFGS(line_search_fn="wolf")'
    tch calc 'torch.rand(4, 2)' -o one.npy
    refused 1 "one.npy is one array" train heat.ini args.data=one.npy
}
