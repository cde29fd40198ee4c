"""The other player in a single-agent view."""

import bisect
import multiprocessing
import warnings
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from gymnasium import spaces

from lewis_env.checks import Floats, InputError, Ints, symbol
from lewis_env.envs.batcher import Batcher, learns_in_batches
from lewis_env.envs.nature import Values
from lewis_env.games.pair import Game
from lewis_env.games.payoffs import possible_payoffs
from lewis_env.games.script import Scripted
from lewis_env.measures.pair import perfect_policies
from lewis_env.protocol import check_policy, for_role
from lewis_env.specs import make_learner

COPIES_WARNING = (
    "each copy of this environment has its own learning partner, so the copies grow different "
    "codes and one model cannot learn them all. Share one Agent as partner= within a process, "
    "use gymnasium.make_vec, or give a fixed policy"
)
_last_player: dict[tuple[Any, ...], tuple[int, int | None]] = {}
# By the agent's id, so that envs which share an agent fill one batch.
_batchers: WeakValueDictionary[int, Batcher] = WeakValueDictionary()


class FixedAgent:
    """Plays a policy matrix and learns nothing."""

    def __init__(self, policy: Floats, rng: np.random.Generator) -> None:
        self._policy, self.rng = policy, rng
        cumulative = policy.cumsum(axis=1)
        self._cumulative = cumulative / cumulative[:, -1:]
        self._code = policy.argmax(axis=1) if (policy.max(axis=1) == 1).all() else None

    def act(self, observation: int) -> int:
        if self._code is not None:
            return self._code.item(observation)
        return bisect.bisect(self._cumulative[observation], self.rng.random())

    def act_batch(self, observations: Ints) -> Ints:
        if self._code is not None:
            return self._code[observations]
        return (self._cumulative[observations] <= self.rng.random((len(observations), 1))).sum(1)

    def learn(self, observation: int, action: int, reward: float) -> None:
        pass

    def policy(self) -> Floats:
        return self._policy.copy()


class Partner:
    """Holds a view's partner: a policy matrix, a learner or its spec, or a shared `Agent`."""

    def __init__(self, partner: Any, game: Scripted, place: int) -> None:
        move = game.script.moves[place]
        self.name = game.script.agent_name(place, 0)
        self._variable, self._revealed = move.variable, game.script.revealed
        self._shape = move.observations, move.actions
        self._learner: Any = None
        self._seed: int | None = None
        self._played = self._warned = False
        self.agent: Any = None
        if partner is None:
            if not isinstance(game, Game):
                raise InputError("partner must be given: only a Game has a default one")
            partner = perfect_policies(game)[place]
        learns = callable(partner) or hasattr(partner, "learn") or hasattr(partner, "learn_batch")
        if isinstance(getattr(partner, "policy", None), np.ndarray):  # a frozen learner
            partner = partner.policy
        elif not learns and callable(getattr(partner, "policy", None)):  # a trained agent
            partner = partner.policy()
        if isinstance(partner, np.ndarray | list | tuple):
            policy = check_policy(partner, self._shape, "partner")
            self._take(FixedAgent(policy, np.random.default_rng()))
        elif not isinstance(partner, type) and (
            hasattr(partner, "act") or learns_in_batches(partner)
        ):
            self._take(partner)
            if hasattr(partner, "policy"):
                self.policy()
        else:
            self._learner = for_role(make_learner(partner), move.role)
            name = partner if isinstance(partner, str) else repr(self._learner)
            self._kind = (name, place, game if isinstance(game, Game) else game.script)
            if hasattr(self._learner, "check_payoffs"):
                self._learner.check_payoffs(possible_payoffs(game.script, move))
            self._rebuild(np.random.default_rng())
        self.learns = not isinstance(self.agent, FixedAgent)
        if hasattr(self.agent, "reveal") and self._revealed is None:
            raise InputError("partner uses reveal(), which this game does not offer")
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

    def act(self, observation: int) -> int:
        return symbol("the partner's action", self._actor.act(observation), self._shape[1])

    def act_many(self, observations: Ints) -> Ints:
        if self.batched:
            parts = self.batch_parts(len(observations))
            return np.concatenate([self._actor.act_many(observations[part]) for part in parts])
        if self.learns:
            return np.array(list(map(self.act, observations.tolist())), np.int64)
        return self.agent.act_batch(observations)

    def learn(self, observation: int, reward: float, values: list[int]) -> None:
        """`values` is the finished game, by variable."""
        self._actor.learn(observation, values[self._variable], reward)
        if self._revealed and hasattr(self.agent, "reveal"):
            self._actor.reveal(*(values[variable] for variable in self._revealed))

    def learn_many(self, observations: Ints, rewards: Floats, batch: Values) -> None:
        if not self.batched:
            games = np.array(batch).T.tolist()
            for game in zip(observations.tolist(), rewards.tolist(), games, strict=True):
                self.learn(*game)
            return
        for part in self.batch_parts(len(rewards)):
            games = observations[part], batch[self._variable][part], rewards[part]
            self._actor.learn_many(*map(np.copy, games))  # the view writes its next games into them
            if self._revealed and hasattr(self.agent, "reveal"):
                self._actor.reveal_many(np.array([batch[each][part] for each in self._revealed]))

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
        self._take(self._learner(*map(spaces.Discrete, self._shape), rng))

    def _take(self, agent: Any) -> None:
        self.agent, self.batched = agent, learns_in_batches(agent)
        self._actor: Any = agent
        if self.batched:
            self._actor = _batchers.get(id(agent)) or Batcher(agent, self._shape[1], "the partner")
            _batchers[id(agent)] = self._actor

    def _warn(self) -> None:
        self._warned = True
        warnings.warn(COPIES_WARNING, stacklevel=5)
