"""The container image under podman, run as docs/install.md says."""

import tarfile
from pathlib import Path

from profiles import read_windows
from shell import EXTRA, PROGRAMS, sh

ARCHIVE = EXTRA / "ebprofd-image.tar"
IMAGE = f"localhost/ebprofd:{Path('/ebprofd/VERSION').read_text().strip()}"


def test_the_image_is_small_even_unpacked():
    sh(f"modprobe overlay; podman load --quiet --input {ARCHIVE}")
    assert int(sh(f"podman image inspect --format '{{{{.Size}}}}' {IMAGE} | tee /ebprofd/out/image.size")) <= 40_000_000
    with tarfile.open(ARCHIVE) as archive:
        assert "oci-layout" in archive.getnames()


def test_it_profiles_the_host_without_being_privileged(tmp_path):
    sh(f"systemd-run --quiet --unit outside --uid nobody {PROGRAMS}/busy")
    run = f"podman --runtime crun run --rm --network none --read-only --volume {tmp_path}:/var/lib/ebprofd"
    sh(f"""{run} --pid host --cap-drop all --cap-add BPF,PERFMON,SYS_ADMIN,SYS_PTRACE,DAC_READ_SEARCH,SYSLOG \
           --security-opt seccomp=unconfined --volume /sys/fs/cgroup:/host/cgroup:ro \
           {IMAGE} --cgroup-root /host/cgroup --group-by unit,process 3; systemctl stop outside""")

    work = sum(window.folded().weight("outside.service", "busy", "_start", "main", "busy_inner")
               for window in read_windows(tmp_path / "profiles"))
    assert work > 5
    assert "busy_inner" in sh(f"{run} --entrypoint ebprof {IMAGE} convert profiles")
