"""Kubernetes with one node, inside the guest: etcd, the control plane, containerd and the kubelet."""

import json
import os
import secrets
import shlex
import ssl
import urllib.request
from pathlib import Path

from shell import EXTRA, busy_image, sh, until

STATE = Path("/run/cluster")
# The API server refuses to advertise loopback. The guest has no network, so this address leads nowhere else.
NODE_ADDRESS = "192.0.2.1"
SERVER = "https://127.0.0.1:6443"
NODE_NAME = "node-1"
START_TIMEOUT_S = 300

CONTAINERD_CONFIG = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/sandbox:1"
cni = {{ bin_dir = "/usr/lib/cni" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = {systemd} }}
"""

# As kind does it: the node has its own PIDs, mounts and cgroup root.
ENTER_CONTAINER = """
echo +cpu +cpuset +hugetlb +io +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/node
echo $$ >/sys/fs/cgroup/node/cgroup.procs
exec unshare --cgroup bash -ec "$0"
"""
SET_UP_CONTAINER = """
umount /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /sys/fs/cgroup/init
echo $$ >/sys/fs/cgroup/init/cgroup.procs
sed 's/[a-z_]\\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
mount --make-rshared /
"""


def start(name, script):
    (STATE / f"{name}.sh").write_text(script)
    sh(f"systemd-run --quiet --unit {name} -p Delegate=yes -E GOGC=400 -E PATH bash -e {STATE}/{name}.sh")


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def ask(path, body=None):
    """Starting kubectl for each request would take much of an emulated CPU."""
    token = (STATE / "tokens").read_text().partition(",")[0]
    request = urllib.request.Request(SERVER + path, body and json.dumps(body).encode(),
                                     {"Authorization": f"Bearer {token}", "Content-Type": "application/json"})
    with urllib.request.urlopen(request, context=ssl.create_default_context(cafile=STATE / "certificate")) as answer:
        return answer.read()


def exists(path):
    try:
        return bool(ask(path))
    except OSError:
        return False


def create_namespace(name):
    ask("/api/v1/namespaces", {"metadata": {"name": name}})
    until(lambda: exists(f"/api/v1/namespaces/{name}/serviceaccounts/default"), "its service account", START_TIMEOUT_S)


def start_control_plane():
    token = secrets.token_hex()
    (STATE / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    # The API server finds no public key in the PKCS #8 file that `req -newkey` would write.
    sh(f"""cd {STATE}; openssl ecparam -name prime256v1 -genkey -noout -out key
           openssl req -x509 -key key -subj /CN=cluster -addext subjectAltName=IP:127.0.0.1 -out certificate""")
    server = {"server": SERVER, "certificate-authority": f"{STATE}/certificate"}
    os.environ["KUBECONFIG"] = str(write_json(STATE / "kubeconfig", {
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
    }))
    start("etcd", f"etcd --data-dir {STATE}/etcd --unsafe-no-fsync")
    # What a cluster of one node can spare is turned off: under emulation, the watch cache alone takes minutes to fill.
    start("apiserver", f"""until kube-apiserver --etcd-servers http://127.0.0.1:2379 --authorization-mode RBAC \
        --advertise-address {NODE_ADDRESS} --service-cluster-ip-range 10.96.0.0/24 --token-auth-file {STATE}/tokens \
        --tls-cert-file {STATE}/certificate --tls-private-key-file {STATE}/key --service-account-issuer test \
        --service-account-key-file {STATE}/key --service-account-signing-key-file {STATE}/key \
        --watch-cache=false --enable-priority-and-fairness=false --disable-admission-plugins TaintNodesByCondition \
        --kubelet-preferred-address-types InternalIP; do sleep 1; done""")
    until(lambda: exists("/readyz"), "the API server", START_TIMEOUT_S, pause_s=1)
    client = f"--kubeconfig {STATE}/kubeconfig --leader-elect=false --secure-port 0"
    start("controllers", f"kube-controller-manager {client} --controllers daemonset,serviceaccount")
    start("scheduler", f"kube-scheduler {client}")


def start_node(in_container):
    # The first by name is used, and podman has one there too.
    write_json(Path("/etc/cni/net.d/00-pods.conflist"), {"cniVersion": "0.4.0", "name": "pods", "plugins": [
        {"type": "ptp", "ipam": {"type": "host-local", "subnet": "198.51.100.0/24", "routes": [{"dst": "0.0.0.0/0"}]}},
    ]})
    (STATE / "containerd.toml").write_text(CONTAINERD_CONFIG.format(systemd=json.dumps(not in_container)))
    write_json(STATE / "kubelet.json", {
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "cgroupDriver": "cgroupfs" if in_container else "systemd", "makeIPTablesUtilChains": False,
        "runtimeRequestTimeout": f"{START_TIMEOUT_S}s",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "tlsCertFile": f"{STATE}/certificate", "tlsPrivateKeyFile": f"{STATE}/key",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    })
    node = f"""
        containerd --config {STATE}/containerd.toml &
        until [ -e {STATE}/images-loaded ]; do sleep 1; done
        kubelet --config {STATE}/kubelet.json --kubeconfig {STATE}/kubeconfig --node-ip {NODE_ADDRESS} \
            --hostname-override {NODE_NAME} &
        wait"""
    if in_container:
        scripts = shlex.join([ENTER_CONTAINER, SET_UP_CONTAINER + node])
        node = f"exec unshare --mount --pid --mount-proc --fork bash -ec {scripts}"
    start("node", node)


def start_cluster(image, in_container):
    os.environ["PATH"] += f":{EXTRA}"
    STATE.mkdir()
    sh(f"modprobe -a dummy overlay veth; ip link add node type dummy; ip address add {NODE_ADDRESS}/24 dev node; "
       "ip link set node up")
    start_control_plane()
    start_node(in_container)
    until(Path("/run/containerd/containerd.sock").exists, "containerd")
    for archive in (image, busy_image("busy"), busy_image("sandbox", "sleep")):
        sh(f"ctr --namespace k8s.io images import {archive}")
    (STATE / "images-loaded").touch()
