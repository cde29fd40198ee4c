"""Runs learners on signaling games, and reports what they did."""

import importlib
from typing import TYPE_CHECKING, Any

from lewis_harness.experiments import compare, simulate
from lewis_harness.options import Options
from lewis_harness.results import Results
from lewis_harness.study import RunError, Study

if TYPE_CHECKING:
    from lewis_harness.replays import replay
    from lewis_harness.reports import report
    from lewis_harness.store import load
    from lewis_harness.sweeps import sweep

__all__ = [
    "Options",
    "Results",
    "RunError",
    "Study",
    "compare",
    "load",
    "replay",
    "report",
    "simulate",
    "sweep",
]
_HEAVY = {"load": "store", "replay": "replays", "report": "reports", "sweep": "sweeps"}


def __getattr__(name: str) -> Any:
    if name in _HEAVY:
        return getattr(importlib.import_module(f"lewis_harness.{_HEAVY[name]}"), name)
    raise AttributeError(f"module 'lewis_harness' has no attribute {name!r}")
