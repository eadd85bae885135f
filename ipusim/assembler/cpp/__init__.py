"""The first macro layer: the C preprocessor, as clang runs it on assembly."""
