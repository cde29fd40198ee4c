"""The exact greedy success of agents in the guessing game, from their scores.

A speaker says the topic's best word, and a hearer points at the word's best object in the context.
Ties are broken at random.
"""

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, refusal
from lewis_env.games.guessing import GuessingGame, GuessingScript, wins_of_lowest
from lewis_env.protocol import checked_scores


def guessing_success(game: GuessingGame, speaker: ArrayLike, hearer: ArrayLike) -> float:
    """The greedy success of one agent speaking to another, over all topics and contexts.

    Args:
        game: It gives the size of the context.
        speaker: The speaker's scores `[object, word]`. Only their order counts.
        hearer: The hearer's.
    """
    if not isinstance(game, GuessingGame):
        raise refusal("game", "a GuessingGame", game)
    shape = game.objects, game.words
    said = speaking(checked_scores(speaker, shape, "the speaker's scores"))
    heard = hearing(checked_scores(hearer, shape, "the hearer's scores"), game.context)
    return float(np.vdot(said, heard)) / game.objects


def success_by_topic(script: GuessingScript, scores: Floats) -> Floats:
    """The mean over the meetings. `scores` is `[member, object, word]`."""
    return (speaking(scores) * heard_by_partners(script, scores)).sum(axis=(0, 2))


def heard_by_partners(script: GuessingScript, scores: Floats) -> Floats:
    """`[speaker, topic, word]`: `hearing` of its partners, weighted by how often they meet."""
    from scipy.sparse import csr_array

    shares = np.full(len(script.meetings), 1 / len(script.meetings))
    meets = csr_array((shares, tuple(script.meetings.T)), shape=(script.members,) * 2)
    heard = hearing(scores, script.context).reshape(script.members, -1)
    return (meets @ heard).reshape(scores.shape)


def speaking(scores: Floats) -> Floats:
    """`[..., topic, word]`: the chance that it says the word."""
    best = scores == scores.max(axis=-1, keepdims=True)
    return best / best.sum(axis=-1, keepdims=True)


def hearing(scores: Floats, context: int) -> Floats:
    """`[..., topic, word]`: the chance that it points at the topic, when it hears the word."""
    by_word = scores.swapaxes(-1, -2)
    objects, order = by_word.shape[-1], by_word.argsort()
    ranked, ranks = np.take_along_axis(by_word, order, -1), np.arange(1, objects)
    rises = ranked[..., 1:] > ranked[..., :-1]
    lower, not_higher = np.zeros(order.shape, np.int64), np.full(order.shape, objects)
    lower[..., 1:] = np.maximum.accumulate(np.where(rises, ranks, 0), -1)
    ends = np.where(rises, ranks, objects)[..., ::-1]
    not_higher[..., :-1] = np.minimum.accumulate(ends, -1)[..., ::-1]
    wins, chances = wins_of_lowest(objects, context), np.empty(order.shape)
    # Objects that tie take the ranks of their group alike.
    np.put_along_axis(chances, order, (wins[not_higher] - wins[lower]) / (not_higher - lower), -1)
    return chances.swapaxes(-1, -2)
