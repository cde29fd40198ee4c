"""What an agent and a learner are."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, Ints, refusal
from lewis_env.games.script import Move, Script

ROW_SUM_TOLERANCE = 1e-5  # room for float32
Names = tuple[int, ...]
Space = spaces.Discrete | spaces.MultiDiscrete


class Agent(Protocol):
    """One player in one run. `act` and `learn` alternate.

    Optional: `begin_run(info)` and `close()`, called before a run's first game and after its last;
    `reveal(type, signal, response)`, called after `learn` with the whole game; and `metrics()`,
    which returns numbers by name, to be followed over the checkpoints.

    In a `MessageGame` observations and actions are rows of integers. `greedy_batch(observations)`,
    which gives its likeliest actions for many of them, stands in for `policy()`.
    """

    def act(self, observation: int) -> int:
        """The action that it chooses."""

    def learn(self, observation: int, action: int, reward: float) -> None:
        """Called when the game is over, with what it observed and chose."""

    def policy(self) -> Floats:
        """The probabilities `[observation, action]` with which `act` chooses now."""


class BatchAgent(Protocol):
    """One that learns after every `batch_size` games. Arrays have an entry for each game.

    `act_batch` is called once or several times for a batch, and `learn_batch` then gets all its
    games in their order. The optional methods are those of `Agent`; `reveal` gets arrays.
    """

    batch_size: int

    def act_batch(self, observations: Ints) -> ArrayLike:
        """An action for each observation."""

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        """Gets exactly `batch_size` games."""

    def policy(self) -> Floats:
        """As `Agent.policy`. It is read at the start, and then only after `learn_batch`."""


class TwoWayAgent(Protocol):
    """One agent of the guessing game, which speaks and hears by one memory.

    It is made as any agent is, from `Discrete(objects)`, `Discrete(words)` and a generator. A
    `context` is an array of objects in random order. Each `speak` or `hear` is followed by one
    `learn`. `begin_run`, `close` and `metrics` are optional, as in `Agent`. A learner with
    `needs_feedback = True` is refused in a game that has none.
    """

    def speak(self, context: Ints, topic: int) -> int:
        """A word for the topic."""

    def hear(self, context: Ints, word: int) -> int:
        """The object that it points at: one of those in the context, not a place in it."""

    def learn(self, context: Ints, word: int, topic: int | None, payoff: float | None) -> None:
        """None stands for what it was not shown. The speaker always gets its topic."""

    def scores(self) -> Floats:
        """Finite numbers `[object, word]`, highest for what it prefers to say and to point at."""


TWO_WAY_METHODS = ("speak", "hear", "learn")
Learner = Callable[[Space, Space, np.random.Generator], Agent | BatchAgent]


class RunInfo(NamedTuple):
    """What `begin_run` tells an agent, so that it can name its own logs and checkpoints."""

    seed: int
    run: int
    role: str
    player: str  # its name in the game, such as "sender_0"
    labels: Names | tuple[Names, ...]  # what the game calls its actions, or each attribute's values
    parameters: Mapping[str, Any]  # the setting's place in a sweep
    first_game: int = 0  # the games played before it came: more than 0 after a schedule's reset
    feedback: bool = False  # whether a response shapes the next game's type


def spaces_of(move: Move) -> tuple[Space, Space]:
    """What its agent observes, and what it chooses from."""
    sizes = (move.observations, move.observation_parts), (move.actions, move.action_parts)
    seen, chosen = (
        spaces.MultiDiscrete(list(parts)) if parts else spaces.Discrete(count)
        for count, parts in sizes
    )
    return seen, chosen


def placed(learner: Any, script: Script, move: Move) -> Any:
    """The learner for this move. Its optional `for_move` may adapt it, or refuse the game."""
    adapts = hasattr(learner, "for_move") and not isinstance(learner, type)
    return learner.for_move(script, move) if adapts else learner


def make_agent(learner: Any, script: Script, move: Move, rng: np.random.Generator) -> Any:
    try:
        return placed(learner, script, move)(*spaces_of(move), rng)
    except AttributeError as error:
        if not (error.name == "n" and isinstance(error.obj, spaces.MultiDiscrete)):
            raise
        raise InputError(
            f"{getattr(learner, '__name__', 'the learner')} is written for Discrete spaces, but as "
            f"the {move.role} of this game it gets {error.obj}: rows of integers, whose sizes are "
            "space.nvec and not space.n. Take rows, or write it as a lewis_agents.Rule"
        ) from error


def require_methods(agent: object, *methods: str) -> None:
    for method in methods:
        if not callable(getattr(agent, method, None)):
            raise InputError(
                f"learner made a {type(agent).__name__}, which has no {method}() method"
            )


def read_metrics(agent: Any) -> dict[str, float]:
    """What its `metrics()` returns, as plain numbers. A value of None is left out."""
    name, report = f"{type(agent).__name__}.metrics()", agent.metrics()
    if not isinstance(report, Mapping):
        raise refusal(name, 'numbers by name, such as {"loss": 0.3}', report)
    numbers = {}
    for key, value in report.items():
        if not (isinstance(key, str) and key and key.isprintable()):
            raise refusal(f"a name in {name}", "one line of text", key)
        with suppress(AttributeError, ValueError, RuntimeError):
            value = value.item()  # of an array or a tensor with one entry
        if isinstance(value, Real):
            numbers[key] = float(value)
        elif value is not None:
            raise refusal(f"{key!r} in {name}", "one number", value)
    return numbers


def side_of(role: str) -> str:
    """Whose learner fills `role`. A dialogue's asker is its receiver; any other role sends."""
    return "receiver" if role in ("receiver", "asker") else "sender"


def for_role(learner: Any, role: str) -> Any:
    """The side of a pair of learners that fills `role`."""
    while hasattr(learner, "sender") and hasattr(learner, "receiver"):
        learner = getattr(learner, side_of(role))
    return learner


def check_policy(policy: Any, shape: tuple[int, int], name: str, stacked: bool = False) -> Floats:
    """Return `policy` as rows of probabilities, or say what is wrong with it."""
    try:
        array = np.asarray(policy, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if (array.shape[-2:] if stacked else array.shape) != shape:
        found = "None" if policy is None else array.shape
        raise InputError(f"{name} must have shape {shape}, [observation, action], not {found}")
    totals = array.sum(axis=-1)
    sums_to_one = np.abs(totals - 1) <= ROW_SUM_TOLERANCE
    if array.min(initial=0) < 0 or not sums_to_one.all():
        row = tuple(np.argwhere((array < 0).any(axis=-1) | ~sums_to_one)[0])
        cause = ". Has its training diverged?" if np.isnan(totals[row]) else ""
        raise InputError(
            f"{name} must have rows of probabilities that are not negative and sum to 1, but row "
            f"{row[-1]} is {np.array2string(array[row], threshold=12)}{cause}"
        )
    return array / totals[..., None]


def checked_scores(scores: Any, shape: tuple[int, ...], name: str) -> Floats:
    """Return `scores` as an array of floats, or say what is wrong with them."""
    try:
        array = np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if array.shape != shape:
        found = "None" if scores is None else array.shape
        raise InputError(f"{name} must have shape {shape}, by object and word, not {found}")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name} must be finite, but entry {place} is {array[tuple(place)]}")
    return array
