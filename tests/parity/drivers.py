"""Builds the small C programs through which a check reaches into the library."""

import os
import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent


def build_driver(source: str, library: Path, program: Path) -> None:
    packages = ["pkg-config", "--libs", "zlib", "jansson"]
    libraries = [str(library), *subprocess.check_output(packages, text=True).split(), "-ldl", "-lm"]
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-std=c11", "-D_GNU_SOURCE", "-pthread", f"-I{HERE.parents[1]}/lib"]
    subprocess.run([*compiler, *flags, "-o", program, HERE / source, *libraries], check=True)
