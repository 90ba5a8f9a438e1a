"""Hold quantised models against ONNX Runtime, and quantisation-aware training against PyTorch.

python tests/parity/quantization.py build/tch
"""

from __future__ import annotations

import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from onnxruntime import quantization

from onnx_models import runtime_outputs
from verdicts import check_each

MODEL = """
[inputs]
x = float32[batch, 3, 12, 12]

[model]
stem  = Sequential(Conv2d(3, 24, 3, padding=1), ReLU(), MaxPool2d(2))
block = Sequential(Conv2d(24, 24, 3, padding=1, groups=24), ReLU6(), Conv2d(24, 24, 1))
head  = Linear(24 * 6 * 6, 40)
forward(x) =
    y = stem(x)
    head((block(y) + y).relu().flatten(1))
"""
PRODUCTS = """
[inputs]
x = float32[batch, 3, 12, 12]

[model]
tokens = Linear(12, 16)
bare   = Linear(3 * 12 * 16, 24, bias=False)
head   = Linear(24, 40)
forward(x) = head(bare(tokens(x).flatten(1)).tanh())
"""
TRAINING = """
[inputs]
x = float32[batch, 16]

[model]
a = Linear(16, 32)
b = Linear(32, 4)
forward(x) = b(a(x).relu())

[data]
train      = Tensors("data.npz")
batch_size = 64

[train]
loss      = MSELoss()
optimizer = SGD(lr=0.1)
steps     = 1
quantize  = int8
"""


def tch(*words: object) -> str:
    done = subprocess.run([sys.argv[1], *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def off(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def compare(folder: Path, model: Path, exported: Path, limit: float) -> None:
    """A number that lies halfway may take either level, so most samples must agree, not all."""
    x = np.load(folder / "x.npy")
    tch("infer", model, folder / "x.npy", "-o", folder / "y.npy")
    (expected,) = runtime_outputs(onnx.load(exported), {"x": x})
    errors = sorted(map(off, np.load(folder / "y.npy"), expected))
    assert errors[len(errors) // 2] < limit and errors[-1] < 0.02, errors


def export(options: list[str], limit: float, folder: Path) -> None:
    options = [word.replace("DATA", str(folder / "x.npy")) for word in options]
    tch("quantize", folder / "model.ini", *options, "-o", folder / "small.bin")
    opset = 21 if "--int4" in options else 13
    tch("export", "--onnx", "--opset", opset, folder / "small.bin", "-o", folder / "small.onnx")
    onnx.checker.check_model(folder / "small.onnx", full_check=True)
    compare(folder, folder / "small.bin", folder / "small.onnx", limit)


def optimised(options: list[str], folder: Path) -> None:
    """By default ONNX Runtime fuses the pairs into kernels of its own, which ask more of a file."""
    x, small = folder / "x.npy", folder / "small.bin"
    options = [word.replace("DATA", str(x)) for word in options]
    (folder / "products.ini").write_text(PRODUCTS)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    # Or its sums saturate on a processor without VNNI.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    for model in "model.ini", "products.ini":
        tch("quantize", folder / model, *options, "-o", small)
        tch("export", "--onnx", small, "-o", folder / "small.onnx")
        tch("infer", small, x, "-o", folder / "y.npy")
        session = onnxruntime.InferenceSession(folder / "small.onnx", settings)
        (actual,) = session.run(None, {"x": np.load(x)})
        error = off(actual, np.load(folder / "y.npy"))
        assert error < 0.01, (model, error)  # it rounds the biases too


def bring_in(activations: quantization.QuantType, per_channel: bool, folder: Path) -> None:
    source, target = folder / "model.onnx", folder / "theirs.onnx"
    tch("export", "--onnx", folder / "model.ini", "-o", source)
    feeds = iter([{"x": np.load(folder / "x.npy")}])
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(
        source, target, reader, per_channel=per_channel, activation_type=activations
    )
    compare(folder, target, target, 1e-5)
    profile = tch("bench", target, "--profile", "--runs", 1)
    assert profile.count("integer_conv") >= 3 and "integer_matmul" in profile, profile
    assert "lowered_" not in profile, profile


def straight_through(x: torch.Tensor, is_weight: bool) -> torch.Tensor:
    rows = x.detach()
    if is_weight:
        scale, zero, least = rows.abs().amax(1) / 127, torch.zeros(len(x)), -128
    else:
        low, high = rows.amin(1).clamp(max=0), rows.amax(1).clamp(min=0)
        scale, least = (high - low) / 255, 0
        zero = (-low / scale).round()
    rounded = torch.fake_quantize_per_channel_affine(rows, scale, zero.int(), 0, least, least + 255)
    return rounded + (x - rows)


def train(folder: Path) -> None:
    x, target = torch.randn(64, 16), torch.randn(64, 4)
    np.savez(folder / "data.npz", x=x.numpy(), target=target.numpy())
    (folder / "train.ini").write_text(TRAINING)
    tch("train", folder / "train.ini", "-o", folder / "run")
    torch.manual_seed(0)
    model = torch.nn.ModuleDict({"a": torch.nn.Linear(16, 32), "b": torch.nn.Linear(32, 4)})
    for name, layer in model.items():
        x = F.linear(straight_through(x, False), straight_through(layer.weight, True), layer.bias)
        x = x.relu() if name == "a" else x
    F.mse_loss(x, target).backward()
    trained = torch.load(folder / "run/last.pt")["model"]
    for name, weight in model.named_parameters():
        gradient = (weight.detach() - trained[name]) / 0.1
        assert off(gradient.numpy(), weight.grad.numpy()) < 1e-4, name


CHECKS: dict[str, Callable[[Path], None]] = {
    "static": partial(export, ["--int8", "--calibrate", "DATA"], 1e-5),
    "dynamic": partial(export, ["--int8"], 1e-5),
    "int4": partial(export, ["--int4"], 1e-2),  # the kernel rounds its input to int8
    "static, optimised": partial(optimised, ["--int8", "--calibrate", "DATA"]),
    "dynamic, optimised": partial(optimised, ["--int8"]),
    "uint8 by channel": partial(bring_in, quantization.QuantType.QUInt8, True),
    "int8 by tensor": partial(bring_in, quantization.QuantType.QInt8, False),
    "training": train,
}


def main() -> int:
    logging.disable(logging.WARNING)
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "model.ini").write_text(MODEL)
        np.save(folder / "x.npy", torch.randn(16, 3, 12, 12).numpy())
        return check_each((name, partial(check, folder)) for name, check in CHECKS.items())


if __name__ == "__main__":
    sys.exit(main())
