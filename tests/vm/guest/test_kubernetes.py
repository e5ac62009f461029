"""The Helm chart on a real cluster, beside a busy pod. With NODE=container, the node is itself a container."""

import gzip
import json
import os
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from cluster import NODE_ADDRESS, NODE_NAME, START_TIMEOUT_S, ask, create_namespace, start_cluster
from profiles import read_windows
from shell import EXTRA, PAUSE, pyroscope_stand_in, sh, until

CHART = "/ebprofd/packaging/chart"
DIRECTORY = Path("/var/lib/ebprofd/profiles")
WORK = ("shop", "checkout", "worker", "busy", "_start", "main", "busy_outer", "busy_inner")
BUSY_POD = {
    "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "checkout", "namespace": "shop"},
    "spec": {"automountServiceAccountToken": False, "containers": [{"name": "worker", "image": "localhost/busy:1"}]},
}


def ready_pod():
    for pod in json.loads(ask("/api/v1/namespaces/profiling/pods"))["items"]:
        if any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", [])):
            return pod
    return None


@pytest.fixture(scope="module")
def pushed():
    start_cluster(EXTRA / "ebprofd-image.tar", in_container=os.environ.get("NODE") == "container")
    with pyroscope_stand_in(NODE_ADDRESS) as (url, requests):
        yield url, requests


@pytest.fixture(scope="module")
def pod(pushed):
    create_namespace("profiling")
    create_namespace("shop")
    ask("/api/v1/namespaces/profiling/secrets", {"metadata": {"name": "token"}, "stringData": {"token": "secret"}})
    # An emulated CPU is too slow for the limits that suit a real one.
    sh(f"""helm install ebprofd {CHART} --namespace profiling --disable-openapi-validation \
           --set config.interval=10s,serve.tokenSecret=token \
           --set push.url={pushed[0]},push.tokenSecret=token,push.tenant=7 \
           --set resources.limits.cpu=2,push.resources.limits.cpu=2""")
    ask("/api/v1/namespaces/shop/pods", BUSY_POD)
    return until(ready_pod, "the daemon's pod to be ready", START_TIMEOUT_S, pause_s=2)


def test_the_busy_pods_stacks_are_named_under_its_pod_and_namespace(pod):
    def is_whole(window):
        own = window.folded().where("shop", "busy")
        print(window.path.name, window.kinds["cpu"]["lost"], own)
        return own.total >= 20 and own.share(*WORK[:-1]) > 0.9

    # While it reads the cluster's large programs, an emulated daemon falls behind, and marks stacks as truncated.
    window = until(lambda: next(filter(is_whole, read_windows(DIRECTORY)[-1:]), None), "whole stacks of the busy pod",
                   pause_s=4)
    assert window.folded().weight(*WORK)
    assert window.folded("offcpu").weight(*WORK[:4], "busy_sleeper", PAUSE, "[sleeping]")
    assert window.metadata["host"] == NODE_NAME


def test_nothing_is_privileged_and_nothing_has_restarted(pod):
    assert [each["name"] for each in pod["spec"]["containers"]] == ["ebprofd", "serve", "push"]
    for container in pod["spec"]["containers"]:
        assert not container["securityContext"].get("privileged")
        assert container["securityContext"]["readOnlyRootFilesystem"]
    assert {each["restartCount"] for each in ready_pod()["status"]["containerStatuses"]} == {0}
    for pid in sh("pgrep --exact ebprof").split():
        status = Path(f"/proc/{pid}/status").read_text()
        assert "CapBnd:\t0000000000000000" in status and "Uid:\t65532\t" in status


def test_serve_answers_on_the_pods_address_to_its_token_alone(pod):
    url = f"http://{pod['status']['podIP']}:6480/debug/pprof/profile?seconds=5"
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(url)
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": "Bearer secret"})) as answer:
        assert b"busy_inner" in gzip.decompress(answer.read())


def test_push_sends_the_pod_and_keeps_its_cursor_on_the_node(pod, pushed):
    until(lambda: any(b"shop/worker" in body for _, body in pushed[1]), "a push of the busy pod", START_TIMEOUT_S)
    for headers, _ in pushed[1]:
        assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer secret", "7")
    until(Path("/var/lib/ebprofd/push/cursor").exists, "the cursor")


def test_the_plain_manifest_is_the_charts_and_the_server_takes_it(pod):
    manifest = Path("/ebprofd/packaging/ebprofd.yaml")
    made = sh(f"helm template ebprofd {CHART} --namespace kube-system")
    assert manifest.read_text().partition("\n")[2].split() == made.split(), "run `make manifest`"
    sh(f"kubectl create --dry-run=server --validate=strict --filename {manifest}")
