"""The archive's installer and the RPM package, each in a scratch root."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

UNITS = ["ebprof-push.service", "ebprof-serve.service", "ebprofd.service"]


def output_of(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_the_checksums_cover_every_released_file(released):
    folder = released(".tar.gz").parent
    checked = output_of("sha256sum", "--check", "SHA256SUMS", cwd=folder)
    assert released(".tar.gz").name in checked and released(".rpm").name in checked


def test_the_installer_follows_the_prefix_and_keeps_an_edited_config(unpacked, tmp_path):
    root = tmp_path / "with space"
    install = [unpacked / "install", "--root", root, "--prefix", "/opt/ebprofd"]
    output_of(*install)
    assert "ExecStart=/opt/ebprofd/bin/ebprofd " in (root / "opt/ebprofd/lib/systemd/system" / UNITS[2]).read_text()
    assert "ebprofd" in output_of(root / "opt/ebprofd/bin/ebprofd", "--version")

    (root / "etc/ebprofd/ebprofd.conf").write_text("frequency = 19\n")
    output_of(*install)
    output_of(*install, "--uninstall")
    assert files_in(root) == {"etc/ebprofd/ebprofd.conf", "etc/ebprofd/ebprof.env"}
    assert (root / "etc/ebprofd/ebprofd.conf").read_text() == "frequency = 19\n"


def test_a_damaged_archive_installs_nothing(unpacked, tmp_path):
    damaged = shutil.copytree(unpacked, tmp_path / "archive")
    with open(damaged / "bin/ebprofd", "r+b") as program:
        program.truncate(1000)
    done = subprocess.run([damaged / "install", "--root", tmp_path / "root"], capture_output=True, text=True)
    assert done.returncode == 1 and "damaged" in done.stderr and not (tmp_path / "root").exists()


@pytest.fixture
def rpm_root(tmp_path):
    """With no more than the programs that the package's scripts run."""
    for name in "sh", "systemctl", "systemd-sysusers":
        program = shutil.which(name)
        output_of("install", "-D", program, tmp_path / "bin" / name)
        output_of("cp", "-L", "--parents", *re.findall(r"/\S+", output_of("ldd", program)), tmp_path)
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    (tmp_path / "etc/group").write_text("root:x:0:\n")
    return tmp_path


def test_the_rpm_has_its_files_user_and_units(released, unpacked, rpm_root):
    rpm = ["rpm", "--root", rpm_root, "--dbpath", "/var/lib/rpm", "--nodeps", "--noplugins"]
    output_of(*rpm, "--install", released(".rpm"))
    output_of(*rpm, "--verify", "ebprofd")

    for name in "ebprofd", "ebprof":
        assert (rpm_root / "usr/bin" / name).read_bytes() == (unpacked / "bin" / name).read_bytes()
    assert files_in(unpacked / "share") <= files_in(rpm_root / "usr/share")
    assert re.search(r"^ebprofd:x:\d+:\d+:.*:/var/lib/ebprofd:", (rpm_root / "etc/passwd").read_text(), re.MULTILINE)
    units = rpm_root / "usr/lib/systemd/system"
    assert sorted(files_in(units)) == UNITS
    assert "ExecStart=/usr/bin/ebprofd --config /etc/ebprofd/ebprofd.conf" in (units / UNITS[2]).read_text()
    wanted = rpm_root / "etc/systemd/system/multi-user.target.wants"
    assert [link.readlink() for link in wanted.iterdir()] == [Path("/usr/lib/systemd/system/ebprofd.service")]

    config = rpm_root / "etc/ebprofd/ebprofd.conf"
    config.write_text("frequency = 19\n")
    output_of(*rpm, "--upgrade", "--replacepkgs", released(".rpm"))
    assert config.read_text() == "frequency = 19\n"
    output_of(*rpm, "--erase", "ebprofd")
    assert not list((rpm_root / "usr/bin").glob("*")) and not list(wanted.glob("*"))
