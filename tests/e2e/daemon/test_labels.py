"""Labels and targets by name, with real cgroups laid out as the runtimes do, under a cgroup of the test's own.

--cgroup-root makes that cgroup the node's root, as it is where the node is itself a container."""

import secrets
import shutil
import uuid

import pytest
from support import wait_until, workload

GROUPS = ["--cpu", "-F", 499, "--interval", "1d", "--group-by", "namespace,pod,container,unit"]


class Node:
    def __init__(self, cgroup, logs, spawn):
        self.root, self.logs, self.spawn = cgroup.path, logs, spawn
        self.options = [*GROUPS, "--cgroup-root", self.root, "--log-root", logs]

    def start(self, path):
        (self.root / path).mkdir(parents=True, exist_ok=True)
        return self.spawn("sh", "-c", 'echo $$ >"$0" && exec "$@"', self.root / path / "cgroup.procs",
                          workload("split"), 150).ready()

    def end(self, process, path):
        process.close()
        wait_until(lambda: "populated 0" in (self.root / path / "cgroup.events").read_text(), "the cgroup to empty")
        (self.root / path).rmdir()

    def add_container(self, namespace, pod, name):
        """Returns the path of its cgroup."""
        uid, digits = str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{self.root}{pod}")), secrets.token_hex(32)
        (self.logs / f"pods/{namespace}_{pod}_{uid}").mkdir(parents=True, exist_ok=True)
        (self.logs / "containers").mkdir(exist_ok=True)
        (self.logs / f"containers/{pod}_{namespace}_{name}-{digits}.log").symlink_to("gone")
        return f"kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice/cri-containerd-{digits}.scope"

    def remove_all(self):
        (self.root / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self.root / "cgroup.events").read_text(), "the cgroups to empty")
        for path in sorted(self.root.glob("**/"), reverse=True)[:-1]:
            path.rmdir()


@pytest.fixture
def node(cgroup, tmp_path, spawn, cleanup):
    (tmp_path / "log").mkdir()
    node = Node(cgroup, tmp_path / "log", spawn)
    cleanup.callback(node.remove_all)
    return node


def groups(daemon):
    """The labels, from the root, under which the workload was seen; a missing one has a frame in brackets."""
    return {tuple(frame for frame in stack[:4] if not frame.startswith("[")) for stack in
            daemon.folded().where("work").stacks}


@pytest.mark.parametrize("prefix", [[], ["unshare", "--cgroup"]], ids=["host", "cgroup-namespace"])
def test_containers_keep_their_names_after_they_are_gone(ebprofd, node, prefix):
    old = node.add_container("shop", "web-0", "app")
    old_process = node.start(old)
    daemon = ebprofd(*node.options, "--cgroup", "/", prefix=prefix)
    new = node.add_container("batch", "job-1", "step")
    for path, process in [(old, old_process), (new, node.start(new)), ("a.service", node.start("a.service"))]:
        process.go()
        node.end(process, path)
    shutil.rmtree(node.logs)

    assert groups(daemon.stop()) == {("shop", "web-0", "app", old.rpartition("/")[2]),
                                     ("batch", "job-1", "step", new.rpartition("/")[2]), ("a.service",)}


def run_until_seen(daemon, process):
    """A cgroup joins the target a moment after it is made."""
    wait_until(lambda: process.go() and daemon.cut().folded().weight("work"), "samples of the new cgroup")


def test_a_unit_is_followed_through_a_restart(ebprofd, node):
    name = f"test-{secrets.token_hex(8)}"
    path = f"system.slice/{name}.service"
    first, other = node.start(path), node.start(f"system.slice/other-{name}.service")
    daemon = ebprofd(*node.options, "--unit", name)
    other.go()
    run_until_seen(daemon, first)
    node.end(first, path)
    daemon.cut()
    run_until_seen(daemon, node.start(path))
    assert groups(daemon.stop()) == {(f"{name}.service",)}


@pytest.mark.parametrize("flag", ["--pod", "--container"])
def test_a_pod_and_its_container_are_followed_through_a_restart(ebprofd, node, flag):
    name = f"test-{secrets.token_hex(8)}"
    path = node.add_container("shop", name, name)
    first, other = node.start(path), node.start(node.add_container("shop", "other", "other"))
    daemon = ebprofd(*node.options, flag, f"shop/{name}" if flag == "--pod" else name)
    other.go()
    run_until_seen(daemon, first)
    node.end(first, path)
    daemon.cut()
    run_until_seen(daemon, node.start(node.add_container("shop", name, name)))
    assert {labels[:3] for labels in groups(daemon.stop())} == {("shop", name, name)}


def test_a_container_is_found_by_the_start_of_its_id(ebprofd, launch, node):
    digits = secrets.token_hex(31)
    wanted, _ = node.start(f"docker/{digits}00"), node.start(f"docker/{digits}01")
    assert "give more digits" in launch(*node.options, "--container", digits[:12]).finish(1).log

    daemon = ebprofd(*node.options, "--container", digits + "00")
    wanted.go()
    assert groups(daemon.stop()) == {(digits[:12],)}


def test_a_cgroup_that_is_not_there_gets_cause_and_cure(bpf, launch, node, tmp_path):
    assert "/proc/PID/cgroup" in launch(*node.options, "--cgroup", "missing").finish(1).log
    assert "no cgroup v2 hierarchy" in launch("--cgroup-root", tmp_path, "--cgroup", "missing").finish(1).log
