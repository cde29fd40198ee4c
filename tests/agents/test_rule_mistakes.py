"""A mistake in a user's rule is harmless, or is refused with its cause."""

import numba
import numpy as np
import pytest

from lewis_agents import ROW, QLearning, RothErev, Rule, boltzmann, epsilon_greedy
from lewis_agents.runtime.compiler import on_compile
from lewis_env import Game, InputError, Population
from lewis_harness import simulate
from support import assert_same_runs

RUNS = {"runs": 50, "max_games": 300, "seed": 0}


class Soft(QLearning):
    """Its parent's `update` knows when a greedy row stays the same, but not when this one does."""

    def probabilities(self, state, observation, out):
        return boltzmann(state[0][observation], 0.1, out)

    def update(self, state, move):
        return QLearning.update(self, state, move)


def test_a_subclass_is_not_taken_at_its_parents_word():
    results = simulate(Game(3), Soft(initial=0), **RUNS)
    assert_same_runs(results, simulate(Game(3), "smoothed-reinforcement", **RUNS))
    assert results.summary()["predicted_games"] is None
    with on_compile((compiled := []).append):
        simulate(Game(3), Soft(initial=0), **RUNS)
    assert compiled == []


def subclass(**members):
    return type("Mine", (RothErev,), members)


def of_type(kind):
    return lambda self, observations, actions: np.full((observations, actions), 1, kind)


def scale_row(self, q, move):
    q[move.observation] = 0.9 * q[move.observation]
    q[move.observation, move.action] += move.payoff
    return ROW


def scale_late(self, q, move):
    q[move.observation, move.action] += 1 if move.payoff else 0
    if q[move.observation, move.action] > 200:
        q[move.observation, move.action] *= 0.001
    return ROW


@pytest.mark.parametrize("kind", [int, np.uint8, np.float32])
@pytest.mark.parametrize("update", [RothErev.update, scale_row, scale_late])
def test_no_value_is_cut_off_or_wraps(kind, update):
    def play(kind):
        rule = subclass(start=of_type(kind), update=update)
        return simulate(Game(3), rule, runs=20, max_games=2000, hold=2000, seed=0)

    assert_same_runs(play(kind), play(float))


class Pointer(Rule):
    """Its integers are an index, so they cannot be held as floats."""

    def start(self, observations, actions):
        return np.zeros(observations, np.int8), np.zeros(1)

    def probabilities(self, state, observation, out):
        out[state[0][observation]] = 1
        return out

    def update(self, state, move):
        state[1][0] += 1
        if state[1][0] > 500:
            state[0][move.observation] = 0.5 * move.payoff
        return ROW


def test_a_fraction_in_an_index_is_refused():
    with pytest.raises(InputError, match="array of integers"):
        simulate(Game(2), Pointer, **RUNS)


def clear_column(self, q, move):
    if move.payoff and q.sum() > self.floor:
        q[:, move.action] = 0
    q[move.observation, move.action] += move.payoff
    return ROW


@pytest.mark.parametrize("engine", ["compiled", "env"])
@pytest.mark.parametrize("after", [0, 150], ids=["at once", "after the trial"])
def test_a_change_that_is_not_reported_is_refused(after, engine):
    with pytest.raises(InputError, match="did not say so"):
        simulate(
            Game(3), subclass(update=clear_column)(floor=after), engine=engine, hold=999, **RUNS
        )


@numba.njit
def stray(q):
    if q.sum() > 100:  # later than the trial
        q[10**9, 0] = 1


def through_a_helper(self, q, move):
    q[move.observation, move.action] += 1
    stray(q)


def by_an_array_of_indices(self, q, move):
    q[move.observation, move.action] += 1
    if q.sum() > 100:
        q[move.observation][np.array([10**9])] = 1


def by_a_mask(self, q, move):
    q[move.observation, move.action] += 1
    if q.sum() > 100:
        q[move.observation][np.arange(10**6) > 5] = 1


@pytest.mark.parametrize("update", [through_a_helper, by_an_array_of_indices, by_a_mask])
@pytest.mark.parametrize(
    ("game", "engine"),
    [(Game(2), "compiled"), (Game(2), "env"), (Population(Game(2), nodes=3), "compiled")],
)
def test_a_stray_index_raises_wherever_it_is(update, game, engine):
    with pytest.raises(IndexError) as raised:
        simulate(game, subclass(update=update), engine=engine, **RUNS | {"max_games": 2000})
    assert raised.traceback[-1].name in ("stray", update.__name__)


def test_a_subclass_that_widens_what_it_takes_is_checked():
    rule = subclass(payoff_range=(-1, 1))(initial=0.5)
    with pytest.raises(InputError, match="not negative"):
        simulate(Game(payoffs=[[1, -1], [-1, 1]]), rule, **RUNS)
    assert subclass(initial=0.5).built_in


def test_inherited_methods_are_checked_too():
    rule = subclass(start=lambda self, observations, actions: np.ones((3, 3)))
    with pytest.raises(IndexError):
        simulate(Game(8, signals=3), sender=rule, receiver="roth-erev", **RUNS)


@numba.njit
def noise():
    return np.random.random()


def add_compiled_noise(self, q, move):
    q[move.observation, move.action] += noise()


def write_flat(self, q, move):
    if q.sum() > 100:
        q.flat[10**9] = 1


def count_on_the_class(self, q, move):
    self.visits[move.observation] += 1


SEEN = []


def count_in_a_list(self, q, move):
    SEEN.append(move)
    q[move.observation, move.action] += len(SEEN)


def factorial(n):
    return n * factorial(n - 1) if n else 1


def recur(self, q, move):
    q[move.observation, move.action] += factorial(3)


def overflow(self, q, move):
    q[move.observation, move.action] += (move.action + 3) ** 41 % 1000


@pytest.mark.parametrize("engine", ["compiled", "env"])
@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"update": count_on_the_class, "visits": np.zeros(2)}, r"(?s)self.visits.*all runs share"),
        ({"update": count_in_a_list}, "went two ways"),
    ],
)
def test_runs_share_nothing(members, cause, engine):
    with pytest.raises(InputError, match=cause):
        simulate(Game(2), subclass(**members), engine=engine, **RUNS)


def test_noise_in_a_compiled_helper_follows_the_seed_in_plain_python():
    rule, runs = subclass(update=add_compiled_noise), RUNS | {"runs": 3, "engine": "env"}
    assert_same_runs(simulate(Game(2), rule, **runs), simulate(Game(2), rule, **runs))


def normalise_in_place(self, q, observation, out):
    row = q[observation]
    row /= row.sum()
    return row


def add_noise(self, q, move):
    q[move.observation, move.action] += np.random.random()


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"start": lambda self, rows, actions: np.random.random((rows, actions))}, "randomize"),
        ({"probabilities": lambda self, q, observation, out: None}, "must be 2 weights, not None"),
        ({"update": lambda self, q, move: q}, "NOTHING, ROW, ALL or None"),
        ({"probabilities": normalise_in_place}, r"row /= row.sum\(\)"),
        ({"update": add_noise}, r"(?s)np.random.random\(\).*Use move.rng"),
        ({"update": add_compiled_noise}, r"(?s)np.random.random\(\).*Use move.rng"),
        ({"update": write_flat}, r"(?s)q.flat.*no index would be checked"),
        ({"update": recur}, "calls itself"),
        ({"update": overflow}, "other numbers compiled"),
        ({"__init__": lambda self: None}, "must not have __init__"),
    ],
)
def test_mistakes_that_show_before_play_raise(methods, cause):
    with pytest.raises(InputError, match=cause):
        simulate(Game(2), subclass(**methods), **RUNS)


@pytest.mark.parametrize("choose", [boltzmann, epsilon_greedy])
def test_a_value_that_is_not_a_number_is_not_hidden(choose):
    assert np.isnan(choose(np.array([1, np.nan, 0]), 0.1, np.zeros(3))).any()
