import pytest

from ipusim import Tile, assemble_text

SOURCE = """
.worker
.globl count
count:
    setzi $m0, 2
again:
    brnzdec $m0, again
    exitz $mzero
"""


@pytest.fixture(params=["native", "reference"])
def run(request):
    return Tile(assemble_text(SOURCE), engine=request.param).start("count", workers=2)


def test_it_stops_before_each_issue_at_a_breakpoint_but_not_where_it_stands(run):
    again, stops = frozenset([run.program.symbols["again"]]), []
    while run.advance(breakpoints=again):
        stops.append((run.cycle, run.next_context))
    assert stops == [(6, 0), (7, 1), (12, 0), (13, 1), (18, 0), (19, 1)]
    assert run.finished


def test_it_stops_at_the_first_issue_from_a_cycle_on(run):
    assert not run.advance(until=8)
    assert run.cycle == 12


def test_a_snapshot_gives_the_same_issues_again(run):
    run.advance(until=7)
    snapshot = run.snapshot()
    first = [run.step() for _ in range(5)]
    run.restore(snapshot)
    assert [run.step() for _ in range(5)] == first
    assert [issue.cycle for issue in first] == [7, 12, 13, 18, 19]
