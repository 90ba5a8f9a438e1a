#!/usr/bin/env bash
# Writes the first pictures of Fashion-MNIST's test set as PNGs, in a subfolder for each class.
#
#     scripts/clothes.sh FOLDER [COUNT] [DATA]
set -euo pipefail

readonly CLASSES=(t-shirt trouser pullover dress coat sandal shirt sneaker bag ankle-boot)
# In bytes. IDX files have a header before their labels or their pixels.
readonly LABELS_AT=8 PIXELS_AT=16 PICTURE=$((28 * 28))
folder=$1 count=${2:-500} data=${3:-/usr/share/datasets/fashion-mnist}

number=0
exec 3< <(head -c $((PIXELS_AT + count * PICTURE)) <(gzip -dc "$data/t10k-images-idx3-ubyte.gz"))
head -c $PIXELS_AT <&3 >/dev/null
for label in $(od -An -v -tu1 -j$LABELS_AT -N"$count" <(gzip -dc "$data/t10k-labels-idx1-ubyte.gz")); do
    mkdir -p "$folder/${CLASSES[label]}"
    file=$folder/${CLASSES[label]}/$((++number)).png
    { echo "P5 28 28 255" && head -c $PICTURE <&3; } | pnmtopng -force >"$file"
done
