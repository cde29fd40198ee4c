import csv
import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lewis_agents.neural import sb3
from lewis_env import Game, team
from lewis_env.games.building import KEYS
from lewis_harness import experiments, load, simulate
from lewis_harness.cli import app, parsing
from lewis_harness.experiments import PAPER_RULES, SB3_LEARNERS
from lewis_harness.jobs.options import OPTION_KEYS
from lewis_harness.paper.claims import verdict
from lewis_harness.results.intervals import Interval
from support import RAMP_GAMES, ROOT, TABLE_RULES


@pytest.mark.parametrize("prior", ["1,2,3", " 1, 2, 3,", "[1 2 3]", "1/6,2/6,3/6"])
def test_run_prints_what_simulate_gives_as_one_document(lewis, prior):
    done = lewis(
        "run",
        "--agent",
        "Q-Learning",
        "--prior",
        prior,
        "--Signal_Error=.01",
        "--seed=1",
        "--max-games=1e2",
        "--json",
    )
    results = simulate(
        Game(prior=[1, 2, 3], signal_error=0.01), "q-learning", seed=1, max_games=100
    )
    reached, printed = results.games[results.converged], json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert (printed["runs"], printed["failures"]) == (100, 100 - len(reached))
    assert (
        printed["mean_capped"] == results.games.mean() > printed["mean_converged"] == reached.mean()
    )
    assert printed["sd_converged"] == reached.std(ddof=1)


def test_every_keyword_is_an_option(lewis):
    text = lewis("run", "--help").stdout
    assert all(f"--{key.replace('_', '-')} " in text for key in (*KEYS, *OPTION_KEYS))
    done = lewis(
        "run",
        "--agent=roth-erev",
        "--types=4",
        "--signals=2",
        "--features=2,2",
        "--seed=0",
        "--runs=9",
        "--json",
    )
    results = simulate(team(Game(4, signals=2), features=[2, 2]), "roth-erev", seed=0, runs=9)
    assert json.loads(done.stdout)["mean_capped"] == results.games.mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --agent q-learning --error 2", "--error must be a number from 0 to 1, not 2"),
        ("run --agent q-learning --error 0,01", "--error must be a number from 0 to 1, not '0,01'"),
        ("run --agent q-learning --prior 1,nan", "--prior must be"),
        ("run --agent q-learning --prior=", "--prior must be"),
        ("run --agent q-learning --out=", "--out must be given a value"),
        ("run --agent q-learning --types 3 --types 4", "--types must be given once"),
        ("run --agent q-learning --graph ring --directed maybe", "--directed must be true or"),
        ("run --agent q-learning --criterion cumulative --hold 5", "--hold has no effect"),
        ("run --agent q-learning --payoffs 2,0;0,1 --hold 5", "--hold has no effect"),
        ("run --agent ucb1 --sender arp --receiver arp", "--agent is given, but every role"),
        ("run --agent q-learning --workers 2 --scheduler tcp://127.0.0.1:1", "--workers has no"),
        ("evolve --types 2 --mutation 0.1 --figure a.png", "--figure shows the dynamics without"),
        ("replay . --animation a.png", "--animation"),
        ("agents q-lerning", "learner 'q-lerning' is unknown. Did you mean 'q-learning'"),
        ("run --agent q-learning --runs 1,000", "--runs must be a whole number"),
        ("run --agent q-learning --payoffs 1,0;0", "--payoffs must be a table"),
        ("run --agent q-learning --types 100000", "--types must be a whole number from 2 to 4,096"),
        ("run --agent q-learning --agent ucb1", "--agent must be given once"),
        ("run --sender q-learning --receiver ucb", "--receiver ucb: learner 'ucb' is unknown. Did"),
        ("run --sender q-learning", "--agent is missing"),
        ("compare --figure no/such.png", "--figure cannot be written"),
        ("theory --chance 1", "--chance must be above 0 and below 1"),
        ("paper --figure 5", "--figure '5' is unknown"),
        ("evolve --types 9", "game is too large for evolution"),
        ("sweep none.toml --out out", "none.toml: there is no such file"),
        ("report .", ". holds no results"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(lewis, arguments, message):
    done = lewis(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith(f"Error: {message}")


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--prior", "0,2 0,8"),
        ("--prior", "0,2, 0,8"),
        ("--prior", "0,25,0,75"),
        ("--prior", "1,05"),
        ("--payoffs", "1 0,5; 0,5 1"),
        ("--payoffs", "1 0; 0,5"),
        ("--checkpoints", "1,000"),
        ("--checkpoints", "10 1.000"),
        ("--max-games", "10.000"),
    ],
)
def test_numbers_with_two_readings_are_refused(lewis, option, text):
    done = lewis("run", "--agent=q-learning", option, text)
    assert done.returncode == 2 and done.stderr.startswith(f"Error: {option} {text!r} is ambiguous")


@given(st.lists(st.tuples(*[st.floats(-1e30, 1e30) | st.integers(-99, 99)] * 2), min_size=2))
def test_a_matrix_is_read_in_every_usual_spelling(rows):
    rows = [list(row) for row in rows]
    spellings = [str(rows), str(rows).replace(" ", ""), str(rows).replace(",", ""), str(rows)[1:-1]]
    for between, end in [(",", ";"), (", ", "; "), (" ", " ; "), (",", "; "), ("\t", "\r\n")]:
        spellings.append(end.join(between.join(map(str, row)) for row in rows))
    assert all(parsing.array(text) == rows for text in spellings)
    assert parsing.array(str([rows, rows])) == [rows, rows]


def test_lists_and_truths_as_people_type_them():
    assert parsing.count_or_list("10 100") == parsing.count_or_list("10,1e2") == [10, 100]
    assert parsing.array("[0,2,0,8]") == [0, 2, 0, 8] and parsing.array("1,,2") == "1,,2"
    assert parsing.array("[1,0];[0,1]") == parsing.array("[1 0; 0 1]") == [[1, 0], [0, 1]]
    assert [parsing.truth(text) for text in ("no", "Off", "0", "False")] == [False] * 4
    assert [parsing.truth(text) for text in ("yes", "ON", "1", " true")] == [True] * 4


def test_directed_no_is_not_directed(lewis):
    def games(*flags):
        common = "run --agent=q-learning --graph=[[0,1],[1,2]] --runs=5 --seed=0 --json"
        return json.loads(lewis(*common.split(), *flags).stdout)["mean_capped"]

    assert games("--directed=no") == games() != games("--directed=yes")


def test_a_refusal_of_negative_payoffs_names_the_option_that_cures_it(lewis):
    command = ["run", "--agent=roth-erev", "--payoffs=1,-2;-2,1", "--max-games=9"]
    option = re.search(r"--payoff-offset=\S+", lewis(*command).stderr)[0]
    assert option == "--payoff-offset=2.0" and lewis(*command, option).returncode == 0


@pytest.mark.parametrize(
    ("options", "game", "cap"),
    [
        ("", "types=3, error=0.01", 10_000),
        ("--types 3", "types=3, error=0.01", 10_000),
        ("--types 2 --error 0", "types=2", 10_000),
        ("--types 2 --max-games 50", "types=2, error=0.01", 50),
        ("--prior 1,1,1", "types=3", 100_000),
    ],
)
def test_compare_keeps_its_errors_and_cap_or_says_that_it_does_not(lewis, options, game, cap):
    done = lewis("compare", "--agent=q-learning", "--runs=2", "--json", *options.split())
    (row,) = json.loads(done.stdout)["results"]
    assert (row["game"], row["max_games"]) == (game, cap)
    assert ("no errors and a cap of 100,000" in done.stderr) == ("prior" in options)


def test_the_commands_own_defaults_give_way_to_a_folders(lewis):
    command = ["compare", "--agent=q-learning", "--out=out", "--json"]
    first = lewis(*command, "--max-games=77", "--hold=3", "--no-relabel", "--runs=4")
    (before,), (after,) = (json.loads(done.stdout)["results"] for done in (first, lewis(*command)))
    assert before == after and (after["max_games"], after["hold"], after["runs"]) == (77, 3, 4)


def test_compare_shows_a_rules_row_before_slower_learners_begin(lewis, monkeypatch):
    play = experiments.play_chunk

    def announced(setting, *arguments, **keywords):
        print(f"playing {setting.lineup.label}", file=sys.stderr)
        return play(setting, *arguments, **keywords)

    monkeypatch.setattr(experiments, "play_chunk", announced)
    agents = ["--agent=support:WinStay", "--agent=q-learning"]
    done = lewis("compare", *agents, "--runs=2", "--max-games=99", "--workers=1", "--json")
    assert len(json.loads(done.stdout)["results"]) == 2
    assert done.stderr.index("q-learning: runs 2; failures") < done.stderr.index("playing support")
    assert "support:WinStay: runs 2; failures" in done.stderr


def test_help_fits_80_columns_with_whole_words_and_summaries(lewis, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    commands = {name: each.help for name, each in app.commands.items()}
    overview = lewis("--help").stdout
    for name, about in commands.items():
        assert about.splitlines()[0] in overview
        text = lewis(name, "--help").stdout
        assert max(map(len, text.splitlines())) <= 80 and not re.search(r"\w-\n", text)


def test_on_a_terminal_lines_break_between_words(lewis, monkeypatch):
    command = ["run", "--agent=q-learning", "--error=0.01", "--seed=0", "--max-games=50"]
    caption = lewis(*command).stdout.split("\n\n")[0]
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = lewis(*command).stdout
    assert max(map(len, shown.splitlines())) <= 80 < len(caption)
    assert shown.split("\n\n")[0].split() == caption.split()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    refused = lewis("run", "--typos=3")
    assert refused.returncode == 2 and "--types" in refused.stderr
    assert max(map(len, refused.stderr.splitlines())) <= 80


def test_compare_plays_the_papers_rules_and_stable_baselines3(lewis, tmp_path):
    done = lewis("compare", "--max-games=64", "--hold=0", "--runs=1", "--workers=1")
    rows = done.stdout.split("\n\n")[1].splitlines()[2:]
    assert sorted(row.split()[0] for row in rows) == sorted(PAPER_RULES + SB3_LEARNERS)
    assert done.stdout.startswith("types=3, error=0.01; criterion policy")
    assert (tmp_path / "lewis-compare.png").stat().st_size > 10_000


def test_compare_without_the_extra_says_how_to_add_it(lewis, monkeypatch, tmp_path):
    monkeypatch.setattr(sb3, "installed", lambda: False)
    (tmp_path / "lewis-compare.png").write_text("an earlier figure")
    done = lewis("compare", "--runs=5")
    assert (
        done.returncode == 0 and '".[sb3]"' in done.stdout and "lewis-compare-2.png" in done.stderr
    )
    assert (tmp_path / "lewis-compare.png").read_text() == "an earlier figure"


def test_agents_lists_every_learner(lewis):
    text = lewis("agents").stdout
    assert {*TABLE_RULES, *SB3_LEARNERS} <= set(text.split())
    assert text.count("\n") < 24 and max(map(len, text.splitlines())) <= 80
    details = lewis("agents", "Q_Learning").stdout
    assert "    rate=0.1\n" in details and "Eq. 5" in details
    assert json.loads(lewis("agents", "roth-erev", "--json").stdout)["parameters"]["floor"] == 0


def test_theory_alone_and_beside_a_measurement(lewis):
    prior = "--prior=1,2,3,4,5,6,7,8"
    assert json.loads(lewis("theory", prior, "--json").stdout)["expected_games"] == pytest.approx(
        RAMP_GAMES
    )
    assert "sampled" in lewis("theory", "--prior", ",".join(map(str, range(1, 30)))).stdout
    assert "2,043.4" in lewis("run", "--agent=roth-erev:initial=0", prior).stdout
    assert "theory" not in lewis("run", "--agent=roth-erev:initial=0", prior, "--error=0.01").stdout


def test_sweep_report_replay_and_evolve(lewis, tmp_path):
    (tmp_path / "a.toml").write_text(
        'seed = 0\n[game]\ntypes = [2, 3]\n[[learner]]\nagent = "roth-erev"'
    )
    assert "2 settings and 200 runs" in lewis("sweep", "a.toml", "--dry-run").stdout
    assert len(json.loads(lewis("sweep", "a.toml", "--out=out", "--json").stdout)["results"]) == 2
    assert lewis("report", "out").stdout.strip().endswith("report.html")
    assert "1: roth-erev on types=3" in lewis("replay", "out").stderr
    assert "no convention" in lewis("replay", "out", "--setting=1", "--figure=run.pdf").stdout
    done = lewis("evolve", "--types=2", "--starts=20", "--seed=0", "--json", "--figure=phase.png")
    assert json.loads(done.stdout)["basins"]["signaling system"]["value"] == 1
    assert (tmp_path / "run.pdf").exists() and (tmp_path / "phase.png").exists()


def test_the_quick_paper(lewis, tmp_path):
    done = lewis("paper", "--quick", "--out=paper")
    claim = "With 1 % errors, almost as good as theory without errors: Roth-Erev"
    assert f"does not hold: {claim} as written" in done.stdout
    assert f"holds: {claim} with a floor" in done.stdout
    for name in ("2", "3", "4", "6", "8", "9", "softmax", "decay", "optimism", "others"):
        assert all((tmp_path / f"paper/figure-{name}.{kind}").exists() for kind in ("png", "pdf"))
    assert (tmp_path / "paper/index.html").read_text().count('src="data:image/png') == 10


def test_figure_6_alone_and_in_full_gives_the_papers_regression(lewis, tmp_path):
    done = lewis("paper", "--figure=6", "--out=paper")
    assert "holds: Regression gives 1.24 N^3.09" in done.stdout
    assert [path.name for path in tmp_path.glob("paper/*.png")] == ["figure-6.png"]
    rows = list(csv.DictReader((tmp_path / "paper/figure-6.csv").read_text().splitlines()))
    sizes, means = np.log([[float(row[key]) for row in rows] for key in ("value", "mean_capped")])
    exponent, intercept = np.polyfit(sizes, means, 1)
    assert (
        f"factor {np.exp(intercept):.2f} " in done.stdout
        and f"exponent {exponent:.3f} " in done.stdout
    )


def test_verdicts():
    found = [verdict(Interval(1, 0.9, 1.1), *bounds) for bounds in [(0.8, 1.2), (1, 2), (1.2, 2)]]
    assert found == ["holds", "undecided", "does not hold"]


def test_a_wheel_built_from_a_git_url_runs_the_main_job_elsewhere(tmp_path, monkeypatch):
    origin, site = tmp_path / "origin", tmp_path / "site"
    for name in ("lewis_env", "agents", "lewis_harness"):
        shutil.copytree(ROOT / name, origin / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, origin)
    for step in (["init"], ["add", "."], ["commit", "-m", "A copy"]):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *step], cwd=origin, check=True, capture_output=True)
    pip, offline = (
        [sys.executable, "-m", "pip", "-q"],
        ["--no-index", "--no-deps", "--no-build-isolation"],
    )
    subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, f"git+{origin.as_uri()}"], check=True)
    subprocess.run(
        [*pip, "install", *offline, "--target", site, *tmp_path.glob("*.whl")], check=True
    )
    shutil.rmtree(origin)
    packages = ["lewis_agents", "lewis_env", "lewis_harness"]
    assert sorted(path.parent.name for path in site.glob("*/py.typed")) == packages
    assert not (site / "agents").exists()
    monkeypatch.setenv("PYTHONPATH", str(site))
    command = [site / "bin/lewis", "compare", "--agent=q-learning", "--seed=0"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "q-learning" in done.stdout and (tmp_path / "lewis-compare.png").exists()
    assert list(site.glob("lewis_harness/engine/__pycache__/*.nbc")), "the checkout ran instead"


@pytest.mark.parametrize(
    ("words", "relabel"),
    [
        ("--relabel", True),
        ("--no-relabel", False),
        ("--relabel no", False),
        ("--No_Relabel", False),
    ],
)
def test_a_yes_or_no_option_in_each_spelling(lewis, words, relabel):
    assert lewis("run", "--agent=q-learning", *words.split(), "--runs=2", "--out=o").returncode == 0
    assert load("o")[0].options.relabel is relabel


def test_a_yes_and_a_no_are_refused_and_the_version_is_told(lewis):
    assert "given once" in lewis("run", "--agent=q-learning", "--relabel", "--no-relabel").stderr
    assert version("lewis-env") in lewis("--version").stdout
