"""The agents and the games of a compiled run, read from the memory that it leaves."""

import numpy as np
from numpy.typing import NDArray

from lewis_env.protocol import make_agent
from lewis_harness.engine.interpreter import Interpreter
from lewis_harness.engine.labels import RowLabels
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
        agent = make_agent(setting.learners[kind], script, move, np.random.default_rng(0))
        agent.tables.plain.block[:] = blocks[kind][np.count_nonzero(setting.kinds[:number] == kind)]
        if script.structured and isinstance(world, Interpreter):
            return LastAgent(agent, RowLabels(script, move, world.kinds[kind].renaming.names))
        return LastAgent(agent, labels[kind].names.tolist())

    recording.agents = {run: last_agent}
    if recording.games and isinstance(world, Interpreter):
        phases = np.split(world.log.reshape(recording.games, -1), setting.timeline.starts[1:])
        for played, log in zip(setting.scripts, phases, strict=True):
            values = list(log.T[: len(played.steps)])
            recording.add_batch(played, values, list(script.meetings[log[:, -1]].T))
