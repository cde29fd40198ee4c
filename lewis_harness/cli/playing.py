"""The commands that play."""

import secrets
import shutil
import sys
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from lewis_env.checks import InputError
from lewis_env.games.building import make_game, two_player_game
from lewis_harness import experiments
from lewis_harness.cli import arguments
from lewis_harness.cli.arguments import Json, Keyword, check_spec, print_json, single, taking
from lewis_harness.reports.tables import Table
from lewis_harness.results import intervals
from lewis_harness.results.study import RunError, Study

SMALL_GAME = {"types": 3, "error": 0.01}
SMALL_CAP = 10_000
MAX_PRINTED_ROWS = 60
Given = dict[str, Any]
Relabel = Annotated[
    bool,
    typer.Option(help="Give the responses random labels in each run; off for pretrained agents."),
]
Figure = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the figure here.")]
_SPEC = "name:key=value,…, package.module:attribute or file.py:attribute."


def _spec_option(help: str) -> Any:
    return typer.Option(metavar="SPEC", help=help)


@taking(game=arguments.GAME | arguments.WIRING, options=arguments.RUNS)
def run(
    game: Given,
    options: Given,
    agent: Annotated[list[str] | None, _spec_option(f"The learner in every role: {_SPEC}")] = None,
    sender: Annotated[list[str] | None, _spec_option("The sender's learner.")] = None,
    receiver: Annotated[list[str] | None, _spec_option("The receiver's learner.")] = None,
    relay: Annotated[list[str] | None, _spec_option("The relays' learner.")] = None,
    relabel: Relabel = True,
    figure: Figure = None,
    as_json: Json = False,
) -> None:
    """Play one sender with one receiver; by default 100 runs of at most 100,000 games."""
    given = {"agent": agent, "sender": sender, "receiver": receiver, "relay": relay}
    roles: Given = {role: single(role, specs) for role, specs in given.items()}
    figure = figure and _figure_path(figure)
    with arguments.output_to_stderr():
        for role, spec in roles.items():
            check_spec(role, spec)
        results = experiments.simulate(make_game(**game), relabel=relabel, **roles, **options)
    study = Study([results.description], lambda _: results)
    print_json(results.summary()) if as_json else show(study.table())
    if figure:
        _save(study, figure)


@taking(game=arguments.GAME | arguments.WIRING, options=arguments.RUNS)
def compare(
    game: Given,
    options: Given,
    agent: Annotated[list[str] | None, _spec_option(f"A learner; repeat it. {_SPEC}")] = None,
    relabel: Relabel = True,
    figure: Figure = None,
    as_json: Json = False,
) -> None:
    """Compare learners in a table and a figure.

    By default they are the paper's rules and Stable-Baselines3's PPO, A2C and DQN. Without game
    options the game has 3 types and 1 % errors, and the cap is 10,000 games; else it is 100,000.
    """
    figure = figure and _figure_path(figure)
    if not game:
        game, options = SMALL_GAME, {"max_games": SMALL_CAP} | options

    def work() -> Study:
        for spec in agent or ():
            check_spec("agent", spec)
        return experiments.compare(make_game(**game), agent or None, relabel=relabel, **options)

    study = _study_of(work)
    _print_study(study, as_json)
    if figure is None and "out" in options:
        figure = Path(options["out"]) / "convergence.png"
    if figure or not as_json:
        _save(study, figure or _unused_name())
    _end(study)


@taking(work=arguments.WORK)
def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml")],
    work: Given,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where results go.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it and show its size.")] = False,
    as_json: Json = False,
) -> None:
    """Play a grid of games, learners and parameters. The same command goes on after a break."""
    if dry_run:
        with arguments.output_to_stderr():
            size = experiments.sweep(file, out, dry_run=True)
        return print_json(size._asdict()) if as_json else print(size)
    if out is None:
        raise InputError("out is missing: give the folder that the results go to")
    study = _study_of(lambda: experiments.sweep(file, out, **work))
    if as_json or len(study) <= MAX_PRINTED_ROWS:
        _print_study(study, as_json)
    print(f"{len(study):,} settings are in {out}. Next: lewis report {out}", file=sys.stderr)
    _end(study)


@taking(work=arguments.WORK | {"seed": Keyword("S", "The seed. [default: 0]")})
def paper(
    work: Given,
    quick: Annotated[bool, typer.Option("--quick", help="Play few runs.")] = False,
    figure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only 2, 3, 4, 6, 8, 9, softmax, decay, optimism or others."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where all goes.")] = Path("lewis-paper"),
) -> None:
    """Play the paper's experiments, draw its figures, and judge its claims."""
    from lewis_harness.paper import reproduce

    for claim in reproduce(out, figure or None, quick=quick, **work):
        print(f"{claim.verdict}: {claim.says} ({claim.place})\n    {claim.measured}")
    print(f"The page is {out / 'index.html'}", file=sys.stderr)


@taking(
    game=arguments.GAME,
    options=arguments.SEED
    | {
        "starts": Keyword("N", "Random starts. [default: 1000]"),
        "generations": Keyword("N", "Generations, or continuous time. [default: 2000]"),
        "mutation": Keyword("P", "The share of offspring with a random strategy."),
    },
)
def evolve(
    game: Given,
    options: Given,
    continuous: Annotated[bool, typer.Option("--continuous", help="Continuous time.")] = False,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="N = 2: the phase portrait.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure the basins of the two-population replicator dynamics."""
    from lewis_env import evolution

    built, options = two_player_game(None, game), {"seed": secrets.randbits(32)} | options
    if figure:
        from lewis_harness.diagrams import phase_portrait

        phase_portrait(built).savefig(_figure_path(figure))
    kinds = evolution.evolve(built, continuous=continuous, **options).kinds
    basins = {kind: intervals.share(n, len(kinds)) for kind, n in Counter(kinds).most_common()}
    if as_json:
        shares = {kind: share._asdict() for kind, share in basins.items()}
        return print_json({"starts": len(kinds), "seed": options["seed"], "basins": shares})
    rows = [[kind, "{:.1%} ({:.1%}–{:.1%})".format(*share)] for kind, share in basins.items()]
    caption = f"{len(kinds):,} starts; seed {options['seed']}; intervals are 95 %"
    show(Table(["end", "share of starts"], rows, caption))


def show(table: Table) -> None:
    """A table too wide for the terminal is continued below."""
    print(table.text(shutil.get_terminal_size().columns) if sys.stdout.isatty() else table.text())


def _study_of(work: Callable[[], Study]) -> Study:
    try:
        with arguments.output_to_stderr():
            return work()
    except RunError as error:
        return error.study


def _print_study(study: Study, as_json: bool) -> None:
    if as_json:
        problems = [problem._asdict() for problem in study.problems]
        print_json({"results": study.summaries, "problems": problems, "notes": study.notes})
    else:
        show(study.table())


def _end(study: Study) -> None:
    refusals = [problem.error.startswith("InputError") for problem in study.problems]
    for problem, refused in zip(study.problems, refusals, strict=True):
        print(f"{'' if refused else problem.trace}Error: {problem}", file=sys.stderr)
    if study.problems:
        raise typer.Exit(2 if all(refusals) else 1)


def _figure_path(path: Path) -> Path:
    from lewis_harness.drawing import checked_path

    return checked_path("figure", path)


def _unused_name() -> Path:
    names = (Path(f"lewis-compare{f'-{n}' if n > 1 else ''}.png") for n in count(1))
    return next(name for name in names if not name.exists())


def _save(study: Study, path: Path) -> None:
    from lewis_harness.reports.plots import MAX_LINES, convergence, learning_curves

    shown = sorted(study, key=lambda results: results.games.mean())[:MAX_LINES]
    if any(results.threshold is not None for results in shown):
        convergence(shown).savefig(path)
    elif shown and shown[0].options.checkpoints:
        learning_curves(shown).savefig(path)
    else:
        return print("No figure: there is no convention or checkpoint to draw.", file=sys.stderr)
    print(f"The figure is {path}", file=sys.stderr)
