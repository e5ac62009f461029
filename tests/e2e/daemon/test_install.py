"""What `make install` leaves: programs, units, config, manual pages and completions."""

import os
import re
import subprocess

import pytest

from support import BUILD, ROOT

PREFIX = "opt/some-prefix"


def output_of(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def make(target, destination):
    # The programs under test are installed as they are, whatever they were built with.
    output_of("make", target, "-o", "all", f"BUILD={os.path.relpath(BUILD, ROOT)}", f"PREFIX=/{PREFIX}",
              f"DESTDIR={destination}", cwd=ROOT, env=os.environ | {"MAKEFLAGS": ""})


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    destination = tmp_path_factory.mktemp("with space")
    make("install", destination)
    return destination / PREFIX


def options_of(*command):
    return set(re.findall(r"^ {2,6}(?:-., )*(--[a-z-]+)", output_of(*command, "--help"), re.MULTILINE))


def test_the_daemon_is_small_and_has_no_network_library(installed):
    assert not re.search("curl|microhttpd|debuginfod|ssl|gnutls", output_of("ldd", installed / "bin/ebprofd"))
    assert "sanitize" in BUILD.parts or (installed / "bin/ebprofd").stat().st_size <= 2_000_000


def test_the_units_name_the_prefix(installed):
    units = list(installed.glob("lib/systemd/system/*.service"))
    assert len(units) == 3
    for unit in units:
        assert f"ExecStart=/{PREFIX}/bin/ebprof" in unit.read_text() and not re.search("@[A-Z]+@", unit.read_text())


def test_every_setting_in_the_default_config_is_understood(installed, tmp_path):
    text = (installed.parents[1] / "etc/ebprofd/ebprofd.conf").read_text()
    config = tmp_path / "all.conf"
    config.write_text(re.sub(r"^#(?=[a-z-]+ = )", "", text, flags=re.MULTILINE))
    checked = subprocess.run([installed / "bin/ebprofd", "--config", config, "--check"], text=True, capture_output=True)
    assert checked.returncode in (0, 1) and config.name not in checked.stderr, checked.stderr


def test_installing_again_and_uninstalling_keep_an_edited_config(tmp_path):
    config = tmp_path / "etc/ebprofd/ebprofd.conf"
    config.parent.mkdir(parents=True)
    config.write_text("frequency = 19\n")
    make("install", tmp_path)
    make("uninstall", tmp_path)

    assert config.read_text() == "frequency = 19\n"
    assert not [path for path in (tmp_path / PREFIX).rglob("*") if path.is_file()]


@pytest.mark.parametrize("page, command", [("man8/ebprofd.8", ["ebprofd"]), ("man1/ebprof.1", ["ebprof", "serve"]),
                                           ("man1/ebprof.1", ["ebprof", "flame"])])
def test_the_manual_has_every_option(installed, page, command):
    text = output_of("groff", "-man", "-ww", "-Tascii", "-P-cbou", installed / "share/man" / page,
                     stderr=subprocess.STDOUT)
    assert "warning:" not in text and "@" + "OPTIONS" not in text
    assert options_of(installed / "bin" / command[0], *command[1:]) <= set(re.findall("--[a-z-]+", text))


@pytest.mark.parametrize("line, offered", [
    ("ebprofd --offc", ["--offcpu", "--offcpu-step"]),
    ("ebprofd --unwind d", ["dwarf"]),
    ("ebprof fl", ["flame"]),
    ("ebprof serve --tls-", ["--tls-cert", "--tls-key"]),
])
@pytest.mark.parametrize("shell", ["bash", "fish", "zsh"])
def test_completion(installed, tmp_path, shell, line, offered):
    words, share = line.split(), installed / "share"
    script = {
        "bash": f"source '{share}/bash-completion/completions/ebprofd'; COMP_WORDS=({line}); "
                f"COMP_CWORD={len(words) - 1}; _ebprofd {words[0]} {words[-1]} {words[-2]}; "
                'printf "%s\\n" "${COMPREPLY[@]}"',
        "fish": f"source '{share}/fish/vendor_completions.d/ebprofd.fish'; complete -C '{line}'",
        # zsh completes only at a terminal, so its two ways to offer words are replaced by printing.
        "zsh": f"_describe() {{ print -l -- ${{${{(P)2}}%%:*}} }}; _values() {{ print -l ${{@:2}} }}; words=({line}); "
               f"service={words[0]} CURRENT={len(words)} PREFIX={words[-1]}; "
               f"() {{ source '{share}/zsh/site-functions/_ebprofd' }} | grep -e '^{words[-1]}'",
    }[shell]
    variables = {"PATH": f"{installed}/bin:/usr/bin:/bin", "HOME": str(tmp_path)}
    lines = output_of(shell, *(["--no-config"] if shell == "fish" else []), "-c", script, env=variables).splitlines()
    assert sorted(each.split("\t")[0] for each in lines) == offered


@pytest.mark.parametrize("shell", ["bash", "fish", "zsh"])
def test_completion_knows_every_kind(installed, shell):
    [kinds] = re.findall("--kind KIND +one of ([a-z ]+);", output_of(installed / "bin/ebprof", "top", "--help"))
    assert kinds in (ROOT / f"packaging/completions/ebprofd.{shell}").read_text()


def test_the_chart_and_its_manifest_have_this_version():
    version = (ROOT / "VERSION").read_text().strip()
    assert f"appVersion: {version}\n" in (ROOT / "packaging/chart/Chart.yaml").read_text()
    assert f"ebprofd:{version}\n" in (ROOT / "packaging/ebprofd.yaml").read_text()


def test_each_alert_fires_for_its_fault_and_uses_documented_metrics():
    output_of("promtool", "test", "rules", ROOT / "tests/samples/alerts_test.yaml")
    for name in re.findall(r"ebprofd_(\w+)", (ROOT / "packaging/chart/alerts.yaml").read_text()):
        assert f"`{name}" in (ROOT / "docs/serve.md").read_text()


def test_quickstart_installs_nothing_if_a_library_is_too_old(tmp_path):
    apt = tmp_path / "apt-get"
    apt.write_text(f'#!/bin/sh\necho "$*" >>"{tmp_path}/calls"\ncase $* in *libbpf-dev*) exit 100 ;; esac\n')
    (tmp_path / "id").write_text("#!/bin/sh\necho 0\n")
    for program in tmp_path.iterdir():
        program.chmod(0o755)
    done = subprocess.run([ROOT / "quickstart", "install", "build"], env={"PATH": f"{tmp_path}:/usr/bin:/bin"},
                          text=True, capture_output=True)

    assert done.returncode == 1 and "lacks libbpf-dev (>= 1:1.1)." in done.stderr and "make static" in done.stderr
    assert all("--simulate" in call or "update" in call for call in (tmp_path / "calls").read_text().splitlines())
