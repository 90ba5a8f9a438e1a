#!/usr/bin/env bats
# libtch-mobile, on this processor and on an emulated aarch64. `make mobile-tests` builds for these.

source "$BATS_TEST_DIRNAME/common.bash"

BUILT=${TCH%/*}
ARM=$BUILT/mobile/aarch64
CROSS=aarch64-linux-gnu
MODELS=(resnet18 mobilenet_v2 vit gpt lstm flow doubles classifier static dynamic int4)

# ship NAME INPUT MODEL [OVERRIDE]...: NAME.bin, an input for it, and what tch itself answers.
ship() {
    tch export --bytecode "${@:3}" -q -o "$1.bin"
    tch calc "$2" --seed 1 -o "$1.in.npy"
    tch infer "$1.bin" "$1.in.npy" --device cpu -q -o "$1.out.npy"
}

# shrink NAME SHIPPED OPTION...: the same for a quantised copy of a model that was shipped.
shrink() {
    tch quantize "$2.bin" "${@:3}" --device cpu -q -o "$1.bin" >/dev/null
    cp "$2.in.npy" "$1.in.npy"
    tch infer "$1.bin" "$1.in.npy" --device cpu -q -o "$1.out.npy"
}

ship_examples() {
    local images='torch.randn(3, 3, 32, 32)' small=(args.size=32 args.classes=10)
    ship resnet18 "$images" "$ROOT/models/resnet18.ini" args.size=32 'model.layer2=Identity()' \
        'model.layer3=Identity()' 'model.layer4=Identity()' 'model.fc=Linear(64, 10)'
    ship mobilenet_v2 "$images" "$ROOT/models/mobilenet_v2.ini" "${small[@]}" \
        'args.stages=[(32, 16, 1, 1, 1), (16, 24, 6, 2, 2)]'
    ship vit "$images" "$ROOT/models/vit.ini" "${small[@]}" args.patch=8 args.width=32 \
        args.num_heads=2 args.depth=2
    ship gpt 'torch.randint(256, (3, 24))' "$ROOT/models/gpt.ini" args.width=64 args.heads=2 args.depth=2
    ship lstm 'torch.randn(3, 6, 8)' "$ROOT/models/lstm.ini" args.features=8 args.width=32
    shrink static resnet18 --int8 --calibrate resnet18.in.npy
    shrink dynamic mobilenet_v2 --int8
    shrink int4 gpt --int4
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    ship_examples
    model flow.ini 'float32[batch, 4]' 'torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))'
    ship flow 'torch.randn(3, 4)' flow.ini
    model doubles.ini 'float32[batch, 4]' '(x.double() @ x.double().T).softmax(1).float()'
    ship doubles 'torch.randn(3, 4)' doubles.ini
    model noise.ini 'float32[batch, 4]' 'x + 0 * torch.randn_like(x)'
    ship noise 'torch.randn(3, 4)' noise.ini
    make_classifier
    tch train stripes.ini 'data.classes=["top", "\"upper\"", "löwer 😀"]' -q -o run >/dev/null
    ship classifier 'torch.rand(3, 1, 4, 4)' run
    $CROSS-gcc -O1 -D_GNU_SOURCE -I"$ROOT/include" "$ROOT/tests/mobile/driver.c" -L"$ARM" -ltch-mobile -lm -o driver
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

# here CHECK MODEL, emulated CHECK MODEL: one of the driver's checks. It leaves $lines.
here() {
    run -0 "$BUILT/tests/mobile-driver" "$1" "$2".{bin,in.npy,out.npy}
}

emulated() {
    run "-${STATUS:-0}" qemu-aarch64 -cpu "${PROCESSOR:-cortex-a76}" -L /usr/$CROSS \
        -E LD_LIBRARY_PATH="${FOLDER:-$ARM}" driver "$1" "$2".{bin,in.npy,out.npy}
}

agrees() {
    true_that "${lines[0]%% *} < ${2:-1e-5}" || complain "in $1"
}

stripped_size() {
    $CROSS-strip -o "$BATS_TEST_TMPDIR/stripped" "$1/libtch-mobile.so"
    wc -c <"$BATS_TEST_TMPDIR/stripped"
}

# cross ARGUMENT...: make, for aarch64 in $FOLDER.
cross() {
    job CC=$CROSS-gcc MOBILE="$FOLDER" "$@"
}

@test "it needs only libc and libm, and exports only names of tch.h" {
    local library name
    for library in "$BUILT/libtch-mobile.so" "$ARM/libtch-mobile.so"; do
        equal "$(readelf -d "$library" | sed -n 's/.*NEEDED.*\[\(lib[^.]*\).*/\1/p' |
            grep -v libpthread | sort | paste -sd ' ')" "libc libm"
    done
    run -0 $CROSS-nm --extern-only --defined-only --format=just-symbols "$ARM/libtch-mobile.a"
    holds "$output" tch_run
    same "$($CROSS-nm --dynamic --defined-only --format=just-symbols "$ARM/libtch-mobile.so")" "$output"
    for name in "${lines[@]}"; do
        grep -q "\b$name(" "$ROOT/include/tch.h" || complain "$name is not in tch.h"
    done
}

@test "stripped, it is under 1 MB on aarch64" {
    true_that "$(stripped_size "$ARM") < 1000000"
}

@test "it gives tch's answers, and allocates nothing after the first run" {
    for name in "${MODELS[@]}" noise; do
        here answers "$name"
        agrees "$name"
    done
}

@test "so it does on aarch64, within rounding" {
    for name in "${MODELS[@]}"; do
        emulated answers "$name"
        agrees "$name"
    done
}

# On floats, an int4 product's input is not rounded to bytes.
@test "an aarch64 with no dot product runs quantised models on floats" {
    PROCESSOR=cortex-a53 emulated answers static
    agrees static
    PROCESSOR=cortex-a53 emulated answers int4
    agrees int4 0.02
    true_that "$output > 1e-4"
}

@test "it reads the names of classes" {
    here answers classifier
    equal "${lines[*]:1}" 'top "upper" löwer 😀'
}

@test "in the caller's memory it allocates nothing at all, and what it says it needed is enough" {
    for name in "${MODELS[@]}" noise; do
        here blocks "$name"
        agrees "$name"
    done
    emulated blocks gpt
    agrees gpt
}

@test "sizes that keep changing do not fill a runner's memory" {
    for name in mobilenet_v2 gpt flow; do
        here sizes "$name"
        agrees "$name"
    done
}

@test "wherever the caller's memory runs out, that is an error which asks for more" {
    for name in classifier lstm flow noise static; do
        here shortage "$name"
        true_that "$output > 10"
    done
}

@test "it refuses linear algebra by name" {
    model inverse.ini 'float32[batch, 4]' '(x.T @ x + torch.eye(4)).inverse()'
    tch export --bytecode inverse.ini -q -o inverse.bin
    run -1 "$BUILT/tests/mobile-driver" answers inverse.bin flow.{in,out}.npy
    holds "$output" "'lu' is linear algebra, which libtch-mobile goes without"
}

@test "it refuses Fourier transforms by name" {
    model spectrum.ini 'float32[batch, 4]' 'torch.fft.rfft(x).abs()'
    tch export --bytecode spectrum.ini -q -o spectrum.bin
    run -1 "$BUILT/tests/mobile-driver" answers spectrum.bin flow.{in,out}.npy
    holds "$output" "'fft' is a Fourier transform, which libtch-mobile goes without"
}

@test "it refuses what is not bytecode, and custom ops" {
    cc -shared -fPIC -I"$ROOT/include" "$ROOT/examples/snake.c" -lm -o snake.so
    tch export --bytecode "$ROOT/examples/snake.ini" --plugin ./snake.so -q -o snake.bin
    run -1 "$BUILT/tests/mobile-driver" answers snake.bin flow.{in,out}.npy
    holds "$output" "snake', and libtch-mobile has none; use libtch"
    run -1 "$BUILT/tests/mobile-driver" answers flow.{ini,in.npy,out.npy}
    holds "$output" "flow.ini: libtch-mobile opens only bytecode"
}

@test "a build for given models runs those, and refuses others by the op that it lacks" {
    FOLDER=$BATS_TEST_TMPDIR/kept
    # Starting from the whole build, it compiles only the tables of kernels again.
    cp -a "$ARM" "$FOLDER"
    find "$FOLDER" -name '*.d' -exec sed -i "s|[^ ]*mobile/aarch64|$FOLDER|g" {} +
    cross mobile MODELS="$PWD/int4.bin $PWD/lstm.bin"
    true_that "$(stripped_size "$FOLDER") < 0.8 * $(stripped_size "$ARM")"
    emulated answers int4
    agrees int4
    PROCESSOR=cortex-a53 emulated answers int4
    agrees int4 0.02
    emulated answers lstm
    agrees lstm
    STATUS=1 emulated answers resnet18
    holds "$output" "was built without the op 'conv' on float32; add the model to MODELS"
    STATUS=1 emulated answers doubles
    holds "$output" "was built without the op 'matmul' on float64"
    run -2 cross mobile MODELS="$PWD/flow.ini"
    holds "$output" "MODELS: $PWD/flow.ini"
}

@test "the example in its manual links statically against the installed library, and predicts" {
    local prefix=$BATS_TEST_TMPDIR/usr flags
    FOLDER=$ARM cross install-mobile PREFIX="$prefix"
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --static --cflags --libs tch-mobile)
    # shellcheck disable=SC2016 # these are Markdown's fences
    sed -n '/^```c$/,/^```$/ { /^```/!p }' "$ROOT/docs/mobile.md" |
        $CROSS-gcc -Wall -Werror -static -xc - "${flags[@]}" -o example
    tch export --bytecode "$ROOT/models/mlp.ini" -q -o model.bin
    tch calc 'torch.zeros(1, 1, 28, 28)' -o zeros.npy
    tch infer model.bin zeros.npy --device cpu -q -o scores.npy
    run -0 qemu-aarch64 example
    expect 0 calc "(scores[0, 0] - ${lines[0]}).abs()" scores=scores.npy
    is_below 1e-5
    FOLDER=$ARM cross uninstall-mobile PREFIX="$prefix"
    equal "$(find "$prefix" ! -type d -printf %f)" tch.h
}
