"""The guessing game: what a game costs, and how many games its learners need."""

import math
from collections.abc import Iterator
from functools import partial

from engine import seconds_a_game, specialised
from lewis_env import Game, GuessingGame, Population, chain
from lewis_harness import simulate
from loops import through_aec
from timing import Row, at_most, fastest, show

LEARNERS = ("lexicon", "cross-situational")
GAMES = 300_000  # in one timing
SEED = 0  # the learners' defaults were tuned on seeds from 1000 on


def seconds(game: object, learner: str, length: int) -> float:
    """Of runs of `length` games, judged after every game, before a convention and after it."""
    runs = max(1, GAMES // length)
    return seconds_a_game(game, learner, runs, max_games=length, hold=length)


def with_equal_shares(game: GuessingGame, learner: str) -> float:
    return seconds(game, learner, 1000 * game.script.members)


def to_a_convention(nodes: int, learner: str) -> float:
    game = GuessingGame(graph="complete", nodes=nodes)
    return seconds_a_game(game, learner, max(1, 5000 // nodes**2), max_games=10**7, hold=0)


def guessing_cost() -> Iterator[Row]:
    cells, ratios = [], {}
    with specialised(False):
        for objects, words, nodes in [(20, 40, 2), (100, 300, 2), (256, 512, 2), (100, 300, 5)]:
            graph = {"graph": "complete", "nodes": nodes} if nodes > 2 else {}
            game, basic = GuessingGame(objects, words, **graph), Game(objects, signals=words)
            peer = Population(basic, **graph) if graph else chain(basic, relays=0)
            cases = [*((game, learner) for learner in LEARNERS), (peer, "roth-erev")]
            for length in (10 * objects * nodes, GAMES // 2):
                timings = (partial(seconds, *case, length) for case in cases)
                *ours, theirs = fastest(*timings, repeats=3)
                cells.append([f"{objects} × {words}, {nodes} agents, runs of {length:,}"])
                for learner, own in zip(LEARNERS, ours, strict=True):
                    cells[-1].append(f"{1e9 * own:,.0f} ({own / theirs:.1f}×)")
                    ratios[learner, cells[-1][0]] = own / theirs
    show(["context 5", *LEARNERS], cells, "Nanoseconds a game (and times Roth-Erev in a chain)")
    for learner in LEARNERS:
        worst = max((case for case in ratios if case[0] == learner), key=ratios.__getitem__)
        yield at_most(f"{learner} / chain, worst time", ratios[worst], 3, worst[1])
    for objects, context in [(20, 5), (256, 5), (100, 30)]:
        games = GuessingGame(objects, context=context), chain(Game(objects, signals=2 * objects), 0)
        ours, theirs = fastest(*(partial(through_aec, game) for game in games))
        what = f"guessing game / chain, AEC env, {context} of {objects} objects in view, time"
        yield at_most(what, ours / theirs, 3, f"{1e6 * ours:.1f} µs")


def guessing_growth() -> Iterator[Row]:
    """Every agent plays as many games, whatever the population.

    A larger population leaves the processor's cache, and a run's last measurement visits more
    edges. With equal shares a small complete graph also spends most of its games agreed, when they
    change next to nothing, and a large one none. So whole runs to a convention are timed too.
    """
    cells, ratios = [], {}
    for graph, sizes in [("ring", (10, 100, 1000)), ("complete", (10, 100, 300))]:
        games = [GuessingGame(graph=graph, nodes=nodes) for nodes in sizes]
        ways = {learner: partial(with_equal_shares, learner=learner) for learner in LEARNERS}
        for way, timing in (ways | {"AEC env": partial(through_aec, games=20_000)}).items():
            times = fastest(*(partial(timing, game) for game in games), repeats=3)
            shown = [f"{1e9 * time:,.0f} ({n:,})" for time, n in zip(times, sizes, strict=True)]
            cells.append([graph, way, *shown])
            ratios[f"{graph} of {sizes[-1]:,} / of 10, {way}"] = times[-1] / times[0]
    # A run of 300 cross-situational agents would take most of the benchmark's time.
    for learner, sizes in zip(LEARNERS, [(10, 100, 300), (10, 30, 100)], strict=True):
        times = fastest(*(partial(to_a_convention, nodes, learner) for nodes in sizes), repeats=2)
        shown = [f"{1e9 * time:,.0f} ({n:,})" for time, n in zip(times, sizes, strict=True)]
        cells.append(["complete, to a convention", learner, *shown])
        ratios[f"complete of {sizes[-1]} / of 10, whole runs, {learner}"] = times[-1] / times[0]
    show(["graph", "played by", "", "", ""], cells, "Nanoseconds a game (and agents)", names=2)
    contexts = (2, 16, 128)
    times = [seconds(GuessingGame(128, context=size), "lexicon", 2000) for size in contexts]
    cells = [[str(size), f"{1e9 * time:,.0f}"] for size, time in zip(contexts, times, strict=True)]
    show(["context", "lexicon"], cells, "Nanoseconds a game, with 128 objects")
    for case, ratio in ratios.items():
        yield at_most(f"{case}, time", ratio, 3, "")
    crowd = GuessingGame(graph="complete", nodes=300)
    ways = (
        partial(seconds_a_game, crowd, "lexicon", 1, max_games=GAMES, criterion=criterion)
        for criterion in ("greedy", "cumulative")
    )
    judged, unjudged = fastest(*ways, repeats=3)
    yield at_most("complete of 300, judged after every game / not, time", judged / unjudged, 3, "")


def guessing_games() -> Iterator[Row]:
    play, cells, ratios = partial(simulate, runs=1000, seed=SEED, workers=1), [], []
    for objects in (64, 256):
        for words in (objects, 2 * objects):
            cells.append([str(objects), str(words)])
            for context in (5, objects):
                games = play(GuessingGame(objects, words, context), "lexicon").games.mean()
                ratios.append(games / (objects * math.log(objects)))
                cells[-1].append(f"{games:,.0f} ({ratios[-1]:.2f})")
    header = ["objects", "words", "context 5", "all objects"]
    show(header, cells, "Mean games of lexicon in a pair with pointing (and over N ln N)", names=2)
    yield at_most("lexicon in a pair, games / N ln N, worst", max(ratios), 1.5, "")
    for shape in [(5, 5, 5), (20, 40, 5)]:
        ten = play(GuessingGame(*shape, graph="complete", nodes=10), "lexicon")
        found = f"{ten.converged.sum():,} runs, in {ten.games.mean():,.0f} games"
        what = "ten lexicons agree; {} objects, {} words, context {}".format(*shape)
        yield what, "1,000 runs", found, bool(ten.converged.all())
    five = play(GuessingGame(100, 300, 5, "none", graph="complete", nodes=5), "cross-situational")
    found = f"{five.games.mean():,.0f}; {(five.games <= 6000).mean():.1%} of runs within 6,000"
    met = five.converged.all() and five.games.mean() <= 6000
    yield "five cross-situational agents, mean games", "≤ 6,000", found, bool(met)
