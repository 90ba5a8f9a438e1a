#!/usr/bin/env bats
# The commands on the false GPU: choosing a device, its errors, and how a step is scheduled.

source "$BATS_TEST_DIRNAME/../cli/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_regression
    npy tokens.npy '3, 1' 1 9 2
    printf '%s\n' '[inputs]' 'x = int64[batch, 1]' '[model]' 'table = Embedding(4, 2)' >table.ini
}

# calls FUNCTION FILE
calls() {
    grep -c "^$1" "$2" || true
}

@test "devices lists the GPUs, the driver and the libraries, and marks the one in use" {
    DOUBLE_GPUS=2 TCH_CUDA_WITHOUT=cudnn expect 0 devices
    [[ ${lines[1]} == cuda:0*"8.0 GiB, compute capability 9.0 (in use)" ]]
    [[ ${lines[2]} == cuda:1*"9.0" ]]
    holds "$output" "it is turned off by TCH_CUDA_WITHOUT"
    grep -q '^driver  *CUDA [0-9]*\.[0-9]$' <<<"$output"
    grep -q '^NCCL ' <<<"$output"
    DOUBLE_GPUS=2 expect 0 devices --json --device cuda:1
    holds "$output" '{"device": "cuda:1", "cpu": {'
    DOUBLE_DRIVER=11080 expect 0 devices
    [[ ${lines[0]} == cpu*"(in use)" ]]
    holds "${lines[1]}" "install a newer driver"
}

@test "devices says what is wrong with a library that is there and cannot be used" {
    ${CC:-cc} -shared -o libgone.so -x c /dev/null
    ${CC:-cc} -shared -o libcudnn.so.9 -x c /dev/null -L. -Wl,--no-as-needed -lgone
    mv libgone.so libnccl.so.2
    LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH expect 0 devices
    grep -q '^cuDNN  *libgone.so: .*; install cuDNN 9.0.0 or later' <<<"$output"
    grep -q '^NCCL  *it lacks a function that tch calls; install NCCL 2.10.0' <<<"$output"
}

@test "a custom op is refused by name" {
    ${CC:-cc} -shared -fPIC -I"$ROOT/include" "$ROOT/examples/snake.c" -o snake.so -lm
    refused 2 "demo::snake is a custom op, which runs only on the CPU; give --device cpu" \
        calc --device cuda --plugin snake.so 'torch.ops.demo.snake(x.float(), x[0].float())' x=x.npy
}

@test "a GPU that was asked for and cannot be used is an error with its cure" {
    DOUBLE_GPUS=0 refused 1 "cannot use cuda: the NVIDIA driver finds no GPU; ask" \
        train line.ini --device cuda
    DOUBLE_GPUS=0 CUDA_VISIBLE_DEVICES='' refused 1 "CUDA_VISIBLE_DEVICES=''; change that" \
        train line.ini --device cuda
    DOUBLE_CAPABILITY=120 DOUBLE_OLD_PTX=1 refused 1 "or build tch with sm_120 in CUDA_TARGETS" \
        calc --device cuda 'x + 1' x=x.npy
    DOUBLE_DRIVER=11080 refused 1 "driver is for CUDA 11.8, and this tch needs" \
        train line.ini --device cuda
    DOUBLE_CAPABILITY=75 refused 1 "capability 7.5, and tch needs 8.0" train line.ini --device cuda
    refused 1 "this machine has 1 GPU, numbered from 0" train line.ini --device cuda:1
    refused 2 "there is no device 'cuda:x'" train line.ini --device cuda:x
    [[ ! -e runs ]]
}

@test "auto takes the GPU, passes over an absent one in silence, and explains one that is unfit" {
    DOUBLE_LOG=used expect 0 train line.ini -o a
    holds "$stderr" "training on cuda:0, "
    true_that "$(calls cuLaunchKernel used) > 0"
    DOUBLE_GPUS=0 expect 0 train line.ini -o b
    equal "$stderr" "tch: the run is in b"
    DOUBLE_CAPABILITY=75 expect 0 train line.ini -o c
    holds "$stderr" "using the CPU, because the"
    DOUBLE_LOG=unused expect 0 calc '1 + torch.ones(2)'
    [[ ! -e unused ]]
}

@test "too little memory gives the bytes needed and free, and the keys to change" {
    DOUBLE_MEMORY=20000000 expect 1 train stripes.ini args.width=200000
    grep -Eq '[0-9]+ more bytes \(.* GiB\) are needed and [0-9]+ \(.* GiB\) are free' <<<"$stderr"
    holds "$stderr" "lower data.batch_size, and raise train.accumulate"
    holds "$stderr" "train.recompute"
    DOUBLE_MEMORY=20000000 expect 1 eval stripes.ini args.width=200000 data.batch_size=15
    holds "$stderr" "lower data.batch_size"
}

@test "a further step is two replays and one wait, for the step before it" {
    local steps function
    for steps in 12 22; do
        DOUBLE_LOG=$steps.log expect 0 train line.ini -o $steps train.steps=$steps \
            train.log_every=100 train.checkpoint_every=100
    done
    for function in cuGraphLaunch:20 cuEventSynchronize:10 cuLaunchKernel:0 cuStreamSynchronize:0 \
        cuMemAlloc:0 cuMemHostAlloc:0 cuGraphInstantiate:0; do
        equal "${function%:*}:$(($(calls "${function%:*}" 22.log) - $(calls "${function%:*}" 12.log)))" \
            "$function"
    done
    # When the host waits, the next step's gradients are queued behind the report that it wants.
    holds "$(grep -E '^cu(GraphLaunch|EventSynchronize|MemcpyDtoH)' 22.log | cut -c3-10 | uniq | xargs)" \
        "MemcpyDt GraphLau EventSyn GraphLau MemcpyDt GraphLau EventSyn"
}

@test "bench replays what it times, and in a profile waits for each launch instead" {
    DOUBLE_LOG=timed expect 0 bench net.ini --runs 5 --json
    holds "$output" '"device": "cuda:0"'
    true_that "$(calls cuGraphLaunch timed) >= 5"
    DOUBLE_LOG=profiled expect 0 bench net.ini --runs 5 --json --profile
    holds "$output" '"ceiling_flops_per_second": null'
    same "$(calls cuGraphLaunch profiled)" "$(calls cuGraphLaunch timed)"
    local launches
    launches=$(grep -o '"total": [^}]*' <<<"$output" | field calls)
    true_that "$(calls cuStreamSynchronize profiled) - $(calls cuStreamSynchronize timed) >= 5 * $launches"
    expect 0 bench stripes.ini --runs 2 --profile
    holds "$output" "the device was waited for after each op"
    grep -q ' chain .* sqrt .*; and 3 more$' <<<"$output" # Adam's four updates in one launch
}

@test "without the passes, a run follows the one with them" {
    tch train stripes.ini -q -o passed
    tch train stripes.ini -q -o plain --no-passes
    moved_alike stripes.ini plain passed 1e-3
}

@test "replaying gives the bits of launching one by one" {
    tch train stripes.ini -q -o replayed train.ema=0.9 train.accumulate=2
    DOUBLE_LOG=log TCH_CUDA_WITHOUT=nvrtc,graphs tch train stripes.ini -q -o launched \
        train.ema=0.9 train.accumulate=2
    equal "$(calls cuGraphLaunch log)" 0
    cmp replayed/model.bin launched/model.bin
    cmp replayed/metrics.jsonl launched/metrics.jsonl
}

@test "a run follows the CPU's, and its checkpoints move either way" {
    local keys=(train.ema=0.5 train.clip_grad_norm=0.5 train.accumulate=2) device loss
    for device in cpu cuda; do
        tch train stripes.ini -q -o $device --device $device "${keys[@]}" >$device.json
    done
    loss=$(field valid_loss cpu.json)
    close "$(field valid_loss cuda.json)" "$loss"
    close "$(tch eval cuda --device cpu --json | field loss)" "$loss"
    close "$(tch eval cpu/model.bin stripes.ini --device cuda --json | field loss)" "$loss"
    tch train stripes.ini -q -o to_cpu --device cpu train.steps=2 train.weights=cuda/last.pt >to_cpu.json
    tch train stripes.ini -q -o to_cuda --device cuda train.steps=2 train.weights=cpu/last.pt >to_cuda.json
    close "$(field valid_loss to_cuda.json)" "$(field valid_loss to_cpu.json)"
}

@test "a bad index is reported as on the CPU, and spoils only its own row" {
    expect 1 infer table.ini tokens.npy --device cpu
    local records=$output messages=$stderr
    expect 1 infer table.ini tokens.npy --device cuda
    holds "${lines[1]}" "2${TAB}ERROR${TAB}row 2: table.ini:4:9: index 9 is out of range"
    equal "$output" "$records"
    equal "$stderr" "$messages"
}

@test "a loss that is not finite names its own step, though it is read a step late" {
    local keys=("train.optimizer=SGD(lr=1e10)" train.steps=20 train.log_every=100 train.checkpoint_every=100 -q)
    expect 1 train line.ini "${keys[@]}" --device cpu
    local message=$stderr
    expect 1 train line.ini "${keys[@]}" --device cuda
    [[ $stderr == *"step 3: "*"the loss is not finite"* ]]
    equal "$stderr" "$message"
}

@test "a run on the GPU resumes to the same bits" {
    local run=(train stripes.ini -q --device cuda train.steps=3 train.ema=0.5 train.precision=float16)
    expect 0 "${run[@]}" -o whole
    expect 75 "${run[@]}" -o run --resume train.time_limit=1e-9
    expect 0 "${run[@]}" -o run --resume
    cmp whole/last.pt run/last.pt
}

@test "whichever call fails, the run says so or ends with the same weights" {
    local call count
    DOUBLE_LOG=log tch train line.ini -q -o sound train.steps=3 --device cuda
    count=$(wc -l <log)
    for ((call = 1; call <= count; call++)); do
        DOUBLE_FAIL=$call run "$TCH" train line.ini -q -o "$call" train.steps=3 --device cuda
        if ((status)); then
            equal "$call: $status" "$call: 1"
            holds "$output" "tch: "
        else
            cmp "$call/model.bin" sound/model.bin
        fi
    done
}
