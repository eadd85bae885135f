"""Chrome trace events, for Perfetto: a track for each context, on which a microsecond is a cycle.

A vertex's slice holds a slice for each label that it passes through, and those hold the issues.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from ipusim.tile.reports import context_name
from ipusim.tile.state import CONTEXTS
from ipusim.verify.scenario import Loaded
from ipusim.views.run import heading
from ipusim.views.trace.rows import VERSION, Fold, Note, Row, Step

Event = dict[str, Any]


def chrome_lines(loaded: Loaded, rows: Iterable[Row]) -> Iterator[str]:
    about = {"format": "ipusim trace", "version": VERSION, "time unit": "one tile cycle"}
    title = heading(loaded.scenario.name, loaded.case).plain
    yield f'{{"otherData": {json.dumps(about)}, "traceEvents": ['
    for event in _events(rows):
        yield f"{json.dumps({'pid': 1, **event})},"
    yield json.dumps({"pid": 1, "ph": "M", "name": "process_name", "args": {"name": title}})
    yield "]}"


def _events(rows: Iterable[Row]) -> Iterator[Event]:
    tracks = [_Track(context) for context in range(CONTEXTS)]
    for track in tracks:
        yield track.event("M", "thread_name", args={"name": context_name(track.context)})
        yield track.event("M", "thread_sort_index", args={"sort_index": track.context})
    cycle = 0
    for row in rows:
        cycle = row.cycle
        if not isinstance(row, Note):
            yield from tracks[row.context].add(row)
        elif row.context is None:
            yield {"ph": "i", "s": "p", "name": row.text, "cat": row.kind, "ts": cycle}
        else:
            yield tracks[row.context].event("i", row.text, s="t", cat=row.kind, ts=cycle)
    for track in tracks:
        yield from track.close(cycle, kept=0)


@attrs.define
class _Track:
    context: int
    _open: list[object] = attrs.field(factory=list)  # a vertex, a label in it, and maybe a fold
    _busy_until: int | None = None  # None in a fold, which lasts until the next row

    def event(self, phase: str, name: str, **fields: Any) -> Event:
        return {"tid": self.context + 1, "ph": phase, "name": name, **fields}

    def add(self, row: Step | Fold) -> Iterator[Event]:
        code = row.code
        spans = [
            (row.vertex, "vertex", row.vertex.entry, dict(row.vertex.arguments)),
            (code.label, "label", code.label, {}),
            *([(row, "fold", row.text, {"passes": row.passes})] if isinstance(row, Fold) else []),
        ]
        kept = 0
        while kept < min(len(self._open), len(spans)) and self._open[kept] == spans[kept][0]:
            kept += 1
        yield from self.close(row.cycle, kept)
        for key, category, name, arguments in spans[kept:]:
            self._open.append(key)
            yield self.event("B", name, cat=category, ts=row.cycle, args=arguments)
        self._busy_until = None
        if isinstance(row, Step):
            self._busy_until = row.cycle + row.duration
            changes = "; ".join(row.accesses + row.registers)
            arguments = {"line": code.place, "instruction": code.text, "changes": changes}
            name = "; ".join(code.mnemonics)
            yield self.event("X", name, cat="issue", ts=row.cycle, dur=row.duration, args=arguments)

    def close(self, cycle: int, kept: int) -> Iterator[Event]:
        """End all but the outermost `kept` slices."""
        while len(self._open) > kept:
            self._open.pop()
            yield {"tid": self.context + 1, "ph": "E", "ts": self._busy_until or cycle}
