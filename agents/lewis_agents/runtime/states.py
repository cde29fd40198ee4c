"""What a user's agent holds at one moment: to compare, and to copy."""

import io
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from lewis_env.checks import InputError

State = dict[str, bytes]


class _Pickler(pickle.Pickler):
    """Code is not copied, but listed in `code`. With `by_value`, a tensor is just its numbers."""

    def __init__(self, file: io.BytesIO, by_value: bool) -> None:
        super().__init__(file)
        self.code: list[object] = []
        self._tensor = getattr(sys.modules.get("torch"), "Tensor", ()) if by_value else ()

    def persistent_id(self, item: Any) -> object:
        if isinstance(item, type | FunctionType | BuiltinFunctionType | ModuleType):
            self.code.append(item)
            return len(self.code) - 1
        return item.detach().cpu().numpy().tobytes() if isinstance(item, self._tensor) else None


def state_of(agent: object) -> State:
    """Each attribute that can be pickled."""
    found = {}
    slots = {name: getattr(agent, name, None) for name in getattr(agent, "__slots__", ())}
    for name, value in (slots | getattr(agent, "__dict__", {})).items():
        with suppress(Exception):
            _Pickler(file := io.BytesIO(), by_value=True).dump(value)
            found[name] = file.getvalue()
    return found


def differing(before: State, after: State) -> set[str]:
    return {name for name in after if before.get(name) != after[name]}


def copier(agent: object) -> Callable[[], Any]:
    """Makes copies of the agent as it is now. Unlike `deepcopy`, it takes a tensor in a graph."""
    pickler, fault = _Pickler(file := io.BytesIO(), by_value=False), ""
    try:
        pickler.dump(agent)
    except Exception as error:
        fault = f"{type(agent).__name__} cannot be copied: {error}"

    def copy() -> Any:
        if fault:
            raise InputError(fault)
        return _Unpickler(file.getvalue(), pickler.code).load()

    return copy


def copy_of(agent: object) -> Any:
    return copier(agent)()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, code: list[object]) -> None:
        super().__init__(io.BytesIO(data))
        self._code = code

    def persistent_load(self, place: int) -> object:
        return self._code[place]
