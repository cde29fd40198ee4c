"""The regions of a population that share a convention."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import InputError, Ints
from lewis_env.games.script import Script
from lewis_env.measures import exact, thresholds
from lewis_env.measures.pair import greedy


class Dialects(NamedTuple):
    """For each node its region and that region's convention, numbered from 0, or −1 for none."""

    regions: Ints
    conventions: Ints
    nodes: Sequence[Hashable]

    @property
    def by_node(self) -> dict[Hashable, dict[str, int]]:
        """In the form that `nx.set_node_attributes` takes."""
        rows = zip(self.nodes, self.regions.tolist(), self.conventions.tolist(), strict=True)
        return {node: {"region": region, "convention": code} for node, region, code in rows}

    @property
    def sizes(self) -> Ints:
        """The regions' numbers of nodes, largest first."""
        return sizes_of(self.regions)


def dialects(script: Script, policies: exact.Policies, threshold: float | None = None) -> Dialects:
    """A region is a connected set of nodes whose greedy policies pass θ along its edges.

    Neighbours are joined if they pass in every direction in which they play. `policies` is not a
    batch, and `threshold` is the paper's by default.
    """
    if len(script.moves) != 2:
        raise InputError("dialects need a population of senders and receivers")
    theta = thresholds.threshold(script) if threshold is None else threshold
    if theta is None:
        raise InputError("dialects need a threshold with other payoffs than the standard ones")
    policies = [greedy(policy) for policy in policies]
    passes = exact.success_by_meeting(script, policies) > thresholds.bar(script, theta)
    return dialects_where(script, passes, policies[0].argmax(axis=-1))


def regions_where(script: Script, passes: NDArray[np.bool_]) -> Ints:
    """Each node's region, or −1, given which of the script's meetings pass θ."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    tails, heads = _joining(script, passes).T
    links = coo_array((np.ones(len(tails)), (tails, heads)), shape=(script.members,) * 2)
    components = connected_components(links, directed=False)[1]
    joined, regions = np.unique(np.append(tails, heads)), np.full(script.members, -1)
    regions[joined] = np.unique(components[joined], return_inverse=True)[1]
    return regions


def sizes_of(regions: Ints) -> Ints:
    return np.sort(np.bincount(regions[regions >= 0]))[::-1]


def dialects_where(script: Script, passes: NDArray[np.bool_], signals: Ints) -> Dialects:
    """`signals[member, type]` is what each node sends."""
    regions, conventions = regions_where(script, passes), np.full(script.members, -1)
    joined = regions >= 0
    # A region can speak one code each way along its edges; the two name its convention.
    speakers = np.unique(_joining(script, passes)[:, 0])
    codes = np.unique(signals[speakers], axis=0, return_inverse=True)[1].ravel()
    lowest, highest = np.full((regions.max() + 1, 2), [len(speakers), 0]).T
    np.minimum.at(lowest, regions[speakers], codes)
    np.maximum.at(highest, regions[speakers], codes)
    names = np.unique(lowest * len(speakers) + highest, return_inverse=True)[1]
    conventions[joined] = names[regions[joined]]
    return Dialects(regions, conventions, script.member_names or range(script.members))


def _joining(script: Script, passes: NDArray[np.bool_]) -> Ints:
    """The meetings of those neighbours who pass in every direction in which they play."""
    if passes.all() or not passes.any():
        return script.meetings[passes]
    tails, heads = script.meetings.T
    neighbours = np.minimum(tails, heads) * script.members + np.maximum(tails, heads)
    return script.meetings[~np.isin(neighbours, neighbours[~passes])]
