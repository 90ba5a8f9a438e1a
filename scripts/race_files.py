"""Makes the files that a race's contestants read, and checks the one that tch writes.

python scripts/race_files.py JOB NAME FOLDER [ROWS]...
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from race_work import CACHE, IMAGE, ROOT, TOKENS, TRAINING, VOCABULARY

sys.path.insert(0, str(ROOT / "tests/parity"))


def dataset(name: str, folder: Path, rows: int) -> None:
    import torch

    import modelfile

    work = TRAINING[name]
    sections = modelfile.read(work.path, work.overrides)
    ((key, x),) = modelfile.random_inputs(sections, rows, work.length).items()
    with torch.no_grad():
        shape = modelfile.build(sections)(x[:2]).shape
    y = torch.randint(shape[-1], (rows, *shape[1:-1]))
    np.savez(folder / "data.npz", **{key: x.numpy(), "target": y.numpy()})


def samples(name: str, folder: Path, *counts: int) -> None:
    """One sample, so many times over; and the network, unless it is in the cache."""
    if not (CACHE / f"{name}.onnx").exists():
        import race_networks

        CACHE.mkdir(exist_ok=True)
        race_networks.export(name, CACHE / f"{name}.onnx")
    dice = np.random.default_rng(0)
    is_text = name == "minilm"
    x = dice.integers(VOCABULARY, size=TOKENS) if is_text else dice.standard_normal(IMAGE, "f4")
    for rows in counts:
        np.save(folder / f"{rows}.npy", np.repeat(x, rows, axis=0))


def quantized(name: str, folder: Path) -> None:
    """ONNX Runtime's own int8, calibrated on the sample, in the form that suits it best."""
    from onnxruntime import quantization

    source, target = CACHE / f"{name.partition('-')[0]}.onnx", CACHE / f"{name}.onnx"
    feeds = iter([{"x": np.load(folder / "1.npy")}])
    if target.exists():
        return
    if name.startswith("minilm"):
        quantization.quantize_dynamic(source, target, per_channel=True)
    else:
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            source, target, reader, per_channel=True, activation_type=unsigned
        )


def weights(name: str, folder: Path) -> None:
    import race_networks
    import torch

    torch.save(race_networks.build(name).state_dict(), folder / "weights.pt")


def check(name: str, folder: Path) -> None:
    """Roundings are not repeatable, so int8 is held to the error that ONNX Runtime has."""
    import onnxruntime

    def answer(network: str) -> np.ndarray:
        session = onnxruntime.InferenceSession(CACHE / f"{network}.onnx")
        return np.asarray(session.run(None, {"x": np.load(folder / "1.npy")})[0][0])

    want = answer(name.partition("-")[0])
    off, allowed = (
        np.linalg.norm(each - want) / np.linalg.norm(want)
        for each in (np.load(folder / "out.npy")[-1], answer(name))
    )
    if not off < 1e-3 + 1.25 * allowed:
        sys.exit(f"{name}: tch's output is off by {off:.1e}")


JOBS: list[Callable[..., None]] = [dataset, samples, quantized, weights, check]

if __name__ == "__main__":
    job, name, folder, *numbers = sys.argv[1:]
    {each.__name__: each for each in JOBS}[job](name, Path(folder), *map(int, numbers))
