"""A scored lexicon with lateral inhibition."""

from lewis_agents.two_way.memory import Memory
from lewis_agents.two_way.rule import LEAST_SCORE, UNKNOWN, Turn, TwoWayRule


class Lexicon(TwoWayRule):
    """Strengthen a pair of object and word that worked, and inhibit its synonyms and homonyms.

    A pair that failed is weakened. A hearer who is shown the topic takes that pair as one that
    worked. Scores stay between 0 and 1.

    Attributes:
        start: The score of a pair when it is first spoken or learned.
        gain: Added to a pair that worked.
        inhibition: Taken from the object's other words and the word's other objects then.
        loss: Taken from a pair that failed.
    """

    source = "this project; the usual scored lexicon of language games"
    needs_feedback = True

    start: float = 0.5
    gain: float = 0.1
    inhibition: float = 0.2
    loss: float = 0.2

    def learn(self, memory: Memory, turn: Turn) -> None:
        word, thing = turn.word, turn.guess if turn.topic == UNKNOWN else turn.topic
        if thing == UNKNOWN:
            return
        shown = turn.topic != UNKNOWN and not turn.spoke
        score = memory.score(thing, word)
        if score <= LEAST_SCORE and (turn.spoke or turn.success or shown):
            score = self.start
        if not (turn.success or shown):
            memory.set(thing, word, _less(score, self.loss))
            return
        memory.set(thing, word, min(score + self.gain, 1.0))
        for index in range(memory.objects.known(thing) - 1, -1, -1):
            synonym = memory.objects.partner(thing, index)
            if synonym != word:
                memory.set(thing, synonym, _less(memory.score(thing, synonym), self.inhibition))
        for index in range(memory.words.known(word) - 1, -1, -1):
            other = memory.words.partner(word, index)
            if other != thing:
                memory.set(other, word, _less(memory.score(other, word), self.inhibition))


def _less(score: float, amount: float) -> float:
    """Rounding must not keep a pair alive."""
    return score - amount if score - amount > LEAST_SCORE else 0.0
