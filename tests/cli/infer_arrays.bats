#!/usr/bin/env bats
# tch infer on arrays.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    model double.ini 'float32[batch, 2]' '2 * x'
    model centre.ini 'float32[rows, 2]' 'x - x.mean(0)'
    npy x.npy '3, 2' 1 2 3 4 5 9
    npy y.npy '3, 1' 10 20 30
    printf '%s\n' '[inputs]' 'x = float32[batch, 2]' 'y = int64[batch, 1]' '[model]' \
        'forward(x, y) = {"sum": x + y, "twice": 2 * y}' >pair.ini
    printf '%s\n' '[inputs]' 'x = int64[batch]' '[model]' 'table = Buffer(torch.arange(5) * 1.5)' \
        'forward(x) = table[x]' >lookup.ini
}

DOUBLED="1 2 4;2 6 8;3 10 18"

@test "each row gets a record, numbered from 1, whatever the batch size" {
    equal "$(tch infer double.ini x.npy | flat)" "$DOUBLED"
    equal "$(tch infer double.ini x.npy --batch-size 2 | flat)" "$DOUBLED"
    equal "$(tch infer double.ini x.npy x.npy | flat)" "$DOUBLED;4 2 4;5 6 8;6 10 18"
}

@test "an array may come on standard input, from a file or a pipe" {
    equal "$(tch infer double.ini <x.npy | flat)" "$DOUBLED"
    equal "$(tch infer double.ini - < <(head -c 3 x.npy && sleep 0.1 && tail -c +4 x.npy) | flat)" "$DOUBLED"
    equal "$(tch infer <(cat double.ini) <(cat x.npy) | flat)" "$DOUBLED"
    refused 1 "standard input is empty" infer double.ini </dev/null
    refused 1 "standard input is text" infer double.ini <<<"1 2"
}

# The fixture is F.conv2d(x, ones(1, 1, 1, 2)) from before conv had "exact". Never write it again.
@test "bytecode runs though one of its ops has since gained a flag" {
    npy image.npy '1, 1, 1, 3' 1 2 4
    equal "$(tch infer "$ROOT/tests/data/older-conv.bin" image.npy | flat)" "1 3 6"
}

@test "numbers have just the digits that read back" {
    model thirds.ini 'float32[batch, 2]' 'x / torch.tensor([3.0, 20.0])'
    equal "$(tch infer thirds.ini x.npy | head -1 | flat)" "1 0.33333334 0.1"
    model wide.ini 'float64[batch, 2]' 'x / 3'
    equal "$(tch infer wide.ini x.npy | head -1 | cut -f2)" 0.3333333333333333
    model large.ini 'int64[batch, 2]' 'x + 2**62'
    equal "$(tch infer large.ini x.npy | head -1 | cut -f2)" 4611686018427387905
}

@test "arrays run whole unless their first dimension is batch or --batch-size is given" {
    equal "$(tch infer centre.ini x.npy | flat)" "1 -2 -3;2 0 -1;3 2 4"
    equal "$(tch infer centre.ini x.npy --batch-size 2 | flat)" "1 -1 -1;2 1 1;3 0 0"
}

@test "a model fixed at one row runs once a row" {
    equal "$(tch infer double.ini 'inputs.x=float32[1, 2]' x.npy | flat)" "$DOUBLED"
    refused 1 "takes exactly 2 at a time" infer double.ini 'inputs.x=float32[2, 2]' x.npy --batch-size 2
}

@test "an output without rows is one record, and cannot be batched" {
    model total.ini 'float32[batch, 2]' 'x.sum()'
    equal "$(tch infer total.ini x.npy | flat)" "1 24"
    tch infer total.ini x.npy -o total.npy
    holds "$(tch inspect --json total.npy)" '"shape": []'
    refused 2 "leave out --batch-size" infer total.ini x.npy --batch-size 2
}

@test "several inputs come as NAME=FILE or as an npz" {
    local sums="1 11 12 20;2 23 24 40;3 35 39 60"
    equal "$(tch infer pair.ini y=y.npy x=x.npy | flat)" "$sums"
    npz both.npz 'y = int32[batch, 1]' 'x = float64[batch, 2]'
    equal "$(tch infer pair.ini both.npz --batch-size 2 | flat)" "$sums"
}

@test "inputs that are missing, unknown or unequal are named" {
    refused 2 "write NAME=FILE for each" infer pair.ini x.npy
    refused 2 "the input 'y' is missing" infer pair.ini x=x.npy
    refused 2 "the model has no input 'z'" infer pair.ini z=x.npy
    refused 2 "'x' is given twice" infer pair.ini x=x.npy x=x.npy
    refused 2 "y.npy has no name" infer pair.ini x=x.npy y.npy
    refused 2 "the model has no input 'epochs'" infer pair.ini x.npy epochs=3
    npy short.npy '2, 1' 1 2
    refused 1 "'y' has 2 rows but 'x' has 3" infer pair.ini x=x.npy y=short.npy
    npz half.npz 'x = float32[batch, 2]'
    refused 1 "half.npz has no array named 'y'" infer pair.ini half.npz
}

@test "an array of the wrong shape or dtype is refused, and leaves no output" {
    refused 1 "y.npy: the input 'x' has the shape [batch, 2] but gets [3, 1]" infer double.ini y.npy -o out.npy
    tch infer double.ini x.npy -o floats.npy
    refused 1 "is int64 but gets float32" infer double.ini 'inputs.x=int64[batch, 2]' floats.npy -o out.tsv
    npy big.npy '1, 2' 1 200
    refused 1 "the value 200 does not fit" infer double.ini 'inputs.x=int8[batch, 2]' big.npy
    head -c 130 x.npy >cut.npy
    refused 1 "cut.npy" infer double.ini cut.npy
    refused 1 "is a PNG image, but the model takes x = float32[batch, 2]" infer double.ini "$IMAGES/top.png"
    equal "$(find . -name '*out.*')" ""
}

@test "sizes that the model cannot take are one error, and no rows are no records" {
    model short.ini 'float32[batch, time]' 'x @ torch.ones(3, 1)'
    refused 1 "x.npy does not suit the model: short.ini:4:" infer short.ini x.npy
    head -c 128 x.npy | sed 's/(3, 2,)/(0, 2,)/' >empty.npy
    expect 0 infer double.ini empty.npy
    equal "$output" ""
}

@test "-o x.npy holds the first output and -o x.npz all of them, however they were batched" {
    tch infer pair.ini x=x.npy y=y.npy -o first.npy --batch-size 2
    equal "$(tch infer double.ini first.npy | flat)" "1 22 24;2 46 48;3 70 78"
    tch infer pair.ini x=x.npy y=y.npy -o whole.npz
    tch infer pair.ini x=x.npy y=y.npy -o parts.npz --batch-size 1
    cmp whole.npz parts.npz
    equal "$(tch inspect whole.npz | awk '{ print $1, $2 }' | sed -n 2,3p | flat)" "sum float32;twice int64"
    tch infer double.ini x.npy x.npy -o joined.npy
    holds "$(tch inspect joined.npy)" "[6, 2]"
    refused 2 "--top is for records" infer double.ini x.npy -o y.npy --top 1
    refused 1 "cannot write absent/y.npz" infer double.ini x.npy -o absent/y.npz
}

@test "--format gives CSV with a header, or JSON lines" {
    expect 0 infer pair.ini x=x.npy y=y.npy --format csv
    equal "${lines[0]}|${lines[1]}" "source,sum_0,sum_1,twice|1,11,12,20"
    expect 0 infer pair.ini x=x.npy y=y.npy --format jsonl
    equal "${lines[0]}" '{"source": 1, "output": {"sum": [11, 12], "twice": [20]}}'
    tch infer double.ini 'model.forward(x)=(x - 1).log()' x.npy -o out.jsonl
    equal "$(head -1 out.jsonl)" '{"source": 1, "output": [null, 0]}'
    refused 2 "--format takes tsv, csv or jsonl" infer double.ini x.npy --format xml
}

@test "--output picks named outputs and layers" {
    equal "$(tch infer pair.ini x=x.npy y=y.npy --output twice --output sum | head -1 | flat)" "1 20 11 12"
    printf '%s\n' '[inputs]' 'x = float32[batch, 2]' '[model]' 'body = Sequential(Identity(), Tanh())' >nested.ini
    equal "$(tch infer nested.ini x.npy --output body.0 | head -1 | flat)" "1 1 2"
    refused 2 "did you mean 'twice'?" infer pair.ini x=x.npy y=y.npy --output twise
}

@test "--top ranks any scores, and does not soften a softmax again" {
    model scores.ini 'float32[batch, 2]' 'x.log()'
    equal "$(tch infer scores.ini x.npy --top 5 | head -1 | flat)" "1 1 0.666667 0 0.333333"
    equal "$(tch infer scores.ini 'model.forward(x)=x.log().softmax(1)' x.npy --top 1 | head -1 | flat)" \
        "1 1 0.666667"
    refused 2 "not a score for each class" infer lookup.ini x.npy --top 1 -q
}

@test "a bad row gets an error record, or NaN in an array, and the rest still run" {
    npy x.npy 4 1 7 2 3
    expect 1 infer -q lookup.ini x.npy
    equal "$(labels)" "1 1.5;2 ERROR;3 3;4 4.5"
    holds "$stderr" "row 2: "
    expect 1 infer -q lookup.ini x.npy -o out.npy
    model same.ini 'float32[batch]' x
    equal "$(tch infer same.ini out.npy | flat)" "1 1.5;2 nan;3 3;4 4.5"
}

@test "scores that are not finite are a bad sample" {
    model scores.ini 'float32[batch, 2]' '(x - 2).log()'
    expect 1 infer scores.ini x.npy --top 1
    equal "$(labels)" "1 ERROR;2 1;3 1"
}

@test "random numbers differ from row to row, and do not depend on the batch size" {
    model noise.ini 'float32[batch, 2]' 'torch.rand_like(x)'
    expect 0 infer noise.ini x.npy x.npy --batch-size 1
    equal "$(cut -f2 <<<"$output" | sort -u | wc -l)" 6
    same "$(tch infer noise.ini x.npy x.npy)" "$output"
}

@test "a second array in one file is not dropped" {
    cat x.npy x.npy >two.npy
    refused 1 "134 more bytes follow the array" infer double.ini <two.npy
}

@test "the output's extension counts in either case, and one that misleads is refused" {
    tch infer double.ini x.npy -o lower.npy
    tch infer double.ini x.npy -o upper.NPY
    cmp lower.npy upper.NPY
    refused 2 "infer writes no .pt files" infer double.ini x.npy -o y.pt
    refused 2 "would replace x.npy" infer double.ini x.npy -o x.npy
}

@test "no rows give an array of no rows" {
    head -c 128 x.npy | sed 's/(3, 2,)/(0, 2,)/' >empty.npy
    local name
    for name in none.npy none.npz; do
        expect 0 infer double.ini empty.npy -o $name
        holds "$(tch inspect $name)" "[0, 2]"
    done
}

@test "lack of memory is one error, not a bad sample" {
    model huge.ini 'float32[batch, 2]' '(x[:, :1] * torch.ones(1, 1).expand(1, 2 ** 46)).exp()'
    refused 1 "out of memory" infer huge.ini x.npy
}

@test "an input that is cut short meanwhile is an error, not a crash" {
    DESCR='<f4' npy long.npy '1000000, 2' 0
    truncate -s $((128 + 8000000)) long.npy
    "$TCH" infer double.ini long.npy 2>errors | { read -r && : >long.npy && cat >/dev/null; }
    holds "${PIPESTATUS[0]} $(cat errors)" "1 tch: an input file changed"
}

@test "a module converts its parameters and buffers of floats" {
    printf '%s\n' '[inputs]' 'x = float64[batch, 2]' '[model]' 'a = Linear(2, 2).double()' \
        'b = BatchNorm1d(2).to("cpu", torch.float64)' >wide.ini
    expect 0 inspect --json wide.ini
    lacks "$output" float32
    holds "$output" '"b.num_batches_tracked", "dtype": "int64"'
    expect 0 infer -q wide.ini x.npy
    holds "$(tch inspect --json wide.ini 'inputs.x=float32[batch, 2]' 'model.init()=self.float()')" \
        '"a.weight", "dtype": "float32"'
    refused 2 "only a floating-point or complex dtype" inspect wide.ini 'model.a=Linear(2, 2).to(torch.int64)'
}

@test "a bad row of a complex output is NaN too" {
    model complex.ini 'int64[batch]' 'torch.polar(torch.ones(2), torch.zeros(2)).index_select(0, x)'
    npy rows.npy 2 1 5
    expect 1 infer complex.ini rows.npy -o out.npy
    equal "$(tch calc 'y.real.isnan()' y=out.npy)" "tensor([False,  True])"
}
