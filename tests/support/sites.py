"""Web servers on loopback that run scripts, for tests and benchmarks."""

import contextlib
import shutil
from pathlib import Path

from scripts import SCRIPTS, fetch
from support import BUILD, Cgroup, Process, free_port, wait_for_port, wait_until

FPM_CONFIG = """[global]
error_log = {folder}/fpm.log
[site]
listen = {folder}/fpm.socket
user = root
pm = static
pm.max_children = 2
"""
NGINX_CONFIG = """daemon off; master_process off; user root; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; server {{ listen 127.0.0.1:{port}; location / {{
    fastcgi_pass unix:{folder}/fpm.socket;
    fastcgi_param SCRIPT_FILENAME {folder}/site.php;
    fastcgi_param REQUEST_METHOD $request_method;
    fastcgi_param REQUEST_URI $request_uri;
}} }} }}
"""
# All have the same size, so each request's functions lie where the last one's did.
MODULE = """<?php
class Page{0:02} {{ static function draw{0:02}() {{ for ($i = $sum = 0; $i < 200000; $i++) $sum += $i; echo $sum; }} }}
Page{0:02}::draw{0:02}();
"""
WEBRICK_ENTRIES = ["<main> (site.rb)_[j]", "block in WEBrick::GenericServer#start_thread (server.rb)_[j]",
                   "WEBrick::Utils::TimeoutHandler#watch (utils.rb)_[j]"]


def workers(cgroup: Cgroup) -> list[str]:
    return (cgroup.path / "cgroup.procs").read_text().split()


@contextlib.contextmanager
def fpm(folder, cgroup):
    """FPM behind nginx, with no opcache. Gives the address; only FPM is in the cgroup."""
    port = free_port()
    shutil.copy(SCRIPTS / "site.php", folder)
    for number in range(20):
        (folder / f"module{number}.php").write_text(MODULE.format(number))
    (folder / "fpm.conf").write_text(FPM_CONFIG.format(folder=folder))
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(folder=folder, port=port))
    with (Process(*cgroup.wrap(max(Path("/usr/sbin").glob("php-fpm*")), "-n", "-F", "-R", "-y", folder / "fpm.conf")),
          Process("nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf")):
        wait_for_port(port)
        wait_until((folder / "fpm.socket").exists, "FPM")
        wait_until(lambda: len(workers(cgroup)) == 3, "FPM's workers")
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def webrick(warehouse_port):
    """Gives its PID and its address."""
    port = free_port()
    with Process("/usr/bin/ruby", SCRIPTS / "site.rb", port, warehouse_port) as server:
        wait_for_port(port)
        fetch(f"http://127.0.0.1:{port}/page")
        yield server.pid, f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def kestrel(dotnet, warehouse_port):
    """Gives its PID and its address."""
    port = free_port()
    with Process(dotnet, BUILD / "workloads/dotnet/Taproom.dll", port, warehouse_port,
                 env={"DOTNET_EnableDiagnostics": "0"}) as server:
        yield server.ready().pid, f"http://127.0.0.1:{port}"
