"""From text to objects to a linked program."""
