#!/usr/bin/env bats
# The [data] section, the files that it is given, and the weights that a run starts from.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_photos
    tch train -q stripes.ini -o run >/dev/null
}

@test "a path in the place of a dataset, or another tool's key, gets its cure" {
    refused 2 'not a path; write ImageFolder("photos")' check stripes.ini data.train=photos
    refused 2 'write ImageFolder("./photos/")' check stripes.ini data.valid=./photos/
    refused 2 'write CSV("a.csv")' check stripes.ini 'data.train="a.csv"'
    refused 2 'write Tensors("a.npz")' check stripes.ini data.train=a.npz
    refused 2 "no key 'val'; write valid in [data]" check stripes.ini data.val=0.2
    refused 2 "as many threads as --threads" check stripes.ini data.num_workers=4
    mkdir 0.25
    expect 0 check stripes.ini data.valid=0.25
}

@test "a list of classes may be saved in any encoding, with any line ends" {
    local saved
    printf 'tête\r\nupper \r\nlower\r\n\r\n' >names
    iconv -f UTF-8 -t UTF-16 names >wide
    iconv -f UTF-8 -t WINDOWS-1252 names | tr -d '\n' >western
    for saved in names wide western; do
        expect 0 infer net.ini -w run/best.pt --transform 'Normalize([0.3], [0.4])' \
            --classes $saved "$IMAGES/top.png"
        holds "$output" "${TAB}tête$TAB"
    done
}

@test "a class of a table is named by its commonest spelling, and not its first" {
    printf '%s\n' a,b 1,HOUSE 2,flat 3,house 4,flat 5,house >t.csv
    tch init t.csv >t.ini
    expect 0 check t.ini --json
    holds "$output" '"classes": ["flat", "house"]'
    holds "$stderr" "spellings such as 'house' and 'HOUSE' are taken for one word"
}

@test "a class that looks like a slip of typing gets a notice" {
    { echo a,b && seq -f %g,house 10 && printf '%s\n' 11,house. 12,villa; } >t.csv
    tch init t.csv >t.ini
    expect 0 check t.ini
    holds "$stderr" "the column 'b' has 'house.' in one row, as a class of its own; did you mean 'house'?"
    lacks "$stderr" villa
}

@test "a label that the model has no output for is named by its file" {
    refused 1 "photos/upper/1.png has the label 2, but the model has 2 outputs" check stripes.ini \
        'data.train=ImageFolder("photos")' data.valid=None data.classes=None 'model.head=Linear(8, 2)'
}

@test "arrays, tables and lines of JSON may come through a pipe" {
    printf '%s\n' a,b 1,2 2,4 3,5 4,9 >t.csv
    printf '{"text": "%s", "label": "%s"}\n' a x b y >t.jsonl
    make_regression
    tch init t.csv >csv.ini
    tch init t.jsonl >jsonl.ini
    local config class file rest
    while read -r config class file rest; do
        tch train -q "$config" train.steps=2 "data.train=$class('$file'$rest)" -o filed --force
        # shellcheck disable=SC2002 # it must be a pipe
        cat "$file" | tch train -q "$config" train.steps=2 "data.train=$class('/dev/stdin'$rest)" \
            -o piped --force
        same_weights filed/last.pt piped/last.pt
    done <<'END'
line.ini Tensors line.npz
csv.ini CSV t.csv
jsonl.ini JSONL t.jsonl , target='label', tokenizer='chars'
END
}

@test "a model whose own names begin with module. reads its checkpoints, and bare weights" {
    make_regression
    sed -e 's/^w = .*/module = Inner()/; s/w \* x/module(x)/' line.ini >outer.ini
    printf '%s\n' '[Inner]' 'w = Parameter(torch.zeros(1))' 'forward(x) = w * x' >>outer.ini
    tch train -q line.ini -o bare
    tch train -q outer.ini -o outer
    expect 0 infer bare/last.pt x.npy
    same "$(tch infer outer/last.pt x.npy)" "$output"
    same "$(tch infer outer.ini -w bare/last.pt x.npy)" "$output"
    same "$(tch infer line.ini -w outer/last.pt x.npy)" "$output"
    expect 0 check outer.ini train.weights=outer/last.pt
}
