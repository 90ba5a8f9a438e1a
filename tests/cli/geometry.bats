#!/usr/bin/env bats
# Resizes, crops, padding and warps: how they travel with a model, and what they refuse.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cp "$IMAGES"/* .
    model pixels.ini 'float32[batch, 1, h, w]' 'torch.round(x * 255)'
}

# pixels TRANSFORMS: the grey levels that they make of top.png, whose first of 4 rows is white.
pixels() {
    tch infer pixels.ini top.png "data.transform=[$1]" | cut -f2- | tr '\t' ' ' | sed 's/\.0//g'
}

# fails STATUS WORDS TRANSFORMS
fails() {
    expect "$1" infer pixels.ini top.png "data.transform=[$3]"
    holds "$stderr" "$2"
}

@test "shrinking antialiases" {
    equal "$(pixels 'Resize((2, 1))')" "109 0"
    equal "$(pixels 'Resize((2, 1), "nearest")')" "0 0"
}

@test "an interpolation is a name, a string or Pillow's number" {
    local wanted
    wanted=$(pixels 'Resize(3, InterpolationMode.BICUBIC)')
    same "$(pixels 'Resize(3, "bicubic")')" "$wanted"
    same "$(pixels 'transforms.Resize(3, transforms.InterpolationMode.BICUBIC)')" "$wanted"
    same "$(pixels 'Resize(3, interpolation=3)')" "$wanted"
    [[ $(pixels 'Resize(3)') != "$wanted" ]]
}

@test "padding is left, top, right and bottom, and a turn is anticlockwise" {
    equal "$(pixels 'Pad((1, 0, -3, -2), fill=7)')" "7 255 7 0"
    equal "$(pixels 'RandomRotation((90, 90)), CenterCrop((1, 4))')" "255 0 0 0"
}

@test "a model that runs elsewhere resizes and crops as in training" {
    local wanted form
    make_classifier
    tch train -q stripes.ini -o run \
        'data.transform=[Resize(5, InterpolationMode.BICUBIC), CenterCrop(4), Normalize([0.3], [0.4])]'
    wanted=$(tch infer run/config.ini -w run wide.png --top 3)
    lacks "$wanted" ERROR
    rm train.* valid.*
    for form in run/model.bin run/best.pt; do
        same "$(tch infer "$form" wide.png --top 3)" "$wanted"
    done
    tch export --onnx run -o net.onnx
    same "$(tch infer net.onnx wide.png --top 3)" "$wanted"
}

@test "a bad argument is refused by name" {
    fails 2 "Resize's size must be from 1" 'Resize(0)'
    fails 2 "max_size must be above 8" 'Resize(8, max_size=8)'
    fails 2 "max_size has no meaning" 'Resize((8, 8), max_size=9)'
    fails 2 "remove antialias=False" 'Resize(8, antialias=False)'
    fails 2 "BICUBIC" 'Resize(8, InterpolationMode.BICUBC)'
    fails 2 "scale must have its lower bound first" 'RandomResizedCrop(4, scale=(1, 0.5))'
    fails 2 "ratio must be 2 numbers" 'RandomResizedCrop(4, ratio=1)'
    fails 2 "1, 2 or 4 ints" 'Pad((1, 2, 3))'
    fails 2 "'reflect'" 'Pad(1, padding_mode="reflec")'
    fails 2 "p must be from 0 to 1" 'RandomHorizontalFlip(50)'
    fails 2 "degrees must be finite" 'RandomRotation(1e308, expand=True)'
    fails 2 "degrees cannot be negative" 'RandomRotation(-10)'
    fails 2 "'nearest', 'bilinear' or 'bicubic'" 'RandomRotation(10, "lanczos")'
    fails 2 "translate must be two fractions" 'RandomAffine(0, translate=(4, 4))'
}

@test "an image that a transform cannot take is named" {
    fails 1 "top.png: it is 4 pixels high and 4 wide, too small for RandomCrop's 5 by 5" 'RandomCrop(5)'
    fails 1 "top.png: it is 4 pixels high and 4 wide, and Pad would make it 0 by 0" 'Pad(-2)'
    fails 1 "Resize would make it 100000 by 100000" 'Resize(100000)'
    fails 2 "fill has 3 numbers for 1 channels" 'Pad(1, fill=(1, 2, 3))'
}

@test "bytecode pads after Normalize as its config does, and normalizes once" {
    local transform='data.transform=[Normalize([0.5], [0.25]), Pad(1)]'
    tch export --bytecode pixels.ini "$transform" -o padded.bin
    same "$(tch infer padded.bin top.png)" "$(tch infer pixels.ini top.png "$transform")"
    tch export --bytecode padded.bin -o - | cmp - padded.bin
}
