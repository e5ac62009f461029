"""Draws pictures, and reads frames back from an SVG by their geometry alone."""

import collections
import itertools
import random
import subprocess
import xml.etree.ElementTree as ElementTree

from support import EBPROF

SVG = "{http://www.w3.org/2000/svg}"
WIDTH = 1160

SHOP = """\
shop;main;serve;render;escape 300
shop;main;serve;render 100
shop;main;serve;parse;parse;parse;escape 150
shop;main;serve;parse 50
shop;main;flush;write;vfs_write_[k] 250
shop;main;handler_[j];clamp_[i] 150
"""

HOSTILE_NAMES = [
    "</script><script>document.title='broken'</script>", "<img src=x onerror=\"document.title='broken'\">",
    "a]]>b", "<!--<script>", "x &amp y & z", "std::map<int, T&>::operator[]", "\"quoted\" \\ back\\u0041", "%s%n",
    "日本語の名前 🔥", "\uff21 wide", "__proto__", "a#b&c=d+e%20",
]

Frame = collections.namedtuple("Frame", "name figures x y width fill label")
Slice = collections.namedtuple("Slice", "tid type start length weight waker_tid")


def draw(folder, command, texts, *options, suffix="svg"):
    inputs = [folder / f"input{index}.folded" for index in range(len(texts))]
    for path, text in zip(inputs, texts):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    picture = folder / f"{command}.{suffix}"
    subprocess.run([EBPROF, command, *inputs, *options, "-o", picture], check=True)
    return picture


def read_frames(svg):
    """By their path from the root. A frame's caller is the one under its middle in the next row towards the root."""
    frames = []
    for group in ElementTree.fromstring(svg).find(f"{SVG}g[@id='frames']"):
        title, box, label = group.findtext(f"{SVG}title"), group.find(f"{SVG}rect"), group.findtext(f"{SVG}text")
        name, _, figures = title.rpartition("\n") if "\n" in title else title[:-1].rpartition(" (")
        x, y, width = (float(box.get(key)) for key in ("x", "y", "width"))
        gapless_width = width + 1 if width >= 3 else width * 4 / 3
        frames.append(Frame(name, figures, x, y, gapless_width, box.get("fill"), label or None))

    found, callers = {(): frames[0]}, [((), frames[0])]
    for y in sorted({frame.y for frame in frames}, key=lambda y: abs(y - frames[0].y))[1:]:
        callers = [(next(path for path, caller in callers if 0 <= frame.x + frame.width / 2 - caller.x < caller.width)
                    + (frame.name,), frame) for frame in frames if frame.y == y]
        found.update(callers)
    return found


def read_slices(data):
    """From the data of a page of lanes, as src/web/types.js describes it."""
    numbers = iter(data["slices"])
    for thread in data["threads"]:
        start = data["start"]
        for _ in range(thread["slices"]):
            code, gap, length, _ = itertools.islice(numbers, 4)
            start += gap
            weight = next(numbers) if code & 7 > 2 else length
            waker = data["threads"][data["contexts"][5 * next(numbers)]]["tid"] if code & 8 else None
            yield Slice(thread["tid"], code & 7, start, length, weight, waker)


def all_text(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def random_stacks(seed, count=60):
    """Few names, so that stacks share starts, recur and repeat. Every frame is wide enough to be drawn."""
    chance = random.Random(seed)
    names = ["a", "a b", "ab", "b", "B", "é", "b_[k]"]
    return [(tuple(chance.choices(names, k=chance.randint(1, 6))), chance.randint(1, 9)) for _ in range(count)]


def folded(stacks):
    return "".join(f"{';'.join(stack)} {weight}\n" for stack, weight in stacks)
