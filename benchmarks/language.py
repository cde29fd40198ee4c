"""Topographic similarity against emlangkit's."""

import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from lewis_env import compositionality
from timing import Row, at_least, fastest, timed

# A process of its own, since the peak counts what RapidFuzz allocates too.
_PEAK = """
import re, time, numpy as np
from lewis_env.compositionality import topographic_similarity
def megabytes(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
meanings, messages = np.random.default_rng(0).integers(10, size=(2, 50_000, 6))
before, began = megabytes("VmRSS"), time.perf_counter()
topographic_similarity(meanings, messages)
print(megabytes("VmHWM") - before, megabytes("VmHWM"), time.perf_counter() - began)
"""


def topographic_similarity() -> Iterator[Row]:
    from emlangkit.metrics import compute_topographic_similarity

    rng = np.random.default_rng(0)
    meanings = np.indices([4] * 6).reshape(6, -1).T
    noise = rng.integers(10, size=meanings.shape)
    messages = np.where(rng.random(meanings.shape) < 0.3, noise, meanings)
    theirs, (expected, _) = timed(lambda: compute_topographic_similarity(messages, meanings))
    assert abs(compositionality.topographic_similarity(meanings, messages) - expected) < 1e-9
    (ours,) = fastest(
        lambda: timed(lambda: compositionality.topographic_similarity(meanings, messages))[0]
    )
    what = "topographic similarity"
    detail = f"{ours:.2f} s and {theirs:.0f} s"
    yield at_least(f"{what} against emlangkit: 4,096 messages", theirs / ours, 100, detail)
    printed = subprocess.check_output([sys.executable, "-c", _PEAK])
    added, peak, seconds = map(float, printed.split())
    measured = f"{added:.0f} MB ({peak:.0f} MB with Python; {seconds:.0f} s)"
    yield f"{what}: memory at 50,000 messages", "< 100 MB", measured, added < 100
