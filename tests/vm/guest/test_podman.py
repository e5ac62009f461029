"""Labels and targets by name, with real containers."""

import pytest

from shell import busy_image, sh, until
from support import Daemon

RUN = "podman --runtime crun run --detach --network none"


@pytest.fixture(scope="module", autouse=True)
def image():
    sh(f"modprobe overlay; podman load --quiet --input {busy_image('busy')}")
    yield
    sh("podman rm --all --force --time 0")


def work_of(name, window):
    return window.folded().weight(name, "busy", "_start", "main", "busy_outer", "busy_inner")


@pytest.mark.parametrize("manager", ["systemd", "cgroupfs"])
def test_a_container_keeps_its_name_and_its_functions_after_it_is_removed(manager, tmp_path):
    with Daemon("--cpu", "--interval", "1d", "--group-by", "container,process", directory=tmp_path) as daemon:
        daemon.started()
        sh(f"{RUN} --cgroup-manager {manager} --name brief localhost/busy:1; sleep 2; podman rm --force --time 0 brief")
        assert work_of("brief", daemon.cut()), daemon.folded().where("busy")
        assert daemon.folded().where("busy_outer").roots == {"brief"}


def test_a_container_is_a_target_by_name_across_restarts(tmp_path):
    sh(f"{RUN} --name wanted localhost/busy:1; {RUN} --name other localhost/busy:1")
    with Daemon("--cpu", "--container", "wanted", "--group-by", "container,process", directory=tmp_path) as daemon:
        daemon.started()
        until(lambda: work_of("wanted", daemon.cut()), "the container's stacks")
        sh("podman restart --time 0 wanted")
        daemon.cut()
        until(lambda: work_of("wanted", daemon.cut()), "its stacks after the restart")
        assert daemon.folded().roots == {"wanted"}


def test_a_unit_is_a_target_by_name_across_restarts(tmp_path):
    sh("systemd-run --quiet --unit wanted /ebprofd/build/vm/bin/busy")
    with Daemon("--cpu", "--unit", "wanted", "--group-by", "unit,process", directory=tmp_path) as daemon:
        daemon.started()
        sh("systemctl restart wanted")
        daemon.cut()
        until(lambda: work_of("wanted.service", daemon.cut()), "the unit's stacks after the restart")
        sh("systemctl stop wanted")
        assert daemon.folded().roots == {"wanted.service"}
