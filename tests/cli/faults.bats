#!/usr/bin/env bats
# Memory that runs out, a disk that fills, short writes and SIGKILL, at every point of a command.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_photo_classifier
    make_regression
    tch train photos.ini -o run
    tch export --safetensors run -o weights.safetensors
    printf '%s\n' size,town,price 1,Ely,5 2,Ayr,7 3,Ely,8 5,Rye,9 >homes.csv
    tch init homes.csv >homes.ini
    tch train homes.ini -o homes train.steps=1
    mkdir before
}

# sweep 'KIND...' ARGUMENT...
sweep() {
    local kind
    for kind in $1; do
        TCH=$TCH "$ROOT/tests/faults/sweep" "$kind" "$2" --threads 2 "${@:3}"
    done
}

EVERY='memory write kill short'

@test "an export replaces the old file with a whole one, or leaves it alone" {
    echo old >before/model
    for format in onnx bytecode torch safetensors; do
        sweep "$EVERY" export "--$format" run/model.bin -o out/model
    done
}

@test "a quantised model is whole, or the old file stays" {
    echo old >before/model
    sweep 'memory write kill' quantize run/model.bin --int8 --calibrate photos --samples 3 -o out/model
}

@test "an archive that goes through a temporary file to standard output is whole, or fails" {
    sweep 'write full short' export --torch run/model.bin -o -
}

@test "weights are read right or not at all" {
    sweep memory export --torch photos.ini -w weights.safetensors -o out/model
    sweep memory infer homes.ini -w homes/last.pt homes.csv
    sweep memory calc 'x.sum()' "$ROOT/tests/data/formats/deflated.npz"
    sweep memory inspect "$ROOT/tests/data/formats/floats.idx.gz"
}

@test "predictions are all there, or infer fails" {
    sweep "$EVERY" infer run/model.bin photos/top --format jsonl
    sweep "$EVERY" infer homes/model.bin homes.csv -o out/prices.npy
}

@test "a calculation is right, or fails" {
    sweep "$EVERY" calc 'x.cumsum(0).sort()' line.npz -o out/sums.npz
    sweep 'write kill short' calc 'torch.arange(9000) * x' line.npz -o out/products.npy
}

@test "a trace is whole, or bench fails" {
    model double.ini 'float32[batch, 2]' '2 * x'
    FAULT_TIMED=1 sweep 'write kill short' bench double.ini --runs 40 --json --trace out/trace.json
}

# Where a thread writes the checkpoints, it leaves out those that are overtaken, and which they are
# depends on the clock. Without one, every write is met.

@test "a run resumes to the same bits after the disk is full at any write" {
    FAULT_THREADLESS=1 sweep full train photos.ini --resume -o out --threads 1
    sweep 'write short' train photos.ini --resume -o out
}

@test "a run resumes to the same bits after it is killed at any write" {
    FAULT_THREADLESS=1 sweep kill train photos.ini --resume -o out --threads 1
}

@test "so does a run that was itself being resumed" {
    expect 75 train photos.ini -o before train.time_limit=0.000001
    sweep kill train photos.ini --resume -o out
}

@test "a run resumes to the same bits after any allocation fails, and skips no sample for it" {
    sweep memory train photos.ini --resume -o out 'data.train=ImageFolder("photos", skip_bad=True)'
}
