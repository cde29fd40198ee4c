"""A learner that learns nothing: it plays a policy that it was given."""

import base64
import hashlib
from collections.abc import Mapping
from functools import partial

from lewis_agents.runtime.equations import NOTHING, Move
from lewis_agents.runtime.pair import Pair
from lewis_agents.runtime.rule import Rule
from lewis_env.checks import Floats, InputError, finite_array
from lewis_env.protocol import check_policy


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

    def probabilities(self, state: Floats, observation: int, out: Floats) -> Floats:
        return state[observation]

    def update(self, state: Floats, move: Move) -> int:
        return NOTHING

    def __repr__(self) -> str:
        """Its name in tables and folders, which tells different policies apart."""
        digest = hashlib.sha256(repr(self.policy.shape).encode() + self.policy.tobytes()).digest()
        return f"frozen#{base64.b32encode(digest[:5]).decode().lower()}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def frozen(agent: object) -> Frozen | Pair:
    """A learner whose agents play as `agent` does now, and never learn.

    `agent` is an agent with `policy()`, a matrix `[observation, action]`, or all that
    `results.agents(run)` gives for a pair.
    """
    if isinstance(agent, Frozen):
        return agent
    if isinstance(agent, Mapping):
        if len(agent) != 2 or not (hasattr(agent, "sender") and hasattr(agent, "receiver")):
            raise InputError("frozen takes one agent, or the two of a pair. Pick one by its name")
        return Pair(frozen(agent.sender), frozen(agent.receiver))
    if isinstance(agent, str | type | partial) or hasattr(agent, "with_parameters"):
        raise InputError(
            "frozen takes a trained agent or its policy, and a learner has neither. Train it "
            "first, and give results.agents(run).sender or .receiver"
        )
    if callable(policy := getattr(agent, "policy", None)):
        return Frozen(policy=policy())
    if hasattr(agent, "act") or hasattr(agent, "act_batch"):
        raise InputError(
            f"{type(agent).__name__} has no policy(), and what is frozen is a policy. Add that "
            "method, or give the matrix [observation, action]"
        )
    return Frozen(policy=agent)  # type: ignore[arg-type]
