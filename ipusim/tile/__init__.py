"""One simulated tile: its memory, contexts, timing, checks and engines."""
