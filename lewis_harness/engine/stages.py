"""A script's success for one type, without errors, as a chain of sums that a loop can follow.

A *state* is a combination of the values that later stages need, other than those which the type
fixes. Each stage carries the states' chances on, through a move, a draw or a factor.
"""

import math
from typing import NamedTuple

import numpy as np

from lewis_agents.runtime.structs import Struct
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.script import TYPE, Derive, Draw, Error, Move, Script, Step, Variable
from lewis_env.measures.exact import causes

NO_MOVE = -1
MAX_STATES = 1 << 24


class Stage(Struct):
    """From a state, value v has the entry `by_type[type] + by_state[state] + v` as its weight."""

    move: int  # whose policy holds the entries; with `NO_MOVE`, `table` does
    table: Floats
    by_type: Ints
    by_state: Ints
    states: int
    values: int
    successors: Ints  # by state, for value 0
    stride: int  # what each further value adds to the successor: 0 if it is not needed later
    following: int  # the number of states after it


class _Link(NamedTuple):
    """A table, or a move's policy, indexed by some variables and then by the one that it sets."""

    move: int
    table: Floats
    axes: tuple[tuple[Variable, int], ...]  # each with its length
    sets: Variable | None
    derived: Ints | None = None  # in the table's place: the value that follows from the others


def stages(script: Script) -> list[Stage]:
    fixed = {TYPE: np.arange(script.sizes[TYPE])}
    links = _links(script, fixed)
    found, live = [], list[Variable]()
    for position, (move, table, axes, sets, derived) in enumerate(links):
        needed = {variable for later in links[position + 1 :] for variable, _ in later.axes}
        sizes = [script.sizes[variable] for variable in live]
        states = np.arange(math.prod(sizes))
        held = dict(zip(live, np.unravel_index(states, sizes) if live else (), strict=True))
        if sets is not None and derived is not None:
            held[sets], axes = derived[tuple(held[variable] for variable, _ in axes)], ()
        values = 1 if sets is None or sets in held else script.sizes[sets]
        by_type, by_state, stride = np.zeros_like(fixed[TYPE]), np.zeros_like(states), values
        for variable, length in reversed(axes):
            if variable in fixed:
                by_type += stride * fixed[variable]
            else:
                by_state += stride * held[variable]
            stride *= length
        live = [variable for variable in [*live, sets] if variable in needed]
        successors = np.zeros_like(states)
        for variable in live:
            successors = successors * script.sizes[variable] + held.get(variable, 0)
        following = math.prod(script.sizes[variable] for variable in live)
        if following > MAX_STATES:
            raise InputError(
                f"game has {following:,} combinations of values under way at once; the limit for "
                f"judging policies is {MAX_STATES:,}"
            )
        entries = table.ravel(), by_type, by_state, len(states), values
        found.append(
            Stage(move, *entries, successors, int(sets in needed and values > 1), following)
        )
    return found


def best_by_type(script: Script) -> Floats:
    """For each type, a success that no game exceeds."""
    best = np.ones(script.sizes[TYPE])
    for variables, table in script.success:
        if table is not None:
            values = table if len(script.success) == 1 else np.abs(table)
            own = variables.index(TYPE) if TYPE in variables else None
            best *= values.max(tuple(axis for axis in range(table.ndim) if axis != own))
    return best


def _links(script: Script, fixed: dict[Variable, Ints]) -> list[_Link]:
    """In the order of play, each factor as early as it can be. Adds to `fixed`."""
    source: list[Variable] = []  # an error changes nothing here
    for step in script.steps:
        source.append(source[step.source] if isinstance(step, Error) else step.variable)

    def axes(variables: tuple[Variable, ...]) -> tuple[tuple[Variable, int], ...]:
        return tuple((source[variable], script.sizes[variable]) for variable in variables)

    links: list[_Link] = []
    numbers = {move.variable: number for number, move in enumerate(script.moves)}
    for step in _steps_that_count(script):
        if isinstance(step, Derive):
            known = [fixed[source[each]] for each in step.sources if source[each] in fixed]
            link = _Link(NO_MOVE, np.ones(1), axes(step.sources), step.variable)
            if len(known) == len(step.sources):
                fixed[step.variable] = step.values[tuple(known)]
            elif known:  # then its value is no matter of the state alone
                links.append(link._replace(table=np.eye(script.sizes[step.variable])[step.values]))
            else:
                links.append(link._replace(derived=step.values))
        elif isinstance(step, Draw) and step.variable != TYPE:
            links.append(_Link(NO_MOVE, step.chances, axes(step.given), step.variable))
        elif isinstance(step, Move):
            links.append(_Link(numbers[step.variable], np.zeros(1), axes(step.sees), step.variable))
    matches = [axes(factor.variables) for factor in script.success if factor.table is None]
    for factor in script.success:
        if factor.table is not None:
            _insert(links, _Link(NO_MOVE, factor.table, axes(factor.variables), None))
    while matches:
        pair = matches.pop()
        if not _absorb(links, pair, [axis for other in matches for axis in other], fixed):
            _insert(links, _Link(NO_MOVE, np.eye(pair[0][1], pair[1][1]), pair, None))
    return links


def _steps_that_count(script: Script) -> list[Step]:
    """The moves, and what they or success depend on."""
    needed = {variable for factor in script.success for variable in factor.variables}
    for step in reversed(script.steps):
        if step.variable in needed or isinstance(step, Move):
            needed |= {step.variable, *causes(step)}
    return [step for step in script.steps if step.variable in needed]


def _insert(links: list[_Link], factor: _Link) -> None:
    variables = {variable for variable, _ in factor.axes}
    places = (place + 1 for place, link in enumerate(links) if link.sets in variables)
    links.insert(max(places, default=0), factor)


def _absorb(
    links: list[_Link],
    pair: tuple[tuple[Variable, int], ...],
    others: list[tuple[Variable, int]],
    fixed: dict[Variable, Ints],
) -> bool:
    """Where only a match needs an action, just the matching action's chance is read."""
    used = {variable for variable, _ in [*others, *(axis for link in links for axis in link.axes)]}
    for (action, actions), (goal, goals) in (pair, pair[::-1]):
        if action not in used and goals <= actions and action != goal:
            for place, link in enumerate(links):
                known = goal in fixed or goal in [earlier.sets for earlier in links[:place]]
                if link.sets == action and known and link.derived is None:
                    links[place] = link._replace(axes=(*link.axes, (goal, actions)), sets=None)
                    return True
    return False
