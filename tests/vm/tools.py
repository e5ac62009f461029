"""Kubernetes and Helm, which Debian lacks, from conda-forge. As a program, this runs Helm."""

import os
import shutil
import sys
from pathlib import Path

from cache import Problem, cached
from debian import output_of

KUBERNETES_PACKAGES = ["kubernetes-server=1.34", "kubernetes-client=1.34", "kubernetes-node=1.34", "etcd"]
KUBERNETES_PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kubelet"]


def programs(name: str, packages: list[str], names: list[str]) -> list[Path]:
    def fill(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise Problem(f"{name} comes from conda-forge; install micromamba")
        prefix = folder / "prefix"
        output_of("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", *packages)
        for each in names:
            shutil.copy(prefix / "bin" / each, folder)
        shutil.rmtree(prefix)

    return [cached(name, (packages, names), fill) / each for each in names]


def helm() -> Path:
    return programs("helm", ["kubernetes-helm=4"], ["helm"])[0]


def kubernetes() -> list[Path]:
    return [*programs("kubernetes", KUBERNETES_PACKAGES, KUBERNETES_PROGRAMS), helm()]


if __name__ == "__main__":
    try:
        os.execv(shutil.which("helm") or helm(), ["helm", *sys.argv[1:]])
    except Problem as problem:
        sys.exit(str(problem))
