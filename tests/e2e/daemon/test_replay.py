"""A tape of a real run, played with no privileges and no clock, gives the profiles that the run itself wrote."""

import os
import re
import subprocess

import pytest

import support
from profiles import Folded
from support import BUILD, workload

OPTIONS = ["--cpu", "--offcpu", "-F", "999"]
NO_PRIVILEGES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]


def user_part(folded):
    """A sleeper that wakes just as its window ends is seen by the listing or by its own record, frames apart."""
    return sum((Folded({tuple(frame for frame in stack if not frame.endswith("_[k]")): weight})
                for stack, weight in folded.stacks.items()), Folded()).stacks


def play(tape, *options):
    output = subprocess.run([*NO_PRIVILEGES, BUILD / "replay/replay", tape, *OPTIONS, "-o", "unused", *options],
                            check=True, stdout=subprocess.PIPE).stdout
    parts = re.split(rb"^# (\d+) (\w+)\n", output, flags=re.MULTILINE)[1:]
    return {(int(number), kind.decode()): Folded.parse(text) for number, kind, text in zip(*[iter(parts)] * 3)}


@pytest.mark.alone
def test_a_replay_gives_the_same_profiles(ebprofd, spawn, cgroup, tmp_path, monkeypatch):
    monkeypatch.setattr(support, "EBPROFD", BUILD / "replay/record")
    spawn(*cgroup.wrap(workload("stay"), "sleep")).ready()
    daemon = ebprofd(*OPTIONS, "--unwind", "dwarf", "--cgroup", cgroup.path,
                     env=os.environ | {"TAPE": str(tmp_path / "tape")})
    paths = spawn(*cgroup.wrap(workload("paths"), "burn", 500, 1000)).ready()
    for _ in range(2):
        paths.go()
        daemon.cut()
    windows = daemon.stop().windows()
    assert daemon.folded().weight("_start", "main", "leaf") > 500
    assert daemon.folded("offcpu").weight("_start", "stay_asleep")

    for unwinders in "1", "3":
        played = play(tmp_path / "tape", "--unwinders", unwinders)
        assert len(played) == 2 * len(windows)
        for number, window in enumerate(windows):
            assert played[number, "cpu"].stacks == window.folded().stacks
            assert user_part(played[number, "offcpu"]) == user_part(window.folded("offcpu"))
