"""The commands that list, predict, and read saved results."""

import inspect
import math
from pathlib import Path
from typing import Any

import click

from lewis_env.checks import InputError, one_of, whole_number
from lewis_env.games.building import two_player_game
from lewis_env.protocol import for_role
from lewis_env.specs import make_learner, registered
from lewis_harness.cli import arguments, parsing
from lewis_harness.cli.arguments import JSON, Given, Keyword, command, path
from lewis_harness.cli.output import learners_printing, print_json, say, show
from lewis_harness.jobs.labels import describe_game
from lewis_harness.jobs.learners import profile
from lewis_harness.reports.formats import Table
from lewis_harness.reports.tables import marked

_FOLDER = click.Argument(["folder"], type=Path, metavar="DIR")
CHANCES = (0.1, 0.5, 0.9, 0.99)


@command(click.Argument(["name"], required=False), JSON)
def agents(name: str | None, as_json: bool) -> None:
    """List the learners, or describe one.

    With a name it shows the learner's parameters, their defaults, and its source.
    """
    entries = registered()
    names = sorted(entries) if name is None else [one_of("learner", name, sorted(entries))]
    with learners_printing():
        listed = [_described(each, entries[each][0]) for each in names]
    if as_json:
        return print_json(listed if name is None else listed[0])
    say(_overview(listed) if name is None else _details(listed[0]))
    if any(about["uses_reveal"] for about in listed):
        say("† sees the whole game after it ends.")


@command(
    JSON,
    game=arguments.PRIOR,
    options={
        "chance": Keyword(
            "P,…", "Chances of a convention. [default: 0.1,0.5,0.9,0.99]", parsing.array
        )
    },
)
def theory(game: Given, options: Given, as_json: bool) -> None:
    """Predict the games to a convention, without errors.

    The theory is that of win-stay/lose-inaction.
    """
    from lewis_env import theory

    built, chances = two_player_game(None, game), options.get("chance", CHANCES)
    chances = [chances] if isinstance(chances, str) else chances
    quantiles, sd = theory.quantiles(built, chances), theory.sd_games(built)
    mean = theory.expected_games(built)
    bounded = built.signals == built.types and built.prior.min() > 0
    bounds = theory.bounds(built) if bounded else (None, None)
    if as_json:
        spread = [
            {"chance": chance, "games": games.value, "standard_error": games.error}
            for chance, games in zip(chances, quantiles, strict=True)
        ]
        return print_json(
            {"expected_games": mean, "sd": sd.value, "sd_standard_error": sd.error}
            | {"lower_bound": bounds[0], "upper_bound": bounds[1], "quantiles": spread}
        )

    def row(name: str, estimate: theory.Estimate, digits: int) -> list[str]:
        how = "exact" if estimate.exact else f"sampled, standard error {estimate.error:,.1f}"
        return [name, how, f"{estimate.value:,.{digits if estimate.exact else 0}f}"]

    rows = [row("mean", theory.Estimate(mean), 4), row("standard deviation", sd, 4)]
    for chance, games in zip(chances, quantiles, strict=True):
        rows.append(row(f"for a {100 * chance:g} % chance of a convention", games, 0))
    for side, bound in zip(("lower", "upper"), bounds, strict=True):
        if bound:
            rows.append(row(f"the paper's {side} bound on the mean", theory.Estimate(bound), 4))
    caption = f"win-stay/lose-inaction on {describe_game(built)}"
    show(Table(["", "", "games"], rows, caption, names=2))


@command(
    _FOLDER,
    options={
        "out": path("DIR", "Where they go. [default: that folder]"),
        "columns": Keyword(
            "NAME,…",
            "The tables' columns, by their titles or as swept parameters.",
            lambda text: [name.strip() for name in text.split(",")],
        ),
    },
)
def report(folder: Path, options: Given) -> None:
    """Write a page and tables from saved results.

    DIR is a folder of results. The page is HTML, and the tables are CSV, Markdown and LaTeX.
    """
    from lewis_harness import reporting

    print(reporting.report(folder, **options))


@command(
    _FOLDER,
    options={
        "run": Keyword("K", "The run's index. [default: the first that failed, or 0]"),
        "setting": Keyword("K", "The setting's position, if there are several."),
    },
    files=arguments.FIGURE
    | {"animation": path("FILE", "Write a GIF."), "page": path("FILE", "Write an HTML page.")},
)
def replay(folder: Path, options: Given, files: Given) -> None:
    """Play one saved run again, and show how it ended.

    DIR is a folder of results.
    """
    from lewis_harness.drawing import checked_path
    from lewis_harness.results.store import load

    figure = checked_path("figure", files["figure"]) if "figure" in files else None
    for key, suffix in [("animation", ".gif"), ("page", ".html")]:
        if key in files:
            checked_path(key, files[key], (suffix,))
    study = load(folder)
    if "setting" not in options and len(study) != 1:
        names = (
            f"\n  {i}: {d['learner']} on {d['game']}" for i, d in enumerate(study.descriptions)
        )
        raise InputError(f"--setting must be one of:{''.join(names) or ' none yet'}")
    results = study[whole_number("--setting", options.get("setting", 0), 0, len(study) - 1)]
    with learners_printing():
        found = results.replay(options.get("run", int(results.converged.argmin())))
    say(found.story)
    for table in found.tables():
        say("")
        show(table)
    if "page" in files:
        found.write_page(files["page"])
    if figure:
        found.draw().savefig(figure)
    if "animation" in files:
        found.animate(files["animation"])


def _overview(listed: list[dict[str, Any]]) -> str:
    """The names in columns, within 80 characters."""
    lines = []
    for title, is_rule in [("Table rules", True), ("Other learners", False)]:
        names = [marked(a["name"], a["uses_reveal"]) for a in listed if a["table_rule"] == is_rule]
        width = max(map(len, names), default=0) + 2
        rows = math.ceil(len(names) / max(1, 78 // width))
        lines.append(f"{title}:")
        for row in range(rows):
            lines.append("  " + "".join(name.ljust(width) for name in names[row::rows]).rstrip())
    return "\n".join([*lines, "", "lewis agents NAME shows one's parameters and source."])


def _details(about: dict[str, Any]) -> str:
    lines = [marked(about["name"], about["uses_reveal"]), about["summary"]]
    lines.append(f"Source: {about['source']}")
    if about["parameters"]:
        lines.append(f"Parameters, as in {about['name']}:key=value,key=value")
        lines += [f"    {key}={value}" for key, value in about["parameters"].items()]
    return "\n".join(filter(None, lines))


def _described(name: str, entry: Any) -> dict[str, Any]:
    package = f"the package {entry.dist.name}"
    about = {
        "name": name,
        "parameters": {},
        "table_rule": False,
        "uses_reveal": False,
        "source": package,
    }
    try:
        learner = make_learner(name)
    except Exception as error:  # one broken package must not hide the others
        return about | {"summary": f"Cannot be loaded: {error}."}
    if hasattr(learner, "with_parameters"):
        parameters = learner.parameters()
    else:
        extra = list(inspect.signature(learner).parameters.values())[3:]
        parameters = {p.name: p.default for p in extra if p.default is not p.empty}
    sides = [profile(for_role(learner, role)) for role in ("sender", "receiver")]
    plain = (bool, int, float, str, list, dict, type(None))
    summary = getattr(learner, "summary", "") or (learner.__doc__ or "").strip().split("\n")[0]
    return about | {
        "parameters": {k: v if isinstance(v, plain) else repr(v) for k, v in parameters.items()},
        "table_rule": all(side.rule is not None for side in sides),
        "uses_reveal": any(side.uses_reveal for side in sides),
        "source": getattr(learner, "source", "") or package,
        "summary": summary,
    }
