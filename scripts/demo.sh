#!/usr/bin/env bash
# Trains a classifier on Fashion-MNIST, classifies a few images with it, and exports it to ONNX.
#
#     scripts/demo.sh TCH [section.key=value]...
set -euo pipefail

readonly PACKAGED=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
readonly PUBLISHER=http://fashion-mnist.s3-website.eu-central-1.amazonaws.com
readonly RUN=runs/demo PICTURES=clothes
# Of the contents, which are the same however a copy was compressed.
declare -rA SHA256=(
    [t10k-images-idx3-ubyte]=5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
    [t10k-labels-idx1-ubyte]=0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
    [train-images-idx3-ubyte]=c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
    [train-labels-idx1-ubyte]=bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
)

tch=$1
shift

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

fetch() {
    local name=$1 file=$2
    "$(dirname "$0")/packages.sh" --install fetch
    echo "Fetching $PUBLISHER/$name.gz" >&2
    curl -fsSL --create-dirs -o "$file.part" "$PUBLISHER/$name.gz"
    if [[ $(gzip -dc <"$file.part" | sha256sum) != "${SHA256[$name]} "* ]]; then
        rm "$file.part"
        echo "$name.gz arrived with the wrong checksum; try again later" >&2
        exit 1
    fi
    mv "$file.part" "$file"
}

data=$PACKAGED
if [[ ! -d $data ]]; then
    data=$HOME/.cache/tch/fashion-mnist
    for name in "${!SHA256[@]}"; do
        [[ -f $data/$name.gz ]] || fetch "$name" "$data/$name.gz"
    done
fi

show "$tch" train configs/fashion.ini -o $RUN --force "args.root=$data" "$@"
[[ -e $PICTURES ]] || "$(dirname "$0")/clothes.sh" $PICTURES 500 "$data"
show "$tch" infer $RUN/model.bin $PICTURES/*/[1-7].png
show "$tch" export --onnx $RUN -o $RUN/model.onnx
cat <<END

The model, its checkpoints and report.html are in $RUN/, and pictures to try are in $PICTURES/.
To have tch on your PATH, run \`make install\`, or: export PATH="\$PWD/${tch%/*}:\$PATH"
END
