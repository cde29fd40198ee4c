"""A structured script as a plain one, for table rules and the exact evaluator."""

import math
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.meanings import Meanings
from lewis_env.games.rows import Parts, all_rows, number_of, rows_of
from lewis_env.games.script import (
    Among,
    Apply,
    Derive,
    Draw,
    Error,
    Move,
    Pick,
    Script,
    Step,
)

MAX_ENTRIES = 1 << 24  # of any table


@lru_cache(maxsize=8)
def as_tables(script: Script) -> Script:
    """The same game, with the same variables, in which each row is its number."""
    if not script.structured:
        return script
    for move in script.moves:
        check_size(f"{move.name}'s policy", move.observations * move.actions)
    steps = tuple(_plain(script, step) for step in script.steps)
    return replace(script, parts=((),) * len(steps), steps=steps)


def _plain(script: Script, step: Step) -> Step:
    if isinstance(step, Move):
        return step._replace(observation_parts=(), action_parts=())
    if isinstance(step, Pick):
        return Draw(step.variable, (), _prior(step.meanings), step.number)
    if isinstance(step, Among):
        return Draw(step.variable, (step.source,), _candidate_chances(step), step.number)
    if isinstance(step, Apply):
        return Derive(step.variable, step.sources[0], _results(script, step), step.sources[1:])
    if isinstance(step, Error) and (len(script.parts[step.source]) > 1 or step.within):
        return step._replace(within=None, chances=_error_chances(script.parts[step.source], step))
    return step


def _results(script: Script, step: Apply) -> Ints:
    """With an axis for each source."""
    shape = [script.sizes[source] for source in step.sources]
    check_size("one of nature's tables", math.prod(shape))
    arguments = []
    for source, numbers in zip(step.sources, np.indices(shape, sparse=True), strict=True):
        values = rows_of(numbers, script.parts[source]) if script.parts[source] else numbers
        arguments.append(np.broadcast_to(values, (*shape, *values.shape[len(shape) :])))
    results, parts = step.function(*arguments), script.parts[step.variable]
    return number_of(results, parts) if parts else results


def _error_chances(parts: Parts, step: Error) -> Floats:
    check_size("the table of errors", math.prod(parts) ** 2)
    by_part = [np.where(np.eye(n), 1 - step.rate, step.rate / (n - 1)) for n in parts]
    chances = reduce(np.kron, by_part)
    if step.within:
        avoided = step.within.is_held_out(all_rows(parts))
        undone = chances[:, avoided].sum(axis=1)
        chances[:, avoided] = 0
        chances[np.diag_indices_from(chances)] += undone
    return chances


def _prior(meanings: Meanings) -> Floats:
    rows = all_rows(meanings.attributes)
    weights = meanings.weights(rows) * ~meanings.is_held_out(rows)
    return weights / weights.sum()


def _candidate_chances(step: Among) -> Floats:
    """`[source, candidates]`. A source that never occurs has any candidates."""
    count = step.meanings.count
    check_size("the table of candidates", count ** (step.size + 1))
    candidates = all_rows((count,) * step.size)
    differ = np.diff(np.sort(candidates)).all(axis=1)
    possible = np.flatnonzero(differ & _prior(step.meanings)[candidates].all(axis=1))
    chances = np.zeros((count, len(candidates)))
    chances[candidates[possible], possible[:, None]] = 1
    chances[~chances.any(axis=1), possible[0]] = 1
    return chances / chances.sum(axis=1, keepdims=True)


def check_size(what: str, entries: int) -> None:
    if entries > MAX_ENTRIES:
        shown = f"{entries:,}" if entries < 10**15 else f"about 10^{math.log10(entries):.0f}"
        raise InputError(
            f"game is too large for tables: {what} would have {shown} entries, and the limit is "
            f"{MAX_ENTRIES:,}"
        )
