"""The unwinder against the true stack, after every instruction of a program (see tests/workloads/unwind/stepper.c)."""

import json
import subprocess

import pytest

from support import PATIENCE_S, ROOT, workload

OBSTACLES = ROOT / "tests/workloads/obstacles.c"


def count_steps(*command, flags):
    run = subprocess.run([workload("stepper"), *flags, *command], capture_output=True, text=True, timeout=PATIENCE_S)
    print(run.stderr, run.stdout)
    assert run.returncode == 0
    counts = json.loads(run.stdout)
    assert counts["steps"] > 1000
    return counts


def step(*command, flags=("-w",)):
    counts = count_steps(*command, flags=flags)
    assert counts["copies"]["wrong"] == counts["chains"]["wrong"] == 0
    return counts


def whole(counts):
    return counts["copies"]["root"] / counts["steps"]


@pytest.mark.guest
def test_every_instruction_has_its_true_stack():
    assert whole(step(workload("obstacles"), "wait")) == 1


@pytest.mark.guest
def test_a_chain_of_frame_pointers_is_true_or_marked():
    counts = step(workload("obstacles-fp"), "wait")
    assert whole(counts) == 1
    assert counts["chains"]["root"] > 100


@pytest.mark.guest
def test_the_dynamic_loader_from_its_first_instruction():
    assert whole(step(workload("obstacles"), flags=("-n", "30000"))) == 1


@pytest.mark.parametrize("compiler, flags", [
    ("clang", "-fuse-ld=lld"),
    ("gcc", "-fuse-ld=mold -no-pie"),
    ("gcc", "-fcf-protection -Wl,-z,ibtplt"),
    ("gcc", "-static -s"),
    ("gcc", "-fno-asynchronous-unwind-tables -g -gz"),
])
def test_each_way_of_building(compile_c, compiler, flags):
    assert whole(step(compile_c("obstacles", OBSTACLES, *flags.split(), compiler=compiler), "wait")) == 1


@pytest.mark.parametrize("compiler, flags, least", [
    ("musl-gcc", "-s", 0.98),
    ("musl-gcc", "-static -s", 0.8),
    ("gcc", "-m32", 0.9),
    ("gcc", "-fno-asynchronous-unwind-tables", 0.9),
    ("gcc", "-fno-asynchronous-unwind-tables -fno-omit-frame-pointer -s", 0.8),
    ("gcc", "-fno-asynchronous-unwind-tables -s", 0),
])
def test_code_that_lacks_tables_is_true_or_marked(compile_c, compiler, flags, least):
    assert whole(step(compile_c("obstacles", OBSTACLES, *flags.split(), compiler=compiler), "wait")) >= least


def test_the_assembly_of_gmp(compile_c):
    program = compile_c("bignum", """
        #include <gmp.h>
        #include <signal.h>
        int main(void)
        {
                mpz_t a, b, c;
                mpz_inits(a, b, c, NULL);
                for (int round = 0; round < 2; round++) {
                        if (round)
                                raise(SIGWINCH);
                        mpz_fac_ui(a, 200);
                        mpz_ui_pow_ui(b, 7, 200);
                        mpz_mul(c, a, b);
                        mpz_tdiv_q(c, c, b);
                        mpz_sqrt(c, a);
                }
        }""", "-lgmp")
    assert whole(step(program)) > 0.97


def test_stripped_go_in_leaves_and_prologues(tmp_path, monkeypatch):
    monkeypatch.setenv("GODEBUG", "asyncpreemptoff=1")
    (tmp_path / "main.go").write_text("""
        package main
        import ("fmt"; "runtime"; "sort"; "syscall")
        func fib(n int) int {
                if n < 2 { return n }
                return fib(n-1) + fib(n-2)
        }
        func main() {
                runtime.LockOSThread()
                for round := 0; ; round++ {
                        if round == 10 { syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGWINCH) }
                        words := []string{fmt.Sprint(fib(6)), fmt.Sprint(round), "a"}
                        sort.Strings(words)
                }
        }""")
    subprocess.run(["go", "build", "-ldflags=-s -w", "main.go"], cwd=tmp_path, check=True)
    counts = step(tmp_path / "main", flags=("-w", "-n", "10000"))
    assert whole(counts) > 0.9
    assert counts["chains"]["root"] > counts["steps"] / 4


def test_node_in_compiled_code_and_built_in_functions():
    """Not every stack is true: V8 replaces a return address when it moves a running function to a higher tier."""
    script = """
        const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
        const work = () => fib(6) + [5, 3, 8, 1].map(x => ({ x })).sort((a, b) => a.x - b.x)[0].x;
        for (let round = 0; ; round++) {
                if (round == 20000) process.kill(process.pid, "SIGWINCH");
                work();
        }"""
    counts = count_steps("node", "--single-threaded", "-e", script, flags=("-w", "-n", "20000"))
    assert counts["copies"]["wrong"] <= 0.001 * counts["steps"] and whole(counts) > 0.9
