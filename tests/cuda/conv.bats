#!/usr/bin/env bats
# Which way a convolution takes on the false GPU, and that each way gives the same numbers.

source "$BATS_TEST_DIRNAME/../cli/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    cat >net.ini <<'END'
[inputs]
image = float32[batch, 1, 4, 4]

[model]
stem    = Conv2d(1, 8, 3, padding=1)
point   = Conv2d(8, 8, 1)
halve   = Conv2d(8, 8, 3, stride=2, padding=1)
flatten = Flatten()
head    = Linear(32, 3)
END
}

# step FOLDER ARGUMENT...: trains a little, and leaves the driver's calls in FOLDER.log.
step() {
    DOUBLE_LOG=$1.log expect 0 train stripes.ini --device cuda train.epochs=1 -o "$@"
}

# The names of our own convolution kernels that a log has.
kernels() {
    grep -o 'conv_[a-z_]*' "$1.log" | sort -u | sed 's/^conv_//; s/_b\?float$//' | paste -sd ' '
}

@test "with tensor cores, cuDNN does every convolution and gradient" {
    for precision in tf32 bfloat16; do
        step "$precision" train.precision="$precision"
        equal "$(kernels "$precision")" "bias"
        lacks "$stderr" "slow"
    done
}

@test "in float32, our own kernels do the weight gradients and what has a stride" {
    step exact
    equal "$(kernels exact)" "bias weight_gather weight_tiles weight_wide wide"
    grep -q cudnnBackendExecute exact.log
}

@test "cuDNN's fallback engines are tried before our own kernels" {
    DOUBLE_CUDNN_HEURISTICS=fallback step run train.precision=tf32
    equal "$(kernels run)" "bias"
}

@test "when cuDNN has no acceptable engine, that is said once and training goes on" {
    DOUBLE_CUDNN_HEURISTICS=none step run
    equal "$(grep -c 'will be slow without cuDNN: it has no engine' <<<"$stderr")" 1
    equal "$(kernels run)" "tiles weight_gather weight_tiles weight_wide wide"
}

@test "an engine that fails is an error with a cure" {
    DOUBLE_FAIL=cudnnBackendExecute:1 expect 1 train stripes.ini --device cuda
    holds "$stderr" "TCH_CUDA_WITHOUT=cudnn does without it"
}

@test "the table of convolutions passes without cuDNN" {
    TCH_CUDA_WITHOUT=cudnn,nvrtc "${TCH%/*}/tests/cuda/unit/conv"
}
