"""Time greedy decoding beside transformers and llama.cpp, and against the speed of memory.

    python scripts/race_generate.py build/tch [--rounds N]

A token reads every weight once, but for an embedding that is not tied. So the bytes of the weights
over the time of a token can be set against the fastest plain read of as much memory, by PyTorch or
by tch, as many times over. Rounds alternate, and the best of each stands.
"""

from __future__ import annotations

import argparse
import json
import logging
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import torch
import transformers
from race_results import print_table
from race_work import THREADS

MODELS = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPT, TOKENS = "Once upon a time, in a land far away, there lived a", 64
RUNTIMES = ["transformers", "llama.cpp", "tch"]
# tch's options, and llama.cpp's nearest type.
FORMS = {
    "int8": (["--int8"], "Q8_0"),
    "int8/32": (["--int8", "--group", "32"], "Q8_0"),
    "int4": (["--int4"], "Q4_0"),
}

Timer = Callable[[], float]


def output_of(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), capture_output=True, check=True, text=True
    ).stdout


def tch_token(tch: str, model: object) -> float:
    options = ["--temperature", 0, "--max-tokens", TOKENS, "--json", "--device", "cpu"]
    report = json.loads(output_of(tch, "generate", model, PROMPT, *options))
    return float(report["later_seconds"] / (len(report["tokens"]) - 1))


def transformers_token(model: Any, prompt: torch.Tensor) -> float:
    def seconds(count: int) -> float:
        start = time.perf_counter()
        model.generate(prompt, do_sample=False, min_new_tokens=count, max_new_tokens=count)
        return time.perf_counter() - start

    return (seconds(TOKENS) - min(seconds(1), seconds(1))) / (TOKENS - 1)


def llama_token(path: Path) -> float:
    """As llama-bench does it: the tokens are given, and none is picked."""
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    settings = llama_cpp.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = THREADS
    context = llama_cpp.llama_init_from_model(model, settings)
    token, times = (llama_cpp.llama_token * 1)(0), []
    for _ in range(TOKENS):
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(token, 1)):
            raise SystemExit(f"llama.cpp cannot run {path.name}")
        llama_cpp.llama_get_logits(context)
        times.append(time.perf_counter())
    llama_cpp.llama_free(context)
    llama_cpp.llama_model_free(model)
    return (times[-1] - times[0]) / (TOKENS - 1)


def llama_quantize(source: Path, target: Path) -> None:
    """To the type that the target is named for, in every layer."""
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype, settings.pure = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{target.name}"), True
    llama_cpp.llama_model_quantize(bytes(source), bytes(target), settings)


def write_gguf(model: Any, path: Path) -> None:
    """For its speed alone: it has no vocabulary, and its heads' rows are not reordered."""
    config, is_gpt2 = model.config, model.config.model_type == "gpt2"
    architecture = gguf.MODEL_ARCH.GPT2 if is_gpt2 else gguf.MODEL_ARCH.LLAMA
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(4 * config.hidden_size if is_gpt2 else config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_attention_heads if is_gpt2 else config.num_key_value_heads)
    (writer.add_layer_norm_eps if is_gpt2 else writer.add_layer_norm_rms_eps)(1e-5)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        rows = weight.t() if ".c_" in name else weight
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), rows.contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def torch_read(numbers: torch.Tensor) -> float:
    start = time.perf_counter()
    for _ in range(TOKENS):
        numbers.sum()
    return (time.perf_counter() - start) / TOKENS


def tch_read(tch: str, count: int, scratch: Path) -> float:
    model = scratch / "sum.ini"
    model.write_text(f"[inputs]\nx = float32[{count}]\n[model]\nforward(x) = x.sum()\n")
    report = json.loads(
        output_of(tch, "bench", model, "--runs", TOKENS, "--json", "--device", "cpu")
    )
    return float(report["seconds"]["mean"])


def race(tch: str, name: str, rounds: int, scratch: Path) -> None:
    folder = output_of(tch, "pull", name).strip()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.requires_grad_(False).generation_config.pad_token_id = 0
    prompt = transformers.AutoTokenizer.from_pretrained(folder)(PROMPT, return_tensors="pt")
    weights, floats = scratch / "weights.safetensors", scratch / "floats.bin"
    output_of(tch, "export", "--safetensors", folder, "-o", weights)
    output_of(tch, "export", "--bytecode", folder, "-w", weights, "-o", floats)
    write_gguf(model, scratch / "F32")
    files = {"float32": floats, "as published": Path(folder) / "model.safetensors"}
    timers: dict[tuple[str, str], Timer] = {
        ("float32", "transformers"): partial(transformers_token, model, prompt.input_ids),
        ("float32", "llama.cpp"): partial(llama_token, scratch / "F32"),
        ("float32", "tch"): partial(tch_token, tch, floats),
        ("as published", "tch"): partial(tch_token, tch, folder),
    }
    for form, (options, kind) in FORMS.items():
        files[form] = scratch / f"{len(files)}.bin"
        output_of(tch, "quantize", folder, *options, "-o", files[form])
        llama_quantize(scratch / "F32", scratch / kind)
        timers[form, "llama.cpp"] = partial(llama_token, scratch / kind)
        timers[form, "tch"] = partial(tch_token, tch, files[form])
    count = files["int8"].stat().st_size // 4
    timers["read", "torch"] = partial(torch_read, torch.ones(count))
    timers["read", "tch"] = partial(tch_read, tch, count, scratch)
    laps = [{who: timer() for who, timer in timers.items()} for _ in range(rounds)]
    best = {who: min(lap[who] for lap in laps) for who in timers}
    bandwidth = 4 * count / min(best["read", "torch"], best["read", "tch"])
    rows = []
    for form, file in files.items():
        cells = [best.get((form, who)) for who in RUNTIMES]
        times = [f"{cell * 1e3:.2f}" if cell else "" for cell in cells]
        size = file.stat().st_size
        share = size / best[form, "tch"] / bandwidth
        rows.append([form, f"{size / 1e6:.0f}", *times, f"{share:.0%}"])
    title = f"{name.split('/')[1]}, ms a token"
    print_table([title, "MB", *RUNTIMES, f"Of {bandwidth / 1e9:.1f} GB/s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tch")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(THREADS)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    for name in MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            race(args.tch, name, args.rounds, Path(scratch))


if __name__ == "__main__":
    main()
