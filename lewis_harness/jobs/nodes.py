"""The `by_node` keyword: learners for single nodes of a population.

A lineup holds each as it does a role's, under a key such as `node 3`, so that specs, folders and
replays need to know nothing more.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lewis_env.checks import InputError, refusal
from lewis_env.games.script import Script
from lewis_harness.jobs.labels import describe_value, digest

NODE = "node "
MAX_NAMED = 3  # learners of nodes, in a label


def node_keys(by_node: object) -> dict[str, Any]:
    """The learners under a lineup's keys. A node is known by how it is written."""
    if by_node is None:
        return {}
    if not isinstance(by_node, Mapping) or any(each is None for each in by_node.values()):
        raise refusal("by_node", 'a mapping of nodes to learners, such as {0: "ucb1"}', by_node)
    found = {}
    for nodes, learner in by_node.items():
        for node in nodes if isinstance(nodes, range) else [nodes]:
            if (key := f"{NODE}{node}") in found:
                raise InputError(f"by_node gives {key} twice")
            found[key] = learner
    return found


def keys_by_member(script: Script, keys: Iterable[str]) -> dict[int, str]:
    """For each member that has a learner of its own, which of a lineup's keys holds it."""
    given = [key for key in keys if key.startswith(NODE)]
    if not given:
        return {}
    if script.members == 1:
        raise InputError("by_node is given, but the game is no population")
    names = script.member_names or range(script.members)
    members, found = {str(name): member for member, name in enumerate(names)}, {}
    for key in given:
        for node in _nodes(key.removeprefix(NODE), members):
            if node not in members:
                raise refusal("by_node", f"given nodes of the graph, such as {names[0]!r}", node)
            if members[node] in found:
                raise InputError(f"by_node gives node {node} twice")
            found[members[node]] = key
    return found


def with_nodes(label: Callable[[dict[str, str]], str], names: dict[str, str]) -> str:
    """The `label` of the roles' learners, and then which nodes have which. `names` is by key."""
    roles, nodes = {}, defaultdict(list)
    for key, name in names.items():
        if key.startswith(NODE):
            nodes[name].append(key.removeprefix(NODE))
        else:
            roles[key] = name
    groups = [
        (name, sorted(each, key=lambda n: (len(n), n))) for name, each in sorted(nodes.items())
    ]
    parts = [f"{name} at {describe_value('nodes', each)}" for name, each in groups]
    if len(parts) > MAX_NAMED:
        parts = [f"{len(parts):,} learners by node{digest(groups)}"]
    return " + ".join([label(roles), *parts] if roles else parts)


def _nodes(text: str, members: Mapping[str, int]) -> Iterable[str]:
    """Unless a node is called so, `3-7` stands for the nodes from 3 to 7."""
    span = None if text in members else re.fullmatch(r"(\d{1,18})-(\d{1,18})", text)
    if span and int(span[1]) <= int(span[2]):
        return map(str, range(int(span[1]), int(span[2]) + 1))
    return [text]
