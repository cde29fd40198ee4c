"""A folder takes a higher cap and new settings, and stays one table of one job's runs."""

import itertools
import os
import shutil

import pandas as pd
import pytest

from lewis_env import Game, InputError
from lewis_harness import RunError, experiments, load, report, simulate, sweep
from lewis_harness.results import parameters, parquet
from support import ROOT, WinStay, assert_same_runs

PLAN = {
    "game": {"types": [2, 3]},
    "learner": {"agent": "q-learning", "rate": [0.1, 0.5]},
    "runs": 30,
    "seed": 0,
    "max_games": 40,
    "hold": 7,
    "checkpoints": [5, 30],
    "keep": True,
}
HIGHER = PLAN | {"max_games": 90}


def files(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


def assert_same_study(study, expected):
    assert len(study) == len(expected)
    for results, wanted in zip(study, expected, strict=True):
        assert results.options == wanted.options
        assert_same_runs(results, wanted)


def assert_one_table(folder):
    """pandas alone finds each run once, with all that `load` gives it."""
    order, ours = ["learner", "game", "run"], load(folder).to_frame()
    theirs = pd.read_parquet(folder / "runs")[ours.columns].astype({"learner": str, "game": str})
    ours, theirs = (frame.sort_values(order, ignore_index=True) for frame in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)
    return theirs


def any_keys(observations, actions, rng, **keys):
    return WinStay(observations, actions, rng)


@pytest.mark.parametrize(
    "options", [{}, {"engine": "env", "runs": 8}, {"criterion": "window", "window": 10}]
)
def test_a_higher_cap_plays_only_the_failed_runs(tmp_path, monkeypatch, options):
    low = sweep(PLAN | options, tmp_path, workers=1)
    failed = (~low.to_frame()["converged"]).sum()
    assert 0 < failed < len(low.to_frame())
    assert sweep(HIGHER | options, tmp_path, dry_run=True).runs_left == failed
    fresh, played, play_chunk = sweep(HIGHER | options, workers=1), [], experiments.play_chunk
    monkeypatch.setattr(
        experiments, "play_chunk", lambda *a, **k: played.append(p := play_chunk(*a, **k)) or p
    )
    unread = load(tmp_path)
    assert_same_study(sweep(HIGHER | options, tmp_path, workers=1), fresh)
    assert sum(chunk.stop - chunk.start for chunk in played) == failed
    assert_same_study(load(tmp_path), fresh)
    assert_one_table(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {".lock", "manifest.json", "runs"}
    with pytest.raises(InputError, match="now holds results with max_games = 90"):
        unread[0]


def test_very_many_failed_runs_are_played_in_few_tasks(tmp_path, monkeypatch):
    job = {"game": Game(3), "agent": "q-learning", "runs": 2000, "seed": 0, "workers": 1}
    assert 300 < simulate(**job, max_games=90, out=tmp_path).summary()["failures"] < 1000
    fresh, played, play_chunk = simulate(**job), [], experiments.play_chunk
    monkeypatch.setattr(
        experiments, "play_chunk", lambda *a, **k: played.append(p := play_chunk(*a, **k)) or p
    )
    assert_same_runs(simulate(**job, max_games=100_000, out=tmp_path), fresh)
    assert len(played) < 200 and len(assert_one_table(tmp_path)) == 2000


def test_a_higher_cap_may_come_with_more_runs_and_settings_and_after_no_success(tmp_path):
    plain = {"checkpoints": None}
    sweep(PLAN | plain | {"max_games": 1}, tmp_path, workers=1)
    more = HIGHER | plain | {"runs": 40, "game": {"types": [2, 3, 4]}}
    assert_same_study(sweep(more, tmp_path, workers=1), sweep(more, workers=1))
    assert_one_table(tmp_path)


@pytest.mark.parametrize("later", [HIGHER, PLAN | {"game": {"types": [2, 3], "error": 0.1}}])
def test_a_job_that_is_stopped_at_any_step_loses_and_mixes_nothing(tmp_path, monkeypatch, later):
    old = sweep(PLAN, first := tmp_path / "first", workers=1)
    (first / "runs/_notes.txt").write_text("mine")
    new = sweep(later, workers=1)

    def stopping(real):
        def step(*arguments, **keywords):
            if next(steps) >= last_step:  # as after a kill, nothing more is written
                raise KeyboardInterrupt
            return real(*arguments, **keywords)

        return step

    for last_step in itertools.count():
        out, steps = shutil.copytree(first, tmp_path / str(last_step)), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "mkdir", "unlink", "rmdir"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            try:
                sweep(later, out, workers=1)
                break
            except KeyboardInterrupt:
                pass
        found = load(out)
        assert_same_study(found[:4], old if found[0].max_games == 40 else new)
        assert_same_study(sweep(later, out, workers=1), new)
        assert_one_table(out)
        assert (out / "runs/_notes.txt").read_text() == "mine" and len(list(out.iterdir())) == 3
    assert last_step > 10


def test_runs_played_under_a_higher_cap_wait_until_all_are(tmp_path, monkeypatch):
    old = list(sweep(PLAN, tmp_path, workers=1))
    left, play_chunk = sweep(HIGHER, tmp_path, dry_run=True).runs_left, experiments.play_chunk

    def failing(setting, *arguments, **keywords):
        chunk = play_chunk(setting, *arguments, **keywords)
        broken = experiments.Failure(chunk.stop, OSError("no data"), "")
        return chunk._replace(failure=broken) if setting.game.types == 3 else chunk

    with monkeypatch.context() as patch, pytest.raises(RunError):
        patch.setattr(experiments, "play_chunk", failing)
        sweep(HIGHER, tmp_path, workers=1)
    assert_same_study(load(tmp_path), old)
    assert "Unfinished: the job with max_games = 90" in repr(load(tmp_path))
    assert_same_study(sweep(PLAN, tmp_path, workers=1), old)
    assert 0 < sweep(HIGHER, tmp_path, dry_run=True).runs_left < left
    assert_same_study(sweep(HIGHER, tmp_path, workers=1), sweep(HIGHER, workers=1))
    assert not load(tmp_path).notes and not load(tmp_path).problems


@pytest.mark.parametrize(
    ("both", "later", "cause"),
    [
        ({"criterion": "cumulative", "hold": 0}, {}, "cumulative"),
        ({"checkpoints": 4}, {}, "a count of them"),
        ({"checkpoints": 4}, {"checkpoints": None}, r"give checkpoints=\[.*, 40\] again"),
        ({"game": {"payoffs": [[2, 0], [0, 1]]}, "hold": 0}, {}, "without a threshold"),
        ({"schedule": [{"at": 10, "error": 0.1}], "engine": "env", "runs": 2}, {}, "a schedule"),
        ({}, {"game": {"types": 2}}, "which this job lacks"),
        ({}, {"runs": 29}, "up to run 30"),
        ({}, {"seed": 1}, "seed = 0, not 1"),
        ({}, {"max_games": 39}, "max_games = 40, not 39"),
    ],
)
def test_a_cap_that_shapes_the_runs_is_not_raised(tmp_path, both, later, cause):
    sweep(PLAN | both, tmp_path, workers=1)
    before = files(tmp_path)
    with pytest.raises(InputError, match=cause):
        sweep(HIGHER | both | later, tmp_path, workers=1)
    assert files(tmp_path) == before


def test_just_the_new_settings_join_one_table(tmp_path):
    def add(game, **learner):
        plan = {"game": game, "learner": {"agent": "q-learning"} | learner, "runs": 3}
        return sweep(plan | {"max_games": 200}, tmp_path, workers=1)

    first = add({"types": 2}, rate=1)
    assert "rate" not in assert_one_table(tmp_path)
    assert len(add({"types": 2}, rate=0.5)) == 1
    assert set(assert_one_table(tmp_path)["rate"]) == {1, 0.5}
    add({"types": [3, 4]}, rate=0.5, initial=[0, 2])
    table = assert_one_table(tmp_path)
    assert table.groupby("types").size().to_dict() == {2: 6, 3: 6, 4: 6}
    assert table["initial"].isna().tolist() == (table["types"] == 2).tolist()
    assert len(first[0]) == 3  # though its files were replaced
    parts = set(tmp_path.glob("runs/*"))
    add({"types": 5}, rate=0.5, initial=[0, 2])
    assert parts < set(tmp_path.glob("runs/*"))  # with the same columns, none is written again
    assert "Over the grid" in report(tmp_path).read_text()


def test_games_of_one_name_from_two_sweeps_are_told_apart(tmp_path):
    for types in (2, 3):
        sweep({"game": {"types": types, "name": "g"}, "learner": "q-learning", "runs": 2}, tmp_path)
    assert set(assert_one_table(tmp_path)["game"]) == {"g (types=2)", "g (types=3)"}


def test_a_learner_on_a_new_game_must_be_the_one_of_that_name(tmp_path):
    source = shutil.copy(ROOT / "tests/support.py", tmp_path / "mine.py")

    def add(types):
        plan = {"game": {"types": types}, "learner": f"{source}:WinStay", "runs": 2, "hold": 0}
        return sweep(plan, tmp_path / "out", workers=1)

    add(2), add(3)
    source.write_text(source.read_text().replace("reward > 0", "reward > 0.5"))
    with pytest.raises(InputError, match="edited"):
        add(4)


def test_parameters_of_any_type_and_name_get_columns(tmp_path):
    axes = {"mixed": [1, "a", [1, 2], None], "games": [0.5, 2], "types": [True, "x"]}
    plan = {"game": {"types": [2, 3]}, "learner": {"agent": any_keys} | axes, "runs": 1, "hold": 0}
    study = sweep(plan | {"checkpoints": [1]}, tmp_path, workers=1)
    for frame in assert_one_table(tmp_path), study.summary(), study.curves():
        assert set(frame["types"]) == {2, 3} and set(frame["parameter_games"]) == {0.5, 2}
        assert len(set(frame["mixed"].dropna().map(str))) == 3
    assert set(study.to_frame()["learner_types"]) == {"true", "x"}
    assert set(study.to_frame()["mixed"].dropna()) == {"1", "a", "[1, 2]"}


def test_no_parameter_takes_the_name_of_another_column():
    results = simulate(Game(2), "q-learning", runs=2, checkpoints=2)
    for name in [*results.summary(), *results.to_frame(), *results.curves(), *parquet.SCHEMA.names]:
        assert parameters.column_name(name) != name
