"""Hold the ONNX forms of branches, loops, measured sizes and gradients against tch's own runtime.

    python tests/parity/onnx_flow.py build/tch

The driver is built against the internal.a that lies beside the given program.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
RUN_OPSETS = (13, 17, 25)  # the checker sees them all
ROWS = 4  # as in tests/support/flow.h


def export_models(library: Path, scratch: str) -> list[Path]:
    packages = ["pkg-config", "--libs", "zlib", "libprotobuf-c"]
    libraries = subprocess.check_output(packages, text=True).split()
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-std=c11", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}/lib", f"-I{ROOT}/tests"]
    sources = [ROOT / "tests/parity/onnx_flow_driver.c", ROOT / "tests/support/flow.c", library]
    subprocess.check_call([*compiler, *flags, *sources, *libraries, "-ldl", "-lm"], cwd=scratch)
    subprocess.check_call(["./a.out"], cwd=scratch)
    return sorted(Path(scratch).glob("*.onnx"))


def check(model: Path) -> None:
    onnx.checker.check_model(model, full_check=True)
    name, opset = model.stem.split(".")
    if int(opset) not in RUN_OPSETS:
        return
    x = np.sin(np.arange(ROWS * 3, dtype=np.float32)).reshape(ROWS, 3)
    levels = onnxruntime.GraphOptimizationLevel
    for level in levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        runtime = onnxruntime.InferenceSession(model, options)
        for count in range(ROWS + 1):
            results = runtime.run(None, {"x": x, "count": np.array(count, np.int64)})
            for output, got in zip(runtime.get_outputs(), results, strict=True):
                expected = np.load(model.with_name(f"{name}-{count}-{output.name}.npy"))
                np.testing.assert_allclose(got, expected, rtol=1.3e-6, atol=1e-5, strict=True)


def main() -> int:
    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        models = export_models(Path(sys.argv[1]).resolve().with_name("internal.a"), scratch)
        for model in models:
            try:
                check(model)
                print(f"ok   {model.stem}")
            except Exception as fault:  # one failing check must not hide the others
                failed += 1
                print(f"FAIL {model.stem}: {' '.join(str(fault).split())[:300]}")
    print(f"{len(models) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
