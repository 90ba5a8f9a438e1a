#!/usr/bin/env bats
# The completions for bash and zsh.

source "$BATS_TEST_DIRNAME/common.bash"

# in_bash WORD...: what the last may become.
in_bash() {
    source "$ROOT/completions/tch.bash"
    COMP_WORDS=("$TCH" "$@") COMP_CWORD=$#
    _tch
    echo "${COMPREPLY[*]}"
}

# in_zsh WORD...: all that is offered, with its description.
in_zsh() {
    # shellcheck disable=SC2016 # it is for zsh
    zsh -fc '_describe() { print -rl -- ${(P)2} }; _files() { print files }
        file=$1; shift; words=("$@"); CURRENT=$#; source $file' zsh "$ROOT/completions/tch.zsh" "$TCH" "$@"
}

@test "bash completes commands and their own options, and leaves the rest to file names" {
    equal "$(in_bash in)" "init infer inspect"
    equal "$(in_bash quantize model.bin --int)" "--int8 --int4"
    equal "$(in_bash generate --top)" "--top-k --top-p"
    equal "$(in_bash infer mod)" ""
}

@test "so does zsh, with descriptions" {
    holds "$(in_zsh '')" "generate:Continue a text"
    holds "$(in_zsh export --)" "--opset:ONNX's opset"
    holds "$(in_zsh export --)" "--onnx:write an ONNX model"
    equal "$(in_zsh infer mod)" files
}
