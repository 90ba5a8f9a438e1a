"""Load tch serve with many connections on loopback, and check every answer and its memory.

    python scripts/load_server.py build/tch [--connections 64] [--seconds 60 | --requests N]

Each request has numbers of its own, so an answer that went astray would show. They take turns at
JSON, binary tensors and the plain route; one in twenty is bad, and must get 400 without harming its
batch. The model is reloaded every 2,000 requests. The exit status is 1 if any answer is wrong, if
nothing was batched, or if memory grew.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import random
import re
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from race_results import print_table

KEYS = 1000
MODEL = f"""
[inputs]
x = int64[batch, 2]
[model]
forward(x) = (3 * torch.arange({KEYS})).index_select(0, x[:, 0]) + x[:, 1]
"""
JSON_LENGTH = "Inference-Header-Content-Length"
RELOAD_EVERY, WEIGH_EVERY = 2000, 100
MOST_GROWTH = 2  # MiB, from the second quarter of the requests to the last


@dataclass
class Load:
    server: subprocess.Popen[str]
    port: int
    deadline: float
    most_requests: float
    latencies: list[float] = field(default_factory=list)
    memory: list[float] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def is_over(self) -> bool:
        return time.monotonic() > self.deadline or len(self.latencies) >= self.most_requests

    def note(self, seconds: float) -> None:
        self.latencies.append(seconds)
        if len(self.latencies) % RELOAD_EVERY == 0:
            self.server.send_signal(signal.SIGHUP)
        if len(self.latencies) % WEIGH_EVERY == 0:
            status = Path(f"/proc/{self.server.pid}/status").read_text()
            self.memory.append(int(status.split("VmRSS:")[1].split()[0]) / 1024)


Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def exchange(stream: Stream, line: str, body: bytes, header: str = "") -> tuple[int, bytes]:
    reader, writer = stream
    head = f"{line} HTTP/1.1\r\nHost: tch\r\n{header}Content-Length: {len(body)}\r\n\r\n"
    writer.write(head.encode() + body)
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    length = int(head.split("\nContent-Length:")[1].split()[0])
    return int(head.split()[1]), await reader.readexactly(length)


def pack(numbers: list[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def describe(numbers: list[int], **more: object) -> dict[str, object]:
    return {"name": "x", "datatype": "INT64", "shape": [len(numbers) // 2, 2], **more}


# Each of these gives the status, and the answer's numbers if that is 200.


async def ask_json(stream: Stream, numbers: list[int]) -> tuple[int, list[int]]:
    request = json.dumps({"inputs": [describe(numbers, data=numbers)]}).encode()
    status, body = await exchange(stream, "POST /v2/models/load/infer", request)
    return status, json.loads(body)["outputs"][0]["data"] if status == 200 else []


async def ask_binary(stream: Stream, numbers: list[int]) -> tuple[int, list[int]]:
    tensor = describe(numbers, parameters={"binary_data_size": 8 * len(numbers)})
    text = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    line, header = "POST /v2/models/load/infer", f"{JSON_LENGTH}: {len(text)}\r\n"
    status, body = await exchange(stream, line, text.encode() + pack(numbers), header)
    data = body.partition(b"\n")[2]
    return status, [number for (number,) in struct.iter_unpack("<q", data)]


async def ask_plain(stream: Stream, numbers: list[int]) -> tuple[int, list[int]]:
    form = {"descr": "<i8", "fortran_order": False, "shape": (len(numbers) // 2, 2)}
    array = b"\x93NUMPY\1\0\x76\0" + f"{form!s:117}\n".encode() + pack(numbers)
    status, body = await exchange(stream, "POST /infer", array)
    return status, [int(number) for number in re.findall(rb"\t(\d+)\n", body)]


async def converse(load: Load, seed: int) -> None:
    dice = random.Random(seed)
    stream = await asyncio.open_connection("127.0.0.1", load.port)
    while not load.is_over():
        rows = [(dice.randrange(KEYS), dice.getrandbits(60)) for _ in range(dice.randint(1, 3))]
        expected = 200, [3 * key + number for key, number in rows]
        if dice.randrange(20) == 0:
            rows, expected = [(KEYS, 0)], (400, [])
        ask = dice.choice([ask_json, ask_binary, ask_plain])
        start = time.perf_counter()
        answer = await ask(stream, [number for row in rows for number in row])
        load.note(time.perf_counter() - start)
        if answer != expected:
            load.faults.append(f"{ask.__name__} of {rows} gave {answer}, not {expected}")
    stream[1].close()


async def crowd(load: Load, connections: int) -> dict[str, float]:
    """Gives the server's metrics at the end."""
    await asyncio.gather(*(converse(load, seed) for seed in range(connections)))
    stream = await asyncio.open_connection("127.0.0.1", load.port)
    _, text = await exchange(stream, "GET /metrics", b"")
    stream[1].close()
    return {name: float(value) for name, value in re.findall(r"\n(\w+) (\S+)", text.decode())}


def judge(load: Load, metrics: dict[str, float], seconds: float) -> bool:
    count, quarter = len(load.latencies), len(load.memory) // 4
    cuts = statistics.quantiles(load.latencies, n=100)
    early = statistics.median(load.memory[quarter : 2 * quarter])
    late = statistics.median(load.memory[-quarter:])
    batches = metrics["tch_batches_total"]
    figures = {
        f"Requests in {seconds:.0f} s": f"{count:,}",
        "Wrong answers": f"{len(load.faults)}",
        "Batches": f"{batches:,.0f}",
        "Reloads": f"{metrics['tch_reloads_total']:.0f}",
        "Latency: median, 99%": f"{1000 * cuts[49]:.1f} ms, {1000 * cuts[98]:.1f} ms",
        "Memory: second quarter, last": f"{early:.1f} MiB, {late:.1f} MiB",
    }
    print_table(list(figures), [list(figures.values())])
    print(*load.faults[:5], sep="\n", end="", file=sys.stderr)
    return not load.faults and batches < count and late < early + MOST_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch")
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--requests", type=int)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "load.ini")
        model.write_text(MODEL)
        command = [args.tch, "serve", str(model), "--port=0", "--batch-wait=0.002", "--quiet"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = int(server.stdout.readline().rpartition(":")[2])
                start, endless = time.monotonic(), float("inf")
                deadline = endless if args.requests else start + args.seconds
                load = Load(server, port, deadline, args.requests or endless)
                metrics = asyncio.run(crowd(load, args.connections))
                is_sound = judge(load, metrics, time.monotonic() - start)
            finally:
                server.terminate()
    return 0 if is_sound and server.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
