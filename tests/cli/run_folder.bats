#!/usr/bin/env bats
# tch train: the run folder and its checkpoints.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_regression
}

# Whether there is a previous.pt depends on how fast the disk is.
listing() {
    find "$1" -mindepth 1 ! -name previous.pt -printf '%f\n' | sort |
        sed 's/^events.out.tfevents.*/EVENTS/' | paste -sd ' '
}

# From w = 0 the steps pass w = 1 on their way to 2, and validation wants w = 1.
overshoot() {
    npy target.npy 4 1 2 3 4
    npz half.npz 'x = float32[batch, 1]' 'target = float32[batch]'
    tch train -q line.ini 'data.valid=Tensors("half.npz")' train.steps=12 "$@"
}

@test "a run fills its folder, and best.pt is a file of its own even when it is the last" {
    expect 0 train stripes.ini -o deep/run
    equal "$(listing deep/run)" \
        "best.pt config.ini EVENTS last.pt metrics.jsonl model.bin report.html"
    holds "$stderr" "the run is in deep/run"
    cmp deep/run/best.pt deep/run/last.pt
    [[ ! deep/run/best.pt -ef deep/run/last.pt ]]
}

@test "without -o the runs are numbered, and --force replaces the first" {
    tch train -q line.ini
    tch train -q line.ini
    tch train -q line.ini
    tch train -q line.ini --force train.steps=5
    equal "$(echo runs/*)" "runs/line runs/line-2 runs/line-3"
    equal "$(step_of runs/line)" 5
}

@test "a run is replaced only with --force, which spares other files" {
    tch train -q line.ini -o run
    echo mine >run/notes.txt
    refused 1 "run holds a run already" train line.ini -o run train.steps=3
    equal "$(step_of run)" 2
    expect 0 train line.ini -o run --force train.steps=3 train.weights=run/last.pt
    equal "$(field step run/metrics.jsonl)|$(cat run/notes.txt)" "1 2 3|mine"
}

@test "a wrong config leaves an earlier run alone, even with --force" {
    tch train -q line.ini -o run
    expect 2 train line.ini -o run --force train.steps=0
    equal "$(step_of run)" 2
}

@test "a folder that cannot be written is reported before the first step" {
    refused 2 "cannot go to standard output" train line.ini -o -
    touch file
    refused 1 "cannot create the folder file" train line.ini -o file/run train.steps=1000000000
    refused 1 "cannot write in the folder /proc" train line.ini -o /proc train.steps=1000000000
}

@test "config.ini reproduces the run from another folder" {
    tch train -q stripes.ini -o run args.width=5 train.steps=9
    mkdir elsewhere && cd elsewhere
    tch train -q ../run/config.ini -o again
    same_weights ../run again
    cmp ../run/metrics.jsonl again/metrics.jsonl
}

@test "best.pt and model.bin hold the best weights, and last.pt the last" {
    equal "$(overshoot -o run | field best_step)" 4
    equal "$(step_of run/best.pt) $(step_of run/last.pt)" "4 12"
    npy one.npy '1, 1' 1
    local model
    for model in run run/best.pt run/model.bin; do
        close "$(tch infer $model one.npy | cut -f2)" "2 - 2 * 0.85 ^ 4"
    done
    close "$(tch infer run/last.pt one.npy | cut -f2)" "2 - 2 * 0.85 ^ 12"
}

@test "a checkpoint that waited in memory is the one that would have been written at once" {
    overshoot -o waited
    overshoot -o prompt train.checkpoint_every=1
    same_weights waited/best.pt prompt/best.pt
}

@test "the ends of a large model's epochs are saved with no copy in memory" {
    tch calc '{"x": torch.randn(2, 2100), "target": torch.randn(2, 2100)}' -o wide.npz
    printf '%s\n' '[inputs]' 'x = float32[batch, 2100]' '[model]' 'fc = Linear(2100, 2100)' \
        'forward(x) = fc(x)' '[data]' 'train = Tensors("wide.npz")' 'batch_size = 2' '[train]' \
        'loss = MSELoss()' 'optimizer = SGD(lr=0.01)' >wide.ini
    local epochs
    for epochs in 1 4; do
        /usr/bin/time -f %M -o peak-$epochs "$TCH" train -q wide.ini -o run-$epochs \
            train.epochs=$epochs --device cpu
    done
    true_that "$(<peak-4) < $(<peak-1) + 8000"
    equal "$(step_of run-4)" 4
    true_that "$(step_of run-4/previous.pt) < 4"
}

@test "a loss that stops being finite fails the run, and the last good checkpoint stays" {
    local loss='train.loss(output, step)=output.sum() + (6.0 - step).log()'
    expect 1 train line.ini -o run train.steps=20 "$loss"
    holds "$stderr" "step 7: log at "
    holds "$stderr" "the last good checkpoint is run/last.pt"
    equal "$output|$(step_of run/last.pt)|$(field step run/metrics.jsonl)" "|6|1 2 3 4 5 6"
    expect 1 train line.ini -o sparse train.steps=20 train.checkpoint_every=4 "$loss"
    equal "$(step_of sparse/last.pt)" 4
}

@test "weights that an update spoilt are never saved" {
    # At 0 the root is finite and its slope is not.
    expect 1 train line.ini -o run train.steps=1 'train.loss(output)=output.sum().sqrt()'
    holds "$stderr" "step 1: w is not finite"
    [[ ! -e run ]]
}

@test "a failed save is an error, and leaves no part of a file" {
    ulimit -f 2
    expect 1 train stripes.ini -o run
    holds "$stderr" "cannot write run/best.pt"
    equal "$(listing run)" "config.ini EVENTS metrics.jsonl"
}

@test "a checkpoint stands alone" {
    tch train -q stripes.ini -o run
    mv run/last.pt alone.bin
    rm -r run ./*.ini ./*.images ./*.labels
    expect 0 infer alone.bin "$IMAGES/upper.png"
    holds "$output" "${TAB}upper$TAB"
}

@test "a checkpoint of format 1 still opens, and resumes" {
    local fixture=$ROOT/tests/data/checkpoints/format-1.pt
    expect 0 infer "$fixture" "$IMAGES"/{top,upper,lower}.png
    equal "$(cut -f2 <<<"$output" | paste -sd ' ')" "top upper lower"
    mkdir run && cp "$fixture" run/last.pt
    expect 0 train stripes.ini -o run --resume args.width=4 train.epochs=5
    holds "$stderr" "resuming run after step 24 of 30"
}

@test "a damaged checkpoint is refused" {
    tch train -q stripes.ini -o run
    head -c 1500 run/last.pt >short.pt
    refused 1 "short.pt" infer short.pt "$IMAGES/top.png"
    sed 's/"upper"/"UPPER"/' run/last.pt >changed.pt
    refused 1 "changed.pt" infer changed.pt "$IMAGES/top.png"
    tch train -q line.ini -o line 'model.w=Parameter(torch.tensor([12.078431]))' 'train.optimizer=SGD(lr=0)'
    LC_ALL=C sed 's/AAAA/BBBB/' line/last.pt >flipped.pt
    refused 1 "fails its checksum" infer line.ini -w flipped.pt x.npy
}

@test "a forced run that fails loses nothing of the earlier one" {
    tch train -q line.ini -o run
    cp -a run before
    local forced=(train line.ini -o run --force train.steps=9 train.weights=run/best.pt
        'train.loss(output, step)=output.sum() + (1.0 - step).log()')
    expect 1 "${forced[@]}" train.checkpoint_every=5
    diff -r before run
    expect 1 "${forced[@]}"
    holds "$stderr" "the earlier run is kept in run/replaced"
    diff -r before run/replaced
}

@test "a forced run keeps the weights that it starts from, so its config reproduces it" {
    tch train -q line.ini -o run
    tch train -q line.ini -o run --force train.weights=run
    equal "$(listing run)" \
        "best.pt config.ini EVENTS initial.pt last.pt metrics.jsonl model.bin report.html"
    tch train -q run/config.ini -o again
    same_weights run again
}

@test "a forced run that is stopped removes the earlier one when it does finish" {
    tch train -q line.ini -o run
    mkdir run/replaced && echo mine >run/replaced/config.ini
    expect 75 train line.ini -o run --force train.weights=run train.time_limit=1e-9
    equal "$(step_of run/replaced-2)" 2
    refused 2 "leave train.weights out" train line.ini -o run --resume train.weights=run
    expect 0 train line.ini -o run --resume
    equal "$(echo run/replaced*/*)|$(find run -name '.*')" "run/replaced/config.ini|"
}

@test "a kill while --force moves a run leaves that whole, and the same command works" {
    local forced=(train -q line.ini -o run --force train.steps=1 --threads 1) point status
    tch train -q line.ini -o before
    tch train -q line.ini -o after train.steps=1
    for ((point = 1; ; point++)); do
        rm -rf run && cp -a before run
        LD_PRELOAD=$(dirname "$TCH")/tests/inject.so FAULT=kill FAULT_AT=$point \
            "$TCH" "${forced[@]}" 3>struck && status=0 || status=$?
        equal $status 137
        [[ ! -d run/replaced || ! -e run/last.pt ]] || break
        [[ -d run/.replacing || -d run/replaced ]] || continue
        if [[ -d run/.replacing ]]; then
            cp -a run "undone-$point"
            refused 1 "holds a run already" train line.ini -o "undone-$point"
            diff -r -x '*.part' before "undone-$point"
        fi
        tch "${forced[@]}"
        cmp {after,run}/last.pt
        cmp {after,run}/metrics.jsonl
    done
    compgen -G 'undone-*'
}

@test "a config.ini that no run wrote is never overwritten" {
    cp line.ini config.ini
    refused 1 "config.ini is your own file" train config.ini -o . --force
    cmp line.ini config.ini
}

@test "a folder has one job at a time, and is free once that has died" {
    "$TCH" train -q line.ini -o run train.steps=1000000000 train.log_every=1000000 3>&- &
    local job=$!
    while [[ ! -e run/last.pt ]] && kill -0 $job; do sleep 0.05; done
    run --separate-stderr "$TCH" train line.ini -o run --force
    kill -KILL $job
    wait $job || true
    holds "$status $stderr" "1 tch: another job is training in run"
    expect 0 train line.ini -o run --force
}

@test "a run that gets a numbered folder says so at its start, and --resume says which it takes" {
    tch train -q line.ini
    expect 0 train line.ini
    holds "${stderr_lines[0]}" "runs/line is taken, so this run is in runs/line-2; to resume it, add --resume -o runs/line-2"
    expect 0 train line.ini --resume
    holds "${stderr_lines[0]}" "--resume takes runs/line; for a later run, add -o runs/line-2"
}

@test "bytecode as weights, and a key as an option, are told their cure" {
    tch train -q line.ini
    refused 1 "give its run's best.pt" train line.ini -o other train.weights=runs/line/model.bin
    refused 2 "no option --epochs; write train.epochs=VALUE" train line.ini --epochs 3
    refused 2 "write data.batch_size=VALUE" train line.ini --batch-size=3
    refused 2 "'train.optimizer=AdamW(lr=1e-3)'" train line.ini --lr 0.1
}

@test "exporting a run that was trained for integers says that it gives floats" {
    tch train -q stripes.ini -o run train.quantize=int8
    expect 0 export --onnx run
    holds "$stderr" "for its integers, export the run's model.bin"
    expect 0 export --onnx run/model.bin
    equal "$stderr" ""
}
