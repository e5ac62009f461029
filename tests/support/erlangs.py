"""Starts the scenes of shop.erl, on the distribution's Erlang or on one that `make test-runtimes` names."""

import os
from pathlib import Path

from support import BUILD, ROOT

SOURCE = ROOT / "tests/workloads/runtimes/shop.erl"
BUILT = BUILD / "workloads/erlang"
ERLS = os.environ.get("EBPROFD_ERLS", "/usr/bin/erl").split()
# Few threads, which sleep at once when they have nothing to do.
QUIET = "+S 2 +SDcpu 1 +SDio 2 +sbwt none +sbwtdcpu none +sbwtdio none".split()


def shop_command(erl: str | Path, scene: str, seconds: float, *flags: str, fifo: Path | None = None) -> list[object]:
    settings = [f"SHOP_NIF={BUILT}/shop_nif", f"SHOP_SOURCE={SOURCE}", f"SHOP_FIFO={fifo}"]
    return ["env", *settings, erl, *flags, "-noshell", "-pa", BUILT, "-run", "shop", "main", scene, float(seconds)]
