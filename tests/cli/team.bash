# What the tests of teams share.
# shellcheck disable=SC2034,SC2154 # bats sets status and stderr

# Open MPI is told that it may run as root and crowd the processors, and to look for no network.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_odls_base_sigkill_timeout=0
export OMPI_MCA_orte_execute_quiet=1 OMPI_MCA_oob_tcp_if_include=lo
# With epoll, mpirun's libevent now and then adds a warning to stderr as a rank ends.
export EVENT_NOEPOLL=1

# launch STATUS ARGUMENT...: runs mpirun, and leaves $output, $lines and $stderr.
launch() {
    local wanted=$1
    shift
    run --separate-stderr timeout 120 mpirun "$@"
    ((status == wanted)) || complain "mpirun $* exited $status, not $wanted: $stderr"
}

# team STATUS RANKS ARGUMENT...: the same for tch on so many ranks.
team() {
    launch "$1" -n "$2" "$TCH" "${@:3}"
}

# alike ONE OTHER [TOLERANCE]: no weight of two models, or runs, is further apart.
alike() {
    local lengths
    unpack "$1"
    unpack "$2"
    expect 0 calc --device cpu '(a - b).abs().max()' "a=$1.npy" "b=$2.npy"
    is_below "${3:-1e-4}"
}

# logged_alike ONE OTHER KEY...: every line of two runs' logs agrees on these, to 1e-4.
logged_alike() {
    local key
    for key in "${@:3}"; do
        expect 0 calc --device cpu "(torch.tensor([$(field "$key" "$1/metrics.jsonl" | xargs | tr ' ' ,)]) -
            torch.tensor([$(field "$key" "$2/metrics.jsonl" | xargs | tr ' ' ,)])).abs().max()"
        is_below 1e-4
    done
}

# team.ini has batches of 7, 7, 7 and 2, and validates on 7, 7 and 1, so some ranks have no share.
# Its head and its second convolution are large enough to be divided, unevenly.
make_team_classifier() {
    stripes train 23
    stripes valid 15
    cat >team.ini <<'END'
[inputs]
image = float32[batch, 1, 4, 4]

[model]
first   = Conv2d(1, 7, 3, padding=1, bias=False)
norm    = BatchNorm2d(7)
relu    = ReLU()
second  = Conv2d(7, 7, 3, padding=1)
tanh    = Tanh()
flatten = Flatten()
drop    = Dropout(0.2)
head    = Linear(112, 3)

[data]
train      = IDX("train.images", "train.labels")
valid      = IDX("valid.images", "valid.labels")
batch_size = 7

[train]
loss      = CrossEntropyLoss()
optimizer = AdamW(lr=0.003, eps=1e-4)
epochs    = 3
log_every = 1

[metrics]
auroc = AUROC()
END
}
