"""Opens a trace in other people's importers, and returns the total microseconds that they give each name."""

import re
from pathlib import Path
from typing import Any

from support import wait_until

US_PER_UNIT = {"min": 60e6, "s": 1e6, "ms": 1e3, "µs": 1, "ns": 1e-3}
READ_TABLE = """return [...document.querySelectorAll('tbody tr, table > tr')]
    .map(row => [...row.cells].map(cell => cell.textContent))
    .filter(cells => /%/.test(cells[0]) && cells.length == 3)"""
# The engine behind the Performance panel, which Chromium carries among its own resources.
PARSE_IN_DEVTOOLS = """
const [text, done] = arguments;
import('./models/trace/trace.js').then(async trace => {
    const model = trace.TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(text).traceEvents);
    const parsed = model.parsedTrace(), totals = {};
    const add = node => {
        totals[node.entry.name] = (totals[node.entry.name] ?? 0) + node.entry.dur;
        node.children.forEach(add);
    };
    for (const process of (parsed.data ?? parsed).Renderer.processes.values())
        for (const thread of process.threads.values())
            thread.tree?.roots.forEach(add);
    return totals;
}).then(done, error => done(String(error.stack)));
"""


def import_in_speedscope(driver: Any, build: Path, script: Path) -> dict[str, float]:
    """`script` loads the file. Only the first thread is shown."""
    page = build / "speedscope/node_modules/speedscope/dist/release/index.html"
    driver.get(f"{page.as_uri()}#localProfilePath={script}&view=sandwich")
    totals = {}
    for total, _, name in wait_until(lambda: driver.execute_script(READ_TABLE), "speedscope's table"):
        if match := re.match(r"([\d.]+)(\w+) \(", total):
            totals[name] = float(match[1]) * US_PER_UNIT[match[2]]
    return totals


def import_in_devtools(driver: Any, trace: Path) -> dict[str, int]:
    driver.get("devtools://devtools/bundled/devtools_app.html")
    totals = driver.execute_async_script(PARSE_IN_DEVTOOLS, trace.read_text())
    assert isinstance(totals, dict), totals
    return totals
