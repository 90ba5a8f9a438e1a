#!/usr/bin/env bats
# Several processes under mpirun give what one gives.

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/team.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_team_classifier
    make_photo_classifier
    tch train team.ini -q -o alone >/dev/null
}

# as_alone RANKS CONFIG OVERRIDE...: each kind of sharding ends where one process does.
as_alone() {
    local ranks=$1 shard
    shift
    expect 0 train "$@" -o one --force
    for shard in ${SHARDS:-none optimizer full}; do
        team 0 "$ranks" train "$@" "train.shard=$shard" -o many --force
        alike one many
        logged_alike one many loss
    done
}

@test "on 2, 3 and 4 ranks each mode ends where one process does, and logs the same" {
    for ranks in 2 3 4; do
        for shard in none optimizer full; do
            team 0 $ranks train team.ini train.shard=$shard -o many --force
            equal "${#lines[@]}" 1
            equal "$(grep -c "training on $ranks ranks" <<<"$stderr")" 1
            alike alone many
            alike alone/last.pt many/last.pt
            logged_alike alone many step loss valid_loss valid_accuracy valid_auroc
        done
    done
}

@test "clipping, accumulation, an average and recomputation work on shards" {
    as_alone 3 team.ini train.clip_grad_norm=0.3 train.accumulate=3 train.ema=0.6 \
        'train.recompute=["second"]' 'train.optimizer=SGD(lr=0.1, momentum=0.9)'
}

@test "a loss with weights, a mask or a sum counts each sample as one process would" {
    local sgd='train.optimizer=SGD(lr=0.02)' SHARDS=none
    as_alone 4 team.ini $sgd 'train.loss=CrossEntropyLoss(torch.tensor([1.0, 5.0, 2.0]), ignore_index=0)'
    as_alone 3 team.ini $sgd 'train.loss=CrossEntropyLoss(reduction="sum")'
    sed -i 's/^loss .*/loss(output, target) = (output[:, 0] * (target == 1)).square().sum() \/ (target == 1).sum()/
            /^valid/d; /metrics/,$d' team.ini
    as_alone 4 team.ini $sgd
}

@test "augmentation, balanced draws and mixing give each rank its share of the same batch" {
    SHARDS=none as_alone 3 photos.ini data.sampler=balanced 'train.optimizer=SGD(lr=0.05)' \
        'data.train_transform=[RandomResizedCrop(4), MixUp()]'
}

@test "tied, frozen and untouched weights, and phases, work on shards" {
    cat >tied.ini <<'END'
include = team.ini

[model]
again = Conv2d(7, 7, 3, padding=1)
idle  = Linear(20, 20)
forward(image) = head(second(again(second(relu(norm(first(image)))))).tanh().flatten(1))

[train.body]
freeze = ["head.*", "again.*"]

[train.top]
freeze = ["second.*", "again.*"]
END
    as_alone 2 tied.ini
}

@test "mixed precision and compressed gradients stay close, and float16 skips steps together" {
    expect 0 train team.ini train.precision=bfloat16 -o one
    team 0 3 train team.ini train.precision=bfloat16 train.shard=full -o many
    alike one many 1e-2
    team 0 3 train team.ini train.compress=bfloat16 train.shard=optimizer -o compressed
    alike alone compressed 1e-3
    true_that "${output#tensor} >= 1e-7" # so they were compressed
    local half=(train team.ini train.precision=float16 'train.loss=CrossEntropyLoss(reduction="sum")')
    team 0 2 "${half[@]}" -o whole
    team 0 2 "${half[@]}" train.shard=full -o shards
    alike whole shards
    team 0 2 "${half[@]}" train.shard=full train.steps=1 -o skipped
    holds "$stderr" "no update from step 1 on"
}

@test "a buffer that follows a rank's own samples is rank 0's on all" {
    sed -i 's/^norm .*/norm = InstanceNorm2d(7, track_running_stats=True)/' team.ini
    team 0 3 train team.ini train.shard=full -o many
    local logged
    logged=$(field valid_loss <<<"$output")
    expect 0 eval many/last.pt --json
    close "$(field loss <<<"$output")" "$logged"
}

@test "eval counts each sample once" {
    expect 0 eval alone
    local wanted=$output
    team 0 4 eval alone
    same "$(grep -v '^loss' <<<"$output")" "$(grep -v '^loss' <<<"$wanted")"
    close "$(sed -n 's/^loss//p' <<<"$output")" "$(sed -n 's/^loss//p' <<<"$wanted")"
}

@test "infer keeps the order of files, of a list on standard input, and of an array's rows" {
    echo broken >photos/upper/0.png
    expect 1 infer alone photos --batch-size 2
    local wanted=$output told=$stderr
    team 1 3 infer alone photos --batch-size 2
    equal "$output" "$wanted"
    equal "$stderr" "$told"
    cut -f1 <<<"$wanted" >list
    team 1 2 infer alone --batch-size 2 <list
    equal "$output" "$wanted"
    # shellcheck disable=SC2046 # a byte for each word
    npy x.npy '11, 1, 4, 4' $(seq 176)
    expect 0 infer alone x.npy --batch-size 2 -o one.npy
    team 0 4 infer alone x.npy --batch-size 2 -o many.npy
    cmp one.npy many.npy
}

@test "infer keeps a table's cells, and its bad rows, in their places" {
    { echo id,a,b && seq 20 | awk '{ print "r" $1 "," $1 "," $1 % 2 }'; } >table.csv
    printf '%s\n' '[inputs]' 'x = float32[batch, 1]' '[model]' 'fc = Linear(1, 2)' '[data]' \
        'train = CSV("table.csv", target="b", inputs={"x": ["a"]})' '[train]' 'optimizer = SGD()' \
        'steps = 1' >table.ini
    expect 0 train table.ini -o table
    sed -i 's/^r7,7/r7,seven/' table.csv
    expect 1 infer table table.csv --keep id --batch-size 3
    local wanted=$output
    team 1 3 infer table table.csv --keep id --batch-size 3
    equal "$output" "$wanted"
}

@test "infer writes the records that come before an input that ends it" {
    # shellcheck disable=SC2046 # a byte for each word
    npy x.npy '3, 1, 4, 4' $(seq 48)
    head -c 130 x.npy >short.npy
    expect 1 infer alone x.npy short.npy --batch-size 2
    local wanted=$output told=$stderr
    team 1 3 infer alone x.npy short.npy --batch-size 2
    equal "${#lines[@]}" 3
    equal "$output" "$wanted"
    equal "$stderr" "$told"
}

@test "a config, or its data, may come on standard input" {
    team 0 2 train - -o config <team.ini
    alike alone config
    team 0 2 train team.ini 'data.train=IDX("/dev/stdin", "train.labels")' -o data <train.images
    alike alone data
}

@test "eval tells of the samples that other ranks skip" {
    expect 0 train photos.ini 'data.train=ImageFolder("photos", skip_bad=True)' -o run
    echo broken >photos/lower/4.png # the last of the first batch
    team 0 2 eval run photos
    holds "$stderr" "the other ranks skipped a damaged sample 1 time;"
}

@test "BatchNorm refuses one value a channel, as it does alone" {
    sed -i 's/^drop .*/drop = BatchNorm1d(112)/' team.ini
    team 1 2 train team.ini data.batch_size=1 -o run
    holds "$stderr" "more than one value a channel"
}

@test "one process needs no MPI, and TCH_MPI=0 has each of several work alone" {
    cp "$TCH" bare
    SLURM_NTASKS=4 OMPI_COMM_WORLD_SIZE=1 TCH=./bare expect 0 eval alone
    SLURM_STEP_NUM_TASKS=4 TCH=./bare refused 1 "no MPI module" eval alone
    TCH_MPI=0 team 0 2 eval alone --json
    equal "${#lines[@]}" 2
}

@test "on 4 ranks, shard = full takes under 40% of the memory" {
    printf '%s\n' 'include = team.ini' '[model]' \
        'wide = Sequential(Linear(16, 1024), *[Linear(1024, 1024) for i in range(32)], Linear(1024, 3))' \
        'forward(image) = wide(image.flatten(1))' >wide.ini
    for shard in none full; do
        launch 0 -n 4 /usr/bin/time -a -o "$shard.kb" -f %M "$TCH" train wide.ini -o wide --force \
            train.steps=2 train.shard=$shard
    done
    true_that "$(sort -n full.kb | tail -1) < 0.4 * $(sort -n none.kb | head -1)"
}
