"""`shop.py SCENE [SECONDS]` says "ready", waits for a line, plays the scene for that much CPU time, and reports."""

import asyncio
import itertools
import os
import sys
import threading
import time
import zlib

SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 0.5
NOISE = os.urandom(1 << 18)


def count(rounds=20000):
    total = 0
    for number in range(rounds):  # line: loop
        total += number * number % 7  # line: sum
    return total


def repeat(work, seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()


class Business:
    def audit(self):
        count()  # line: audit


class Shop(Business):
    def sell(self):
        count(60000)  # line: sell

    @classmethod
    def found(cls):
        count()

    @property
    def worth(self):
        return count()

    def rank(self):
        sorted(range(2), key=price)

    def pack(self):
        zlib.compress(NOISE)

    def restock(self):
        with open("/dev/urandom", "rb", buffering=0) as source:
            source.read(1 << 19)


def price(_):
    return count(10000)


def shelves():
    yield count()


def größe():
    計算()


def 計算():
    𠮷()


def 𠮷():
    count()


async def serve():
    await asyncio.sleep(0)
    count()


def trade():
    shop = Shop()
    shop.sell()
    shop.audit()
    shop.rank()
    shop.restock()
    Shop.found()
    return shop.worth, list(shelves()), größe(), asyncio.run(serve())


def business():
    repeat(trade)


def start(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def nap():
    while True:
        time.sleep(0.002)


def hibernate():
    threading.Event().wait()


def packer():
    repeat(Shop().pack, SECONDS / 2)


def seller():
    repeat(Shop().sell, SECONDS / 2)


def threads():
    start(nap)
    for thread in [start(packer), start(seller)]:
        thread.join()


class Clerk(threading.Thread):
    """vars() gives it a real dictionary, and one key that is no string gives that another layout."""

    def run(self):
        vars(self)[self.name.count("odd") or "even"] = None
        repeat(count, SECONDS / 4)


def staff():
    threading.Thread(target=hibernate, name="the night watch, who sleeps", daemon=True).start()
    members = [threading.Thread(target=seller, name="Verkäuferin " + "ü" * 40), Clerk(name="clerk with a dictionary"),
               Clerk(name="clerk with an odd key")]
    for member in members:
        member.start()
    for member in members:
        member.join()


def generated():
    """Each function's code is freed before the next is made, most often at the same address."""
    numbers = itertools.count()

    def one():
        number = next(numbers)
        space = {"count": count, "price": price}
        call = "price(0)" if number % 2 else "count(10000)"
        exec(compile(f"def made_{number:05}(): {call}", f"made_{number:05}.py", "exec"), space)
        space.pop(f"made_{number:05}")()

    repeat(one)


def descend(depth):
    return descend(depth - 1) if depth else repeat(count, SECONDS / 2)


def shallow():
    descend(300)


def abyss():
    descend(3000)


def recursion():
    sys.setrecursionlimit(5000)
    shallow()
    abyss()


def child():
    repeat(count, SECONDS / 10)
    os._exit(0)


def forks():
    for _ in range(10):
        os.waitpid(os.fork() or child(), 0)


def tiny_calls():
    """Enters and leaves the evaluator as often as it can, where its frames are half linked."""
    def ones():
        for _ in range(10000):
            yield 1

    repeat(lambda: sum(map(lambda one: one, ones())))


def main():
    scene, _, sleepers = sys.argv[1].partition(":")
    threading.stack_size(1 << 18)
    for _ in range(int(sleepers or 0)):
        start(hibernate)
    print("ready", flush=True)
    sys.stdin.readline()
    globals()[scene]()
    print("{}", flush=True)
    sys.stdin.readline()


main()
