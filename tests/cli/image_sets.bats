#!/usr/bin/env bats
# The datasets of image files: ImageFolder, Segmentation, CIFAR10 and WebDataset; and their starter.

source "$BATS_TEST_DIRNAME/common.bash"

FORMATS=$ROOT/tests/data/formats
MASKS=$ROOT/tests/data/images

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    local class copy
    for class in lower top upper; do
        mkdir -p "photos/$class"
        for copy in 1 2; do cp "$IMAGES/$class.png" "photos/$class/$copy.png"; done
    done
    cat >net.ini <<'END'
[inputs]
image = float32[batch, 1, 4, 4]

[model]
flatten = Flatten()
head    = Linear(16, len(data.classes))

[data]
train      = ImageFolder("photos")
batch_size = 4

[train]
loss      = CrossEntropyLoss()
optimizer = AdamW(lr=0.2)
epochs    = 8
END
    # Logs what each sample holds, in order: its first pixel, and the sum of its target.
    cat >watch.ini <<'END'
[args]
channels = 3

[inputs]
image = float32[batch, channels, height, width]

[model]
w = Parameter(torch.zeros(1))
forward(image) = (image[:, 0, 0, 0] * 255).round() + w

[data]
shuffle    = False
batch_size = 1

[train]
loss(output, target) = {"loss": output.sum(), "sum": target.sum().float()}
optimizer = SGD(lr=0.0)
epochs    = 1
log_every = 1
END
}

# watch DATASET [OVERRIDE]...: leaves the first pixels in $corners, and the targets' sums in $sums.
watch() {
    expect 0 train watch.ini "data.train=$1" "${@:2}" -o watched --force
    corners=$(field loss watched/metrics.jsonl | sed 's/\.0\b//g')
    sums=$(field sum watched/metrics.jsonl | sed 's/\.0\b//g')
}

# stops WORDS DATASET [OVERRIDE]...
stops() {
    expect 1 train watch.ini "data.train=$2" "${@:3}" -o stopped --force
    holds "$stderr" "$1"
}

# ---- ImageFolder ----

@test "classes sort bytewise, size the model and travel with it" {
    mv photos/upper photos/Upper
    tch train -q net.ini -o run
    watch 'ImageFolder("photos")'
    equal "$sums" "0 0 1 1 2 2"
    rm -r photos
    equal "$(tch infer run/model.bin "$IMAGES"/{lower,upper}.png | cut -f2 | paste -sd ' ')" "lower Upper"
}

@test "litter is skipped; odd names, deep files and links are read, and loops are not" {
    mkdir -p photos/{.ipynb_checkpoints,__MACOSX,top/.ipynb_checkpoints,top/deep,runs/net} elsewhere
    echo litter | tee photos/{,top/}{.DS_Store,._x.jpg,Thumbs.db,notes.txt} photos/top/old.bmp
    for copy in .ipynb_checkpoints/x.png __MACOSX/x.png top/.ipynb_checkpoints/x.png loose.png \
        top/png-in-disguise.jpg top/deep/bare ../elsewhere/x.png; do
        cp "$IMAGES/top.png" "photos/$copy"
    done
    cp "$IMAGES/top.jpg" photos/top/X.JPG
    ln -s .. photos/top/loop
    ln -s ../elsewhere photos/zebra
    mkfifo photos/top/pipe.png
    watch 'ImageFolder("photos")'
    equal "$sums" "0 0 1 1 1 1 1 2 2 3"
    holds "$stderr" "skipped 1 file under"
    holds "$stderr" "that no class's folder holds"
}

@test "every kind of image comes upright and converted, in training and inference alike" {
    mkdir -p kinds/{flags,grey}
    cp "$FORMATS"/{palette.png,turned.{png,jpg,webp},clear.webp,progressive.jpg,cmyk.jpg} kinds/flags
    cp "$FORMATS/grey16.png" kinds/grey
    # The last pixel is blue, which is 29 in grey; as the turned ones are stored, it is red.
    watch 'ImageFolder("kinds")' args.channels=1 data.task=regress 'data.transform=[Resize([8, 16])]' \
        'model.forward(image)=(image[:, 0, -1, -1] * 255).round() + w'
    equal "$corners" "29 29 29 29 29 29 29 255"
    same "$(tch infer -q watched/model.bin kinds | cut -f2 | sed 's/\.0$//' | paste -sd ' ')" "$corners"
}

@test "a validation folder may lack a class, but may not have another" {
    mkdir -p held/lower
    cp -r photos/upper held
    expect 0 train -q net.ini 'data.valid=ImageFolder("held")' -o run
    close "$(field valid_accuracy <<<"$output")" 1
    mv held/upper held/Upper
    expect 1 train -q net.ini 'data.valid=ImageFolder("held")' -o other
    holds "$stderr" "'Upper' is not one of the model's classes (lower, top, upper); did you mean 'upper'?"
}

@test "a class is the same however its name is encoded, and no name breaks a table" {
    mv photos/top photos/$'t\xeate' && mv photos/upper photos/$'up\tper\n'
    tch train -q net.ini -o run
    equal "$(tch infer run/model.bin "$IMAGES/top.png" | cut -f 2)" tête
    expect 0 eval run/model.bin photos
    holds "$output" $'\nup?per?  '
    holds "$(tch check net.ini)" $'\nup?per?  '
    for name in tête $'te\xcc\x82te'; do
        rm -rf held && mkdir -p "held/$name" && cp "$IMAGES/top.png" "held/$name"
        close "$(tch eval run/model.bin held --json | field accuracy)" 1
    done
    mv held/* held/tete
    expect 1 eval run/model.bin held
    holds "$stderr" "'tete' is not one of the model's classes"
}

@test "for a model whose labels are bare numbers, a folder's number is its label" {
    make_classifier
    tch train -q stripes.ini data.classes=None -o run
    mkdir held && cp -r photos/upper held/1 && cp -r photos/lower held/2
    expect 0 eval run/model.bin held --json
    equal "$(field accuracy <<<"$output")|$stderr" "1.0|"
    mv held/2 held/3
    refused 1 "from 0 to 2" eval run/model.bin held
    expect 0 eval run/model.bin photos
    holds "$stderr" "the model has no class names, so the folders in photos are numbered"
    # Weights from elsewhere get the folders in torchvision's order.
    tch export --torch run -o weights.pt
    cp -r photos/top held/0
    expect 0 eval net.ini -w weights.pt held --json 'data.transform=[Normalize([0.3], [0.4])]'
    close "$(field accuracy <<<"$output")" 1
}

@test "classes that the config gives set the labels" {
    watch 'ImageFolder("photos")' 'data.classes=["upper", "spare", "lower", "top"]'
    equal "$sums" "2 2 3 3 0 0"
}

@test "a damaged image is named, and skip_bad goes on without it" {
    head -c 50 "$IMAGES/top.png" >photos/top/cut.png
    expect 1 train net.ini -o run
    holds "$stderr" "photos/top/cut.png: the PNG image is damaged"
    holds "$stderr" "skip_bad=True"
    expect 0 train net.ini 'data.train=ImageFolder("photos", skip_bad=True)' -o skipped
    holds "$stderr" "cut.png"
}

@test "the usual slips get their cure" {
    mkdir -p parts outer
    cp -r photos parts/train && cp -r photos parts/val && cp -r photos outer
    stops "parts/train to train on" 'ImageFolder("parts")'
    stops "outer/photos, which holds more" 'ImageFolder("outer")'
    stops "put each class's in a folder of its own" 'ImageFolder("photos/top")'
    stops "cannot read the folder" 'ImageFolder("absent")'
    rm photos/top/*
    stops "photos/top holds no PNG, JPEG or WebP images; add some" 'ImageFolder("photos")'
    rm -r photos/{top,upper}
    stops "only one class, 'lower'; add a folder" 'ImageFolder("photos")'
}

@test "a model that needs no labels takes a folder without classes" {
    printf '%s\n' '[inputs]' 'image = float32[batch, 1, 4, 4]' '[model]' 'conv = Conv2d(1, 1, 1)' \
        '[data]' 'train = ImageFolder("photos/top")' 'task = regress' '[train]' 'steps = 2' \
        'loss(output, image) = F.mse_loss(output, image)' 'optimizer = SGD(lr=0.1)' >copy.ini
    expect 0 train -q copy.ini
    equal "$(field step <<<"$output")" 2
}

# ---- Segmentation ----

# pairs MASK...: a folder of images, and one of these masks under the same stems.
pairs() {
    mkdir -p images masks
    for mask; do
        cp "$IMAGES/top.jpg" "images/$mask.jpg"
        cp "$MASKS/mask_$mask.png" "masks/$mask.png"
    done
}
PAIRS='Segmentation("images", "masks")'

@test "a mask keeps its palette indices or grey values" {
    pairs palette 16 rgba
    watch "$PAIRS"
    equal "$sums" "1032 1032 1032"
}

@test "masks of only 0 and 255 have two classes, unless there are more" {
    pairs white
    watch "$PAIRS"
    equal "$sums" 4
    holds "$stderr" "255 is read as class 1"
    pairs palette
    watch "$PAIRS"
    equal "$sums" "1032 1020"
}

@test "a mask that holds no indices, or has another size, is named with the cure" {
    pairs palette
    cp "$MASKS/mask_colours.png" masks/palette.png
    stops "masks/palette.png: this mask holds colours, not class indices; save it" "$PAIRS"
    cp "$MASKS/mask_510.png" masks/palette.png
    stops "this mask holds the value 510" "$PAIRS"
    cp "$IMAGES/top.jpg" masks/palette.png
    stops "this is not a PNG image" "$PAIRS"
    cp "$FORMATS/palette.png" masks/palette.png
    stops "masks/palette.png is 8 high and 16 wide" "$PAIRS"
}

@test "what is unpaired is named, and skip_bad leaves it out" {
    pairs palette 16
    mv masks/16.png masks/16_mask.png
    stops "images/16.jpg has no mask, and" "$PAIRS"
    holds "$stderr" "masks/16_mask.png has no image"
    watch 'Segmentation("images", "masks", skip_bad=True)'
    equal "$sums" 1032
    holds "$stderr" "skipped what is unpaired"
    cp images/palette.{jpg,jpeg}
    stops "have one stem" "$PAIRS"
}

@test "a segmenter learns its masks, and ignores 255" {
    pairs palette
    printf '%s\n' '[inputs]' 'image = float32[batch, 1, 4, 4]' '[model]' \
        'scores = Parameter(torch.zeros(len(data.classes), 4, 4))' 'forward(image) = scores + image' \
        '[data]' "train = $PAIRS" "valid = $PAIRS" 'classes = ["sky", "sea", "sand"]' \
        '[train]' 'loss = CrossEntropyLoss()' 'optimizer = AdamW(lr=1)' 'epochs = 5' >segment.ini
    expect 0 train -q segment.ini
    true_that "$(field valid_loss <<<"$output") < 0.01"
}

# ---- CIFAR10 ----

# record LABEL RED GREEN BLUE
record() {
    bytes "$1"
    for level in "${@:2}"; do head -c 1024 /dev/zero | tr '\0' "\\$(printf %03o "$level")"; done
}

@test "CIFAR-10 is read in order, in colour or grey, with its class names" {
    mkdir cifar-10-batches-bin
    for i in 1 2 3 4 5; do record "$i" "$i" 0 0 >"cifar-10-batches-bin/data_batch_$i.bin"; done
    record 9 200 100 50 | tee -a cifar-10-batches-bin/{data_batch_2,test_batch}.bin >/dev/null
    watch 'CIFAR10(".")'
    equal "$corners|$sums" "1 2 200 3 4 5|1 2 9 3 4 5"
    watch 'CIFAR10("cifar-10-batches-bin", train=False)' args.channels=1 \
        'model.w=Parameter(torch.zeros(1)) if data.classes[9] == "truck" else None'
    equal "$corners|$sums" "124|9"
    record 10 0 0 0 >>cifar-10-batches-bin/test_batch.bin
    stops "test_batch.bin: row 2 has the label 10" 'CIFAR10(".", train=False)'
    echo >>cifar-10-batches-bin/data_batch_3.bin
    stops "data_batch_3.bin is cut short" 'CIFAR10(".")'
    stops "has no data_batch_1.bin; give the folder" 'CIFAR10("photos")'
}

@test "so is its pickled version" {
    cp "$MASKS/test_batch" .
    watch 'CIFAR10(".", train=False)' args.channels=1
    equal "$corners|$sums" "18|7"
    head -c 3000 "$MASKS/test_batch" >test_batch
    stops "test_batch is cut short" 'CIFAR10(".", train=False)'
}

# ---- WebDataset ----

# shard-08.tar to shard-10.tar, which hold the photos, one class each.
shards() {
    local label=0 class copy
    for class in lower top upper; do
        for copy in 1 2; do echo $label >"photos/$class/$copy.cls"; done
        tar -cf "shard-$(printf %02d $((label + 8))).tar" -C photos "$class"/{1.cls,2.png,1.png,2.cls}
        label=$((label + 1))
    done
}
SHARDS='WebDataset("shard-{08..10}.tar")'

@test "shards, plain or compressed, train the weights that the folder does" {
    shards
    tch train -q net.ini -o folder
    tch train -q net.ini "data.train=$SHARDS" 'data.classes=["a", "b", "c"]' -o plain
    same_weights folder plain
    gzip shard-09.tar
    tch train -q net.ini 'data.train=WebDataset("shard-{08.tar,09.tar.gz,10.tar}")' \
        'data.classes=["a", "b", "c"]' -o mixed
    same_weights folder mixed
}

@test "labels may be names, and other members and long names do no harm" {
    local long
    printf -v long 'é%0150d' 0
    mkdir -p "set/$long"
    cp "$IMAGES/top.png" "set/$long/a.PNG" && cp "$IMAGES/lower.png" set/b.png
    cp "$IMAGES/top.png" set/b.depth.png
    printf 'zebra\r\n' >"set/$long/a.cls" && printf '\xef\xbb\xbfant' >set/b.cls
    echo litter | tee set/{._b.png,b.json,README}
    tar --format=pax --sort=name -cf set.tar -C set .
    watch 'WebDataset("set.tar")'
    equal "$corners|$sums" "0 255|0 1"
}

@test "there may be more shards than descriptors" {
    shards
    for i in {1..60}; do ln -s shard-09.tar "many-$i.tar"; done
    (
        ulimit -n 40
        watch 'WebDataset("many-{1..60}.tar")' data.batch_size=120
        equal "$sums" 120
    )
}

@test "a fault in a shard is named" {
    shards
    stops "shard-11.tar: No such file" 'WebDataset("shard-{08..11}.tar")'
    stops "net.ini is damaged or is not a tar archive" 'WebDataset("net.ini")'
    head -c 1560 shard-08.tar >cut.tar
    stops "cut.tar is damaged" 'WebDataset("cut.tar")'
    tar -cf shard-09.tar -C photos top/1.png
    stops "shard-09.tar: top/1.png has no .cls file" "$SHARDS"
    tar -cf shard-09.tar -C photos top/1.cls
    stops "shard-09.tar: the sample 'top/1' has no image" "$SHARDS"
    watch 'WebDataset("shard-{08..10}.tar", skip_bad=True)'
    equal "$sums" "0 0 2 2"
    : >photos/top/1.png
    tar -cf shard-09.tar -C photos top/1.{png,cls}
    stops "shard-09.tar: top/1.png: the file is empty" "$SHARDS"
}

# ---- tch init ----

@test "the first config for a folder trains as it stands, and its model predicts" {
    mkdir parts
    cp -r photos parts/train && cp -r photos parts/val
    tch init parts >first.ini
    holds "$(<first.ini)" "6 grey images in 3 classes"
    holds "$(<first.ini)" 'valid = ImageFolder(root + "/val"'
    tch train -q first.ini
    equal "$(tch infer runs/first "$IMAGES"/{lower,top}.png | cut -f2 | paste -sd ' ')" "lower top"
}

@test "an ONNX file has the classes, and the transforms that come before its graph" {
    tch init photos >first.ini
    tch train -q first.ini train.epochs=1
    tch export --onnx runs/first -o first.onnx
    for words in '["lower", "top", "upper"]' '[Resize(size=' 'antialias=True)'; do
        grep -qF "$words" first.onnx
    done
    run ! grep -q 'Random\|Normalize(' first.onnx
}

@test "it follows the colours, the shapes and the balance, and passes over unlabelled tests" {
    mkdir -p parts/{train/{rare,usual},test}
    cp "$FORMATS/turned.jpg" parts/train/rare
    for copy in {1..6}; do cp "$FORMATS/palette.png" "parts/train/usual/$copy.png"; done
    cp "$IMAGES/top.png" parts/test
    expect 0 init parts
    for words in "7 colour images" "size  = [8, 16]" "sampler = balanced" "valid = 0.2" \
        "mean  = [0.50, 0.00, 0.50]"; do
        holds "$output" "$words"
    done
    tch train -q - train.epochs=1 -o run <<<"$output"
    refused 1 "put each class's in a folder of its own" init parts/test
    pairs palette
    mkdir scenes && mv images masks scenes
    refused 1 "Segmentation(images, masks)" init scenes
    mv scenes/images scenes/Img && mv scenes/masks scenes/GT
    refused 1 "holds Img/ and GT/, which are not two classes" init scenes
}

@test "parts may have longer names, but classes with such words are not parts" {
    mkdir parts things
    cp -r photos parts/seg_train && cp -r photos "parts/Test Set"
    expect 0 init parts
    holds "$output" 'train = ImageFolder(root + "/seg_train"'
    holds "$output" 'valid = ImageFolder(root + "/Test Set"'
    cp -r photos/top things/bullet_train && cp -r photos/lower things/test_tube
    holds "$(tch init things)" "4 grey images in 2 classes"
}
