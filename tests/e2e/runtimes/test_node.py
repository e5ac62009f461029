"""Node."""

from jits import WORKLOADS, advice, profile


def test_node_is_whole_and_named(spawn, ebprofd, map_of, tmp_path):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    node = spawn("node", *flags, WORKLOADS / "hot.js", 1, cwd=tmp_path)
    map_of(node.ready().pid)
    cpu = profile(ebprofd, node).folded()
    assert cpu.share("[truncated]") < 0.05, cpu.where("[truncated]")
    assert cpu.share("_start", "node::Start", "work (hot.js)_[j]", "bake (hot.js)_[j]") > 0.7, cpu


def test_node_is_named_from_its_jitdump(ebprofd, tmp_path):
    script = "function bake(n) { let s = 0; for (let i = 0; i < n; i++) s += Math.sqrt(i); return s }" \
             "function oven() { while (process.cpuUsage().user < 700000) bake(3e6) } oven()"
    (tmp_path / "oven.js").write_text(script)
    node = ["node", "--perf-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining", "oven.js"]
    cpu = ebprofd("--cpu", "-F", 999, "--", "env", "-C", tmp_path, *node).finish().folded()
    assert cpu.share("oven (oven.js)_[j]", "bake (oven.js)_[j]") > 0.5, cpu
    assert cpu.share("[unknown]_[j]") < 0.05, cpu.where("[unknown]_[j]")


def test_node_without_a_map_is_told_the_flag(spawn, ebprofd):
    window = profile(ebprofd, spawn("node", WORKLOADS / "hot.js", 0.3).ready())
    assert "--perf-basic-prof" in advice(window)
