#!/usr/bin/env bats
# The examples of the README and the manual run as they stand, on small stand-ins for the files and
# the hub's models that they name. mobile.bats builds the C of docs/mobile.md.
# shellcheck disable=SC2016 # the scripts that are written here expand their own variables

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/hub.bash"
source "$BATS_TEST_DIRNAME/team.bash"

# write FILE LINE...
write() {
    printf '%s\n' "${@:2}" >"$1"
}

# program NAME BODY
program() {
    write "bin/$1" '#!/usr/bin/env bash' "$2" && chmod +x "bin/$1"
}

# Runs stop after two steps, a server takes a free port, and Slurm is this machine.
make_programs() {
    mkdir bin
    program tch 'case $1 in
        train) exec "$TCH" "$@" train.steps=2 data.batch_size=4 ;;
        bench) exec "$TCH" "$@" --runs 2 ;;
        serve) echo $$ >>servers && exec "$TCH" "$@" --port 0 >url ;;
        *) exec "$TCH" "$@" ;;
        esac'
    program curl 'for try in {1..600}; do [[ -s url ]] || sleep 0.05; done
        exec '"$(command -v curl)"' -fsS "${@/localhost:8000/$(<url)}"'
    program srun 'while [[ $1 == -* ]]; do shift; done; exec "$@"'
    echo localhost slots=8 >hosts
}

# pulled OWNER/NAME: makes the folder that tch pull then finds, and prints it.
pulled() {
    local model=$HF_HUB_CACHE/models--${1/\//--} commit
    printf -v commit %040d 1
    mkdir -p "$model/refs" "$model/snapshots/$commit" && printf %s "$commit" >"$model/refs/main"
    ln -s "$model/snapshots/$commit" "${1#*/}" && echo "${1#*/}"
}

make_hub() {
    local one='"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8' name
    folder "$(pulled google/vit-base-patch16-224)" vit "$one"', "hidden_size": 768, "patch_size": 32'
    echo '{"size": 224}' >vit-base-patch16-224/preprocessor_config.json
    folder "$(pulled HuggingFaceTB/SmolLM2-135M-Instruct)" llama \
        "$one"', "hidden_size": 8, "vocab_size": 13, "num_key_value_heads": 1'
    folder "$(pulled distilbert/distilgpt2)" gpt2 '"vocab_size": 13, "n_embd": 8, "n_layer": 1, "n_head": 2'
    folder "$(pulled sentence-transformers/all-MiniLM-L6-v2)" bert "$one"', "hidden_size": 384, "vocab_size": 13'
    echo '[{"type": "models.Pooling"}]' >all-MiniLM-L6-v2/modules.json
    mkdir all-MiniLM-L6-v2/1_Pooling && echo '{"pooling_mode": "mean"}' >all-MiniLM-L6-v2/1_Pooling/config.json
    for name in SmolLM2-135M-Instruct distilgpt2 all-MiniLM-L6-v2; do
        cp "$ROOT/tests/data/tokenizers/word_piece.json" "$name/tokenizer.json"
    done
    echo '{"architecture": "resnet18", "num_classes": 1000, "pretrained_cfg": {"input_size": [3, 224, 224],
        "mean": [0.5, 0.5, 0.5], "std": [0.2, 0.2, 0.2], "interpolation": "bicubic"}}' \
        >"$(pulled timm/resnet18.a1_in1k)/config.json"
    tch export -q --safetensors models/resnet18.ini -o resnet18.a1_in1k/model.safetensors
}

# grey NAME COUNT: IDX files of 28 x 28 pictures, in ten classes.
grey() {
    { bytes 0 0 8 3 0 0 0 "$2" 0 0 0 28 0 0 0 28 && yes | head -c $(($2 * 784)); } | gzip >"$1-images-idx3-ubyte.gz"
    # shellcheck disable=SC2046 # a byte a word
    bytes 0 0 8 1 0 0 0 "$2" $(seq "$2" | rev | cut -c1) | gzip >"$1-labels-idx1-ubyte.gz"
}

make_data() {
    local class
    grey train 40 && grey t10k 10
    for class in bag coat {1..8}; do
        mkdir -p "clothes/$class"
        tee "clothes/$class"/{1..7}.png <"$ROOT/tests/data/stripe28.png" >/dev/null
    done
    cp -r clothes photos
    cp "$IMAGES/top.jpg" cat.jpg && cp "$ROOT/tests/data/stripe28.png" shoe.png
    seq 1000 >imagenet.txt
    seq 40 | awk 'BEGIN { print "id,age,churned" } { print "c" $1 "," $1 "," ($1 > 20 ? "yes" : "no") }' |
        tee customers.csv | cut -d, -f1,2 | tee new.csv | gzip >new.csv.gz
    sed 1s/churned/quality/ customers.csv >wine.csv
    yes 'a cafe !' | head -2000 >chats.txt
    tch calc 'torch.rand(2, 3, 224, 224)' -o x.npy
    tch calc 'torch.rand(2, 3)' -o samples.npy
    cp samples.npy logits.npy
}

make_models() {
    tch export -q --torch models/resnet18.ini -o resnet18.pt
    write small.ini '[inputs]' 'x = float32[batch, 3, 224, 224]' '[model]' 'conv1 = Conv2d(3, 2, 8, 8)' \
        'bn1 = BatchNorm2d(2)' 'layer1 = Sequential(Linear(2, 512))' 'fc = Linear(512, 1000)' 'forward(x) =' \
        '    mean = bn1(conv1(x)).mean((2, 3))' '    view = layer1(mean)' \
        '    {"scores": fc(view), "view": view, "mean": mean}'
    tch export -q --onnx small.ini -o resnet18.onnx
    write grey.ini '[inputs]' 'image = float32[batch, 1, 28, 28]' '[data]' \
        'train = IDX("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")' '[train]' 'optimizer = AdamW()'
    write colour.ini '[inputs]' 'image = float32[batch, 3, 224, 224]' '[data]' 'train = ImageFolder("clothes")' \
        'transform = [Resize(224)]' '[train]' 'optimizer = AdamW()'
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export TCH HF_HUB_OFFLINE=1 HF_HUB_CACHE=$BATS_FILE_TMPDIR/hub
    export PKG_CONFIG_PATH=$PWD/usr/lib/pkgconfig
    job install PREFIX="$PWD/usr"
    cp -r "$ROOT"/{configs,examples,models} .
    sed -i 's|/usr/share/datasets/fashion-mnist|..|' configs/*.ini
    make_programs && make_data && make_hub && make_models
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
    PATH=$PWD/bin:$PATH
    rm -rf runs
}

stop_servers() {
    [[ ! -f servers ]] || xargs kill -KILL <servers 2>/dev/null || true
    rm -f servers url
}

teardown() {
    stop_servers
}

# train_with CONFIG[:SECTION] EXAMPLE
train_with() {
    {
        echo "include = ${1%:*}"
        [[ $1 != *:* ]] || echo "[${1#*:}]"
        cat "$2"
    } >example.ini
    bin/tch train -q example.ini || complain "$(<example.ini)"
}

# follow PAGE [CONFIG[:SECTION] | -]...: runs the page's commands, and saves each config that opens with
# its name. Any other example takes the next operand: what it is trained with, or - if it is no config.
follow() {
    local page=$1 example
    shift
    for example in $("$ROOT/scripts/examples.sh" "$ROOT/$page" "$BATS_TEST_TMPDIR/$page"); do
        case $(head -1 "$example") in
        make\ *) ;; # CI runs these itself
        \#\ *.ini) cp "$example" "$(head -1 "$example" | cut -c3-)" ;;
        tch\ * | curl\ * | cc\ * | cat\ * | for\ * | mpirun\ * | \#!*)
            bash -e "$example" </dev/null >/dev/null 3>&- || complain "$page: $(<"$example")"
            stop_servers
            ;;
        *)
            (($#)) || complain "$page has an example that no test knows: $(<"$example")"
            [[ $1 == - ]] || train_with "$1" "$example"
            shift
            ;;
        esac
    done
    equal "$*" ""
}

@test "the README, and the tour that goes on from it" {
    follow README.md
    follow docs/tour.md
    ls runs/{clothes,churn,job,clothes-2,snake}/model.bin clothes.onnx small.bin predict
}

@test "the recipes" {
    [[ -d /usr/share/games/fortunes ]] || skip "there is no /usr/share/games/fortunes"
    follow docs/recipes.md
    ls runs/{photos,texts,byte_gpt}/model.bin
}

@test "the pages of the commands" {
    local page
    write net.ini '[inputs]' 'x = float32[batch, 3]' '[model]' 'first = Linear(3, 4)' 'fc = Sequential(Linear(4, 2))'
    tch export -q --onnx net.ini -o net.onnx
    bin/tch train -q configs/byte_gpt.ini args.text=chats.txt args.depth=1 -o runs/poet
    bin/tch train -q configs/photos.ini args.root=clothes args.base=resnet18.a1_in1k args.size=32 -o runs/pets
    cp -r clothes photos/test
    follow man/tch.1
    for page in "$ROOT"/man/tch-*.1; do
        follow "man/${page##*/}"
    done
}

@test "tch.ini(5)" {
    write net.ini 'include = grey.ini' 'include = models/cnn.ini' '[args]' 'root = ""'
    write fit.ini 'include = grey.ini' '[model]' 'flat = Flatten()' 'fc = Linear(784, 1)' '[data]' 'task = regress'
    follow man/tch.ini.5 grey.ini - fit.ini:train
}

@test "tch-data(5)" {
    write mean.ini 'include = colour.ini' '[model]' 'head = Linear(3, len(data.classes))' \
        'forward(image) = head(image.mean((2, 3)))'
    write lines.jsonl '{"text": "a", "label": "good"}' '{"text": "cafe", "label": "bad"}'
    write lines.ini '[inputs]' 'input_ids = int64[batch, time]' 'attention_mask = int64[batch, time]' \
        '[data]' 'train = JSONL("lines.jsonl", text="text", target="label")' '[train]' 'optimizer = AdamW()'
    follow man/tch-data.5 mean.ini - lines.ini:model mean.ini:data
}

@test "tch-train(5) and tch-mpi(7)" {
    cp models/{cnn,resnet*}.ini . && write empty.ini
    cp train-images-idx3-ubyte.gz train-images.gz && cp train-labels-idx1-ubyte.gz train-labels.gz
    write auto.ini 'include = grey.ini' '[model]' 'encoder = Linear(28, 28)'
    write gan.ini 'include = grey.ini' '[model]' 'critic = Sequential(Flatten(), Linear(784, 1))' \
        'generator = Sequential(Linear(64, 784), Unflatten(1, (1, 28, 28)))' 'forward(image) = critic(image)'
    tch init customers.csv --target age >ages.ini
    write attend.ini 'include = grey.ini' '[model]' 'flat = Flatten()' 'block = Block()' '[Block]' \
        'q_proj = Linear(784, 16)' 'v_proj = Linear(16, 10)'
    tch export -q --safetensors attend.ini -o base.safetensors
    write net.ini 'include = configs/fashion.ini'
    follow man/tch-train.5 empty.ini auto.ini:train gan.ini ages.ini colour.ini attend.ini -
    rm -r runs
    follow man/tch-mpi.7
}

@test "tch-hub(7) and tch-onnx(7)" {
    write empty.ini && cp resnet18.onnx net.onnx
    follow man/tch-hub.7 colour.ini empty.ini
    bin/tch train -q configs/fashion.ini -o runs/pets
    follow man/tch-onnx.7 -
}

@test "libtch(3)" {
    "$ROOT/scripts/examples.sh" "$ROOT/man/libtch.3" pieces >list
    write program.c '#include <stdio.h>' '#include <tch.h>' 'static float pixels[784];' \
        'static void use(const float *scores) { printf("%g\n", scores[0]); }' 'int main(void) {' \
        "$(<"$(tail -1 list)")" '}'
    follow man/libtch.3 - - - -
    tch export -q --bytecode models/cnn.ini -o model.bin
    tch calc 'torch.zeros(1, 1, 28, 28)' -o zeros.npy
    close "$(LD_LIBRARY_PATH=usr/lib ./a.out)" "$(tch infer model.bin zeros.npy | cut -f2)"
}
