"""The compiled engine against a plain AEC loop that is fed the same random numbers."""

import networkx as nx
import numpy as np
import pytest
from gymnasium import spaces

import lewis_env
from lewis_agents.runtime.sampling import mix, uniform
from lewis_env import Game, Population, Wiring, chain, team
from lewis_env.games.building import as_wiring
from lewis_env.measures import exact, thresholds
from lewis_env.protocol import for_role
from lewis_harness import replay, simulate
from lewis_harness.engine.conduct import AGENTS, LABELS, NATURE, deal_labels
from support import DIAMOND, TABLE_RULES, assert_same_runs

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


def aec_run(game, spec, run, **options):
    """The games to a convention, the share held, and the last policies."""
    wiring, key = as_wiring(game), mix(mix(0, 0), run)
    agents, labels, labels_key = {}, {}, mix(key, LABELS)
    for index, seat in enumerate(wiring.seats):
        names, inverse = np.tile(np.arange(seat.actions), (2, 1))
        if seat.role == "receiver":
            deal_labels(names, inverse, True, labels_key)
            labels_key = mix(labels_key, 0)
        learner = for_role(lewis_env.make_learner(spec), seat.role)
        for member in range(wiring.members):
            numbers, name = (
                EnginesNumbers(mix(key, AGENTS + len(agents))),
                wiring.agent_name(index, member),
            )
            agents[name] = learner(
                *map(spaces.Discrete, (seat.observations, seat.actions)), numbers
            )
            labels[name] = names.tolist()
    env = lewis_env.env(game, rounds=10**6)
    env._referee.use(EnginesNumbers(mix(key, NATURE)))
    env.reset()
    bar = (options.get("threshold") or thresholds.threshold(wiring.script)) + 1e-9
    judged = lewis_env.greedy if options.get("criterion") == "greedy" else np.asarray
    above = []
    while len(above) < (above.index(True) + 1 + HOLD if True in above else CAP):
        moves = []
        for _ in wiring.seats:
            name, observation = env.agent_selection, int(env.last()[0])
            moves.append((name, observation, agents[name].act(observation)))
            env.step(labels[name][moves[-1][2]])
        for name, observation, action in moves:
            agents[name].learn(observation, action, env.rewards[name])
            if hasattr(agents[name], "reveal"):
                own = labels[name].index if name.startswith("receiver") else int
                whole = env.last_game()
                agents[name].reveal(own(whole.type), moves[0][2], own(whole.responses[0]))
        tables = iter(agent.policy()[:, np.argsort(labels[name])] for name, agent in agents.items())
        policies = [np.array([next(tables) for _ in range(wiring.members)]) for _ in wiring.seats]
        by_cast = [
            judged(seat)[members, None]
            for seat, members in zip(policies, wiring.casts.T, strict=True)
        ]
        alone = as_wiring(wiring.game) if isinstance(wiring, Population) else wiring
        above.append(bool(exact.success_rate(alone.script, by_cast).min() > bar))
    if True not in above:
        return CAP, np.nan, policies
    return above.index(True) + 1, np.mean(above[-HOLD:]), policies


def assert_engines_agree(game, spec, runs=3, **options):
    options |= {"seed": 0, "max_games": CAP, "hold": HOLD, "engine": "compiled"}
    results = simulate(game, spec, runs=runs, **options)
    for run in range(runs):
        games, held, policies = aec_run(game, spec, run, **options)
        np.testing.assert_equal((results.games[run], results.held[run]), (games, held))
        for ours, theirs in zip(
            replay(game, spec, run=run, **options).policies, policies, strict=True
        ):
            np.testing.assert_allclose(ours[-1], theirs, rtol=1e-12, atol=1e-300)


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
