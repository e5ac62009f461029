"""The guests' kernels and root file systems."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cache import CHECKOUT, cached
from debian import GUEST_RELEASE, Archive, output_of, sources

# Version: the release that has it, and its architectures.
KERNELS = {
    "5.10": ("bullseye", ["amd64"]),
    "6.1": (GUEST_RELEASE, ["amd64", "arm64"]),
    "6.12": (GUEST_RELEASE, ["amd64", "arm64"]),
}
PLAIN_PACKAGES = [
    "base-files", "base-passwd", "bash", "bpftool", "coreutils", "dash", "findutils", "g++", "gdb", "grep", "iproute2",
    "kmod", "libc-bin", "libc6-dev", "libcmocka-dev", "mawk", "mount", "nginx", "nodejs", "openjdk-17-jre-headless",
    "openssl", "perl-base", "procps", "python3-pytest", "redis-server", "ripgrep", "sed", "strace", "util-linux", "wrk",
    "xz-utils",
]
# For the tests of containers, whose code is the same on both processors.
AMD64_PACKAGES = ["php8.2-cli", "ruby"]
SYSTEMD_PACKAGES = [
    "containerd", "containernetworking-plugins", "crun", "dbus", "iproute2", "iptables", "kmod", "openssl", "podman",
    "procps", "python3-pytest", "runc", "systemd", "systemd-sysv", "xz-utils",
]
GUEST_FILES = CHECKOUT / "tests/vm/root"
ROOT_SIZE = "4G"


def libraries() -> list[str]:
    """The -dev packages that the build needs, which bring the libraries that the programs run with."""
    rows = [line.split() for line in (CHECKOUT / "packaging/packages.txt").read_text().splitlines()]
    return sorted({row[1] for row in rows if row[:1] == ["build"] and row[1].endswith("-dev")})


def make_disk(folder: Path, image: Path, size: str) -> None:
    output_of("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", folder, image, size)


def merge_usr(root: Path) -> None:
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")


def kernel(version: str, architecture: str) -> Path:
    """A folder with `vmlinuz` and the modules."""
    def fill(folder: Path) -> None:
        archive = Archive(KERNELS[version][0], architecture)
        merge_usr(folder)
        archive.unpack([archive.newest(rf"linux-image-{version}\..*-cloud-{architecture}-unsigned")], folder)
        image = next(folder.glob("boot/vmlinuz-*"))
        output_of("depmod", "-b", folder, image.name.removeprefix("vmlinuz-"))
        image.rename(folder / "vmlinuz")

    return cached(f"linux-{version}-{architecture}", (), fill)


def sysroot(architecture: str) -> Path:
    """Debian with the libraries and their headers: to link against, and to boot. No package's scripts are run, so it
    takes neither root nor an emulator."""
    packages = sorted(PLAIN_PACKAGES + AMD64_PACKAGES) if architecture == "amd64" else PLAIN_PACKAGES
    packages = packages + libraries()

    def fill(root: Path) -> None:
        archive = Archive(GUEST_RELEASE, architecture)
        merge_usr(root)
        archive.unpack(archive.with_dependencies(packages), root)
        for name in ("passwd", "group"):
            shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
        (root / "usr/bin/awk").symlink_to("mawk")
        # The linker would follow an absolute link out to the host's own library.
        for link in root.glob("usr/lib/*-linux-gnu/*.so"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath((root / target.relative_to("/")).resolve(), link.parent))
        # Compiling pytest at every boot is slow under emulation. A guest with another Python ignores these files.
        output_of(sys.executable, "-m", "compileall", "-qq", "-s", root, "-p", "/", *root.glob("usr/lib/python3*"))

    return cached(f"sysroot-{architecture}", packages, fill)


def systemd_tree(architecture: str) -> Path:
    """Debian installed in full, with systemd and the container runtimes."""
    packages = SYSTEMD_PACKAGES + libraries()

    def fill(root: Path) -> None:
        output_of("mmdebstrap", "--quiet", "--mode=root", "--variant=apt", f"--architectures={architecture}",
                  f"--include={','.join(packages)}", GUEST_RELEASE, root, *sources(GUEST_RELEASE))
        for unit in root.glob("etc/systemd/system/*.wants/*"):
            unit.unlink()
        (root / "etc/resolv.conf").write_text("")

    return cached(f"systemd-{architecture}", packages, fill)


def root_disk(architecture: str, systemd: bool) -> Path:
    tree = systemd_tree(architecture) if systemd else sysroot(architecture)
    kernels = [kernel(version, architecture) for version, (_, built) in KERNELS.items() if architecture in built]
    files = [(path.name, path.read_bytes()) for path in sorted(GUEST_FILES.rglob("*")) if path.is_file()]

    def fill(folder: Path) -> None:
        root = folder / "root"
        subprocess.check_call(["cp", "-al", tree, root])
        subprocess.check_call(["cp", "-r", "--remove-destination", f"{GUEST_FILES}/.", root])
        for each in kernels:
            subprocess.check_call(["cp", "-al", each / "usr/lib/modules", root / "usr/lib"])
        (root / "ebprofd").mkdir()
        make_disk(root, folder / "root.img", ROOT_SIZE)
        shutil.rmtree(root)

    return cached(f"disk-{architecture}", (tree.name, [each.name for each in kernels], files), fill) / "root.img"
