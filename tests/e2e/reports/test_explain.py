"""Idle time is told from stalled, and the first finding is the cause that was planted."""

import re
import shutil
import subprocess

import pytest

import planted
from reports import ebprof, refusal, save
from serving import NOON, write_window
from support import ROOT, workload


def assert_verdicts(run, idle_frames, stalled_frames):
    for activity, frames in ("idle", idle_frames), ("stalled", stalled_frames):
        for frame in frames:
            waits = run.samples.where(frame).blocked()
            assert waits.where(activity=activity).total >= 0.95 * waits.total > 0, (frame, waits.by("evidence"))


@pytest.fixture(scope="module")
def pool(bpf, tmp_path_factory):
    return planted.pool(tmp_path_factory.mktemp("pool"), 12, "--wakers")


def test_of_two_condition_variables_the_stall_is_the_first_finding(pool):
    first = pool.first_cause()
    assert [first[key] for key in ("activity", "reason", "object", "site", "call", "process")] == [
        "stalled", "event", "gate", "beta", "pthread_cond_wait", "pool"]
    assert (first["waker"]["thread"], first["waker"]["site"]) == ("worker", "delta")
    assert first["stack"].index("work") < first["stack"].index("do_job") < first["stack"].index("beta")
    assert 0.7 * first["count"] <= sum(worker["stalls"] for worker in pool.record) <= 1.3 * first["count"]
    assert 6000 < first["max_us"] <= max(worker["longest_us"] for worker in pool.record) + 100
    assert_verdicts(pool, ["alpha", "tick"], ["beta", "delta"])


def test_the_pools_own_record_agrees(pool):
    tids = [worker["tid"] for worker in pool.record]
    for activity in "idle", "stalled":
        assert pool.time_us(activity, tids) >= 0.95 * sum(worker[f"{activity}_us"] for worker in pool.record)
    report = pool.explain("--limit", 0)
    assert report["threads"] == 12 and report["time"]["idle_us"] == pool.samples.where(activity="idle").total
    assert sum(finding["weight_us"] for finding in report["findings"]) == \
        report["time"]["running_us"] + report["time"]["stalled_us"]


def test_the_daemon_ends_with_the_same_screen(pool):
    screen = ebprof("explain", pool.directory).stdout
    assert pool.log.endswith(screen) and len(screen.splitlines()) <= 30
    assert "gate, in pthread_cond_wait\n" in screen and "pool: beta < do_job < work" in screen
    assert re.search(r"^idle: \S+ s in alpha", screen, re.MULTILINE)


def test_a_verdict_shows_its_evidence_and_can_be_overruled(pool):
    assert "idle, because" in ebprof("explain", pool.directory, "--evidence").stdout
    assert "beta" not in {finding["site"] for finding in pool.explain("--idle-in", "^beta$")["findings"]
                          if finding["reason"] == "event"}
    first = pool.explain("--busy-in", "^alpha$")["findings"][0]
    assert (first["site"], first["evidence"]) == ("alpha", "busy-in")


def test_top_ranks_waits_by_site(pool):
    table = ebprof("top", pool.directory, "--kind", "offcpu", "--hide-idle", "--where", "state=sleeping").stdout
    assert re.search(r"\b(alpha|beta|nap|_start|sleeping)\b", table[table.index("\n\n"):])[1] == "beta", table


def test_a_stripped_pool_is_judged_by_its_shape_alone(bpf, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "pool", workload("pool")], check=True)
    run = planted.pool(tmp_path, 12, job_us=3000, program=tmp_path / "pool")
    first = next(finding for finding in run.explain()["findings"] if finding["reason"] == "event")
    stalls = run.samples.where("pthread_cond_wait", activity="stalled").blocked()
    assert first["call"] == "pthread_cond_wait" and first["site"].startswith("[pool+0x")
    assert 0 < stalls.total <= sum(worker["stalled_us"] for worker in run.record)


def test_a_python_servers_slow_dependency_is_named_by_its_address(bpf, tmp_path):
    run = planted.shop(tmp_path, "dependency", 12)
    first = run.first_cause()
    assert (first["reason"], first["object"], first["site"]) == (
        "network", f"tcp 127.0.0.1:{run.record['peer']}", "fetch_cart (shop_server.py)")
    assert_verdicts(run, ["send_mail (shop_server.py)", "sweep (shop_server.py)"], ["fetch_cart (shop_server.py)"])
    threads = run.record["threads"]
    assert run.time_us("stalled", [thread["tid"] for thread in threads]) >= \
        0.95 * sum(thread["stalled_us"] for thread in threads)


def test_a_python_server_that_computes_waits_for_the_gil(bpf, tmp_path):
    assert planted.shop(tmp_path, "gil", 5).first_cause()["reason"] == "gil"


def test_redis_waits_for_fdatasync_on_its_log(bpf, disk_folder):
    run = planted.redis(disk_folder, 1500)
    first = next(finding for finding in run.explain()["findings"] if finding["reason"] not in ("cpu", "running"))
    assert (first["reason"], first["call"], first["site"]) == ("disk", "fdatasync", "flushAppendOnlyFile")
    assert re.fullmatch(rf"{re.escape(str(disk_folder))}/.*\.aof", first["object"])
    assert_verdicts(run, ["bioProcessBackgroundJobs", "epoll_wait"], ["fdatasync"])


def test_a_busy_program_is_explained_by_where_it_runs_and_its_shell_is_not_the_answer(ebprofd):
    daemon = ebprofd("--", "sh", "-c", '(echo; sleep 0.1) | "$0" 300; :', workload("toil")).finish()
    findings = daemon.log[daemon.log.index("time went:"):daemon.log.index("\nidle:")]
    assert "running in toil: spin < toil < main" in findings
    assert "waiting for child processes, whose own time is above" in findings and "the child toil" not in findings


def test_hide_idle_leaves_idle_waits_out_of_folded_text(ebprofd, launch, spawn):
    program = spawn(workload("pool"), 6).ready()
    daemon = ebprofd("--offcpu", "-f", "--hide-idle", "-p", program.pid)
    program.go()
    stacks = daemon.stop().folded("offcpu")
    assert stacks.weight("beta", "[sleeping]") > 100000 > stacks.weight("alpha", "[sleeping]")
    assert "-f" in launch("--hide-idle", "-p", program.pid).finish(2).log


def test_windows_of_the_last_release_are_explained_as_far_as_their_data_goes(tmp_path):
    for left_out in "nothing", "*.pb.gz":
        copy = shutil.copytree(ROOT / "tests/samples/format-1", tmp_path / left_out.strip("*"),
                               ignore=shutil.ignore_patterns(left_out))
        report = planted.explain(copy)
        assert [(finding["reason"], finding["site"], finding["count"]) for finding in report["findings"][:2]] == [
            ("cpu", "sixty", None), ("running", "sixty", None)]
        assert any("no objects" in sentence for sentence in report["not_seen"])


@pytest.mark.parametrize("share, shown", [(5, None), (60, "pipe:[7]")])
def test_a_finding_names_no_object_that_most_of_its_time_did_not_have(tmp_path, share, shown):
    labels, stack = {"process": "db", "reason": "pipe", "activity": "stalled"}, "main;flush;[sleeping]"
    write_window(tmp_path, NOON, NOON + 1, offcpu=[(NOON, labels | {"object": "pipe:[7]"}, stack, share * 1000),
                                                   (NOON, labels, stack, (100 - share) * 1000)])
    assert [(each["object"], each["weight_us"]) for each in planted.explain(tmp_path)["findings"]] == [(shown, 100000)]


def test_another_tools_folded_text_is_explained_or_refused(tmp_path):
    stacks = save(tmp_path, "offcputime.folded",
                  "db;main;commit;fsync;do_syscall_64_[k];io_schedule_[k];schedule_[k] 700\n"
                  "db;main;listen;accept;inet_csk_accept_[k];schedule_[k] 9000\n")
    report = planted.explain(stacks, "--kind", "offcpu")
    assert report["time"] == {"running_us": 0, "stalled_us": 700, "idle_us": 9000}
    assert [(finding["reason"], finding["site"]) for finding in report["findings"]] == [("disk", "commit")]
    assert "--kind" in refusal("explain", stacks)
