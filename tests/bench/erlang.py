"""Erlang with no flags: how many stacks are whole and named, and what that costs.

Shares are taken at 999 Hz, and costs with the default settings. EBPROFD_ERLS may name another `erl`.
"""

from functools import partial

from erlangs import ERLS, shop_command
from harness import Bench, Figures
from jit_watch import measure, watch
from support import ROOT, Process

ELIXIR_COMPILER = """IO.puts("ready"); IO.gets(""); Code.put_compiler_option(:ignore_module_conflict, true)
{_, _, [module | _]} = "%s" |> File.read!() |> Code.string_to_quoted!()
Stream.repeatedly(fn -> Code.compile_quoted(module) end) |> Stream.run()"""


def play(command: list[object], seconds: float, at_high_rate: bool) -> Figures:
    with Process(*command) as node:
        node.ready().send()
        return watch(node.pid, seconds, at_high_rate)


def main() -> None:
    bench = Bench(__doc__)
    for scene in ("compiler", "httpd"):
        measure(bench, scene, partial(play, shop_command(ERLS[0], scene, 3600)))
    script = ELIXIR_COMPILER % (ROOT / "tests/workloads/runtimes/shop.exs")
    measure(bench, "Elixir's compiler", partial(play, ["elixir", "-e", script]))


if __name__ == "__main__":
    main()
