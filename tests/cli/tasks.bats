#!/usr/bin/env bats
# Tasks, their losses and metrics, a regression's units, and `tch eval` on people's own data.

source "$BATS_TEST_DIRNAME/common.bash"

MASK=$ROOT/tests/data/images/mask_white.png

# config FILE INPUT LAYERS DATA: a short run of those layers on that dataset, with no loss named.
config() {
    printf '%s\n' '[inputs]' "x = $2" '[model]' "net = Sequential($3)" '[data]' "train = $4" \
        "valid = $4" '[train]' 'optimizer = Adam(lr=0.1)' 'steps = 100' 'valid_every = 100' >"$1"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    local class
    for class in lower top upper; do
        mkdir -p "photos/$class" && cp "$IMAGES/$class.png" "photos/$class"
    done
    config photos.ini 'float32[batch, 1, 4, 4]' 'Flatten(), Linear(16, 3)' 'ImageFolder("photos")'
    tch train -q photos.ini -o seer 'data.transform=[CenterCrop(4)]' >seer.json

    # The price is 200,000 + 1,000 times the size, give or take 500.
    awk 'BEGIN { print "size,price"; for (i = 0; i < 20; i++)
        print i + 0.5 "," 200000 + 1000 * i + (i % 2 ? 500 : -500) }' >houses.csv
    config houses.ini 'float32[batch, 1]' 'Linear(data.features, 1)' 'CSV("houses.csv")'
    printf '%s\n' '[metrics]' 'mae = MAE()' 'mean(output) = output.mean()' 'l1 = L1Loss()' >>houses.ini
    tch train -q houses.ini -o valuer >valuer.json

    npy x.npy '4, 2' 0 0 0 1 1 0 1 1
    config flags.ini 'float32[batch, 2]' 'Linear(2, 2)' 'Tensors("set.npz")'
}

# targets TYPE SHAPE BYTE...: set.npz, with that target for the four rows of x.npy.
targets() {
    npy target.npy "${@:2}"
    npz set.npz 'x = float32[batch, 2]' "target = $1"
}

task_of() {
    tch export --onnx "$1" -o - | grep -aoE 'classify|multilabel|segment|regress|generate'
}

# metric NAME: its number, from the lines of `tch eval` on standard input.
metric() {
    awk -F '\t' -v name="$1" '$1 == name { print $2 }'
}

near() {
    true_that "(($1) - ($2)) ^ 2 <= ($3) ^ 2"
}

# ---- Tasks ----

@test "the task follows from the target, and picks the loss and the metrics" {
    targets 'int64[batch, 2]' '4, 2' 0 0 0 1 1 0 1 1
    expect 0 train -q flags.ini -o flags
    equal "$(task_of flags/model.bin) $(task_of flags/last.pt)" "multilabel multilabel"
    close "$(field valid_f1 <<<"$output")" 1
    close "$(tch eval flags --json | field loss)" \
        "$(tch eval flags --json 'train.loss=BCEWithLogitsLoss()' | field loss)"

    expect 0 train -q flags.ini -o values data.task=regress
    equal "$(task_of values)" regress
    near "$(field valid_rmse <<<"$output")" 0 0.05

    targets 'int64[batch]' 4 0 0 1 1
    expect 0 train -q flags.ini -o logit 'model.net=Linear(2, 1)'
    equal "$(task_of logit)" classify
    close "$(field valid_accuracy <<<"$output")" 1
}

@test "a model that takes no target is a regression" {
    targets 'int64[batch]' 4 0 0 1 1
    expect 0 train -q flags.ini -o copier 'train.loss(output, x)=F.mse_loss(output, x)'
    equal "$(task_of copier)" regress
    lacks "$output" rmse
}

@test "a target that does not suit the task is refused" {
    targets 'int64[batch]' 4 0 1 2 1
    refused 1 "row 3 has the label 2" train flags.ini 'model.net=Linear(2, 1)' data.task=classify
    refused 2 "write task = classify" train flags.ini 'model.net=Linear(2, 3)' data.task=regress
}

@test "a metric that does not suit the task is refused before training" {
    refused 2 "F1 needs a target of classes" train houses.ini 'metrics.f=F1()' -o run
    refused 2 "RMSE needs a target of values" train photos.ini 'metrics.e=RMSE()' -o run
    refused 2 "at least top_k classes" train photos.ini 'metrics.a=Accuracy(top_k=4)' -o run
    refused 2 "one of two classes" train photos.ini 'metrics.f=F1(average="binary")' -o run
    refused 2 "the name 'loss'" train photos.ini 'metrics.loss=F1()' -o run
    [[ ! -e run ]]
}

# ---- Units ----

@test "a regression's loss is in standard units, and its metrics are in the target's" {
    true_that "$(field valid_loss valuer.json) < 0.01"
    near "$(field valid_rmse valuer.json)" 500 20
    near "$(field valid_mae valuer.json)" 500 20
    near "$(field valid_l1 valuer.json)" "$(field valid_mae valuer.json)" 0.01
    near "$(field valid_mean valuer.json)" 209500 100
}

@test "a checkpoint and bytecode agree on a regression, without its training data" {
    mv houses.csv other.csv
    local wanted name model
    for model in valuer/best.pt valuer/model.bin; do
        expect 0 eval $model other.csv
        for name in loss rmse; do
            wanted=$(field valid_$name valuer.json)
            near "$(metric $name <<<"$output")" "$wanted" "$wanted / 1e4"
        done
    done
    same "$(paste other.csv | tch eval valuer/model.bin -)" "$output"
}

@test "load() gives a regression's units, and a checkpoint's copy needs no data" {
    npy x.npy '1, 1' 0
    local wanted source
    wanted=$(tch infer valuer/model.bin x.npy | cut -f2)
    near "$wanted" 209500 100
    for source in best.pt model.bin; do
        config outer.ini 'float32[batch, 1]' "load('valuer/$source')" 'Tensors("set.npz")'
        close "$(tch infer outer.ini x.npy | cut -f2)" "$wanted"
        cp x.npy target.npy && npz set.npz 'x = float32[batch, 1]' 'target = float32[batch, 1]'
        tch train -q outer.ini -o outer --force 'train.optimizer=SGD(lr=0)' train.steps=1
        mv houses.csv hidden.csv
        close "$(tch infer outer/last.pt x.npy | cut -f2)" "$wanted"
        mv hidden.csv houses.csv
    done
}

@test "a loaded regression goes on training from where it was" {
    local source
    for source in best.pt model.bin; do
        expect 0 train -q houses.ini -o more --force "model.net=load('valuer/$source')" \
            'train.optimizer=SGD(lr=0)' train.steps=1
        near "$(field valid_rmse <<<"$output")" "$(field valid_rmse valuer.json)" 0.1
    done
}

@test "a loss of rates gets the target as it is" {
    npy x.npy '1, 1' 0
    printf '%s\n' size,visits 1.5,1.5 2.5,2.5 3.5,3.5 >visits.csv
    config visits.ini 'float32[batch, 1]' 'Linear(1, 1), Softplus()' 'CSV("visits.csv")'
    expect 0 train -q visits.ini -o visits 'train.loss=PoissonNLLLoss(log_input=False)'
    near "$(tch infer visits/last.pt x.npy | cut -f2)" 2.5 0.2
    near "$(tch infer visits/model.bin x.npy | cut -f2)" 2.5 0.2
}

# ---- tch eval ----

@test "a folder that lacks a class is labelled by the model's names" {
    mkdir -p test/upper test/top
    cp "$IMAGES/upper.png" "$IMAGES/top.png" test/upper
    cp "$IMAGES/top.png" test/top
    expect 0 eval seer/model.bin test
    equal "$(sed 1d <<<"$output")" "accuracy${TAB}0.666667
samples${TAB}3

class  precision  recall      f1  support
lower     0.0000  0.0000  0.0000        0
top       0.5000  1.0000  0.6667        1
upper     1.0000  0.5000  0.6667        2

true \\ predicted  lower  top  upper
lower                 0    0      0
top                   0    1      0
upper                 0    1      1"
    same "$(tch eval seer test)" "$output"

    expect 0 eval seer test --json
    holds "$output" '"confusion_matrix": [[0, 0, 0], [0, 1, 0], [0, 1, 1]]'
    holds "$output" '"confusions": [{"true": "upper", "predicted": "top", "count": 1}]'
    holds "$output" '{"class": "top", "precision": 0.5, "recall": 1.0, "f1": 0.66'
}

@test "images are cropped as in training, whether a folder or a config gives them" {
    local class
    class=$(tch infer seer "$IMAGES/wide.png" | cut -f2)
    mkdir -p "test/$class" && cp "$IMAGES/wide.png" "test/$class"
    printf '%s\n' '[data]' 'valid = ImageFolder("test")' >test.ini
    expect 0 eval seer/model.bin test
    equal "$(metric accuracy <<<"$output")" 1
    same "$(tch eval seer/model.bin test.ini)" "$output"
}

@test "many classes get top5, and their commonest confusions" {
    npy x.npy 4 3 3 7 9
    npy target.npy 4 20 20 1 9
    npz many.npz 'x = int64[batch]' 'target = int64[batch]'
    model many.ini 'int64[batch]' 'F.one_hot(x, 21).float()'
    expect 0 eval many.ini many.npz
    equal "$(metric top5 <<<"$output")" 0.75
    equal "$(tail -3 <<<"$output" | tr -s ' ' | paste -sd ,)" "true predicted count,20 3 2,1 7 1"
}

@test "a text is measured by its perplexity, with no table of tokens" {
    yes abc | head -20 >letters.txt
    config letters.ini 'int64[batch, time]' 'Embedding(data.vocab, data.vocab)' \
        'Text("letters.txt", context=4, tokenizer="chars")'
    expect 0 train -q letters.ini -o writer 'train.loss=CrossEntropyLoss()'
    equal "$(task_of writer)" generate
    local wanted
    wanted=$(field valid_loss <<<"$output")
    expect 0 eval writer/model.bin letters.txt
    equal "$(cut -f1 <<<"$output" | paste -sd ' ')" "loss accuracy perplexity samples"
    close "$(metric perplexity <<<"$output")" "exp($wanted)"
}

@test "masks are found beside their images, and measured by IoU" {
    mkdir -p scenes/images scenes/masks
    cp "$MASK" scenes/images/a.png
    cp "$MASK" scenes/masks/a.png
    local channels
    for channels in 1 2; do
        config scenes.ini 'float32[batch, 1, height, width]' "Conv2d(1, $channels, 1)" \
            'Segmentation("scenes/images", "scenes/masks")'
        expect 0 train -q scenes.ini -o marker --force
        equal "$(task_of marker)" segment
        expect 0 eval marker/model.bin scenes
        equal "$(metric iou <<<"$output")" 1
        holds "$output" "recall     iou  support"
    done
    refused 1 "photos lacks the folders images and masks" eval marker photos
}

@test "data of another medium is refused, with what would do" {
    refused 1 "a table with the target's column" eval valuer photos
    refused 1 "a folder of images with a folder for each class" eval seer houses.csv
}
