#!/usr/bin/env bats
# Folders of the Hugging Face hub, as models and as weights. tests/parity/hub.py checks the numbers.

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/hub.bash"

SIZES='"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2'
TEXT="$SIZES"', "vocab_size": 8, "max_position_embeddings": 16'

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    folder llama llama "$SIZES"', "vocab_size": 8, "num_key_value_heads": 1, "tie_word_embeddings": true'
    folder bert bert "$TEXT"
    printf '%s\n' '[PAD]' '[UNK]' '[CLS]' '[SEP]' good bad film '##s' >bert/vocab.txt
    folder vit vit "$SIZES"', "image_size": 4, "patch_size": 2, "id2label": {"1": "one", "0": "nought"}'
    echo '{"size": 4, "image_mean": [0.1, 0.2, 0.3]}' >vit/preprocessor_config.json
    tch calc 'torch.tensor([[2, 4, 6, 3]])' -o ids.npy
    tch calc '{"input_ids": x, "attention_mask": x * 0 + 1, "token_type_ids": x * 0}' x=ids.npy -o text.npz
}

# amend FOLDER MEMBER: of two members with one name, the later wins.
amend() {
    sed -i "s|}\$|, $2}|" "$1/config.json"
}

# rename FILE FROM TO: the two have the same length, so the header keeps its own.
rename() {
    LC_ALL=C sed -i "s/$2/$3/g" "$1"
}

@test "config.json picks the model file and fills its args" {
    expect 0 inspect llama
    holds "$output" 'float32[batch, time, 8]'
    holds "$output" 'parameters  472'
    expect 0 bench llama --size time=4 --json --seconds 0.01
}

@test "labels and preprocessing come along, and travel to bytecode and ONNX" {
    expect 0 infer vit "$IMAGES/top.png" --top 2
    holds "$output" nought
    local expected=$output
    tch export --bytecode vit -o vit.bin
    expect 0 infer vit.bin "$IMAGES/top.png" --top 2
    equal "$output" "$expected"
    tch export --onnx vit -o vit.onnx
    expect 0 inspect vit.onnx
    holds "$output" 'nought, one'
    expect 0 inspect vit 'data.classes=range(25)'
    holds "$output" '18, 19, and 5 more'
    echo '{"size": 4}' >vit/preprocessor_config.json
    expect 0 infer vit "$IMAGES/top.png" --top 2
    [[ $output != "$expected" ]]
}

@test "the tokenizer of vocab.txt, the context and the stops travel to bytecode" {
    echo '{"model_max_length": 4}' >bert/tokenizer_config.json
    echo '[{"type": "models.Pooling"}]' >bert/modules.json
    mkdir bert/1_Pooling && echo '{"pooling_mode": "mean"}' >bert/1_Pooling/config.json
    tch export --bytecode bert -o bert.bin
    tch infer bert text.npz -o arrays.npy
    echo 'Good FILM bad' >line.txt
    tch infer bert.bin line.txt -q -o line.npy
    cmp arrays.npy line.npy

    cp bert/vocab.txt llama
    echo '{"model_max_length": 1000000000000000019884624838656}' >llama/tokenizer_config.json
    expect 0 generate llama good --temperature 0 --max-tokens 3 -q
    [[ -n $output ]]
    echo '{"eos_token_id": [0, 1, 2, 3, 4, 5, 6, 7]}' >llama/generation_config.json
    tch export --bytecode llama -o llama.bin
    expect 0 generate llama.bin good --temperature 0 --max-tokens 3 -q
    equal "$output" ""
}

# tune DATASET: trains adapters for llama/, into run/.
tune() {
    printf '%s\n' '[inputs]' 'input_ids = int64[batch, time]' '[model]' 'lm = load("llama")' \
        '[data]' "train = $1" 'batch_size = 1' '[train]' 'optimizer = SGD(lr=0.1)' 'steps = 1' \
        'lora = LoRA("*.q_proj")' >tune.ini
    rm -rf run
    tch train tune.ini -q -o run
}

@test "a loaded language model lends its tokenizer and stops to Text and JSONL" {
    cp bert/vocab.txt llama
    echo '{"eos_token_id": [0, 1, 2, 3, 4, 5, 6, 7]}' >llama/generation_config.json
    echo 'good film bad films good film' >lines.txt
    echo '{"text": "good film"}' >lines.jsonl
    local dataset
    for dataset in 'Text("lines.txt", context=4)' 'JSONL("lines.jsonl")'; do
        tune "$dataset"
        expect 0 generate run/model.bin good --json
        holds "$output" '"prompt_tokens": [2, 4, 3]'
        holds "$output" '"ended_by": "token"'
    done
    echo 'abababab' >lines.txt
    tune 'Text("lines.txt", context=4, tokenizer="chars")'
    expect 0 generate run/model.bin a --json --max-tokens 2
    holds "$output" '"ended_by": "length"'
}

@test "a folder of weights lends its tokenizer too" {
    cp bert/vocab.txt llama
    echo 'good film bad films good film' >lines.txt
    printf '%s\n' "include = $ROOT/models/hub/llama.ini" '[data]' 'train = Text("lines.txt", context=4)' \
        'batch_size = 1' '[train]' 'weights = llama' 'optimizer = SGD(lr=0.1)' 'steps = 1' >tune.ini
    local args=(args.vocab_size=8 args.{hidden,intermediate}_size=8 args.num_attention_heads=2
        args.num_{hidden_layers,key_value_heads}"=1" args.tie_word_embeddings=True)
    tch train tune.ini "${args[@]}" -q -o run
    tch train tune.ini "${args[@]}" train.steps=2 --resume -q -o run
    expect 0 generate run good --json --max-tokens 1
    holds "$output" '"prompt_tokens": [2, 4, 3]'
}

@test "a classifier reads a line with a tab as a pair" {
    folder ranker bert "$TEXT"', "architectures": ["BertForSequenceClassification"], "id2label": {"0": "score"}'
    cp bert/vocab.txt ranker
    tch calc '{"input_ids": torch.tensor([[2, 4, 3, 6, 3]]), "attention_mask": torch.ones(1, 5).long(), "token_type_ids": torch.tensor([[0, 0, 0, 1, 1]])}' -o pair.npz
    tch infer ranker pair.npz -o arrays.npy
    printf 'good\tfilm\n' >pair.txt
    expect 0 infer ranker pair.txt -o line.npy
    holds "$stderr" 'read as a pair'
    cmp arrays.npy line.npy
}

@test "files that are not read are named, with the cure" {
    echo '{}' >llama/vocab.json
    expect 1 generate llama good
    holds "$stderr" 'vocab.json is not read'
    rm bert/model.safetensors
    echo '{}' >bert/pytorch_model.bin.index.json
    refused 1 'save the model again' inspect bert
    refused 2 'bert is a folder, not a config' train bert
}

@test "modules.json pools and normalises" {
    echo '[{"type": "models.Transformer"}, {"type": "models.Pooling"}, {"type": "models.Normalize"}]' >bert/modules.json
    refused 2 '1_Pooling/config.json is missing' inspect bert
    mkdir bert/1_Pooling
    echo '{"pooling_mode_cls_token": true, "pooling_mode_max_tokens": false}' >bert/1_Pooling/config.json
    tch infer bert text.npz -o pooled.npy
    tch infer bert text.npz --output bert -o tokens.npy
    expect 0 calc '(a - F.normalize(b[:, 0])).abs().max()' a=pooled.npy b=tokens.npy
    is_below 1e-6
}

@test "what tch lacks is refused by name" {
    local member
    for member in '"hidden_act": "quaint"' '"rope_scaling": {"rope_type": "quaint"}' \
        '"architectures": ["quaint"]'; do
        cp -r llama odd && amend odd "$member"
        refused 2 "'quaint' is unknown" inspect odd
        rm -r odd
    done
    amend llama '"model_type": "mamba"'
    refused 1 "'mamba' is not among bert, distilbert, gpt2, llama," inspect llama
    echo '{' >llama/config.json
    refused 1 'llama/config.json:2: this is not JSON' inspect llama
    rm bert/model.safetensors
    refused 1 'bert has no model.safetensors' inspect bert
}

@test "a text beyond the sliding window is an error" {
    amend llama '"model_type": "mistral", "sliding_window": 4'
    expect 0 infer llama ids.npy -o out.npy
    amend llama '"sliding_window": 3'
    expect 1 infer llama ids.npy -o out.npy
    holds "$stderr" "index 3 is out of range; it must lie from 0 to 2"
}

@test "model.ini in the folder adds an architecture" {
    mkdir own
    echo '{"model_type": "own", "width": 5, "other": 1}' >own/config.json
    printf '%s\n' '[args]' 'width = 2' '[inputs]' 'x = float32[batch, 1]' '[model]' \
        'fc = Linear(1, width)' >own/model.ini
    tch export --safetensors own/model.ini args.width=5 -q -o own/model.safetensors
    expect 0 inspect own
    holds "$output" 'float32[batch, 5]'
}

@test "weights may have an old name or another prefix, but no stranger among them" {
    tch infer bert text.npz -o before.npy
    rename bert/model.safetensors 'LayerNorm.weight"' 'LayerNorm.gamma" '
    rename bert/model.safetensors 'LayerNorm.bias' 'LayerNorm.beta'
    rename bert/model.safetensors '"bert.encoder' '     "encoder'
    tch infer bert text.npz -o after.npy
    cmp before.npy after.npy
    rename bert/model.safetensors 'query' 'weary'
    expect 1 inspect bert
    holds "$stderr" 'weary.weight is not in the model'
}

@test "a folder gives its weights to a model file" {
    tch infer llama ids.npy -o folder.npy
    tch infer "$ROOT/models/hub/llama.ini" -w llama ids.npy -o file.npy args.vocab_size=8 \
        args.{hidden,intermediate}_size=8 args.num_{hidden_layers,key_value_heads}"=1" \
        args.num_attention_heads=2 args.tie_word_embeddings=True
    cmp folder.npy file.npy
}

@test "a folder in the cache is fine-tuned under a new head, and the checkpoint stands alone" {
    local file snapshot=cache/snapshots/1
    mkdir -p $snapshot cache/blobs
    for file in vit/*; do
        mv "$file" "cache/blobs/${file#vit/}.blob"
        ln -s "../../blobs/${file#vit/}.blob" "$snapshot/${file#vit/}"
    done
    make_photos
    cat >tune.ini <<'END'
[args]
base = ""
[inputs]
image = float32[batch, 3, 4, 4]
[model]
body = load(base, output="vit")
head = Linear(8, 3)
forward(image) = head(body(image)[:, 0])
[data]
train = ImageFolder("photos")
[train]
optimizer = SGD(lr=0.1)
steps = 2
END
    mkdir apart && cp tune.ini apart
    expect 0 inspect apart/tune.ini args.base=$snapshot
    tch train tune.ini args.base=$snapshot -q -o run
    rm -r cache
    expect 0 infer run/last.pt "$IMAGES/top.png"
}

@test "a folder's files cannot lead out of it, nor its strings open the fence" {
    mv llama/model.safetensors outside
    ln -s ../outside llama/model.safetensors
    refused 1 'leads outside the folder' inspect llama
    expect 0 inspect llama --trust
    echo "{\"base\": \"$PWD/bert\"}" >llama/config.json
    printf '%s\n' '[args]' 'base = ""' '[inputs]' 'x = int64[1, 1]' '[model]' 'a = load(base)' >llama/model.ini
    refused 1 'leads outside the folder' inspect llama
}

# agrees FOLDER ARRAYS
agrees() {
    tch infer "$1" "$2" -o plain.npy --no-passes
    tch export --onnx "$1" -o model.onnx
    local model
    for model in "$1" model.onnx; do
        tch infer "$model" "$2" -o passed.npy
        expect 0 calc '(b - a).abs().max() / a.abs().max()' a=plain.npy b=passed.npy
        is_below 1e-5
    done
    tch inspect "$1" --html | xmllint --noout -
}

@test "each architecture keeps its results through the passes and ONNX" {
    tch calc '{"input_ids": x, "attention_mask": (x != 3).long()}' x=ids.npy -o masked.npz
    tch calc 'torch.rand(2, 3, 4, 4)' -o images.npy
    folder gpt2 gpt2 '"vocab_size": 8, "n_embd": 8, "n_layer": 1, "n_head": 2'
    folder qwen2 qwen2 "$SIZES"', "vocab_size": 8'
    folder roberta roberta "$TEXT"
    folder distilbert distilbert '"vocab_size": 8, "dim": 12, "hidden_dim": 8, "n_layers": 1'
    folder resnet resnet '"embedding_size": 4, "hidden_sizes": [8], "depths": [1]'
    agrees gpt2 ids.npy
    agrees llama ids.npy
    agrees qwen2 ids.npy
    agrees bert text.npz
    agrees roberta masked.npz
    agrees distilbert masked.npz
    agrees vit images.npy
    agrees resnet images.npy
}

@test "a model with a long context is measured a window at a time" {
    folder long llama "$SIZES"', "vocab_size": 4096'
    amend long '"max_position_embeddings": 4096'
    cp bert/vocab.txt long
    yes good film | head -17000 >long.txt
    /usr/bin/time -o peak.kb -f %M "$TCH" eval long long.txt --json -q >result.json
    true_that "$(<peak.kb) < 8 * 4096 * 4096 * 4 / 1024 / 2" # half of the scores of its 8 windows
    expect 0 eval long long.txt --json data.batch_size=2
    close "$(field loss <<<"$output")" "$(field loss result.json)"
}

@test "a snapshot in the cache is exported under the model's name" {
    mkdir -p models--acme--tiny-1.5/snapshots && cp -r bert models--acme--tiny-1.5/snapshots/0123
    equal "$(tch export --bytecode models--acme--tiny-1.5/snapshots/0123/)" tiny-1.5.bin
}

@test "a folder whose weights are only in ONNX names that file" {
    mkdir bert/onnx && tch export --onnx bert -o bert/onnx/model.onnx && rm bert/model.safetensors
    refused 1 "give bert/onnx/model.onnx as the model" infer bert text.npz
}

@test "a hub's encoder takes the text of a line of JSON that has one, and any other line whole" {
    local words
    words=$(tch infer bert <<<'good film')
    equal "$(tch infer bert <<<'{"id": 1, "text": "good film"}')" "$words"
    expect 0 infer bert <<<'{"body": "good film"}'
    [[ $output != "$words" ]]
}
