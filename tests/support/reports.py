"""Runs ebprof's text commands."""

import json
import re
import subprocess

from support import EBPROF, PATIENCE_S


def ebprof(*arguments, status=0, stdin=b"", **options):
    result = subprocess.run([EBPROF, *map(str, arguments)], input=stdin, capture_output=True, timeout=PATIENCE_S,
                            **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stdout + result.stderr
    return result


def refusal(*arguments, status=1, **options):
    """The one line that explains a failure."""
    result = ebprof(*arguments, status=status, **options)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1, result.stdout + result.stderr
    return result.stderr


def top(*arguments, **options):
    """The total, and each function's self and total."""
    report = json.loads(ebprof("top", "--json", *arguments, **options).stdout)
    return report["total"], {row["name"]: (row["self"], row["total"]) for row in report["functions"]}


def rows(text):
    """The cells of each line."""
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def save(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name
