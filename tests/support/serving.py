"""Runs `ebprof serve`, and makes up profile directories whose contents are known exactly."""

import collections
import gzip
import http.client
import json
import re
import subprocess
import time
from pathlib import Path

from support import EBPROF, PATIENCE_S, Process

# 2026-03-01T12:00:00Z
NOON = 1772366400
RATE_HZ = 100
NS = 10**9


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protocol buffer fields, as pairs of a number and an integer or bytes."""
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields)


def pprof(samples, kind, unit, start, end, host="web-1"):
    strings = collections.defaultdict(lambda: len(strings), {"": 0})
    functions = collections.defaultdict(lambda: len(functions) + 1)
    fields = [(1, message((1, strings[kind]), (2, strings["nanoseconds"]))), (9, start * NS), (10, (end - start) * NS)]
    for second, labels, stack, weight in samples:
        tags = [(3, message((1, strings[key]), (2, strings[value]))) for key, value in labels.items()]
        tags.append((3, message((1, strings["second"]), (3, second))))
        frames = [(1, functions[name]) for name in reversed(stack.split(";"))]
        fields.append((2, message(*frames, (2, weight * (NS // RATE_HZ if kind == "cpu" else 1000)), *tags)))
    for name, number in functions.items():
        fields.append((4, message((1, number), (4, message((1, number))))))
        fields.append((5, message((1, number), (2, strings[name]))))
    notes = {"kind": kind, "unit": unit, "group_by": "process", "host": host, "event": "cpu-clock" * (kind == "cpu"),
             "target_type": "host", "whole_share": 0.98, "named_share": 0.95, "rate_hz": RATE_HZ * (kind == "cpu")}
    fields += [(13, strings[f"#ebprofd.{key}={value}"]) for key, value in notes.items()]
    return gzip.compress(message(*fields, *((6, text.encode()) for text in strings)))


def write_window(directory: Path, start: int, end: int, lost: dict[str, int] | None = None, host: str = "web-1",
                 **kinds: list[tuple[int, dict[str, str], str, int]]) -> Path:
    """Each kind is a list of (Unix second, labels, stack, weight). Returns the path of the metadata."""
    stem = directory / time.strftime("%Y-%m-%d/%Y%m%dT%H%M%S.000Z", time.gmtime(start))
    stem.parent.mkdir(parents=True, exist_ok=True)
    figures = {}
    for kind, samples in kinds.items():
        unit = "samples" if kind == "cpu" else "microseconds"
        lines = "".join((f"{labels['process']};" if labels else "") + f"{stack} {weight}\n"
                        for _, labels, stack, weight in samples)
        stem.with_name(f"{stem.name}.{kind}.folded").write_text(lines)
        stem.with_name(f"{stem.name}.{kind}.pb.gz").write_bytes(pprof(samples, kind, unit, start, end, host))
        figures[kind] = {"unit": unit, "total": sum(sample[-1] for sample in samples), "lost": lost or {},
                         "whole_share": 0.98, "named_share": 0.95}
    path = stem.with_name(f"{stem.name}.json")
    path.write_text(json.dumps({
        "format": 1, "version": "0.1.0", "start_ns": start * NS, "end_ns": end * NS, "host": host,
        "kernel": '6.1 "odd\\name"', "target": {"type": "host"}, "event": "cpu-clock", "rate_hz": RATE_HZ,
        "group_by": ["process"], "kinds": figures, "daemon": {"cpu_ns": NS // 4, "rss_bytes": 20 << 20}}))
    return path


def write_four_minutes(directory):
    """Each second, shop has 10 samples in render and db has 5 in query. In the third minute nothing is recorded.
    In the fourth render takes 20, and at 12:03:30 db has 200 in vacuum."""
    shop, db = {"process": "shop", "pod": "front"}, {"process": "db", "pod": "back"}
    for minute in 0, 1, 3:
        start = NOON + 60 * minute
        cpu = [sample for second in range(start, start + 60) for sample in
               [(second, shop, "main;render", 20 if minute == 3 else 10), (second, db, "main;query", 5)]]
        cpu += [(start + 30, db, "main;vacuum", 200)] * (minute == 3)
        write_window(directory, start, start + 60, cpu=cpu, offcpu=[(start, db, "main;fsync;[sleeping]", 500000)])
    return directory


class Server(Process):
    def __init__(self, directory: Path, *arguments: object) -> None:
        super().__init__(EBPROF, "serve", directory, "--listen", "127.0.0.1:0", *arguments, stderr=subprocess.STDOUT)
        self.url, port = re.search(r"(https?://\S+:(\d+))/$", self.read_line()).groups()
        self.port = int(port)

    def ask(self, path, method="GET", tls=None, **headers):
        """Returns the response, with its content as `body`."""
        connection = (http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_S, context=tls) if tls
                      else http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S))
        try:
            connection.request(method, path, headers={key.replace("_", "-"): value for key, value in headers.items()})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def text(self, path: str) -> str:
        response = self.ask(path)
        assert response.status == 200, response.body
        return response.body.decode()

    def metrics(self):
        lines = self.text("/metrics").splitlines()
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}
