#!/usr/bin/env bats
# tch serve: its routes, its batches, its limits and its signals.

source "$BATS_TEST_DIRNAME/common.bash"
source "$BATS_TEST_DIRNAME/server.bash"

# A batch then runs only when it is full, or when the server stops.
PATIENT=(--batch-wait 600)

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_photo_classifier
    tch export -q --bytecode photos.ini -o photos.bin
    model tens.ini 'int64[batch]' '(10 * torch.arange(100)).index_select(0, x)'
    model double.ini 'float32[batch, width]' '2 * x'
    printf '%s\n' a,b,larger 1,-1,a -1,1,b >train.csv
    model larger.ini 'float32[batch, data.features]' x
    printf '%s\n' '[data]' 'train = CSV("train.csv", target="larger")' >>larger.ini
    printf '%s\n' id,b,a k1,0,2 k2,3,what k3,3,1 >new.csv
    echo abcdefghijklmnopqrstuvwxyz >letters.txt
    model next.ini 'int64[batch, time]' '20 * F.one_hot(x + 1, data.vocab).float()'
    printf '%s\n' '[data]' 'train = Text("letters.txt", context=4)' >>next.ini
    model sound.ini 'float32[batch, 1, frames]' 'x.mean(-1)'
}

# ask CODE PATH ARGUMENT...: leaves the answer in $output, and its headers in a file.
ask() {
    local code
    code=$(fetch "${@:2}" -o answer -D headers -w '%{http_code}')
    output=$(tr -d '\0' <answer)
    ((code == $1)) || complain "$2 gave $code, not $1: $output"
}

# request DATATYPE SHAPE DATA
request() {
    echo "{\"inputs\": [{\"name\": \"x\", \"datatype\": \"$1\", \"shape\": [$2], \"data\": [$3]}]}"
}

# infer CODE WORDS BODY ARGUMENT...
infer() {
    ask "$1" /v2/models/m/infer --data-binary "$3" "${@:4}"
    holds "$output" "$2"
}

# send FILE DATATYPE SHAPE DATA: in the background, until `collect`.
send() {
    fetch /v2/models/m/infer -d "$(request "${@:2}")" -o "$1" 3>&- &
    clients+=($!)
}

collect() {
    wait "${clients[@]}"
    clients=()
}

reads() {
    fetch /metrics | grep -qxF "$1 $2"
}

# agrees MODEL FILE QUERY OPTION...: the plain route answers as infer does for standard input.
agrees() {
    ask 200 "/infer$3" --data-binary "@$2"
    tch infer -q "$1" "${@:4}" <"$2" 2>/dev/null | sed 's/standard input/the request/' >expected
    [[ -s expected ]]
    diff expected answer
}

# ---- The plain route ----

@test "an image, a sound, rows, lines and an array get infer's records" {
    start photos.bin
    agrees photos.bin "$IMAGES/top.png" ''
    agrees photos.bin "$IMAGES/top.jpg" '?top=2&format=jsonl' --top 2 --format jsonl
    holds "$(<headers)" "Content-Type: application/jsonl"
    stop
    start sound.ini
    agrees sound.ini "$ROOT/tests/data/sounds/ramp.flac" ''
    stop
    start larger.ini
    agrees larger.ini new.csv '?keep=id,a&format=csv' --keep id,a --format csv
    holds "$output" "k2,what,ERROR"
    holds "$(<headers)" "Tch-Bad-Samples: 1"
    stop
    start next.ini
    printf 'a\nhello\n\nab' >lines
    agrees next.ini lines ''
    stop
    echo '{"text": "a", "label": 1}' >one.jsonl
    printf '%s\n' '[inputs]' 'x = int64[batch, time]' 'attention_mask = int64[batch, time]' '[model]' \
        'forward(x, attention_mask) = ((x + 1) * attention_mask).sum(1)' \
        '[data]' 'train = JSONL("one.jsonl", target="label")' >masked.ini
    start masked.ini
    agrees masked.ini lines ''
    holds "$output" "4${TAB}197"
    stop
    start double.ini
    npy x.npy '2, 2' 1 2 3 4
    agrees double.ini x.npy ''
}

@test "a body with no good sample, or a bad parameter, gets 400 and the cause" {
    start photos.bin
    ask 400 /infer --data-binary @<(head -c 50 "$IMAGES/top.png")
    holds "$output" '{"error": "the request: '
    ask 400 /infer -d "$IMAGES/top.png" # a path is never opened
    ask 400 /infer -d ''
    holds "$output" "the request is empty"
    ask 400 /infer -F "file=@$IMAGES/top.png"
    holds "$output" "--data-binary"
    local query
    for query in top=0 top=x format=xml colour=red keep=id; do
        ask 400 "/infer?$query" --data-binary "@$IMAGES/top.png"
        holds "$output" "${query%=*}"
    done
}

# ---- The Open Inference Protocol ----

@test "it describes itself and its model, and says what it lacks" {
    start double.ini
    ask 200 /v2
    holds "$output" '"extensions": ["binary_tensor_data"]'
    ask 200 /v2/health/live
    ask 200 /v2/health/ready --head
    ask 200 /v2/models/m/ready
    equal "$output" '{"name": "m", "ready": true}'
    ask 200 /v2/models/m
    holds "$output" '"inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, -1]}]'
    ask 404 /v2/models/other/ready
    holds "$output" "this server has 'm'"
    ask 404 /v2/models/m/versions/1
    ask 404 /
    ask 405 /infer
    holds "$(<headers)" "Allow: POST"
    ask 415 /infer -d x -H 'Content-Encoding: gzip'
}

@test "a run folder or an ONNX file is served under its own name, with infer's options" {
    tch train -q photos.ini -o runs/stripes >/dev/null
    NAMING='' start runs/stripes/
    ask 200 /v2/models/stripes/ready
    agrees runs/stripes "$IMAGES/top.png" ''
    stop
    tch export -q --onnx runs/stripes -o net.onnx
    NAMING='' start net.onnx --classes x,y,z
    ask 200 /v2/models/net/ready
    agrees net.onnx "$IMAGES/top.png" '' --classes x,y,z
    stop
    start photos.ini -w runs/stripes/last.pt --output flatten
    agrees photos.ini "$IMAGES/top.png" '' -w runs/stripes/last.pt --output flatten
}

@test "data may be flat, nested or binary, and an id comes back" {
    start double.ini
    infer 200 '"shape": [2, 2], "data": [2, 0.2, -6, 8000]}' "$(request FP32 2,2 '1, 0.1,-3 ,4e3')"
    infer 200 '"data": [2, null, null, 8]' "$(request FP32 2,2 '[1, NaN], [null, 4]')"
    infer 200 '"id": "\"data\": [7]"' "$(request FP32 1,1 1 | sed 's/{/{"id": "\\"data\\": [7]", /')"
    local json='{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 1],
        "parameters": {"binary_data_size": 4}}], "parameters": {"binary_data_output": true}}'
    { echo -n "$json" && bytes 0 0 128 63; } >body
    infer 200 '"binary_data_size": 4' @body -H "Inference-Header-Content-Length: ${#json}"
    holds "$(<headers)" "Inference-Header-Content-Length: $(($(wc -c <answer) - 4))"
    tail -c 4 answer | cmp - <(bytes 0 0 0 64)
    infer 400 "needs 4 bytes, but 0 are left" "$json"
    infer 400 "but the body has" "$json" -H "Inference-Header-Content-Length: 999"
    infer 400 "belong to no input" "$json-----" -H "Inference-Header-Content-Length: ${#json}"
}

@test "a malformed request gets 400 and the cause" {
    start tens.ini
    infer 400 "is not JSON" '{"inputs": '
    infer 400 "must be a JSON object" '[]'
    infer 400 "the input 'x' is missing" '{"inputs": []}'
    infer 400 "has no input 'y'" '{"inputs": [{"name": "y"}]}'
    infer 400 "must be INT64" "$(request FP32 1 1)"
    infer 400 "the shape is [1, 1], but the model takes [batch]" "$(request INT64 1,1 1)"
    infer 400 "the shape is [0]" "$(request INT64 0 '')"
    infer 400 "give 2 elements" "$(request INT64 2 1)"
    infer 400 "give 2 elements" "$(request INT64 2 1,2,3)"
    infer 400 "give 99999999999999 elements" "$(request INT64 99999999999999 1)"
    infer 400 "element 1 is '2.5', which is no int64" "$(request INT64 2 1,2.5)"
    infer 400 "has no output 'y'" "$(request INT64 1 1 | sed 's/{/{"outputs": [{"name": "y"}], /')"
    infer 200 '"data": [10]' "$(request INT64 1 1)"
}

# ---- Batches ----

@test "requests share a batch, and a long one is cut up" {
    start tens.ini --batch-size 4 "${PATIENT[@]}"
    send a INT64 1 1
    send b INT64 2 2,3
    send c INT64 1 4
    collect
    holds "$(<a)" '[1], "data": [10]'
    holds "$(<b)" '[2], "data": [20, 30]'
    holds "$(<c)" '[40]'
    reads tch_batches_total 1
    infer 200 '[8], "data": [10, 20, 30, 40, 50, 60, 70, 80]' "$(request INT64 8 1,2,3,4,5,6,7,8)"
    reads tch_batches_total 3
    reads tch_batch_rows_total 12
    reads 'tch_requests_total{route="/v2/models/NAME/infer",code="200"}' 4
    reads 'tch_request_duration_seconds_bucket{le="+Inf"}' 4
}

@test "one bad request does not fail its batch" {
    start tens.ini --batch-size 3 "${PATIENT[@]}"
    send a INT64 1 1
    send bad INT64 1 777
    send c INT64 1 3
    collect
    holds "$(<a)" '"data": [10]'
    holds "$(<c)" '"data": [30]'
    holds "$(<bad)" '{"error": '
    holds "$(<bad)" 777
}

@test "only rows of one shape go together" {
    start double.ini --batch-size 2 "${PATIENT[@]}"
    send a FP32 1,1 1
    send b FP32 1,2 2,3
    eventually reads tch_queued_requests 2
    send c FP32 1,2 4,5
    send d FP32 1,1 6
    collect
    equal "$(sed 's/.*"data": //' a b c d | paste -sd ' ')" "[2]}]} [4, 6]}]} [8, 10]}]} [12]}]}"
    reads tch_batches_total 2
}

@test "a quantised model is batched, and a request's range is still its own" {
    printf '%s\n' '[inputs]' 'x = float32[batch, 64]' '[model]' 'fc = Linear(64, 64)' >wide.ini
    tch calc 'torch.randn(1, 64)' -o small.npy
    tch calc '1000 * x' x=small.npy -o large.npy
    local kind
    for kind in --int8 --int4; do
        tch quantize -q wide.ini $kind -o wide.bin
        start wide.bin --batch-size 2 "${PATIENT[@]}"
        fetch /infer --data-binary @large.npy -o large 3>&- &
        ask 200 /infer --data-binary @small.npy
        close "${output##*"$TAB"}" "$(tch infer wide.bin small.npy | sed 's/.*\t//')"
        reads tch_batches_total 1
        stop
    done
}

@test "a model that mixes its rows, or fixes their number, runs each request alone and whole" {
    model centre.ini 'float32[batch]' 'x - x.mean()'
    start centre.ini --batch-size 2 "${PATIENT[@]}"
    holds "$(<log)" "requests run one at a time"
    infer 200 '"data": [0]' "$(request FP32 1 5)"
    infer 200 '"data": [-2, -1, 3]' "$(request FP32 3 1,2,6)"
    model one.ini 'float32[1]' '-x'
    stop
    start one.ini "${PATIENT[@]}"
    infer 200 '"data": [-5]' "$(request FP32 1 5)"
}

# ---- Limits ----

@test "a large body gets 413, however it is sent" {
    start larger.ini --max-body 100000
    { echo a,b && yes 1,0 | head -24999; } >fits 2>/dev/null
    { cat fits && echo; } >large
    local manner
    for manner in 'Expect:' 'Expect: 100-continue' 'Transfer-Encoding: chunked'; do
        ask 413 /infer --data-binary @large -H "$manner"
        holds "$output" "over 100000 bytes"
        ask 200 /infer --data-binary @fits -H "$manner"
        equal "$(grep -c "${TAB}a$TAB" answer)" 24999
    done
}

@test "a full queue gets 503, while health and metrics still answer" {
    start tens.ini --max-queue 2 "${PATIENT[@]}"
    send a INT64 1 1
    send b INT64 1 2
    eventually reads tch_queued_requests 2
    infer 503 "the queue is full" "$(request INT64 1 3)"
    holds "$(<headers)" "Retry-After: 1"
    ask 200 /v2/health/ready
    stop
    collect
}

@test "a lack of memory gets 503, and the server goes on" {
    model vast.ini 'float32[batch, n]' 'x.repeat(1, x.shape[1] ** 3).sort().values'
    start vast.ini
    infer 503 memory "$(request FP32 1,3000 "$(seq -s, 3000)")"
    tch calc 'torch.ones(1, 3000)' -o x.npy
    ask 503 /infer --data-binary @x.npy
    infer 200 '"data": [7]' "$(request FP32 1,1 7)"
}

# begin LENGTH: sends the headers of a request on the descriptor $line.
begin() {
    exec {line}<>"/dev/tcp/127.0.0.1/${url##*:}"
    printf 'POST /v2/models/m/infer HTTP/1.1\r\nHost: m\r\nContent-Length: %d\r\n\r\n' "$1" >&"$line"
}

@test "a silent client loses its place, but one that waits for the model does not" {
    start tens.ini --idle-timeout 1 --max-queue 2 --batch-wait 2.2
    send a INT64 1 1
    begin 10
    timeout 60 cat <&"$line"
    collect
    holds "$(<a)" '"data": [10]'
    eventually reads tch_queued_requests 0
}

# ---- Tokens ----

@test "with a token, all but health demands it" {
    echo s3cret >token
    start tens.ini --token-file token
    local guess
    for guess in '' Bearer 'Bearer s3cre' 'Bearer s3crets3cret' 'Bearer s3creT' 'Basic s3cret'; do
        infer 401 "send Authorization: Bearer" "$(request INT64 1 1)" -H "Authorization: $guess"
    done
    holds "$(<headers)" "WWW-Authenticate: Bearer"
    ask 401 /metrics
    ask 401 /v2/models/other
    ask 200 /v2/health/live
    infer 200 '[10]' "$(request INT64 1 1)" -H 'authorization: bearer s3cret'
    stop
    TCH_SERVE_TOKEN=other start tens.ini
    ask 401 /v2 -H 'Authorization: Bearer s3cret'
    ask 200 /v2 -H 'Authorization: Bearer other'
}

@test "a token's file may be saved as Windows saves it" {
    local saved
    for saved in '\xef\xbb\xbf ok\r\n' '\xff\xfeo\0k\0\r\0\n\0'; do
        printf %b "$saved" >token
        start tens.ini --token-file token
        ask 200 /v2 -H 'Authorization: Bearer ok'
        stop
    done
}

@test "off loopback it needs a token or a waiver, before it opens anything" {
    refused 2 "give --token-file, or --no-token" serve absent.ini --host 0.0.0.0
    refused 2 "give --token-file, or --no-token" serve absent.ini --host ::
    refused 1 "cannot open absent.ini" serve absent.ini --host 0.0.0.0 --no-token
    TCH_SERVE_TOKEN=a refused 1 "cannot open absent.ini" serve absent.ini --host 0.0.0.0
    refused 1 "cannot open absent.ini" serve absent.ini --host ::1
    TCH_SERVE_TOKEN='' refused 2 "must hold a token" serve absent.ini
    TCH_SERVE_TOKEN=a refused 2 "leave out that or --no-token" serve absent.ini --no-token
}

@test "a port that is taken or impossible, or a name with a slash, is refused" {
    start tens.ini
    refused 1 "Address already in use; choose another" serve tens.ini --port "${url##*:}"
    refused 2 "at most 65535" serve absent.ini --port 65536
    refused 2 "a whole number from 0" serve absent.ini --port=-1
    refused 2 "cannot name a model" serve absent.ini --name a/b
}

# ---- Signals ----

# weighs N: bytecode, too large to be copied by other commands, that multiplies by N.
weighs() {
    printf '%s\n' '[inputs]' 'x = int64[batch]' '[model]' "w = Parameter(torch.full((999999,), $1.0))" \
        'forward(x) = w.index_select(0, x) * x' | tch export -q --bytecode - -o -
}

@test "SIGHUP reloads, and a bad new file leaves the old model serving" {
    weighs 2 >model.bin
    start model.bin
    echo '[oops' >model.bin # in place, as cp would
    kill -HUP "$server"
    eventually reads tch_reload_failures_total 1
    holds "$(<log)" "the old model stays: model.bin"
    infer 200 '"data": [1000000]' "$(request INT64 1 500000)"
    weighs 3 >model.bin
    kill -HUP "$server"
    eventually reads tch_reloads_total 1
    infer 200 '"data": [15]' "$(request INT64 1 5)"
}

@test "SIGTERM answers the requests that it has taken, refuses others, and exits 0" {
    start tens.ini "${PATIENT[@]}"
    local late
    late=$(request INT64 1 2)
    send a INT64 1 1
    begin ${#late}
    eventually reads tch_queued_requests 2
    kill -TERM "$server"
    collect
    holds "$(<a)" '"data": [10]'
    ask 503 /v2/health/ready
    ask 200 /v2/health/live
    infer 503 "the server is stopping" "$late"
    echo -n "$late" >&"$line"
    holds "$(cat <&"$line")" '"data": [20]'
    ended
}

@test "a client that trickles cannot hold up the end" {
    start tens.ini --idle-timeout 1
    begin 100000
    while echo >&"$line"; do sleep 0.1; done 2>/dev/null 3>&- &
    eventually reads tch_queued_requests 1
    stop
}

# ---- Sanitizers ----

# crowd MODEL PATH GOOD BAD: many of both bodies at once, with metrics and reloads among them.
crowd() {
    start "$1" --batch-size 4 --batch-wait 0.001
    local turn many=(--parallel --parallel-immediate --parallel-max 4 -w '%{stderr}%{http_code}\n')
    for turn in 3 4; do
        fetch "$2#[1-40]" --data-binary "${!turn}" "${many[@]}" --no-progress-meter >/dev/null 2>codes$turn &
        clients+=($!)
    done
    for turn in 1 2; do
        kill -HUP "$server"
        eventually reads tch_reloads_total $turn
    done
    collect
    stop
    equal "$(cat codes3 codes4 | uniq -c | xargs)" "40 200 40 400"
}

crowds() {
    export ASAN_OPTIONS=detect_leaks=1:exitcode=66 TSAN_OPTIONS=halt_on_error=1:exitcode=66
    crowd tens.ini /v2/models/m/infer "$(request INT64 5 1,2,3,4,5)" "$(request INT64 1 777)"
    crowd photos.bin /infer "@$IMAGES/top.jpg" nonsense
    crowd larger.ini '/infer?keep=id' @new.csv a,b,c
    crowd next.ini /infer hello "@$IMAGES/top.png"
}

@test "crowds, reloads and the end have no race" {
    choose_racer tch
    crowds
}

@test "nor do they leak, or touch memory that is not theirs" {
    PROGRAM=("${TCH%/*}/sanitized/tch")
    crowds
}

@test "with a full standard output it says where it serves, and goes on" {
    "$TCH" serve double.ini --port 0 --threads 1 --quiet >/dev/full 2>log 3>&- &
    server=$!
    eventually grep -q "No space left on device; serving at http://127.0.0.1:" log
    kill -TERM "$server"
    wait "$server"
    server=
    equal "$(wc -l <log)" 1
}
