#!/usr/bin/env bash
# The suites of `make bench` that have no peer. Each prints a table in Markdown.
#
#     scripts/measure.sh TCH accuracy | shards | embedding | recipes | mobile | networks
set -euo pipefail
shopt -s inherit_errexit

root=$(realpath "$(dirname "$0")/..") tch=$(realpath "$1") suite=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" && ln -s "$root/configs" "$root/models" .
export PATH=${tch%/*}:$PATH CUDA_VISIBLE_DEVICES=

row() {
    printf '| %s ' "$@" && echo '|'
}

heading() {
    row "$@" && row "${@/*/---}"
}

# figure FORMAT EXPRESSION: of the JSON on standard input.
figure() {
    # shellcheck disable=SC2059 # the format is the argument
    LC_ALL=C printf "$1" "$(jq "$2")"
}

accuracy() {
    local options start=$SECONDS
    tch train -q configs/fashion.ini >/dev/null
    heading "Trained in $((SECONDS - start)) s" Bytes Accuracy
    for options in '' '--int8 --calibrate configs/fashion.ini' --int8 --int4; do
        cp runs/fashion/model.bin model.bin
        # shellcheck disable=SC2086 # the options are several words
        [[ ! $options ]] || tch quantize -q runs/fashion $options -o model.bin >/dev/null
        row "${options:-Not quantised}" "$(wc -c <model.bin)" \
            "$(tch eval -q model.bin configs/fashion.ini --json | figure %.2f%% '100 * .accuracy')"
    done
}

shards() {
    local shard
    tch calc '{"x": torch.randn(8, 1024), "target": torch.randn(8, 1024)}' -o data.npz
    printf '%s\n' '[inputs]' 'x = float32[batch, 1024]' '[model]' \
        'layers = Sequential(*[Linear(1024, 1024) for i in range(32)])' '[data]' \
        'train = Tensors("data.npz")' '[train]' 'optimizer = AdamW()' 'steps = 2' >wide.ini
    heading shard "Peak MiB of a rank"
    for shard in none optimizer full; do
        mpirun --allow-run-as-root --oversubscribe -n 4 /usr/bin/time -a -o "$shard.kb" -f %M \
            tch train -q wide.ini train.shard=$shard >/dev/null
        row $shard $(($(sort -n "$shard.kb" | tail -1) / 1024))
    done
}

embedding() {
    local rows
    printf '%s\n' '[args]' 'rows = 1' '[inputs]' 'x = int64[batch, 16]' '[model]' \
        'table = Embedding(rows, 16, sparse=True)' 'forward(x) = table(x).sum((1, 2))' '[data]' \
        'train = Tensors("data.npz")' 'batch_size = 256' '[train]' 'loss = MSELoss()' \
        'optimizer = SparseAdam()' 'epochs = 1' >table.ini
    heading "Rows of the table" "ms a step"
    for rows in 100000 10000000; do
        tch calc "{'x': torch.randint($rows, (16384, 16)), 'target': torch.randn(16384)}" -o data.npz
        row $rows "$(tch bench -q table.ini args.rows=$rows --json | figure %.2f '1000 * .seconds.p50')"
    done
}

# Runs the commands of docs/recipes.md as they stand.
recipes() {
    local example name start
    "$root/scripts/clothes.sh" clothes
    heading Run Seconds "Validation loss" Accuracy
    for example in $("$root/scripts/examples.sh" "$root/docs/recipes.md" examples); do
        start=$SECONDS
        bash -e "$example" >&2
        name=$(sed -n 's|^tch train configs/\(\w*\).*|\1|p' "$example")
        [[ $name ]] || continue
        tail -1 "runs/$name/metrics.jsonl" >last.json
        row "$name" $((SECONDS - start)) "$(figure %.2f .valid_loss <last.json)" \
            "$(figure %.1f%% '100 * .valid_accuracy' <last.json)"
    done
}

mobile() {
    local name cross=aarch64-linux-gnu
    heading "Built for" kB
    for name in '' resnet18; do
        [[ ! $name ]] || tch export -q --bytecode "models/$name.ini" -o "$name.bin"
        make -s -C "$root" mobile CC=$cross-gcc BUILD="$(realpath --relative-base="$root" "${tch%/*}")" \
            MODELS="${name:+$PWD/$name.bin}"
        $cross-strip -o stripped "${tch%/*}/mobile/aarch64/libtch-mobile.so"
        row "${name:-Any model}" $((($(wc -c <stripped) + 500) / 1000))
    done
}

# It gives the error whether or not that is within the script's tolerance.
networks() {
    local name error
    heading Network "Relative L2 error"
    for name in resnet50 mobilenet_v2 vit_b_16 detector_backbone minilm; do
        "$PYTHON" "$root/tests/parity/onnx_real.py" "$tch" $name >verdict || cat verdict >&2
        error=$(grep -oP ': error \K\S+' verdict)
        row $name "$error"
    done
}

"$suite"
echo
