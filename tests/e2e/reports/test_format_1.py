"""Files that version 0.1.0 wrote must open whole in every later version. Never record the sample again."""

import shutil
import subprocess

import pytest
from profiles import Folded, read_windows
from support import EBPROF, ROOT

SAMPLE = ROOT / "tests/samples/format-1"


def convert(*arguments):
    result = subprocess.run([EBPROF, "convert", *arguments], capture_output=True, check=True)
    assert b"warning" not in result.stderr
    return Folded.parse(result.stdout)


@pytest.mark.parametrize("left_out", ["*.pb.gz", "*.folded*"])
@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_either_file_of_a_window_gives_all_of_it(tmp_path, kind, left_out):
    windows = read_windows(SAMPLE)
    copy = shutil.copytree(SAMPLE, tmp_path / "copy", ignore=shutil.ignore_patterns(left_out))
    assert convert(copy, "--kind", kind).stacks == (windows[0].folded(kind) + windows[1].folded(kind)).stacks


def test_labels_and_times_are_there():
    assert convert(SAMPLE, "--where", "thread=split", "--group-by", "process,thread").weight("split", "split") == 74
    assert convert(SAMPLE, "--until", "2026-12-25T09:40:48Z").total == 34
    assert 0 < convert(SAMPLE, "--until", "2026-12-25T09:40:45Z").total < 34
