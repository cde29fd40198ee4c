"""A population that plays the two-player game along the edges of a graph."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lewis_env.checks import InputError, one_of, refusal, whole_number
from lewis_env.games.pair import Game
from lewis_env.games.wiring import Wiring, chain

if TYPE_CHECKING:
    import networkx as nx

GRAPHS = ("ring", "lattice", "complete", "small-world", "scale-free")
MAX_NODES = 1_000_000
MAX_EDGES = 5_000_000


class Population(Wiring):
    """Each node is a sender and a receiver. A game draws an edge and a direction, all alike.

    Args:
        game: The game that neighbours play.
        graph: A NetworkX graph, a list of edges, or a name from `GRAPHS`. An edge of a directed
            graph is played from its tail to its head only. Weights are not used.
        nodes: The size of a named graph (100 by default), or of a list of edges.
        graph_seed: Picks among the random graphs `small-world` and `scale-free`.
        directed: Whether a list of edges is directed.
    """

    def __init__(
        self,
        game: Game,
        graph: "nx.Graph | str | Sequence[Sequence[int]]" = "ring",
        nodes: int | None = None,
        graph_seed: int = 0,
        directed: bool = False,
    ) -> None:
        super().__init__(game, chain(game, 0).players)
        self._recipe: dict[str, Any] | None = None
        if isinstance(graph, str):
            self._recipe = {
                "graph": one_of("graph", graph, GRAPHS),
                "nodes": whole_number("nodes", 100 if nodes is None else nodes, 2, MAX_NODES),
                "graph_seed": whole_number("graph_seed", graph_seed, 0, 2**32 - 1),
            }
            graph = _named(**self._recipe)
        elif not hasattr(graph, "is_directed"):
            graph = _from_edges(graph, nodes, directed)
        elif nodes is not None:
            raise refusal("nodes", "left out for a NetworkX graph", nodes)
        source: Any = graph
        _check_size(len(source), source.number_of_edges())
        self.nodes = list(source)
        self.members = len(self.nodes)
        self.directed = source.is_directed()
        index = {node: position for position, node in enumerate(self.nodes)}
        edges = np.array([(index[u], index[v]) for u, v in source.edges()], dtype=np.int64)
        if not self.directed:
            edges.sort(axis=1)
        self.edges = edges[np.lexsort(edges.T[::-1])]  # the order of insertion must not matter
        self.casts = self.edges if self.directed else np.vstack([self.edges, self.edges[:, ::-1]])

    def agent_name(self, seat: int, member: int) -> str:
        return f"{self.seats[seat].role}_{member}"

    def keywords(self) -> dict[str, Any]:
        graph = self._recipe or {
            "graph": self.edges.tolist(),
            "nodes": self.members,
            "directed": self.directed,
        }
        return {**self.game.keywords(), **graph}

    def __repr__(self) -> str:
        return f"Population({self.game!r}, {self.members} nodes, {len(self.edges)} edges)"


def _check_size(nodes: int, edges: int) -> None:
    if edges == 0:
        raise InputError("graph has no edges, so nobody can play")
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise InputError(
            f"graph has {nodes:,} nodes and {edges:,} edges; "
            f"the limits are {MAX_NODES:,} and {MAX_EDGES:,}"
        )


def _from_edges(edges: Any, nodes: int | None, directed: bool) -> "nx.Graph":
    import networkx as nx

    if not isinstance(edges, list | tuple | np.ndarray) or any(np.shape(e) != (2,) for e in edges):
        raise refusal("graph", "a NetworkX graph, a name or a list of pairs of nodes", edges)
    last = MAX_NODES - 1 if nodes is None else whole_number("nodes", nodes, 1, MAX_NODES) - 1
    pairs = [[whole_number("graph: a node", node, 0, last) for node in edge] for edge in edges]
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_nodes_from(range(nodes or 1 + max(map(max, pairs), default=0)))
    graph.add_edges_from(pairs)
    return graph


def _named(graph: str, nodes: int, graph_seed: int) -> "nx.Graph":
    import networkx as nx

    if graph == "ring":
        return nx.cycle_graph(nodes)
    if graph == "complete":
        _check_size(nodes, nodes * (nodes - 1) // 2)
        return nx.complete_graph(nodes)
    if graph == "lattice":
        side = math.isqrt(nodes)
        if side * side != nodes:
            raise refusal("nodes", f"a square for a lattice, such as {(side + 1) ** 2}", nodes)
        return nx.grid_2d_graph(side, side, periodic=True)
    whole_number("nodes", nodes, 5, MAX_NODES)
    if graph == "small-world":
        return nx.watts_strogatz_graph(nodes, 4, 0.1, seed=graph_seed)
    return nx.barabasi_albert_graph(nodes, 2, seed=graph_seed)
