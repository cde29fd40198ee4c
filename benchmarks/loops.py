"""Dialogues and feedback loops against chains, and the dialogue's known success."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

import lewis_env
from engine import seconds_a_game, specialised
from lewis_env import Game, chain, dialogue
from lewis_env.games.script import Scripted
from lewis_harness import simulate
from timing import Row, at_most, fastest, show

RULES = ("roth-erev", "roth-erev-robust", "q-learning")
RUNS, GAMES = 10, 100_000


def pairs() -> dict[str, tuple[Scripted, Scripted]]:
    """Each game beside a chain with as many moves, and as many symbols as its widest link."""
    found: dict[str, tuple[Scripted, Scripted]] = {
        f"dialogue, {facts} facts": (dialogue(facts), chain(Game(facts))) for facts in (2, 8)
    }
    found["dialogue, 6 facts, errors"] = dialogue(6, error=0.002), chain(Game(6, error=0.002))
    for types in (3, 64):
        table = np.random.default_rng(types).dirichlet(np.ones(types), (types, types))
        for name, transitions in [("retry", "retry"), ("a full table", table)]:
            game = Game(types, transitions=transitions)
            found[f"loop, {name}, N = {types}"] = game, chain(Game(types), relays=0)
    found["loop with a relay, N = 8"] = chain(Game(8, transitions="ladder")), chain(Game(8))
    return found


def through_simulate(game: Scripted, rule: str) -> float:
    """Policies are judged after every game, and `hold` keeps runs going after a convention."""
    return seconds_a_game(game, rule, RUNS, max_games=GAMES, hold=GAMES)


def through_aec(game: Scripted, games: int = 5000) -> float:
    env = lewis_env.env(game, rounds=games)
    env.reset(seed=0)
    actions = iter(np.random.default_rng(0).integers(2, size=4 * games).tolist())
    began = time.process_time()
    for _ in env.agent_iter():
        _, _, terminated, truncated, _ = env.last()
        env.step(None if terminated or truncated else next(actions))
    return (time.process_time() - began) / games


def loops() -> Iterator[Row]:
    ways = {rule: partial(through_simulate, rule=rule) for rule in RULES} | {"AEC": through_aec}
    cells, ratios = [], {}
    with specialised(False):
        for rule, game in product(RULES, (dialogue(), Game(), Game(transitions="retry"))):
            simulate(game, rule, runs=1, max_games=1)  # compiles
        for name, games in pairs().items():
            cells.append([name])
            for way, seconds in ways.items():
                ours, theirs = fastest(*(partial(seconds, game) for game in games), repeats=2)
                cells[-1].append(f"{1e9 * ours:,.0f} ({ours / theirs:.1f}×)")
                ratios[name, way] = ours / theirs
    show(["game", *ways], cells, "Nanoseconds a game (and times the chain)")
    for kind in ("dialogue", "loop"):
        for interface, own in [("simulate", RULES), ("AEC env", ["AEC"])]:
            cases = [case for case in ratios if case[0].startswith(kind) and case[1] in own]
            worst = max(cases, key=ratios.__getitem__)
            what = f"{kind} / chain, {interface}, worst time"
            yield at_most(what, ratios[worst], 3, "; ".join(worst))


def dialogue_success() -> Iterator[Row]:
    runs = 20_000
    options = {"max_games": 1000, "checkpoints": [1000], "seed": 0}
    success = simulate(dialogue(2), "roth-erev", runs=runs, **options).success
    mean, error = success.mean(), success.std() / runs**0.5
    agrees = abs(mean - 0.737) < 2 * np.hypot(0.002, error)
    what = "Roth-Erev's success after 1,000 dialogues"
    yield what, "0.737 ± 0.002", f"{mean:.4f} ± {error:.4f}", bool(agrees)
