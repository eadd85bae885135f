"""The errors that every layer shares."""

import difflib
from collections.abc import Iterable


class IpusimError(Exception):
    """An error whose message is complete: the commands print it without a traceback."""


class UsageError(IpusimError, ValueError):
    """The call is wrong, rather than the program that it names."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""
