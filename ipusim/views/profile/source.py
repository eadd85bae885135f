"""The source that a run went through, with the cost of each line beside it."""

import collections
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from ipusim.files import bundled
from ipusim.views.bars import bar
from ipusim.views.profile.costs import Cost, Line, Profile
from ipusim.views.sources import bundled_text, file_lines, spell
from ipusim.views.spelling import printable

_HEAT_WIDTH = 8
_GAP_FILLED = 3  # lines that cost nothing, between two that do
_MARGIN = re.compile(r"^\s*(?:\S+:\s+)?")  # a line's indentation, and any label
_HEAT_STYLES = ((0.66, "red"), (0.2, "yellow"), (0, "blue"))


def short_path(file: str) -> str:
    """Relative to the current folder or to ipusim's own, if it lies in either."""
    for folder in (Path.cwd(), bundled("asm").parent):
        if Path(file).is_relative_to(folder):
            return printable(str(Path(file).relative_to(folder)))
    return printable(file)


def heat(cycles: int, hottest: int, width: int = _HEAT_WIDTH) -> Text:
    style = next(style for least, style in _HEAT_STYLES if cycles >= least * hottest)
    return Text(bar(cycles, hottest, width).ljust(width), style)


def share(cycles: int, whole: int) -> str:
    return f"{cycles / max(whole, 1):.1%}"


def print_source(console: Console, profile: Profile, least_share: float) -> None:
    """Lines below `least_share` of the run are added up, not listed."""
    whole, own, calls = profile.result.cycles, profile.by_line(), profile.by_call()
    hottest = max(cost.cycles for cost in own.values())
    width = max(len(f"({whole:,})"), len("cycles"))
    stalls_width = width + 1 if profile.busy.stalls else 0

    def show(text: Text, number: object = "", *figures: str, cycles: int = 0) -> None:
        count, part, stalls = (*figures, "", "", "")[:3]
        line = Text(f"{count:>{width}} {part:>6} ") + heat(cycles, hottest)
        line.append(stalls.rjust(stalls_width) if stalls_width else "", "magenta")
        line.append(f" {number:>4} ", "dim")
        if len(line) + len(text) > console.width:  # give up its alignment before its words
            text = Text(re.sub(r"(?<=\S)\s+", " ", text.plain), text.style)
        line += text
        line.rstrip()
        console.print(line, no_wrap=True, overflow="ellipsis")

    costs = {line: own.get(line, Cost()) + calls.get(line, Cost()) for line in own | calls}
    listed = {line for line, cost in costs.items() if cost.cycles >= least_share * whole}
    show(Text(), "line", "cycles", "share", "stalls")
    expansions, by_file = _expansions(profile), collections.Counter[str]()
    for line in listed:
        by_file[line[0]] += costs[line].cycles
    for file, lines in sorted(_excerpts(profile, listed), key=lambda item: -by_file[item[0]]):
        console.print(short_path(file), style="bold", soft_wrap=True)
        for number, text in lines:
            if number is None:
                show(Text(), "⋮")
            elif cost := own.get((file, number)):
                figures = f"{cost.cycles:,}", share(cost.cycles, whole)
                stalls = f"{cost.stalls:,}" if cost.stalls else ""
                code = Text(text)
                if expansion := expansions.get((file, number)):
                    code = Text(_MARGIN.findall(text)[0] + expansion, "italic")
                show(code, number, *figures, stalls, cycles=cost.cycles)
                listed.add((file, number))
            elif cost := calls.get((file, number)):
                show(Text(text), number, f"({cost.cycles:,})")
            else:
                show(Text(text, "dim" if _is_comment(text) else ""), number)
    others = sum(cost.cycles for line, cost in own.items() if line not in listed)
    for name, cycles in (("other lines", others), ("idle", profile.idle), ("total", whole)):
        if cycles:
            show(Text(name, "bold"), "", f"{cycles:,}", share(cycles, whole))


def known_text(profile: Profile) -> dict[Line, str]:
    """Each line that the run's instructions came from, and each macro call that led to them."""
    sources = (
        profile.program.source.get(address)
        for group in profile.groups
        for address in range(group.address, group.end, 4)
    )
    locations = [group.location for group in profile.groups]
    locations += (source.location for source in sources if source)
    return {(at.file, at.line): at.text for location in locations for at in location.chain()}


def _excerpts(
    profile: Profile, listed: set[Line]
) -> Iterator[tuple[str, list[tuple[int | None, str]]]]:
    """For each file, the lines to show. A line with no number stands for those left out."""
    known: dict[str, dict[int, str]] = collections.defaultdict(dict)
    for (file, number), text in known_text(profile).items():
        known[file][number] = text
    wanted = set(listed)
    for group in profile.groups:  # a bundle's second half may be on the next line
        last_word = profile.program.source.get(group.end - 4)
        if (
            group.line in listed
            and last_word
            and last_word.location.parent == group.location.parent
        ):
            wanted.add((last_word.location.file, last_word.location.line))
    for file, assembled in known.items():
        numbers = sorted(number for number in assembled if (file, number) in wanted)
        if not numbers:
            continue
        texts = file_lines(file, assembled)
        shown: list[int | None] = [numbers[0]]
        for last, number in itertools.pairwise(numbers):
            gap = range(last + 1, number)
            shown += gap if len(gap) <= _GAP_FILLED and all(n in texts for n in gap) else [None]
            shown.append(number)
        yield file, [(n, printable(texts[n].expandtabs(4)) if n else "") for n in shown]


def _expansions(profile: Profile) -> dict[Line, str]:
    """For each line with a macro's parameters in it, what it became, if that is one thing."""
    became: dict[Line, set[str]] = collections.defaultdict(set)
    for group in profile.groups:
        if "\\" in group.location.text and group.instructions:
            words = enumerate(group.instructions)
            texts = tuple(spell(profile.program, group.address + 4 * n, i) for n, i in words)
            became[group.line].add(bundled_text(texts))
    return {line: texts.pop() for line, texts in became.items() if len(texts) == 1}


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("//", "/*"))
