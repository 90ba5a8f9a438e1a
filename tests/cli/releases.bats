#!/usr/bin/env bats
# The two promises: what each release offered is still offered, and what it wrote still opens.
# tests/releases/freeze.sh wrote the files.

source "$BATS_TEST_DIRNAME/common.bash"

RELEASES=$ROOT/tests/releases

# answers_as_then MODEL: to the input of the case that begins its name.
answers_as_then() {
    local name=${1##*/}
    (cd "$RELEASES/cases" && tch infer -q "$1" -o "$BATS_TEST_TMPDIR/now.npy" <"${name%%.*}.input")
    expect 0 calc '(now - then).abs().max() / then.abs().max()' now=now.npy "then=${2:-$1}.npy"
    is_below "${3:-1e-5}" || complain "in $1"
}

@test "this version has been frozen" {
    ls "$RELEASES/$(tch --version | cut -d' ' -f2)/interface.txt"
}

@test "every command, option, key and route of a release is still there" {
    "$RELEASES/interface.sh" "$TCH" >now.txt
    equal "$(LC_ALL=C sort -u "$RELEASES"/*/interface.txt | LC_ALL=C comm -23 - now.txt)" ""
}

@test "a release's checkpoints and bytecode give the answers that they gave" {
    local model
    for model in "$RELEASES"/*/*.{pt,bin}; do
        case $model in
        *.int?.bin) answers_as_then "$model" "$model" 0.02 ;; # without integer kernels, inputs stay floats
        *) answers_as_then "$model" ;;
        esac
    done
}

@test "a release's checkpoints export as bytecode" {
    local model name
    for model in "$RELEASES"/*/*.pt; do
        name=$(basename "$model" .pt)
        tch export -q --bytecode "$model" -o "$name.bin"
        answers_as_then "$PWD/$name.bin" "$model"
    done
}

@test "a release's runs resume, and end where they ended" {
    local model
    for model in "$RELEASES"/*/*.pt; do
        rm -rf run && mkdir run && cp "$model" run/last.pt
        expect 0 train "$RELEASES/cases/$(basename "$model" .pt).ini" -o run --resume train.steps=4
        holds "$stderr" "after step 2 of 4"
        close "$(field loss <<<"$output")" "$(field loss "${model%.pt}.json")"
    done
}
