# What the tests of the commands share: assertions, and small data made without Python.
# shellcheck disable=SC2034,SC2154 # bats sets status, output and stderr; the tests use the paths

bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
TCH=${TCH:-$ROOT/build/tch}
IMAGES=$ROOT/tests/data/stripes
TAB=$'\t'

# Each test starts in a copy of the folder that its file's setup_file filled.
setup() {
    cp -a "$BATS_FILE_TMPDIR/." "$BATS_TEST_TMPDIR"
    cd "$BATS_TEST_TMPDIR" || return
}

tch() {
    "$TCH" "$@"
}

# job ARGUMENT...: runs make on the build that is under test.
job() {
    make -s -C "$ROOT" BUILD="$(realpath --relative-base="$ROOT" "${TCH%/*}")" "$@"
}

# choose_racer tch|library: leaves in $PROGRAM the words that start its build for ThreadSanitizer,
# which cannot start where addresses are as random as newer kernels make them.
choose_racer() {
    PROGRAM=(setarch -R "${TCH%/*}/tests/$1-races")
    setarch -R true || PROGRAM=("${PROGRAM[2]}")
}

# ---- Assertions ----

# expect STATUS ARGUMENT...: runs tch, and leaves $output, $lines and $stderr.
expect() {
    local wanted=$1
    shift
    run --separate-stderr "$TCH" "$@"
    ((status == wanted)) || complain "tch $* exited $status, not $wanted: $stderr"
}

# refused STATUS WORDS ARGUMENT...: tch fails with one line that holds WORDS, and no result.
refused() {
    expect "$1" "${@:3}"
    holds "$stderr" "$2"
    equal "${#stderr_lines[@]}" 1
    equal "$output" ""
}

complain() {
    echo "$*" >&2
    return 1
}

equal() {
    [[ $1 == "$2" ]] || complain "got '$1', not '$2'"
}

# same ONE OTHER: for two results, which would also be equal if neither had come.
same() {
    [[ $1 ]] || complain "there is no result"
    equal "$1" "$2"
}

holds() {
    [[ $2 && $1 == *"$2"* ]] || complain "'$2' is not in: $1"
}

lacks() {
    [[ $1 != *"$2"* ]] || complain "'$2' is in: $1"
}

# true_that '0.5 < 1': a comparison of numbers, with exp and log. To awk, a word such as nan would be
# a variable that holds 0, and two numbers in a row would be one.
true_that() {
    local bare=${1//exp(/(} flaw='[a-df-zA-Z]|(^|[^0-9.])e|[0-9.][[:space:]]+[0-9.]'
    [[ ! ${bare//log(/(} =~ $flaw ]] || complain "not a comparison of numbers: $1"
    awk "BEGIN { exit !($1) }" || complain "not true: $1"
}

close() {
    true_that "(($1) - ($2)) ^ 2 <= 1e-10 * (($2) ^ 2 + 1e-6)"
}

differ() {
    [[ -f $1 && -f $2 ]] || complain "$1 or $2 is missing"
    ! cmp -s "$1" "$2" || complain "$1 and $2 are the same"
}

same_weights() {
    tch export --safetensors "$1" -o "$BATS_TEST_TMPDIR/.weights"
    tch export --safetensors "$2" -o - | cmp - "$BATS_TEST_TMPDIR/.weights"
}

other_weights() {
    tch export --safetensors "$1" -o "$BATS_TEST_TMPDIR/.weights"
    tch export --safetensors "$2" -o "$BATS_TEST_TMPDIR/.others"
    differ "$BATS_TEST_TMPDIR"/.{weights,others}
}

# is_below LIMIT: the scalar that calc has printed is.
is_below() {
    [[ $output =~ ^tensor\(-?[0-9] ]] || complain "$output is not finite"
    true_that "${output#tensor} < $1"
}

# unpack MODEL: all its weights as one float32 vector, MODEL.npy, and each one's length in $lengths.
unpack() {
    tch export --safetensors "$1" --trust --device cpu -q -o weights
    local header total
    header=$(od -An -N8 -td8 weights)
    total=$((($(wc -c <weights) - 8 - header) / 4))
    DESCR='<f4' npy header.npy "$total" 0
    { head -c 128 header.npy && tail -c +$((9 + header)) weights; } >"$1.npy"
    lengths=$(head -c $((8 + header)) weights | grep -ao '"data_offsets": *\[[0-9, ]*' |
        tr -c '0-9\n' ' ' | sort -n | awk '{ print ($2 - $1) / 4 }' | paste -sd ,)
}

# moved_alike START ONE OTHER TOLERANCE: in two runs, each tensor has gone the same way from the start.
moved_alike() {
    local lengths
    unpack "$1"
    unpack "$2"
    unpack "$3"
    # Apart from how it has moved, a tensor may differ by a few roundings of where it began.
    expect 0 calc --device cpu "torch.stack([
        ((other - one).norm() - 2 ** -22 * start.norm()) / ((one - start).norm() + 1e-30)
        for start, one, other in zip(a.split([$lengths]), b.split([$lengths]), c.split([$lengths]))
        ]).max()" "a=$1.npy" "b=$2.npy" "c=$3.npy"
    is_below "$4"
}

# converse MODEL LINE ANSWER...: tch infer answers each line before it is sent the next.
converse() {
    coproc FILTER { tch infer "$1" 2>/dev/null 3>&-; }
    local turn record input=${FILTER[1]} filter=$!
    for ((turn = 2; turn < $#; turn += 2)); do
        echo "${!turn}" >&"$input"
        IFS= read -r -t 20 record <&"${FILTER[0]}"
        holds "$record" "${*:turn+1:1}"
    done
    exec {input}>&-
    wait $filter || (($? == 1))
}

# ---- Reading results ----

# The records on standard input on one line, as "1 2 4;2 6 8".
flat() {
    tr '\t' ' ' | paste -sd ';'
}

# The source and label of each record in $output, as "a.png top;b.png ERROR".
labels() {
    cut -f1,2 <<<"$output" | flat
}

# after PASS: the graph that --print-passes has left in $stderr after it.
after() {
    sed -n "/^# after $1\$/,/^\$/p" <<<"$stderr"
}

# field KEY [FILE]: the number under KEY in each line of JSON, with spaces between.
field() {
    sed -n "s/.*\"$1\": \([-+.e0-9]*\).*/\1/p" "${@:2}" | paste -sd ' '
}

# xpath PAGE EXPRESSION: the pages are also well-formed XML, so a stray tag is an error.
xpath() {
    xmllint --xpath "$2" "$1"
}

step_of() {
    tch inspect --json "$1" | field step
}

# ---- Data ----

bytes() {
    local escapes
    printf -v escapes '\\%03o' "$@"
    # shellcheck disable=SC2059 # the escapes are the point
    printf "$escapes"
}

# npy FILE SHAPE BYTE...: an array of uint8, or of the type in $DESCR.
npy() {
    {
        bytes 147 && printf NUMPY && bytes 1 0 118 0
        printf '%-117s\n' "{'descr': '${DESCR:-|u1}', 'fortran_order': False, 'shape': ($2,), }"
        bytes "${@:3}"
    } >"$1"
}

# npz FILE 'NAME = TYPE'...: has tch pack each NAME.npy, converted to its type.
npz() {
    local names=("${@:2}") name entries='' operands=()
    names=("${names[@]%% *}")
    for name in "${names[@]}"; do
        entries+="\"$name\": $name, "
        operands+=("$name=$name.npy")
    done
    printf '%s\n' '[inputs]' "${@:2}" '[model]' "forward($(IFS=, && echo "${names[*]}")) = {$entries}" |
        tch infer - "${operands[@]}" -o "$1"
}

# stripes NAME COUNT [FIRST_LABEL]: IDX files of 4x4 images whose label tells which row is bright.
stripes() {
    awk -v count="$2" 'BEGIN {
        for (i = 0; i < count; i++)
            for (p = 0; p < 16; p++)
                print (int(p / 4) == i % 3 ? 200 : 0) + (i * 7 + p * 13 + count) % 50
    }' | { mapfile -t pixels && bytes 0 0 8 3 0 0 0 "$2" 0 0 0 4 0 0 0 4 "${pixels[@]}"; } >"$1.images"
    seq 0 $(($2 - 1)) | awk -v first="${3:-0}" '{ print $1 % 3 + first }' |
        { mapfile -t labels && bytes 0 0 8 1 0 0 0 "$2" "${labels[@]}"; } >"$1.labels"
}

# net.ini, a classifier of stripes, and stripes.ini, which trains it in 4 epochs of 6 steps.
make_classifier() {
    stripes train 48
    stripes valid 15
    cat >net.ini <<'END'
[args]
width = 8

[inputs]
image = float32[batch, 1, 4, 4]

[model]
flatten = Flatten()
hidden  = Linear(16, width)
relu    = ReLU()
head    = Linear(width, 3)
END
    cat >stripes.ini <<'END'
include = net.ini

[data]
train      = IDX("train.images", "train.labels")
valid      = IDX("valid.images", "valid.labels")
classes    = ["top", "upper", "lower"]
transform  = [Normalize([0.3], [0.4])]
batch_size = 8

[train]
loss      = CrossEntropyLoss()
optimizer = AdamW(lr=0.03)
epochs    = 4
END
}

# host FILE LINE...: a config like stripes.ini, whose [model] has these lines.
host() {
    {
        printf '%s\n' '[inputs]' 'image = float32[batch, 1, 4, 4]' '[model]' "${@:2}"
        grep -v include stripes.ini
    } >"$1"
}

# line.ini fits y = w x from w = 0, by plain SGD, to x = 1, 2, 3, 4 and y = 2 x in one batch.
make_regression() {
    npy x.npy '4, 1' 1 2 3 4
    npy target.npy 4 2 4 6 8
    npz line.npz 'x = float32[batch, 1]' 'target = float32[batch]'
    cat >line.ini <<'END'
[inputs]
x = float32[batch, 1]

[model]
w = Parameter(torch.zeros(1))
forward(x) = w * x

[data]
train   = Tensors("line.npz")
shuffle = False

[train]
loss      = MSELoss()
optimizer = SGD(lr=0.01)
steps     = 2
log_every = 1
END
}

# model FILE INPUT BODY: a model with no weights, whose input is x.
model() {
    printf '%s\n' '[inputs]' "x = $2" '[model]' "forward(x) = $3" >"$1"
}

# photos/ has four images of each class of stripes.
make_photos() {
    local class i
    for class in top upper lower; do
        mkdir -p "photos/$class"
        for i in 1 2 3 4; do
            cp "$IMAGES/$class.png" "photos/$class/$i.png"
        done
    done
}

# photos.ini trains on a folder of images with all that takes a thread or holds a state: decoding,
# augmentation, dropout, a schedule, an average, validation and checkpoints.
make_photo_classifier() {
    make_photos
    cp "$IMAGES/top.jpg" photos/top/5.jpg
    cat >photos.ini <<'END'
[args]
width = 2

[inputs]
image = float32[batch, 1, 4, 4]

[model]
conv    = Conv2d(1, width, 3, padding=1)
norm    = BatchNorm2d(width)
flatten = Flatten()
drop    = Dropout(0.2)
head    = Linear(16 * width, 3)

[data]
train           = ImageFolder("photos")
valid           = 0.25
transform       = [Resize(4)]
train_transform = [RandomResizedCrop(4), ColorJitter(0.4)]
batch_size      = 4

[train]
optimizer        = AdamW(lr=0.03)
scheduler        = CosineAnnealingLR(total_steps)
ema              = 0.5
steps            = 6
log_every        = 1
valid_every      = 2
checkpoint_every = 2
END
}
