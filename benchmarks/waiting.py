"""The CPU time before a first result, in new processes with a cache of their own."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import Row

SIX_RULES = (
    *("win-stay-lose-inaction", "roth-erev", "roth-erev-robust"),
    *("q-learning", "softmax-q-learning", "learning-automaton"),
)
RULE = """
import numpy as np
from lewis_agents import ROW, Rule

class Urn(Rule):
    def start(self, observations, actions):
        return np.ones((observations, actions))

    def probabilities(self, q, observation, out):
        return q[observation]

    def update(self, q, move):
        q[move.observation, move.action] += {gain} * move.payoff
        return ROW
"""
NOTEBOOK = f"""
import time, lewis_env, lewis_harness
for gain in (5, 6):
    exec({RULE!r}.format(gain=gain))
    began = time.process_time()
    lewis_harness.simulate(lewis_env.Game(3), Urn, max_games=10_000, seed=0)
print(time.process_time() - began)
"""


def waiting() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        # Python's own bytecode is cached, as after an installation.
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""}

        def python(*arguments: str) -> tuple[float, bytes]:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(
                [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True
            )
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            assert done.returncode == 0, done.stderr.decode()
            return sum(after[:2]) - sum(before[:2]), done.stdout

        def lewis(*arguments: str) -> float:
            return python("-m", "lewis_harness", *arguments, "--seed=0", "--max-games=10000")[0]

        def own_rule(gain: int) -> float:
            Path(folder, "urn.py").write_text(RULE.format(gain=gain))
            return lewis("run", "--agent=urn.py:Urn")

        comparison = ["compare", *(f"--agent={name}" for name in SIX_RULES)]
        seconds = {
            "a small comparison of six rules, with nothing cached": lewis(*comparison),
            "the same again": lewis(*comparison),
            "a new pair of two of them": lewis(
                "run", "--sender=q-learning", "--receiver=roth-erev"
            ),
            "a first rule of one's own": own_rule(2),
            "after an edit to it, by the command": own_rule(3),
            "after an edit to it, in a notebook": float(python("-c", NOTEBOOK)[1]),
        }
    for what, spent in seconds.items():
        yield f"CPU time: {what}", "", f"{spent:.1f} s", True
