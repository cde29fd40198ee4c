"""The payoffs that a move of a script can get."""

import math
from functools import reduce

import numpy as np

from lewis_env.checks import Floats
from lewis_env.games.script import TYPE, Factor, Move, Script, Variable

MAX_CELLS = 1 << 20


def possible_payoffs(script: Script, move: Move | int) -> Floats:
    """What a learner's `check_payoffs` is given, for a move or its place in `script.moves`.

    It is a table with an axis for each variable that the payoff depends on, in the order of play:
    `[type, response]` in the basic game. Where that is too large, it is the least and the most for
    each type, which are exact if factors share no variable but the type, and else bounds.
    In a structured script it is a flat list of all that the factors could come to.
    """
    payoff = (move if isinstance(move, Move) else script.moves[move]).payoff
    if script.structured:
        terms = [reduce(np.multiply.outer, map(_outcomes, term), np.ones(1)) for term in payoff]
        return np.unique(reduce(np.add.outer, terms, np.zeros(1)))
    axes = sorted({TYPE}.union(*(factor.variables for term in payoff for factor in term)))
    shape = [script.sizes[variable] for variable in axes]
    if len(axes) <= 2 or math.prod(shape) <= MAX_CELLS:
        table = np.zeros(shape)
        for term in payoff:
            table += math.prod(_spread(script, factor, axes) for factor in term)
        return table
    total = np.zeros((script.sizes[TYPE], 2))
    for term in payoff:
        product = np.ones_like(total)
        for factor in term:
            table = _spread(script, factor, sorted({TYPE, *factor.variables}))
            corners = product[:, :, None] * _extremes(table)[:, None, :]
            product = _extremes(corners)
        total += product
    return total


def _outcomes(factor: Factor) -> Floats:
    return np.arange(2.0) if factor.table is None else np.unique(factor.table)


def _spread(script: Script, factor: Factor, axes: list[Variable]) -> Floats:
    """The factor's table with `axes`, of length 1 where it does not depend on one."""
    grid = np.ix_(*(range(script.sizes[v] if v in factor.variables else 1) for v in axes))
    cells = tuple(grid[axes.index(variable)] for variable in factor.variables)
    if factor.table is None:
        return (cells[0] == cells[1]).astype(np.float64)
    return np.array(np.asarray(factor.table)[cells], np.float64, ndmin=len(axes))


def _extremes(table: Floats) -> Floats:
    rows = table.reshape(len(table), -1)
    return np.stack([rows.min(axis=1), rows.max(axis=1)], axis=1)
