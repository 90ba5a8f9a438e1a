#!/usr/bin/env bats
# torch.linalg on the false GPU. tests/unit/ops.c holds the real primitives to references.

source "$BATS_TEST_DIRNAME/../cli/common.bash"

BATCH='(torch.eye(2) * torch.tensor([[1., 1., 1.], [1., 0., -1.]])[..., None, None])'

# vanishes SHAPE DIFFERENCE...: each is about 0 for a random `a`, real or complex.
vanishes() {
    local dtype sizes
    sizes=$(printf '(%s).abs().max(), ' "${@:2}")
    for dtype in float64 complex128; do
        expect 0 calc --device cuda \
            "(lambda a: torch.stack([$sizes]).max().float())(torch.randn($1, dtype=torch.$dtype))"
        is_below 1e-8
    done
}

@test "factors multiply back to the matrix, whether it is tall or wide" {
    for shape in '2, 5, 3' '2, 3, 5'; do
        vanishes "$shape" \
            '(lambda p, l, u: p @ l @ u - a)(*torch.linalg.lu(a))' \
            '(lambda q, r: q @ r - a)(*torch.linalg.qr(a, "complete"))' \
            '(lambda u, s, vh: u * s[:, None] @ vh - a)(*torch.linalg.svd(a, False))' \
            '(lambda u, s, vh: u[..., :3] * s[:, None] @ vh[:, :3] - a)(*torch.linalg.svd(a))'
    done
}

@test "solutions and eigenvectors satisfy their equations" {
    vanishes '3, 4, 4' \
        'a @ torch.linalg.solve(a, a.mT) - a.mT' \
        '(lambda l: l @ l.mH - a @ a.mH)(torch.linalg.cholesky(a @ a.mH))' \
        '(a + a.mT) @ torch.linalg.ldl_solve(*torch.linalg.ldl_factor(a + a.mT), a) - a' \
        '(lambda w, v: (a + a.mH) @ v - v * w[:, None])(*torch.linalg.eigh(a + a.mH))'
}

@test "empty matrices give what they do on the CPU" {
    local expression wanted
    for expression in 'det(torch.ones(2, 0, 0))' 'qr(torch.ones(2, 0), "complete").Q' \
        'svd(torch.ones(0, 2)).Vh' 'cholesky_ex(torch.ones(2, 0, 0)).info' 'inv(torch.ones(0, 2, 2))'; do
        wanted=$(tch calc "torch.linalg.$expression" --device cpu)
        expect 0 calc "torch.linalg.$expression" --device cuda
        equal "$output" "$wanted"
    done
}

@test "a bad matrix or pivot is an error with its place and batch index" {
    refused 1 'at batch index 1, 1 is singular' calc --device cuda "torch.linalg.inv($BATCH)"
    holds "$stderr" 'expression:1:'
    refused 1 'at batch index 1, 0 is not positive-definite' calc --device cuda \
        "torch.linalg.cholesky($BATCH.flip(1))"
    refused 1 'is not positive-definite' calc --device cuda 'torch.linalg.cholesky(torch.zeros(2, 2) / 0)'
    refused 1 'at batch index 1, 1 holds a NaN' calc --device cuda \
        "torch.linalg.svdvals($BATCH / ${BATCH}[..., :1, :1])"
    refused 1 'out of range' calc --device cuda \
        'torch.linalg.ldl_solve(torch.eye(2), torch.tensor([1, -1]), torch.eye(2))'
    expect 0 calc --device cuda "torch.linalg.cholesky_ex($BATCH).info[1]"
    equal "$output" 'tensor([0, 1, 1], dtype=torch.int32)'
}

@test "what has no kernel is refused by name" {
    refused 2 "'eig' runs only on the CPU; give --device cpu" calc --device cuda \
        'torch.linalg.eigvals(torch.randn(2, 2))'
    refused 1 "'ldl' of a complex Hermitian matrix runs only on the CPU; give --device cpu" \
        calc --device cuda 'torch.linalg.ldl_factor(torch.randn(2, 2).cfloat(), hermitian=True).LD'
}

@test "the lack or the failure of cuSOLVER names the way round it" {
    local inverse='torch.linalg.inv(torch.randn(2, 2))' call
    TCH_CUDA_WITHOUT=cusolver,nvrtc refused 1 'needs cuSOLVER, or --device cpu' calc --device cuda "$inverse"
    for call in cusolverDnCreate:1 cublasCreate:1 cusolverDnDgetrf:{1,3} cublasDtrsm:1; do
        DOUBLE_FAIL=$call refused 1 "${call%:*}" calc --device cuda "$inverse"
        holds "$stderr" '--device cpu'
    done
}
