import re
import runpy

import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT, TABLE_RULES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page):
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        ], anchor


def test_every_rule_has_an_equation_and_a_measurement():
    equations, measured = (ROOT / "docs/rules.md").read_text().split("## Measured")
    assert [
        name for name in TABLE_RULES if f"`{name}`" not in equations or f"| {name} " not in measured
    ] == []


@pytest.mark.parametrize(
    ("name", "shows"),
    [
        ("own_agent", "WinStay"),
        ("own_rule", "Patient(patience=12.0)"),
        ("bandit_regret", "ucb1: regret"),
        ("network", "dialect regions"),
        ("relays_and_teams", "scouts and a messenger"),
        ("invention", "Signals in use"),
        ("evolution", "partial pooling"),
    ],
)
def test_an_example_runs(name, shows, capsys):
    runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
    assert shows in capsys.readouterr().out


def test_information_falls_as_interests_diverge():
    bits = [
        mean for mean, _ in runpy.run_path(str(ROOT / "examples/conflicting_interests.py"))["bits"]
    ]
    assert bits[:5] == sorted(bits[:5], reverse=True) and bits[0] > 1.5 and bits[-1] < 0.2


def test_signals_become_honest_as_their_cost_rises():
    example = runpy.run_path(str(ROOT / "examples/costly_signals.py"))
    bits = dict(zip(example["COSTS"], example["mean"], strict=True))
    assert example["stable"] == [1 <= cost <= 3 for cost in bits]
    assert bits[0] < 0.1 < bits[0.6] < 0.6 < bits[1.8] and bits[3.6] < 0.1


def test_the_tutorial_shows_tables_and_figures():
    notebook = NotebookClient(nbformat.read(ROOT / "docs/tutorial.ipynb", 4)).execute()
    shown = [
        kind
        for cell in notebook.cells
        for out in cell.get("outputs", [])
        for kind in out.get("data", [])
    ]
    assert shown.count("text/html") == shown.count("image/png") == 3
