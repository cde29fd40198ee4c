import importlib
import os
import pickle
import py_compile
import sys

import cloudpickle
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


LAYOUTS = {
    "module": ("utils.py", "from utils import RATE", "RATE"),
    "package": ("utils/__init__.py", "import utils", "utils.RATE"),
    "folder": ("conf/base.py", "import conf.base", "conf.base.RATE"),
    "alias": ("conf/base.py", "import os, conf.base as base", "base.RATE"),
    "submodule": ("conf/base.py", "from conf import base", "base.RATE"),
}


def write_project(folder, rate, layout="module", inside=False):
    file, statement, value = LAYOUTS[layout]
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(f"RATE = {rate}")
    top, inner = ("", statement) if inside else (statement, "")
    (folder / "agent.py").write_text(f"{top}\ndef rate():\n    {inner}\n    return {value}")
    return f"{folder}/agent.py:rate"


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_neighbours_of_one_name_stay_apart_also_in_a_copy(tmp_path, layout, inside):
    specs = [write_project(tmp_path / str(rate), rate, layout, inside) for rate in (1, 2)]
    learners = [make_learner(spec) for spec in specs]
    copies = pickle.loads(cloudpickle.dumps(learners))
    assert [each() for each in learners + copies] == [1, 2, 1, 2]


def test_the_programs_own_module_and_a_neighbour_stay_apart(tmp_path, monkeypatch):
    write_project(tmp_path / "program", 1)
    monkeypatch.syspath_prepend(tmp_path / "program")
    sys.modules.pop("utils", None)
    own = importlib.import_module("utils")
    try:
        assert make_learner(write_project(tmp_path / "other", 2))() == 2
        assert sys.modules["utils"] is own
        own.RATE = 3
        assert make_learner(f"{tmp_path}/program/agent.py:rate")() == 3
    finally:
        del sys.modules["utils"]


def test_modules_from_a_path_that_the_file_adds_are_its_own(tmp_path):
    for rate in (1, 2):
        write_project(tmp_path / f"{rate}/lib", rate)
        (file := tmp_path / f"{rate}/mine.py").write_text(
            f"import sys\nsys.path.append({str(file.parent / 'lib')!r})\nfrom agent import rate"
        )
        assert make_learner(f"{file}:rate")() == rate


def test_a_name_computed_later_never_gives_another_folders_module(tmp_path):
    learners = []
    for rate in (1, 2):
        spec = write_project(tmp_path / str(rate), rate)
        source = "import utils\ndef rate(): return __import__('utils').RATE"
        (tmp_path / f"{rate}/agent.py").write_text(source)
        learners.append(make_learner(spec))
    with pytest.raises(ModuleNotFoundError, match="utils"):
        learners[0]()


def test_a_neighbour_never_runs_from_stale_bytecode(tmp_path):
    spec = write_project(tmp_path, 1)
    py_compile.compile(tmp_path / "utils.py")
    before = (tmp_path / "utils.py").stat()
    assert make_learner(spec)() == 1
    write_project(tmp_path, 2)
    os.utime(tmp_path / "utils.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert make_learner(spec)() == 2


def test_neighbours_may_import_each_other_and_fail_where_they_are_not_needed(tmp_path):
    (tmp_path / "ring").mkdir()
    (tmp_path / "ring/__init__.py").write_text("import ring.inner\nRATE = 4")
    (tmp_path / "ring/inner.py").write_text("def rate():\n    from . import RATE\n    return RATE")
    (tmp_path / "broken.py").write_text("import no_such_library")
    (tmp_path / "mine.py").write_text(
        "import ring\ndef rate(): return ring.inner.rate()\ndef unused():\n    import broken"
    )
    assert pickle.loads(cloudpickle.dumps(make_learner(f"{tmp_path}/mine.py:rate")))() == 4
