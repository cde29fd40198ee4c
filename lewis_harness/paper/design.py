"""The paper's experiments, as data."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lewis_env.games.pair import Game
from lewis_env.specs import canonical_spec
from lewis_harness.results.intervals import ENOUGH_RUNS

MAX_GAMES = 100_000
QUICK_RUNS = ENOUGH_RUNS  # with fewer, most claims could not be decided
RAMP = Game(prior=range(1, 9))


class Series(NamedTuple):
    """One line in a figure: a learner and a game for each of the `values` of one parameter."""

    name: str
    parameter: str
    values: Sequence[Any]
    points: list[tuple[str, Game]]
    runs: int = 1000


def _varying(name: str, spec: str, key: str, values: Sequence[Any]) -> Series:
    return Series(name, key, values, [(canonical_spec(spec, **{key: v}), RAMP) for v in values])


def _growing(
    name: str, spec: str, sizes: Iterable[int], error: float = 0, runs: int = 1000
) -> Series:
    sizes = list(sizes)
    return Series(name, "types", sizes, [(spec, Game(n, error=error)) for n in sizes], runs)


def _listing(name: str, specs: Sequence[str]) -> Series:
    return Series(name, "learner", specs, [(spec, RAMP) for spec in specs])


def _q_learning(initial: int) -> dict[str, Series]:
    name, spec = f"Q-learning, q(0) = {initial}", f"q-learning:initial={initial}"
    return {
        "c": _varying(f"{name}, ε = 0.001", f"{spec},epsilon=0.001", "rate", _RATES),
        "d": _varying(f"{name}, α = 0.1", spec, "epsilon", _EPSILONS),
    }


_ROBUST = {
    "Roth-Erev as written": "roth-erev:discount=0.1,initial=0.5",
    "Roth-Erev with a floor": "roth-erev-robust",
    "Q-learning": "q-learning",
    "Learning Automata": "learning-automaton",
}
_RATES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1)
_BEST = ("roth-erev:initial=0", "q-learning:initial=0", "learning-automaton:penalty=0")
_EPSILONS = (0, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.1)
_DECAYING = {
    "ε = 0.1, q(0) = 0": "q-learning:initial=0,epsilon=0.1",
    "ε = 0.1, q(0) = 1": "q-learning:epsilon=0.1",
    "τ = 0.1": "softmax-q-learning:temperature=0.1",
    "τ = 1": "softmax-q-learning:temperature=1",
}
_OTHERS = (
    *("q-learning:initial=0", "ucb1", "exp3", "exp3.1", "exp3.s"),
    *("reinforcement-comparison", "pursuit"),
)

# The paper gives no values for its axes, and no q(0) for Figure 3 (c, d): both are played.
FIGURES: dict[str, dict[str, Series]] = {
    "2": {},
    "3": {
        "a": _varying("Roth-Erev, q(0) = 1", "roth-erev", "discount", (0, *_RATES)),
        "b": _varying(
            "Roth-Erev, λ = 1", "roth-erev", "initial", (0, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1)
        ),
        **_q_learning(initial=0),
        "e": _varying("Learning Automata, β = 0", "learning-automaton:penalty=0", "reward", _RATES),
        "f": _varying(
            "Learning Automata, α = 1",
            "learning-automaton",
            "penalty",
            (0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1),
        ),
        "best": _listing("best cases", _BEST),
    },
    "4": {},
    "6": {"automata": _growing("Learning Automata", _BEST[2], range(2, 21))},
    "8": {name: _growing(name, spec, range(2, 10), 0.01, 100) for name, spec in _ROBUST.items()},
    "9": {name: _growing(name, spec, [*range(2, 11), 18, 20]) for name, spec in _ROBUST.items()},
    "softmax": {
        "temperature": _varying(
            "softmax Q-learning, α = 0.1",
            "softmax-q-learning",
            "temperature",
            (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2),
        )
    },
    "decay": {
        name: _varying(name, spec, "decay", ("none", "slow", "fast"))
        for name, spec in _DECAYING.items()
    },
    "optimism": _q_learning(initial=1),
    "others": {"others": _listing("other algorithms", _OTHERS)},
}
