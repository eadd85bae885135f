"""The grammar of operands and expressions, after macros have been expanded.

It is flat: operands and operators alternate, and precedence is applied afterwards. Parsing is
slow, so `x + 1` and `y + 2` share one parse, of their outline.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import pyparsing as pp

from ipusim.assembler.syntax.expressions import (
    BINARY,
    END_GROUP,
    GROUP,
    UNARY,
    Expression,
    Term,
    signed,
    to_postfix,
)
from ipusim.assembler.syntax.literals import REAL, float_bytes, integer_value
from ipusim.assembler.syntax.reporter import Problem, abridged
from ipusim.assembler.syntax.scanner import CHARACTER, NAME, NAME_TAIL
from ipusim.isa.registers import REGISTER_NAMES, Registers, register_named


@attrs.frozen(cache_hash=True)
class RegisterOperand:
    registers: Registers
    suffix: str = ""  # an update such as +=, or a broadcast such as :BL


def _token(pattern: str, value: Callable[[str], Any] | None = None) -> pp.ParserElement:
    token = pp.Regex(pattern, re.ASCII)
    return token.set_parse_action(lambda _s, _at, found: [value(found[0])]) if value else token


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _atom_value(atom: re.Match[str]) -> Term:
    text = atom[0]
    if atom["name"]:
        return text.strip('"')
    if atom["real"]:
        raise Problem(
            f"expected an integer; for a half's bits write {abridged(text)}h as the whole operand, "
            f"and for a float's write 0x{float_bytes(text, 4)[::-1].hex()}, or use .float",
            word=text,
        )
    return signed(integer_value(text.rstrip("UL")))


def _register(_text: str, _position: int, found: pp.ParseResults) -> RegisterOperand:
    name, *rest = ("".join(part.split()) for part in found)
    group = rest.pop(0) if rest and rest[0][1:].isdigit() else ""
    registers = register_named(name[1:] + group)
    if registers is None:
        raise Problem(f"{abridged(name + group)} is not a group of registers, such as $a0:1")
    if rest and rest[0][0] == ":" and name[1:] != str(registers):
        raise Problem(f"a register that is broadcast must go by its number, ${registers}")
    return RegisterOperand(registers, "".join(rest))


def _half(text: str) -> Expression:
    return (int.from_bytes(float_bytes(text[:-1].rstrip(), 2), "little"),)


_END = f"(?!{NAME_TAIL})"
_NUMERIC_LABEL = rf"(?:0|[1-9]\d*)[bf]{_END}"  # the nearest one, back or forward
_ATOM = re.compile(
    rf"(?P<name>(?!\.\d)(?:{NAME})|{_NUMERIC_LABEL})|(?P<real>(?:{REAL})(?=h?{_END}))"
    rf"|\d\w*|{CHARACTER}",
    re.ASCII,
)
_REGISTER = rf"\$\s*(?:{_any_of(REGISTER_NAMES)}){_END}"
_HALF = rf"-?\s*(?:(?:{REAL})\s*|inf)h{_END}"
_NO_EXPRESSION = re.compile(f"{_REGISTER}|{_HALF}", re.ASCII)
_PREFIXES = {**UNARY, "(": GROUP}

_atom = pp.Regex(_ATOM, as_match=True).set_name("a value")
_atom.add_parse_action(lambda _s, _at, found: [_atom_value(found[0])])
_term = (
    _token(_any_of(_PREFIXES), _PREFIXES.get)[...] + _atom + _token(r"\)", lambda _: END_GROUP)[...]
)
_expression = _term + (_token(_any_of(BINARY), BINARY.get) - _term)[...]
_expression.set_parse_action(lambda _s, _at, found: [to_postfix(found)])

_register_operand = (
    _token(_REGISTER)
    + pp.Opt(_token(r":\s*\d+"))
    + pp.Opt(_token(rf"\+\s*[+=]|>>|@|:\s*B[LU]?{_END}"))
).set_parse_action(_register)

_REGISTER_OR_HALF = (_register_operand | _token(_HALF, _half)).parse_with_tabs()
_EXPRESSION = _expression.parse_with_tabs()


@functools.lru_cache(maxsize=1 << 14)
def parse_operand(text: str) -> RegisterOperand | Expression:
    if not _NO_EXPRESSION.match(text):
        return parse_expression(text)
    operand: RegisterOperand | Expression = _parse(_REGISTER_OR_HALF, text)
    return operand


@functools.lru_cache(maxsize=1 << 14)
def parse_expression(text: str) -> Expression:
    if (atom := _ATOM.match(text)) and atom.end() == len(text):
        return (_atom_value(atom),)
    try:
        postfix = _parse_outline(outline(text))
    except Problem:
        _parse(_EXPRESSION, text)  # to say what is wrong in the author's own words
        raise
    atoms = map(_atom_value, _ATOM.finditer(text))  # postfix keeps their order
    return tuple(next(atoms) if isinstance(term, str) else term for term in postfix)


def outline(text: str) -> str:
    """The text with one and the same name in place of every name and number."""
    return _ATOM.sub("_ ", text)


@functools.lru_cache(maxsize=1 << 14)
def _parse_outline(text: str) -> Expression:
    expression: Expression = _parse(_EXPRESSION, text)
    return expression


def _parse(element: pp.ParserElement, text: str) -> Any:
    try:
        return element.parse_string(text, parse_all=True)[0]
    except pp.ParseBaseException as failure:
        leftover = "end of text" in failure.msg
        raise unexpected(
            text[failure.loc :], "a comma or the end of the statement" if leftover else "a value"
        ) from None


def unexpected(rest: str, wanted: str) -> Problem:
    """The problem with text that goes on as `rest`, where `wanted` should have come."""
    found = re.search(rf"[$\\]?{NAME_TAIL}+|\S", rest, re.ASCII)
    if not found:
        return Problem(f"expected {wanted}, but nothing follows")
    word = found[0]
    if word[0] == "\\":
        return Problem(
            f"{abridged(word)} is not a macro's parameter; \\() ends a parameter's name", word=word
        )
    described = f"'{abridged(word)}'"
    if not (word.isascii() and word.isprintable()):
        described = f"the character U+{ord(word):04X} {unicodedata.name(word, '')}".rstrip()
    return Problem(f"expected {wanted}, not {described}", word=word)
