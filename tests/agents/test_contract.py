import dataclasses
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lewis_agents import NOTHING, ContractError, Pair, RothErev, check_agent
from lewis_env import InputError, make_learner
from lewis_env.protocol import check_policy, for_role
from support import TABLE_RULES, WinStay, agent_of


@pytest.mark.parametrize("spec", [*TABLE_RULES, "q-learning:epsilon=0.5,decay=slow", WinStay])
def test_the_contract(spec):
    check_agent(spec, games=100)


@pytest.mark.parametrize("name", TABLE_RULES)
@settings(max_examples=12)
@given(data=st.data())
def test_rows_stay_probabilities_at_extreme_parameters(name, data):
    role = data.draw(st.sampled_from(["receiver", "sender"]))
    rule = for_role(make_learner(name), role)
    extremes = {
        field.name: data.draw(
            st.sampled_from(field.metadata.get("range") or field.metadata["choices"])
        )
        for field in dataclasses.fields(rule)
        if field.init
    }
    agent = agent_of(rule.with_parameters(**extremes), role=role)
    low, high = np.clip(rule.payoff_range, -1e100, 1e100)
    payoffs = data.draw(
        st.lists(st.sampled_from([low, 0, 1e-300, 1, high]), min_size=1, max_size=4)
    )
    for game in range(400):
        agent.learn(game % 2, agent.act(game % 2), payoffs[game % len(payoffs)])
    check_policy(agent.policy(), (2, 3), name)


class FirstOfTies(WinStay):
    def act(self, observation):
        return int(self.table[observation].argmax())


class HonestFirstOfTies(FirstOfTies):
    def policy(self):
        return np.eye(self.table.shape[1])[self.table.argmax(axis=1)]


class Unseeded(WinStay):
    def __init__(self, observation_space, action_space, rng):
        super().__init__(observation_space, action_space, np.random.default_rng())


class Forgetful(WinStay):
    def __getstate__(self):
        return vars(self) | {"rng": np.random.default_rng(99)}


class Unnormalised(WinStay):
    def policy(self):
        return 2 * self.table


class Secretive(RothErev):
    def update(self, q, move):
        q[move.observation, move.action] += move.payoff
        return NOTHING


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (FirstOfTies, "does not sample"),
        (HonestFirstOfTies, "favoured for its label"),
        (Unseeded, "one seed gave two runs"),
        (Forgetful, "pickled copy"),
        (Pair("roth-erev", Unnormalised), "sum to 1"),
        (Secretive, "did not say so"),
    ],
)
def test_check_agent_catches_each_breach(learner, cause):
    with pytest.raises(ContractError, match=cause):
        check_agent(learner)


@pytest.mark.parametrize(
    "call",
    [("act", 2), ("act", -1), ("learn", 0, 3, 1), ("learn", 0, 0, -1), ("learn", 0, 0, np.nan)],
)
def test_an_agent_refuses_what_is_out_of_range(call):
    with pytest.raises(InputError):
        getattr(agent_of("roth-erev"), call[0])(*call[1:])


@pytest.mark.parametrize("actions", [1, 7, 8, 9, 33, 100, 257])
def test_draws_follow_the_row_at_any_width(actions):
    agent, draws = agent_of("roth-erev:initial=0", 1, actions), 20_000
    for action in range(actions):
        agent.learn(0, action, (action + 1) % 3)
    counts = np.bincount([agent.act(0) for _ in range(draws)], minlength=actions)
    expected = draws * agent.policy()[0]
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected)).all()


SCRIPT = """
from support import WinStay

class Scripted(WinStay):
    def rate(self):
        return RATE
"""


def test_a_checked_class_still_sees_its_scripts_globals():
    script = {"__name__": "__main__", "RATE": 0.3}
    exec(SCRIPT, script)
    check_agent(script["Scripted"], games=20)
    script["RATE"] = 0.01
    assert agent_of(script["Scripted"]).rate() == 0.01


@pytest.mark.parametrize("library", ["random", "numpy", "torch"])
def test_an_agent_may_draw_from_the_global_generators_which_are_left_as_they_were(library):
    torch = pytest.importorskip("torch") if library == "torch" else None
    draw = {"random": random.random, "numpy": np.random.rand}.get(library)

    class Global(WinStay):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.draw = draw or (lambda: torch.rand(()).item())
            self.offset = torch.nn.Linear(1, 1).bias.item() if torch else draw()

        def act(self, observation):
            weights = [(self.draw() + self.offset) % 1 for _ in self.table[observation]]
            return int(np.argmax(self.table[observation] * weights))

    def states():
        return random.getstate(), np.random.get_state()[1], torch and torch.get_rng_state().numpy()

    before = states()
    check_agent(Global, games=30)
    np.testing.assert_equal(states(), before)


LATE_IMPORT = """
import random
from lewis_agents.runtime.global_generators import kept_globals, seed_globals

for _ in range(2):
    with kept_globals():
        seed_globals(5)
        import torch
        print(torch.rand(()).item(), random.random())
"""


def test_torch_is_seeded_though_an_agent_is_the_first_to_import_it():
    pytest.importorskip("torch")
    first, second = subprocess.check_output([sys.executable, "-c", LATE_IMPORT]).splitlines()
    assert first == second
