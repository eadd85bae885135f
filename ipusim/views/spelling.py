"""How the views spell a user's text, a context, and bits that are undefined."""

from ipusim.tile.state import SUPERVISOR


def printable(text: str) -> str:
    """One line, with a mark for each character that would drive a terminal or break a file."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else "\ufffd" for c in text.expandtabs())


def short_name(context: int | None) -> str:
    return "" if context is None else "sup" if context == SUPERVISOR else f"w{context}"


def masked_digits(bits: int, undefined: int, width: int, base: str = "x") -> str:
    """`width` digits in the base `x` or `b`, with `?` for each that has an undefined bit."""
    pairs = zip(f"{bits:0{width}{base}}", f"{undefined:0{width}{base}}", strict=True)
    return "".join(digit if mask == "0" else "?" for digit, mask in pairs)
