#!/usr/bin/env bats
# The transforms of colour, erasing, and those that choose among others.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    model same.ini 'float32[batch, 1, 4, 4]' 'x'
    make_classifier
}

# through TRANSFORMS: the numbers that a picture comes to.
through() {
    tch infer same.ini "$IMAGES/top.png" "data.transform=[$1]" | cut -f 2-
}

count_near() {
    tr '\t' '\n' | awk -v wanted="$1" '($1 - wanted) ^ 2 < 1e-10 { n++ } END { print n }'
}

# bad WORDS TRANSFORMS
bad() {
    refused 2 "$1" infer same.ini "$IMAGES/top.png" "data.transform=[$2]"
}

@test "pasted conversions and prefixes change nothing" {
    same "$(through 'v2.ToImage(), T.RGB(), transforms.PILToTensor(), ConvertImageDtype(),
        v2.ToDtype(torch.float32, scale=True)')" "$(through '')"
    bad "write scale=True" 'ToDtype(torch.float32)'
}

@test "T and v2 are still free for a model's own use" {
    printf '%s\n' '[inputs]' 'x = float32[B, T]' '[Scale(T, v2)]' 'forward(x) = x * T + v2' \
        '[model]' 'scale = Scale(2, 1)' >names.ini
    npy x.npy '1, 1' 3
    expect 0 infer names.ini x.npy
    close "$(cut -f 2 <<<"$output")" 7
}

@test "a chance of 0 or 1 is never or always" {
    local plain inverted
    plain=$(through '')
    inverted=$(through 'RandomInvert(1)')
    close "${plain%%"$TAB"*} + ${inverted%%"$TAB"*}" 1
    same "$(through 'RandomInvert(0), RandomApply([RandomInvert(1)], 0)')" "$plain"
    same "$(through 'RandomChoice([RandomEqualize(1), RandomInvert(1)], [0, 1])')" "$inverted"
    same "$(through 'RandomOrder([RandomInvert(1), ToTensor(), RandomInvert(1)])')" "$plain"
}

@test "RandomErasing's value is what stands at its place in the list" {
    local erase='RandomErasing(1, (0.25, 0.25), (1, 1), value=0.2)' normalize='Normalize([0], [0.125])'
    equal "$(through "$normalize, $erase" | count_near 0.2)" 4
    equal "$(through "$erase, $normalize" | count_near 1.6)" 4
    equal "$(through "Normalize([3], [2]), $normalize, $erase" | count_near 0.2)" 4
    equal "$(through "Normalize([3], [2]), $erase, $normalize" | count_near 1.6)" 4
    bad "runs from 0 to 1" 'RandomErasing(value=255)'
    bad "3 values for 1 channels" 'RandomErasing(value=(0, 0, 0))'
}

@test "what would differ after Normalize is refused there, whatever the dice say" {
    bad "RandomInvert works on colours; put it before Normalize" 'Normalize([0], [2]), RandomInvert(0)'
    bad "put it before Normalize" 'Normalize([0], [2]), TrivialAugmentWide()'
    bad "cannot be left to chance" 'RandomApply([Normalize([0], [2])])'
    same "$(through 'Normalize([0], [2]), GaussianBlur(3, 1)')" \
        "$(through 'GaussianBlur(3, 1), Normalize([0], [2])')"
}

@test "an argument out of range is refused by name" {
    bad "hue must be at most 0.5" 'ColorJitter(hue=0.6)'
    bad "brightness" 'ColorJitter((2, 1))'
    bad "kernel_size must be odd" 'GaussianBlur(4)'
    bad "sigma must be above 0" 'GaussianBlur(3, 0)'
    bad "bits must be" 'RandomPosterize(9)'
    bad "write 128" 'RandomSolarize(0.5)'
    bad "magnitude must be less" 'RandAugment(magnitude=31)'
    bad "a weight for each" 'RandomChoice([RandomInvert()], [1, 1])'
    bad "cannot be negative" 'RandomChoice([RandomInvert()], [0])'
    expect 1 infer same.ini "$IMAGES/top.png" 'data.transform=[GaussianBlur(9)]'
    holds "$output" "lower kernel_size"
}

@test "nested transforms travel with the model" {
    local list='data.transform=[RandomApply([Compose([RandomInvert(1), GaussianBlur(3, 1)])], 1)]'
    tch export --bytecode same.ini "$list" -o same.bin
    same "$(tch infer same.bin "$IMAGES/top.png")" "$(tch infer same.ini "$IMAGES/top.png" "$list")"
}

@test "a fault behind a rare choice stops a run before it starts, and tch check too" {
    local normalize='Normalize([0.3], [0.4])' command rare words
    while IFS='|' read -r rare words; do
        for command in check train; do
            run ! --separate-stderr "$TCH" $command stripes.ini "data.train_transform=[$normalize, $rare]"
            holds "$stderr" "$words"
        done
        [[ ! -e runs ]]
    done <<'END'
RandomApply([MixUp(num_classes=5)], 1e-9)|MixUp has num_classes=5 but the model has 3
RandomChoice([MixUp(), CutMix(num_classes=2)], [1, 1e-9])|CutMix has num_classes=2
RandomApply([RandomInvert()], 1e-9)|put it before Normalize
RandomOrder([RandomChoice([Pad(0), RandomChoice([Pad(0), Pad(1)])], [1, 1e-9])])|it comes to [1, 6, 6]
END
    expect 0 train stripes.ini train.epochs=1 \
        "data.train_transform=[RandomApply([Pad(1)], 0), RandomChoice([Pad(0), Pad(1)], [1, 0]), $normalize]"
}

@test "a choice among mixers mixes batches, and holds nothing else" {
    local start='data.train_transform=[Normalize([0.3], [0.4])'
    tch train stripes.ini -o plain --quiet train.epochs=1
    tch train stripes.ini -o mixed --quiet train.epochs=1 "$start, RandomChoice([CutMix(), MixUp()])]"
    other_weights plain mixed
    refused 2 "those that mix batches" train stripes.ini "$start, RandomChoice([MixUp(), RandomInvert()])]"
}
