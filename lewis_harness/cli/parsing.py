"""How the text of an option becomes a value.

Text that is no such value passes through. The library then refuses it, so that both give the same
messages. Only what can be read in two ways is refused here.
"""

import json
import re
from fractions import Fraction
from typing import Any

from lewis_env.checks import TRUTH_WORDS
from lewis_env.specs import parse_value

# Between two numbers: a comma alone, and a space with or without one.
_TIGHT = re.compile(r"\d,\d")
_LOOSE = re.compile(r"[\d.],?[^\S\n]+(,\s*)?[-+.\d]")
_COMMA_IN_NUMBER = re.compile(r"\d,0\d|^\s*0,\d+(,0,\d+)+\s*$")  # 1,000 or 0,05; 0,2,0,8


class AmbiguousError(ValueError):
    """The message says how to write it instead."""


def number(text: str) -> Any:
    """An integer, a decimal or a fraction."""
    for kind in (int, float, lambda text: float(Fraction(text))):
        try:
            return kind(text)
        except (ValueError, ArithmeticError):
            continue
    return text.strip()


def count(text: str) -> Any:
    if re.fullmatch(r"\s*[1-9]\d{0,2}\.000\s*", text):
        raise AmbiguousError("the point may mark thousands or decimals. Write digits alone")
    return number(text)


def array(text: str) -> Any:
    """`1,2,3` or `1 2 3`; with rows `1,0;0,1`; or nested to any depth, `[[1, 0], [0, 1]]`."""
    if (_TIGHT.search(text) and _LOOSE.search(text)) or _COMMA_IN_NUMBER.search(text):
        raise AmbiguousError(
            "a comma may be part of a number or stand between two. Write decimals with a point "
            "and thousands with no mark, as in [0.25, 1000]"
        )
    nested = text.strip(" ,;\t\r\n").translate(str.maketrans("()", "[]"))
    if "[" not in nested[1:]:
        rows = re.split(r"\s*[;\n]\s*", nested.removeprefix("[").removesuffix("]").strip())
        nested = f"[{rows[0]}]" if len(rows) == 1 else f"[[{'],['.join(rows)}]]"
    # As JSON whose numbers are strings, with the commas that spaces stand for.
    quoted = re.sub(
        r"[^\s,\[\]]+", lambda item: json.dumps(item[0]), re.sub(r"\]\s*;", "],", nested)
    )
    quoted = re.sub(r'(?<=["\]])(\s+(?=")|\s*(?=\[))', ",", quoted)
    try:
        found = _numbers(json.loads(re.sub(r",\s*\]", "]", f"[{quoted}]")))
    except (ValueError, RecursionError):
        return text
    return found[0] if len(found) == 1 else found  # rows need no brackets around them all


def count_or_list(text: str) -> Any:
    if not re.search(r"[,\[(\s]", text.strip()):
        return count(text)
    for item in re.split(r"[,\[\]()\s]", text):
        count(item)
    return array(text)


def attributes(text: str) -> Any:
    if re.search(r"\d\s*[x×*^]\s*\d", text, re.IGNORECASE):
        raise AmbiguousError("it may be two sizes, or a count and a size. List them, as in 10,10")
    return array(text)


def held_out(text: str) -> Any:
    """A share, or rows."""
    if not re.search(r"[,;\[(\s]", text.strip()):
        return number(text)
    rows = array(text)
    if isinstance(rows, list) and rows and not isinstance(rows[0], list):
        raise AmbiguousError("write a share with a point, as 0.2, and one meaning as [[0,2]]")
    return rows


def truth(text: str) -> Any:
    return TRUTH_WORDS.get(text.strip().lower(), text)


def graph(text: str) -> Any:
    """A list of edges, or else a name or a path as it was typed."""
    return parse_value(text) if text.lstrip().startswith(("[", "(")) else text.strip()


def _numbers(item: Any) -> Any:
    if isinstance(item, list):
        return list(map(_numbers, item))
    if isinstance(found := number(item), str):
        raise ValueError(item)
    return found
