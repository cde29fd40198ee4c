"""A learner that learns nothing: it plays a policy that it was given."""

import base64
import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from lewis_agents.runtime.equations import NOTHING, Move
from lewis_agents.runtime.pair import Pair
from lewis_agents.runtime.rule import Rule
from lewis_agents.runtime.states import copy_of, state_of
from lewis_agents.two_way.frozen import FrozenScores
from lewis_env.checks import Floats, InputError, Ints, finite_array
from lewis_env.games import script as scripts
from lewis_env.games.meanings import Meanings
from lewis_env.protocol import Learner, check_policy, spaces_of

NAMING_SAMPLE = 1 << 14  # observations


class Frozen(Rule):
    """Plays `policy[observation, action]`. Its actions are the game's, and are never relabelled."""

    policy: Floats = None  # type: ignore[assignment]  # so that a spec without it is refused

    def __post_init__(self) -> None:
        allowed = "an agent, or a matrix [observation, action] of probabilities"
        matrix = finite_array("what is frozen", self.policy, 2, allowed)
        check_policy(matrix, (len(matrix), matrix.shape[1]), "a frozen policy")
        matrix += 0.0  # -0.0 would change the name
        matrix.flags.writeable = False
        object.__setattr__(self, "policy", matrix)

    def start(self, observations: int, actions: int) -> Floats:
        if self.policy.shape != (observations, actions):
            raise InputError(
                f"{self} has {len(self.policy)} observations and {self.policy.shape[1]} actions, "
                f"but its place in this game has {observations} and {actions}"
            )
        return self.policy.copy()

    def for_move(self, script: scripts.Script, move: scripts.Move) -> Learner:
        if self.policy.shape != (move.observations, move.actions) and move.role == "asker":
            raise InputError(
                f"{self} does not fit the asker, who takes the receiver's learner unless it is "
                "given its own. Give asker= too"
            )
        return super().for_move(script, move)

    def probabilities(self, state: Floats, observation: int, out: Floats) -> Floats:
        return state[observation]

    def update(self, state: Floats, move: Move) -> int:
        return NOTHING

    def __repr__(self) -> str:
        """Its name in tables and folders, which tells different policies apart."""
        return _name(repr(self.policy.shape).encode() + self.policy.tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


class FrozenAgent:
    """Always takes the greedy actions of another agent."""

    changed = NOTHING

    def __init__(self, greedy: Callable[[Ints], Ints]) -> None:
        self.act_batch = self.greedy_batch = greedy

    def act(self, observation: int | Ints) -> int | Ints:
        actions = self.greedy_batch(np.array([observation]))
        return actions.item() if actions.ndim == 1 else actions[0]

    def learn(self, observation: int | Ints, action: int | Ints, reward: float) -> None:
        pass


class FrozenGreedy:
    """A learner that plays the `greedy_batch` of a copy of an agent, in the game's labels."""

    frozen = True

    def __init__(self, agent: Any) -> None:
        self._spaces = None
        self.trained_on = trained_on(agent)
        if hasattr(agent, "greedy_copy"):  # a trained one, which is named by what it does
            self._agent, self._spaces = agent.greedy_copy(), agent.spaces
            space = agent.spaces[0]
            sizes, shape = space.nvec if space.shape else space.n, (NAMING_SAMPLE, *space.shape)
            seen = np.random.default_rng(0).integers(sizes, size=shape)
            self._name = _name(self.greedy_batch(seen).astype(np.int64).tobytes())
        else:
            self._agent = copy_of(agent)
            self._name = _name(repr((type(agent).__name__, state_of(agent))).encode())

    def greedy_batch(self, observations: Ints) -> Ints:
        return np.asarray(self._agent.greedy_batch(observations.copy()))

    def for_move(self, script: scripts.Script, move: scripts.Move) -> Self:
        if self._spaces not in (None, here := spaces_of(move)):
            raise InputError(
                f"{self} has the spaces {self._spaces}, but its place in this game has {here}"
            )
        return self

    def __call__(self, *_: object) -> FrozenAgent:
        return FrozenAgent(self.greedy_batch)

    def __repr__(self) -> str:
        return self._name


def frozen(agent: object) -> Frozen | FrozenGreedy | FrozenScores | Pair:
    """A learner whose agents play as `agent` does now, and never learn.

    `agent` is an agent with `policy()`, a matrix `[observation, action]`, or all that
    `results.agents(run)` gives for a pair. An agent that has only `greedy_batch` is frozen as its
    greedy choices, and one of the guessing game as its `scores()`.

    An agent of `results.agents` keeps the meanings that it was trained on, and has no held-out
    success in a game that holds any of them out.
    """
    if isinstance(agent, Frozen | FrozenGreedy | FrozenScores):
        return agent
    if isinstance(agent, Mapping):
        if len(agent) != 2 or not (hasattr(agent, "sender") and hasattr(agent, "receiver")):
            raise InputError(
                "frozen takes one agent, or a sender with its receiver. Pick each by its name, "
                'and give it to its role or node, as in sender=frozen(agents["sender_0"]) or '
                'by_node={0: frozen(agents["agent_0"])}'
            )
        return Pair(frozen(agent.sender), frozen(agent.receiver))
    if isinstance(agent, str | type | partial) or hasattr(agent, "with_parameters"):
        raise InputError(
            "frozen takes a trained agent or its policy, and a learner has neither. Train it "
            "first, and give results.agents(run).sender or .receiver"
        )
    if hasattr(agent, "speak") and hasattr(agent, "scores"):
        scores = np.array(agent.scores(), np.float64)
        return FrozenScores(scores, _name(scores.tobytes()))
    if callable(policy := getattr(agent, "policy", None)) and getattr(agent, "has_policy", True):
        made = Frozen(policy=policy())
        object.__setattr__(made, "trained_on", trained_on(agent))  # it is no parameter of the rule
        return made
    if hasattr(agent, "greedy_batch"):
        return FrozenGreedy(agent)
    if hasattr(agent, "act") or hasattr(agent, "act_batch"):
        raise InputError(
            f"{type(agent).__name__} has no policy() or greedy_batch(), and what is frozen is "
            "one of those. Add it, or give the matrix [observation, action]"
        )
    return Frozen(policy=agent)  # type: ignore[arg-type]


def trained_on(agent: object) -> tuple[Meanings, ...]:
    """Of a trained or a frozen agent: the meanings of each game that it learned in, if known."""
    return getattr(agent, "trained_on", ())


def _name(content: bytes) -> str:
    return f"frozen#{base64.b32encode(hashlib.sha256(content).digest()[:5]).decode().lower()}"
