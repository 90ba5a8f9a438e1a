#!/usr/bin/env bats
# The records and masks of tch infer, task by task.

source "$BATS_TEST_DIRNAME/common.bash"

# task_model FILE INPUT BODY LINE...: a model with these lines under [data].
task_model() {
    model "$1" "$2" "$3"
    printf '%s\n' '[data]' "${@:4}" >>"$1"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cp "$IMAGES"/* .
    npy x.npy '2, 3' 4 1 3 0 1 0
    task_model tags.ini 'float32[batch, 3]' 'x - 2' 'task = multilabel' 'classes = ["a", "b", "c"]'
    task_model bright.ini 'float32[batch, 1, height, width]' 'torch.cat([1 - x, x], 1)' \
        'task = segment' 'classes = ["dark", "bright"]'
    model grey.ini 'float32[batch, 1, height, width]' '(x > 0).long()'
}

# Which pixels of a mask are not class 0.
marked() {
    tch infer grey.ini "$1" | cut -f2- | tr -d '\t'
}

@test "a multilabel record has the labels over one half, or the top ones" {
    expect 0 infer -q tags.ini x.npy
    equal "$(flat <<<"$output")" "1 a 0.880797 c 0.731059;2"
    expect 0 infer -q tags.ini x.npy --top 1
    equal "$(flat <<<"$output")" "1 a 0.880797;2 b 0.268941"
    expect 0 infer -q tags.ini x.npy --format jsonl
    equal "${lines[1]}" '{"source": 2, "label": [], "probability": []}'
    expect 0 infer -q tags.ini x.npy --format csv
    equal "${lines[*]:1}" "1,a,0.880797,c,0.731059,, 2,,,,,,"
}

@test "a model's own sigmoid is not applied twice" {
    sed 's/x - 2/torch.sigmoid(&)/' tags.ini >own.ini
    same "$(tch infer -q own.ini x.npy)" "$(tch infer -q tags.ini x.npy)"
}

@test "a regression's record is its numbers" {
    task_model line.ini 'float32[batch, 3]' 'x / -8' 'task = regress'
    expect 0 infer -q line.ini x.npy --format csv
    equal "${lines[1]}" "1,-0.5,-0.125,-0.375"
}

@test "a segmentation's record is the share of each class that it found" {
    expect 0 infer -q bright.ini top.png wide.png
    equal "$(flat <<<"$output")" "top.png dark 0.75 bright 0.25;wide.png dark 1"
}

@test "a folder gets a mask for each image, and the record names it" {
    expect 1 infer -q bright.ini top.png absent.png lower.png -o out/masks/
    equal "${lines[0]}" "top.png${TAB}out/masks/top.png"
    equal "$(echo out/masks/*)" "out/masks/lower.png out/masks/top.png"
    equal "$(marked out/masks/lower.png)" 0000000011110000
}

@test "a mask has its image's size after a resize, and the crop's after a crop" {
    tch infer -q bright.ini 'data.transform=[Resize([8, 8])]' top.png -o resized/
    equal "$(marked resized/top.png)" 1111000000000000
    tch infer -q bright.ini 'data.transform=[CenterCrop(2)]' upper.png -o cropped/
    equal "$(marked cropped/upper.png)" 1100
}

@test "no two sources share a mask" {
    mkdir other && cp lower.png other/TOP.png && cp upper.png top-2.png
    expect 0 infer -q bright.ini top.png other top-2.png top.jpg -o masks/
    equal "$(cut -f2 <<<"$output" | xargs)" "masks/top.png masks/TOP-2.png masks/top-2-2.png masks/top-3.png"
    equal "$(marked masks/top.png) $(marked masks/TOP-2.png)" "1111000000000000 0000000011110000"
}

@test "a mask never replaces a source" {
    mkdir -p photos/more && cp top.png photos/more
    refused 2 "a folder of their own" infer -q bright.ini top.png -o .
    refused 2 "a folder of their own" infer -q bright.ini photos -o photos/more/
    refused 2 "a folder of their own" infer -q bright.ini -o photos/more/ <<<photos/more/top.png
    cmp top.png "$IMAGES/top.png"
    cmp photos/more/top.png "$IMAGES/top.png"
}

@test "only a segmentation fills a folder" {
    refused 2 "does not segment" infer -q tags.ini x.npy -o masks/
    [[ ! -e masks ]]
}

@test "in CSV a label that looks like a formula stays text, and a number stays a number" {
    task_model odd.ini 'float32[batch, 3]' x 'classes = ["=1+1", "-2.5e3", "-2+3"]'
    expect 0 infer -q odd.ini x.npy --top 3 --format csv
    equal "$(cut -d, -f2,4,6 <<<"${lines[1]}")" "'=1+1,'-2+3,-2.5e3"
    expect 0 infer -q odd.ini x.npy
    holds "${lines[0]}" "$TAB=1+1$TAB"
}
