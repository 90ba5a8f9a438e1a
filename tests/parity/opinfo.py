"""Run PyTorch's own OpInfo samples through `tch calc`, comparing values, dtypes and gradients.

    python opinfo.py build/tch [PATTERN]... [-v] [--all] [--complex]

An op passes when every sample tried agrees. It is *refused* when tch answers some sample with an
error, and *wrong* when it gives another answer or crashes. The run fails if any op is wrong or
too few pass: 90% of linalg, fft, special and signal, and 85% of the rest. Every float32 sample is
tried, up to a cap, with a few for each other dtype and for the float64 and complex128 gradients;
--all lifts the caps.
"""

from __future__ import annotations

import argparse
import fnmatch
import itertools
import math
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import special
from torch.testing._internal.common_methods_invocations import op_db

from opinfo_linalg import STAND_INS

SCIENTIFIC = ("linalg", "fft", "special", "signal")
LEAST_SHARES = {", ".join(SCIENTIFIC): 0.9, "the rest": 0.85}
# By dtype: samples tried by default, and the tolerance, relative to the size of the result.
DTYPES = {
    torch.float32: (48, 1e-4),
    torch.float64: (3, 1e-7),
    torch.float16: (3, 2e-2),
    torch.bfloat16: (3, 1e-1),
    torch.int64: (8, 0),
    torch.int32: (2, 0),
    torch.int16: (2, 0),
    torch.int8: (2, 0),
    torch.uint8: (3, 0),
    torch.bool: (4, 0),
    torch.complex64: (3, 1e-4),
    torch.complex128: (1, 1e-7),
}
GRADIENT_SAMPLES = {torch.float64: 16, torch.complex128: 3}

# The ops that are not counted, by the reason.
LEFT_OUT = {
    "other namespaces": "sparse.*",
    "transforms under torch itself": "to_sparse",
    "complex32": "chalf",
    "private": "_* torch.* jiterator_* *_backward grid_sampler_* hash_tensor",
    "storage-level": "as_strided* resize_* empty* new_empty* item",
    "random": """
        bernoulli cauchy exponential geometric log_normal multinomial normal normal.* uniform rand*
        *dropout* nn.functional.rrelu nn.functional.fractional_max_pool* *multi_head_attention*
        *_lowrank""",
}


def stable_sort(x: Any, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    return torch.sort(x, dim=dim, descending=descending, stable=True)


def stable_topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if not x.dim():
        return torch.topk(x, k, dim, largest, sorted)
    return [part.narrow(dim, 0, k) for part in stable_sort(x, dim, largest)]


def stable_kthvalue(x: Any, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    values, indices = torch.kthvalue(x, k, dim, keepdim)
    first = stable_sort(x, dim)[1].narrow(dim, k - 1, 1) if x.dim() else indices
    return values, first.reshape(indices.shape)


def last_mode(x: Any, dim: int = -1, keepdim: bool = False) -> Any:
    values, indices = torch.mode(x, dim, keepdim)
    if x.dim():
        found = (x == torch.mode(x, dim, True)[0]).int().flip(dim)
        indices = x.shape[dim] - 1 - found.argmax(dim, keepdim)
    return values, indices


def by_scipy(function: Any, x: Any) -> Any:
    exact = torch.as_tensor(function(x.double().numpy()))
    return exact.to(x.dtype if x.is_floating_point() else torch.float32)


def widened_matrix_exp(x: Any) -> Any:
    return torch.matrix_exp(x.to(torch.promote_types(x.dtype, torch.float32))).to(x.dtype)


# PyTorch's Bessel functions are out by as much as 4e-7 in float64, and its exponential of a 16-bit
# matrix is NaN.
MORE_EXACT: dict[str, Any] = {
    "special.bessel_j0": partial(by_scipy, special.j0),
    "special.bessel_y1": partial(by_scipy, special.y1),
    "matrix_exp": widened_matrix_exp,
}

# PyTorch leaves open which of equal elements these point to. Here it is asked for tch's choice.
TIES_SETTLED: dict[str, Any] = {
    "sort": stable_sort,
    "argsort": lambda *args, **options: stable_sort(*args, **options)[1],
    "topk": stable_topk,
    "kthvalue": stable_kthvalue,
    "mode": last_mode,
}


class UnspeakableError(Exception):
    """The sample holds something that no expression can say, such as a Python function."""


def full_name(op: Any) -> str:
    return f"{op.name}.{op.variant_test_name}" if op.variant_test_name else str(op.name)


def oracle(op: Any) -> Any:
    text = STAND_INS.get(full_name(op))
    return eval(text) if text else (TIES_SETTLED | MORE_EXACT).get(op.name, op)


def matches(name: str, patterns: list[str]) -> bool:
    short = name.removeprefix("nn.functional.")
    return any(fnmatch.fnmatch(n, p) for p in patterns for n in (name, short, short.split(".")[0]))


def is_counted(op: Any) -> bool:
    patterns = " ".join(LEFT_OUT.values()).split()
    return not any(fnmatch.fnmatch(full_name(op), pattern) for pattern in patterns)


def group_of(op: Any) -> str:
    return ", ".join(SCIENTIFIC) if op.name.split(".")[0] in SCIENTIFIC else "the rest"


def is_holdable(x: torch.Tensor) -> bool:
    """A complex tensor needs one more dimension for its parts."""
    return x.dtype != torch.complex32 and x.dim() + x.is_complex() <= 8


class Call:
    """One sample as an expression, with its tensors as arrays."""

    def __init__(self, op: Any, sample: Any) -> None:
        self.tensors: list[torch.Tensor] = []
        words = [self.spell(x) for x in (sample.input, *sample.args)]
        words += [f"{key}={self.spell(x)}" for key, x in sample.kwargs.items()]
        self.inputs = [x.detach().clone() for x in self.tensors]  # the op may change its own
        owner: Any = torch
        for part in op.name.split("."):
            owner = getattr(owner, part, None)
        if full_name(op) in STAND_INS:
            self.text = f"({STAND_INS[full_name(op)]})({', '.join(words)})"
        elif op.name in ("T", "H", "mT", "mH"):
            self.text = f"{words[0]}.{op.name}"
        elif op.name == "where":  # its samples put the condition second
            self.text = f"torch.where({words[1]}, {words[0]}, {words[2]})"
        elif "embedding" in op.name and "loss" not in op.name:  # the weight comes first
            self.text = f"torch.{op.name}({', '.join([words[1], words[0], *words[2:]])})"
        elif op.name in ("polygamma", "special.polygamma"):
            self.text = f"torch.{op.name}({words[1]}, {words[0]})"
        elif op.name == "einsum":
            self.text = f"torch.einsum({words[1]}, {words[0]})"
        elif callable(owner):
            self.text = f"torch.{op.name}({', '.join(words)})"
        else:
            self.text = f"{words[0]}.{op.name}({', '.join(words[1:])})"

    def spell(self, x: Any) -> str:
        if isinstance(x, torch.Tensor):
            if x.layout != torch.strided or not is_holdable(x):
                raise UnspeakableError
            self.tensors.append(x)
            return f"t{len(self.tensors) - 1}" + (".bfloat16()" * (x.dtype == torch.bfloat16))
        if isinstance(x, list | tuple):
            items = "".join(f"{self.spell(item)}, " for item in x)
            return f"[{items}]" if isinstance(x, list) else f"({items})"
        if isinstance(x, torch.nn.PairwiseDistance):
            return f"PairwiseDistance({x.norm}, {x.eps})"
        if isinstance(x, np.generic):
            return self.spell(x.item())
        if isinstance(x, float) and not math.isfinite(x):
            return f"float('{x}')"
        if isinstance(x, complex):
            return f"complex({self.spell(x.real)}, {self.spell(x.imag)})"
        if isinstance(x, torch.device):
            return repr(x.type)
        if isinstance(x, torch.dtype) and x not in DTYPES:
            raise UnspeakableError
        if x is None or isinstance(x, int | float | str | torch.dtype | torch.memory_format):
            return repr(x)
        if isinstance(x, torch.layout):
            return str(x)
        raise UnspeakableError


def leaves(result: Any, path: str = "r") -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(result, list | tuple):
        for i, item in enumerate(result):
            yield from leaves(item, f"{path}[{i}]")
    elif isinstance(result, float):
        yield path, torch.tensor(result, dtype=torch.float64)
    elif result is not None:
        yield path, torch.as_tensor(result)


def to_numpy(x: torch.Tensor) -> np.ndarray:
    x = x.detach().resolve_neg()
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


def difference(got: np.ndarray, expected: torch.Tensor, tolerance: float) -> str:
    want = to_numpy(expected)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    if expected.is_complex():
        pairs = np.stack([got.real, got.imag], -1)
        return difference(pairs, torch.view_as_real(expected.resolve_conj()), tolerance)
    if not expected.is_floating_point():
        return "" if np.array_equal(got, want) else f"{got.ravel()[:8]} for {want.ravel()[:8]}"
    tolerance = max(tolerance, DTYPES[expected.dtype][1])
    ours, theirs = got.astype("float64").ravel(), want.astype("float64").ravel()
    finite = np.abs(theirs[np.isfinite(theirs)])
    floor = tolerance * max(float(np.median(finite)) if finite.size else 0, 1)
    apart = ~np.isclose(ours, theirs, tolerance, floor, equal_nan=True)
    return f"{ours[apart][:4]} for {theirs[apart][:4]}" if apart.any() else ""


def check(
    tch: str, text: str, inputs: list[torch.Tensor], wanted: list[torch.Tensor], tolerance: float
) -> tuple[str, str] | None:
    """None, or the verdict and the reason."""
    with tempfile.TemporaryDirectory() as scratch:
        arrays: dict[str, Any] = {f"t{i}": to_numpy(x) for i, x in enumerate(inputs)}
        np.savez(f"{scratch}/in.npz", **arrays)
        command = [tch, "calc", "--threads=1", "-o", "out.npz", "--", text]
        done = subprocess.run(
            command + ["in.npz"] * bool(inputs), cwd=scratch, capture_output=True, text=True
        )
        if done.returncode:
            verdict = "refused" if done.returncode in (1, 2) else "wrong"
            return verdict, done.stderr.strip() or f"status {done.returncode}"
        with np.load(f"{scratch}/out.npz") as results:
            got = [results[name] for name in results.files]
    if len(got) != len(wanted):
        return "wrong", f"{len(got)} tensors for {len(wanted)}"
    faults = (difference(ours, theirs, tolerance) for ours, theirs in zip(got, wanted, strict=True))
    fault = next(filter(None, faults), None)
    return ("wrong", fault) if fault else None


def check_values(tch: str, call: Call, result: Any, tolerance: float) -> tuple[str, str] | None:
    # An array cannot say that it was bfloat16, so the expression does.
    narrow = [path for path, y in leaves(result) if y.dtype == torch.bfloat16]
    tests = "".join(f"{path}.dtype == torch.bfloat16, " for path in narrow)
    wanted = [y for _, y in leaves(result)] + [torch.tensor(True)] * len(narrow)
    return check(tch, f"(lambda r: (r, {tests}))({call.text})", call.inputs, wanted, tolerance)


def check_gradients(tch: str, call: Call, result: Any) -> tuple[str, str] | None:
    outputs = [(path, y) for path, y in leaves(result) if y.requires_grad]
    sources = [i for i, x in enumerate(call.tensors) if x.requires_grad]
    if not outputs or not sources:
        return None
    weights = [torch.randn(y.shape, dtype=y.dtype) for _, y in outputs]
    tensors = [call.tensors[i] for i in sources]
    try:
        wanted = torch.autograd.grad([y for _, y in outputs], tensors, weights, allow_unused=True)
    except RuntimeError:
        return None
    names = "".join(f"t{i}, " for i in sources)
    picked = "".join(f"{path}, " for path, _ in outputs)
    cotangents = "".join(f"t{len(call.tensors) + i}, " for i in range(len(weights)))
    function = f"lambda {names.rstrip(', ')}: (lambda r: ({picked}))({call.text})"
    text = f"torch.func.vjp({function}, {names})[1](({cotangents}))"
    zeros = [torch.zeros_like(x) if g is None else g for x, g in zip(tensors, wanted, strict=True)]
    return check(tch, text, call.inputs + weights, zeros, 1e-6)


def separate(x: Any) -> Any:
    """A tensor with no history, so that one that a sample holds twice has two gradients."""
    return x.detach().clone().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x


def samples(op: Any, dtype: torch.dtype, gradients: bool, cap: int | None) -> list[Any]:
    torch.manual_seed(0)
    found = list(itertools.islice(op.sample_inputs("cpu", dtype, requires_grad=gradients), 3000))
    # Evenly through the list, on an odd stride, since options alternate in powers of two.
    stride = math.ceil(len(found) / cap) | 1 if cap and len(found) > cap else 1
    return [sample.transform(separate) for sample in found[::stride]]


def try_op(
    tch: str, everything: bool, only_complex: bool, index: int
) -> tuple[int, list[tuple[str, str]]]:
    """The number of samples tried, and a verdict and a line for each that failed."""
    op, tried, faults = op_db[index], 0, []
    rounds = [(dtype, False) for dtype in DTYPES if dtype in op.supported_dtypes("cpu")]
    derivable = op.supported_backward_dtypes("cpu") if op.supports_autograd else ()
    rounds += [(dtype, True) for dtype in GRADIENT_SAMPLES if dtype in derivable]
    for dtype, gradients in rounds:
        if only_complex and not dtype.is_complex:
            continue
        cap = GRADIENT_SAMPLES[dtype] if gradients else DTYPES[dtype][0]
        for sample in samples(op, dtype, gradients, None if everything else cap):
            if sample.kwargs.get("dropout_p"):
                continue
            try:
                call = Call(op, sample)
                result = oracle(op)(sample.input, *sample.args, **sample.kwargs)
            except (UnspeakableError, RuntimeError, NotImplementedError):
                continue
            if not all(is_holdable(y) for _, y in leaves(result)):
                continue
            tried += 1
            fault = (
                check_gradients(tch, call, result)
                if gradients
                else check_values(tch, call, result, DTYPES[dtype][1])
            )
            if fault:
                shapes = " ".join(f"t{i}{list(x.shape)}" for i, x in enumerate(call.tensors))
                what = f"{'gradient ' * gradients}{dtype} {call.text} {shapes}"
                reason = re.sub(r"^tch: (expression:\d+:\d+: )?", "", fault[1])
                faults.append((fault[0], f"{what.replace('torch.', '')}: {reason}"))
    return tried, faults


def report(group: str, counts: dict[str, int]) -> int:
    """Print a group's verdicts, and give how many of its ops count as failures."""
    share = counts["passed"] / sum(counts.values())
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    print(f"note: {group}: {summary} ({share:.1%})")
    return counts["wrong"] + (counts["refused"] if share < LEAST_SHARES[group] else 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("-v", "--verbose", action="store_true", help="show more failing samples")
    parser.add_argument("--all", action="store_true", help="try every sample")
    parser.add_argument("--complex", action="store_true", help="try only the complex dtypes")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    chosen = [
        i for i, op in enumerate(op_db) if is_counted(op) and matches(full_name(op), args.patterns)
    ]
    if args.complex:
        chosen = [i for i in chosen if torch.complex64 in op_db[i].supported_dtypes("cpu")]
    workers = len(os.sched_getaffinity(0)) if args.patterns == ["*"] else 1
    tallies = {group: {"passed": 0, "refused": 0, "wrong": 0} for group in LEAST_SHARES}
    total = 0
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        outcomes = pool.map(
            partial(try_op, str(args.tch.resolve()), args.all, args.complex), chosen
        )
        for index, (tried, faults) in zip(chosen, outcomes, strict=True):
            faults.sort(key=lambda fault: fault[0] != "wrong")
            if not tried:
                faults = [("refused", "no sample can be written as an expression")]
            verdict = faults[0][0] if faults else "passed"
            tallies[group_of(op_db[index])][verdict] += 1
            total += tried
            if faults:
                print(f"{verdict:8}{full_name(op_db[index])}: {len(faults)} of {tried}", flush=True)
            for _, line in faults[: 6 if args.verbose else 1]:
                print(f"            {' '.join(line.split())[:320]}")
    print(f"note: {len(chosen)} ops, {total} samples")
    failed = sum(report(group, counts) for group, counts in tallies.items() if any(counts.values()))
    print(f"{sum(counts['passed'] for counts in tallies.values())} passed, {failed} failed")
    return 1 if failed or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
