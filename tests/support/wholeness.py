"""Judges how many of a profile's stacks reach their root."""

import re
from typing import Callable

from profiles import Folded, Stack

NO_DEBUG_FILES = ["unshare", "--mount", "sh", "-ec", '[ ! -d $0 ] || mount -t tmpfs none $0; exec "$@"',
                  "/usr/lib/debug"]
STATE = re.compile(r"\[(sleeping|uninterruptible|stopped|runnable)\]")


def whole_percent(folded: Folded, is_whole: Callable[[Stack], bool]) -> float:
    """A whole stack also has every frame in a known file. A task in exec or exit has no user stack to judge."""
    judged = folded.select(lambda stack: len(stack) == 1 or not all(
        frame.endswith("_[k]") or STATE.fullmatch(frame) for frame in stack[1:]))
    return 100 * judged.without("[unknown]").select(is_whole).total / judged.total


def unmarked(stack: Stack) -> bool:
    return "[truncated]" not in stack and "[lost]" not in stack
