"""The instruction table, read from instructions.txt, whose heading explains its columns."""

import functools
import re
from pathlib import Path
from typing import Any

from ipusim.isa.forms import Form, Operand

_OPERAND = re.compile(r"(?:(?P<role>r?w):)?(?P<kind>\w+?)\d*\[(?P<bits>.+)\](?P<suffix>.*)")


@functools.cache
def _operand(text: str) -> Operand:
    match = _OPERAND.fullmatch(text)
    assert match, f"instructions.txt has a malformed operand: {text}"
    bounds = (piece.split(":") for piece in match["bits"].split(","))
    pieces = tuple((int(high), int(low)) for high, low in bounds)
    role = match["role"] or "r"
    return Operand(match["kind"], pieces, match["suffix"], read="r" in role, written="w" in role)


def _form(row: str) -> Form:
    columns: list[Any] = row.split()
    mnemonic, fixed, context, pipe, bundle, since, category, cost, *operands = columns
    return Form(
        mnemonic=mnemonic,
        operands=tuple(map(_operand, operands)),
        fixed=int(fixed, 16),
        context=context,
        pipe=pipe,
        co_issues=bundle == "yes",
        since=int(since),
        category=category,
        cost=int(cost),
    )


def _by_mnemonic(forms: tuple[Form, ...]) -> dict[str, tuple[Form, ...]]:
    groups: dict[str, tuple[Form, ...]] = {}
    for form in forms:
        groups[form.mnemonic] = (*groups.get(form.mnemonic, ()), form)
    return groups


_ROWS = Path(__file__).with_name("instructions.txt").read_text(encoding="utf-8").splitlines()
FORMS = tuple(_form(row) for row in _ROWS if row and not row.startswith("#"))
FORMS_BY_MNEMONIC = _by_mnemonic(FORMS)  # each in the table's order
