#!/usr/bin/env bats
# tch train: configs and data as people have them, right or wrong.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_regression
    tch train -q stripes.ini -o clean >clean.json
}

@test "a misspelt key stops it with the file, the line and the nearest spelling" {
    sed 's/^batch_size/batchsize/' stripes.ini >data.ini
    refused 2 "data.ini:8:1: " train data.ini
    holds "$stderr" "did you mean 'batch_size'?"
    sed 's/^optimizer/optimiser/' stripes.ini >train.ini
    refused 2 "train.ini:12:1: " train train.ini
    holds "$stderr" "did you mean 'optimizer'?"
    refused 2 "did you mean 'epochs'?" train stripes.ini train.epoch=3
    [[ ! -e runs ]]
}

@test "CRLF, a BOM, tabs, and trailing or non-breaking spaces change nothing" {
    { printf '\xef\xbb\xbf' && sed 's/ *= /\t=\t/; s/$/  \r/' stripes.ini; } >messy.ini
    expect 0 train messy.ini
    equal "$output" "$(cat clean.json)"
    sed 's/ /\xc2\xa0/g; s/",\xc2\xa0/", /g' stripes.ini >pasted.ini
    expect 0 train pasted.ini
    equal "$output" "$(cat clean.json)"
}

@test "a config in UTF-16 or Windows-1252 is read as the same config" {
    local encoding
    sed 's/"top"/"caf\xc3\xa9 \xe2\x82\xac"/' stripes.ini >utf8.ini
    for encoding in UTF-16 UTF-16LE UTF-16BE WINDOWS-1252; do
        iconv -f UTF-8 -t $encoding utf8.ini >$encoding.ini
        expect 0 train -q $encoding.ini -o $encoding
        equal "$output" "$(cat clean.json)"
        holds "$(tch inspect $encoding/model.bin)" "café €, upper"
    done
}

@test "what a run lacks is named with a line to add" {
    refused 2 'train = Tensors("data.npz") in [data]' train net.ini
    refused 2 "optimizer = AdamW(lr=1e-3) in [train]" train <(sed '/^optimizer/d' stripes.ini)
    refused 2 "epochs = 10, or steps = 1000" train <(sed '/^epochs/d' stripes.ini)
    refused 2 "clean/last.pt is a torch.save file, not a config" train clean/last.pt
    refused 2 "both epochs and steps" train <(cat stripes.ini && echo 'steps = 3')
}

@test "a value of the wrong kind or range is a usage error" {
    refused 2 "batch_size must be" train stripes.ini data.batch_size=0
    refused 2 "epochs must be" train stripes.ini train.epochs=1.5
    refused 2 "more steps than can be counted" train stripes.ini 'train.epochs=2**62'
    refused 2 "a fraction between 0 and 1" train stripes.ini data.valid=10
    refused 2 "leaves no samples" train stripes.ini data.valid=0.999
    refused 2 "train must be a dataset" train stripes.ini 'data.train="train.images"'
    refused 2 "optimizer must be" train stripes.ini train.optimizer=3
    refused 2 "write MSELoss(...)" train stripes.ini train.loss=MSELoss
    refused 2 "drop_last leaves nothing" train stripes.ini data.drop_last=True data.batch_size=49
    refused 2 "std, so it cannot be 0" train stripes.ini 'data.transform=[Normalize([0], [0])]'
    refused 2 "Normalize has 3 channels" train stripes.ini 'data.transform=[Normalize([0] * 3, [1] * 3)]'
    refused 2 "2 class names but the model has 3 outputs" train stripes.ini 'data.classes=["a", "b"]'
    refused 2 "make its first dimension" train line.ini 'inputs.x=float32[4, 1]'
}

@test "paths are relative to the config, or to the working folder when typed as overrides" {
    mkdir elsewhere && cd elsewhere
    expect 0 train ../stripes.ini 'data.valid=IDX("../valid.images", "../valid.labels")'
    equal "$output" "$(cat ../clean.json)"
}

@test "gzipped IDX files read as plain ones" {
    gzip train.images train.labels
    expect 0 train stripes.ini 'data.train=IDX("train.images.gz", "train.labels.gz")'
    equal "$output" "$(cat clean.json)"
}

@test "images take the input's shape, or its channels" {
    expect 0 train stripes.ini 'inputs.image=float32[batch, 16]'
    equal "$output" "$(cat clean.json)"
    expect 0 train stripes.ini 'inputs.image=float32[batch, 3, 4, 4]' 'model.hidden=Linear(48, width)'
    close "$(field valid_accuracy <<<"$output")" 1
    refused 1 "has the shape [batch, 1, 2, 8] but gets [48, 4, 4]" train stripes.ini \
        'inputs.image=float32[batch, 1, 2, 8]'
}

@test "a model may size itself from the class names" {
    expect 0 train stripes.ini 'model.head=Linear(width, len(data.classes))'
    equal "$output" "$(cat clean.json)"
    refused 2 "has no class names" inspect net.ini 'model.head=Linear(width, len(data.classes))'
}

@test "valid may be a fraction of train, which eval then finds again" {
    expect 0 train stripes.ini data.valid=0.25 data.batch_size=6 -o run
    local trained=$output
    equal "$(field step <<<"$trained")" 24
    expect 0 eval run/last.pt --json
    equal "$(field samples <<<"$output")" 12
    same "$(field loss <<<"$output")" "$(field valid_loss <<<"$trained")"
}

@test "labels from 1 to N are named, with the row and the range, before training" {
    stripes valid 15 1
    refused 1 "valid.labels: row 3 has the label 3, but the model has 3 outputs, so labels must run from 0 to 2" \
        train stripes.ini
    [[ ! -e runs ]]
    refused 1 "row 3" train stripes.ini 'train.loss(output, target)=F.cross_entropy(output, target)'
}

@test "a label may be the ignored one, or be put right by the loss" {
    stripes valid 15 1
    expect 0 train stripes.ini 'train.loss=CrossEntropyLoss(ignore_index=3)'
    stripes train 48 1
    expect 0 train stripes.ini 'train.loss(output, target)=F.cross_entropy(output, target - 1)'
    same "$(field valid_loss <<<"$output")" "$(field valid_loss clean.json)"
    lacks "$output" accuracy
}

@test "data that is missing, damaged or unequal is named" {
    refused 1 "cannot open absent" train stripes.ini 'data.train=IDX("absent", "train.labels")'
    refused 1 "has 15 samples but train.images has 48" train stripes.ini \
        'data.train=IDX("train.images", "valid.labels")'
    refused 1 "line.npz has nothing for the model's input 'image'; it holds x, target" \
        train stripes.ini 'data.train=Tensors("line.npz")'
    refused 1 "x.npy" train line.ini 'data.train=Tensors("x.npy")'
    truncate -s 100 train.images
    refused 1 "train.images" train stripes.ini
}

@test "a target that does not fit the output is refused, never broadcast" {
    refused 2 "the model gives [batch, 2] but the target in line.npz is float32[batch]" \
        train line.ini 'model.w=Parameter(torch.zeros(2))'
    refused 2 "save it as integers" train line.ini 'model.w=Parameter(torch.zeros(9))' \
        'train.loss=CrossEntropyLoss()'
}
