#!/usr/bin/env bats
# Which way attention takes on the false GPU. The numbers are checked by unit/attention.c.

source "$BATS_TEST_DIRNAME/../cli/common.bash"

# logged PATTERN: passes the rows of the table that match, and leaves their calls in `log`.
logged() {
    DOUBLE_LOG=log "${TCH%/*}/tests/cuda/unit/attention" "$1"
}

# launched KERNEL...
launched() {
    for kernel; do
        grep -qx "cuLaunchKernel attention_$kernel" log
    done
}

@test "the heads of a packed projection of halves go to tensor cores" {
    logged 'A = x[2,9,3,2,8]*'
    launched narrow_{,dq_,dkv_}{float16,bfloat16}
}

@test "so do heads of 128" {
    logged 'attention(x[1,1,70,128]*'
    launched broad_{,dq_,dkv_}{float16,bfloat16}
}

@test "cuDNN takes the forward pass of long sequences without a mask" {
    logged 'attention(x[1,1,128,16]*'
    grep -q cudnnBackendExecute log
    launched narrow_{dq,dkv}_bfloat16
    equal "$(grep -c attention_narrow_bfloat16 log)" 0
}

@test "our kernel takes it when cuDNN has no plan" {
    DOUBLE_CUDNN_HEURISTICS=none logged 'attention(x[1,1,128,16]*'
    launched narrow_{float16,bfloat16}
}
