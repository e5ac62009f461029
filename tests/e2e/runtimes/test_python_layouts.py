"""Each row of src/runtime/python/version.c against the headers of that release."""

import re
import subprocess
from pathlib import Path

from interpreters import each_python

ROOT = Path(__file__).parents[3]
ARM64_HEADERS = Path("/usr/aarch64-linux-gnu/include")

# No constant expression gives these. A wrong one fails tests in test_python.py.
NOT_IN_HEADERS = {"style", "string_kind_bit", "dict_before_object"}


def read_headers(python, compiler):
    command = [*compiler, "-w", "-S", "-o-", "-I", python.include, ROOT / "tests/runtimes/header_offsets.c"]
    found = re.findall(r"layout (\w+) (\d+)", subprocess.check_output(command, text=True))
    return {name: int(value) for name, value in found}


def read_table(python, directory):
    fields = {
        name: prefix + name
        for path, prefix, pattern in [
            ("src/runtime/python/abi.h", "layout.", r"^\t__u16 (\w+);"),
            ("src/runtime/python/version.h", "", r"^\tuint16_t (\w+);"),
        ]
        for name in re.findall(pattern, (ROOT / path).read_text().split("struct python_process")[0], re.M)
    }
    source = (
        '#include <stdio.h>\n#include "runtime/python/version.c"\nint main(void) {'
        f"const struct python_version *row = python_version_find({python.minor}, {python.free_threaded:d});"
        + "".join(f'printf("{name} %u\\n", row->{member});' for name, member in fields.items())
        + "}"
    )
    program = directory / "table"
    command = ["cc", "-I", ROOT / "src", "-I", ROOT / "include", "-xc", "-", "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    lines = subprocess.check_output([program], text=True).splitlines()
    return {name: int(value) for name, value in map(str.split, lines) if name not in NOT_IN_HEADERS}


def expected_row(python, headers, fields):
    row = {name: headers.get(name, 0) for name in fields}
    assert set(headers) <= set(row)
    for name in headers:
        if name.startswith("published_"):
            row[name.removeprefix("published_")] = 0  # read from the interpreter itself
    if python.minor == 11:
        row["entry_owner"] = 1  # is_entry is a bool
    return row


@each_python
def test_the_table_agrees_with_the_headers(python, tmp_path):
    table = read_table(python, tmp_path)
    assert len(table) > 30
    assert table == expected_row(python, read_headers(python, ["cc"]), table)


@each_python
def test_the_table_agrees_with_the_headers_on_arm64(python, tmp_path):
    """Both are LP64, so the host's pyconfig.h serves; the C library's types, which differ, come from arm64's."""
    configuration = next(Path("/usr/include").glob(f"*/{Path(python.include).name}/pyconfig.h"), None)
    if configuration:
        link = tmp_path / "aarch64-linux-gnu" / configuration.parent.name
        link.parent.mkdir()
        link.symlink_to(configuration.parent)
    compiler = ["clang", "--target=aarch64-linux-gnu", "-nostdlibinc", "-isystem", ARM64_HEADERS, "-I", tmp_path]
    table = read_table(python, tmp_path)
    assert table == expected_row(python, read_headers(python, compiler), table)
