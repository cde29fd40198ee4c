"""Lewis signaling games: their description, environments, measures and theory."""

import importlib
from typing import Any

import gymnasium
import pettingzoo

from lewis_env.checks import InputError
from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.batch import BatchedGame
from lewis_env.envs.guessing import GuessingEnv
from lewis_env.envs.order import OrderError
from lewis_env.envs.parallel import ParallelSignalingEnv
from lewis_env.games.building import make_game
from lewis_env.games.dialogue import Dialogue, dialogue
from lewis_env.games.guessing import GuessingGame
from lewis_env.games.message import MessageGame
from lewis_env.games.pair import Game
from lewis_env.games.population import Population
from lewis_env.games.wiring import Player, Wiring, chain, team
from lewis_env.measures.lexicons import guessing_success
from lewis_env.measures.pair import (
    expected_payoffs,
    greedy,
    long_run_success,
    mutual_information,
    perfect_policies,
    success_rate,
    threshold,
)
from lewis_env.protocol import Agent, BatchAgent, Learner, RunInfo, TwoWayAgent
from lewis_env.specs import make_learner

SignalingEnv.own_forms[GuessingGame] = GuessingEnv
env = SignalingEnv
parallel_env = ParallelSignalingEnv

__all__ = [
    "Agent",
    "BatchAgent",
    "BatchedGame",
    "Dialogue",
    "Game",
    "GuessingGame",
    "InputError",
    "Learner",
    "MessageGame",
    "OrderError",
    "Player",
    "Population",
    "RunInfo",
    "TwoWayAgent",
    "Wiring",
    "chain",
    "dialogue",
    "env",
    "expected_payoffs",
    "greedy",
    "guessing_success",
    "long_run_success",
    "make_game",
    "make_learner",
    "mutual_information",
    "parallel_env",
    "perfect_policies",
    "success_rate",
    "team",
    "threshold",
]


def __getattr__(name: str) -> Any:
    if name in ("theory", "evolution", "outcomes", "compositionality"):
        return importlib.import_module(f"lewis_env.{name}")
    raise AttributeError(f"module 'lewis_env' has no attribute {name!r}")


pettingzoo.register("aec", "lewis/signaling-v0", "lewis_env.envs.aec:SignalingEnv")
pettingzoo.register("aec", "lewis/guessing-v0", "lewis_env.envs.guessing:GuessingEnv")
pettingzoo.register(
    "parallel", "lewis/signaling-v0", "lewis_env.envs.parallel:ParallelSignalingEnv"
)
for _kind in ("chain", "team", "population", "message", "dialogue", "feedback"):
    pettingzoo.register("aec", f"lewis/{_kind}-v0", f"lewis_env.envs.presets:{_kind}_aec")
for _kind in ("message", "dialogue", "feedback"):
    pettingzoo.register("parallel", f"lewis/{_kind}-v0", f"lewis_env.envs.presets:{_kind}_parallel")
for _role in ("Sender", "Receiver"):
    gymnasium.register(
        f"lewis/{_role}-v0",
        f"lewis_env.envs.views:{_role}Env",
        vector_entry_point=f"lewis_env.envs.vector:{_role}VectorEnv",
        order_enforce=False,
        disable_env_checker=True,
    )
gymnasium.register("lewis/Bandit-v0", "lewis_env.envs.bandit:BanditEnv")
