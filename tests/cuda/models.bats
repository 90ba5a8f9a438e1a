#!/usr/bin/env bats
# Each example model, trained for four steps on the false GPU and on the CPU.

source "$BATS_TEST_DIRNAME/../cli/common.bash"

MOMENTUM='SGD(lr=0.01, momentum=0.9, weight_decay=0.01)'
# With the usual eps, Adam would make a whole step of a gradient that is only rounding.
ADAM='AdamW(lr=0.001, eps=1e-4)'

# recipe MODEL OPTIMIZER INPUT VALUES TARGETS [ARGUMENT]...: model.ini, with 16 rows of data.
recipe() {
    tch calc "{\"$3\": $4, \"target\": $5}" --seed "${SEED:-1}" -o data.npz
    printf '%s\n' "include = $ROOT/models/$1.ini" '[args]' "${@:6}" \
        '[data]' 'train = Tensors("data.npz")' 'batch_size = 4' \
        '[train]' 'loss = CrossEntropyLoss()' "optimizer = $2" 'steps = 4' 'log_every = 1' >model.ini
}

# follows_cpu TOLERANCE [SETTING]...: in each step's loss, and in how each tensor has moved.
follows_cpu() {
    local tolerance=$1 cpu gpu step
    expect 0 train model.ini --device cpu -o cpu "${@:2}"
    DOUBLE_LOG=calls expect 0 train model.ini --device cuda -o gpu "${@:2}"
    lacks "$stderr" "will be slow"
    grep -q cuGraphLaunch calls
    read -ra cpu < <(field loss cpu/metrics.jsonl)
    read -ra gpu < <(field loss gpu/metrics.jsonl)
    for step in 0 1 2 3; do
        true_that "(${gpu[step]} / ${cpu[step]} - 1) ^ 2 < ($tolerance / 10) ^ 2"
    done
    moved_alike model.ini cpu gpu "$tolerance"
}

mlp() {
    recipe mlp "$ADAM" image 'torch.randn(16, 1, 28, 28)' 'torch.randint(10, (16,))'
}

cnn() {
    recipe cnn "$MOMENTUM" image 'torch.randn(16, 1, 28, 28)' 'torch.randint(10, (16,))' 'width = 8'
}

gpt() {
    recipe gpt "$ADAM" tokens 'torch.randint(256, (16, 24))' 'torch.randint(256, (16, 24))' \
        'width = 64' 'heads = 2' 'depth = 2'
    sed -i 's/^loss = .*/loss(output, target) = F.cross_entropy(output.flatten(0, 1), target.flatten())/' \
        model.ini
}

@test "mlp, with compiled chains" {
    mlp
    TCH_CUDA_WITHOUT='' follows_cpu 1e-3
}

@test "cnn, with compiled chains" {
    cnn
    TCH_CUDA_WITHOUT='' follows_cpu 1e-3
}

# Its last norms see four numbers each, and amplify rounding so much that at a usual rate even two
# instruction sets part ways. At this one, what remains is the odd relu that falls the other way.
# With seed 1 that alone sets the CPU 2% apart from itself under --no-passes.
@test "resnet18, with compiled chains" {
    SEED=2 recipe resnet18 'SGD(lr=1e-5)' image 'torch.randn(16, 3, 32, 32)' \
        'torch.randint(10, (16,))' 'classes = 10' 'size = 32'
    TCH_CUDA_WITHOUT='' follows_cpu 0.02
}

@test "gpt" {
    gpt
    follows_cpu 1e-3
}

@test "lstm" {
    recipe lstm "$ADAM" sequence 'torch.randn(16, 6, 8)' 'torch.randint(10, (16,))' \
        'features = 8' 'width = 32'
    follows_cpu 1e-3
}

@test "cnn, with none of NVIDIA's libraries" {
    cnn
    TCH_CUDA_WITHOUT=cublas,cudnn,nvrtc follows_cpu 1e-3
}

@test "gpt, with none of NVIDIA's libraries" {
    gpt
    TCH_CUDA_WITHOUT=cublas,cudnn,nvrtc follows_cpu 1e-3
}

# The two devices round some sums to different halves, and each such rounding is up to 0.4%.
@test "cnn in float16" {
    cnn
    follows_cpu 0.05 train.precision=float16
}

@test "gpt in bfloat16" {
    gpt
    follows_cpu 0.05 train.precision=bfloat16
}
