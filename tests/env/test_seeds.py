"""A seed deals the same games in every form as it always has."""

import zlib
from functools import partial

import gymnasium
import numpy as np
import pytest

import lewis_env
from lewis_env import Game, Population, Wiring, chain, team
from support import DIAMOND

NOISY = Game(prior=[1, 2, 3, 4], signals=2, error=0.2)
RIVALS = Game(
    sender_payoffs=np.arange(9).reshape(3, 3), receiver_payoffs=np.eye(3), response_error=0.3
)
MIXED = np.array([[0.5, 0.25, 0.25], [0, 0.5, 0.5], [0.75, 0.25, 0]])


class Guessing:
    """A partner whose actions depend on its generator and on all that it was told."""

    def __init__(self, observation_space, action_space, rng):
        self.actions, self.rng, self.told = int(action_space.n), rng, 0

    def act(self, observation):
        return int(self.rng.integers(2) + self.told + observation) % self.actions

    def learn(self, observation, action, reward):
        self.told += observation + 2 * action + int(reward)

    def reveal(self, true_type, signal, response):
        self.told += true_type + signal * response


def turns(game):
    env, seen = lewis_env.env(game, rounds=60), []
    env.reset(seed=7)
    for turn, agent in enumerate(env.agent_iter()):
        observation, reward, _, truncated, _ = env.last()
        seen.append((env.possible_agents.index(agent), observation, reward))
        env.step(None if truncated else turn // 3 % 2)
    return seen


def parallel(game):
    env = lewis_env.parallel_env(game, rounds=60)
    env.reset(seed=7)
    steps = [env.step(dict.fromkeys(env.agents, turn // 3 % 2)) for turn in range(120)]
    return [[*observations.values(), *rewards.values()] for observations, rewards, *_ in steps]


def view(role, game, partner):
    env = gymnasium.make(f"lewis/{role}-v0", game=game, partner=partner)
    env.reset(seed=7)
    return [(env.reset()[0], env.step(game % 2)[1]) for game in range(60)]


def vector(role, game, partner):
    envs = gymnasium.make_vec(f"lewis/{role}-v0", 5, game=game, partner=partner, rounds=3)
    envs.reset(seed=7)
    seen = [envs.step(np.arange(5) % 2)[:4]]
    envs.reset(options={"reset_mask": np.arange(5) < 2})
    return seen + [envs.step((np.arange(5) + step) % 2)[:4] for step in range(20)]


def batched(game):
    batch, seen = lewis_env.BatchedGame(game, 30, seed=7), []
    for _ in range(3):
        types = batch.deal()
        heard = batch.send(types % 2)
        seen.append((types, heard, *batch.respond(heard), batch.types, batch.responses))
    return seen


FORMS = {
    "pair": partial(turns, NOISY),
    "no errors": partial(turns, Game(5)),
    "rivals": partial(turns, RIVALS),
    "chain": partial(turns, chain(RIVALS, 2)),
    "team": partial(turns, team(NOISY, features=[2, 2], receivers=2)),
    "diamond": partial(turns, Wiring(NOISY, DIAMOND)),
    "ring": partial(turns, Population(NOISY, nodes=5)),
    "lattice": partial(turns, Population(RIVALS, "lattice", nodes=9)),
    "parallel": partial(parallel, NOISY),
    "batch": partial(batched, NOISY),
    "batch of rivals": partial(batched, RIVALS),
} | {
    f"{form.__name__} {role} {kind}": partial(form, role, game, partner)
    for form in (view, vector)
    for role in ("Sender", "Receiver")
    for kind, game, partner in [
        ("fixed", Game(3, error=0.2), MIXED),
        ("learning", NOISY, Guessing),
        ("rivals", RIVALS, Guessing),
    ]
}
# Taken from commit 6c19ccc.
CHECKSUMS = {
    "pair": 2083854026,
    "no errors": 3079224714,
    "rivals": 3096817206,
    "chain": 2925208664,
    "team": 2923896067,
    "diamond": 4294937500,
    "ring": 1987647596,
    "lattice": 3647463597,
    "parallel": 2951204817,
    "batch": 2238326963,
    "batch of rivals": 2981777129,
    "view Sender fixed": 2659277593,
    "view Sender learning": 2594195829,
    "view Sender rivals": 2256476849,
    "view Receiver fixed": 3274576649,
    "view Receiver learning": 454568156,
    "view Receiver rivals": 27647806,
    "vector Sender fixed": 1146571304,
    "vector Sender learning": 1026623510,
    "vector Sender rivals": 262569999,
    "vector Receiver fixed": 2825741470,
    "vector Receiver learning": 1781552167,
    "vector Receiver rivals": 4226244002,
}


@pytest.mark.filterwarnings("ignore:each copy")
@pytest.mark.parametrize("name", FORMS)
def test_a_seed_deals_the_released_games(name):
    assert zlib.crc32(np.array(FORMS[name](), float).tobytes()) == CHECKSUMS[name]
