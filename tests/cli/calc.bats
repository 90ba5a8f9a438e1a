#!/usr/bin/env bats
# tch calc, and control flow as a user writes it.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    npy x.npy '2, 3' 1 2 3 4 5 6
}

gives() {
    expect 0 calc "$2" x=x.npy "${@:3}"
    equal "$output" "$1"
}

@test "a tensor is printed as PyTorch prints it" {
    gives $'tensor([[0.5000, 1.0000, 1.5000],\n        [2.0000, 2.5000, 3.0000]])' 'x / 2'
    gives 'tensor([1, 2, 3], dtype=torch.uint8)' 'x[0]'
}

@test "numbers, shapes and containers are printed as Python prints them" {
    gives "{'n': (2, 3), 'rest': [0.5, None, tensor(21)]}" '{"n": x.shape, "rest": [1 / 2, None, x.sum()]}'
}

@test "results go through pipes and archives in order" {
    tch calc 'x.T' x=- -o - <x.npy | tch calc '(y[0], {"k": y.sum()})' y=- -o both.npz
    gives '(tensor([1, 4], dtype=torch.uint8), tensor(21))' '(arr_0, arr_1)' both.npz
}

@test "the seed decides the random numbers" {
    same "$(tch calc 'torch.rand(3)' --seed 1)" "$(tch calc 'torch.rand(3)' --seed 1)"
    expect 0 calc 'torch.rand(3)' --seed 2
    lacks "$output" "$(tch calc 'torch.rand(3)' --seed 1)"
}

@test "torch.cond runs only the branch that the data chooses" {
    gives 'tensor(42)' 'torch.cond(x.sum() > 20, lambda v: v.sum() * 2, lambda v: v.flatten()[x.sum()].long(), (x,))'
    gives 'tensor(-3.)' 'torch.func.grad(lambda v: torch.cond(v > 0, lambda: v.sqrt(), lambda: v * -3))(torch.tensor(-1.))'
}

@test "a branch cannot change what is outside it, or the form of the result" {
    refused 2 "return the new value" calc '(lambda y: torch.cond(x.sum() > 0, lambda: y.add_(1), lambda: y * 2))(x + 0)' x=x.npy
    refused 2 "of one form" calc 'torch.cond(x.sum() > 0, lambda: {"a": x, "b": x}, lambda: {"b": x, "a": x})' x=x.npy
    refused 2 "of one form" calc 'torch.cond(x.sum() > 0, lambda: (x, 1), lambda: (x, 2))' x=x.npy
    refused 2 "draw them before" calc 'torch.vmap(lambda v: torch.cond(v > 0, lambda: torch.rand(()), lambda: v), randomness="different")(torch.ones(2))'
}

@test "vmap draws random numbers only when told how" {
    refused 2 "randomness='different'" calc 'torch.vmap(lambda v: v + torch.rand(()))(torch.zeros(4))'
    gives 'tensor(False)' 'torch.vmap(lambda v: v + torch.rand(()), randomness="same")(torch.zeros(4)).std() > 0'
    gives 'tensor(True)' 'torch.vmap(lambda v: v + torch.rand(()), randomness="different")(torch.zeros(4)).std() > 0'
}

@test "the help offers no overrides, as there is no config" {
    expect 0 calc --help
    lacks "$output" "section.key"
}

@test "mistakes are named, and leave no file" {
    refused 2 "expression:1:3: " calc 'x.summ()' x=x.npy -o y.npy
    refused 2 "use an .npz file" calc '(x, x)' x=x.npy -o y.npy
    refused 2 "must end in .npy or .npz" calc x x=x.npy -o y.pt
    refused 2 "give NAME=FILE.npy" calc x x.npy
    refused 2 "two arrays are called 'x'" calc x x=x.npy x=x.npy
    refused 2 "sum it, or use jacrev" calc 'torch.func.grad(torch.sin)(torch.ones(2))'
    refused 2 "use torch.where" calc 'torch.cond(x > 1, lambda: x, lambda: x)' x=x.npy
    [[ ! -e y.npy ]]
}

@test "a complex dtype has the limits of its parts, and is never taken for an integer" {
    expect 0 calc 'torch.finfo(torch.complex64).bits'
    equal "$output" 32
    refused 2 "iinfo describes integers" calc 'torch.iinfo(torch.complex128)'
    refused 2 "expects integers" calc 'torch.ones(3).index_select(0, torch.tensor([1j]))'
}
