#!/usr/bin/env bats
# [train] lora. tests/parity/lora.py holds its arithmetic against PyTorch's.

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/team.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    cat >body.ini <<'END'
[inputs]
image = float32[batch, 1, 4, 4]

[model]
conv    = Conv2d(1, 32, 3, padding=1)
norm    = BatchNorm2d(32)
flatten = Flatten()
wide    = Linear(512, 40)
END
    tch export -q --safetensors body.ini -o body.safetensors
    cat >lora.ini <<'END'
[inputs]
image = float32[batch, 1, 4, 4]

[model]
body = load("body.ini", "body.safetensors")
head = Linear(40, 3)

[data]
train      = IDX("train.images", "train.labels")
valid      = IDX("valid.images", "valid.labels")
batch_size = 8

[train]
lora      = LoRA(["body.conv", "*.wide.weight"], rank=16)
optimizer = AdamW(lr=0.003)
steps     = 8
log_every = 1
END
    tch train -q lora.ini -o whole >/dev/null
}

# part_of MODEL EXPRESSION: the value of an expression of a model's modules, which are under `m`.
part_of() {
    printf '%s\n' '[inputs]' 'x = uint8[batch]' '[model]' "m = load(\"$1\")" "forward(x) = $2" >probe.ini
    npy x.npy 1 0
    tch infer -q probe.ini x.npy -o part.npy && cksum <part.npy
}

@test "adapted weights and new layers move, and the rest stays" {
    local name trained
    for name in conv.bias norm.weight norm.running_mean wide.bias; do
        same "$(part_of whole "m.body.${name}[None]")" "$(part_of lora.ini "m.body.${name}[None]")"
    done
    for name in body.conv.weight body.wide.weight; do
        trained=$(part_of whole "m.${name}[None]")
        lacks "$trained" "$(part_of lora.ini "m.${name}[None]")"
    done
    expect 0 train lora.ini -o longer train.steps=40
    true_that "$(field valid_loss <<<"$output") < 0.2"
    expect 0 train lora.ini -o norms 'train.lora=LoRA("body.conv", trainable="body.norm")'
    trained=$(part_of norms 'm.body.norm.weight[None]')
    lacks "$trained" "$(part_of whole 'm.body.norm.weight[None]')"
}

@test "no gradient and no moment has the size of an adapted weight" {
    expect 0 train lora.ini -o shown --print-passes train.steps=1
    holds "$stderr" body.wide.weight.lora_A.grad
    lacks "$stderr" body.wide.weight.grad
    expect 0 train lora.ini -o narrow train.steps=1 'train.lora=LoRA("*", rank=2)'
    # With AdamW's two moments, it would be three times as large.
    true_that "$(wc -c <narrow/last.pt) < 2 * $(wc -c <body.safetensors)"
}

@test "model.bin and exports are merged, under the base model's names" {
    same_weights whole/model.bin whole/best.pt
    tch export --safetensors whole -o merged.safetensors
    tch export --onnx whole -o merged.onnx
    equal "$(cat whole/model.bin merged.safetensors merged.onnx | grep -ac lora_)" 0
    local logged
    logged=$(field valid_loss whole/metrics.jsonl | awk '{ print $NF }')
    expect 0 eval --json lora.ini -w merged.safetensors
    close "$(field loss <<<"$output")" "$logged"
}

@test "a run resumes bit for bit, with an average, recomputation and mixed precision too" {
    local extra
    for extra in train.seed=0 train.ema=0.5 'train.recompute="body"' train.precision=bfloat16; do
        expect 0 train lora.ini -o straight --force "$extra"
        expect 0 train lora.ini -o halves --force "$extra" train.steps=6
        expect 0 train lora.ini -o halves --resume "$extra"
        cmp straight/model.bin halves/model.bin
        same_weights straight/model.bin straight/best.pt
    done
    refused 2 lora train lora.ini -o halves --resume "$extra" 'train.lora=LoRA("body.conv")'
}

@test "a team trains as one process does, and resumes bit for bit when sharded" {
    local shard
    for shard in optimizer full; do
        team 0 2 train lora.ini -o straight --force train.shard=$shard
        alike whole/model.bin straight/model.bin
        team 0 2 train lora.ini -o straight --force train.shard=$shard train.ema=0.5
        team 0 2 train lora.ini -o halves --force train.shard=$shard train.ema=0.5 train.steps=6
        team 0 2 train lora.ini -o halves --resume train.shard=$shard train.ema=0.5
        cmp straight/model.bin halves/model.bin
    done
}

@test "it adapts the file in weights, another adapted run, and loaded ONNX" {
    expect 0 train lora.ini -o again train.weights=whole train.steps=1 'train.optimizer=SGD(lr=0)'
    same_weights whole again
    tch export -q --onnx body.ini -w body.safetensors -o body.onnx
    expect 0 train lora.ini -o onnx 'model.body=load("body.onnx")' 'train.lora=LoRA("*")'
    same_weights onnx/model.bin onnx/best.pt
}

@test "a NaN is traced to its step, and check and bench take the config" {
    expect 1 train lora.ini -o wild 'train.optimizer=SGD(lr=1e30)'
    lacks "$stderr" "cannot be made again"
    holds "$stderr" "step 2: Linear at body.ini"
    expect 0 check lora.ini
    expect 0 bench lora.ini --runs 1
}

@test "what it cannot adapt is refused, with the cure" {
    refused 2 "did you mean 'body.conv'?" train lora.ini 'train.lora=LoRA("body.cnov")'
    refused 2 "'head' matches no pretrained matrix" train lora.ini 'train.lora=LoRA("head")'
    refused 2 "add weights = FILE" train stripes.ini 'train.lora=LoRA("hidden")'
    refused 2 "a call such as LoRA(" train lora.ini 'train.lora=["body.conv"]'
    refused 2 rank train lora.ini 'train.lora=LoRA("*", rank=0)'
    refused 2 "alpha must be" train lora.ini 'train.lora=LoRA("*", alpha=0)'
    tch quantize body.ini -q --int8 -o body.bin
    refused 2 "load the original, and add quantize" train lora.ini 'model.body=load("body.bin")'
    refused 2 "lora cannot adapt body.wide.weight" train lora.ini \
        'model.forward(x)=head(body(x)) * body.wide.weight.sum()'
}
