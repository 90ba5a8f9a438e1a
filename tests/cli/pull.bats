#!/usr/bin/env bats
# tch pull, against the mock of tests/pull/hub.c.
# shellcheck disable=SC2030,SC2031 # bats runs each test in a subshell

source "$BATS_TEST_DIRNAME/common.bash"

COMMIT=0123456789abcdef0123456789abcdef01234567
API=www/api/models/acme/net
FILES=www/acme/net/resolve/$COMMIT
MODEL=home/hub/models--acme--net

# Starts a mock, and leaves its URL in $url.
start_hub() {
    local port
    mkfifo news
    (cd www && exec "${TCH_HUB:?}") >news 3>&- &
    hubs+=($!)
    read -r port <news
    rm news
    url=http://127.0.0.1:$port
}

# entry PATH: the hub's description of a file. Weights are stored as large files.
entry() {
    local size hash large=''
    size=$(wc -c <"$FILES/$1")
    hash=$({ printf 'blob %d\0' "$size" && cat "$FILES/$1"; } | sha1sum | cut -c1-40)
    [[ $1 == *.json || $1 == *.md ]] || large=", \"lfs\": {\"oid\": \"$(sha256 "$1")\"}"
    echo "{\"type\": \"file\", \"path\": \"$1\", \"size\": $size, \"oid\": \"$hash\"$large}"
}

sha256() {
    sha256sum <"$FILES/$1" | cut -c1-64
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    mkdir -p $API/{revision,tree} $FILES/{1_Pooling,onnx}
    echo "{\"sha\": \"$COMMIT\"}" | tee $API/revision/{main,refs%2Fpr%2F1} >$API/revision/$COMMIT
    local file list='{"type": "directory", "path": "onnx"}'
    for file in README.md config.json 1_Pooling/config.json model.safetensors pytorch_model.bin \
        onnx/model.onnx; do
        yes "$file" | head -c 100000 >"$FILES/$file"
        list+=", $(entry "$file")"
    done
    echo "[$list]" >$API/tree/$COMMIT
}

setup() {
    cp -a "$BATS_FILE_TMPDIR/." "$BATS_TEST_TMPDIR"
    TCH_HUB=$(realpath "${TCH%/*}/tests/hub")
    cd "$BATS_TEST_TMPDIR" || return
    unset "${!HF_@}" "${!HUGGING@}" TRANSFORMERS_OFFLINE
    hubs=()
    start_hub
    export HF_HOME=$PWD/home HF_ENDPOINT=$url no_proxy=127.0.0.1
    snapshot=$PWD/$MODEL/snapshots/$COMMIT
}

teardown() {
    kill "${hubs[@]}" 2>/dev/null || true
}

# column NUMBER FILE: of each request for that file, with spaces between.
column() {
    grep "/$2 " www/requests | cut -d' ' -f"$1" | paste -sd ' '
}

has_weights() {
    cmp "$snapshot/model.safetensors" $FILES/model.safetensors
}

@test "it fetches the configs and one format of weights into the hub's layout, once" {
    expect 0 pull acme/net
    equal "$output" "$snapshot"
    equal "$(find "$snapshot" -type l -printf '%P\n' | LC_ALL=C sort | paste -sd ' ')" \
        "1_Pooling/config.json config.json model.safetensors"
    equal "$(readlink "$snapshot/model.safetensors")" "../../blobs/$(sha256 model.safetensors)"
    cmp "$snapshot/1_Pooling/config.json" $FILES/1_Pooling/config.json
    printf %s $COMMIT | cmp - $MODEL/refs/main
    expect 0 pull acme/net
    equal "$(column 3 model.safetensors)" 0
}

@test "--file picks other files, and --revision another ref or a commit" {
    expect 0 pull acme/net --file '*.onnx' --revision refs/pr/1
    equal "$(find "$snapshot" -type l -printf '%P\n')" onnx/model.onnx
    equal "$(cat $MODEL/refs/refs/pr/1)" $COMMIT
    HF_HUB_CACHE=other expect 0 pull acme/net --revision $COMMIT
    equal "$output" "$(pwd -P)/other/models--acme--net/snapshots/$COMMIT"
    [[ ! -e other/models--acme--net/refs ]]
    refused 1 "did you mean 'README.md'?" pull acme/net --file README.mb
    refused 1 "HTTP status 404; check the name and the revision" pull acme/net --revision v2
}

@test "a list of files may have several pages" {
    mv $API/tree/$COMMIT www/second
    echo "[$(entry README.md)]" >$API/tree/$COMMIT
    echo "$url/second" >$API/tree/$COMMIT.next
    expect 0 pull acme/net
    has_weights
}

@test "a download is tried again, and goes on where it was cut off" {
    echo 503 cut cut >$FILES/model.safetensors.faults
    expect 0 pull acme/net
    holds "$stderr" "HTTP status 503; trying again"
    equal "$(column 3 model.safetensors)" "0 0 50000 75000"
    has_weights
}

@test "the next pull resumes one that failed, even from a server that knows no ranges" {
    echo cut 403 whole >$FILES/model.safetensors.faults
    expect 1 pull acme/net
    holds "$stderr" "set HF_TOKEN"
    [[ ! -e $snapshot && ! -e $MODEL/refs ]]
    expect 0 pull acme/net
    equal "$(column 3 model.safetensors)" "0 50000 50000"
    has_weights
}

@test "a file that does not match its hash or its size is not kept" {
    local file
    for file in config.json model.safetensors; do
        echo spoil spoil spoil >$FILES/$file.faults
        refused 1 "$file has twice arrived with the wrong checksum" pull acme/net --file $file
        equal "$(ls $MODEL/blobs)" ""
    done
    expect 0 pull acme/net
    has_weights
    echo more >>$FILES/README.md
    refused 1 "the hub sends over 100000 bytes" pull acme/net --file README.md
}

@test "the token goes to the hub, and not to where it redirects" {
    start_hub
    mv $FILES/{config.json,model.safetensors} www
    echo /config.json >$FILES/config.json.moved
    echo "$url/model.safetensors" >$FILES/model.safetensors.moved
    mkdir home && echo stored >home/token
    HF_TOKEN=secret expect 0 pull acme/net
    equal "$(grep -E '^[0-9]+ (config.json|model.safetensors) ' www/requests | paste -sd ,)" \
        "${HF_ENDPOINT##*:} config.json 0 secret,${url##*:} model.safetensors 0 -"
    expect 0 pull acme/net
    equal "$(column 4 revision/main)" "secret stored"
    HF_TOKEN=$'a\r\nb: c' refused 2 "HF_TOKEN holds more than one word" pull acme/net
}

@test "a redirect can lead neither to a local file nor round in circles" {
    echo "file://$PWD/$FILES/README.md" >$FILES/config.json.moved
    refused 1 "not https" pull acme/net
    echo config.json >$FILES/config.json.moved
    refused 1 "redirects over 10 times" pull acme/net
}

@test "no name, revision, path or hash leads out of the cache" {
    local bad sound
    for bad in ../net acme/.. acme/net/x /net net acme--x/net; do
        refused 2 "give OWNER/NAME" pull "$bad"
    done
    refused 2 "is not a revision" pull acme/net --revision ../../x
    sound=$(entry config.json)
    for bad in ../../../x "$PWD/x" a/../../x 'a\\\\b' ''; do
        echo "[${sound/config.json/$bad}]" >$API/tree/$COMMIT
        refused 1 "would not lie in the model's folder" pull acme/net --file '*'
    done
    echo "[${sound/oid\": \"???/oid\": \"../}]" >$API/tree/$COMMIT
    refused 1 "has no size or hash for config.json" pull acme/net --file '*'
    echo '{"sha": "../../../../../../../../../../../../../x"}' >$API/revision/main
    refused 1 "names no commit" pull acme/net
    [[ ! -e home ]]
}

@test "the cache serves when the hub is down, or is not to be asked" {
    HF_HUB_OFFLINE=1 refused 1 "unset HF_HUB_OFFLINE" pull acme/net
    [[ ! -e www/requests ]]
    expect 0 pull acme/net
    HF_HUB_OFFLINE=1 refused 1 "unset HF_HUB_OFFLINE" pull acme/net --file README.md
    HF_HUB_OFFLINE=1 expect 0 pull acme/net
    equal "$output$stderr" "$snapshot"
    kill "${hubs[@]}" && wait "${hubs[@]}" || true
    expect 0 pull acme/net
    equal "$output" "$snapshot"
    holds "$stderr" "using the copy in the cache"
}

@test "pulls at the same time fetch each file once" {
    local pulls=() i
    echo 503 >$FILES/model.safetensors.faults
    for i in 1 2 3 4; do
        tch pull -q acme/net >"folder$i" 3>&- &
        pulls+=($!)
    done
    for i in "${pulls[@]}"; do
        wait "$i"
    done
    equal "$(sort -u folder?)" "$snapshot"
    equal "$(column 3 model.safetensors)" "0 0"
    has_weights
}

@test "a model that is no file, but may be on the hub, gets the cure" {
    refused 1 "tch pull acme/net" inspect acme/net
    expect 1 inspect www/net.ini
    lacks "$stderr" "tch pull"
}
