import numpy as np

from lewis_env import Game, team
from lewis_env.games import payoffs
from lewis_env.games.payoffs import possible_payoffs
from lewis_env.games.script import TYPE, Factor
from lewis_env.games.script_writer import ScriptWriter


def test_a_pair_gets_its_matrices():
    sender, receiver = np.random.default_rng(0).normal(size=(2, 3, 4))
    script = Game(sender_payoffs=sender, receiver_payoffs=receiver, error=0.1).script
    np.testing.assert_array_equal(possible_payoffs(script, 0), sender)
    np.testing.assert_array_equal(possible_payoffs(script, script.moves[1]), receiver)
    np.testing.assert_array_equal(possible_payoffs(Game(5).script, 0), np.eye(5))


def test_terms_add_up_and_a_large_table_gives_each_types_extremes(monkeypatch):
    rng = np.random.default_rng(0)
    gain, cost = rng.normal(size=(3, 4)), rng.normal(size=(2, 3))
    write = ScriptWriter([0.2, 0.3, 0.5])
    signal = write.move("sender_0", "sender", [TYPE], 2)
    response = write.move("receiver_0", "receiver", [signal], 4, 0.0)
    earned = (Factor((TYPE, response), gain),)
    script = write.finish(earned, [(earned, (Factor((signal, TYPE), cost),)), ()])
    table = gain[:, None, :] + cost.T[:, :, None]
    np.testing.assert_array_equal(possible_payoffs(script, 0), table)
    assert not possible_payoffs(script, 1).any()
    monkeypatch.setattr(payoffs, "MAX_CELLS", 10)
    extremes = np.transpose([table.min(axis=(1, 2)), table.max(axis=(1, 2))])
    np.testing.assert_array_equal(possible_payoffs(script, 0), extremes)


def test_many_receivers_need_no_table_of_all_their_responses():
    script = team(Game(4), senders=1, receivers=30).script
    assert set(possible_payoffs(script, 0).ravel()) == {0, 1}
