"""The dialogue: the receiver asks, and the sender answers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lewis_env.checks import known_keys, whole_number
from lewis_env.games.keywords import ERRORS, ByKeywords, checked_name, error_keywords, error_rates
from lewis_env.games.script import TYPE, Factor, Script
from lewis_env.games.script_writer import ScriptWriter

DIALOGUE_KEYS = ("facts", "name", "error", *ERRORS)
MAX_FACTS = 12


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Dialogue(ByKeywords):
    """The receiver needs one of several facts, which only the sender knows, and asks for it.

    Nature makes each fact true or false alike, and draws the one that is needed. All three agents
    get 1 if the response is that fact. With `state` for the facts as binary digits, fact 0 highest,
    the type is `state * facts + need`. Every type can be served, so θ is the paper's for that many.

    | agent | observes | chooses |
    |---|---|---|
    | `asker_0` | `need` | one of `facts` questions |
    | `sender_0` | `state * facts + question` | one of two answers |
    | `receiver_0` | `need * 2 + answer` | 0 for false or 1 for true |

    The asker and the receiver are two moves of one party, so the receiver's learner fills both
    unless the asker is given its own.

    Args:
        facts: How many there are, from 2 to 12.
        error: The rate of each error that is not given its own.
        type_error: The chance that the sender sees another set of facts than the true one.
        signal_error: The chance that another question is heard, and likewise another answer.
        response_error: The chance that the other response is made than the one intended.
        name: What tables and plots call the game. It has no effect on play.
    """

    facts: int
    type_error: float
    signal_error: float
    response_error: float
    name: str | None

    def __init__(
        self,
        facts: int = 2,
        *,
        error: float = 0.0,
        type_error: float | None = None,
        signal_error: float | None = None,
        response_error: float | None = None,
        name: str | None = None,
    ) -> None:
        self.__dict__.update(
            error_rates(error, type_error, signal_error, response_error),
            facts=whole_number("facts", facts, 2, MAX_FACTS),
            name=checked_name(name),
        )

    @cached_property
    def script(self) -> Script:
        """The game as the environments, the engines and the measures read it."""
        types = 2**self.facts * self.facts
        state_of, need_of = np.divmod(np.arange(types), self.facts)
        write = ScriptWriter(np.full(types, 1 / types))
        state, need = write.derive(TYPE, state_of), write.derive(TYPE, need_of)
        truth = write.derive(TYPE, state_of >> (self.facts - 1 - need_of) & 1)
        question = write.move("asker_0", "asker", [need], self.facts)
        seen = [write.error(state, self.type_error), write.error(question, self.signal_error)]
        answer = write.move("sender_0", "sender", seen, 2)
        heard = write.error(answer, self.signal_error)
        response = write.move("receiver_0", "receiver", [need, heard], 2, self.response_error)
        right = (Factor((truth, response)),)
        return replace(write.finish(right, [(right,)] * 3, capacity=types), untold=(need,))

    def keywords(self) -> dict[str, Any]:
        """The fewest keywords that build this game again, as plain data."""
        name = {"name": self.name} if self.name else {}
        return {"facts": self.facts, **name, **error_keywords(self)}

    def replace(self, **changes: Any) -> "Dialogue":
        """A dialogue with these keywords changed, as by `Game.replace`."""
        changes = known_keys("a dialogue's keyword", changes.items(), DIALOGUE_KEYS)
        return self._replaced(changes, {"error": ERRORS})


dialogue = Dialogue
