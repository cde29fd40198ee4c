"""The exact evaluator, against playing out every way in which a game can go."""

import gc
import math
import tracemalloc
import weakref
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lewis_env import Game, Population, Wiring, chain, team
from lewis_env.games.script import TYPE, Derive, Draw, Error, Factor
from lewis_env.games.script_writer import ScriptWriter
from lewis_env.measures import contraction, exact
from support import DIAMOND

NOISY = Game(prior=[1, 2, 3, 4], signals=2, error=0.1)


def random_policies(script, rng, *batch):
    return [
        rng.dirichlet(np.ones(move.actions), (*batch, script.members, move.observations))
        for move in script.moves
    ]


def histories(script, policies, errors):
    """Every assignment of the variables with its chance, over all meetings."""
    for meeting in script.meetings:
        found = [((), 1 / len(script.meetings))]
        for step, size in zip(script.steps, script.sizes, strict=True):
            longer = []
            for values, chance in found:
                if isinstance(step, Draw):
                    row = step.chances[tuple(values[v] for v in step.given)]
                elif isinstance(step, Derive):
                    row = np.arange(size) == step.values[values[step.source]]
                elif isinstance(step, Error):
                    rate, same = step.rate if errors else 0, np.arange(size) == values[step.source]
                    row = np.where(same, 1 - rate, rate / (size - 1))
                else:
                    move = [each.variable for each in script.moves].index(step.variable)
                    row = policies[move][meeting[move], observation(script, step, values)]
                longer += [((*values, value), chance * p) for value, p in enumerate(row) if p]
            found = longer
        yield from found


def observation(script, move, values):
    number = 0
    for variable in move.sees:
        number = number * script.sizes[variable] + values[variable]
    return number


def value(term, values):
    cells = [(tuple(values[v] for v in variables), table) for variables, table in term]
    return math.prod(cell[0] == cell[1] if table is None else table[cell] for cell, table in cells)


def information(script, move, played):
    joint, seen = defaultdict(float), defaultdict(float)
    for values, chance in played:
        joint[values[TYPE], observation(script, move, values)] += chance
        seen[observation(script, move, values)] += chance
    return sum(p * math.log2(p / script.prior[t] / seen[o]) for (t, o), p in joint.items())


def assert_exact(script, rng, errors):
    policies = random_policies(script, rng)
    played = list(histories(script, policies, errors))
    success = sum(chance * value(script.success, values) for values, chance in played)
    assert exact.success_rate(script, policies, errors) == pytest.approx(success)
    for number, move in enumerate(script.moves):
        paid = [p * sum(value(term, values) for term in move.payoff) for values, p in played]
        assert exact.expected_payoff(script, policies, number, errors) == pytest.approx(sum(paid))
        if script.members == 1:
            shares = np.zeros((move.observations, move.actions))
            for (values, _), part in zip(played, paid, strict=True):
                shares[observation(script, move, values), values[move.variable]] += part
            worths = exact.action_worths(script, policies, number, errors)
            np.testing.assert_allclose(worths * policies[number][0], shares, atol=1e-12)
    bits = [
        information(script, move, histories(replace(script, meetings=[meeting]), policies, errors))
        for meeting in script.meetings
        for move in script.moves
        if move.response
    ]
    assert exact.mutual_information(script, policies, errors) == pytest.approx(np.mean(bits))


def own_script(rng):
    """Two draws and three moves, wired and paid at random."""
    sizes = [rng.integers(2, 4)]
    write = ScriptWriter(rng.dirichlet(np.ones(sizes[0])))

    def some(most):
        return rng.integers(len(sizes), size=rng.integers(most + 1)).tolist()

    def factor():
        if rng.random() < 0.5:
            return Factor(tuple(rng.integers(len(sizes), size=2).tolist()))
        variables = tuple(some(3))
        return Factor(variables, np.asarray(rng.normal(size=[sizes[v] for v in variables])))

    def term():
        return tuple(factor() for _ in range(rng.integers(1, 4)))

    known = some(1)
    write.draw(rng.dirichlet(np.ones(3), [sizes[v] for v in known]), known)
    write.derive(rng.integers(2) if sizes[0] == 3 else 1, rng.permutation([0, 1, 1]))
    sizes += [3, 2]
    for name in ("asker", "sender"):
        sees, actions = some(2), rng.integers(2, 4)
        write.move(name, name, sees, actions)
        sizes.append(actions)
    source = rng.integers(len(sizes))
    write.error(source, 0.2)
    sizes.append(sizes[source])
    write.move("receiver", "receiver", some(3), 2, response_error=0.1)
    sizes += [2, 2]
    return write.finish(term(), [tuple(term() for _ in range(count)) for count in (2, 0, 1)])


@pytest.mark.parametrize("matrix_product", [1, 10**9])
@given(st.integers(0, 10**6), st.booleans())
def test_a_users_own_script(matrix_product, seed, errors):
    rng = np.random.default_rng(seed)
    script = own_script(rng)
    if rng.random() < 0.3:
        script = replace(script, members=3, meetings=rng.integers(3, size=(2, 3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contraction, "MATRIX_PRODUCT", matrix_product)
        assert_exact(script, rng, errors)
    uniform = [np.full_like(p, 1 / p.shape[-1]) for p in random_policies(script, rng)]
    assert exact.random_play(script) == pytest.approx(exact.success_rate(script, uniform))


GAMES = {
    "pair": Game(2, error=0.1),
    "payoffs": Game(payoffs=np.random.default_rng(0).normal(size=(7, 6)), signal_error=0.1),
    "chain": chain(NOISY),
    "team": team(NOISY, features=[2, 2]),
    "diamond": Wiring(Game(4, signals=2, response_error=0.1), DIAMOND),
    "population": Population(NOISY, nodes=9),
}


@pytest.mark.parametrize("errors", [False, True])
@pytest.mark.parametrize("name", GAMES)
def test_each_kind_of_game(name, errors):
    assert_exact(GAMES[name].script, np.random.default_rng(0), errors)


@pytest.mark.parametrize(
    "game", [*GAMES.values(), chain(Game(33, error=0.1))], ids=[*GAMES, "long rows"]
)
def test_a_result_has_the_same_bits_in_any_batch(game, monkeypatch):
    script = game.script
    policies = random_policies(script, np.random.default_rng(0), 40)
    measures = exact.success_rate, exact.mutual_information
    together = [measure(script, policies, True).tolist() for measure in measures]
    monkeypatch.setattr(exact, "CHUNK", 50)
    for measure, expected in zip(measures, together, strict=True):
        assert [measure(script, [p[run] for p in policies], True) for run in range(40)] == expected
        stacked = [np.asfortranarray(p.reshape(5, 8, *p.shape[1:])) for p in policies]
        assert measure(script, stacked, True).ravel().tolist() == expected


def test_the_basic_pair_with_errors_takes_no_matrix_product(monkeypatch):
    monkeypatch.setattr(contraction, "MATRIX_PRODUCT", math.inf)  # one would now fill N³ entries
    script = Game(200, error=0.1).script
    policies = random_policies(script, np.random.default_rng(0))
    tracemalloc.start()
    exact.success_rate(script, policies, True)
    exact.mutual_information(script, policies, True)
    for move in (0, 1):
        exact.action_worths(script, policies, move)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * policies[0].nbytes


def test_a_plan_does_not_keep_its_script():
    script = Game(3).script
    exact.success_rate(script, random_policies(script, np.random.default_rng(0)))
    reference = weakref.ref(script)
    del script
    gc.collect()
    assert reference() is None
