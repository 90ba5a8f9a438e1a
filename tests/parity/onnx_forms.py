"""Hold the ONNX form of each op and scalar function against PyTorch, element by element.

    python tests/parity/onnx_forms.py build/tch

Each expression becomes a model. ONNX's checker must accept its export, and ONNX Runtime must give
PyTorch's result at every size of the free dimensions.
"""

from __future__ import annotations

import itertools
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnxruntime
import torch

import modelfile
from parity import Case

SIZES = [(1, 5), (2, 6), (3, 7), (2, 16)]  # the batch, and any other free dimension
INPUTS = {
    "x": "float32[batch, time, 4]",
    "y": "float32[time, 4]",
    "i": "int64[batch, time]",
    "image": "float32[batch, 4, size, 7]",
}
LAYERS = """
conv  = Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(2, 1), dilation=(1, 2), groups=2)
same  = Conv1d(4, 3, 4, padding="same", bias=False)
lstm  = LSTM(4, 3, num_layers=2, bidirectional=True, batch_first=True)
plain = LSTM(4, 4, bias=False, batch_first=True)
norm  = BatchNorm2d(4)
own   = BatchNorm2d(4, track_running_stats=False)
group = GroupNorm(2, 4)
embed = Embedding(9, 4)
line  = Linear(4, 5)
"""
EXPRESSIONS = """
x * y - x / (y.abs() + 1)
x.abs() ** y
(x * 9) // y
(x * 9) % y
(i - 4) // 3 + 10 * ((i - 4) // -2)
(i - 4) % 3 + 10 * ((i - 4) % -3)
(i - 4).abs() ** 2 - (i - 4).sign() + torch.relu(i - 4)
torch.maximum(x, y) + 2 * torch.minimum(-x, y)
x.sign() + x.floor()
x.abs().sqrt() + x.abs().rsqrt() + x.abs().log()
x.exp() + x.sin() + 2 * x.cos()
x.tanh() + 2 * x.erf() + 3 * x.sigmoid()
torch.expm1(x * 1e-7) * 1e7 + torch.expm1(x)
torch.log1p(x * 1e-7) * 1e7 + torch.log1p(x.exp())
F.gelu(x) + F.relu(y)
(x < y) & (x >= 0) | ~(y <= 0)
(i == 2) | (i != i.flip(1))
torch.where(x > 0, x < y, y > 0)
x.masked_fill(y > 0, -math.inf)
(i.to(torch.uint8) * 77 - 3).float()
(x.double() * y).sum(1)
x.sum((0, 2))
x.mean(1)
x.mean((0, 1), keepdim=True)
x.var(-1) + x.amax(-1) - 2 * x.amin(-1)
(x > 1).sum(1)
image.mean((2, 3))
x.flatten(0, 1)
x.transpose(0, 1).reshape(-1, 2, x.shape[0], 2)
x[:, 5:].reshape(x.shape[0], x.shape[1] - 5, 2, 2)
y.expand(x.shape[0], -1, -1) + x[:, :1].expand(-1, y.shape[0], -1)
x[:, -1]
x[:, 1:-1:2]
x[:, -3:, ::3]
x[:, : x.shape[1] // 2]
x[:, :6]
x.flip(1, 2)
x.roll(1, 0) + 2 * x.roll(-1, 1)
i * (1 // (i + 1)) + i * (1 // x.shape[0]) + 1 % x.shape[1]
torch.cat([x, x[:, :2] * 2], 1)
F.pad(x, (1, 0, 2, 3), value=0.5)
torch.arange(x.shape[1]) * x.shape[0] + (x.shape[0] - x.shape[1]) // 2
x @ y.T
x.transpose(1, 2) @ x.detach()
line(x)
line(y)
embed(i)
conv(image)
same(x.transpose(1, 2))
norm(image) + own(image)
group(image)
F.max_pool2d(image, 3, 2, 1)
F.max_pool2d(image, 2, 2, 1, ceil_mode=True)
F.max_pool2d(image, 3, 3, ceil_mode=True)
F.max_pool2d(image, 2, 3, 1, dilation=3, ceil_mode=True)
F.avg_pool2d(image, 3, 2, 1)
F.avg_pool2d(image, 3, 2, 1, count_include_pad=False)
F.avg_pool2d(image, 3, 2, 1, ceil_mode=True)
F.avg_pool2d(image, 2, 2, 1, ceil_mode=True)
F.avg_pool2d(image, 4, 3, ceil_mode=True)
F.avg_pool2d(image, 3, 2, 1, ceil_mode=True, count_include_pad=False)
F.adaptive_avg_pool2d(image, (3, 2))
x.softmax(1) + x.log_softmax(-1)
F.layer_norm(x, (4,), eps=0.1)
F.cross_entropy(embed(i).flatten(0, 1), i.flatten() % 4, ignore_index=2)
F.scaled_dot_product_attention(image, image * 2, image + 1, is_causal=True)
F.scaled_dot_product_attention(x, x, x, attn_mask=y[:, :1] > y[:, 0])
lstm(x)[0]
torch.cat(lstm(x)[1])
plain(x, (x[None, :, 0], x[None, :, 1]))[0]
""".strip().splitlines()


def samples(case: Case) -> Iterator[tuple[dict[str, torch.Tensor], torch.Tensor]]:
    for batch, length in SIZES:
        inputs = modelfile.random_inputs(case.sections, batch, length)
        with torch.no_grad():
            yield inputs, case.model.eval()(*inputs.values())


def check(tch: str, expression: str, scratch: Path) -> None:
    path, exported = scratch / "model.ini", scratch / "model.onnx"
    inputs = "".join(f"{name} = {spec}\n" for name, spec in INPUTS.items())
    forward = f"forward({', '.join(INPUTS)}) = {expression}\n"
    path.write_text(f"[args]\nvocab = 9\n[inputs]\n{inputs}[model]{LAYERS}{forward}")
    case = Case(tch, path, scratch)
    case.run("export", "--onnx", path, "-w", "weights.pt", "-o", exported)
    onnx.checker.check_model(exported, full_check=True)
    # Optimisations may hide a wrong form, or spoil a right one.
    levels = onnxruntime.GraphOptimizationLevel
    for level, (feed, expected) in itertools.product(
        (levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL), samples(case)
    ):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        runtime = onnxruntime.InferenceSession(exported, options)
        (got,) = runtime.run(None, {name: x.numpy() for name, x in feed.items()})
        torch.testing.assert_close(torch.from_numpy(got), expected)


def main() -> int:
    warnings.filterwarnings("ignore", "Using padding=.same.")
    failed = 0
    for expression in EXPRESSIONS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check(str(Path(sys.argv[1]).resolve()), expression, Path(scratch))
                print(f"ok   {expression}")
            except Exception as fault:  # one failing check must not hide the others
                failed += 1
                print(f"FAIL {expression}: {' '.join(str(fault).split())[:300]}")
    print(f"{len(EXPRESSIONS) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
