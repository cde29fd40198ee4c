"""Any graph as a list of nodes, and edges between places in that list."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from lewis_env.checks import InputError, Ints, refusal, whole_number

if TYPE_CHECKING:
    import networkx as nx

Source: TypeAlias = "nx.Graph | Iterable[Sequence[Any]] | Path | str"

RANDOM = ("small-world", "scale-free")
NAMED = ("ring", "lattice", "complete", *RANDOM)
DEFAULT_NODES = 100
MAX_NODES = 1_000_000
MAX_EDGES = 5_000_000
_ALLOWED = "a NetworkX graph, a name, a file or a list of pairs of nodes"


class Numbered(NamedTuple):
    nodes: list[Hashable]
    edges: Ints
    directed: bool


def named(name: str, nodes: Any, seed: int, directed: bool | None) -> "nx.Graph | Numbered":
    """A ring or a complete graph is numbered at once, which is far faster than through NetworkX."""
    least = 5 if name in RANDOM else 2
    count = whole_number("nodes", DEFAULT_NODES if nodes is None else nodes, least, MAX_NODES)
    if name == "ring":
        tails = np.arange(count if count > 2 or directed else 1)
        return Numbered([*range(count)], np.c_[tails, (tails + 1) % count], bool(directed))
    if name == "complete":
        _check_size(count, count * (count - 1) // 2)
        edges = np.column_stack(np.triu_indices(count, 1))
        return Numbered([*range(count)], edges, _direction(directed, has_direction=False))

    import networkx as nx

    if name == "lattice":
        side = math.isqrt(count)
        if side * side != count:
            raise refusal("nodes", f"a square for a lattice, such as {(side + 1) ** 2}", count)
        return nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side, periodic=True))
    if name == "small-world":
        return nx.watts_strogatz_graph(count, 4, 0.1, seed=seed)
    return nx.barabasi_albert_graph(count, 2, seed=seed)


def numbered(graph: Any, nodes: Any, directed: bool | None) -> Numbered:
    if isinstance(graph, Numbered):
        return graph
    if hasattr(graph, "is_directed"):
        if nodes is not None:
            raise refusal("nodes", "left out for a graph that lists its own", nodes)
        directed = _direction(directed, graph.is_directed())
        if graph.is_directed() and not directed:
            graph = graph.to_undirected(as_view=True)
        names, pairs = list(map(_node, graph)), list(graph.edges())
    else:
        pairs, has_direction = _pairs(graph)
        directed = bool(directed) if has_direction is None else _direction(directed, has_direction)
        names = _names(pairs, nodes)
    _check_size(len(names), len(pairs))
    if all(isinstance(name, int) for name in names):
        names = sorted(names)  # type: ignore[type-var]
    place = {name: index for index, name in enumerate(names)}
    return Numbered(names, np.array([(place[u], place[v]) for u, v in pairs], np.int64), directed)


def plain_names(nodes: list[Hashable]) -> list[Any] | None:
    """The names as JSON holds them; None if they are 0 to n − 1, or JSON cannot hold them."""
    if nodes == list(range(len(nodes))):
        return None
    try:
        return [_plain(node) for node in nodes]
    except TypeError:
        return None


def _plain(node: Any) -> Any:
    node = _node(node)
    if isinstance(node, tuple):
        return [_plain(part) for part in node]
    if isinstance(node, str | int | float):
        return node
    raise TypeError(node)


def _node(given: Any) -> Hashable:
    if type(given) in (int, str):
        return given
    if isinstance(given, np.ndarray | np.generic):
        given = given.tolist()
    if isinstance(given, list | tuple):
        return tuple(map(_node, given))
    if isinstance(given, float) and given.is_integer():
        return int(given)
    endless = isinstance(given, float) and not math.isfinite(given)
    if given is None or endless or not isinstance(given, Hashable):
        raise refusal("graph: a node", "a name, a finite number or a tuple of them", given)
    return given


def _direction(asked: bool | None, has_direction: bool) -> bool:
    if asked and not has_direction:
        raise InputError(
            "directed cannot be true for this graph, whose edges have no tail and head. "
            "Give a directed graph, a list of edges or a ring"
        )
    return has_direction if asked is None else asked


def _pairs(edges: Any) -> tuple[list[tuple[Hashable, Hashable]], bool | None]:
    """The edges, and whether they have a direction if they are those of a NetworkX graph."""
    has_direction = None
    if not isinstance(edges, list | tuple | np.ndarray):
        from networkx.classes import reportviews as views

        if isinstance(edges, views.OutEdgeView | views.OutEdgeDataView):  # all others derive
            simple = isinstance(edges, views.EdgeView | views.EdgeDataView)
            multiple = isinstance(edges, views.MultiEdgeView | views.MultiEdgeDataView)
            has_direction = not (simple or multiple)
            edges = [edge[:2] for edge in edges]
        elif isinstance(edges, Mapping) or not isinstance(edges, Iterable):
            raise refusal("graph", _ALLOWED, edges)
    listed = edges.tolist() if isinstance(edges, np.ndarray) else list(edges)
    if not all(isinstance(edge, list | tuple | np.ndarray) and len(edge) == 2 for edge in listed):
        raise refusal("graph", _ALLOWED, listed)
    pairs = [(_node(tail), _node(head)) for tail, head in listed]
    if isinstance(edges, set | frozenset):
        pairs.sort(key=repr)  # a set's order changes from one process to the next
    return pairs, has_direction


def _names(pairs: list[tuple[Hashable, Hashable]], nodes: Any) -> list[Any]:
    found = dict.fromkeys(node for pair in pairs for node in pair)
    if nodes is None:
        return list(found)
    if isinstance(nodes, Iterable) and not isinstance(nodes, str):
        names: list[Hashable] = [_node(node) for node in nodes]
        if len(set(names)) < len(names):
            raise refusal("nodes", "different from each other", names)
    else:
        count = whole_number("nodes", nodes, 1, MAX_NODES)
        names = list(found) if count == len(found) else list(range(count))
    listed = set(names)
    for node in found:
        if node not in listed:
            allowed = f"a list of all nodes, or a number n for 0 to n − 1, that includes {node!r}"
            raise refusal("nodes", allowed, nodes)
    return names


def _check_size(nodes: int, edges: int) -> None:
    if edges == 0:
        raise InputError("graph has no edges, so nobody can play")
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise InputError(
            f"graph has {nodes:,} nodes and {edges:,} edges; "
            f"the limits are {MAX_NODES:,} and {MAX_EDGES:,}"
        )
