#!/usr/bin/env bats
# tch quantize, and training with `quantize`.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_photo_classifier
    tch train stripes.ini -o run args.width=64
    tch train photos.ini -o photo args.width=8
    tch calc 'torch.rand(5, 1, 4, 4)' -o x.npy
    tch calc '(torch.rand(3, 12) * 256).long()' -o tokens.npy
}

# near ONE OTHER INPUT LIMIT: the two models' outputs differ by less than that share.
near() {
    tch infer "$1" "$3" -o a.npy
    tch infer "$2" "$3" -o b.npy
    expect 0 calc '(a - b).norm() / b.norm()' a=a.npy b=b.npy
    is_below "$4"
}

@test "each form is smaller, stays near the floats, and keeps the class names" {
    for options in '--int8' '--int8 --calibrate stripes.ini' '--int8 --group 16' '--int4'; do
        # shellcheck disable=SC2086 # they are words
        expect 0 quantize run $options -o small.bin --json
        true_that "$(field bytes_after <<<"$output") < 0.45 * $(field bytes_before <<<"$output")"
        near small.bin run x.npy "$([[ $options == --int4 ]] && echo 0.2 || echo 0.1)"
        expect 0 eval small.bin stripes.ini
        holds "$output" "accuracy${TAB}1"
        holds "$output" upper
    done
}

@test "the report has each layer's form and errors" {
    expect 0 quantize run --int8 --calibrate stripes.ini --samples 7 --skip 'head.*' -o small.bin
    [[ ${lines[1]} =~ ^hidden.weight\ +1024\ +int8\ +static\ +0\.[0-9]+%\ +0\.[0-9]+%$ ]]
    [[ ${lines[2]} =~ ^head.weight\ +192\ +float\ +float\ +0.00%\ +0.00%$ ]]
    holds "$output" "samples${TAB}7"
    expect 0 inspect small.bin
    holds "$output" hidden.weight_scale
    lacks "$output" head.weight_scale
}

@test "it calibrates on a folder or an array, and gives the same file each time" {
    expect 0 quantize photo --int8 --calibrate photos --samples 5 -o one.bin
    holds "$output" "samples${TAB}5"
    tch quantize photo --int8 --calibrate photos --samples 5 --threads 1 -o - | cmp - one.bin
    expect 0 quantize photo --int8 --calibrate x.npy -o two.bin
    near two.bin photo x.npy 0.05
    expect 0 inspect two.bin
    lacks "$output" running_mean
}

@test "a layer that the samples never reach finds its range as it runs" {
    printf '%s\n' '[inputs]' 'x = float32[batch, 1, 4, 4]' '[model]' 'usual = Linear(4, 8)' \
        'rare = Linear(4, 8)' 'forward(x) = usual(x) + rare(x[x[..., 0] > 1]).sum(0)' >routed.ini
    expect 0 quantize routed.ini --int8 --calibrate x.npy -o small.bin
    [[ ${lines[1]} =~ ^usual.weight.*static && ${lines[2]} =~ ^rare.weight.*dynamic ]]
    tch calc 'x + 1' x=x.npy -o larger.npy
    tch quantize routed.ini --int8 --calibrate x.npy --skip 'usual.*' -o small.bin
    near small.bin routed.ini larger.npy 0.02
}

@test "the output error leaves out masked logits, and a result whose size the data decides" {
    printf '%s\n' '[inputs]' 'x = float32[batch, 1, 4, 4]' '[model]' 'a = Linear(4, 64)' >head.ini
    { cat head.ini && echo 'forward(x) = a(x).masked_fill(torch.arange(64) > 5, -1e400)'; } >masked.ini
    expect 0 quantize masked.ini --int8 --calibrate x.npy -o small.bin
    [[ ${lines[-1]} =~ ^output\ error${TAB}0\.[0-9]+%$ ]]
    { cat head.ini && echo 'forward(x) = a(x)[a(x) > 0]'; } >picked.ini
    expect 0 quantize picked.ini --int4 --calibrate x.npy -o small.bin
    equal "${lines[-1]}" "output error$TAB-"
}

@test "rows are samples whatever their dimension is called" {
    sed 's/batch/n/' net.ini >renamed.ini
    expect 0 quantize renamed.ini --int8 --calibrate x.npy --samples 3 -o small.bin
    holds "$output" "samples${TAB}3"
}

@test "a model of text calibrates on windows of a file or a pipe" {
    cat >poet.ini <<'END'
[inputs]
tokens = int64[batch, time]

[model]
embed = Embedding(256, 8)
head  = Linear(8, 256)

[data]
train = Text("poem.txt", context=8)

[train]
optimizer = SGD(lr=0.1)
steps     = 1
END
    seq 200 | sed G >poem.txt
    tch train poet.ini -o poet
    expect 0 quantize poet --int8 --calibrate poem.txt --samples 20 -o one.bin
    holds "$output" "samples${TAB}20"
    seq 200 | sed G | tch quantize poet --int8 --calibrate - --samples 20 -o two.bin
    cmp one.bin two.bin
    tch export --bytecode poet -o poet/poet.bin
    tch quantize poet/poet.bin --int8 --calibrate poem.txt --samples 20 -o three.bin
    same_weights one.bin three.bin
}

@test "gradients pass through a quantised part, but for what it clamps" {
    printf '%s\n' '[inputs]' 'x = float32[batch, 1, 4, 4]' '[model]' 'a = Linear(4, 8)' >part.ini
    printf '%s\n' '[inputs]' 'x = float32[batch, 1, 4, 4]' '[model]' \
        'part = load(FILE)' 'forward(x) = torch.func.grad(lambda x: part(x).sum())(x)' >slope.ini
    tch export --bytecode part.ini -o floats.bin
    tch quantize part.ini --int8 -o dynamic.bin
    tch quantize part.ini --int8 --calibrate x.npy -o static.bin
    for form in floats dynamic static; do
        sed "s/FILE/\"$form.bin\"/" slope.ini >"$form.ini"
    done
    near dynamic.ini floats.ini x.npy 0.02
    near static.ini floats.ini x.npy 0.02
    tch calc 'x + 2' x=x.npy -o beyond.npy
    tch infer static.ini beyond.npy -o slopes.npy
    expect 0 calc 'x.abs().max()' x=slopes.npy
    is_below 1e-30
}

@test "a row's result does not depend on its batch" {
    tch quantize photo --int8 -o small.bin
    tch infer small.bin x.npy -o whole.npy
    tch infer small.bin x.npy --batch-size 1 -o single.npy
    cmp whole.npy single.npy
}

@test "embeddings and recurrent layers are quantised, and tied weights stay one" {
    cat >tied.ini <<'END'
[inputs]
tokens = int64[batch, length]

[model]
embed = Embedding(256, 32)
lstm  = LSTM(32, 32, batch_first=True)
head  = Linear(32, 256, bias=False)
head.weight = embed.weight
forward(tokens) = head(lstm(embed(tokens))[0])
END
    expect 0 quantize tied.ini --int4 -o small.bin --json
    equal "$(field bytes_after <<<"$output")" $(((256 * 32 + 2 * 128 * 32) * 9 / 16 + 2 * 128 * 4))
    near small.bin tied.ini tokens.npy 0.3
}

@test "ONNX carries the integers there and back" {
    tch quantize photo --int8 --calibrate photos -o int8.bin
    tch export --onnx int8.bin
    near int8.onnx int8.bin x.npy 1e-6
    tch quantize run --int4 -o int4.bin
    expect 2 export --onnx int4.bin
    holds "$stderr" "give --opset 21"
    tch export --onnx --opset 21 int4.bin
    near int4.onnx int4.bin x.npy 1e-6
}

@test "training rounds as the bytecode that it writes does" {
    expect 0 train stripes.ini -o rounded train.quantize=int8
    local loss
    loss=$(field valid_loss <<<"$output")
    expect 0 eval rounded/model.bin stripes.ini --json
    true_that "($(field loss <<<"$output") / $loss - 1) ^ 2 < 1e-6"
    expect 0 inspect rounded/model.bin
    holds "$output" head.weight_scale
    expect 0 train photos.ini -o mixed train.quantize=int4 train.precision=bfloat16 'train.recompute="conv"'
}

@test "what cannot be done is refused with its cure" {
    refused 2 "exactly one of --int8 and --int4" quantize run -o out.bin
    refused 2 "give -o FILE" quantize run --int8
    refused 2 "tch export --onnx" quantize run --int8 -o out.onnx
    refused 2 "power of two" quantize run --int4 --group 24 -o out.bin
    refused 2 "give that too" quantize run --int8 --samples 3 -o out.bin
    refused 2 "did you mean 'head.*'" quantize run --int8 --skip head -o out.bin
    refused 2 "names no training set" quantize run --int8 --calibrate net.ini -o out.bin
    tch calc 'x / 0' x=x.npy -o infinite.npy
    refused 1 "the input of 'hidden.weight' is not finite" quantize run --int8 --calibrate infinite.npy -o out.bin
    tch quantize run --int8 -o small.bin
    refused 1 "quantised already" quantize small.bin --int4 -o out.bin
    [[ ! -e out.bin ]]
}
