"""The error that a call out of order gets."""

NOT_RESET = "call reset() first"
NO_EPISODE = "no episode is under way: call reset()"


class OrderError(RuntimeError):
    """An environment's methods were called in an order that has no meaning."""
