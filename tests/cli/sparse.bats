#!/usr/bin/env bats
# Sparse matrices and their files, sparse gradients, and nested tensors. The files in data/sparse hold
# [[1, 0, 2], [0, 0, 3]], as SciPy wrote it; two of them were then spoilt.

source "$BATS_TEST_DIRNAME/common.bash"

FILES=$BATS_TEST_DIRNAME/../data/sparse

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    tch calc '{"x": torch.randint(50, (48, 4)), "target": torch.randn(48)}' -o data.npz
    printf '%s\n' '[args]' 'sparse = True' '[inputs]' 'x = int64[batch, 4]' '[model]' \
        'table = Embedding(50, 3, sparse=sparse)' 'forward(x) = table(x).tanh().sum((1, 2))' \
        '[data]' 'train = Tensors("data.npz")' 'batch_size = 5' \
        '[train]' 'loss = MSELoss()' 'optimizer = SGD(lr=0.1)' 'steps = 12' >table.ini
}

@test "each of SciPy's layouts is read, as an operand and in a model file" {
    local layout
    for layout in coo csr csc; do
        expect 0 calc 'a @ torch.tensor([1., 10., 100.])' "a=$FILES/$layout.npz"
        equal "$output" 'tensor([201., 300.])'
    done
    cp "$FILES/csr.npz" graph.npz
    printf '%s\n' '[inputs]' 'x = float32[batch, 2]' '[model]' \
        'a = scipy.sparse.load_npz("graph.npz")' 'forward(x) = x @ a' >graph.ini
    tch export --bytecode graph.ini -o graph.bin
    rm graph.npz
    tch calc 'torch.ones(1, 2)' -o x.npy
    tch infer graph.bin x.npy -o y.npy
    equal "$(tch calc y y=y.npy)" 'tensor([[1., 0., 5.]])'
}

@test "a file that is no sound sparse matrix is refused" {
    refused 1 'indices[1] is 3; it must lie from 0 to 2' calc 'a.sum()' "a=$FILES/outside.npz"
    refused 1 "'indptr' must rise from 0 to 3" calc 'a.sum()' "a=$FILES/short.npz"
    refused 1 'it is no sparse matrix' calc 'a.sum()' a=data.npz
}

@test "indices and offsets are checked" {
    refused 1 'index 2 is out of range' calc 'torch.sparse_coo_tensor([[0], [2]], [1.], (2, 2)).to_dense()'
    refused 1 'crow_indices must rise from 0' calc 'torch.sparse_csr_tensor([0, 2, 1, 2], [0, 1], [1., 2.], (3, 2)).to_dense()'
    refused 1 'offsets must rise from 0' calc 'torch.nested.nested_tensor_from_jagged(torch.ones(3), torch.tensor([0, 2])).sum(1)'
}

@test "what a sparse or nested tensor cannot do is refused" {
    local nested='torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(1, 3)])'
    refused 2 'not a sparse matrix' calc 'torch.eye(2).to_sparse().exp()'
    refused 2 'a sparse matrix cannot be a result' calc 'torch.eye(2).to_sparse()'
    refused 2 'call .coalesce()' calc 'torch.eye(2).to_sparse().t().values()'
    refused 2 'along a ragged dimension' calc "$nested.softmax(1)"
    refused 2 'only after the ragged dimension' calc "$nested + torch.ones(3, 3)"
}

@test "SGD moves a sparse table as it moves a dense one" {
    local options words
    for options in train.accumulate=1 'train.accumulate=3 train.clip_grad_norm=0.5' \
        'train.groups={"table.*":{"weight_decay":0.1}}'; do
        read -ra words <<<"$options"
        rm -rf rows whole
        tch train -q table.ini -o rows "${words[@]}" >rows.json
        tch train -q table.ini -o whole args.sparse=False "${words[@]}" >whole.json
        close "$(field loss rows.json)" "$(field loss whole.json)"
    done
}

@test "a step of SparseAdam makes no tensor as large as the table, and resumes exactly" {
    local adam='train.optimizer=SparseAdam(lr=0.1)'
    expect 0 train -q table.ini -o straight "$adam" --print-passes
    holds "$(after 'lay out')" 'in its slot} = index_put'
    equal "$(after 'lay out' | grep '^ *%[0-9]*: [a-z0-9]*\[50[],]' |
        grep -vc 'in its slot} = index_put\| = draw(')" 0
    tch train -q table.ini -o halves "$adam" train.steps=6 >half.json
    expect 0 train -q table.ini -o halves "$adam" --resume
    tch infer straight/model.bin data.npz -o straight.npy
    tch infer halves/model.bin data.npz -o halves.npy
    cmp straight.npy halves.npy
}

@test "SparseAdam refuses a dense gradient by name" {
    refused 2 'that of table.weight is dense' train table.ini -o dense 'train.optimizer=SparseAdam()' \
        'model.forward(x)=table(x).sum((1, 2)) + table.weight.square().sum()'
}

@test "what takes no sparse or nested tensor says how to get a dense one" {
    refused 2 'not a sparse matrix; take its values() or to_dense()' calc 'torch.eye(2).to_sparse().exp()'
    refused 2 'or to_padded_tensor(0)' calc 'torch.nested.nested_tensor([torch.ones(2)]).amax(1)'
    refused 2 'multiply .real and .imag apart' calc 'torch.eye(2).to_sparse() @ torch.eye(2).cfloat()'
}
