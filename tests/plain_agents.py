"""A game and a user's agents, for the tests of what is done with trained agents."""

from lewis_env import Game
from support import WinStay

GAME = Game(prior=[1, 2, 3, 4])
ALONE = {"seed": 0, "workers": 1}


class Counted(WinStay):
    made = 0

    def __init__(self, *arguments):
        super().__init__(*arguments)
        Counted.made += 1


class Silent:
    """Has no policy()."""

    def __init__(self, *arguments):
        inner = WinStay(*arguments)
        self.act, self.learn = inner.act, inner.learn


def success(game, sender, receiver):
    return game.prior @ (sender @ receiver).diagonal()
