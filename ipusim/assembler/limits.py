"""Bounds on one translation unit, so that no source can exhaust the host's time or memory."""

FILE_BYTES = 16 << 20  # in all the files read, counting each as often as it is included
LINES = 500_000
LINE_LENGTH = 1 << 16  # before and after expansion
INCLUDES = 10_000
INCLUDE_DEPTH = 64

C_MACRO_DEPTH = 100
C_MACRO_TOKENS = 1_000_000  # scanned again after a replacement

MACRO_DEPTH = 20  # as in Graphcore's assembler
STATEMENTS = 500_000  # read or expanded; one that is long or intricate counts as several

PARENTHESES = 100
SYMBOL_DEPTH = 100  # of symbols that are defined by other symbols

READINGS = 6  # of a source with sizes that depend on later lines
INSTRUCTIONS = 1 << 18
SECTIONS = 10_000
OUTPUT_BYTES = 16 << 20
ERRORS = 20
