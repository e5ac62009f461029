"""Run by gdb: stops the process $STOPS times at random, and writes the backtraces to $OUT as file names and offsets."""

import json
import os
import random
import signal
import threading
import time

import gdb

# Long enough for the wait to be recorded rather than sampled.
HOLD_S = 0.005


def read_maps(pid):
    with open(f"/proc/{pid}/maps") as file:
        return [(*(int(number, 16) for number in span.split("-")), int(offset, 16), os.path.basename(path))
                for span, rights, offset, *_, path in map(str.split, file) if "x" in rights]


def locate(address, maps):
    """An address that is in no code has no name."""
    places = ((name, address - start + offset) for start, end, offset, name in maps if start <= address < end)
    return next(places, (None, address))


def backtrace(pid):
    frames, frame, maps = [], gdb.newest_frame(), read_maps(pid)
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            frames.append(locate(frame.pc() - bool(frames), maps))
        frame = frame.older()
    time.sleep(HOLD_S)
    return frames


gdb.execute("set backtrace past-main on")
gdb.execute("handle SIGSTOP stop nopass")
random.seed(1)
pid = gdb.selected_inferior().pid
traces = [backtrace(pid)]
for _ in range(int(os.environ["STOPS"])):
    threading.Timer(random.uniform(0.001, 0.003), os.kill, (pid, signal.SIGSTOP)).start()
    gdb.execute("continue")
    traces.append(backtrace(pid))
with open(os.environ["OUT"], "w") as out:
    json.dump(traces, out)
