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


def locate(address, maps):
    for line in maps:
        span, _, offset, *_, path = line.split()
        start, end = (int(number, 16) for number in span.split("-"))
        if start <= address < end:
            return os.path.basename(path), address - start + int(offset, 16)


def backtrace(pid):
    with open(f"/proc/{pid}/maps") as file:
        maps = file.readlines()
    frames, frame = [], gdb.newest_frame()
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
    threading.Timer(random.uniform(0.001, 0.004), os.kill, (pid, signal.SIGSTOP)).start()
    gdb.execute("continue")
    traces.append(backtrace(pid))
with open(os.environ["OUT"], "w") as out:
    json.dump(traces, out)
