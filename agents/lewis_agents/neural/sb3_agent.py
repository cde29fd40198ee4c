"""A `BatchAgent` around one unmodified `model.learn()` call.

The call runs in a greenlet and is given an environment whose `step` hands control back to the
caller. So two models learn at the same time with no thread, and errors and Ctrl-C simply
propagate.
"""

import copy
import math
import random
from array import array
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from greenlet import getcurrent, greenlet
from gymnasium import spaces

from lewis_agents.neural.sb3_call import (
    ENDLESS,
    Handover,
    WaitBeforeRollout,
    keywords_for,
    logger_for,
)
from lewis_agents.neural.torch_state import OwnGenerators, TorchSettings
from lewis_agents.runtime.row_agent import count_of, parts_of
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.envs.actions import action_check
from lewis_env.envs.order import OrderError
from lewis_env.games.rows import Parts, all_rows, rows_of
from lewis_env.games.tabular import check_size
from lewis_env.protocol import RunInfo, Space

LOGGING_KEYS = ("tensorboard_log", "verbose", "stats_window_size")
# These work alike in training and in evaluation.
MODELESS = (torch.nn.Linear, torch.nn.Tanh, torch.nn.ReLU, torch.nn.Flatten, torch.nn.Sequential)
NO_CHAINS = (
    "{} discounts the games to come of a feedback loop, so each of its {} envs must be one chain. "
    "Here a partner or a schedule cuts its batches. Give n_envs=1 or gamma=0, or have partners "
    "with batches of that size and events at multiples of it"
)


class ModelAgent:
    """`model` is the Stable-Baselines3 model. It draws from generators of its own.

    With `numbered`, the model chooses a whole row by its number.
    """

    def __init__(
        self,
        algorithm: Any,
        settings: dict[str, Any],
        observation_space: Space,
        action_space: Space,
        rng: np.random.Generator,
        numbered: bool,
    ) -> None:
        self.batch_size: int = settings["n_envs"]
        self._recipe = (
            algorithm,
            settings,
            observation_space,
            action_space,
            copy.deepcopy(rng),
            numbered,
        )
        self._seen = parts_of(observation_space) or count_of(observation_space)
        self.parts = parts_of(action_space)
        self._actions = count_of(action_space)
        if numbered:
            action_space = spaces.Discrete(self._actions)
        self.changed = True  # whether it trained on its last batch
        self._observed, self._paid = array("i"), array("f")
        logs = any(settings.get(key) for key in LOGGING_KEYS)
        self._env = Handover(self.batch_size, observation_space, action_space, logs)
        self._own_generators = OwnGenerators(int(rng.integers(2**63)))
        self._policy: Floats | None = None
        self._acted = self._rewarded = 0  # games of this batch
        self._steps = 0
        self._promised = np.zeros((self.batch_size, *(action_space.shape or ())), np.int64)
        self._foreseen: dict[bytes, Ints] = {}
        keywords = keywords_for(algorithm, settings)
        outside = random.getstate(), np.random.get_state(legacy=False)
        try:
            with self._own_generators:
                seed = int(rng.integers(2**32))
                self.model = model = algorithm(settings["policy"], self._env, seed=seed, **keywords)
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"{algorithm.__name__} refuses its settings: {error}") from error
        finally:
            random.setstate(outside[0])
            np.random.set_state(outside[1])
        if not (hasattr(model, "exploration_rate") or hasattr(model.policy, "get_distribution")):
            raise InputError(f"{algorithm.__name__} has no policy that can be read exactly")
        model.set_logger(logger_for(model, f"{algorithm.__name__}_{seed}"))
        self._has_modes = not all(
            type(part) in MODELESS or type(part).__module__.startswith("stable_baselines3.")
            for part in model.policy.modules()
        )
        off_policy = hasattr(model, "train_freq")
        self._rollout = model.train_freq.frequency if off_policy else model.n_steps
        callback = WaitBeforeRollout()
        quiet = {} if logs else {"log_interval": None}
        self._learning = greenlet(lambda: model.learn(ENDLESS, callback, **quiet))
        self._resume()

    @property
    def looks_ahead(self) -> bool:
        """Whether it would weigh the games to come of a feedback loop."""
        return bool(self.model.gamma)

    def begin_run(self, info: RunInfo) -> None:
        if info.feedback and self.looks_ahead:
            self._look_ahead()

    def act(self, observation: int | Ints) -> int | Ints:
        checked = action_check(self._seen)("observation", observation, self._seen)
        actions = self.act_batch(np.array([checked]))
        return actions[0] if self.parts else actions.item()

    def learn(self, observation: int | Ints, action: int | Ints, reward: float) -> None:
        self.learn_batch(np.array([observation]), np.array([action]), np.array([reward]))

    def act_batch(self, observations: Ints) -> Ints:
        actions = self._act(observations)
        return rows_of(actions, self.parts) if self.parts and actions.ndim == 1 else actions

    def greedy_batch(self, observations: Ints) -> Ints:
        return greedy_actions(self.model, observations, self.parts)

    def _act(self, observations: Ints) -> Ints:
        start = self._acted
        if start + len(observations) > self.batch_size:
            raise OrderError(
                f"a Stable-Baselines3 agent must learn from its {self.batch_size} games, which is "
                "n_envs, before it acts in more"
            )
        self._acted = stop = start + len(observations)
        self._env.observations[start:stop] = observations
        self._observed.extend(self._env.observations[start:stop].ravel().tolist())
        if self._env.goes_on:
            if stop < self.batch_size:
                raise InputError(NO_CHAINS.format(type(self.model).__name__, self.batch_size))
            self._train_if_due()
        if stop < self.batch_size:
            for game, observation in enumerate(observations, start):
                self._promised[game] = self._foresee(observation)[game]
            return self._promised[start:stop].copy()
        actions = self._resume()
        if start and (actions[:start] != self._promised[:start]).any():
            raise InputError(
                f"{type(self.model).__name__} does not act as its predict() does, so it cannot "
                "play a batch in parts. Give n_envs=1, or a partner with batches of the same size"
            )
        return actions[start:]

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        """It takes a batch in parts too."""
        stop = self._rewarded + len(rewards)
        if stop > self._acted:
            raise OrderError("a Stable-Baselines3 agent learns from the action it just chose")
        self._rewarded = stop
        self._paid.frombytes(rewards.astype(np.float32).tobytes())
        if stop < self.batch_size:
            return
        self._env.rewards = np.array(self._paid[-self.batch_size :], np.float32)
        self._env.observations = np.zeros_like(self._env.observations)
        self._acted = self._rewarded = 0
        self._foreseen.clear()
        self._steps += 1
        if not self._env.goes_on:
            self._train_if_due()

    def policy(self) -> Floats:
        """The exact probabilities, as of the model's last update."""
        if self._policy is None:
            with TorchSettings(), torch.no_grad():
                if self._has_modes:  # switching takes longer than reading the policy
                    self.model.policy.set_training_mode(False)
                self._policy = self._read_policy()
        return self._policy.copy()

    def close(self) -> None:
        if self._learning:
            self._learning.parent = getcurrent()
            self._learning.throw()
            self.model.logger.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A call that is under way cannot be copied, so a copy plays the same games again."""
        history = self._observed, self._paid, self._env.goes_on, self._learning.dead
        return _played_again, (self._recipe, *history, self._weights())

    def _look_ahead(self) -> None:
        """One episode never ends, so that the discount weighs the games to come."""
        if hasattr(self.model.policy, "lstm_hidden_state_shape"):
            raise InputError(
                f"{type(self.model).__name__} would remember earlier games of a feedback loop, so "
                "no table could give its policy. Give gamma=0, or use another algorithm"
            )
        self._env.goes_on = True

    def _train_if_due(self) -> None:
        self.changed = self._steps > 0 and self._steps % self._rollout == 0
        if self.changed:
            self._resume()  # it trains, and then waits for the next observations
            self._policy = None

    def _weights(self) -> Floats:
        return (
            torch.nn.utils.parameters_to_vector(self.model.policy.parameters())
            .detach()
            .cpu()
            .numpy()
        )

    @cached_property
    def _rows(self) -> torch.Tensor:
        """All observations."""
        if isinstance(self._seen, int):
            return torch.arange(self._seen)
        check_size(f"{type(self.model).__name__}'s policy", math.prod(self._seen) * self._actions)
        return torch.as_tensor(all_rows(self._seen))

    def _foresee(self, observation: Ints) -> Ints:
        """What the model is about to choose in each game of this batch, if it sees `observation`.

        The library acts for a whole batch at once. Its random numbers for one game do not depend
        on what it sees in the others, so they are drawn here, and put back.
        """
        if (key := observation.tobytes()) not in self._foreseen:
            model, size = self.model, self.batch_size
            played = self._steps * size
            if hasattr(model, "exploration_rate") and self._steps % self._rollout:
                # Within a rollout it waits in its last step, and has yet to do this itself.
                model.exploration_rate = model.exploration_schedule(1 - played / ENDLESS)
            explorer = model.action_space.np_random.bit_generator
            state = explorer.state
            with copy.deepcopy(self._own_generators):
                if played < getattr(model, "learning_starts", 0):
                    actions = np.array([model.action_space.sample() for _ in range(size)])
                else:
                    actions = model.predict(np.array([observation] * size), deterministic=False)[0]
            explorer.state = state
            self._foreseen[key] = actions
        return self._foreseen[key]

    def _read_policy(self) -> Floats:
        model, rows = self.model, self._rows.to(self.model.device)
        actions = self._actions
        if hasattr(model, "exploration_rate"):
            epsilon = 1 if model.num_timesteps < model.learning_starts else model.exploration_rate
            best = model.policy._predict(rows, deterministic=True).cpu().numpy()
            return epsilon / actions + (1 - epsilon) * (best[:, None] == np.arange(actions))
        memory: tuple[Any, ...] = ()
        if hasattr(model.policy, "lstm_hidden_state_shape"):  # every game starts an episode
            layers, _, width = model.policy.lstm_hidden_state_shape
            blank = torch.zeros(layers, len(rows), width, device=model.device)
            memory = (blank, blank), torch.ones(len(rows), device=model.device)
        distribution = model.policy.get_distribution(rows, *memory)
        distribution = distribution[0] if memory else distribution
        parts = distribution.distribution if self.parts else [distribution.distribution]
        policy = reduce(_joint, (each.probs.double().cpu().numpy() for each in parts))
        return policy / policy.sum(axis=1, keepdims=True)

    def _resume(self) -> Any:
        if self._learning.dead:
            raise OrderError("this agent is closed")
        self._learning.parent = getcurrent()
        with self._own_generators:
            return self._learning.switch()


def greedy_actions(model: Any, observations: Ints, parts: Parts) -> Ints:
    """Rows of these `parts`, also where the model chooses one by its number."""
    with TorchSettings():
        actions = model.predict(observations, deterministic=True)[0]
    return rows_of(actions, parts) if parts and actions.ndim == 1 else actions


def _joint(first: Floats, second: Floats) -> Floats:
    """Of two parts that are chosen independently, for each observation."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _played_again(
    recipe: tuple[Any, Any, Space, Space, np.random.Generator, bool],
    observed: "array[int]",
    paid: "array[float]",
    goes_on: bool,
    closed: bool,
    weights: Floats,
) -> ModelAgent:
    agent = ModelAgent(*recipe[:4], copy.deepcopy(recipe[4]), recipe[5])
    if goes_on:
        agent._look_ahead()
    seen = np.array(observed, np.int64).reshape(-1, *(recipe[2].shape or ()))
    for start in range(0, len(seen), agent.batch_size):
        batch = slice(start, start + agent.batch_size)
        observations = seen[batch]
        agent.learn_batch(observations, agent.act_batch(observations), np.array(paid[batch]))
    if closed:
        agent.close()
    if not np.allclose(agent._weights(), weights, rtol=0, atol=1e-4):
        agent.close()
        raise InputError(
            "this Stable-Baselines3 agent cannot be copied: its games lead to another policy, so "
            "its model was changed from outside, or trained on another machine. Use model.save()"
        )
    return agent
