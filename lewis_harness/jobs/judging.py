"""Whether the runs of a setting are judged from policy tables, or by playing fixed games."""

import math
from collections.abc import Sequence

from lewis_env.checks import InputError, at
from lewis_env.games.meanings import MAX_PRIOR, Meanings
from lewis_env.games.script import TYPE, Among, Move, Pick, Script
from lewis_env.games.tabular import as_tables
from lewis_harness.jobs.learners import Profile

MOST_TRAINED, MOST_HELD_OUT = 2048, 1024  # meanings in the fixed games; of more, a sample is taken
SMALL_TABLES = 1 << 16  # entries, which cost little to read whole after every update
SCORES = ("success", "held_out_success", "shuffled_success", "success_with_errors")
ONLY_GREEDY = (
    'criterion "policy" reads policy tables, and {} has only its greedy choices here. Use '
    '"greedy", which judges those, or "window", which judges the payoffs'
)


def is_judged_by_play(
    scripts: Sequence[Script], profiles: Sequence[Profile], criterion: str
) -> bool:
    """Tables are exact, also where actions tie, so they serve whoever has one while they can."""
    script = scripts[0]
    if not script.structured:
        return False
    if not isinstance(script.steps[TYPE], Pick) or script.revealed is None or script.members > 1:
        raise InputError("game has rows, so it must be a pair that draws meanings and reveals them")
    if criterion == "policy" and (lacking := [each for each in profiles if each.only_greedy]):
        raise InputError(ONLY_GREEDY.format(lacking[0].name))
    only_rules = all(each.rule is not None for each in profiles)
    if only_rules or criterion == "policy":
        needs = f"{profiles[0].name} is a table rule"
        with at(needs if only_rules else 'the criterion "policy" reads policy tables'):
            for each in scripts:
                as_tables(each)
        return False
    return all(each.has_greedy for each in profiles) or table_entries(script) > SMALL_TABLES


def sample_blurs_threshold(script: Script) -> bool:
    """Whether the best pair may fail the game's own θ by the luck of a sample of the meanings."""
    if not (script.structured and script.threshold and script.best):
        return False
    error = math.sqrt(script.best * (1 - script.best) / MOST_TRAINED)
    sampled = meanings_of(script).trained_count > MOST_TRAINED
    return sampled and script.best - script.threshold < 3 * error


def describe_judging(
    script: Script, by_play: bool, knows_held_out: bool
) -> dict[str, float | None]:
    """For results. An error is the most that a score's standard error can be, and 0 if exact."""
    meanings, points = meanings_of(script), any(isinstance(step, Among) for step in script.steps)
    many, held_out = meanings.trained_count > MOST_TRAINED, meanings.held_out_count
    tested = held_out and not knows_held_out

    def error(sampled: bool, games: int) -> float:
        return 0.5 / math.sqrt(games) if sampled else 0.0

    return {
        "by_play": by_play,
        "knows_held_out": knows_held_out,
        "end_symbol": script.end,
        "best_accuracy": script.best,
        "sampled_meanings": MOST_TRAINED if many else None,
        "success_error": error(by_play and (many or points), MOST_TRAINED),
        "success_with_errors_error": error(
            by_play and (many or points or script.has_errors), MOST_TRAINED
        ),
        "held_out_success_error": (
            error(points or held_out > MOST_HELD_OUT, MOST_HELD_OUT) if tested else None
        ),
    }


def table_entries(script: Script) -> int:
    """In the policies of all agents."""
    return script.members * sum(move.observations * move.actions for move in script.moves)


def played_entries(script: Script) -> int:
    """In a snapshot of fixed games: the scores, and each meaning's score, message and answer."""
    meanings, (_, message, answer) = meanings_of(script), script.revealed or (0, 0, 0)
    held_out = meanings.held_out_count
    samples = 2 if meanings.count <= MAX_PRIOR else 1  # a schedule may bring a prior, and its own
    listed = min(meanings.count - held_out, samples * MOST_TRAINED) + min(held_out, MOST_HELD_OUT)
    return len(SCORES) + listed * (1 + len(script.parts[message]) + len(script.parts[answer]))


def meanings_of(script: Script) -> Meanings:
    first = script.steps[TYPE]
    assert isinstance(first, Pick)
    return first.meanings


def candidate_columns(script: Script, move: Move) -> list[int]:
    """Which parts of its observation are the attributes of candidates."""
    columns: list[int] = []
    start = 0
    for variable in move.sees:
        stop = start + max(len(script.parts[variable]), 1)
        if isinstance(script.steps[variable], Among):
            columns += range(start, stop)
        start = stop
    return columns


def can_be_relabelled(script: Script, move: Move) -> bool:
    return move.response is not None or bool(candidate_columns(script, move))
