"""Tables with chosen columns, and LaTeX that compiles."""

import re
import shutil
import string
import subprocess

import pytest

from lewis_env import Game, InputError
from lewis_harness import compare, report, sweep
from lewis_harness.reports import latex
from lewis_harness.reports.formats import Table
from support import ROOT

HOSTILE = [
    *(r"\input{nowhere}", r"\end{tabular}", "[1pt]", "*star", "a--b,,c", "^^M", "50% & $x_1^2$"),
    *(string.punctuation, "two\n\nlines", "Żółć naïve ß ą", "学习 🎲 ж", "ε-greedy α=1 → Σ"),
]
GRID = {
    "game": {"types": [2, 3]},
    "learner": {"agent": "q-learning", "rate": [0.1, 0.5]},
    "runs": 5,
    "seed": 0,
}


def our_symbols():
    """Those in the code that makes tables, their labels and their notes."""
    files = ["reports/tables.py", "jobs/labels.py", "jobs/learners.py", "results/runs.py"]
    files += ["results/measures.py", "results/comparisons.py"]
    code = "".join((ROOT / "lewis_harness" / file).read_text(encoding="utf-8") for file in files)
    return sorted(character for character in set(code) if not character.isascii())


def test_columns_are_chosen_and_rows_stay_told_apart():
    study = sweep(GRID, workers=1)
    table = study.table(["types", "rate", "mean_games", "if converged"])
    assert table.header == ["learner", "types", "rate", "mean games", "if converged"]
    for row in table.rows:
        (results,) = study.select(row[0], f"types={row[1]}")
        assert row[0].endswith(row[2]) and row[3].startswith(f"{results.games.mean():,.0f} (")
    assert study.table("rate").header == ["learner", "game", "rate"]
    passing = study.table("success")
    assert {row[-1] for row in passing.rows} == {"–"} and "stopped on passing" in passing.text()
    with pytest.raises(InputError, match="Did you mean 'failures'"):
        study.table(["failure"])


def test_a_bare_table_is_booktabs():
    table = Table(["name", "gap"], [["a-1", "-1 (-2 to +3)"]], "caption", ["note"])
    assert table.latex(bare=True).splitlines() == [
        *(r"\begin{tabular}{lr}", r"\toprule", r"name & gap \\", r"\midrule"),
        *(r"a-1 & $-$1 ($-$2 to +3) \\", r"\bottomrule", r"\end{tabular}"),
    ]


def test_every_symbol_of_ours_has_a_command():
    assert "θ" in our_symbols() and "U+" not in latex.escape("".join(our_symbols()))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
@pytest.mark.filterwarnings("ignore:Glyph")  # of the figures on the page
@pytest.mark.parametrize("encoding", ["OT1", "T1"])
def test_tables_compile_with_hostile_names(tmp_path, encoding):
    learners = dict.fromkeys(HOSTILE, "q-learning") | {"slow": "roth-erev"}
    study = compare(Game(3, name="#1 {game"), learners, runs=5, max_games=300, seed=0, workers=1)
    report(study, tmp_path, columns=["failures", "mean games"])
    characters = [
        *our_symbols(),
        *map(chr, [*range(32, 400), *range(0x391, 0x3CA)]),
        *latex._COMMANDS,
    ]
    tables = [study.table(), study.difference("slow", HOSTILE[:2], ["games", "success"]).table()]
    tables.append(Table(["[a", "b"], [[each, each] for each in characters], "[", ["}"]))
    (tmp_path / "page.tex").write_text(
        rf"\documentclass{{article}}\usepackage[{encoding}]{{fontenc}}"
        r"\usepackage{booktabs,graphicx}\begin{document}"
        "\\input{summary}\n\n\\input{differences}\n\n"
        + "\n".join(table.latex() for table in tables)
        + r"\end{document}",
        encoding="ascii",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "page"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    assert ended.returncode == 0, ended.stdout[-2000:].decode(errors="replace")
    log = (tmp_path / "page.log").read_text(errors="replace")
    assert "Missing character" not in log and "Overfull \\vbox" not in log
    assert all(float(points) < 50 for points in re.findall(r"([\d.]+)pt too wide", log))
