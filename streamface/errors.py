"""The errors that streamface raises. Each message names its cause and is fit to show a user."""


class StreamfaceError(Exception):
    """The root of every error that streamface raises on purpose."""

    exit_status = 1


class UsageError(StreamfaceError):
    """An option, a setting, a model or a watchlist that cannot be used."""

    exit_status = 2


class SourceError(StreamfaceError):
    """A recording, a photo or a camera that cannot be read."""


class OutputError(StreamfaceError):
    """A result that could not be written, as on a full disk."""


def missing_extra(purpose: str, extra: str) -> UsageError:
    return UsageError(f"{purpose} needs the `{extra}` extra: in streamface's folder, run pip install '.[{extra}]'")
