"""Perl's frames."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from scripts import (KERNEL, NATIVE, SCRIPTS, assert_layout, each, functions, line_with, lines_of, play_scene, rooted,
                     script_frames, set_variable, wait_until_asleep)

SHOP = SCRIPTS / "shop.pl"
MAIN = "(main) (shop.pl)_[j]"
each_perl = each("perl", "EBPROFD_PERLS")


def pl(name):
    return f"{name} (shop.pl)_[j]"


def ask(perl, expression):
    return subprocess.check_output([perl, "-MConfig", "-e", f"print {expression}"], text=True)


def has_threads(perl):
    return ask(perl, "$Config{useithreads}") == "define"


@pytest.fixture
def play(perl, spawn, ebprofd):
    return lambda scene, *options, seconds=0.5: play_scene(spawn(perl, SHOP, scene, seconds), ebprofd, *options)


@pytest.mark.guest
@each_perl
def test_one_stack_runs_from_perl_through_c_into_the_kernel(play):
    cpu = play("business", seconds=0.8).folded().without("perl_destruct").without("do_exit_[k]")
    assert rooted(cpu, MAIN).total >= 0.99 * cpu.total > 400, cpu.without(MAIN) + cpu.where("[truncated]")

    def chain(*names):
        wanted = ["(main)", "main::business", "main::repeat", "main::trade", *names, "main::count_up"]
        return cpu.select(lambda stack: functions(stack) == wanted).total

    assert chain("Shop::größe") and chain("Shop::describe") and chain("Shop::rank", "Shop::by_price"), cpu
    assert 1.8 < chain("Shop::sell") / chain("Business::audit") < 5
    assert cpu.where(pl("Shop::by_price"), pl("main::count_up")).share(
        "perl_run", pl("Shop::rank"), "Perl_sortsv_flags", pl("Shop::by_price")) > 0.9
    assert cpu.weight(pl("Shop::restock"), NATIVE, KERNEL)


@pytest.mark.guest
@each_perl
def test_a_script_that_never_wakes_has_the_stack_of_caller(perl, spawn, ebprofd):
    shop = spawn(perl, SHOP, "nested").ready()
    own = shop.go()
    wait_until_asleep(shop.pid)
    [stack] = rooted(ebprofd("--offcpu", "-p", shop.pid, "--duration", "0.2s").finish().folded("offcpu"), MAIN).stacks

    # caller() gives a lexical sub no package.
    assert [name.replace("main::lexical", "lexical") for name in functions(stack)] == ["(main)", *own] and len(own) == 5


@each_perl
def test_no_name_is_wrong_while_evals_come_and_go(play):
    made = play("churn").folded().where(re.compile(r".*make_\d+ .*"), pl("main::count_up"))
    chains = {tuple(script_frames(stack)) for stack in made.stacks}
    numbers = {re.search(r"make_(\d+)", chain[-2])[1] for chain in chains}

    assert len(numbers) > 100 and chains == {
        (MAIN, pl("main::churn"), pl("main::repeat"), pl("main::__ANON__"), f"(eval) (part_{number}.pl)_[j]",
         f"Part_{number}::make_{number} (part_{number}.pl)_[j]", pl("main::count_up")) for number in numbers}


@each_perl
def test_a_call_that_is_half_made_is_not_given_the_last_one_s_name(play):
    cpu = play("clock").folded()
    assert cpu.weight(pl("main::ticker"), pl("main::tick")) and cpu.weight(pl("main::tocker"), pl("main::tock"))
    assert not cpu.weight(pl("main::ticker"), pl("main::tock")) and not cpu.weight(pl("main::tocker"), pl("main::tick"))


@pytest.mark.parametrize("perl", [perl for perl in each_perl.args[1] if has_threads(perl)])
def test_each_thread_has_its_own_frames(play):
    cpu = play("two_threads").folded()
    assert cpu.share(pl("main::seller")) > 0.2 and cpu.share(pl("main::buyer")) > 0.2, cpu
    assert not cpu.where(pl("main::seller")).weight(pl("main::buyer"))
    # While a thread makes or ends another's interpreter, that one is its current one.
    assert cpu.without("perl_clone").without("perl_destruct").share("[missing Perl frames]") < 0.01, cpu


@each_perl
def test_lines(play):
    cpu = play("business", "--lines", seconds=0.3).folded()
    assert lines_of(cpu, "main::trade") >= {line_with(SHOP, "$shop->sell;"), line_with(SHOP, "$shop->audit;")}
    assert line_with(SHOP, "$sum = ($sum") in lines_of(cpu, "main::count_up")


def test_a_real_program_s_samples_reach_its_entry(launch, bpf):
    """pod2man, on the largest module that comes with Perl."""
    module = ask("/usr/bin/perl", "$Config{privlibexp}") + "/CPAN.pm"
    cpu = launch("-F", 999, "--", "perl", "/usr/bin/pod2man", *[module, "/dev/null"] * 2).finish().folded()
    running = cpu.where("perl_run")
    assert rooted(running, "(main) (pod2man)_[j]").total >= 0.99 * running.total > 50, running
    assert running.share(re.compile(r"Pod::Simple::parse_file \(Simple\.pm\)_\[j\]")) > 0.8


def test_an_unknown_release_keeps_its_native_stack_and_is_reported_once(spawn, ebprofd, tmp_path):
    perl = shutil.copy("/usr/bin/perl", tmp_path)
    set_variable(perl, "PL_version", bytes([98]))
    daemon = play_scene(spawn(perl, SHOP, "business", 0.2), ebprofd)

    assert daemon.folded().share("_start", "perl_run") > 0.9 and not any(map(script_frames, daemon.folded().stacks))
    assert daemon.log.count("Perl 5.98 is not a stable release") == 1 and "a later ebprofd may know it" in daemon.log


@each_perl
def test_the_table_agrees_with_the_headers(perl, tmp_path):
    interpreter, context = "PerlInterpreter", "PERL_CONTEXT"
    fields = {
        "interpreter_statement": (interpreter, "Icurcop"), "interpreter_values": (interpreter, "Icurstack"),
        "interpreter_stack": (interpreter, "Icurstackinfo"), "PERL_STACK_VALUES": ("PERL_SI", "si_stack"),
        "PERL_STACK_CONTEXTS": ("PERL_SI", "si_cxstack"), "PERL_STACK_PREVIOUS": ("PERL_SI", "si_prev"),
        "PERL_STACK_TOP": ("PERL_SI", "si_cxix"), "PERL_CONTEXT_STATEMENT": (context, "blk_oldcop"),
        "PERL_CONTEXT_RETURN": (context, "blk_sub.retop"), "PERL_CONTEXT_SUB": (context, "blk_sub.cv"),
        "PERL_CONTEXT_OLD_DEPTH": (context, "blk_sub.olddepth"), "PERL_STATEMENT_LINE": ("COP", "cop_line"),
        "PERL_STATEMENT_FILE": ("COP", "cop_file"), "PERL_VALUE_FLAGS": ("SV", "sv_flags"),
        "PERL_VALUE_ITEMS": ("SV", "sv_u"), "PERL_SUB_PACKAGE": ("XPVCV", "xcv_stash"),
        "PERL_SUB_NAME": ("XPVCV", "xcv_gv_u"), "PERL_SUB_FILE": ("XPVCV", "xcv_file"),
        "PERL_SUB_FLAGS": ("XPVCV", "xcv_flags"), "PERL_SUB_DEPTH": ("XPVCV", "xcv_depth"),
        "PERL_GLOB_NAME": ("XPVGV", "xiv_u"), "PERL_GLOB_PACKAGE": ("XPVGV", "xnv_u"),
        "PERL_HASH_LAST_BUCKET": ("XPVHV", "xhv_max"), "PERL_EXTRA_NAME_COUNT": ("struct xpvhv_aux", "xhv_name_count"),
        "PERL_KEY_LENGTH": ("HEK", "hek_len"), "PERL_KEY_TEXT": ("HEK", "hek_key"),
    }
    constants = {
        "PERL_CONTEXT_BYTES": "sizeof(PERL_CONTEXT)", "PERL_HASH_BODY_BYTES": "sizeof(XPVHV)",
        "PERL_CONTEXT_IS_SUB": "CXt_SUB", "PERL_CONTEXT_IS_EVAL": "CXt_EVAL", "PERL_CONTEXT_TYPE_MASK": "CXTYPEMASK",
        "PERL_EVAL_IS_BLOCK": "CXp_TRYBLOCK", "PERL_TYPE_MASK": "SVTYPEMASK", "PERL_TYPE_GLOB": "SVt_PVGV",
        "PERL_TYPE_ARRAY": "SVt_PVAV", "PERL_TYPE_HASH": "SVt_PVHV", "PERL_TYPE_SUB": "SVt_PVCV",
        "PERL_SUB_HAS_OWN_NAME": "CVf_NAMED", "PERL_HASH_HAS_EXTRA": "SVf_OOK",
    }
    if not has_threads(perl):
        fields = {name: field for name, field in fields.items() if field[0] != interpreter}
        fields["PERL_STATEMENT_FILE"] = ("COP", "cop_filegv")
    # A Perl that was built with an older C library asks for this.
    (tmp_path / "xlocale.h").write_text("#include <locale.h>\n")
    offsets = {name: f"offsetof({', '.join(field)})" for name, field in fields.items()}
    assert_layout("runtime/perl/version.h", f"perl_layout_of({ask(perl, '$Config{PERL_VERSION}')})",
                  ["EXTERN.h", "perl.h"], offsets | constants, "-D_GNU_SOURCE", "-I", tmp_path,
                  "-I", Path(ask(perl, "$Config{archlibexp}"), "CORE"))
