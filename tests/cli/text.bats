#!/usr/bin/env bats
# The Text dataset, its tokenizers, and the config that `tch init` writes for a text.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    for _ in {1..12}; do printf 'the café is open\n'; done >text.txt
    cat >bigram.ini <<'END'
[args]
path      = "text.txt"
tokenizer = "chars"
context   = 4

[inputs]
tokens = int64[batch, time]

[model]
table = Embedding(data.vocab, data.vocab)

[data]
train = Text(path, context=context, tokenizer=tokenizer)
valid = 0.25

[train]
loss(output, target) = F.cross_entropy(output.flatten(0, 1), target.flatten())
optimizer = Adam(lr=0.3)
steps     = 30
END
    # It learns nothing, and logs what it is given.
    cat >probe.ini <<'END'
include = bigram.ini

[args]
tokenizer = "bytes"

[train]
loss(output, target, tokens) = {
    "loss": output.sum() * 0, "lowest": tokens.min().float(), "highest": target.max().float(),
    "first": tokens[:, 0].min().float(), "gap": (target - tokens - 1).abs().max().float()}
steps     = 24
log_every = 1
END
    printf '%s' {a..z} >letters.txt
}

distinct() {
    field "$1" run/metrics.jsonl | tr ' ' '\n' | sort -un | sed 's/\.0$//' | paste -sd ' '
}

@test "targets are the next tokens, and no window crosses into the tail" {
    expect 0 train probe.ini -o run args.path=letters.txt
    equal "$(distinct gap)" 0
    # The tail is "uvwxyz", 117 to 122.
    true_that "$(distinct highest | awk '{ print $NF }') == 116"
    equal "$(distinct valid_lowest)" 117
    equal "$(distinct valid_highest)" 121
}

@test "shuffled windows slide from epoch to epoch, and others stay" {
    expect 0 train probe.ini -o run args.path=letters.txt
    equal "$(distinct first)" "97 98 99 100"
    expect 0 train probe.ini -o run --force args.path=letters.txt data.shuffle=False
    equal "$(distinct first)" 97
}

@test "data.vocab is 256 for bytes, and for chars those of the training part and one more" {
    expect 0 train bigram.ini -o bytes args.tokenizer=bytes train.steps=1
    holds "$(tch inspect bytes/model.bin)" "time, 256]"
    expect 0 train bigram.ini -o chars args.path=letters.txt train.steps=1
    holds "$stderr" "read as the unknown token: 6 in all"
    holds "$(tch inspect chars/model.bin)" "time, 21]"
}

@test "a BOM, UTF-16, Windows-1252, other line ends and a pipe give the same model" {
    tch train bigram.ini -o clean --quiet
    { bytes 239 187 191 && cat text.txt; } >bom
    iconv -f UTF-8 -t UTF-16 text.txt >utf16
    iconv -f UTF-8 -t WINDOWS-1252 text.txt >windows
    sed 's/$/\r/' text.txt >crlf
    tr '\n' '\r' <text.txt >cr
    for name in bom utf16 windows crlf cr; do
        expect 0 train bigram.ini -o "$name.run" args.path="$name"
        same_weights clean "$name.run"
    done
    expect 0 train bigram.ini -o piped args.path=<(cat text.txt)
    same_weights clean piped
}

@test "a character that straddles two pieces of a long text stays whole" {
    awk 'BEGIN { for (i = 0; i < 30000; i++) printf "€" }' >euros.txt
    expect 0 train bigram.ini -o run args.path=euros.txt train.steps=1 args.context=500
    lacks "$stderr" unknown
    holds "$(tch inspect run/model.bin)" "time, 2]"
}

@test "a model keeps its vocabulary for another text, without the first" {
    tch train bigram.ini -o run --quiet
    printf 'café ' >other.txt
    printf '%s\n' '[data]' 'valid = Text("other.txt")' >other.ini
    rm text.txt
    expect 0 eval run other.ini --json
    close "$(field accuracy <<<"$output")" 1
    lacks "$stderr" unknown
}

@test "a tokenizer.json travels with the model, and its end token ends what is generated" {
    mkdir words
    cat >words/tokenizer.json <<'END'
{"normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
 "decoder": {"type": "WordPiece"},
 "model": {"type": "WordPiece", "vocab": {"[UNK]": 0, "the": 1, "caf": 2, "##e": 3, "is": 4, "open": 5}}}
END
    echo '{"eos_token": {"content": "open"}}' >words/tokenizer_config.json
    expect 0 train bigram.ini -o run args.tokenizer=words
    rm -r words
    expect 0 export --bytecode run -o model.bin
    expect 0 generate model.bin THE --temperature 0
    [[ $output == *" cafe is" ]]
}

@test "what Text cannot do is refused with its cure" {
    refused 2 "held-out tail of letters.txt has 6 tokens" train bigram.ini \
        args.path=letters.txt args.context=6
    refused 2 "lower context, or add text" train bigram.ini args.context=999
    refused 1 tokenizer.json train bigram.ini args.tokenizer=tokenizer.json
    refused 2 "the model reads chars, not bytes" train bigram.ini \
        'data.valid=Text("text.txt", tokenizer="bytes")'
    refused 2 "one input of integers" train bigram.ini 'inputs.tokens=float32[batch, time]'
    : >empty.txt
    refused 1 "empty.txt is empty" train bigram.ini args.path=empty.txt
    gzip -k text.txt
    refused 1 "give a plain text" train bigram.ini args.path=text.txt.gz
}

@test "tch init writes a GPT that learns a text as it stands" {
    tch init text.txt >gpt.ini
    expect 0 train gpt.ini
    true_that "$(field valid_accuracy <<<"$output") > 0.9"
    refused 1 "too few to learn from" init letters.txt
}
