"""Which C macros stand for registers, line by line, so that a debugger can use their names."""

import re
from collections.abc import Mapping

from ipusim.isa.registers import register_named

_CANDIDATE = re.compile(r"\$?([A-Za-z_]\w*)(:\d+)?")
_MOST_REMEMBERED = 512  # the latest; each change makes a new mapping, so its size must be bounded
_LONGEST_CHAIN = 8


class RegisterNames:
    def __init__(self) -> None:
        self._candidates: dict[str, tuple[str, str]] = {}  # a name, and the end of a group
        self._in_force: Mapping[str, str] = {}
        self._changed = False

    def define(self, name: str, body: str | None) -> None:
        self._changed |= self._candidates.pop(name, None) is not None
        if match := _CANDIDATE.fullmatch(body or ""):
            self._candidates[name] = match[1], match[2] or ""
            self._changed = True
            if len(self._candidates) > _MOST_REMEMBERED:
                del self._candidates[next(iter(self._candidates))]

    def in_force(self) -> Mapping[str, str]:
        """The same mapping each time, for as long as it is right."""
        if self._changed:
            names = {name: found for name in self._candidates if (found := self._register(name))}
            self._in_force = self._in_force if names == self._in_force else names
            self._changed = False
        return self._in_force

    def _register(self, name: str) -> str | None:
        group = ""
        for _ in range(_LONGEST_CHAIN):
            if name not in self._candidates:
                break
            name, end = self._candidates[name]
            group = end + group
        register = register_named(name + group)
        return str(register) if register else None
