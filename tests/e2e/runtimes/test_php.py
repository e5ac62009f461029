"""PHP's frames, on the command line and in FPM's workers."""

import re
import subprocess
from pathlib import Path

import pytest
from scripts import (KERNEL, NATIVE, SCRIPTS, assert_layout, each, fetch, first_finding, functions, line_with, lines_of,
                     play_scene, rooted, script_frames, wait_until_asleep)
from sites import fpm, workers
from warehouse import warehouse

SHOP = SCRIPTS / "shop.php"
MAIN = "{main} (shop.php)_[j]"
each_php = each("php", "EBPROFD_PHPS")


def ask(php, expression):
    return subprocess.check_output([php, "-n", "-r", f"echo {expression};"], text=True)


def opcache(php, jit):
    """It is built in since 8.5."""
    loads = [] if ask(php, "(int)extension_loaded('Zend OPcache')") == "1" else ["-dzend_extension=opcache"]
    return [*loads, "-dopcache.enable_cli=1", "-dopcache.file_update_protection=0", "-dopcache.jit_buffer_size=16M",
            f"-dopcache.jit={jit}"]


@pytest.fixture
def play(php, spawn, ebprofd):
    def run(scene, *options, seconds=0.5, flags=()):
        return play_scene(spawn(php, "-n", *flags, SHOP, scene, seconds), ebprofd, *options)

    return run


@pytest.mark.parametrize("jit", [None, "tracing", "function"])
@each_php
def test_one_stack_runs_from_php_through_c_into_the_kernel(php, play, jit):
    cpu = play("business", seconds=0.8, flags=opcache(php, jit) if jit else []).folded()
    ending = {"php_request_shutdown", "php_module_shutdown", "tsrm_shutdown", "do_exit_[k]"}
    cpu = cpu.select(lambda stack: not ending & set(stack))
    assert rooted(cpu, MAIN).total >= 0.99 * cpu.total > 400, cpu.without(MAIN) + cpu.where("[truncated]")

    def chain(*names):
        wanted = ["{main}", "business", "repeat", "trade", *names]
        return cpu.select(lambda stack: [name.removeprefix("Market\\") for name in functions(stack)] == wanted)

    # An inherited method bears the name of the class that defines it.
    chains = [["Shop::sell"], ["Business::audit"], ["Shop::größe"], ["Shop::rank", "array_map", "price"],
              ["floors", "aisle", "shelf"]]
    for callers in chains + [["Fiber::start", "errand"]] * (ask(php, "PHP_MINOR_VERSION") != "0"):
        assert chain(*callers, "count_up").total, (callers, cpu)
    assert 1.8 < chain("Shop::sell", "count_up").total / chain("Business::audit", "count_up").total < 5
    price = "Market\\price (shop.php)_[j]"
    assert cpu.where(price).share("zend_execute", "array_map (built-in)_[j]", "zend_call_function", price) > 0.9
    assert cpu.weight("Market\\Shop::restock (shop.php)_[j]", "file_get_contents (built-in)_[j]", NATIVE, KERNEL)


@each_php
def test_a_script_that_never_wakes_has_the_stack_of_debug_backtrace(php, spawn, ebprofd):
    shop = spawn(php, "-n", SHOP, "nested").ready()
    own = shop.go()
    wait_until_asleep(shop.pid)
    waits = ebprofd("--offcpu", "-p", shop.pid, "--duration", "0.2s").finish().folded("offcpu")

    [stack] = waits.stacks
    assert len(own) == 6 and functions(stack) == ["{main}", *own, "fgets"] and rooted(waits, MAIN).total


@each_php
def test_lines(play):
    cpu = play("business", "--lines", seconds=0.3).folded()
    assert lines_of(cpu, "Market\\trade") >= {line_with(SHOP, "$shop->sell()"), line_with(SHOP, "$shop->audit()")}
    assert line_with(SHOP, "count_up(60000)") in lines_of(cpu, "Market\\Shop::sell")


@each_php
def test_a_compiled_regular_expression_has_its_callers(play):
    cpu = play("search", seconds=0.3).folded().where("Market\\search (shop.php)_[j]")
    compiled = cpu.where("[unknown]_[j]")
    assert compiled.total > 0.5 * cpu.total
    assert compiled.share("zend_execute", MAIN, "php_pcre_match_impl", re.compile(".*pcre2_jit_match.*")) > 0.9
    assert compiled.share("[truncated]") < 0.1


@each_php
def test_a_deep_stack_is_whole_or_marked(play):
    # On a busy machine this ends only because slow walks are paced.
    cpu = play("deep", seconds=1).folded().where("Market\\count_up (shop.php)_[j]")
    whole, cut = rooted(cpu, MAIN), cpu.where("[truncated]", "[missing PHP frames]")
    assert whole.total and cut.total and whole.total + cut.total == cpu.total
    assert {functions(stack).count("Market\\descend") for stack in whole.stacks} == {501}


@pytest.fixture
def site(tmp_path, cgroup, cleanup):
    return cleanup.enter_context(fpm(tmp_path, cgroup))


def test_varied_requests_in_fpm_have_no_wrong_name(site, cgroup, ebprofd):
    daemon = ebprofd("-F", 999, "-p", ",".join(workers(cgroup)))
    start_ns = cgroup.cpu_ns()
    while cgroup.cpu_ns() - start_ns < 1e9:
        assert fetch(site + "/page") == b"19999900000"
    cpu = daemon.stop().folded().select(lambda stack: script_frames(stack) or "zend_execute" in stack)

    assert rooted(cpu, "{main} (site.php)_[j]").total >= 0.99 * cpu.total > 500, cpu
    drawn = cpu.where(re.compile(".*draw.*"))
    pages = {int(re.search(r"module(\d+)", script_frames(stack)[2])[1]): stack for stack in drawn.stacks}
    assert len(pages) > 15
    assert {tuple(script_frames(stack)) for stack in drawn.stacks} == {
        ("{main} (site.php)_[j]", "render (site.php)_[j]", f"{{main}} (module{number}.php)_[j]",
         f"Page{number:02}::draw{number:02} (module{number}.php)_[j]") for number in pages}


def test_a_slow_dependency_in_fpm_is_the_first_finding(site, cgroup, ebprofd, tmp_path):
    with warehouse() as port:
        (tmp_path / "warehouse-port").write_text(str(port))
        daemon = ebprofd("--cpu", "--offcpu", "-p", ",".join(workers(cgroup)))
        for _ in range(15):
            assert fetch(site + "/order") == b"plenty\n"
        finding = first_finding(daemon.stop().directory)
    assert (finding["activity"], finding["site"]) == ("stalled", "ask_warehouse (site.php)"), finding


@each_php
def test_the_table_agrees_with_the_headers(php):
    def field(name):
        return f"offsetof({name.replace('.', ', ', 1)})"

    fields = {
        "globals_frame": "zend_executor_globals.current_execute_data", "function_file": "zend_op_array.filename",
        "PHP_FRAME_INSTRUCTION": "zend_execute_data.opline", "PHP_FRAME_FUNCTION": "zend_execute_data.func",
        "PHP_FRAME_OBJECT": "zend_execute_data.This.value", "PHP_FRAME_CALL_INFO": "zend_execute_data.This.u1",
        "PHP_FRAME_PREVIOUS": "zend_execute_data.prev_execute_data", "PHP_CLASS_NAME": "zend_class_entry.name",
        "PHP_FUNCTION_NAME": "zend_function.common.function_name", "PHP_FUNCTION_CLASS": "zend_function.common.scope",
        "PHP_INSTRUCTION_LINE": "zend_op.lineno", "PHP_STRING_TYPE": "zend_string.gc.u",
        "PHP_STRING_LENGTH": "zend_string.len", "PHP_STRING_TEXT": "zend_string.val",
        "PHP_GENERATOR_FRAME": "zend_generator.execute_data", "PHP_GENERATOR_DELEGATE": "zend_generator.node.parent",
    }
    constants = {
        "PHP_TYPE_MASK": "GC_TYPE_MASK", "PHP_TYPE_STRING": "IS_STRING", "PHP_TYPE_OBJECT": "IS_OBJECT",
        "PHP_FUNCTION_IS_INTERNAL": "ZEND_INTERNAL_FUNCTION", "PHP_FUNCTION_IS_USER": "ZEND_USER_FUNCTION",
        "PHP_FUNCTION_IS_EVAL": "ZEND_EVAL_CODE", "PHP_CALL_IS_TOP": "ZEND_CALL_TOP",
    }
    flags = subprocess.check_output([f"{php}-config", "--includes"], text=True).split()
    offsets = {name: field(text) for name, text in fields.items()}
    assert_layout("runtime/php/version.h", f"php_layouts[{ask(php, 'PHP_MINOR_VERSION')}]",
                  ["php.h", "zend_generators.h"], offsets | constants, *flags)


def library_of(php):
    return Path(php).parents[1] / "lib/libphp.so"


# No distribution that we test on packages such a build: see docs/scripts.md.
if THREAD_SAFE := [php for php in each_php.args[1] if library_of(php).exists() and ask(php, "(int)PHP_ZTS") == "1"]:
    @pytest.mark.parametrize("php", THREAD_SAFE)
    def test_each_thread_of_a_server_has_its_own_script(php, spawn, ebprofd, compile_c):
        flags = subprocess.check_output([f"{php}-config", "--includes"], text=True).split()
        server = compile_c("server", SCRIPTS / "php_host.c", *flags, library_of(php),
                           f"-Wl,-rpath,{library_of(php).parent}")
        scripts = [f"function {name}() {{ for (;;) {work}; }} {name}();"
                   for name, work in [("buy", "md5('a')"), ("sell", "sha1('a')"), ("doze", "sleep(600)")]]
        process = spawn(server, *scripts).ready().ready().ready()
        wall = ebprofd("--wall", "-F", 999, "--group-by", "tid", "-p", process.pid, 1).finish().folded("wall")

        by_thread = {(stack[0], *functions(stack)[:2]) for stack in wall.where("serve", "zend_execute").stacks}
        assert sorted(names for _, *names in by_thread) == [["{main}", name] for name in ["buy", "doze", "sell"]], wall
        assert not wall.weight(re.compile(r"\[(missing|truncated).*")), wall


@pytest.fixture
def model(tmp_path, spawn):
    """Starts tests/workloads/runtimes/threaded_php.c, as Debian's PHP or as one with none of PHP 8's symbols."""
    def start(mark):
        flags = subprocess.check_output(["php-config", "--includes"], text=True).split()
        subprocess.run(["cc", "-O", "-w", "-rdynamic", "-D_GNU_SOURCE", f"-DRELEASE_MARK={mark}", *flags, "-o",
                        tmp_path / "server", SCRIPTS / "threaded_php.c"], check=True)
        return spawn(tmp_path / "server").ready().ready().ready()

    return start


def test_each_thread_of_a_thread_safe_build_has_its_own_frames(model, ebprofd):
    server = model("zend_ce_sensitive_parameter")
    daemon = ebprofd("--wall", "-F", 999, "--group-by", "tid", "-p", server.pid, "--duration", "0.3s").finish()
    by_thread = {(stack[0], *functions(stack)) for stack in daemon.folded("wall").where("serve").stacks}
    assert sorted(names for _, *names in by_thread) == [["buy"], ["doze"], ["sell"]]
    assert (str(server.pid), "buy") in by_thread


def test_an_unknown_release_keeps_its_native_stack_and_is_reported_once(model, ebprofd):
    daemon = ebprofd("-F", 999, "-p", model("other").pid, "--duration", "0.2s").finish()
    assert daemon.folded().share("serve", "execute_ex") > 0.9 and not any(map(script_frames, daemon.folded().stacks))
    assert daemon.log.count("this PHP is not one of 8.0 to") == 1
