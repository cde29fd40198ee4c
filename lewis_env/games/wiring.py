"""Games of more than two players: who sees what, and who hears whom."""

import graphlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lewis_env.checks import InputError, Ints, one_of, refusal, whole_number
from lewis_env.games.pair import MAX_SYMBOLS, Game
from lewis_env.games.script import TYPE, Factor, Move, Script, Variable
from lewis_env.games.script_writer import ScriptWriter

ROLES = ("sender", "relay", "receiver")
MAX_PLAYERS = 32
MAX_JOINT_SIGNALS = 1 << 16


@dataclass(frozen=True)
class Player:
    """A place in a `Wiring`.

    Args:
        role: `sender` (sees the type), `relay` or `receiver` (both hear other players).
        hears: The names of the players whose signals it gets.
        feature: A value from 0 up for each type. A sender sees only this of the type, and a
            receiver has to name only this. The whole type by default.
        signals: How many signals it has; the game's number by default.
    """

    role: str
    hears: Sequence[str] = ()
    feature: Sequence[int] | None = None
    signals: int | None = None


class _PlannedMove(NamedTuple):
    """A checked `Player`, with the spaces that its move will have."""

    name: str
    role: str
    hears: tuple[int, ...]
    feature: Ints
    observations: int
    actions: int


class Wiring:
    """Players that pass signals along an acyclic graph, from senders to receivers.

    Errors apply on every link, each on its own. With several receivers a game succeeds only if
    all are right, and everyone gets that payoff. Each sender and relay pays for its own signal.
    """

    def __init__(
        self, game: Game, players: Mapping[str, Player | Mapping[str, Any]], name: str | None = None
    ) -> None:
        if not isinstance(game, Game):
            raise refusal("game", "a lewis_env.Game", game)
        if not isinstance(players, Mapping) or not 2 <= len(players) <= MAX_PLAYERS:
            raise refusal("players", f"a mapping of 2 to {MAX_PLAYERS} names to players", players)
        self.game = game.named(name)
        self.name = self.game.name
        self.players = {name: _player(name, player, players) for name, player in players.items()}
        moves: list[_PlannedMove] = []
        for name in _speaking_order(self.players):
            moves.append(_planned(game, name, self.players[name], moves))
        self._moves = tuple(moves)
        named = [each.feature for each in self.players.values() if each.role == "receiver"]
        if not game.standard_payoffs and named != [None]:
            raise InputError("payoffs must be the standard ones with several or partial receivers")
        if game.transitions is not None and named != [None]:
            raise InputError(
                "transitions follow one response to the whole type, so they cannot have several or "
                "partial receivers"
            )
        if game.common_payoffs.ndim == 3 and not self._is_pair:
            raise InputError(
                "payoffs [type, signal, response] need one sender and one receiver, since any "
                "other wiring has no single signal. Give [type, response] and costs"
            )
        for index in range(len(moves)):
            unheard = {s for later in moves[index:] for s in later.hears if s < index}
            joint = math.prod(moves[speaker].actions for speaker in unheard)
            if joint > MAX_JOINT_SIGNALS:
                raise InputError(
                    f"players have {joint:,} combinations of signals under way at once; "
                    f"the limit is {MAX_JOINT_SIGNALS:,}"
                )

    @property
    def _is_pair(self) -> bool:
        """Whether each game is the basic one, of a sender and a receiver."""
        return len(self._moves) == 2 and all(
            player.feature is None and player.signals in (None, self.game.signals)
            for player in self.players.values()
        )

    @cached_property
    def script(self) -> Script:
        """The game as the environments, the engines and the measures read it."""
        if self._is_pair:
            both = zip(self.game.script.moves, self._moves, strict=True)
            names = {basic.name: own.name for basic, own in both}
            steps = (
                step._replace(name=names[step.name]) if isinstance(step, Move) else step
                for step in self.game.script.steps
            )
            return replace(self.game.script, steps=tuple(steps))
        game, write = self.game, ScriptWriter(self.game.prior)
        chosen: list[Variable] = []
        matches = []
        for move in self._moves:
            whole = self.players[move.name].feature is None
            feature = TYPE if whole else write.derive(TYPE, move.feature)
            sees = [write.error(chosen[speaker], game.signal_error) for speaker in move.hears]
            sees = sees or [write.error(feature, game.type_error)]
            slips = game.response_error if move.role == "receiver" else None
            chosen.append(write.move(move.name, move.role, sees, move.actions, slips))
            if move.role == "receiver":
                matches.append(Factor((feature, chosen[-1])))
        success, others, own = game.terms(chosen[0], chosen[-1])
        if game.standard_payoffs:
            success = tuple(matches)
            others = own = (success,)
        payoffs = [
            own if move.role == "receiver" else others + game.cost_terms(signal)
            for move, signal in zip(self._moves, chosen, strict=True)
        ]
        capacity = _capacity(self._moves, game.types) if game.has_default_threshold else None
        next_type = game.draw_next_type(write, chosen[-1])
        return write.finish(success, payoffs, capacity, next_type=next_type)

    def keywords(self) -> dict[str, Any]:
        """Plain data from which `make_game` builds this again."""
        players = {
            name: {
                key: list(value) if isinstance(value, tuple) else value
                for key, value in asdict(player).items()
                if value
            }
            for name, player in self.players.items()
        }
        return {**self.game.keywords(), "players": players}

    def replace(self, **changes: Any) -> "Wiring":
        """The same players in a game that is changed as by `Game.replace`."""
        return Wiring(self.game.replace(**changes), self.players)

    def __repr__(self) -> str:
        return f"Wiring({self.game!r}, players={list(self.players)})"


def chain(game: Game, relays: int = 1, name: str | None = None) -> Wiring:
    """Sender → relay → … → receiver."""
    relays = whole_number("relays", relays, 0, MAX_PLAYERS - 2)
    players = {"sender_0": Player("sender")}
    for player in [*(f"relay_{index}" for index in range(relays)), "receiver_0"]:
        players[player] = Player(player.partition("_")[0], hears=list(players)[-1:])
    return Wiring(game, players, name)


def team(
    game: Game,
    senders: int | None = None,
    receivers: int = 1,
    features: Sequence[int] | None = None,
    name: str | None = None,
) -> Wiring:
    """Several senders, whose signals every receiver hears.

    `features` gives the number of values of each feature of the type, such as `[2, 2]` for four
    types. Sender i then sees feature i alone. Without it, all senders (2 by default) see the type.
    """
    views: list[Any]
    if features is None:
        views = [None] * whole_number("senders", 2 if senders is None else senders, 1, MAX_PLAYERS)
    else:
        if not isinstance(features, list | tuple):
            raise refusal("features", "a list of numbers of values, such as [2, 2]", features)
        sizes = [whole_number("features", size, 2, MAX_SYMBOLS) for size in features]
        if math.prod(sizes) != game.types:
            raise refusal("features", f"numbers whose product is {game.types}, the types", features)
        if senders not in (None, len(sizes)):
            raise refusal("senders", f"{len(sizes)}, one for each feature", senders)
        views = [digit.tolist() for digit in np.unravel_index(np.arange(game.types), sizes)]
    players = {f"sender_{i}": Player("sender", feature=view) for i, view in enumerate(views)}
    listener = Player("receiver", hears=list(players))
    count = whole_number("receivers", receivers, 1, MAX_PLAYERS)
    return Wiring(game, players | {f"receiver_{i}": listener for i in range(count)}, name)


def _player(name: str, player: Any, names: Mapping[str, Any]) -> Player:
    fields = asdict(player) if isinstance(player, Player) else player
    if not isinstance(fields, Mapping) or "role" not in fields:
        raise refusal(f"players: {name}", "a Player, or its fields with a role", player)
    fields = {one_of(f"players: {name}: key", k, Player.__match_args__): fields[k] for k in fields}
    role = one_of(f"players: {name}: role", fields["role"], ROLES)
    heard = fields.get("hears", ())
    hears = tuple(
        speaker if speaker in names else one_of(f"players: {name} hears: player", speaker, names)
        for speaker in ([heard] if isinstance(heard, str) else heard)
    )
    if (role == "sender") == bool(hears) or len(set(hears)) < len(hears):
        allowed = "empty for a sender" if role == "sender" else "one or more different players"
        raise refusal(f"players: {name}: hears", allowed, list(hears))
    feature, signals = fields.get("feature"), fields.get("signals")
    if feature is not None:
        if role == "relay":
            raise InputError(f"players: {name} is a relay, which has no feature")
        feature = tuple(whole_number(f"players: {name}: feature", v, 0, 4095) for v in feature)
    if signals is not None:
        if role == "receiver":
            raise InputError(f"players: {name} is a receiver, which has no signals")
        signals = whole_number(f"players: {name}: signals", signals, 2, MAX_SYMBOLS)
    return Player(role, hears, feature, signals)


def _speaking_order(players: dict[str, Player]) -> list[str]:
    try:
        sorter = graphlib.TopologicalSorter({name: p.hears for name, p in players.items()})
        order = list(sorter.static_order())
    except graphlib.CycleError as error:
        raise InputError(f"players form a cycle: {' → '.join(error.args[1])}") from None
    heard = {speaker for player in players.values() for speaker in player.hears}
    for name, player in players.items():
        if player.role != "receiver" and name not in heard:
            raise InputError(f"players: nobody hears {name}")
        if player.role == "receiver" and name in heard:
            raise InputError(f"players: {name} is a receiver and sends no signal; make it a relay")
    return order


def _planned(game: Game, name: str, player: Player, earlier: list[_PlannedMove]) -> _PlannedMove:
    feature = np.arange(game.types) if player.feature is None else np.array(player.feature)
    if len(feature) != game.types or feature.max() == 0:
        allowed = f"a value for each of the {game.types} types, not all 0"
        raise refusal(f"players: {name}: feature", allowed, player.feature)
    values = int(feature.max()) + 1
    hears = tuple([move.name for move in earlier].index(speaker) for speaker in player.hears)
    observations = math.prod(earlier[speaker].actions for speaker in hears) if hears else values
    if observations > MAX_SYMBOLS:
        raise InputError(
            f"players: {name} hears {observations:,} combinations of signals; "
            f"the limit is {MAX_SYMBOLS:,}"
        )
    actions = player.signals or game.signals
    if game.costs is not None and actions != game.signals:
        raise refusal(f"players: {name}: signals", f"{game.signals}, as in costs", actions)
    if player.role == "receiver":
        actions = game.responses if player.feature is None else values
    return _PlannedMove(name, player.role, hears, feature, observations, actions)


def _capacity(moves: Sequence[_PlannedMove], types: int) -> int | None:
    """How many types can be told apart, for a chain or a team; None for other wirings."""
    receivers = [move for move in moves if move.role == "receiver"]
    speakers = [index for index, move in enumerate(moves) if move.role != "receiver"]
    senders = [move for move in moves if move.role == "sender"]
    named = np.array([move.feature for move in receivers])
    if _distinct(named) < types:
        return None
    whole = all(_distinct(move.feature[None]) == types for move in senders)
    if whole and len(senders) == len(named) == 1 and all(len(s.hears) <= 1 for s in moves):
        return min(moves[index].actions for index in speakers)
    if len(senders) < len(speakers) or any(len(move.hears) < len(speakers) for move in receivers):
        return None
    if whole:
        return math.prod(move.actions for move in senders)
    enough = all(move.actions >= _distinct(move.feature[None]) for move in senders)
    return types if enough and _distinct(np.array([s.feature for s in senders])) == types else None


def _distinct(features: Ints) -> int:
    """How many types differ in at least one of the `features[feature, type]`."""
    return np.unique(features, axis=1).shape[1]
