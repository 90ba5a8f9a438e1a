"""Hold `precision` against PyTorch under autocast with CUDA's rules.

    python precision.py build/tch

Each model takes a few steps of SGD. What is compared is how far the weights moved, as a relative L2
error. Two runs that round at the same places differ only where a sum, taken in another order, falls
on the other side of a rounding; so they agree to within a unit roundoff u, and far better than a
run in float32 agrees with either. Where PyTorch's kernels round inside, as its attention and its
LSTM do on a CPU, only the format's own bound holds: some tens of independent roundings, each of
at most u, come to a few u.

The tf32 checks are of the CPU's rounding, and are left out on a GPU. There tf32 is only a
permission, and a library may round a product's factors, truncate them or leave them whole.

Loss scaling is held against GradScaler, on data that makes some steps overflow.
"""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import modelfile
from parity import error
from training import BATCH, assert_close, construct_optimizer, construct_scheduler, train
from verdicts import check_each, in_scratch

STEPS, RATE = 3, 0.05
UNIT_ROUNDOFF = {"bfloat16": 2.0**-8, "float16": 2.0**-11, "tf32": 2.0**-11}
# Of what these models call, CUDA's lists have these and the CPU's do not.
CUDA_FLOAT32 = {"layer_norm", "group_norm", "softmax", "sum", "exp", "pow"}
CUDA_HALF = {"lstm"}


@dataclass(frozen=True)
class Model:
    text: str
    rounds_alike: bool = True


MODELS = {
    "mlp": Model("""
[inputs]
x = float32[batch, 24]
[model]
first = Linear(24, 32)
second = Linear(32, 32)
head = Linear(32, 4)
forward(x) = head(F.gelu(second(first(x).relu())))
"""),
    "odd vocabulary": Model("""
[inputs]
x = float32[batch, 24]
[model]
first = Linear(24, 32)
head = Linear(32, 1031)
forward(x) = head(first(x).relu())
"""),
    "convolutional": Model("""
[inputs]
x = float32[batch, 3, 8, 8]
[model]
stem = Sequential(Conv2d(3, 8, 3, padding=1, bias=False), BatchNorm2d(8), ReLU(), MaxPool2d(2))
block = Sequential(Conv2d(8, 8, 3, padding=1, bias=False), BatchNorm2d(8))
head = Linear(8 * 4 * 4, 4)
forward(x) =
    x = stem(x)
    head(F.relu(x + block(x)).flatten(1))
"""),
    "spelt-out attention": Model("""
[inputs]
x = float32[batch, 6, 16]
[model]
norm = LayerNorm(16)
qkv = Linear(16, 48)
head = Linear(16, 4)
forward(x) =
    q, k, v = qkv(norm(x)).chunk(3, -1)
    weights = (q @ k.transpose(1, 2) * 0.25).softmax(-1)
    head((x + weights @ v).sum(1) * 0.125)
"""),
    "transformer": Model(
        """
[inputs]
x = float32[batch, 6, 16]
[model]
layer = TransformerEncoderLayer(16, 2, 32, dropout=0.0, activation="gelu", batch_first=True)
head = Linear(16, 4)
forward(x) = head(layer(x).mean(1))
""",
        rounds_alike=False,
    ),
    "lstm": Model(
        """
[inputs]
x = float32[batch, 6, 16]
[model]
lstm = LSTM(16, 16, batch_first=True)
head = Linear(16, 4)
forward(x) = head(lstm(x)[0][:, -1])
""",
        rounds_alike=False,
    ),
}


@dataclass(frozen=True)
class Scaling:
    optimizer: str = "Adam(0.01)"
    scheduler: str = "ExponentialLR(0.9)"
    steps: int = 12
    accumulate: int = 1
    clip: float = 0


SCALED = f"[inputs]\nx = float32[batch, {BATCH}]\n[model]\nhead = Linear({BATCH}, 1, bias=False)\n"
# The size of the inputs in the steps that overflow: the first, two in a row, and the last of 12.
SPIKES = {0: 2.0**13, 4: 2.0**13, 5: 2.0**13, 11: 2.0**13}
SCALINGS = {
    "Adam": Scaling(),
    "NAdam": Scaling("NAdam(0.01)", "OneCycleLR(0.02, 14)"),
    "RAdam": Scaling("RAdam(0.05, (0.8, 0.9))"),
    "ASGD": Scaling("ASGD(0.1, 0.3, 0.5, t0=3)"),
    "Adagrad": Scaling("Adagrad(0.1, lr_decay=0.2)"),
    "momentum": Scaling("SGD(1.0, momentum=0.8, dampening=0.3)"),
    "accumulated": Scaling(accumulate=4),
    "clipped": Scaling("SGD(1.0)", clip=1e-3),
    "growing again": Scaling("SGD(0.01)", "StepLR(500)", steps=2020),
}


class CudaRules(TorchFunctionMode):
    """What autocast does on CUDA and not on a CPU."""

    def __init__(self, half: torch.dtype) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.half = half

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = func.__name__
        if name not in CUDA_FLOAT32 | CUDA_HALF:
            return func(*args, **(kwargs or {}))
        dtype = self.half if name in CUDA_HALF else torch.float32
        args = tree_map_only(torch.Tensor, lambda x: x.to(dtype), args)
        with torch.autocast("cpu", enabled=False):
            return func(*args, **(kwargs or {}))


def to_tf32(x: torch.Tensor) -> torch.Tensor:
    return ((x.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


class TensorCores(TorchDispatchMode):
    """Products, forward and backward, that round their factors and then sum in float32."""

    FACTORS: ClassVar = {
        "mm": (0, 1),
        "bmm": (0, 1),
        "addmm": (1, 2),
        "convolution": (0, 1),
        "convolution_backward": (0, 1, 2),
    }

    def __init__(self, tf32: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tf32 = tf32

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        factors = self.FACTORS.get(func.overloadpacket.__name__)
        if not factors:
            return func(*args, **(kwargs or {}))
        wide = tree_map_only(torch.Tensor, torch.Tensor.float, args)
        wide = [to_tf32(x) if self.tf32 and i in factors else x for i, x in enumerate(wide)]
        results = func(*wide, **(kwargs or {}))
        return tree_map_only(torch.Tensor, lambda y: y.to(args[0].dtype), results)


def descend(model: Any, data: dict[str, torch.Tensor], precision: str) -> None:
    half = {"bfloat16": torch.bfloat16, "float16": torch.float16}.get(precision)
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE)
    scaler = torch.amp.GradScaler("cpu", enabled=precision == "float16")
    for x, target in zip(data["x"].split(BATCH), data["target"].split(BATCH), strict=True):
        optimizer.zero_grad()
        with TensorCores(precision == "tf32"):
            with ExitStack() as modes:
                if half:
                    modes.enter_context(torch.autocast("cpu", half))
                    modes.enter_context(CudaRules(half))
                loss: Any = torch.nn.functional.cross_entropy(model(x), target)
            scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


def check(tch: Path, scratch: Path, model: Model, precision: str) -> str:
    path = scratch / "model.ini"
    path.write_text(model.text)
    sections = modelfile.read(path)
    torch.manual_seed(0)
    start = modelfile.build(sections).state_dict()
    torch.save(start, scratch / "start.pt")
    data = modelfile.random_inputs(sections, STEPS * BATCH)
    data["target"] = torch.randint(4, (STEPS * BATCH,))

    def movement(state: dict[str, torch.Tensor]) -> torch.Tensor:
        assert all(state[name].dtype == x.dtype for name, x in start.items()), "a dtype changed"
        learnt = [name for name in start if "weight" in name or "bias" in name]
        return torch.cat([(state[name] - start[name]).flatten() for name in learnt])

    def reference(precision: str) -> torch.Tensor:
        module = modelfile.build(sections).train()
        module.load_state_dict(start)
        descend(module, data, precision)
        return movement(module.state_dict())

    lines = f"weights = start.pt\noptimizer = SGD(lr={RATE})\nsteps = {STEPS}\n"
    got = movement(train(tch, scratch, path, data, f"{lines}precision = {precision}\n")["model"])
    want, unit = reference(precision), UNIT_ROUNDOFF[precision]
    distance, gap = error(got, want), error(reference("float32"), want)
    allowed = min(unit, gap / 4) if model.rounds_alike or precision == "tf32" else 4 * unit
    remark = f"off by {distance / unit:.3f} u, and float32 by {gap / unit:.3f} u"
    assert distance <= allowed, remark
    return remark


def check_scaling(tch: Path, scratch: Path, scaling: Scaling) -> str:
    """Each product has one term that is not 0, so that it rounds alike in any order of summing."""
    path = scratch / "model.ini"
    path.write_text(SCALED)
    rows = torch.arange(scaling.steps * scaling.accumulate * BATCH)
    sizes = torch.full((scaling.steps, scaling.accumulate), 2.0**-6)
    for step, size in SPIKES.items():
        sizes[step, step % scaling.accumulate] = size
    x = torch.eye(BATCH)[rows % BATCH] * sizes.flatten()[rows // BATCH, None]
    target = (rows[:, None] % 7 - 2.5) / 2
    lines = (
        "precision = float16\nloss(output, target) = (output * target).mean()\n"
        f"optimizer = {scaling.optimizer}\nscheduler = {scaling.scheduler}\n"
        f"steps = {scaling.steps}\naccumulate = {scaling.accumulate}\n"
    )
    if scaling.clip:
        lines += f"clip_grad_norm = {scaling.clip}\n"
    checkpoint = train(tch, scratch, path, {"x": x, "target": target}, lines)

    torch.manual_seed(0)
    model = modelfile.build(modelfile.read(path))
    optimizer = construct_optimizer(scaling.optimizer, list(model.parameters()))
    scheduler = construct_scheduler(scaling.scheduler, optimizer)
    scaler = torch.amp.GradScaler("cpu")
    batches = zip(x.split(BATCH), target.split(BATCH), strict=True)
    skipped = 0
    for _ in range(scaling.steps):
        optimizer.zero_grad()
        for inputs, wanted in islice(batches, scaling.accumulate):
            with torch.autocast("cpu", torch.float16):
                loss: Any = (model(inputs) * wanted).mean() / scaling.accumulate
            scaler.scale(loss).backward()
        if scaling.clip:
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(model.parameters(), scaling.clip)
        scale = scaler.get_scale()
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()
        skipped += scaler.get_scale() < scale
    assert_close(checkpoint["scaler"], scaler.state_dict(), "scaler")
    assert_close(checkpoint["optimizer"], optimizer.state_dict(), "optimizer")
    assert_close(checkpoint["model"], model.state_dict(), "model")
    scaler.load_state_dict(checkpoint["scaler"])
    assert skipped, "no step overflowed"
    return f"{skipped} of {scaling.steps} steps skipped"


def checks() -> Iterator[tuple[str, Callable[[Path, Path], str]]]:
    for name, model in MODELS.items():
        for precision in UNIT_ROUNDOFF:
            if precision == "tf32" and os.environ.get("TCH_TEST_DEVICE"):
                continue
            yield f"{name} in {precision}", partial(check, model=model, precision=precision)
    for name, scaling in SCALINGS.items():
        yield f"scaling, {name}", partial(check_scaling, scaling=scaling)


def main() -> int:
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    warnings.simplefilter("ignore")  # of a schedule that moves after a skipped step
    tch = Path(sys.argv[1]).resolve()
    return check_each((title, in_scratch(trial, tch)) for title, trial in checks())


if __name__ == "__main__":
    sys.exit(main())
