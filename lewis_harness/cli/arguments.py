"""The options that commands share, and how a command takes them."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import click

from lewis_env.checks import InputError, refusal
from lewis_env.specs import make_learner, parse_value
from lewis_harness.cli.parsing import (
    AmbiguousError,
    array,
    attributes,
    count,
    count_or_list,
    graph,
    held_out,
    number,
    truth,
)
from lewis_harness.jobs.learners import ROLES

JSON = click.Option(
    ["--json", "as_json"], is_flag=True, help="Print one JSON document and nothing else."
)
Given = dict[str, Any]


class Keyword(NamedTuple):
    placeholder: str
    help: str
    parse: Callable[[str], Any] = count


def word(placeholder: str, help: str) -> Keyword:
    return Keyword(placeholder, help, str.strip)


def path(placeholder: str, help: str) -> Keyword:
    return Keyword(placeholder, help, lambda text: Path(text).expanduser())


PRIOR = {
    "types": Keyword("N", "Equally likely types. [default: 3]"),
    "prior": Keyword("1,2,3", "A weight for each type.", array),
    "signals": Keyword("N", "Signals. [default: as many as types]"),
}
GAME = PRIOR | {
    "error": Keyword("P", "The rate of each of the three errors.", number),
    "type_error": Keyword("P", "The chance that the sender sees another type.", number),
    "signal_error": Keyword("P", "The chance that another signal is heard.", number),
    "response_error": Keyword("P", "The chance that another response is made.", number),
    "payoffs": Keyword(
        "1,0;0,1", "Both players' payoffs: a row for each type, or [type, signal, response].", array
    ),
    "sender_payoffs": Keyword("MATRIX", "The sender's own payoffs.", array),
    "receiver_payoffs": Keyword("MATRIX", "The receiver's own payoffs.", array),
    "costs": Keyword("0,0.3", "What each signal costs its sender; or a row for each type.", array),
    "transitions": Keyword(
        "NAME",
        "A feedback loop: retry, ladder or echo; or the chances [type, response, next type].",
        array,
    ),
}
WIRING = {
    "graph": Keyword(
        "NAME",
        "A population on a graph: ring, lattice, complete, small-world or scale-free; a GraphML "
        "file or a file of edges; or edges such as [[0,1],[1,2]].",
        graph,
    ),
    "nodes": Keyword("N", "The population's size. [default: 100]"),
    "graph_seed": Keyword("S", "Picks among random graphs."),
    "directed": Keyword("[BOOL]", "Edges are played one way only.", truth),
    "relays": Keyword("N", "Relays between sender and receiver."),
    "senders": Keyword("N", "Senders in a team."),
    "receivers": Keyword("N", "Receivers in a team."),
    "features": Keyword("2,2", "Each sender sees one feature with so many values.", array),
    "facts": Keyword("K", "A dialogue: the receiver asks for one of so many facts."),
    "players": Keyword("MAPPING", "Any other wiring.", parse_value),
}
MESSAGES = {
    "attributes": Keyword("10,10", "Each attribute's number of values.", attributes),
    "vocabulary": Keyword("V", "Symbols. [default: enough for the largest attribute]"),
    "length": Keyword("L", "Symbols in a message. [default: one for each attribute]"),
    "variable_length": Keyword("[BOOL]", "Symbol 0 ends a message.", truth),
    "length_cost": Keyword("X", "What each symbol costs the sender.", number),
    "distractors": Keyword("K", "The receiver points at the meaning among so many others."),
    "credit": word("NAME", "all, or share: of the attributes that are right. [default: all]"),
    "held_out": Keyword(
        "SHARE", "Meanings that training lacks: a share, or [[0,1],[2,2]].", held_out
    ),
    "split_seed": Keyword("S", "Picks the held-out share."),
}
GUESSING = {
    "objects": Keyword("N", "Objects, in a pair or on a --graph. [default: 20]"),
    "words": Keyword("W", "Words. [default: twice the objects]"),
    "context": Keyword("C", "The objects in view in one game. [default: 5, or all if fewer]"),
    "feedback": word("NAME", "none, payoff, or point: the topic is shown. [default: point]"),
}
# By their headings in the help.
GAME_SECTIONS = {
    "The game": GAME | {"name": word("TEXT", "What tables and figures call the game.")},
    "More players or moves": WIRING,
    "Messages of several symbols": MESSAGES,
    "The guessing game": GUESSING,
}
ANY_GAME = {key: each for section in GAME_SECTIONS.values() for key, each in section.items()}
WORK = {
    "workers": Keyword("W", "Threads or processes. [default: all cores]"),
    "scheduler": word("ADDRESS", "A Dask scheduler that does the work."),
}
SEED = {"seed": Keyword("S", "The seed. [default: drawn and reported]")}
RUNS = (
    {
        "runs": Keyword("R", "Independent runs of each learner."),
        "max_games": Keyword("G", "A run without a convention by then has failed."),
        "criterion": word(
            "NAME", "policy, greedy, cumulative or window. [default: policy; greedy for messages]"
        ),
        "threshold": Keyword(
            "X", "The success rate that a convention passes. [default: θ]", number
        ),
        "hold": Keyword(
            "K",
            "Games played after the convention, to see how it holds. "
            "[default: 1000; in lewis run, 0 for table rules]",
        ),
        "window": Keyword(
            "K", "The last games, over which the recent payoff is averaged. [default: 1000]"
        ),
        "payoff_offset": Keyword("X", "Added to the payoffs that learners see.", number),
        "engine": word("NAME", "auto, compiled or env. [default: auto]"),
        "checkpoints": Keyword(
            "K", "Points of the learning curves: a count or a list.", count_or_list
        ),
        "schedule": Keyword(
            "LIST",
            """Changes during a run, such as '[{"at": 500, "error": 0.1}, {"every": 200, """
            """"reset": "receiver"}]'.""",
            parse_value,
        ),
        "by_node": Keyword(
            "MAPPING", """Nodes with learners of their own: '{"0-9": "ucb1"}'.""", parse_value
        ),
        "relabel": Keyword(
            "[BOOL]", "Give the responses random labels in each run. [default: yes]", truth
        ),
        "keep": Keyword("[BOOL]", "Save each run's last policies in the folder of --out.", truth),
        "out": path(
            "DIR",
            "Save results here as they finish, and go on from what is there, with its options.",
        ),
    }
    | SEED
    | WORK
)
FIGURE = {"figure": path("FILE", "Write the figure here.")}
_NAMES = {*ANY_GAME, *RUNS, "agent", "sender", "receiver", "relay", "figure", "run", "frames"}
_NAMES |= {"animation", "chance", "starts", "generations", "mutation", "columns", "page", "asker"}


class Command(click.Command):
    """Its help has sections if it is long, and `--keep` and `--no-keep` need no value."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        parameters = self.get_params(ctx)
        if len(parameters) < len(ANY_GAME):
            return super().format_options(ctx, formatter)
        sections = {"Learners": ROLES, **GAME_SECTIONS, "Runs": RUNS}
        records: dict[str, list[tuple[str, str]]] = {title: [] for title in (*sections, "Output")}
        for each in parameters:
            title = next((title for title in sections if each.name in sections[title]), "Output")
            if record := each.get_help_record(ctx):
                records[title].append(record)
        width = max(len(term) for rows in records.values() for term, _ in rows)
        for title, rows in records.items():
            with formatter.section(title):
                formatter.write_dl([(term.ljust(width), text) for term, text in rows])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _with_values(args))


def command(
    *own: click.Parameter, **groups: dict[str, Keyword]
) -> Callable[[Callable[..., None]], Command]:
    """It has an option for each keyword too. Those given reach it as a dict for each group."""

    def decorate(function: Callable[..., None]) -> Command:
        def gathered(**given: Any) -> None:
            for group, keywords in groups.items():
                texts = {key: given.pop(key) for key in keywords}
                given[group] = {
                    key: _parsed(key, keywords[key], t) for key, t in texts.items() if t
                }
            function(**given)

        added = [
            repeated(key, keyword.placeholder, keyword.help)  # so that one given twice shows
            for keywords in groups.values()
            for key, keyword in keywords.items()
        ]
        return Command(
            function.__name__, callback=gathered, params=[*own, *added], help=function.__doc__
        )

    return decorate


def repeated(key: str, placeholder: str, help: str) -> click.Option:
    return click.Option([_flag(key)], multiple=True, metavar=placeholder, help=help)


def switch(key: str, help: str) -> click.Option:
    return click.Option([_flag(key)], is_flag=True, help=help)


def with_option_name(message: str) -> str:
    """The library's messages begin with the keyword that they refuse."""
    key, space, rest = message.replace("payoff_offset=", "--payoff-offset=").partition(" ")
    return _flag(key) + space + rest if key in _NAMES else message


def check_spec(option: str, spec: str | None) -> None:
    try:
        if spec is not None:
            make_learner(spec)
    except InputError as error:
        raise InputError(f"--{option} {spec}: {error}") from None


def _with_values(words: Sequence[str]) -> list[str]:
    switches = {_flag(key) for key, each in (ANY_GAME | RUNS).items() if each.parse is truth}
    found = []
    for word, after in pairwise([*words, "-"]):
        name = word.lower().replace("_", "-")
        if name.startswith("--no-") and (denied := name.replace("--no-", "--", 1)) in switches:
            found.append(f"{denied}=no")
        else:
            found.append(f"{word}=yes" if name in switches and after[:1] == "-" else word)
    return found


def _parsed(key: str, keyword: Keyword, texts: Sequence[str]) -> Any:
    text, *others = dict.fromkeys(texts)
    if others:
        raise refusal(_flag(key), "given once", list(texts))
    if not text.strip():
        raise refusal(_flag(key), "given a value", text)
    try:
        return keyword.parse(text)
    except AmbiguousError as error:
        raise InputError(f"{_flag(key)} {text!r} is ambiguous: {error}") from None


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")
