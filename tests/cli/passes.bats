#!/usr/bin/env bats
# --print-passes and --no-passes, and that each example model gives the same with and without passes.

source "$BATS_TEST_DIRNAME/common.bash"

MOMENTUM='SGD(lr=0.01, momentum=0.9, weight_decay=0.01)'
# With the usual eps, Adam would make a whole step of a gradient that is only rounding.
ADAM='AdamW(lr=0.001, eps=1e-4)'
CLASSIFY='loss = CrossEntropyLoss()'
IMAGES_28='"image": torch.randn(8, 1, 28, 28)'
IMAGES_32='"image": torch.randn(8, 3, 32, 32)'
LABELS='"target": torch.randint(10, (8,))'

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    printf '%s\n' '[inputs]' 'x = float32[batch, 4]' '[model]' 'fc = Linear(4, 3)' \
        'forward(x) = (fc(x).relu() * 2).tanh()' >small.ini
    npy x.npy '1, 4' 1 2 3 4
}

@test "--print-passes shows the graph after each pass on stderr, and changes no result" {
    expect 0 infer small.ini x.npy x.npy -q
    local plain=$output
    expect 0 infer small.ini x.npy x.npy -q --print-passes
    equal "$output" "$plain"
    holds "$(after tracing)" '%1: float32[batch, 4] = input x'
    holds "$stderr" "# after widen: no change"
    holds "$(after 'lower products')" 'bias=@fc.bias, packed=True, paired=False, relu=True, ceiling=inf)  # small.ini:4 fc'
    holds "$(after fuse)" '
    t1 = mul(%2, 2)
    %3 = t2 = tanh(t1)
output output = %3'
    holds "$(after 'lay out')" '%3: float32[batch, 3] {in place} = chain(%2, 2)'
}

@test "work on the weights is kept only for a second batch, and gives the same bits either way" {
    printf '%s\n' '[inputs]' 'x = float32[batch, 3, 12, 12]' '[model]' \
        'net = Sequential(Conv2d(3, 32, 1), BatchNorm2d(32), Conv2d(32, 32, 3), Flatten(), Linear(3200, 5))' \
        'forward(x) = net(x)' >deep.ini
    tch calc 'torch.randn(1, 3, 12, 12)' -o one.npy
    expect 0 infer deep.ini one.npy -q --print-passes
    lacks "$stderr" "after hoist"
    local once=$output
    expect 0 infer deep.ini one.npy one.npy -q --print-passes
    holds "$stderr" "# the prologue after hoist"
    equal "${lines[0]}" "$once"
}

@test "it shows a training step's updates, and the subgraphs of control flow" {
    expect 0 train stripes.ini train.steps=1 -o run --print-passes
    holds "$stderr" "net.ini:9 hidden, backward"
    holds "$stderr" "update @head.weight = %"
    model branch.ini 'float32[batch, 4]' 'torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))'
    expect 0 infer branch.ini x.npy --print-passes
    after tracing | grep -q '^        %2: .*function=cos'
}

@test "--no-passes absorbs, hoists, fuses and overwrites nothing" {
    expect 0 infer small.ini x.npy x.npy -q --print-passes --no-passes
    holds "$(after 'lower products')" 'packed=False, paired=False, relu=False'
    equal "$(after fuse | grep -c 'chain(')" 4
    local absent
    for absent in simplify hoist bias= t2 'in place'; do
        lacks "$stderr" "$absent"
    done
}

# agrees MODEL DATA LOSS OPTIMIZER [OVERRIDE]...: in two steps, and then in inference with the weights
# and the statistics that they leave.
agrees() {
    tch calc "{$2}" --seed 1 -o data.npz
    printf '%s\n' "include = $ROOT/models/$1.ini" '[data]' 'train = Tensors("data.npz")' \
        'batch_size = 4' '[train]' "$3" "optimizer = $4" 'steps = 2' >model.ini
    tch train model.ini -q -o plain --no-passes "${@:5}" >plain.json
    tch train model.ini -q -o passed "${@:5}" >passed.json
    close "$(field loss passed.json)" "$(field loss plain.json)"
    moved_alike plain/config.ini plain passed 1e-3

    tch infer plain/model.bin data.npz -o plain.npy --no-passes
    tch infer plain/model.bin data.npz -o passed.npy
    expect 0 calc '(b - a).abs().max() / a.abs().max()' a=plain.npy b=passed.npy
    is_below 1e-5
}

@test "every example model has a test here" {
    local file
    for file in "$ROOT"/models/*.ini; do
        grep -q "^    agrees $(basename "$file" .ini) " "$BATS_TEST_FILENAME" || complain "$file has none"
    done
}

@test "the passes keep the results of mlp" {
    agrees mlp "$IMAGES_28, $LABELS" "$CLASSIFY" "$ADAM"
}

@test "the passes keep the results of pinn" {
    agrees pinn '"points": torch.rand(8, 2)' 'loss(output) = output.square().mean()' "$MOMENTUM"
}

@test "the passes keep the results of cnn" {
    agrees cnn "$IMAGES_28, $LABELS" "$CLASSIFY" "$MOMENTUM" args.width=16
}

# resnet CHANNELS: the overrides that leave it two stages, whose norms still see many numbers.
resnet() {
    overrides=(args.size=32 'model.layer3=Identity()' 'model.layer4=Identity()' "model.fc=Linear($1, 10)")
}

@test "the passes keep the results of resnet18" {
    resnet 128
    agrees resnet18 "$IMAGES_32, $LABELS" "$CLASSIFY" "$MOMENTUM" "${overrides[@]}" args.dropout=0.1
}

@test "the passes keep the results of resnet34" {
    resnet 128
    agrees resnet34 "$IMAGES_32, $LABELS" "$CLASSIFY" "$MOMENTUM" "${overrides[@]}" 'args.depths=[1, 2]'
}

@test "the passes keep the results of resnet50" {
    resnet 512
    agrees resnet50 "$IMAGES_32, $LABELS" "$CLASSIFY" "$MOMENTUM" "${overrides[@]}" 'args.depths=[2, 1]'
}

@test "the passes keep the results of mobilenet_v2" {
    agrees mobilenet_v2 "$IMAGES_32, $LABELS" "$CLASSIFY" "$MOMENTUM" args.size=32 args.classes=10 \
        'args.stages=[(32, 16, 1, 1, 1), (16, 24, 6, 2, 2)]'
}

@test "the passes keep the results of convnext" {
    agrees convnext "$IMAGES_32, $LABELS" "$CLASSIFY" "$ADAM" args.size=32 args.classes=10 \
        args.width=8 'args.depths=[1, 1, 1, 1]' args.dropout=0.2
}

@test "the passes keep the results of vit" {
    agrees vit "$IMAGES_32, $LABELS" "$CLASSIFY" "$ADAM" args.size=32 args.classes=10 args.patch=8 \
        args.width=32 args.num_heads=2 args.depth=2 args.dropout=0.1
}

@test "the passes keep the results of unet" {
    agrees unet "$IMAGES_32"', "target": torch.randint(2, (8, 32, 32))' "$CLASSIFY" "$MOMENTUM" \
        args.size=32 args.width=8 args.depth=2
}

@test "the passes keep the results of gpt" {
    agrees gpt '"tokens": torch.randint(256, (8, 24)), "target": torch.randint(256, (8, 24))' \
        'loss(output, target) = F.cross_entropy(output.flatten(0, 1), target.flatten())' "$ADAM" \
        args.width=64 args.heads=2 args.depth=2
}

@test "the passes keep the results of lstm" {
    agrees lstm '"sequence": torch.randn(8, 6, 8), '"$LABELS" "$CLASSIFY" "$ADAM" \
        args.features=8 args.width=32
}

@test "the passes keep the results of dlrm" {
    agrees dlrm '"dense": torch.randn(8, 13), "sparse": torch.randint(20, (8, 4)),
        "target": torch.randint(2, (8,)).float()' 'loss = BCEWithLogitsLoss()' "$MOMENTUM" \
        'args.categories=[20] * 4'
}

@test "the passes keep the results of fno" {
    agrees fno '"field": torch.randn(8, 21), "target": torch.randn(8, 21)' 'loss = MSELoss()' "$MOMENTUM" \
        args.width=8 args.modes=5 args.depth=2
}

@test "the passes keep the results of vae" {
    agrees vae '"image": torch.rand(8, 1, 28, 28)' 'loss(output, image) = (
        F.mse_loss(output["reconstruction"], image) + output["log_variance"].exp().mean())' "$ADAM" \
        args.width=32
}

@test "the passes keep the results of dcgan" {
    agrees dcgan '"x": torch.randn(8, 10)' 'loss(output, model) = model.discriminator(output).square().mean()' \
        "$MOMENTUM" args.latent=10 args.width=8
}

@test "the passes keep the results of gcn" {
    agrees gcn '"x": torch.randn(8, 64, 8), "target": torch.randint(4, (8, 64))' "$CLASSIFY" "$ADAM"
}
