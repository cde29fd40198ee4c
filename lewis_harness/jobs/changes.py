"""The `schedule` option: how the game changes during a run, and when agents begin anew."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from lewis_env.checks import (
    InputError,
    Ints,
    at,
    known_keys,
    one_of,
    real_number,
    refusal,
    whole_number,
)
from lewis_env.games.building import KEYS
from lewis_env.games.guessing import GuessingGame
from lewis_env.games.meanings import MAX_PRIOR
from lewis_env.games.pair import GAME_KEYS
from lewis_env.games.script import Script, Scripted
from lewis_env.protocol import side_of
from lewis_harness.jobs.judging import meanings_of
from lewis_harness.jobs.labels import describe_keywords

Entry = dict[str, Any]
MAX_ENTRIES = 1000
LEAST_BETWEEN_EVENTS = 4  # points that show a recovery
EVERYONE = "all"
CHANGEABLE = (*GAME_KEYS, "length_cost", "credit")
_OWN_KEYS = ("at", "every", "reset", "share")
_EXAMPLE = '[{"at": 5000, "error": 0.1}, {"every": 2000, "reset": "receiver"}]'


class Reset(NamedTuple):
    """After game `first`, and again every `period` games unless that is 0."""

    first: int
    period: int
    moves: tuple[int, ...]
    members: int  # how many are drawn, to begin anew in each of those moves


class Timeline(NamedTuple):
    """A schedule, applied to a game. Phase i is `games[i]`, played after `starts[i]` games."""

    starts: tuple[int, ...]
    games: tuple[Scripted, ...]
    resets: tuple[Reset, ...]

    def phase_after(self, games: Ints) -> Ints:
        """The phase of the last game played: a change comes only just before the next game."""
        return np.searchsorted(self.starts[1:], games)

    def game_after(self, games: int) -> Scripted:
        return self.games[int(self.phase_after(np.array(games)))]

    def by_phase(self, games: Ints) -> list[tuple[int, slice]]:
        """The phases in which some of these rising moments lie, each with its part of them."""
        phases, firsts = np.unique(self.phase_after(games), return_index=True)
        parts = starmap(slice, pairwise([*firsts.tolist(), len(games)]))
        return list(zip(phases.tolist(), parts, strict=True))

    def all_begin_anew(self, game: int) -> bool:
        """Whether every agent of a pair is new after `game` games, and stays from then on."""
        renewed = {move for each in self.resets if each.first == game for move in each.moves}
        everyone = game == 0 or len(renewed) == len(self.games[0].script.moves)
        return everyone and not any(each.period for each in self.resets)

    def check_batch(self, move: int, learner: str, batch_size: int) -> None:
        """Refuse resets that always come before an agent of this move has filled a batch."""
        script = self.games[0].script
        for each in self.resets:
            if (
                move in each.moves
                and each.members == script.members
                and 0 < each.period < batch_size
            ):
                raise InputError(
                    f"schedule resets the {script.moves[move].role} every {each.period:,} games, "
                    f"but {learner} learns only after a batch of {batch_size:,}, so it would never "
                    "learn. Reset it less often, or make its batches smaller"
                )


def checked_schedule(given: Any, cap: int) -> tuple[Entry, ...]:
    """As plain data in one spelling. What depends on the game is checked by `timeline`."""
    given = [given] if isinstance(given, Mapping) else given
    if not isinstance(given, list | tuple) or not all(isinstance(e, Mapping) for e in given):
        raise refusal("schedule", f"a list of entries, such as {_EXAMPLE}", given)
    if len(given) > MAX_ENTRIES:
        raise refusal("schedule", f"at most {MAX_ENTRIES:,} entries", len(given))
    entries = []
    for number, entry in enumerate(given, start=1):
        with at(f"schedule entry {number}"):
            entries.append(_entry(entry, cap))
    return tuple(entries)


def timeline(game: Scripted, schedule: Sequence[Entry]) -> Timeline:
    starts, games, resets = [0], [game], []
    changing = sorted(filter(_changes, schedule), key=lambda entry: entry["at"])
    for start, entries in groupby(changing, lambda entry: entry["at"]):
        changes = [change for entry in entries for change in _changes(entry).items()]
        with at(f"schedule at game {start:,}"):
            games.append(_changed(games[-1], known_keys("key", changes, KEYS)))
        starts.append(start)
    for number, entry in enumerate(schedule, start=1):
        with at(f"schedule entry {number}"):
            if "reset" in entry:
                resets.append(_reset(game.script, entry))
    return Timeline(tuple(starts), tuple(games), tuple(resets))


def spaced_games(count: int, last: int, schedule: Sequence[Entry]) -> Ints:
    """Up to `count` games, spaced logarithmically from the start and from each event.

    Where events are too many for that, they are spaced evenly.
    """
    events = {0, *(entry["at"] for entry in schedule if "at" in entry)}
    for period in (entry["every"] for entry in schedule if "every" in entry):
        events.update(range(period, last, period)[:count])
    if schedule and count < LEAST_BETWEEN_EVENTS * len(events):
        return np.linspace(0, last, count + 1)[1:].round().clip(1).astype(np.int64)
    spans = pairwise([*sorted(events), last])
    spaced = [start + np.geomspace(end - start, 1, count // len(events)) for start, end in spans]
    return np.concatenate(spaced).round().astype(np.int64)


def describe_schedule(schedule: Sequence[Entry], most: int = 4) -> str:
    """For a caption. Of a long schedule only the ends are shown."""
    parts = []
    for entry in schedule:
        what = [describe_keywords(_changes(entry))] if _changes(entry) else []
        if "reset" in entry:
            share = f" at {100 * entry['share']:g}% of the nodes" if "share" in entry else ""
            what.append(f"reset {' and '.join(entry['reset'])}{share}")
        when = f"at game {entry['at']:,}" if "at" in entry else f"every {entry['every']:,} games"
        parts.append(f"{' and '.join(what)} {when}")
    if len(parts) > most:
        parts[most - 2 : -1] = [f"{len(parts) - most + 1:,} more"]
    return ", ".join(parts)


def _changes(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in _OWN_KEYS}


def _entry(given: Mapping[str, Any], cap: int) -> Entry:
    entry = known_keys("key", given.items(), (*_OWN_KEYS, *KEYS))
    entry = {key: _plain(key, value) for key, value in entry.items()}
    if ("at" in entry) == ("every" in entry):
        raise InputError("give either at, the games played before it, or every, its period")
    when = "at" if "at" in entry else "every"
    entry[when] = game = whole_number(when, entry[when], 1, 2**62)
    if game >= cap:
        raise InputError(f"{when} is {game:,}, but a run ends after max_games, {cap:,}")
    if when == "every" and _changes(entry):
        raise InputError(
            f"every repeats a reset only. Change {next(iter(_changes(entry)))} with at"
        )
    if "reset" in entry:
        roles = [entry["reset"]] if isinstance(entry["reset"], str) else entry["reset"]
        if not (isinstance(roles, list) and roles and all(isinstance(r, str) for r in roles)):
            allowed = f'a role, a list of roles or "{EVERYONE}" (share gives a share of the nodes)'
            raise refusal("reset", allowed, entry["reset"])
        entry["reset"] = roles
    elif "share" in entry:
        raise InputError(f'share needs reset: a role, or "{EVERYONE}" for both agents of a node')
    elif not _changes(entry):
        raise InputError("nothing happens. Give reset, or a keyword of the game such as error")
    if "share" in entry:
        entry["share"] = real_number("share", entry["share"], 0, 1)
    return entry


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(key, each) for each in value]
    if not isinstance(value, int | float | str | None):
        raise refusal(key, "numbers or text, so that it can be saved", value)
    return value


def _changed(game: Scripted, changes: dict[str, Any]) -> Scripted:
    if isinstance(game, GuessingGame):  # its agents' spaces are the objects and the words
        if fixed := [key for key in changes if key not in ("context", "feedback")]:
            raise InputError(f"{fixed[0]} cannot change in a run; context and feedback can")
        return game.replace(**changes)
    if fixed := [key for key in changes if key == "name" or key not in CHANGEABLE]:
        own = (
            "length_cost and credit" if game.script.structured else "payoffs, costs and transitions"
        )
        raise InputError(f"{fixed[0]} cannot change in a run; the prior, errors, {own} can")
    if not hasattr(game, "replace"):
        raise InputError(f"{type(game).__name__} has no replace(**changes), so it cannot change")
    changed: Scripted = game.replace(**changes)
    loops = [each.keywords().get("transitions") for each in (game, changed)]
    if "prior" in changes and loops[0] == loops[1] not in (None, "retry"):
        raise InputError(
            "prior has no effect on play in this feedback loop after its first game. Change "
            "transitions"
        )
    for before, after in zip(game.script.moves, changed.script.moves, strict=True):
        for space in ("observations", "actions"):
            if (old := getattr(before, space)) != (new := getattr(after, space)):
                raise InputError(
                    f"{' and '.join(changes)} would give the {before.role} {new} {space} in place "
                    f"of {old}, and an agent's spaces cannot change in a run"
                )
    may_differ = game.script.structured and "prior" in changes
    if may_differ and not np.array_equal(_held_out(game), _held_out(changed)):
        raise InputError(
            f"{' and '.join(changes)} would hold other meanings out. Give held_out as a list"
        )
    return changed


def _held_out(game: Scripted) -> Ints:
    """A share is chosen so as to leave every value that the prior lets occur."""
    meanings = meanings_of(game.script)
    return meanings.held_out(np.arange(min(meanings.held_out_count, MAX_PRIOR)))


def _reset(script: Script, entry: Entry) -> Reset:
    roles = [move.role for move in script.moves]
    players = [move.name for move in script.moves] if script.members == 1 else roles
    choices = dict.fromkeys([*roles, *players, EVERYONE])
    named = {name if name in choices else one_of("role", name, choices) for name in entry["reset"]}
    if "receiver" in named:  # a dialogue's asker is the receiver's other move
        named.update(role for role in roles if side_of(role) == "receiver")
    moves = tuple(
        move
        for move, (role, player) in enumerate(zip(roles, players, strict=True))
        if named & {role, player, EVERYONE}
    )
    if "share" in entry and script.members == 1:
        raise InputError("share is of a population's nodes, and this game has none. Leave it out")
    members = int(entry.get("share", 1) * script.members + 0.5 + 1e-9)  # a half rounds up
    if not members:
        raise InputError(f"a share of {entry['share']:g} of {script.members:,} nodes is no node")
    return Reset(entry.get("at") or entry["every"], entry.get("every", 0), moves, members)
