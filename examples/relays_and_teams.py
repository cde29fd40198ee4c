"""Chains, teams, and a wiring of one's own."""

import lewis_harness
from lewis_env import Game, Player, Wiring, chain, team

four_types_two_signals = Game(types=4, signals=2)
scouts = {
    "left": Player("sender", feature=[0, 0, 1, 1]),
    "right": Player("sender", feature=[0, 1, 0, 1]),
    "messenger": Player("relay", hears=["left", "right"], signals=4),
    "leader": Player("receiver", hears=["messenger"]),
}
wirings = {
    "one relay": (chain(Game(types=3, error=0.01), relays=1), None),
    "two senders who see the type": (team(four_types_two_signals, senders=2), None),
    "two senders who see a feature each": (team(four_types_two_signals, features=[2, 2]), None),
    "two receivers": (team(Game(types=3), senders=1, receivers=2), None),
    "scouts and a messenger": (Wiring(four_types_two_signals, scouts), 7 / 8),
}
for name, (wiring, threshold) in wirings.items():
    results = lewis_harness.simulate(
        wiring, "roth-erev-robust", runs=200, threshold=threshold, seed=0
    )
    print(f"{name}: {results.games.mean():,.0f} games, {(~results.converged).sum()} of 200 fail")
