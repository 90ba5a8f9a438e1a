#!/usr/bin/env bats
# tch train: stopping, and going on to the same bits.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_regression
    cat >lively.ini <<'END'
include = stripes.ini

[model]
flatten = Sequential(Flatten(), BatchNorm1d(16))
relu    = Sequential(ReLU(), Dropout(0.2))

[data]
train_transform = [RandomHorizontalFlip(), RandomCrop(4, padding=1), Normalize([0.3], [0.4])]

[train]
scheduler = OneCycleLR(0.03, total_steps=total_steps)
log_every = 4
END
}

same_run() {
    cmp "$1/metrics.jsonl" "$2/metrics.jsonl"
    cmp "$1/model.bin" "$2/model.bin"
    cmp "$1/last.pt" "$2/last.pt"
}

# Runs so many steps, one a process.
inch() {
    local steps
    for ((steps = 0; steps < $1; steps++)); do
        expect 75 train "${@:2}" --resume train.time_limit=1e-9
    done
}

# A run that stops after every step is the same as one that never stops.
resumes_exactly() {
    rm -rf whole inched
    tch train -q "$@" -o whole
    local status=75
    while ((status == 75)); do
        tch train -q "$@" -o inched --resume train.time_limit=1e-9 && status=0 || status=$?
    done
    equal $status 0
    cmp whole/metrics.jsonl inched/metrics.jsonl
    cmp whole/model.bin inched/model.bin
    same_weights whole/last.pt inched/last.pt
}

# Starts a run that would never end, in $job, and waits until it has logged a line.
start_endless() {
    env --default-signal "$TCH" train line.ini -o run --resume train.steps=1000000000 \
        train.log_every=1000 "$@" >stdout 2>stderr 3>&- &
    job=$!
    while [[ ! -s run/metrics.jsonl ]] && kill -0 $job; do sleep 0.01; done
}

damage() {
    printf 'damage' | dd of="$1" bs=1 seek=200 conv=notrunc status=none
}

@test "--resume starts a run, continues it, and then finds it finished" {
    local whole
    whole=$(tch train -q lively.ini -o whole)
    inch 7 lively.ini
    holds "$stderr" "stopped by time_limit, and saved, after step 7 of 24"
    equal "$output|$(step_of runs/lively/last.pt)" "|7"
    expect 0 train lively.ini --resume
    holds "$stderr" "resuming runs/lively after step 7 of 24"
    cmp whole/metrics.jsonl runs/lively/metrics.jsonl
    cp -a runs/lively before
    rm train.images
    expect 0 train lively.ini --resume
    holds "$stderr" "finished already"
    equal "$output|$(echo runs/*)" "$whole|runs/lively"
    diff -r before runs/lively
}

@test "a hundred kills at random moments change no bit" {
    local command=(train -q lively.ini -o run --resume train.epochs=100000 train.checkpoint_every=7
        'train.scheduler=CosineAnnealingWarmRestarts(5)' train.ema=0.9)
    local kills signals=(KILL TERM) status
    RANDOM=1
    for ((kills = 0; kills < 100; kills++)); do
        "$TCH" "${command[@]}" 3>&- &
        sleep "0.0$((RANDOM % 4))$((RANDOM % 10))"
        kill -"${signals[kills % 2]}" $!
        wait $! 2>/dev/null && status=0 || status=$?
        [[ $status =~ ^(75|137|143)$ ]]
    done
    expect 75 "${command[@]}" train.time_limit=1e-9 # on a slow machine, the first checkpoint
    local epochs=$(($(step_of run/last.pt) / 6 + 20))
    tch "${command[@]}" train.epochs=$epochs
    tch "${command[@]}" train.epochs=$epochs -o whole
    same_run whole run
    equal "$(find run -name '.*')" ""
}

@test "every optimiser resumes exactly" {
    local optimizer
    for optimizer in 'SGD(0.1, momentum=0.9, dampening=0.1)' 'Adam(0.1, amsgrad=True)' 'NAdam(0.1)' \
        'RAdam(0.1)' 'Adamax(0.1)' 'RMSprop(momentum=0.5, centered=True)' 'Adadelta()' \
        'Adagrad(0.1, lr_decay=0.1)' 'Adafactor()' 'ASGD(t0=2)' 'Rprop()'; do
        resumes_exactly lively.ini train.steps=7 train.scheduler=None "train.optimizer=$optimizer"
    done
}

@test "schedules, averages, accumulation, loss scaling and balanced draws resume exactly" {
    resumes_exactly lively.ini train.epochs=2 train.ema=0.8 train.accumulate=4 'train.freeze=["hidden.*"]'
    resumes_exactly lively.ini train.epochs=2 train.precision=float16 data.sampler=balanced
    resumes_exactly lively.ini train.steps=12 train.valid_every=1 'train.optimizer=Adam(0.5)' \
        'train.scheduler=ReduceLROnPlateau(patience=1, cooldown=1)'
    true_that "$(tail -n 1 whole/metrics.jsonl | field lr) < 0.5"
}

@test "phases, and buffers outside the state_dict, resume exactly" {
    cat >phases.ini <<'END'
include = line.ini
[model]
v     = Parameter(torch.ones(1))
calls = Buffer(torch.zeros(1), persistent=False)
forward(x) =
    calls.add_(0.125)
    (w + v * calls) * x
[train.first]
freeze    = ["v"]
optimizer = Adam(0.1)
[train.second]
freeze    = ["w"]
scheduler = StepLR(2)
END
    resumes_exactly phases.ini train.steps=7 train.log_every=3
}

@test "patience ends a run, and outlasts its stops" {
    npy target.npy 4 1 2 3 4
    npz half.npz 'x = float32[batch, 1]' 'target = float32[batch]'
    local run=(line.ini 'data.valid=Tensors("half.npz")' train.steps=50 train.patience=3)
    resumes_exactly "${run[@]}"
    equal "$(tail -n 1 whole/metrics.jsonl | field step) $(field best_step whole/metrics.jsonl)" "7 4"
    expect 0 train "${run[@]}" -o whole --resume train.patience=5
    holds "$stderr" "ending at step 9: valid_loss has had no gain since step 4"
    equal "$(field step whole/metrics.jsonl)" "1 2 3 4 5 6 7 8 9"
}

@test "monitor picks the best weights" {
    expect 0 train stripes.ini -o worst 'train.monitor=max valid_loss'
    equal "$(field best_step <<<"$output") $(step_of worst/best.pt)" "6 6"
    refused 2 "did you mean 'valid_accuracy'" check stripes.ini 'train.monitor=max valid_acuracy'
    refused 2 "monitor takes min or max" train stripes.ini train.monitor=valid_loss
    refused 2 "add valid = 0.1" train line.ini train.patience=2
    refused 2 "needs mode='max'" train stripes.ini 'train.monitor=max valid_accuracy' \
        'train.scheduler=ReduceLROnPlateau()'
}

@test "time_limit takes seconds or a clock" {
    local limit
    for limit in 3600 '2 * 3600' 1:00:00 '"0:10:00"' 2-0:00:00 None; do
        expect 0 train line.ini "train.time_limit=$limit"
    done
    for limit in 0 10:00 1:61:00 0:00:00 '"soon"'; do
        refused 2 "seconds, or H:MM:SS" train line.ini "train.time_limit=$limit"
    done
    expect 75 train line.ini train.steps=1000000000 train.log_every=100000 train.time_limit=0:00:01
}

@test "a scheduler's signals save and exit with 75; a terminal's save and kill" {
    local pair status
    for pair in TERM:75 USR1:75 USR2:75 INT:130 HUP:129; do
        rm -rf run
        start_endless train.checkpoint_every=1000000000
        kill -"${pair%:*}" $job
        wait $job && status=0 || status=$?
        equal "$status|$(<stdout)" "${pair#*:}|"
        holds "$(<stderr)" "stopped by SIG${pair%:*}, and saved, after step $(step_of run/last.pt) "
    done
}

@test "a signal that also ends the reader of its messages gives the same status" {
    local pair status
    mkfifo stderr
    for pair in TERM:75 INT:130; do
        rm -rf run
        true <stderr &
        local reader=$!
        start_endless train.checkpoint_every=1000000000
        wait $reader
        kill -"${pair%:*}" $job
        wait $job && status=0 || status=$?
        equal $status "${pair#*:}"
        [[ -e run/last.pt && ! -e run/.lock ]]
    done
}

@test "a closed pipe ends a run silently, with its step saved" {
    local pipe status=0
    exec {pipe}> >(true)
    wait $!
    "$TCH" train stripes.ini -o run train.checkpoint_every=1000 2>&"$pipe" || status=$?
    equal "$status $(step_of run/last.pt)" "141 6"
    status=0
    "$TCH" train -q stripes.ini -o run --resume 1>&"$pipe" 2>stderr || status=$?
    equal "$status $(field best_step run/metrics.jsonl)|$(<stderr)" "141 24|"
}

@test "the echo of a SIGINT does not cost the save" {
    local status=0
    start_endless train.checkpoint_every=1000000000
    # Signals that are sent before the first is taken would merge with it, and bats is too slow.
    bash -c 'kill -INT $0
        while read -rd "" state <"/proc/$0/status"; [[ $state =~ ShdPnd:.0*2 ]]; do :; done
        kill -INT $0' $job || true
    wait $job || status=$?
    equal $status 130
    holds "$(<stderr)" "stopped by SIGINT, and saved"
}

@test "a later SIGINT ends a run that is stuck" {
    local status=0 pipe
    mkfifo stderr && exec {pipe}<>stderr
    dd if=/dev/zero of=stderr bs=4096 oflag=nonblock 2>/dev/null || true
    start_endless
    while kill -INT $job 2>/dev/null; do sleep 0.1; done
    wait $job || status=$?
    equal $status 130
}

@test "a signal cuts a validation short, and the run makes it when it resumes" {
    npy x.npy '1000000, 1' 1 && npy target.npy 1000000 1
    head -c 999999 /dev/zero | tr '\0' '\1' | tee -a x.npy >>target.npy
    npz long.npz 'x = float32[batch, 1]' 'target = float32[batch]'
    local run=('data.valid=Tensors("long.npz")' train.steps=1001 train.valid_every=5000)
    start_endless "${run[@]}" data.batch_size=2
    kill -TERM $job
    wait $job || equal $? 75
    equal "$(field valid_loss run/metrics.jsonl)" ""
    expect 0 train line.ini -o run --resume train.log_every=1000 "${run[@]}" data.batch_size=2
    equal "$(field step run/metrics.jsonl)" "1000 1001"
    close "$(field valid_loss <<<"$output")" 1
}

@test "a new length applies, if the run has not passed it" {
    tch train -q stripes.ini -o whole
    tch train -q stripes.ini -o run train.epochs=2
    expect 0 train stripes.ini -o run --resume
    holds "$stderr" "train.epochs was 2, and is now 4"
    same_run whole run
    cmp whole/config.ini run/config.ini
    refused 2 "train.epochs ends the run at step 18, but run is at step 24" \
        train stripes.ini -o run --resume train.epochs=3
    inch 3 stripes.ini -o short
    expect 0 train stripes.ini -o short --resume train.steps=3
    equal "$output" "$(tch train -q stripes.ini train.steps=3)"
}

@test "a run that was ended at its best step can be lengthened again" {
    tch train -q stripes.ini -o whole
    inch 12 stripes.ini -o run
    expect 0 train stripes.ini -o run --resume train.epochs=2
    equal "$(field best_step <<<"$output")" 12
    expect 0 train stripes.ini -o run --resume train.epochs=2
    holds "$stderr" "finished already"
    expect 0 train stripes.ini -o run --resume
    same_run whole run
}

@test "a new learning rate applies, if there is a step left" {
    tch train -q line.ini -o run
    refused 2 "no step left" train line.ini -o run --resume 'train.optimizer=SGD(lr=0.02)'
    expect 0 train line.ini -o run --resume 'train.optimizer=SGD(lr=0.02)' train.steps=3
    equal "$(field lr run/metrics.jsonl)" "0.01 0.01 0.02"
}

@test "a change that cannot apply is refused by name, and harms nothing" {
    inch 2 stripes.ini -o run
    cp -a run before
    local resume=(train stripes.ini -o run --resume)
    refused 2 "args.width was 8, and is now 9, in model.hidden" "${resume[@]}" args.width=9
    refused 2 "data.batch_size was 8, and is now 4" "${resume[@]}" data.batch_size=4
    refused 2 "train.seed was not given" "${resume[@]}" train.seed=1
    refused 2 "train.optimizer was AdamW(lr=0.03)" "${resume[@]}" 'train.optimizer=Adam(lr=0.03)'
    refused 2 "model.relu was ReLU()" "${resume[@]}" 'model.relu=Tanh()'
    refused 2 "give only one" "${resume[@]}" --force
    stripes train 47
    refused 2 "data.train is not the data" "${resume[@]}"
    diff -r before run
}

@test "other data is refused under the key that is to blame" {
    inch 1 stripes.ini -o run data.valid=0.25
    local resume=(train stripes.ini -o run --resume)
    refused 2 "data.valid is not the data" "${resume[@]}" data.valid=0.5
    holds "$stderr" "it had 12 samples, and has 24"
    damage train.images
    refused 2 "as many samples, but others" "${resume[@]}" data.valid=0.25
    stripes train 36
    refused 2 "data.train is not the data" "${resume[@]}" data.valid=0.25
}

@test "metrics may change, but not the one that is monitored" {
    local run=(stripes.ini -o run 'train.monitor=max valid_score')
    inch 7 "${run[@]}" 'metrics.score=F1()'
    refused 2 "metrics.score was F1(), and is now AUROC()" train "${run[@]}" --resume 'metrics.score=AUROC()'
    expect 0 train "${run[@]}" --resume 'metrics.score=F1()' 'metrics.area=AUROC()'
    holds "$output" valid_area
}

@test "comments, spacing and the data's place may change" {
    tch train -q stripes.ini -o whole
    inch 2 stripes.ini -o run
    mkdir moved && mv train.* moved
    sed -i 's/Linear(16, width)/Linear(16,width)  # the first/' net.ini
    expect 0 train stripes.ini -o run --resume 'data.train=IDX("moved/train.images", "moved/train.labels")'
    cmp whole/model.bin run/model.bin
}

@test "a run that began from weights needs them no more" {
    tch train -q line.ini -o first
    tch train -q line.ini -o whole train.weights=first
    inch 1 line.ini -o run train.weights=first
    rm -r first
    expect 0 train line.ini -o run --resume train.weights=first
    cmp whole/model.bin run/model.bin
}

@test "a damaged checkpoint falls back on the one before it, with a warning even when quiet" {
    tch train -q lively.ini -o whole
    inch 9 lively.ini -o run
    damage run/last.pt
    expect 0 train -q lively.ini -o run --resume
    holds "$stderr" "falling back on run/previous.pt, of step 8"
    cmp whole/metrics.jsonl run/metrics.jsonl
    cmp whole/last.pt run/last.pt
    truncate -s 100 run/last.pt
    expect 0 train lively.ini -o run --resume
    cmp whole/last.pt run/last.pt
}

@test "a run whose checkpoints are all damaged is not started again unasked" {
    inch 2 line.ini -o run train.steps=5
    damage run/last.pt && damage run/previous.pt && damage run/best.pt
    refused 1 "no sound checkpoint to resume from" train line.ini -o run --resume train.steps=5
}

@test "a run that has lost its best weights says so, and finds others" {
    inch 8 stripes.ini -o run
    rm run/best.pt
    expect 0 train stripes.ini -o run --resume
    holds "$stderr" "the best weights, of step 6, are lost"
    same "$(step_of run/best.pt)" "$(field best_step <<<"$output")"
}

@test "lines after the checkpoint, or half written, are dropped" {
    tch train -q line.ini -o whole train.steps=5
    inch 2 line.ini -o run train.steps=5
    printf '{"step": 3, "loss": 1}\n{"step": 4, "lo' >>run/metrics.jsonl
    expect 0 train line.ini -o run --resume train.steps=5
    cmp whole/metrics.jsonl run/metrics.jsonl
}

@test "a damaged line of the log takes no others with it" {
    inch 4 line.ini -o run train.steps=6
    sed -i '2s/.*/damage/' run/metrics.jsonl
    expect 0 train -q line.ini -o run --resume train.steps=6
    holds "$stderr" "run/metrics.jsonl has a damaged line"
    equal "$(field step run/metrics.jsonl)" "1 3 4 5 6"
}

@test "what is missing from a run is named" {
    local resume=(train -q stripes.ini -o run --resume train.time_limit=1e-9)
    inch 8 stripes.ini -o run
    rm run/last.pt
    expect 75 "${resume[@]}"
    holds "$stderr" "run/last.pt is missing; falling back on run/previous.pt, of step 7"
    rm run/metrics.jsonl && damage run/best.pt
    expect 75 "${resume[@]}" train.log_every=1
    holds "$stderr" "run/metrics.jsonl is missing"
    holds "$stderr" "that leaves run/last.pt, of step 8"
    rm run/*.pt
    expect 75 "${resume[@]}"
    holds "$stderr" "run has no checkpoint, so the run and its log start again"
}

@test "another program's log is not resumed over" {
    mkdir run && echo '{"step": 1}' >run/metrics.jsonl
    refused 1 "no run to resume" train line.ini -o run --resume
    equal "$(<run/metrics.jsonl)" '{"step": 1}'
}

@test "a finished run whose checkpoints were removed is left alone" {
    tch train -q line.ini -o run
    rm run/*.pt
    expect 0 train line.ini -o run --resume
    refused 1 "no checkpoint to go on from" train line.ini -o run --resume train.steps=3
}
