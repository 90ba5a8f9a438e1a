"""The results of races: their ratios, their names and their file."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict


class Score(TypedDict):
    seconds: float
    peak_bytes: int


Row = dict[str, Score]  # by contestant
Race = dict[str, Row]  # by workload

CONTESTANTS = {
    "eager": "PyTorch",
    "channels_last": "Channels-last",
    "torch.compile": "torch.compile",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "float32": "tch in float32",
    "tch": "tch",
}
WORDS = {
    "train": "Training step",
    "infer": "Inference at batch size 1",
    "start": "Cold start",
    "awkward": "awkward sizes",
    "others": "other networks",
    "int8": "8-bit integers",
    "--avx2": "AVX2 alone",
}


def fastest_peer(row: Row) -> str:
    return min((who for who in row if who != "tch"), key=lambda who: row[who]["seconds"])


def ratio(row: Row) -> float:
    return row[fastest_peer(row)]["seconds"] / row["tch"]["seconds"]


def mean_ratio(race: Race) -> float:
    return statistics.geometric_mean(map(ratio, race.values()))


def memory_share(row: Row) -> float:
    """That of tch, over the leanest peer's."""
    return row["tch"]["peak_bytes"] / min(row[who]["peak_bytes"] for who in row if who != "tch")


def heading(title: str) -> str:
    return ", ".join(WORDS.get(word, word) for word in title.split())


def milliseconds(seconds: float) -> str:
    """To three figures at least."""
    return f"{seconds * 1e3:.{max(0, -1 - math.floor(math.log10(seconds)))}f}"


def print_table(columns: list[str], rows: Iterable[list[str]]) -> None:
    """In Markdown, each row as it comes."""
    for cells in itertools.chain([columns, ["---"] * len(columns)], rows):
        print(f"| {' | '.join(cells)} |", flush=True)
    print(flush=True)


def format_row(name: str, row: Row) -> str:
    lines = [
        f"{'' if i else name:16} {who:14}{score['seconds'] * 1e3:9.2f} ms"
        f"{score['peak_bytes'] / 2**20:7.0f} MiB"
        for i, (who, score) in enumerate(row.items())
    ]
    if "tch" in row:
        lines[list(row).index("tch")] += (
            f"   ratio {ratio(row):.2f}, memory {memory_share(row):.0%}"
        )
    return "\n".join(lines)


def load(path: Path) -> dict[str, Race]:
    """By title, which is the words that race.py was given."""
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError, TypeError) as cause:
        raise SystemExit(f"{path}: {cause}; race.py --json makes such a file") from None


def choose(description: str) -> dict[str, Race]:
    """The races that a report's command line asks for."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("titles", nargs="*")
    args = parser.parse_args()
    saved = load(args.results)
    races = {title: race for title, race in saved.items() if all("tch" in r for r in race.values())}
    for title in args.titles:
        if title not in races:
            parser.error(f"{args.results} has no times of tch for {title!r}; it has {list(races)}")
    return {title: races[title] for title in args.titles or races}


def save(path: Path, title: str, race: Race) -> None:
    races = load(path) if path.exists() else {}
    path.write_text(json.dumps(races | {title: race}, indent=1) + "\n")
