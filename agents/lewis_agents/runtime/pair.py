"""One learner for the sender and another for the receiver."""

from dataclasses import dataclass, replace
from typing import Any, Self

from lewis_env.checks import known_keys
from lewis_env.specs import make_learner


@dataclass(frozen=True)
class Pair:
    """Taken wherever one learner fills both roles. Each side is a learner or its spec."""

    sender: Any
    receiver: Any
    source: str = ""
    summary: str = ""

    def __post_init__(self) -> None:
        self.given: tuple[Any, Any]  # each side as it came, so that a spec stays its name
        object.__setattr__(self, "given", (self.sender, self.receiver))
        object.__setattr__(self, "sender", make_learner(self.sender))
        object.__setattr__(self, "receiver", make_learner(self.receiver))

    def parameters(self) -> dict[str, Any]:
        """Those of both sides, by name; the sender's value where both have one."""
        return _parameters(self.receiver) | _parameters(self.sender)

    def with_parameters(self, **changes: Any) -> Self:
        """Set each key on the sides that have it."""
        changes = known_keys("key", changes.items(), self.parameters())

        def changed(side: Any, given: Any) -> Any:
            own = {key: changes[key] for key in changes if key in _parameters(side)}
            return make_learner(side, **own) if own else given

        sender, receiver = map(changed, (self.sender, self.receiver), self.given)
        return replace(self, sender=sender, receiver=receiver)


def _parameters(learner: Any) -> dict[str, Any]:
    return learner.parameters() if hasattr(learner, "with_parameters") else {}
