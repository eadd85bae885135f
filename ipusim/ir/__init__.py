"""A small typed language of bit vectors, which compiles to Python and to LLVM."""
