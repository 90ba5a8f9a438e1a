#!/usr/bin/env bats
# tch bench. Nothing here depends on how fast the machine is.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    printf '%s\n' '[inputs]' 'tokens = int64[batch, length]' '[model]' 'table = Embedding(4, 8)' >table.ini
    npy tokens.npy '3, 2' 0 1 2 3 9 9
}

# part KEY: $output from that key on, to the end of the next object.
part() {
    grep -o "\"$1\": [^}]*" <<<"$output" | head -1
}

@test "it times a model on random inputs, and says what it ran" {
    expect 0 bench net.ini --runs 4 --batch-size 5 --threads 2
    equal "$stderr" ""
    equal "$(cut -d' ' -f1 <<<"$output" | xargs)" "work input runs latency throughput memory"
    [[ ${lines[0]} == *" inference on cpu, "*", with 2 threads" ]]
    holds "${lines[1]}" "image = float32[5, 1, 4, 4]"
    holds "${lines[2]}" " 4, after a warm-up"
}

@test "the figures agree with one another" {
    expect 0 bench net.ini --runs 20 --batch-size 5 --json
    equal "$(field runs <<<"$output")" 20
    local key last=1e-9
    for key in min p50 p90 p99 max; do
        true_that "$last <= $(field $key <<<"$output")"
        last=$(field $key <<<"$output")
    done
    close "$(field samples_per_second <<<"$output") * $(field mean <<<"$output")" 5
    true_that "$(field work_bytes <<<"$output") >= 5 * (8 + 3) * 4"
    holds "$output" '"profile": null'
}

@test "the peak of memory counts the planned buffer" {
    model wide.ini 'float32[batch, 1]' '(x + torch.arange(4000000.0)).cumsum(1)[:, -1]'
    expect 0 bench wide.ini --runs 1 --json
    true_that "$(field work_bytes <<<"$output") >= 16e6"
    true_that "$(field peak_bytes <<<"$output") > $(field work_bytes <<<"$output")"
}

@test "--seconds times at least that long, and at least three runs" {
    expect 0 bench net.ini --seconds 0.02 --json
    true_that "$(field runs <<<"$output") * $(field mean <<<"$output") > 0.0199"
    expect 0 bench net.ini --seconds 1e-12 --json
    equal "$(field runs <<<"$output")" 3
}

@test "it takes a run folder, bytecode, ONNX and weights" {
    tch train stripes.ini -q -o run train.steps=1
    tch export --onnx run -o net.onnx
    local model
    for model in run run/model.bin net.onnx 'stripes.ini -w run' 'stripes.ini --infer'; do
        # shellcheck disable=SC2086 # some are several words
        expect 0 bench $model --runs 1 --json
        holds "$output" '{"work": "inference", "inputs": [{"name": "image", "type": "float32[1, 1, 4, 4]"}]'
    done
}

@test "free dimensions get their sizes from --size" {
    expect 0 bench table.ini --size length=7 --runs 1
    holds "$output" "tokens = int64[1, 7]"
    refused 2 "table.ini takes tokens = int64[batch, length]; give --size length=N" bench table.ini
    refused 2 "did you mean 'length'?" bench table.ini --size lenght=7
    refused 2 "--size takes NAME=N" bench table.ini --size length=0
    refused 2 "--size takes NAME=N" bench table.ini --size 7
    refused 2 "'batch' is given twice" bench table.ini --size batch=2 --batch-size 2
    model fixed.ini 'float32[2, 3]' 'x + 1'
    refused 2 "fixes its batch at 2" bench fixed.ini --batch-size 3
}

@test "arrays run whole, or their first rows do" {
    expect 0 bench table.ini tokens=tokens.npy --batch-size 2 --runs 1
    holds "$output" "tokens = int64[2, 2]"
    refused 1 "index 9" bench table.ini tokens.npy
    refused 1 "tokens.npy has 3 rows, too few for a batch of 4" bench table.ini tokens.npy --batch-size 4
    refused 2 "leave out --size" bench table.ini tokens.npy --size length=2
    refused 1 "bench takes one array for each input" bench net.ini "$IMAGES/top.png"
    refused 1 "bench takes one array for each input" bench table.ini tokens.npy tokens.npy
    refused 1 "tokens.npy" bench net.ini tokens.npy
}

@test "it times a config's steps, past the end of its schedule, and writes nothing" {
    expect 0 bench stripes.ini --runs 9 --batch-size 6 --json train.steps=4 \
        'train.scheduler=OneCycleLR(max_lr=0.01, total_steps=total_steps)'
    holds "$output" '"work": "training"'
    holds "$output" '{"name": "target", "type": "int64[6]"}'
    close "$(field samples_per_second <<<"$output") * $(field mean <<<"$output")" 6
    [[ ! -e runs ]]
    refused 2 "leave out --size, or add --infer" bench stripes.ini --size batch=2
    refused 2 "did you mean 'width'?" bench stripes.ini args.widht=2
}

@test "a config that diverges is told of as in training, unless its own run would have ended" {
    local wild=(stripes.ini 'model.relu=Identity()' 'train.optimizer=SGD(lr=1e5)')
    refused 1 "step 5: Linear at net.ini:11:11, in head, gave infinity" bench "${wild[@]}" --runs 9 -q
    refused 1 "step 5: the loss is not finite, but the config's own run ends at step 2" \
        bench "${wild[@]}" --runs 9 train.steps=2
}

@test "a profile gives each op's source, shapes and rates, and the totals" {
    expect 0 bench net.ini --runs 2 --batch-size 5 --profile
    equal "$(xargs <<<"${lines[0]}")" "ms share calls GFLOP/s ceiling GB/s op source what"
    grep -q '% .*% .* net.ini:9 hidden  *\[5, 16\] .* -> \[5, 8\]; .*relu, bias' <<<"$output"
    grep -q ' 100.0% .* total$' <<<"$output"
    grep -q '^ceiling  *[0-9.]* GFLOP/s$' <<<"$output"
}

@test "a profile's FLOPs are those of inspect, and a step's include the gradients'" {
    local flops=$((2 * (16 * 8 + 8 * 3))) ceiling
    expect 0 bench net.ini --runs 2 --profile --json
    equal "$(part total | field flops)" "$flops.0"
    ceiling=$(field ceiling_flops_per_second <<<"$output")
    close "$(part total | field of_ceiling) * $ceiling * $(part total | field seconds)" "$flops"
    holds "$output" '"file": "net.ini", "line": 11, "module": "head", "backward": false'
    expect 0 bench stripes.ini --runs 2 --profile --json
    equal "$(part total | field flops)" "$((8 * (3 * flops - 2 * 16 * 8))).0"
    holds "$output" '"module": "hidden", "backward": true'
}

@test "a trace has each run, with its ops inside it, one after another" {
    expect 0 bench net.ini --runs 3 --trace trace.json
    holds "$output" "3 more runs"
    equal "$(head -1 trace.json) $(tail -1 trace.json)" '{"displayTimeUnit": "ms", "traceEvents": [ ]}'
    holds "$(<trace.json)" '"source": "net.ini:9 hidden"'
    # In nanoseconds. The runs come first.
    equal "$(awk -F '[:,] ' '/"ph": "X"/ {
            start = int(1000 * $8 + 0.5); end = start + int(1000 * $10 + 0.5)
            if ($12 == "\"run\"") { starts[++runs] = start; ends[runs] = end; next }
            for (run = 1; run <= runs; run++)
                inside[run] += start >= starts[run] && end <= ends[run] && start >= last
            last = end
        } END { print runs, inside[1], inside[2], inside[3] }' trace.json)" "3 2 2 2"
    expect 0 bench net.ini --runs 1 --trace -
    equal "${lines[-1]}" "]}"
}

@test "what is wrong with the command line is said before anything is timed" {
    refused 2 "give only one" bench net.ini --runs 2 --seconds 1
    refused 2 "--runs can be at most" bench net.ini --runs 2000000
    refused 2 "--seconds takes a number above 0, not 'nan'" bench net.ini --seconds nan
    refused 2 "give the trace a file" bench net.ini --json --trace -
    refused 2 "would replace net.ini" bench net.ini --trace net.ini
    equal "${stderr##*; }" "give another file"
    refused 1 "absent/trace.json" bench net.ini --seconds 1000 --trace absent/trace.json
}
