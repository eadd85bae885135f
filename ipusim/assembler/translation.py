"""One source through every stage: C preprocessor, gas macros, statements, layout."""

from collections.abc import Iterator, Mapping

from ipusim.assembler import layout
from ipusim.assembler.diagnostics import Diagnostic
from ipusim.assembler.directives import DIRECTIVES, assign
from ipusim.assembler.expander import Expander
from ipusim.assembler.grammar import parse_expression, unexpected
from ipusim.assembler.inputs import Inputs
from ipusim.assembler.instructions import read_instruction
from ipusim.assembler.objects import ObjectFile
from ipusim.assembler.preprocessor import predefined, preprocess
from ipusim.assembler.reporter import FatalProblem, Problem, Reporter, abridged
from ipusim.assembler.scanner import ASSIGNMENT, LABEL, Statement
from ipusim.assembler.spellings import LDCONST, spellings
from ipusim.assembler.unit import Operands, Unit
from ipusim.errors import did_you_mean
from ipusim.isa.arch import Arch

# Directives of other targets and of GNU as, and what to write instead.
_FOREIGN = {".word": ".long or .short", ".hword": ".short", ".dword": ".quad", ".req": "#define"}


class Translation:
    def __init__(
        self, path: str, content: bytes, arch: Arch, defines: Mapping[str, str], inputs: Inputs
    ) -> None:
        self._path = path
        self._reporter = Reporter()
        macros = {**predefined(arch), **defines}
        self._lines = preprocess(path, content, macros, inputs, self._reporter)
        self._unit = Unit(arch, inputs, self._reporter)
        self._expander = Expander(inputs, self._unit.symbols, self._reporter)

    @property
    def warnings(self) -> list[Diagnostic]:
        return self._reporter.diagnostics

    def to_object(self) -> ObjectFile:
        for statement in self._expander.expand(self._lines):
            try:
                self._execute(statement)
            except Problem as problem:
                self._reporter.error(statement, problem)
        return layout.finish(self._unit, self._path)

    def to_text(self) -> str:
        """The statements after both macro layers, whether or not they would assemble."""
        self._unit.code.reporter = Reporter(silent=True)
        text = "".join(self._expanded_lines())
        self._reporter.check()
        return text

    def _expanded_lines(self) -> Iterator[str]:
        for statement in self._expander.expand(self._lines):
            is_brace = statement.name in ("{", "}")
            indent = 0 if statement.name == LABEL else 1 + (self._unit.code.in_bundle > is_brace)
            yield f"{'    ' * indent}{statement.text}\n"
            try:
                self._execute(statement)  # a later condition may depend on it
            except FatalProblem as problem:
                self._reporter.error(statement, problem)
            except Problem:
                continue

    def _execute(self, statement: Statement) -> None:
        unit, name = self._unit, statement.name.lower()
        if name == "{":
            unit.code.open_bundle(statement)
        elif name == "}":
            unit.code.close_bundle(statement)
        elif name == LABEL:
            unit.symbols.define_label(statement.arguments.strip('"'), statement.location)
        elif name == ASSIGNMENT:
            symbol, _, value = statement.text.partition("=")
            formula = unit.symbols.bind(parse_expression(value))
            assign(unit, symbol.strip().strip('"'), formula, statement)
        elif directive := DIRECTIVES.get(name):
            directive(unit, Operands(unit, statement))
        elif name.startswith("."):
            raise self._unknown(statement)
        else:
            self._instruction(name, statement)

    def _instruction(self, mnemonic: str, statement: Statement) -> None:
        unit = self._unit
        try:
            if mnemonic not in spellings():
                raise self._unknown(statement)
            if mnemonic == LDCONST and unit.code.in_bundle:
                raise Problem("ldconst may be two instructions, so it cannot be in a bundle")
            words = read_instruction(mnemonic, statement, unit.symbols, unit.mode)
        except Problem:
            unit.code.add(None)
            raise
        for word in words:
            unit.code.add(word)

    def _unknown(self, statement: Statement) -> Problem:
        name, expander = abridged(statement.name), self._expander
        if not name or statement.text[len(statement.name) :].startswith("\\"):
            return unexpected(statement.arguments, "an instruction, a directive or a label")
        if name in _FOREIGN:
            return Problem(f"Graphcore's assembler has no {name}; use {_FOREIGN[name]}")
        if name.startswith("."):
            known = [*DIRECTIVES, *expander.directive_names, *expander.macros]
            return Problem(f"there is no directive '{name}'{did_you_mean(name, known)}")
        hint = did_you_mean(name, [*spellings(), *expander.macros])
        return Problem(f"there is no instruction or macro '{name}'{hint}")
