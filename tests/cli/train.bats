#!/usr/bin/env bats
# tch train: what it computes.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_regression
}

@test "a classifier learns, and the last line of metrics is all that stdout gets" {
    expect 0 train stripes.ini -o run
    equal "$output" "$(tail -1 run/metrics.jsonl)"
    equal "$(field step run/metrics.jsonl)" "6 12 18 24"
    equal "$(field epoch run/metrics.jsonl)" "1 2 3 4"
    equal "$(field best_step run/metrics.jsonl)" 24
    close "$(field valid_accuracy <<<"$output")" 1
    true_that "$(field valid_loss <<<"$output") < 0.1"
}

@test "SGD takes the steps that the formula gives, and [batch] is not broadcast against [batch, 1]" {
    # The loss is 7.5 (w - 2)^2, so a step adds 0.15 (2 - w).
    expect 0 train line.ini -o run
    read -r first second < <(field loss run/metrics.jsonl)
    close "$first" 30
    close "$second" "7.5 * 1.7 ^ 2"
    expect 0 infer run x.npy
    close "${lines[0]#*"$TAB"}" "0.3 + 0.15 * 1.7"
}

@test "a line of metrics has the mean over the samples since the last" {
    expect 0 train line.ini data.batch_size=3 train.log_every=2 'train.optimizer=SGD(lr=0.0)'
    close "$(field loss <<<"$output")" 30
}

@test "the number of threads changes no bit" {
    local threads
    for threads in 1 2 5; do
        expect 0 train stripes.ini -o $threads --threads $threads \
            'model.relu=Sequential(BatchNorm1d(width), ReLU(), Dropout(0.2))'
        cmp 1/last.pt $threads/last.pt
    done
}

@test "the seed and shuffling change the result" {
    tch train -q stripes.ini -o plain
    tch train -q stripes.ini -o seeded train.seed=1
    tch train -q stripes.ini -o ordered data.shuffle=False
    differ plain/model.bin seeded/model.bin
    differ plain/model.bin ordered/model.bin
}

@test "steps run on into further epochs, and drop_last shortens an epoch" {
    expect 0 train stripes.ini train.steps=8 data.batch_size=10 -o kept
    equal "$(field step kept/metrics.jsonl)|$(field epoch kept/metrics.jsonl)" "5 8|1 2"
    expect 0 train stripes.ini train.steps=8 data.batch_size=10 data.drop_last=True -o dropped
    equal "$(field step dropped/metrics.jsonl)" "4 8"
}

@test "valid_every and log_every count steps" {
    expect 0 train stripes.ini train.valid_every=10 train.log_every=7 -o run
    equal "$(field step run/metrics.jsonl)" "7 10 14 20 21 24"
    equal "$(grep valid_loss run/metrics.jsonl | field step)" "10 20 24"
}

@test "a schedule moves each epoch, or each step in a run given in steps" {
    local settings=(line.ini data.batch_size=2 'train.optimizer=SGD(lr=2**-7)'
        'train.scheduler=StepLR(1, gamma=0.5)')
    local each_step="0.0078125 0.00390625 0.001953125 0.0009765625"
    local each_epoch="0.0078125 0.0078125 0.00390625 0.00390625"
    tch train -q "${settings[@]}" -o a train.epochs=2
    tch train -q "${settings[@]}" -o b train.steps=4
    tch train -q "${settings[@]}" -o c train.epochs=2 train.scheduler_interval=step
    tch train -q "${settings[@]}" -o d train.steps=4 train.scheduler_interval=epoch
    equal "$(field lr a/metrics.jsonl)" "$each_epoch"
    equal "$(field lr b/metrics.jsonl)" "$each_step"
    equal "$(field lr c/metrics.jsonl)" "$each_step"
    equal "$(field lr d/metrics.jsonl)" "$each_epoch"
}

@test "the optimiser may use the run's length" {
    expect 0 train stripes.ini 'train.optimizer=SGD(lr=(total_steps * 100 + steps_per_epoch * 10 + epochs) / 1e6)'
    close "$(field lr <<<"$output")" 0.002464
}

@test "a schedule that is too short is refused before the first step" {
    refused 2 "total_steps=5): the schedule ends after 5 steps" train stripes.ini -o run 'train.scheduler=OneCycleLR(0.1, total_steps=5)'
    [[ ! -e run ]]
}

@test "a loss body takes its arguments by name, and a dict's other terms are logged" {
    sed -i '/^loss/d' line.ini
    cat >>line.ini <<'END'
loss(step, x, target, model, output) =
    {"seen": x.sum(), "loss": F.mse_loss(output, target), "w": model.w, "done": step}
END
    expect 0 train line.ini
    close "$(field loss <<<"$output")" "7.5 * 1.7 ^ 2"
    close "$(field w <<<"$output")" 0.3
    equal "$(field seen <<<"$output") $(field "done" <<<"$output")" "10.0 1.0"
}

@test "a loss that takes no target needs none, and sees the inputs after the transforms" {
    npz bare.npz 'x = float32[batch, 1]'
    refused 2 "the loss needs a target, and bare.npz has none" train line.ini 'data.train=Tensors("bare.npz")'
    expect 0 train line.ini 'data.train=Tensors("bare.npz")' train.steps=1 \
        'data.transform=[Normalize(0, 0.5)]' 'train.loss(output, x)=F.mse_loss(output, x)'
    close "$(field loss <<<"$output")" 30
}

@test "a loss body gets the model's tuple or dict" {
    expect 0 train line.ini 'model.forward(x)=(x, w * x)' \
        'train.loss(output, target)=F.mse_loss(output[1], target)'
    close "$(field loss <<<"$output")" "7.5 * 1.7 ^ 2"
    expect 0 train line.ini 'model.forward(x)={"copy": x, "y": w * x}' \
        'train.loss(output, target)=F.mse_loss(output["y"], target)'
    close "$(field loss <<<"$output")" "7.5 * 1.7 ^ 2"
}

@test "with no loss, labels get cross-entropy and values the squared error" {
    local config
    for config in stripes.ini line.ini; do
        expect 0 train $config
        local given=$output
        sed -i '/^loss/d' $config
        expect 0 train $config
        equal "$output" "$given"
    done
}

@test "a loss must be one number that depends on a parameter" {
    refused 2 "end it with .mean()" train line.ini 'train.loss(output, target)=output - target'
    refused 2 "depends on no parameter" train line.ini 'train.loss(target)=target.sum()'
    refused 2 'with the key "loss"' train line.ini 'train.loss(output)={"cost": output.sum()}'
    refused 2 "the name 'lr'" train line.ini 'train.loss(output)={"loss": output.sum(), "lr": output.sum()}'
}

@test "weights start a run at step 0" {
    tch train -q line.ini -o first train.steps=1
    expect 0 train line.ini train.steps=1 train.weights=first/last.pt
    equal "$(field step <<<"$output")" 1
    close "$(field loss <<<"$output")" "7.5 * 1.7 ^ 2"
}

@test "weights that do not fit have each mismatch listed" {
    tch export -q --torch net.ini args.width=5 'model.extra=Linear(3, 3, bias=False)' -o other.pt
    expect 1 train stripes.ini train.weights=other.pt 'model.norm=LayerNorm(3, bias=False)'
    holds "$stderr" "other.pt: hidden.weight is [5, 16], but the model's is [8, 16]"
    holds "$stderr" "other.pt: head.weight is [3, 5], but the model's is [3, 8]"
    holds "$stderr" "other.pt: norm.weight is missing"
    holds "$stderr" "other.pt: extra.weight is not in the model"
    holds "$stderr" "in the 5 places above"
}

@test "a last batch of one sample is dropped, with a notice, only for BatchNorm" {
    expect 0 train stripes.ini data.batch_size=47 train.epochs=1
    equal "$(field step <<<"$output")" 2
    expect 0 train stripes.ini data.batch_size=47 train.epochs=1 'model.relu=BatchNorm1d(width)'
    equal "$(field step <<<"$output")" 1
    holds "$stderr" "dropping the last batch"
}

@test "validation keeps a last batch of one sample, even with BatchNorm" {
    expect 0 train stripes.ini -o run data.batch_size=14 train.epochs=1 'model.relu=BatchNorm1d(width)'
    close "$(field valid_loss <<<"$output")" "$(tch eval --json run data.batch_size=15 | field loss)"
}

@test "a sequence model gets an accuracy over its positions, and keeps its length free" {
    npy x.npy '4, 3' 0 1 2 1 2 3 2 3 0 3 0 1
    npy target.npy '4, 3' 1 2 3 2 3 0 3 0 1 0 1 2
    npz next.npz 'x = int64[batch, time]' 'target = int64[batch, time]'
    cat >next.ini <<'END'
[inputs]
x = int64[batch, time]
[model]
embed = Embedding(4, 4)
[data]
train = Tensors("next.npz")
valid = Tensors("next.npz")
[train]
loss(output, target) = F.cross_entropy(output.flatten(0, 1), target.flatten())
optimizer = Adam(lr=0.3)
steps = 20
END
    expect 0 train next.ini -o run
    close "$(field valid_accuracy <<<"$output")" 1
    expect 0 eval run/model.bin next.npz
    equal "${lines[1]}" "accuracy${TAB}1"
    npy longer.npy '1, 5' 0 1 2 3 0
    expect 0 infer run/model.bin longer.npy
    equal "$(wc -w <<<"$output")" 21
}

@test "patterns that have lost their quotes get their cure" {
    refused 2 "put each pattern in quotes" train stripes.ini 'train.freeze=[head.*]'
}

@test "CyclicLR moves each step, even in a run given in epochs" {
    tch train -q stripes.ini -o run train.{epochs,log_every}"=1" 'train.scheduler=CyclicLR(0.25, 0.75, 2)'
    equal "$(field lr run/metrics.jsonl)" "0.25 0.5 0.75 0.5 0.25 0.5"
}

@test "habits from PyTorch get their cure" {
    refused 2 "first argument itself" train line.ini 'train.optimizer=Adam(model.parameters(), lr=1)'
    refused 2 "first argument itself" train line.ini 'train.scheduler=StepLR(optimizer, 1)'
    refused 2 'write Tensors("line.npz")' train line.ini data.train=line.npz
    refused 2 "write train.epochs=3" train line.ini epochs=3
    refused 2 "belongs in the optimizer" train line.ini train.lr=0.1
    refused 2 "belongs in [data]" train line.ini train.batch_size=2
    refused 2 "did you mean 'epochs'" inspect line.ini train.epocs=3
    same "$(tch train -q line.ini 'data.transform=Compose([ToTensor()])')" "$(tch train -q line.ini)"
}

@test "a bad index in an override is reported with no line number" {
    local loss='train.loss(output, step)=output[step + 4].sum()'
    refused 1 "$loss: index 4 is out of range" train line.ini -q "$loss"
}

@test "a loss and a metric read the tensors that forward has left in attributes" {
    make_regression
    sed -i 's/^forward.*/forward(x) =\n    self.penalty = (w - 3).square().sum()\n    w * x/' line.ini
    expect 0 train line.ini -o kept 'train.loss(output, model)=model.penalty' \
        'metrics.twice(model)=2 * model.penalty' 'data.valid=Tensors("line.npz")'
    close "$(field loss kept/metrics.jsonl | awk '{print $2}')" 8.6436
    holds "$(cat kept/metrics.jsonl)" twice
    refused 2 "has no 'penalty'" train line.ini -o lost 'train.loss(model)=model.penalty'
}

# shellcheck disable=SC2016 # the messages quote a command
@test "data that is given in place of a config is pointed to tch init" {
    printf '%s\n' a,b 1,2 >table.csv
    refused 2 'table.csv:1:1: expected a [section]; if this file is data, `tch init FILE`' train table.csv
    mkdir pictures
    refused 2 'for data, `tch init pictures` writes one' train pictures
}

@test "--json is taken, and changes nothing" {
    same "$(tch train -q line.ini --json)" "$(tch train -q line.ini)"
}
