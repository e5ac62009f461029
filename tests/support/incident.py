"""Makes up windows whose profiles and single events agree, and one incident told in them."""

import collections
import subprocess
from pathlib import Path

from serving import NOON, RATE_HZ, write_window
from support import BUILD

US = 10**6
PERIOD_US = US // RATE_HZ
WAIT, RUN, SAMPLE = 0, 1, 4
HAS_SAMPLES_WAITS_AND_WAKERS = 7

Thread = collections.namedtuple("Thread", "process pid thread tid pod")


class Recording:
    """One window. Times are microseconds since NOON."""

    def __init__(self, start_s: int, end_s: int) -> None:
        self.start_s, self.end_s = start_s, end_s
        self.contexts = {}
        self.lines = []
        self.weights = {"cpu": collections.Counter(), "offcpu": collections.Counter()}

    def context(self, thread: Thread, stack: str, **labels: str | None) -> tuple[int, object]:
        labels = {key: str(value) for key, value in (thread._asdict() | labels).items() if value}
        key = (thread, stack, tuple(labels.items()))
        if key not in self.contexts:
            self.contexts[key] = len(self.contexts)
            self.lines.append("\t".join([f"X {thread.pid} {thread.tid}", stack, *map("=".join, labels.items())]))
        return self.contexts[key], key

    def event(self, kind: int, start: int, end: int, context: int, waker: int = -1, weight: int = 0) -> None:
        start, end = NOON * US + start, NOON * US + end
        self.lines.append(f"E {kind} 0 {start} {end} {end} {context} -1 {waker} {weight}")

    def wait(self, thread, start, end, stack, reason, activity="stalled", object=None, waker=None):
        """A waker is a thread and its stack."""
        context, key = self.context(thread, f"{stack};[sleeping]", state="sleeping", activity=activity, reason=reason,
                                    object=object)
        self.event(WAIT, start, end, context, self.context(*waker)[0] if waker else -1)
        for second in range(start // US, (end - 1) // US + 1):
            self.weights["offcpu"][second, key] += min(end, (second + 1) * US) - max(start, second * US)

    def work(self, thread, start, end, stack, is_one_run=False):
        context, key = self.context(thread, stack, activity="running")
        if is_one_run:
            self.event(RUN, start, end, context)
        for time in range(start + PERIOD_US // 2, end, PERIOD_US):
            self.event(SAMPLE, time, time, context, weight=1)
            self.weights["cpu"][time // US, key] += 1

    def write(self, directory: Path) -> Path:
        start, end = NOON + self.start_s, NOON + self.end_s
        metadata = write_window(directory, start, end, **{
            kind: [(NOON + second, dict(labels), stack, weight)
                   for (second, (_, stack, labels)), weight in sums.items()]
            for kind, sums in self.weights.items()})
        coverage = f"C {start * US} {end * US} {HAS_SAMPLES_WAITS_AND_WAKERS} {PERIOD_US} 1000 0"
        with metadata.with_suffix(".events").open("wb") as file:
            subprocess.run([BUILD / "tools/write_events", "web-1"], input="\n".join([coverage, *self.lines, ""]),
                           text=True, stdout=file, check=True)
        return metadata


WORKERS = [Thread("shop", 100, f"worker-{index}", 101 + index, "front") for index in range(2)]
SPARES = [Thread("shop", 100, "spare", 110 + index, "front") for index in range(3)]
AUDITOR = Thread("auditor", 200, "auditor", 200, "back")
CRON = Thread("cron", 300, "cron", 300, None)
# worker-0 waits from 12:00:12.200 to .500 for a lock, which the auditor holds while it waits for the disk.
STALL = (12_200_000, 12_500_000)


def serve_requests(recording, worker, second):
    """Each 100 ms: 20 ms of work, 10 ms for the database, and 70 ms idle."""
    for start in range(second * US, (second + 1) * US, 100_000):
        if worker == WORKERS[0] and STALL[0] <= start < STALL[1]:
            continue
        recording.work(worker, start, start + 20_000, "main;serve;render")
        recording.wait(worker, start + 20_000, start + 30_000, "main;serve;fetch_cart;recv", "network",
                       object="tcp 10.0.0.7:5432")
        recording.wait(worker, start + 30_000, start + 100_000, "main;next_request;accept", "network", "idle")


def record_incident(start_s, end_s):
    recording, start, end = Recording(start_s, end_s), start_s * US, end_s * US
    for second in range(start_s, end_s):
        for worker in WORKERS:
            serve_requests(recording, worker, second)
    for thread in *SPARES, CRON:
        recording.wait(thread, start, end, "main;nap;nanosleep", "timer", "idle")
    if not start <= STALL[0] < end:
        recording.wait(AUDITOR, start, end, "main;rest;nanosleep", "timer", "idle")
        return recording

    recording.wait(WORKERS[0], *STALL, "main;serve;audit;flock", "lock", object="/srv/ledger",
                   waker=(AUDITOR, "main;close_books;unlock_ledger"))
    recording.wait(AUDITOR, start, 12_000_000, "main;rest;nanosleep", "timer", "idle")
    recording.work(AUDITOR, 12_000_000, 12_240_000, "main;close_books;add_up", is_one_run=True)
    recording.wait(AUDITOR, 12_240_000, 12_490_000, "main;close_books;save;fdatasync", "disk", object="/srv/books")
    recording.wait(AUDITOR, 12_500_000, end, "main;rest;nanosleep", "timer", "idle")
    return recording


def write_incident(directory):
    """Twenty seconds in two windows."""
    for start_s in 0, 10:
        record_incident(start_s, start_s + 10).write(directory)
    return directory
