"""When the pair's loop is compiled again, with its rules inlined and its sizes as constants.

That takes seconds and saves about a third of the time, so it waits until a job has proved long.
The source is the same, and so are the runs.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from typing import TypeVar

from lewis_agents.runtime.compiler import NotCached, cached_only

SECONDS_BEFORE_LOOKING = 1.0  # for it in the disk cache
SECONDS_BEFORE_COMPILING = 10.0
T = TypeVar("T")


class Specialization:
    """Of some rules at some sizes. `seconds` is the processor time spent playing them."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._ready = self._looked = False
        self._busy = threading.Lock()

    def build(self, make: Callable[[bool], T]) -> T:
        """`make(exact)`, exact if that pays. Other threads play on while one compiles."""
        may_compile = self.seconds >= SECONDS_BEFORE_COMPILING
        may_look = self.seconds >= SECONDS_BEFORE_LOOKING and not self._looked
        if not self._ready and (may_compile or may_look) and self._busy.acquire(blocking=False):
            try:
                with nullcontext() if may_compile else cached_only():
                    made, self._ready = make(True), True
                    return made
            except NotCached:
                self._looked = True
            finally:
                self._busy.release()
        return make(self._ready)


specializations: defaultdict[Hashable, Specialization] = defaultdict(Specialization)
