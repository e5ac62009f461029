"""The static programs work in a root that has nothing else, and in that of an old distribution."""

import gzip
import os
import shutil
import ssl
import subprocess
import sys
import urllib.request

import pytest

from profiles import Folded, read_windows
from pyroscope import Pyroscope
from support import IN_GUEST, ROOT, Process, free_port, wait_for_port

BIN = "/usr/local/bin"
ENTER = 'mount -t proc proc "$0/proc" && mount --rbind /sys "$0/sys" && exec chroot "$0" "$@"'


def inside(root, *command):
    return ["unshare", "--mount", "sh", "-c", ENTER, root, *map(str, command)]


def run(root, *command, **options):
    done = subprocess.run(inside(root, *command), capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def make_mount_points(root):
    for name in "proc", "sys":
        (root / name).mkdir(exist_ok=True)


@pytest.fixture(scope="module")
def empty(unpacked, tmp_path_factory):
    """A root with the two programs, and in /profiles their recording of ebprof at work."""
    root = tmp_path_factory.mktemp("empty")
    make_mount_points(root)
    shutil.copytree(unpacked / "bin", root / BIN[1:])
    # With its one emulated CPU, a guest cannot unwind at a high rate.
    lines, rate = (40_000, 299) if IN_GUEST else (200_000, 4999)
    (root / "many.folded").write_text("".join(f"main;caller{i % 997};leaf{i} 1\n" for i in range(lines)))
    run(root, f"{BIN}/ebprofd", "-o", "/profiles", "-F", rate, "--", f"{BIN}/ebprof", "top", "/many.folded")
    return root


@pytest.fixture(scope="module")
def certificate(empty):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=DNS:profiles.test,IP:127.0.0.1", "-out", "cert.pem", "-keyout", "key.pem"],
                   check=True, cwd=empty)
    return empty / "cert.pem", empty / "key.pem"


def test_in_an_empty_root_stacks_are_whole_and_named(empty):
    [window] = read_windows(empty / "profiles")
    cpu = window.folded()
    assert cpu.total > 100 and cpu.share("_start", "main") > 0.9, (window.kinds["cpu"], cpu)
    assert window.kinds["cpu"]["whole_share"] > 0.95 and window.kinds["cpu"]["named_share"] > 0.95, cpu


def test_in_an_empty_root_ebprof_draws_and_reads_utf_16(empty):
    assert b"_start" in run(empty, f"{BIN}/ebprof", "flame", "/profiles")
    text = "main;größe漢😀 7\n"
    assert run(empty, f"{BIN}/ebprof", "convert", "-", input=text.encode("utf-16")).decode() == text


def test_in_an_empty_root_ebprof_serves_over_tls(empty, certificate, cleanup):
    port = free_port()
    cleanup.enter_context(Process(*inside(empty, f"{BIN}/ebprof", "serve", "/profiles", "--listen", port,
                                          "--tls-cert", "/cert.pem", "--tls-key", "/key.pem")))
    wait_for_port(port)
    trust = ssl.create_default_context(cafile=certificate[0])
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
    assert b"_start" in gzip.decompress(opener.open(f"https://127.0.0.1:{port}/profile.pb.gz").read())


def test_push_finds_a_host_by_name_and_trusts_only_the_systems_certificates(empty, certificate, cleanup):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*certificate)
    server = Pyroscope().start(tls)
    cleanup.callback(server.shutdown)
    (empty / "etc/ssl/certs").mkdir(parents=True)
    (empty / "etc/hosts").write_text("127.0.0.1 profiles.test\n")
    (empty / "etc/nsswitch.conf").write_text("hosts: resolve [UNAVAIL=return] files\n")
    push = [f"{BIN}/ebprof", "push", "/profiles", "--once", "--retry-for", "1s", "--state", "/cursor",
            "--url", f"https://profiles.test:{server.server_port}"]
    direct = {"PATH": os.environ["PATH"]}

    refused = subprocess.run(inside(empty, *push), capture_output=True, env=direct)
    assert refused.returncode == 1 and b"--ca-file" in refused.stderr and not server.profiles
    # Red Hat's name for the file.
    shutil.copy(certificate[0], empty / "etc/ssl/certs/ca-bundle.crt")
    run(empty, *push, env=direct)
    assert server.profiles and not server.violations


@pytest.fixture(scope="module")
def debian_11(unpacked, tmp_path_factory):
    sys.path.append(str(ROOT / "tests/vm"))
    from debian import Archive, host_architecture

    root = tmp_path_factory.mktemp("debian-11")
    archive = Archive("bullseye", host_architecture())
    archive.unpack(archive.with_dependencies(["coreutils", "dash", "libc6-dbg", "sed", "xz-utils"]), root)
    make_mount_points(root)
    (root / "dev").mkdir()
    (root / "dev/null").touch()
    shutil.copytree(unpacked, root / "archive")
    run(root, "/archive/install")
    return root


def test_on_debian_11_its_own_programs_are_whole_and_named(debian_11):
    cpu = Folded.parse(run(debian_11, f"{BIN}/ebprofd", "-f", "-F", 999, "--", "xz", "-k", "/archive/bin/ebprofd"))
    assert cpu.total > 100 and cpu.share("__libc_start_main", "lzma_code") > 0.9, cpu
    assert cpu.share("[truncated]") < 0.02, cpu


def test_on_debian_11_a_recording_is_drawn_and_served(debian_11, cleanup):
    run(debian_11, f"{BIN}/ebprofd", "-o", "/profiles", "-F", 999, "--", "xz", "-k", "/archive/bin/ebprof")
    for name in "/flame.svg", "/flame.html":
        run(debian_11, f"{BIN}/ebprof", "flame", "/profiles", "-o", name)
        assert b"lzma_code" in (debian_11 / name[1:]).read_bytes()

    port = free_port()
    cleanup.enter_context(Process(*inside(debian_11, f"{BIN}/ebprof", "serve", "/profiles", "--listen", port)))
    wait_for_port(port)
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    [window] = read_windows(debian_11 / "profiles")
    assert Folded.parse(fetch(f"http://127.0.0.1:{port}/profile.folded").read()).total == window.folded().total > 100
    assert b"lzma_code" in fetch(f"http://127.0.0.1:{port}/api/flame").read()


def test_on_debian_11_a_command_is_probed_from_its_first_allocation(debian_11):
    done = subprocess.run(inside(debian_11, f"{BIN}/ebprofd", "--alloc", "-f", "--", "xz", "-k", "/archive/README.md"),
                          capture_output=True, check=True)
    # xz's manual gives 94 MiB for the default level.
    assert Folded.parse(done.stdout).total == pytest.approx(94 << 20, rel=0.02) and b"missing" not in done.stderr
