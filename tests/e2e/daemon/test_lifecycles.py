"""Processes that come and go while they are profiled."""

import pytest

from answers import assert_twins_keep_their_names, in_user_code, tell
from lifecycles import FAST, shell
from profiles import assert_accounted
from support import IN_GUEST, ROOT, workload

pytestmark = pytest.mark.guest
ROUTES = {"auto": (), "fp": ("--unwind", "fp")}


def twins_in_turn(count, milliseconds):
    return shell(f'for i in $(seq {count}); do "$1" {milliseconds}; "$2" {milliseconds}; done',
                 workload("alpha"), workload("omega"))


def assert_whole_and_named(folded, count, milliseconds):
    assert_twins_keep_their_names(folded)
    named = folded.weight("_start", "main", "alpha_work") + folded.weight("_start", "main", "omega_work")
    assert named >= 0.9 * 2 * count * milliseconds


def test_short_processes_are_whole_and_named(ebprofd):
    count = 10 if IN_GUEST else 66
    daemon = ebprofd(*FAST, "--interval", "1s", "--", *twins_in_turn(count, 30)).finish()

    assert_whole_and_named(daemon.folded(), count, 30)
    assert_accounted(daemon.windows())


def test_hundreds_of_20_ms_processes_are_whole_and_named(watch):
    assert_whole_and_named(watch(*FAST).run(*twins_in_turn(100, 20)).folded(), 100, 20)


def test_a_loop_of_gcc_runs_is_whole(watch, tmp_path):
    (tmp_path / "small.c").write_text("int sum(int n) { return n ? n + sum(n - 1) : 0; }")
    runs, source = (3, "small.c") if IN_GUEST else (12, ROOT / "tests/workloads/split.c")
    loop = shell(f'for i in $(seq {runs}); do /usr/bin/gcc -O2 -D_GNU_SOURCE -c "$1" -o out.o; done', source)
    folded = in_user_code(watch(*FAST).run(*loop, cwd=tmp_path).folded())

    assert {"gcc", "cc1", "as"} <= folded.roots
    assert folded.share("[truncated]") + folded.share("[unknown]") <= 0.05, folded.where("[truncated]")
    assert folded.where("cc1").share("main", "toplev::main") >= 0.9, folded.where("cc1").without("toplev::main")


@pytest.mark.parametrize("unwind", ROUTES)
def test_names_are_right_before_and_after_an_exec_at_the_same_addresses(watch, unwind):
    chain = [workload("alpha"), 40, workload("omega"), 40] * 4
    folded = watch(*FAST, *ROUTES[unwind]).run(*chain).folded()

    assert folded.weight("alpha", "alpha_work") > 100 and folded.weight("omega", "omega_work") > 100, folded
    assert not folded.weight("alpha", "omega_work") and not folded.weight("omega", "alpha_work"), folded
    if unwind == "auto":
        assert_twins_keep_their_names(folded, 0.9)


def test_a_reused_pid_is_another_process(watch):
    recording = watch(*FAST)
    forker = recording.spawn(workload("same_pid"), 0, 5, 40, workload("alpha"), workload("omega"))

    assert forker.report()["reused"] >= 5
    assert_twins_keep_their_names(recording.cut().folded(), 0.9)


@pytest.mark.sanitized
def test_a_target_is_not_inherited_with_its_pid(ebprofd, spawn):
    alpha, keeper = spawn(workload("alpha")).ready(), spawn(workload("stay"), "sleep").ready()
    daemon = ebprofd("-F", 999, "-p", f"{alpha.pid},{keeper.pid}")
    alpha.go()
    alpha.close()

    assert spawn(workload("same_pid"), alpha.pid, 1, 100, workload("omega")).report()["reused"] == 1
    assert (daemon.stop().folded("cpu") + daemon.folded("offcpu")).roots == {"alpha", "sleep"}


@pytest.mark.sanitized
def test_a_forked_child_has_its_parents_code(ebprofd, spawn, cgroup):
    threads = spawn(*cgroup.wrap(workload("threads"))).ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    for _ in range(10):
        tell(threads, "fork 20")

    assert in_user_code(daemon.stop().folded()).share("_start", "main", "obey", "child_work") > 0.9, daemon.folded()
