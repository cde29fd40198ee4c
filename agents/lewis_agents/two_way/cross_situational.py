"""Learning what words mean from the contexts in which they are heard."""

from lewis_agents.two_way.memory import Memory
from lewis_agents.two_way.rule import LEAST_SCORE, Turn, TwoWayRule

SURE = 0.8  # a belief above this inhibits synonyms
FAINT = 0.15  # of what a first hearing gives an object: a lower score is forgotten
UNSEEN = 1e-4  # added to each score in the context, so that a new word's objects are alike


class CrossSituational(TwoWayRule):
    """Narrow a word's meaning to what is in view whenever it is heard. It reads no feedback.

    The hearer shares a belief of 1 among the objects in the context, in proportion to their scores
    for the word. All of the word's scores decay, and each object then gains by its belief. A word
    that is almost surely an object's inhibits its synonyms. The speaker does the same, more weakly,
    with a belief of 1 in its topic. A context of all objects tells it nothing.

    Attributes:
        rate: The share of the way to 1 that a pair goes with a belief of 1.
        decay: The share that all of a word's scores lose when it is heard.
        inhibition: The share that an object's other words lose.
        practice: How much speaking counts, against hearing.
        coined: The score of a made-up word. An object whose words all score less gets one, so that
            a word which was heard only once is not passed on with a wrong meaning.
    """

    source = "this project"

    rate: float = 0.5
    decay: float = 0.5
    inhibition: float = 0.15
    practice: float = 0.35
    coined: float = 0.18

    @property
    def coined_score(self) -> float:
        return self.coined + LEAST_SCORE  # which marks it, since no learned score is just that

    def learn(self, memory: Memory, turn: Turn) -> None:
        word, weight = turn.word, self.practice if turn.spoke else 1.0
        if turn.spoke and memory.score(turn.topic, word) == self.coined + LEAST_SCORE:
            memory.set(turn.topic, word, self.coined + 2 * LEAST_SCORE)
        for index in range(memory.words.known(word) - 1, -1, -1):
            self.fade(memory, turn, memory.words.partner(word, index), word, weight * self.decay)
        total = 0.0
        for place in range(turn.size):
            total += memory.score(turn.context[place], word) + UNSEEN
        for place in range(turn.size):
            thing = turn.context[place]
            score = memory.score(thing, word)
            belief = 1.0 * (thing == turn.topic) if turn.spoke else (score + UNSEEN) / total
            score += weight * self.rate * belief * (1 - score)
            if score * turn.size >= FAINT * self.rate:
                memory.set(thing, word, score)
            if belief > SURE:
                for index in range(memory.objects.known(thing) - 1, -1, -1):
                    synonym = memory.objects.partner(thing, index)
                    if synonym != word:
                        self.fade(memory, turn, thing, synonym, weight * self.inhibition)

    def fade(self, memory: Memory, turn: Turn, thing: int, word: int, share: float) -> None:
        """A made-up word that it never spoke is no evidence, and is given up at once."""
        score = memory.score(thing, word)
        kept = 0.0 if score == self.coined + LEAST_SCORE else score * (1 - share)
        memory.set(thing, word, kept if kept * turn.size >= FAINT * self.rate else 0.0)
