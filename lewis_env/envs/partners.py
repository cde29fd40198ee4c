"""The other player in a single-agent view."""

import multiprocessing
import warnings
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from lewis_env.checks import Floats, InputError, Ints, refusal
from lewis_env.envs.actions import Size, action_check, action_size, checked_actions
from lewis_env.envs.batcher import Batcher, learns_in_batches
from lewis_env.envs.codes import Code
from lewis_env.envs.fixed_agents import FixedAgent, FunctionAgent, fixed_agent
from lewis_env.envs.nature import Values
from lewis_env.games.message import MessageGame
from lewis_env.games.pair import Game
from lewis_env.games.payoffs import possible_payoffs
from lewis_env.games.script import Move, Scripted
from lewis_env.measures.pair import perfect_policies
from lewis_env.protocol import check_policy, for_role, make_agent, require_methods, spaces_of
from lewis_env.specs import make_learner

COPIES_WARNING = (
    "each copy of this environment has its own learning partner, so the copies grow different "
    "codes and one model cannot learn them all. Share one Agent as partner= within a process, "
    "use gymnasium.make_vec, or give a fixed policy"
)
_kinds: dict[tuple[object, ...], int] = {}
_last_player: dict[int, tuple[int, int | None]] = {}  # by kind
# By the agent's id, so that envs which share an agent fill one batch.
_batchers: WeakValueDictionary[int, Batcher] = WeakValueDictionary()


class Partner:
    """Holds a view's partner: a policy matrix, a learner or its spec, or a shared `Agent`."""

    def __init__(self, partner: Any, game: Scripted, place: int) -> None:
        self._script = game.script
        self._move = move = game.script.moves[place]
        self.name = game.script.agent_name(place, 0)
        self._variable, self._revealed = move.variable, game.script.revealed
        self._shape = move.observations, move.actions
        self._actions, self._has_rows = action_size(move), game.script.structured
        self._check = action_check(self._actions)
        self._learner: Any = None
        self._seed: int | None = None
        self._played = self._warned = False
        self.agent: Any = None
        if (fixed := _as_fixed(partner, game, place)) is not None:
            self._take(fixed, fixed=True)
        elif not isinstance(partner, type) and (
            hasattr(partner, "act") or learns_in_batches(partner)
        ):
            self._take(partner)
            if hasattr(partner, "policy") and not self._has_rows:
                self.policy()
        else:
            self._learner = for_role(make_learner(partner), move.role)
            name = partner if isinstance(partner, str) else repr(self._learner)
            kind = name, place, game if isinstance(game, Game | MessageGame) else game.script
            self._kind = _kinds.setdefault(kind, len(_kinds))  # hashing a game at each step is slow
            if hasattr(self._learner, "check_payoffs"):
                self._learner.check_payoffs(possible_payoffs(game.script, move))
            self._rebuild(np.random.default_rng())
        self.learns = fixed is None
        if hasattr(self.agent, "reveal") and self._revealed is None:
            raise InputError("partner uses reveal(), which this game does not offer")
        if game.script.next_type is not None and getattr(self.agent, "looks_ahead", False):
            raise InputError(
                "partner discounts the games to come of a feedback loop, and a view cannot tell it "
                "which game follows which. Give it gamma=0, or play both agents in simulate()"
            )
        # Vector envs that use processes make them daemons, and copy even a shared agent.
        if self.learns and multiprocessing.current_process().daemon:
            self._warn()

    def restart(self, seed: int | None, rng: np.random.Generator) -> None:
        """Make a learner's agent anew, or give a fixed one new random numbers."""
        self._seed = seed
        if self._learner is not None:
            self._rebuild(rng.spawn(1)[0])
        elif not self.learns:
            self.agent.rng = rng.spawn(1)[0]

    def act(self, observation: Any) -> Any:
        if not self.learns:
            return self.agent.act(observation)
        if self._has_rows:
            observation = copy(observation)  # the referee still needs it
        return self._check("the partner's action", self._actor.act(observation), self._actions)

    def act_many(self, observations: Ints) -> Ints:
        if self.batched:
            parts = self.batch_parts(len(observations))
            return np.concatenate([self._actor.act_many(observations[part]) for part in parts])
        if self.learns:
            return np.array(list(map(self.act, _by_game(observations))), np.int64)
        return self.agent.act_batch(observations)

    def would_act(self, observations: Ints, rng: np.random.Generator) -> Ints:
        """For games that are shown but never played, and so must leave a learner as it is."""
        agent = fixed_agent(self.policy(), rng, self._move) if self.learns else self.agent
        return agent.act_batch(observations)

    def learn(self, observation: Any, reward: float, values: Sequence[Any]) -> None:
        """`values` is the finished game, by variable."""
        action = values[self._variable]
        if self._has_rows:
            observation, action = copy(observation), copy(action)
        self._actor.learn(observation, action, reward)
        if self._revealed and hasattr(self.agent, "reveal"):
            self._actor.reveal(*(copy(values[variable]) for variable in self._revealed))

    def learn_many(self, observations: Ints, rewards: Floats, batch: Values) -> None:
        if not self.batched:
            games = zip(*map(_by_game, batch), strict=True)
            for game in zip(_by_game(observations), rewards.tolist(), games, strict=True):
                self.learn(*game)
            return
        for part in self.batch_parts(len(rewards)):
            own = observations[part], batch[self._variable][part], rewards[part]
            self._actor.learn_many(*map(np.copy, own))  # the view writes its next games into them
            if self._revealed and hasattr(self.agent, "reveal"):
                self._actor.reveal_many([batch[each][part].copy() for each in self._revealed])

    def batch_parts(self, count: int) -> list[slice]:
        """The next `count` games of an agent that learns in batches, cut where it learns."""
        starts = [0, *range(self._actor.room, count, self.agent.batch_size)]
        return list(map(slice, starts, [*starts[1:], count]))

    def watch_for_copies(self) -> None:
        """Warn when envs of one kind, each with a partner of its own, are stepped in turns."""
        if self._learner is None or self._warned:
            return
        identity, seed = _last_player.get(self._kind, (id(self), None))
        if self._played and identity != id(self) and (seed is None or seed != self._seed):
            self._warn()
        self._played, _last_player[self._kind] = True, (id(self), self._seed)

    def policy(self) -> Floats:
        if not hasattr(self.agent, "policy"):
            raise InputError("partner has no policy() method")
        return check_policy(self.agent.policy(), self._shape, "the partner's policy()")

    def close(self) -> None:
        """Close an agent made here. A shared one belongs to the caller."""
        if self._learner is not None and hasattr(self.agent, "close"):
            self.agent.close()

    def _rebuild(self, rng: np.random.Generator) -> None:
        self.close()
        self._played = False
        agent = make_agent(self._learner, self._script, self._move, rng)
        if not learns_in_batches(agent):
            require_methods(agent, "act", "learn")
        self._take(agent)

    def _take(self, agent: Any, fixed: bool = False) -> None:
        self.agent, self.batched = agent, learns_in_batches(agent) and not fixed
        self._actor: Any = agent
        if self.batched:
            self._actor = _batchers.get(id(agent)) or Batcher(agent, self._actions, "the partner")
            _batchers[id(agent)] = self._actor

    def _warn(self) -> None:
        self._warned = True
        warnings.warn(COPIES_WARNING, stacklevel=5)


def _as_fixed(partner: Any, game: Scripted, place: int) -> FixedAgent | FunctionAgent | None:
    """The agent for a partner that does not learn."""
    move = game.script.moves[place]
    if partner is None and isinstance(game, MessageGame):
        code = Code(game)
        return FunctionAgent((code.say, code.answer)[place], move, takes_one=True)
    if partner is None:
        if not isinstance(game, Game):
            raise InputError("partner must be given: a game of your own has no default one")
        partner = perfect_policies(game)[place]
    partner = for_role(partner, move.role)
    learns = callable(partner) or hasattr(partner, "learn") or hasattr(partner, "learn_batch")
    has_policy = getattr(partner, "has_policy", callable(getattr(partner, "policy", None)))
    if isinstance(getattr(partner, "policy", None), np.ndarray):  # a frozen learner
        partner = partner.policy
    elif getattr(partner, "frozen", False) is True:  # one without a table
        return _greedily(make_agent(partner, game.script, move, np.random.default_rng()), move)
    elif not learns and not has_policy and hasattr(partner, "greedy_batch"):  # a trained agent
        return _greedily(partner, move)
    elif not learns and callable(getattr(partner, "policy", None)):  # one with a table
        partner = partner.policy()
    if not isinstance(partner, np.ndarray | list | tuple):
        return None
    policy = check_policy(partner, (move.observations, move.actions), "partner")
    return fixed_agent(policy, np.random.default_rng(), move)


def _greedily(agent: Any, move: Move) -> FunctionAgent:
    own = getattr(agent, "spaces", None)
    if isinstance(own, tuple) and own != spaces_of(move):
        raise refusal("partner", f"an agent with the spaces {spaces_of(move)}", own)
    return FunctionAgent(partial(_greedy_actions, agent, action_size(move)), move)


def _greedy_actions(agent: Any, size: Size, observations: Ints) -> Ints:
    actions = agent.greedy_batch(observations.copy())
    return checked_actions("the partner's greedy_batch()", actions, len(observations), size)


def _by_game(values: Ints) -> list[Any]:
    return values.tolist() if values.ndim == 1 else list(values)
