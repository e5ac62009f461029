"""The Debian package through its life under systemd, and then the static programs' installer.

The tests run in order, each on what the last one left. The kernel was booted without IPv6."""

import os
import re
import signal
import socket
import urllib.request
from pathlib import Path

import pytest

from profiles import Folded, assert_accounted, read_windows
from shell import EXTRA, PAUSE, PROGRAMS, pyroscope_stand_in, sh, succeeds, until

DIRECTORY = Path("/var/lib/ebprofd")
CONFIG = Path("/etc/ebprofd/ebprofd.conf")
DROP_IN = Path("/etc/systemd/system/ebprofd.service.d/test.conf")
SERVE = "http://127.0.0.1:6480"
WORK = ("private.service", "busy", "_start", "main", "busy_outer", "busy_inner")
WAIT = ("private.service", "busy", "busy_sleeper", PAUSE, "[sleeping]")


def show(name, unit="ebprofd"):
    return sh(f"systemctl show --value --property {name} {unit}")


def stored():
    return {path: path.read_bytes() for window in read_windows(DIRECTORY)
            for path in window.path.parent.glob(f"{window.path.stem}.*")}


def cut():
    count = len(read_windows(DIRECTORY))
    os.kill(int(show("MainPID")), signal.SIGUSR1)
    return until(lambda: read_windows(DIRECTORY)[count:], "a window")[-1]


def profile_some_work():
    """The profiles of new windows, up to where the busy unit has a fair number of samples."""
    cpu = waits = Folded()

    def enough():
        nonlocal cpu, waits
        window = cut()
        cpu, waits = cpu + window.folded("cpu"), waits + window.folded("offcpu")
        return cpu.weight("private.service") >= 30

    until(enough, "samples of the busy unit")
    return cpu.where("private.service"), waits.where("private.service")


def sees_whole_named_stacks():
    cpu, waits = profile_some_work()
    print(cpu, waits, sep="\n")
    return cpu.share(*WORK[:-1]) > 0.9 and cpu.weight(*WORK) > 0 and waits.weight(*WAIT) > 0


def restart_with(settings):
    DROP_IN.parent.mkdir(exist_ok=True)
    DROP_IN.write_text(f"[Service]\n{settings}\n")
    return succeeds("systemctl daemon-reload && systemctl restart ebprofd")


@pytest.fixture(scope="module", autouse=True)
def another_users_process():
    """Its program can be read by that user alone, and has no frame pointers."""
    sh(f"""install -d -m 700 -o nobody /home/private; install -m 700 -o nobody {PROGRAMS}/busy /home/private
           systemd-run --quiet --unit private --uid nobody /home/private/busy""")


def test_installing_starts_the_daemon_alone_and_as_its_own_user():
    sh(f"dpkg --install {EXTRA}/ebprofd_*.deb")

    assert (show("ActiveState"), show("UnitFileState"), show("Type")) == ("active", "enabled", "notify")
    assert sh(f"ps -o user= -p {show('MainPID')}") == "ebprofd"
    for unit in ("ebprof-serve", "ebprof-push"):
        assert (show("ActiveState", unit), show("UnitFileState", unit)) == ("inactive", "disabled")
    assert Path("/usr/bin/ebprofd").stat().st_size <= 2_000_000


def test_another_users_stacks_are_whole_and_named_under_their_unit():
    assert sees_whole_named_stacks()
    assert list(DIRECTORY.glob("*/*.cpu.folded.gz"))
    assert not sh(f"find {DIRECTORY} -perm /o=rwx")
    assert not sh("journalctl --quiet --unit ebprofd --grep warning || true")


def test_the_daemon_has_no_network():
    assert re.findall(r"(\w+):", Path(f"/proc/{show('MainPID')}/net/dev").read_text()) == ["lo"]


@pytest.mark.parametrize("unit, most", [("ebprofd", 3.5), ("ebprof-serve", 2.0), ("ebprof-push", 2.0)])
def test_exposure(unit, most):
    report = sh(f"systemd-analyze security {unit} | tee /ebprofd/out/{unit}.security")
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= most, report


def test_a_reload_changes_the_rate_and_leaves_no_gap():
    pid = show("MainPID")
    CONFIG.write_text(CONFIG.read_text() + "frequency = 149\n")
    sh("systemctl reload ebprofd")

    until(lambda: cut().metadata["rate_hz"] == 149, "the new rate")
    assert sees_whole_named_stacks()
    assert (show("MainPID"), show("ActiveState")) == (pid, "active")
    assert_accounted(read_windows(DIRECTORY))


def test_a_reload_of_a_wrong_config_keeps_the_old_one():
    pid, good = show("MainPID"), CONFIG.read_text()
    CONFIG.write_text(good + "frequancy = 7\n")
    succeeds("systemctl reload ebprofd")
    until(lambda: "frequancy" in sh("journalctl --unit ebprofd"), "a complaint")
    CONFIG.write_text(good)

    assert cut().metadata["rate_hz"] == 149
    assert (show("MainPID"), show("ActiveState")) == (pid, "active")


def fetch(path):
    try:
        with urllib.request.urlopen(SERVE + path) as answer:
            return answer.read()
    except OSError as error:
        print(path, error)
        return None


def test_serve_reads_the_profiles_and_cuts_windows_without_privilege():
    sh("systemctl start ebprof-serve")
    until(lambda: fetch("/healthz"), "serve")
    Path("/tmp/served.pb.gz").write_bytes(fetch("/debug/pprof/profile?seconds=2"))

    assert Folded.parse(sh("ebprof convert /tmp/served.pb.gz").encode() + b"\n").weight(*WORK[2:])
    status = Path(f"/proc/{show('MainPID', 'ebprof-serve')}/status").read_text()
    assert "CapBnd:\t0000000000000000" in status and "Uid:\t0\t" not in status


def test_push_sends_with_a_token_and_keeps_its_cursor():
    with pyroscope_stand_in("127.0.0.1") as (url, requests):
        sh(f"""cd /etc/ebprofd; echo secret | install -m 640 -g ebprofd /dev/stdin push.token
               echo PUSH_OPTIONS=--url {url} --token-file $PWD/push.token >>ebprof.env; systemctl start ebprof-push""")
        until(lambda: cut() and any(b"private" in body for _, body in requests), "a push", pause_s=2)
        until(lambda: list(Path("/var/lib/ebprof-push").glob("push-????????")), "the cursor")
    assert {headers["Authorization"] for headers, _ in requests} == {"Bearer secret"}


def test_a_killed_daemon_returns_and_no_stored_window_is_lost():
    before, pid = stored(), show("MainPID")
    sh(f"kill -KILL {pid}")
    until(lambda: show("MainPID") not in ("0", pid) and show("ActiveState") == "active", "a restart")

    assert sees_whole_named_stacks()
    assert before.items() <= stored().items()


def test_the_watchdog_is_fed_and_replaces_a_frozen_daemon():
    assert restart_with("WatchdogSec=10s\nWatchdogSignal=SIGKILL")
    pid, fed = show("MainPID"), set()
    until(lambda: fed.add(show("WatchdogTimestampMonotonic")) or len(fed) > 3, "the watchdog to be fed")
    assert show("MainPID") == pid

    sh(f"kill -STOP {pid}")
    until(lambda: show("MainPID") not in ("0", pid) and show("ActiveState") == "active", "a restart")


def capabilities(names):
    listed = " ".join(sorted(names)).upper()
    return f"CapabilityBoundingSet=\nCapabilityBoundingSet={listed}\nAmbientCapabilities=\nAmbientCapabilities={listed}"


@pytest.mark.parametrize("name", ["cap_sys_admin", "cap_sys_ptrace", "cap_dac_read_search", "cap_syslog"])
def test_no_capability_can_be_spared(name):
    assert restart_with("")
    fewer = set(show("CapabilityBoundingSet").split()) - {name}
    assert not (restart_with(capabilities(fewer)) and sees_whole_named_stacks())


def test_cap_sys_admin_can_be_traded_where_perf_event_paranoid_is_2():
    sh("sysctl kernel.perf_event_paranoid=2")
    assert restart_with("CapabilityBoundingSet=~CAP_SYS_ADMIN\nCapabilityBoundingSet=CAP_CHECKPOINT_RESTORE\n"
                        "AmbientCapabilities=~CAP_SYS_ADMIN\nAmbientCapabilities=CAP_CHECKPOINT_RESTORE")
    assert "cap_sys_admin" not in show("CapabilityBoundingSet")
    assert sees_whole_named_stacks()


def test_an_upgrade_restarts_what_ran_and_keeps_the_config_and_the_windows():
    assert restart_with("")
    sh(f"""cd /tmp; dpkg-deb --raw-extract {EXTRA}/ebprofd_*.deb newer
           sed -i 's/^Version: .*/&+1/' newer/DEBIAN/control; dpkg-deb -Znone --build newer""")
    before, pids = stored(), {unit: show("MainPID", unit) for unit in ("ebprofd", "ebprof-serve")}
    sh("dpkg --install /tmp/newer.deb")

    for unit, pid in pids.items():
        assert show("MainPID", unit) not in ("0", pid), unit
    assert before.items() < stored().items(), "the unfinished window was not written"
    assert sees_whole_named_stacks() and cut().metadata["rate_hz"] == 149


def test_removing_stops_everything_and_keeps_the_windows_until_a_purge():
    before = stored()
    sh("dpkg --remove ebprofd")
    assert not succeeds("pgrep ^ebprof") and not Path("/usr/bin/ebprofd").exists()
    assert before.items() < stored().items()

    sh("dpkg --purge ebprofd")
    assert not DIRECTORY.exists() and not CONFIG.exists()


@pytest.mark.parametrize("prefix", ["/usr/local", "/opt/ebprofd"])
def test_the_installer_sets_up_upgrades_and_removes_the_services(prefix):
    install = f"/tmp/archive/install --prefix {prefix}"
    sh(f"""rm -rf /tmp/archive {CONFIG.parent} {DIRECTORY} {DROP_IN.parent}; userdel ebprofd; systemctl reset-failed
           mkdir /tmp/archive; tar -xf {EXTRA}/ebprofd-*.tar.gz --strip-components 1 -C /tmp/archive; {install}""")
    assert show("ActiveState") == "inactive"

    sh("systemctl enable --now ebprofd ebprof-serve")
    pids = {unit: show("MainPID", unit) for unit in ("ebprofd", "ebprof-serve")}
    assert os.readlink(f"/proc/{pids['ebprofd']}/exe") == f"{prefix}/bin/ebprofd"
    assert sh(f"ps -o user= -p {pids['ebprofd']}") == "ebprofd"
    assert sees_whole_named_stacks()

    with pytest.raises(OSError, match="not supported"):
        socket.socket(socket.AF_INET6)
    before = stored()
    sh(f"echo SERVE_OPTIONS=--listen [::]:6480 --no-auth >>{CONFIG.parent}/ebprof.env; {install}")
    for unit, pid in pids.items():
        assert show("MainPID", unit) not in ("0", pid), unit
    assert show("ActiveState", "ebprof-push") == "inactive"
    assert b"busy_inner" in until(lambda: fetch("/profile.folded"), "serve")
    assert "0.0.0.0:6480" in sh("journalctl --unit ebprof-serve")

    sh(f"{install} --uninstall")
    assert not succeeds("pgrep ^ebprof") and show("LoadState") == "not-found"
    assert not sh(f"find {prefix} /etc/systemd/system -name 'ebprof*' ! -type d")
    assert before.items() < stored().items() and CONFIG.exists()
