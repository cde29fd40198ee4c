"""How the receiver of `compositional` gets from beliefs to answers. All of it is compiled."""

from lewis_agents.codes.beliefs import Beliefs

TAKEN = -1.0


def choose(beliefs: Beliefs, spread: float) -> None:
    """Give each attribute its own word of the message, the most promising first, and read it.

    Attributes that each read their likeliest word would often read the same one, which cannot be
    right for both. Each choice is drawn in proportion to its chance to the power 1 / `spread`.
    """
    tables, work = beliefs.tables, beliefs.work
    count, length = tables.places.shape
    for a in range(count):
        for p in range(length):
            work.scores[a, p] = TAKEN
        for p in range(tables.starts[a]):
            row = tables.row_of[a, p, word_at(beliefs, a, p)]
            promise = tables.places[a, p] * tables.values[a, p, row, _likeliest(beliefs, a, p, row)]
            work.scores[a, p] = promise / work.delays[a, p] ** spread
    for _ in range(count):
        a, p, best = 0, 0, TAKEN
        for b in range(count):
            for q in range(length):
                if work.scores[b, q] > best:
                    a, p, best = b, q, work.scores[b, q]
        for b in range(count):
            work.scores[b, p] = TAKEN
        for q in range(length):
            work.scores[a, q] = TAKEN
        row, best = tables.row_of[a, p, word_at(beliefs, a, p)], TAKEN
        for value in range(tables.sizes[a]):
            score = tables.values[a, p, row, value] / work.delays[a, length + value] ** spread
            if score > best:
                work.answer[a], best = value, score


def read(beliefs: Beliefs, whole: bool) -> bool:
    """Write down the likeliest code, whole or for the last message. Returns whether it changed."""
    tables, reading = beliefs.tables, beliefs.reading
    count, length = tables.places.shape
    changed = False
    for a in range(count):
        place = reading.places[a]
        for p in range(tables.starts[a] if whole else 0):
            if tables.places[a, p] > tables.places[a, place]:
                place, changed = p, True
        reading.places[a], words = place, 1
        for p in range(length - 1, -1, -1):
            reading.digits[p, a] = 0
            if place <= p < place + tables.widths[a]:
                reading.digits[p, a] = words
                words *= beliefs.vocabulary
        last = word_at(beliefs, a, place)
        for word in range(words) if whole else range(last, last + 1):
            value = _likeliest(beliefs, a, place, tables.row_of[a, place, word])
            changed |= value != reading.dictionary[a, word]
            reading.dictionary[a, word] = value
    return changed


def word_at(beliefs: Beliefs, a: int, p: int) -> int:
    """The symbols of the last message that attribute a would have at place p, as one number."""
    word = 0
    for position in range(p, p + beliefs.tables.widths[a]):
        word = word * beliefs.vocabulary + beliefs.work.message[position]
    return word


def _likeliest(beliefs: Beliefs, a: int, p: int, row: int) -> int:
    values, best = beliefs.tables.values, 0
    for value in range(beliefs.tables.sizes[a]):
        if values[a, p, row, value] > values[a, p, row, best]:
            best = value
    return best
