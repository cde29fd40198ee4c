"""What a table says of the measures of a language."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

Summary = dict[str, Any]
PARTLY = "§"  # marks a measure that some runs have no value of


def language_notes(summaries: Sequence[Summary], shown: Mapping[str, tuple[str, str]]) -> list[str]:
    """`shown` has the title and the legend of each measure that has a column."""
    notes = [*_noted(summaries, _best), *_noted(summaries, _sampled)]
    if shown:
        legends = "; ".join(f"{title} is {legend}" for title, legend in shown.values())
        notes.append(f"At a run's end, {legends}.")
    if "held_out_success" in shown:
        notes.append("All runs of a game hold out the same meanings; split_seed picks others.")
    if "positional_disentanglement" in shown:
        notes += _noted(summaries, _perfect)

    def lacking(summary: Summary) -> str:
        titles: dict[str, list[str]] = {}
        for key, (title, _) in shown.items():
            if cause := summary.get(f"{key}_undefined"):
                runs, defined = summary["runs"], summary[f"{key}_runs"]
                which = f"{runs - defined:,} of {runs:,} runs" if defined else "any run"
                rest = "; the mean is of the others" if defined else ""
                titles.setdefault(f"in {which}, as {cause}{rest}", []).append(title)
        return " ".join(f"{', '.join(names)}: no value {why}." for why, names in titles.items())

    return notes + [f"{PARTLY} {note}" for note in _noted(summaries, lacking)]


def _best(summary: Summary) -> str:
    best = summary["best_accuracy"]
    if best is not None and best >= 1:
        return ""
    value = "below 1, and not known" if best is None else f"{best:.6g}"
    note = f"There are too few messages for the meanings: the best accuracy is {value}."
    if summary["threshold"] is None and summary["sampled_meanings"]:
        note += " A sample cannot tell 99% of that from the best, so θ has no default."
    return note


def _perfect(summary: Summary) -> str:
    perfect = summary.get("perfect_positional_disentanglement") or 1
    if perfect > 0.9995:
        return ""
    return f"On the meanings that are measured, a perfect code has a posdis of {perfect:.3f}."


def _sampled(summary: Summary) -> str:
    errors = {
        "success": summary["success_error"],
        "held-out success": summary["held_out_success_error"],
    }
    if summary["success"] != summary["success_with_errors"]:
        errors["success with errors"] = summary["success_with_errors_error"]
    parts = [f"{error:.3f} for {name}" for name, error in errors.items() if error]
    notes = []
    if parts:
        errors_text = ", ".join(parts)
        notes.append(f"Judged on a fixed sample, with a standard error of at most {errors_text}.")
    if count := summary["sampled_meanings"]:
        notes.append(f"The language is that of a sample of {count:,} trained meanings.")
    return " ".join(notes)


def _noted(summaries: Sequence[Summary], note: Callable[[Summary], str]) -> Iterator[str]:
    """Each note once, after the games or the settings that it is of unless that is all."""
    places: dict[str, list[Summary]] = {}
    for each in summaries:
        places.setdefault(note(each) if "best_accuracy" in each else "", []).append(each)
    several = len({each["game"] for each in summaries}) > 1
    for text, of in places.items():
        if not text:
            continue
        games = dict.fromkeys(each["game"] for each in of)
        names = list(games)
        if sum(each["game"] in games for each in summaries) > len(of):
            form = "{learner} ({game})" if several else "{learner}"
            names = list(map(form.format_map, of))
        yield f"{'; '.join(names)}: {text}" if len(places) > 1 else text
