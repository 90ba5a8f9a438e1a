"""Hold libtch against PyTorch, through ctypes and DLPack, as examples/predict.py reaches it.

python library.py build/tch
"""

from __future__ import annotations

import ctypes
import json
import os
import runpy
import subprocess
import sys
import tempfile
from ctypes import c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from verdicts import check_each

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/predict.py"
TENSOR_SIZE, STEPS = 48, 5
CONFIG = """
[inputs]
x = float32[batch, 4]
[Snake(features)]
alpha = Parameter(torch.ones(features))
forward(x) = torch.ops.demo.snake(x, alpha)
[model]
hidden = Linear(4, 8)
snake = Snake(8)
head = Linear(8, 3)
[train]
loss = CrossEntropyLoss()
optimizer = SGD(lr=0.1, momentum=0.9)
steps = 5
"""


class Progress(ctypes.Structure):
    _fields_ = (("step", c_int64), ("total_steps", c_int64), ("loss", c_double))


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.snake = torch.nn.Linear(4, 8), torch.nn.Module()
        self.snake.alpha = torch.nn.Parameter(torch.ones(8))
        self.head = torch.nn.Linear(8, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x, alpha = self.hidden(x), self.snake.alpha
        return self.head(x + (alpha * x).sin() ** 2 / (alpha + 1e-9))


def the_example_runs(api: dict[str, Any]) -> None:
    Path("twice.ini").write_text("[inputs]\nx = int64[batch]\n[model]\nforward(x) = 2 * x\n")
    np.save("x.npy", np.arange(3))
    printed = subprocess.check_output([sys.executable, EXAMPLE, "twice.ini", "x.npy"])
    assert json.loads(printed) == [0, 2, 4], printed


def every_dtype_crosses_with_its_strides(api: dict[str, Any]) -> None:
    integers = ["bool", "uint8", "int8", "int16", "int32", "int64"]
    for name in [*integers, "float16", "bfloat16", "float32", "float64"]:
        Path("flip.ini").write_text(f"[inputs]\nx = {name}[n, m]\n[model]\nforward(x) = x.flip(0)")
        x = (torch.arange(24) % 5).to(getattr(torch, name)).view(4, 6)[1:, ::2].T
        y = api["predict"]("flip.ini", x, torch.from_dlpack)
        torch.testing.assert_close(y, x.flip(0), rtol=0, atol=0)
    backwards = np.arange(6.0).reshape(2, 3)[::-1, ::-1]
    assert (api["predict"]("flip.ini", backwards) == backwards[::-1]).all()


def a_trainer_with_a_custom_op_takes_pytorchs_steps(api: dict[str, Any]) -> None:
    def call(name: str, result: Any, *arguments: Any) -> Any:
        parameters = [*map(type, arguments), api["ERROR"]]
        return api["checked"](api["bind"](api["tch"], name, result, *parameters), *arguments)

    build = ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", "-o", "snake.so"]
    subprocess.run([*build, ROOT / "examples/snake.c", "-lm"], check=True)
    call("tch_plugin_load", c_int, c_char_p(b"snake.so"))
    torch.manual_seed(0)
    network = Network()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    x, labels = torch.randn(16, 4), torch.randint(3, (16,))
    capsules = [x.__dlpack__(), labels.__dlpack__()]
    addresses = [api["capsule_pointer"](capsule, b"dltensor") for capsule in capsules]
    batch = c_char_p(b"".join(ctypes.string_at(at, TENSOR_SIZE) for at in addresses)), c_int(2)
    text = c_char_p(CONFIG.encode()), c_size_t(len(CONFIG))
    trainer = c_void_p(call("tch_trainer_open_memory", c_void_p, *text, *batch, c_void_p()))
    progress = api["bind"](api["tch"], "tch_trainer_progress", ctypes.POINTER(Progress), c_void_p)
    for _ in range(STEPS):
        call("tch_trainer_step", c_int, trainer, *batch)
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(x), labels)
        loss.backward()
        optimizer.step()
        torch.testing.assert_close(torch.tensor(progress(trainer).contents.loss), loss.detach())
    call("tch_trainer_save_checkpoint", c_int, trainer, c_char_p(b"last.pt"))
    api["bind"](api["tch"], "tch_trainer_close", None, c_void_p)(trainer)
    saved = torch.load("last.pt", weights_only=True)
    torch.testing.assert_close(saved["model"], dict(network.state_dict()))
    torch.testing.assert_close(saved["optimizer"]["state"], optimizer.state_dict()["state"])


def main() -> int:
    build = Path(sys.argv[1]).resolve().parent
    os.environ["LD_LIBRARY_PATH"] = str(build)
    ctypes.CDLL(str(build / "libtch.so.0"))  # the example then finds it by its soname
    api = runpy.run_path(str(EXAMPLE))
    checks = [
        the_example_runs,
        every_dtype_crosses_with_its_strides,
        a_trainer_with_a_custom_op_takes_pytorchs_steps,
    ]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        return check_each((check.__name__, partial(check, api)) for check in checks)


if __name__ == "__main__":
    sys.exit(main())
