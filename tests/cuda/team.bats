#!/usr/bin/env bats
# Teams on false GPUs, with the false NCCL.

source "$BATS_TEST_DIRNAME/../cli/common.bash"
source "$BATS_TEST_DIRNAME/../cli/team.bash"

export ASAN_OPTIONS=detect_leaks=0 # Open MPI has its own

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_team_classifier
    sed -i 's/^epochs .*/steps = 5\nclip_grad_norm = 0.5/' team.ini
    tch train team.ini --device cpu -q -o alone >/dev/null
}

@test "each mode ends where one process does, with even shares and uneven ones" {
    for ranks_and_shard in "2 none" "2 optimizer" "3 full"; do
        read -r ranks shard <<<"$ranks_and_shard"
        DOUBLE_GPUS=3 DOUBLE_LOG=$shard.log team 0 "$ranks" train team.ini "train.shard=$shard" \
            -o many --force
        holds "$stderr" "training on cuda:0"
        alike alone many
        logged_alike alone many loss valid_loss
    done
    for call in ncclAllReduce ncclReduceScatter ncclAllGather ncclReduce ncclBroadcast; do
        grep -qx $call ./*.log || complain "there was no $call"
    done
}

@test "shards come off the GPUs for a checkpoint, and go back to be divided another way" {
    DOUBLE_GPUS=3 team 75 3 train team.ini train.shard=optimizer train.time_limit=1e-9 -o run
    DOUBLE_GPUS=3 team 0 2 train team.ini train.shard=full -o run --resume
    alike alone run
}

@test "ranks that would share a GPU are told so" {
    team 1 2 train team.ini -o run
    holds "$stderr" "each rank needs its own"
}

@test "ranks on different kinds of device are refused" {
    launch 2 -n 1 "$TCH" train team.ini -o run : -n 1 "$TCH" train team.ini -o run --device cpu
    holds "$stderr" "rank 1 has other hardware"
}
