"""Exact measures of wirings and populations.

`policies` holds one array `[..., member, observation, action]` for each seat, in the order of
`wiring.seats`. Leading axes are batches.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.wiring import Wiring
from lewis_env.measures import pair as measures

Policies = Sequence[Floats]
Factor = tuple[Floats, list[int]]  # a tensor, and a label for each axis after the batch's
_TYPE = -1  # the type's label; a speaker's signal has its seat's number
CHUNK = 1 << 21  # entries of policies gathered at a time


class Dialects(NamedTuple):
    """For each node its region and that region's convention, numbered from 0, or −1 for none."""

    regions: Ints
    conventions: Ints

    @property
    def sizes(self) -> Ints:
        """The regions' numbers of nodes, largest first."""
        return np.sort(np.bincount(self.regions[self.regions >= 0]))[::-1]


def success_rate(wiring: Wiring, policies: Policies, errors: bool = False) -> Any:
    """The chance that a game succeeds; for a population, the mean over edges and directions."""
    return expected_value(wiring, policies, wiring.game.common_payoffs, errors)


def expected_value(wiring: Wiring, policies: Policies, payoffs: Floats, errors: bool) -> Any:
    if wiring.is_pair:
        values = _by_cast(wiring, policies, payoffs, errors)
        return values[..., 0] if len(wiring.casts) == 1 else values.mean(axis=-1)
    factors = _signal_factors(wiring, policies, errors)
    for index in wiring.receivers:
        seat = wiring.seats[index]
        table = wiring.payoff_tables(index)[0] if wiring.game.standard_payoffs else payoffs
        made = measures.through_errors(
            policies[index][..., 0, :, :], wiring.game.response_error * errors, -1
        )
        factors[index] = _by_speaker(wiring, index, made @ table.T, errors), [*seat.hears, _TYPE]
    ordered = [factors[index] for index in sorted(factors)]
    return _contract([(wiring.game.prior, [_TYPE]), *ordered], [])


def mutual_information(wiring: Wiring, policies: Policies) -> Any:
    """The bits on the type in what a receiver hears, without errors; the mean over receivers."""
    prior = wiring.game.prior
    if wiring.is_pair:
        return measures.information(prior, policies[0]).take(wiring.casts[:, 0], -1).mean(axis=-1)
    factors, bits = list(_signal_factors(wiring, policies, errors=False).values()), []
    for seat in (wiring.seats[index] for index in wiring.receivers):
        heard = _contract(factors, [_TYPE, *seat.hears])
        shape = (*heard.shape[: -len(seat.hears)], seat.observations)
        bits.append(measures.information(prior, heard.reshape(shape)))
    return sum(bits) / len(bits)


def random_play(wiring: Wiring) -> float:
    tables = (np.mean(wiring.payoff_tables(seat), axis=(0, 2)) for seat in wiring.receivers)
    if wiring.game.standard_payoffs:
        return 1 / math.prod(wiring.seats[seat].actions for seat in wiring.receivers)
    return float(wiring.game.prior @ next(tables))


def threshold(wiring: Wiring) -> float | None:
    """The paper's θ where the optimum is known, and else None."""
    game = wiring.game
    if not game.standard_payoffs:
        return None
    capacity = wiring.script.capacity
    if capacity is None:
        return None
    theta = measures.halfway(game.prior, capacity)
    measures.refuse_if_passed(theta, random_play(wiring))
    return theta


def dialects(wiring: Wiring, policies: Policies) -> Dialects:
    """A region is a connected set of nodes whose greedy policies pass θ along its edges.

    An edge of an undirected graph counts if both directions pass. `policies` is not a batch.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    theta = threshold(wiring)
    if theta is None or not wiring.is_pair:
        raise InputError("dialects need a population with the standard payoffs")
    greedy = [measures.greedy(policy) for policy in policies]
    passes = _by_cast(wiring, greedy, wiring.game.common_payoffs, False) > theta + measures.MARGIN
    edges = getattr(wiring, "edges", wiring.casts)
    tails, heads = edges[passes.reshape(-1, len(edges)).all(axis=0)].T
    links = coo_array((np.ones(len(tails)), (tails, heads)), shape=(wiring.members,) * 2)
    components = connected_components(links, directed=False)[1]
    joined = np.unique(np.append(tails, heads))
    regions, conventions = np.full((2, wiring.members), -1)
    regions[joined] = np.unique(components[joined], return_inverse=True)[1]
    # A region can speak one code each way along its edges; the two name its convention.
    speakers = np.unique(tails) if len(edges) == len(wiring.casts) else joined
    codes = np.unique(greedy[0][speakers].argmax(axis=-1), axis=0, return_inverse=True)[1].ravel()
    lowest, highest = np.full((regions.max() + 1, 2), [len(speakers), 0]).T
    np.minimum.at(lowest, regions[speakers], codes)
    np.maximum.at(highest, regions[speakers], codes)
    names = np.unique(lowest * len(speakers) + highest, return_inverse=True)[1]
    conventions[joined] = names[regions[joined]]
    return Dialects(regions, conventions)


def _by_cast(wiring: Wiring, policies: Policies, payoffs: Floats, errors: bool) -> Floats:
    senders, receivers = policies
    if wiring.members == 1:
        return measures.expected_value(wiring.game, senders, receivers, payoffs, errors)
    step = max(1, CHUNK * wiring.members // (senders.size + receivers.size))
    parts = [
        measures.expected_value(
            wiring.game, senders.take(tails, -3), receivers.take(heads, -3), payoffs, errors
        )
        for tails, heads in (
            wiring.casts[i : i + step].T for i in range(0, len(wiring.casts), step)
        )
    ]
    return np.concatenate(parts, axis=-1)


def _signal_factors(wiring: Wiring, policies: Policies, errors: bool) -> dict[int, Factor]:
    """Each speaker's chance of a signal, given the type or others' signals."""
    factors = {}
    for index, seat in enumerate(wiring.seats):
        if seat.role != "receiver":
            tensor = _by_speaker(wiring, index, policies[index][..., 0, :, :], errors)
            tensor = tensor if seat.hears else tensor.take(seat.feature, axis=-2)
            factors[index] = tensor, [*(seat.hears or [_TYPE]), index]
    return factors


def _contract(factors: list[Factor], kept: list[int]) -> Floats:
    """Multiply the factors and sum over the labels not kept, in one order for any batch size."""

    def aligned(tensor: Floats, own: list[int], labels: list[int]) -> Floats:
        places = [labels.index(label) - len(labels) for label in own]
        padded = tensor.reshape(tensor.shape + (1,) * (len(labels) - len(own)))
        return np.moveaxis(padded, range(-len(labels), len(own) - len(labels)), places)

    product, labels = np.ones(()), list[int]()
    for position, (tensor, own) in enumerate(factors):
        joint = list(dict.fromkeys(labels + own))
        product = np.multiply(
            aligned(product, labels, joint), aligned(tensor, own, joint), order="C"
        )
        needed = {*kept, *(label for _, later in factors[position + 1 :] for label in later)}
        labels = [label for label in joint if label in needed]
        done = tuple(axis - len(joint) for axis, label in enumerate(joint) if label not in needed)
        product = product.sum(axis=done)
    return aligned(product, labels, kept)


def _by_speaker(wiring: Wiring, seat: int, rows: Floats, errors: bool) -> Floats:
    """Give each input of a seat its own axis, indexed by the symbol before errors."""
    inputs = wiring.seats[seat].inputs
    tensor = rows.reshape(*rows.shape[:-2], *(passage.symbols for passage in inputs), -1)
    for axis, passage in enumerate(inputs if errors else (), start=-1 - len(inputs)):
        tensor = measures.through_errors(tensor, passage.rate, axis)
    return tensor
