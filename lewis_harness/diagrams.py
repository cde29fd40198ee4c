"""Figures of policies, networks and dynamics."""

import math
from collections.abc import Sequence
from itertools import product
from numbers import Real
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from lewis_env import evolution
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.dialogue import Dialogue
from lewis_env.games.network import Network
from lewis_env.games.pair import Game
from lewis_env.games.population import Population
from lewis_env.games.script import Scripted
from lewis_env.measures.dialects import dialects
from lewis_harness.drawing import COLOURS, MARKERS, Picture, canvas, plain

MAX_DRAWN_NODES = 20_000
MAX_NAMED_NODES = 40
MAX_DIAGRAM_SYMBOLS = 16
MOST_LEXICONS = 6
MAX_DRAWN_MEANINGS = 250
MAX_NAMED_ROWS = 24


def strategies(axes: Any, sender: Floats, receiver: Floats, first: int = 0) -> None:
    """Types → signals → responses. A solid line is certain; a dashed one is as dark as likely."""
    counts = len(sender), *receiver.shape
    heights = [(count - 1) / 2 - np.arange(count) for count in counts]
    for column, policy in enumerate((sender, receiver)):
        for (row, action), chance in np.ndenumerate(policy):
            if chance >= 0.01:
                ends = heights[column][row], heights[column + 1][action]
                dashes = "-" if chance > 0.99 else "--"
                style = {"color": COLOURS[0], "alpha": 0.15 + 0.85 * chance, "lw": 1 + chance}
                axes.plot([column, column + 1], ends, dashes, **style)
    for column, letter in enumerate("tmr"):
        for index, height in enumerate(heights[column], start=first):
            box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": "0.4"}
            text = f"${letter}_{{{index}}}$"
            axes.text(column, height, text, ha="center", va="center", bbox=box, fontsize=9)
    reach = max(counts) / 2
    axes.set(xlim=(-0.25, 2.25), ylim=(-reach, reach), yticks=[])
    axes.set_xticks(range(3), ["type", "signal", "response"])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def policies(
    game: Scripted, tables: Sequence[Floats], title: str = "", threshold: float | None = None
) -> Picture:
    """Each player's policy `[member, observation, action]`; for a population, its dialects."""
    if isinstance(game, Population):
        return network(game, tables, title, threshold)
    moves = game.script.moves
    small = max(max(move.observations, move.actions) for move in moves) <= MAX_DIAGRAM_SYMBOLS
    count = len(moves) + 1 if game.script.revealed and small else len(moves)
    rows = -(-count // 4)
    figure, panels = canvas(3.5 * min(count, 4), 3.7 * rows, rows, min(count, 4))
    for axes, move, (policy,) in zip(panels, moves, tables, strict=False):
        image = axes.imshow(policy, vmin=0, vmax=1, cmap="Blues", aspect="auto")
        axes.set(title=plain(move.name), ylabel="type" if move.role == "sender" else "heard")
        axes.set_xlabel("response" if move.role == "receiver" else "signal")
        axes.locator_params(integer=True)
    if isinstance(game, Dialogue):
        _name_a_dialogue(panels, game.facts)
    figure.colorbar(image, ax=panels[len(moves) - 1], label="probability")
    if count > len(moves):
        strategies(panels[2], tables[0][0], tables[1][0])
    for axes in panels[count:]:
        axes.set_axis_off()
    figure.suptitle(plain(title, 110), fontsize=9)
    return figure


def network(
    population: Population,
    tables: Sequence[Floats],
    title: str = "",
    threshold: float | None = None,
) -> Picture:
    conventions = dialects(population.script, tables, threshold).conventions
    return coloured_network(population, conventions, title)


def coloured_network(population: Network, conventions: Ints, title: str) -> Picture:
    """The graph, with a colour and a shape for each convention, and grey for a node with none."""
    places = _layout(population)
    figure, (axes,) = canvas(7, 5.6)
    axes.add_collection(LineCollection(list(places[population.edges]), colors="0.75", lw=0.6))
    size = float(np.clip(8000 / len(places), 2, 70))
    found, counts = np.unique(conventions, return_counts=True)
    for convention, count in zip(found.tolist(), counts.tolist(), strict=True):
        lap, place = divmod(convention, len(COLOURS))
        style = {"color": COLOURS[place], "marker": MARKERS[(place + lap) % len(MARKERS)]}
        style = style if convention >= 0 else {"color": "0.8", "marker": "."}
        name = f"convention {convention}" if convention >= 0 else "none"
        label = f"{name} ({count})" if convention < 20 else None
        axes.scatter(*places[conventions == convention].T, size, label=label, zorder=2, **style)
    if population.members <= MAX_NAMED_NODES:
        for node, point in zip(population.nodes, places, strict=True):
            name = plain(str(node), 20)
            axes.annotate(name, point, (5, 5), textcoords="offset points", fontsize=7)
    axes.set_axis_off()
    axes.set_aspect("equal")
    axes.set_title(plain(title, 70), fontsize=9)
    figure.legend(loc="outside right upper", frameon=False, fontsize=8, title="nodes")
    return figure


def lexicons(scores: Floats, names: Sequence[str], title: str) -> Picture:
    """The first agents' `scores[member, object, word]`."""
    scores = scores[:MOST_LEXICONS]
    rows = -(-len(scores) // 3)
    columns = -(-len(scores) // rows)
    figure, panels = canvas(3.8 * columns + 0.8, 2.8 * rows + 0.4, rows, columns)
    limits = {"vmin": min(scores.min(), 0), "vmax": max(scores.max(), 1)}
    for axes, own, name in zip(panels, scores, names, strict=False):
        image = axes.imshow(own, "Blues", aspect="auto", **limits)
        axes.set(title=plain(name), xlabel="word", ylabel="object")
        axes.locator_params(integer=True)
    for axes in panels[len(scores) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=panels, label="score")
    figure.suptitle(plain(title, 110), fontsize=9)
    return figure


def language(
    meanings: Ints, messages: Ints, right: Floats, held_out: np.ndarray, end: int | None, title: str
) -> Picture:
    """A column for each meaning, with its message below. Structure shows as matching stripes."""
    shown = np.linspace(0, len(right) - 1, min(len(right), MAX_DRAWN_MEANINGS)).round().astype(int)
    blocks = {"attribute": meanings[shown].T, "position": messages[shown].T}
    heights = [min(len(block), 12) for block in blocks.values()]
    figure, panels = canvas(9, 1.9 + 0.35 * sum(heights), 3, height_ratios=[*heights, 0.7])
    for axes, (name, block) in zip(panels, blocks.items(), strict=False):
        values = np.ma.masked_where(block == (end if name == "position" else None), block)
        colours, top = ("tab10", 9) if block.max() < 10 else ("turbo", block.max())
        axes.imshow(values, colours, vmin=0, vmax=top, aspect="auto", interpolation="nearest")
        axes.set(ylabel=name, xticks=[], yticks=range(0, len(block), 1 + len(block) // 13))
        if len(shown) <= 50 and len(block) <= 12 and top < 100:
            box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "linewidth": 0}
            for (row, column), value in np.ma.ndenumerate(values):
                axes.text(column, row, str(value), ha="center", va="center", size=7, bbox=box)
    panels[2].bar(range(len(shown)), right[shown], 1, color="0.6")
    panels[2].plot(*np.broadcast_arrays(held_out[shown].nonzero()[0], 0.5), "kx", markersize=4)
    some = f"{len(shown):,} of {len(right):,} " if len(shown) < len(right) else ""
    key = "grey: understood" + ("; ×: held out" if held_out.any() else "")
    panels[2].set(xlim=(-0.5, len(shown) - 0.5), ylim=(0, 1), xticks=[], yticks=[], ylabel="right")
    panels[2].set_xlabel(f"{some}meanings in order; a colour is a value or a symbol; {key}")
    figure.suptitle(plain(title, 110), fontsize=9)
    return figure


def earnings(frames: Ints, earned: Floats, until: int, title: str = "") -> Picture:
    """`earned[frame]` is the mean payoff since the frame before. Later games are left blank."""
    figure, (axes,) = canvas(6.5, 3.7)
    shown = frames <= until
    axes.stairs(earned[shown][1:], frames[shown], baseline=None, color=COLOURS[0], linewidth=1.6)
    low, high = np.nanmin(earned), np.nanmax(earned)
    margin = 0.03 * (high - low or 1)
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set(xlim=(0, frames[-1]), ylim=(low - margin, high + margin))
    axes.set(xlabel="games played", ylabel="mean payoff")
    axes.set_title(plain(title, 90), fontsize=9)
    axes.grid(alpha=0.25)
    return figure


def heat_map(
    success: Floats, title: str, limits: tuple[float, float], axes: Axes | None = None
) -> Figure:
    """Cross-play: `success[sender's run, receiver's run]`."""
    if axes is None:
        _, (axes,) = canvas(5.4, 4.6)
    image = axes.imshow(success, "Blues", vmin=limits[0], vmax=limits[1], interpolation="nearest")
    axes.set(xlabel="receiver's run", ylabel="sender's run")
    if len(set(success.shape)) > 1:
        axes.set_aspect("auto")
    axes.locator_params(integer=True, min_n_ticks=1)
    axes.spines[:].set_visible(True)
    axes.set_title(plain(title, 60), fontsize=9)
    axes.figure.colorbar(image, ax=axes, label="success")
    return cast(Figure, axes.get_figure(root=True))


def phase_portrait(game: Game) -> Picture:
    """The replicator dynamics for N = 2, among the strategies that separate."""
    figure, (axes,) = canvas(5, 4.8)
    axes.streamplot(*evolution.phase_field(game), color=COLOURS[0], linewidth=0.8)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal", title="replicator dynamics, two types")
    axes.set_xlabel("share of senders with $t_0 → m_1$, $t_1 → m_0$")
    axes.set_ylabel("share of receivers with $m_0 → r_1$, $m_1 → r_0$")
    return figure


def _name_a_dialogue(panels: Sequence[Axes], facts: int) -> None:
    asker, sender, receiver = panels[:3]
    asker.set(ylabel="fact needed", xlabel="question")
    sender.set(ylabel="facts, question", xlabel="answer", xticks=[0, 1])
    receiver.set(ylabel="fact needed, answer")
    receiver.set_xticks([0, 1], ["false", "true"])
    states = ["".join(letters) for letters in product("FT", repeat=facts)]
    for axes, firsts, seconds in [(sender, states, facts), (receiver, range(facts), 2)]:
        names = [f"{first}, {second}" for first, second in product(firsts, range(seconds))]
        step = math.ceil(len(names) / MAX_NAMED_ROWS)
        axes.set_yticks(range(0, len(names), step), names[::step], fontsize=7)


def _is_point(node: object) -> bool:
    return isinstance(node, tuple) and len(node) == 2 and all(isinstance(x, Real) for x in node)


def _layout(population: Network) -> Floats:
    import networkx as nx

    if population.members > MAX_DRAWN_NODES:
        raise InputError(f"a graph of more than {MAX_DRAWN_NODES:,} nodes cannot be drawn")
    if population.graph_name == "lattice":
        return np.argwhere(np.ones((math.isqrt(population.members),) * 2)).astype(np.float64)
    if all(map(_is_point, population.nodes)):
        return np.array(population.nodes, np.float64)
    graph = nx.empty_graph(population.members)
    graph.add_edges_from(population.edges.tolist())
    circle = nx.circular_layout(graph)
    round_by_nature = population.graph_name in ("ring", "small-world", "complete")
    if round_by_nature or len(graph) > 1000:  # a force layout takes quadratic time
        return np.array(list(circle.values()))
    return np.array(list(nx.spring_layout(graph, pos=circle, seed=0).values()))
