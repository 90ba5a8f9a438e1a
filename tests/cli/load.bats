#!/usr/bin/env bats
# load(): a model as a part of another, or as a teacher.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    npy image.npy '2, 1, 4, 4' {1..32}
    tch train -q stripes.ini -o base 'model.relu=Sequential(BatchNorm1d(width), ReLU())'
    tch export --safetensors base -o base.safetensors
}

# same_results 'MODEL OPTION...' 'MODEL OPTION...'
same_results() {
    # shellcheck disable=SC2086 # each holds several words
    tch infer -q $1 image.npy -o first.npy
    # shellcheck disable=SC2086
    tch infer -q $2 image.npy -o second.npy
    cmp first.npy second.npy
}

@test "every kind of model loads, and normalises once, whether or not its host does" {
    local source
    for source in '"base"' '"base/last.pt"' '"base/model.bin"' \
        '"base/config.ini", weights="base.safetensors"'; do
        host host.ini "net = load($source)"
        same_results base host.ini
        same_results base "host.ini data.transform=None"
    done
    expect 0 infer host.ini image.npy
    equal "$stderr" ""
}

@test "a model that has no transform takes its host's" {
    host host.ini 'net = load("net.ini")'
    same_results stripes.ini host.ini
}

@test "output cuts a model at a layer, and its layers can be called alone" {
    host cut.ini 'net = load("base", output="relu.0")'
    same_results "base --output relu.0" "cut.ini data.classes=None"
    host parts.ini 'net = load("base")' 'forward(x) = net.head(net.relu(net.hidden(x.flatten(1))))'
    same_results base parts.ini
    same_results "base --output hidden" "parts.ini --output net.hidden"
    host wrong.ini 'net = load("base", output="hiden")'
    refused 2 "did you mean 'hidden'?" infer wrong.ini image.npy
}

@test "a loaded model trains as it does alone" {
    local options=(train.epochs=1 'train.recompute=["*relu"]')
    host host.ini 'net = load("base")'
    tch train -q host.ini -o hosted "${options[@]}"
    tch train -q base/config.ini -o alone train.weights=base "${options[@]}"
    same_results alone hosted
    expect 0 inspect hosted/model.bin
    tch export --safetensors hosted -o - | grep -qa net.relu.0.running_mean
}

@test "a frozen part stays as it was, running statistics included" {
    host host.ini 'body = load("base")' 'head = Linear(3, 3)'
    tch train -q host.ini -o run 'train.freeze=["body.hidden.*", "body.relu.*"]'
    same_results "base --output relu" "run --output body.relu"
}

@test "the layers after a cut do not run" {
    host host.ini 'body = load("base", output="hidden")' 'head = Linear(8, 3)'
    tch train -q host.ini -o run 'train.optimizer=SGD(lr=0.0)'
    same_results "base --output relu" "run --output body.relu"
}

@test "a layer of a loaded model can be replaced, or wrapped" {
    host new.ini 'net = load("base")' 'net.head = Linear(8, 5)'
    expect 0 train new.ini -o run data.classes=None
    close "$(field valid_accuracy <<<"$output")" 1
    expect 0 infer run image.npy --top 5
    host wrapped.ini 'net = load("base")' 'net.head = Sequential(Dropout(), net.head)'
    same_results base wrapped.ini
    host indexed.ini 'net = load("base")' 'net.relu[1] = Identity()'
    same_results "base --output relu.0" "indexed.ini --output net.relu"
    host added.ini 'net = load("base")' 'net.more = Linear(3, 3)'
    refused 2 "nothing can be added" infer added.ini image.npy
    host bytecode.ini 'net = load("base/model.bin")' 'net.head = Linear(8, 3)'
    refused 2 "'head' of" infer bytecode.ini image.npy
}

@test "a checkpoint needs none of the files that it loaded, at any depth" {
    host inner.ini 'a = load("base")' 'b = load("base/model.bin")' 'forward(x) = a(x) + b(x)'
    tch train -q inner.ini -o inner train.epochs=1
    host outer.ini 'net = load("inner")'
    tch train -q outer.ini -o outer train.epochs=1
    rm -r base inner ./*.ini
    same_results outer/model.bin outer/best.pt
    expect 0 export --onnx outer -o outer.onnx
}

@test "each use of loaded bytecode draws its own random numbers" {
    model noise.ini 'float32[batch, 1, 4, 4]' 'torch.rand_like(x)'
    tch export --bytecode noise.ini -o noise.bin
    host host.ini 'a = load("noise.bin")' \
        'forward(x) = ((torch.rand_like(x) == a(x)) | (a(x) == a(x))).float().sum((1, 2, 3))'
    expect 0 infer host.ini image.npy data.classes=None
    equal "${lines[*]}" "1${TAB}0 2${TAB}0"
}

@test "a teacher teaches, stays in evaluation mode, and is not exported" {
    local teaching=('train.teacher=load("base")'
        'train.loss(output, image)=F.mse_loss(output, teacher(image))')
    expect 0 train stripes.ini -o student "${teaching[@]}" train.epochs=20
    expect 0 train base/config.ini -o twin "${teaching[@]}" train.weights=base \
        'train.optimizer=SGD(lr=0.0)' 'train.freeze=["relu.*"]'
    close "$(field loss <<<"$output")" 0
    rm -r base
    expect 0 eval student/model.bin stripes.ini --json
    close "$(field accuracy <<<"$output")" 1
    expect 0 infer student image.npy
    lacks "$(tr -d '\0' <student/model.bin)" teacher
    refused 2 "teacher must be a model" train stripes.ini train.teacher=3
}

@test "what cannot be loaded is refused, with the line" {
    host missing.ini 'net = load("nowhere.pt")'
    refused 1 "missing.ini:4" infer missing.ini image.npy
    host loop.ini 'net = load("loop.ini")'
    refused 2 "load itself?" infer loop.ini image.npy
    host late.ini 'forward(x) = load("base")(x)'
    refused 2 "at every call" infer late.ini image.npy
    host flat.ini 'flatten = Flatten()' 'net = load("base/model.bin")'
    refused 2 "but gets float32[batch, 16]" infer flat.ini image.npy
}
