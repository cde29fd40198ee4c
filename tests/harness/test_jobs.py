"""How a job is put together from what was asked for, and how its work is spread."""

import io
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np
import pytest

from lewis_agents import RothErev
from lewis_env import Game, InputError, chain
from lewis_env.games.script import TYPE, Factor
from lewis_env.games.script_writer import ScriptWriter
from lewis_harness import compare, replay, simulate, sweep
from lewis_harness.jobs import remote, scheduling
from lewis_harness.jobs.learners import lineup
from lewis_harness.jobs.requests import Request, settings_for, single_setting
from lewis_harness.jobs.scheduling import Schedule, Task
from lewis_harness.results.chunks import Chunk
from support import WinStay, assert_same_runs

UNEVEN = Game(payoffs=[[2, 0], [0, 1]])  # it has no threshold by default


class Charades:
    """The basic game of two types, with roles of its own."""

    @cached_property
    def script(self):
        write = ScriptWriter([0.5, 0.5])
        gesture = write.move("mime_0", "mime", [write.error(TYPE, 0)], 2)
        guess = write.move("guesser_0", "guesser", [write.error(gesture, 0)], 2, 0)
        success = (Factor((TYPE, guess)),)
        return write.finish(success, [(success,)] * 2, capacity=2)

    def keywords(self):
        return {"charades": 2}


@pytest.mark.parametrize("learner", ["q-learning", WinStay])
def test_a_users_own_game_gives_the_runs_of_the_built_in_one_that_it_copies(learner):
    own, built_in = (simulate(game, learner, runs=9, seed=0) for game in (Charades(), Game(2)))
    assert own.games.tolist() == built_in.games.tolist() and own.converged.all()
    assert "charades=2" in repr(own) and own.replay(3).games == own.games[3]


def test_who_fills_each_role():
    def names(game, agent=None, **roles):
        setting = single_setting(game, agent, 1, roles)
        return list(setting.describe()["specs"].values()), setting.lineup.label

    three = chain(Game(2))
    assert names(three, "arp", sender="ucb1") == (["ucb1", "arp", "arp"], "ucb1 → arp")
    assert names(three, sender="ucb1", receiver="arp") == (["ucb1", "ucb1", "arp"], "ucb1 → arp")
    assert names(three, "exp3", sender="ucb1", receiver="arp")[1] == "ucb1 → exp3 → arp"
    assert names(Charades(), "arp", guesser="ucb1")[0] == ["arp", "ucb1"]
    with pytest.raises(InputError, match="the game has no receivers"):
        names(Charades(), "arp", receiver="ucb1")


def test_agents_that_are_no_table_rules_hold_by_default():
    def hold(game, agent, **options):
        return single_setting(game, agent, 1, options).options.hold

    assert hold(Game(2), "q-learning") == hold(Game(2), "q-learning", engine="env") == 0
    assert hold(Game(2), WinStay) == hold(Game(2), "q-learning", sender=WinStay) == 1000
    assert hold(Game(2), WinStay, hold=0) == hold(Game(2), WinStay, criterion="cumulative") == 0
    assert (hold(UNEVEN, WinStay), hold(UNEVEN, WinStay, threshold=1.2)) == (0, 1000)
    plan = {"max_games": 5, "game": {}, "learner": ["q-learning", WinStay]}
    assert sweep(plan, dry_run=True).max_games == 1005
    run = replay(Game(2), WinStay, seed=0, run=0)
    assert run.frames[-1] == run.games + 1000


@pytest.mark.parametrize(
    ("game", "keywords", "cause"),
    [
        (Game(2), {"criterion": "cumulative", "hold": 5}, "hold has no effect"),
        (UNEVEN, {"hold": 5}, "hold has no effect without a threshold"),
        (UNEVEN, {"criterion": "window"}, "criterion has no effect without a threshold"),
        (Game(2), {"sender": "arp", "receiver": "arp"}, "agent is given, but every role"),
        (Game(2), {"progress": "no"}, "progress must be true or false"),
        (Game(2), {"out": 5}, "out must be the path of a folder"),
        (Game(2), {"payoff_offset": 1e30}, "payoff_offset must be small enough"),
        (None, {}, "game must be"),
    ],
)
def test_what_would_have_no_effect_is_refused(game, keywords, cause):
    with pytest.raises(InputError, match=cause):
        simulate(game, "q-learning", **keywords)


def test_text_is_not_taken_for_a_learners_flag():
    def make(observations, actions, rng, greedy=False, mode="on"):
        return WinStay(observations, actions, rng)

    single_setting(Game(2), partial(make, greedy=True, mode="off"), 1, {})
    for learner in (partial(make, greedy="no"), "ppo:normalize_advantage=off"):
        with pytest.raises(InputError, match="must be true or false"):
            single_setting(Game(2), learner, 1, {})


def test_a_default_that_does_not_apply_is_no_error():
    for game, options in [(UNEVEN, {}), (Game(2), {"criterion": "cumulative"})]:
        (results,) = compare(game, [WinStay], runs=1, max_games=9, **options)
        assert results.options.hold == 0
    with pytest.raises(InputError, match="seed must be"):
        replay(Game(2), WinStay, seed=None, run=0)


def test_what_a_job_leaves_out_is_the_folders(tmp_path):
    options = {"max_games": 40, "hold": 2, "relabel": False, "checkpoints": 3, "window": 7}
    first = simulate(Game(2), WinStay, runs=3, out=tmp_path, **options)
    assert_same_runs(simulate(Game(2), WinStay, out=tmp_path), first)
    more = compare(Game(2), [WinStay], runs=5, out=tmp_path)[0]
    assert_same_runs(more, simulate(Game(2), WinStay, runs=5, seed=first.seed, **options))
    with pytest.raises(InputError, match="hold = 2, not 4"):
        simulate(Game(2), WinStay, hold=4, out=tmp_path)


def test_a_rules_payoffs_are_checked_as_it_will_see_them():
    game = Game(payoffs=[[0, -1], [-1, 0]])
    with pytest.raises(InputError, match=r"at least 0 for RothErev, not -1.*payoff_offset=1.0"):
        simulate(game, RothErev())
    single_setting(game, RothErev(), 1, {"payoff_offset": 1})
    with pytest.raises(InputError, match=r"not 2\.0, with a payoff_offset of 1"):
        simulate(Game(2), "learning-automaton", payoff_offset=1)
    shifted = single_setting(Game(2), "win-stay-lose-inaction", 1, {"payoff_offset": 1})
    plain = single_setting(Game(2), "win-stay-lose-inaction", 1, {})
    assert plain.describe()["win_stay"] and not shifted.describe()["win_stay"]


def games_of(workers):
    scheduling.SECONDS_ALONE = 0  # as in a long job
    return simulate(Game(2), WinStay, runs=4, seed=0, hold=0, workers=workers).games.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_job_runs_inside_a_daemon_process():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.map(games_of, [None, 2])
    assert found == [simulate(Game(2), WinStay, runs=4, seed=0, hold=0).games.tolist()] * 2


def schedule_for(learners, runs, play):
    requests = [Request(Game(2), lineup(each), runs) for each in learners]
    schedule = Schedule(settings_for(requests, {}), play, lambda *_: None, lambda _: None)
    return schedule, [Task(index, 0, runs) for index in range(len(learners))]


@pytest.fixture
def pools(monkeypatch):
    """The sizes of the process pools that were started. Each is one thread, to keep the order."""
    sizes = []

    @contextmanager
    def pool(count, play):
        sizes.append(count)
        with ThreadPoolExecutor(1) as threads:
            yield lambda *task: threads.submit(play, *task)

    monkeypatch.setattr(remote, "process_pool", pool)
    return sizes


def test_rules_go_first_and_then_the_slowest_one_run_at_a_time(pools, monkeypatch):
    played = []

    def play(setting, start, stop, halt=None):
        assert threading.current_thread() is not threading.main_thread()
        played.append((setting.lineup.label, stop - start))
        return Chunk(start, stop, {}, 0.0)

    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    schedule, tasks = schedule_for(["ppo-tuned", "ppo", "q-learning"], 2, play)
    schedule.run(tasks, None, None)
    assert played[0][0] == "q-learning" and pools == [3]
    assert played[-4:] == [("ppo", 1)] * 2 + [("ppo-tuned", 1)] * 2


def test_a_cpu_quota_limits_threads_and_processes(pools, monkeypatch):
    busy, at_once = set(), {}

    def play(setting, start, stop, halt=None):
        busy.add(start)
        time.sleep(0.002)
        at_once[setting.engine, start] = len(busy)
        busy.remove(start)
        return Chunk(start, start + 1, {}, 1.0)

    monkeypatch.setattr(scheduling, "_visible_cores", lambda: 4)
    monkeypatch.setattr(scheduling, "SECONDS_ALONE", 0)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes it as it takes a quota
    schedule, tasks = schedule_for(["q-learning", WinStay], 60, play)
    schedule.run(tasks, None, None)
    assert len(at_once) == 120 and set(list(at_once.values())[20:]) == {1} and not pools


def test_the_progress_line_says_when_it_is_compiling(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    scale = 1 + np.random.default_rng().random()  # so that no cache holds it

    class Fresh(RothErev):
        def update(self, state, move):
            state[move.observation, move.action] += scale * move.payoff

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    simulate(Game(2), Fresh(), runs=1, max_games=9)
    assert "compiling" in terminal.getvalue()
