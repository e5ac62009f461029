"""Names, inlines and lines of native code, against independent tools and programs whose answers are known."""

import bisect
import functools
import lzma
import platform
import random
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from naming import (NAMED, PROGRAMS, Frame, addresses_of, build_id, by_build_id, draw_addresses, function, functions,
                    llvm_symbolize, run, source_line, symbolize)

INLINED = PROGRAMS / "inlined.c"
HOT_CHAIN = [Frame("inner", "inlined.c", source_line(INLINED, "the hot line")),
             Frame("middle", "inlined.c", source_line(INLINED, "the call of inner")),
             Frame("outer", "inlined.c", source_line(INLINED, "the call of middle"))]
ELSEWHERE = "/not/on/this/host"


@functools.cache
def bare(name):
    """Without what the tools spell differently or ebprofd leaves out: arguments, hashes, versions, marks of copies."""
    name = re.sub(r"^__GI_|@.*|\.(cold|isra|part|constprop|llvm|localalias)\b.*|\[abi:\w+\]|::h[0-9a-f]{16}$", "", name)
    name = re.sub(r"\[[0-9a-f]{8,16}\]|: [iu](size|\d+)|: bool|: char", "", name).replace(";", ":")
    while (shorter := re.sub(r"\([^()]*\)( const)?", "", name)) != name:
        name = shorter
    return name


def demangle_all(names):
    names = sorted(names)
    stems = "".join(re.sub(r"\.(cold|isra|part|constprop|llvm)\b.*", "", name) + "\n" for name in names)
    return dict(zip(names, map(bare, run("c++filt", "--no-params", "--no-verbose", stdin=stems).splitlines())))


@functools.cache
def same_name(ours, expected):
    """A name of over a thousand bytes has "<...>" for its template arguments."""
    if "<...>" in ours:
        return re.fullmatch("<.*>".join(map(re.escape, bare(ours).split("<...>"))), expected)
    return bare(ours) == expected


def find_disagreements(tmp_path, program, symbol_file, count):
    symbols = functions(symbol_file)
    addresses = draw_addresses(symbols, count)
    ours, theirs = symbolize(tmp_path, program, addresses), llvm_symbolize(program, addresses)
    assert sum(len(frames) > 1 for frames in theirs) > count / 10, "the file has too few inlines to show much"

    plain = demangle_all({frame.name for frames in theirs for frame in frames} | {symbol.name for symbol in symbols})
    aliases = defaultdict(set)
    for symbol in symbols:
        aliases[symbol.start].add(plain[symbol.name])
    starts = sorted(aliases)

    def same_inline(mine, other):
        if other.name.startswith(("_Z", "_R")):
            return same_name(mine.name, plain[other.name])
        # Without a mangled name ebprofd adds the namespaces, and in C it prefers the name in the source to an alias.
        return mine.name.endswith(f"::{other.name}".replace(";", ":")) or mine.name.strip("_") in other.name

    def agrees(address, mine, other):
        return [frame[1:] for frame in mine] == [frame[1:] for frame in other] and \
            all(map(same_inline, mine[:-1], other[:-1])) and \
            any(same_name(mine[-1].name, alias) for alias in aliases[starts[bisect.bisect(starts, address) - 1]])

    return [row for row in zip(addresses, ours, theirs) if not agrees(*row)]


def assert_agreement(tmp_path, program, symbol_file=None, count=10_000):
    disagreements = find_disagreements(tmp_path, program, symbol_file or program, count)
    print(f"{program}: {count - len(disagreements)} of {count} agree")
    assert len(disagreements) <= count // 1000, disagreements[:3]


def test_libc_agrees_with_llvm_symbolizer(tmp_path):
    libc = Path(f"/lib/{platform.machine()}-linux-gnu/libc.so.6")
    digits = build_id(libc)
    assert_agreement(tmp_path, libc, f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")


def test_cpp_from_gcc_agrees_with_llvm_symbolizer(tmp_path):
    assert_agreement(tmp_path, NAMED / "lambdas", count=5000)


def test_cpp_from_clang_without_an_address_list_agrees_with_llvm_symbolizer(tmp_path, compile_c):
    program = compile_c("lambdas", PROGRAMS / "lambdas.cc", "-g", "-Wl,--build-id", compiler="clang++")
    assert ".debug_aranges" not in run("readelf", "-SW", program)
    assert_agreement(tmp_path, program, count=5000)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_agrees_with_llvm_symbolizer_and_has_no_hashes(tmp_path, flags):
    program = tmp_path / "words"
    run("rustc", "-O", "-g", "-Clink-arg=-Wl,--build-id", *flags, PROGRAMS / "words.rs", "-o", program)
    assert_agreement(tmp_path, program, count=5000)

    names = {frames[-1].name for frames in symbolize(tmp_path, program, [each.start for each in functions(program)])}
    assert {"words::main", "<words::Tally as words::Count>::count"} <= names
    assert not [name for name in names if re.search(r"^_[RZ]|h[0-9a-f]{16}|\[[0-9a-f]{8,}\]|\$", name)]


def test_lambdas_and_call_operators_are_one_frame_each(tmp_path):
    program = NAMED / "lambdas"
    addresses = [address for symbol in functions(program) if re.search("Mixer|Till|4main.*clEl", symbol.name)
                 for address in addresses_of(symbol)]
    chains = {tuple(frame.name for frame in frames) for frames in symbolize(tmp_path, program, addresses)}
    till = "(anonymous namespace)::Till::count"
    assert {("shop::Mixer::operator()",), ("main::{lambda(long)#2}::operator()",),
            (f"{till}::{{lambda}}::operator()", till)} <= chains


def chains_of_outer(tmp_path, program, *flags, built=None, **options):
    return symbolize(tmp_path, program, addresses_of(function(built or program, "outer")), *flags, **options)


@pytest.mark.parametrize("compiler, flags, then", [
    ("gcc", ["-gdwarf-4"], []),
    ("gcc", ["-gdwarf-5", "-gdwarf64"], []),
    ("gcc", ["-g", "-flto"], []),
    ("gcc", ["-g", "-ffunction-sections", "-Wl,--gc-sections", "-static"], []),
    ("clang", ["-gline-tables-only"], []),
    ("gcc", ["-g"], ["--remove-section=.debug_aranges"]),
    ("gcc", ["-g"], ["--compress-debug-sections=zlib"]),
    ("gcc", ["-g"], ["--compress-debug-sections=zlib-gnu"]),
    ("gcc", ["-g"], ["--compress-debug-sections=zstd"]),
], ids=lambda value: value if isinstance(value, str) else " ".join(value))
def test_every_form_of_dwarf_gives_the_inlined_calls_and_their_lines(tmp_path, compile_c, compiler, flags, then):
    program = compile_c("inlined", INLINED, "-Wl,--build-id", *flags, compiler=compiler)
    run("objcopy", *then, program)
    assert HOT_CHAIN in chains_of_outer(tmp_path, program)


def test_dwarf_that_dwz_shares_needs_its_other_file(tmp_path, compile_c):
    first, second = (compile_c(name, INLINED, "-g", "-Wl,--build-id", f"-frandom-seed={name}") for name in "ab")
    (tmp_path / "debug").mkdir()
    run("dwz", "-m", tmp_path / "debug/common", "-M", "/usr/lib/debug/.dwz/common", first, second)

    assert HOT_CHAIN in chains_of_outer(tmp_path, first, "--debug-dir", tmp_path / "debug")
    assert all(frames == [Frame("outer")] for frames in chains_of_outer(tmp_path, first))


def embed_symbols(program, stripped):
    """As Fedora's packages are made."""
    run("objcopy", "--only-keep-debug", program, f"{stripped}.mini")
    run("objcopy", "--strip-debug", f"{stripped}.mini")
    Path(f"{stripped}.xz").write_bytes(lzma.compress(Path(f"{stripped}.mini").read_bytes()))
    run("objcopy", "--strip-all", "--add-section", f".gnu_debugdata={stripped}.xz", program, stripped)
    return stripped


def test_names_that_only_gnu_debugdata_has(tmp_path, compile_c):
    program = compile_c("inlined", INLINED, "-Wl,--build-id")
    stripped = embed_symbols(program, tmp_path / "stripped")
    assert all(frames == [Frame("outer")] for frames in chains_of_outer(tmp_path, stripped, built=program))


def test_a_stripped_function_never_takes_its_neighbours_name(tmp_path, compile_c):
    library = compile_c("full.so", PROGRAMS / "neighbour.c", "-shared", "-fPIC", "-fno-toplevel-reorder",
                        "-fno-align-functions", "-Wl,--build-id")
    before, hidden = function(library, "exported_before"), function(library, "hidden_worker")
    assert before.start + before.size == hidden.start
    run("strip", library)
    assert symbolize(tmp_path, library, [hidden.start - 1, *addresses_of(hidden)]) == \
        [[Frame("exported_before")]] + [[]] * hidden.size


def test_a_function_of_size_0_reaches_as_far_as_its_unwind_table(tmp_path, compile_c):
    """Each part is 16 bytes. `inner` has no table of its own, so nothing says where it ends, or `outer` resumes."""
    parts = [".type first, %function; first: .cfi_startproc; label:", ".cfi_endproc; .cfi_startproc",
             ".cfi_endproc; .type bare, %function; bare:", ".type outer, %function; outer: .cfi_startproc",
             ".type inner, %function; inner:"]
    source = tmp_path / "unsized.s"
    source.write_text("\n.zero 16\n".join([".text", *parts, ".cfi_endproc\n"]))
    library = compile_c("unsized.so", source, "-shared", "-nostdlib", "-Wl,--build-id")
    start = int(re.findall(r"(\w+) t first", run("llvm-nm", library))[0], 16)
    assert symbolize(tmp_path, library, range(start, start + 16 * len(parts))) == \
        [frames for frames in ([Frame("first")], [], [], [Frame("outer")], []) for _ in range(16)]


X86 = ["--target=x86_64-linux-gnu"]
ARM64 = ["--target=aarch64-linux-gnu", "-fuse-ld=lld"]


@pytest.mark.parametrize("flags", [
    [*X86, "-fuse-ld=bfd"], [*X86, "-fuse-ld=bfd", "-Wl,-z,now"], [*X86, "-fuse-ld=bfd", "-Wl,-z,ibtplt"],
    [*X86, "-fuse-ld=lld"], [*X86, "-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt"],
    [*X86, "-fuse-ld=mold"], [*X86, "-fuse-ld=mold", "-Wl,-z,now"],
    ARM64, [*ARM64, "-mbranch-protection=standard", "-Wl,-z,force-bti,-z,pac-plt"],
], ids=" ".join)
def test_plt_stubs_are_named_for_their_targets(tmp_path, flags):
    library = tmp_path / "stubs.so"
    run("clang", "-O1", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", *flags, PROGRAMS / "stubs.c", "-o", library)
    code = run("llvm-objdump", "--disassemble-symbols=call_all", library)
    targets = [int(target, 16) for target in re.findall(r"\t(?:callq|bl)\t0x(\w+)", code)]

    for skipped in 0, 4, 7:
        assert symbolize(tmp_path, library, [target + skipped for target in targets]) == \
            [[Frame(f"{name}@plt")] for name in ["first_import", "second_import", "address_taken", "chosen"]]


def test_a_vdso_function_that_is_one_jump_names_its_target(tmp_path, compile_c):
    library = compile_c("vdso.so", """
        static volatile int sink;
        __attribute__((noipa)) static int inner(int clock) { return sink += clock; }
        __attribute__((noipa)) static int other(int clock) { return sink -= clock; }
        int __vdso_clock_gettime(int clock) { return inner(clock); }
        int clock_gettime(int) __attribute__((weak, alias("__vdso_clock_gettime")));
        int ordinary(int clock) { return other(clock); }
        """, "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id")
    addresses = [function(library, name).start + 1 for name in ["clock_gettime", "inner", "other"]]
    run("strip", library)
    assert symbolize(tmp_path, library, addresses) == [[Frame("__vdso_clock_gettime")]] * 2 + [[]]


@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_a_debug_file_alone_is_enough(tmp_path, compile_c, linker, position):
    program = compile_c("inlined", INLINED, "-g", f"-fuse-ld={linker}", position, "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", program, by_build_id(tmp_path / "debug", program))
    found = chains_of_outer(tmp_path, program, "--debug-dir", tmp_path / "debug", module=ELSEWHERE)
    assert HOT_CHAIN in found and found == chains_of_outer(tmp_path, program)


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".debug_str"])
def test_scrambled_dwarf_leaves_the_symbols(tmp_path, section):
    program = shutil.copy(NAMED / "lambdas", tmp_path)
    row = re.search(rf"{section} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program))
    offset, size = int(row[1], 16), int(row[2], 16)
    generator = random.Random(1)
    with open(program, "r+b") as file:
        for _ in range(size // 50):
            file.seek(offset + generator.randrange(size))
            file.write(generator.randbytes(1))

    found = symbolize(tmp_path, program, addresses_of(function(NAMED / "lambdas", "main")))
    assert {frames[-1].name for frames in found} == {"main"}
