"""The guessing game: a speaker names one of the objects in view, and a hearer points at one."""

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from lewis_env.checks import Floats, InputError, known_keys, one_of, refusal, whole_number
from lewis_env.games import graphs
from lewis_env.games.keywords import ByKeywords, checked_name
from lewis_env.games.meanings import Meanings
from lewis_env.games.network import GRAPH_KEYS, Network
from lewis_env.games.pair import MAX_SYMBOLS
from lewis_env.games.script import TYPE, Factor, Script
from lewis_env.games.script_writer import ScriptWriter

GUESSING_KEYS = ("name", "objects", "words", "context", "feedback", *GRAPH_KEYS)
FEEDBACKS = ("none", "payoff", "point")  # each shows what the one before does, and more
MAX_WORDS = 4 * MAX_SYMBOLS
USUAL_CONTEXT = 5
CONVENTION = 0.99
TOPIC, CONTEXT, WORD, PLACE, GUESS = range(TYPE, TYPE + 5)  # the script's variables
UNPLAYED, FORWARD, BACKWARD = range(3)  # the direction of an edge's last game


@dataclass(frozen=True, eq=False, kw_only=True)
class GuessingScript(Script):
    """Both moves have the role `agent`, so a member is one agent, who speaks and hears.

    The meetings are the `edges` and then, if their ends take turns, each of those backwards. A
    game draws a meeting, and turns it round if that edge's last game went the same way.
    """

    objects: int
    words: int
    context: int
    feedback: str
    edges: int

    @property
    def takes_turns(self) -> bool:
        return len(self.meetings) > self.edges

    @property
    def shows_payoff(self) -> bool:
        return self.feedback != "none"

    @property
    def shows_topic(self) -> bool:
        """To the hearer; the speaker always knows it."""
        return self.feedback == "point"

    @cached_property
    def agents(self) -> list[str]:
        return [self.agent_name(0, member) for member in range(self.members)]


class GuessingGame(ByKeywords):
    """The guessing game of the paper's §5.2, in a pair or on a graph.

    Each game draws a context of different objects, and a topic among them. Both players see the
    context. The speaker says a word for the topic, and the hearer points at an object. The payoff
    is 1 if that is the topic.

    The two take strict turns to speak, and who begins is drawn. On a graph each game draws an edge,
    and the ends of every edge take turns so. Node `a` is the one agent `agent_a`, in both roles.

    Nothing is relabelled: agents that begin with the same words for the objects need not learn.

    A convention is a greedy success above 0.99 on every edge, both ways. A game with too few words
    for that has no threshold by default; `best_success` is the most that it allows.

    Args:
        objects: The number of objects.
        words: The number of words; twice the objects by default.
        context: The objects in view in one game; by default 5, or all if there are fewer.
        feedback: What is shown after a game: `none`, the `payoff` to both, or with `point` also
            the topic to the hearer.
        graph: As in `Population`, as are `nodes`, `graph_seed` and `directed`. On a directed edge
            the tail speaks. Without any of these four, two agents play; without `graph` alone, a
            ring.
        name: What tables and plots call the game.
    """

    def __init__(
        self,
        objects: int = 20,
        words: int | None = None,
        context: int | None = None,
        feedback: str = "point",
        *,
        graph: "graphs.Source | None" = None,
        nodes: int | list[Any] | None = None,
        graph_seed: int = 0,
        directed: bool | None = None,
        name: str | None = None,
    ) -> None:
        objects = whole_number("objects", objects, 2, MAX_SYMBOLS)
        words = whole_number("words", 2 * objects if words is None else words, 1, MAX_WORDS)
        context = min(USUAL_CONTEXT, objects) if context is None else context
        if isinstance(context, Integral) and int(context) > objects:
            raise InputError(
                f"context is {context:,} different objects, but there are only {objects:,} objects"
            )
        context = whole_number("context", context, 2, objects)
        self.objects, self.words, self.context = objects, words, context
        self.feedback, self.name = one_of("feedback", feedback, FEEDBACKS), checked_name(name)
        self.on_graph = bool(graph_seed) or any(x is not None for x in (graph, nodes, directed))
        if graph is None:
            graph = "ring" if self.on_graph else [(0, 1)]
        self.network = network = Network(graph, nodes, graph_seed, directed)
        if len(loops := network.edges[network.edges[:, 0] == network.edges[:, 1], 0]):
            raise InputError(
                f"graph has an edge from node {network.nodes[loops[0]]!r} to itself, and an agent "
                "of the guessing game cannot be its own hearer"
            )

    @cached_property
    def best_success(self) -> float:
        """The most that any agents reach. Objects that must share words are spread evenly."""
        fewer, larger = divmod(self.objects, self.words)
        if self.words >= self.objects:
            return 1.0
        wins = wins_of_lowest(self.objects, self.context)
        by_word = wins[-1] - wins[[self.objects - fewer, max(self.objects - fewer - 1, 0)]]
        return float(by_word @ [self.words - larger, larger] / self.objects)

    @cached_property
    def script(self) -> GuessingScript:
        write = ScriptWriter(np.full(self.objects, 1 / self.objects))
        context = write.among(TOPIC, Meanings([self.objects]), self.context)
        word = write.move("speaker", "agent", [context, TOPIC], self.words)
        place = write.move("hearer", "agent", [context, word], self.context)
        right = (Factor((TOPIC, write.pointed_at(context, place))),)
        script = write.finish(
            right,
            [(right,), (right,)],
            revealed=(TOPIC, WORD, GUESS),
            threshold=CONVENTION if self.best_success > CONVENTION + 1e-6 else None,
            best=self.best_success,
            by_chance=1 / self.context,
        )
        return self.network.along_edges(
            GuessingScript(
                **{field.name: getattr(script, field.name) for field in fields(script)},
                objects=self.objects,
                words=self.words,
                context=self.context,
                feedback=self.feedback,
                edges=len(self.network.edges),
            )
        )

    def keywords(self) -> dict[str, Any]:
        """The keywords that build this game again, as plain data."""
        found = {key: getattr(self, key) for key in ("objects", "words", "context", "feedback")}
        if self.name:
            found["name"] = self.name
        return found | self.network.graph_keywords() if self.on_graph else found

    def replace(self, **changes: Any) -> Self:
        """A game with these keywords changed. None gives a keyword its default, but no `feedback`.

        A new `graph` keeps nothing of the old one. `words` and `context` follow new `objects` if
        they are at their defaults.
        """
        changes = known_keys("game keyword", changes.items(), GUESSING_KEYS)
        forgotten = dict.fromkeys(GRAPH_KEYS if "graph" in changes else ())
        if changes.get("feedback", "") is None:
            changes["feedback"] = "none"
        derived = self._defaults_kept(GuessingGame(self.objects), "words", "context")
        return self._replaced(forgotten | derived | changes, {})

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"a game cannot be changed. Use replace({name}=…)")
        super().__setattr__(name, value)


def checked_context(context: Any, objects: int) -> list[int]:
    try:
        things = [thing.__index__() for thing in np.asarray(context).tolist()]
    except (AttributeError, TypeError, ValueError):
        things = []
    if not (0 < len(things) == len(set(things)) and min(things) >= 0 and max(things) < objects):
        raise refusal("context", f"different objects from 0 to {objects - 1}", context)
    return things


def wins_of_lowest(objects: int, context: int) -> Floats:
    """Entry m: summed over the m lowest objects of a ranking, the chance of winning as the topic.

    An object with r others below it wins if the rest of the context is among those, which has the
    chance C(r, context − 1) / C(objects − 1, context − 1).
    """
    below = np.arange(objects - 1, 0, -1)
    falling = np.cumprod((below - context + 1).clip(0) / below)
    return np.r_[0, falling[::-1], 1].cumsum()
