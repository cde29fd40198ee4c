import pytest
from hypothesis import given
from hypothesis import strategies as st

from lewis_agents import QLearning, RothErev
from lewis_env import InputError, make_learner
from lewis_env.specs import canonical_spec, split_spec


@pytest.mark.parametrize(
    "spec",
    [
        "q-learning:rate=0.5,decay=fast",
        " Q_Learning : Rate = .5 , DECAY=Fast,\r\n",
        "lewis_agents:QLearning:rate=5e-1,decay='fast'",
    ],
)
def test_spellings_of_one_learner(spec):
    assert make_learner(spec) == QLearning(rate=0.5, decay="fast")


def test_defaults_are_those_of_the_manual():
    assert make_learner("roth-erev") == RothErev(discount=1, initial=1, floor=0)
    assert make_learner("roth-erev-robust").parameters() == {
        "discount": 0.1,
        "initial": 0.5,
        "floor": 1e-6,
    }
    assert make_learner("q-learning:decay=none") == QLearning(rate=0.1, initial=1, epsilon=0)
    assert make_learner("learning-automaton").parameters() == {"reward": 1, "penalty": 0.1}


@given(
    st.recursive(
        st.integers() | st.booleans() | st.text("ab,=[ ", min_size=1), st.lists, max_leaves=5
    )
)
def test_values_survive_the_trip_through_a_spec(value):
    assert split_spec(canonical_spec("m:A", key=value, last=1)) == (
        "m:A",
        [("key", value), ("last", 1)],
    )


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("q-lerning", "Did you mean 'q-learning'"),
        ("q-learning:epsilom=0.1", "Did you mean 'epsilon'"),
        ("q-learning:rate=2", "rate must be a number from 0 to 1, not 2"),
        ("q-learning:rate=0,5", "key=value"),
        ("q-learning:rate=0.1,rate=0.2", "twice"),
        ("q-learning:decay=quick", "none, slow, fast"),
        ("win-stay-lose-inaction:initial=1", "unknown"),
        ("no_such_module:Agent", "cannot be imported"),
        ("missing.py:Agent", "does not exist"),
        ("support:WinStay:rate=1", "unknown"),
        (3, "a spec, or a class"),
    ],
)
def test_a_bad_spec_names_its_cause(spec, cause):
    with pytest.raises(InputError, match=cause):
        make_learner(spec)


def test_each_file_imports_its_own_neighbours(tmp_path):
    for rate in (0.25, 0.5):
        (folder := tmp_path / str(rate)).mkdir()
        (folder / "my_rates.py").write_text(f"RATE = {rate}")
        source = "import lewis_agents, my_rates\nmine = lewis_agents.QLearning(rate=my_rates.RATE)"
        (folder / "agent.py").write_text(source)
        assert make_learner(f"{folder}/agent.py:mine").rate == rate
