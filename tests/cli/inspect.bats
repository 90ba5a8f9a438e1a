#!/usr/bin/env bats
# tch inspect

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
}

squeezed() {
    tr -s ' ' <<<"$output"
}

@test "a model's layers come with their shapes, parameters and FLOPs" {
    expect 0 inspect net.ini
    equal "$output" "$(
        cat <<'END'
layer    class    output shape  parameters  FLOPs
flatten  Flatten  [batch, 16]            0      0
hidden   Linear   [batch, 8]           136    256
relu     ReLU     [batch, 8]             0      0
head     Linear   [batch, 3]            27     48

input       image = float32[batch, 1, 4, 4]
output      output = float32[batch, 3]
parameters  163
FLOPs       304 with batch = 1
END
    )"
}

@test "ResNet-18 has torchvision's parameters, and a layer comes before its parts" {
    expect 0 inspect "$ROOT/models/resnet18.ini"
    holds "$(squeezed)" "parameters 11,689,512"
    holds "$(squeezed)" "FLOPs 3,628,146,688"
    equal "$(grep -o '^ *layer1[.a-z0-9]*' <<<"$output" | sed -n '1,3p;8p' | paste -sd '|')" \
        "layer1|  layer1.0|    layer1.0.conv1|  layer1.1"
}

@test "tied parameters count once, and a free size grows until the model accepts it" {
    printf '%s\n' '[inputs]' 'x = float32[batch, 2, length]' '[model]' 'a = Conv1d(2, 2, 3, bias=False)' \
        'b = Conv1d(2, 2, 3, bias=False)' 'b.weight = a.weight' >tied.ini
    expect 0 inspect tied.ini
    holds "$(squeezed)" "parameters 12"
    holds "$(squeezed)" "FLOPs 240 with batch = 1, length = 8"
}

@test "it computes no weights, so a model may be larger than memory" {
    expect 0 inspect net.ini args.width=100000000000
    holds "$(squeezed)" "parameters 2,000,000,000,003"
}

@test "--json describes a model in one line" {
    expect 0 inspect stripes.ini --json
    equal "${#lines[@]}" 1
    holds "$output" '{"kind": "model", "inputs": [{"name": "image", "dtype": "float32", "shape": ["batch", 1, 4, 4]}]'
    holds "$output" '"classes": ["top", "upper", "lower"]'
    holds "$output" '"class": "Linear", "depth": 0, "parameters": 27, "flops": 48}]'
    holds "$output" '"parameters": 163, "flops": 304, "flops_at": {"batch": 1}'
}

@test "checkpoints, bytecode and weights are told apart by content" {
    tch train -q stripes.ini -o run
    cp run/last.pt checkpoint.bin
    cp run/model.bin bytecode.bin
    tch export --torch run -o weights.bin
    local kind
    for kind in checkpoint bytecode weights; do
        expect 0 inspect --json $kind.bin
        holds "$output" "{\"kind\": \"$kind\""
        holds "$output" '{"name": "head.weight", "dtype": "float32", "shape": [3, 8]}'
    done
    expect 0 inspect bytecode.bin
    holds "$(squeezed)" "classes top, upper, lower"
    holds "$(squeezed)" "FLOPs 304"
}

@test "arrays and images are described too" {
    npy x.npy '1, 2' 1 2
    expect 0 inspect x.npy
    holds "$(squeezed)" "x.npy uint8 [1, 2] 2"
    gzip train.images
    expect 0 inspect train.images.gz
    holds "$(squeezed)" "uint8 [48, 4, 4] 768"
    expect 0 inspect "$IMAGES/wide.png"
    holds "$(squeezed)" "uint8 [1, 5, 6] 30"
    refused 2 "x.npy is not a model" inspect x.npy args.width=1
}

@test "a wrong shape is an error with its place, and an unknown file is refused" {
    sed -i 's/Linear(16/Linear(15/' net.ini
    refused 2 "net.ini:9:11: Linear expects 15 input features but gets [batch, 16]" inspect net.ini
    bytes 1 2 3 4 5 >noise
    refused 1 "noise is " inspect noise
}
