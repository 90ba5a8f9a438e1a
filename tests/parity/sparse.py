"""Hold sparse embedding gradients, SciPy's files and ragged attention against PyTorch and SciPy.

python tests/parity/sparse.py build/tch
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse  # type: ignore[import-untyped, unused-ignore]
import torch
import torch.nn.functional as F

import modelfile
from parity import check_distances, error

STEPS, BATCH = 4, 6
TABLE = """[inputs]
x = int64[batch, 5]
[model]
table = {layer}
forward(x) = (table(x) * table(x.flip(0)).tanh()).flatten(1).sum(1)
[data]
train = Tensors("data.npz")
batch_size = {batch}
shuffle = False
[train]
loss = MSELoss()
weights = weights.pt
"""
EMBEDDING = "Embedding(40, 3, padding_idx=2, sparse=True)"
# The layer, the optimiser, the batches in a step, and the largest norm of the gradient.
TRAININGS = {
    "sparse_adam": (EMBEDDING, "SparseAdam(lr=0.1)", 1, None),
    "bags": ("EmbeddingBag(40, 3, sparse=True)", "SparseAdam(lr=0.1, maximize=True)", 1, None),
    "accumulated": (EMBEDDING, "SparseAdam(lr=0.1)", 3, None),
    "sgd_clipped": (EMBEDDING, "SGD(lr=0.1)", 2, 0.5),
    "sgd_momentum": (EMBEDDING, "SGD(lr=0.01, momentum=0.9)", 1, None),
}


def tch(scratch: Path, *words: str) -> None:
    command = [str(Path(sys.argv[1]).resolve()), *words]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def training(name: str, scratch: Path) -> float:
    layer, method, batches, clip = TRAININGS[name]
    options = f"optimizer = {method}\nsteps = {STEPS}\naccumulate = {batches}\n"
    options += f"clip_grad_norm = {clip}\n" if clip else ""
    (scratch / "table.ini").write_text(TABLE.format(layer=layer, batch=BATCH) + options)
    model = modelfile.build(modelfile.read(scratch / "table.ini"))
    x = torch.randint(40, (STEPS, batches, BATCH, 5))
    y = torch.randn(STEPS, batches, BATCH)
    np.savez(scratch / "data.npz", x=x.flatten(0, 2).numpy(), target=y.flatten().numpy())
    torch.save(model.state_dict(), scratch / "weights.pt")
    tch(scratch, "train", "table.ini", "-o", "run")

    (weight,) = model.parameters()
    optimizer = eval("torch.optim." + method.replace("(", "([weight], ", 1))
    for inputs, targets in zip(x, y, strict=True):
        optimizer.zero_grad()
        for batch, target in zip(inputs, targets, strict=True):
            (F.mse_loss(model(batch), target) / batches).backward()
        if clip and weight.grad is not None:
            weight.grad = weight.grad.to_dense()
            torch.nn.utils.clip_grad_norm_(weight, clip)
        optimizer.step()
    saved = torch.load(scratch / "run/last.pt", weights_only=True)
    errors = [error(saved["model"]["table.weight"], weight.detach())]
    for key, expected in optimizer.state[weight].items():
        got = saved["optimizer"]["state"][0][key]
        assert isinstance(got, int) == isinstance(expected, int), f"{key} has another type"
        errors.append(error(got, torch.as_tensor(expected).to_dense()))
    optimizer.load_state_dict(saved["optimizer"])
    return max(errors)


def reading(layout: str, scratch: Path) -> float:
    matrix = scipy.sparse.random_array((90, 70), density=0.1, format=layout, rng=0)
    x = np.random.default_rng(0).normal(size=(70, 83))
    scipy.sparse.save_npz(scratch / "a.npz", matrix)
    np.save(scratch / "x.npy", x)
    tch(scratch, "calc", "a.t() @ (a @ x)", "a=a.npz", "x=x.npy", "-o", "y.npy")
    return error(np.load(scratch / "y.npy"), torch.from_numpy(matrix.T @ (matrix @ x)))


def attention(causal: bool, scratch: Path) -> float:
    """PyTorch attends to each sequence alone. The lengths lie around the size of a tile."""
    lengths = [70, 1, 0, 32, 33]
    x = torch.randn(3, sum(lengths), 2, 8, requires_grad=True)
    np.savez(scratch / "in.npz", x=x.detach().numpy(), o=np.cumsum([0, *lengths]))
    attend = (
        "lambda x: F.scaled_dot_product_attention(*[torch.nested.nested_tensor_from_jagged(v, o)"
        f".transpose(1, 2) for v in x], is_causal={causal}).values()"
    )
    both = f"(lambda f: (f(x), torch.func.grad(lambda x: f(x).sin().sum())(x)))({attend})"
    tch(scratch, "calc", both, "in.npz", "-o", "out.npz")
    parts = x.transpose(1, 2).split(lengths, 2)
    y = torch.cat(
        [F.scaled_dot_product_attention(q, k, v, is_causal=causal) for q, k, v in parts], 1
    )
    (gradient,) = torch.autograd.grad(y.sin().sum(), x)
    with np.load(scratch / "out.npz") as got:
        return max(error(got["arr_0"], y.detach()), error(got["arr_1"], gradient))


def distance(name: str, scratch: Path) -> float:
    torch.manual_seed(0)
    if name in TRAININGS:
        return training(name, scratch)
    if name.endswith("attention"):
        return attention(name.startswith("causal"), scratch)
    return reading(name, scratch)


if __name__ == "__main__":
    names = [*TRAININGS, "coo", "csr", "csc", "attention", "causal_attention"]
    sys.exit(check_distances(names, distance))
