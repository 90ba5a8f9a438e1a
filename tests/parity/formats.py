"""Holds lib/io against PyTorch, NumPy, safetensors and Pillow, in both directions.

    python tests/parity/formats.py [build/tch]

A peer writes each file, formats_driver.c reads it and writes it again, and a peer reads the result.
The driver is built against the internal.a that lies beside the given program.
"""

from __future__ import annotations

import collections
import gzip
import io
import itertools
import json
import os
import struct
import subprocess
import sys
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from PIL import Image, ImageOps

from drivers import build_driver
from verdicts import check_each

ROOT = Path(__file__).resolve().parents[2]
DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
]
WIDER = {"uint16": "int32", "uint32": "int64", "uint64": "int64"}
State = dict[str, torch.Tensor]
Checks = Iterator[tuple[str, Callable[[], None]]]


def drive(*arguments: str) -> bytes:
    done = subprocess.run(["./driver", *arguments], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def assert_refused(job: str, path: str, words: str) -> None:
    done = subprocess.run(["./driver", job, path], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and words in done.stderr, done.stderr


def assert_title(path: str, words: str) -> None:
    assert words in drive("title", path).decode()


def assert_same(actual: Any, expected: Any) -> None:
    if isinstance(expected, torch.Tensor):
        torch.testing.assert_close(actual, expected.detach(), rtol=0, atol=0)
    elif isinstance(expected, dict):
        assert list(actual) == list(expected), (list(actual), list(expected))
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, (list, tuple)):
        assert type(actual) is type(expected), (actual, expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert type(actual) is type(expected) and actual == expected, (actual, expected)


def every_tensor() -> State:
    """Each dtype, and each way to view a storage."""
    state = {name: (torch.rand(3, 5) * 100).to(getattr(torch, name)) for name in DTYPES}
    base = torch.randn(2, 3, 4, 5)
    return state | {
        "scalar": torch.tensor(2.5),
        "empty": torch.zeros(2, 0, 3),
        "sliced": base[1, :, ::2, 1:],
        "permuted": base.permute(3, 1, 0, 2),
        "expanded": base[0, 0, 0].expand(7, 5),
        "größe.0/x": torch.randn(70_000),
    }


def trained() -> tuple[torch.nn.Module, torch.optim.Optimizer]:
    nn = torch.nn
    model = nn.Sequential(nn.Embedding(6, 4), nn.BatchNorm1d(4), nn.Linear(4, 6))
    model[2].weight = model[0].weight
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.arange(6)).square().sum().backward()
    optimizer.step()
    return model, optimizer


# ---- torch.save ----


def check_document(value: Any, expected: Any = None, **options: Any) -> None:
    torch.save(value, "in.pt", **options)
    assert_title("in.pt", "torch.save")
    drive("document", "in.pt", "out.pt")
    for mmap in False, True:
        actual = torch.load("out.pt", weights_only=True, mmap=mmap)
        assert_same(actual, value if expected is None else expected)


def check_checkpoint(**options: Any) -> None:
    model, optimizer = trained()
    saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": 1}
    check_document(saved, **options)
    loaded = torch.load("out.pt", weights_only=True, mmap=True)
    assert loaded["model"]["0.weight"].data_ptr() == loaded["model"]["2.weight"].data_ptr()
    assert all(tensor.data_ptr() % 64 == 0 for tensor in loaded["model"].values())
    model.load_state_dict(loaded["model"])
    optimizer.load_state_dict(loaded["optimizer"])
    with zipfile.ZipFile("out.pt") as archive:
        assert archive.testzip() is None
    assert drive("document", "out.pt", "-") == Path("out.pt").read_bytes()


def check_without_checksums() -> None:
    torch.serialization.set_crc32_options(False)
    try:
        check_document(every_tensor())
    finally:
        torch.serialization.set_crc32_options(True)


def check_big_endian() -> None:
    torch.save(torch.tensor([1.5, -3.0]), "in.pt")
    with zipfile.ZipFile("in.pt") as little, zipfile.ZipFile("big.pt", "w") as big:
        changes = {"in/byteorder": b"big", "in/data/0": struct.pack(">2f", 1.5, -3.0)}
        for name in little.namelist():
            if "format_version" not in name:
                big.writestr(name, changes.get(name, little.read(name)))
    drive("document", "big.pt", "out.pt")
    assert_same(torch.load("out.pt"), torch.load("big.pt"))


def check_refusal(value: Any, words: str, **options: Any) -> None:
    torch.save(value, "in.pt", **options)
    assert_refused("document", "in.pt", words)


def check_torchscript() -> None:
    torch.jit.script(torch.nn.Linear(2, 2)).save("in.pt")
    assert_title("in.pt", "TorchScript")
    assert_refused("weights", "in.pt", "state_dict")


def torch_checks() -> Checks:
    numbers = [0, 255, 256, 65536, -1, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63), 1e-300, -np.inf]
    values: list[Any] = [
        numbers,
        None,
        True,
        False,
        "",
        "naïve 🔥" * 99,
        b"\xff\x01",
        (),
        (1,),
        {1: {}},
        [[]],
    ]
    labelled = torch.ones(2)
    vars(labelled)["note"] = "an attribute"
    others = [torch.Size([2]), {4}, collections.Counter([5]), torch.device("cpu"), torch.half]
    translated = [(2,), (4,), {5: 1}, "cpu", "torch.float16"]
    variants: dict[str, dict[str, Any]] = {
        "zip": {},
        "legacy": {"_use_new_zipfile_serialization": False},
        "protocol 4": {"pickle_protocol": 4},
    }
    for name, options in variants.items():
        same = partial(check_document, **options)
        yield f"{name}: tensors", partial(same, every_tensor())
        yield f"{name}: values", partial(same, values)
        yield f"{name}: other values", partial(same, others, translated)
        yield f"{name}: parameters", partial(same, [labelled, torch.nn.Parameter(torch.ones(3))])
        yield f"{name}: checkpoint", partial(check_checkpoint, **options)
        yield f"{name}: a module", partial(check_refusal, trained()[0], "state_dict", **options)
        for narrow, wide in WIDER.items():
            x = torch.tensor([0, 65535])
            pair = x.to(getattr(torch, narrow)), x.to(getattr(torch, wide))
            yield f"{name}: {narrow}", partial(same, *pair)
    yield "many tensors", partial(check_document, [torch.tensor(i) for i in range(3000)])
    yield "no checksums", check_without_checksums
    yield "big-endian", check_big_endian
    yield "TorchScript", check_torchscript
    complex_ones = torch.ones(2, dtype=torch.complex64)
    yield "conjugated", partial(check_refusal, complex_ones.conj(), "resolve_conj")
    yield "negated", partial(check_refusal, torch._neg_view(torch.ones(2)), "resolve_neg")
    yield "float8", partial(check_refusal, torch.ones(2).to(torch.float8_e5m2), "float8_e5m2")
    yield "sparse", partial(check_refusal, torch.eye(2).to_sparse(), "sparse")


# ---- Weights ----


def check_unwrapped(saved: Any, expected: State) -> None:
    torch.save(saved, "in.pt")
    drive("weights", "in.pt", "out.pt")
    assert_same(torch.load("out.pt"), expected)


def check_safetensors() -> None:
    state = {name: x.clone().contiguous() for name, x in sorted(every_tensor().items())}
    safetensors.torch.save_file(state, "in.safetensors", metadata={"format": "pt"})
    assert_title("in.safetensors", "safetensors")
    drive("weights", "in.safetensors", "out.pt")
    assert_same(dict(sorted(torch.load("out.pt").items())), state)


def check_to_safetensors(state: State) -> None:
    torch.save(state, "in.pt")
    drive("weights", "in.pt", "out.safetensors")
    loaded = safetensors.torch.load_file("out.safetensors")
    assert_same(sorted(loaded.items()), sorted(state.items()))


def check_shards() -> None:
    state = {f"layer{i}": torch.randn(i + 1) for i in range(5)}
    weight_map = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(state)}
    for shard in set(weight_map.values()):
        safetensors.torch.save_file(
            {k: x for k, x in state.items() if weight_map[k] == shard}, shard
        )
    Path("index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}, indent=2))
    drive("weights", "index.json", "out.pt")
    assert_same(torch.load("out.pt"), state)


def weights_checks() -> Checks:
    model, optimizer = trained()
    state = model.state_dict()
    parallel = torch.nn.DataParallel(model).state_dict()
    wrapped = {
        "DataParallel": parallel,
        "torch.compile": {f"_orig_mod.{name}": x for name, x in parallel.items()},
        "state_dict": {"epoch": 3, "state_dict": parallel},
        "model": {"ema": {"x": torch.ones(1)}, "model": state},
        "another key": {"rng": torch.get_rng_state(), "net": state, "opt": optimizer.state_dict()},
    }
    for name, saved in wrapped.items():
        yield f"sees through {name}", partial(check_unwrapped, saved, state)
    yield "from safetensors", check_safetensors
    yield "from shards", check_shards
    for name, tensors in {"every tensor": every_tensor(), "ties": state, "nothing": {}}.items():
        yield f"{name} to safetensors", partial(check_to_safetensors, tensors)


# ---- Arrays ----


def assert_same_array(actual: np.ndarray, expected: np.ndarray) -> None:
    native = expected.astype(WIDER.get(expected.dtype.name, expected.dtype.name))
    np.testing.assert_array_equal(actual, native, strict=True)


def check_npy(array: np.ndarray, version: tuple[int, int] | None = None) -> None:
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_title("in.npy", "NumPy array")
    assert_same_array(np.load(io.BytesIO(drive("array", "in.npy"))), array)


def check_npy_refusal(array: np.ndarray, words: str) -> None:
    np.save("in.npy", array)
    assert_refused("array", "in.npy", words)


def check_npz(save: Callable[..., None], arrays: dict[str, np.ndarray]) -> None:
    save("in.npz", **arrays)
    assert_title("in.npz", "NumPy archive")
    drive("weights", "in.npz", "out.npz")
    with np.load("out.npz") as loaded:
        assert loaded.files == list(arrays)
        for name, array in arrays.items():
            assert_same_array(loaded[name], array)


def check_bfloat16_widens() -> None:
    x = torch.randn(4, 3).bfloat16().t()
    torch.save({"x": x}, "in.pt")
    drive("weights", "in.pt", "out.npz")
    assert_same_array(np.load("out.npz")["x"], x.float().numpy())


def check_idx(code: int, dtype: str, pack: Callable[[bytes], bytes]) -> None:
    array = (np.random.rand(30, 20, 3) * 120).astype(dtype)
    Path("in.idx").write_bytes(pack(struct.pack(">HBB3I", 0, code, 3, *array.shape) + array.data))
    assert_same_array(np.load(io.BytesIO(drive("array", "in.idx"))), array)


def gzip_in_two(data: bytes) -> bytes:
    return gzip.compress(data[:-9]) + gzip.compress(data[-9:])


def array_checks() -> Checks:
    for dtype in [*(name for name in DTYPES if name != "bfloat16"), *WIDER]:
        for order in "<", ">":
            array = (np.random.rand(4, 3, 2) * 120).astype(np.dtype(dtype).newbyteorder(order))
            yield f"npy {order}{dtype}", partial(check_npy, array)
            yield f"npy {order}{dtype} by columns", partial(check_npy, array.T)
    for shape in (), (3,), (0,), (2, 0, 2), (2,) * 8:
        yield f"npy of shape {shape}", partial(check_npy, np.random.random(shape))
    for version in (2, 0), (3, 0):
        yield f"npy version {version}", partial(check_npy, np.arange(5), version)
    yield "npy of objects", partial(check_npy_refusal, np.array([{}]), "Python objects")
    yield "npy of words", partial(check_npy_refusal, np.array(["cat"]), "<U3")
    yield "npy of records", partial(check_npy_refusal, np.zeros(2, "f4,i4"), "named fields")
    yield "npy beyond int64", partial(check_npy_refusal, np.array([2**63], "u8"), "does not fit")
    arrays = {name: x.numpy() for name, x in every_tensor().items() if name != "bfloat16"}
    for save in np.savez, np.savez_compressed:
        yield save.__name__, partial(check_npz, save, arrays)
    yield "empty npz", partial(check_npz, np.savez, {})
    yield "bfloat16 to npz", check_bfloat16_widens
    for code, dtype in {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}.items():
        for pack in bytes, gzip.compress, gzip_in_two:
            yield f"IDX {dtype} by {pack.__name__}", partial(check_idx, code, dtype, pack)


# ---- Images ----


def noise(mode: str) -> Image.Image:
    pixels = np.random.randint(0, 256, (37, 53, 4), dtype=np.uint8)
    if mode == "CMYK":
        return Image.frombytes(mode, (53, 37), pixels.tobytes())
    return Image.fromarray(pixels if "A" in mode else pixels[..., :3]).convert(mode)


def encoded(mode: str, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    noise(mode).save(buffer, kind, **options)
    return buffer.getvalue()


def handmade_png(depth: int, color: int, interlaced: bool, late: dict[bytes, bytes]) -> bytes:
    """Pillow writes neither 16-bit colour nor interlacing. The image is 8 x 8."""
    bits = depth * {0: 1, 2: 3, 4: 2, 6: 4}[color]
    passes = [(1, 1), (1, 1), (2, 1), (2, 2), (4, 2), (4, 4), (8, 4)] if interlaced else [(8, 8)]
    rows = [b"\0" + np.random.bytes((w * bits + 7) // 8) for w, h in passes for _ in range(h)]
    header = struct.pack(">2I5B", 8, 8, depth, color, 0, 0, interlaced)
    chunks = {b"IHDR": header, b"IDAT": zlib.compress(b"".join(rows)), **late, b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )


def exif_of(orientation: int, endian: str) -> bytes:
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x10F: "a maker", 0x112: orientation})
    return exif.tobytes()


def check_image(data: bytes) -> None:
    Path("image").write_bytes(data)
    upright = ImageOps.exif_transpose(Image.open("image"))
    if upright.mode == "I;16":
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    for mode in "L", "RGB", "RGBA":
        actual = np.load(io.BytesIO(drive(mode, "image")))
        np.testing.assert_array_equal(actual, np.asarray(upright.convert(mode)), mode, strict=True)


def images() -> Iterator[tuple[str, bytes]]:
    for mode in "1", "L", "LA", "P", "RGB", "RGBA":
        yield f"PNG {mode}", encoded(mode, "PNG")
    yield "PNG with 4-bit palette", encoded("P", "PNG", bits=4)
    yield "PNG with palette alpha", encoded("P", "PNG", transparency=bytes(range(200)))
    yield "PNG with a clear grey", encoded("L", "PNG", transparency=128)
    yield "PNG without an end", encoded("RGB", "PNG")[:-12]
    for depth, color in (2, 0), (4, 0), (16, 0), (8, 2), (16, 2), (16, 4), (16, 6):
        for interlaced in False, True:
            yield f"PNG {depth=} {color=} {interlaced=}", handmade_png(depth, color, interlaced, {})
    xmp = b'<rdf:Description tiff:Orientation="8"/>'
    yield "PNG with late EXIF", handmade_png(8, 2, False, {b"eXIf": exif_of(6, ">")[6:]})
    yield (
        "PNG with XMP",
        handmade_png(8, 2, False, {b"iTXt": b"XML:com.adobe.xmp" + bytes(5) + xmp}),
    )
    yield "JPEG with XMP", encoded("RGB", "JPEG", xmp=xmp)
    yield "JPEG in RGB", encoded("RGB", "JPEG", keep_rgb=True)
    for mode, subsampling, progressive in itertools.product(
        ("L", "RGB", "CMYK"), (0, 1, 2), (0, 1)
    ):
        data = encoded(mode, "JPEG", subsampling=subsampling, progressive=progressive)
        yield f"JPEG {mode} {subsampling=} {progressive=}", data
    for mode, lossless in itertools.product(("L", "RGB", "RGBA"), (False, True)):
        yield f"WebP {mode} {lossless=}", encoded(mode, "WEBP", lossless=lossless)
        frames = {"save_all": True, "append_images": [noise(mode)]}
        yield f"moving WebP {mode} {lossless=}", encoded(mode, "WEBP", lossless=lossless, **frames)
    yield "WebP with XMP", encoded("RGB", "WEBP", xmp=xmp)
    kinds = ("JPEG", "<"), ("PNG", ">"), ("WEBP", "<")
    for orientation, (kind, endian) in itertools.product(range(10), kinds):
        yield f"{kind} {orientation=}", encoded("RGB", kind, exif=exif_of(orientation, endian))


def image_checks() -> Checks:
    return ((name, partial(check_image, data)) for name, data in images())


def main() -> int:
    program = sys.argv[1] if len(sys.argv) > 1 else os.environ.get("TCH", ROOT / "build/tch")
    library = Path(program).resolve().parent / "internal.a"
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    np.random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        build_driver(library, Path("driver"), "parity/formats_driver.c")
        groups = torch_checks(), weights_checks(), array_checks(), image_checks()
        return check_each(itertools.chain(*groups))


if __name__ == "__main__":
    sys.exit(main())
