"""ebprof push --protocol otlp against a stand-in for a collector on loopback."""

import time

import pytest
from otlp import Collector
from pyroscope import encode, write_window
from reports import ebprof

CONTAINER_ID = "ab" * 32
APP = {"process": "app"}


@pytest.fixture
def server():
    with Collector().start() as server:
        yield server
        server.shutdown()
        assert server.violations == []


def push(server, directory, *arguments, status=0):
    return ebprof("push", directory, "--url", server.url, "--protocol", "otlp", "--once", *arguments,
                  status=status).stderr


def test_resources_attributes_and_types_follow_the_conventions(server, tmp_path):
    pod = {"namespace": "shop", "pod": "web-0", "container": "web", "process": "node", "pid": "7", "tid": "8",
           "thread": "main", "cgroup": f"/kubepods/crio-{CONTAINER_ID}.scope"}
    write_window(tmp_path, time.time_ns() - 10**10, cpu=[(("main", "work"), pod, 3)],
                 offcpu=[(("main", "[sleeping]"), APP | {"state": "sleeping"}, 70)])
    push(server, tmp_path, "--label", "region=eu")

    cpu, offcpu = sorted(server.profiles, key=lambda profile: profile.types, reverse=True)
    assert cpu.labels == {
        "service.name": "shop/web", "host.name": "box", "container.id": CONTAINER_ID, "process.pid": "7",
        "process.executable.name": "node", "process.linux.cgroup": pod["cgroup"], "container.name": "web",
        "k8s.pod.name": "web-0", "k8s.namespace.name": "shop", "region": "eu"}
    assert cpu.types == ["samples/count", "cpu/nanoseconds"] and offcpu.types == ["off_cpu/nanoseconds"]
    assert cpu.samples == [(("main/native", "work/native"), {"thread.name": "main", "thread.id": "8"}, 3)]
    assert [(own["state"], weight) for _, own, weight in offcpu.samples] == [("sleeping", 70_000)]


def test_a_split_window_arrives_whole_and_once(server, tmp_path):
    samples = [((f"f{index}",), APP | {"pid": str(index % 3)}, index + 1) for index in range(100)]
    write_window(tmp_path, time.time_ns() - 10**10, cpu=samples)
    statuses = iter([None, 429, None, 502, None, 504])
    server.fault = lambda _: next(statuses, None)
    push(server, tmp_path, "--max-samples", 30)
    assert len(server.arrivals) == 4 + 3
    assert sorted((stack, weight) for profile in server.profiles for stack, _, weight in profile.samples) == sorted(
        ((f"{stack[0]}/native",), weight) for stack, _, weight in samples)


@pytest.mark.parametrize("status, body, words", [
    (500, encode((1, 13), (2, b"it broke")), "HTTP 500 it broke"),
    (200, encode((1, encode((1, 2), (2, b"too old")))), "rejected 2 of the profiles: too old")])
def test_other_errors_and_a_partial_success_are_reported_and_not_retried(server, tmp_path, status, body, words):
    write_window(tmp_path, time.time_ns() - 10**10, cpu=[(("main",), APP, 1)])
    server.fault, server.fault_body = lambda _: status, body
    server.answer_headers = {"Content-Type": "application/x-protobuf"}
    assert words in push(server, tmp_path, status=1)
    push(server, tmp_path)
    assert len(server.arrivals) == 1
