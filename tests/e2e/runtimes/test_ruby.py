"""Ruby's frames, with and without YJIT."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from scripts import (KERNEL, NATIVE, SCRIPTS, assert_layout, each, fetch, first_finding, functions, line_with, lines_of,
                     main_reason, play_scene, rooted, script_frames, set_variable, wait_until_asleep)
from sites import WEBRICK_ENTRIES, webrick
from support import stat_fields, wait_until
from warehouse import warehouse

SHOP = SCRIPTS / "shop.rb"
MAIN = "<main> (shop.rb)_[j]"
RBSPY = os.environ.get("EBPROFD_RBSPY")
each_ruby = each("ruby", "EBPROFD_RUBIES")


def ask(ruby, expression):
    return subprocess.check_output([ruby, "--disable-gems", "-rrbconfig", "-e", f"print({expression})"], text=True)


def release(ruby):
    return tuple(map(int, ask(ruby, "RUBY_VERSION").split(".")[:2]))


def bare(names):
    """Without classes, which Ruby's own backtraces have only since 3.4."""
    return [re.sub(r"[A-Z][\w:]*[#.]", "", name) for name in names]


def rb(method):
    return re.compile(rf"(\w+[#.])?{method} \(shop\.rb\)_\[j\]")


def built_in(method):
    return re.compile(rf"([\w:]+[#.])?{method} \(built-in\)_\[j\]")


@pytest.fixture
def play(ruby, spawn, ebprofd):
    def run(scene, *options, seconds=0.5, flags=()):
        return play_scene(spawn(ruby, "--disable-gems", *flags, SHOP, scene, seconds), ebprofd, *options)

    return run


def before_exit(folded):
    return folded.without("do_exit_[k]")


@pytest.mark.parametrize("flags", [[], ["--yjit"]], ids=["interpreted", "yjit"])
@each_ruby
def test_one_stack_runs_from_ruby_through_c_into_the_kernel(ruby, play, flags):
    cpu = before_exit(play("business", seconds=0.8, flags=flags).folded())
    fiber = "block in Object#trade (shop.rb)_[j]"
    in_ruby = cpu.select(lambda stack: script_frames(stack) or "[truncated]" in stack)
    assert rooted(cpu, MAIN, fiber).total >= 0.99 * in_ruby.total > 400, in_ruby.without(MAIN)
    assert in_ruby.total > 0.95 * cpu.total

    def chain(*names):
        wanted = ["<main>", "business", "repeat", "block in business", "trade", *names, "count_up"]
        return cpu.select(lambda stack: bare(functions(stack)) == wanted).total

    assert chain("größe") and chain("rank", "sort_by", "each", "block in rank"), cpu
    assert 1.8 < chain("sell") / chain("audit") < 5
    assert cpu.select(lambda stack: bare(functions(stack)) == ["block in trade", "errand", "count_up"]).total
    ranking = cpu.where(rb("rank"), rb("count_up"))
    assert ranking.share(built_in("sort_by"), built_in("each"), NATIVE, rb("count_up")) > 0.9
    assert cpu.weight(rb("restock"), built_in("read"), NATIVE, KERNEL)
    assert {f"{name} (shop.rb)_[j]" for name in ["Shop#sell", "Business#audit", "Shop.größe"]} <= cpu.frames


def waiting_shop(ruby, spawn, scene="nested"):
    shop = spawn(ruby, "--disable-gems", SHOP, scene).ready()
    own = shop.go()
    wait_until_asleep(shop.pid)
    return shop, own


def stack_of_sleeper(ebprofd, pid):
    waits = ebprofd("--offcpu", "-p", pid, "--duration", "0.2s").finish().folded("offcpu")
    [stack] = rooted(waits, MAIN).stacks
    return stack


@each_ruby
def test_a_script_that_never_wakes_has_the_stack_of_caller(ruby, spawn, ebprofd):
    shop, own = waiting_shop(ruby, spawn)
    found = functions(stack_of_sleeper(ebprofd, shop.pid))

    # Since 3.4 a backtrace leaves out the frame of a `rescue` clause.
    if release(ruby) >= (3, 4):
        assert [name for name in found if not name.startswith("rescue in")] == [*own, "IO#gets"]
    else:
        assert bare(found) == [*own, "gets"]
    assert len(own) > 7


# rbspy 0.45 cannot read 4.0, nor the names of C methods in a stripped library.
if RBSPY:
    @pytest.mark.parametrize("ruby", [ruby for ruby in each_ruby.args[1] if release(ruby) < (4, 0)])
    def test_rbspy_sees_the_same_methods(ruby, spawn, ebprofd):
        shop = waiting_shop(ruby, spawn, "visit")[0]
        ours = [frame for frame in script_frames(stack_of_sleeper(ebprofd, shop.pid)) if "(built-in)" not in frame]
        seen = subprocess.check_output([RBSPY, "snapshot", "--pid", str(shop.pid)], text=True).strip().split("\n")
        theirs = [line.split(" - ")[0] for line in seen if "[c function]" not in line]
        assert bare(theirs) == bare(functions(ours)) and len(ours) == 5


def library_of(ruby):
    return Path(re.search(r"libruby\S+ => (\S+)", subprocess.check_output(["ldd", ruby], text=True))[1])


@each_ruby
def test_a_library_that_was_loaded_with_dlopen_gives_each_thread_its_frames(ruby, spawn, ebprofd, compile_c):
    server = compile_c("server", SCRIPTS / "ruby_host.c")
    shop = spawn(server, library_of(ruby), "--disable-gems", SHOP, "threads", 0.5)
    cpu = before_exit(play_scene(shop, ebprofd).folded())

    assert cpu.share(rb("seller")) > 0.2 and cpu.share(rb("buyer")) > 0.2 and not cpu.weight(rb("seller"), rb("buyer"))
    assert cpu.share("[missing Ruby frames]") < 0.01, cpu


def test_an_unknown_release_keeps_its_native_stack_and_is_reported_once(spawn, ebprofd, tmp_path):
    library = shutil.copy(library_of("/usr/bin/ruby"), tmp_path)
    shop = spawn("ruby", "--disable-gems", SHOP, "business", 0.2, env={"LD_PRELOAD": library}).ready()
    # Ruby checks it as it starts.
    set_variable(library, "ruby_api_version", bytes([9, 0, 0, 0, 7]))
    daemon = ebprofd("-F", 999, "-p", shop.pid)
    shop.send()
    daemon.finish()

    assert daemon.folded().share("_start", "rb_vm_exec") > 0.5 and not any(map(script_frames, daemon.folded().stacks))
    assert daemon.log.count("Ruby 9.7 is not one of 3.1 to") == 1 and "a later ebprofd may know it" in daemon.log


@each_ruby
def test_a_stripped_library_gives_the_same_frames(ruby, spawn, ebprofd, tmp_path, monkeypatch):
    def frames():
        return script_frames(stack_of_sleeper(ebprofd, waiting_shop(ruby, spawn)[0].pid))

    library = library_of(ruby)
    expected = frames()
    subprocess.run(["strip", "-o", tmp_path / library.name, library], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / library.name))
    shop = waiting_shop(ruby, spawn)[0]
    monkeypatch.delenv("LD_PRELOAD")
    assert str(library) not in Path(f"/proc/{shop.pid}/maps").read_text()
    assert script_frames(stack_of_sleeper(ebprofd, shop.pid)) == expected


@each_ruby
def test_each_thread_has_its_own_frames_and_the_reason_of_its_waits(play):
    daemon = play("threads", "--cpu", "--offcpu", seconds=0.8)
    cpu = daemon.folded()
    assert cpu.share(rb("seller")) > 0.2 and cpu.share(rb("buyer")) > 0.2 and not cpu.weight(rb("seller"), rb("buyer"))

    reasons = {name: main_reason(daemon.directory, name) for name in ["seller", "buyer", "doze", "fetch_job"]}
    assert reasons == {"seller": "gil", "buyer": "gil", "doze": "timer", "fetch_job": "event"}


@each_ruby
def test_no_name_is_wrong_while_code_is_freed_and_the_heap_compacted(play):
    cpu = before_exit(play("churn", seconds=0.8).folded())
    made = cpu.where(re.compile(r".*wrap_\d+ .*"))
    assert made.total > 0.5 * cpu.total and made.weight(re.compile(r".*compact .*"))

    def numbers(stack):
        return re.findall(r"(?:make|wrap|part)_(\d+)", ";".join(script_frames(stack)))

    assert all(len(set(numbers(stack))) == 1 for stack in made.stacks), made
    assert len({numbers(stack)[0] for stack in made.stacks}) > 20
    # While the table of symbols is being moved, `compact` itself may be shown as having no name.
    nameless = built_in(r"\[unknown\]")
    assert made.share(nameless) < 0.1
    named = made.without(nameless)
    assert {name for stack in named.stacks for name in bare(functions(stack)) if not re.search(r"_\d+$", name)} <= {
        "<main>", "churn", "repeat", "block in churn", "count_up", "compact"}
    assert rooted(cpu, MAIN).total >= 0.9 * cpu.total, cpu.without(MAIN)


@each_ruby
def test_lines(ruby, spawn, ebprofd):
    """They are read from the process, which must therefore outlive the daemon."""
    shop = spawn(ruby, "--disable-gems", SHOP, "business", 600).ready()
    daemon = ebprofd("-F", 999, "-p", shop.pid, "--lines")
    shop.send()
    wait_until(lambda: int(stat_fields(shop.pid)[11]) >= 40, "0.4 s of CPU time")
    cpu = daemon.stop().folded()
    calls = {line_with(SHOP, text) for text in ["  shop.sell", "  shop.audit"]}
    assert calls <= lines_of(cpu, "Object#trade") <= set(range(min(calls) - 2, max(calls) + 6)), cpu
    assert line_with(SHOP, "sum = (sum") in lines_of(cpu, "Object#count_up")


@pytest.fixture
def site(cleanup):
    return cleanup.enter_context(webrick(cleanup.enter_context(warehouse())))


def test_a_server_s_samples_reach_the_start_of_their_thread(site, ebprofd):
    pid, address = site
    daemon = ebprofd("-F", 999, "-p", pid)
    for _ in range(300):
        fetch(address + "/page")
    cpu = daemon.stop().folded()
    scripted = cpu.select(script_frames)
    assert cpu.share("[truncated]") <= 0.01, cpu.where("[truncated]")
    assert rooted(scripted, *WEBRICK_ENTRIES).total >= 0.99 * scripted.total > 100, {
        script_frames(stack)[0] for stack in scripted.stacks}


def test_a_slow_dependency_is_the_first_finding(site, ebprofd):
    pid, address = site
    daemon = ebprofd("--cpu", "--offcpu", "-p", pid)
    for _ in range(15):
        assert fetch(address + "/order") == b"plenty\n"
    finding = first_finding(daemon.stop().directory)
    assert (finding["activity"], finding["site"]) == ("stalled", "block in Object#ask_warehouse (site.rb)"), finding


@pytest.mark.parametrize("ruby", [ruby for ruby in each_ruby.args[1] if release(ruby) < (3, 3)])
def test_the_table_agrees_with_the_header(ruby):
    body, context = "struct rb_iseq_constant_body", "rb_execution_context_t"
    fields = {
        "layout.thread_context": ("rb_thread_t", "ec"), "body_lines": (body, "insns_info"),
        "layout.string_embedded_text": ("struct RString", "as.embed.ary"),
        "RUBY_CONTEXT_STACK": (context, "vm_stack"), "RUBY_CONTEXT_STACK_WORDS": (context, "vm_stack_size"),
        "RUBY_CONTEXT_FRAME": (context, "cfp"), "RUBY_CONTEXT_THREAD": (context, "thread_ptr"),
        "RUBY_FRAME_INSTRUCTION": ("rb_control_frame_t", "pc"), "RUBY_FRAME_CODE": ("rb_control_frame_t", "iseq"),
        "RUBY_FRAME_ENVIRONMENT": ("rb_control_frame_t", "ep"), "RUBY_CODE_BODY": ("rb_iseq_t", "body"),
        "RUBY_BODY_LENGTH": (body, "iseq_size"), "RUBY_BODY_INSTRUCTIONS": (body, "iseq_encoded"),
        "RUBY_BODY_PATH": (body, "location.pathobj"), "RUBY_BODY_LABEL": (body, "location.label"),
        "RUBY_METHOD_DEFINITION": ("rb_method_entry_t", "def"), "RUBY_METHOD_OWNER": ("rb_method_entry_t", "owner"),
        "RUBY_DEFINITION_NAME": ("rb_method_definition_t", "original_id"),
        "RUBY_SPECIAL_VARIABLES_METHOD": ("struct vm_svar", "cref_or_me"),
        "RUBY_STRING_LENGTH": ("struct RString", "as.heap.len"),
        "RUBY_STRING_POINTER": ("struct RString", "as.heap.ptr"),
        "RUBY_ARRAY_ITEMS": ("struct RArray", "as.ary"), "RUBY_ARRAY_POINTER": ("struct RArray", "as.heap.ptr"),
    }
    constants = {
        "layout.frame_bytes": "sizeof(rb_control_frame_t)", "layout.last_operator": "tLAST_OP_ID",
        "first_serial": "tNEXT_ID - 1", "RUBY_LINE_ENTRY_BYTES": "sizeof(struct iseq_insn_info_entry)",
        "RUBY_TYPE_MASK": "RUBY_T_MASK", "RUBY_TYPE_CLASS": "RUBY_T_CLASS", "RUBY_TYPE_MODULE": "RUBY_T_MODULE",
        "RUBY_TYPE_STRING": "RUBY_T_STRING", "RUBY_TYPE_ARRAY": "RUBY_T_ARRAY", "RUBY_TYPE_MOVED": "RUBY_T_MOVED",
        "RUBY_INTERNAL_SPECIAL_VARIABLES": "imemo_svar << RUBY_FL_USHIFT | RUBY_T_IMEMO",
        "RUBY_INTERNAL_METHOD": "imemo_ment << RUBY_FL_USHIFT | RUBY_T_IMEMO",
        "RUBY_INTERNAL_CODE": "imemo_iseq << RUBY_FL_USHIFT | RUBY_T_IMEMO",
        "RUBY_STRING_IS_ON_HEAP": "RSTRING_NOEMBED", "RUBY_ARRAY_IS_EMBEDDED": "RARRAY_EMBED_FLAG",
        "RUBY_ENVIRONMENT_IS_LOCAL": "VM_ENV_FLAG_LOCAL", "RUBY_FRAME_IS_FINISH": "VM_FRAME_FLAG_FINISH",
        "RUBY_FRAME_IS_C": "VM_FRAME_FLAG_CFRAME", "RUBY_FRAME_KIND_MASK": "VM_FRAME_MAGIC_MASK",
        "RUBY_FRAME_KIND_C_METHOD": "VM_FRAME_MAGIC_CFUNC", "RUBY_FRAME_KIND_DUMMY": "VM_FRAME_MAGIC_DUMMY",
    }
    constants |= {"layout.singleton_object": "id__attached__", "layout.class_is_singleton": "RUBY_FL_SINGLETON"}
    if release(ruby) == (3, 1):
        fields |= {
            "RUBY_CLASS_EXTENSION": ("struct RClass", "ptr"), "RUBY_EXTENSION_VARIABLES": ("rb_classext_t", "iv_tbl"),
            "RUBY_TABLE_END": ("st_table", "entries_bound"), "RUBY_TABLE_ENTRIES": ("st_table", "entries"),
        }
    else:
        fields |= {
            "RUBY_THREAD_MACHINE": ("rb_thread_t", "vm"), "RUBY_MACHINE_SHAPES": ("rb_vm_t", "shape_list"),
            "RUBY_SHAPE_NAME": ("rb_shape_t", "edge_name"), "RUBY_SHAPE_COUNT": ("rb_shape_t", "next_iv_index"),
            "RUBY_SHAPE_PARENT": ("rb_shape_t", "parent_id"),
        }
        constants |= {"RUBY_SHAPE_BYTES": "sizeof(rb_shape_t)", "RUBY_CLASS_VARIABLES": "sizeof(struct RClass)"}
    [header] = Path(ask(ruby, "RbConfig::CONFIG['rubyarchhdrdir']")).glob("rb_mjit_min_header*.h")
    offsets = {name: f"__builtin_offsetof({', '.join(field)})" for name, field in fields.items()}
    assert_layout("runtime/ruby/version.h", f"ruby_versions[{release(ruby)[1] - 1}]", [header], offsets | constants)
