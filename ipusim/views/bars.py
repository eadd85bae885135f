"""Bars of text, to an eighth of a character."""

_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(value: float, largest: float, width: int) -> str:
    """Anything more than nothing is visible."""
    if value <= 0 or largest <= 0:
        return ""
    whole, eighths = divmod(max(round(8 * width * min(value / largest, 1)), 1), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()
