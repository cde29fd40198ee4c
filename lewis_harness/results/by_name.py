"""A mapping whose entries are also its attributes."""

from collections.abc import Mapping
from typing import TypeVar

Entry = TypeVar("Entry")


class ByName(Mapping[str, Entry]):
    def __getattr__(self, name: str) -> Entry:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None
