"""Commands and conditions, for tests that have a whole guest to themselves."""

import contextlib
import hashlib
import http.server
import io
import json
import re
import subprocess
import tarfile
import threading
import time
from pathlib import Path

PROGRAMS = Path("/ebprofd/build/vm/bin")
EXTRA = Path("/ebprofd/build/vm/extra")
# The kernel has several names for a system call without arguments.
PAUSE = re.compile(r"__(do|x64)_sys_pause_\[k\]")


def sh(command, stdin=None):
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def succeeds(command):
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0


def until(condition, what, timeout_s=120, pause_s=0.5):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what}"
        time.sleep(pause_s)
    return result


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def busy_image(name, *arguments):
    """An archive as `docker save` writes. Its one program is at a path that the host does not have."""
    layer = tar_of({"busy": (PROGRAMS / "busy").read_bytes()})
    config = {"architecture": "amd64", "os": "linux", "config": {"Entrypoint": ["/busy", *arguments], "User": "1234"},
              "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    manifest = [{"Config": "config.json", "RepoTags": [f"localhost/{name}:1"], "Layers": ["layer.tar"]}]
    path = Path(f"/tmp/{name}.tar")
    path.write_bytes(tar_of({"layer.tar": layer, "config.json": json.dumps(config).encode(),
                             "manifest.json": json.dumps(manifest).encode()}))
    return path


@contextlib.contextmanager
def pyroscope_stand_in(address):
    """Takes anything, and yields its URL and the (headers, body) of each request. The protocol is tested elsewhere."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/proto")
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.HTTPServer((address, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{address}:{server.server_port}", requests
        server.shutdown()
