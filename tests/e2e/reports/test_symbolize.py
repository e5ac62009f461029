"""`ebprof symbolize`: where it finds files, and what it says when it does not."""

import functools
import http.server
import os
import subprocess
import threading

import pytest

from naming import ENVIRONMENT, PROGRAMS, build_id, by_build_id, function, run, write_pprof
from profiles import Folded
from serving import NOON, write_window
from support import EBPROF, free_port


@pytest.fixture
def program(compile_c):
    return compile_c("inlined", PROGRAMS / "inlined.c", "-g", "-Wl,--build-id")


@pytest.fixture
def profile(tmp_path, program):
    """From a host where the program had another path."""
    addresses = [function(program, name).start for name in ["main", "far_away"]]
    return write_pprof(tmp_path / "in.pb.gz", program, addresses, module="/srv/elsewhere/app")


def symbolize(*arguments, status=0, **environment):
    done = subprocess.run([EBPROF, "symbolize", *arguments], capture_output=True, env=ENVIRONMENT | environment,
                          timeout=60)
    assert done.returncode == status, done.stderr
    return {stack[1] for stack in Folded.parse(done.stdout).stacks}, done.stderr.decode()


def test_finds_a_build_under_any_name_among_other_things(tmp_path, program, profile):
    folder = tmp_path / "artifacts/deep/inside"
    folder.mkdir(parents=True)
    os.mkfifo(folder / "fifo")
    (folder / "loop").symlink_to(folder)
    (folder / "cut-short").write_bytes(program.read_bytes()[:900])
    program.rename(folder / "renamed")

    names, log = symbolize(profile, "--debug-dir", tmp_path / "artifacts")
    assert names == {"main", "far_away"} and "named 2 of 2" in log


def test_a_file_of_another_build_gives_no_names(tmp_path, compile_c, program, profile):
    other = compile_c("other", PROGRAMS / "inlined.c", "-g", "-O1", "-Wl,--build-id")
    other.rename(by_build_id(tmp_path / "debug", program))

    names, log = symbolize(profile, "--debug-dir", tmp_path / "debug")
    assert len(names) == 2 and all(name.startswith("[app+0x") for name in names)
    assert build_id(program) in log and "--debug-dir" in log and "named 0 of 2" in log


def test_focus_sees_the_new_names_and_pprof_keeps_them(tmp_path, program, profile):
    symbolize(profile, "--debug-dir", tmp_path, "--focus", "^far_away$", "-o", tmp_path / "out.pb.gz")
    assert run(EBPROF, "convert", tmp_path / "out.pb.gz") == "sample2;far_away 1\n"


def test_a_report_names_frames_by_itself(tmp_path, profile):
    assert run(EBPROF, "convert", profile, "--debug-dir", tmp_path, "--focus", "^far_away$") == "sample2;far_away 1\n"


def test_a_report_on_windows_asks_debuginfod_for_what_has_no_name(tmp_path, program, profile, debuginfod):
    served, variables = debuginfod
    (served / "buildid" / build_id(program)).mkdir(parents=True)
    program.rename(served / "buildid" / build_id(program) / "debuginfo")
    for start in NOON, NOON + 1:
        window = write_window(tmp_path / "p", start, start + 1, cpu=[(start, {"process": "app"}, "[app+0x1]", 2)])
        window.with_suffix(".cpu.pb.gz").write_bytes(profile.read_bytes())
    done = subprocess.run([EBPROF, "convert", tmp_path / "p", "--focus", "^far_away$"], capture_output=True, text=True,
                          env=ENVIRONMENT | variables, timeout=60)
    assert (done.stdout, done.stderr) == ("sample2;far_away 2\n", "")


def test_folded_text_passes_through_with_the_reason(tmp_path):
    (tmp_path / "in.folded").write_text("app;[app+0x1139] 3\n")
    names, log = symbolize(tmp_path / "in.folded", "--debug-dir", tmp_path)
    assert names == {"[app+0x1139]"} and ".pb.gz" in log


def test_a_missing_directory_is_an_error(tmp_path, profile):
    assert "No such file" in symbolize(profile, "--debug-dir", tmp_path / "absent", status=1)[1]


@pytest.fixture
def debuginfod(tmp_path):
    """The directory that a server on loopback serves, and the variables that lead to it."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield tmp_path / "served", {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
                                    "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        server.shutdown()


@pytest.mark.parametrize("artifact, flag", [("debuginfo", "--only-keep-debug"), ("executable", "--strip-debug")])
def test_asks_debuginfod(program, profile, debuginfod, artifact, flag):
    served, variables = debuginfod
    (served / "buildid" / build_id(program)).mkdir(parents=True)
    run("objcopy", flag, program, served / "buildid" / build_id(program) / artifact)
    assert symbolize(profile, **variables)[0] == {"main", "far_away"}


def test_a_server_that_is_down_costs_only_its_names(profile, debuginfod):
    names, log = symbolize(profile, **debuginfod[1] | {"DEBUGINFOD_URLS": f"http://127.0.0.1:{free_port()}"})
    assert len(names) == 2 and "debuginfod failed" in log
