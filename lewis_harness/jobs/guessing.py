"""A setting of the guessing game, whose agents have scores in place of policies."""

from copy import copy
from typing import Any, Self

import numpy as np

from lewis_agents.two_way.rule import TwoWayRule
from lewis_env.checks import Floats, InputError, at, refusal
from lewis_env.games.guessing import GuessingScript
from lewis_env.games.script import Script
from lewis_harness.jobs.learners import Profile
from lewis_harness.jobs.nodes import NODE
from lewis_harness.jobs.setting import Setting

COMPILED_WORLD = "lewis_harness.engine.guessing_world:guessing_world"
AGENT_WORLD = "lewis_harness.engine.guessing_agents:agent_world"
OWN_LEARNERS = ("lexicon", "cross-situational")
ONE_LEARNER = (
    "an agent of the guessing game both speaks and hears, so it has one learner. Give agent, and "
    "by_node for some that differ"
)


class GuessingSetting(Setting):
    """A snapshot is each meeting's greedy success and then, `with_scores`, every agent's scores.

    Those are only written for `keep` and replays: copying them can take longer than a run.
    """

    compiled_only = "plays the guessing game with its own rules and frozen agents only, not {}"

    @property
    def phases(self) -> list[GuessingScript]:
        return self._phases

    @property
    def with_scores(self) -> bool:
        return self._for_replay or self.options.keep

    def for_replay(self) -> Self:
        changed = copy(self)
        changed._for_replay = True
        return changed

    @property
    def snapshot_size(self) -> int:
        return len(self.game.script.meetings) + (self._scores if self.with_scores else 0)

    @property
    def relabelled(self) -> list[bool]:
        return [False] * len(self.learners)

    @property
    def bytes_per_run(self) -> int:
        memories = (2 if self.engine == "compiled" else 4) * self._scores
        snapshots = (np.size(self.options.checkpoints) + 6) * self.snapshot_size
        return 8 * (memories + snapshots + self.options.window)

    def describe(self) -> dict[str, Any]:
        """A learner that takes feedback sees more than its payoff only if the topic is shown."""
        found = super().describe()
        found["uses_reveal"] &= any(script.shows_topic for script in self.phases)
        return found

    def _describe_language(self) -> None:
        return None

    def _fill_places(self, script: Script) -> None:
        for role, learner in self.lineup.given.items():
            if role != "agent" and not role.startswith(NODE):
                raise InputError(f"{role} is given, but {ONE_LEARNER}")
            if hasattr(learner, "sender") and hasattr(learner, "receiver"):
                raise InputError(f"{self.lineup.label} is a pair of learners, but {ONE_LEARNER}")
        super()._fill_places(script)

    def _prepare(self) -> None:
        scripts = (game.script for game in self.timeline.games)
        self._phases = [each for each in scripts if isinstance(each, GuessingScript)]
        script = self._phases[-1]
        self._scores, self._for_replay = script.members * script.objects * script.words, False
        for learner, profile in zip(self.learners, self.profiles, strict=True):
            self._check_two_way(learner, profile)
        self._find_threshold()
        self.engine = self._engine()
        self.world = AGENT_WORLD if self.engine == "env" else COMPILED_WORLD
        self.stack_width = 0
        self._check_size("objects, words, nodes")

    def _check_two_way(self, learner: object, profile: Profile) -> None:
        if profile.two_way is False:
            raise InputError(
                f"{profile.name} cannot play the guessing game, whose agents have speak(), hear(), "
                f"learn() and scores(). Use {', '.join(OWN_LEARNERS)} or such an agent of your own"
            )
        offset = self.options.payoff_offset
        if offset and not any(script.shows_payoff for script in self.phases):
            raise InputError('payoff_offset has no effect, since feedback is "none"')
        if offset and isinstance(learner, TwoWayRule):
            raise refusal("payoff_offset", f"0 for {profile.name}, which weighs no payoff", offset)
        self._check_offset(self.phases[0], 0)
        for start, script in zip(self.timeline.starts, self.phases, strict=True):
            if getattr(learner, "needs_feedback", False) is True and not script.shows_payoff:
                with at(f"schedule at game {start:,}" if start else ""):
                    raise InputError(
                        f'{profile.name} needs feedback, and this game has feedback="none". Give '
                        '"payoff" or "point", or use cross-situational, which needs none'
                    )

    def _is_win_stay(self) -> bool:
        return False


def parts_of(script: GuessingScript, snapshots: Floats) -> tuple[Floats, Floats]:
    """Views `[..., meeting]` and `[..., member, object, word]`, which may have no members."""
    success, scores = np.split(snapshots, [len(script.meetings)], axis=-1)
    members = script.members if scores.shape[-1] else 0
    return success, scores.reshape(*snapshots.shape[:-1], members, script.objects, script.words)
