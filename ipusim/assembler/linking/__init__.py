"""Objects joined into a program."""
