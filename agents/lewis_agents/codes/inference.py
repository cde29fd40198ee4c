"""How the receiver of `compositional` weighs its games. All of it is compiled.

A code gives each attribute a place in the message, and each of its values a word. A game is
evidence on one claim for each attribute: that the word at its place means the value answered.

    λ = P(payoff | the claim holds) / P(payoff | it does not)

where the other attributes are right as often as all other games suggest. The belief in a code for
an attribute is the product of λ over the games whose claim it bears out. As beliefs sharpen, so
does what an old payoff says, so games are kept and weighed again. This is belief propagation, with
the games as factors and each attribute's code as one variable.
"""

import math

from lewis_agents.codes.answers import word_at
from lewis_agents.codes.beliefs import NOT_ALL, UNHEARD, Beliefs
from lewis_agents.codes.pairing import ROUNDING, pair

STRAY = 0.01  # the weight of a word that means nothing, being an error
PASSES = 3  # of messages between words and values, and between attributes and places
UNLIKELY = 1e-6  # a place that is not worth those
LENIENCE = 0.3  # a word that holds may slip as if this share more of its answers were by chance
TRUST = 0.9  # a code that holds earns at least this share of what it promises over chance


def remember(beliefs: Beliefs, game: int, right: int) -> None:
    """Put the message and the answer of `work` into the memory, with λ = 1."""
    tables, memory = beliefs.tables, beliefs.memory
    memory.right[game] = right
    for a in range(len(tables.sizes)):
        memory.answers[game, a], memory.ratios[game, a] = beliefs.work.answer[a], 1.0
        for p in range(tables.starts[a]):
            word = word_at(beliefs, a, p)
            if tables.row_of[a, p, word] == UNHEARD:
                tables.heard[a, p] += 1
                tables.row_of[a, p, word] = row = tables.heard[a, p]
                for value in range(tables.sizes[a]):
                    tables.values[a, p, row, value] = tables.values[a, p, UNHEARD, value]
            memory.rows[game, a, p] = tables.row_of[a, p, word]


def weigh(beliefs: Beliefs, first: int, stop: int, slip: float, step: float, most: float) -> int:
    """Move each game's log λ by `step` toward what its payoff now says, and the evidence too.

    It ends early once the moves add up to `most`, and returns the first game not weighed.
    """
    tables, memory, work = beliefs.tables, beliefs.memory, beliefs.work
    count, before, after = len(tables.sizes), work.before, work.after
    for game in range(first, stop):
        for a in range(count):
            claim, answer = 0.0, memory.answers[game, a]
            for p in range(tables.starts[a]):
                claim += tables.places[a, p] * tables.values[a, p, memory.rows[game, a, p], answer]
            claim = min(claim, 1 - ROUNDING)
            claim /= claim + (1 - claim) * memory.ratios[game, a]  # without this game's evidence
            work.believed[a] = claim
            work.likely[a] = claim * (1 - slip) + (1 - claim) * slip / (tables.sizes[a] - 1)

        right = count if memory.right[game] == NOT_ALL else memory.right[game]
        for k in range(right + 1):
            before[0, k] = after[count, k] = k == 0
        for a in range(count):
            b, early, late = count - 1 - a, 0.0, 0.0
            for k in range(right + 1):
                before[a + 1, k] = before[a, k] * (1 - work.likely[a]) + early * work.likely[a]
                after[b, k] = after[b + 1, k] * (1 - work.likely[b]) + late * work.likely[b]
                early, late = before[a, k], after[b + 1, k]

        memory.held[game] = memory.slipped[game] = 0.0
        for a in range(count):
            # The chance of the payoff if this attribute's answer was right, and if it was wrong.
            hit, miss = 0.0, before[a, right] * after[a + 1, 0]
            for k in range(right):
                hit += before[a, k] * after[a + 1, right - 1 - k]
                miss += before[a, k] * after[a + 1, right - k]
            if memory.right[game] == NOT_ALL:
                hit, miss = 1 - hit, 1.0
            work.blame[a] = miss / (hit + miss)
            luck = slip / (tables.sizes[a] - 1)
            holds, fails = (1 - slip) * hit + slip * miss, luck * hit + (1 - luck) * miss
            scale = work.believed[a] / (work.believed[a] * holds + (1 - work.believed[a]) * fails)
            memory.held[game] += scale * holds
            memory.slipped[game] += scale * slip * miss
            change = step * math.log(holds / fails / memory.ratios[game, a])
            memory.ratios[game, a] *= math.exp(change)
            for p in range(tables.starts[a]):
                tables.evidence[a, p, memory.rows[game, a, p], memory.answers[game, a]] += change
            most -= abs(change)
        if most < 0:
            return game + 1
    return stop


def take_in(beliefs: Beliefs, game: int) -> float:
    """Bayes' rule for the game just weighed, on its own words. Returns the probability moved."""
    tables, memory = beliefs.tables, beliefs.memory
    moved = 0.0
    for a in range(len(tables.sizes)):
        answer, ratio, total = memory.answers[game, a], memory.ratios[game, a], 0.0
        for p in range(tables.starts[a]):
            row, meant = memory.rows[game, a, p], 0.0
            for value in range(tables.sizes[a]):
                meant += tables.values[a, p, row, value]
            # Were a sum that has rounded above 1 taken for 1, each game would enlarge the excess.
            fit = max(meant, 1.0) + tables.values[a, p, row, answer] * (ratio - 1)
            tables.values[a, p, row, answer] *= ratio
            for value in range(tables.sizes[a]):
                tables.values[a, p, row, value] /= fit
            tables.places[a, p] *= fit
            total += tables.places[a, p]
        for p in range(tables.starts[a]):
            tables.places[a, p] /= total
        claim = beliefs.work.believed[a]
        moved += abs(claim * ratio / (1 + claim * (ratio - 1)) - claim)
    return moved


def conclude(beliefs: Beliefs) -> None:
    """From all evidence to the chances, if no two words share a value, and no place is shared."""
    tables, work = beliefs.tables, beliefs.work
    count, length = tables.places.shape
    claims, room = work.claims, work.pairing
    for a in range(count):
        size = tables.sizes[a]
        for p in range(length):
            work.scores[a, p] = -math.inf
        for p in range(tables.starts[a]):
            evidence, values = tables.evidence[a, p, 1:], tables.values[a, p, 1:]
            words, passes = tables.heard[a, p], PASSES if tables.places[a, p] > UNLIKELY else 0
            work.scores[a, p] = pair(evidence, words, size, STRAY, passes, values, claims, room)
            total = 0.0
            for value in range(size):
                total += 1 / claims[value]
            for value in range(size):
                tables.values[a, p, UNHEARD, value] = 1 / (claims[value] * total)
    pair(work.scores, count, length, 0.0, min(PASSES, count), tables.places, claims, room)


def against_code(beliefs: Beliefs, payoff: float, shared: bool) -> float:
    """The log likelihood ratio of the game just weighed, for answers no better than chance."""
    sizes, likely = beliefs.tables.sizes, beliefs.work.likely
    trials, chance, promised = (len(sizes), 0.0, 0.0) if shared else (1, 1.0, 1.0)
    for a in range(len(sizes)):
        chance = chance + 1 / (sizes[a] * trials) if shared else chance / sizes[a]
        promised = promised + likely[a] / trials if shared else promised * likely[a]
    better = chance + TRUST * (promised - chance)
    wins, losses = trials * payoff, trials * (1 - payoff)
    return wins * math.log(chance / better) + losses * math.log((1 - chance) / (1 - better))


def against_words(beliefs: Beliefs, game: int, slip: float) -> float:
    """Add the game just weighed to the doubts of its trusted words, and return the largest.

    Errors strike all words alike, and a new code only some, but always. Their old evidence would
    outweigh that, and `slip` would rise to explain it, so each has a cumulative sum (CUSUM) test.
    """
    tables, work, largest = beliefs.tables, beliefs.work, 0.0
    for a in range(len(tables.sizes)):
        p, chance = beliefs.reading.places[a], 1 / tables.sizes[a]
        row, blame = beliefs.memory.rows[game, a, p], work.blame[a]
        if work.believed[a] > 0.5 and tables.evidence[a, p, row, work.answer[a]] > 0:
            wrong = slip + LENIENCE * (1 - chance - slip)
            luck = wrong / (tables.sizes[a] - 1)
            holds = (1 - wrong) * (1 - blame) + wrong * blame
            fails = luck * (1 - blame) + (1 - luck) * blame
            tables.doubts[a, p, row] = max(tables.doubts[a, p, row] + math.log(fails / holds), 0.0)
            largest = max(largest, tables.doubts[a, p, row])
    return largest
