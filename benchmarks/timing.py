"""What the benchmarks share."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from lewis_agents import UCB1, LearningAutomaton, QLearning, RothErev, SoftmaxQLearning
from lewis_env import Game, make_learner
from lewis_harness.reports.formats import Table

REPEATS = 5
Row = tuple[str, str, str, bool]  # what, the target, what was measured, whether it is met
_folder = tempfile.TemporaryDirectory()


def fastest(*contenders: Callable[[], float], repeats: int = REPEATS) -> list[float]:
    """Each returns its seconds. They take turns, so that a slow spell hits them alike."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def at_least(what: str, ratio: float, target: float, detail: str) -> Row:
    return what, f"≥ {target:g}×", f"{ratio:.2f}× ({detail})".removesuffix(" ()"), ratio >= target


def at_most(what: str, ratio: float, target: float, detail: str) -> Row:
    return what, f"≤ {target:g}×", f"{ratio:.2f}× ({detail})".removesuffix(" ()"), ratio <= target


def show(header: list[str], rows: list[list[str]], caption: str, names: int = 1) -> None:
    print(Table(header, rows, caption, names=names).markdown(), flush=True)


def reference(spec: str, game: Game, runs: int, max_games: int = 100_000) -> dict[str, float]:
    """What `reference.c` reports for the same setting."""
    prior = ",".join(map(repr, game.prior.tolist()))
    arguments = [*_rule(spec), prior, game.type_error, runs, max_games, 1]
    return json.loads(subprocess.check_output([_compiled(), *map(str, arguments)]))


def _rule(spec: str) -> tuple[Any, ...]:
    match make_learner(spec):
        case _ if spec == "win-stay-lose-inaction":
            return "wsli", 0, 0, 0
        case RothErev() as rule:
            return "re", rule.discount, rule.initial, rule.floor
        case LearningAutomaton() as rule:
            return "la", rule.reward, rule.penalty, 0
        case QLearning() as rule:
            return "q", rule.rate, rule.epsilon, rule.initial
        case SoftmaxQLearning() as rule:
            return "softmax", rule.rate, rule.temperature, rule.initial
        case UCB1():
            return "ucb1", 0, 0, 0
    raise ValueError(f"reference.c does not have {spec}")


@cache
def _compiled() -> Path:
    source, program = Path(__file__).with_name("reference.c"), Path(_folder.name, "reference")
    target = f"-march={os.environ.get('NUMBA_CPU_NAME', 'native')}"  # the same as the engine's
    subprocess.run(["cc", "-O3", target, source, "-lm", "-o", program], check=True)
    return program
