"""A run's own agents under `keep`, and their way back from a worker. None goes into a folder."""

import io
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cached_property, partial
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, NamedTuple

from lewis_agents.runtime.global_generators import kept_globals
from lewis_agents.runtime.pickling import dumps
from lewis_env.checks import Ints
from lewis_env.games.rows import Parts
from lewis_harness.engine.recording import LastAgent, Recording
from lewis_harness.jobs.setting import Setting

MOST_RUNS = 1000  # of a job, whose agents stay in memory; their size is not known beforehand


class SavedModel(NamedTuple):
    """Holds a Stable-Baselines3 model that was trained in another process."""

    model: Any
    parts: Parts = ()  # of its actions

    def greedy_batch(self, observations: Ints) -> Ints:
        from lewis_agents.neural.sb3_agent import greedy_actions

        return greedy_actions(self.model, observations, self.parts)

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        self.model.save(file)
        return _saved_model, (type(self.model), file.getvalue(), self.parts)


class WithItsCode(NamedTuple):
    """Is pickled as its agent, together with code that no other process could import."""

    agent: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (dumps(self.agent),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return deepcopy(self.agent, memo)


class KeptAgents:
    """`agents` is None if they could not be brought from their process. A replay gives them."""

    def __init__(self, load: Callable[[], Sequence[LastAgent] | None]) -> None:
        self._load = load

    @cached_property
    def agents(self) -> Sequence[LastAgent] | None:
        with suppress(Exception):  # a user's object may fail in any way, and a replay then serves
            return self._load()
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        try:
            _Pickler(file).dump(self.agents and list(map(portable, self.agents)))
        except Exception:
            return KeptAgents, (partial(_unpickled, pickle.dumps(None)),)
        return KeptAgents, (partial(_unpickled, file.getvalue()),)


def recording_for(setting: Setting) -> Recording | None:
    """Table rules are not kept: they always replay, and fast."""
    only_rules = all(profile.compiled for profile in setting.profiles)
    return Recording() if setting.options.keep and not only_rules else None


def kept_agents(
    setting: Setting, recording: Recording | None, runs: range
) -> dict[int, KeptAgents]:
    if recording is None:
        return {}
    numbers = range(len(setting.game.script.moves) * setting.game.script.members)
    return {
        run: KeptAgents(partial(list, list(map(recording.agents[run], numbers))))
        for run in runs
        if run < MOST_RUNS
    }


class _Pickler(pickle.Pickler):
    def persistent_id(self, item: object) -> str | None:
        """A worker holds copies of a script's classes, where pickle would not find them."""
        if isinstance(item, type | FunctionType) and item.__module__ == "__main__":
            return f"__main__:{item.__qualname__}"
        return None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> object:
        return resolve_name(name)


def portable(last: LastAgent) -> LastAgent:
    """The adapter's own pickle would play all its games again."""
    agent: Any = last.agent
    is_adapter = type(agent).__module__ == "lewis_agents.neural.sb3_agent"
    return last._replace(agent=SavedModel(agent.model, agent.parts)) if is_adapter else last


def standalone(last: LastAgent) -> LastAgent:
    """For a user's own pickle, which must load where the learner's file was never run."""
    from cloudpickle import list_registry_pickle_by_value

    agent: Any = last.agent
    modules = {type(each).__module__ for each in (agent, getattr(agent, "unwrapped", agent))}
    if modules & list_registry_pickle_by_value():
        return last._replace(agent=WithItsCode(agent))
    return portable(last)


def _unpickled(data: bytes) -> Sequence[LastAgent] | None:
    return _Unpickler(io.BytesIO(data)).load()


def _saved_model(algorithm: Any, data: bytes, parts: Parts = ()) -> SavedModel:
    with kept_globals():  # loading seeds them
        return SavedModel(algorithm.load(io.BytesIO(data), device="cpu"), parts)
