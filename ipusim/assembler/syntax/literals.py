"""The values of numbers and strings as they are written."""

import math
import re
import struct
from decimal import Decimal

from ipusim.assembler.syntax.reporter import Problem, abridged
from ipusim.assembler.syntax.scanner import CHARACTER, NAME, STRING

REAL = (
    r"0[xX][0-9a-fA-F]*+\.?[0-9a-fA-F]*+[pP][-+]?\d+"
    r"|(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?"
)

_INTEGER = re.compile(
    r"0[xX](?P<x>[0-9a-fA-F]+)|0[bB](?P<b>[01]+)|(?P<o>0[0-7]*)|(?P<d>[1-9][0-9]{0,99})"
)
_FLOAT = re.compile(rf"{REAL}|\d+|(?i:inf|infinity)", re.ASCII)
_SYMBOL = re.compile(f"@?(?:{NAME})")
_BASES = {"x": 16, "b": 2, "o": 8, "d": 10}
_ESCAPE = re.compile(rb"\\(?:[xX]([0-9a-fA-F]+)|([0-7]{1,3})|(.))", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


def integer_value(text: str, bits: int = 64) -> int:
    if text.startswith("'") and re.fullmatch(CHARACTER, text) and text.isascii():
        return ord(_CONTROLS.get(text[2], text[2]) if text[1] == "\\" else text[1])
    match = _INTEGER.fullmatch(text)
    if not match or not match.lastgroup:
        hint = "; a leading 0 means octal" if text.isdigit() and text[0] == "0" else ""
        hint = "; hexadecimal starts with 0x" if re.fullmatch(r"[0-9a-fA-F]+h", text) else hint
        raise Problem(f"'{abridged(text)}' is not a valid integer{hint}", word=text)
    value = int(match[match.lastgroup], _BASES[match.lastgroup])
    if value >> bits:
        raise Problem(f"this number does not fit in {bits} bits", word=text)
    return value


def float_bytes(text: str, size: int) -> bytes:
    """The nearest IEEE value of `size` bytes, rounded once."""
    sign, digits = (text[0], text[1:].lstrip()) if text[:1] in ("-", "+") else ("", text)
    if digits.lower() == "nan":
        return ((1 << 8 * size - (sign != "-")) - 1).to_bytes(size, "little")
    if not _FLOAT.fullmatch(digits):
        raise Problem("expected a floating-point number, such as 1.5", word=text)
    try:
        if digits[:2].lower() == "0x":
            return struct.pack(_FORMATS[size], float.fromhex(sign + digits))
        value = float(sign + digits)
        return struct.pack(_FORMATS[size], _to_odd(value, sign + digits) if size < 8 else value)
    except OverflowError:
        return struct.pack(_FORMATS[size], float(f"{sign}inf"))


def _to_odd(nearest: float, text: str) -> float:
    """A double that rounds to a narrower type as the decimal `text` itself would."""
    if not nearest or math.isinf(nearest) or struct.pack("<d", nearest)[0] & 1:
        return nearest
    error = Decimal(text).compare(Decimal(nearest))
    return math.nextafter(nearest, math.copysign(math.inf, error)) if error else nearest


def string_bytes(text: str) -> bytes:
    if not re.fullmatch(STRING, text):
        raise Problem("expected a string in double quotes", word=text)
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise Problem("this string is not UTF-8; write its bytes as \\x escapes", word=text)
    return _ESCAPE.sub(_escaped, text[1:-1].encode())


def string_text(text: str) -> str:
    return string_bytes(text).decode(errors="replace")


def _escaped(match: re.Match[bytes]) -> bytes:
    hexadecimal, octal, other = match.groups()
    if hexadecimal:
        return bytes([int(hexadecimal[-2:], 16)])
    if octal and int(octal, 8) < 256:
        return bytes([int(octal, 8)])
    if other and other in b'bfnrt"\\':
        return _CONTROLS.get(other.decode(), other.decode()).encode()
    escape = match[0].decode(errors="replace")
    raise Problem(f"{escape} is not a valid escape", word=escape)


def symbol_name(text: str) -> str:
    if not _SYMBOL.fullmatch(text):
        raise Problem("expected the name of a symbol", word=text)
    return text.strip('"')
