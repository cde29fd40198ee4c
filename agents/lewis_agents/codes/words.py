"""How a message is cut into words, one for each attribute."""

from typing import NamedTuple

from lewis_env.checks import InputError

FEW_WORDS = 1024  # a word is made longer than it must be only while there are no more to learn


class Layout(NamedTuple):
    """Each side works it out alone, from the sizes of its own spaces."""

    attributes: tuple[int, ...]
    vocabulary: int
    length: int
    widths: tuple[int, ...]  # the symbols in each attribute's word

    @property
    def words(self) -> int:
        """How many there are of the greatest width."""
        return self.vocabulary ** max(self.widths)

    def needs_zero(self, attribute: int) -> bool:
        """Whether there are too few words without symbol 0, which may end a message."""
        return (self.vocabulary - 1) ** self.widths[attribute] < self.attributes[attribute]

    @property
    def survives_an_end(self) -> bool:
        """Whether symbol 0 is needed in the last position at most."""
        return sum(width for a, width in enumerate(self.widths) if self.needs_zero(a)) <= 1


def layout_of(attributes: tuple[int, ...], vocabulary: int, length: int) -> Layout:
    """The shortest words, or longer ones if those fit and spare an end symbol."""
    tight = Layout(attributes, vocabulary, length, _widths(attributes, vocabulary))
    if sum(tight.widths) > length:
        raise InputError(
            f"compositional gives each attribute positions of its own, so with {vocabulary:,} "
            f"symbols it needs a length of {sum(tight.widths):,}, not {length:,}"
        )
    if tight.survives_an_end or vocabulary == 2:
        return tight
    widths = list(_widths(attributes, vocabulary - 1))
    if vocabulary in attributes:  # it can stand last, and use every symbol
        widths[attributes.index(vocabulary)] = 1
    if sum(widths) > length or vocabulary ** max(widths) > FEW_WORDS:
        return tight
    return tight._replace(widths=tuple(widths))


def _widths(attributes: tuple[int, ...], symbols: int) -> tuple[int, ...]:
    return tuple(next(w for w in range(1, 64) if symbols**w >= size) for size in attributes)
