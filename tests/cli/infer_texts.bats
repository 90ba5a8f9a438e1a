#!/usr/bin/env bats
# tch infer on lines of text.

source "$BATS_TEST_DIRNAME/common.bash"

# text_model FILE LENGTH TOKEN: a model with a context of 4 that is sure of TOKEN at each place.
text_model() {
    model "$1" "int64[batch, $2]" "20 * F.one_hot($3, data.vocab).float()"
    printf '%s\n' '[data]' 'train = Text("letters.txt", context=4)' >>"$1"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    echo abcdefghijklmnopqrstuvwxyz >letters.txt
    text_model next.ini time 'x + 1'
    text_model first.ini time 'x[:, :1] + 0 * x'
    text_model fixed.ini 4 'x + 1'
    tch export -q --bytecode next.ini -o next.bin
}

@test "a line's record is its number, the likeliest next token and its probability" {
    expect 0 infer next.bin < <(printf '%s\n' a hello ab cd)
    equal "$(labels)" "1 b;2 p;3 c;4 e"
    close "${lines[0]##*"$TAB"}" 'exp(20) / (exp(20) + 255)'
    expect 0 infer next.bin --top 2 --format jsonl <<<a
    holds "$output" '{"source": 1, "label": ["b", "<0x00>"], "probability": [0.999999, 2.06115e-09]}'
}

@test "only the last tokens of a long line count" {
    expect 0 infer first.ini < <(printf '%s\n' abcdefg xy "$(printf '%0200000d' 0)wxyz")
    equal "$(labels)" "1 d;2 x;3 w"
}

@test "a model of fixed length is read at the line's own last token" {
    expect 0 infer fixed.ini < <(printf '%s\n' abcdefg a xy)
    equal "$(labels)" "1 h;2 b;3 z"
}

@test "lines give one record each, however untidy" {
    expect 1 infer next.bin < <(printf '\xef\xbb\xbfa\r\n\r\nb\n\nc\rd')
    equal "$(labels)" "1 b;2 ERROR;3 c;4 ERROR;5 d;6 e"
    holds "$stderr" "standard input:4: the line is empty"
    expect 0 infer next.bin </dev/null
    equal "$output" ""
}

@test "a text gives the same records in UTF-8, UTF-16 and Windows-1252" {
    local encoding
    for encoding in UTF-8 UTF-16 CP1252; do
        expect 0 infer first.ini < <(printf 'abcdé\nxyz\n' | iconv -f UTF-8 -t $encoding)
        equal "$(labels)" "1 c;2 x"
    done
}

@test "a caller who writes one line and waits gets its answer" {
    converse next.bin "a" "1${TAB}b" "" "2${TAB}ERROR" "xy" "3${TAB}z"
}

@test "--quiet leaves the records" {
    expect 0 infer next.ini --quiet <<<a
    equal "$(labels)|$stderr" "1 b|"
}

@test "files and folders of texts are numbered on, and other files are refused" {
    mkdir texts && echo k >texts/1.txt && echo m >texts/2.TXT && echo q >texts/notes.md
    expect 0 infer next.bin letters.txt texts
    equal "$(labels)" "1 {;2 l;3 n"
    refused 1 "is a PNG image, but the model takes lines of text" infer next.bin "$IMAGES/top.png"
}

@test "no token can break a record" {
    expect 0 infer next.bin < <(printf '\t\n\b\né\n<\n')
    equal "$(labels)" '1 \n;2 \t;3 <0xAA>;4 ='
    expect 0 infer next.bin --format csv <<<'<'
    holds "${lines[1]}" "1,'=,"
}

@test "an array of outputs has a row a line, whatever the batch size" {
    printf '%s\n' a abc '' xyz hello >lines.txt
    expect 1 infer next.bin lines.txt -o out.npy
    expect 1 infer next.bin lines.txt -o single.npy --batch-size 1
    cmp out.npy single.npy
    equal "$(tch calc 'x[[0, 1, 3, 4]].argmax(1)' x=out.npy)" "tensor([ 98, 100, 123, 112])"
    equal "$(tch calc 'x.isnan().sum(1)' x=out.npy)" "tensor([  0,   0, 256,   0,   0])"
}

@test "arrays of tokens go straight to the graph" {
    npy tokens.npy '2, 2' 1 97 1 100
    expect 0 infer next.bin < <(cat tokens.npy)
    equal "$(labels)" "1 b;2 e"
}
