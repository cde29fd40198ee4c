"""Digests that tell whether two settings, or two versions of a learner, are the same."""

import hashlib
import json
import sys
from functools import partial
from typing import Any

from lewis_agents import Rule
from lewis_agents.runtime.fingerprint import fingerprint
from lewis_harness.jobs.setting import Setting

# Raise it with any change that makes a seed give other runs, so that old and new never mix.
ENGINE_VERSION = 1


def setting_id(description: dict[str, Any]) -> str:
    text = json.dumps([description["learner"], description["game_keywords"]], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def learners_digest(learners: list[Any], classes: dict[type, str]) -> str:
    """`classes` remembers rules' classes, which the settings of a sweep share."""
    parts = []
    for learner in learners:
        if isinstance(learner, Rule):
            if type(learner) not in classes:
                classes[type(learner)] = fingerprint(type(learner))
            learner = classes[type(learner)], *learner.parameters().items()
        parts.append(fingerprint(learner))
    return fingerprint(*parts)


def installed_code_digest(setting: Setting) -> str:
    """Of the code that a worker takes from its own installation and not from the message."""
    imported = [each for each in setting.learners if not _travels_whole(each)]
    return fingerprint(ENGINE_VERSION, learners_digest(imported, {}))


def _travels_whole(learner: Any) -> bool:
    import cloudpickle

    module = (learner.func if isinstance(learner, partial) else learner).__module__
    by_value = module in cloudpickle.list_registry_pickle_by_value()
    return by_value or module == "__main__" or module not in sys.modules
