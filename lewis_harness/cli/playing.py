"""The commands that play."""

import secrets
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

import click

from lewis_env.checks import InputError
from lewis_env.games.building import make_game, two_player_game
from lewis_env.games.keywords import ERRORS
from lewis_harness import experiments
from lewis_harness.cli import arguments, parsing
from lewis_harness.cli.arguments import (
    FIGURE,
    JSON,
    Given,
    Keyword,
    check_spec,
    command,
    path,
    repeated,
    switch,
    word,
)
from lewis_harness.cli.output import learners_printing, print_json, remark, say, show
from lewis_harness.jobs.options import Options
from lewis_harness.reports.formats import Table
from lewis_harness.results import intervals
from lewis_harness.results.runs import Results
from lewis_harness.results.study import RunError, Study

SMALL_ERROR = 0.01
SMALL_CAP = 10_000
MAX_PRINTED_ROWS = 60
EARLY_COLUMNS = (
    "runs",
    "failures",
    "mean games",
    "held",
    "sender payoff",
    "receiver payoff",
    "held-out",
    "topsim",
)
_SPEC = "name:key=value,…, package.module:attribute or file.py:attribute."
_ROLES = {
    "agent": word("SPEC", f"The learner in every role: {_SPEC}"),
    "sender": word("SPEC", "The sender's learner."),
    "receiver": word("SPEC", "The receiver's learner."),
    "relay": word("SPEC", "The relays' learner."),
    "asker": word("SPEC", "The asker's learner in a dialogue. [default: the receiver's]"),
}


@command(
    JSON,
    roles=_ROLES,
    game=arguments.ANY_GAME,
    options=arguments.RUNS,
    files=FIGURE,
)
def run(
    roles: Given,
    game: Given,
    options: Given,
    files: Given,
    as_json: bool,
) -> None:
    """Play one sender with one receiver.

    By default these are 100 runs of at most 100,000 games.
    """
    figure = _figure_path(files)
    with learners_printing():
        for role, spec in roles.items():
            check_spec(role, spec)
        results = experiments.simulate(make_game(**game), **roles, **_checked(options))
    study = _alone(results)
    if as_json:
        print_json(results.summary())
    else:
        show(study.table())
    if figure:
        _save(study, figure)


@command(
    repeated("agent", "SPEC", f"A learner; repeat it. {_SPEC}"),
    JSON,
    game=arguments.ANY_GAME,
    options=arguments.RUNS,
    files=FIGURE,
)
def compare(
    game: Given,
    options: Given,
    files: Given,
    agent: Sequence[str],
    as_json: bool,
) -> None:
    """Compare learners in a table and a figure.

    By default they are the paper's rules, and PPO, A2C and DQN. The game has 3 types, 1 % errors
    and a cap of 10,000 games, each until an option changes it. Any other option of the game makes
    one of your own instead, with no errors and a cap of 100,000, as in lewis run. Messages and
    the guessing game have default learners of their own.
    """
    figure = _figure_path(files)

    def work() -> Study:
        for spec in agent:
            check_spec("agent", spec)
        keywords, chosen = _with_small_game(game, options)
        return experiments.compare(
            make_game(**keywords),
            agent or None,
            on_results=_show_row,
            **_checked(chosen),
        )

    study = _study_of(work)
    _print_study(study, as_json)
    if figure is None and "out" in options:
        figure = options["out"] / "convergence.png"
    if figure or not as_json:
        _save(study, figure or _unused_name())
    _end(study)


@command(
    click.Argument(["file"], type=Path, metavar="FILE.toml"),
    switch("dry_run", "Check it and show its size."),
    JSON,
    work={"out": path("DIR", "Where results go.")} | arguments.WORK,
)
def sweep(file: Path, work: Given, dry_run: bool, as_json: bool) -> None:
    """Play a grid of games, learners and parameters.

    The same command goes on after a break. A folder also takes a file with just new settings, or
    with a higher max_games, which plays only the failed runs again.
    """
    if dry_run:
        with learners_printing():
            size = experiments.sweep(file, dry_run=True, **work)
        return print_json(size._asdict()) if as_json else say(str(size))
    if "out" not in work:
        raise InputError("out is missing: give the folder that the results go to")
    study = _study_of(lambda: experiments.sweep(file, **work))
    if as_json or len(study) <= MAX_PRINTED_ROWS:
        _print_study(study, as_json)
    remark(f"{len(study):,} settings are in {work['out']}. Next: lewis report {work['out']}")
    _end(study)


@command(
    switch("quick", "Play few runs."),
    repeated("figure", "NAME", "Only 2, 3, 4, 6, 8, 9, softmax, decay, optimism or others."),
    work=arguments.WORK
    | {
        "seed": Keyword("S", "The seed. [default: the folder's, or 0]"),
        "out": path("DIR", "Where all goes. [default: lewis-paper]"),
    },
)
def paper(work: Given, quick: bool, figure: Sequence[str]) -> None:
    """Reproduce the paper's figures, and judge its claims."""
    from lewis_harness.paper import reproduce

    out = work.pop("out", Path("lewis-paper"))
    for claim in reproduce(out, figure or None, quick=quick, **work):
        say(f"{claim.verdict}: {claim.says} ({claim.place})\n    {claim.measured}")
    remark(f"The page is {out / 'index.html'}")


@command(
    switch("continuous", "Continuous time."),
    JSON,
    game={key: each for key, each in arguments.GAME.items() if key != "transitions"},
    options=arguments.SEED
    | {
        "starts": Keyword("N", "Random starts. [default: 1000]"),
        "generations": Keyword("N", "Generations, or continuous time. [default: 2000]"),
        "mutation": Keyword("P", "The share of offspring with a random strategy.", parsing.number),
    },
    files={"figure": path("FILE", "For two types: the phase portrait.")},
)
def evolve(game: Given, options: Given, files: Given, continuous: bool, as_json: bool) -> None:
    """Measure the basins of the replicator dynamics."""
    from lewis_env import evolution

    built, options = two_player_game(None, game), {"seed": secrets.randbits(32)} | options
    if figure := _figure_path(files):
        from lewis_harness.diagrams import phase_portrait

        if options.get("mutation"):
            raise InputError("figure shows the dynamics without mutation; leave one of them out")
        phase_portrait(built).savefig(figure)
    kinds = evolution.evolve(built, continuous=continuous, **options).kinds
    basins = {kind: intervals.share(n, len(kinds)) for kind, n in Counter(kinds).most_common()}
    if as_json:
        shares = {kind: share._asdict() for kind, share in basins.items()}
        return print_json({"starts": len(kinds), "seed": options["seed"], "basins": shares})
    rows = [[kind, "{:.1%} ({:.1%}–{:.1%})".format(*share)] for kind, share in basins.items()]
    caption = f"{len(kinds):,} starts; seed {options['seed']}; intervals are 95 %"
    show(Table(["end", "share of starts"], rows, caption))


def _with_small_game(game: Given, options: Given) -> tuple[Given, Given]:
    """Add the defaults of `lewis compare` to its game and its options."""
    has_errors = not game.keys().isdisjoint(("error", *ERRORS))
    has_cap = "max_games" in options or bool(experiments.manifest_of(options.get("out")))
    if game.keys() <= {"name", "types", "signals", "error", *ERRORS}:
        errors = {} if has_errors else {"error": SMALL_ERROR}
        if errors and game.get("signals") == 1:  # there is no other signal to hear
            errors["signal_error"] = 0
        return game | errors, options if has_cap else options | {"max_games": SMALL_CAP}
    make_game(**game)  # a refusal comes alone
    can_err = game.keys().isdisjoint(arguments.GUESSING)
    defaults = [] if has_errors or not can_err else ["no errors"]
    defaults += [] if has_cap else [f"a cap of {Options.max_games:,} games"]
    if defaults:
        remark(f"This is a game of your own, so it has {' and '.join(defaults)}.")
    return game, options


def _alone(results: Results) -> Study:
    return Study([results.description], lambda _: results)


def _show_row(results: Results) -> None:
    """A row of the table to come. Columns cannot line up before all rows are known."""
    table = _alone(results).table()
    (_, name), *cells = zip(table.header, table.rows[0], strict=True)
    shown = [f"{title} {cell.rstrip(' ‡')}" for title, cell in cells if title in EARLY_COLUMNS]
    remark(f"{name}: {'; '.join(shown)}")


def _study_of(work: Callable[[], Study]) -> Study:
    try:
        with learners_printing():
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
        if not refused:
            sys.stderr.write(problem.trace)
        remark(f"Error: {problem}")
    if study.problems:
        sys.exit(2 if all(refusals) else 1)


def _checked(options: Given) -> Given:
    if options.get("keep") and "out" not in options:
        raise InputError("--keep saves policies in a folder, so it needs --out")
    return options


def _figure_path(files: Given) -> Path | None:
    if "figure" not in files:
        return None
    from lewis_harness.drawing import checked_path

    return checked_path("figure", files["figure"])


def _unused_name() -> Path:
    names = (Path(f"lewis-compare{f'-{n}' if n > 1 else ''}.png") for n in count(1))
    return next(name for name in names if not name.exists())


def _save(study: Study, file: Path) -> None:
    from lewis_harness.reports.plots import MAX_LINES, convergence, learning_curves

    shown = sorted(study, key=lambda results: results.games.mean())[:MAX_LINES]
    if any(results.threshold is not None for results in shown):
        convergence(shown).savefig(file)
    elif shown and shown[0].options.checkpoints:
        learning_curves(shown).savefig(file)
    else:
        return remark("No figure: there is no convention or checkpoint to draw.")
    remark(f"The figure is {file}")
