"""Check that tch pull and huggingface_hub each find what the other has downloaded.

python tests/parity/hub_cache.py build/tch
"""

import os
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, scan_cache_dir, snapshot_download

from verdicts import check_each, in_scratch

MODEL = "timm/resnet18.a1_in1k"


def pull(tch: str, cache: Path, *options: str, offline: bool = False) -> Path:
    variables = os.environ | {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": str(int(offline))}
    command = [tch, "pull", MODEL, *options]
    return Path(subprocess.check_output(command, env=variables, text=True).strip())


def library_finds_ours(tch: str, cache: Path) -> None:
    folder = pull(tch, cache)
    blobs = {path: path.stat().st_ino for path in (folder.parents[1] / "blobs").iterdir()}
    for name in ("config.json", "model.safetensors"):
        for is_offline in (True, False):
            found = hf_hub_download(MODEL, name, cache_dir=cache, local_files_only=is_offline)
            assert Path(found) == folder / name
    assert {path: path.stat().st_ino for path in (folder.parents[1] / "blobs").iterdir()} == blobs
    report = scan_cache_dir(cache)
    (repository,) = report.repos
    assert not report.warnings and repository.repo_id == MODEL and set(repository.refs) == {"main"}


def we_find_the_librarys(tch: str, cache: Path) -> None:
    folder = Path(snapshot_download(MODEL, cache_dir=cache, allow_patterns="config.json"))
    assert pull(tch, cache, "--file", "config.json", offline=True) == folder
    blob = (folder / "config.json").resolve()
    inode = blob.stat().st_ino
    (folder / "config.json").unlink()
    assert pull(tch, cache, "--file", "config.json") == folder
    assert (folder / "config.json").resolve() == blob and blob.stat().st_ino == inode


def main() -> int:
    checks = library_finds_ours, we_find_the_librarys
    return check_each((check.__name__, in_scratch(check, sys.argv[1])) for check in checks)


if __name__ == "__main__":
    sys.exit(main())
