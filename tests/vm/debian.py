"""Debian's packages of any release and architecture, unpacked into a folder. Nothing is installed on the host."""

import datetime
import os
import re
import subprocess
from pathlib import Path

from cache import CACHE, Problem, cached

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
GUEST_RELEASE = "bookworm"


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.check_output(command, text=True, cwd=cwd)


def host_architecture() -> str:
    return output_of("dpkg", "--print-architecture").strip()


def host_is_guest_release() -> bool:
    return f"VERSION_CODENAME={GUEST_RELEASE}" in Path("/etc/os-release").read_text().split()


def mirror(label: str, variable: str) -> str | None:
    known = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Label: {label}")
    return os.environ.get(variable) or next(iter(known.split()), None)


def sources(suite: str) -> list[str]:
    main = mirror("Debian", "DEBIAN_MIRROR")
    if not main:
        raise Problem("apt knows no Debian mirror here; run apt-get update, or set DEBIAN_MIRROR to a mirror's URL")
    lines = [f"deb [signed-by={KEYRING}] {main} {suite} main"]
    if suite == GUEST_RELEASE:
        security = mirror("Debian-Security", "DEBIAN_SECURITY_MIRROR") or f"{main.rstrip('/')}-security"
        lines.append(f"deb [signed-by={KEYRING}] {security} {suite}-security main")
    return lines


class Archive:
    def __init__(self, suite: str, architecture: str) -> None:
        self.suite = suite
        self.architecture = architecture
        # Mirrors drop superseded files, so yesterday's lists may name what is gone.
        self.state = cached(f"apt-{suite}-{architecture}", datetime.date.today(), self.fetch_lists)

    def options(self, state: Path) -> list[str]:
        settings = {
            "APT::Architecture": self.architecture,
            "APT::Architectures": self.architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State": state,
            "Dir::State::status": state / "status",
        }
        return ["-qq", *(f"-o{name}={value}" for name, value in settings.items())]

    def fetch_lists(self, state: Path) -> None:
        (state / "lists/partial").mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text("\n".join(sources(self.suite)) + "\n")
        output_of("apt-get", *self.options(state), "--error-on=any", "update")

    def newest(self, pattern: str) -> str:
        names = output_of("apt-cache", *self.options(self.state), "pkgnames").split()
        matching = [name for name in names if re.fullmatch(pattern, name)]
        if not matching:
            raise Problem(f"Debian {self.suite} has no package like {pattern} for {self.architecture}")
        return max(matching, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])

    def with_dependencies(self, packages: list[str]) -> list[str]:
        plan = output_of("apt-get", *self.options(self.state), "--simulate", "install", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: list[str], into: Path) -> None:
        download = ["apt-get", *self.options(self.state), "download", *packages]
        names = [line.split()[1] for line in output_of(*download, "--print-uris", cwd=self.state).splitlines()]
        pool = CACHE / "packages"
        pool.mkdir(exist_ok=True)
        output_of("flock", pool, *download, cwd=pool)
        for name in names:
            with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", pool / name], stdout=subprocess.PIPE) as files:
                subprocess.check_call(["tar", "-x", "--keep-directory-symlink", "--exclude=./usr/share/doc",
                                       "--exclude=./usr/share/locale", "--exclude=./usr/share/man", "-C", into],
                                      stdin=files.stdout)
