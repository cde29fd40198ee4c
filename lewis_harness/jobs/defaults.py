"""The learners that a comparison takes if it is given none."""

from collections.abc import Callable, Sequence

from lewis_agents.neural import sb3
from lewis_env.checks import InputError
from lewis_env.games.guessing import GuessingGame
from lewis_env.games.message import MessageGame
from lewis_env.games.script import Scripted
from lewis_harness.jobs.guessing import OWN_LEARNERS

PAPER_RULES = (
    *("win-stay-lose-inaction", "roth-erev", "roth-erev-robust"),
    *("q-learning", "softmax-q-learning", "learning-automaton"),
)
SB3_LEARNERS = ("ppo", "a2c", "dqn", "ppo-tuned", "a2c-tuned", "dqn-tuned")
_BY_GAME: dict[type, Sequence[str]] = {
    MessageGame: ("compositional", "reinforce", "reinforce-supervised", "q-learning"),
    GuessingGame: OWN_LEARNERS,
}


def default_learners(
    game: Scripted, check: Callable[[str], object]
) -> tuple[Sequence[str], list[str]]:
    """With notes on those that are left out. `check` raises for one that cannot play."""
    for kind, learners in _BY_GAME.items():
        if isinstance(game, kind):
            return _able(learners, check)
    if sb3.installed():
        return PAPER_RULES + SB3_LEARNERS, []
    return PAPER_RULES, [f"PPO, A2C and DQN were left out. {sb3.MISSING}."]


def _able(learners: Sequence[str], check: Callable[[str], object]) -> tuple[list[str], list[str]]:
    refusals = {}
    for learner in learners:
        try:
            check(learner)
        except InputError as error:
            refusals[learner] = error
    if len(refusals) == len(learners):
        raise refusals[learners[0]]
    able = [learner for learner in learners if learner not in refusals]
    return able, [f"{learner} was left out: {error}." for learner, error in refusals.items()]
