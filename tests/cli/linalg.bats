#!/usr/bin/env bats
# torch.linalg, as a user writes it. tests/unit/ops.c holds the primitives to references.

source "$BATS_TEST_DIRNAME/common.bash"

# Each check is given `a`, a batch of random matrices, and `close`, which compares two tensors.
holds_for_each_dtype() {
    local dtype check checks=""
    for check in "${@:2}"; do
        checks+="$check, "
    done
    for dtype in float64 complex128; do
        expect 0 calc "(lambda a, close: torch.stack([$checks]).int() - 1)(
            torch.randn($1, dtype=torch.$dtype), lambda x, y: (x - y).abs().max() < 1e-8).nonzero()"
        holds "$output" 'size=(0, 1)'
    done
}

@test "factors multiply back to the matrix, whether it is tall or wide" {
    for shape in '2, 5, 3' '2, 3, 5'; do
        holds_for_each_dtype "$shape" \
            '(lambda p, l, u: close(p @ l @ u, a))(*torch.linalg.lu(a))' \
            '(lambda q, r: close(q @ r, a))(*torch.linalg.qr(a, "complete"))' \
            '(lambda u, s, vh: close(u * s[:, None] @ vh, a))(*torch.linalg.svd(a, False))' \
            'close(torch.ormqr(*a.geqrf(), a.geqrf().a.triu()), a)' \
            'close(a @ torch.linalg.pinv(a) @ a, a)'
    done
}

@test "solutions and eigenvectors satisfy their equations" {
    holds_for_each_dtype '3, 4, 4' \
        'close(a @ torch.linalg.solve(a, a.mT), a.mT)' \
        'close(torch.linalg.matrix_power(a, -2) @ a @ a @ a, a)' \
        'close(torch.linalg.det(a.matrix_exp()).log().real, a.diagonal(0, 1, 2).sum(1).real)' \
        '(lambda l: close(l @ l.mH, a @ a.mH))(torch.linalg.cholesky(a @ a.mH))' \
        'close((a + a.mT) @ torch.linalg.ldl_solve(*torch.linalg.ldl_factor(a + a.mT), a), a)' \
        '(lambda w, v: close((a + a.mH) @ v, v * w[:, None]))(*torch.linalg.eigh(a + a.mH))' \
        '(lambda w, v: close(a.cdouble() @ v, v * w[:, None]))(*torch.linalg.eig(a))'
}

@test "gradients are right at a singular matrix and at equal singular values" {
    expect 0 calc 'torch.func.grad(torch.det)(torch.tensor([[0., 2.], [0., 3.]])).round() + 0'
    equal "$output" $'tensor([[ 3.,  0.],\n        [-2.,  0.]])'
    expect 0 calc 'torch.func.grad(lambda a: a.pinverse().sum())(torch.eye(2)).sum()'
    equal "$output" 'tensor(-4.)'
}

@test "a singular or indefinite matrix is an error with its place and batch index" {
    local batch='torch.eye(2) * torch.tensor([[1., 1., 1.], [1., 0., -1.]])[..., None, None]'
    refused 1 'the matrix at batch index 1, 1 is singular' calc "torch.linalg.inv($batch)"
    holds "$stderr" 'expression:1:'
    refused 1 'at batch index 1, 0 is not positive-definite' calc "torch.linalg.cholesky(($batch).flip(1))"
    refused 1 'at batch index 1, 1 holds a NaN' calc "torch.linalg.svdvals(($batch) / ($batch)[..., :1, :1])"
    expect 0 calc "torch.linalg.cholesky_ex($batch).info[1]"
    equal "$output" 'tensor([0, 1, 1], dtype=torch.int32)'
}

@test "wrong shapes, dtypes and pivots are refused" {
    refused 2 'expects square matrices but gets [2, 3]' calc 'torch.linalg.det(torch.ones(2, 3))'
    refused 2 'convert it with .float()' calc 'torch.linalg.inv(torch.eye(2).long())'
    refused 2 'batches of [4] and [2]' calc 'torch.linalg.solve(torch.ones(2, 3, 3), torch.ones(4, 3, 3))'
    refused 2 'expects 2 rows' calc 'torch.linalg.solve(torch.eye(2), torch.ones(3))'
    refused 1 'out of range' calc 'torch.linalg.lu_solve(torch.eye(2), torch.tensor([1, 3]), torch.eye(2))'
    refused 1 'out of range' calc 'torch.linalg.ldl_solve(torch.eye(2), torch.tensor([1, -1]), torch.eye(2))'
}

@test "a model with free sizes runs from bytecode, on any number of threads, and ONNX refuses it" {
    model fit.ini 'float32[batch, rows, 3]' \
        'torch.linalg.lstsq(x, x.sin()).solution + torch.linalg.solve(x.mT @ x, x[:, :1].mT)'
    tch calc 'torch.randn(9, 40, 3)' -o x.npy
    tch export --bytecode fit.ini -q -o fit.bin
    tch infer fit.ini x.npy --device cpu --threads 1 -q -o one.npy
    tch infer fit.bin x.npy --device cpu --threads 4 -q -o four.npy
    cmp one.npy four.npy
    run ! tch export --onnx fit.ini -o fit.onnx
    holds "$output" "the op 'svd'"
}

@test "a model learns through a solve, in mixed precision too" {
    make_regression
    for precision in float32 bfloat16; do
        tch train line.ini -q -o "$precision" --device cpu train.precision="$precision" train.steps=40 \
            'model.forward(x)=torch.linalg.solve((w[None] @ torch.ones(1, 1)).exp(), x.T).T'
        true_that "$(field loss "$precision/metrics.jsonl" | awk '{print $NF / $1}') < 0.01"
    done
}
