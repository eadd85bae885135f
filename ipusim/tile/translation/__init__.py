"""From decoded instructions to functions of the tile's state, with or without the checks."""
