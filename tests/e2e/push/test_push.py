"""ebprof push against a strict stand-in for Pyroscope on loopback."""

import base64
import json
import random
import signal
import ssl
import subprocess
import threading
import time

import pytest
from pyroscope import Pyroscope, write_window
from support import EBPROF, PATIENCE_S, wait_until, workload

APP = {"process": "app"}


@pytest.fixture
def server():
    with Pyroscope() as server:
        yield server
        if server.arrivals:
            server.shutdown()
        assert server.violations == []


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "profiles").mkdir()
    return tmp_path / "profiles"


@pytest.fixture
def push_once(server, directory):
    def run(*arguments, status=0):
        result = subprocess.run([EBPROF, "push", directory, "--url", server.url, "--once", *arguments],
                                capture_output=True, text=True, timeout=PATIENCE_S)
        assert result.returncode == status, result.stderr
        return result.stderr

    return run


@pytest.fixture
def push(server, directory, spawn, cleanup, tmp_path):
    log = tmp_path / "push.log"

    def start(*arguments):
        return spawn(EBPROF, "push", directory, "--url", server.url, *arguments,
                     stderr=cleanup.enter_context(log.open("a")))

    start.wait_for_log = lambda text: wait_until(lambda: text in log.read_text(), f"'{text}' in {log}")
    return start


def ago(seconds):
    return (time.time_ns() // 10**9 - seconds) * 10**9


def write_windows(directory, count, first_ns=None):
    """Returns each window's weight by its start."""
    first_ns = first_ns or ago(100)
    weights = {first_ns + index * 10**9: index + 1 for index in range(count)}
    for start_ns, weight in weights.items():
        write_window(directory, start_ns, cpu=[(("main", "work"), APP, weight)])
    return weights


def in_turn(*statuses):
    rest = iter(statuses)
    return lambda profiles: next(rest, None)


def test_each_service_and_kind_is_a_series(server, directory, push_once):
    pod = {"namespace": "shop", "pod": "web-0", "unit": "crio-1.scope", "process": "node", "pid": "7", "thread": "t"}
    write_window(directory, ago(10), offcpu=[(("main", "[sleeping]"), APP, 70)], cpu=[
        (("main", "a"), pod | {"container": "web"}, 1),
        (("main", "a"), pod | {"container": "web", "pid": "8"}, 2),
        (("main", "b"), pod | {"container": "0123456789ab"}, 4),
        (("main", "c"), {"process": "redis-server", "container": "cache"}, 8),
        (("main", "d"), {"process": "nginx", "unit": "nginx.service"}, 16),
        (("main", "e"), {"process": "vim", "unit": "session-3.scope"}, 32),
        (("kthread",), {"process": "kworker/u8:1"}, 64),
        (("kthread",), {"process": "ksoftirqd/3"}, 128),
        (("[lost]",), {}, 256)])
    server.start()
    push_once("--label", "region=eu")

    assert server.weights(lambda profile: (profile.labels["__name__"], profile.labels["service_name"])) == {
        ("process_cpu", "shop/web"): 3, ("process_cpu", "shop/node"): 4, ("process_cpu", "cache"): 8,
        ("process_cpu", "nginx.service"): 16, ("process_cpu", "vim"): 32, ("process_cpu", "kworker"): 64,
        ("process_cpu", "ksoftirqd"): 128, ("process_cpu", "unknown"): 256, ("offcpu", "app"): 70_000}
    web = next(profile for profile in server.profiles if profile.labels["service_name"] == "shop/web")
    assert web.labels == {"__name__": "process_cpu", "service_name": "shop/web", "host": "box", "region": "eu"}
    assert web.types == ["samples/count", "cpu/nanoseconds"]
    assert web.samples == [(("main", "a"), {"namespace": "shop", "pod": "web-0", "container": "web",
                                            "process": "node"}, 3)]


def test_a_real_daemons_windows_arrive_with_their_weights(server, directory, push, ebprofd, spawn):
    server.start()
    push()
    target = spawn(workload("split"), 200).ready()
    daemon = ebprofd("--cpu", "--offcpu", "--wall", "-p", target.pid, "--interval", "1s", directory=directory)
    target.go()
    daemon.cut()
    daemon.stop()

    expected = {"process_cpu": daemon.folded().total, "offcpu": daemon.folded("offcpu").total * 1000,
                "wall": daemon.folded("wall").total * 1000}
    wait_until(lambda: server.weights(lambda profile: profile.labels["__name__"]) == expected, "every kind's weight")
    assert any("sixty" in stack for profile in server.profiles for stack, _, _ in profile.samples)


def test_options_choose_what_is_sent(server, directory, push_once):
    write_window(directory, ago(10), offcpu=[(("wait",), APP, 1)],
                 cpu=[(("a",), APP | {"thread": "one", "pid": "1"}, 2), (("b",), APP | {"pid": "2"}, 4)])
    server.start()
    push_once("--kind", "cpu", "--where", "pid=1", "--keep-label", "thread", "--label", "service_name=mine")
    assert [(profile.labels["service_name"], profile.samples) for profile in server.profiles] == [
        ("mine", [(("a",), APP | {"thread": "one"}, 2)])]


def test_a_window_past_every_limit_arrives_whole(server, directory, push_once):
    many = [((f"f{index // 200}", f"g{index % 200}"), APP, 1) for index in range(17_000)]
    long = [((f"{index}{'x' * 5000}",), {"process": "long"}, 1) for index in range(900)]
    write_window(directory, ago(10), cpu=many + long)
    server.start()
    push_once()
    assert sorted(stack for profile in server.profiles for stack, _, _ in profile.samples) == sorted(
        stack for stack, _, _ in many + long)


def test_windows_wait_out_a_server_that_is_down_and_new_ones_follow(server, directory, push):
    expected = write_windows(directory, 3)
    pusher = push()
    push.wait_for_log("trying again")
    server.start()
    wait_until(lambda: server.weights() == expected, "the windows that waited")

    expected |= write_windows(directory, 1, ago(5))
    # As after the clock was set back.
    expected |= write_windows(directory, 1, ago(900))
    wait_until(lambda: server.weights() == expected, "the new windows")
    pusher.signal(signal.SIGTERM)
    assert pusher.wait() == 0 and server.weights() == expected


def test_408_429_and_5xx_are_retried(server, directory, push_once):
    expected = write_windows(directory, 3)
    server.start().fault = in_turn(408, None, 429, None, 500, 503)
    push_once()
    assert server.weights() == expected
    assert server.arrivals[-1] - server.arrivals[-2] >= 0.5, "the second pause is twice the first"


def test_retry_after_is_obeyed(server, directory, push_once):
    write_windows(directory, 1)
    server.start().fault = in_turn(429)
    server.answer_headers = {"Retry-After": "1"}
    push_once()
    assert server.arrivals[1] - server.arrivals[0] >= 1


def test_a_slow_answer_is_not_waited_for(server, directory, push_once):
    expected = write_windows(directory, 1)
    retried = threading.Event()
    server.start().fault = lambda _: retried.set() if len(server.arrivals) > 1 else retried.wait(PATIENCE_S) and 503
    assert "timed out" in push_once("--timeout", "500ms")
    assert set(server.weights()) == set(expected)


def test_a_refused_window_is_reported_and_not_sent_again(server, directory, push_once):
    expected = write_windows(directory, 3)
    server.start().fault = in_turn(None, 400)
    log = push_once(status=1)

    refused = sorted(directory.glob("*/*.json"))[1]
    assert f"refused {refused.parent.name}/{refused.stem}: HTTP 400" in log and "as the test wishes" in log
    assert server.weights() == {start: weight for start, weight in expected.items() if weight != 2}
    push_once()
    assert len(server.arrivals) == 3


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_in_the_middle_of_a_window_repeats_and_skips_nothing(server, directory, push, push_once, ending):
    starts = [ago(100), ago(50)]
    for start_ns in starts:
        write_window(directory, start_ns, cpu=[((f"{index}{'x' * 3000}",), APP, 1) for index in range(4)])
    server.start().fault = lambda _: 503 if len(server.profiles) == 6 else None
    pusher = push("--max-request-size", "4K")
    push.wait_for_log("trying again")
    pusher.signal(ending)
    pusher.wait()

    server.fault = in_turn()
    push_once("--max-request-size", "4K")
    assert server.weights() == dict.fromkeys(starts, 4)


def test_giving_up_skips_nothing(server, directory, push_once):
    expected = write_windows(directory, 2)
    assert "The next run resumes here" in push_once("--retry-for", "1ms", status=1)
    server.start()
    push_once()
    assert server.weights() == expected


def test_windows_that_the_server_would_refuse_are_reported_and_not_sent(server, directory, push_once):
    write_windows(directory, 2, ago(3700))
    write_windows(directory, 1, ago(-3600))
    write_window(directory, ago(200), cpu=[(("a",), APP, 1)]).write_text("{")
    expected = write_windows(directory, 1)
    server.start()
    log = push_once(status=1)
    assert "skipping 2 windows" in log and "lies in the future" in log and "is not delivered" in log
    assert server.weights() == expected


@pytest.mark.parametrize("flag, text, header", [
    ("--token-file", "\ufeffs3cret\r\n", "Bearer s3cret"),
    ("--basic-auth-file", "me:s3cret:%41\n", "Basic " + base64.b64encode(b"me:s3cret:%41").decode())])
def test_wrong_credentials_cost_no_window(server, directory, push_once, tmp_path, flag, text, header):
    expected = write_windows(directory, 2)
    server.start().required_headers = {"Authorization": header, "X-Scope-OrgID": "shop"}
    secret = tmp_path / "secret"
    secret.write_text(text.replace("s3", "s4"))
    log = push_once(flag, secret, "--tenant", "shop", status=1)
    assert "HTTP 401" in log and "s4cret" not in log and len(server.arrivals) == 1

    secret.write_text(text)
    push_once(flag, secret, "--tenant", "shop")
    assert server.weights() == expected


def test_a_wrong_address_costs_no_window(server, directory, push_once, tmp_path):
    expected = write_windows(directory, 1)
    server.start()
    state = ["--state", tmp_path / "cursor"]
    assert "HTTP 404" in push_once(*state, "--url", server.url + "/grafana", status=1)
    push_once(*state, "--url", server.url + "/")
    assert server.weights() == expected


def test_tls_needs_a_trusted_certificate(server, directory, push_once, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key], check=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    expected = write_windows(directory, 1)
    server.start(tls)

    assert "--ca-file" in push_once(status=1) and not server.arrivals
    push_once("--ca-file", certificate, "--tls-cert", certificate, "--tls-key", key)
    assert server.weights() == expected


@pytest.mark.parametrize("body", [b"Client sent an HTTP request to an HTTPS server.\n",
                                  b"<html>\r\n<head><title>400 The plain HTTP request was sent to HTTPS port</title>"])
def test_plain_http_to_a_tls_port_costs_no_window(server, directory, push_once, body):
    expected = write_windows(directory, 2)
    server.start().fault, server.fault_body = in_turn(400), body
    assert "https://" in push_once(status=1)
    push_once()
    assert server.weights() == expected


def test_too_many_series_is_a_refusal_and_holds_up_nothing(server, directory, push_once):
    for age in 20, 10:
        write_window(directory, ago(age), cpu=[(("a",), {"process": f"app{index}"}, 1) for index in range(6)])
    server.start().max_series = 4
    assert push_once(status=1).count("series limit") == 2
    assert sorted(server.weights().values()) == [4, 4] and len(server.arrivals) == 12


@pytest.mark.parametrize("live, memory", [(False, "alloc_space"), (True, "inuse_space")])
def test_kinds_have_the_ids_that_grafana_knows(server, directory, push_once, live, memory):
    path = write_window(directory, ago(10), alloc=[(("a",), APP, 1)], locks=[(("a",), APP, 1)], cpu=[(("a",), APP, 1)])
    metadata = json.loads(path.read_text())
    metadata["kinds"]["alloc"]["live"] = live
    path.write_text(json.dumps(metadata))
    server.start()
    push_once()
    assert {":".join([item.labels["__name__"], item.types[-1], item.period_type]).replace("/", ":")
            for item in server.profiles} == {"process_cpu:cpu:nanoseconds:cpu:nanoseconds",
                                             f"memory:{memory}:bytes:space:bytes",
                                             "mutex:delay:nanoseconds:contentions:count"}


def test_a_folder_of_hosts_is_followed_and_each_has_its_own_delay(server, directory, push, tmp_path):
    server.start()
    push("--state", tmp_path / "cursor")
    push.wait_for_log("pushing")
    end_ns = time.time_ns()
    for host in "abcdef":
        path = write_window(tmp_path / "new", end_ns - 4 * 10**9, host, cpu=[(("a",), APP, 1)])
        path.write_text(json.dumps(json.loads(path.read_text()) | {"end_ns": end_ns}))
        (tmp_path / "new").rename(directory / host)
    wait_until(lambda: server.weights(lambda profile: profile.labels["host"]) == dict.fromkeys("abcdef", 1), "all")
    assert time.time_ns() - end_ns > 10**9, "the delays are spread over three quarters of a window"


def test_a_thinned_window_is_sent_only_if_its_originals_were_not(server, directory, push_once):
    first, second = write_windows(directory, 2)
    server.start()
    push_once()
    for start_ns, weight in (first, 3), (first + 2 * 10**9, 7):
        path = write_window(directory, start_ns + 10**6, cpu=[(("main", "[thinned]"), APP, weight)])
        thinned = {"level": 1, "first_window_ns": start_ns, "last_window_ns": start_ns + 10**9}
        path.write_text(json.dumps(json.loads(path.read_text()) | {"thinned": thinned}))
    push_once()
    assert server.weights() == {first: 1, second: 2, first + 2 * 10**9: 7}


def test_fifty_hosts_store_each_weight_once_through_limits_lost_answers_and_kills(server, spawn, tmp_path):
    chance, start_ns, recorded = random.Random(1), ago(60), {}
    for index in range(50):
        # Every tenth has a service that is too large for one request.
        samples = [((f"{number}{'x' * 20_000}",), {"process": f"app{number % 2 * (index % 10)}"}, 1 + number)
                   for number in range(6 if index % 10 else 60)]
        write_window(tmp_path / f"host{index}", start_ns, f"host{index}", cpu=samples)
        recorded[f"host{index}"] = sum(weight for _, _, weight in samples)

    def store_and_fail(profiles):
        with server.lock:
            return max(map(server.store, profiles)) and 503 if chance.random() < 0.1 else None

    def start(host):
        return spawn(EBPROF, "push", tmp_path / host, "--url", server.url, "--once", "--retry-for", "10m",
                     stderr=subprocess.DEVNULL)

    server.is_shared, server.fault = True, store_and_fail
    pushers = {host: start(host) for host in recorded}
    server.start()
    wait_until(lambda: len(server.profiles) >= 20, "the first profiles")
    for host in list(recorded)[::2]:
        pushers[host].signal(signal.SIGKILL)
        pushers[host].wait()
        pushers[host] = start(host)
    assert [pusher.wait() for pusher in pushers.values()] == [0] * 50
    assert server.weights(lambda profile: profile.labels["host"]) == recorded


def test_a_cursor_has_one_user_and_replaces_no_other_file(directory, push, push_once, tmp_path):
    write_windows(directory, 1)
    push()
    push.wait_for_log("pushing")
    assert "another `ebprof push`" in push_once(status=1)

    (tmp_path / "notes").write_text("mine")
    assert "is not a cursor" in push_once("--state", tmp_path / "notes", status=1)
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("arguments, words", [
    (["--url", "127.0.0.1:4040"], "http://"),
    (["--url", "file:///nowhere"], "http://"),
    (["--url", "http://me:s3cret@127.0.0.1:4040"], "--basic-auth-file"),
    (["--label", "a-b=c"], "NAME=VALUE"),
    (["--label", "__name__=c"], "NAME=VALUE"),
    ([f"--label=l{index}=x" for index in range(15)], "at most 14"),
    (["--tenant", "a\r\nb: c"], "--tenant"),
    (["--token-file", "a", "--basic-auth-file", "b"], "not both"),
    (["--protocol", "grpc"], "pyroscope or otlp"),
    (["--max-rate", "0"], "--max-rate"),
    (["--group-by", "pid"], "by service")])
def test_a_wrong_call_gets_one_message(push_once, arguments, words):
    log = push_once(*arguments, status=2)
    assert words in log and log.count("\n") == 1 and "s3cret" not in log
