"""The records that generated code logs, brought into the order of their cycles."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipusim.tile.state import Record, State, TileState

Records = NDArray[Any]
_RECORD = np.dtype(Record)
# NumPy copies plain bytes many times faster than it does fields.
_OPAQUE = np.dtype((np.void, ctypes.sizeof(Record)))


def those(records: Records, chosen: NDArray[Any]) -> Records:
    """The records at some indices, or where a condition holds."""
    opaque: Records = records.view(_OPAQUE)[chosen]
    return opaque.view(_RECORD)


class Log:
    """Holds each record back until no context that is behind can log an earlier one."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._held: list[Records] = []
        self.backlog = 0

    def drain(self) -> Records:
        """Make room in the tile's log. Returns what was in it."""
        tile, block = self._state.tile, self._state.tile_block
        records = np.frombuffer(block, _OPAQUE, tile.log_count, TileState.log.offset).copy()
        self._held.append(records)
        self.backlog += len(records)
        tile.log_count = 0
        return records.view(_RECORD)

    def release(self, before: int) -> Records:
        records = np.concatenate(self._held)
        cycles = records.view(_RECORD)["cycle"]
        order = np.argsort(cycles, kind="stable")
        count = np.count_nonzero(cycles < np.uint64(before))
        self._held, self.backlog = [records[order[count:]]], len(records) - int(count)
        return records[order[:count]].view(_RECORD)
