"""Sizes that depend on what comes later in the source, as in `.space end - start`.

Each is guessed, and the source is read again with better guesses until all of them are right.
"""

from collections.abc import Sequence

from ipusim.assembler.contents.values import Evaluator, Formula, Reach
from ipusim.assembler.syntax.reporter import Problem, Reporter
from ipusim.assembler.syntax.scanner import Statement


class Foresight:
    def __init__(self, guesses: Sequence[int] = ()) -> None:
        self._guesses = iter(guesses)
        self._asked: list[tuple[Formula, Statement, int]] = []

    def number(self, formula: Formula, statement: Statement) -> int:
        number = Evaluator(Reach.SECTION).number(formula)
        if number is None:
            number = next(self._guesses, 0)
            self._asked.append((formula, statement, number))
        return number

    def better(self, reporter: Reporter, *, last_try: bool) -> "Foresight | None":
        """The guesses for another reading, or None if those of this one were right."""
        evaluator = Evaluator(Reach.SECTION)
        answers = []
        for formula, statement, guess in self._asked:
            try:
                answers.append(evaluator.required_number(formula))
                if last_try and answers[-1] != guess:
                    raise Problem("this size never settles: it seems to depend on itself")
            except Problem as problem:
                problem.operand = 0
                reporter.error(statement, problem)
        if answers == [guess for _, _, guess in self._asked]:
            return None
        reporter.check()
        return Foresight(answers)
