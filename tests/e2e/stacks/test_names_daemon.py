"""The daemon finds names for running programs, wherever they are kept."""

import re
import shutil
import signal

import pytest

from naming import PROGRAMS, by_build_id, function, run
from profiles import Folded
from support import EBPROF
from test_names import HOT_CHAIN, INLINED, embed_symbols

CHAIN = ("main", "outer", "middle_[i]", "inner_[i]")
SPIN_MS = 80
FAR_SEGMENT = "-Wl,--section-start=.far_text=0x900000"


def profile(ebprofd, *command, flags=()):
    return ebprofd("--cpu", "-F", 999, *flags, "--", *command).finish()


def assert_named(daemon, chain=CHAIN):
    folded = daemon.folded()
    assert folded.share(*chain) > 0.25 and folded.share("main", "far_away") > 0.25, folded


def split(program, debug_file, link=True):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), program)


@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_every_linker_gives_the_same_stacks_with_two_code_segments(ebprofd, compile_c, linker, position):
    program = compile_c("inlined", INLINED, "-g", f"-fuse-ld={linker}", position, FAR_SEGMENT)
    assert len(re.findall(r"LOAD .* R E", run("readelf", "-lW", program))) >= 2
    assert_named(profile(ebprofd, program, SPIN_MS))


def test_lines_are_shown_on_request(ebprofd, compile_c):
    folded = profile(ebprofd, compile_c("inlined", INLINED, "-g"), SPIN_MS, flags=["--lines"]).folded()
    inner, middle, outer = (f"{frame.name} ({frame.file}:{frame.line})" for frame in HOT_CHAIN)
    assert folded.share(outer, f"{middle}_[i]", f"{inner}_[i]") > 0.05, folded


@pytest.mark.parametrize("place", ["inlined.debug", ".debug/inlined.debug"])
def test_debuglink_without_a_build_id(tmp_path, ebprofd, compile_c, place):
    program = compile_c("inlined", INLINED, "-g", "-Wl,--build-id=none")
    split(program, tmp_path / place)
    assert_named(profile(ebprofd, program, SPIN_MS))


def test_debuglink_of_a_process_that_ended_before_it_was_seen(tmp_path, ebprofd, spawn, cgroup, compile_c):
    program = compile_c("inlined", INLINED, "-g")
    split(program, tmp_path / "inlined.debug")
    daemon = ebprofd("--cpu", "-F", 999, "--unwind", "dwarf", "--cgroup", cgroup.path)
    daemon.signal(signal.SIGSTOP)
    assert spawn(*cgroup.wrap(program, SPIN_MS)).wait() == 0
    daemon.signal(signal.SIGCONT)
    assert_named(daemon.stop())


def test_a_debuglink_with_the_programs_own_name(tmp_path, ebprofd, compile_c):
    program = compile_c("inlined", INLINED, "-g", "-Wl,--build-id")
    (tmp_path / ".debug").mkdir()
    run("objcopy", "--only-keep-debug", program, tmp_path / ".debug/inlined")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={tmp_path}/.debug/inlined", program)
    assert_named(profile(ebprofd, program, SPIN_MS))


def test_debug_dir_with_a_dwz_file(tmp_path, ebprofd, compile_c):
    program, other = (compile_c(name, INLINED, "-g", "-Wl,--build-id", f"-frandom-seed={name}") for name in "ab")
    (tmp_path / "debug/.dwz").mkdir(parents=True)
    run("dwz", "-m", tmp_path / "debug/.dwz/common", "-M", "/usr/lib/debug/.dwz/common", program, other)
    split(program, by_build_id(tmp_path / "debug", program), link=False)
    assert_named(profile(ebprofd, program, SPIN_MS, flags=["--debug-dir", tmp_path / "debug"]))


def test_debug_file_in_the_targets_own_root(tmp_path, ebprofd, spawn, compile_c):
    program = compile_c("inlined", INLINED, "-g", "-static", "-Wl,--build-id")
    split(program, by_build_id(tmp_path / "root/usr/lib/debug", program), link=False)
    shutil.move(program, tmp_path / "root/app")
    assert_named(profile(ebprofd, "chroot", tmp_path / "root", "/app", 3 * SPIN_MS))


@pytest.mark.parametrize("place", ["where it was built", "beside the program", "package", "nowhere"])
def test_split_dwarf_gives_inlined_calls_or_a_note(ebprofd, compile_c, tmp_path, place):
    built = compile_c("inlined", INLINED, "-g", "-gsplit-dwarf", *(["-gdwarf-4"] if place == "package" else []))
    [half] = tmp_path.glob("*.dwo")
    (tmp_path / "shipped").mkdir()
    program = shutil.move(built, tmp_path / "shipped")
    if place == "package":
        run("dwp", "-o", f"{program}.dwp", half)
    if place == "beside the program":
        shutil.copy(half, tmp_path / "shipped")
    if place != "where it was built":
        (tmp_path / "kept").mkdir()
        shutil.move(half, tmp_path / "kept")

    daemon = profile(ebprofd, program, SPIN_MS)
    assert_named(daemon, CHAIN[:2] if place == "nowhere" else CHAIN)
    assert (".dwo file of this build was not found" in daemon.log) == (place == "nowhere")
    if place == "nowhere":
        named = run(EBPROF, "symbolize", daemon.directory, "--kind", "cpu", "--debug-dir", tmp_path / "kept")
        assert Folded.parse(named.encode()).share(*CHAIN) > 0.25, named


def test_a_stripped_system_program_gets_the_advice_for_one(ebprofd):
    log = profile(ebprofd, "bash", "-c", "for ((i = 0; i < 50000; i++)); do :; done").log
    assert re.search("bash: it is stripped; install its package's", log) and "keep local symbols" not in log


def test_gnu_debugdata(tmp_path, ebprofd, compile_c):
    stripped = embed_symbols(compile_c("inlined", INLINED), tmp_path / "stripped")
    assert_named(profile(ebprofd, stripped, SPIN_MS), chain=["main", "outer"])


@pytest.mark.parametrize("identity", ["--build-id", "--build-id=none"])
def test_a_stale_debug_file_is_not_used_and_is_reported(tmp_path, ebprofd, compile_c, identity):
    program = compile_c("inlined", INLINED, "-g", f"-Wl,{identity}")
    split(program, tmp_path / "inlined.debug")
    compile_c("inlined.debug", INLINED, "-g", "-O1", f"-Wl,{identity}")

    daemon = profile(ebprofd, program, SPIN_MS)
    assert not {"outer", "far_away"} & daemon.folded().frames
    advice = {entry["file"]: entry["advice"] for window in daemon.windows() for entry in window.metadata["unnamed"]}
    assert "another build" in advice[str(program)] and "another build" in daemon.log


def test_a_stripped_neighbour_shows_its_file_and_start(tmp_path, ebprofd, compile_c):
    library = compile_c("libneighbour.so", PROGRAMS / "neighbour.c", "-shared", "-fPIC", "-fno-toplevel-reorder")
    start = function(library, "hidden_worker").start
    run("strip", library)
    program = compile_c("caller", "void exported_entry(void); int main(void) { exported_entry(); }", library)

    folded = profile(ebprofd, program).folded()
    assert folded.share("exported_entry", f"[libneighbour.so+{start:#x}]") > 0.8, folded
    assert "exported_before" not in folded.frames


def test_the_vdso_is_named(ebprofd, compile_c):
    program = compile_c("clock", """#include <time.h>
        struct timespec now;
        int main(void) { for (int i = 0; i < 4000000; i++) clock_gettime(CLOCK_MONOTONIC, &now); }""")
    folded = profile(ebprofd, program).folded()
    assert folded.share("main", "clock_gettime", re.compile("__(vdso|kernel)_clock_gettime")) > 0.3, folded


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_recording_is_named_later_from_its_debug_file_alone(tmp_path, ebprofd, compile_c, linker):
    program = compile_c("inlined", INLINED, "-g", f"-fuse-ld={linker}", "-Wl,--build-id", FAR_SEGMENT)
    split(program, tmp_path / "kept/symbols", link=False)
    daemon = profile(ebprofd, program, SPIN_MS)
    assert "outer" not in daemon.folded().frames
    program.unlink()

    named = Folded.parse(run(EBPROF, "symbolize", daemon.directory, "--debug-dir", tmp_path / "kept").encode())
    assert named.total == daemon.folded().total and named.roots == daemon.folded().roots
    assert named.share("main", "outer") > 0.25 and named.share("main", "far_away") > 0.25, named
    if linker == "bfd":
        assert named.share(*CHAIN) > 0.25, named
