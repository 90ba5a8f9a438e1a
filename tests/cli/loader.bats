#!/usr/bin/env bats
# Training on samples that are decoded, transformed, skipped, balanced or mixed.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_photos
    cat >photos.ini <<'END'
include = net.ini

[data]
train      = ImageFolder("photos")
batch_size = 4

[train]
optimizer = AdamW(lr=0.03)
epochs    = 3
END
    # Its terms tell what a batch holds. A sample of class k has row k bright.
    cat >watch.ini <<'END'
include = net.ini

[data]
train      = IDX("train.images", "train.labels")
batch_size = 48

[train]
loss(output, target, image) =
    brightness = image[:, 0, :3].mean(2)
    {"loss": F.cross_entropy(output, target), "total": target.sum(1).mean(),
     "purity": target.amax(1).mean(), "gap": (brightness - 0.1 - target * 200 / 255).abs().amax()}
optimizer = SGD(lr=0.1)
steps     = 8
log_every = 1
END
}

damage() {
    head -c 40 "$IMAGES/top.png" >"$1"
}

@test "pixel columns go through their transforms, in training and in validation" {
    tch train stripes.ini -o plain
    tch train stripes.ini -o twice 'data.train_transform=[RandomVerticalFlip(1), RandomVerticalFlip(1), Normalize([0.3], [0.4])]'
    same_weights plain twice
    expect 0 eval plain --json
    equal "$(field accuracy <<<"$output")" 1.0
    expect 0 eval plain --json 'data.transform=[RandomVerticalFlip(1), Normalize([0.3], [0.4])]'
    true_that "$(field accuracy <<<"$output") < 0.5"
}

@test "arrays go through their transforms" {
    npy x.npy '2, 1, 2, 2' 1 2 3 4 5 6 7 8
    npz numbers.npz 'x = float32[batch, 1, 2, 2]'
    printf '%s\n' '[inputs]' 'x = float32[batch, 1, 2, 2]' '[model]' 'w = Parameter(torch.ones(1))' \
        'forward(x) = w * x' '[data]' 'train = Tensors("numbers.npz")' '[train]' \
        'loss(output) = output.sum()' 'optimizer = SGD(lr=0)' 'steps = 1' >sum.ini
    expect 0 train sum.ini
    close "$(field loss <<<"$output")" 36
    expect 0 train sum.ini 'data.transform=[RandomErasing(1, (0.25, 0.25), (1, 1), value=100)]'
    true_that "$(field loss <<<"$output") >= 224"
}

@test "random transforms give the same weights for any number of threads" {
    local augment='data.train_transform=[RandomCrop(4, padding=1), ColorJitter(0.4), RandomChoice([MixUp(), CutMix()])]'
    tch train photos.ini "$augment" -o one --threads 1
    tch train photos.ini "$augment" -o four --threads 4
    tch train photos.ini -o plain
    same_weights one four
    other_weights one plain
}

@test "a sample of another size is named, with the cure" {
    cp "$IMAGES/wide.png" photos/top/
    expect 1 train photos.ini
    holds "$stderr" "photos/top/wide.png: it is"
    holds "$stderr" "Resize"
}

@test "a damaged image stops the run, with its name and the cure" {
    damage photos/top/2.png
    expect 1 train photos.ini
    holds "$stderr" "photos/top/2.png: "
    holds "$stderr" "skip_bad=True"
}

@test "skip_bad names each damaged image once, counts them, and measures the rest" {
    damage photos/lower/1.png
    damage photos/top/2.png
    local skipping='ImageFolder("photos", skip_bad=True)'
    expect 0 train photos.ini "data.train=$skipping" -o run
    equal "$(grep -c 'lower/1.png' <<<"$stderr") $(grep -c 'top/2.png' <<<"$stderr")" "1 1"
    holds "$stderr" "skipped 2 of 12 samples"
    expect 0 eval run "data.valid=$skipping" --json
    local skipped=$output
    rm photos/lower/1.png photos/top/2.png
    expect 0 eval run "data.valid=$skipping" --json
    equal "$(field samples <<<"$skipped")" 10
    close "$(field loss <<<"$skipped")" "$(field loss <<<"$output")"
}

@test "a balanced sampler draws a rare class as often as the others" {
    rm photos/lower/[234].png
    sed -i 's/^optimizer/loss(output, target) = {"loss": output.sum() * 0, "rare": (target == 0).float().mean()}\n&/' photos.ini
    expect 0 train photos.ini data.sampler=balanced data.batch_size=9 train.epochs=200 train.log_every=200
    true_that "($(field rare <<<"$output") - 1 / 3) ^ 2 < 0.04 ^ 2"
}

@test "a balanced sampler needs labels and chance" {
    make_regression
    refused 2 "needs one class label for each sample" train line.ini data.sampler=balanced data.shuffle=True
    refused 2 "draws at random" train line.ini data.sampler=balanced
    refused 2 "balanced" train photos.ini data.sampler=balance
}

@test "MixUp mixes the labels as it mixes the images" {
    expect 0 train watch.ini 'data.train_transform=[MixUp(alpha=4)]' -o run
    equal "$(field total run/metrics.jsonl | wc -w)" 8
    for total in $(field total run/metrics.jsonl); do close "$total" 1; done
    for purity in $(field purity run/metrics.jsonl); do true_that "$purity < 0.99"; done
    for gap in $(field gap run/metrics.jsonl); do true_that "$gap < 0.06"; done
}

@test "a model learns from mixed batches, with its own loss or the default" {
    local mixing='data.train_transform=[Normalize([0.3], [0.4]), RandomChoice([MixUp(num_classes=3), CutMix()])]'
    expect 0 train stripes.ini "$mixing" -o run
    equal "$(field valid_accuracy <<<"$output")" 1.0
    expect 0 infer run/model.bin "$IMAGES/upper.png"
    holds "$output" "${TAB}upper$TAB"
    tch train photos.ini 'data.train_transform=[MixUp()]' train.epochs=10 -o default
    expect 0 infer default/model.bin "$IMAGES/lower.png"
    holds "$output" "${TAB}lower$TAB"
}

@test "mixing that cannot be done is refused" {
    refused 2 "move it to train_transform" train photos.ini 'data.transform=[MixUp()]'
    refused 2 "put it after ColorJitter" train photos.ini 'data.train_transform=[MixUp(), ColorJitter(0.1)]'
    refused 2 "single samples" train photos.ini 'data.train_transform=[RandomChoice([MixUp(), ColorJitter(0.1)])]'
    refused 2 "takes probabilities" train photos.ini 'data.train_transform=[CutMix()]' 'train.loss=NLLLoss()'
    refused 2 "num_classes=5 but the model has 3" train photos.ini 'data.train_transform=[MixUp(num_classes=5)]'
    refused 2 "above 0" train photos.ini 'data.train_transform=[MixUp(alpha=0)]'
}
