#!/usr/bin/env bats
# ONNX files as models, and as parts of others.

source "$BATS_TEST_DIRNAME/common.bash"

readonly NORMALIZE='Normalize([0.3], [0.4])'

# foreign FILE.onnx MODEL OPTION...: an export that seems to come from some other program.
foreign() {
    tch export -q --onnx "${@:2}" -o - | LC_ALL=C sed 's/\x12\x03tch/\x12\x03any/' >"$1"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_photo_classifier
    npy image.npy '2, 1, 4, 4' {1..32}
    tch train -q stripes.ini -o base train.epochs=10
    tch export --onnx base -o ours.onnx
    foreign theirs.onnx net.ini -w base
}

# prints_same 'ARGUMENT...' ARGUMENT...: two runs of tch infer give the same records.
prints_same() {
    local first
    # shellcheck disable=SC2086 # it holds several words
    first=$(tch infer -q $1)
    expect 0 infer "${@:2}"
    [[ -n $output ]]
    equal "$output" "$first"
}

@test "our own export comes back with its preprocessing and class names" {
    prints_same "base/model.bin photos --top 2" ours.onnx photos --top 2
    equal "$stderr" ""
    tch export --bytecode ours.onnx -o again.bin
    prints_same "base/model.bin photos" again.bin photos
    same "$(tch eval ours.onnx photos)" "$(tch eval base/model.bin photos)"
    same "$(tch eval ours.onnx stripes.ini)" "$(tch eval base/model.bin stripes.ini)"
    refused 2 "normalises its input already" infer ours.onnx photos --transform "$NORMALIZE"
}

@test "a regression comes back in its target's units" {
    printf '%s\n' x,y 1,100 2,200 3,300 4,400 >line.csv
    printf '%s\n' '[inputs]' 'x = float32[batch, 1]' '[model]' 'fit = Linear(1, 1)' '[data]' \
        'train = CSV("line.csv", target="y")' '[train]' 'loss = MSELoss()' \
        'optimizer = SGD(lr=0.1)' 'steps = 3' >line.ini
    tch train -q line.ini -o line
    tch export --onnx line -o line.onnx
    prints_same "line/model.bin line.csv" line.onnx line.csv
    same "$(tch eval line.onnx line.csv)" "$(tch eval line/model.bin line.csv)"
}

@test "options or overrides give a model its preprocessing and class names, and exports keep them" {
    local options=(--transform "Resize(4), $NORMALIZE" --classes 'top, upper,lower')
    prints_same "base photos" theirs.onnx photos "${options[@]}"
    prints_same "base photos" theirs.onnx photos "data.transform=[$NORMALIZE]" \
        'data.classes=["top", "upper", "lower"]'
    printf 'top\r\nupper\r\nlower\r\n\r\n' >names.txt
    prints_same "base photos" theirs.onnx photos --transform "$NORMALIZE" --classes names.txt
    tch export --bytecode theirs.onnx "${options[@]}" -o kept.bin
    tch export --onnx theirs.onnx "${options[@]}" -o kept.onnx
    prints_same "base photos" kept.bin photos
    prints_same "base photos" kept.onnx photos
    same "$(tch eval theirs.onnx photos "${options[@]}")" "$(tch eval base/model.bin photos)"
    foreign one.onnx net.ini -w base 'inputs.image=float32[1, 1, 4, 4]'
    same "$(tch eval one.onnx photos "${options[@]}")" "$(tch eval base/model.bin photos)"
    same "$(tch eval theirs.onnx stripes.ini)" "$(tch eval base/model.bin stripes.ini)"
}

@test "missing or wrong preprocessing is told" {
    expect 0 infer theirs.onnx photos
    holds "$stderr" "give --transform"
    expect 0 eval theirs.onnx photos
    holds "$stderr" "give --transform"
    expect 1 infer theirs.onnx photos/top --transform 'Resize(6)'
    holds "$stderr" "add Resize((height, width))"
    model bytes.ini 'uint8[batch, 1, 4, 4]' 'x.float()'
    foreign bytes.onnx bytes.ini
    refused 2 "has none; leave it out" infer bytes.onnx photos --transform "$NORMALIZE"
    refused 2 "2 class names but the model has 3" infer theirs.onnx image.npy --classes a,b
    refused 2 "data.classes=...: there are 99" infer theirs.onnx image.npy --classes "$(seq -s, 99)"
    refused 2 "number 2 is empty" infer theirs.onnx image.npy --classes a,,b
    refused 1 "cannot open names.txt" infer theirs.onnx image.npy --classes names.txt
    refused 2 "load() it in a model file" infer theirs.onnx image.npy args.width=3
}

@test "channels-last inputs take images, and probabilities are not squashed again" {
    local body='x.mean((1, 2))[:, :, None, None].softmax(1)'
    model last.ini 'float32[batch, 5, 6, 3]' "$body"
    model first.ini 'float32[batch, 3, 5, 6]' 'x.mean((2, 3))'
    foreign last.onnx last.ini
    local options=(photos/top --classes 'r,g,b'
        --transform 'Resize((5, 6)), Normalize([0.1, 0.0, 0.3], [1, 2, 3])')
    tch infer -q first.ini "${options[@]}" >wanted
    expect 0 infer last.onnx "${options[@]}"
    same "$(cut -f2 <<<"$output")" "$(cut -f2 wanted)"
    close "${lines[0]##*"$TAB"}" "$(head -1 wanted | cut -f3)"
    refused 1 "add --transform for images" infer last.onnx photos
}

@test "a model that ends in a softmax has the loss of its logits" {
    foreign soft.onnx net.ini -w base 'model.softmax=Softmax(1)'
    close "$(tch eval -q soft.onnx photos --json | field loss)" \
        "$(tch eval -q theirs.onnx photos --json | field loss)"
}

@test "inspect lists the weights, and the values at which --output cuts" {
    expect 0 inspect theirs.onnx
    holds "$output" "hidden.weight"
    [[ $output =~ Relu\ +Relu\ +\[batch,\ 8\] && $output =~ opset\ +[0-9]+,\ from\ any ]]
    prints_same "net.ini -w base --output relu image.npy" theirs.onnx --output Relu image.npy
    tch export --bytecode theirs.onnx --output Relu -o cut.bin
    prints_same "theirs.onnx --output Relu image.npy" cut.bin image.npy
    refused 2 "did you mean 'Relu'?" infer theirs.onnx --output relu image.npy
    expect 0 inspect theirs.onnx --dot
}

@test "a model that lacks an operator can be inspected, and cut before it" {
    model odd.ini 'float32[batch, 1, 4, 4]' 'x.relu().tanh()'
    tch export --onnx odd.ini -o - | LC_ALL=C sed 's/\x22\x04Tanh/\x22\x04Tonh/' >odd.onnx
    refused 1 "lacks 1 of its operators" infer odd.onnx image.npy
    expect 0 inspect odd.onnx
    holds "$output" "output = float32[batch, 1, 4, 4]"
    holds "$stderr" "Tonh"
    expect 0 inspect odd.onnx --json
    holds "$output" '"obstacle": "odd.onnx: tch lacks'
    expect 0 infer odd.onnx --output Relu image.npy
}

@test "a download that failed is not taken for a model file" {
    : >empty.onnx
    refused 1 "empty.onnx is empty" infer empty.onnx image.npy
    echo 'version https://git-lfs.github.com/spec/v1' >pointer.onnx
    refused 1 "git lfs pull" inspect pointer.onnx
}

@test "its weights can be taken out, and replaced" {
    tch export --torch theirs.onnx -o weights.pt
    prints_same "theirs.onnx image.npy" net.ini -w weights.pt image.npy
    tch export -q --safetensors net.ini -o initial.safetensors
    prints_same "net.ini image.npy" theirs.onnx -w initial.safetensors image.npy
}

@test "a loaded model normalises once, and trains as its model file does" {
    host ours.ini 'net = load("ours.onnx")'
    prints_same "base image.npy" ours.ini image.npy
    host theirs.ini 'net = load("theirs.onnx")'
    local options=(train.epochs=1 'train.optimizer=SGD(lr=0.1)')
    expect 0 train stripes.ini -o alone train.weights=base "${options[@]}"
    local wanted=$output
    expect 0 train theirs.ini -o hosted "${options[@]}"
    close "$(field valid_loss <<<"$output")" "$(field valid_loss <<<"$wanted")"
}

@test "a cut model gets a new head, resumes, and leaves checkpoints that stand alone" {
    host new.ini 'body = load("theirs.onnx", output="Relu")' 'head = Linear(8, 3)'
    tch train -q new.ini -o whole train.epochs=2
    tch train -q new.ini -o halves train.epochs=1
    tch train -q new.ini -o halves train.epochs=2 --resume
    same_weights whole/last.pt halves/last.pt
    rm theirs.onnx
    tch export --onnx whole -o new.onnx
    prints_same "whole/model.bin photos" new.onnx photos
    host replaced.ini 'net = load("ours.onnx")' 'net.head = Linear(8, 3)'
    refused 2 "output=NAME" infer replaced.ini image.npy
}

@test "a file that is fixed at a batch of 1 takes any, and keeps the samples apart" {
    local body
    for body in 'x.reshape(1, -1) * 2' 'x.reshape(4, 1, 4).softmax(0).reshape(1, 16)' \
        'x - x.mean()' 'torch.cat([torch.ones(1, 1, 1, 4), x], 2)'; do
        model one.ini 'float32[1, 1, 4, 4]' "$body"
        tch export --onnx one.ini -o one.onnx
        printf '%s\n' '[inputs]' 'x = float32[batch, 1, 4, 4]' '[model]' 'net = load("one.onnx")' >any.ini
        prints_same "one.ini image.npy" any.ini image.npy
    done
    model two.ini 'float32[2, 1, 4, 4]' 'x * 2'
    tch export --onnx two.ini -o one.onnx
    refused 2 "export it with a free batch" infer any.ini image.npy
}

@test "NAME=FILE takes the names that exporters give, though they look like overrides or paths" {
    printf '%s\n' '[inputs]' 'input_1 = float32[batch, 2]' 'data_1 = float32[batch, 2]' \
        'net_x_0 = float32[batch, 2]' '[model]' 'forward(input_1, data_1, net_x_0) = input_1 - 2 * data_1 + net_x_0' >three.ini
    tch export --onnx three.ini -o - |
        LC_ALL=C sed 's/input_1/input.1/g; s/data_1/data.1/g; s|net_x_0|net/x:0|g' >three.onnx
    npy a.npy '1, 2' 10 20
    npy b.npy '1, 2' 1 2
    expect 0 infer three.onnx input.1=a.npy data.1=b.npy net/x:0=- <b.npy
    equal "$output" "1${TAB}9${TAB}18"
    expect 0 bench three.onnx input.1=a.npy data.1=b.npy net/x:0=b.npy --runs 1
    refused 2 "did you mean 'input.1'?" infer three.onnx input.2=a.npy
}

@test "the file of --classes may be in UTF-16, but not binary" {
    printf '\377\376a\0\r\0\n\0b\0\r\0\n\0c\0' >classes.txt
    prints_same "theirs.onnx image.npy --classes a,b,c" theirs.onnx image.npy --classes classes.txt
    refused 1 "image.npy is no list of classes" infer theirs.onnx image.npy --classes image.npy
}

@test "a model with no inputs runs once, and refuses an input" {
    # IR 8; a graph of the node y = Constant(value_int=7), and the output y; opset 17.
    printf '\x08\x08\x3a\x26\x0a\x1f\x12\x01y\x22\x08Constant\x2a\x10\x0a\x09value_int\x18\x07\xa0\x01\x02' >seven.onnx
    printf '\x62\x03\x0a\x01y\x42\x02\x10\x11' >>seven.onnx
    expect 0 infer seven.onnx
    equal "$output" "1${TAB}7"
    refused 1 "image.npy is an array, but the model takes no input; leave it out" infer seven.onnx image.npy
}
