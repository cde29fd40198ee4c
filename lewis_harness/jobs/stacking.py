"""Where the built-in networks can play, and how many of their runs are trained as one model."""

from collections.abc import Sequence

from lewis_agents.neural.baselines import NO_OTHER_PARTNER, Baseline, Gumbel, Supervised
from lewis_agents.neural.layouts import layout_of
from lewis_env.checks import InputError
from lewis_env.games.script import Script
from lewis_harness.jobs.options import Options

# A run's last bits depend on its stack's width, so a change here needs a new ENGINE_VERSION.
WIDEST = 64
WORK = 1 << 18  # in one update; beyond it arithmetic outweighs PyTorch's cost for each call


def stack_width(scripts: Sequence[Script], learners: Sequence[object], options: Options) -> int:
    """0 where each agent plays on its own. Any other width is the same for all options."""
    script = scripts[0]
    networks = [learner for learner in learners if isinstance(learner, Baseline)]
    _check_supervision(scripts, learners)
    if any(isinstance(learner, Gumbel) for learner in learners):
        if script.revealed is None or script.members > 1 or learners[0] != learners[-1]:
            raise InputError(NO_OTHER_PARTNER)
        if any(len(each.moves[0].payoff) > 1 for each in scripts):
            costs = "length_cost" if script.structured else "costs"
            raise InputError(
                f"gumbel has no payoff in its loss, so {costs} would have no effect. Use "
                "reinforce-supervised"
            )
    elif options.engine == "env":
        return 0
    if script.members > 1 or len(networks) < len(learners):
        return 0
    work = sum(
        learner.work(layout_of(script, move))
        for learner, move in zip(networks, script.moves, strict=True)
    )
    width = WIDEST
    while width > 1 and width * work > WORK:
        width //= 2
    return width


def _check_supervision(scripts: Sequence[Script], learners: Sequence[object]) -> None:
    if isinstance(learners[0], Supervised):
        raise InputError("a supervised network learns to name the type, so it cannot be the sender")
    supervised = any(isinstance(each, Baseline) and each.sees_types for each in learners)
    if supervised and not all(each.type_is_a_response for each in scripts if each.revealed):
        raise InputError(
            "gumbel and reinforce-supervised train the receiver to name the type, and these "
            "payoffs reward something else. Use reinforce"
        )
