"""The compiled engine against a plain AEC loop that is fed the same random numbers."""

import functools
import itertools
import json
import os
import subprocess
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import lewis_env
from lewis_agents import Frozen, Pair, RothErev, frozen
from lewis_agents.runtime.sampling import mix, uniform
from lewis_env import Game, Population, Wiring, chain, team
from lewis_env.games.script import TYPE, Factor
from lewis_env.games.script_writer import ScriptWriter
from lewis_env.measures import exact, thresholds
from lewis_env.protocol import for_role
from lewis_harness import simulate
from lewis_harness.engine import playing, specializing
from lewis_harness.engine.run_loop import AGENTS, LABELS, NATURE, own_labels
from support import DIAMOND, LEWIS, TABLE_RULES, assert_same_runs

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")
CAP, HOLD = 250, 40


class EnginesNumbers:
    """Stands in for a NumPy generator."""

    def __init__(self, key):
        self.key, self.used = key, 0

    def random(self, shape):
        self.used += (count := np.prod(shape))
        return uniform(self.key, np.arange(self.used - count, self.used)).reshape(shape)

    def integers(self, limit):
        return np.int64(self.key)


def aec_games(game, spec, run, offset=0, schedule=(), by_node=None):
    """After each game: all policies in the game's labels, its success and its mean payoff."""
    script, key = game.script, mix(mix(0, 0), run)
    streams = (EnginesNumbers(mix(key, index)) for index in itertools.count(AGENTS))
    agents, labels, labels_key = {}, {}, mix(key, LABELS)

    def learner_of(move, member):
        return for_role(lewis_env.make_learner((by_node or {}).get(member, spec)), move.role)

    def make_agent(index, member):
        move = script.moves[index]
        agents[script.agent_name(index, member)] = learner_of(move, member)(
            *map(spaces.Discrete, (move.observations, move.actions)), next(streams)
        )

    def begin_env(played):
        env, nature = lewis_env.env(game, rounds=10**6), EnginesNumbers(mix(key, NATURE))
        nature.used = played * script.numbers_per_game
        env.referee.use(nature)
        env.reset()
        return env

    for index, move in enumerate(script.moves):
        dealt = own_labels(move.actions)
        if move.response is not None:
            dealt.deal(labels_key)
            labels_key = mix(labels_key, 0)
        for member in range(script.members):
            make_agent(index, member)
            names = range(move.actions) if isinstance(learner_of(move, member), Frozen) else None
            labels[script.agent_name(index, member)] = list(names or dealt.names.tolist())
    env, leaving, order = begin_env(0), next(streams), list(range(script.members))
    for played in itertools.count():
        for entry in schedule:
            due = (
                played and played % entry["every"] == 0
                if "every" in entry
                else played == entry["at"]
            )
            if not due:
                continue
            game = changed(game, entry)
            env = begin_env(played)
            for place in range(
                round(entry.get("share", 1) * len(order)) if "reset" in entry else 0
            ):
                other = place + int(leaving.random(1)[0] * (len(order) - place))
                order[place], order[other] = order[other], order[place]
                for index, move in enumerate(script.moves):
                    if entry["reset"] in (move.role, move.name, "all"):
                        make_agent(index, order[place])
        moves = []
        for _ in script.moves:
            name, observation = env.agent_selection, int(env.last()[0])
            moves.append((name, observation, agents[name].act(observation)))
            env.step(labels[name][moves[-1][2]])
        for name, observation, action in moves:
            agents[name].learn(observation, action, env.rewards[name] + offset)
            if hasattr(agents[name], "reveal"):
                own = labels[name].index if name.startswith("receiver") else int
                whole = env.last_game()
                agents[name].reveal(own(whole.type), moves[0][2], own(whole.responses[0]))
        tables = iter(agent.policy()[:, np.argsort(labels[name])] for name, agent in agents.items())
        policies = [np.array([next(tables) for _ in range(script.members)]) for _ in script.moves]
        paid = (env.rewards[moves[0][0]] + env.rewards[moves[-1][0]]) / 2
        yield policies, env.referee.last_success(), paid


def changed(game, entry):
    changes = {key: entry[key] for key in entry.keys() - {"at", "every", "reset", "share"}}
    return game.replace(**changes) if changes else game


def aec_run(
    game, spec, run, threshold=None, criterion="policy", window=1000, payoff_offset=0, **changes
):
    """The games to a convention, the share held, the payoffs earned, and the last policies."""
    schedule = changes.get("schedule", ())
    since = max([0, *(entry.get("at", 0) for entry in schedule)])
    script = functools.reduce(changed, schedule, game).script
    bar = thresholds.threshold(script, threshold) + 1e-9
    judged = lewis_env.greedy if criterion == "greedy" else np.asarray
    above, successes, payoffs = [], [], []
    for policies, success, paid in aec_games(game, spec, run, payoff_offset, **changes):
        payoffs.append(paid)
        if len(payoffs) <= since:
            continue
        successes.append(success)
        if criterion == "window":
            above.append(len(successes) >= window and np.mean(successes[-window:]) > bar)
        elif criterion == "cumulative":
            above.append(len(payoffs) == CAP and np.mean(successes) > bar)
        else:
            by_meeting = exact.success_by_meeting(script, list(map(judged, policies)))
            above.append(bool(by_meeting.min() > bar))
        games = above.index(True) + 1 if True in above else None
        if len(payoffs) == (games + HOLD if games and not schedule else CAP):
            break
    held = above[games:][:HOLD] if games else []
    reached = games or CAP - since, np.mean(held) if held else np.nan
    return reached, (np.mean(payoffs), np.mean(payoffs[-window:])), policies


def assert_engines_agree(game, spec, runs=3, **options):
    hold = 0 if options.get("criterion") == "cumulative" else HOLD
    results = simulate(game, spec, runs=runs, seed=0, max_games=CAP, hold=hold, **options)
    assert results.engine == "compiled"
    for run in range(runs):
        reached, earned, policies = aec_run(game, spec, run, **options)
        np.testing.assert_equal((results.games[run], results.held[run]), reached)
        recorded = [results.columns[name][run] for name in ("earned", "earned_lately")]
        np.testing.assert_allclose(recorded, earned, rtol=1e-12, atol=1e-15)
        for ours, theirs in zip(results.replay(run, frames=2).policies, policies, strict=True):
            np.testing.assert_allclose(ours[-1], theirs, rtol=1e-12, atol=1e-300)
    return results


@pytest.mark.parametrize(
    "spec",
    [
        *TABLE_RULES,
        "q-learning:epsilon=0.5,decay=fast",
        "softmax-q-learning:temperature=1,decay=slow",
    ],
)
def test_every_rule_ends_with_the_same_tables(spec):
    assert_engines_agree(Game(prior=[1, 2, 3]), spec)
    assert_engines_agree(Game(prior=[1, 2, 3], error=0.05), spec, threshold=0.45)


@pytest.mark.parametrize("spec", ["roth-erev-robust", "q-learning", "learning-automaton", "ucb1"])
@pytest.mark.parametrize(
    ("game", "threshold"),
    [
        (Game(prior=[5, 0, 1, 2], signals=2, error=0.02), None),
        (Game(3, signals=11, type_error=0.1), None),
        (Game(prior=range(1, 12), error=0.01), 0.2),
        (Game(40), 0.03),
        (
            Game(
                sender_payoffs=[[1, 0, 0.6], [0, 1, 0.6]],
                receiver_payoffs=[[0.9, 0, 0], [0, 1, 0.2]],
            ),
            0.7,
        ),
    ],
    ids=["few signals", "many signals", "eleven types", "forty types", "payoffs"],
)
def test_other_games(game, threshold, spec):
    assert_engines_agree(game, spec, threshold=threshold)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (Game(3, error=0.05), {"criterion": "greedy"}),
        (chain(Game(2, error=0.02), 2), {}),
        (team(Game(4, signals=2, error=0.02), features=[2, 2]), {"threshold": 0.5}),
        (team(Game(2), senders=1, receivers=2), {}),
        (Wiring(Game(4, signals=2, error=0.01), DIAMOND), {"threshold": 0.3}),
        (Population(Game(2, error=0.02), nx.path_graph(4)), {}),
        (Population(Game(payoffs=[[1, 0.2], [0, 0.7]]), nx.path_graph(3)), {"threshold": 0.7}),
    ],
    ids=["greedy", "chain", "features", "receivers", "diamond", "population", "payoffs"],
)
def test_wirings(game, options):
    assert_engines_agree(game, "roth-erev-robust", runs=4, **options)


SWAPPED = [[0, 1], [0.8, 0.1]]
RING = Population(Game(2), "ring", 4)


@pytest.mark.parametrize(
    ("game", "schedule", "options"),
    [
        (Game(3), [{"at": 60, "error": 0.05}, {"every": 70, "reset": "receiver"}], {}),
        (
            Game(prior=[1, 1, 0]),
            [{"at": 9, "prior": [1, 5, 0]}, {"at": 99, "prior": [3, 1, 2]}],
            {},
        ),
        (Game(2, error=0.1), [{"at": 50, "error": 0}, {"at": 215, "reset": "all"}], {}),
        (Game(2), [{"at": 80, "payoffs": SWAPPED, "costs": [0, 0.05]}], {"threshold": 0.7}),
        (
            Game(2),
            [{"at": 100, "type_error": 0.05}],
            {"threshold": 0.9, "criterion": "window", "window": 30},
        ),
        (
            Game(2),
            [{"at": 200, "reset": "sender"}],
            {"threshold": 0.9, "criterion": "cumulative", "window": 64},
        ),
        (Game(3), [{"every": 33, "reset": "sender"}], {"criterion": "greedy"}),
        (chain(Game(2), 2), [{"at": 90, "signal_error": 0.01, "reset": "relay_1"}], {}),
        (RING, [{"every": 45, "reset": "all", "share": 0.25}], {}),
        (RING, [{"at": 70, "prior": [2, 3], "reset": "receiver", "share": 0.5}], {}),
    ],
    ids=[
        "errors",
        "prior",
        "late",
        "payoffs",
        "window",
        "total",
        "greedy",
        "relay",
        "all",
        "share",
    ],
)
def test_schedules(game, schedule, options):
    spec = "q-learning:rate=0.5,initial=1"
    results = assert_engines_agree(game, spec, runs=5, schedule=schedule, **options)
    assert results.converged.any()


def test_a_population_of_several_learners():
    stubborn = Pair(frozen(np.eye(2)), frozen(np.eye(2)))
    by_node = {0: "ucb1", 2: stubborn, 3: "best-response"}
    game = Population(Game(2, error=0.02), "ring", 5)
    assert_engines_agree(game, "roth-erev-robust", runs=4, by_node=by_node)
    turnover = [{"every": 60, "reset": "all", "share": 0.4}]
    assert_engines_agree(game, "roth-erev-robust", by_node=by_node, schedule=turnover)


def test_a_population_that_uses_reveal():
    assert_engines_agree(Population(Game(3, error=0.05), nx.path_graph(3)), "best-response")


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_the_smallest_wirings_are_the_basic_game(engine):
    game, runs = (
        Game(prior=[1, 2, 3], error=0.02),
        {"runs": 30, "seed": 0, "hold": 20, "engine": engine},
    )
    basic = simulate(game, "roth-erev-robust", **runs)
    assert_same_runs(basic, simulate(chain(game, 0), "roth-erev-robust", **runs))
    pair = simulate(Population(game, nx.DiGraph([(0, 1)])), "roth-erev-robust", **runs)
    assert pair.converged.all() and pair.columns["largest_region"].max() == 2


def hinted():
    """The receiver also gets a hint, and a judge names the parity of its response for a price."""
    write = ScriptWriter([0.2, 0.3, 0.5])
    hint = write.draw([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]], given=[TYPE])
    signal = write.move("sender", "sender", [write.error(TYPE, 0.05)], 2)
    response = write.move("receiver", "receiver", [hint, write.error(signal, 0.05)], 3, 0.05)
    parity = write.derive(response, [0, 1, 0])
    verdict = write.move("judge", "receiver", [parity], 2, 0.0)
    weights = Factor((signal, hint), np.array([[1, 0.9], [0.8, 1]]))
    success = (Factor((response, TYPE)), Factor((verdict, parity)), weights)
    price = (Factor((TYPE, signal), -0.1 * np.arange(6).reshape(3, 2)),)
    return write.finish(success, [(success, price), (success,), (success[1:2],)])


@pytest.mark.parametrize("criterion", ["policy", "greedy", "window"])
def test_a_users_own_script(criterion):
    game = SimpleNamespace(script=hinted(), keywords=lambda: {"hinted": True})
    options = {"threshold": 0.55, "criterion": criterion, "window": 30, "payoff_offset": 0.5}
    assert_engines_agree(game, "q-learning:rate=0.5,initial=1.5", runs=5, **options)


@pytest.mark.parametrize("window", [1, 7, 64])
def test_the_window(window):
    game = Game(2, error=0.03)
    assert_engines_agree(game, "q-learning", criterion="window", window=window, threshold=0.9)


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_a_huge_loss_leaves_no_trace_in_the_window(engine):
    def play(loss):
        game = Game(payoffs=[[0.1, -loss], [-loss, 0.1]])
        options = {"criterion": "window", "window": 20, "threshold": 0.099, "max_games": 500}
        return simulate(game, "q-learning:rate=1", runs=40, seed=0, engine=engine, **options)

    small, huge = play(1), play(1e15)
    assert small.converged.sum() > 20
    np.testing.assert_array_equal(small.games, huge.games)


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 4), min_size=2, max_size=6).filter(lambda w: np.count_nonzero(w) > 1),
    st.integers(2, 7),
    st.sampled_from([0, 0.03]),
    st.sampled_from(["roth-erev", "learning-automaton", "q-learning:epsilon=0.9,decay=slow"]),
    st.sampled_from([None, 0.55, 0.7]),
)
def test_the_fast_path_plays_the_interpreters_runs(prior, signals, error, spec, threshold):
    game = Game(prior=prior, signals=signals, error=error)
    if threshold and threshold > np.sort(game.prior)[-signals:].sum() - 1e-6:
        threshold = None
    options = {"runs": 10, "max_games": 600, "hold": 100, "seed": 1, "threshold": threshold}
    fast = simulate(game, spec, workers=1, **options)
    assert playing.is_basic_pair(game.script)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playing, "is_basic_pair", lambda script: False)
        assert_same_runs(fast, simulate(game, spec, workers=1, **options))


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--engine=env"],
        [
            "--graph=ring",
            "--nodes=3",
            "--by-node={1: 'ucb1'}",
            "--schedule={'at': 30, 'error': 0.1, 'reset': 'all', 'share': 0.4}",
        ],
    ],
)
def test_nothing_needs_to_be_compiled(arguments, lewis):
    job = [
        "run",
        "--agent=matching",
        "--runs=3",
        "--max-games=60",
        "--seed=0",
        "--json",
        *arguments,
    ]
    plain = subprocess.check_output([*LEWIS, *job], env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    first, second = json.loads(plain), json.loads(lewis(*job).stdout)
    assert [first[key] for key in ("mean_capped", "success", "earned")] == pytest.approx(
        [second[key] for key in ("mean_capped", "success", "earned")]
    )


class Forgetful(RothErev):
    def update(self, q, move):
        q[move.observation] *= 0.9
        return RothErev.update(self, q, move) or 1


@pytest.mark.parametrize(
    ("game", "rule"), [(Game(5, error=0.02), "q-learning"), (Game(3, signals=37), Forgetful)]
)
def test_a_long_job_is_compiled_again_and_plays_the_same_runs(game, rule, monkeypatch):
    def play(seconds):
        monkeypatch.setattr(specializing, "SECONDS_BEFORE_LOOKING", seconds)
        monkeypatch.setattr(specializing, "SECONDS_BEFORE_COMPILING", seconds)
        specializing.specializations.clear()
        results = simulate(game, rule, runs=50, max_games=3000, hold=50, seed=0, workers=1)
        return results, {each._ready for each in specializing.specializations.values()}

    (general, before), (exact, after) = play(np.inf), play(0)
    assert (before, after) == ({False}, {True})
    assert_same_runs(general, exact)
