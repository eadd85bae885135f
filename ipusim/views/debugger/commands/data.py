"""Looking at registers and memory, and changing them."""

import itertools
import re

import attrs
import numpy as np
from rich.text import Text

from ipusim.errors import UsageError
from ipusim.isa.registers import Registers
from ipusim.tile.state import POPULATED, STORED_CSRS, SUPERVISOR
from ipusim.verify.scenario import Verdict
from ipusim.views.debugger import reports
from ipusim.views.debugger.commands.frames import show_instructions
from ipusim.views.debugger.commands.table import COMMANDS, INFO
from ipusim.views.debugger.desk import Desk, Display, Examined
from ipusim.views.debugger.expressions import places
from ipusim.views.debugger.expressions.arithmetic import HALF, DType, Number
from ipusim.views.debugger.expressions.parser import Node, parse
from ipusim.views.debugger.expressions.places import Place, Record, Result, Rows, placed
from ipusim.views.debugger.formatting import FORMATS, element_text, inline, type_name
from ipusim.views.debugger.layout import ADDRESS, aligned, printable
from ipusim.views.debugger.panels.registers import accumulator_rows
from ipusim.views.debugger.usage import Usage, usages

_SIZES = {"b": 1, "h": 2, "w": 4, "g": 8}
_MOST_EXAMINED = 1 << 14
# A script that was written for gdb may well begin with these, which mean nothing here.
_GDB_SETTINGS = ("pagination", "confirm", "height", "width", "print pretty", "verbose", "style")


def _letter(argument: str) -> tuple[str, str]:
    """The format after a slash, and the rest."""
    match = re.fullmatch(r"\s*/(\w*)(.*)", argument, re.DOTALL)
    if not match:
        return "", argument
    if match[1] not in FORMATS:
        known = ", ".join(f"/{letter} {meaning}" for letter, meaning in FORMATS.items())
        raise UsageError(f"there is no format /{match[1]}; there are {known}")
    return match[1], match[2].strip()


def _kept(value: Result) -> Result:
    """As it is now, whatever happens later."""
    if isinstance(value, Rows):
        return Rows(tuple(row.copy() for row in value.rows))
    return value.copy() if isinstance(value, Place) else value


def _assign(desk: Desk, target: Node, source: Node) -> Result:
    session, evaluator = desk.session, desk.session.evaluator()
    value, variables = evaluator.value(source), session.names.variables
    if target.kind == "dollar" and session.names.is_free(target.detail):
        if target.detail not in variables:
            desk.say(f"${target.detail} is a new variable, not a register.", style="dim")
        is_scalar = isinstance(value, Place) and not value.shape
        variables[target.detail] = evaluator.as_number(value) if is_scalar else _kept(value)
        return variables[target.detail]
    place = evaluator.value(target)
    if not isinstance(place, Place):
        raise UsageError("only a register, memory or a $variable can be assigned to")
    session.write(place, evaluator.bytes_for(place, value))
    return place


@COMMANDS.add("print p inspect", "[/F] [EXPRESSION]", "expression")
def print_(desk: Desk, argument: str) -> None:
    """Show a register, a buffer, the state or any expression. See `help expressions`.

    F is d (the default), u, x, z, o, t (binary), c, a (address), f (floats) or h (halves).
    """
    letter, text = _letter(argument)
    tree, session = parse(text or "$"), desk.session
    is_assignment = tree.kind == "assignment"
    value = _assign(desk, *tree.operands) if is_assignment else session.evaluator().value(tree)
    first, *rest = desk.formatter(letter).lines(value)
    session.names.printed.append(_kept(value))
    desk.say(Text.assemble((f"${len(session.names.printed)}", "cyan"), " = ", first), *rest)


@COMMANDS.add("set", "PLACE = EXPRESSION", "expression")
def set_(desk: Desk, argument: str) -> None:
    """Change a register, memory or a $variable of your own.

    The change is part of the run's history: going back undoes it, and going forward makes it again.

        set $count = 3          set $a0.h = {1.5, 2}         set y[0:4] = 0

    `set print elements N` sets how much of an array is shown; 0 is all of it.
    """
    if match := re.fullmatch(r"print\s+elements\s+(.+)", argument):
        limit = 0 if match[1] == "unlimited" else desk.integer(match[1])
        desk.most_elements = limit if limit > 0 else 1 << 32
    elif "=" in argument or not argument.startswith(_GDB_SETTINGS):
        tree = parse(re.sub(r"^var(iable)?\s+(?!=)", "", argument))
        if tree.kind != "assignment":
            raise UsageError("set needs an assignment, as in `set $m0 = 3`")
        _assign(desk, *tree.operands)


@COMMANDS.add("whatis ptype", "EXPRESSION", "expression")
def whatis(desk: Desk, argument: str) -> None:
    """Show the type of an expression."""
    value = desk.session.evaluator().value(parse(argument))
    if isinstance(value, Number) and value.target is not None:
        desk.say(f"type = {value.target} *")
    elif isinstance(value, Number | Place):
        desk.say(f"type = {type_name(placed(value) if isinstance(value, Number) else value)}")
    elif isinstance(value, Rows):
        desk.say(f"type = ragged list of {len(value.rows)}")
    else:
        desk.say(*desk.formatter().lines(value))


@COMMANDS.add("display disp", "[/F] [EXPRESSION]", "expression")
def display(desk: Desk, argument: str) -> None:
    """Show an expression at every stop."""
    letter, text = _letter(argument)
    numbers = list(desk.displays)
    if text:
        expression = desk.expression(text)
        desk.session.evaluator().value(expression.tree)
        numbers = [max(desk.displays, default=0) + 1]
        desk.displays[numbers[0]] = Display(letter, expression)
    for number in numbers:
        desk.show_display(number)


@COMMANDS.add("undisplay", "[NUMBERS]")
def undisplay(desk: Desk, argument: str) -> None:
    """Stop showing some expressions, or all."""
    for number in [desk.integer(word) for word in argument.split()] or list(desk.displays):
        if desk.displays.pop(number, None) is None:
            raise UsageError(f"there is no display {number}")


@INFO.add("display")
def displays(desk: Desk, _: str) -> None:
    """The expressions that are shown at every stop."""
    desk.say(*[f"{n}: {d.expression.text}" for n, d in desk.displays.items()] or ["No displays."])


@COMMANDS.add("x", "[/NFS] [ADDRESS]", "expression", repeat="bare")
def examine(desk: Desk, argument: str) -> None:
    """Show N units of memory, in the format F and of the size S.

    F is as for `print`, or i for instructions. S is b, h, w or g: 1, 2, 4 or 8 bytes. So `x/4fw`
    shows floats and `x/8fh` halves. With neither, a buffer shows in its own type.
    """
    how = _examination(desk, argument)
    if how.letter == "i":
        groups = (address for address in desk.session.code.groups if address >= how.address)
        addresses = list(itertools.islice(groups, how.count))
        if addresses[:1] != [how.address]:
            raise UsageError(f"no instruction or bundle starts at {how.address:#x}")
        show_instructions(desk, addresses)
        end = desk.session.code.after(addresses[-1])
    else:
        place = Place.at(desk.session.names.memory, how.address, _unit(desk, how), (how.count,))
        desk.say(*_dump(desk, place, "z" if how.letter == "x" else how.letter))
        end = how.address + place.size
    desk.examined = attrs.evolve(how, address=end)


def _examination(desk: Desk, argument: str) -> Examined:
    match = re.fullmatch(r"(?:/(-?\d{0,9})([a-z]*))?\s*(.*)", argument, re.DOTALL)
    assert match
    digits, letters, text = (group or "" for group in match.groups())
    if unknown := set(letters) - {*FORMATS, *_SIZES, "i"}:
        raise UsageError(f"'{min(unknown)}' is not a format or a size; see `help x`")
    size = "".join(letter for letter in letters if letter in _SIZES)[-1:]
    letter = "".join(letter for letter in letters if letter not in _SIZES)[-1:]
    count = int(digits.lstrip("-") or 1)
    if not 0 < count <= _MOST_EXAMINED:
        raise UsageError(f"x shows from 1 to {_MOST_EXAMINED} units at a time")
    if text:
        evaluator = desk.session.evaluator()
        value = evaluator.value(parse(text))
        is_element = isinstance(value, Place) and value.in_memory and value.dtype.kind == "f"
        address = value.start if isinstance(value, Place) and is_element else None
        address = address or evaluator.as_number(value).pointing_to(None).bits.known()
        how = Examined(address, count, letter, size)
    elif last := desk.examined:
        how = Examined(
            last.address, count if digits else last.count, letter or last.letter, size or last.size
        )
    else:
        raise UsageError("x needs an address, as in `x/4xw $ptr`")
    if digits.startswith("-"):
        return attrs.evolve(how, address=how.address - how.count * _unit(desk, how).itemsize)
    return how


def _unit(desk: Desk, how: Examined) -> DType:
    own, _ = desk.session.names.element_type(how.address)
    size = _SIZES.get(
        how.size, 1 if how.letter == "c" else 4 if how.letter == "a" else own.itemsize
    )
    if how.letter == "f" or (not how.letter and own.kind == "f" and size == own.itemsize):
        return np.dtype(f"f{size}") if size > 1 else HALF
    return np.dtype(f"{'u' if own.kind == 'u' else 'i'}{size}")


def _dump(desk: Desk, place: Place, letter: str) -> list[Text]:
    formatter, size = desk.formatter(), place.dtype.itemsize
    values, masks = place.read()
    cells = [element_text(v, mask, letter) for v, mask in zip(values, masks.tolist(), strict=True)]
    if letter == "a":
        known = zip(cells, values.tolist(), masks.tolist(), strict=True)
        cells = [cell if mask else formatter.address(value % 2**32) for cell, value, mask in known]
    columns = {1: 8, 2: 8, 4: 4, 8: 2}[size] // (4 if letter in ("a", "t") else 1) or 1
    rows = [
        [formatter.address(place.start + size * n).append(":"), *cells[n : n + columns]]
        for n in range(0, len(cells), columns)
    ]
    return aligned(rows, right=range(1, columns + 1))


@COMMANDS.add("compare")
def compare(desk: Desk, _: str) -> None:
    """Show where the buffers, as they are now, differ from what the reference expects."""
    session = desk.session
    if not session.loaded.case.expected:
        raise UsageError("there is no reference here to compare with")
    lines = reports.verdict_lines(session, Verdict(None, None, (), session.loaded.mismatches()))
    desk.say(*lines or [Text("The buffers agree with the reference.", "green")])


def _register_row(desk: Desk, name: str, known_as: str, value: Result) -> list[Text]:
    place = placed(value) if isinstance(value, Number) else value
    if not isinstance(place, Place):
        raise UsageError(f"${name} is not a register")
    is_plain = place.shape or place.read()[1].any()
    natural = inline(place) if is_plain else desk.formatter().scalar(place)
    return [Text(name), Text(known_as, "bold"), inline(place, "z"), natural]


@INFO.add("registers r reg regs", "[NAMES]", "expression")
def registers(desk: Desk, argument: str) -> None:
    """The registers of this worker, or some of them."""
    session = desk.session
    files = "m" if session.context.number == SUPERVISOR else "ma"
    every = [str(Registers(file, n)) for file in files for n in range(POPULATED[file])]
    used, evaluator = usages(session.code, session.frame.address), session.evaluator()
    rows = [
        _register_row(
            desk, name, used.get(name, Usage()).name, evaluator.value(Node("dollar", name))
        )
        for name in argument.replace("$", "").split() or [*every, "pc"]
    ]
    desk.say(*aligned(rows))


@INFO.add("all-registers")
def all_registers(desk: Desk, _: str) -> None:
    """Those, with the control registers and the accumulators."""
    session, rows = desk.session, []
    registers(desk, "")
    for name in STORED_CSRS:
        try:
            value = session.names.dollar(name, session.context, 0)
        except UsageError:
            continue  # it belongs to the other kind of context, or to a later architecture
        rows.append(_register_row(desk, name, "", value))
    desk.say(*aligned(rows), *accumulator_rows(session))


@INFO.add("accumulators")
def accumulators(desk: Desk, _: str) -> None:
    """The accumulators of this worker."""
    first, *rest = desk.formatter().lines(places.accumulators(desk.session.context))
    desk.say(Text.assemble("$AACC = ", first), *rest)


@INFO.add("locals names")
def locals_(desk: Desk, _: str) -> None:
    """Each register name that is in force at this line, with its value."""
    session, rows = desk.session, []
    for name, meaning in session.code.register_names(session.frame.address).items():
        value = session.names.dollar(name, session.context, session.frame.address)
        assert isinstance(value, Place)
        text = inline(value) if value.shape or value.read()[1] else desk.formatter().scalar(value)
        rows.append([Text(f"${name}", "bold"), Text(f"${meaning}", "dim"), text])
    desk.say(*aligned(rows) or [Text("No register has a name of its own here.")])


@INFO.add("state args")
def state(desk: Desk, _: str) -> None:
    """The vertex state, field by field."""
    desk.say(*desk.formatter().lines(Record(expected=False)))


@INFO.add("buffers variables")
def buffers(desk: Desk, _: str) -> None:
    """The buffers in memory."""
    session = desk.session
    rows = [
        [
            Text(printable(buffer.name), "bold"),
            Text(type_name(session.names.whole(buffer))),
            Text(buffer.access, "dim"),
            Text(f"{buffer.address:#x} to {buffer.address + buffer.size:#x}", ADDRESS),
            Text(f"bank {session.code.program.arch.bank(buffer.address)}", "dim"),
        ]
        for buffer in session.loaded.tile.buffers
    ]
    desk.say(*aligned(rows))


@INFO.add("symbol address", "ADDRESS", "expression")
def symbol(desk: Desk, argument: str) -> None:
    """What lies at an address."""
    address = desk.session.evaluator().number(parse(argument)).pointing_to(None).bits.known()
    desk.say(desk.formatter().address(address))


@INFO.add("findings")
def findings(desk: Desk, _: str) -> None:
    """What the checks have found up to this cycle."""
    session = desk.session
    found = session.loaded.unwaived(session.run.findings)
    desk.say(
        *[line for f in found for line in reports.problem(session, f)] or [Text("No findings.")]
    )
