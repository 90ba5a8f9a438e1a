"""Hold a model with complex parameters against PyTorch: in training, in files and in ONNX.

python complex_numbers.py build/tch
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import modelfile
from training import BATCH, STEPS, assert_close, construct_optimizer, train
from verdicts import check_each, in_scratch

NETWORK = """
[inputs]
x = {dtype}[batch, 2, 5]

[model]
conv = Conv1d(2, 3, 3, dtype=torch.cfloat)
scale = Parameter(torch.randn(3, 1, dtype=torch.cfloat))
head = Linear(9, 4, dtype=torch.cfloat)
gain = Parameter(torch.ones(4))
forward(x) = (head((conv(x * 0.2j).tanh() * scale).flatten(1)) * gain){ending}
"""
OPTIMIZERS = ["SGD(0.05, momentum=0.9)", "AdamW(0.01)", "RMSprop(0.01, centered=True)", "Adagrad()"]


def build(scratch: Path, dtype: str = "complex64", ending: str = "") -> torch.nn.Module:
    (scratch / "net.ini").write_text(NETWORK.format(dtype=dtype, ending=ending))
    torch.manual_seed(0)
    return modelfile.build(modelfile.read(scratch / "net.ini"))


def run(tch: Path, scratch: Path, *arguments: str, refusal: str = "") -> str:
    done = subprocess.run([tch, *arguments], cwd=scratch, capture_output=True, text=True)
    assert bool(done.returncode) == bool(refusal) and refusal in done.stderr, done.stderr
    return done.stdout


def trains(recipe: str, tch: Path, scratch: Path) -> None:
    model = build(scratch)
    x = torch.randn(STEPS * BATCH, 2, 5, dtype=torch.cfloat)
    target = torch.randn(STEPS * BATCH, 4, dtype=torch.cfloat)
    lines = (
        "loss(output, target) = (output - target).abs().square().mean()\n"
        f"optimizer = {recipe}\nsteps = {STEPS}\nclip_grad_norm = 0.5\n"
    )
    data, valid = {"x": x, "target": target}, 'data.valid=Tensors("data.npz")'
    checkpoint = train(tch, scratch, scratch / "net.ini", data, lines, valid)
    optimizer = construct_optimizer(recipe, list(model.parameters()))
    for inputs, wanted in zip(x.split(BATCH), target.split(BATCH), strict=True):
        optimizer.zero_grad()
        (model(inputs) - wanted).abs().square().mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    assert_close(checkpoint["model"], model.state_dict(), "model")
    assert_close(checkpoint["optimizer"], optimizer.state_dict(), "optimizer")
    run(tch, scratch, "train", "train.ini", "train.loss=MSELoss()", "-o", "no", refusal="complex")


def survives_files(tch: Path, scratch: Path) -> None:
    model = build(scratch)
    torch.save({name: 2 * x for name, x in model.state_dict().items()}, scratch / "weights.pt")
    model.load_state_dict(torch.load(scratch / "weights.pt"))
    x = torch.randn(3, 2, 5, dtype=torch.cfloat)
    np.save(scratch / "x.npy", x.numpy().astype(">c16"))
    run(tch, scratch, "export", "--safetensors", "net.ini", "-w", "weights.pt", "-o", "weights.st")
    run(tch, scratch, "export", "--bytecode", "net.ini", "-w", "weights.st", "-o", "net.bin")
    run(tch, scratch, "infer", "net.bin", "x.npy", "-o", "y.npy")
    assert_close(torch.from_numpy(np.load(scratch / "y.npy")), model(x).detach(), "output")
    rows = [
        line.split("\t")[1:] for line in run(tch, scratch, "infer", "net.bin", "x.npy").splitlines()
    ]
    assert_close(
        torch.tensor([[complex(z) for z in row] for row in rows]), model(x).detach(), "text"
    )
    run(tch, scratch, "export", "--onnx", "net.bin", "-o", "net.onnx", refusal="complex input 'x'")
    build(scratch, "float32")
    run(tch, scratch, "infer", "net.ini", "x.npy", refusal="gets complex128")


def exports(tch: Path, scratch: Path) -> None:
    model, x = build(scratch, "float32", ".sqrt().abs()"), torch.randn(3, 2, 5)
    torch.save(model.state_dict(), scratch / "weights.pt")
    run(tch, scratch, "export", "--onnx", "net.ini", "-w", "weights.pt", "-o", "net.onnx")
    (got,) = onnxruntime.InferenceSession(scratch / "net.onnx").run(None, {"x": x.numpy()})
    assert_close(torch.from_numpy(got), model(x).detach(), "output")


def checks() -> Iterator[tuple[str, Callable[[Path, Path], None]]]:
    for recipe in OPTIMIZERS:
        yield recipe, partial(trains, recipe)
    yield "files", survives_files
    yield "ONNX", exports


def main() -> int:
    tch = Path(sys.argv[1]).resolve()
    return check_each((title, in_scratch(check, tch)) for title, check in checks())


if __name__ == "__main__":
    sys.exit(main())
