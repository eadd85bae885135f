"""Vertex state: its fields, and their layout in tile memory."""
