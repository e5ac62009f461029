"""Runs a shell command in a guest, or the guest tests. See docs/development.md."""

import argparse
import os
import sys
from pathlib import Path

import guests
import images
import qemu
import suites
from cache import CHECKOUT, Problem

GUESTS = [f"{version}-{each}" for version, (_, architectures) in images.KERNELS.items() for each in architectures]


def run(arguments: argparse.Namespace) -> int:
    version, architecture = arguments.guest.split("-")
    if not arguments.no_build:
        build = guests.build_folder(architecture).relative_to(CHECKOUT)
        guests.make(architecture, "guest-programs", *(str(build / name) for name in arguments.built))
    machine = qemu.Machine(architecture, arguments.cpus, counted_time=not (arguments.real_time or arguments.systemd))
    job = guests.Job(version, machine, arguments.command, arguments.systemd, arguments.built, arguments.timeout)
    return guests.run(job, CHECKOUT / "build/vm/out")


def test(arguments: argparse.Namespace) -> int:
    return suites.run(arguments.suite, arguments.only, arguments.results)


def fetch(arguments: argparse.Namespace) -> int:
    suites.fetch(arguments.suite)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    one = commands.add_parser("run", help="run a command in /ebprofd; what it writes to out/ ends up in build/vm/out")
    one.add_argument("guest", choices=GUESTS)
    one.add_argument("command")
    one.add_argument("--with", dest="built", action="append", default=[], metavar="PATH",
                     help="also build and bring this path below the build folder, such as unit/base/table")
    one.add_argument("--no-build", action="store_true")
    one.add_argument("--systemd", action="store_true", help="boot systemd, with podman and containerd installed")
    one.add_argument("--real-time", action="store_true", help="the host's clock, and a thread for each CPU")
    one.add_argument("--cpus", type=int, default=2)
    one.add_argument("--timeout", type=int, default=600, metavar="SECONDS")
    one.set_defaults(action=run)

    many = commands.add_parser("test", help="run a suite, in as many guests at once as VM_JOBS or the CPUs allow")
    many.add_argument("suite", choices=suites.SUITES)
    many.add_argument("--only", default="", metavar="PATTERN", help="only the guests whose name has a match")
    many.add_argument("--results", type=Path, default=CHECKOUT / "build/results")
    many.set_defaults(action=test)

    ahead = commands.add_parser("fetch", help="only make a suite's kernels and disks, unless they are cached")
    ahead.add_argument("suite", choices=suites.SUITES)
    ahead.set_defaults(action=fetch)

    arguments = parser.parse_args()
    os.environ["PATH"] += ":/usr/sbin"
    try:
        return int(arguments.action(arguments))
    except Problem as problem:
        sys.exit(f"vm: {problem}")


if __name__ == "__main__":
    sys.exit(main())
