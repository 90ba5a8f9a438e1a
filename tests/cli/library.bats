#!/usr/bin/env bats
# libtch as it is installed: its symbols, and the examples, built outside the checkout by pkg-config.
# shellcheck disable=SC2046 # pkg-config gives several words

source "$BATS_TEST_DIRNAME/common.bash"

compile() {
    ${CC:-cc} -std=c11 -Wall -Wextra -Wno-unused-parameter -Wpedantic -Werror "$@"
}

setup_file() {
    export PLACE=$BATS_SUITE_TMPDIR/libtch
    export PKG_CONFIG_PATH=$PLACE/lib/pkgconfig
    job install PREFIX="$PLACE"
    cd "$BATS_FILE_TMPDIR" || return
    cp "$PLACE"/share/tch/examples/* .
    make_classifier
    tch train -q stripes.ini -o run >/dev/null
}

# A stripe in the second row.
upper() {
    echo 0 0 0 0 .9 .9 .9 .9 0 0 0 0 0 0 0 0
}

# names NM_ARGUMENT...: what a library defines for others.
names() {
    nm --defined-only --extern-only "$@" | awk 'NF == 3 && $2 != "A" { print $3 }' | LC_ALL=C sort
}

@test "the shared library has the symbols and the soname that were released" {
    names --dynamic --with-symbol-versions "$PLACE/lib/libtch.so" | diff - "$ROOT/tests/data/libtch.symbols"
    holds "$(readelf --dynamic "$PLACE/lib/libtch.so")" 'soname: [libtch.so.0]'
    equal "tch $(pkg-config --modversion tch)" "$(tch --version)"
}

@test "both libraries define what tch.h declares, and nothing else" {
    sed -n 's/^TCH_API [^(]*\(\btch_[a-z_]*\)(.*/\1/p' "$PLACE/include/tch.h" | grep -vx tch_plugin_ops |
        LC_ALL=C sort >declared
    names "$PLACE/lib/libtch.a" | diff declared -
    names --dynamic "$PLACE/lib/libtch.so" | cut -d@ -f1 | diff declared -
}

@test "the library calls nothing that exits, prints, or changes the whole process" {
    nm --dynamic --undefined-only "$PLACE/lib/libtch.so" | awk '{ sub(/@.*/, ""); print $2 }' >called
    grep -qx snprintf called || grep -qx __snprintf_chk called
    run -1 grep -Ex '_?exit|(__)?v?printf(_chk)?|puts|putchar|perror|stderr|signal|sigaction|setenv|setlocale|chdir' called
}

@test "tch.h is C99 and C++ too" {
    compile -std=c99 -fsyntax-only -x c "$PLACE/include/tch.h"
    g++ -Wall -Wextra -Wpedantic -Werror -fsyntax-only -x c++ "$PLACE/include/tch.h"
}

@test "a program builds with pkg-config, and predicts from any kind of model" {
    compile predict.c -o predict $(pkg-config --cflags --libs tch)
    tch export -q --onnx run -o net.onnx
    for model in run/model.bin run/best.pt run net.onnx; do
        equal "$(upper | LD_LIBRARY_PATH=$PLACE/lib ./predict "$model")" upper
    done
    LD_LIBRARY_PATH=$PLACE/lib run -1 ./predict absent.bin
    holds "$output" "predict: cannot open absent.bin"
}

@test "so does one that links libtch.a, and has names that tch uses inside" {
    echo 'int fail, arena_new, onnx__model_proto__descriptor;' >own.c
    compile predict.c own.c -o predict $(pkg-config --static --cflags --libs tch | sed 's/-ltch\b/-l:libtch.a/')
    lacks "$(readelf --dynamic predict)" libtch
    equal "$(upper | ./predict run/model.bin)" upper
}

@test "a trainer takes the steps of tch train, bit for bit, and saves the same model" {
    compile "$ROOT/tests/cli/library_trainer.c" -o trainer $(pkg-config --cflags --libs tch) -Wl,-rpath,"$PLACE/lib"
    npy x.npy '8, 2' 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
    npy target.npy 8 0 1 2 0 1 2 0 1
    npz rows.npz 'x = float32[batch, 2]' 'target = int64[batch]'
    printf '%s\n' '[inputs]' 'x = float32[batch, 2]' '[model]' \
        'net = Sequential(Linear(2, 32), BatchNorm1d(32), Dropout(0.2), Linear(32, 3))' \
        '[data]' 'train = Tensors("rows.npz")' 'shuffle = False' 'batch_size = 4' \
        '[train]' 'optimizer = AdamW()' 'steps = 5' 'ema = 0.9' 'accumulate = 2' >rows.ini
    for override in train.clip_grad_norm=0.1 train.precision=float16 train.quantize=int8; do
        tch train -q rows.ini "$override" -o rows --force >/dev/null
        ./trainer rows.ini "$override" driven.bin
        same_weights rows/model.bin driven.bin
    done
}

@test "a program trains a model that tch and another program can use" {
    compile train.c -o train $(pkg-config --cflags --libs tch) -Wl,-rpath,"$PLACE/lib"
    compile predict.c -o predict $(pkg-config --cflags --libs tch) -Wl,-rpath,"$PLACE/lib"
    true_that "$(./train) < 0.01"
    equal "$(./predict xor.bin <<<'0 1') $(./predict xor.bin <<<'1 1')" "different same"
    npy x.npy '2, 2' 1 0 0 0
    equal "$(tch infer xor.bin x.npy | cut -f2 | paste -sd ' ')" "different same"
}
