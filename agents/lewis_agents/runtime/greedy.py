"""An agent's greedy choices, and the checks that they can stand for its play."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from lewis_agents.runtime.global_generators import globals_state, kept_globals, seed_globals
from lewis_agents.runtime.sampling import uniform
from lewis_agents.runtime.states import copier, differing, state_of
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.envs.actions import Size, checked_actions
from lewis_env.envs.batcher import Batcher, learns_in_batches
from lewis_env.measures.thresholds import MARGIN

AUDIT_GAP = 16  # calls 1, 16, 256 and so on are audited
TRIAL_UPDATES, TRIAL_GAMES = 3, 64  # at least, for two copies of an agent
ALARM = 1e14  # an honest agent gets there with a chance below 1e-13 a bet
STAKE = 0.5
MOST_ROWS = 16  # of a batch, in one bet
FIRST_BETS, LATER_GAP = 256, 8  # after those, one turn in eight is bet on
MOST_REMEMBERED = 1 << 16  # observations
DRAWS = "draws random numbers. Break ties by a fixed order, and turn dropout off with eval()"
CHANGES = "changes {}, so judging a run would change it. Work on copies, and restore what you set"
TWO_ANSWERS = "gave two answers to the same observations"
CONTRADICTED = (
    "contradicts its play: it keeps choosing other actions. It must give the action that the agent "
    "is likeliest to choose now"
)


def likeliest(policy: Floats, key: Any, observations: Ints) -> Ints:
    """An action for each row. Ties go by a chance that is fixed for the key and the observation."""
    best = policy >= policy.max(axis=-1, keepdims=True) * (1 - MARGIN)
    counts = best.cumsum(axis=-1, dtype=np.min_scalar_type(best.shape[-1]))
    luck: Any = uniform(key, observations)  # type: ignore[arg-type]
    return (counts > (luck * counts[..., -1]).astype(counts.dtype)[..., None]).argmax(axis=-1)


class AuditedGreedy:
    """Calls a user's `greedy_batch`, and refuses one that is no plain function of its state.

    Its `rng` is watched in every call, and all else in a few. A first call may fill a cache or
    set a mode, if a copy of the agent then plays on as it would have.
    """

    def __init__(self, agent: Any, size: Size, name: str, rng: np.random.Generator | None) -> None:
        self._agent, self._size, self._rng = agent, size, rng
        self.name = f"{type(agent).__name__}.greedy_batch(), of {name},"
        self._result = f"what {type(agent).__name__}.greedy_batch() returns, as {name},"
        self._calls, self._next_audit = 0, 1

    def __call__(self, observations: Ints) -> Ints:
        if self._rng is None:  # one of our own
            return self._ask(observations)
        self._calls += 1
        state = self._rng.bit_generator.state
        due = self._calls == self._next_audit
        actions, fault = self._audit(observations) if due else (self._ask(observations), "")
        if fault := DRAWS if self._rng.bit_generator.state != state else fault:
            raise InputError(f"{self.name} {fault}")
        return actions

    def _ask(self, observations: Ints) -> Ints:
        actions = self._agent.greedy_batch(observations.copy())
        return checked_actions(self._result, actions, len(observations), self._size)

    def _audit(self, observations: Ints) -> tuple[Ints, str]:
        """The actions, and what was wrong with the call."""
        self._next_audit *= AUDIT_GAP
        generators, before, copy = globals_state(), state_of(self._agent), copier(self._agent)
        actions, after = self._ask(observations), state_of(self._agent)
        again, last = self._ask(observations), state_of(self._agent)
        if globals_state() != generators:
            return actions, DRAWS
        if changed := differing(after, last):
            # A pickle may hold the time, so a change must come with each call, and only then.
            idle = state_of(self._agent)
            self._ask(observations)
            changed = (changed - differing(last, idle)) & differing(idle, state_of(self._agent))
        if not changed and before != after and not self._plays_alike(copy, observations):
            changed = differing(before, after)
        if changed:
            return actions, CHANGES.format(" and ".join(f"self.{name}" for name in sorted(changed)))
        return actions, TWO_ANSWERS if (actions != again).any() else ""

    def _plays_alike(self, copy: Callable[[], Any], observations: Ints) -> bool:
        """As a copy from before the call. One that cannot be copied, or play so, is let pass."""
        with suppress(Exception), kept_globals():
            copies = copy(), copier(self._agent)()
            first, second = (self._made_up_games(each, observations) for each in copies)
            return first == second
        return True

    def _made_up_games(self, agent: Any, observations: Ints) -> list[Any]:
        seed_globals(0)
        rng, actions = np.random.default_rng(0), list[Any]()
        actor: Any = Batcher(agent, self._size, "a copy") if learns_in_batches(agent) else agent
        while (
            len(actions) < TRIAL_UPDATES or len(actions) * getattr(actor, "room", 1) < TRIAL_GAMES
        ):
            if actor is agent:
                seen = rng.choice(observations)
                seen = seen if seen.ndim else seen.item()
                agent.learn(seen, chosen := agent.act(seen), float(rng.integers(2)))
            else:
                seen = rng.choice(observations, actor.room)
                rewards = rng.integers(2, size=len(seen)).astype(np.float64)
                actor.learn_many(seen, chosen := actor.act_many(seen), rewards)
            actions.append(np.asarray(chosen).tolist())
        return actions


class GreedyWatch:
    """Bets that an agent repeats its last action sooner than it takes the greedy one.

    If the greedy action is the likeliest, no such bet gains on average. There is a new unit of
    money in each (Shiryaev and Roberts' statistic), and a batch is one bet.
    """

    def __init__(self, greedy: Callable[[Ints], Ints], name: str) -> None:
        self._greedy, self._name = greedy, name
        self._turns, self._wealth = 0, 0.0
        self._last_actions: dict[bytes, bytes] = {}  # by observation, and for any as b""

    def around(self, act: Callable[[Any], Any], many: bool) -> Callable[[Any], Any]:
        """`act`, which must give checked actions, with some of them bet on."""

        def watched(observed: Any) -> Any:
            self._turns += 1
            if self._turns > FIRST_BETS and self._turns % LATER_GAP:
                return act(observed)
            observations = np.array(observed[:MOST_ROWS] if many else [observed])
            greedy, chosen = self._greedy(observations), act(observed)
            self._bet(observations, greedy, chosen[:MOST_ROWS] if many else np.array([chosen]))
            return chosen

        return watched

    def _bet(self, *columns: Ints) -> None:
        lasts, gain = self._last_actions, 0
        games = list(zip(*([row.tobytes() for row in each] for each in columns), strict=True))
        for observation, greedy, action in games:
            gain += (action == lasts.get(observation, lasts.get(b""))) - (action == greedy)
        if len(lasts) > MOST_REMEMBERED:
            lasts.clear()
        for observation, _, action in games:
            lasts[observation] = lasts[b""] = action
        self._wealth = (self._wealth + 1) * (1 + STAKE * gain / len(games))
        if self._wealth > ALARM:
            raise InputError(f"{self._name} {CONTRADICTED}")
