"""What a game costs in each form of environment, by its kind and size.

python benchmarks/forms.py     prints the whole table
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium

import lewis_env
from timing import Row, at_most, fastest, show

COPIES, ROUNDS, SECONDS = 1024, 100, 0.03
Keywords = dict[str, Any]
LONG = {"vocabulary": 100, "length": 30}
GAMES: dict[str, Keywords] = {
    "8 types": {"types": 8},
    "feedback loop, 8 types": {"types": 8, "transitions": "retry"},
    "feedback loop, 128 types": {"types": 128, "transitions": "retry"},
    "dialogue, 2 facts": {"facts": 2},
    "dialogue, 12 facts": {"facts": 12},
    "100 meanings, 2 symbols": {"attributes": [10, 10]},
    "64 meanings, 30 symbols": {"attributes": [2] * 6, **LONG},
    "10¹² meanings, 30 symbols": {"attributes": [100] * 6, **LONG},
    "the same, with every option": {
        **{"attributes": [100] * 6, **LONG, "variable_length": True, "length_cost": 0.01},
        **{"distractors": 4, "held_out": 0.1, "credit": "share", "error": 0.01},
    },
}


def aec(game: Keywords) -> Callable[[], None]:
    env = lewis_env.env(**game, rounds=ROUNDS)
    actions = {agent: env.action_space(agent).sample() for agent in env.possible_agents}

    def episode() -> None:
        env.reset()
        for agent in env.agent_iter():
            truncated = env.last()[3]
            env.step(None if truncated else actions[agent])

    return episode


def parallel(game: Keywords) -> Callable[[], None]:
    env = lewis_env.parallel_env(**game, rounds=ROUNDS)
    actions = {agent: env.action_space(agent).sample() for agent in env.possible_agents}

    def episode() -> None:
        env.reset()
        while env.agents:
            env.step(actions)

    return episode


def view(make: Callable[..., Any], role: str, game: Keywords) -> Callable[[], None]:
    env = make(f"lewis/{role}-v0", **game, rounds=ROUNDS)
    action = env.action_space.sample()

    def episode() -> None:
        env.reset()
        for _ in range(ROUNDS):
            env.step(action)

    return episode


def batched(game: Keywords) -> Callable[[], None]:
    batch, env = lewis_env.BatchedGame(copies=COPIES, **game), lewis_env.env(**game)
    signals, responses = (
        gymnasium.vector.utils.batch_space(env.action_space(agent), COPIES).sample()
        for agent in env.possible_agents
    )

    def episode() -> None:
        for _ in range(ROUNDS):
            batch.deal(), batch.send(signals), batch.respond(responses)

    return episode


make_vec = partial(gymnasium.make_vec, num_envs=COPIES)
FORMS: dict[str, tuple[Callable[[Keywords], Callable[[], None]], int]] = {  # and their copies
    "AEC": (aec, 1),
    "parallel": (parallel, 1),
    "Sender": (partial(view, gymnasium.make, "Sender"), 1),
    "Receiver": (partial(view, gymnasium.make, "Receiver"), 1),
    "vector Sender": (partial(view, make_vec, "Sender"), COPIES),
    "vector Receiver": (partial(view, make_vec, "Receiver"), COPIES),
    "batched": (batched, COPIES),
}


def microseconds(form: str, *games: str) -> list[float]:
    """Of processor time, for one game."""
    make, copies = FORMS[form]

    def seconds(episode: Callable[[], None]) -> float:
        episodes, began = 0, time.process_time()
        while (spent := time.process_time() - began) < SECONDS:
            episode()
            episodes += 1
        return spent / episodes

    times = fastest(*(partial(seconds, make(GAMES[game])) for game in games), repeats=3)
    return [1e6 * each / ROUNDS / copies for each in times]


def forms() -> Iterator[Row]:
    pairs = [
        ("10¹² meanings, 30 symbols", "64 meanings, 30 symbols", 1.5),
        ("feedback loop, 128 types", "8 types", 3),
    ]
    for large, small, target in pairs:
        times = {form: microseconds(form, large, small) for form in FORMS}
        form, (ours, usual) = max(times.items(), key=lambda each: each[1][0] / each[1][1])
        detail = f"at worst: {form}, {ours:.3g} against {usual:.3g} µs a game"
        yield at_most(f"environments: {large} / {small}, time", ours / usual, target, detail)


if __name__ == "__main__":
    rows = []
    for game, keywords in GAMES.items():
        played = ["AEC", "parallel"] if "facts" in keywords else FORMS
        times = (f"{microseconds(form, game)[0]:.2g}" if form in played else "" for form in FORMS)
        rows.append([game, *times])
    show(["game", *FORMS], rows, "Microseconds a game")
