"""Runs cmocka programs, fuzz targets and pytest, keeps their results as JUnit files, and adds those up."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

UNIT_TIMEOUT_S = 300
FUZZ_INPUT_TIMEOUT_S = 20
# A slow target gets fewer runs rather than holding up the others.
SHORT_FUZZ_MAX_S = 5
SHOWN_LINES = 60


def write_case(path: Path, name: str, failure: str | None) -> None:
    suite = ElementTree.Element("testsuite")
    case = ElementTree.SubElement(suite, "testcase", name=name)
    if failure is not None:
        ElementTree.SubElement(case, "failure").text = failure
    ElementTree.ElementTree(suite).write(path)


def run_captured(command: list[str], timeout_s: int | None, **variables: str) -> bool:
    """Shows the end of the output only if the command fails."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            status = subprocess.call(command, stdout=log, stderr=log, env=os.environ | variables, timeout=timeout_s)
            ending = f"exit status {status}" if status else None
        except subprocess.TimeoutExpired:
            ending = f"no end after {timeout_s} s"
        if ending:
            log.seek(0)
            print("".join(log.readlines()[-SHOWN_LINES:]) + f"{command[0]}: {ending}", flush=True)
    return ending is None


def run_unit(arguments: argparse.Namespace) -> list[Path]:
    def run_one(program: Path) -> list[Path]:
        stem = f"{arguments.suite}.{program.parent.name}.{program.name}"
        for stale in arguments.results.glob(f"{stem}.*xml"):
            stale.unlink()
        passed = run_captured([str(program)], UNIT_TIMEOUT_S, CMOCKA_MESSAGE_OUTPUT="xml",
                              CMOCKA_XML_FILE=str(arguments.results.resolve() / f"{stem}.%g.xml"))
        reports = list(arguments.results.glob(f"{stem}.*xml"))
        # A crash leaves no report, and a leak is found after the report is written.
        if not reports or (not passed and not any("<failure" in path.read_text(errors="replace") for path in reports)):
            reports.append(arguments.results / f"{stem}.exit.xml")
            write_case(reports[-1], str(program), "it crashed, leaked or ran no test")
        return reports

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [report for reports in pool.map(run_one, arguments.programs) for report in reports]


def run_fuzz(arguments: argparse.Namespace) -> list[Path]:
    def run_one(program: Path) -> Path:
        limits = [f"-max_total_time={arguments.seconds or SHORT_FUZZ_MAX_S}", f"-timeout={FUZZ_INPUT_TIMEOUT_S}"]
        if arguments.runs:
            limits += ["-seed=1", f"-runs={arguments.runs}"]
        with tempfile.TemporaryDirectory() as scratch:
            corpus = Path(arguments.corpus or scratch, program.name)
            corpus.mkdir(parents=True, exist_ok=True)
            seeds = [str(folder) for folder in Path("tests/fuzz/seeds").glob(program.name)]
            passed = run_captured([str(program), *limits, f"-artifact_prefix={program}.", str(corpus), *seeds], None)
        report: Path = arguments.results / f"fuzz.{program.name}.xml"
        write_case(report, program.name, None if passed else f"the input is kept beside {program}")
        return report

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(run_one, arguments.programs))


def run_pytest(arguments: argparse.Namespace) -> list[Path]:
    report: Path = arguments.results / f"{arguments.suite}.xml"
    report.unlink(missing_ok=True)
    status = subprocess.call([sys.executable, "-m", "pytest", "-ra", f"--junitxml={report}", *arguments.options])
    if status not in (0, 1) or not report.exists():
        write_case(report, "pytest", f"exit status {status}")
    return [report]


def all_reports(arguments: argparse.Namespace) -> list[Path]:
    return [report for prefix in arguments.prefixes for report in sorted(arguments.results.glob(f"{prefix}*.xml"))]


def outcome(report: Path, case: ElementTree.Element) -> str:
    for tag in ("failure", "error", "skipped"):
        if (detail := case.find(tag)) is not None:
            reason = (detail.get("message") or detail.text or "").strip().partition("\n")[0]
            print(f"{tag.upper()} {report.stem} {case.get('name')}: {reason}")
            return "skipped" if tag == "skipped" and not os.environ.get("CI") else "failed"
    return "passed"


def summarize(reports: list[Path], label: str) -> bool:
    """Prints the closing line. In CI a skipped test counts as failed."""
    counts: Counter[str] = Counter()
    for report in reports:
        try:
            counts.update(outcome(report, case) for case in ElementTree.parse(report).iter("testcase"))
        except ElementTree.ParseError as error:
            print(f"{report.read_text(errors='replace')}\nFAILURE {report}: {error}")
            counts["failed"] += 1
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{label}{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return not counts["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True)
    commands = parser.add_subparsers(required=True)

    unit = commands.add_parser("unit")
    unit.add_argument("--suite")
    unit.add_argument("programs", type=Path, nargs="*")
    unit.set_defaults(run=run_unit)

    fuzz = commands.add_parser("fuzz")
    fuzz.add_argument("--runs", type=int)
    fuzz.add_argument("--seconds", type=int)
    fuzz.add_argument("--corpus")
    fuzz.add_argument("programs", type=Path, nargs="*")
    fuzz.set_defaults(run=run_fuzz, suite="fuzz")

    pytest = commands.add_parser("pytest")
    pytest.add_argument("--suite", default="e2e")
    pytest.add_argument("options", nargs="*")
    pytest.set_defaults(run=run_pytest)

    total = commands.add_parser("sum")
    total.add_argument("prefixes", nargs="*", default=[""])
    total.set_defaults(run=all_reports, suite=None)

    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    return 0 if summarize(arguments.run(arguments), f"{arguments.suite}: " if arguments.suite else "") else 1


if __name__ == "__main__":
    sys.exit(main())
