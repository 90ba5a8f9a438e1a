#!/usr/bin/env bats
# tch infer on the rows of tables.

source "$BATS_TEST_DIRNAME/common.bash"

# Both columns have a mean of 0 and a deviation of 1, so the model's answer is the larger one.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    printf '%s\n' a,b,larger 1,-1,a -1,1,b >train.csv
    cat >larger.ini <<'END'
[inputs]
x = float32[batch, data.features]

[model]
same = Identity()

[data]
train = CSV("train.csv", target="larger")
END
    tch export -q --bytecode larger.ini -o larger.bin
    printf '%s\n' id,b,a,note 'k1,0,2,plain' 'k2,3,1,"two, words"' >new.csv
}

@test "rows are read by column name, from files, folders and standard input" {
    expect 0 infer larger.bin new.csv
    equal "$(labels)" "1 a;2 b"
    mkdir tables && cp new.csv tables && echo notes >tables/README
    expect 0 infer larger.bin tables - new.csv < <(gzip <new.csv)
    equal "$(labels)" "1 a;2 b;3 a;4 b;5 a;6 b"
}

@test "--keep puts cells in the place of the number, in each format" {
    expect 0 infer larger.bin new.csv --keep note,id
    holds "${lines[1]}" "two, words${TAB}k2${TAB}b${TAB}0."
    expect 0 infer larger.bin new.csv --keep note --keep id --format csv
    equal "${lines[0]}" "note,id,label,probability"
    holds "${lines[2]}" '"two, words",k2,b,0.'
    expect 0 infer larger.bin new.csv --keep id,a --format jsonl
    holds "${lines[0]}" '{"source": {"id": "k1", "a": "2"}, "label": "a", "probability": 0.'
}

@test "--keep needs a table that has the column" {
    npy x.npy '1, 2' 1 2
    model same.ini 'float32[batch, 2]' x
    refused 1 "did you mean 'note'?" infer larger.bin new.csv --keep notes
    refused 2 "'id' twice" infer larger.bin new.csv --keep id,id
    refused 2 "x.npy is not a table" infer larger.bin x.npy --keep id
    refused 2 "does not read tables" infer same.ini x.npy --keep id
    refused 2 "--keep is for records" infer larger.bin new.csv --keep id -o out.npy
}

@test "no kept cell can break a record or become a formula" {
    printf '%s\n' '@id,a,b' $'"x\ty\nz",1,0' '=A1,1,0' '+1-555,1,0' '-7.5,1,0' >odd.csv
    expect 0 infer larger.bin odd.csv --keep @id
    equal "$(labels)" 'x\ty\nz a;=A1 a;+1-555 a;-7.5 a'
    expect 0 infer larger.bin odd.csv --keep @id --format jsonl
    holds "${lines[0]}" '{"@id": "x\ty\nz"}'
    expect 0 infer larger.bin odd.csv --keep @id --format csv
    equal "$(cut -d, -f1 <<<"$output" | paste -sd ' ')" $'\'@id "x\ty z" \'=A1 \'+1-555 -7.5'
}

@test "a bad row gets a record that names its row and column, and the rest still run" {
    printf '%s\n' id,a,b k1,1,0 k2,1,oops k3,0,1 >bad.csv
    expect 1 infer larger.bin bad.csv --keep id
    equal "$(labels)" "k1 a;k2 ERROR;k3 b"
    holds "${lines[1]}" "row 2, column 'b'"
    equal "${#stderr_lines[@]}" 1
}

@test "piped rows give one record a line, however untidy" {
    expect 1 infer larger.bin < <(printf '\xef\xbb\xbfa,b\r\n1,0\r\n\r\n1\r\n0,1,2\r\n0,1')
    equal "$(labels)" "1 a;2 ERROR;3 ERROR;4 ERROR;5 b"
    expect 0 infer larger.bin </dev/null
    equal "$output" ""
}

@test "a file's empty rows are no samples" {
    printf '%s\n' a,b 1,0 '' , 0,1 '' >spaced.csv
    expect 0 infer larger.bin spaced.csv
    equal "$(labels)" "1 a;2 b"
}

@test "a caller who writes one row and waits gets its answer" {
    converse larger.bin $'a,b\n1,0' "1${TAB}a" "" "2${TAB}ERROR" "0,1" "3${TAB}b"
}

@test "--quiet leaves the records" {
    expect 0 infer larger.bin --quiet < <(printf '%s\n' a,b 1,)
    equal "$(labels)|$stderr" "1 a|"
}

@test "-o, --output and --batch-size work on rows" {
    printf '%s\n' a,b 2,0 x,0 0,-3 >rows.csv
    expect 1 infer larger.bin rows.csv -o out.npy
    expect 1 infer larger.ini --output same --batch-size 1 -o single.npy <rows.csv
    cmp out.npy single.npy
    equal "$(tch calc 'x.sum(1)' x=out.npy)" "tensor([ 2., nan, -3.])"
    expect 1 infer larger.ini rows.csv --output same
    equal "${lines[2]}" "3${TAB}0$TAB-3"
}

@test "arrays skip the encoding" {
    npy x.npy '2, 2' 1 2 4 3
    expect 0 infer larger.bin < <(cat x.npy)
    equal "$(labels)" "1 b;2 a"
}

@test "memory does not grow with the rows that have passed" {
    mkfifo rows answers
    # The address sanitizer would hold on to what is freed.
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:quarantine_size_mb=0 "$TCH" infer larger.bin --keep a \
        <rows >answers 3>&- &
    local filter=$! count peaks=() input records
    exec {input}>rows {records}<answers
    echo a,b >&"$input"
    for count in 30000 300000; do
        seq -f '%.0f,7' $count >&"$input" &
        equal "$(head -n $count <&"$records" | tail -n 1 | cut -f1,2)" "$count${TAB}a"
        peaks+=("$(awk '/^VmHWM/ { print $2 }' /proc/$filter/status)")
    done
    exec {input}>&-
    wait $filter
    true_that "${peaks[1]} - ${peaks[0]} < 1500"
}
