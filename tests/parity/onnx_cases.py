"""Run the conformance cases of the onnx package through tch infer.

    python tests/parity/onnx_cases.py build/tch [-v] [--using OP,...] [PATTERN]...

The cases are those that are not random, and whose inputs and outputs are all numeric or bool
tensors of NumPy's types. A crash, a wrong answer or a refusal that is not listed here fails. The
whole set must also pass more cases than ONNX Runtime 1.24 does.
"""

from __future__ import annotations

import argparse
import collections
import fnmatch
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]
TYPE_NAMES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 FLOAT DOUBLE"
TYPES = {TensorProto.DataType.Value(name) for name in TYPE_NAMES.split()}
RANDOM = ("test_bernoulli", "test_training_dropout")
# What these expect is itself wrong, so they can neither pass nor fail.
MISTAKEN = (
    "test_adam_multiple",  # computed with an epsilon that its model lacks
    "test_dft_inverse",  # 1.9e-7 of rounding where the answer is 0
    # Their stored results wrap around, where ONNX's text, ONNX Runtime and tch all saturate.
    "test_qlinearmatmul_2D_int8",
    "test_qlinearmatmul_3D_int8",
)
REFUSED = ("test_image_decoder", "test_not_")  # the second are of opset 1
ONNX_RUNTIME_PASSES = 1461
FAILURES = ("wrong", "crashed", "lost")
RTOL, ATOL = 1e-3, 1e-7  # the suite's own


def operators(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g)


def is_counted(name: str, graph: onnx.GraphProto) -> bool:
    ends = [*graph.input, *graph.output]
    return not name.startswith(RANDOM) and all(
        end.type.tensor_type.elem_type in TYPES for end in ends
    )


def arrays(folder: Path, stem: str) -> list[np.ndarray]:
    paths = sorted(folder.glob(f"{stem}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def difference(got: np.ndarray, wanted: np.ndarray) -> str:
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return f"{got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
    if got.dtype.kind == "f":
        right = np.isclose(got, wanted, RTOL, ATOL, equal_nan=True)
    else:
        right = got == wanted
    return "" if right.all() else f"{got[~right][:4]}, not {wanted[~right][:4]}"


def judge(tch: str, case: Path, graph: onnx.GraphProto, scratch: Path) -> tuple[str, str]:
    """Gives a verdict, and its cause."""
    weights = {tensor.name for tensor in graph.initializer}
    names = [end.name for end in graph.input if end.name not in weights]
    inputs, outputs = scratch / "inputs.npz", scratch / "outputs.npz"
    for folder in sorted(case.glob("test_data_set_*")):
        given = dict(zip(names, arrays(folder, "input"), strict=True))
        np.savez(inputs, allow_pickle=False, **given)
        command = [tch, "infer", "--threads=1", f"{case}/model.onnx", str(inputs), f"-o{outputs}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
        if done.returncode:
            verdict = "refused" if done.returncode in (1, 2) else "crashed"
            return verdict, done.stderr.strip().replace(f"tch: {case}/model.onnx: ", "")
        with np.load(outputs) as results:
            for end, wanted in zip(graph.output, arrays(folder, "output"), strict=True):
                if cause := difference(results[end.name], wanted):
                    return "wrong", f"{end.name} is {cause}"
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch")
    parser.add_argument("patterns", nargs="*", help="globs over the cases' names")
    parser.add_argument("--using", help="only the cases that have one of these operators")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the refusals too")
    options = parser.parse_intermixed_args()

    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for case in sorted(case for suite in SUITES for case in (DATA / suite).iterdir()):
            if not any(fnmatch.fnmatch(case.name, glob) for glob in options.patterns or ["*"]):
                continue
            graph = onnx.load(case / "model.onnx").graph
            if not is_counted(case.name, graph):
                continue
            if options.using and set(options.using.split(",")).isdisjoint(operators(graph)):
                continue
            verdict, cause = judge(options.tch, case, graph, Path(scratch))
            if verdict == "wrong" and case.name.startswith(MISTAKEN):
                verdict = "disputed"
            if verdict == "refused" and not case.name.startswith(REFUSED):
                verdict = "lost"
            counts[verdict] += 1
            if verdict in FAILURES or (verdict == "refused" and options.verbose):
                print(f"{verdict} {case.name}: {cause}")

    failures = sum(counts[verdict] for verdict in FAILURES)
    if not options.patterns and not options.using:
        failures += counts["passed"] <= ONNX_RUNTIME_PASSES
    print(
        f"note: of {counts.total()} ONNX cases {counts['passed']} pass and {counts['refused']} are "
        f"refused; {counts['disputed']} expect a mistake; "
        f"ONNX Runtime passes {ONNX_RUNTIME_PASSES}"
    )
    print(f"{counts['passed']} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
