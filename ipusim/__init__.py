"""Assemble, run, debug and test Graphcore IPU tile assembly."""
