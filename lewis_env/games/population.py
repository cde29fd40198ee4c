"""A population that plays the two-player game along the edges of a graph."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lewis_env.checks import InputError, flag, one_of, refusal, whole_number
from lewis_env.games import graphs
from lewis_env.games.graph_files import read_graph
from lewis_env.games.pair import GAME_KEYS, Game
from lewis_env.games.script import Script
from lewis_env.games.wiring import Wiring, chain


class Population(Wiring):
    """Each node is a sender and a receiver. A game draws an edge and a direction, all alike.

    Node `a` is the agents `sender_a` and `receiver_a`. Arrays follow the order of `nodes`: rising
    if all are integers, and else the graph's own. `edges` holds places in that order.

    Args:
        game: The game that neighbours play.
        graph: A NetworkX graph, its edges, a GraphML or edge-list file, or a name from
            `graphs.NAMED`. Weights are not used.
        nodes: The size of a named graph, 100 by default. With a list of edges, all nodes, so that
            some may have no edge: their names, or a number n for 0 to n − 1.
        graph_seed: Picks among the random graphs `small-world` and `scale-free`.
        directed: Whether an edge is played from its tail to its head only. By default it is as the
            graph has it, and false for a list of edges or a name.
        name: What tables and plots call the game; by default the name of `game`.
    """

    def __init__(
        self,
        game: Game,
        graph: "graphs.Source" = "ring",
        nodes: int | list[Any] | None = None,
        graph_seed: int = 0,
        directed: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(game, chain(game, 0).players, name)
        directed = None if directed is None else flag("directed", directed)
        graph_seed = whole_number("graph_seed", graph_seed, 0, 2**32 - 1)
        is_file = isinstance(graph, Path) or (isinstance(graph, str) and Path(graph).suffix)
        self.graph_name = None
        if isinstance(graph, str) and not is_file:
            self.graph_name = one_of("graph", graph, graphs.NAMED)
        if graph_seed and self.graph_name not in graphs.RANDOM:
            raise refusal("graph_seed", "left out where the graph is not a random one", graph_seed)
        self._seed = graph_seed
        if self.graph_name:
            graph, nodes = graphs.named(self.graph_name, nodes, graph_seed, directed), None
        elif isinstance(graph, str | Path):
            graph = read_graph(Path(graph), bool(directed))
        self.nodes, edges, self.directed = graphs.numbered(graph, nodes, directed)
        self.members = len(self.nodes)
        if len(set(map(str, self.nodes))) < self.members:
            raise InputError("graph has different nodes that are written alike, such as 1 and '1'")
        if not self.directed:
            edges.sort(axis=1)
        self.edges = edges[np.lexsort(edges.T[::-1])]  # the order of insertion must not matter

    @cached_property
    def script(self) -> Script:
        meetings = self.edges if self.directed else np.vstack([self.edges, self.edges[:, ::-1]])
        return replace(
            super().script, members=self.members, meetings=meetings, member_names=tuple(self.nodes)
        )

    def keywords(self) -> dict[str, Any]:
        graph: dict[str, Any] = {"graph": self.graph_name, "nodes": self.members}
        if self.graph_name:
            graph["graph_seed"] = self._seed
        else:
            graph["graph"] = self.edges.tolist()
            if names := graphs.plain_names(self.nodes):
                graph["graph"] = [[names[tail], names[head]] for tail, head in graph["graph"]]
                graph["nodes"] = names
        if self.directed or not self.graph_name:
            graph["directed"] = self.directed
        return self.game.keywords() | graph

    def replace(self, **changes: Any) -> "Population":
        """The same graph in a game that is changed as by `Game.replace`."""
        graph = {key: value for key, value in self.keywords().items() if key not in GAME_KEYS}
        return Population(self.game.replace(**changes), **graph)

    def __repr__(self) -> str:
        return f"Population({self.game!r}, {self.members} nodes, {len(self.edges)} edges)"


def without_unused_seed(keywords: dict[str, Any]) -> dict[str, Any]:
    """A folder of format 1 may hold a `graph_seed` for a graph that is not random."""
    if keywords.get("graph") in graphs.RANDOM:
        return keywords
    return {key: value for key, value in keywords.items() if key != "graph_seed"}
