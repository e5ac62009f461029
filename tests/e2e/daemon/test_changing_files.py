"""Libraries and files that come and go while they are profiled."""

import os
import shutil

import pytest

from answers import assert_twins_keep_their_names
from lifecycles import FAST, shell
from support import wait_until, workload

pytestmark = pytest.mark.guest


@pytest.fixture
def warm(watch):
    """For files that go soon after they are run. A new daemon is busy with the kernel's symbols at first."""
    recording = watch(*FAST)
    recording.run("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=200", "status=none")
    return recording


def profile_turns(ebprofd, spawn, unwind, turns, milliseconds):
    loader = spawn(workload("loader"), turns, milliseconds, workload("alpha.so"), workload("omega.so")).ready()
    daemon = ebprofd(*FAST, "--unwind", unwind, "-p", loader.pid)
    assert loader.go() == turns
    return daemon.finish().folded()


def test_libraries_that_take_turns_at_one_address_keep_their_names(ebprofd, spawn):
    folded = profile_turns(ebprofd, spawn, "auto", 10, 30)

    assert not folded.weight("call_first", "omega_work") and not folded.weight("call_second", "alpha_work"), folded
    assert folded.weight("main", "call_first", "entry", "alpha_work") > 240, folded
    assert folded.weight("main", "call_second", "entry", "omega_work") > 240, folded


@pytest.mark.parametrize("turns, milliseconds, least", [(10, 30, 0), (1, 1300, 250)])
def test_counts_are_named_only_where_one_library_had_the_address(ebprofd, spawn, turns, milliseconds, least):
    """A count covers up to a second, so the second in which the libraries change places may be left without names."""
    folded = profile_turns(ebprofd, spawn, "fp", turns, milliseconds)

    assert folded.total > 1.8 * turns * milliseconds, folded
    for function in "alpha_work", "omega_work":
        assert least <= folded.weight(function) < 0.55 * folded.total, folded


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


def test_a_library_written_anew_after_it_could_not_be_read_has_its_names(watch, tmp_path):
    """Several rounds, since a library is given up only if it is truncated before its frames are named."""
    recording = watch(*FAST)
    for number in range(6):
        library = shutil.copy(workload("alpha.so"), tmp_path / f"built-{number}.so")
        load = (workload("loader"), 1, 40, library, library)
        recording.spawn(*load).ready().go()
        os.truncate(library, 0)
        recording.cut()
        shutil.copy(workload("omega.so"), library)
        recording.spawn(*load).ready().go()
        folded = recording.cut().folded()

        assert folded.weight("loader", "main", "omega_work") and not folded.weight("alpha_work"), folded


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
