"""The second macro layer: the assembler's own macros, repetition and conditionals."""
