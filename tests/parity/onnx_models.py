"""Runs small ONNX models in tch and in ONNX Runtime, for each family of operators."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from verdicts import check_each, in_scratch

# Each free dimension takes the next of these, so that no two are equal by chance.
FREE_SIZES = ([3, 4, 5, 6, 7, 8], [1, 7, 9, 4, 2, 3])


@dataclass
class Case:
    """`graph` is in onnx.parser's text form, from the inputs on; local functions may follow it."""

    name: str
    graph: str | onnx.ModelProto
    opset: int = 20
    # One run for each; inputs that it leaves out are random.
    feeds: list[dict[str, Any]] = field(default_factory=lambda: [{}, {}])
    refusal: str = ""  # words of the error that tch must give
    is_free: bool = True  # it builds before its inputs are known, and so becomes bytecode
    domains: str = ""  # more opsets, as in '"com.microsoft": 1'
    tolerance: float = 1e-5
    has: str = ""  # names of ops that its bytecode must have,
    lacks: str = ""  # and must not
    # Gives the outputs, where ONNX Runtime cannot.
    expected: Callable[[dict[str, np.ndarray]], list[np.ndarray]] | None = None

    def model(self) -> onnx.ModelProto:
        if isinstance(self.graph, onnx.ModelProto):
            return self.graph
        opsets = ", ".join(filter(None, [f'"": {self.opset}', self.domains]))
        return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> g {self.graph}")


def inputs_for(model: onnx.ModelProto, feed: dict[str, Any], run: int) -> dict[str, np.ndarray]:
    random, unused = np.random.default_rng(run), iter(FREE_SIZES[run % len(FREE_SIZES)])
    free: dict[str, int] = {}
    arrays = {}
    for end in model.graph.input:
        kind = end.type.tensor_type
        for dim in kind.shape.dim:
            if dim.dim_param and dim.dim_param not in free:
                free[dim.dim_param] = next(unused)
        shape = [free.get(dim.dim_param, dim.dim_value) for dim in kind.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        drawn = random.normal(size=shape) if dtype.kind == "f" else random.integers(0, 4, shape)
        arrays[end.name] = np.asarray(feed.get(end.name, drawn)).astype(dtype)
    return arrays


def runtime_outputs(model: onnx.ModelProto, arrays: dict[str, np.ndarray]) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, arrays))


def call(tch: str, *arguments: str | Path) -> str:
    """Gives the error, if it refuses."""
    command = [tch, *arguments, "--threads=1"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    assert done.returncode in (0, 1, 2), f"it crashed with status {done.returncode}"
    return done.stderr if done.returncode else ""


def check(tch: str, case: Case, scratch: Path) -> None:
    model, path = case.model(), scratch / "model.onnx"
    inputs, outputs = scratch / "inputs.npz", scratch / "outputs.npz"
    onnx.save(model, path)
    if case.is_free and not case.refusal:
        fault = call(tch, "export", "--bytecode", path, "-o", scratch / "model.bin")
        assert not fault, fault
        path = scratch / "model.bin"
        names = set(path.read_bytes().split(b"\0"))
        for name in f"{case.has} {case.lacks}".split():
            assert (name.encode() in names) == (name in case.has.split()), f"as to the op {name}"
    for run, feed in enumerate(case.feeds):
        arrays = inputs_for(model, feed, run)
        np.savez(inputs, allow_pickle=False, **arrays)
        fault = call(tch, "infer", path, inputs, "-o", outputs)
        if case.refusal:
            assert case.refusal in fault, fault or "it was not refused"
            return
        assert not fault, fault
        expected = case.expected(arrays) if case.expected else runtime_outputs(model, arrays)
        with np.load(outputs) as results:
            for end, wanted in zip(model.graph.output, expected, strict=True):
                np.testing.assert_allclose(
                    results[end.name], wanted, case.tolerance, case.tolerance, strict=True
                )


def check_all(cases: Iterable[Case]) -> int:
    """A script's main. Its arguments are tch, and perhaps the names of the cases to run."""
    chosen = (case for case in cases if case.name in (sys.argv[2:] or [case.name]))
    return check_each((case.name, in_scratch(check, sys.argv[1], case)) for case in chosen)
