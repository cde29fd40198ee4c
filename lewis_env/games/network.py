"""Who can meet whom: the graph of a population, from the keywords that describe it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lewis_env.checks import InputError, flag, one_of, refusal, whole_number
from lewis_env.games import graphs
from lewis_env.games.graph_files import read_graph
from lewis_env.games.script import Script

GRAPH_KEYS = ("graph", "nodes", "graph_seed", "directed")
S = TypeVar("S", bound=Script)


class Network:
    """`edges` holds places in the order of `nodes`. `Population` describes the arguments."""

    def __init__(
        self,
        graph: "graphs.Source",
        nodes: int | list[Any] | None = None,
        graph_seed: int = 0,
        directed: bool | None = None,
    ) -> None:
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

    def along_edges(self, script: S) -> S:
        """A script of two moves, in which each game draws an edge and a direction."""
        meetings = self.edges if self.directed else np.vstack([self.edges, self.edges[:, ::-1]])
        return replace(
            script, members=self.members, meetings=meetings, member_names=tuple(self.nodes)
        )

    def graph_keywords(self) -> dict[str, Any]:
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
        return graph
