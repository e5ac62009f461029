"""Downloads and images, kept outside the checkout so that every clone shares them."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ebprofd-vm")


class Problem(Exception):
    """Something that the user can mend; shown without a traceback."""


def cached(name: str, inputs: object, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` has completed, once for each value of `inputs`, however many processes ask."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            os.write(2, f"  PREPARE  {folder}\n".encode())
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder
