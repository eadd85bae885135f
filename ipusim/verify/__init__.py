"""Codelets, their cases, and differential runs against a reference."""
