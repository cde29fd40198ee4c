"""The games of a run of the guessing game, as both of its worlds write them down."""

import numpy as np

from lewis_env.checks import Ints
from lewis_harness.engine.recording import Recording

LOGGED = ("speaker", "hearer", "topic", "word", "guess")


class GuessingRecording(Recording):
    """`log` has a row for each game: `LOGGED`, and then its context, filled up with −1."""

    def __init__(self, games: int, largest_context: int) -> None:
        super().__init__(games)
        self.log = np.full((games, len(LOGGED) + largest_context), -1)


def log_of(recording: Recording | None) -> Ints:
    """It has no rows if no games are asked for."""
    return recording.log if isinstance(recording, GuessingRecording) else np.zeros((0, 0), np.int64)
