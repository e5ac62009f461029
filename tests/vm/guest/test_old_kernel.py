"""On Linux 5.10, which is too old."""

import pytest

from support import Daemon


@pytest.mark.parametrize("arguments", [["1"], ["-f", "1"], ["--offcpu", "-f", "-p", "1", "1"]])
def test_the_refusal_is_one_line_with_the_version_needed(arguments, tmp_path):
    with Daemon(*arguments, cwd=tmp_path) as daemon:
        (message,) = daemon.finish(1).log.splitlines()
        assert "5.15" in message and "5.10" in message
        assert not daemon.output and not list(tmp_path.glob("*/*/*"))


def test_check_says_the_same():
    with Daemon("--check") as daemon:
        assert "5.15" in daemon.finish(1).output.decode()
