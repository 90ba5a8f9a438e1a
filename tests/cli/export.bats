#!/usr/bin/env bats
# tch export

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    tch train -q stripes.ini
}

@test "bytecode holds the run's weights, and exports as itself" {
    expect 0 export --bytecode runs/stripes -o again.bin
    equal "$output|$stderr" "|"
    same_weights again.bin runs/stripes/model.bin
    tch export --bytecode again.bin -o - | cmp - again.bin
}

@test "weights survive both kinds of state_dict" {
    tch export --torch runs/stripes -o a.bin
    tch export --safetensors net.ini -w a.bin -o b.bin
    tch export --bytecode stripes.ini -w b.bin -o c.bin
    same "$(tch infer c.bin "$IMAGES/top.png")" "$(tch infer runs/stripes "$IMAGES/top.png")"
    refused 1 "a.bin holds weights but no model" infer a.bin "$IMAGES/top.png"
    refused 1 "these weights with -w" infer b.bin "$IMAGES/top.png"
}

@test "an ONNX file carries the class names and the free dimension" {
    tch export --onnx runs/stripes -o net.onnx
    grep -qF '["top", "upper", "lower"]' net.onnx
    grep -q batch net.onnx
}

@test "an exported model takes any batch size and length" {
    printf '%s\n' '[inputs]' 'x = float32[batch, time, 4]' '[model]' \
        'mix = MultiheadAttention(4, 2, batch_first=True)' 'lstm = LSTM(4, 3, batch_first=True)' \
        'forward(x) = lstm(mix(x, x, x)[0])[0].flatten(1) / x.shape[1]' >free.ini
    tch export -q --onnx free.ini -o free.onnx
    tch export -q --bytecode free.ini -o free.bin
    local sizes model
    for sizes in '1, 1' '5, 2' '2, 9'; do
        tch calc "torch.randn($sizes, 4)" -o x.npy
        tch infer -q free.ini x.npy -o wanted.npy
        for model in free.onnx free.bin; do
            tch infer $model x.npy -o got.npy
            expect 0 calc 'torch.stack([a, b]).diff(dim=0).abs().max()' a=got.npy b=wanted.npy
            is_below 1e-6
        done
    done
}

# The numbers are PyTorch's. A window that would start in the padding is dropped.
@test "an exported pool with padding and ceil_mode keeps PyTorch's shape and edge values" {
    local call wanted form
    npy x.npy '1, 1, 6' 12 24 36 48 60 72
    while IFS='|' read -r call wanted; do
        model pool.ini 'float32[batch, 1, length]' "F.$call"
        for form in onnx bytecode; do
            tch export -q --$form pool.ini -o pool.$form
            equal "$call: $(tch infer pool.$form x.npy | cut -f2- | flat)" "$call: $wanted"
        done
    done <<'END'
max_pool1d(x, 3, 2, 1, ceil_mode=True)|24 48 72 72
max_pool1d(x[..., :5], 2, 2, 1, ceil_mode=True)|12 36 60
avg_pool1d(x, 3, 2, 1, ceil_mode=True)|12 36 60 36
avg_pool1d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False)|18 36 60 72
avg_pool1d(x[..., :5], 2, 2, 1, ceil_mode=True)|6 30 54
END
}

@test "--opset picks ONNX's version, and what needs a later one says so" {
    tch export --onnx runs/stripes -o usual.onnx
    tch export --onnx runs/stripes --opset 17 -o - | cmp - usual.onnx
    # A model begins with its IR version, and the lowest that will do lets old runtimes open it.
    for pair in 13:7 17:8 20:9 26:13; do
        tch export --onnx runs/stripes --opset "${pair%:*}" -o net.onnx
        equal "$(od -An -tu1 -N2 net.onnx | xargs)" "8 ${pair#*:}"
    done
    refused 2 "--opset must be from 13 to 26" export --onnx runs/stripes --opset 12
    refused 2 "--opset must be from 13 to 26" export --onnx runs/stripes --opset 27
    refused 2 "only ONNX has opsets" export --torch runs/stripes --opset 17
    model bits.ini 'int64[batch]' 'x.index_add(0, x, x).bitwise_and(3)'
    expect 2 export --onnx bits.ini --opset 15
    holds "$stderr" "opset 15 cannot express this model; give --opset 18"
    holds "$stderr" "index_add: a scattered sum needs opset 16"
    holds "$stderr" "bitwise_and: a bitwise operator on integers needs opset 18"
    equal "$(grep -c '^  bits.ini:4:' <<<"$stderr")" 2
    [[ ! -e bits.onnx ]]
    expect 0 export --onnx bits.ini --opset 18
    expect 2 export --onnx bits.onnx --opset 17 -o older.onnx
    holds "$stderr" "bits.onnx: BitwiseAnd 'output': a bitwise operator"
}

@test "ONNX holds a weight once, however it is tied, turned and branched on" {
    printf '%s\n' '[inputs]' 'x = int64[batch, time]' '[model]' 'embed = Embedding(500, 50)' \
        'head = Linear(50, 500)' 'head.weight = embed.weight' 'forward(x) =' \
        '    y = head(embed(x)) @ embed.weight' \
        '    torch.cond(x.sum() > 0, lambda: y @ head.weight.T, lambda: head(-y))' >tied.ini
    tch export -q --onnx tied.ini -o tied.onnx
    equal "$(($(wc -c <tied.onnx) / (500 * 50 * 4)))" 1
}

@test "with no model it takes the newest run, and with no -o it names the file" {
    tch train -q stripes.ini train.steps=1
    touch -d '1 hour ago' runs/stripes/*
    expect 0 export --bytecode
    holds "$stderr" "runs/stripes-2"
    equal "$output" stripes-2.bin
    same_weights stripes-2.bin runs/stripes-2
    rm -r runs
    refused 2 "there is no run under runs/" export --onnx
}

@test "a name that it chose never replaces what it read" {
    cp runs/stripes/best.pt .
    refused 2 "would replace best.pt" export --torch best.pt
    cmp best.pt runs/stripes/best.pt
}

@test "--output cuts the model at a layer, which then classifies no more" {
    tch export --bytecode runs/stripes --output relu -o features.bin
    expect 0 infer features.bin "$IMAGES/top.png"
    equal "$(awk -F '\t' '{ print NF }' <<<"$output")" 9
    equal "$output" "$(tch infer runs/stripes --output relu "$IMAGES/top.png")"
    refused 2 "no outputs to pick" export --torch runs/stripes --output relu
}

@test "a model file with no weights exports those of its seed" {
    tch export -q --safetensors net.ini -o zero
    tch export -q --safetensors stripes.ini -o same
    tch export -q --safetensors stripes.ini train.seed=1 -o other
    cmp zero same
    differ zero other
}

@test "it needs exactly one format, and a place that it can write" {
    refused 2 "exactly one of" export runs/stripes
    refused 2 "exactly one of" export --onnx --torch runs/stripes
    refused 1 "cannot write absent/x" export --onnx runs/stripes -o absent/x
    refused 1 "runs is not a run folder" export --onnx runs
}

@test "-o replaces neither a source, under any name, nor a file of a run" {
    tch export --torch runs/stripes -o weights.pt
    ln -s weights.pt link.pt
    refused 2 "would replace weights.pt" export --onnx net.ini -w weights.pt -o link.pt
    refused 2 "would replace net.ini" export --onnx stripes.ini -o net.ini
    refused 2 "belongs to a run" export --torch net.ini -o runs/stripes/last.pt
    cp weights.pt net.onnx.data
    refused 2 "would replace net.onnx.data" export --onnx net.ini -w net.onnx.data -o net.onnx
    cp "$IMAGES/top.png" .
    refused 2 "would replace top.png" infer runs/stripes top.png -o top.png
    cmp top.png "$IMAGES/top.png"
    expect 0 export --torch runs/stripes -o weights.pt
}

@test "floats do not go into a buffer of integers" {
    printf '%s\n' '[inputs]' 'x = float32[batch]' '[model]' 'n = Buffer(torch.ones(1))' \
        'forward(x) = x * n' >count.ini
    tch export -q --torch count.ini -o floats.pt
    expect 1 inspect count.ini -w floats.pt 'model.n=Buffer(torch.arange(1))'
    holds "$stderr" "n is float32, but the model's is int64"
}
