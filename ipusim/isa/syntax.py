"""Instructions as text, spelt so that the assembler makes the same word of it."""

from collections.abc import Callable

from ipusim.isa.arch import IPU21
from ipusim.isa.csrs import Space, csr_at
from ipusim.isa.encoding import encode
from ipusim.isa.forms import Form, Instruction, Operand
from ipusim.isa.registers import ALIASES, Registers
from ipusim.isa.table import FORMS_BY_MNEMONIC

NOP = 0x19E00000  # setzi $m14, 0
FNOP = 0x1AD00000  # setzi $a13, 0

# The registers that are not storage read better by name.
_SHOWN_NAMES = {
    ALIASES[name]: name for name in ("mworker_base", "mvertex_base", "mzero", "azero", "azeros")
}
CSR_SPACES: dict[str, Space] = {
    "get": "lower",
    "put": "lower",
    "uget": "upper",
    "uput": "upper",
    "ld64putcs": "weights",
    "ld128putcs": "weights",
}
_LARGEST_DECIMAL = 4095


def format_instruction(
    instruction: Instruction,
    label_for_address: Callable[[int], str | None] | None = None,
    *,
    supervisor: bool | None = None,
    symbolic: str | None = None,
) -> str:
    """The instruction as one statement.

    A branch target with no label is a number, which the assembler takes to count words. The
    control registers that depend on the context are named only if `supervisor` says which it is.
    `symbolic` is an expression to show in place of the last operand.
    """
    form = instruction.form
    texts = [
        _name(form, operand, value, label_for_address, supervisor) or _literal(operand, value)
        for operand, value in zip(form.operands, instruction.operands, strict=True)
    ]
    if symbolic:
        return f"{form.mnemonic} {', '.join([*texts[:-1], symbolic])}"
    mnemonic, texts = _spelling(instruction, texts)
    return f"{mnemonic} {', '.join(texts)}".rstrip()


def has_spelling(instruction: Instruction) -> bool:
    """Whether any text gives this word: a zero makes the aux `and` or `andc` take `hi12`."""
    form = instruction.form
    if form.mnemonic in ("and", "andc") and form.pipe == "aux":
        return form.operands[2].kind != "u" or instruction.operands[2] != 0
    return True


def format_form(form: Form) -> str:
    """The form with a placeholder for each operand: `ld64step $aN:N+1, $mN, $mN+=, s8`."""
    return f"{form.mnemonic} {', '.join(map(_placeholder, form.operands))}"


def _placeholder(operand: Operand) -> str:
    if operand.file:
        last = f":N+{operand.span - 1}" if operand.span > 1 else ""
        return f"${operand.file}N{last}{operand.suffix}"
    if operand.kind == "t":
        return "label"
    return f"{operand.kind if operand.kind in ('s', 'hi') else 'u'}{operand.width}"


def _name(
    form: Form,
    operand: Operand,
    value: int,
    label_for_address: Callable[[int], str | None] | None,
    supervisor: bool | None,
) -> str | None:
    """The label or the control register that a number stands for."""
    if operand.kind == "t" and label_for_address:
        return label_for_address(4 * value)
    if operand.kind == "u" and form.mnemonic in CSR_SPACES:
        if form.context != "both":
            supervisor = form.context == "supervisor"
        if supervisor is not None:
            csr = csr_at(CSR_SPACES[form.mnemonic], value, IPU21, supervisor=supervisor)
            # Not every architecture would accept the name of a later register.
            return f"${csr.name}" if csr and csr.since == 1 else None
    return None


def _literal(operand: Operand, value: int) -> str:
    if operand.file is None:
        return hex(value) if operand.kind != "s" and value > _LARGEST_DECIMAL else str(value)
    registers = Registers(operand.file, value, operand.span)
    broadcast = operand.suffix.startswith(":")  # which only a numbered register may carry
    name = registers if broadcast else _SHOWN_NAMES.get(registers, registers)
    return f"${name}{operand.suffix}"


def _spelling(instruction: Instruction, texts: list[str]) -> tuple[str, list[str]]:
    """The mnemonic and operands to show: an alias, where one gives exactly this word."""
    mnemonic = instruction.form.mnemonic
    if alias := {NOP: "nop", FNOP: "fnop"}.get(encode(instruction)):
        return alias, []
    match mnemonic, texts[1:]:
        case "or" | "or64", ["$mzero", "$mzero"] | ["$azero", "$azero"] | ["$azeros", "$azeros"]:
            return "zero", texts[:1]
        case "or64", [_, "$azeros"]:
            return "mov", texts[:2]
        case "or", [_, "0"] if instruction.form.operands[2].kind == "u":
            return "mov", texts[:2]
        case "movz", _:
            return "movnz", texts  # the name that says what it does
    if _would_be_signed(instruction):
        return f"{mnemonic}z", texts
    return mnemonic, texts


def _would_be_signed(instruction: Instruction) -> bool:
    """Whether the assembler would prefer the signed twin of this unsigned form."""
    return any(
        operand.kind == "u" and twin.kind == "s" and value in twin.values
        for other in FORMS_BY_MNEMONIC[instruction.form.mnemonic]
        for operand, twin, value in zip(
            instruction.form.operands, other.operands, instruction.operands, strict=True
        )
    )
