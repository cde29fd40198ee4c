"""Catteeuw and Manderick's experiments: played, drawn and judged."""

from collections.abc import Sequence
from pathlib import Path

from lewis_env.checks import one_of
from lewis_harness.experiments import manifest_of, run_settings
from lewis_harness.jobs.learners import lineup
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.setting import Setting
from lewis_harness.paper.claims import Claim, claims, claims_table
from lewis_harness.paper.design import FIGURES, MAX_GAMES, QUICK_RUNS
from lewis_harness.paper.evidence import Evidence, Measured
from lewis_harness.paper.plots import DRAWINGS
from lewis_harness.reports.formats import as_csv
from lewis_harness.reports.pages import Page
from lewis_harness.results.parquet import write_text

__all__ = ["Claim", "reproduce"]


def reproduce(
    out: str | Path,
    figures: Sequence[str | int] | None = None,
    *,
    quick: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> list[Claim]:
    """Write the runs, each figure (PNG, PDF, CSV), `claims.md` and `index.html` to `out`.

    `figures` names some of 2, 3, 4, 6, 8, 9, softmax, decay, optimism and others. `quick` plays 50
    runs of each setting. Runs that `out` already holds are used again, and so is its
    seed; in a new folder that is 0 by default.
    """
    asked = [one_of("figure", name, FIGURES) for name in figures or FIGURES]
    names, out = [name for name in FIGURES if name in asked], Path(out)
    seed = manifest_of(out).get("seed", 0) if seed is None else seed
    options = Options(max_games=MAX_GAMES, seed=seed)
    runs = {
        point: QUICK_RUNS if quick else series.runs
        for name in names
        for series in FIGURES[name].values()
        for point in series.points
    }
    settings = [Setting(game, lineup(spec), options, runs[spec, game]) for spec, game in runs]
    study = (
        run_settings(settings, workers, scheduler, out, progress, partial_job=True) if runs else []
    )
    results = dict(zip(runs, study, strict=True))
    evidence = {
        name: {
            key: Measured(series, [results[point] for point in series.points])
            for key, series in FIGURES[name].items()
        }
        for name in names
    }
    found = claims(evidence)
    out.mkdir(parents=True, exist_ok=True)
    page = Page("The Limits and Robustness of Reinforcement Learning in Lewis Signaling Games")
    counts = (
        f"Quick version: {QUICK_RUNS} runs of each" if quick else "The paper's run counts for each"
    )
    page.paragraph(
        f"Catteeuw and Manderick's experiments, played again. {counts} setting, a cap of "
        f"{MAX_GAMES:,} games, and seed {seed}."
    )
    if found:
        page.heading("Claims")
        page.table(claims_table(found))
        write_text(out / "claims.md", claims_table(found).markdown())
    for name in names:
        _add_figure(page, out, name, evidence[name])
    write_text(out / "index.html", page.html())
    return found


def _add_figure(page: Page, out: Path, name: str, evidence: Evidence) -> None:
    draw, title, caption = DRAWINGS[name]
    picture = draw(evidence)
    page.heading(title)
    (out / f"figure-{name}.png").write_bytes(page.figure(picture, title))
    picture.savefig(out / f"figure-{name}.pdf")
    page.paragraph(caption)
    rows = [
        {"series": measured.series.name, "parameter": measured.series.parameter, "value": value}
        | row
        for measured in evidence.values()
        for value, row in zip(measured.series.values, measured.summaries, strict=True)
    ]
    if rows:
        write_text(out / f"figure-{name}.csv", as_csv(rows))
