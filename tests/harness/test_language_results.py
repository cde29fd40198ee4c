import json
import math
from functools import partial

import numpy as np
import pandas as pd
import pytest

from lewis_env import Game, InputError, MessageGame, compositionality, greedy
from lewis_harness import compare, load, report, simulate, sweep
from lewis_harness.jobs.defaults import default_learners
from lewis_harness.jobs.labels import describe_game
from lewis_harness.jobs.requests import single_setting
from lewis_harness.jobs.sweeps import read_sweep

STRUCTURE = (
    "topographic_similarity",
    "positional_disentanglement",
    "bag_of_symbols_disentanglement",
)
play = partial(simulate, seed=0, workers=1)


class Speller:
    """Says and names each value in its place. In every `mute`th run it says only zeros."""

    def __init__(self, observation_space, action_space, rng, mute=0, places=99):
        self.mute, self.kept = mute, np.arange(len(action_space.nvec)) < places

    def begin_run(self, info):
        self.kept &= not (self.mute and info.run % self.mute == 0)

    def greedy_batch(self, observations):
        return observations * self.kept

    act = greedy_batch

    def learn(self, observation, action, reward):
        pass


spell = partial(play, agent=Speller, runs=1, relabel=False, hold=0, max_games=3)


@pytest.fixture(scope="module")
def study():
    prior = np.arange(1, 7).reshape(2, 3)
    game = MessageGame([2, 3], 3, 3, variable_length=True, prior=prior, held_out=[[1, 1]])
    options = {"runs": 8, "max_games": 2000, "checkpoints": [10, 2000], "hold": 0}
    return compare(game, {"q": "q-learning", "basic": "roth-erev"}, seed=0, workers=1, **options)


def test_the_measures_are_those_of_each_runs_language(study):
    results = study["q"]
    frame = results.to_frame()
    for run in (0, 7):
        meanings, messages = results.language(run)
        assert meanings.tolist() == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 2]]
        for name in STRUCTURE:
            expected = getattr(compositionality, name)(meanings, messages, end=0)
            assert frame[name][run] == results.curve(name)[run, -1] == pytest.approx(expected)
        for name in ("message_entropy", "message_length"):
            expected = getattr(compositionality, name)(messages, end=0, weights=[1, 2, 3, 4, 6])
            assert frame[name][run] == pytest.approx(expected)
    assert results.language(0, "Held out").meanings.tolist() == [[1, 1]]
    assert results.summary()["message_length"] == pytest.approx(frame["message_length"].mean())
    understood = frame[frame["success"] == 1]  # then only the same meaning's message is right
    assert list(understood["shuffled_success"]) == pytest.approx([66 / 256] * len(understood))
    assert len(understood) > 4


def test_a_replay_lists_the_language_that_its_last_games_use(study):
    run = int(study["q"].converged.argmax())
    replay = study["q"].replay(run, frames=3)
    np.testing.assert_equal(replay.language(), study["q"].language(run))
    listed = {row[0]: row[1] for row in replay.table().rows}
    last = replay.history.tail(200)
    assert not ((last["type_0"] == 1) & (last["type_1"] == 1)).any()
    heard = last[["type_0", "type_1", *(f"receiver_observation_{i}" for i in range(3))]]
    for first, second, *message in heard.values.tolist():
        assert listed[f"{first} {second}"] == (" ".join(str(s) for s in message if s) or "–")
    assert replay.table().header[-3:] == ["held out", "right", "prior"]
    assert "<table>" in replay._repr_html_() and replay.draw(0).axes


def test_a_small_language_is_shown_as_a_grid():
    results = spell(MessageGame([2, 3], held_out=[[1, 2]]), agent=partial(Speller, places=1))
    replay = results.replay(0, frames=2)
    assert replay.table().rows == [
        ["0", "0 0", "0 0 ?", "0 0 ?"],
        ["1", "1 0", "1 0 ?", "[1 0] ?"],
    ]
    assert "one attribute alone: 0 by 0." in repr(replay)
    assert replay.history["sender_action_0"].equals(replay.history["type_0"])
    with pytest.raises(InputError, match="judged by play"):
        _ = replay.policies


def test_a_mean_over_runs_without_a_value_says_so():
    learners = {"half": partial(Speller, mute=2), "all": Speller, "none": partial(Speller, mute=1)}
    options = {"runs": 4, "relabel": False, "max_games": 2, "hold": 0, "workers": 1}
    study = compare(MessageGame([3, 3]), learners, **options)
    summary = study["half"].summary()
    assert (summary["topographic_similarity"], summary["topographic_similarity_runs"]) == (1, 2)
    assert study["none"].summary()["positional_disentanglement"] is None
    table = study.table(["topographic_similarity"])
    assert dict(table.rows) == {
        "all": f"1.000 ({2 * 0.025 ** (1 / 4) - 1:.2f} to 1.00)",  # Clopper and Pearson's, from -1
        "half": f"1.000 ({2 * 0.025 ** (1 / 2) - 1:.2f} to 1.00) §",
        "none": "– §",
    }
    assert "half: topsim: no value in 2 of 4 runs, as all messages are the same" in table.text()
    assert "2 of 4 runs of half" in repr(study.difference("half", "all", "topographic similarity"))
    with pytest.raises(InputError, match="every run of none: all messages are the same"):
        study.difference("none", "all", "topographic_similarity")
    with pytest.raises(InputError, match="no held_out meanings"):
        study.difference("half", "all", "held_out_success")
    assert "have one attribute" in repr(spell(MessageGame([3])))


def test_a_sample_is_stated_and_gives_no_entropy_that_is_only_its_size():
    game = MessageGame([10] * 4, held_out=0.2)
    whole, first = (spell(game, agent=partial(Speller, places=places)) for places in (4, 1))
    assert whole.summary()["message_entropy"] is None
    assert first.summary()["message_entropy"] == pytest.approx(math.log2(10), abs=0.02)
    assert whole.summary()["success_error"] == 0.5 / math.sqrt(2048)
    assert "standard error of at most 0.011 for success, 0.016 for held-out" in repr(whole)
    assert "sample of meanings is too small" in repr(whole)


def test_structure_counts_each_meaning_once_whatever_the_prior():
    prior = np.arange(1, 50**2 + 1) ** -1.5
    results = spell(MessageGame([50, 50], prior=prior))
    meanings, messages = results.language(0)
    assert len(np.unique(meanings, axis=0)) == 2048 and results.success == 1
    found = results.summary()["positional_disentanglement"]
    assert found == compositionality.positional_disentanglement(meanings, messages)
    assert f"a perfect code has a posdis of {found:.3f}" in repr(results)
    assert "a perfect code" not in repr(spell(MessageGame([3, 3])))


def test_too_few_messages_are_stated():
    results = play(MessageGame([2, 3], 2, 2), "q-learning", runs=2, max_games=9)
    assert results.summary()["best_accuracy"] == 4 / 6
    assert results.summary()["failed_greedy_success"] == results.summary()["failed_success"]
    assert "too few messages for the meanings: the best accuracy is 0.666667" in repr(results)


def test_a_convention_that_is_gone_at_the_last_checkpoint_has_not_lasted():
    game = MessageGame([2, 3], 3, 1)
    results = play(game, "q-learning", runs=20, max_games=300, checkpoints=[300])
    assert np.mean(results.success[results.converged] > results.threshold) < 0.9
    assert results.summary()["lasted"] is False


def test_the_language_has_a_block_of_its_own_in_a_table(study):
    table = study.table()
    headers = [line.split() for line in table.text().splitlines() if line.startswith("learner")]
    assert headers[1][1:] == [
        "held-out",
        "shuffled",
        "topsim",
        "posdis",
        "bosdis",
        "bits",
        "symbols",
    ]
    assert table.latex().count(r"\toprule") == 2 and "topsim is topographic" in table.html()


def test_a_difference_takes_the_measures_of_a_language(study):
    q, basic = (study[name].curve("message_length") for name in ("q", "basic"))
    gap = partial(study.difference, "q", "basic")
    assert gap("message_length").estimate == pytest.approx((q - basic)[:, 1].mean())
    assert gap("message_length", at=10).estimate == pytest.approx((q - basic)[:, 0].mean())
    assert gap("area", curve="message_length").estimate == pytest.approx((q - basic).mean())


def test_a_report_has_the_differences_in_a_language(study, tmp_path):
    page = report(study, tmp_path).read_text()
    assert "Differences in topographic similarity" in page and "Differences in long" not in page
    for measure in ("held_out_success", "topographic_similarity"):
        rows = pd.read_csv(tmp_path / f"differences_{measure}.csv")
        assert len(rows) == len(study) - 1
        for row in rows.itertuples():
            first, second = (study[name].columns[measure] for name in (row.learner, row.against))
            assert row.low < row.estimate == pytest.approx(np.nanmean(first - second))


def test_a_difference_may_be_of_two_games():
    games = [{"attributes": [2, 2], "length": length, "name": str(length)} for length in (1, 3)]
    study = sweep({"game": games, "learner": "q-learning", "runs": 9, "max_games": 300}, workers=1)
    short, long = (results.columns["message_entropy"].mean() for results in study)
    (gap,) = study.difference("q-learning", "q-learning", "bits", against_game="1")
    assert (gap.game, gap.against) == ("3", "q-learning on 1")
    assert gap.estimate == pytest.approx(long - short)


@pytest.mark.parametrize("distractors", [0, 1])
def test_a_table_rules_ties_are_shared_out_on_held_out_meanings(distractors):
    unseen = [[0, 1], [1, 2]]
    game = MessageGame([2, 3], 3, variable_length=True, distractors=distractors, held_out=unseen)
    results = play(game, "q-learning", runs=2, max_games=200, keep=True)
    sender, receiver = (greedy(each.policy()) for each in results.agents(1).values())
    heard = [0, 0, 0, *range(3, 9)]
    # Among distractors, neither candidate was ever seen.
    expected = 1 / 2 if distractors else (sender @ receiver[heard]).diagonal()[[1, 5]].mean()
    assert results.columns["held_out_success"][1] == pytest.approx(expected)


def test_a_runs_measures_do_not_depend_on_the_runs_beside_it_or_on_a_later_end():
    game = MessageGame([3, 3], distractors=1, held_out=0.3)
    play = partial(simulate, game, "q-learning", checkpoints=[50, 200], hold=0, seed=0, workers=1)
    alone, several = (play(runs=runs, max_games=200).columns for runs in (1, 7))
    longer = play(runs=7, max_games=300).columns
    for name, values in several.items():
        np.testing.assert_array_equal(values[:1], alone[name], name)
        if name.startswith("curve_"):
            np.testing.assert_array_equal(values, longer[name], name)


def test_a_comparison_leaves_out_the_default_learners_that_cannot_play():
    def check(spec):
        return single_setting(MessageGame([10] * 6), spec, 1, {})

    learners, notes = default_learners(MessageGame([10] * 6), check)
    assert "compositional" in learners and "q-learning" not in learners
    assert "q-learning was left out: game is too large" in notes[-1]


def test_only_a_game_of_messages_has_a_language():
    with pytest.raises(InputError, match="types=2 is none"):
        play(Game(2), "q-learning", runs=1).language(0)


@pytest.mark.parametrize(
    ("game", "games"),
    [
        ({"attributes": [2, 3]}, 1),
        ({"attributes": [[2, 3], [2, 2], 4]}, 3),
        ({"attributes": [4, [2, 2]], "length": [1, 2]}, 4),
        ({"attributes": [3, 3], "held_out": [0, 0.2]}, 2),
        ({"attributes": [3, 3], "held_out": [[0, 1], [2, 2]]}, 1),
        ({"attributes": [3, 3], "held_out": [[[0, 1]], 0.2, []]}, 3),
        ({"attributes": [2, 2], "prior": [[1, 2], [3, 4]]}, 1),
        ({"attributes": [2, 2], "prior": [1, 2, 3, 4]}, 1),
        ({"attributes": [2, 2], "prior": [[1, 2, 3, 4], [4, 3, 2, 1]]}, 2),
        ({"attributes": [2, 2], "prior": [[[1, 2], [3, 4]], [[4, 3], [2, 1]]]}, 2),
        ({"attributes": [2], "prior": [[1, 2], [3, 4]]}, 2),
        ({"prior": [[1, 2], [3, 4]]}, 2),
    ],
)
def test_a_sweep_tells_a_list_from_an_axis(game, games):
    assert len(read_sweep({"game": game, "learner": "q-learning"}, {})) == games


def test_labels_stay_short():
    game = MessageGame(
        [20] * 3,
        prior=np.arange(1, 8001),
        held_out=[[1, 2, 3], [4, 5, 6]] + [[9, 9, i] for i in range(9)],
    )
    assert len(label := describe_game(game)) < 115 and "(11 meanings)" in label


def test_a_folder_of_languages_grows_loads_and_is_reported(tmp_path):
    game = {"attributes": [2, 2], "length": [2, 3], "held_out": [[0, 1]]}
    plan = {"game": game, "learner": "q-learning", "seed": 0, "max_games": 300, "checkpoints": 2}
    sweep(plan | {"runs": 2}, tmp_path, workers=1)
    sweep(plan | {"runs": 5}, tmp_path, workers=1)
    fresh, saved = sweep(plan | {"runs": 5}, workers=1), load(tmp_path)
    pd.testing.assert_frame_equal(saved.to_frame(), fresh.to_frame(), check_like=True)
    pd.testing.assert_frame_equal(saved.curves(), fresh.curves())
    np.testing.assert_equal(saved[1].language(4), fresh[1].language(4))
    assert pd.read_parquet(tmp_path / "runs")["held_out_success"].count() == 10
    assert [row[1] for row in saved.table().rows] == ["length=2", "length=3"]
    assert saved.table().caption.startswith("every game has attributes=[2 2], vocabulary=2, held")
    assert "topsim" in report(tmp_path).read_text()
    assert "best_accuracy" in (tmp_path / "summary.csv").read_text()


def test_a_kept_language_needs_no_learner(tmp_path):
    spell(MessageGame([2, 2]), out=tmp_path, keep=True)
    meanings, messages = load(tmp_path)[0].language(0)
    assert meanings.tolist() == messages.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_the_command_takes_every_keyword_and_shows_a_language(lewis, tmp_path):
    options = (
        "--attributes 2,2 --vocabulary 3 --length 2 --variable-length --length-cost 0.1 "
        "--distractors 1 --credit Share --held-out 0.25 --split-seed 1 --prior 1,2;3,4 "
        "--signal-error 0.1 --agent q-learning --runs 2 --max-games 50 --out saved --json"
    )
    summary = json.loads(lewis("run", *options.split()).stdout)
    assert load("saved")[0].game == MessageGame(
        [2, 2], 3, 2, variable_length=True, length_cost=0.1, distractors=1, credit="share",
        held_out=0.25, split_seed=1, prior=[1, 2, 3, 4], signal_error=0.1,
    )  # fmt: skip
    assert (
        summary["held_out_success"] is None and "too few" in summary["held_out_success_undefined"]
    )
    shown = lewis("replay", "saved", "--page", "run.html").stdout
    assert "meaning  message  held out  right" in shown
    assert "<th" in (tmp_path / "run.html").read_text()
    for option, value in [("--attributes", "2x10"), ("--held-out", "0,2")]:
        assert "is ambiguous" in lewis("run", option, value).stderr
