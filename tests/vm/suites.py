"""Which tests run in which guest."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import guests
import images
import tools
from cache import CHECKOUT, Problem
from guests import Job
from qemu import Machine

BUILD = CHECKOUT / "build"
SHOWN_LINES = 200
TIMEOUT_S = 3600
ENDED_EARLY = '<testcase name="guest"><failure>the guest ended before its tests did</failure></testcase>'

GUESTS = [("6.1", "amd64"), ("6.12", "amd64"), ("6.1", "arm64"), ("6.12", "arm64")]
# The guests of CI: the oldest kernel on one processor, and the newest on the other. The slowest starts first.
GATE = ["6.12-arm64", "6.1-amd64", "5.10-amd64"]
# Sets $usual and $others to the resume hooks that the kernel has. All of these kernels have kprobes, and must
# accept every runtime's walker.
FIND_HOOKS = """checked=$(ebprofd --check --cpu --offcpu)
read -r usual others <<<"$(sed -n 's/^ok.*resume hooks: //p' <<<"$checked" | tr -d ,) none"
[[ "$usual $others" = *kprobe* ]] && grep -q '^ok.*runtimes' <<<"$checked" || { echo "$checked"; exit 1; }
"""
# What fits in CI: files in tests/e2e, with parts of the names of their tests. It takes far longer to start a daemon
# than to run a test that shares one.
CORE = {
    "kinds/test_cpu.py": ["60_30_10 and auto"],
    "kinds/test_offcpu.py": ["two_lengths", "every_window", "brief_preemptions"],
    "daemon/test_whole_host.py": ["everyone_is_profiled"],
    "runtimes/test_python.py": ["through_c"],
    "runtimes/test_hotspot.py": ["woken"],
    "runtimes/test_node.py": ["through_c"],
    "runtimes/test_goroutines.py": ["own_dump"],
    "kinds/test_faults.py": ["faults_weigh"],
    "kinds/test_wakers.py": ["names_the_holder"],
    "daemon/test_lifecycles.py": ["short_processes"],
    "stacks/test_unwind_places.py": ["deep_recursion", "signal_handler", "never_returns", "vdso", "plt_stub",
                                     "jit_code", "coroutine", "corrupt", "mutex", "lazy_binding"],
    "stacks/test_unwind_programs.py": ["reach_the_root and (redis or xz or perl)"],
}
STACKS = {
    "kinds/test_reasons.py": ["cpu_limit"],
    "daemon/test_lifecycles.py": ["20_ms", "gcc", "after_an_exec and auto", "reused_pid"],
    "daemon/test_changing_files.py": ["truncated_after", "changed_on_disk and replaced-before",
                                      "containers_file and overlay-long"],
    "stacks/test_unwind_places.py": ["can_fill_the_ring", "larger_than_the_copy", "its_own_stack"],
    "stacks/test_unwind_programs.py": ["reach_the_root", "never_wake", "gdb and perl"],
}
# Each step is slow to emulate, and the host's own tests cover x86-64.
STEPS = {"stacks/test_unwind_steps.py": ["every_instruction"]}


def choose(*groups: dict[str, list[str]]) -> str:
    files = dict.fromkeys(name for group in groups for name in group)
    tests = [f"({Path(name).name} and {part})" for group in groups for name, parts in group.items() for part in parts]
    return f"{' '.join(files)} -k '{' or '.join(tests)}'"


# What to run with the usual hook, on each architecture, and then with each of the other hooks.
QUICK = ({"amd64": choose(CORE, STACKS), "arm64": choose(CORE, STEPS)}, "kinds/test_offcpu.py -k two_lengths")
# Other files may import what a guest lacks.
FULL = (dict.fromkeys(["amd64", "arm64"], "$(grep -l mark.guest */test_*.py) -k 'not suspend'"),
        "kinds/test_offcpu.py daemon/test_whole_host.py")


def pytest(report: str, arguments: str, **variables: str) -> str:
    """A line of a job's script. A failure does not stop the later lines, but fails the job."""
    settings = "".join(f"{name}={value} " for name, value in variables.items())
    options = f"-v --tb short --color no --durations 8 --junitxml /ebprofd/out/{report}.xml"
    return f"{settings}python3 -m pytest {options} {arguments} || status=1\n"


def script(*lines: str) -> str:
    return "".join([*lines, "exit ${status:-0}"])


def kernel_script(usual: str, others: str) -> str:
    return script("cd tests/e2e\n", FIND_HOOKS, pytest("$usual", f"-m guest {usual}", EBPROFD_RESUME_HOOK="$usual"),
                  "for hook in $others; do\n", pytest("$hook", f"-m guest {others}", EBPROFD_RESUME_HOOK="$hook"),
                  "done\n")


def kernel_jobs(usual: dict[str, str], others: str) -> dict[str, Job]:
    jobs = {f"{version}-{each}": Job(version, Machine(each), kernel_script(usual[each], others), timeout_s=TIMEOUT_S)
            for version, each in GUESTS}
    jobs["5.10-amd64"] = Job("5.10", Machine("amd64"), script(pytest("refusal", "tests/vm/guest/test_old_kernel.py")))
    return jobs


def suspend_jobs() -> dict[str, Job]:
    """A guest in counted time does not come through a suspend to RAM, so these keep the host's clock."""
    lines = script(pytest("suspend", "tests/e2e/daemon/test_machine.py -k suspend"))
    return {f"suspend-{each}": Job("6.12", Machine(each, counted_time=False), lines) for each in ("amd64", "arm64")}


def systemd_job(version: str, test: str, extra: list[Path], **variables: str) -> Job:
    lines = script(pytest(test, f"tests/vm/guest/test_{test}.py", **variables), "journalctl --boot >out/journal\n")
    machine = Machine("amd64", memory_mb=3072)
    return Job(version, machine, lines, systemd=True, extra=extra, timeout_s=TIMEOUT_S)


def static_job(version: str, architecture: str) -> Job:
    lines = script(pytest("static", "tests/packages/test_static.py -k 'not debian_11'"),
                   pytest("lockdown", "tests/vm/guest/test_lockdown.py"))
    return Job(version, Machine(architecture), lines, extra=list(BUILD.glob("release/*.tar.gz")))


def package_jobs() -> dict[str, Job]:
    packages = [*BUILD.glob("ebprofd_*.deb"), *BUILD.glob("release/*x86_64.tar.gz")]
    return {
        "service": replace(systemd_job("6.1", "service", packages), kernel_arguments="ipv6.disable=1"),
        "podman": systemd_job("6.12", "podman", []),
        "static-amd64": static_job("6.1", "amd64"),
        "static-arm64": static_job("6.12", "arm64"),
    }


def kubernetes_jobs() -> dict[str, Job]:
    image = BUILD / "ebprofd-image.tar"
    return {
        "image": systemd_job("6.12", "image", [image]),
        "node-host": systemd_job("6.1", "kubernetes", [image, *tools.kubernetes()], NODE="host"),
        "node-container": systemd_job("6.12", "kubernetes", [image, *tools.kubernetes()], NODE="container"),
    }


SUITES: dict[str, Callable[[], dict[str, Job]]] = {
    "gate": lambda: {name: kernel_jobs(*QUICK)[name] for name in GATE},
    "kernels": lambda: kernel_jobs(*QUICK),
    "kernels-full": lambda: kernel_jobs(*FULL) | suspend_jobs(),
    "packages": package_jobs,
    "kubernetes": kubernetes_jobs,
}


def run_job(name: str, job: Job, results: Path) -> bool:
    out, log = BUILD / "vm" / name, BUILD / "vm" / f"{name}.log"
    out.parent.mkdir(exist_ok=True)
    began = time.monotonic()
    with log.open("w") as console:
        passed = guests.run(job, out, console) == 0
    for report in out.glob("*.xml"):
        shutil.copy(report, results / f"vm.{name}.{report.name}")
    if not passed:
        print("\n".join(log.read_text(errors="replace").splitlines()[-SHOWN_LINES:]))
        if not any(re.search("<failure|<error", report.read_text()) for report in out.glob("*.xml")):
            (results / f"vm.{name}.boot.xml").write_text(ENDED_EARLY)
    print(f"{name}: {'passed' if passed else 'FAILED'} in {time.monotonic() - began:.0f} s; see {log}", flush=True)
    return passed


def fetch(suite: str) -> None:
    for job in SUITES[suite]().values():
        images.root_disk(job.machine.architecture, job.systemd)


def run(suite: str, only: str, results: Path) -> int:
    jobs = {name: job for name, job in SUITES[suite]().items() if re.search(only, name)}
    if not jobs:
        raise Problem(f"no guest of the suite {suite} has a name like {only}")
    results.mkdir(parents=True, exist_ok=True)
    for stale in (path for name in jobs for path in results.glob(f"vm.{name}.*")):
        stale.unlink()
    for architecture in sorted({job.machine.architecture for job in jobs.values()}):
        guests.make(architecture, "guest-programs")

    # A guest in counted time has one thread, and the others are mostly asleep.
    with ThreadPoolExecutor(int(os.environ.get("VM_JOBS") or len(os.sched_getaffinity(0)))) as pool:
        passed = list(pool.map(lambda name: run_job(name, jobs[name], results), jobs))
    counted = subprocess.call([sys.executable, CHECKOUT / "tests/runner/run.py", "--results", results, "sum",
                               *(f"vm.{name}." for name in jobs)])
    return 0 if all(passed) and counted == 0 else 1
