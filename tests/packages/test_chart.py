"""What Helm makes of the chart's optional parts."""

import subprocess
import sys

import yaml

from support import ROOT


def template(*settings):
    return subprocess.run([sys.executable, ROOT / "tests/vm/tools.py", "template", "ebprofd", ROOT / "packaging/chart",
                           *(f"--set={setting}" for setting in settings)], capture_output=True, text=True)


def render(*settings):
    done = template(*settings)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout)}


def containers(made):
    return {each["name"]: each for each in made["DaemonSet"]["spec"]["template"]["spec"]["containers"]}


def test_the_pod_monitor_scrapes_serve_with_its_token():
    made = render("podMonitor.enabled=true", "podMonitor.labels.release=main", "serve.tokenSecret=secret")
    monitor, serve = made["PodMonitor"], containers(made)["serve"]
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]

    assert monitor["metadata"]["labels"]["release"] == "main"
    assert monitor["spec"]["selector"] == made["DaemonSet"]["spec"]["selector"]
    assert endpoint["port"] == serve["ports"][0]["name"] and "--listen=[::]:6480" in serve["command"]
    assert endpoint["authorization"]["credentials"] == {"name": "secret", "key": "token"}
    assert "serve.tokenSecret" in template("podMonitor.enabled=true").stderr


def test_the_alerts_follow_stale_minutes_and_pass_promtool(tmp_path):
    rules = yaml.safe_dump(render("alerts.enabled=true", "staleMinutes=20")["PrometheusRule"]["spec"])
    (tmp_path / "rules.yaml").write_text(rules)
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yaml"], check=True)
    assert "age_seconds > 1200" in rules


def test_push_takes_either_protocol():
    for settings, protocol in ([], "pyroscope"), (["push.protocol=otlp"], "otlp"):
        command = containers(render("push.url=http://collector:4318", *settings))["push"]["command"]
        assert {"--url=http://collector:4318", f"--protocol={protocol}"} <= set(command)
    assert "pyroscope or otlp" in template("push.url=http://collector:4318", "push.protocol=grpc").stderr


def test_seccomp_is_lifted_only_where_it_would_refuse_bpf():
    assert set(render()) == {"ConfigMap", "DaemonSet"}
    assert "seccompProfile" not in containers(render())["ebprofd"]["securityContext"]
    narrow = containers(render("capabilities={BPF,PERFMON,CHECKPOINT_RESTORE}"))
    assert narrow["ebprofd"]["securityContext"]["seccompProfile"] == {"type": "Unconfined"}
    assert "seccompProfile" not in narrow["serve"]["securityContext"]
