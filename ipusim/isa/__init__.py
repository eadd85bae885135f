"""The instruction set: architectures, the instruction table, and what each row means."""
