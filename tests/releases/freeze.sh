#!/usr/bin/env bash
# Keeps what this release writes and offers in a folder named for it, for tests/cli/releases.bats.
# Run it once for each release. What it has written is never changed, and cases/ only grows.
#
#     tests/releases/freeze.sh build/tch
#
# For each cases/NAME.ini it keeps a checkpoint of step 2, bytecode, their outputs on cases/NAME.input,
# and the log's last line once the run has been resumed to step 4.
set -euo pipefail

here=$(realpath "$(dirname "$0")") tch=$(realpath "$1")
release=$here/$("$tch" --version | cut -d' ' -f2)
mkdir "$release"
"$here/interface.sh" "$tch" >"$release/interface.txt"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" && cp -rL "$here/cases/." .
export CUDA_VISIBLE_DEVICES=

# keep CASE FILE NAME
keep() {
    cp "$2" "$release/$3"
    "$tch" infer -q "$2" -o "$release/$3.npy" <"$1.input"
}

for config in *.ini; do
    name=${config%.ini}
    "$tch" train -q "$config" train.steps=2 >/dev/null
    keep "$name" "runs/$name/last.pt" "$name.pt"
    keep "$name" "runs/$name/model.bin" "$name.bin"
    "$tch" train -q "$config" train.steps=4 --resume >"$release/$name.json"
done
"$tch" quantize -q runs/photos --int8 --calibrate photos.ini -o int8.bin >/dev/null
keep photos int8.bin photos.int8.bin
"$tch" quantize -q runs/words --int4 -o int4.bin >/dev/null
keep words int4.bin words.int4.bin
