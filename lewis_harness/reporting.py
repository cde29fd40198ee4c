"""A study as one HTML page, and as CSV, Markdown and LaTeX."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from lewis_env.checks import InputError
from lewis_harness.drawing import Picture
from lewis_harness.reports import plots
from lewis_harness.reports.formats import Table, as_csv
from lewis_harness.reports.grids import along, figures_of, heat_map
from lewis_harness.reports.pages import Page
from lewis_harness.reports.tables import Summary, differences_table
from lewis_harness.results import comparisons, parameters
from lewis_harness.results.manifest import read_manifest
from lewis_harness.results.measures import CURVES
from lewis_harness.results.parquet import write_text
from lewis_harness.results.store import load
from lewis_harness.results.study import Names, Study

MAX_FIGURES = 12  # of each kind
MAX_LINES = 14
COMPARED_RATES = ("held_out_success", "topographic_similarity", "long_run_success")


def report(
    source: str | Path | Study, out: str | Path | None = None, columns: Names | None = None
) -> Path:
    """Write `report.html`, and `summary` and `differences` as `.csv`, `.md` and `.tex`.

    Held-out success, topographic similarity and long-run success, where learners have them, get
    files of their own, such as `differences_held_out_success.csv`.

    `source` is a folder of results or a `Study`. The files go to `out`, by default that folder.
    `columns` chooses those of the summary's tables; its CSV has all. Returns the page's path.
    """
    if isinstance(source, Study):
        if out is None:
            raise InputError("out must name a folder for the report of a Study")
        study, versions = source, []
    else:
        study, versions = load(source), read_manifest(Path(source))["versions"]
        out = source if out is None else out
    folder, differences = Path(out), study.differences()
    summary, in_games = study.table(columns), differences_table(differences)
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder, "summary", summary, study.summaries)
    _write(folder, "differences", in_games, differences)

    page = Page("Results")
    page.table(summary)
    _add_grids(page, study)
    _add_curves(page, study)
    if differences:
        page.heading("Differences between learners")
        page.table(in_games)
    for measure in COMPARED_RATES:
        _add_differences(page, folder, study, measure)
    for used in versions:
        page.paragraph("Played with " + ", ".join(f"{name} {used[name]}" for name in used) + ".")
    write_text(folder / "report.html", page.html())
    return folder / "report.html"


def _write(folder: Path, name: str, table: Table, rows: list[Summary]) -> None:
    write_text(folder / f"{name}.csv", as_csv(rows))
    write_text(folder / f"{name}.md", table.markdown())
    write_text(folder / f"{name}.tex", table.latex())


def _add_differences(page: Page, folder: Path, study: Study, measure: str) -> None:
    """Of the learners that have the measure, each against the first in its game's table."""
    groups = [
        [index for index in group if study.summaries[index].get(measure) is not None]
        for group in study.by_game().values()
    ]
    count = sum(math.comb(len(group), 2) for group in groups)  # the first is picked after looking
    if not count:
        return
    page.heading(f"Differences in {CURVES[measure].title}")
    pairs = ((study[other], study[group[0]]) for group in groups for other in group[1:])
    asked = comparisons.question([measure], "success", None)
    note = "Each learner is set against the first of its game, with a correction for every pair."
    try:
        found = comparisons.differences(pairs, count, asked, [note])
    except InputError as error:
        page.paragraph(f"There are none: {error}.")
        return
    page.table(table := found.table())
    _write(folder, f"differences_{measure}", table, [row._asdict() for row in found])


def _add_grids(page: Page, study: Study) -> None:
    grids = _grid_figures(study)
    for number, (title, picture) in enumerate(islice(grids, MAX_FIGURES)):
        if number == 0:
            page.heading("Over the grid")
        page.figure(picture, title)
    if next(grids, None):
        page.paragraph(f"Only the first {MAX_FIGURES} grids are drawn.")


def _grid_figures(study: Study) -> Iterator[tuple[str, Picture]]:
    """The last two parameters of a grid span a map; each value of any others gets its own."""
    families: dict[tuple[str, frozenset[str]], list[int]] = {}
    for index, about in enumerate(study.descriptions):
        given = frozenset(parameters.given_keys(about))
        families.setdefault((about["family"], given), []).append(index)
    everywhere = parameters.swept(study.descriptions)
    for (family, given), members in families.items():
        axes = list(parameters.swept([study.descriptions[index] for index in members]))[-2:]
        others = [key for key in everywhere if key in given and key not in axes]
        grids: dict[str, list[Summary]] = {}
        for index in members:
            values = (f"{key}={everywhere[key][index]}" for key in others)
            unsaid = [value for value in values if value not in re.split(r"[:,] ?", family)]
            title = ", ".join([family, *unsaid])
            grids.setdefault(title, []).append(study.summaries[index])
        keys = list(map(parameters.column_name, axes))
        for title, rows in grids.items():
            for panels in figures_of(rows):
                if len(keys) == 2:
                    yield title, heat_map(rows, keys[1], keys[0], title, panels)
                elif keys:
                    yield title, along(rows, keys[0], title, panels)


def _add_curves(page: Page, study: Study) -> None:
    by_game = list(study.by_game().values())
    if len(study) <= MAX_LINES and all(len(group) == 1 for group in by_game):
        by_game = [list(range(len(study)))] if by_game else []
    if by_game:
        page.heading("Over time")
    if len(by_game) > MAX_FIGURES or any(len(group) > MAX_LINES for group in by_game):
        page.paragraph(
            f"Drawn: the first {MAX_FIGURES} games, with their {MAX_LINES} best learners."
        )
    for group in by_game[:MAX_FIGURES]:
        shown = [study[index] for index in group[:MAX_LINES]]
        if any(results.threshold is not None for results in shown):
            page.figure(plots.convergence(shown), "share of runs with a convention")
        if shown[0].options.checkpoints:
            page.figure(plots.learning_curves(shown), "learning curves")
