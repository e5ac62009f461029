"""Each runtime in a container: its own mount, PID and network namespaces, its own root on overlayfs, and a user who is
not root. Its files are under /image, which the host does not have, and its threads know themselves by other numbers.

A row's program says "ready", and is then sent a line. It must be in the guest: see tests/vm/images.py."""

import platform
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from jits import WORKLOADS
from jvms import CLASSES, JAVAS
from profiles import Folded
from support import BUILD, EBPROF, ROOT

USER = 4321
MAX_WINDOWS = 8
KERNEL = re.compile(r".*_\[k\]")
MARK = re.compile(r"\[(truncated|missing .*)\]|\[unknown\]_\[j\]")
# Links lead from the usual paths into the image, so a command needs no change. The kernel reports where they lead.
ENTER = f"""
mount -t tmpfs none "$0" && cd "$0"
mkdir empty old proc dev && mkdir -m 1777 tmp
for folder in /usr /etc {ROOT}; do
    mkdir -p "image$folder"
    mount -t overlay -o "lowerdir=$folder:$PWD/empty" image "image$folder"
    ln -s "image$folder" ".$folder"
done
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
mount -t proc proc proc && mount --rbind /dev dev && ip link set lo up
pivot_root . old && umount --lazy /old
HOME=/tmp exec setpriv --reuid {USER} --regid {USER} --clear-groups "$@"
"""


class Row(NamedTuple):
    command: list
    # For each kind, frames that a whole stack must have in this order. It begins with its thread's name.
    wanted: dict[str, list[tuple]]


def either(name):
    """Whether or not it was inlined."""
    return re.compile(re.escape(name) + r"_\[[ji]\]")


ROWS = {
    "java": Row([*JAVAS[0].command("-Xmx64m", "-XX:TieredStopAtLevel=1"), "-cp", CLASSES, "Bakery", "monitor", 1], {
        "offcpu": [("the night watch, who sleeps ☾", "java.lang.Thread.run_[j]", "Bakery.hibernate_[j]", KERNEL)],
        "locks": [("Verkäuferin am Tresen 1", "java.lang.Thread.run_[j]", "Bakery.audit_[j]", "[lock Bakery$Ledger]")],
    }),
    "node": Row(["node", WORKLOADS / "kitchen.js", "asleep", 0], {
        "offcpu": [("_start", "<anonymous> (kitchen.js:1)_[j]", "waitForEver (kitchen.js)_[j]", KERNEL)],
    }),
    "node-busy": Row(["node", WORKLOADS / "kitchen.js", "helpers", 5], {
        "cpu": [(either("repeat (kitchen.js)"), either("baker (baker.js)"), either("knead (kitchen.js)"))],
    }),
    "go": Row([BUILD / "workloads/depot", "crowd", 100], {
        "goroutines": [("runtime.goexit", "main.receiver", "main.takeJob", "[chan receive]")],
        "offcpu": [("runtime.main", "main.main", "os.(*File).Read", KERNEL)],
    }),
    "php": Row(["php8.2", "-n", WORKLOADS / "shop.php", "nested"], {
        "offcpu": [("_start", "{main} (shop.php)_[j]", "fgets (built-in)_[j]", KERNEL)],
    }),
    "php-busy": Row(["php8.2", "-n", WORKLOADS / "shop.php", "business", 5], {
        "cpu": [("_start", "{main} (shop.php)_[j]", "Market\\Shop::sell (shop.php)_[j]")],
    }),
    "ruby": Row(["ruby", "--disable-gems", WORKLOADS / "shop.rb", "nested"], {
        "offcpu": [("<main> (shop.rb)_[j]", "Object#nested (shop.rb)_[j]", "IO#gets (built-in)_[j]", KERNEL)],
    }),
    "ruby-busy": Row(["ruby", "--disable-gems", WORKLOADS / "shop.rb", "threads", 5], {
        "cpu": [("Object#seller (shop.rb)_[j]",), ("Object#buyer (shop.rb)_[j]",)],
    }),
    "perl": Row(["perl", WORKLOADS / "shop.pl", "nested"], {
        "offcpu": [("_start", "(main) (shop.pl)_[j]", "main::nested (shop.pl)_[j]", KERNEL)],
    }),
    "perl-busy": Row(["perl", WORKLOADS / "shop.pl", "business", 5], {
        "cpu": [("_start", "(main) (shop.pl)_[j]", "Shop::sell (shop.pl)_[j]")],
    }),
}
# Only the x86-64 guests have PHP and Ruby.
ROWS = {name: row for name, row in ROWS.items() if platform.machine() == "x86_64" or not re.match("php|ruby", name)}
# `make test-dotnet-vm` brings it. One method is precompiled, and the others are compiled at run time.
if (BUILD / "dotnet").exists():
    brewery = [BUILD / "dotnet/dotnet", BUILD / "workloads/dotnet/Brewery.dll"]
    ROWS["dotnet"] = Row([*brewery, "trace", 0], {
        "offcpu": [("coreclr_execute_assembly", "Acme.Brewery.Linger_[j]", "System.Console.ReadLine_[j]", KERNEL)],
    })
    ROWS["dotnet-busy"] = Row([*brewery, "churn", 5], {
        "cpu": [("coreclr_execute_assembly", "Acme.Brewery.Run_[j]", re.compile("Made.*"), "Acme.Brewery.Stir_[j]")],
    })


def stacks_of(daemon, kind):
    command = [EBPROF, "convert", daemon.directory, "--kind", kind, "--group-by", "thread"]
    return Folded.parse(subprocess.run(command, stdout=subprocess.PIPE).stdout)


def is_whole(stack):
    return not any(map(MARK.fullmatch, stack))


def assert_contained(cgroup):
    pid = cgroup.path.joinpath("cgroup.procs").read_text().split()[-1]
    status, program = Path(f"/proc/{pid}/status").read_text(), Path(f"/proc/{pid}/exe").readlink()
    assert f"Uid:\t{USER}\t" in status and f"NSpid:\t{pid}\t" in status and not program.exists(), (program, status)


@pytest.mark.guest_only
@pytest.mark.parametrize("is_older", [True, False], ids=["running", "started"])
@pytest.mark.parametrize("name", ROWS)
def test_a_runtime_in_a_container_has_its_frames(name, is_older, spawn, ebprofd, cgroup, tmp_path):
    command, wanted = ROWS[name]
    (tmp_path / "root").mkdir()

    def contain():
        return spawn(*cgroup.wrap("unshare", "--mount", "--pid", "--net", "--fork", "sh", "-ec", ENTER,
                                  tmp_path / "root", *command)).ready()

    container = is_older and contain()
    daemon = ebprofd(*(f"--{kind}" for kind in wanted), "--cgroup", cgroup.path)
    container = container or contain()
    assert_contained(cgroup)
    daemon.catch_up()
    container.send()

    # Samples that come before the runtime's walker is loaded have the mark, so the latest window is judged.
    found = dict.fromkeys(wanted, Folded())
    for _ in range(MAX_WINDOWS):
        time.sleep(0.5)
        daemon.cut()
        earlier, found = found, {kind: stacks_of(daemon, kind) for kind in wanted}
        lacking = [(kind, chain) for kind in wanted for chain in wanted[kind]
                   if not found[kind].select(is_whole).weight(*chain)]
        marked = [kind for kind in wanted if found[kind].select(is_whole).total - earlier[kind].select(is_whole).total
                  < 0.9 * (found[kind].total - earlier[kind].total)]
        if not lacking and not marked:
            break

    assert not lacking and not marked, found
