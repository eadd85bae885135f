"""Counting the statements that a source expands to, by the time that each will take."""

import re

from ipusim.assembler import limits
from ipusim.assembler.syntax.reporter import FatalProblem

_CHARACTERS_PER_STATEMENT = 48
_COMMAS_PER_STATEMENT = 3
_STATEMENTS_PER_NEW_OPERATOR = 3  # the grammar is slow, but remembers what it has seen
_OPERATOR = re.compile(r"[-+*/%&|^<>~!]+")


def cost(text: str) -> int:
    statements = 1 + text.count(";")
    return statements + max(
        len(text) // _CHARACTERS_PER_STATEMENT, text.count(",") // _COMMAS_PER_STATEMENT
    )


class Budget:
    def __init__(self) -> None:
        self._left = limits.STATEMENTS
        self._seen: set[str] = set()

    def spend(self, statements: int) -> None:
        self._left -= statements
        if self._left < 0:
            raise FatalProblem(
                f"the source expands to more than the limit of {limits.STATEMENTS:,} statements"
            )

    def spend_on(self, text: str, *, substituted: bool) -> None:
        self.spend(cost(text))
        if substituted and text not in self._seen:
            self._seen.add(text)
            self.spend(len(_OPERATOR.findall(text)) * _STATEMENTS_PER_NEW_OPERATOR)
