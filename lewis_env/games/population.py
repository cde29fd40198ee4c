"""A population that plays the two-player game along the edges of a graph."""

from functools import cached_property
from typing import Any

from lewis_env.checks import InputError
from lewis_env.games import graphs
from lewis_env.games.network import Network
from lewis_env.games.pair import Game
from lewis_env.games.script import Script
from lewis_env.games.wiring import Wiring, chain


class Population(Wiring, Network):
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
        if game.transitions is not None:
            raise InputError(
                "transitions need the same players in every game, and a population's change"
            )
        Network.__init__(self, graph, nodes, graph_seed, directed)

    @cached_property
    def script(self) -> Script:
        """The game as the environments, the engines and the measures read it."""
        return self.along_edges(super().script)

    def keywords(self) -> dict[str, Any]:
        """Plain data from which `make_game` builds this again."""
        return self.game.keywords() | self.graph_keywords()

    def replace(self, **changes: Any) -> "Population":
        """The same graph in a game that is changed as by `Game.replace`."""
        return Population(self.game.replace(**changes), **self.graph_keywords())

    def __repr__(self) -> str:
        return f"Population({self.game!r}, {self.members} nodes, {len(self.edges)} edges)"


def without_unused_seed(keywords: dict[str, Any]) -> dict[str, Any]:
    """A folder of format 1 may hold a `graph_seed` for a graph that is not random."""
    if keywords.get("graph") in graphs.RANDOM:
        return keywords
    return {key: value for key, value in keywords.items() if key != "graph_seed"}
