"""The commands that list, predict, and read saved results."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from lewis_env.checks import InputError, whole_number
from lewis_env.games.building import two_player_game
from lewis_env.protocol import for_role
from lewis_env.specs import make_learner, registered
from lewis_harness.cli import arguments
from lewis_harness.cli.arguments import Json, Keyword, print_json, taking
from lewis_harness.cli.playing import Figure, Given, show
from lewis_harness.jobs.labels import describe_game
from lewis_harness.jobs.learners import profile
from lewis_harness.reports.tables import Table

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of results.")]
CHANCES = (0.1, 0.5, 0.9, 0.99)


def agents(as_json: Json = False) -> None:
    """List the learners, with their parameters, defaults and sources."""
    with arguments.output_to_stderr():
        listed = [_described(name, entries[0]) for name, entries in sorted(registered().items())]
    if as_json:
        return print_json(listed)
    for about in listed:
        keys = ",".join(f"{key}={value}" for key, value in about["parameters"].items())
        print(f"{about['name']}:{keys}".removesuffix(":") + " †" * about["uses_reveal"])
        print(
            f"    {about['summary']}\n" * bool(about["summary"]) + f"    Source: {about['source']}"
        )
    print("\n† sees the whole game after it ends.")


@taking(
    game=arguments.PRIOR,
    options={
        "chance": Keyword(
            "P,…", "Chances of a convention. [default: 0.1,0.5,0.9,0.99]", arguments.numbers
        )
    },
)
def theory(game: Given, options: Given, as_json: Json = False) -> None:
    """Predict the games that win-stay/lose-inaction needs without errors."""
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
        rows += (
            [row(f"the paper's {side} bound on the mean", theory.Estimate(bound), 4)]
            if bound
            else []
        )
    caption = f"win-stay/lose-inaction on {describe_game(built)}"
    show(Table(["", "", "games"], rows, caption, names=2))


def report(
    folder: Folder,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: that folder]")] = None,
) -> None:
    """Write one HTML page, and CSV, Markdown and LaTeX tables, from saved results."""
    from lewis_harness import reporting

    print(reporting.report(folder, out))


@taking(
    options={
        "run": Keyword("K", "The run's index. [default: the first that failed, or 0]"),
        "setting": Keyword("K", "The setting's position, if there are several."),
    }
)
def replay(
    folder: Folder,
    options: Given,
    figure: Figure = None,
    animation: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a GIF.")] = None,
) -> None:
    """Play one saved run again, say how it ended, and draw it."""
    from lewis_harness.drawing import checked_path
    from lewis_harness.results.store import load

    figure, study = figure and checked_path("figure", figure), load(folder)
    if "setting" not in options and len(study) != 1:
        names = (
            f"\n  {i}: {d['learner']} on {d['game']}" for i, d in enumerate(study.descriptions)
        )
        raise InputError(f"--setting must be one of:{''.join(names) or ' none yet'}")
    results = study[whole_number("--setting", options.get("setting", 0), 0, len(study) - 1)]
    found = results.replay(options.get("run", int(results.converged.argmin())))
    print(found)
    if figure:
        found.draw().savefig(figure)
    if animation:
        found.animate(animation)


def _described(name: str, entry: Any) -> dict[str, Any]:
    package = f"the package {entry.dist.name}"
    about = {"name": name, "parameters": {}, "uses_reveal": False, "source": package}
    try:
        learner = make_learner(name)
    except Exception as error:  # one broken package must not hide the others
        return about | {"summary": f"Cannot be loaded: {error}."}
    if hasattr(learner, "with_parameters"):
        parameters = learner.parameters()
    else:
        extra = list(inspect.signature(learner).parameters.values())[3:]
        parameters = {p.name: p.default for p in extra if p.default is not p.empty}
    plain = (bool, int, float, str, list, dict, type(None))
    summary = getattr(learner, "summary", "") or (learner.__doc__ or "").strip().split("\n")[0]
    return about | {
        "parameters": {k: v if isinstance(v, plain) else repr(v) for k, v in parameters.items()},
        "uses_reveal": any(
            profile(for_role(learner, role)).uses_reveal for role in ("sender", "receiver")
        ),
        "source": getattr(learner, "source", "") or package,
        "summary": summary,
    }
