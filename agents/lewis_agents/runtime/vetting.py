"""The door for a user's rule: it is played briefly in plain Python, and beside its compiled form.

The games here are made up, so an error that they lead the rule into only ends the trial. Real
games raise it if they get there.
"""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lewis_agents.runtime import table_calls
from lewis_agents.runtime.binding import Binding, State
from lewis_agents.runtime.compile_errors import CompileError, source_line
from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.equations import Equations, Move, Random
from lewis_agents.runtime.fingerprint import fingerprint
from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_agents.runtime.portable import compiles
from lewis_agents.runtime.structs import reachable
from lewis_agents.runtime.table import UNREPORTED, Table
from lewis_agents.runtime.table_making import (
    FRACTION,
    MESSAGES,
    RuleTable,
    rule_table,
    state_arrays,
)
from lewis_env.checks import InputError, Ints, refusal

GAMES = 60
GAMES_ON_INTEGERS = 1500  # a fraction stored later would pass unseen in compiled code
ROWS = 5  # that are played and audited
CELLS = 300_000  # limits the games, for large tables
SHARED = (
    "{} changes something that it may only read, at {}\nOnly update() may write, and only to the "
    "state that start() returned: all runs share whatever else a rule can reach"
)
Shape = tuple[int, int]
Kinds = tuple[str, ...]
_WIDEST = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}  # so that nothing wraps

_kinds: dict[tuple[object, ...], Kinds] = {}
_compared: set[tuple[object, ...]] = set()


class _Trial(NamedTuple):
    """The weights of the row played in each game, and what ended the games early."""

    rows: list[bytes]
    error: Exception | None


def vet(
    rule: Equations, observations: int, actions: int, payoffs: Sequence[float] = (0, 1)
) -> None:
    """Refuse the mistakes that show without compiling. `payoffs` are some that it will get."""
    state = rule.start(observations, actions)
    if not rule.built_in:
        _vetted(rule, (observations, actions), state, payoffs)


def compiled_table(
    rule: Equations, observations: int, actions: int, alarm: Ints | None = None
) -> RuleTable:
    """A new agent's table, or a `CompileError`. Under `NUMBA_DISABLE_JIT` it is plain."""
    shape, state = (observations, actions), rule.start(observations, actions)
    if rule.built_in:
        return rule_table(rule, shape, state, _as_given(rule, state), compiles(), alarm)
    key, kinds = _vetted(rule, shape, state, (0, 1))
    try:
        made = rule_table(rule, shape, state, kinds, compiles(), alarm)
    except CompileError:  # integers held as floats may serve as an index on a path not tried
        made = rule_table(rule, shape, state, _as_given(rule, state), compiles(), alarm)
    if made.compiled and key not in _compared:
        blank = made.plain.block.copy()
        _compare(rule, made)
        made.plain.block[:], made.plain.alarm[:] = blank, 0
        _compared.add(key)
    return made


def plain_table(rule: Equations, observations: int, actions: int, rng: Random) -> RuleTable:
    shape, state = (observations, actions), rule.start(observations, actions)
    return rule_table(rule, shape, state, _vetted(rule, shape, state, (0, 1))[1], False, rng=rng)


def _vetted(
    rule: Equations, shape: Shape, state: State, payoffs: Sequence[float]
) -> tuple[tuple[object, ...], Kinds]:
    """A key for the rule's code at this shape, and the types in which to hold its state."""
    given = _as_given(rule, state)
    again = state_arrays(rule, rule.start(*shape))
    if [a.tobytes() for a in state_arrays(rule, state)] != [a.tobytes() for a in again]:
        raise InputError(
            f"{type(rule).__name__}.start() is random, but all runs begin from one copy of it. "
            "Draw in randomize(self, state, rng), with rng.random()"
        )
    paid = tuple(np.unique(np.clip(payoffs, *rule.payoff_range)).tolist())
    key = reachable(type(rule))[0], fingerprint(type(rule).start), shape, given, paid
    if key not in _kinds:
        _kinds[key] = _try_out(rule, shape, state, given, paid)
    return key, _kinds[key]


def _as_given(rule: Equations, state: State) -> Kinds:
    return tuple(_WIDEST[array.dtype.kind] for array in state_arrays(rule, state))


def _try_out(
    rule: Equations, shape: Shape, state: State, kinds: Kinds, payoffs: Sequence[float]
) -> Kinds:
    def trial(kinds: Kinds, games: int = GAMES, audit: bool = False) -> _Trial:
        table = rule_table(rule, shape, state, kinds, False, rng=np.random.default_rng(0)).plain
        return _play(table, payoffs, games, audit)

    name = type(rule).__name__
    _check_answers(rule, rule_table(rule, shape, state, kinds, False).binding, payoffs[0])
    first = trial(kinds)
    # Integers are held as floats wherever the rule plays on the same: those can take a fraction.
    for index in [index for index, kind in enumerate(kinds) if kind == "int64"]:
        widened = (*kinds[:index], "float64", *kinds[index + 1 :])
        other = trial(widened)
        if other.rows[: len(first.rows)] == first.rows:
            kinds, first = widened, other
    second = trial(kinds, audit=True)
    for error in (second.error, "int64" in kinds and trial(kinds, GAMES_ON_INTEGERS).error):
        if isinstance(error, InputError) and str(error) in (MESSAGES[UNREPORTED], FRACTION):
            raise InputError(f"{name}: {error}")
        if isinstance(error, ValueError) and "read-only" in str(error):
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise InputError(SHARED.format(name, source_line(place.filename, place.lineno or 0)))
    if trial(kinds).rows != first.rows:
        raise InputError(
            f"{name} went two ways from one seed. Keep all that changes in the state that start() "
            "returns, and draw with move.rng.random()"
        )
    return kinds


def _check_answers(rule: Equations, bound: Binding, payoff: float) -> None:
    name = type(rule).__name__
    state, frozen, out = bound.arrays
    weights, changed = out, None
    with suppress(Exception), np.errstate(all="ignore"), kept_globals():
        weights = bound.rule.probabilities(frozen, 0, out)
        changed = bound.rule.update(state, Move(0, 0, payoff, 1 / len(out), bound.rng))
    if np.shape(weights) != out.shape:
        raise refusal(f"the result of {name}.probabilities()", f"{len(out)} weights", weights)
    if not isinstance(changed, int | np.integer | None) or isinstance(changed, bool):
        raise refusal(f"the result of {name}.update()", "NOTHING, ROW, ALL or None", changed)


def _made_up(
    table: Table, payoffs: Sequence[float], games: int
) -> Iterator[tuple[int, float, list[int]]]:
    """For each game: the observation, the payoff, and what `reveal` is told."""
    rng, rows = np.random.default_rng(0), min(table.observations, ROWS)
    games = min(games, max(4, CELLS // (table.actions * max(rows, table.observations // 16))))
    symbols = rng.integers([rows, *[min(rows, table.actions)] * 3], size=(games, 4)).tolist()
    paid = rng.choice(payoffs, games).tolist()
    return ((row, payoff, whole) for (row, *whole), payoff in zip(symbols, paid, strict=True))


def _play(table: Table, payoffs: Sequence[float], games: int, audit: bool) -> _Trial:
    rows: list[bytes] = []
    with kept_globals(), np.errstate(all="ignore"):
        seed_globals(0)
        try:
            if table.randomizes:  # else it would only work out every row
                table_calls.begin(table, 0)
            for row, payoff, whole_game in _made_up(table, payoffs, games):
                table.learn(row, table_calls.act(table, row), payoff)
                if table.watches:
                    table.watch(row, *whole_game)
                table_calls.freshen(table, min(table.observations, ROWS), audit)
                rows.append(table.weights[row * table.width :][: table.width].tobytes())
        except table_calls.Alarm:
            return _Trial(rows, InputError(MESSAGES[table.alarm.item()]))
        except Exception as error:
            return _Trial(rows, error)
    return _Trial(rows, None)


def _compare(rule: Equations, made: RuleTable) -> None:
    """Each game is learned by both forms from one state. Rounding may tip a tie now and then."""
    table, program = made.plain, Program(made.table, "an agent")
    begin, act = program.bind(table_calls.begin), program.bind(table_calls.act)
    learn, payoffs = program.bind(table_calls.learn), np.clip([0, 1], *rule.payoff_range).tolist()

    def numbers(row: int) -> np.ndarray:
        parts = [*state_arrays(rule, made.binding.arrays[0]), table.weights[row * table.width :]]
        return np.concatenate([np.ravel(part)[:CELLS] for part in parts], dtype=float)

    differing = games = 0
    with suppress(Exception), np.errstate(all="ignore"):
        begin(0)
        for row, payoff, _ in _made_up(table, payoffs, GAMES):
            action, before = act(row), table.block.copy()
            learn(row, action, payoff)
            compiled = numbers(row)
            table.block[:] = before
            table_calls.learn(table, row, action, payoff)
            games += 1
            differing += not np.allclose(compiled, numbers(row), 1e-6, 1e-12, equal_nan=True)
    if differing > games / 10:
        raise CompileError(
            f"{type(rule).__name__} computes other numbers compiled than in plain Python, as when "
            "integers overflow or are divided by 0. Use floats in its arithmetic"
        )
