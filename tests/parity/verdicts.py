"""Runs a script's checks, and prints a verdict on each and the total that run-tests.sh reads."""

import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

# It fails by raising. A text that it returns is shown after its title.
Check = Callable[[], object]


def in_scratch(function: Callable[..., object], *arguments: object) -> Check:
    """The function's last argument is an empty folder."""

    def check() -> object:
        with tempfile.TemporaryDirectory() as scratch:
            return function(*arguments, Path(scratch))

    return check


def check_each(checks: Iterable[tuple[str, Check]]) -> int:
    """Gives the exit status, which is also 1 if there was nothing to check."""
    passed = failed = 0
    for title, check in checks:
        try:
            remark = check()
        except Exception as fault:  # one failing check must not hide the others
            failed += 1
            frame = traceback.extract_tb(fault.__traceback__)[-1]
            place = f"{type(fault).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            print(f"FAIL {title}: {' '.join(str(fault).split())[:600]} ({place})", flush=True)
        else:
            passed += 1
            print(f"ok   {title}: {remark}" if remark else f"ok   {title}", flush=True)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or not passed)
