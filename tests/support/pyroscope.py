"""A stand-in for Pyroscope that enforces its published rules, and windows to send to it. None of the product's code."""

import gzip
import json
import re
import ssl
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable

PUSH_PATH = "/push.v1.PusherService/Push"
MAX_SAMPLES = 16_000
MAX_PROFILE_BYTES = 4 << 20
MAX_LABELS = 30
MAX_LABEL_VALUE_BYTES = 2048
BYTES_PER_SECOND = 4 << 20
BURST_BYTES = 2 << 20
MAX_AGE_S = 3600
MAX_AHEAD_S = 600
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")

Sample = tuple[tuple[str, ...], dict[str, str], int]


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def decode(data: bytes) -> dict[int, list[Any]]:
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        if tag & 7 == 1:
            fields[tag >> 3].append(int.from_bytes(data[at:at + 8], "little"))
            at += 8
            continue
        value, at = read_varint(data, at)
        assert tag & 7 == 0 or tag & 7 == 2 and at + value <= len(data), "malformed protocol buffer"
        fields[tag >> 3].append(data[at:at + value] if tag & 7 else value)
        at += value if tag & 7 else 0
    return fields


def numbers(field: list[Any]) -> list[int]:
    """A repeated field, packed or not."""
    found = []
    for item in field:
        at = 0
        while isinstance(item, bytes) and at < len(item):
            value, at = read_varint(item, at)
            found.append(value)
        found += [item] if isinstance(item, int) else []
    return found


def last(field: list[Any]) -> Any:
    return field[-1] if field else 0


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def encode(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields)


@dataclass
class Profile:
    labels: dict[str, str]
    types: list[str]
    time_ns: int
    size: int
    samples: list[Sample]
    period_type: str = ""

    @classmethod
    def parse(cls, labels: dict[str, str], data: bytes) -> "Profile":
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        fields = decode(data)
        strings = [text.decode() for text in fields[6]]
        functions = {last(item[1]): strings[last(item[2])] for item in map(decode, fields[5])}
        locations = {last(item[1]): [functions[last(decode(line)[1])] for line in item[4]]
                     for item in map(decode, fields[4])}
        types = [f"{strings[last(item[1])]}/{strings[last(item[2])]}" for item in map(decode, fields[1])]
        assert strings[0] == "" and 0 not in functions and 0 not in locations, "IDs start at 1"
        assert types and fields[11], "a profile needs sample types and a period type"

        samples = []
        for item in map(decode, fields[2]):
            assert len(numbers(item[2])) == len(types), "a value for each sample type"
            stack = tuple(name for location in numbers(item[1]) for name in locations[location])[::-1]
            own = {strings[last(label[1])]: strings[last(label[2])] for label in map(decode, item[3])}
            samples.append((stack, own, numbers(item[2])[0]))
        period = decode(last(fields[11]))
        return cls(labels, types, last(fields[9]), len(data), samples,
                   f"{strings[last(period[1])]}/{strings[last(period[2])]}")

    def validate(self) -> None:
        assert NAME.fullmatch(self.labels.get("__name__", "")), "invalid metric name"
        assert self.labels.get("service_name"), "service name is not provided"
        assert self.size <= MAX_PROFILE_BYTES and len(self.samples) <= MAX_SAMPLES, "the profile is too large"
        assert not any("-" in name for name in self.types), "a sample type contains -"
        assert -MAX_AHEAD_S <= time.time() - self.time_ns / 1e9 <= MAX_AGE_S, "outside the ingestion window"
        # The labels of a sample become labels of its series.
        for own in {tuple(own.items()) for _, own, _ in self.samples}:
            labels = self.labels | dict(own)
            assert len(labels) <= MAX_LABELS, "too many labels"
            for name, value in labels.items():
                assert NAME.fullmatch(name) and len(value.encode()) <= MAX_LABEL_VALUE_BYTES, f"invalid label {name}"


def parse_request(body: bytes) -> list[Profile]:
    profiles = []
    for series in map(decode, decode(body)[1]):
        pairs = [(last(pair[1]).decode(), (last(pair[2]) or b"").decode()) for pair in map(decode, series[1])]
        assert len(dict(pairs)) == len(pairs), "duplicate label name"
        profiles += [Profile.parse(dict(pairs), last(decode(sample)[1])) for sample in series[2]]
    assert profiles, "no profiles received"
    for profile in profiles:
        profile.validate()
    return profiles


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    server: "Pyroscope"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, text = self.server.take(self, body)
        self.send_response(status)
        for name, value in (self.server.answer_headers | {"Content-Length": str(len(text))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_: Any) -> None:
        pass


class Pyroscope(ThreadingHTTPServer):
    """Refuses connections until start(). `fault` may answer in its place, with a status; a broken rule is kept.
    As the real one does, it limits and stores each series by itself, and of those with equal labels and time it keeps
    one and answers 200 to all."""

    path = PUSH_PATH
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault: Callable[[list[Profile]], int | None] = lambda profiles: None
        self.required_headers: dict[str, str] = {}
        self.answer_headers: dict[str, str] = {}
        self.profiles: list[Profile] = []
        self.arrivals: list[float] = []
        self.violations: list[str] = []
        self.fault_body = b'{"message":"as the test wishes"}'
        # Many senders cannot help passing the limit, and then get 429. For a lone one that is a broken rule.
        self.is_shared = False
        self.max_series: int | None = None
        self.rate_limited = 0
        self.paid_until = 0.0
        self.stored: set[tuple[object, int]] = set()
        self.lock = threading.Lock()

    def start(self, tls: ssl.SSLContext | None = None) -> "Pyroscope":
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def take(self, request: Handler, body: bytes) -> tuple[int, bytes]:
        self.arrivals.append(time.monotonic())
        if request.path != self.path:
            return 404, b"not found"
        if any(request.headers[name] != value for name, value in self.required_headers.items()):
            return 401, b"who are you?"
        try:
            profiles = self.parse(request, body)
        except (AssertionError, LookupError, UnicodeError, OSError, ValueError) as error:
            self.violations.append(repr(error))
            return 400, repr(error).encode()
        if status := self.fault(profiles):
            return status, self.fault_body
        with self.lock:
            return max(map(self.store, profiles))

    def parse(self, request: Handler, body: bytes) -> list[Profile]:
        assert request.headers["Content-Type"] == "application/proto", "unknown content type"
        return parse_request(body)

    def charge(self, size: int) -> bool:
        now = time.monotonic()
        paid_until = max(self.paid_until, now) + size / BYTES_PER_SECOND
        if paid_until - now <= BURST_BYTES / BYTES_PER_SECOND:
            self.paid_until = paid_until
            return True
        self.rate_limited += 1
        self.violations += ["rate limit exceeded"] * (not self.is_shared)
        return False

    def store(self, profile: Profile) -> tuple[int, bytes]:
        series = (tuple(sorted(profile.labels.items())), tuple(profile.types))
        if not self.charge(profile.size):
            return 429, b'{"code":"resource_exhausted","message":"push rate limit (4.0 MiB) exceeded"}'
        if self.max_series and len({known for known, _ in self.stored} | {series}) > self.max_series:
            return 429, b'{"code":"resource_exhausted","message":"Maximum active series limit exceeded"}'
        if (series, profile.time_ns // 10**6) not in self.stored:
            self.stored.add((series, profile.time_ns // 10**6))
            self.profiles.append(profile)
        return 200, b""

    def weights(self,
                key: Callable[[Profile], object] = lambda item: item.time_ns // 10**9 * 10**9) -> dict[object, int]:
        """By default, by the second in which their window starts."""
        found: Counter[object] = Counter()
        for profile in list(self.profiles):
            found[key(profile)] += sum(weight for _, _, weight in profile.samples)
        return dict(found)

    def handle_error(self, *_: Any) -> None:
        """Clients hang up on purpose here."""


def encode_pprof(samples: list[Sample], kind: str, start_ns: int) -> bytes:
    strings = {"": 0}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    name, unit, factor = {"alloc": ("alloc_space", "bytes", 1), "locks": ("delay", "nanoseconds", 1000)}.get(
        kind, (kind, "nanoseconds", 1000))
    time_type = encode((1, text(name)), (2, text(unit)))
    counted = kind == "cpu"
    fields: list[tuple[int, int | bytes]] = [(1, encode((1, text("samples")), (2, text("count"))))] * counted
    fields += [(1, time_type), (11, time_type), (12, 10**7 if counted else 1), (9, start_ns), (10, 10**9)]
    for stack, labels, weight in samples:
        fields.append((2, encode(*[(1, text(name)) for name in reversed(stack)],
                                 *([(2, weight), (2, weight * 10**7)] if counted else [(2, weight * factor)]),
                                 *[(3, encode((1, text(key)), (2, text(value)))) for key, value in labels.items()])))
    for index in {text(name) for stack, _, _ in samples for name in stack}:
        fields += [(4, encode((1, index), (4, encode((1, index))))), (5, encode((1, index), (2, index)))]
    return gzip.compress(encode(*fields, *[(6, value.encode()) for value in strings]), 1)


def write_window(directory: Path, start_ns: int, host: str = "box", **kinds: list[Sample]) -> Path:
    """A window of one second. Returns its metadata's path."""
    stem = time.strftime(f"%Y-%m-%d/%Y%m%dT%H%M%S.{start_ns // 10**6 % 1000:03}Z", time.gmtime(start_ns // 10**9))
    (directory / stem).parent.mkdir(parents=True, exist_ok=True)
    for kind, samples in kinds.items():
        (directory / f"{stem}.{kind}.pb.gz").write_bytes(encode_pprof(samples, kind, start_ns))
    totals = {kind: {"total": sum(weight for _, _, weight in samples)} for kind, samples in kinds.items()}
    (directory / "draft").write_text(json.dumps(
        {"format": 1, "start_ns": start_ns, "end_ns": start_ns + 10**9, "host": host, "kinds": totals}))
    return (directory / "draft").rename(directory / f"{stem}.json")
