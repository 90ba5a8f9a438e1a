#!/usr/bin/env bats
# Lines of JSON: padded batches in training, and lines of text for models that take a mask.

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/team.bash"

# Texts of 1 to 13 letters, whose label tells which letter they are made of.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    awk 'BEGIN { for (i = 0; i < 46; i++)
        printf "{\"id\": %d, \"body\": \"%s\", \"kind\": \"%s\"}\n", i,
            substr(i % 2 ? "aaaaaaaaaaaaa" : "zzzzzzzzzzzzz", 1, 1 + i * 5 % 13), i % 2 ? "early" : "late"
    }' >letters.jsonl
    cat >letters.ini <<'END'
[args]
outputs = len(data.classes)

[inputs]
input_ids      = int64[batch, time]
attention_mask = int64[batch, time]

[model]
embed = Embedding(data.vocab, 8)
drop  = Dropout(0.1)
head  = Linear(8, outputs)
forward(input_ids, attention_mask) =
    x = embed(input_ids)
    x = x + F.scaled_dot_product_attention(x, x, x, attention_mask[:, None].bool())
    head((drop(x) * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True))

[data]
train      = JSONL("letters.jsonl", text="body", target="kind")
valid      = 0.2
batch_size = 7

[train]
optimizer = AdamW(lr=0.03, eps=1e-4)
epochs    = 3
log_every = 1
END
    tch train letters.ini -q -o letters >/dev/null
}

# spy FIGURE DATASET [LENGTH]: trains in batches of 2, and leaves in $seen each batch's FIGURE.
spy() {
    cat >spy.ini <<END
[inputs]
input_ids      = int64[batch, ${3:-time}]
token_type_ids = int64[batch, ${3:-time}]
attention_mask = bool[batch, ${3:-time}]
[model]
w = Parameter(torch.zeros(1))
forward(input_ids, token_type_ids, attention_mask) = w * attention_mask.sum(1)
[data]
train      = $2
batch_size = 2
shuffle    = False
[train]
loss(output, target, input_ids, token_type_ids, attention_mask) =
    {"loss": output.sum(), "seen": ($1).float()}
optimizer = SGD(lr=0.0)
epochs    = 1
log_every = 1
END
    expect 0 train spy.ini -o spy --force
    seen=$(field seen spy/metrics.jsonl | cut -d' ' -f1-2 | sed 's/\.0\b//g')
}

make_four() {
    cat >four.jsonl <<'END'
{"text": "a", "more": "bb", "n": 1, "pair": [1, 0.5], "tags": [], "ok": true}
{"text": "abc", "more": "b", "n": 2.5, "pair": [2, 0], "tags": ["y", "x"], "ok": false}

{"text": "abcde", "more": "b", "n": 3, "pair": [3, 0], "tags": [" y "], "ok": true}
{"text": "ab", "more": "bbbbbb", "n": 4, "pair": [4, 0], "tags": ["z"], "ok": true}
END
}

@test "a batch is padded to its longest line, or to the input's fixed length" {
    make_four
    spy 'torch.ones_like(input_ids).sum()' 'JSONL("four.jsonl")'
    equal "$seen" "6 10"
    spy 'attention_mask.sum()' 'JSONL("four.jsonl")'
    equal "$seen" "4 7"
    spy 'input_ids.sum()' 'JSONL("four.jsonl")'
    equal "$seen" "391 690"
    spy 'torch.ones_like(target).sum()' 'JSONL("four.jsonl")' 6
    equal "$seen" "12 12"
    refused 2 "takes 4 tokens but gets up to 5; give the dataset max_length=4" \
        train spy.ini -o other 'inputs.input_ids=int64[batch, 4]'
}

@test "long lines are cut, with one notice" {
    make_four
    spy 'attention_mask.sum()' 'JSONL("four.jsonl", max_length=2)'
    equal "$seen" "3 4"
    equal "$(grep -c '2 of 4 lines are cut to max_length, 2 tokens' <<<"$stderr")" 1
}

@test "with no target each token's is the next, a line ends in a newline, and padding is ignored" {
    make_four
    spy '(target == -100).sum()' 'JSONL("four.jsonl")'
    equal "$seen" "2 3"
    spy 'target[0, 0]' 'JSONL("four.jsonl")'
    equal "$seen" "10 98"
    spy '(target == 10).sum()' 'JSONL("four.jsonl", max_length=2)'
    equal "$seen" "1 1"
}

@test "targets may be names, numbers or lists of either" {
    make_four
    spy 'target.sum()' 'JSONL("four.jsonl", target="ok")'
    equal "$seen" "1 2"
    spy 'target.sum()' 'JSONL("four.jsonl", target="n")'
    equal "$seen" "3.5 7"
    spy 'target[:, 1].sum()' 'JSONL("four.jsonl", target="pair")'
    equal "$seen" "0.5 0"
    spy '(target * torch.tensor([1, 10, 100])).sum()' 'JSONL("four.jsonl", target="tags")'
    equal "$seen" "11 110"
}

@test "a string is a class's name, though it has only digits or its accents are stored apart" {
    sed 's/"early"/"5"/; s/"late"/"10"/' letters.jsonl >stars.jsonl
    expect 0 check letters.ini 'data.train=JSONL("stars.jsonl", text="body", target="kind")' --json
    holds "$output" '"classes": ["10", "5"]'
    sed 's/"early"/"0"/; s/"late"/"1"/' letters.jsonl >places.jsonl
    close "$(tch eval letters places.jsonl --json | field accuracy)" 1
    sed -i 's/early/éarly/; s/late/ëlse/' letters.jsonl
    tch train -q letters.ini -o accents
    sed 's/é/e\xcc\x81/; 3s/^/\xef\xbb\xbf/' letters.jsonl >apart.jsonl
    close "$(tch eval accents apart.jsonl --json | field accuracy)" 1
}

@test "a bad line is named with its cause and its cure" {
    local line message
    while IFS='|' read -r line message; do
        { head -2 letters.jsonl && echo && echo "$line"; } >bad.jsonl
        refused 1 "bad.jsonl:4$message" eval letters/model.bin bad.jsonl
    done <<'END'
{"body": "a", "kind": "late"|:28: '}' expected near end of file; keep each object whole on one line
{'body': 'a'}|:2: string or '}' expected near '''; write one JSON object a line
[{"body": "a"}]|: the line holds a list; write one object a line, as `jq -c '.[]'`
{"Body": "a", "kind": "late"}|: there is no key 'body' (the line has Body, kind); add it, or name
{"body": 7, "kind": "late"}|: 'body' holds a number, not a text; put it in double quotes
{"body": "", "kind": "late"}|: 'body' is empty; give it a text, or remove the line
{"body": "a", "kind": null}|: 'kind' is null; give it a value, or remove the line
{"body": "a", "kind": 1}|: 'kind' holds a number where a name is expected; write it as the first
{"body": "a", "kind": "lat"}|: 'lat' is not one of the model's classes (early, late); did you mean
END
    : >empty.jsonl
    refused 1 "empty.jsonl is empty" eval letters empty.jsonl
}

@test "a line that is too long for the model is found before the first step" {
    sed -i 's/x = embed(input_ids)/& + torch.zeros(9, 8)[:input_ids.shape[1]]/' letters.ini
    refused 2 "has 13 tokens, so give the dataset a lower max_length" train letters.ini -o short
}

@test "eval and quantize read the keys that the model was trained with, however the file is saved" {
    expect 0 eval letters/model.bin letters.jsonl --json
    equal "$(field accuracy <<<"$output") $(field samples <<<"$output")" "1.0 46"
    local plain=$output
    sed 's/$/\r/' letters.jsonl | iconv -t UTF-16 | gzip >saved.jsonl.gz
    expect 0 eval letters/model.bin saved.jsonl.gz --json
    equal "$output" "$plain"
    expect 0 eval letters/model.bin - --json <letters.jsonl
    equal "$output" "$plain"
    sed 's/, "kind[^}]*//' letters.jsonl >unlabelled.jsonl
    expect 0 quantize --int8 letters/model.bin --calibrate unlabelled.jsonl -o small.bin
    expect 0 infer small.bin < <(printf '%s\n' aaa z)
    equal "$(labels)" "1 early;2 late"
}

@test "accumulation, a resume and a team all end where a plain run does" {
    local calm=(letters.ini model.drop='Dropout(0.0)' data.valid=None train.epochs=1)
    expect 0 train "${calm[@]}" data.batch_size=8 -o whole
    expect 0 train "${calm[@]}" data.batch_size=4 train.accumulate=2 -o halves
    alike whole halves
    expect 0 train letters.ini train.epochs=1 -o resumed
    expect 0 train letters.ini -o resumed --resume
    same_weights letters/last.pt resumed/last.pt
    team 0 3 train letters.ini -o many
    logged_alike letters many loss valid_loss
}

@test "a loaded model lends its tokenizer, even once the classes have been read" {
    expect 0 train letters.ini -o chars train.epochs=1 \
        'data.train=JSONL("letters.jsonl", text="body", target="kind", tokenizer="chars")'
    sed '/^\[model/,/^$/d' letters.ini >host.ini
    printf '%s\n' '[model]' 'head = Linear(2, outputs)' 'part = load("chars/model.bin")' \
        'forward(input_ids, attention_mask) = head(part(input_ids, attention_mask))' >>host.ini
    expect 0 train host.ini -o host
    holds "$(strings host/model.bin)" '"chars"'
}

@test "a line's result does not depend on its neighbours, and records stay in order" {
    awk 'BEGIN { for (i = 0; i < 600; i++) print substr("azzaazazzzaaazazaazzzazaza", 1 + i % 7, 1 + i * 7 % 19) }' >lines.txt
    expect 0 infer letters/model.bin lines.txt -o together.npy
    expect 0 infer letters/model.bin lines.txt -o alone.npy --batch-size 1
    expect 0 calc '(a - b).abs().max()' a=together.npy b=alone.npy
    is_below 1e-5
    converse letters "aaaa" "1${TAB}early" "" "2${TAB}ERROR" "z" "3${TAB}late"
}

@test "a classifier sees the start of a long line, and says so once" {
    expect 0 train letters.ini -o short 'data.train=JSONL("letters.jsonl", text="body", target="kind", max_length=2)'
    expect 0 infer short < <(printf '%s\n' a aazzzzzz zzaaaaaa)
    equal "$(labels)" "1 early;2 early;3 late"
    equal "${#stderr_lines[@]}" 1
    holds "$stderr" "standard input:2: the line has 8 tokens, so it and any like it are cut to the first 2"
}

@test "bytes that are not UTF-8 are read as Windows-1252, with one notice" {
    expect 0 infer letters < <(printf 'aé\na\xe9\n\xff\n')
    equal "${lines[0]#1}" "${lines[1]#2}"
    equal "${#stderr_lines[@]}" 1
    holds "$stderr" "standard input:2: the line is not UTF-8"
}

@test "init writes a config that trains, for each kind of target and for none" {
    tch init letters.jsonl --target kind >classes.ini
    expect 0 train classes.ini train.epochs=6 -q
    equal "$(field valid_accuracy <<<"$output")" 1.0
    make_four
    local key
    for key in n:MSELoss pair:MSELoss tags:BCEWithLogitsLoss ok:CrossEntropyLoss; do
        tch init four.jsonl --target "${key%:*}" >four.ini
        holds "$(<four.ini)" "${key#*:}"
        expect 0 train four.ini train.epochs=2 -q --force
    done
    tch init letters.jsonl >language.ini
    expect 0 train language.ini train.steps=60 -q
    expect 0 infer runs/language < <(printf '%s\n' aa z)
    equal "$(labels)" "1 a;2 z"
    refused 2 "has no key 'knd'; did you mean 'kind'?" init letters.jsonl --target knd
}

@test "a pair is set in the template, and infer takes one with a tab between" {
    cat >tokenizer.json <<'END'
{"pre_tokenizer": {"type": "BertPreTokenizer"},
 "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
 "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
           "max_input_chars_per_word": 100,
           "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "##a": 4, "z": 5, "##z": 6, "b": 7, "##b": 8}}}
END
    make_four
    spy 'token_type_ids.sum()' 'JSONL("four.jsonl", text=("text", "more"), tokenizer="tokenizer.json")'
    equal "$seen" "5 9"
    expect 0 train letters.ini -o pairs \
        'data.train=JSONL("letters.jsonl", text=["body", "body"], target="kind", tokenizer="tokenizer.json")'
    expect 1 infer pairs/model.bin < <(printf 'aaa\taaa\nzz\n')
    equal "$(labels)" "1 early;2 ERROR"
    holds "$stderr" "put a tab between them"
}

@test "infer reads lines of JSON as training did, and a plain text whole" {
    local plain
    plain=$(printf '%s\n' aaa zz | tch infer letters)
    printf '%s\n' '{"kind": "late", "body": "a\u0061a"}' '{"body": "zz"}' >two.jsonl
    equal "$(tch infer letters two.jsonl)" "$plain"
    equal "$(tch infer letters/model.bin <two.jsonl)" "$plain"
    printf '%s\n' '{"text": "zz"}' '{"body": ' >>two.jsonl
    expect 1 infer letters two.jsonl
    equal "${#lines[@]}" 4
    holds "${lines[2]}" "ERROR${TAB}two.jsonl:3: there is no key 'body'"
    holds "${lines[3]}" "ERROR${TAB}two.jsonl:4:"
    expect 1 infer letters <<<$'\n {"body": "aaa", "kind": "zzzzzzzz"}'
    equal "${lines[1]#2}" "$(head -1 <<<"${plain#1}")"
    expect 0 infer letters <<<$'aaa\n{"body": '
    echo '[{"body": "zz"}]' >list.json
    expect 1 infer letters list.json
    holds "$output" "write one object a line"
    echo aaa >rows.csv
    expect 0 infer letters rows.csv
    holds "$stderr" "the header too"
    refused 1 "give it on standard input" infer letters "a text"
}
