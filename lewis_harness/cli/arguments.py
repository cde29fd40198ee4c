"""The options that commands share, and how their text becomes values.

Values are only parsed here. The library checks them, so that both give the same messages.
"""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from fractions import Fraction
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer

from lewis_env.checks import InputError, refusal
from lewis_env.specs import make_learner, parse_value

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def number(text: str) -> Any:
    """An integer, a decimal or a fraction; any other text is left for the check to refuse."""
    for kind in (int, float, lambda text: float(Fraction(text))):
        try:
            return kind(text)
        except (ValueError, ZeroDivisionError):
            continue
    return text.strip()


def numbers(text: str) -> Any:
    """`1,2,3`, `1 2 3` or `[1, 2, 3]`."""
    items = re.split(r"\s*,\s*|\s+", text.strip("[](), \t\r\n"))
    values = list(map(number, items))
    return text if any(isinstance(value, str) for value in values) else values


def matrix(text: str) -> Any:
    """`1,0;0,1` or `[[1, 0], [0, 1]]`."""
    return list(map(numbers, re.split(r";|\]\s*,?\s*\[", text.strip().rstrip(";"))))


def count_or_list(text: str) -> Any:
    return numbers(text) if re.search(r"[,\[]", text) else number(text)


class Keyword(NamedTuple):
    placeholder: str
    help: str
    parse: Callable[[str], Any] = number


def _word(placeholder: str, help: str) -> Keyword:
    return Keyword(placeholder, help, str.strip)


PRIOR = {
    "types": Keyword("N", "Equally likely types. [default: 3]"),
    "prior": Keyword("1,2,3", "A weight for each type.", numbers),
    "signals": Keyword("N", "Signals. [default: as many as types]"),
}
GAME = PRIOR | {
    "error": Keyword("P", "The rate of each of the three errors."),
    "type_error": Keyword("P", "The chance that the sender sees another type."),
    "signal_error": Keyword("P", "The chance that another signal is heard."),
    "response_error": Keyword("P", "The chance that another response is made."),
    "payoffs": Keyword("1,0;0,1", "Both players' payoffs: a row for each type.", matrix),
    "sender_payoffs": Keyword("MATRIX", "The sender's own payoffs.", matrix),
    "receiver_payoffs": Keyword("MATRIX", "The receiver's own payoffs.", matrix),
}
WIRING = {
    "graph": Keyword(
        "NAME",
        "A population on a ring, lattice, complete, small-world or scale-free graph, "
        "or on edges such as [[0,1],[1,2]].",
        parse_value,
    ),
    "nodes": Keyword("N", "The population's size. [default: 100]"),
    "graph_seed": Keyword("S", "Picks among random graphs."),
    "directed": Keyword("BOOL", "Whether a list of edges is directed.", parse_value),
    "relays": Keyword("N", "Relays between sender and receiver."),
    "senders": Keyword("N", "Senders in a team."),
    "receivers": Keyword("N", "Receivers in a team."),
    "features": Keyword("2,2", "Each sender sees one feature with so many values.", numbers),
    "players": Keyword("MAPPING", "Any other wiring.", parse_value),
}
WORK = {
    "workers": Keyword("W", "Threads or processes. [default: all cores]"),
    "scheduler": _word("ADDRESS", "A Dask scheduler that does the work."),
}
SEED = {"seed": Keyword("S", "The seed. [default: drawn and reported]")}
RUNS = (
    {
        "runs": Keyword("R", "Independent runs of each learner."),
        "max_games": Keyword("G", "A run without a convention by then has failed."),
        "criterion": _word("NAME", "policy, greedy, cumulative or window. [default: policy]"),
        "threshold": Keyword("X", "The success rate that a convention passes. [default: θ]"),
        "hold": Keyword("K", "Games played after the convention, to see how it holds."),
        "window": Keyword("K", "The payoffs that the window criterion averages."),
        "engine": _word("NAME", "auto, compiled or env. [default: auto]"),
        "checkpoints": Keyword(
            "K", "Points of the learning curves: a count or a list.", count_or_list
        ),
        "out": _word("DIR", "Save results here as they finish, and go on from what is there."),
    }
    | SEED
    | WORK
)
_NAMES = {*GAME, *WIRING, *RUNS, "agent", "figure", "run", "frames", "animation", "chance"}
_NAMES |= {"starts", "generations", "mutation"}


def taking(**groups: dict[str, Keyword]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command an option for each keyword. Those given reach it as a dict for each group."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathered(**given: Any) -> None:
            for group, keywords in groups.items():
                texts = {key: given.pop(key) for key in keywords}
                given[group] = {k: keywords[k].parse(t) for k, t in texts.items() if t is not None}
            command(**given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        added = [
            inspect.Parameter(
                key,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    str | None,
                    typer.Option(_flag(key), metavar=keyword.placeholder, help=keyword.help),
                ],
            )
            for keywords in groups.values()
            for key, keyword in keywords.items()
        ]
        gathered.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        gathered.__annotations__ = {each.name: each.annotation for each in own + added}
        return gathered

    return decorate


def with_option_name(message: str) -> str:
    """The library's messages begin with the keyword that they refuse."""
    key, space, rest = message.partition(" ")
    return _flag(key) + space + rest if key in _NAMES else message


def check_spec(option: str, spec: str | None) -> None:
    try:
        if spec is not None:
            make_learner(spec)
    except InputError as error:
        raise InputError(f"--{option} {spec}: {error}") from None


def single(option: str, values: list[str] | None) -> str | None:
    if values and len(values) > 1:
        raise refusal(f"--{option}", "given once here; lewis compare takes several", values)
    return values[0] if values else None


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """What learners print must not mix with the results."""
    with redirect_stdout(sys.stderr):
        yield


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")
