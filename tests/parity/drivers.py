"""Builds the small C programs through which a check reaches into the library."""

import os
import shlex
import subprocess
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]


def build_driver(library: Path, program: Path, *sources: str) -> None:
    """The sources are named from tests/."""
    packages = ["pkg-config", "--libs", "zlib", "jansson", "libprotobuf-c"]
    libraries = [str(library), *subprocess.check_output(packages, text=True).split(), "-ldl", "-lm"]
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-std=c11", "-D_GNU_SOURCE", "-pthread", f"-I{TESTS.parent}/lib", f"-I{TESTS}"]
    files = [TESTS / source for source in sources]
    subprocess.run([*compiler, *flags, "-o", program, *files, *libraries], check=True)
