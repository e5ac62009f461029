"""One boot of one guest: the checkout and the programs go in on a disk, and what the job left in out/ comes back."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import images
import qemu
from cache import CHECKOUT, Problem
from debian import host_architecture, host_is_guest_release, output_of

JOB_DISK_SIZE = "4G"
SOURCES = ["VERSION", "setup.cfg", "pytest.ini", "packaging", "systemd", "tests"]
BUILT = ["ebprofd", "ebprof", "workloads", "vm/bin"]


@dataclass(frozen=True)
class Job:
    kernel: str
    machine: qemu.Machine
    script: str
    systemd: bool = False
    # Paths below the build folder, beside BUILT.
    built: list[str] = field(default_factory=list)
    timeout_s: int = 1200
    # Any other files, which appear in build/vm/extra.
    extra: list[Path] = field(default_factory=list)
    kernel_arguments: str = ""


def is_native(architecture: str) -> bool:
    return architecture == host_architecture() and host_is_guest_release()


def build_folder(architecture: str) -> Path:
    return CHECKOUT / "build" / ("" if is_native(architecture) else architecture)


def make(architecture: str, *targets: str) -> None:
    """Builds for a guest: as usual where the host is just like it, and otherwise against its libraries."""
    variables = [f"BUILD={build_folder(architecture).relative_to(CHECKOUT)}"]
    if not is_native(architecture):
        target = f"--target={qemu.MACHINES[architecture]}-linux-gnu --sysroot={images.sysroot(architecture)}"
        target += " -fuse-ld=lld -Wno-unused-command-line-argument"
        if architecture == "arm64":
            target += " -mbranch-protection=pac-ret"
        variables += [f"CC=clang {target}", f"CXX=clang++ {target}", "AR=llvm-ar"]
    if subprocess.call(["make", "--no-print-directory", *variables, *targets], cwd=CHECKOUT, close_fds=False):
        raise Problem(f"the build for {architecture} failed")


def pack(job: Job, folder: Path) -> None:
    build = build_folder(job.machine.architecture)
    for name in ("out", "build/vm/extra"):
        (folder / name).mkdir(parents=True)
    for path in job.extra:
        shutil.copy(path, folder / "build/vm/extra")
    for origin, names, into in ((CHECKOUT, SOURCES, folder), (build, BUILT + job.built, folder / "build")):
        if present := [name for name in names if (origin / name).exists()]:
            output_of("cp", "-a", "--parents", *present, into, cwd=origin)
    (folder / "job.sh").write_text(f"export PYTHONPATH=/ebprofd/tests/support\n{job.script}\n")


def run(job: Job, out: Path, console: TextIO = sys.stdout) -> int:
    """Returns the job's exit status, and leaves its files in `out`."""
    architecture = job.machine.architecture
    kernel = images.kernel(job.kernel, architecture) / "vmlinuz"
    root = images.root_disk(architecture, job.systemd)
    init = "systemd.unit=guest.service systemd.show_status=0" if job.systemd else "init=/usr/sbin/guest.sh"
    arguments = f"{init} {job.kernel_arguments}"
    shutil.rmtree(out, ignore_errors=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="ebprofd-vm-") as scratch:
        folder, disk = Path(scratch, "job"), Path(scratch, "job.img")
        pack(job, folder)
        images.make_disk(folder, disk, JOB_DISK_SIZE)
        try:
            subprocess.run(qemu.boot_command(job.machine, kernel, arguments, root, disk), stdin=subprocess.DEVNULL,
                           stdout=console, stderr=console, timeout=job.timeout_s)
        except subprocess.TimeoutExpired:
            print(f"the guest was still running after {job.timeout_s} s", file=console)
        subprocess.run(["debugfs", "-R", f"rdump /out {scratch}", disk], capture_output=True)
        # The disk of a guest that died may be unreadable.
        Path(scratch, "out").mkdir(exist_ok=True)
        shutil.move(Path(scratch, "out"), out)
    if not (out / "status").exists():
        print("the guest ended before its job did", file=console)
        return 1
    return int((out / "status").read_text())
