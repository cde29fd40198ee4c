"""The agents and the games of a compiled run, read from the memory that it leaves."""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from lewis_harness.engine.interpreter import Interpreter
from lewis_harness.engine.pair_world import PairWorld
from lewis_harness.engine.recording import LastAgent, Recording
from lewis_harness.jobs.setting import Setting


def record_tables(
    recording: Recording,
    run: int,
    setting: Setting,
    world: PairWorld | Interpreter,
    blocks: list[NDArray[np.uint64]],
) -> None:
    """Of the run that `world` played last. `blocks` holds each kind's tables `[agent, word]`."""
    script = setting.game.script
    if isinstance(world, PairWorld):
        labels = [world.signal_labels, world.watcher.labels]
    else:
        labels = [world.watcher.labels[kind] for kind in range(len(blocks))]

    def last_agent(number: int) -> LastAgent:
        move, kind = script.moves[number // script.members], setting.kinds[number]
        shape = move.observations, move.actions
        agent = setting.learners[kind](*map(spaces.Discrete, shape), np.random.default_rng(0))
        agent.tables.plain.block[:] = blocks[kind][np.count_nonzero(setting.kinds[:number] == kind)]
        return LastAgent(agent, labels[kind].names.tolist())

    recording.agents = {run: last_agent}
    if recording.games and isinstance(world, Interpreter):
        phases = np.split(world.log.reshape(recording.games, -1), setting.timeline.starts[1:])
        for game, log in zip(setting.timeline.games, phases, strict=True):
            values = list(log.T[: len(game.script.steps)])
            recording.add_batch(game.script, values, list(script.meetings[log[:, -1]].T))
