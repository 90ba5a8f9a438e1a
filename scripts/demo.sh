#!/usr/bin/env bash
# Trains a classifier on Fashion-MNIST, classifies a few images with it, and exports it to ONNX.
#
#     scripts/demo.sh TCH [section.key=value]...
set -euo pipefail

readonly PACKAGED=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
readonly PUBLISHER=http://fashion-mnist.s3-website.eu-central-1.amazonaws.com
readonly RUN=runs/demo IMAGES=5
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

# Prints test image N as a PNG. An IDX file of images has a header of 16 bytes.
test_image() {
    {
        echo "P5 28 28 255"
        head -c $((16 + 784 * $1)) <(gzip -dc "$data/t10k-images-idx3-ubyte.gz") | tail -c 784
    } | pnmtopng -force
}

data=$PACKAGED
if [[ ! -d $data ]]; then
    data=$HOME/.cache/tch/fashion-mnist
    for name in "${!SHA256[@]}"; do
        [[ -f $data/$name.gz ]] || fetch "$name" "$data/$name.gz"
    done
fi

show "$tch" train configs/fashion.ini -o $RUN --force "args.root=$data" "$@"
for number in $(seq $IMAGES); do
    test_image "$number" >"$RUN/test-$number.png"
done
show "$tch" infer $RUN/model.bin $RUN/test-*.png
show "$tch" export --onnx $RUN -o $RUN/model.onnx
printf '\nThe model, its checkpoints and the images are in %s.\n' $RUN
