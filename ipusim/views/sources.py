"""Code as its author knows it: the lines of a source file, and instructions in its names."""

import re
from collections.abc import Mapping
from pathlib import Path

from ipusim.assembler.program import Program
from ipusim.isa.forms import Instruction
from ipusim.isa.registers import register_named
from ipusim.isa.syntax import format_instruction

_REGISTER = re.compile(r"\$(\w+(?::\d+)?)")


def file_lines(file: str, assembled: Mapping[int, str]) -> Mapping[int, str]:
    """A file's lines by number. If it is gone or has changed, just those that were assembled."""
    path = Path(file)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return assembled
    lines = dict(enumerate(text.removesuffix("\n").split("\n"), start=1))
    is_same = text and all(
        number in lines and statement.strip().startswith(lines[number].rstrip("\\").strip())
        for number, statement in assembled.items()  # one may be continued on the next line
    )
    return lines if is_same else assembled


def names_written(program: Program, address: int) -> dict[str, str]:
    """By register: the name that a word's line, or a macro call that led to it, spells for it.

    Many names may stand for one register. One that the author used here is the one that is meant.
    """
    source, names = program.source.get(address), dict[str, str]()
    if source is None:
        return names
    for location in source.location.chain():
        for word in re.findall(r"\w+", location.text.partition("//")[0]):
            if register := register_named(source.register_names.get(word, "")):
                names.setdefault(str(register), word)
    return names


def spell(program: Program, address: int, instruction: Instruction) -> str:
    """The instruction at an address, with its macros expanded but its registers' names kept."""

    def target(there: int) -> str:
        source = program.source.get(there)  # a numbered label leaves no symbol
        line = f"<line {source.location.line}>" if source else f"<{there:#x}>"
        return program.labels.get(there, line)

    source, names = program.source.get(address), names_written(program, address)
    supervisor = source.supervisor if source else None
    text = format_instruction(instruction, target, supervisor=supervisor)
    return _REGISTER.sub(lambda match: f"${names.get(match[1], match[1])}", text)


def bundled_text(instructions: tuple[str, ...]) -> str:
    return f"{{ {'; '.join(instructions)} }}" if len(instructions) > 1 else instructions[0]
