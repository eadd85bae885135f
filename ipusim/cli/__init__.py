"""The commands: arguments in, one library call, a view out."""
