"""A rule for a two-way memory as a learner with parameters, and the agent that it makes."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lewis_agents.runtime.compiler import Program, by_address
from lewis_agents.runtime.portable import call, compiles
from lewis_agents.runtime.structs import Handle, Struct
from lewis_agents.two_way.memory import Memory, empty_memory
from lewis_env.checks import (
    Floats,
    InputError,
    Ints,
    known_keys,
    real_number,
    symbol,
    whole_number,
)
from lewis_env.games.guessing import MAX_WORDS, checked_context
from lewis_env.games.pair import MAX_SYMBOLS

UNKNOWN = -1
LEAST_SCORE = 1e-6


class Turn(Struct):
    """One game, as an agent went through it. What it was not shown is `UNKNOWN`."""

    context: Ints
    size: int  # of the context
    spoke: bool = False
    word: int = 0
    topic: int = UNKNOWN
    guess: int = UNKNOWN  # its own, if it heard
    success: int = UNKNOWN  # 1 or 0


class TwoWayRule(Struct):
    """A learner for the guessing game. Its parameters are numbers from 0 to 1.

    Its agents speak and hear greedily. They always have a word for each object: one that has none
    gets a word coined for it.
    """

    source: ClassVar[str] = ""
    needs_feedback: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, value in self.parameters().items():
            setattr(self, name, real_number(f"{type(self).__name__}: {name}", value, 0, 1))

    def learn(self, memory: Memory, turn: Turn) -> None:
        raise NotImplementedError

    def parameters(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)
        return {field.name: getattr(self, field.name) for field in fields}

    def with_parameters(self, **changes: Any) -> Self:
        current = self.parameters()
        changes = known_keys(f"{type(self).__name__}: key", changes.items(), current)
        return type(self)(**current | changes)

    @property
    def coined_score(self) -> float:
        """That of a word which an agent made up, and has not used."""
        return LEAST_SCORE

    @property
    def built_in(self) -> bool:
        """Only then is it compiled; a user's subclass plays as a Python agent."""
        return type(self).__module__.startswith("lewis_agents.")

    def __call__(
        self, objects: spaces.Discrete, words: spaces.Discrete, rng: np.random.Generator
    ) -> "TwoWayRuleAgent":
        return TwoWayRuleAgent(self, int(objects.n), int(words.n), rng)


class Teacher(Struct):
    """A rule, called by address, so that all else is compiled once for all rules."""

    rule: Any
    learn: Callable[..., int]
    coined: float


def _teach(rule: TwoWayRule, memory: Memory, turn: Turn) -> int:
    rule.learn(memory, turn)
    return 0


def teacher(rule: TwoWayRule, memory: Memory, turn: Turn) -> Teacher:
    """`memory` and `turn` only show their form."""
    if not (compiles() and rule.built_in):
        return Teacher(rule, _teach, rule.coined_score)
    handle, forms = Handle(rule), (Handle(memory).form, Handle(turn).form)
    address = by_address(_teach, handle.form, *forms, name=type(rule).__name__)
    return Teacher(handle, address, rule.coined_score)


class _Parts(Struct):
    memory: Memory
    turn: Turn
    teacher: Teacher


def _begin(parts: _Parts, key: int) -> None:
    parts.memory.begin(np.uint64(key))


def _settle(parts: _Parts) -> None:
    parts.memory.coin(parts.teacher.coined)
    parts.memory.rank()


def _speak(parts: _Parts, topic: int) -> int:
    return parts.memory.speak(topic)


def _hear(parts: _Parts, size: int, word: int) -> int:
    return parts.memory.hear(parts.turn.context, size, word)


def _learn(
    parts: _Parts, size: int, spoke: bool, word: int, topic: int, guess: int, success: int
) -> None:
    turn = parts.turn
    turn.size, turn.spoke, turn.word = size, spoke, word
    turn.topic, turn.guess, turn.success = topic, guess, success
    call(parts.teacher.learn, parts.teacher.rule, parts.memory, turn)


class TwoWayRuleAgent:
    """Plays by the code that the compiled engine runs. `learn` follows its `speak` or `hear`."""

    def __init__(self, rule: TwoWayRule, objects: int, words: int, rng: np.random.Generator):
        self.rule = rule
        self._objects = whole_number("objects", objects, 2, MAX_SYMBOLS)
        self._words = whole_number("words", words, 1, MAX_WORDS)
        self._spoke, self._guess = False, UNKNOWN
        self._bind()
        self._program.bind(_begin)(int(rng.integers(2**63)))
        self._settle()

    def speak(self, context: ArrayLike, topic: int) -> int:
        self._spoke, self._guess = True, UNKNOWN
        return self._speak(symbol("topic", topic, self._objects))

    def hear(self, context: ArrayLike, word: int) -> int:
        guess = int(self._hear(self._take(context), symbol("word", word, self._words)))
        self._spoke, self._guess = False, guess
        return guess

    def learn(self, context: ArrayLike, word: int, topic: int | None, payoff: float | None) -> None:
        if self._spoke and topic is None:
            raise InputError("topic must be given to the speaker, who chose its word for it")
        if self.rule.needs_feedback and payoff is None:
            raise InputError(f"{type(self.rule).__name__} needs feedback, and payoff is None")
        self._learn(
            self._take(context),
            self._spoke,
            symbol("word", word, self._words),
            UNKNOWN if topic is None else symbol("topic", topic, self._objects),
            self._guess,
            UNKNOWN if payoff is None else int(payoff > 0),
        )
        self._settle()
        self._spoke, self._guess = False, UNKNOWN

    def scores(self) -> Floats:
        """`[object, word]`."""
        return self.live_scores.copy()

    def __getstate__(self) -> dict[str, Any]:
        kept = ("rule", "_objects", "_words", "_spoke", "_guess")
        return {"block": self.memory.block, **{key: getattr(self, key) for key in kept}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        block = state.pop("block")
        self.__dict__.update(state)
        self._bind()
        self.memory.block[:] = block

    def _bind(self) -> None:
        self.memory = empty_memory(self._objects, self._words)
        self.live_scores = self.memory.objects.scores.reshape(self._objects, self._words)
        self._context = np.zeros(self._objects, np.int64)
        turn = Turn(self._context, 0)
        parts = _Parts(self.memory, turn, teacher(self.rule, self.memory, turn))
        self._program = program = Program(parts, "an agent", self.rule.built_in)
        self._speak, self._hear = program.bind(_speak), program.bind(_hear)
        self._learn, self._settle = program.bind(_learn), program.bind(_settle)

    def _take(self, context: ArrayLike) -> int:
        """Compiled code checks no index, so the context is checked here."""
        things = checked_context(context, self._objects)
        self._context[: len(things)] = things
        return len(things)
