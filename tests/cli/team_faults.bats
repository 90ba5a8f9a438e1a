#!/usr/bin/env bats
# A team that is stopped, killed, mismatched or spread over two hosts.
# shellcheck disable=SC2016 # each rank's shell reads its own variables

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/team.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_team_classifier
    sed -i 's/^epochs .*/steps = 12/' team.ini
    tch train team.ini -q -o alone >/dev/null
}

# signal_rank SIGNAL OVERRIDE...: starts a long run on 2 ranks, and signals rank 1 after a checkpoint.
signal_rank() {
    timeout 60 mpirun -n 2 sh -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK && exec "$@"' - \
        "$TCH" train team.ini -o run train.steps=1000000 train.checkpoint_every=3 "${@:2}" \
        'train.optimizer=SGD(lr=0.001, momentum=0.5)' >/dev/null 2>told 3>&- &
    local job=$!
    until [[ -f run/last.pt ]]; do
        kill -0 $job || complain "it ended before its first checkpoint: $(<told)"
        sleep 0.01
    done
    kill "-$1" "$(<pid.1)"
    status=0
    wait $job || status=$?
}

@test "a run that is killed on 2 ranks resumes on 3, and on 1, with any sharding" {
    signal_rank KILL train.shard=full
    equal $status 137
    local rest=("train.steps=$(($(step_of run/last.pt) + 9))" train.checkpoint_every=3
        'train.optimizer=SGD(lr=0.001, momentum=0.5)')
    expect 0 train team.ini "${rest[@]}" -o whole
    for ranks_and_shard in "3 full" "3 optimizer" "1 none"; do
        read -r ranks shard <<<"$ranks_and_shard"
        rm -rf copy && cp -r run copy
        team 0 "$ranks" train team.ini "${rest[@]}" "train.shard=$shard" -o copy --resume
        holds "$stderr" "resuming copy after step"
        alike whole/last.pt copy/last.pt
        logged_alike whole copy step loss
    done
}

@test "a signal to one rank has them all save and stop" {
    signal_rank USR1 train.shard=optimizer
    equal $status 75
    holds "$(<told)" "stopped by a signal to another rank, and saved, after step $(step_of run/last.pt) "
}

@test "on as many ranks, a run that was stopped ends with the same bits" {
    team 0 3 train team.ini train.shard=full train.ema=0.5 -o whole
    team 75 3 train team.ini train.shard=full train.ema=0.5 train.time_limit=1e-9 -o parts --resume
    team 0 3 train team.ini train.shard=full train.ema=0.5 -o parts --resume
    cmp whole/model.bin parts/model.bin
    team 0 2 train team.ini train.shard=full train.ema=0.5 -o parts --resume
    holds "$stderr" "finished already"
}

@test "a checkpoint that the ranks wrote together is verified like any other" {
    team 0 3 train team.ini train.shard=full train.checkpoint_every=4 -o run
    printf '%300s' damage | dd of=run/last.pt bs=1 seek=$(($(wc -c <run/last.pt) / 2)) conv=notrunc status=none
    team 0 2 train team.ini train.shard=full train.steps=13 -o run --resume
    holds "$stderr" "last.pt"
    equal "$(step_of run/last.pt)" 13
}

@test "ranks whose settings differ are refused, and leave no folder" {
    launch 2 -n 1 "$TCH" train team.ini -o run : -n 1 "$TCH" train team.ini train.seed=1 -o run
    equal "$stderr" "tch: rank 1 has other settings than rank 0; give each the same config, overrides and options"
    [[ ! -e run ]]
}

@test "so are those whose weights or data differ" {
    unshare --mount true 2>/dev/null || skip "this user cannot give a rank another folder"
    mkdir other && cp team.ini ./*.images ./*.labels other
    cp alone/last.pt start.pt
    tch train team.ini train.seed=1 -q -o seeded >/dev/null
    cp seeded/last.pt other/start.pt
    local apart=(-n 1 "$TCH" train team.ini train.weights=start.pt -o run)
    local elsewhere=(: -n 1 unshare --mount sh -c 'mount --bind other . && cd "$PWD" && exec "$@"' -)
    launch 2 "${apart[@]}" "${elsewhere[@]}" "${apart[@]:2}"
    holds "$stderr" "rank 1 has other weights"
    (cd other && stripes train 24)
    launch 2 "${apart[@]}" "${elsewhere[@]}" "${apart[@]:2}"
    holds "$stderr" "rank 1 has other training data"
    [[ ! -e run ]]
}

@test "an error that all the ranks have is told once" {
    team 2 3 train team.ini train.epoch=3
    equal "${#stderr_lines[@]}" 1
    lacks "$stderr" rank
    team 2 2 train team.ini train.shard=full 'train.optimizer=Adafactor()'
    holds "$stderr" "cannot be sharded"
    team 1 2 train team.ini 'train.optimizer=SGD(lr=1e30)' -o run
    holds "$stderr" "is not finite"
}

@test "one rank's error ends the job with its message, and the checkpoint resumes" {
    make_photo_classifier
    local plain=(photos.ini data.shuffle=False data.valid=None train.checkpoint_every=1 -o run)
    echo broken >photos/upper/3.png # the last of the third batch
    team 1 2 train "${plain[@]}" train.shard=full
    holds "$stderr" "tch: rank 1: "
    holds "$stderr" "upper/3.png"
    cp "$IMAGES/upper.png" photos/upper/3.png
    team 0 3 train "${plain[@]}" --resume
    holds "$stderr" "resuming run after step 2"
}

@test "a rank that cannot write its share leaves the last checkpoint as it was" {
    team 75 2 train team.ini train.shard=full train.time_limit=1e-9 -o run
    cp run/last.pt before.pt
    local resume=("$TCH" train team.ini train.shard=full -o run --resume)
    launch 1 --mca btl self,tcp --mca btl_tcp_if_include lo -n 1 "${resume[@]}" : \
        -n 1 sh -c 'ulimit -f 1 && exec "$@"' - "${resume[@]}"
    holds "$stderr" "rank 1: cannot write"
    cmp run/last.pt before.pt
    equal "$(find run -name '*.part')" ""
}

@test "two hosts, made of network namespaces, train over TCP" {
    unshare --net --uts --mount ip link add type veth 2>/dev/null ||
        skip "this user cannot make namespaces and link them"
    run timeout 120 unshare --net --uts --mount "$ROOT/tests/cli/two-hosts" \
        "$TCH" train team.ini train.shard=full -o many
    ((status == 0)) || complain "$output"
    holds "$output" "training on 2 ranks"
    true_that "$(sed -n 's/^bytes between the hosts: //p' <<<"$output") > 100000"
    alike alone many
}
