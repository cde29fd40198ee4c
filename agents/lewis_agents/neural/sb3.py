"""Stable-Baselines3 algorithms as learners. Nothing here imports torch until one is used."""

import inspect
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from lewis_env.checks import InputError, known_keys, one_of, whole_number
from lewis_env.games.script import Move, Script
from lewis_env.protocol import Space

MISSING = (
    "Stable-Baselines3 is not installed. Add it with the sb3 extra: "
    'pip install ".[sb3]" in the checkout'
)
OWN_KEYS = {"policy": "MlpPolicy", "n_envs": 1, "schedule_games": 100_000}
MOST_VALUES = 1 << 16  # outputs of a network that has one for each whole row
# Known without importing torch; a test holds them to the library's.
_DEFAULTS: dict[str, dict[str, float]] = {
    "PPO": {"n_steps": 2048},
    "A2C": {"n_steps": 5},
    "DQN": {"exploration_final_eps": 0.05, "learning_starts": 100},
}


def installed() -> bool:
    return all(map(find_spec, ("stable_baselines3", "greenlet")))


@dataclass(frozen=True)
class SB3:
    """An unmodified algorithm class with the Stable-Baselines3 interface, as a `Learner`.

    Args:
        algorithm: The class, or "PPO", "A2C" or "DQN".
        settings: Keywords for it, and three for the adapter. `policy` names the policy class.
            `n_envs` is the games in a batch. `schedule_games` is what schedules take for the
            length of training, so that they do not depend on `max_games`.
    """

    algorithm: Any
    settings: dict[str, Any] = field(default_factory=dict)
    summary: str = ""
    source = "Stable-Baselines3"

    def parameters(self) -> dict[str, Any]:
        return dict(self.settings)

    def with_parameters(self, **changes: Any) -> Self:
        keys = inspect.signature(self.algorithm_class()).parameters
        allowed = [key for key in {**keys, **OWN_KEYS} if key not in ("env", "seed")]
        name = f"{self.algorithm_class().__name__}: key"
        return replace(self, settings=self.settings | known_keys(name, changes.items(), allowed))

    def require(self) -> None:
        if not installed():
            raise InputError(MISSING)

    def algorithm_class(self) -> Any:
        self.require()
        if not isinstance(self.algorithm, str):
            return self.algorithm
        name = one_of("algorithm, unless it is a class,", self.algorithm, ("PPO", "A2C", "DQN"))
        return getattr(import_module("stable_baselines3"), name)

    @property
    def batch_size(self) -> int:
        return whole_number("n_envs", self.settings.get("n_envs", 1), 1, 65_536)

    @property
    def least_exploration(self) -> float:
        return self._setting("exploration_final_eps", 0.0)

    @property
    def games_before_learning(self) -> int:
        """A rollout's games, or those that an off-policy algorithm only collects."""
        steps = whole_number("n_steps", self._setting("n_steps", 1), 1, 2**62)
        first = self._setting("learning_starts", None)
        if first is None:
            return self.batch_size * steps
        return max(self.batch_size, whole_number("learning_starts", first, 0, 2**62))

    def _setting(self, key: str, otherwise: Any) -> Any:
        if isinstance(self.algorithm, str):
            defaults = _DEFAULTS.get(self.algorithm.strip().upper(), {})
        else:
            known = inspect.signature(self.algorithm).parameters
            defaults = {name: each.default for name, each in known.items()}
        return self.settings.get(key, defaults[key]) if key in defaults else otherwise

    @property
    def values_actions(self) -> bool:
        """Whether it learns a value for each action, as DQN does, and so takes a row as one."""
        if isinstance(self.algorithm, str):
            return self.algorithm.strip().upper() == "DQN"
        return "exploration_fraction" in inspect.signature(self.algorithm).parameters

    def for_move(self, script: Script, move: Move) -> Self:
        """Refuses a game that the algorithm cannot play."""
        if self.values_actions and move.actions > MOST_VALUES:
            raise InputError(
                f"{getattr(self.algorithm, '__name__', self.algorithm)} has no MultiDiscrete "
                f"actions, so it needs an output for each of the {move.role}'s {move.actions:,} "
                f"rows, and the limit is {MOST_VALUES:,}. Use PPO or A2C in that role"
            )
        return self

    def __call__(
        self,
        observation_space: Space,
        action_space: Space,
        rng: np.random.Generator,
    ) -> Any:
        algorithm = self.algorithm_class()
        from lewis_agents.neural.sb3_agent import ModelAgent

        default = {"policy": next(iter(algorithm.policy_aliases), "MlpPolicy")}
        settings = OWN_KEYS | default | self.settings | {"n_envs": self.batch_size}
        spaces = observation_space, action_space
        return ModelAgent(algorithm, settings, *spaces, rng, self.values_actions)


_STOCK = "{} with the library's own defaults."
_TUNED = "Unmodified {} with settings that suit this game."
_ONE_STEP = {"gamma": 0.0, "learning_rate": 0.05, "policy_kwargs": {"net_arch": []}}

ppo = SB3("PPO", summary=_STOCK.format("PPO"))
a2c = SB3("A2C", summary=_STOCK.format("A2C"))
dqn = SB3("DQN", summary=_STOCK.format("DQN"))
ppo_tuned = SB3(
    "PPO",
    _ONE_STEP | {"n_envs": 64, "n_steps": 4, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.2},
    _TUNED.format("PPO"),
)
a2c_tuned = SB3(
    "A2C", _ONE_STEP | {"n_envs": 64, "n_steps": 1, "ent_coef": 0.1}, _TUNED.format("A2C")
)
dqn_tuned = SB3(
    "DQN",
    _ONE_STEP
    | {"n_envs": 32, "buffer_size": 1000, "batch_size": 128, "train_freq": 1}
    | {"exploration_final_eps": 0.0, "exploration_fraction": 1.0, "schedule_games": 2_000},
    _TUNED.format("DQN"),
)
