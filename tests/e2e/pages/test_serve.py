"""`ebprof serve` on directories whose contents are known, with no daemon."""

import base64
import contextlib
import http.client
import json
import os
import re
import resource
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from pictures import read_frames
from serving import NOON, Server, write_four_minutes, write_window
from support import EBPROF, PATIENCE_S, wait_until

MAX_CONNECTIONS = 64


@pytest.fixture
def directory(tmp_path):
    return write_four_minutes(tmp_path / "profiles")


@pytest.fixture
def serve(cleanup, directory):
    return lambda *arguments: cleanup.enter_context(Server(directory, *arguments))


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret:token\r\n")
    return tmp_path / "token"


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


def refusal(*arguments):
    result = subprocess.run([EBPROF, "serve", *arguments], capture_output=True, text=True, timeout=PATIENCE_S)
    return result.returncode, result.stderr


def is_closed(client):
    try:
        return client.recv(1, socket.MSG_DONTWAIT) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def test_range_kind_and_labels_choose_the_profile(serve):
    server = serve()
    answers = {
        "": "db;main;query 900\ndb;main;vacuum 200\nshop;main;render 2400\n",
        "since=2026-03-01T12:00:50Z&until=2026-03-01T12:01:10Z": "db;main;query 100\nshop;main;render 200\n",
        "kind=offcpu": "db;main;fsync;[sleeping] 1500000\n",
        "where=pod%3Dfront&group_by=pod,process": "front;shop;main;render 2400\n",
    }
    assert {query: server.text(f"/profile.folded?{query}") for query in answers} == answers
    assert set(json.loads(server.text("/api/labels"))) == {"process=shop", "process=db", "pod=front", "pod=back"}


def test_diff_of_two_ranges_is_per_second(serve):
    frames = read_frames(serve().text(f"/flame.svg?base_until={NOON + 120}&since={NOON + 180}"))
    assert frames[("shop", "main", "render")].figures.startswith("100 ms/s → 200 ms/s, +100%")
    assert frames[("db", "main", "query")].figures.startswith("50 ms/s → 50 ms/s, ±0%")


def test_timeline_tells_gaps_and_spikes(serve):
    timeline = json.loads(serve().text(f"/api/timeline?until={NOON + 240}&where=process%3Ddb"))
    points = {point["start"] // 1000 - NOON: point for point in timeline["points"]}
    assert sum(point["weight"] for point in points.values()) == 1100
    assert [second for second, point in points.items() if point["spike"]] == [210]
    assert [second for second, point in points.items() if not point["covered"]] == list(range(120, 180))


def test_a_bad_request_is_told_why(serve):
    server = serve()
    for path, status, words in [
        ("/flame.svg?kind=heat", 400, "no 'heat'"),
        ("/flame.svg?since=soon", 400, "'soon' is not a time"),
        ("/flame.svg?since=1m&until=2m", 400, "earlier than"),
        ("/flame.svg?where=shop", 400, "LABEL=VALUE"),
        ("/flame.svg?snice=1m", 400, "unknown argument 'snice'"),
        ("/flame.svg?kind=locks", 404, "cpu, offcpu"),
        ("/flame.svg?where=pod%3Dnone", 404, "those labels"),
        (f"/flame.svg?until={NOON - 60}", 404, "no window in that time"),
        ("/debug/pprof/goroutine", 404, "no such profile"),
        ("/debug/pprof/profile?seconds=0", 400, "from 1 to 600"),
        ("/debug/pprof/profile?seconds=601", 400, "from 1 to 600"),
        ("/debug/pprof/profile?seconds=-1", 400, "not a length of time"),
        ("/debug/pprof/profile?seconds=1", 503, "no ebprofd writes"),
    ]:
        response = server.ask(path)
        assert (response.status, words in response.body.decode()) == (status, True), (path, response.body)
    assert server.ask("/", "POST").status == 405
    assert server.ask("/healthz", "HEAD").status == 200


def test_metrics_pass_promtool_and_count_every_window(serve, directory):
    server = serve()
    now = int(time.time())
    for start, lost in (now - 50, {"map_full": 3}), (now - 40, {"map_full": 4, 'odd"cause\n': 1}), (now - 30, {}):
        write_window(directory, start, start + 10, lost, cpu=[(start, {"process": "db"}, "[lost]", 10)])

    subprocess.run(["promtool", "check", "metrics"], input=server.text("/metrics"), text=True, check=True)
    metrics = server.metrics()
    assert 20 <= metrics["ebprofd_last_window_age_seconds"] <= time.time() - (now - 20)
    assert metrics.items() >= {
        "ebprofd_windows_total": 4,
        "ebprofd_recorded_seconds_total": 90,
        "ebprofd_cpu_seconds_total": 1,
        "ebprofd_resident_memory_bytes": 20 << 20,
        'ebprofd_lost_weight_total{kind="cpu"}': 8,
        'ebprofd_lost_weight_total{kind="offcpu"}': 0,
        'ebprofd_lost_weight_by_cause_total{kind="cpu",cause="map_full"}': 7,
        'ebprofd_whole_stacks_ratio{kind="cpu"}': 0.98,
        'ebprofd_named_frames_ratio{kind="cpu"}': 0.95,
    }.items()


def test_an_empty_directory_is_healthy_until_asked_for_a_recent_window(cleanup, tmp_path):
    server = cleanup.enter_context(Server(tmp_path))
    subprocess.run(["promtool", "check", "metrics"], input=server.text("/metrics"), text=True, check=True)
    assert [server.ask(path).status for path in ("/", "/healthz", "/healthz?max_age=1h")] == [200, 200, 503]

    start = int(time.time()) - 660
    write_window(tmp_path, start, start + 60, cpu=[(start, {"process": "db"}, "main", 1)])
    assert [server.ask(f"/healthz?max_age={age}").status for age in ("1h", "5m")] == [200, 503]


def test_a_token_is_needed_for_all_but_health(serve, token_file):
    server = serve("--token-file", token_file)
    for path in "/", "/metrics", "/flame.svg", "/api/summary", "/debug/pprof/profile", "/absent":
        assert server.ask(path).status == 401
    assert server.ask("/").getheader("WWW-Authenticate").startswith("Basic")
    assert server.ask("/healthz").status == 200

    for token, status in ("s3cret:token", 200), ("s3cret:toke", 401), ("s3cret:tokens3cret:token", 401), ("", 401):
        for header in f"Bearer {token}", "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode():
            assert server.ask("/metrics", Authorization=header).status == status


def test_it_does_not_start_when_it_would_be_open_by_mistake(tmp_path, token_file):
    (tmp_path / "empty").write_text("\n")
    # The directory is looked for after these checks and before listening, so no port is opened whatever happens.
    for arguments, status, words in [
        (["--listen", ":6480"], 2, "give --token-file FILE, or --no-auth"),
        (["--listen", "[::]:6480"], 2, "give --token-file FILE, or --no-auth"),
        (["--listen", ":6480", "--no-auth"], 1, "nowhere"),
        (["--listen", ":6480", "--token-file", token_file], 1, "nowhere"),
        (["--token-file", tmp_path / "empty"], 1, "is empty"),
        (["--token-file", tmp_path / "absent"], 1, "No such file"),
        (["--tls-cert", tmp_path / "empty"], 2, "both"),
        (["--listen", "localhost"], 2, "ADDRESS:PORT"),
    ]:
        result = refusal(tmp_path / "nowhere", *arguments)
        assert result[0] == status and words in result[1], result


def test_a_port_in_use_is_explained(serve, directory):
    status, message = refusal(directory, "--listen", f"127.0.0.1:{serve().port}")
    assert status == 1 and "already in use" in message


def test_foreign_hosts_and_sites_are_refused(serve):
    server = serve("--allow-host", "profiles.example.com")
    for host, status in ("localhost:9000", 200), ("Profiles.Example.com", 200), ("rebound.example.com", 403):
        assert server.ask("/metrics", Host=host).status == status
    assert server.ask("/debug/pprof/profile", Sec_Fetch_Site="cross-site").status == 403
    assert server.ask("/", Sec_Fetch_Site="cross-site").status == 200


def test_tls(serve, directory, tmp_path):
    certificate, key = make_certificate(tmp_path, "own")
    server = serve("--tls-cert", certificate, "--tls-key", key)
    assert server.ask("/healthz", tls=ssl.create_default_context(cafile=certificate)).body == b"ok\n"
    with pytest.raises(ConnectionError):
        server.ask("/healthz")

    other_key = make_certificate(tmp_path, "other")[1]
    status, message = refusal(directory, "--listen", "0", "--tls-cert", certificate, "--tls-key", other_key)
    assert status == 1 and "its own key" in message


def test_nothing_outside_the_directory_is_served(serve, directory, tmp_path):
    start = NOON + 86400
    outside = write_window(tmp_path / "outside", start, start + 60, cpu=[(start, {"process": "private"}, "main", 1)])
    server = serve()
    for path in "/../outside", f"/%2e%2e/outside/{outside.parent.name}/{outside.name}", f"/{outside}", "/2026-03-01/":
        assert server.ask(path).status == 404

    day = directory / outside.parent.name
    day.symlink_to(outside.parent)
    assert "private" not in server.text("/profile.folded")
    day.unlink()
    day.mkdir()
    for file in outside.parent.iterdir():
        (os.link if file == outside else os.symlink)(file, day / file.name)
    assert "private" not in server.text("/profile.folded")

    for file in outside.parent.iterdir():
        file.rename(day / file.name)
    assert "private" in server.text("/profile.folded")


def test_a_query_past_the_memory_limit_is_refused(serve, directory):
    start = NOON + 300
    write_window(directory, start, start + 60,
                 cpu=[(start, {"process": "big"}, f"{index:01000}", 1) for index in range(3000)])
    server = serve("--max-memory", "16M")
    response = server.ask("/flame.svg")
    assert response.status == 422 and b"raise --max-memory" in response.body
    assert server.ask(f"/flame.svg?until={start}").status == 200
    assert serve().ask("/flame.svg").status == 200


def test_a_small_profile_with_too_large_an_answer_is_refused(serve, directory):
    start, callers = NOON + 300, ";".join(["x" * 1000] * 100)
    write_window(directory, start, start + 60,
                 cpu=[(start, {"process": "deep"}, f"{callers};leaf{index}", 1) for index in range(100)])
    path = f"/profile.folded?since={start}"
    response = serve("--max-memory", "16M").ask(path)
    assert response.status == 422 and b"the answer is larger than 4" in response.body
    assert len(serve().text(path).splitlines()) == 100


def test_a_picture_that_runs_out_of_memory_is_an_error_and_not_a_part(serve, directory, cleanup):
    start, callees = NOON + 300, ";".join(["x" * 1000] * 100)
    write_window(directory, start, start + 60,
                 cpu=[(start, {"process": "deep"}, f"root{index};{callees}", 1) for index in range(300)])
    path, server = f"/flame.svg?since={start}", serve()
    assert len(serve().ask(path).body) > 8 * 2**20

    connection = cleanup.enter_context(contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)))
    connection.request("GET", "/healthz")
    connection.getresponse().read()
    used_kib = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
    resource.prlimit(server.pid, resource.RLIMIT_DATA, (used_kib * 2**10 + 6 * 2**20,) * 2)
    connection.request("GET", path)
    response = connection.getresponse()
    assert (response.status, response.read()) == (500, b"Cannot allocate memory\n")


def test_connections_are_limited_in_number_and_in_time(serve, cleanup):
    server = serve()
    clients = [cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port)))
               for _ in range(MAX_CONNECTIONS + 1)]
    wait_until(lambda: is_closed(clients[-1]), "the connection past the limit to be closed")
    assert not any(map(is_closed, clients[:-1]))

    def trickle():
        try:
            clients[0].send(b"G")
        except ConnectionError:
            return all(map(is_closed, clients))

    wait_until(trickle, "slow and idle clients to be dropped")
    wait_until(lambda: len(os.listdir(f"/proc/{server.pid}/task")) == 2, "their threads to end")
    assert server.ask("/healthz").status == 200
    assert server.ask("/", Padding="x" * 40000).status == 431


def test_it_ends_cleanly_on_sigterm_with_a_client_connected(serve):
    server = serve()
    with socket.create_connection(("127.0.0.1", server.port)):
        server.signal(signal.SIGTERM)
        assert server.wait() == 0
