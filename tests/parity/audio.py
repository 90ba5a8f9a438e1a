"""Hold the decoding and the transforms of sounds against torchaudio.

    python tests/parity/audio.py build/tch

Each case runs through `tch infer` with a model that gives back its input, both as a config and as
bytecode, since the transforms must travel whole.
"""

from __future__ import annotations

import json
import struct
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchaudio

from verdicts import check_each, in_scratch

TOLERANCE = 1e-4  # relative L2 error; a wrong formula lands far above it
RATE = 16000
MASKS = 1500
NAMES = {**vars(torchaudio.transforms), "torch": torch}

CASES = [
    "Resample()",
    "Resample(16000, 8000)",
    "Resample(16000, 44100)",
    "Resample(16000, 11025, lowpass_filter_width=16, rolloff=0.9)",
    "Resample(16000, 22050, 'sinc_interp_kaiser')",
    "Resample(16000, 6000, 'sinc_interp_kaiser', beta=5.0)",
    "Spectrogram()",
    "Spectrogram(2)",
    "Spectrogram(512, 301, 100, power=1, normalized=True)",
    "Spectrogram(401, normalized='frame_length')",
    "Spectrogram(502, power=0.5, onesided=False)",
    "Spectrogram(225, center=False, pad=30, onesided=False)",
    "Spectrogram(364, pad=7)",
    "Spectrogram(pad=7, pad_mode='circular')",
    "Spectrogram(pad_mode='replicate')",
    "Spectrogram(pad_mode='constant')",
    "Spectrogram(window_fn=torch.hamming_window, wkwargs={'periodic': False})",
    "Spectrogram(wkwargs={'periodic': False})",
    "Spectrogram(window_fn=lambda n: torch.hann_window(n).sqrt())",
    "Spectrogram(), MelScale()",
    "Spectrogram(256), MelScale(20, f_min=100, f_max=5000, n_stft=129, norm='slaney')",
    "Spectrogram(power=1), AmplitudeToDB('magnitude', top_db=30)",
    "MelSpectrogram()",
    "MelSpectrogram(), AmplitudeToDB()",
    "MelSpectrogram(n_mels=40, f_min=20, f_max=9000, norm='slaney', mel_scale='slaney')",
    "Resample(16000, 11025), MelSpectrogram(11025, 275, n_mels=32), AmplitudeToDB(top_db=80)",
    "MFCC()",
    "MFCC(n_mfcc=13, norm=None, log_mels=True, melkwargs={'n_mels': 23, 'hop_length': 160})",
    "MFCC(melkwargs={'n_mels': 40, 'window_fn': torch.blackman_window})",
]


def write_wav(path: Path, wave: torch.Tensor, rate: int) -> None:
    """As float32, so that nothing is rounded."""
    data, size = wave.T.numpy().astype("<f4").tobytes(), 4 * len(wave)
    form = struct.pack("<IHHIIHH", 16, 3, len(wave), rate, rate * size, size, 32)
    body = b"WAVEfmt " + form + b"data" + struct.pack("<I", len(data)) + data
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


def chirp(channels: int, frames: int) -> torch.Tensor:
    """A rising tone in noise, and then silence."""
    time = torch.arange(frames)
    wave = 0.5 * torch.sin(time**2 / frames) + 0.05 * torch.randn(channels, frames)
    return wave * (time < 0.8 * frames)


def tch(scratch: Path, *args: str) -> str:
    command = [str(Path(sys.argv[1]).resolve()), *args, "--threads", "1"]
    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-300:]
    return done.stdout


def compare(scratch: Path, data: str, sound: str, expected: torch.Tensor) -> None:
    sizes = ", ".join(map(str, expected.shape))
    (scratch / "same.ini").write_text(
        f"[inputs]\nx = float32[batch, {sizes}]\n[model]\nforward(x) = x + 0\n"
        f"[data]\ntask = regress\n{data}\n"
    )
    tch(scratch, "export", "--bytecode", "same.ini", "-o", "same.bin")
    for model in "same.ini", "same.bin":
        tch(scratch, "infer", model, sound, "-o", "out.npy")
        got = torch.from_numpy(np.load(scratch / "out.npy"))[0]
        error = float((got - expected).norm() / expected.norm())
        assert error <= TOLERANCE, f"error {error:.1e} from {model}"


def transform(case: str, scratch: Path) -> None:
    wave = chirp(2, 3001)
    write_wav(scratch / "set/a.wav", wave, RATE)
    expected = torch.nn.Sequential(*eval(f"[{case}]", NAMES))(wave)
    compare(scratch, f"train = AudioFolder('set')\ntransform = [{case}]", "set/a.wav", expected)


def fitting(rate: int, seconds: float, scratch: Path) -> None:
    """A stereo sound is mixed, resampled, and then cut or padded."""
    wave = chirp(2, int(rate * seconds))
    write_wav(scratch / "other.wav", wave, rate)
    write_wav(scratch / "set/a.wav", chirp(1, RATE // 4), RATE)
    resampled = torchaudio.transforms.Resample(rate, RATE)(wave.mean(0, keepdim=True))
    expected = torch.nn.functional.pad(resampled, (0, RATE // 4 - resampled.shape[1]))
    compare(scratch, "train = AudioFolder('set')", "other.wav", expected)


def masking(case: str, scratch: Path) -> None:
    """Each cell is blanked as often as torchaudio blanks it, as far as chance allows.

    One step of SGD on this loss leaves the mean of the samples' masks in `w`.
    """
    for i in range(MASKS):
        write_wav(scratch / f"set/{i}.wav", torch.randn(2, 96), RATE)
    (scratch / "mask.ini").write_text(
        "[inputs]\nx = float32[batch, 2, 9, 13]\n[model]\nw = Parameter(torch.zeros(2, 9, 13))\n"
        "forward(x) = w * torch.stack([x[:, 0] == 0, (x == 0).all(1)], 1)\n"
        f"[data]\ntrain = AudioFolder('set')\ntask = regress\nbatch_size = {MASKS}\n"
        f"transform = [Spectrogram(16)]\ntrain_transform = [Spectrogram(16), {case}]\n"
        "[train]\nloss(output) = -output.mean(0).sum()\noptimizer = SGD(lr=1)\nsteps = 1\n"
    )
    assert json.loads(tch(scratch, "train", "mask.ini", "-o", "run"))["step"] == 1
    got = torch.load(scratch / "run/last.pt", weights_only=True)["model"]["w"]
    mask = eval(case, NAMES)
    blanks = torch.stack([mask(torch.ones(2, 9, 13)) == 0 for _ in range(MASKS)])
    expected = torch.stack([blanks[:, 0], blanks.all(1)], 1).float().mean(0)
    share = (got + expected) / 2
    spread = (2 * share * (1 - share) / MASKS).sqrt()
    assert ((got - expected).abs() <= 4 * spread + 1e-6).all(), "the masks are spread otherwise"


def seeded(check: Callable[[Path], None], scratch: Path) -> None:
    torch.manual_seed(0)
    check(scratch)


def main() -> int:
    warnings.simplefilter("ignore")  # the default mel bank has empty filters
    checks: dict[str, Callable[[Path], None]] = {case: partial(transform, case) for case in CASES}
    for rate, seconds in (44100, 0.4), (44100, 0.1), (8000, 0.4), (16000, 0.1):
        checks[f"{seconds} s at {rate} Hz"] = partial(fitting, rate, seconds)
    for case in "FrequencyMasking(6)", "TimeMasking(30, iid_masks=True, p=0.6)":
        checks[case] = partial(masking, case)
    return check_each((name, in_scratch(seeded, check)) for name, check in checks.items())


if __name__ == "__main__":
    sys.exit(main())
