"""The emulator: which one to run, and how to boot a guest with it."""

import functools
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cache import cached
from debian import GUEST_RELEASE, Archive, host_architecture, host_is_guest_release, output_of

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
# Older ones hang an x86 guest that patches its own code, as attaching a probe does, when CPUs have a thread each.
FIRST_SOUND_QEMU = 10
KVM_PROBE_TIMEOUT_S = 10
# Counted time: an instruction takes 2^N ns, and idle time is skipped.
NS_PER_INSTRUCTION_LOG2 = 1


@dataclass(frozen=True)
class Machine:
    architecture: str
    cpus: int = 2
    memory_mb: int = 1536
    # Without KVM, let the guest's clock count instructions. Known answers then hold however slow or busy the host is.
    counted_time: bool = True


def version_of(program: str | Path) -> int:
    return int(re.findall(r"version (\d+)", output_of(program, "--version"))[0])


def backport() -> Path:
    def fill(folder: Path) -> None:
        packages = ["qemu-system-arm", "qemu-system-common", "qemu-system-data", "qemu-system-x86", "seabios"]
        Archive(f"{GUEST_RELEASE}-backports", host_architecture()).unpack(packages, folder)

    return cached("qemu", (), fill) / "usr"


@functools.cache
def emulator(architecture: str) -> list[str]:
    name = f"qemu-system-{MACHINES[architecture]}"
    if version_of(name) >= FIRST_SOUND_QEMU or not host_is_guest_release():
        return [name]
    usr = backport()
    return [f"{usr}/bin/{name}", "-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"]


def bare_command(machine: Machine, kernel: Path, acceleration: list[str], kernel_arguments: str) -> list[str]:
    board, console = (["-M", "virt"], "ttyAMA0") if machine.architecture == "arm64" else ([], "ttyS0")
    # One more CPU stays offline, for the tests of hotplug.
    kernel_arguments += f" maxcpus={machine.cpus}"
    return [*emulator(machine.architecture), *board, *acceleration, "-smp", str(machine.cpus + 1),
            "-m", str(machine.memory_mb), "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", str(kernel), "-append", f"console={console} panic=-1 {kernel_arguments}"]


KVM = ["-accel", "kvm", "-cpu", "host"]


def kvm_works(architecture: str, kernel: Path) -> bool:
    """/dev/kvm may open and still run no guest, as under some hypervisors. So boot as far as the missing root."""
    def probe(folder: Path) -> None:
        command = ["timeout", "-sKILL", str(KVM_PROBE_TIMEOUT_S), *bare_command(Machine(architecture), kernel, KVM, "")]
        if b"Unable to mount root" in subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout:
            (folder / "works").touch()

    if os.environ.get("VM_EMULATE") or architecture != host_architecture() or not os.access("/dev/kvm", os.W_OK):
        return False
    return (cached("kvm", os.uname(), probe) / "works").exists()


def emulation(machine: Machine) -> list[str]:
    # The architected algorithm for pointer authentication is very slow to emulate.
    cpu = "max,pauth-impdef=on,sve=off" if machine.architecture == "arm64" else "Nehalem,+rdtscp,+rdrand"
    if machine.counted_time:
        return ["-accel", "tcg", "-cpu", cpu, "-icount", f"shift={NS_PER_INSTRUCTION_LOG2},sleep=off",
                "-rtc", "clock=vm"]
    is_sound = version_of(emulator(machine.architecture)[0]) >= FIRST_SOUND_QEMU
    return ["-accel", f"tcg,thread={'multi' if is_sound else 'single'}", "-cpu", cpu]


def boot_command(machine: Machine, kernel: Path, kernel_arguments: str, root: Path, job: Path) -> list[str]:
    acceleration = KVM if kvm_works(machine.architecture, kernel) else emulation(machine)
    arguments = f"quiet root=/dev/nvme0n1 rw rootwait mitigations=off tsc=reliable cryptomgr.notests {kernel_arguments}"
    # Debian's cloud kernels have NVMe and ext4 built in, so they need no initramfs.
    return [*bare_command(machine, kernel, acceleration, arguments),
            "-drive", f"file={root},if=none,id=root,format=raw,snapshot=on", "-device", "nvme,serial=root,drive=root",
            "-drive", f"file={job},if=none,id=job,format=raw,cache=unsafe", "-device", "virtio-blk-pci,drive=job"]
