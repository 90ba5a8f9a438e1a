"""Hold the ONNX form of each op and scalar function against PyTorch, element by element.

    python tests/parity/onnx_forms.py build/tch

Each expression becomes a model. ONNX's checker must accept its export at every opset that can
express it, and ONNX Runtime must give PyTorch's result at every size of the free dimensions.
"""

from __future__ import annotations

import itertools
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

import modelfile
from parity import Case
from verdicts import check_each, in_scratch

OPSETS = range(13, 27)
RUN_OPSETS = (17, 25)  # beside an expression's first; ONNX Runtime does not know the 26th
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
rms   = RMSNorm(4, eps=0.1)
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
F.cross_entropy(embed(i).flatten(0, 1), i.flatten().cumsum(0) % 4, ignore_index=2)
F.scaled_dot_product_attention(image, image * 2, image + 1, is_causal=True)
F.scaled_dot_product_attention(x, x, x, attn_mask=y[:, :1] > y[:, 0])
lstm(x)[0]
torch.cat(lstm(x)[1])
plain(x, (x[None, :, 0], x[None, :, 1]))[0]
rms(x) + F.rms_norm(x, (4,)) + F.rms_norm(x, (4,), y[0])
F.gelu(x, approximate="tanh")
F.scaled_dot_product_attention(image[:, :, :3], image, image[..., :2], is_causal=True, scale=0.2)
F.scaled_dot_product_attention(image, image[:, :, :3], image[:, :, :3], is_causal=True)
F.scaled_dot_product_attention(image, image, image, image[:, :1, :, :1] > 0)
F.scaled_dot_product_attention(image, image, image, image[:, :1, None, :, 0])
F.scaled_dot_product_attention(x, x[:, 5:], x[:, 5:])
F.max_pool2d(image, 2, 3, 1, dilation=3, ceil_mode=True, return_indices=True)[1]
torch.cat([x.log(), x / 0], 1).sort(dim=1, stable=True).indices
x.log().sort(dim=1, descending=True, stable=True).indices
(i.char() - 4)[:, :, None] @ i.char()[:, None]
F.max_pool2d(F.conv2d(image.bfloat16().sign(), conv.weight.bfloat16().sign(), groups=2), 2).float()
x.half().sign().cumsum(1).float() + x.bfloat16().sign().cumsum(1)
17: torch.view_as_real(torch.fft.rfft2(x, norm="ortho"))
17: torch.fft.irfft(torch.fft.ifft(x.flatten(), 12), 9, norm="forward")
torch.gcd(i * 12, (i.flip(1) - 4) * 6) + torch.lcm(i, i.flip(1) - 4)
torch.gcd(i * 0 + 7540113804746346429, i + 4660046610375530309)
torch.func.grad(lambda a: F.avg_pool2d(a, 3, 2, 1, ceil_mode=True).square().sum())(image)
torch.func.grad(lambda a: F.avg_pool2d(a, 3, 3, 1, True, False).square().sum())(image)
torch.func.grad(lambda a: conv(a).square().sum())(image)
torch.func.grad(lambda w: F.conv2d(image, w, None, 2, (2, 1), (1, 2), 2).sin().sum())(conv.weight)
torch.func.grad(lambda a: F.layer_norm(a, (4,), eps=0.1).sin().sum())(x)
16: torch.func.grad(lambda a: F.max_pool2d(a, 3, 2, 1, ceil_mode=True).square().sum())(image)
16: x.index_add(2, i[0] % 4, x @ y.T) + x.scatter_reduce(2, i[..., None] % 4, x, "prod")
18: x.scatter_reduce(1, i[..., None] % 3, -x, "amax")
18: x.scatter_reduce(1, i[..., None] % 2, -x, "amin")
18: ((i - 4) & -3) + 10 * ((i - 4) | 9) + 100 * (i.byte() ^ 200).long()
""".strip().splitlines()

# Each is taken at points all over its domain and beyond, in float64.
SPECIAL = """
torch.lgamma(a)
torch.digamma(a)
torch.polygamma(1, a.abs())
torch.polygamma(2, a[a.isfinite()].abs())
torch.polygamma(3, a[a % 1 > 0])
torch.erfinv(torch.cat([a, a.tanh()]))
torch.i0(a)
torch.igamma(a[a < 2000, None], a[a < 2000])
torch.igammac(a[a < 2000, None], a[a < 2000])
""".strip().splitlines()
POINTS = [0, 1e-200, 1e-9, 0.1, 0.5, 0.9, 1, 1.25, 2, 3.5, 11, 17.25, 100.5, 700, 1000, 1e30]


def samples(case: Case) -> Iterator[tuple[dict[str, torch.Tensor], torch.Tensor]]:
    for batch, length in SIZES:
        inputs = modelfile.random_inputs(case.sections, batch, length)
        with torch.no_grad():
            yield inputs, case.model.eval()(*inputs.values())


def export(case: Case, opset: int = 17) -> Path:
    exported = case.scratch / "model.onnx"
    case.run("export", "--onnx", case.path, "-w", "weights.pt", "-o", exported, "--opset", opset)
    onnx.checker.check_model(exported, full_check=True)
    return exported


def runtimes(model: Path) -> Iterator[onnxruntime.InferenceSession]:
    """Optimisations may hide a wrong form, or spoil a right one."""
    levels = onnxruntime.GraphOptimizationLevel
    for level in levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        yield onnxruntime.InferenceSession(model, options)


def case_of(tch: str, scratch: Path, inputs: dict[str, str], result: str, layers: str = "") -> Case:
    path = scratch / "model.ini"
    specs = "".join(f"{name} = {spec}\n" for name, spec in inputs.items())
    forward = f"forward({', '.join(inputs)}) = {result}\n"
    path.write_text(f"[args]\nvocab = 9\n[inputs]\n{specs}[model]\n{layers}{forward}")
    return Case(tch, path, scratch)


def check_expression(line: str, tch: str, scratch: Path) -> None:
    """A line may begin with the first opset that can express it."""
    first, expression = (int(line[:2]), line[4:]) if line[:2].isdigit() else (OPSETS[0], line)
    case = case_of(tch, scratch, INPUTS, expression, LAYERS)
    if first > OPSETS[0]:
        with np.testing.assert_raises_regex(AssertionError, rf"needs opset {first}"):
            export(case, first - 1)
    known = list(samples(case))
    for opset in range(first, OPSETS.stop):
        model = export(case, opset)
        if opset in (first, *RUN_OPSETS):
            for runtime, (feed, expected) in itertools.product(runtimes(model), known):
                (got,) = runtime.run(None, {name: x.numpy() for name, x in feed.items()})
                torch.testing.assert_close(
                    torch.from_numpy(got), expected, msg=f"at opset {opset}: {{}}".format
                )


def check_special(expression: str, tch: str, scratch: Path) -> None:
    case = case_of(tch, scratch, {"a": "float64[count]"}, expression)
    points = torch.tensor([*POINTS, math.inf, math.nan], dtype=torch.float64)
    points = torch.cat([points, -points])
    for opset in OPSETS[0], RUN_OPSETS[-1]:
        for runtime in runtimes(export(case, opset)):
            (got,) = runtime.run(None, {"a": points.numpy()})
            np.testing.assert_allclose(got, case.model(points), rtol=1e-7, atol=1e-13)


def check_pools(kind: str, sizes: range | None, tch: str, scratch: Path) -> None:
    """Every window up to 5 wide, on each of these lengths; or, with None, on a free length."""
    lasts = ["count_include_pad=True", "count_include_pad=False"]
    lasts = lasts if kind == "avg" else ["dilation=1", "dilation=2"]
    pools = [
        f"F.{kind}_pool2d(x, {size}, {stride}, {pad}, ceil_mode={ceil}, {last})"
        for size, stride in itertools.product(range(1, 6), repeat=2)
        for pad, ceil, last in itertools.product(range(size // 2 + 1), (False, True), lasts)
    ]
    for length in sizes or ["size"]:
        spec = {"x": f"float32[batch, 2, {length}, 10]"}
        case = case_of(tch, scratch, spec, f"[{', '.join(pools)}]")
        for opset in RUN_OPSETS:
            lengths = [int(length)] if sizes else range(9, 15)
            for runtime, size in itertools.product(runtimes(export(case, opset)), lengths):
                x = torch.randn(2, 2, size, 10) - 1
                results = runtime.run(None, {"x": x.numpy()})
                for pool, got, expected in zip(pools, results, case.model(x), strict=True):
                    where = f"{pool} of {size} rows, at opset {opset}"
                    np.testing.assert_allclose(got, expected, 1.3e-6, 1e-6, err_msg=where)


def check_random(tch: str, scratch: Path) -> None:
    draws = "torch.stack([torch.rand_like(x), torch.rand_like(x), torch.randn_like(x)])"
    case = case_of(tch, scratch, {"x": "float32[count]"}, draws)
    feed = {"x": np.zeros(100_000, np.float32)}
    for runtime in runtimes(export(case)):
        both = np.concatenate(runtime.run(None, feed) + runtime.run(None, feed))
        assert both[:2].min() >= 0 and both[:2].max() < 1
        np.testing.assert_allclose(both.mean(1), [0.5, 0.5, 0] * 2, atol=0.02)
        np.testing.assert_allclose(both.var(1), [1 / 12, 1 / 12, 1] * 2, rtol=0.03)
        np.testing.assert_allclose(np.corrcoef(both), np.eye(6), atol=0.02)


def check_division_by_zero(tch: str, scratch: Path) -> None:
    case = case_of(tch, scratch, {"i": "int64[3]"}, "torch.stack([7 // i, 7 % i, (i + 7).fmod(i)])")
    for runtime in runtimes(export(case)):
        (got,) = runtime.run(None, {"i": np.array([-2, 0, 4])})
        assert got.tolist() == [[-4, 0, 1], [-1, 0, 3], [1, 0, 3]]


def check_later_operators(tch: str, scratch: Path) -> None:
    result = "F.scaled_dot_product_attention(F.gelu(x), rms(x), F.gelu(x, approximate='tanh'))"
    case = case_of(tch, scratch, {"x": "float32[batch, 2, time, 4]"}, result, LAYERS)
    operators = [node.op_type for node in onnx.load(export(case, 23)).graph.node]
    assert operators == ["Gelu", "RMSNormalization", "Gelu", "Attention"], operators
    for opset in OPSETS:
        lowest = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
        assert onnx.load(export(case, opset)).ir_version == lowest, opset


def main() -> int:
    warnings.filterwarnings("ignore", "Using padding=.same.")
    checks: dict[str, Callable[[str, Path], None]] = {
        **{line: partial(check_expression, line) for line in EXPRESSIONS},
        **{line: partial(check_special, line) for line in SPECIAL},
        **{f"{kind} pools": partial(check_pools, kind, range(9, 14)) for kind in ("avg", "max")},
        **{f"{kind} pools, free": partial(check_pools, kind, None) for kind in ("avg", "max")},
        "random numbers": check_random,
        "division by zero": check_division_by_zero,
        "later operators": check_later_operators,
    }
    tch = str(Path(sys.argv[1]).resolve())
    return check_each((name, in_scratch(check, tch)) for name, check in checks.items())


if __name__ == "__main__":
    sys.exit(main())
