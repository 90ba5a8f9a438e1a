"""Export every case of tests/data/nn/*.tsv, and hold ONNX Runtime's results against tch's own.

    python tests/parity/onnx_vocabulary.py build/tch [OPSET]...

The cases take the opsets in turn. Each opset that is named gets them all.
"""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from verdicts import check_each, in_scratch

CASES = Path(__file__).resolve().parent.parent / "data/nn"
OPSETS = range(13, 26)  # ONNX Runtime goes no further
# Exports with these words go to the checker alone. The manual names each fault.
BEYOND_THE_RUNTIME = [
    "F.conv1d(i, ",  # in float64, as is the next
    "F.avg_pool1d(-3 * i",
    ".bfloat16() * 100",  # NumPy has no such dtype
    "x.half() / 10 == 0.1",  # it skips the rounding between two steps in float16
    "(x / x).argmin()",  # its ReduceMin passes over NaN
]
# What ONNX lacks must be refused by name.
BEYOND_ONNX = r"the op '(cholesky|eigh?|geqrf|ldl|lu|qr|solve_triangular|svd)'|cumprod: the complex"
X = np.array([[-2, -0.5, 0], [0.5, 1, 3]], np.float32)
FEED = {"x": X, "s": X, "i": np.array([[2, 0, 1], [1, 1, 0]])}
INPUTS = "[inputs]\nx = float32[2, 3]\ns = float32[rows, columns]\ni = int64[2, 3]\n"


def export(tch: str, opset: int, scratch: Path) -> Path | None:
    """At this opset, or else at the one that tch asks for; None if it is rightly refused."""
    command = [tch, "export", "-q", "--onnx", "model.ini", "-o", "model.onnx", f"--opset={opset}"]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    if advice := re.search(r"give --opset (\d+)", done.stderr):
        assert int(advice[1]) > opset, done.stderr
        return export(tch, int(advice[1]), scratch)
    if done.returncode == 2 and re.search(BEYOND_ONNX, done.stderr):
        return None
    assert not done.returncode, done.stderr
    return scratch / "model.onnx"


def check(tch: str, source: str, opset: int, scratch: Path) -> None:
    setup, _, expression = source.rpartition("; ")
    (scratch / "model.ini").write_text(
        f"{INPUTS}[model]\n{setup}\nforward(x, s, i) = {expression}\n"
    )
    np.savez(scratch / "in.npz", **FEED)
    infer = [tch, "infer", "-q", "model.ini", "in.npz", "-o", "out.npz"]
    subprocess.run(infer, cwd=scratch, check=True)
    path = export(tch, opset, scratch)
    if not path:
        return
    onnx.checker.check_model(path, full_check=True)
    is_random = b"RandomUniformLike" in path.read_bytes()
    if any(words in source for words in BEYOND_THE_RUNTIME) or (is_random and opset > 21):
        return
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    results = onnxruntime.InferenceSession(path, options).run(None, FEED)
    with np.load(scratch / "out.npz") as expected:
        for index, (got, want) in enumerate(zip(results, expected.values(), strict=True)):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), f"output {index}"
            if not is_random:
                tolerance = 1e-3 if got.dtype == np.float16 else 1e-5
                np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=f"{index}")


def main() -> int:
    tch, named = str(Path(sys.argv[1]).resolve()), [int(word) for word in sys.argv[2:]]
    lines = [line for path in sorted(CASES.glob("*.tsv")) for line in path.read_text().splitlines()]
    sources = [line.partition("\t")[0] for line in lines]
    return check_each(
        (f"at opset {opset}, {source}", in_scratch(check, tch, source, opset))
        for number, source in enumerate(sources)
        for opset in named or [OPSETS[number % len(OPSETS)]]
    )


if __name__ == "__main__":
    sys.exit(main())
