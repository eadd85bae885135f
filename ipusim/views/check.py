"""A campaign: its progress, a row for each entry, its coverage and its counterexamples."""

import collections
import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ipusim.verify.batches import Contest, Outcome
from ipusim.verify.campaign import Report
from ipusim.verify.coverage import Coverage, Gap
from ipusim.verify.failures import Counterexample
from ipusim.views.arrays import values_table
from ipusim.views.console import make_console
from ipusim.views.run import case_json, heading, inputs
from ipusim.views.verdict import counted, print_verdict, verdict_json

_MOST_GAPS = 15
_MOST_NAMES = 6
_DEPENDENCES = {
    "placement": "It passes with plain placement: it depends on alignment, banks or neighbours.",
    "garbage": "It passes with some other garbage in registers and memory.",
}


@contextlib.contextmanager
def progress_bar(total: int) -> Iterator[Callable[[str, int], None]]:
    """A function to report an activity and the cases done to. It draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda activity, done: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=make_console(sys.stderr), transient=True) as progress:
        task = progress.add_task("checking", total=total)
        yield lambda activity, done: progress.update(task, description=activity, completed=done)


def print_report(console: Console, report: Report) -> None:
    where = f" on {', '.join(report.architectures)}, seed {report.seed}"
    against = f", against {', '.join(map(str, report.against))}" if report.against else ""
    console.print(Text.assemble((report.name, "bold"), where, against))
    console.print(_entries(report))
    if lacking := report.lacking:
        names = _first_few(lacking)
        entries = counted(len(lacking), "entry", "entries")
        console.print(f"\nnot checked, for a source lacks {entries}: {names}", style="yellow")
    if report.coverage:
        _print_coverage(console, report.coverage)
    for example in report.counterexamples:
        _print_counterexample(console, report, example)
    if more := len(report.failures) - len(report.counterexamples):
        console.print(f"\nnot shown: {counted(more, 'more failure')}; --entry picks one out")
    if report.unsaved:
        console.print(f"\nthe case could not be saved in {report.unsaved}", style="yellow")
    console.print()
    console.print(_summary(report))


def report_json(report: Report) -> dict[str, Any]:
    return {
        "target": report.name,
        "passed": report.passed,
        "interrupted": report.interrupted,
        "seed": report.seed,
        "architectures": report.architectures,
        "cases": report.cases,
        "entries": [_entry_json(report, entry) for entry in report.outcomes],
        "lacking": report.lacking,
        "counterexamples": [
            {
                **case_json(example.scenario.case),
                **verdict_json(example.verdict),
                "depends_on": example.depends_on,
                "saved": example.path and str(example.path),
            }
            for example in report.counterexamples
        ],
        "coverage": report.coverage and _coverage_json(report.coverage),
    }


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + ", ..." * (len(names) > _MOST_NAMES)


def _entries(report: Report) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("entry", overflow="fold")
    contest = ("other's", "ratio", "range") if report.against else ()
    for title in ("cases", "cycles", *contest):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("result", overflow="fold")
    for entry, outcome in report.outcomes.items():
        cells = _contest_cells(outcome) if report.against else ()
        table.add_row(entry, f"{outcome.cases:,}", f"{outcome.cycles:,}", *cells, _result(outcome))
    return table


def _contest_cells(outcome: Outcome) -> tuple[str | Text, ...]:
    if not outcome.best or not outcome.worst:
        return "", "", ""
    ratio = outcome.cycles / max(outcome.rival_cycles, 1)
    return (
        f"{outcome.rival_cycles:,}",
        Text(f"{ratio:.2f}", "green" if ratio < 1 else "red" if ratio > 1 else ""),
        f"{outcome.best.ratio:.2f}-{outcome.worst.ratio:.2f}",
    )


def _result(outcome: Outcome) -> Text:
    if failure := outcome.failure:
        whose = "the other: " if failure.rival else ""
        which = f" (case {failure.which.number}, {failure.which.arch})"
        return Text.assemble((whose + failure.problem, "bold red"), which)
    if not outcome.cases:
        return Text("not run", "yellow")
    differing = f"; bits differ in {outcome.differing:,}" if outcome.differing else ""
    return Text.assemble(("ok", "green"), (differing, "yellow"))


def _print_coverage(console: Console, coverage: Coverage) -> None:
    console.print(
        f"\nreached {coverage.instructions_reached:,} of {coverage.instructions:,} instructions, "
        f"and {coverage.directions_reached:,} of {coverage.directions:,} branch directions"
    )
    by_line: dict[tuple[str, str], list[Gap]] = collections.defaultdict(list)
    for gap in coverage.gaps:
        by_line[str(gap.location), gap.missed].append(gap)
    for (place, missed), (gap, *others) in list(by_line.items())[:_MOST_GAPS]:
        calls = [line.parent for line in gap.location.chain() if line.macro and line.parent]
        context = f"  (from line {calls[-1].line}{' and others' * bool(others)})" if calls else ""
        text = " ".join(gap.location.text.split())
        line = Text.assemble(f"  {place}: ", (missed, "yellow"), f": {text}", (context, "dim"))
        console.print(line, soft_wrap=True)
    if (more := len(by_line) - _MOST_GAPS) > 0:
        console.print(f"  and {counted(more, 'more line')}, which --json lists")


def _print_counterexample(console: Console, report: Report, example: Counterexample) -> None:
    case = example.scenario.case
    name = report.against[0].name if example.failure.rival else report.name
    console.print()
    if not example.repeats:
        console.print(f"{case.entry}: {case.origin} was different when it was made again.")
        console.print("A generator must take every random choice from `draw`.")
        return
    console.print(heading(name, case))
    console.print(values_table(case.struct, inputs(case)))
    print_verdict(console, example.verdict)
    if example.failure.problem == "cycle-limit":
        console.print("If it is slow rather than stuck, raise the limit with --max-cycles.")
    if example.depends_on:
        console.print(_DEPENDENCES[example.depends_on])
    if places := [f"{name} at {address:#x}" for name, address in case.addresses.items()]:
        console.print(f"  {_first_few(places)}")
    commands = {"reproduce": report.commands[case.entry]}
    if example.path:
        commands["debug"] = shlex.join(["ipusim", "debug", str(example.path)])
    for purpose, command in commands.items():
        console.print(Text.assemble((f"{purpose}: ", "dim"), command), soft_wrap=True)


def _summary(report: Report) -> Text:
    entries = counted(len(report.outcomes), "entry", "entries")
    work = f"{counted(report.cases, 'case')} in {report.seconds:.1f} s"
    work += ", then interrupted" if report.interrupted else ""
    if report.failures:
        return Text(f"FAILED: {len(report.failures)} of {entries}; {work}", "bold red")
    if report.interrupted:
        return Text(f"no failure so far: {work}", "bold yellow")
    return Text(f"passed: {entries}; {work}", "bold green")


def _entry_json(report: Report, entry: str) -> dict[str, Any]:
    outcome = report.outcomes[entry]
    record: dict[str, Any] = {
        "entry": entry,
        "cases": outcome.cases,
        "cycles": outcome.cycles,
        "failure": None,
    }
    if failure := outcome.failure:
        record["failure"] = {
            "problem": failure.problem,
            "places": failure.places,
            "arch": failure.which.arch,
            "case": failure.which.number,
            "in_other": failure.rival,
            "command": report.commands[entry],
        }
    if report.against:
        record["against"] = {
            "cycles": outcome.rival_cycles,
            "differing": outcome.differing,
            "best": outcome.best and _contest_json(outcome.best),
            "worst": outcome.worst and _contest_json(outcome.worst),
        }
    return record


def _contest_json(contest: Contest) -> dict[str, Any]:
    return {"ratio": contest.ratio, "arch": contest.which.arch, "case": contest.which.number}


def _coverage_json(coverage: Coverage) -> dict[str, Any]:
    return {
        "instructions": coverage.instructions,
        "instructions_reached": coverage.instructions_reached,
        "directions": coverage.directions,
        "directions_reached": coverage.directions_reached,
        "gaps": [
            {
                "file": gap.location.file,
                "line": gap.location.line,
                "missed": gap.missed,
                "calls": [str(line.parent) for line in gap.location.chain() if line.macro],
            }
            for gap in coverage.gaps
        ],
    }
