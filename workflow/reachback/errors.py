"""The one exception that users are meant to see."""


class ReachbackError(ValueError):
    """Bad input, or a measurement that cannot be made; the message names the cause."""
