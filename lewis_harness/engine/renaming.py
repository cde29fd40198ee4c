"""Deals the labels of one kind of agent in the compiled interpreter."""

import numpy as np

from lewis_agents.runtime.structs import Struct
from lewis_env.checks import Ints
from lewis_env.games.script import TYPE, Move, Script
from lewis_harness.engine.run_loop import Labels, shuffle
from lewis_harness.jobs.judging import candidate_columns

KEPT = -1


class Parts(Struct):
    """Of an observation or an action. Each takes its names from an attribute's start, or none."""

    count: int
    sizes: Ints
    starts: Ints

    def spread(self, values: Ints, labels: Labels) -> None:
        """Name every row by its number, from the last part to the first."""
        names, known = labels.names, 1
        names[0] = 0
        for part in range(self.count - 1, -1, -1):
            start = self.starts[part]
            for value in range(self.sizes[part] - 1, -1, -1):
                name = value if start == KEPT else values[start + value]
                for rest in range(known):
                    names[value * known + rest] = name * known + names[rest]
            known *= self.sizes[part]
        for number in range(known):
            labels.actions[names[number]] = number


class Renaming(Struct):
    """`values` holds the game's names for one attribute after another. A response is one."""

    attributes: Parts
    values: Ints
    observations: Parts
    actions: Parts

    def deal(self, key: np.uint64, observations: Labels, actions: Labels) -> None:
        for index in range(self.attributes.count):
            shuffle(self.values, self.attributes.starts[index], self.attributes.sizes[index], key)
        self.observations.spread(self.values, observations)
        self.actions.spread(self.values, actions)

    @property
    def names(self) -> list[Ints]:
        """For each attribute."""
        return np.split(self.values.copy(), self.attributes.starts[1:])


def renaming(script: Script, move: Move) -> Renaming:
    sizes = np.array(script.parts[TYPE] or (move.actions,))
    starts = sizes.cumsum() - sizes
    seen, chosen = np.array(move.observation_parts or (1,)), move.action_parts or (move.actions,)
    seen_starts, columns = np.full(len(seen), KEPT), candidate_columns(script, move)
    seen_starts[columns] = np.resize(starts, len(columns))
    chosen_starts = np.full(len(chosen), KEPT) if move.response is None else starts
    return Renaming(
        Parts(len(sizes), sizes, starts),
        np.concatenate(list(map(np.arange, sizes))),
        Parts(len(seen), seen, seen_starts),
        Parts(len(chosen), np.array(chosen), chosen_starts),
    )
