#!/usr/bin/env bats
# tch generate.

source "$BATS_TEST_DIRNAME/common.bash"

# text_model FILE TOKEN: a model of bytes, with a context of 8, that is sure of TOKEN at each place.
text_model() {
    model "$1" "int64[batch, time]" "40 * F.one_hot($2 % 256, 256).float()"
    printf '%s\n' '[data]' 'train = Text("letters.txt", context=8)' >>"$1"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    yes 'the café is open. ' | head -300 >letters.txt
    text_model next.ini '(x + 1)'
    text_model sum.ini '(x.cumsum(1) % 26 + 97)'
    cat >poet.ini <<END
include = $ROOT/models/gpt.ini
[args]
context = 32
width   = 32
depth   = 2
[data]
train = Text("letters.txt", context=context)
[train]
optimizer = AdamW(lr=3e-3)
steps     = 200
END
    tch train poet.ini -o poet
}

@test "it prints the continuation alone, of a prompt or of standard input" {
    tch generate next.ini abc --max-tokens 5 | cmp - <(printf defgh)
    printf abc | tch generate next.ini --max-tokens 5 | cmp - <(printf defgh)
    expect 0 generate next.ini x=a --max-tokens 2 --json
    holds "$output" '"text": "bc", "prompt_tokens": [120, 61, 97], "tokens": [98, 99], "ended_by": "length"'
}

@test "a full standard output ends it at the first token" {
    local form
    for form in "--max-tokens 2000000000" "--max-tokens 2 --json"; do
        run timeout 60 bash -c "'$TCH' generate next.ini abc $form >/dev/full"
        equal "$status|$output" "1|tch: cannot write standard output: No space left on device"
    done
}

@test "a trained model recites, past its context, in any form" {
    local recital=' is open. 
the café is open. 
the café is open. 
the'
    tch quantize poet --int8 -o int8.bin
    tch quantize poet --int4 -o int4.bin
    tch export --onnx poet -o poet.onnx
    for model in poet poet/model.bin int8.bin int4.bin poet.onnx; do
        expect 0 generate $model 'the café' --temperature 0 --max-tokens 54
        equal "$output" "$recital"
        equal "$stderr" ""
    done
}

@test "a seed repeats its text on any number of threads, and another does not" {
    tch generate poet the --temperature 3 --seed 1 --threads 1 >one
    tch generate poet the --temperature 3 --seed 1 --threads 3 | cmp - one
    tch generate poet the --temperature 3 --seed 4294967297 >other
    differ one other
    iconv -f UTF-8 -t UTF-8 one >/dev/null
    tch generate poet the --temperature 0 >likeliest
    tch generate poet the --temperature 3 --top-k 1 | cmp - likeliest
}

@test "a stop ends the text and is left out, but its beginning alone is not" {
    expect 0 generate next.ini a --stop xyz --stop def --stop cx
    equal "$output" bc
    expect 0 generate next.ini a --stop def --max-tokens 4
    equal "$output" bcde
    expect 0 generate poet 'the ' --temperature 0 --stop 'é i' --json
    holds "$output" '"text": "caf", '
    holds "$output" '"ended_by": "text"'
}

@test "bytes that are no character become U+FFFD" {
    expect 0 generate next.ini '~' --max-tokens 3
    equal "$output" $'\x7f\xef\xbf\xbd\xef\xbf\xbd'
}

@test "a model that no cache serves runs whole, and says why" {
    expect 0 generate sum.ini ab --max-tokens 2
    equal "$output" nt
    holds "$stderr" "sum.ini:4:"
    holds "$stderr" "there is no cache"
}

@test "a closed pipe ends it silently" {
    tch generate next.ini a --max-tokens 100000000 2>errors | head -c 3 | cmp - <(printf bcd)
    [[ ! -s errors ]]
}

@test "what cannot be continued is refused with its cure" {
    refused 1 "the prompt has 9 tokens, but next.ini sees at most 8; shorten it" generate next.ini abcdefghi
    refused 1 "the prompt is not UTF-8 at byte 3" generate next.ini $'ab\xff'
    refused 1 "has no tokenizer" generate "$ROOT/models/mlp.ini" a
    refused 2 "give at most 1" generate next.ini a --top-p 2
    refused 2 "a number from 0" generate next.ini a --temperature -1
}
