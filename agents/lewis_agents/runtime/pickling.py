"""Pickling users' learners and agents so that the copies behave as the originals do."""

import io
import pickle
import random
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from lewis_env.user_files import UserModule

Value = TypeVar("Value")


def dumps(value: object, by_value: Iterable[str] = ()) -> bytes:
    """For another process, which need not be able to import the packages named in `by_value`.

    Loading it in this process would cut a script's classes off its globals.
    """
    file = io.BytesIO()
    added = (set(by_value) & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as undo:
        for name in added:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        _Pickler(file).dump(value)
    return file.getvalue()


def pickled_copy(value: Value) -> Value:
    """A copy made by pickling, whose classes are the original's own and are left untouched."""
    dumps(value)  # the classes must pickle too
    classes: dict[int, type] = {}

    class Pickler(_Pickler):
        def persistent_id(self, item: object) -> int | None:
            if not isinstance(item, type):
                return None
            classes[id(item)] = item
            return id(item)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int) -> type:
            return classes[key]

    file = io.BytesIO()
    Pickler(file).dump(value)
    return Unpickler(io.BytesIO(file.getvalue())).load()


class _Pickler(cloudpickle.Pickler):
    """After `from random import choice`, a copy must still draw from the seeded generator."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        libraries = [name for name in ("random", "numpy", "torch") if name in sys.modules]
        self._libraries = {id(_global_generator(name)): name for name in libraries}
        self._by_value = cloudpickle.list_registry_pickle_by_value()

    def reducer_override(self, item: object) -> Any:
        if id(item) in self._libraries:
            return _global_generator, (self._libraries[id(item)],)
        if type(item) is ModuleType and item.__name__.partition(".")[0] in self._by_value:
            return UserModule.__reduce__(item)  # type: ignore[arg-type]  # this survives circles
        return super().reducer_override(item)


def _global_generator(library: str) -> object:
    if library == "torch":
        return import_module("torch").default_generator
    method: Any = random.random if library == "random" else np.random.rand
    return method.__self__
