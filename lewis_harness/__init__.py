"""Runs learners on signaling games, and reports what they did."""

import importlib
from typing import TYPE_CHECKING, Any

from lewis_harness.experiments import compare, simulate, sweep
from lewis_harness.jobs.options import Options
from lewis_harness.results.runs import Results
from lewis_harness.results.study import RunError, Study

if TYPE_CHECKING:
    from lewis_harness.crossing import cross_play
    from lewis_harness.reporting import report
    from lewis_harness.results.replays import replay
    from lewis_harness.results.store import load

__all__ = [
    "Options",
    "Results",
    "RunError",
    "Study",
    "compare",
    "cross_play",
    "load",
    "replay",
    "report",
    "simulate",
    "sweep",
]
_HEAVY = {
    "cross_play": "crossing",
    "load": "results.store",
    "replay": "results.replays",
    "report": "reporting",
}


def __getattr__(name: str) -> Any:
    if name in _HEAVY:
        return getattr(importlib.import_module(f"lewis_harness.{_HEAVY[name]}"), name)
    raise AttributeError(f"module 'lewis_harness' has no attribute {name!r}")
