"""SIGHUP: a reload, a hang-up, or nothing."""

import signal

import pytest

from profiles import assert_accounted
from support import workload


@pytest.fixture
def sleeper(spawn):
    return spawn(workload("stay"), "sleep").ready()


def test_a_hang_up_ends_the_run_and_keeps_its_window(ebprofd, sleeper):
    daemon = ebprofd("-p", sleeper.pid)
    daemon.signal(signal.SIGHUP)
    assert daemon.finish().folded("offcpu").weight("stay_asleep")


def test_under_nohup_it_goes_on(ebprofd, sleeper):
    daemon = ebprofd("-p", sleeper.pid, prefix=["nohup"])
    daemon.signal(signal.SIGHUP)
    daemon.cut(), daemon.cut()
    assert daemon.popen.poll() is None


@pytest.mark.sanitized
def test_a_reload_changes_the_kinds_with_no_gap_and_a_bad_one_changes_nothing(ebprofd, sleeper, tmp_path):
    config = tmp_path / "ebprofd.conf"
    config.write_text("offcpu\n")
    daemon = ebprofd("--config", config, "-p", sleeper.pid)

    config.write_text("ofcpu\n")
    daemon.signal(signal.SIGHUP)
    daemon.wait_for_log("not reloaded")
    config.write_text("offcpu\nwall\n")
    daemon.signal(signal.SIGHUP)
    daemon.wait_for_log(f"reloaded {config}")
    windows = daemon.stop().windows()

    assert_accounted(windows)
    assert set(windows[0].kinds) == {"offcpu"} and set(windows[-1].kinds) == {"offcpu", "wall"}
    assert daemon.folded("offcpu").weight("stay_asleep") == sum(window.length_us for window in windows)
