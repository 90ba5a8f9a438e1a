#!/usr/bin/env bats
# What tch makes of the machine: its processors, its modules, and denormals.

source "$BATS_TEST_DIRNAME/common.bash"

@test "the threads follow the affinity mask, unless --threads is given" {
    local first
    first=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
    holds "$(taskset -c "$first" "$TCH" devices --device cpu)" ", 1 thread (in use)"
    holds "$(taskset -c "$first" "$TCH" devices --json --threads 3)" '"threads": 3}'
}

@test "the same program runs on older processors, each with its best kernels" {
    [[ $(uname -m) == x86_64 ]] || skip "this is no x86-64"
    local pair sum
    sum='F.conv2d(torch.ones(1, 16, 8, 8), torch.ones(16, 16, 3, 3)).sum() + torch.fft.rfft(torch.ones(8, 8)).abs().sum()'
    for pair in qemu64:plain Haswell:avx2; do
        holds "$(TCH_ISA=none qemu-x86_64 -cpu "${pair%:*}" "$TCH" calc 1 2>&1)" "one of: ${pair#*:}"
        equal "$(qemu-x86_64 -cpu "${pair%:*}" "$TCH" calc "($sum).round()" 2>/dev/null)" "tensor(83008.)"
    done
}

@test "devices says how to get each module that is missing" {
    cp "$TCH" bare
    TCH=./bare expect 0 devices
    grep -q '^cuda .*no CUDA module.*; install the CUDA toolkit' <<<"$output"
    grep -q '^MPI .*no MPI module.*; install Open MPI' <<<"$output"
}

@test "a module that lacks a library of its own names that library" {
    cp "$TCH" bare
    ${CC:-cc} -shared -o libgone.so -x c /dev/null
    ${CC:-cc} -shared -o libtch-mpi.so -x c /dev/null -L. -Wl,--no-as-needed -lgone
    rm libgone.so
    TCH=./bare expect 0 devices
    grep -q '^MPI .*(libgone.so: ' <<<"$output"
}

# Arithmetic on a denormal is what is slow, so a result of zero shows that none was done.
@test "every kind of layer takes a denormal weight for zero" {
    local call threads
    tch calc 'torch.zeros(16, 16, 3, 3)' -o zero.npy
    # The bits of 1e-39, written as bytes since no kernel would give them.
    { head -c -9216 zero.npy && printf '\x98\xe3\x0a\x00%.0s' {1..2304}; } >w.npy
    tch calc 'torch.full((2, 16, 16, 16), 1e30)' -o x.npy
    for call in 'x[:, :, :3, :3] * w[0]' 'F.linear(x, w[:, :, 0, 0])' 'x[0, 0, 0] @ w[0, :, 0, 0]' \
        'F.conv2d(x, w, padding=1)' 'F.conv2d(x, w, stride=2)' 'F.conv2d(x, w[:, :1], groups=16)' \
        'F.layer_norm(x / 1e30 * torch.arange(16), (16,), w[0, :, 0, 0]) * 1e30'; do
        for threads in 1 2; do
            expect 0 calc "($call).abs().max()" x=x.npy w=w.npy --threads "$threads"
            equal "$call: $output" "$call: tensor(0.)"
        done
    done
}
