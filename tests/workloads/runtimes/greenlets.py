"""A greenlet that is started by one call, which returns, and is then resumed from deeper in others."""

import sys
import time

import greenlet

main = greenlet.getcurrent()


def grind():
    end = time.process_time() + 0.08
    while time.process_time() < end:
        sum(range(1000))


def task():
    while True:
        grind()
        main.switch()


def resume_at(depth):
    # Through C, so that each level also lies on the native stack.
    return max(map(resume_at, [depth - 1])) if depth else worker.switch() or 0


def in_main():
    grind()


worker = greenlet.greenlet(task)
print("ready", flush=True)
for _ in sys.stdin:
    for depth in 2, 0, 5:
        resume_at(depth)
    in_main()
    print("{}", flush=True)
