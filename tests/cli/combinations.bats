#!/usr/bin/env bats
# Features that are tested alone elsewhere, used together.

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/hub.bash"
source "$BATS_TEST_DIRNAME/server.bash"
source "$BATS_TEST_DIRNAME/team.bash"

# All that changes how a step is taken, but not what kind of numbers it uses.
EXTRAS=(train.ema=0.5 train.accumulate=2 train.clip_grad_norm=1 'train.recompute="body.*"'
    'train.freeze="head.bias"' 'train.groups={"*.lora_B": {"lr": 0.02}}')

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    stripes train 48
    stripes valid 15
    tch calc 'torch.rand(5, 1, 4, 4)' -o x.npy
    cat >body.ini <<'END'
[inputs]
image = float32[batch, 1, 4, 4]

[model]
conv    = Conv2d(1, 8, 3, padding=1, bias=False)
relu    = ReLU()
drop    = Dropout(0.1)
flatten = Flatten()
wide    = Linear(128, 32, bias=False)
norm    = BatchNorm1d(32)
END
    tch export -q --safetensors body.ini -o body.safetensors
    tch export -q --onnx body.ini -o body.onnx
    tch export -q --bytecode body.ini -o body.bin
    cat >tune.ini <<'END'
[inputs]
image = float32[batch, 1, 4, 4]

[model]
body = load("body.ini", "body.safetensors")
head = Linear(32, 3)

[data]
train      = IDX("train.images", "train.labels")
valid      = IDX("valid.images", "valid.labels")
classes    = ["top", "upper", "lower"]
batch_size = 8

[train]
lora      = LoRA(["body.conv*", "body.wide*"], rank=4)
optimizer = AdamW(lr=0.01, eps=1e-4)
steps     = 10
log_every = 3
END
    local sizes='"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
        "num_attention_heads": 2, "vocab_size": 8'
    folder llama llama "${sizes//$'\n'/}"', "num_key_value_heads": 1'
    folder bert bert "${sizes//$'\n'/}"', "max_position_embeddings": 16,
        "architectures": ["BertForSequenceClassification"], "id2label": {"0": "neg", "1": "pos"}'
    printf '%s\n' '[PAD]' '[UNK]' '[CLS]' '[SEP]' good bad film '##s' | tee llama/vocab.txt >bert/vocab.txt
}

# within ONE OTHER SHARE: two numbers differ by less than that share.
within() {
    [[ $1 && $2 ]] || complain "a number is missing"
    true_that "($1 / $2 - 1) ^ 2 < $3 ^ 2"
}

# loss_of MODEL ARGUMENT...: as tch eval finds it.
loss_of() {
    tch eval -q --json "$@" | field loss
}

# best_loss RUN: as its validation found it.
best_loss() {
    grep "\"step\": $(field best_step "$1/metrics.jsonl")," "$1/metrics.jsonl" | field valid_loss
}

# infers_as ARRAY MODEL ARGUMENT...: its outputs for x.npy are those, but for rounding.
infers_as() {
    tch infer -q "${@:2}" x.npy -o other.npy
    expect 0 calc '(a - b).norm() / b.norm()' a=other.npy "b=$1"
    is_below 1e-5
}

# resumes ARGUMENT...: trains whole/, and a run that stops in mid-epoch twice ends with its bits.
# Each tch is started by the words in $LAUNCHER.
resumes() {
    local command=("${LAUNCHER[@]}" "$TCH" train -q tune.ini "$@")
    rm -rf whole parts
    "${command[@]}" -o whole
    run -75 "${command[@]}" -o parts --resume train.time_limit=1e-9
    run -75 "${command[@]}" -o parts --resume train.time_limit=1e-9
    "${command[@]}" -o parts --resume
    cmp whole/model.bin parts/model.bin
    cmp whole/metrics.jsonl parts/metrics.jsonl
    same_weights whole/last.pt parts/last.pt
    true_that "$(best_loss whole) < 0.8" # where a guess would have 1.1
}

# opens_everywhere ARGUMENT...: every command finds one model in whole/best.pt, which came of those.
opens_everywhere() {
    local form
    tch infer whole/best.pt x.npy -o wanted.npy
    for form in onnx bytecode; do
        tch export -q --$form whole/best.pt -o exported.$form
        infers_as wanted.npy exported.$form
    done
    for form in torch safetensors; do
        tch export -q --$form whole/best.pt -o exported.$form
        infers_as wanted.npy tune.ini "$@" -w exported.$form
    done
    printf '%s\n' '[inputs]' 'image = float32[batch, 1, 4, 4]' '[model]' 'all = load("whole")' >host.ini
    infers_as wanted.npy host.ini
    within "$(loss_of whole/best.pt)" "$(loss_of exported.onnx tune.ini)" 1e-5
    expect 0 inspect whole/best.pt
    holds "$output" 'top, upper, lower'
    lacks "$output" lora_
    expect 0 bench whole/best.pt --runs 1 --json
    holds "$output" '"type": "float32[1, 1, 4, 4]"'
}

# serves_as_it_infers MODEL FILE: leaves the records in $output.
serves_as_it_infers() {
    start "$1"
    output=$(fetch /infer --data-binary "@$2")
    stop
    equal "$output" "$(tch infer "$1" - <"$2")"
}

@test "LoRA with an average, accumulation, clipping, recomputation, freezing and groups" {
    resumes "${EXTRAS[@]}"
    within "$(loss_of whole)" "$(best_loss whole)" 1e-5
    same_weights whole/model.bin whole/best.pt
    opens_everywhere
}

@test "all of those in bfloat16 end near where float32 does" {
    tch train -q tune.ini "${EXTRAS[@]}" -o exact
    resumes "${EXTRAS[@]}" train.precision=bfloat16
    differ whole/model.bin exact/model.bin
    within "$(best_loss whole)" "$(best_loss exact)" 0.05
    opens_everywhere
}

@test "LoRA trains for the integers that model.bin holds" {
    resumes "${EXTRAS[@]}" train.quantize=int4
    within "$(loss_of whole/model.bin tune.ini)" "$(best_loss whole)" 2e-3
    tch quantize -q whole --int4 -o again.bin
    same_weights again.bin whole/model.bin
    opens_everywhere

    # Eight bits are so near the floats that the adapters must go the same way.
    local plain=(tune.ini 'train.optimizer=SGD(lr=0.05)' train.steps=2)
    tch train -q "${plain[@]}" -o floats
    tch train -q "${plain[@]}" -o bytes train.quantize=int8
    moved_alike tune.ini floats bytes 0.1
    within "$(loss_of bytes/model.bin tune.ini)" "$(best_loss bytes)" 1e-4
}

@test "loaded ONNX and bytecode take LoRA, an average and rounding" {
    local body
    for body in 'model.body=load("body.onnx")' 'model.body=load("body.bin")'; do
        resumes "$body" train.ema=0.5 train.quantize=int8
        within "$(loss_of whole/model.bin tune.ini)" "$(best_loss whole)" 1e-4
        opens_everywhere "$body"
    done
}

@test "shards take LoRA, an average, accumulation and rounding, and end where one process does" {
    local settings=("${EXTRAS[@]}" train.quantize=int8 train.shard=full) LAUNCHER=(timeout 120 mpirun -n 2)
    resumes "${settings[@]}"
    tch train -q tune.ini "${settings[@]}" -o alone
    within "$(best_loss whole)" "$(best_loss alone)" 0.01
    within "$(loss_of whole/model.bin tune.ini)" "$(best_loss whole)" 1e-4
    opens_everywhere
}

@test "an ONNX model is quantised, and then served with its class names" {
    tch train -q tune.ini -o run
    tch export --onnx run -o net.onnx
    local options
    for options in '--int8' '--int8 --calibrate tune.ini' '--int4'; do
        # shellcheck disable=SC2086 # they are words
        tch quantize net.onnx $options -o small.bin
        true_that "$(wc -c <small.bin) < 0.6 * $(wc -c <run/model.bin)"
        serves_as_it_infers small.bin "$IMAGES/upper.png"
        equal "$(cut -f2 <<<"$output")" upper
    done
}

@test "a hub's language model is tuned, exported, quantised, generated from and served" {
    seq 40 | sed 's/.*/[CLS] good [SEP] film bad/' >lines.txt # as the template wraps a prompt
    cat >poet.ini <<'END'
[inputs]
input_ids = int64[batch, time]

[model]
lm = load("llama")

[data]
train      = Text("lines.txt", context=8)
batch_size = 4

[train]
lora      = LoRA("*")
optimizer = AdamW(lr=0.02)
steps     = 30
END
    tch train -q poet.ini -o run
    tch export --onnx run -o poet.onnx
    tch quantize run/model.bin --int4 -o int4.bin
    tch quantize poet.onnx --int8 --calibrate lines.txt -o int8.bin
    tch export --onnx int8.bin -o int8.onnx
    local model
    for model in run run/model.bin poet.onnx int4.bin int8.bin int8.onnx; do
        expect 0 generate $model good --temperature 0 --max-tokens 4
        equal "$output" ' film bad [CLS] good'
        equal "$stderr" "" # it has its cache
        true_that "$(loss_of $model lines.txt) < 0.1"
    done
    echo 'bad good' >prompt.txt
    serves_as_it_infers int8.bin prompt.txt
}

@test "a hub's language model is measured and calibrated on a text shorter than its context" {
    seq 400 | sed 's/.*/good film bad/' >lines.txt
    expect 0 eval llama lines.txt --json
    equal "$(field samples <<<"$output")" 1
    within "$(field perplexity <<<"$output")" 8 0.5
    expect 0 quantize llama --int8 --calibrate lines.txt -o small.bin --json
    equal "$(field samples <<<"$output")" 2
    true_that "$(grep -o '"output_error": [^,]*, "layers"' <<<"$output" | field output_error) < 0.05"
}

@test "a hub's classifier is tuned for integers, and served from bytecode and ONNX" {
    seq 8 | sed 's/.*/{"text": "good film", "label": "pos"}\n{"text": "bad bad films", "label": "neg"}/' >lines.jsonl
    cat >critic.ini <<'END'
[inputs]
input_ids      = int64[batch, time]
attention_mask = int64[batch, time]
token_type_ids = int64[batch, time]

[model]
bert = load("bert")
forward(input_ids, attention_mask, token_type_ids) = bert(input_ids, attention_mask, token_type_ids)

[data]
train      = JSONL("lines.jsonl", target="label")
batch_size = 4

[train]
lora      = LoRA(["*.query", "*.value"], trainable="*.classifier")
quantize  = int8
optimizer = AdamW(lr=0.01)
steps     = 30
END
    tch train -q critic.ini -o run
    tch export --onnx run/model.bin -o critic.onnx
    printf '%s\n' 'bad films' 'good film' >new.txt
    local model
    for model in run/model.bin critic.onnx; do
        serves_as_it_infers $model new.txt
        equal "$(cut -f2 <<<"$output" | paste -sd ' ')" 'neg pos'
        true_that "$(loss_of $model lines.jsonl) < 0.1"
    done
}
