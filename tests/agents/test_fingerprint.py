import importlib
import pickle
import subprocess
import sys

import cloudpickle
import pytest

from lewis_agents import QLearning
from lewis_agents.runtime.fingerprint import fingerprint

HELPER = """
import numba
STEP = {step}

@numba.njit{options}
def helper():
    return STEP
"""


def function_of(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return scope["f"]


@pytest.mark.parametrize("place", ["project", "site-packages"])
@pytest.mark.parametrize(
    "use",
    [
        "from {0} import helper\ndef f(): return helper()",
        "import {0}\ndef f(): return {0}.helper()",
        "import {0}\ndef f(): return {0}.STEP",
    ],
)
def test_it_sees_the_constants_that_numba_freezes(tmp_path, monkeypatch, place, use):
    name = f"helpers_in_{place.replace('-', '_')}"
    (folder := tmp_path / place).mkdir()
    monkeypatch.syspath_prepend(folder)

    def digest(step, options=""):
        (folder / f"{name}.py").write_text(HELPER.format(step=step, options=options))
        importlib.invalidate_caches()
        try:
            return fingerprint(function_of(use.format(name)))
        finally:
            del sys.modules[name]

    assert digest(1) == digest(1) != digest(20)
    assert (digest(1, "(fastmath=True)") != digest(1)) == ("helper()" in use)


def test_comments_and_docstrings_do_not_count():
    source = "def f():\n    class A:\n        'About it.'\n        x: int = 1\n    return A"
    edited = "# More.\n\n" + source.replace("About", "All about")
    assert fingerprint(function_of(source)) == fingerprint(function_of(edited))
    assert fingerprint(function_of(source)) != fingerprint(function_of(source.replace("1", "2")))


def test_it_is_the_same_in_another_process_and_after_pickling():
    program = (
        "from lewis_agents import QLearning\n"
        "from lewis_agents.runtime.fingerprint import fingerprint\n"
        "print(fingerprint(QLearning()))"
    )
    elsewhere = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    assert fingerprint(pickle.loads(cloudpickle.dumps(QLearning()))) == elsewhere
