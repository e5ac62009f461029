"""Processes, libraries and files that come and go while they are profiled."""

import os
import shutil

import pytest

from answers import assert_twins_keep_their_names, in_user_code, tell
from profiles import assert_accounted
from support import IN_GUEST, ROOT, wait_until, workload

pytestmark = pytest.mark.guest

FAST = ("--cpu", "-F", 999)
ROUTES = {"auto": (), "fp": ("--unwind", "fp")}


@pytest.fixture
def warm(watch):
    """For files that go soon after they are run. A new daemon is busy with the kernel's symbols at first."""
    recording = watch(*FAST)
    recording.run("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=200", "status=none")
    return recording


def shell(script, *arguments):
    return ["sh", "-ec", script, "sh", *arguments]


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


def test_a_target_is_not_inherited_with_its_pid(ebprofd, spawn):
    alpha, keeper = spawn(workload("alpha")).ready(), spawn(workload("stay"), "sleep").ready()
    daemon = ebprofd("-F", 999, "-p", f"{alpha.pid},{keeper.pid}")
    alpha.go()
    alpha.close()

    assert spawn(workload("same_pid"), alpha.pid, 1, 100, workload("omega")).report()["reused"] == 1
    assert (daemon.stop().folded("cpu") + daemon.folded("offcpu")).roots == {"alpha", "sleep"}


def test_a_forked_child_has_its_parents_code(ebprofd, spawn, cgroup):
    threads = spawn(*cgroup.wrap(workload("threads"))).ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    for _ in range(10):
        tell(threads, "fork 20")

    assert in_user_code(daemon.stop().folded()).share("_start", "main", "obey", "child_work") > 0.9, daemon.folded()


@pytest.mark.parametrize("unwind", ROUTES)
def test_libraries_that_take_turns_at_one_address_keep_their_names(ebprofd, spawn, unwind):
    loader = spawn(workload("loader"), 10, 30, workload("alpha.so"), workload("omega.so")).ready()
    daemon = ebprofd(*FAST, "--unwind", unwind, "-p", loader.pid)
    assert loader.go() == 10
    folded = daemon.finish().folded()

    assert not folded.weight("call_first", "omega_work") and not folded.weight("call_second", "alpha_work"), folded
    if unwind == "auto":
        assert folded.weight("main", "call_first", "entry", "alpha_work") > 240, folded
        assert folded.weight("main", "call_second", "entry", "omega_work") > 240, folded
    else:
        assert max(folded.share("alpha_work"), folded.share("omega_work")) < 0.6, folded


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_a_binary_changed_on_disk_keeps_the_running_files_names(ebprofd, spawn, tmp_path, change, when):
    def change_file():
        path.unlink()
        if change == "replaced":
            shutil.copy(workload("omega"), path)

    path = tmp_path / "server"
    shutil.copy(workload("alpha"), path)
    server = spawn(path).ready()
    if when == "before":
        change_file()
    daemon = ebprofd(*FAST, "-p", server.pid)
    if when == "during":
        change_file()
    server.go()

    assert daemon.stop().folded().share("server", "_start", "main", "alpha_work") > 0.9, daemon.folded()


@pytest.mark.parametrize("overwrite", ["cp", "install"])
def test_a_path_rebuilt_between_short_runs_never_lends_its_names(warm, tmp_path, overwrite):
    """install makes a new file, often with the old inode's number. cp destroys the old one, and its names."""
    loop = shell(f'ln -s built alpha; ln -s built omega; for i in $(seq 8); do {overwrite} "$1" built; ./alpha 40; '
                 f'{overwrite} "$2" built; ./omega 40; done', workload("alpha"), workload("omega"))
    folded = warm.run(*loop, cwd=tmp_path).folded()

    assert not folded.weight("alpha", "omega_work") and not folded.weight("omega", "alpha_work"), folded
    assert folded.weight("omega", "omega_work") and (overwrite == "cp" or folded.weight("alpha", "alpha_work")), folded


def test_a_library_truncated_after_it_was_opened_costs_only_its_names(watch, tmp_path):
    library = shutil.copy(workload("alpha.so"), tmp_path)
    recording = watch(*FAST)
    recording.spawn(workload("loader"), 2, 50, library, library).ready().go()
    os.truncate(library, 0)
    recording.cut()
    folded = recording.run(workload("omega"), 100).folded()

    assert folded.weight("omega", "_start", "main", "omega_work") > 50, folded


# In each, "$1"/omega is the omega workload for the process alone. Outside, that path holds alpha.
PRIVATE_FILES = {
    "tmpfs": 'mount -t tmpfs none "$1"; cp "$2" "$1"',
    "bind": 'mount --bind "$2" "$1"/omega',
    "overlay": 'mkdir layers; mount -t tmpfs none layers; cd layers; mkdir lower upper work; cp "$2" lower; '
               'mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none "$1"',
}
RUNS = {
    "long": 'exec "$1"/omega',
    "short": 'echo ready; read go; for i in $(seq 10); do "$1"/omega 30; done; echo 0; read end',
}


@pytest.mark.parametrize("lifetime", RUNS)
@pytest.mark.parametrize("mount", PRIVATE_FILES)
def test_the_same_path_in_a_container_is_the_containers_file(ebprofd, spawn, cgroup, tmp_path, mount, lifetime):
    folder = tmp_path / "bin"
    folder.mkdir()
    shutil.copy(workload("alpha"), folder / "omega")
    (folder / "alpha").symlink_to("omega")
    script = shell(f"{PRIVATE_FILES[mount]}; {RUNS[lifetime]}", folder, workload("omega"))
    container = spawn(*cgroup.wrap("unshare", "--mount", "--pid", "--fork", *script), cwd=tmp_path).ready()
    outside = spawn(*cgroup.wrap(folder / "alpha")).ready()
    daemon = ebprofd(*FAST, "--cgroup", cgroup.path)
    outside.go()
    container.go()

    assert_twins_keep_their_names(daemon.stop().folded(), 0.9)


def test_a_container_that_has_ended_is_named_and_its_mounts_let_go(warm, tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    script = PRIVATE_FILES["tmpfs"] + '; "$1"/omega 300; echo ready; until umount "$1" 2>&-; do sleep 0.2; done'
    container = warm.spawn("unshare", "--mount", *shell(script, folder, workload("omega"))).ready()
    folded = warm.cut().folded()
    wait_until(lambda: warm.cut() and container.popen.poll() == 0, "the daemon to close the container's files")

    assert folded.weight("omega", "_start", "main", "omega_work") > 200, folded


def routes(window):
    return window.kinds["cpu"]["routes"]


def test_auto_counts_in_the_kernel_only_while_frame_pointers_are_right(ebprofd, spawn):
    turncoat = spawn(workload("turncoat-fp")).ready()
    daemon = ebprofd(*FAST, "--interval", "24h", "-p", turncoat.pid)

    def work(line):
        tell(turncoat, line)
        return daemon.cut()

    def mostly_counted():
        window = work("plain 300")
        assert window.folded().share("_start", "main", "plain", "work") > 0.95, window.folded()
        return routes(window)["counted"] > routes(window)["copied"]

    assert any(mostly_counted() for _ in range(10)), daemon.windows()[-1]
    hidden = work("hidden 300").folded().where("work")
    assert hidden.share("_start", "main", "hidden", "frameless", "work") > 0.99, hidden


@pytest.mark.parametrize("program, unwind, route", [("split", "auto", "counted"), ("split-fp", "dwarf", "counted"),
                                                    ("split-fp", "fp", "copied")])
def test_a_route_that_is_wrong_or_not_wanted_is_never_taken(ebprofd, spawn, program, unwind, route):
    split = spawn(workload(program), 700).ready()
    daemon = ebprofd(*FAST, "--unwind", unwind, "-p", split.pid)
    split.go()

    assert daemon.stop().folded().share("main", "work") > 0.9
    assert sum(routes(window)[route] for window in daemon.windows()) == 0, daemon.windows()
