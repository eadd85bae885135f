"""The debugger's commands, by topic."""
