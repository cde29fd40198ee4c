"""Old folders open whole, and damaged or foreign files are named."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from lewis_env import Game, InputError
from lewis_harness import load, report, simulate
from lewis_harness.jobs.identity import ENGINE_VERSION
from support import ROOT, WinStay, assert_same_runs

JOB = {"game": Game(2), "agent": WinStay, "runs": 6, "seed": 0, "hold": 0, "workers": 1}
GAMES = [Game(3), Game(prior=[1, 2, 3], error=0.05), Game(8, signals=10)]
SEEDS = [0, 1, 2**40]
PINNED = {
    (3, "compiled"): [[113, 91, 110, 29, 29], [135, 75, 235, 68, 79], [1195, 1099, 878, 724, 827]],
    (3, "env"): [[88, 49, 69, 83, 78], [156, 77, 62, 170, 150], [905, 1060, 783, 719, 1131]],
}


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_a_seed_gives_the_runs_of_this_version_of_the_engine(engine):
    found = [
        simulate(game, "q-learning", runs=5, seed=seed, engine=engine, workers=1).games.tolist()
        for game, seed in zip(GAMES, SEEDS, strict=True)
    ]
    assert found == PINNED.get((ENGINE_VERSION, engine)), (
        "A seed gives other runs than it did. If that is meant, raise ENGINE_VERSION in "
        "jobs/identity.py, pin the new runs under that version, and say so in the changelog."
    )


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/format-*")), ids=lambda path: path.name)
def test_a_folder_of_any_format_loads_and_reports_whole(folder, tmp_path):
    study, expected = load(folder), pd.read_csv(folder / "expected.csv")
    pd.testing.assert_frame_equal(study.to_frame()[expected.columns], expected)
    for results in study:
        assert results.game.script.moves and len(results.curves()) >= 6
    assert "<table" in report(folder, tmp_path).read_text()


def test_a_folder_of_another_engine_is_neither_replayed_nor_added_to(tmp_path):
    out = shutil.copytree(ROOT / "tests/format-1", tmp_path / "old")
    game = Game(prior=[1, 3], error=0.01)
    assert load(out)[0].game == game
    with pytest.raises(InputError, match="version 1 of the engine"):
        load(out)[0].replay(0)
    with pytest.raises(InputError, match="version 1 of the engine"):
        simulate(game, "q-learning", runs=7, out=out)


@pytest.fixture
def saved(tmp_path):
    simulate(**JOB, out=tmp_path / "out")
    return tmp_path / "out"


def test_any_flipped_bit_is_named_and_the_runs_are_played_again(saved):
    part = next(saved.glob("runs/part*"))
    data = part.read_bytes()
    for bit in np.random.default_rng(0).integers(8 * len(data), size=100).tolist():
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        part.write_bytes(flipped)
        with pytest.raises(InputError, match=f"{part.name} is damaged"):
            load(saved)
    part.unlink()
    assert_same_runs(simulate(**JOB, out=saved), simulate(**JOB))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "another job, with seed = 1, not 0"),
        ({"max_games": 2}, "another job, with max_games = 2, not 100000"),
        ({"game": Game(3)}, "another job"),
        ({}, "another job"),  # its learner may have read other data
    ],
)
def test_a_part_from_another_job_is_named(saved, tmp_path, change, cause):
    simulate(**JOB | change | {"runs": 12}, out=tmp_path / "other")
    part = next(tmp_path.glob("other/runs/part*"))
    shutil.copy(part, saved / "runs")
    for use in (lambda: load(saved), lambda: simulate(**JOB | {"runs": 12}, out=saved)):
        with pytest.raises(InputError, match=f"{part.name} is from {cause}"):
            use()


def test_parts_of_two_formats_do_not_mix(saved, tmp_path):
    old = shutil.copytree(ROOT / "tests/format-1", tmp_path / "old")
    parts = [next(folder.glob("runs/part*")) for folder in (old, saved)]
    for part, folder in zip(parts, (saved, old), strict=True):
        shutil.copy(part, folder / "runs")
        with pytest.raises(InputError, match=f"{part.name} is from another job"):
            load(folder)


def test_a_missing_key_is_named_or_not_needed(saved):
    path = saved / "manifest.json"
    text, whole, spared = path.read_text(), load(saved)[0], set()
    for place in (lambda m: m, lambda m: m["options"], lambda m: m["settings"][0]):
        for key in set(place(json.loads(text))) - {"format_version"}:
            del place(manifest := json.loads(text))[key]
            path.write_text(json.dumps(manifest))
            try:
                assert repr(load(saved)) and load(saved)[0].summary() == whole.summary()
                assert_same_runs(simulate(**JOB, out=saved), whole)
                spared.add(key)
            except InputError as error:
                assert f"lacks the key {key!r}" in str(error)
    assert "payoff_offset" in spared and "max_games" not in spared


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: m["options"].update(colour=1), "unknown key 'colour'"),
        (lambda m: m["options"].update(hold="long"), "hold must be"),
        (lambda m: m["options"].update(seed=5), "with seed = 0, not 5"),
        (lambda m: m["settings"][0].update(runs="6"), "runs = '6'"),
        (lambda m: m.update(format_version=99), "upgrade lewis-env"),
    ],
)
def test_an_edited_manifest_gets_a_clear_error(saved, edit, cause):
    edit(manifest := json.loads((saved / "manifest.json").read_text()))
    (saved / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=cause):
        load(saved)
