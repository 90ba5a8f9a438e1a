"""Hold the ONNX forms of branches, loops, measured sizes and gradients against tch's own runtime.

    python tests/parity/onnx_flow.py build/tch

The driver is built against the internal.a that lies beside the given program.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from drivers import build_driver
from verdicts import check_each

RUN_OPSETS = (13, 17, 25)  # the checker sees them all
ROWS = 4  # as in tests/support/flow.h


def export_models(library: Path, scratch: str) -> list[Path]:
    driver = Path(scratch, "driver")
    build_driver(library, driver, "parity/onnx_flow_driver.c", "support/flow.c")
    subprocess.check_call([driver], cwd=scratch)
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
    with tempfile.TemporaryDirectory() as scratch:
        models = export_models(Path(sys.argv[1]).resolve().with_name("internal.a"), scratch)
        return check_each((model.stem, partial(check, model)) for model in models)


if __name__ == "__main__":
    sys.exit(main())
