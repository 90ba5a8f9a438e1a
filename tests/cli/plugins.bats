#!/usr/bin/env bats
# --plugin, with the op of examples/snake.c.

source "$BATS_TEST_DIRNAME/common.bash"

# plugin SOURCE LIBRARY
plugin() {
    ${CC:-cc} -std=c11 -O1 -Wall -Werror -shared -fPIC -fvisibility=hidden -I"$ROOT/include" \
        -Wl,--no-undefined "$1" -o "$2" -lm
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cp "$ROOT"/examples/snake.* .
    plugin snake.c snake.so
    eval "$(sed -n 's/^#  *\(tch calc .*\)/\1/p' snake.ini)"
    tch train -q snake.ini --plugin snake.so -o run --threads 1 >/dev/null
}

@test "the example learns its wave, to the same bits on more threads" {
    expect 0 train snake.ini --plugin snake.so -o again --threads 3
    true_that "$(field loss <<<"$output") < 0.001"
    cmp run/model.bin again/model.bin
}

@test "it takes the steps of its formula, and works with recomputation and autocast" {
    local formula='Snake.forward(x)=x + (alpha * x).sin() ** 2 / (alpha + 1e-9)'
    local short=(train snake.ini --plugin snake.so -q train.steps=20 'train.optimizer=SGD(lr=0.01)')
    local loss
    loss=$(tch "${short[@]}" | field loss)
    close "$(tch "${short[@]}" "$formula" | field loss)" "$loss"
    close "$(tch "${short[@]}" 'train.recompute=["snake"]' | field loss)" "$loss"
    true_that "($(tch "${short[@]}" train.precision=bfloat16 | field loss) / $loss - 1) ^ 2 < 1e-3"
}

@test "its gradients are the slopes of its kernel" {
    tch calc 'torch.tensor([0.005, 0])' -o e.npy
    expect 0 calc --plugin snake.so "(lambda f, x, a: torch.cat([
        torch.func.grad(f, 0)(x, a)[:, 0].sum()[None] - (f(x + e, a) - f(x - e, a)) / 0.01,
        torch.func.grad(f, 1)(x, a)[:1] - (f(x, a + e) - f(x, a - e)) / 0.01]).abs().max())(
        lambda x, a: torch.ops.demo.snake(x, a, 0.1).square().mean(),
        torch.linspace(-1, 2, 6).view(3, 2), torch.tensor([0.7, 1.3]))" e=e.npy
    is_below 1e-3
}

@test "bytecode, checkpoints and model files need the plugin, and say so" {
    tch infer run/model.bin x.npy --plugin snake.so -o y.npy
    expect 0 calc '(y - x - (2 * x).sin()).abs().max()' x=x.npy y=y.npy
    is_below 0.2
    refused 1 "version 1 of the custom op 'demo::snake'; name its library with --plugin" \
        infer run/model.bin x.npy
    refused 2 "torch.ops has no 'demo'; name the library of these custom ops with --plugin" \
        infer run/last.pt x.npy
}

@test "bytecode refuses another version of the op, and its checkpoint does not" {
    sed 's/version = 1/version = 2/' snake.c >newer.c
    plugin newer.c newer.so
    refused 1 "'demo::snake', and another is registered" infer run/model.bin x.npy --plugin newer.so
    tch export --bytecode run/last.pt --plugin newer.so -o newer.bin
    refused 1 "version 2 of the custom op" infer newer.bin x.npy --plugin snake.so
    refused 2 "newer.so: there is an op 'demo::snake' already" devices --plugin snake.so --plugin newer.so
    expect 0 inspect newer.bin --plugin newer.so --plugin ./newer.so
}

@test "ONNX refuses it by name" {
    expect 2 export --onnx run --plugin snake.so -o net.onnx
    holds "$stderr" "the op 'demo::snake'"
    [[ ! -e net.onnx ]]
}

@test "a plugin is a file that has the function, and is not searched for" {
    refused 1 "cannot open the plugin ./libm.so.6" devices --plugin libm.so.6
    refused 1 "cannot open the plugin ./snake.ini" devices --plugin snake.ini
    echo 'int nothing;' >empty.c
    plugin empty.c empty.so
    refused 1 "empty.so is no plugin" devices --plugin empty.so
}

@test "a profile names it, and its rule speaks at the line of the call" {
    expect 0 bench snake.ini --plugin snake.so --profile --seconds 0.01
    holds "$output" snake
    refused 2 "demo::snake needs float32[n, c] and float32[c]" \
        check snake.ini --plugin snake.so 'model.snake=Snake(15)'
    holds "$stderr" snake.ini:11:
}
