"""What each feature costs through each interface, on a small and a large input."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from lewis_env import GuessingGame, make_game, make_learner
from lewis_env.protocol import for_role, make_agent
from lewis_harness import simulate
from timing import Row, fastest, show, timed

CALLS, FEWEST, SECONDS = 500, 256, 0.2
Keywords = dict[str, Any]


class Case(NamedTuple):
    name: str
    game: Keywords
    learner: str = "q-learning"
    options: Keywords | None = None
    runs: int = 4


RESETS = {"schedule": [{"every": 200, "reset": "receiver"}]}
MIXED = {"by_node": {"0-4": "ucb1"}}
CASES = [
    Case("5 types", {"types": 5}),
    Case("90 types", {"types": 90}),
    Case("costs, 5 types", {"types": 5, "costs": [0.02 * each for each in range(5)]}),
    Case("costs, 90 types", {"types": 90, "costs": [0.001 * each for each in range(90)]}),
    Case("resets, 5 types", {"types": 5}, options=RESETS),
    Case("resets, 90 types", {"types": 90}, options=RESETS),
    Case("mixed ring of 12", {"types": 5, "graph": "ring", "nodes": 12}, options=MIXED),
    Case("mixed ring of 700", {"types": 5, "graph": "ring", "nodes": 700}, options=MIXED),
    Case("dialogue, 3 facts", {"facts": 3}),
    Case("dialogue, 7 facts", {"facts": 7}),
    Case("loop, 5 types", {"types": 5, "transitions": "ladder"}),
    Case("loop, 90 types", {"types": 90, "transitions": "ladder"}),
    Case("3 × 4 meanings", {"attributes": [3, 4]}),
    Case("5 × 6 × 7 meanings", {"attributes": [5, 6, 7]}),
    Case("3 × 4 meanings", {"attributes": [3, 4], "credit": "share"}, "compositional"),
    Case("13⁵ meanings", {"attributes": [13] * 5, "credit": "share"}, "compositional"),
    Case("5 types", {"types": 5}, "reinforce", runs=64),
    Case("40 types", {"types": 40}, "reinforce", runs=64),
    Case("3 × 4 meanings", {"attributes": [3, 4]}, "reinforce-supervised", runs=64),
    Case("7⁴ meanings", {"attributes": [7] * 4}, "reinforce-supervised", runs=64),
    Case("12 objects", {"objects": 12}, "lexicon"),
    Case("150 objects, ring of 70", {"objects": 150, "graph": "ring", "nodes": 70}, "lexicon"),
    Case("12 objects", {"objects": 12, "feedback": "none"}, "cross-situational"),
    Case("700 objects", {"objects": 700, "feedback": "none"}, "cross-situational"),
]


def agent_call(case: Case) -> float:
    """Seconds for the last player's choice and its update."""
    game, rng = make_game(**case.game), np.random.default_rng(0)
    if isinstance(game, GuessingGame):
        agent = make_learner(case.learner)(Discrete(game.objects), Discrete(game.words), rng)
        seen = [rng.choice(game.objects, game.context, replace=False) for _ in range(50)]

        def turn(context: Any) -> None:
            word = context[0]
            right = agent.hear(context, word) == word
            agent.learn(context, word, word, float(right))
    else:
        move = game.script.moves[-1]
        agent = make_agent(for_role(make_learner(case.learner), move.role), game.script, move, rng)
        seen = [rng.integers(move.observation_parts or move.observations) for _ in range(50)]
        if not hasattr(agent, "act"):
            return np.nan

        def turn(observation: Any) -> None:
            agent.learn(observation, agent.act(observation), float(rng.random() < 0.5))

    def seconds() -> float:
        return timed(lambda: [turn(each) for each in islice(cycle(seen), CALLS)])[0] / CALLS

    return fastest(seconds, repeats=3)[0]


def a_game(case: Case, engine: str) -> float:
    """Seconds of processor time for one more game. The command shows what a job costs once."""
    game, runs = make_game(**case.game), case.runs if engine == "auto" else 1

    def seconds(games: int) -> float:
        options = {"max_games": games, "checkpoints": [games], "hold": 0, **(case.options or {})}
        began = time.process_time()
        simulate(game, case.learner, runs=runs, engine=engine, seed=0, workers=1, **options)
        return time.process_time() - began

    seconds(FEWEST)  # it may compile
    games, fixed = 2 * FEWEST, seconds(FEWEST)
    while seconds(games) < 2 * fixed + SECONDS:
        games *= 3
    long, short = fastest(partial(seconds, games), partial(seconds, FEWEST), repeats=2)
    return (long - short) / (games - FEWEST) / runs


def command(case: Case) -> float:
    """Seconds by the clock for four runs of up to 1,000 games."""
    keywords = {**case.game, **(case.options or {}), "runs": 4, "max_games": 1000, "seed": 0}
    options = [f"--{key.replace('_', '-')}={value}" for key, value in keywords.items()]
    line = [sys.executable, "-m", "lewis_harness", "run", f"--agent={case.learner}", *options]
    line = [each.replace("'", '"') for each in line]
    return timed(partial(subprocess.run, line, check=True, capture_output=True))[0]


def features() -> Iterator[Row]:
    cells = []
    for case in CASES:
        times = agent_call(case), a_game(case, "env"), a_game(case, "auto")
        shown = ["" if np.isnan(each) else f"{1e6 * each:.3g}" for each in times]
        cells.append([case.name, case.learner, *shown, f"{command(case):.1f}"])
    header = ["game", "learner", "agent call", '`engine="env"`', "`simulate`", "command, s"]
    show(header, cells, "Microseconds a call or a game", names=2)
    yield from ()
