import tracemalloc

import numpy as np
import pytest
from scipy import stats

from lewis_agents import Pair
from lewis_env import Game, InputError, Population
from lewis_harness import RunError, compare, replay, simulate
from support import RAMP, WinStay, assert_mean, assert_same_runs, assert_share


class Copier:
    def __init__(self, observation_space, action_space, rng):
        self.size = action_space.n

    def act(self, observation):
        return observation

    def learn(self, observation, action, reward):
        pass

    def policy(self):
        return np.eye(self.size)


class Silent(Copier):
    policy = property()  # reading it raises AttributeError, as for an agent that has none


class Broken(WinStay):
    def __init__(self, observation_space, action_space, rng, fault="raises"):
        super().__init__(observation_space, action_space, rng)
        self.fault, self.games = fault, 0

    def act(self, observation):
        self.games += 1
        if self.games == 4:
            self.table = {"nan": self.table * np.nan, "shape": self.table[:1]}.get(
                self.fault, self.table
            )
            return {"raises": lambda: 1 / 0, "action": lambda: 7}.get(self.fault, int)()
        return super().act(observation)

    def learn(self, observation, action, reward):
        pass


@pytest.mark.parametrize(("learner", "runs"), [("q-learning", 3000), (WinStay, 40)])
def test_results_do_not_depend_on_workers_runs_or_the_cap(learner, runs):
    def play(**keywords):
        keywords = {"runs": runs, "max_games": 60, "workers": 1, "seed": 5, "hold": 9} | keywords
        return simulate(Game(3, error=0.02), learner, checkpoints=[5, 50], **keywords)

    first = play()
    assert 0 < first.converged.sum() < runs and (first.games[~first.converged] == 60).all()
    assert_same_runs(first, play(workers=2))
    np.testing.assert_array_equal(play(runs=7).success, first.success[:7])
    assert (play(max_games=500).games == first.games)[first.converged].all()
    assert (play(seed=6).games != first.games).any()


def test_a_drawn_seed_is_reported():
    first = simulate(Game(3), "q-learning")
    assert_same_runs(first, simulate(Game(3), "q-learning", seed=first.summary()["seed"]))


def test_copying_labels_wins_only_by_chance_or_when_asked():
    runs = {"runs": 600, "max_games": 2, "hold": 0, "seed": 0, "workers": 1}
    assert_share(simulate(Game(3), Copier, **runs).converged.sum(), 600, 1 / 6)
    assert (simulate(Game(3), Copier, relabel=False, **runs).games == 1).all()


def test_a_tie_with_the_threshold_is_not_a_convention():
    # With one path of two learned, success is 3/4 = θ exactly.
    results = simulate(Game(2), "win-stay-lose-inaction", runs=2000, seed=0)
    assert (results.success == 1).all()


def test_a_convention_that_is_reached_is_not_always_held():
    game = Game(prior=range(1, 9), error=0.05)
    results = simulate(game, "learning-automaton", runs=200, hold=10_000, seed=0)
    assert results.converged.all() and 0 < results.held.mean() < 0.1


def test_criteria_by_payoffs():
    keywords = {"relabel": False, "runs": 2, "max_games": 80, "seed": 0}
    with pytest.raises(InputError, match=r'(?s)def policy.*criterion="window"'):
        simulate(Game(3), Silent, **keywords)
    results = simulate(Game(3), Silent, criterion="window", window=30, **keywords)
    assert results.games.tolist() == [30, 30] and "criterion window of 30" in repr(results)
    noisy = {"criterion": "cumulative", "threshold": 0.8} | keywords | {"runs": 300}
    passed = simulate(Game(2, response_error=0.2), Copier, workers=1, **noisy).converged.sum()
    assert_share(passed, 300, stats.binom.sf(64, 80, 0.8))


def test_an_agent_without_a_policy_in_a_population_or_with_no_threshold():
    ring = Population(Game(2), nodes=3)
    results = simulate(ring, Silent, criterion="window", window=10, max_games=20, runs=20, seed=0)
    assert set(results.games) == {10, 20} and np.isnan(results.success).all()
    options = {"runs": 2, "max_games": 400, "relabel": False, "seed": 0, "workers": 1}
    results = simulate(Game(payoffs=[[2, 0], [0, 1]]), Silent, **options)
    assert "earned" in repr(results)
    assert_share((results.columns["earned"] - 1).sum() * 400, 800, 0.5)


def test_exploration_that_caps_success_is_named():
    runs = {"runs": 20, "max_games": 20_000, "seed": 0}
    summary = simulate(RAMP, "q-learning:epsilon=0.1", **runs).summary()
    assert summary["failures"] == 20 and summary["mean_converged"] is None
    assert f"exploration caps success at {0.9125**2 + 7 * 0.0125**2:.4f}" in summary["note"]
    assert simulate(RAMP, "q-learning:epsilon=0.1", criterion="greedy", **runs).converged.any()


def test_other_payoffs_without_a_threshold_play_a_fixed_number_of_games():
    game = Game(sender_payoffs=[[2, 0], [0, 2]], receiver_payoffs=[[4, 0], [0, 4]])
    summary = simulate(game, "win-stay-lose-inaction", max_games=500, seed=0).summary()
    assert (summary["sender_payoff"], summary["receiver_payoff"]) == (2, 4)
    assert summary["failures"] is summary["mean_capped"] is None


def test_learning_curves_start_as_worked_out_by_hand():
    results = simulate(Game(2), "win-stay-lose-inaction", runs=4000, checkpoints=[1, 400], seed=0)
    assert_mean(results.columns["curve_success"][:, 0], (0.5 + 0.625) / 2)
    assert_mean(results.columns["curve_earned"][:, 0], 0.5)
    last = results.curves().query("games == 400 and measure != 'earned'")
    assert last["mean"].tolist() == [1, 1, 1]


def test_memory_does_not_grow_with_the_games():
    def peak(games):
        tracemalloc.start()
        simulate(RAMP, "q-learning:rate=0", runs=2, max_games=games, seed=0)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)
    assert peak(3_000_000) < peak(100) + 100_000


@pytest.mark.parametrize(
    ("game", "learner", "keywords", "cause"),
    [
        (
            Game(payoffs=[[1, -1], [0, 1]]),
            "roth-erev",
            {},
            "payoffs must be at least 0 for RothErev",
        ),
        (Game(payoffs=[[2, 0], [0, 1]]), "learning-automaton", {}, "from 0 to 1"),
        (Game(4096), "q-learning", {"checkpoints": 100}, "too large"),
        (Game(3, signals=2), "matching", {}, "a signal for each type"),
        (Game(3), WinStay, {"engine": "compiled"}, "table rules only"),
        (Game(3), "q-learning", {"threshold": 0.2}, "random play"),
        (Game(3), "q-learning", {"max_game": 5}, "Did you mean 'max_games'"),
        (Game(3), "q-learning", {"criterion": "cumulative", "hold": 5}, "no effect"),
        (Game(3), "q-learning", {"relay": "ucb1"}, "no relays"),
        (Game(3), "q-learning", {"runs": 0}, "runs must be"),
        (
            Game(3),
            f"{__file__}:Broken:fault=nan",
            {},
            r"Broken.policy\(\), of sender_0, must have rows",
        ),
        (Game(3), f"{__file__}:Broken:fault=shape", {}, r"shape \(3, 3\)"),
        (Game(3), f"{__file__}:Broken:fault=action", {}, "an integer from 0 to 2, not 7"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_bad_input_never_gives_a_number(game, learner, keywords, cause):
    with pytest.raises(InputError, match=cause):
        simulate(game, learner, **keywords)


def test_compare_ranks_by_the_mean_that_counts_failures():
    learners = {"lucky": "win-stay-lose-inaction", "steady": "q-learning", "broken": Broken}
    with pytest.raises(RunError, match=r"broken on .*seed 3, run 0.*ZeroDivisionError") as raised:
        compare(Game(3, error=0.05), learners, runs=300, max_games=5000, seed=3, workers=1)
    study = raised.value.study
    lucky, steady = study["lucky"].summary(), study["steady"].summary()
    assert lucky["mean_converged"] < steady["mean_converged"] and lucky["hold"] == 1000
    assert [row[0] for row in study.table().rows] == ["steady", "lucky"]
    (gap,) = study.differences()
    assert gap["games"] == pytest.approx(lucky["mean_capped"] - steady["mean_capped"])
    assert gap["games_low"] > 0 and gap["failure_rate_low"] > 0


@pytest.mark.parametrize(
    ("game", "spec", "kind"),
    [
        (Game(3, error=0.1), "win-stay-lose-inaction", "locked into a wrong path"),
        (Game(3), "roth-erev", "partial pooling"),
        (Game(3), "q-learning:rate=0", "total pooling"),
        (RAMP, "win-stay-lose-randomize", "still moving"),
    ],
)
def test_a_replay_says_how_a_failed_run_ended(game, spec, kind):
    results = simulate(game, spec, runs=100, max_games=50_000, seed=0)
    kinds = [results.replay(run).outcome.kind for run in np.flatnonzero(~results.converged)[:9]]
    assert max(kinds, key=kinds.count) == kind


@pytest.mark.parametrize("learner", ["q-learning", WinStay])
def test_a_run_replays_from_its_seed_and_index(learner):
    results = simulate(Game(3), learner, runs=8, hold=5, seed=4)
    again = replay(Game(3), learner, seed=4, run=7, hold=5)
    assert (again.games, again.outcome.kind) == (results.games[7], "signaling system")
    assert again.success[0] == pytest.approx(1 / 3) and again.frames[-1] == again.games + 5


@pytest.mark.parametrize("receiver", ["Roth-Erev: discount = 0.9", "q-learning"])
def test_a_pair_is_named_as_its_roles_would_be(receiver):
    job = {"runs": 1, "max_games": 1, "seed": 0}
    by_roles = simulate(Game(2), sender="q-learning", receiver=receiver, **job)
    assert simulate(Game(2), Pair("q-learning", receiver), **job).learner == by_roles.learner
