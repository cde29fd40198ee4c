"""The compiled part of `LexiconJudge`."""

import numpy as np

from lewis_agents.runtime.portable import call
from lewis_agents.runtime.structs import Struct
from lewis_env.checks import Floats, Ints
from lewis_harness.engine.judge import ALARM, STAKES
from lewis_harness.engine.lexicon_watcher import LexiconWatcher

NONE = -1  # in place of a witness or a bet
DECISIVENESS = 1 / 3  # at a convention: of the lead over chance that choice in proportion gives
MOST_LIKE_PLACES = 0.75  # the share of an honest agent's guesses that can look like a place
BET_COUNT = 3
SPEAKING, HEARING, POINTING_BY_PLACE = range(BET_COUNT)


class Books(Struct):
    """Each agent's last scores, in its memory, and the evidence that it does not play by them.

    The evidence is the wealth of bets that it will not make a greedy choice, as in `Records`.
    Scores are no probabilities, so the odds are those of the least that any honest agent does:
    half of chance or, while its scores make a convention, part of the way from chance to choosing
    in proportion to them. Each role has its own bets, so that one cannot make up for the other.
    """

    watcher: LexiconWatcher
    inbox: Floats
    options: Ints  # all words, and after them the context
    wealth: Floats  # by agent, bet and stake
    leads: Floats  # by agent and role: its greedy choices beyond chance, and their variance

    def contradiction(self, agent: int, size: int, item: int, choice: int, claimed: bool) -> int:
        """The bet that proves one, if any. `size` is that of a hearer's context, or else 0."""
        lexicons = self.watcher.lexicons
        memory, first = lexicons.memories[agent], lexicons.words if size else 0
        side, count = (memory.words, size) if size else (memory.objects, lexicons.words)
        highest, lowest, total, ties, place = -np.inf, 0.0, 0.0, 0, 0
        for index in range(count):
            score = side.score(item, self.options[first + index])
            ties, place = (1, index) if score > highest else (ties + (score == highest), place)
            highest, lowest, total = max(highest, score), min(lowest, score), total + score
        if ties == count:
            return NONE
        # With all objects in view a place passes for an object. Their order is random.
        if size == lexicons.objects and ties == 1 and self.options[first + place] != place:
            gain = (choice == place) / min(1 / (size - 1), MOST_LIKE_PLACES)
            if self.proves(agent, POINTING_BY_PLACE, gain):
                return POINTING_BY_PLACE
        least = chance = ties / count
        in_proportion = ties * (highest - lowest) / (total - count * lowest)
        if not claimed:
            least = chance / 2
        elif chance < in_proportion < 2:  # and not spoilt by rounding
            least += DECISIVENESS * (min(in_proportion, 1.0) - chance)
        bet, missed = HEARING if size else SPEAKING, side.score(item, choice) < highest
        self.leads[4 * agent + 2 * bet] += 1 - missed - chance
        self.leads[4 * agent + 2 * bet + 1] += chance * (1 - chance)
        return bet if self.proves(agent, bet, missed / (1 - least)) else NONE

    def proves(self, agent: int, bet: int, gain: float) -> bool:
        """Settle the bet, which pays `gain` for 1."""
        richest, purse = 0.0, (agent * BET_COUNT + bet) * len(STAKES)
        for stake in STAKES:
            self.wealth[purse] = (self.wealth[purse] + 1) * (1 - stake + stake * gain)
            richest = max(richest, self.wealth[purse])
            purse += 1
        return richest > ALARM


def admit(books: Books, agent: int) -> None:
    call(books.watcher.restart, books.watcher, agent, 0)


def store(books: Books, agent: int, top: int, bottom: int, left: int, right: int) -> bool:
    """Take the scores in that rectangle of the inbox. False if one is not finite."""
    lexicons, inbox, sound = books.watcher.lexicons, books.inbox, True
    memory = lexicons.memories[agent]
    for thing in range(top, bottom):
        start, differences = thing * lexicons.words, 0
        for pair in range(start + left, start + right):
            differences += inbox[pair] != memory.objects.scores[pair]
        if differences:
            for word in range(left, right):
                if abs(inbox[start + word]) < np.inf:
                    memory.set(thing, word, inbox[start + word])
                else:
                    sound = False
    call(books.watcher.take_up, books.watcher, agent, 0.0)
    return sound


def contradiction(books: Books, agent: int, size: int, item: int, choice: int, above: bool) -> int:
    return books.contradiction(agent, size, item, choice, above)


def witness(books: Books) -> int:
    """A meeting that fails by the stored scores, as `speaker * members + hearer`."""
    watcher = books.watcher
    return NONE if watcher.passed() else watcher.speaker * watcher.lexicons.members + watcher.hearer


def has_proof(books: Books) -> bool:
    return books.watcher.surplus >= 0


def measure(books: Books, phase: int) -> None:
    call(books.watcher.lexicons.measure, books.watcher.lexicons, phase)
