"""Traces: `tracer` turns a run into a stream of rows, and the other modules write them out."""
