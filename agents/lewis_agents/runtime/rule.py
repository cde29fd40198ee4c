"""A table rule as a learner with parameters."""

import dataclasses
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from gymnasium.spaces import MultiDiscrete

from lewis_agents.runtime.agent import RuleAgent, WatchingRuleAgent
from lewis_agents.runtime.equations import Equations
from lewis_agents.runtime.row_agent import RowAgent, WatchingRowAgent
from lewis_env.checks import Floats, InputError, known_keys, one_of, real_number, refusal
from lewis_env.games.rows import Parts
from lewis_env.games.script import Move, Script
from lewis_env.games.tabular import check_size
from lewis_env.protocol import Learner, Space

LARGEST = 1e100  # the limit of a parameter that has none, so that no sum of values overflows
SMALLEST = 1e-100  # and of one that must be positive


def parameter(default: float, low: float = -LARGEST, high: float = LARGEST) -> Any:
    """A number of a rule, with the range that it is checked against."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def choice(default: str, *others: str) -> Any:
    """A parameter of a rule that is one of these words."""
    return dataclasses.field(default=default, metadata={"choices": (default, *others)})


def fixed(value: float) -> Any:
    """A parameter that a preset pins."""
    return dataclasses.field(default=float(value), init=False, repr=False)


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Rule(Equations):
    """An immutable set of parameters, and a `Learner`.

    Annotated class attributes are the parameters. Write `start`, `probabilities` and `update`;
    all but `start` are compiled, so they keep to numbers, arrays, `math` and NumPy.
    """

    source: ClassVar[str] = ""
    needs_responses: ClassVar[bool] = False  # so that it cannot point at candidates

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise InputError(
                f"{cls.__name__} must not have __init__. Declare parameters as `rate: float = 1`, "
                "and keep what changes in the state that start() returns"
            )
        inherited = getattr(cls, "__dataclass_fields__", {})
        # A rule is built in if it only gives one new defaults. Only then is its word taken.
        only_defaults = all(
            name in inherited and not isinstance(member, dataclasses.Field)
            for name, member in vars(cls).items()
            if not name.startswith("__") and name != "source"
        )
        cls.built_in = cls.__module__.partition(".")[0] == "lewis_agents" or (
            only_defaults and all(getattr(base, "built_in", False) for base in cls.__bases__)
        )
        annotations = cls.__annotations__
        # A subclass may give a parameter a new default; it stays a parameter, with its range.
        for name in inherited.keys() & vars(cls).keys():
            default = vars(cls)[name]
            if inherited[name].metadata and not isinstance(default, dataclasses.Field):
                field = dataclasses.field(default=default, metadata=inherited[name].metadata)
                setattr(cls, name, field)
            annotations.setdefault(name, inherited[name].type)
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            name, value = f"{type(self).__name__}: {field.name}", getattr(self, field.name)
            if "choices" in field.metadata:
                value = one_of(name, value, field.metadata["choices"])
            elif "range" in field.metadata or field.type in (float, "float"):
                value = real_number(name, value, *field.metadata.get("range", ()))
            elif field.type in (int, "int") and not isinstance(value, int | np.integer):
                raise refusal(name, "an integer", value)
            object.__setattr__(self, field.name, value)

    @property
    def least_exploration(self) -> float:
        """The share of uniformly random play below which it never goes."""
        return 0.0

    @property
    def win_stay_patience(self) -> float:
        """For how many failures in a row it acts just as win-stay/lose-inaction does."""
        return 0.0

    def check_payoffs(self, payoffs: Floats) -> None:
        """Refuse payoffs that the rule cannot take."""
        low, high = self.payoff_range
        if (low, high) != Rule.payoff_range and not low <= payoffs.min() <= payoffs.max() <= high:
            allowed = f"from {low:g} to {high:g}" if high < math.inf else f"at least {low:g}"
            found = payoffs.min() if payoffs.min() < low else payoffs.max()
            raise refusal("payoffs", f"{allowed} for {type(self).__name__}", found)

    def parameters(self) -> dict[str, Any]:
        """The values that can be set, by name."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields if field.init}

    def with_parameters(self, **changes: Any) -> Self:
        """The same rule with these values changed."""
        current = self.parameters()
        changes = known_keys(f"{type(self).__name__}: key", changes.items(), current)
        return type(self)(**current | changes)

    def for_move(self, script: Script, move: Move) -> Learner:
        """Refuses a game that the rule cannot play."""
        if not script.structured:
            return self
        name = type(self).__name__
        check_size(f"{move.name}'s policy under {name}", move.observations * move.actions)
        if (self.watches or self.needs_responses) and script.moves[-1].response is None:
            raise InputError(
                f"{name} takes each of the receiver's actions for one response, and with "
                "distractors an action is a place among the candidates. Use another rule"
            )
        return partial(self, revealed=[script.parts[each] for each in script.revealed or ()])

    def __call__(
        self,
        observation_space: Space,
        action_space: Space,
        rng: np.random.Generator,
        revealed: Sequence[Parts] = (),
    ) -> RuleAgent:
        """`revealed` holds the sizes of the parts of the rows that `reveal` gets."""
        if not (
            isinstance(observation_space, MultiDiscrete) or isinstance(action_space, MultiDiscrete)
        ):
            kind = WatchingRuleAgent if self.watches else RuleAgent
            return kind(self, int(observation_space.n), int(action_space.n), rng)
        of_rows = WatchingRowAgent if self.watches else RowAgent
        return of_rows(self, observation_space, action_space, rng, revealed)
