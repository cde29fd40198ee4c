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
    """Of the run that `world` played last. `blocks` holds each move's tables `[member, word]`."""
    script = setting.game.script
    if isinstance(world, PairWorld):
        labels = [world.signal_labels, world.watcher.labels]
    else:
        labels = [world.watcher.labels[move] for move in range(len(script.moves))]

    def last_agent(number: int) -> LastAgent:
        move, member = divmod(number, script.members)
        shape = script.moves[move].observations, script.moves[move].actions
        agent = setting.learners[move](*map(spaces.Discrete, shape), np.random.default_rng(0))
        agent.tables.plain.block[:] = blocks[move][member]
        return LastAgent(agent, labels[move].names.tolist())

    recording.agents = {run: last_agent}
    if recording.games and isinstance(world, Interpreter):
        *values, meetings = world.log.reshape(recording.games, -1).T
        recording.add_batch(script, values, list(script.meetings[meetings].T))
