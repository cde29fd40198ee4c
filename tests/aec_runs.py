"""Runs of a plain AEC loop that is fed the compiled engine's random numbers."""

import functools
import itertools

import numpy as np
from gymnasium import spaces

import lewis_env
from lewis_agents import Frozen
from lewis_agents.runtime.sampling import mix, uniform
from lewis_env.measures import exact, thresholds
from lewis_env.protocol import for_role
from lewis_harness import simulate
from lewis_harness.engine.run_loop import AGENTS, LABELS, NATURE, own_labels

CAP, HOLD = 250, 40


class EnginesNumbers:
    """Stands in for a NumPy generator."""

    def __init__(self, key):
        self.key, self.used = key, 0

    def random(self, shape):
        self.used += (count := np.prod(shape))
        return uniform(self.key, np.arange(self.used - count, self.used)).reshape(shape)

    def integers(self, limit):
        return np.int64(self.key)


def aec_games(game, spec, run, offset=0, schedule=(), by_node=None):
    """After each game: all policies in the game's labels, its success and its mean payoff."""
    script, key = game.script, mix(mix(0, 0), run)
    streams = (EnginesNumbers(mix(key, index)) for index in itertools.count(AGENTS))
    agents, labels, labels_key = {}, {}, mix(key, LABELS)

    def learner_of(move, member):
        return for_role(lewis_env.make_learner((by_node or {}).get(member, spec)), move.role)

    def make_agent(index, member):
        move = script.moves[index]
        agents[script.agent_name(index, member)] = learner_of(move, member)(
            *map(spaces.Discrete, (move.observations, move.actions)), next(streams)
        )

    def begin_env(played):
        env, nature = lewis_env.env(game, rounds=10**6), EnginesNumbers(mix(key, NATURE))
        nature.used = played * script.numbers_per_game
        env.referee.use(nature)
        env.reset()
        return env

    for index, move in enumerate(script.moves):
        dealt = own_labels(move.actions)
        if move.response is not None:
            dealt.deal(labels_key)
            labels_key = mix(labels_key, 0)
        for member in range(script.members):
            make_agent(index, member)
            names = range(move.actions) if isinstance(learner_of(move, member), Frozen) else None
            labels[script.agent_name(index, member)] = list(names or dealt.names.tolist())
    env, leaving, order = begin_env(0), next(streams), list(range(script.members))
    for played in itertools.count():
        for entry in schedule:
            due = (
                played and played % entry["every"] == 0
                if "every" in entry
                else played == entry["at"]
            )
            if not due:
                continue
            game = changed(game, entry)
            env = begin_env(played)
            for place in range(
                round(entry.get("share", 1) * len(order)) if "reset" in entry else 0
            ):
                other = place + int(leaving.random(1)[0] * (len(order) - place))
                order[place], order[other] = order[other], order[place]
                for index, move in enumerate(script.moves):
                    if entry["reset"] in (move.role, move.name, "all"):
                        make_agent(index, order[place])
        moves = []
        for _ in script.moves:
            name, observation = env.agent_selection, int(env.last()[0])
            moves.append((name, observation, agents[name].act(observation)))
            env.step(labels[name][moves[-1][2]])
        for name, observation, action in moves:
            agents[name].learn(observation, action, env.rewards[name] + offset)
            if hasattr(agents[name], "reveal"):
                own = labels[name].index if name.startswith("receiver") else int
                whole = env.last_game()
                agents[name].reveal(own(whole.type), moves[0][2], own(whole.responses[0]))
        tables = iter(agent.policy()[:, np.argsort(labels[name])] for name, agent in agents.items())
        policies = [np.array([next(tables) for _ in range(script.members)]) for _ in script.moves]
        paid = (env.rewards[moves[0][0]] + env.rewards[moves[-1][0]]) / 2
        yield policies, env.referee.last_success(), paid


def changed(game, entry):
    changes = {key: entry[key] for key in entry.keys() - {"at", "every", "reset", "share"}}
    return game.replace(**changes) if changes else game


def aec_run(
    game, spec, run, threshold=None, criterion="policy", window=1000, payoff_offset=0, **changes
):
    """The games to a convention, the share held, the payoffs earned, and the last policies."""
    schedule = changes.get("schedule", ())
    since = max([0, *(entry.get("at", 0) for entry in schedule)])
    script = functools.reduce(changed, schedule, game).script
    bar = thresholds.threshold(script, threshold) + 1e-9
    judged = lewis_env.greedy if criterion == "greedy" else np.asarray
    above, successes, payoffs = [], [], []
    for policies, success, paid in aec_games(game, spec, run, payoff_offset, **changes):
        payoffs.append(paid)
        if len(payoffs) <= since:
            continue
        successes.append(success)
        if criterion == "window":
            above.append(len(successes) >= window and np.mean(successes[-window:]) > bar)
        elif criterion == "cumulative":
            above.append(len(payoffs) == CAP and np.mean(successes) > bar)
        else:
            by_meeting = exact.success_by_meeting(script, list(map(judged, policies)))
            above.append(bool(by_meeting.min() > bar))
        games = above.index(True) + 1 if True in above else None
        if len(payoffs) == (games + HOLD if games and not schedule else CAP):
            break
    held = above[games:][:HOLD] if games else []
    reached = games or CAP - since, np.mean(held) if held else np.nan
    return reached, (np.mean(payoffs), np.mean(payoffs[-window:])), policies


def assert_engines_agree(game, spec, runs=3, **options):
    hold = 0 if options.get("criterion") == "cumulative" else HOLD
    results = simulate(game, spec, runs=runs, seed=0, max_games=CAP, hold=hold, **options)
    assert results.engine == "compiled"
    for run in range(runs):
        reached, earned, policies = aec_run(game, spec, run, **options)
        np.testing.assert_equal((results.games[run], results.held[run]), reached)
        recorded = [results.columns[name][run] for name in ("earned", "earned_lately")]
        np.testing.assert_allclose(recorded, earned, rtol=1e-12, atol=1e-15)
        for ours, theirs in zip(results.replay(run, frames=2).policies, policies, strict=True):
            np.testing.assert_allclose(ours[-1], theirs, rtol=1e-12, atol=1e-300)
    return results
