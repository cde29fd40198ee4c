"""The environments, the env engine, the adapter and start-up, against their peers."""

import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pettingzoo

import lewis_env
from engine import seconds_a_game
from lewis_env import Game
from lewis_harness import simulate
from timing import Row, at_least, at_most, fastest, timed


def open_spiel() -> Iterator[Row]:
    from open_spiel.python import rl_environment, rl_tools
    from open_spiel.python.algorithms.tabular_qlearner import QLearner

    def theirs(types: int = 8, games: int = 4000) -> float:
        """Its own training loop, with no check for a convention."""
        payoffs = ",".join(map(str, np.eye(types, dtype=int).ravel()))
        env = rl_environment.Environment(
            "lewis_signaling", num_states=types, num_messages=types, payoffs=payoffs
        )
        greedy = rl_tools.ConstantSchedule(0.0)
        agents = [
            QLearner(player, types, step_size=0.1, epsilon_schedule=greedy) for player in (0, 1)
        ]
        began = time.perf_counter()
        for _ in range(games):
            step = env.reset()
            while not step.last():
                step = env.step([agents[step.observations["current_player"]].step(step).action])
            for agent in agents:
                agent.step(step)
        return (time.perf_counter() - began) / games

    ours = partial(seconds_a_game, Game(8), "q-learning", 40, engine="env")
    ours()
    our_time, their_time = fastest(ours, theirs)
    detail = f"{1 / our_time:,.0f} against {1 / their_time:,.0f} games a second"
    yield at_least('engine="env" / OpenSpiel', their_time / our_time, 10, detail)


def aec() -> Iterator[Row]:
    def seconds_a_step(env: Any, episodes: int) -> float:
        steps, began = 0, time.perf_counter()
        env.reset(seed=0)
        for _ in range(episodes):
            env.reset()
            for _ in env.agent_iter():
                _, _, terminated, truncated, _ = env.last()
                env.step(None if terminated or truncated else 1)
                steps += 1
        return (time.perf_counter() - began) / steps

    ours, theirs = fastest(
        partial(seconds_a_step, lewis_env.env(), 50_000),
        partial(seconds_a_step, pettingzoo.make("aec", "classic/rps-v2"), 1000),
    )
    detail = f"{1 / ours:,.0f} against {1 / theirs:,.0f} steps a second"
    yield at_least("AEC env / rock-paper-scissors", theirs / ours, 5, detail)


def vector() -> Iterator[Row]:
    def seconds_a_step(name: str, mode: str, steps: int) -> float:
        envs = gymnasium.make_vec(name, 1024, mode, types=8)
        actions = envs.reset(seed=0)[0]
        return timed(lambda: [envs.step(actions)[1][0] for _ in range(steps)])[0] / steps / 1024

    for name in ("lewis/Sender-v0", "lewis/Receiver-v0"):
        ours, theirs = fastest(
            partial(seconds_a_step, name, "vector_entry_point", 10_000),
            partial(seconds_a_step, name, "sync", 100),
        )
        detail = f"{1e-6 / ours:.0f} against {1e-6 / theirs:.2f} million steps a second"
        yield at_least(f"{name}, 1,024 copies / SyncVectorEnv", theirs / ours, 200, detail)


def stable_baselines3() -> Iterator[Row]:
    """Samples the stack: is the innermost frame of either package the library's, or ours?"""
    samples: list[bool] = []

    def sample(number: int, frame: Any) -> None:
        packages = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
        innermost = next((p for p in packages if p.startswith(("lewis_", "stable_baselines3"))), "")
        samples.append(innermost.startswith("stable_baselines3"))

    signal.signal(signal.SIGALRM, sample)
    for spec in ("ppo", "a2c", "dqn", "ppo-tuned", "a2c-tuned", "dqn-tuned"):
        # A cumulative success is judged at the last game, so no run ends early.
        play = partial(simulate, Game(8), spec, runs=1, seed=0, criterion="cumulative", workers=1)
        play(max_games=256)
        samples.clear()
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        seconds, results = timed(partial(play, max_games=81_920 if "tuned" in spec else 6144))
        signal.setitimer(signal.ITIMER_REAL, 0)
        share, speed = float(np.mean(samples)), results.games.sum() / seconds
        measured = f"{share:.0%} ({speed:,.0f} games a second)"
        yield f"{spec}: time inside the library", "≥ 80%", measured, share >= 0.8


def start_up() -> Iterator[Row]:
    def process(*command: Any) -> float:
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]

    def python(code: str) -> Any:
        return partial(process, sys.executable, "-c", code)

    ours, theirs = fastest(
        python("import lewis_env"), python("import gymnasium, pettingzoo"), repeats=15
    )
    detail = f"{ours:.3f} against {theirs:.3f} s"
    yield at_most("import lewis_env / its two libraries, time", ours / theirs, 1.3, detail)
    job = ["run", "--agent=win-stay-lose-inaction", "--prior=1,2,3,4,5,6,7,8", "--runs=1000"]
    command = partial(process, Path(sys.executable).with_name("lewis"), *job)
    ours, theirs = fastest(command, python("import numba"), repeats=9)
    detail = f"{ours:.2f} against {theirs:.2f} s"
    yield at_most("lewis run / import numba, time", ours / theirs, 4, detail)
