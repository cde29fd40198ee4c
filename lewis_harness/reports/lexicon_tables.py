"""The lexicons of agents in the guessing game, as a table that a person can read."""

import numpy as np

from lewis_env.checks import Floats
from lewis_env.games.guessing import GuessingScript
from lewis_env.measures.lexicons import speaking, success_by_topic
from lewis_harness.reports.formats import Table

MOST_AGENTS = 6  # with a column each
MOST_WORDS = 4  # in a cell


def lexicon_table(script: GuessingScript, scores: Floats, caption: str, most: int | None) -> Table:
    """A row for each object. `scores` is `[member, object, word]`."""
    said, understood = speaking(scores), success_by_topic(script, scores)
    things, notes = np.arange(script.objects), []
    if most is not None and most < script.objects:
        things = np.sort(understood.round(9).argsort(kind="stable")[:most])
        notes.append(f"Of {script.objects:,} objects, these {most:,} are the least understood.")
    if script.members <= MOST_AGENTS:
        header = script.agents
        cells = [[_tied(chances) for chances in said[:, thing]] for thing in things]
    else:
        header = ["words (share of agents)"]
        cells = [[_shared(said[:, thing].mean(axis=0))] for thing in things]
    rows = [
        [str(thing), *words, f"{understood[thing]:.3f}"]
        for thing, words in zip(things, cells, strict=True)
    ]
    notes.append("Understood: the greedy success with this topic, over all edges and contexts.")
    return Table(["object", *header, "understood"], rows, caption, notes, 1 + len(header), 1)


def _tied(chances: Floats) -> str:
    words = chances.nonzero()[0]
    return " or ".join(map(str, words)) if len(words) <= MOST_WORDS else f"any of {len(words):,}"


def _shared(shares: Floats) -> str:
    words = (-shares).argsort(kind="stable")[: np.count_nonzero(shares)]
    shown = [f"{word} ({shares[word]:.0%})" for word in words[:MOST_WORDS]]
    if len(words) > MOST_WORDS:
        shown.append(f"and {len(words) - MOST_WORDS:,} more")
    return ", ".join(shown)
