"""Hold tch serve against a stock client of the Open Inference Protocol, and against PyTorch.

    python tests/parity/serving.py build/tch

The exit status is 1 if any check fails.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from parity import HERE, TOLERANCE, ZOO, Case, error, shrunk
from verdicts import check_each, in_scratch

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
CLIENTS = 6
Arrays = dict[str, np.ndarray]


@contextmanager
def serve(tch: str, *arguments: object) -> Iterator[Any]:
    command = [tch, "serve", "--name=m", "--port=0", "--quiet", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip().removeprefix("http://")
            assert url, "the server did not start"
            with triton.InferenceServerClient(url, concurrency=CLIENTS) as client:
                yield client
        finally:
            server.terminate()
    assert server.returncode == 0, f"the server exited {server.returncode}"


def inputs_of(arrays: Arrays, is_binary: Callable[[str], bool] = lambda _: True) -> list[Any]:
    return [
        triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(
            x, binary_data=is_binary(name)
        )
        for name, x in arrays.items()
    ]


def echo_model(scratch: Path) -> Path:
    """It has an input of each dtype, and gives them all back."""
    names = [f"x_{dtype}" for dtype in DTYPES]
    inputs = "".join(f"x_{dtype} = {dtype}[batch, 2]\n" for dtype in DTYPES)
    outputs = ", ".join(f'"{name}": {name}' for name in names)
    path = scratch / "echo.ini"
    path.write_text(f"[inputs]\n{inputs}[model]\nforward({', '.join(names)}) = {{{outputs}}}\n")
    return path


def extremes(dtype: str) -> np.ndarray:
    if dtype == "bool":
        return np.array([[True, False], [False, True]])
    if "int" in dtype:
        return np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max], [0, 1]], dtype)
    limits = np.finfo(dtype)
    return np.array([[limits.min, limits.tiny], [0.1, 1 + limits.eps]], dtype)


def metadata(tch: str, scratch: Path) -> None:
    with serve(tch, echo_model(scratch)) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("m") and not client.is_model_ready("other")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        tensors = [
            {"name": f"x_{d}", "datatype": np_to_triton_dtype(np.dtype(d)), "shape": [-1, 2]}
            for d in DTYPES
        ]
        described = client.get_model_metadata("m")
        assert described == {"name": "m", "platform": "tch", "inputs": tensors, "outputs": tensors}


def datatypes(tch: str, scratch: Path) -> None:
    """Each comes back exactly, as binary data or JSON, in any mixture and order."""
    arrays = {f"x_{dtype}": extremes(dtype) for dtype in reversed(DTYPES)}
    manners: list[Callable[[str], bool]] = [lambda _: True, lambda _: False, lambda n: "int" in n]
    with serve(tch, echo_model(scratch)) as client:
        for sends_binary in manners:
            wishes = [
                [triton.InferRequestedOutput(name, binary_data=wants(name)) for name in arrays]
                for wants in manners
            ]
            for outputs in [None, *wishes]:
                inputs = inputs_of(arrays, sends_binary)
                result = client.infer("m", inputs, outputs=outputs, request_id="é 1")
                assert result.get_response()["id"] == "é 1"
                for name, x in arrays.items():
                    np.testing.assert_array_equal(result.as_numpy(name), x, name, strict=True)


def refusals(tch: str, scratch: Path) -> None:
    """The client shows the cause, even of a body that it was still sending."""
    (scratch / "token").write_text("word\n")
    token = {"Authorization": "Bearer word"}
    small, large = ({"x_int8": np.zeros((rows, 2), np.int8)} for rows in (1, 1 << 22))
    cases = [
        (large, {}, "401", "needs a token"),
        (large, token, "413", "over 9999 bytes"),
        (small, token, "400", "the input 'x_bool' is missing"),
    ]
    options = "--max-body=9999", "--token-file", scratch / "token"
    with serve(tch, echo_model(scratch), *options) as client:
        for arrays, headers, status, cause in cases:
            try:
                client.infer("m", inputs_of(arrays), headers=headers)
            except InferenceServerException as refusal:
                assert refusal.status() == status and cause in refusal.message(), str(refusal)
            else:
                raise AssertionError(f"there was no {status}")


def networks(tch: str, scratch: Path) -> None:
    """Requests that share one batch each get what PyTorch gives for them alone."""
    for name in "resnet18", "gpt", "vit", "lstm":
        case = Case(tch, shrunk(ZOO / f"{name}.ini", scratch), scratch)
        samples = [case.sample(1 + i % 2, 5) for i in range(CLIENTS)]
        rows = sum(len(expected) for _, expected in samples)
        options = f"--batch-size={rows}", "--batch-wait=600", "-w", scratch / "weights.pt"
        with serve(tch, case.path, *options) as client:
            output = client.get_model_metadata("m")["outputs"][0]["name"]
            pending = [client.async_infer("m", inputs_of(arrays)) for arrays, _ in samples]
            for request, (_, expected) in zip(pending, samples, strict=True):
                worst = error(request.get_result().as_numpy(output).copy(), expected)
                assert worst <= TOLERANCE, f"{name}: error {worst:.1e}"
            metrics = client._get("metrics", None, None).read().decode()
            assert "\ntch_batches_total 1\n" in metrics, f"{name} was not batched"


def load(tch: str, scratch: Path) -> None:
    """A short version of what `make bench` runs."""
    script = HERE.parents[1] / "scripts/load_server.py"
    command = [sys.executable, str(script), tch, "--requests=12000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


CHECKS = [metadata, datatypes, refusals, networks, load]


def main() -> int:
    tch = str(Path(sys.argv[1]).resolve())
    return check_each((check.__name__, in_scratch(check, tch)) for check in CHECKS)


if __name__ == "__main__":
    sys.exit(main())
