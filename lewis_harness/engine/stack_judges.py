"""How a stack's runs are judged and measured: from policy tables, or by playing fixed games."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial
from operator import is_
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from lewis_agents.neural.baseline_agent import TrainedNetwork
from lewis_agents.neural.loops import Singles
from lewis_agents.neural.policies import Policy
from lewis_agents.neural.softmax import chances_of
from lewis_agents.neural.stacks import State
from lewis_agents.neural.torch_state import training
from lewis_env.checks import Floats, Ints
from lewis_env.measures import exact
from lewis_env.measures.pair import greedy
from lewis_harness.engine.fixed_games import Choose, fixed_games
from lewis_harness.engine.labels import AnyLabels
from lewis_harness.engine.recording import LastAgent
from lewis_harness.engine.run_loop import AGENTS, POLICIES, Plan, stream
from lewis_harness.engine.stacked_runs import StackedRuns
from lewis_harness.jobs.setting import Setting

SPARE_WITNESSES = 4
States = Sequence[State]  # one for each move


class Verdicts(NamedTuple):
    """Of a stack's successive states."""

    above: NDArray[np.bool_]  # [run, state]
    snapshot: Callable[[int, int], Floats]  # of a run's row and a state


class TableJudge:
    """Judges all states of a block at once, exactly."""

    def __init__(self, setting: Setting, plan: Plan, runs: StackedRuns) -> None:
        self._script, self._plan, self._runs = setting.last_game.script, plan, runs
        self._greedy = setting.options.criterion == "greedy"
        self._wanted: list[int] = []
        self.entries = setting.snapshot_size  # that a state holds of each run

    def follow(self, states: States, wanted: Collection[int]) -> None:
        """It is told each state while the stack is in it, and the runs that need a verdict."""
        self._wanted = sorted(wanted) if self._plan.criterion == POLICIES else []

    def verdicts(self, states: Sequence[States]) -> Verdicts:
        above = np.zeros((len(self._runs.runs), len(states)), bool)
        if self._wanted:
            judged = [each[:, :, None] for each in self._policies(self._wanted, states)]
            with np.errstate(invalid="ignore"):  # a run that diverged says so when it gets there
                judged = list(map(greedy, judged)) if self._greedy else judged
                above[self._wanted] = exact.success_rate(self._script, judged) > self._plan.bar

        def snapshot(row: int, state: int) -> Floats:
            return np.concatenate([each.ravel() for each in self._policies([row], [states[state]])])

        return Verdicts(above, snapshot)

    def _policies(self, rows: list[int], states: Sequence[States]) -> Iterator[Floats]:
        """For each move `[run, state, observation, action]`, in the game's labels."""
        for move, labels in enumerate(self._runs.labels):
            odds = np.stack([cast(Singles, each[move].odds)[rows] for each in states], axis=1)
            if labels.responds:
                for own, row in zip(odds, rows, strict=True):
                    own[:] = own.take(labels.inverse[row], axis=2)
            yield chances_of(odds)

    def last_agent(self, row: int, move: int, state: State) -> LastAgent:
        module = state.networks.module_with(row, state.weights)
        return LastAgent(module, self._runs.labels[move].names[row].tolist())


class PlayingJudge:
    """After each update the whole stack plays a few cases that each run had wrong: its witnesses.

    Only a run that they do not rule out plays all the cases. It does so alone, so that its verdict
    is the same whichever other runs need one.
    """

    def __init__(self, setting: Setting, plan: Plan, runs: StackedRuns) -> None:
        self._plan, self._runs = plan, runs
        self._games = games = fixed_games(setting.last_game.script)
        self._heaviest_first = np.argsort(-games.case_weights, kind="stable")
        count = int(2 * max(1 - plan.bar, 0) * games.cases) + SPARE_WITNESSES
        self._witnesses = np.tile(self._heaviest_first[:count], (len(runs.runs), 1))
        self._above: list[NDArray[np.bool_]] = []  # since the last verdicts
        self._last: tuple[States, NDArray[np.bool_]] | None = None
        weights = (each for stack in runs.stacks for each in stack.networks.trained)
        self.entries = sum(each.numel() for each in weights) // len(runs.runs) // 4  # only copied

    def follow(self, states: States, wanted: Collection[int]) -> None:
        if self._plan.criterion != POLICIES or not wanted:
            self._above.append(np.zeros(len(self._witnesses), bool))
            return
        if not (self._last and all(map(is_, states, self._last[0]))):
            self._last = states, self._judged(states, wanted)
        self._above.append(self._last[1])

    def verdicts(self, states: Sequence[States]) -> Verdicts:
        above, self._above = np.stack(self._above, axis=1), []
        script = self._runs.script

        @lru_cache(maxsize=1)  # a run's end is often its last checkpoint
        def snapshot(row: int, state: int) -> Floats:
            with training():
                return fixed_games(script).snapshot(self._alone(row, states[state]))

        return Verdicts(above, snapshot)

    def last_agent(self, row: int, move: int, state: State) -> LastAgent:
        networks, rng = state.networks, stream(self._plan.seed, self._runs.runs[row], AGENTS + move)
        agent = TrainedNetwork(networks.module_with(row, state.weights), networks.layout, rng)
        return LastAgent(agent, self._runs.labels[move].by_run[row])

    def _judged(self, states: States, wanted: Collection[int]) -> NDArray[np.bool_]:
        games, bar, witnesses = self._games, self._plan.bar, self._witnesses
        together = [partial(self._together, move) for move in range(len(states))]
        wrong = ~games.right(witnesses.ravel(), together).reshape(witnesses.shape)
        possible = np.asarray(games.passes((games.case_weights[witnesses] * wrong).sum(1), bar))
        above = np.zeros(len(witnesses), bool)
        for row in filter(possible.item, wanted):
            right = games.right(slice(games.cases), self._alone(row, states))
            above[row] = games.passes(games.case_weights @ ~right, bar)
            wrong_first = right[self._heaviest_first].argsort(kind="stable")
            witnesses[row] = self._heaviest_first[wrong_first[: witnesses.shape[1]]]
        return above

    def _together(self, move: int, observations: Ints) -> Ints:
        labels, policy = self._runs.labels[move], self._runs.stacks[move].policy
        seen = labels.seen(observations.reshape(*self._witnesses.shape, -1))
        actions = labels.to_game(policy.greedy(seen))
        return actions.reshape(-1, *actions.shape[2:])

    def _alone(self, row: int, states: States) -> Choose:
        return [
            partial(_greedy, Policy(state.networks.of_run(row, state.weights)), each.by_run[row])
            for state, each in zip(states, self._runs.labels, strict=True)
        ]


def _greedy(policy: Policy, labels: AnyLabels, observations: Ints) -> Ints:
    return labels.to_game(policy.greedy(labels.seen(observations)[None])[0])
