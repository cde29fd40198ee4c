"""The swept parameters of several settings, as the columns of one table."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from lewis_harness.results.measures import AT_END, TABLE_COLUMNS

Value = bool | int | float | str | None
# What frames, files, summaries and tables call their own columns.
_TAKEN = {
    *(
        "setting",
        "learner",
        "game",
        "run",
        "games",
        "converged",
        "played",
        "metrics",
        "policies",
        *AT_END,
    ),
    *("measure", "mean", "low", "high", "p10", "p90", "runs"),
    *("engine", "threshold", "criterion", "window", "max_games", "hold", "seed", "failures"),
    *("sd_converged", "rates_taken", "lately_games", "lasted", "perfect_with_errors", "note"),
    *("failed_success", "failed_greedy_success", "predicted_games", "games_per_second"),
    *(
        "uses_reveal",
        "cap",
        "schedule",
        "theory",
        *("by_play", "end_symbol", "best_accuracy", "sampled_meanings"),
        *(column.title for column in TABLE_COLUMNS.values() if column.of_language),
        "lately",
        "mean_capped_too_few",
        "mean_converged_too_few",
    ),
    *(
        estimate + side
        for estimate in ("failure_rate", "mean_capped", "mean_converged", "median")
        for side in ("", "_low", "_high")
    ),
}
_PREFIX = "parameter_"


def given_keys(description: Mapping[str, Any]) -> dict[str, Any]:
    """What a sweep said of the setting's game and learner."""
    return description.get("fixed", {}) | description["parameters"]


def swept(descriptions: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Each setting's value, or None, of the keys that vary in a grid or from one to another."""
    given = list(map(given_keys, descriptions))
    axes = dict.fromkeys(key for about in descriptions for key in about["parameters"])
    fixed = dict.fromkeys(key for values in given for key in values if key not in axes)
    differing = [key for key in fixed if len({repr(values.get(key)) for values in given}) > 1]
    return {key: [values.get(key) for values in given] for key in (*differing, *axes)}


def columns(descriptions: Sequence[Mapping[str, Any]]) -> dict[str, list[Value]]:
    """The same, with one type to a column, and names that no other column has."""
    return {column_name(key): _alike(values) for key, values in swept(descriptions).items()}


def column_name(key: str) -> str:
    return _PREFIX + key if key in _TAKEN or key.startswith((_PREFIX, "curve_", "__")) else key


def _alike(values: list[Any]) -> list[Value]:
    """Whole numbers among others become floats; any other mixture, and any list, becomes text."""
    kinds = {type(value) for value in values if value is not None}
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if kinds in ({bool}, {str}) or (kinds == {int} and largest < 2**63):
        return values
    if kinds <= {int, float} and largest <= 2**53:
        return [None if value is None else float(value) for value in values]
    return [each if isinstance(each, str | None) else json.dumps(each) for each in values]
